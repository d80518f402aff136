"""Files of the user's stay as they are, and a page stays for just as long as it is right."""

import io
import json
import re
import shutil
from pathlib import Path

import pypdf
import pytest

from rfreport.build.digests import digest
from rfreport.output_names import SOURCE_FILE
from tests.build.conftest import run_git

EVERY_FORMAT = ("--format", "csv,html,pdf")
HTML = ("--format", "csv,html")


@pytest.mark.parametrize("built_before", [False, True])
@pytest.mark.parametrize("file", ["index.html", "summary.csv", "a/report.html", "a/layers.csv"])
def test_a_users_file_is_neither_replaced_nor_removed(here, file, built_before):
    config = here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    if built_before:
        here.build(*HTML)
    mine = here.put(f"reports/{file}", "input,layer\nmine,too\n")
    assert f"{mine}: rfreport did not write this" in here.build(*HTML, "--force", status=2).stderr
    assert "b/layers.csv" in here.files()
    for change in (lambda: here.net(config, 5), lambda: here.net(config, "broken"), config.unlink):
        change()
        here.cli("build", "--format", "csv")
        assert mine.read_text() == "input,layer\nmine,too\n"


def test_a_users_file_in_a_format_that_is_left_out_is_no_error(here):
    mine = [here.put(f"reports/{file}", "mine") for file in ("a/report.pdf", "index.pdf")]
    for kernel in (3, 5):
        here.net("configs/a.yaml", kernel)
        here.build()
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_what_the_user_saved_from_other_commands_is_theirs(here):
    here.net("configs/a.yaml")
    here.put("reports/a/layers.csv", here.cli("show", "zf5", "--format", "csv").stdout)
    here.put("reports/summary.csv", here.cli("show", "zf5", "--table", "summary", "--format", "csv").stdout)
    here.net("configs/b.yaml")
    here.cli("diff", "one_5x5", "two_3x3", "-o", "reports/index.html")
    before = here.files()
    for _ in range(2):
        assert here.build(*HTML, status=2).stderr.count("did not write") == 3
    assert here.files().items() >= before.items()


@pytest.mark.parametrize("link", ["a", "a/layers.csv", "summary.csv", "index.html", f"a/{SOURCE_FILE}", ".rfreport"])
def test_no_link_is_replaced_or_written_through(here, link):
    config = here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    here.build(*HTML)
    shutil.copytree("reports", "archive")
    Path("reports", link).rename("set aside")
    Path("reports", link).symlink_to(Path("archive", link).absolute())
    before = here.files("archive")
    here.net(config, 5)
    here.build(*HTML, status=2)
    config.unlink()
    here.cli("build", *HTML)
    assert Path("reports", link).is_symlink()
    assert here.files("archive") == before


@pytest.mark.parametrize("form", ["csv", "html"])
@pytest.mark.parametrize("paths", [(), ("configs/a.yaml",)])
def test_a_comment_and_a_lost_cache_cost_no_file(here, form, paths):
    config = here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    here.build(*HTML)
    before = here.files()
    config.write_text(f"# A comment\n{config.read_text()}")
    here.forget()
    assert "removed" not in here.build(*paths, "--format", form).stderr
    after = here.files()
    if paths:  # it now says that `b` was not looked at
        before["index.html"] = after["index.html"]
    assert after == before


def test_tables_that_are_there_follow_an_edit_whatever_the_formats(here, tmp_path):
    here.net("configs/a.yaml")
    here.build()
    here.clone_to(tmp_path / "clone")
    here.net("configs/a.yaml", 5)
    here.build("--format", "html")
    here.build("--check")


@pytest.mark.parametrize("edit", [("kernel: 3", "kernel: 5"), ("input:", "title: Another\ninput:")])
def test_no_page_outlives_an_edit_when_the_cache_is_lost(here, edit):
    config = here.net("configs/a.yaml")
    here.build(*HTML)
    here.forget()
    config.write_text(config.read_text().replace(*edit))
    said = here.build().stderr
    assert not [name for name in here.files() if name.endswith(".html")]
    assert "removed reports/a/report.html: it shows an earlier version" in said
    assert "removed reports/index.html" in said


def test_pages_follow_a_pull(here, tmp_path):
    for name in "abc":
        here.net(f"configs/{name}.yaml")
    here.build(*HTML)
    here.clone_to(tmp_path / "colleague")
    here.net("configs/a.yaml", 5)
    Path("configs/b.yaml").unlink()
    here.build()
    here.commit()
    here.enter(tmp_path / "p")
    run_git("pull", tmp_path / "colleague")
    assert "reports/b/report.html" in here.build().stderr
    assert [name for name in here.files() if name.endswith(".html")] == ["c/report.html"]


