"""Sorting and filtering the layers, the index and the variants, in a headless browser."""

import json

import pytest
from playwright.sync_api import expect

from rfreport.report.index import entry as index_entry
from rfreport.text import printable
from rfreport.writers.documents import Style, index_document
from tests.report.browsers import IS_IN_SIGHT, soon
from tests.report.cases import HARD, MARKUP, conv, network, residual, study

LAYERS, NETWORKS, VARIANTS = ".current .layers", ".networks", ".variants"
CELLS = """([table, head]) => {
  const element = document.querySelector(table);
  const place = [...element.tHead.rows[0].cells].findIndex((cell) => cell.textContent === head);
  const rows = [...element.tBodies[0].rows].filter((row) => row.checkVisibility() && !row.matches(".stage"));
  return rows.map((row) => row.cells[place].innerText.split("\\n")[0]);
}"""
SWEPT = {
    "input": {"channels": 3, "sizes": [64, 32]},
    "params": {"kernel": 3, "width": 8, "note": "a"},
    "layers": [{"name": "c", "type": "conv", "kernel": "$kernel", "channels": "$width"}],
}


def column(page, table, head):
    return page.evaluate(CELLS, [table, head])


def sort_by(page, table, head):
    page.locator(f"{table} thead").get_by_role("button", name=head, exact=True).click()


def part(page, table, name):
    return page.locator(f'[data-sortable="{table}"] [data-part="{name}"]')


def index_of(sources, failures=None):
    entries = [index_entry(study(source)) | {"name": name} for name, source in sources.items()]
    return index_document(json.loads(json.dumps(entries)), failures or {}, "html", Style(), "report.html")


def test_layers_are_filtered_sorted_and_folded(visit):
    page = visit(study("resnet50"))
    in_order = column(page, LAYERS, "Layer")
    page.fill("#layers-filter", "layer4 k3")
    assert column(page, LAYERS, "Layer") == ["layer4.0.conv2", "layer4.1.conv2", "layer4.2.conv2"]
    page.fill("#layers-filter", "BatchNorm")
    assert len(column(page, LAYERS, "Layer")) == 53
    page.fill("#layers-filter", "")
    sort_by(page, LAYERS, "Params")
    assert column(page, LAYERS, "Layer")[2:5] == ["layer4.2.conv2", "layer4.0.downsample.0", "fc"]
    expect(part(page, "layers", "status")).to_have_text("Sorted by Params, largest first")
    sort_by(page, LAYERS, "Params")
    assert column(page, LAYERS, "Layer")[0] == "maxpool"
    sort_by(page, LAYERS, "Params")
    assert column(page, LAYERS, "Layer") == in_order
    page.click("#fold")
    assert column(page, LAYERS, "Layer") == []
    page.locator(".current .stage button").first.press("Enter")
    assert column(page, LAYERS, "Layer") == ["conv1", "maxpool"]
    page.locator(".finding a").last.click()
    expect(page.locator(".chosen")).to_be_in_viewport()


# By hand: each field is its kernel's, 3 + 2 = 5 after a bilinear doubling's 2 or 3, and at most 9 after the split.
FIELDS = {
    "v10": network([conv("c", 11)]),
    "v2": network([conv("c", 5)]),
    "oblong": network([conv("c") | {"kernel": [3, 7]}]),
    "ranged": network([conv("c", 5), {"name": "up", "type": "upsample", "scale": 2}, conv("d", 2)]),  # 5 or 6
    "bounded": HARD["upper bound"],
    "unknown": HARD["nothing fits"],
    "timed": network([conv("c", 801)], [4000], input={"dims": 1, "sample_rate": 8000}),
}


