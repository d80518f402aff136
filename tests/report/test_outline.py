"""Folding, stages, lanes and the spelling of figures."""

from fractions import Fraction

import pytest

import rfreport
from rfreport.report import figures, lanes
from rfreport.report.network import Report
from rfreport.report.outline import fold, stages
from tests.report.cases import conv, network, study


def titles(source):
    trace = rfreport.analyze(source).trace
    return [stage.title for stage in stages(trace, fold(trace))]


def test_stages_follow_module_paths():
    assert titles("resnet50") == ["conv1 … maxpool", "layer1", "layer2", "layer3", "layer4", "avgpool … fc"]


def test_stages_follow_the_jump_where_names_say_nothing():
    layers = [conv(name, stride=1 + (name in "cf")) for name in "abcdefg"]
    assert titles(network(layers)) == ["a … b", "c … e", "f … g"]


def test_a_sum_named_after_its_block_belongs_to_it():
    names = [f"res{block}{part}" for block in "ab" for part in ("_branch1", "_branch2", "")]
    assert titles(network([conv(name) for name in names])) == ["resa", "resb"]


def test_a_flat_module_is_cut_by_the_jump():
    layers = [conv(f"features.{index}", stride=2 - index % 2) for index in range(6)]
    layers += [conv(f"classifier.{index}") for index in range(2)]
    assert titles(network(layers)) == [f"features.{first} … features.{first + 1}" for first in (0, 2, 4)] + [
        "classifier"
    ]


def test_pointwise_layers_fold_with_their_parameters():
    layers = [
        conv("c", bias=False),
        {"name": "norm", "type": "batchnorm"},
        {"name": "gate", "type": "sigmoid"},
        {"name": "silu", "type": "mul", "from": ["norm", "gate"]},
        conv("d", bias=False),
    ]
    pane = Report(study(network(layers))).main
    assert [(line.cells.operation, line.cells.params) for line in pane.table.lines] == [
        ("conv k3 p1 +bn +sigmoid +mul", f"{9 * 3 * 16 + 2 * 16}"),
        ("conv k3 p1", f"{9 * 16 * 16:,}"),
    ]
    assert pane.anchor("silu") == "64x64:c"


def test_a_shortcut_keeps_its_lane_until_the_merge():
    layers = [conv("a"), conv("b"), conv("c"), {"name": "sum", "type": "add", "from": ["c", "a"]}]
    found = lanes.junctions(fold(rfreport.analyze(network(layers)).trace))
    assert found == [(0, {0}, set(), True), (1, {0}, {0}, True), (1, {1}, {0}, True), (0, {0, 1}, set(), False)]


def test_many_branches_share_the_last_lane():
    branches = [conv(f"b{index}", **{"from": "input"}) for index in range(40)]
    merge = {"name": "all", "type": "concat", "from": [branch["name"] for branch in branches]}
    found = lanes.junctions(fold(rfreport.analyze(network([*branches, merge])).trace))
    assert found[-1] == (0, set(range(8)), set(), False)


@pytest.mark.parametrize(
    "spelled, expected",
    [
        (figures.on_axes([7, 7]), "7"),
        (figures.on_axes([15, 20000]), "15x20000"),
        (figures.on_axes([0.25, None]), "0.25x?"),
        (figures.on_axes([Fraction(10, 3)]), "~3.33"),
        (figures.on_axes(None), "–"),
        (figures.rounded(999), "999"),
        (figures.rounded(999_500), "1.00M"),
        (figures.rounded(25_557_032), "25.6M"),
        (figures.rounded(138_357_544), "138M"),
        (figures.percent(0.9999), ">99%"),
        (figures.percent(0.00001), "<0.1%"),
    ],
)
def test_spelling(spelled, expected):
    assert spelled == expected
