"""What a reader meets on the way from the index to a report and its baseline, on any screen."""

import json

from click.testing import CliRunner

from rfreport.cli import main
from rfreport.report.index import entry as index_entry
from rfreport.writers.documents import Style, index_document
from tests.report.browsers import soon
from tests.report.cases import conv, network, study
from tests.report.test_pdf import pages
from tests.report.test_screens import FAULTS, lay_out

SIZES = (64, "32x48")
PRESSED = '[data-choose][aria-pressed="true"]'


def built(folder, **configs):
    """The address of their index."""
    for name, content in configs.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    sources = [folder / f"{name}.yaml" for name in configs]
    arguments = ("build", *sources, "--format", "html", "--jobs", 1, "-o", folder / "reports")
    CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return (folder / "reports/index.html").as_uri()


def test_the_size_is_kept_from_the_index_to_the_baseline(window, tmp_path):
    base, wider = network([conv("c")], SIZES), network([conv("c", 5)], SIZES, baseline="base")
    window.open(built(tmp_path, base=base, wider=wider) + "#networks.filter=wider%2032x48")
    for link, name in ((".networks tr:not([hidden]) th a", "wider"), ('nav [data-beside="baseline"]', "base")):
        window.click(link)
        soon(lambda: window.address.split("/")[-2], name)
        soon(lambda: window.texts(PRESSED), ["32x48"])


def test_the_index_opens_with_the_networks_that_have_errors(tab, tmp_path):
    fine, misfit = network([conv("c")], SIZES), network([{"name": "p", "type": "maxpool", "kernel": 40}], SIZES)
    page = tab(built(tmp_path, fine=fine, misfit=misfit))
    assert page.locator("h1 + *").inner_text() == "Errors in 1 network: misfit."
    page.locator("#errors a").click()
    assert "does-not-fit" in page.locator("h1 + *").inner_text()


def test_a_phone_shows_the_whole_plot_of_a_sweep(visit):
    swept = network([conv("c", dilation="$rate")], params={"rate": 1}, sweep={"rate": [1, 2, 4]})
    page = visit(study(swept))
    lay_out(page, 390)
    plot = page.locator("#variants .drawing:visible").bounding_box()
    assert 300 < plot["x"] + plot["width"] <= 390


def test_a_tablet_shows_a_volumes_totals(visit):
    layers = [conv("a", 5, channels=128), conv("b", 9, stride=[1, 2, 2], channels=128), conv("c", 9)]
    page = visit(study(network(layers, ("48x96x96", "64x160x160"), input={"spacing": [2.5, 0.8, 0.8]})))
    lay_out(page, 768)
    assert page.locator(".scroll:has(.headlines)").get_attribute("data-more") == ""


def test_the_explorer_breaks_a_long_name_between_its_parts(visit):
    name = "model.encoder_stage_three.inverted_residual_block.depthwise_convolution_3x3"
    page = visit(study(network([conv(name)])))
    lay_out(page, 390)
    assert name in page.locator("#explorer-answer").inner_text()
    assert [fault for fault in page.evaluate(FAULTS) if "#explorer" in fault] == []


def test_a_folders_diff_lists_v2_before_v10(tmp_path):
    for side, kernel in (("old", 3), ("new", 5)):
        (tmp_path / side).mkdir()
        for name in ("v10", "v2", "V3"):
            (tmp_path / side / f"{name}.yaml").write_text(json.dumps(network([conv("c", kernel)])))
    lines = CliRunner().invoke(main, ["diff", str(tmp_path / "old"), str(tmp_path / "new")]).stdout.splitlines()
    assert [line.split()[0] for line in lines if "  changed  " in line] == ["v2", "V3", "v10"]


def test_the_printed_index_breaks_a_heads_name_between_its_parts():
    heads = network([conv("stem"), conv("semantic_edge_classifier"), conv("edges") | {"from": "stem"}])
    # Its figures leave the names little room.
    volume = network([conv("c", 35, stride=[1, 2, 2])], ("64x160x160",), input={"spacing": [2.5, 0.8, 0.8]})
    sources = {"heads": heads, "volume": volume}
    entries = [index_entry(study(source)) | {"name": name} for name, source in sources.items()]
    text = pages(index_document(entries, {}, "pdf", Style(), None))[0]
    assert all(part in text for part in ("semantic_", "edge_", "classifier"))
