"""Links between the pages of a folder: each leads to a page that is there, and that shows the right network."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

import rfreport

CHILD = "extends: {}\noverride: {{c: {{stride: 2}}}}\n"


def links(page):
    """The files that a page links to, from the current folder. All of them must exist."""
    text = re.sub(r"<script.*?</script>", "", Path(page).read_text(encoding="utf-8"), flags=re.DOTALL)
    addresses = re.findall(r'<a [^>]*href="([^"#]+)', text)
    files = {(Path(page).parent / unquote(address)).resolve(strict=True) for address in addresses}
    return {file.relative_to(Path.cwd()).as_posix() for file in files}


@pytest.fixture
def pair(here):
    here.net("configs/base.yaml")
    here.put("configs/deep/child.yaml", CHILD.format("../base.yaml"))
    return here


def test_a_report_links_to_the_index_and_its_baseline(here):
    here.net("configs/a #1 é%.yaml")
    here.put("configs/child.yaml", CHILD.format('"a #1 é%.yaml"'))
    here.build("--format", "html", "-o", "site/nets")
    assert links("site/nets/child/report.html") == {"site/nets/index.html", "site/nets/a #1 é%/report.html"}
    assert links("site/nets/a #1 é%/report.html") == {"site/nets/index.html"}


def test_the_order_of_builds_leaves_no_trace(pair):
    pair.build("configs/deep", "--format", "html")
    assert links("reports/child/report.html") == {"reports/index.html"}
    assert "1 built" in pair.build("configs/base.yaml", "--format", "html").output
    assert "2 up to date" in pair.build("--format", "html").output
    pair.build("--format", "html", "-o", "at_once")
    assert pair.files() == pair.files("at_once")


@pytest.mark.parametrize("forgets", [False, True])
def test_links_go_with_the_pages_that_they_led_to(pair, forgets):
    pair.build("--format", "csv,html")
    pair.net("configs/base.yaml", kernel=5)
    if forgets:
        pair.forget()
    pair.build("configs/base.yaml")
    assert "reports/base/report.html" not in links("reports/child/report.html")


@pytest.mark.parametrize("forgets", [False, True])
@pytest.mark.parametrize("edit", [("</main>", "<p>My notes</p></main>"), ("../index.html", "../../wiki.html")])
@pytest.mark.parametrize("named", ["configs/base.yaml", "configs"])
def test_an_edited_page_keeps_its_bytes(pair, forgets, edit, named):
    pair.build("--format", "csv,html")
    page = Path("reports/child/report.html")
    edited = page.read_bytes().replace(*map(str.encode, edit))
    assert edited != page.read_bytes()
    page.write_bytes(edited)
    Path("reports/base/report.html").unlink()
    if forgets:
        pair.forget()
    pair.build(named, "--format", "csv")
    assert page.read_bytes() == edited


def test_a_namesake_of_the_baseline_is_not_linked(here):
    here.net("archive/base.yaml")
    here.net("configs/base.yaml", kernel=5)
    here.put("configs/child.yaml", CHILD.format("../archive/base.yaml"))
    here.build("--format", "html")
    assert links("reports/child/report.html") == {"reports/index.html"}


def test_a_users_own_index_is_not_linked(pair):
    pair.put("reports/index.html", "mine")
    pair.build("--format", "html", status=2)
    assert links("reports/child/report.html") == {"reports/base/report.html"}


@pytest.mark.usefixtures("pair")
def test_a_report_from_python_has_no_link():
    rfreport.analyze("configs/deep/child.yaml").write("alone.html")
    assert links("alone.html") == set()


@pytest.mark.parametrize(
    "arguments",
    [
        ("diff", "configs/base.yaml", "configs/deep/child.yaml"),
        ("diff", "reports/base/layers.csv", "reports/child"),
        ("compare", "configs/base.yaml", "configs/deep/child.yaml", "one_5x5"),
    ],
)
def test_diffs_and_comparisons_link_to_reports(pair, arguments):
    pair.build("--format", "csv,html")
    pair.put("out/deeper/.keep", "")
    assert pair.cli(*arguments, "-o", "out/deeper/page.html").exit_code == 0
    assert links("out/deeper/page.html") == {"reports/base/report.html", "reports/child/report.html"}


def test_a_diff_of_tables_does_not_link_to_an_older_page_beside_them(pair):
    pair.build("--format", "csv,html")
    pair.net("configs/base.yaml", kernel=5)
    pair.build("configs/base.yaml", "-o", "pulled")
    Path("pulled/base/layers.csv").replace("reports/base/layers.csv")
    assert pair.cli("diff", "reports/base", "reports/child", "-o", "diff.html").exit_code == 0
    assert links("diff.html") == {"reports/child/report.html"}


def test_a_diff_links_only_to_reports_on_what_it_shows(pair):
    pair.build("--format", "html", "-o", "site")
    pair.commit()
    pair.net("configs/base.yaml", kernel=5)
    pair.cli("diff", "--against", "HEAD", "-o", "site/diff.html")
    assert links("site/diff.html") == set()
    pair.build("--format", "html", "-o", "site")
    pair.cli("diff", "--against", "HEAD", "-o", "site/diff.html")
    assert links("site/diff.html") == {"site/base/report.html", "site/child/report.html"}
