"""The explorer under the mouse, keys and a finger, and its place in the address."""

from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.report.browsers import soon
from tests.report.cases import conv, network, saved_report, study

# Unit y, x of `wide` reads rows 2y - 3 to 2y + 3, and columns likewise; one of `first` reads 2y - 1 to 2y + 1.
LAYERS = [conv("first", stride=2), conv("wide"), conv("last", 1)]
SMALL = network(LAYERS, [40, 20])


# What the controls name, and what the answer says.
SHOWN = """() => [
  document.getElementById("explorer-layer").value,
  [...document.querySelectorAll(".explorer-unit")].map((field) => field.value).join(),
  document.getElementById("explorer-answer").textContent.split(" (")[0],
]"""


def shown(page):
    return tuple(page.evaluate(SHOWN))


def of_wide(row, column):
    rows, columns = (f"{2 * index - 3} to {2 * index + 3}" for index in (row, column))
    return "wide", f"{row},{column}", f"Unit {row}, {column} of wide reads rows {rows}, columns {columns}"


def place(page, row, column):
    side = page.locator("#explorer-units").bounding_box()["width"] / 20
    return {"x": (column + 0.5) * side, "y": (row + 0.5) * side}


def test_pointing_previews_and_leaving_restores_the_pin(visit):
    page = visit(study(SMALL), "#wide&at=explorer")
    page.click("#explorer-units", position=place(page, 4, 9))
    assert shown(page) == of_wide(4, 9)
    address = page.evaluate("location.href")
    page.hover("#explorer-units", position=place(page, 12, 2))
    expect(page.locator("#explorer-answer")).to_contain_text("Preview: unit 12, 2 of wide reads rows 21 to 27")
    page.hover("#explorer h2")
    assert (shown(page), page.evaluate("location.href")) == (of_wide(4, 9), address)
    page.locator(".explorer-unit").first.fill("15")
    page.hover("#explorer-units", position=place(page, 3, 3))
    page.hover("#explorer h2")
    assert shown(page) == of_wide(15, 9)
    mark, frame = (page.locator(f"#explorer-{part}").bounding_box() for part in ("box", "input"))
    sides = [mark["y"] - frame["y"], mark["x"] - frame["x"], mark["width"]]
    assert [side * 40 / frame["width"] for side in sides] == pytest.approx([27, 15, 7], abs=0.1)


def test_a_link_a_reload_and_back_restore_the_layer_and_the_unit(window, tmp_path):
    def expect_shown(expected, size):
        soon(lambda: tuple(window.run(SHOWN)), expected)
        assert f"The input, {size}" in window.texts("#explorer figcaption")

    # A click lands in the middle of the map, which has 21 units on a side.
    window.open(saved_report(network(LAYERS, [42, 30]), tmp_path) + "#wide&at=explorer")
    window.click("#explorer-units")
    expect_shown(of_wide(10, 10), "42x42")
    window.click('[data-choose="30x30"]')
    window.type("#explorer-layer", "f")
    window.run("() => (document.querySelector('.explorer-unit').value = '')")
    window.type(".explorer-unit[data-axis=height]", "4")
    last = ("first", "4,10", "Unit 4, 10 of first reads rows 7 to 9, columns 19 to 21")
    expect_shown(last, "30x30")
    window.reload()
    expect_shown(last, "30x30")
    address = window.address
    for size in ("30x30", "42x42"):
        window.back()
        expect_shown(of_wide(10, 10), size)
    window.open(address)
    expect_shown(last, "30x30")
    window.expect_in_sight("#explorer-units")


def test_an_address_that_names_what_is_not_there_says_so(visit):
    page = visit(study(SMALL), "#20x20:wide&unit=15,x")
    assert shown(page)[1] == "9,0"
    assert "wide has no unit 15,x at 20x20" in page.text_content(".answer")
    page = visit(study(network([conv("fits"), conv("big", 11, pad=0)], [40, 8])), "#8x8:big")
    assert shown(page)[0] == "fits"
    assert "big has no size at 8x8" in page.text_content(".answer")


