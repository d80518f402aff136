"""The explorer's data, and the derivation against the textbook."""

import random

import numpy as np
import pytest

import rfreport
from rfreport.geometry.top_down import descend
from rfreport.report.derivation import derivations
from rfreport.report.explorer import explorer_data
from rfreport.tables.advice import Ruler
from tests.oracle.graphs import random_config
from tests.report.cases import conv, network, residual


@pytest.mark.parametrize(("name", "length"), [("wavenet", 16_000), ("encodec", 320_000)])
def test_the_explorers_data_does_not_grow_with_the_input(name, length):
    short, long = (explorer_data(rfreport.analyze(name, size).trace, Ruler(1)) for size in (length, 100 * length))
    assert short["tables"] == long["tables"]


def test_alexnet_from_the_top_down():
    (derivation,) = derivations(rfreport.analyze("alexnet", 227).trace, "pool2", Ruler(2))
    assert [(step.layers, step.result) for step in derivation.steps] == [
        ("pool2", 3),
        ("conv2", 7),
        ("pool1", 15),
        ("conv1", 67),
    ]
    assert derivation.steps[-1].working == "11 + (15 − 1) × 4 ="


def test_branches_with_other_centres_widen_the_field():
    layers = [
        conv("back", pad=[[2, 0]]),
        conv("ahead", pad=[[0, 2]], **{"from": "input"}),
        {"name": "sum", "type": "add", "from": ["back", "ahead"]},
    ]
    (derivation,) = derivations(rfreport.analyze(network(layers, input={"dims": 1})).trace, "sum", Ruler(1))
    assert [(step.working, step.result) for step in derivation.steps] == [
        ("3 + (1 − 1) × 1 =", 3),
        ("with the other branches", 5),
    ]


def test_a_long_derivation_is_folded():
    (derivation,) = derivations(rfreport.analyze(residual(90)).trace, "stage2.29.add", Ruler(2))
    assert [step.working for step in derivation.steps[:2]] == ["1 + 60 × 2 =", "3 + (121 − 1) × 2 ="]
    assert derivation.steps[-1].result == 1 + 2 * (1 + 2 + 4) + 120 * (2 + 4 + 8)


@pytest.mark.parametrize("seed", range(60))
def test_a_descent_ends_at_the_field_that_was_carried_forward(seed):
    analysis = rfreport.analyze(random_config(random.Random(seed)))
    trace = analysis.trace
    for node in trace.layers[-2:]:
        field = trace.fields.get(node.name)
        if field and field[0].rf:
            steps = descend(trace, node.name, 0)
            assert steps[-1].below == field[0].rf


@pytest.mark.parametrize("keys", [{"window": 4096, "shift": 1000}, {"window": 600, "dilation": 3, "behind": 500}])
def test_wide_windows_have_boxes_and_fields(keys):
    band = {"name": "b", "type": "attention", "behind": 2000, "ahead": 70, "dilation": 2}
    layers = [{"name": "a", "type": "attention", **keys}, band, {"name": "c", "type": "attention", **keys}]
    length = 4096 * 225
    analysis = rfreport.analyze({"input": {"dims": 1, "sizes": [length]}, "layers": layers})
    (span,) = analysis.trace.fields["c"]
    assert (tuple(np.ravel(span.at(np.array([400_000])))),) == analysis.locate("c", [400_000]).box
