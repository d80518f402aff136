"""Random sequences of what users do, against a model of what must hold after each step.

Each version of a network has a width of its own, which shows in its tables, in its row of the summary (as ten
parameters for each channel) and in its title. So the model tells what any file was made from by reading it.
"""

import csv
import random
import re
import shutil
from itertools import count
from pathlib import Path

import pytest

from tests.build.conftest import run_git

FOLDERS = ("configs", "configs/cls", "configs/seg", "extra")
TABLES = ("layers.csv", "conventions.csv", "ports.csv", "findings.csv")
NET = "title: Width {0}\ninput: {{channels: 1, sizes: [8]}}\nlayers: [{{type: conv, kernel: 3, channels: {0}}}]\n"
STEPS = 30


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def widths_in(path):
    return {int(width) for width in re.findall(r"Width (\d+)", path.read_text())}


def without_links(page):
    """Those to the index follow whether it is there, in every report. The page's digest follows them."""
    return re.sub(rb' href="../index.html"|(?<=\n<!-- )\w+ (?=rfreport:)', b"", page)


class History:
    def __init__(self, here, scratch, seed):
        self.here = here
        self.scratch = scratch
        self.random = random.Random(seed)
        self.numbers = count(100)
        self.own = {}  # the user's files in the output folder
        here.put(".gitignore", "*.html\n")
        here.put("configs/anchor.yaml", NET.format(1))  # an empty `configs` is an error
        for name in ("notes.md", "index.pdf", "archive/layers.csv", "archive/report.pdf"):
            self.put_own(name)
        self.add()
        self.add()

    # What is there, read without rfreport.

    def configs(self):
        return {path.stem: path for folder in FOLDERS for path in sorted(Path(folder).glob("*.yaml"))}

    def widths(self):
        return {name: min(widths_in(path)) for name, path in self.configs().items()}

    def reports(self):
        tables = [path for path in Path("reports").glob("*/layers.csv") if path not in self.own]
        return {path.parent.name: int(rows(path)[0]["channels"]) for path in tables}

    def is_stale(self, names):
        widths, reports, summary = self.widths(), self.reports(), rows(Path("reports/summary.csv"))
        for name in names:
            if reports.get(name) != widths[name] or not all(Path("reports", name, it).exists() for it in TABLES):
                return True
            if [int(row["params"]) for row in summary if row["network"] == name] != [10 * widths[name]]:
                return True
        if len({tuple(row.values()) for row in summary}) < len(summary):
            return True
        return not (reports.keys() | {row["network"] for row in summary}) <= widths.keys()

    # What users do.

    def pick(self):
        paths = [path for name, path in self.configs().items() if name != "anchor"]
        return self.random.choice(paths) if paths else self.add()

    def add(self):
        number = next(self.numbers)
        return self.here.put(f"{self.random.choice(FOLDERS)}/net{number}.yaml", NET.format(number))

    def edit(self):
        self.pick().write_text(NET.format(next(self.numbers)))

    def comment(self):
        path = self.pick()
        path.write_text(f"# {next(self.numbers)}\n{path.read_text()}")

    def delete(self):
        self.pick().unlink()

    def rename(self):
        path = self.pick()
        path.rename(path.with_stem(f"net{next(self.numbers)}"))

    def move(self):
        path, folder = self.pick(), Path(self.random.choice(FOLDERS[:3]))
        folder.mkdir(exist_ok=True)
        path.rename(folder / path.name)

    def put_own(self, name=None):
        name = name or f"{self.pick().stem}/{self.random.choice(['report.pdf', 'notes.md'])}"
        self.own[Path("reports", name)] = text = f"mine {name}"
        self.here.put(Path("reports", name), text)

    def clone(self):
        self.here.clone_to(self.scratch / f"clone{next(self.numbers)}")

    def copy(self):
        self.here.copy_to(self.scratch / f"copies/{next(self.numbers)}")

    def lose_cache(self):
        shutil.rmtree("reports/.rfreport", ignore_errors=True)

    def pull(self):
        """A colleague changes something while we add a network. A conflict fails the test."""
        self.build([], "csv")
        home = Path.cwd()
        self.clone()
        colleague = Path.cwd()
        self.random.choice([self.add, self.add, self.edit, self.delete])()
        self.build([], "csv")
        self.here.commit()
        self.here.enter(home)
        self.here.put(f"configs/net{(number := next(self.numbers))}.yaml", NET.format(number))
        self.build([], self.random.choice(["csv", "csv,html"]))
        self.here.commit()
        run_git("pull", "--no-rebase", "--no-edit", colleague)

    def build_all(self):
        self.build([], self.random.choice(["csv", "html", "csv,html"]))

    def build_some(self):
        path = self.pick()
        self.build([self.random.choice([path, path.parent])], self.random.choice(["csv", "html", "csv,html"]))

    def named(self, paths):
        tops = paths or [Path("configs")]
        return {name for name, path in self.configs().items() if any(path.is_relative_to(top) for top in tops)}

    # What must hold.

    def build(self, paths, forms):
        before, reports = self.here.files(), self.reports()
        said = self.here.build(*paths, "--format", forms).stderr
        after, widths, named = self.here.files(), self.widths(), self.named(paths)
        for file, content in before.items():
            name, _, base = file.rpartition("/")
            if file not in after:
                assert file in said or f"removed the report of {name}:" in said
            if name in widths and name not in named:
                assert without_links(after[file]) == without_links(content)
            elif name in named and file not in after:
                assert base == "report.html" and f"Width {widths[name]}".encode() not in content
        assert self.reports().keys() <= widths.keys()
        assert not self.is_stale(named if "csv" in forms else named & reports.keys())
        for page in Path("reports").glob("*/report.html"):
            assert page.parent.name in widths
            assert (b'href="../index.html"' in page.read_bytes()) == ("index.html" in after)
            assert page.parent.name not in named or widths_in(page) == {widths[page.parent.name]}
        if "html" in forms:
            assert all(f"{name}/report.html" in after for name in named)
        if "index.html" in after:
            assert {widths[name] for name in named} <= widths_in(Path("reports/index.html")) <= set(widths.values())

    def verify(self):
        assert {path: path.read_text() for path in self.own} == self.own
        before = self.here.files()
        self.here.build("--check", status=int(self.is_stale(self.named([]))))
        assert self.here.files() == before

    def step(self):
        edits = [self.add, self.edit, self.comment, self.delete, self.rename, self.move, self.put_own]
        moves = [self.clone, self.copy, self.lose_cache, self.pull]
        action = self.random.choice(edits + moves + [self.build_all, self.build_some] * 4)
        print(action.__name__)  # shown if the test fails
        action()


@pytest.mark.parametrize("seed", range(8))
def test_no_file_is_lost_and_check_tells_the_truth(here, tmp_path, seed):
    history = History(here, tmp_path, seed)
    for _ in range(STEPS):
        history.step()
        history.verify()
