"""A list of anchors, whose length is a sum of areas."""

import pytest

import rfreport


def detector(*tail):
    levels = [
        {"name": f"p{stride}", "type": "conv", "from": "input", "kernel": stride, "stride": stride} for stride in (2, 4)
    ]
    layers = [*levels, {"name": "anchors", "type": "list", "from": ["p2", "p4"], "channels": 2}, *tail]
    return rfreport.analyze({"input": {"channels": 6, "sizes": ["8x12"]}, "layers": layers})


def test_each_position_gives_as_many_anchors_as_its_channels_hold():
    analysis = detector({"name": "scores", "type": "dense", "channels": 5, "per_position": True})
    scores = analysis.trace.nodes["scores"]
    assert (scores.size, scores.step.macs) == ((1, 3 * (24 + 6)), 90 * 10)
    assert [head.node.name for head in analysis.trace.heads] == ["p2", "p4"]
    assert [rules.runs.text for rules in analysis.size_rules.axes] == ["4 or more"] * 2


def test_a_window_on_the_list_leaves_no_size_rule():
    assert "ties the axes" in detector({"type": "conv", "kernel": "1x3"}).size_rules.unknown


def test_items_must_divide_the_channels_of_every_level():
    with pytest.raises(rfreport.InputError, match="items of 4 channels"):
        detector({"type": "list", "from": ["p2", "p4"], "channels": 4})