def test_keys_move_the_pin_and_leave_shortcuts_to_the_browser(visit):
    page = visit(study(SMALL), "#wide&unit=4,5")
    board = page.locator("#explorer-units")
    for key, layer, unit in [
        ("ArrowDown", "wide", "5,5"),
        ("Shift+ArrowRight", "wide", "5,15"),
        ("[", "first", "5,15"),
        ("End", "first", "19,19"),
        ("ArrowRight", "first", "19,19"),
        ("[", "first", "19,19"),
        ("Home", "first", "0,0"),
    ]:
        board.press(key)
        assert shown(page)[:2] == (layer, unit), key
    is_left_alone = "(it, keys) => it.dispatchEvent(new KeyboardEvent('keydown', { ...keys, cancelable: true }))"
    for key, modifier in [("ArrowLeft", "alt"), ("End", "ctrl"), ("[", "meta"), ("ArrowRight", "meta")]:
        assert board.evaluate(is_left_alone, {"key": key, f"{modifier}Key": True})
    assert not board.evaluate(is_left_alone, {"key": "ArrowLeft"})
    assert shown(page)[:2] == ("first", "0,0")


def test_a_tap_pins_and_a_swipe_scrolls(visit):
    page = visit(study(SMALL), "#wide&at=explorer", has_touch=True, viewport={"width": 390, "height": 740})
    page.tap("#explorer-units", position=place(page, 10, 7))
    assert shown(page) == of_wide(10, 7)
    board, before = page.locator("#explorer-units").bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, height in [("touchStart", 150), ("touchMove", 110), ("touchMove", 60), ("touchEnd", None)]:
        points = [{"x": board["x"] + 20, "y": board["y"] + height}] if height else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert page.evaluate("scrollY") > before
    assert shown(page) == of_wide(10, 7)


@pytest.mark.parametrize("size", [(400, 50), (50, 400), (8, 300, 40)])
def test_boards_keep_the_inputs_proportions(size, visit):
    page = visit(study(network(LAYERS, ["x".join(map(str, size))])))
    for width in (390, 768, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        for name, ratio in [("input", size[-1] / size[-2]), ("side", size[-1] / size[0])][: len(size) - 1]:
            board = page.locator(f"#explorer-{name}").bounding_box()
            assert board["width"] / board["height"] == pytest.approx(ratio, rel=0.02)
            assert board["x"] + board["width"] <= width


def test_the_inputs_slice_is_in_the_address_and_follows_a_new_unit(visit):
    page = visit(study(network(LAYERS, ["20x20x20"])), "#wide&unit=4,4,4")
    expect(page.locator("#explorer-slice")).to_have_value("8")
    page.fill("#explorer-slice", "2")
    page.reload()
    assert "20x20x20, slice 2" in page.text_content("#explorer .boards")
    page.press("#explorer-units", "PageDown")
    expect(page.locator("#explorer-slice")).to_have_value("10")


def test_a_picture_is_dropped_and_removed(visit, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    (tmp_path / "notes.png").write_text("no picture")
    page = visit(study(SMALL), "#wide&unit=10,10")

    def corner():
        url = page.eval_on_selector("#explorer-input canvas", "it => it.toDataURL()")
        return list(Image.open(BytesIO(b64decode(url.partition(",")[2]))).getpixel((3, 3)))

    page.set_input_files("#explorer-file", tmp_path / "notes.png")
    expect(page.get_by_text("not a picture")).to_be_visible()
    dropped = page.evaluate_handle(
        "bytes => { const it = new DataTransfer(); it.items.add(new File([new Uint8Array(bytes)], '')); return it; }",
        list((tmp_path / "red.png").read_bytes()),
    )
    page.dispatch_event("#explorer-input", "drop", {"dataTransfer": dropped})
    remove = page.get_by_role("button", name="Remove the picture")
    expect(remove).to_be_visible()
    assert corner() == [255, 0, 0, 255]
    remove.click()
    expect(remove).to_be_hidden()
    assert corner() == [0, 0, 0, 0]