def test_a_faulty_template_costs_no_file_that_is_right(here):
    here.net("configs/a.yaml")
    here.build(*HTML)
    before = here.files()
    here.put("house/report.html.j2", "{{ reprot.title }}")
    assert "a template fails" in here.build(*HTML, "--templates", "house", status=2).stderr
    assert here.files() == before
    here.net("configs/a.yaml", 5)
    here.build(*HTML, "--templates", "house", status=2)
    here.build("--check")
    assert "a/report.html" not in here.files()


def test_a_page_of_any_template_is_known_again(here):
    here.put("house/report.html.j2", "Ours")
    for kernel in (3, 5):
        here.net("configs/a.yaml", kernel)
        here.build(*HTML, "--templates", "house")
        here.forget()
    assert here.files()["a/report.html"].startswith(b"Ours\n")


def test_a_picture_beside_a_stylesheet_counts(here):
    here.net("configs/a.yaml")
    here.put("house.css", "h1 { background: url(logo.svg) }")
    options = ("--format", "pdf", "--templates", "house.css")
    pages = set()
    for colour in ("red", "blue"):
        square = f'<rect width="9" height="9" fill="{colour}"/>'
        here.put("logo.svg", f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{square}</svg>')
        assert "1 built" in here.build(*options).stdout
        pages |= {here.files()["a/report.pdf"], here.files()["index.pdf"]}
    assert len(pages) == 4
    assert "1 up to date" in here.build(*options).stdout
    assert pypdf.PdfReader(io.BytesIO(here.files()["a/report.pdf"]), strict=True).pages


def as_version_0_1(here, with_manifest):
    """Take from the output folder what came later: source files, marks, and the last columns of tables."""
    here.forget()
    reports = {}
    for name, content in here.files().items():
        path = Path("reports", name)
        if path.name.startswith("."):
            if path.name == SOURCE_FILE:
                source = (path.parent / json.loads(content)["file"]).resolve()
                reports[path.parent.name] = {"source": str(source), "outputs": {}}
            path.unlink()
        elif path.name in ("layers.csv", "summary.csv"):
            width = 34 if path.name == "layers.csv" else 15
            path.write_bytes(b"".join(b",".join(line.split(b",")[:width]) + b"\n" for line in content.splitlines()))
        else:
            path.write_bytes(re.sub(rb"(<!-- \w+ |%)rfreport:\w+:\w+( -->)?\n", b"", content))
    for name, report in reports.items():
        if page := here.files().get(f"{name}/report.html"):
            report["outputs"]["html"] = {"files": {"report.html": digest(page)}}
    if with_manifest:
        here.put("reports/.rfreport/manifest.json", json.dumps({"manifest": {"reports": reports, "index": {}}}))


def test_a_folder_of_version_0_1_builds_on(here):
    here.net("configs/a.yaml")
    here.build(*EVERY_FORMAT)
    fresh = here.files()
    as_version_0_1(here, with_manifest=False)
    assert not any(b"rfreport:" in content for content in here.files().values())
    here.build()
    assert here.files() == fresh


@pytest.mark.parametrize("with_manifest", [False, True])
def test_a_report_of_version_0_1_goes_only_if_its_source_is_known_to_be_gone(here, tmp_path, with_manifest):
    for path in ("configs/a.yaml", "configs/gone.yaml", "extra/kept.yaml"):
        here.net(path)
    here.build("configs", "extra")
    as_version_0_1(here, with_manifest)
    here.copy_to(tmp_path / "q")
    Path("configs/gone.yaml").unlink()
    here.put("scratch/a.yaml", "layers: [")
    assert "configs/a.yaml" in here.build("scratch", status=2).stderr
    here.build()
    here.build("--check", status=0 if with_manifest else 1)
    expected = ["a", "kept"] if with_manifest else ["a", "gone", "kept"]
    assert sorted(path.parent.name for path in Path("reports").glob("*/layers.csv")) == expected
    assert [line.split(",")[0] for line in Path("reports/summary.csv").read_text().splitlines()[1:]] == expected


def test_a_page_of_version_0_1_in_the_users_template(here):
    here.net("configs/a.yaml")
    here.put("house/report.html.j2", "Ours")
    here.build(*HTML, "--templates", "house")
    as_version_0_1(here, with_manifest=True)
    here.build(*HTML)
    assert here.files()["a/report.html"].startswith(b"<!DOCTYPE")
