"""Edits that follow one another, and lines that are read once for many uses."""

from itertools import permutations

import pytest

from rfreport import analyze
from rfreport.errors import InputError

INPUT = {"channels": 4, "sizes": [16], "dims": 2}
CONV = {"type": "conv", "kernel": 1, "channels": 4}


def wiring(layers, override=None, **more):
    table = analyze({"input": INPUT, "layers": layers, "override": override, **more}).layers
    return list(zip(table["layer"], table["sources"]))


def test_a_later_insertion_goes_before_an_earlier_one_and_rewires_it():
    override = {"a": {"insert_after": {"name": "x", **CONV}}, "[a]": {"insert_after": {"name": "y", **CONV}}}
    found = wiring([{"name": "a", **CONV}, {"name": "b", **CONV}], override)
    assert found == [("a", "input"), ("a.y", "a"), ("x", "a.y"), ("b", "x")]


def test_a_glob_finds_inserted_layers_and_no_removed_ones():
    override = {"c1": {"remove": True}, "c2": {"insert_after": {"name": "c0", **CONV}}, "c*": {"kernel": 3}}
    table = analyze(
        {"input": INPUT, "layers": [{"name": it, **CONV} for it in ("c1", "c2", "d")], "override": override}
    )
    assert list(zip(table.layers["layer"], table.layers["kernel_w"])) == [("c2", 3), ("c0", 3), ("d", 1)]


def test_a_branch_goes_with_its_last_reader_only():
    layers = [
        {"name": "side1", **CONV},
        {"name": "side2", **CONV},
        {"name": "main", "from": "input", **CONV},
        {"name": "add1", "type": "add", "from": ["main", "side2"]},
        {"name": "add2", "type": "add", "from": ["add1", "side2"]},
    ]
    assert [name for name, _ in wiring(layers, {"add1": {"remove": True}})] == ["side1", "side2", "main", "add2"]
    assert wiring(layers, {"add1": {"remove": True}, "add2": {"remove": True}}) == [("main", "input")]


def test_a_removal_does_not_hide_a_cycle():
    layers = [{"name": name, "from": source, **CONV} for name, source in (("a", "b"), ("b", "a"), ("c", "input"))]
    with pytest.raises(InputError, match="cycle"):
        wiring([*layers, {"name": "d", **CONV}], {"d": {"remove": True}})


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_layers_are_removed_alike_in_whatever_order_they_are_written(order):
    sources = {"a": "input", "b": "a", "c": "b", "d": "c"}
    layers = [{"name": name, "from": sources[name], **CONV} for name in (*order, "d")]
    assert wiring(layers, {"[abc]": {"remove": True}}) == [("d", "input")]


def test_removing_a_whole_cycle_names_it():
    layers = [{"name": name, "from": source, **CONV} for name, source in (("a", "b"), ("b", "a"), ("c", "b"))]
    with pytest.raises(InputError, match=r"cycle \(a -> b -> a\)"):
        wiring(layers, {"[ab]": {"remove": True}})


def test_repeats_with_the_same_values_name_their_own_layers():
    block = {"layers": [{"name": "conv", "type": "conv", "kernel": 3}, {"type": "pad", "like": "input"}]}
    table = analyze(
        {"input": INPUT, "blocks": {"b": block}, "layers": [{"name": "s", "block": "b", "repeat": 2}]}
    ).layers
    assert list(table["options"][table["type"] == "pad"]) == ["like=input", "like=s.0.pad1"]


def test_each_variant_gets_its_own_values_in_a_block():
    block = {"params": {"kernel": 1}, "layers": [{"type": "conv", "kernel": "$kernel + $index", "channels": "$width"}]}
    config = {
        "input": INPUT,
        "params": {"taps": 1, "width": 1},
        "blocks": {"b": block},
        "layers": [{"block": "b", "repeat": 2, "with": {"kernel": "$taps"}}],
        "sweep": {"taps": [1, 3], "width": [2, 5]},
    }
    expected = [
        (2 * taps, (4 * taps**2 + 1) * width + (width * (taps + 1) ** 2 + 1) * width)
        for taps in (1, 3)
        for width in (2, 5)
    ]
    variants = analyze(config).variants
    assert list(zip(variants["rf_w"], variants["params"])) == expected
