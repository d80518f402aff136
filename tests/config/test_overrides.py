"""`extends` and `override`: a revision equals the same network written out."""

import pytest

import rfreport
from tests.diff.networks import causes, conv, residual

A, B, C, D, E = residual()
RELU = {"name": "r", "type": "relu"}


@pytest.mark.parametrize(
    ("override", "written_out"),
    [
        ({"[bc]": {"channels": 8, "bias": False}}, [A, B | {"bias": False}, C | {"bias": False}, D, E]),
        ({"e": {"type": "avgpool"}}, [A, B, C, D, E | {"type": "avgpool"}]),
        ({"b": {"type": "relu"}}, [A, {"name": "b", "type": "relu"}, C, D, E]),
        ({"b": {"pad": None}, "d": {"remove": True}}, [A, B | {"pad": 0}, C, E]),
        ({"d": {"from": ["c", "b"]}}, [A, B, C, D | {"from": ["c", "b"]}, E]),
        ({"b": {"remove": True}}, [A, C, D, E]),
        ({"e": {"remove": True}}, [A, B, C, D]),
        ({"[bc]": {"remove": True}}, [A, D | {"from": ["a", "a"]}, E]),
        ({"a": {"insert_after": RELU}}, [A, RELU, B, C, D | {"from": ["c", "r"]}, E]),
        ({"e": {"insert_after": [RELU, conv("z")]}}, [A, B, C, D, E, RELU, conv("z")]),
        ({"input": {"insert_after": RELU}}, [RELU, A, B, C, D, E]),
        ({"b": {"insert_after": RELU, "remove": True}}, [A, RELU, C, D, E]),
    ],
)
def test_an_override_equals_the_network_written_out(config, diff, override, written_out):
    base, revised = config("base", residual()), config("revised", extends="base", override=override)
    assert not diff(config("plain", written_out), revised)["changed"]
    assert diff(base, revised)["changed"]


@pytest.mark.parametrize(
    ("removed", "stated", "params"),
    [
        ("a", None, {"b": 4 * 4 * 9 + 4, "c": 0, "d": 0}),
        ("a", 7, {"b": 7, "c": 0, "d": 0}),
        ("b", 7, {"a": 7, "c": 0, "d": 0}),
        ("[ab]", 7, {"c": 7, "d": 0}),
    ],
)
def test_shared_weights_count_once_when_their_layer_is_removed(removed, stated, params):
    layers = [conv("a", params=stated), conv("b", shares="a"), conv("c", shares="b"), conv("d", shares="a")]
    network = {"input": {"sizes": [8], "channels": 4}, "layers": layers, "override": {removed: {"remove": True}}}
    assert {
        row["layer"]: row["params"] for row in rfreport.analyze(network).table("layers").to_dict("records")
    } == params


@pytest.mark.parametrize(
    "network",
    [
        {"layers": [conv("a"), conv("b")], "override": {"*": {"shares": "a"}}},
        {"layers": [{"name": "r", "block": "tied", "repeat": 2}]},
        {"layers": [conv("gone", when=False), conv("a", shares="gone"), conv("b", shares="gone")]},
    ],
)
def test_weights_that_every_layer_shares_count_once(network):
    common = {"input": {"sizes": [8], "channels": 4}, "blocks": {"tied": {"layers": [conv("c", shares="r.0.c")]}}}
    assert list(rfreport.analyze(common | network).layers["params"]) == [4 * 4 * 9 + 4, 0]


def test_blocks_can_be_repeated_and_removed(config, diff):
    deeper = diff("resnet50", config("resnet101", extends="resnet50", override={"layer3": {"repeat": 23}}))
    assert deeper["totals"][0]["params"]["after"] == 44_549_160  # torchvision's ResNet-101
    assert deeper["counts"] == {"added": 17 * 4, "removed": 0, "renamed": 0, "edited": 0}
    shorter = diff("resnet50", config("short", extends="resnet50", override={"layer4.1": {"remove": True}}))
    assert causes(shorter) == [("removed", f"layer4.1.{name}") for name in ("conv1", "conv2", "conv3", "add")]


def test_a_chain_applies_in_order_and_expectations_are_not_inherited(config, diff, cli):
    config("base", residual(), expect={"jump": 2})
    config("middle", extends="base", override={"a": {"stride": 2, "insert_after": conv("x")}})
    top = config("top", extends="middle", override={"a": {"stride": 4}, "x": {"remove": True}})
    assert not diff(config("plain", [A | {"stride": 4}, B, C, D, E]), top)["changed"]
    assert cli("check", top).exit_code == 0


@pytest.mark.parametrize("changes", [{"stride": 2}, {"remove": True}, {"insert_after": RELU}])
def test_an_override_that_matches_no_layer_is_an_error(config, cli, changes):
    result = cli("show", config("net", extends="zf5", override={"conv9*": changes}))
    assert result.exit_code == 2
    assert "matches no layer" in result.stderr
