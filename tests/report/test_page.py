"""The HTML report in a headless browser."""

import json
import random
from itertools import pairwise, product

import pytest
from PIL import Image
from playwright.sync_api import expect

from rfreport.text import printable
from rfreport.writers.documents import Style, index_document, index_entry
from tests.oracle.graphs import CONTEXT_STAGES, random_config
from tests.report.cases import HARD, HOSTILE, LOPSIDED, MARKUP, residual, study

# Types each unit into the explorer's fields, as a user would, and reads the answers.
BOXES = """([name, units]) => {
  const select = document.getElementById("explorer-layer");
  select.value = name;
  select.dispatchEvent(new Event("change"));
  const fields = [...document.querySelectorAll(".explorer-unit")];
  return units.map((unit) => {
    fields.forEach((field, axis) => (field.value = unit[axis]));
    fields[0].dispatchEvent(new Event("input"));
    return JSON.parse(document.getElementById("explorer-answer").dataset.box);
  });
}"""


def shown_box(page):
    return tuple(map(tuple, json.loads(page.get_attribute("#explorer-answer", "data-box"))))


def names(page):
    return page.locator(".current .layers tr[id]:visible th").all_inner_texts()


def assert_boxes_agree(page, subject, layers=4):
    rng = random.Random(0)
    for analysis in subject.analyses:
        page.click(f'[data-choose="{analysis.trace.label}"]')
        sized = [node for node in analysis.trace.layers if node.size]
        for node in [*rng.sample(sized, min(layers, len(sized))), *sized[-1:]]:
            sides = [
                {0, 1 % side, side - 1, *rng.choices(range(side), k=24 // len(node.size) ** 3 + 1)}
                for side in node.size
            ]
            units = [list(unit) for unit in product(*sides)][:60]
            located = [list(map(list, analysis.locate(node.name, unit).box)) for unit in units]
            assert page.evaluate(BOXES, [node.name, units]) == located, node.name


SOURCES = {name: name for name in ("alexnet", "resnet50_dilated", "unet", "unet3d", "wavenet")} | {"lopsided": LOPSIDED}
SOURCES |= {name: HARD[name] for name in ("volume", "gated", "nothing fits", "no local field", "chinese names")}
SOURCES |= {"a million samples": {"extends": "wavenet", "input": {"sizes": [1_000_000]}}}
SOURCES |= {f"random {seed}": random_config(random.Random(seed)) for seed in range(4)}
SOURCES |= {f"context {seed}": random_config(random.Random(seed), kinds=CONTEXT_STAGES) for seed in range(3)}
SOURCES |= {"encodec": "encodec"}


@pytest.mark.parametrize("name", SOURCES)
def test_the_explorer_agrees_with_locate(name, visit):
    subject = study(SOURCES[name])
    assert_boxes_agree(visit(subject), subject)


def test_pointing_and_keys(visit):
    subject = study("alexnet")
    page, analysis = visit(subject), subject.analyses[1]
    page.select_option("#explorer-layer", "conv2")
    board = page.locator("#explorer-units")
    side = board.bounding_box()["width"] / 27
    board.hover(position={"x": 5.5 * side, "y": 2.5 * side})
    assert shown_box(page) == analysis.locate("conv2", (2, 5)).box == ((0, 50), (24, 74))
    expect(page.locator("#explorer-answer")).to_contain_text("Unit 2, 5 of conv2 reads rows 0 to 50, columns 24 to 74")
    mark, frame = (page.locator(f"#explorer-{part}").bounding_box() for part in ("box", "input"))
    assert (mark["x"] - frame["x"], mark["width"]) == pytest.approx(
        (24 / 227 * frame["width"], 51 / 227 * frame["width"]), abs=1
    )
    for key, layer, unit in [
        ("ArrowDown", "conv2", (3, 5)),
        ("Shift+ArrowRight", "conv2", (3, 15)),
        ("End", "conv2", (26, 26)),
        ("ArrowRight", "conv2", (26, 26)),
        ("]", "pool2", (12, 12)),
        ("Home", "pool2", (0, 0)),
    ]:
        board.press(key)
        assert shown_box(page) == analysis.locate(layer, unit).box, key


def test_a_picture_of_ones_own(visit, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    (tmp_path / "notes.png").write_text("no picture")
    page = visit(study("two_3x3"))
    page.set_input_files("#explorer-file", tmp_path / "notes.png")
    expect(page.locator("#explorer-answer")).to_contain_text("not a picture")
    dropped = page.evaluate_handle(
        "bytes => { const it = new DataTransfer(); it.items.add(new File([new Uint8Array(bytes)], '')); return it; }",
        list((tmp_path / "red.png").read_bytes()),
    )
    page.dispatch_event("#explorer-input", "drop", {"dataTransfer": dropped})
    expect(page.locator("#explorer-picture")).to_be_visible()
    assert page.eval_on_selector("canvas", "it => [...it.getContext('2d').getImageData(4, 4, 1, 1).data]") == [
        255,
        0,
        0,
        255,
    ]


def test_filter_sort_and_fold(visit):
    page = visit(study("resnet50"))
    in_order = names(page)
    page.fill("#filter", "layer4 k3")
    assert names(page) == ["layer4.0.conv2", "layer4.1.conv2", "layer4.2.conv2"]
    page.fill("#filter", "")
    params = page.locator(".current .layers thead").get_by_role("button", name="Params")
    params.click()
    assert names(page)[2:5] == ["layer4.2.conv2", "layer4.0.downsample.0", "fc"]
    params.click()
    assert names(page)[0] == "layer1.0.conv1"
    params.click()
    assert names(page) == in_order
    page.click("#fold")
    assert names(page) == []
    page.locator(".current .stage button").first.press("Enter")
    assert names(page) == ["conv1", "maxpool"]


def test_links_choose_the_size_and_reveal_the_row(visit):
    page = visit(study("resnet50"), "#480x640:layer3.0.conv2")
    row = page.locator('[id="480x640:layer3.0.conv2"]')
    expect(row).to_be_in_viewport()
    expect(row).to_contain_text("30x40")
    expect(page.locator("#explorer-layer")).to_have_value("layer3.0.conv2")
    page.click("#fold")
    page.fill("#filter", "fc")
    page.locator(".finding a").first.click()
    expect(page.locator('[id="224x224:conv1"]')).to_be_in_viewport()
    expect(page.locator('[data-choose="224x224"]')).to_have_attribute("aria-pressed", "true")


def test_a_link_reaches_the_depths_of_a_long_table(visit):
    page = visit(study(residual(150)), "#stage1.40.add")
    expect(page.locator('[id="224x224:stage1.40.add"]')).to_be_in_viewport()
    page.click('nav a:text-is("Glossary")')
    expect(page.locator("#glossary h2")).to_be_in_viewport()


def test_without_javascript_every_size_is_shown(visit):
    page = visit(study("alexnet"), java_script_enabled=False)
    assert page.locator(".layers:visible").count() == 2
    assert page.locator("button:visible, input:visible, select:visible").count() == 0
    assert "60,965,224" in page.inner_text("#summary")


@pytest.mark.parametrize("name", ["long names", "volume", "eight sizes", "signal"])
def test_a_phone_needs_no_sideways_scrolling(name, visit):
    page = visit(study(HARD[name]), viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".current .lanes svg").first).to_be_visible()
    labels = [label.bounding_box() for label in page.locator(".current .chart .start").all()]
    assert all(below["y"] - above["y"] > 10 for above, below in pairwise(labels))


def test_markup_in_names_stays_text(visit):
    subject = study(HOSTILE)
    page = visit(subject)
    assert page.title() == page.inner_text("h1") == f"{MARKUP}99"
    assert names(page) == [f"{MARKUP}{index}" for index in range(15)]
    assert page.locator("script").count() == 2
    assert page.locator("img:not([src^='data:image/png'])").count() == 0
    assert_boxes_agree(page, subject, layers=1)
    page.locator(".finding a").first.click()
    expect(page.locator("#explorer-layer")).to_have_value(f"{MARKUP}13")


def test_the_index(visit):
    entries = [json.loads(json.dumps(index_entry(study(name)))) for name in ("zf5", "alexnet")]
    entries.append(entries[0] | {"name": "javascript:alert(1)#<b>", "title": MARKUP})
    page = visit(index_document(entries, {MARKUP: MARKUP}, "html", Style(), "report.html"))
    links = page.eval_on_selector_all("main a", "all => all.map((it) => it.getAttribute('href'))")
    assert links == ["./alexnet/report.html", "./javascript%3Aalert%281%29%23%3Cb%3E/report.html", "./zf5/report.html"]
    assert page.inner_text(".finding b") == MARKUP
    page.fill("#network-filter", "ZF")
    assert page.locator("main a:visible").all_inner_texts() == ["zf5"]


SWEPT = {
    "input": {"channels": 3, "sizes": [64, 32]},
    "params": {"kernel": 3, "width": 8, "note": "a"},
    "layers": [{"name": "c", "type": "conv", "kernel": "$kernel", "channels": "$width"}],
}


def variant_cells(page, head):
    place = page.locator("#variants-table th").all_inner_texts().index(head) + 1
    return page.locator(f"#variants-table td:nth-child({place})").all_inner_texts()


def test_variants_are_filtered_and_follow_the_size(visit):
    sweep = {"kernel": [3, 9, 11, 40], "width": list(range(1, 301)), "note": [MARKUP]}
    page = visit(study(SWEPT | {"sweep": sweep, "expect": {"rf": {"min": 9}}}))
    expect(page.locator("#variants-table tbody tr")).to_have_count(1000)
    page.click("#variants-more")
    expect(page.locator("#variants-table tbody tr")).to_have_count(1200)
    page.fill("#variants-filter", "width = 2 field>3")
    assert variant_cells(page, "kernel") == ["9", "11", "40"]
    assert variant_cells(page, "note") == [printable(MARKUP)] * 3
    page.click("[data-choose='32x32']")
    assert variant_cells(page, "Output") == ["24", "22"]
    page.fill("#variants-filter", "macs<0.15M")
    page.select_option("#variants-kind", "pareto=true")
    assert variant_cells(page, "MACs") == [f"{24 * 24 * 3 * 81:,}"]


def test_variants_are_sorted_by_exact_values(visit):
    counts = [2**60 + 1, 9, 2**60 + 2, 2**60, 10]
    layers = [{"type": "conv", "kernel": 3, "macs": "$width"}]
    page = visit(study(SWEPT | {"layers": layers, "sweep": {"width": [*counts, "many"]}}))
    for order in (sorted(counts, reverse=True), sorted(counts), counts):
        page.click("#variants-table button:text-is('MACs')")
        assert variant_cells(page, "MACs") == [*(f"{count:,}" for count in order), "–"]
