"""Links, reload, Back and a fresh tab, in both browsers."""

from functools import cache
from urllib.parse import quote

import pytest

from rfreport.writers.documents import Style, report_document
from tests.report.browsers import soon
from tests.report.cases import conv, network, residual, study

ODD_NAMES = ["two words", "scope:inner", "100%", "a%20b", "卷积", "a&b=c", "32x32", "glossary", "why?#", "a~20~b"]
SOURCES = {
    "staged": residual(9, (64, "32x48")),
    "long": residual(168, (64, "32x48")),
    "odd": network([*map(conv, ODD_NAMES), {"name": "my relu", "type": "relu"}], (64, "32x48")),
    "swept": network(
        [conv("c") | {"kernel": "$kernel"}], (64, "32x48"), params={"kernel": 3}, sweep={"kernel": [3, 5, 7]}
    ),
}
NAMES, CHOSEN = ".current .layers tr[id] th", ".current .chosen th"


@cache
def document(name):
    return report_document(study(SOURCES[name]), "html", Style())


@pytest.fixture
def address_of(tmp_path):
    def written(name):
        (tmp_path / "report.html").write_bytes(document(name))
        return (tmp_path / "report.html").as_uri()

    return written


def size(window):
    (pressed,) = window.texts('[data-choose][aria-pressed="true"]')
    shown = window.run("() => [...document.querySelectorAll('.pane.current')].map((it) => it.dataset.size)")
    assert set(shown) == {pressed}
    return pressed


def screen(window):
    """What the controls say, and what the page shows."""
    return {
        "size": size(window),
        "filter": window.value("#layers-filter"),
        "sorted": window.texts(".current .layers [aria-sort]"),
        "rows": window.texts(NAMES),
        "chosen": window.texts(CHOSEN),
        "explored": [window.value("#explorer-layer"), window.value(".explorer-unit"), window.texts("#explorer-answer")],
    }


def test_every_step_is_restored(window, address_of):
    window.open(address_of("staged"))
    steps = [
        lambda: window.click('[data-choose="32x48"]'),
        lambda: window.click('[id="32x48:stage1.0.b"] a'),
        lambda: window.click("#explorer-units"),
        lambda: window.click(".current .stage button"),
        lambda: window.type("#layers-filter", "stage1 field >= 50"),
        lambda: window.click('.current [data-column="5"] button'),
        lambda: window.click('#layers [data-part="reset"]'),
    ]
    seen = [(window.address, screen(window))]
    for step in steps:
        step()
        assert screen(window) != seen[-1][1]
        seen.append((window.address, screen(window)))
    assert seen[6][1]["rows"][-1].startswith("stage1") and seen[6][1]["sorted"] == ["Field"]

    for _, shown in reversed(seen[:-1]):  # all that was typed is one step
        window.back()
        soon(lambda: screen(window), shown)
    for _, shown in seen[1:-1]:
        window.forward()
        soon(lambda: screen(window), shown)
    window.reload()
    assert screen(window) == seen[6][1]
    for address, shown in (seen[4], seen[6]):
        window.open(address)
        assert screen(window) == shown


def test_back_from_another_page(window, address_of, tmp_path):
    (tmp_path / "other.html").write_text("<!DOCTYPE html><title>Other</title>")
    window.open(address_of("swept"))
    window.click('[data-choose="32x48"]')
    window.type("#variants-filter", "kernel>3")
    window.go((tmp_path / "other.html").as_uri())
    window.back()
    assert (size(window), window.value("#variants-filter")) == ("32x48", "kernel>3")
    assert window.texts("#variants-table td:nth-child(2)") == ["5", "7"]
    window.open(window.address)
    window.expect_in_sight("#variants-table tbody td")


