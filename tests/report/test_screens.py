"""Each kind of page on a phone, a tablet, a desk and paper, in both themes."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from rfreport.cli import main
from rfreport.writers.documents import Style, report_document
from tests.report.cases import conv, network, study

FAULTS = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")
PAPER_WIDTH = 680  # pixels between the margins of A4
PAGES = {
    "report": "reports/road_segmenter_deeper_and_wider/report.html",
    "misfit": "reports/misfit/report.html",
    "volume": "reports/volume/report.html",
    "sweep": "reports/sweep/report.html",
    "index": "reports/index.html",
    "diff": "diff.html",
    "compare": "compare.html",
}
# Where each page has its field and its costs.
MAIN_FIGURES = {
    "report": ".tile .value, .headlines td, .totals td, .costs td",
    "diff": ".contents td, .totals td",
    "compare": ".overview td",
}


def segmenter(blocks=2, kernel=3, sizes=(256, "480x640", "1024x2048"), **keys):
    """Long module paths, two heads, and costs of twelve digits."""
    block = [
        conv("depthwise_conv", kernel, channels=256),
        {"name": "add", "type": "add", "from": ["depthwise_conv", "input"]},
    ]
    layers = [
        conv("backbone.stem.convolution", stride=2),
        conv("backbone.downsample", stride=2, channels=256),
        {"name": "backbone.encoder_stage2.blocks", "block": "residual", "repeat": blocks},
        conv("auxiliary_head.boundary_logits", 1),
        {"name": "decoder.upsample", "type": "upsample", "scale": 2, "from": "backbone.encoder_stage2.blocks"},
        {"name": "decoder.skip_concat", "type": "concat", "from": ["decoder.upsample", "backbone.stem.convolution"]},
        conv("decode_head.segmentation_logits"),
    ]
    return network(layers, sizes, blocks={"residual": {"layers": block}}, **keys)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    swept = [conv("stem", stride=2, channels="$width"), conv("body", dilation="$dilation")]
    params = {"width": 8, "dilation": 1}
    configs = {
        "old/road": segmenter(),
        "old/road_segmenter_deeper_and_wider": segmenter(),
        "new/road": segmenter(),
        "new/road_segmenter_deeper_and_wider": segmenter(8, 5, baseline="road"),
        "new/misfit": segmenter(sizes=(250, 256)),
        "new/volume": network(swept, ("48x96x96", "48x48x48"), params=params, input={"spacing": [2.5, 0.8, 0.8]}),
        "new/sweep": network(swept, params=params, sweep={"width": [8, 64], "dilation": [1, 4]}),
    }
    for name, content in configs.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    for arguments in (
        ("build", folder / "new", "--format", "html", "--jobs", 1, "-o", folder / "reports"),
        ("diff", folder / "old", folder / "new", "-o", folder / "diff.html"),
        ("compare", *sorted(folder.glob("new/*")), "resnet50", "-o", folder / "compare.html"),
    ):
        CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return {kind: (folder / page).read_bytes() for kind, page in PAGES.items()}


def lay_out(page, width, media="screen", theme="light"):
    page.emulate_media(media=media, color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 900})
    page.add_style_tag(content="* { content-visibility: visible !important }")
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }")


def is_dark(page):
    ground = page.evaluate("getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/g).map(Number)")
    return max(ground) < 64


@pytest.mark.parametrize("kind", PAGES)
def test_all_text_can_be_read(kind, site, visit):
    page = visit(site[kind])
    views = [
        (390, "screen", "dark"),
        (768, "screen", "light"),
        (1280, "screen", "dark"),
        (PAPER_WIDTH, "print", "dark"),
    ]
    faults = {}
    for width, media, theme in views:
        lay_out(page, width, media, theme)
        assert is_dark(page) == ((media, theme) == ("screen", "dark"))
        if found := page.evaluate(FAULTS):
            faults[width] = found
    assert faults == {}


@pytest.mark.parametrize(
    "style, fault",
    [
        (".scroll::before { content: none !important } table { min-width: 60rem }", "cut off"),
        ("h1 { width: 2rem }", "broken"),
        ("h1 { color: #ccc }", "faint"),
        ("h1 { width: 60rem }", "the page is wider"),
        (".chart span { left: 0 !important; top: 0 !important }", "labels overlap"),
    ],
)
def test_each_kind_of_fault_would_be_found(style, fault, site, visit):
    page = visit(site["volume"])
    page.add_style_tag(content=style)
    lay_out(page, 390)
    assert any(found.startswith(fault) for found in page.evaluate(FAULTS))


@pytest.mark.parametrize("kind", MAIN_FIGURES)
def test_a_phone_shows_the_main_figures_without_scrolling_sideways(kind, site, visit):
    page = visit(site[kind])
    lay_out(page, 390)
    edges = page.eval_on_selector_all(MAIN_FIGURES[kind], "cells => cells.map(it => it.getBoundingClientRect().right)")
    assert 0 < max(edges) <= 390


def test_the_cue_says_on_which_side_there_is_more(site, visit):
    page = visit(site["compare"])
    box = page.locator("#curves .scroll")

    def cue(width):
        lay_out(page, width)
        return box.evaluate("box => getComputedStyle(box, '::before').content")

    assert cue(390) == '"Scroll sideways for more →"'
    box.evaluate("box => box.scrollTo(box.scrollWidth, 0)")
    assert cue(390) == '"← Scroll sideways for more"'
    assert cue(1280) == "none"


@pytest.mark.parametrize("width", [768, 1280])
def test_a_volumes_headline_keeps_to_one_line(width, visit):
    page = visit(report_document(study("unet3d"), "html", Style()))
    lay_out(page, width)
    tops = page.eval_on_selector_all(".tile", "tiles => tiles.map(it => it.offsetTop)")
    assert tops == [tops[0]] * 5


def test_the_lines_of_a_chart_follow_the_theme(site, visit):
    page = visit(site["compare"])
    inks = {}
    for theme in ("light", "dark"):
        lay_out(page, 1280, theme=theme)
        inks[theme] = page.eval_on_selector_all("#curves path", "paths => paths.map(it => getComputedStyle(it).stroke)")
    assert inks["light"] and all(light != dark for light, dark in zip(*inks.values()))


def test_an_error_is_the_first_thing_in_a_comparison(site, visit):
    page = visit(site["compare"])
    assert page.locator("h1 + *").inner_text().startswith("Error in misfit: decoder.skip_concat")


@pytest.mark.parametrize(
    "sheet, follows_theme",
    [
        ("h1 { font-family: serif; color: var(--accent) }", True),
        ("h1 { color: navy }", False),
        (":root { --accent: #036 }", False),
        ("h1 { color: navy } @media (prefers-color-scheme: dark) { h1 { color: azure } }", True),
    ],
)
def test_a_house_style_made_for_white_stays_on_white(sheet, follows_theme, visit, write):
    page = visit(report_document(study("one_5x5"), "html", Style(write("house.css", sheet))), color_scheme="dark")
    assert is_dark(page) == follows_theme
