"""The HTML report as a whole, in a headless browser."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.report.cases import HARD, HOSTILE, MARKUP, study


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
    page = visit(study(HOSTILE))
    assert page.title() == page.inner_text("h1") == f"{MARKUP}99"
    assert page.locator(".current .layers tr[id] th").all_inner_texts() == [f"{MARKUP}{index}" for index in range(15)]
    assert page.locator("script").count() == 2
    assert page.locator("img:not([src^='data:image/png'])").count() == 0
    page.locator(".finding a").first.click()
    expect(page.locator("#explorer-layer")).to_have_value(f"{MARKUP}13")
