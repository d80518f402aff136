"""What the index says of the reports in a folder."""

import json
import re
from io import BytesIO

from pypdf import PdfReader

from rfreport.report.index import entry as index_entry
from rfreport.writers.documents import Style, index_document
from tests.report.cases import HARD, conv, network, study


def index_after(project, *options):
    assert project.build("--format", "html", *options).exit_code == 0
    return (project.reports / "index.html").read_text().partition("<body>")[2]


def links(page):
    return re.findall(r'<a href="\./([^"]*)"', page)


def test_it_links_to_reports_baselines_and_changes(project):
    found = links(index_after(project))
    child = ["child/report.html#16x16", "child/report.html#what-changed", "base/report.html"]
    assert found == ["base/report.html#16x16", *child, "other/report.html#16x16"]
    assert 'id="what-changed"' in (project.reports / "child/report.html").read_text()


def test_a_report_that_was_not_rebuilt_has_not_failed(project):
    index_after(project)
    project.edit("other.yaml", "kernel: 3", "kernel: 5")
    project.cli("build", project.configs / "base.yaml", "-o", project.reports, "--format", "html")
    built, _, left_out = (project.reports / "index.html").read_text().partition("<h2>Not rebuilt</h2>")
    assert "2 networks · 1 not rebuilt" in built and "ailed to build" not in built
    assert links(left_out) == ["other/report.html"] and not any("other" in link for link in links(built))


def test_a_partial_build_gives_the_same_page(project):
    (project.configs / "warned.yaml").write_text(json.dumps(HARD["long names"]))
    index_after(project)
    project.edit("other.yaml", "kernel: 3", "kernel: 5")
    page = index_after(project)
    assert re.findall(r'<p class="(\w+)-count"', page)[-2:] == ["warning", "note"]
    assert page == index_after(project, "--force")


def entries(macs):
    return [index_entry(study(network([conv("c", macs=count)]))) | {"name": name} for name, count in macs.items()]


def bars(**macs):
    page = index_document(entries(macs), {}, "html", Style(), None).decode()
    return [float(bar) for bar in re.findall(r"--bar:([\d.]+)%", page)[1::2]], "on a logarithmic scale" in page


def test_one_large_network_leaves_the_others_their_bars():
    assert bars(a=100, b=200, c=400) == ([25, 50, 100], False)
    (small, double, large), is_said = bars(a=10**6, b=2 * 10**6, c=10**11)
    assert is_said and large == 100 and small > 5 and double > small + 5


def test_the_pdf_has_the_same_order_and_words():
    listed = [*entries({"v10": 1, "v2": 1}), {"type": "LeftOut", "name": "v3"}]
    text = PdfReader(BytesIO(index_document(listed, {}, "pdf", Style(), None))).pages[0].extract_text()
    assert re.findall(r"^v\d+", text.partition("Built")[2], re.MULTILINE)[:3] == ["v2", "v10", "v3"]
    assert "1 not rebuilt" in text and "failed" not in text.lower()
