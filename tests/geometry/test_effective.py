import random
from math import comb

import numpy as np
import pytest

import rfreport
from rfreport.geometry.effective import effective_field
from tests.geometry.networks import Dense, conv, layer, net, unet
from tests.oracle.graphs import TILED_STAGES, random_config


def narrowest(profile, share):
    widths = range(1, len(profile) + 1)
    return next(width for width in widths if np.convolve(profile, np.ones(width)).max() >= share - 1e-9)


def check_against(gradient, trace):
    field = effective_field(trace, trace.heads[0], cells=10**6)
    shares = gradient / gradient.sum()
    inside = shares[tuple(slice(first, last + 1) for first, last in field.box)]
    np.testing.assert_allclose(field.heat, inside.reshape(-1, *np.shape(field.heat)).sum(axis=0), atol=1e-10)
    for axis in range(shares.ndim):
        profile = shares.sum(axis=tuple(other for other in range(shares.ndim) if other != axis))
        assert (field.width50[axis], field.width95[axis]) == (narrowest(profile, 0.5), narrowest(profile, 0.95))


def check(config):
    analysis = rfreport.analyze(config)
    node = analysis.trace.heads[0].node
    gradient = Dense(config, analysis.size, uniform=True).gradient(node.name, tuple(side // 2 for side in node.size))
    if gradient.any():
        check_against(gradient, analysis.trace)
    else:
        assert "reads no input" in analysis.effective_fields[0].reason


def comparable(trace):
    """A map of 1 that is stretched counts as a global branch, which the dense network would follow."""
    stretched = (node.step.edges[0] for node in trace.layers if node.layer.type == "upsample")
    return not trace.misfits and not any(edge.opened for edge in stretched)


def test_random_graphs_agree_with_a_linear_networks_gradient():
    configs = [random_config(random.Random(seed)) for seed in range(200)]
    configs += [random_config(random.Random(seed), stages=3, kinds=TILED_STAGES) for seed in range(40)]
    running = [config for config in configs if comparable(rfreport.analyze(config).trace)]
    assert len(running) > 120
    for config in running:
        check(config)


@pytest.mark.parametrize("config", [unet(64, levels=3), unet(100, levels=3, pad=0), unet(16, levels=2, dims=3)])
def test_unets_agree_with_the_gradient(config):
    check(config)


def test_a_cross_is_not_a_square_and_branches_count_by_their_channels():
    row, column = conv("row", [1, 3], pad="same", channels=3), conv("column", [3, 1], "input", pad="same")
    (field,) = rfreport.analyze(net(row, column, layer("cat", "concat", ["row", "column"]))).effective_fields
    np.testing.assert_allclose(np.array(field.heat) * 12, [[0, 1, 0], [3, 4, 3], [0, 1, 0]])


def test_two_taps_stacked_give_the_binomial():
    (field,) = rfreport.analyze(net(*(conv(f"c{index}", 2) for index in range(20)), dims=1)).effective_fields
    np.testing.assert_allclose(field.heat[0], [comb(20, index) / 2**20 for index in range(21)])
    assert (field.nominal, field.clipped) == ((21,), False)


def test_a_very_deep_residual_network_does_not_overflow():
    block = {"layers": [conv("c", 3, pad=1), layer("sum", "add", ["c", "input"])]}
    config = net({"name": "deep", "block": "unit", "repeat": 1200}, dims=1, size=4000, blocks={"unit": block})
    (field,) = rfreport.analyze(config).effective_fields
    # Each block moves a third of the influence by one sample: a variance of 400, and nearly a Gaussian.
    assert (field.nominal, field.width50, field.width95) == ((2401,), (27,), (79,))


def test_the_heat_map_is_bounded_and_sums_to_one():
    (field,) = rfreport.analyze("resnet50", 2240).effective_fields
    assert max(np.shape(field.heat)) <= 64
    assert np.sum(field.heat) == pytest.approx(1)
    assert field.width50 < field.width95 < field.nominal == (427, 427)


def test_what_cannot_be_worked_out_gives_a_reason():
    assert rfreport.analyze("alexnet", 224).effective_fields[0].reason == "fc6 does not fit at 224x224"
    huge = net(*(conv(name, 2**20, pad="same") for name in "ab"), dims=1, size=2**24)
    assert "too large" in rfreport.analyze(huge).effective_fields[0].reason


def test_what_is_left_is_exact_when_nearly_all_drifts_into_the_padding():
    layers = []
    for index in range(400):
        source = layers[-1]["name"] if layers else "input"
        layers += [conv(f"c{index}", 2, source, pad="same"), layer(f"s{index}", "add", [f"c{index}", source])]
    check(net(*layers, size=24))


def test_a_dense_block_agrees_with_the_gradient():
    layers, features = [], ["input"]
    for index, kernel in enumerate([[1, 3], [3, 1], 3, [2, 5], 3]):
        layers.append(conv(f"c{index}", kernel, layers[-1]["name"] if layers else "input", pad="same", channels=1))
        features = [*features, f"c{index}"]
        layers.append(layer(f"cat{index}", "concat", features))
    check(net(*layers))


def test_a_unit_whose_branches_each_miss_the_input_on_another_axis_reads_nothing():
    margin = layer("margin", "pad", amount=[[0, 1], [0, 1]])
    below = layer("below", "crop", "margin", amount=[[1, 0], [0, 1]])
    beside = layer("beside", "crop", "margin", amount=[[0, 1], [1, 0]])
    config = net(margin, below, beside, layer("sum", "add", ["below", "beside"]), size=1)
    assert "reads no input" in rfreport.analyze(config).effective_fields[0].reason
