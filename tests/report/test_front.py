"""Page one: errors first, figures that read one way only, and no name or list that takes it over."""

import re

import pytest

from rfreport.report import figures
from rfreport.writers.documents import Style, report_document
from tests.report.cases import HARD, conv, network, study
from tests.report.test_pdf import pages

MISFIT = network(
    [conv("stem", stride=2), conv("wide", 9, pad=0)],
    [64, 12],
    description="Words before the figures.",
    expect={"params": {"max": 10}},
)


def page_one(config):
    return pages(report_document(study(config), "pdf", Style()))[0]


def html_text(config):
    html = report_document(study(config), "html", Style()).decode()
    return " ".join(re.sub("<[^>]*>", "", html[html.index("<main>") :]).split())


@pytest.mark.parametrize("text_of", [page_one, html_text])
def test_a_misfit_comes_first_and_then_the_other_errors(text_of):
    text = text_of(MISFIT)
    order = ["wide has a window of 9", "expected params", "Words before the figures", "Field"]
    assert sorted(order, key=text.index) == order


def test_errors_beyond_page_one_are_counted_and_listed():
    layers = [conv("wide", 9, pad=0)]
    first, *rest = pages(report_document(study(network(layers, [2, 3, 4, 5, 6, 7, 8])), "pdf", Style()))
    shown, further = re.search(r"(.*?)And (\d) more errors", first).groups()
    assert shown.count("ERROR") + int(further) == 7 and "Parameters" not in shown
    assert all(f"does not fit in {side} " in " ".join([first, *rest]) for side in range(2, 9))


def test_a_volume_keeps_its_axes():
    layers = [conv("a"), conv("b", stride=[1, 2, 2]), conv("c", stride=[2, 1, 1])]
    text = " ".join(pages(report_document(study(network(layers, ["48x96x96"], input={"spacing": 2})), "pdf", Style())))
    assert re.search(
        r"a conv k3 p1 16 48x96x96 1x1x1 3x3x3 .* 16 48x48x48 1x2x2 5x5x5 .* 16 24x48x48 2x2x2 7x9x9", text
    )


def test_the_input_lines_name_their_axes():
    text = page_one(network([conv("a", 41)], ["48x96x96"], input={"spacing": [2, 0.5, 0.5]}))
    assert "input d 48 (96 mm)" in text and "input h, w 96 (48 mm)" in text


def test_long_headline_figures_keep_to_one_line():
    assert "Output 200x333x517 from 160x1024x1536" in page_one(HARD["volume"])


def test_long_names_are_shortened():
    text = page_one(HARD["long names"])
    assert "…" in text and "WideModule_" * 4 not in text.split("Field", 1)[1]


def test_a_run_of_added_layers_is_one_edit(write):
    text = page_one(write("deeper.yaml", "extends: resnet50\noverride: {layer3: {repeat: 23}}"))
    assert text.count("ADDED") == 1 and "68 layers" in text


@pytest.mark.parametrize(
    "values, text",
    [((4.8, 500 / 833 * 8), "~4.8"), ((76.8, 500 / 833 * 128), "~76.8x76.83"), ((10, 10 / 3), "~10x3.33")],
)
def test_one_mark_for_rounded_axes(values, text):
    assert figures.on_axes(values) == text
