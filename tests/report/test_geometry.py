"""The explorer's boxes against `locate`, and the derivation against the textbook."""

import random
from itertools import product

import numpy as np
import pytest

import rfreport
from rfreport.geometry.reach import reach
from rfreport.geometry.top_down import descend
from rfreport.report.derivation import derivations
from rfreport.report.explorer import explorer_data
from rfreport.tables.advice import Ruler
from tests.oracle.graphs import CONTEXT_STAGES, random_config
from tests.report.cases import LOPSIDED, conv, network, residual


def box(terms, unit):
    sides = [[np.ravel(bounds.at(np.array([index]))) for bounds, index in zip(term, unit)] for term in terms]
    read = [term for term in sides if np.isfinite(term).all()]
    return tuple((min(low for low, _ in axis), max(high for _, high in axis)) for axis in zip(*read))


def along_each_axis(size, rng):
    """Both ends of each axis, and a few units between."""
    for axis, length in enumerate(size):
        indices = range(length)
        for index in {*indices[:4], *indices[-4:], *rng.choices(indices, k=6)}:
            yield [index if other == axis else rng.choice([0, side // 2, side - 1]) for other, side in enumerate(size)]


@pytest.mark.parametrize("seed", range(170))
def test_boxes_of_random_graphs(seed):
    rng = random.Random(seed)
    config = random_config(rng, kinds=CONTEXT_STAGES if seed >= 70 else None)
    # On a longer input, most units lie in the repeats that are not stored.
    size = [length + 360 * (seed % 2) for length in rfreport.analyze(config).size]
    analysis = rfreport.analyze(config, size)
    reached = dict(reach(analysis.trace.nodes))
    assert list(reached) == [node.name for node in analysis.trace.layers if node.size]
    for name in list(reached)[-3:]:
        for unit in along_each_axis(analysis.trace.nodes[name].size, rng):
            assert box(reached[name], unit) == analysis.locate(name, unit).box, (name, unit)


def test_a_branch_that_reads_only_padding_adds_nothing_on_the_other_axis():
    analysis = rfreport.analyze(LOPSIDED)
    terms = dict(reach(analysis.trace.nodes))["sum"]
    assert box(terms, (5, 0)) == ((5, 5), (0, 0))
    assert box(terms, (5, 6)) == ((3, 7), (3, 6))
    for unit in product(range(12), repeat=2):
        assert box(terms, unit) == analysis.locate("sum", unit).box


def test_the_data_does_not_grow_with_the_input():
    short, long = (explorer_data(rfreport.analyze("wavenet", size).trace, Ruler(1)) for size in (16_000, 1_000_000))
    assert [[len(runs) for runs in bounds[4:]] for bounds in long["bounds"]] == [
        [len(runs) for runs in bounds[4:]] for bounds in short["bounds"]
    ]
    assert all(terms for *_, terms in long["layers"])


def test_a_layer_too_irregular_to_store_has_no_boxes():
    layers = [conv("first"), {"name": "stretched", "type": "upsample", "size": 1_000_003}, conv("after")]
    data = explorer_data(rfreport.analyze(network(layers, [999_983], input={"dims": 1})).trace, Ruler(1))
    assert [bool(terms) for *_, terms in data["layers"]] == [True, False, False]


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
    terms, (span,) = dict(reach(analysis.trace.nodes))["c"], analysis.trace.fields["c"]
    for unit in (0, 999, 1000, 5001, 400_000, 400_001, length - 3000, length - 1):
        assert box(terms, [unit]) == analysis.locate("c", [unit]).box
    assert (tuple(np.ravel(span.at(np.array([400_000])))),) == analysis.locate("c", [400_000]).box
