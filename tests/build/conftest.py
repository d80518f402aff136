import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rfreport.output_names import CACHE_FOLDER, SOURCE_FILE
from tests.build.test_build import NET


class Project:
    """Three small configs, one of which extends another."""

    def __init__(self, cli, write):
        self.cli = cli
        self.configs = write("configs/base.yaml", NET).parent
        self.reports = self.configs.with_name("reports")
        write("configs/child.yaml", "extends: base.yaml\noverride: {c: {stride: 2}}\n")
        write("configs/other.yaml", NET)

    def build(self, *options):
        return self.cli("build", self.configs, "-o", self.reports, "--format", "csv", "--jobs", 1, *options)

    def edit(self, name, old, new):
        path = self.configs / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def paths(self):
        found = {path.relative_to(self.reports).as_posix(): path for path in self.reports.rglob("*") if path.is_file()}
        return {name: path for name, path in found.items() if not name.startswith(".") and path.name != SOURCE_FILE}

    def files(self):
        return {name: path.read_bytes() for name, path in self.paths().items()}

    def remade(self, *options):
        """Build, and name the reports that were written."""
        for path in self.paths().values():
            os.utime(path, (0, 0))
        assert self.build(*options).exit_code == 0
        return {
            name.split("/")[0] if "/" in name else "index" for name, it in self.paths().items() if it.stat().st_mtime
        }


@pytest.fixture
def project(cli, write):
    return Project(cli, write)


class Workspace:
    """The current folder, as a user works in it."""

    def __init__(self, cli, monkeypatch):
        self.cli = cli
        self.enter = monkeypatch.chdir

    def put(self, path, text):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def net(self, path, kernel=3):
        return self.put(path, NET.replace("kernel: 3", f"kernel: {kernel}"))

    def build(self, *arguments, status=0):
        result = self.cli("build", "--format", "csv", "--jobs", 1, *arguments)
        assert result.exit_code == status, result.output
        return result

    def files(self, folder="reports"):
        """All but the cache, by their paths inside the folder."""
        paths = [path for path in Path(folder).rglob("*") if path.is_file() and CACHE_FOLDER not in path.parts]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def forget(self):
        shutil.rmtree(f"reports/{CACHE_FOLDER}")

    def copy_to(self, folder):
        shutil.copytree(".", folder, symlinks=True)
        self.enter(folder)

    def commit(self):
        run_git("add", "--all")
        run_git("commit", "--allow-empty", "--message", "A revision")

    def clone_to(self, folder, *options):
        self.commit()
        run_git("clone", *options, ".", folder)
        self.enter(folder)


def run_git(*arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *settings, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def here(cli, tmp_path, monkeypatch, request):
    """An empty project in `tmp_path / "p"`, which ignores pages as `init` would have it."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (tmp_path / "p").mkdir()
    workspace = Workspace(cli, monkeypatch)
    workspace.enter(tmp_path / "p")
    if getattr(request, "param", "in git") == "in git":
        run_git("init")
        workspace.put(".gitignore", "*.html\n*.pdf\n")
    return workspace