def test_limits_say_what_is_certain(visit):
    page = visit(index_of(FIELDS))
    assert column(page, NETWORKS, "Field") == ["≤9", "3x7", "5–6", "801", "–", "5", "11"]
    for typed, certain, possible in [
        ("field >= 6", "timed v10", "bounded oblong ranged unknown"),
        ("field≤9", "bounded oblong ranged v2", "unknown"),
        ("rf>9, and Field<0.5k", "v10", "unknown"),
        ("field=5", "v2", "bounded ranged unknown"),
        ("field!=5", "oblong timed v10", "bounded ranged unknown"),
        ("field=3x7", "oblong", "bounded unknown"),
        ("field>100 ms", "timed", "bounded oblong ranged unknown v2 v10"),
        ("share<=7.9% v", "v2", ""),
        ("input=64x64 params=5,824", "v10", ""),
        ("errors>0", "unknown", ""),
    ]:
        page.fill("#networks-filter", typed)
        expect(part(page, "networks", "problems")).to_be_empty()
        assert column(page, NETWORKS, "Network") == certain.split(), typed
        expect(part(page, "networks", "maybe")).to_be_visible(visible=bool(possible))
        if possible:
            part(page, "networks", "maybe").click()
            assert page.locator(".doubtful:visible th > div").all_inner_texts() == possible.split(), typed
            part(page, "networks", "maybe").click()


def test_a_limit_that_cannot_be_read_says_so(visit):
    page = visit(index_of({"a": FIELDS["v2"], "lr=0.1": FIELDS["v10"]}), "#networks.sort=nothing")
    expect(part(page, "networks", "problems")).to_contain_text("no column “nothing”")
    for typed, said in [
        ("feild>3", "the names are network, input,"),
        ("macs<1,5G", "macs takes a number"),
        ("field>5ms", "field takes a number"),
        ("field>", "a name, a sign and a value"),
        ("3<field<9", "a name, a sign and a value"),
        ("port>3", "port takes = or !="),
    ]:
        page.fill("#networks-filter", typed)
        expect(part(page, "networks", "problems")).to_contain_text(f"“{typed}” is left out")
        expect(part(page, "networks", "problems")).to_contain_text(said)
        assert column(page, NETWORKS, "Network") == ["a", "lr=0.1"]
    page.fill("#networks-filter", "lr=0.1")
    assert column(page, NETWORKS, "Network") == ["lr=0.1"]


def test_the_index_is_sorted_by_exact_values(visit):
    counts = {"v1": 5_000_000_001, "v2": 4_999_999_999, "v10": 5_000_000_002}
    sources = {name: network([conv("c", macs=count)]) for name, count in counts.items()}
    page = visit(index_of(sources | {"a": HARD["nothing fits"]}))
    assert column(page, NETWORKS, "MACs") == ["–", "5.00G", "5.00G", "5.00G"]
    for head, order in [("MACs", "v10 v1 v2 a"), ("MACs", "v2 v1 v10 a"), ("Network", "a v1 v2 v10")]:
        sort_by(page, NETWORKS, head)
        assert column(page, NETWORKS, "Network") == order.split()
    page.fill("#networks-filter", "MACs <= 5 G")
    page.get_by_label("Exact costs").check()
    assert column(page, NETWORKS, "MACs") == ["4,999,999,999"]
    page.get_by_role("button", name="Reset").click()
    assert len(column(page, NETWORKS, "MACs")) == 4 and page.url.endswith("#at=networks")


def test_markup_in_the_index_stays_text(visit):
    page = visit(
        index_of({"zf5": "zf5", "javascript:alert(1)#<b>": FIELDS["v2"] | {"title": MARKUP}}, {MARKUP: MARKUP})
    )
    links = page.eval_on_selector_all("main a", "all => all.map((it) => it.getAttribute('href'))")
    assert set(links) == {"./javascript%3Aalert%281%29%23%3Cb%3E/report.html#64x64", "./zf5/report.html#224x224"}
    assert page.inner_text(".finding b") == MARKUP


