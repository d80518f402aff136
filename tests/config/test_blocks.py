"""Blocks, parameters and `ignore`."""

import pytest

import rfreport
from tests.helpers import column

BASIC = """
input: {channels: 64, sizes: [56]}
blocks:
  basic:
    params: {width: 64, stride: 1, project: false}
    layers:
      - {name: conv1, type: conv, kernel: 3, pad: 1, stride: $stride, channels: $width}
      - {name: conv2, type: conv, kernel: 3, pad: 1}
      - {name: skip, type: conv, from: input, kernel: 1, stride: $stride, channels: $width, when: $project}
      - {name: add, type: add, from: [conv2, skip]}
layers:
  - {name: layer2, block: basic, repeat: 2, with: {width: 128}, first: {stride: 2, project: true}}
  - {name: tail, type: concat, from: [layer2, layer2.0]}
"""


def test_names_and_sources(write):
    layers = rfreport.analyze(write("net.yaml", BASIC)).layers
    assert dict(zip(layers["layer"], layers["sources"])) == {
        "layer2.0.conv1": "input",
        "layer2.0.conv2": "layer2.0.conv1",
        "layer2.0.skip": "input",
        "layer2.0.add": "layer2.0.conv2 layer2.0.skip",
        "layer2.1.conv1": "layer2.0.add",
        "layer2.1.conv2": "layer2.1.conv1",
        "layer2.1.add": "layer2.1.conv2 layer2.0.add",
        "tail": "layer2.1.add layer2.0.add",
    }
    assert layers["options"][0] == "channels=128 pad=1"


def test_nesting_each_and_index(write):
    config = """
    input: {channels: 1, sizes: [64]}
    blocks:
      inner: {params: {d: 1}, layers: [{name: "d$d", type: conv, kernel: 3, dilation: $d, pad: $d}]}
      outer: {params: {base: 1}, layers: [{name: in, block: inner, each: {d: [$base, $base * 2 ** ($index + 1)]}}]}
    layers: [{block: outer, repeat: 2, start: 1, with: {base: 3}}]
    """
    layers = rfreport.analyze(write("net.yaml", config)).layers
    assert column(layers, "layer") == ["outer1.1.in.0.d3", "outer1.1.in.1.d6", "outer1.2.in.0.d3", "outer1.2.in.1.d12"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [("$w * 4", 96), ("$w / 4", 6), ("$w * 0.25 + 1", 7), ("max($w // 5, 2)", 4), ("-$w % 5", 1), ("64 * 2", 128)],
)
def test_arithmetic(write, expression, value):
    config = f"""
    input: 8
    blocks: {{b: {{params: {{w: 24}}, layers: [{{type: conv, kernel: 1, channels: {expression}}}]}}}}
    layers: [{{block: b}}]
    """
    assert column(rfreport.analyze(write("net.yaml", config)).layers, "channels") == [value]


def test_a_layer_may_be_read_before_it_is_written():
    layers = [{"name": "sum", "type": "add", "from": ["input", "b"]}, {"name": "b", "type": "relu", "from": "input"}]
    assert column(rfreport.analyze({"input": 8, "layers": layers}).layers, "layer") == ["b", "sum"]


def test_generated_names_avoid_given_ones():
    layers = [{"type": "relu"}, {"name": "relu1", "type": "relu"}, "relu"]
    assert column(rfreport.analyze({"input": 8, "layers": layers}).layers, "layer") == ["relu2", "relu1", "relu3"]


@pytest.mark.parametrize(
    ("rule", "severity"),
    [
        ({}, "ignored"),
        ({"layer": "b*", "size": "4x4"}, "ignored"),
        ({"layer": "fine"}, "error"),
        ({"size": 5}, "error"),
        ({"code": "merge-size"}, "error"),
    ],
)
def test_ignore(rule, severity):
    layers = [{"name": "fine", "type": "relu"}, {"name": "big", "type": "conv", "kernel": 9}]
    config = {
        "input": {"sizes": [4, 5]},
        "layers": layers,
        "ignore": [{"code": "does-not-fit", "reason": "known"} | rule],
    }
    assert column(rfreport.analyze(config).findings.query("code == 'does-not-fit'"), "severity") == [severity]
