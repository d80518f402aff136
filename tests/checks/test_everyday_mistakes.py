"""Hints for everyday mistakes."""

from tests.helpers import network


def hints(analysis):
    return dict(zip(analysis.findings["code"], analysis.findings["hint"]))


def test_a_forgotten_pad_is_not_mended_by_shrinking_the_map_to_1():
    analysis = network({"name": "b", "type": "conv", "kernel": 3}, {"type": "add", "from": ["input", "b"]}, size=32)
    assert "Set `pad: same` on b" in hints(analysis)["merge-size"]
    assert "nearest" not in hints(analysis)["merge-size"]


def test_a_causal_network_is_offered_sizes_that_keep_it_causal():
    analysis = network({"type": "conv", "kernel": 3, "stride": 2, "pad": "causal"}, size=100, dims=1)
    assert hints(analysis)["unread-input"] == "Use an input of 99 or 101."


def test_a_generator_is_meant_to_span_its_input():
    layers = [{"type": "deconv", "kernel": 4, "stride": 2}] * 2 + [{"type": "conv", "kernel": 3, "pad": 1}]
    assert "beyond-input" not in hints(network(*layers, size=1))