def test_variants_are_filtered_and_follow_the_size(visit):
    sweep = {"kernel": [3, 9, 11, 40], "width": list(range(1, 31)), "note": [MARKUP]}
    page = visit(study(SWEPT | {"sweep": sweep, "expect": {"rf": {"min": 9}}}))
    for count in (25, 100):
        expect(page.locator("#variants-table tbody tr")).to_have_count(count)
        page.click("#variants-more")
    expect(page.locator("#variants-table tbody tr")).to_have_count(120)
    page.fill("#variants-filter", "width = 2 field>3")
    assert column(page, VARIANTS, "kernel") == ["9", "11", "40"]
    assert column(page, VARIANTS, "note") == [printable(MARKUP)] * 3
    page.click("[data-choose='32x32']")
    assert column(page, VARIANTS, "Output") == ["24", "22"]
    page.fill("#variants-filter", "macs<0.15M")
    page.select_option("#variants-kind", "pareto=yes")
    assert column(page, VARIANTS, "MACs") == [f"{24 * 24 * 3 * 81:,}"]


def test_variants_are_sorted_by_exact_values(visit):
    counts = [2**60 + 1, 9, 2**60 + 2, 2**60, 10]
    layers = [{"type": "conv", "kernel": 3, "macs": "$width"}]
    page = visit(study(SWEPT | {"layers": layers, "sweep": {"width": [*counts, "many"]}}))
    for order in (sorted(counts, reverse=True), sorted(counts), counts):
        sort_by(page, VARIANTS, "MACs")
        assert column(page, VARIANTS, "MACs") == [*(f"{count:,}" for count in order), "–"]
    page.fill("#variants-filter", f"macs={2**60 + 1}")
    assert column(page, VARIANTS, "width") == [f"{2**60 + 1:,}"]


def test_variants_keep_bounds_and_units(visit):
    layers = [conv("small", 1), conv("large", **{"from": "input"}) | {"kernel": "$field", "pad": "same"}]
    layers += HARD["upper bound"]["layers"][2:]
    source = network(layers, input={"spacing": 0.5}, params={"field": 3}, sweep={"field": [3, 9]})
    page = visit(study(source))
    assert (column(page, VARIANTS, "Field"), column(page, VARIANTS, "In mm")) == (["≤3", "≤9"], ["≤1.5", "≤4.5"])
    for typed, kept in [("field>5", ["9"]), ("rf>5", []), ("rf<5", ["3"])]:
        page.fill("#variants-filter", typed)
        assert column(page, VARIANTS, "field") == kept


@pytest.mark.parametrize("width", [390, 768, 1280])
def test_heads_names_and_main_figures_stay_in_view(width, visit):
    page = visit(study(residual(60)), "#stage2.10.a", viewport={"width": width, "height": 700})
    for name in ("Layer", "Field", "Params", "MACs"):
        head = page.locator(LAYERS).get_by_role("columnheader", name=name, exact=True)
        expect(head).to_be_in_viewport(ratio=0.99)
    assert page.evaluate(IS_IN_SIGHT, f'{LAYERS} [data-column="0"]')
    assert column(page, LAYERS, "Field")[:3] == ["3", "7", "11"]
    page.eval_on_selector(LAYERS, "table => table.parentElement.scrollBy(999, 0)")
    assert page.evaluate(IS_IN_SIGHT, ".chosen th")


def test_paper_holds_a_wide_table_whole(visit):
    page = visit(study(HARD["volume"]))
    page.set_viewport_size({"width": 680, "height": 1000})
    overflows = "table => table.offsetWidth > table.parentElement.clientWidth"
    assert page.eval_on_selector(LAYERS, overflows)
    page.emulate_media(media="print")
    soon(lambda: page.eval_on_selector(LAYERS, overflows), False)


def test_the_index_without_javascript(visit):
    page = visit(index_of(FIELDS), java_script_enabled=False)
    assert page.locator(".networks tbody th:visible").count() == len(FIELDS)
    assert page.locator("button:visible, input:visible").count() == 0