def test_the_documented_links(window, address_of):
    report = address_of("staged")
    for fragment, expected in [
        ("#32x48:down1", ("32x48", ["down1"])),
        ("#down2", ("64x64", ["down2"])),
        ("#32x48", ("32x48", [])),
    ]:
        window.open(report + fragment)
        assert (size(window), window.texts(CHOSEN)) == expected
        if expected[1]:
            window.expect_in_sight(CHOSEN)


def test_a_link_to_a_section_keeps_the_size(window, address_of):
    window.open(address_of("staged") + "#32x48")
    copied = window.run("() => document.querySelector('nav a[href*=glossary]').href")
    window.click("nav a[href*=glossary]")
    assert window.address == copied
    for _ in ("here", "in a fresh tab"):
        window.expect_in_sight("#glossary h2")
        assert size(window) == "32x48"
        window.open(copied)
    window.open(address_of("staged") + "#conventions")
    window.expect_in_sight("#conventions h2")


def test_odd_names(window, address_of):
    report = address_of("odd")
    window.open(report)
    for name in ODD_NAMES:
        window.go(f"{report}#32x48:{quote(name, safe='')}")
        soon(lambda: (size(window), window.texts(CHOSEN)), ("32x48", [name]))
        # The row's own link, followed from the other size, and the address that a click on it gives.
        window.go(window.run("() => document.querySelector('.chosen a').href").replace("#32x48", "#64x64"))
        soon(lambda: (size(window), window.texts(CHOSEN)), ("64x64", [name]))
        window.click(".chosen a")
        window.go(window.address.replace("#64x64", "#32x48"))
        soon(lambda: (size(window), window.texts(CHOSEN)), ("32x48", [name]))
    for typed in ("two words", "scope:inner", "100%", "卷积"):
        window.go(f"{report}#{typed}")
        soon(lambda: window.texts(CHOSEN), [typed])


def test_a_folded_layer_opens_the_row_that_holds_it(window, address_of):
    window.open(address_of("odd") + "#32x48:my relu")
    assert (size(window), window.texts(CHOSEN), window.texts("#gone")) == ("32x48", [ODD_NAMES[-1]], [])
    window.expect_in_sight(CHOSEN)


def test_what_is_gone_is_said(window, address_of):
    for fragment, said, shown in [
        ("#32x48:removed", "no layer named “removed”", "32x48"),
        ("#99x99:down1", "no size 99x99, so it shows 64x64", "64x64"),
        ("#99x99", "no size 99x99", "64x64"),
    ]:
        window.open(address_of("staged") + fragment)
        window.expect_in_sight("#gone")
        assert said in window.texts("#gone")[0] and size(window) == shown
    window.click('[data-choose="32x48"]')
    assert (window.texts("#gone"), window.fragment) == ([], "#32x48")


def test_a_late_row_of_a_long_table(window, address_of):
    window.open(address_of("long") + "#32x48:stage2.50.add")
    for _ in ("at first", "after a reload"):
        window.expect_in_sight('[id="32x48:stage2.50.add"] th')
        window.expect_in_sight('.current [data-column="0"]')
        window.reload()
    window.click("nav a[href*=glossary]")
    window.expect_in_sight("#glossary h2")
    window.back()
    window.expect_in_sight('[id="32x48:stage2.50.add"] th')


def test_a_link_gives_up_what_hides_its_row(window, address_of):
    window.open(address_of("staged") + "#32x48:stage2.0.a&layers.filter=down&layers.folded=all")
    window.expect_in_sight(CHOSEN)
    assert window.value("#layers-filter") == "" and "stage0.0.a" not in window.texts(NAMES)
    assert "filter" not in window.fragment


def test_the_address_keeps_up_with_more_changes_than_a_browser_allows(window, address_of):
    window.open(address_of("swept"))
    window.run("""() => {
      const filter = document.getElementById("layers-filter");
      for (let count = 0; count < 1100; count += 1) {
        filter.value = `c${count}`;
        filter.dispatchEvent(new Event("input"));
      }
    }""")
    soon(lambda: window.fragment, "#64x64&at=layers&layers.filter=c1099")
