"""The layer vocabulary. Parameter counts are those of the matching PyTorch modules."""

import numpy as np
import pytest

import rfreport
from tests.helpers import column, errors, network, row

CONV = {"name": "c", "type": "conv", "kernel": 3, "pad": 1, "channels": 8}


@pytest.mark.parametrize(
    ("layer", "out", "channels", "params", "macs"),
    [
        ({"type": "conv", "kernel": 3, "channels": 6}, 8, 6, 438, 27648),
        ({"type": "conv", "kernel": 3, "channels": 6, "groups": 2, "bias": False}, 8, 6, 216, 13824),
        ({"type": "conv", "kernel": 3, "channels": 16, "groups": "depthwise"}, 8, 16, 160, 9216),
        ({"type": "conv", "kernel": 1, "norm": "batchnorm", "activation": "prelu"}, 10, 8, 81, 6400),
        ({"type": "deconv", "kernel": 2, "stride": 2, "channels": 4}, 20, 4, 132, 12800),
        ({"type": "dense", "channels": 5, "per_position": True}, 10, 5, 45, 4000),
        ({"type": "flatten"}, 1, 800, 0, 0),
        ({"type": "globalpool"}, 1, 8, 0, 0),
        ({"type": "adaptivepool", "size": 3}, 3, 8, 0, 0),
        ({"type": "pixelshuffle", "scale": 2}, 20, 2, 0, 0),
        ({"type": "pixelunshuffle", "scale": 2}, 5, 32, 0, 0),
        ({"type": "split", "parts": 2}, 10, 4, 0, 0),
        ({"type": "upsample", "scale": 1.5}, 15, 8, 0, 0),
        ({"type": "batchnorm"}, 10, 8, 16, 0),
        ({"type": "instancenorm"}, 10, 8, 0, 0),
        ({"type": "groupnorm", "groups": 2}, 10, 8, 16, 0),
        ({"type": "layernorm"}, 10, 8, 16, 0),
        ({"type": "layernorm", "over": "space"}, 10, 8, 1600, 0),
        ({"type": "prelu", "slopes": "per_channel"}, 10, 8, 8, 0),
        ({"type": "scale", "bias": True}, 10, 8, 16, 0),
        ({"type": "dropout", "rate": 0.5}, 10, 8, 0, 0),
        ({"type": "window", "kernel": 3}, 8, None, None, None),
    ],
)
def test_size_and_cost(layer, out, channels, params, macs):
    found = row(network({"name": "it"} | layer, size=10, channels=8), "it")
    assert (found["out_w"], found["channels"], found["params"], found["macs"]) == (out, channels, params, macs)


def test_costs_that_need_unknown_channels_are_empty():
    analysis = network(CONV, CONV | {"name": "d"})
    assert column(analysis.layers, "params") == [None, 584]
    assert column(analysis.summary, "params") == [None]


@pytest.mark.parametrize(
    ("layer", "field", "context"),
    [
        ({"type": "instancenorm"}, 3, True),
        ({"type": "layernorm", "over": "space"}, 3, True),
        ({"type": "conv", "kernel": 1, "norm": "groupnorm"}, 3, True),
        ({"type": "layernorm"}, 3, False),
        ({"type": "lrn", "size": 5}, 3, False),
        ({"type": "lrn", "size": 5, "within_channel": True}, 7, False),
        ({"type": "globalpool"}, None, True),
        ({"type": "adaptivepool", "size": [1, "keep"]}, 3, False),
        ({"type": "attention"}, None, True),
    ],
)
def test_field_and_global_context(layer, field, context):
    found = row(network(CONV, layer, {"name": "after", "type": "relu"}), "after")
    assert (found["rf_w"], found["global_context"]) == (field, context)


def test_a_gate_keeps_the_local_field():
    analysis = network(CONV, {"name": "g", "type": "globalpool"}, {"name": "m", "type": "mul", "from": ["c", "g"]})
    assert (row(analysis, "m")["rf_w"], row(analysis, "m")["global_context"]) == (3, True)
    assert analysis.locate("m", (5, 5)).pixels == 9
    whole = analysis.locate("g", (0, 0))
    assert (whole.center, whole.pixels, analysis.field("g")) == (None, 224 * 224, None)


def test_a_merge_takes_the_union_of_branches_with_other_centres():
    left, right = (
        {"name": n, "type": "conv", "from": "input", "kernel": 3, "pad": [p]} for n, p in (("l", [2, 0]), ("r", [0, 2]))
    )
    found = row(network(left, right, {"name": "sum", "type": "add", "from": ["l", "r"]}, dims=1), "sum")
    assert (found["rf_w"], found["rf_shortest_w"], found["start_w"]) == (5, 3, 0.5)


def test_a_branch_that_reads_nothing_leaves_the_other_s_field():
    gaps = {"name": "up", "type": "deconv", "kernel": 1, "stride": 2, "pad": 1}
    branches = [
        {"name": f"k{k}", "type": "conv", "from": "up", "kernel": k, "stride": 2, "pad": k // 2} for k in (1, 3)
    ]
    analysis = network(gaps, *branches, {"name": "sum", "type": "add", "from": ["k1", "k3"]}, dims=1)
    assert column(analysis.layers, "rf_w") == [1, 0, 2, 2]


def test_a_cross_reads_13_pixels():
    arms = [{"name": k, "type": "conv", "from": "input", "kernel": k, "pad": "same"} for k in ("1x7", "7x1")]
    analysis = network(*arms, {"name": "cat", "type": "concat", "from": ["1x7", "7x1"]})
    assert analysis.locate("cat", (9, 9)).pixels == analysis.seen_by("cat", (9, 9)).units == 13


def test_a_slice_of_unequal_channels_is_an_upper_bound():
    stacked = {"name": "cat", "type": "concat", "from": ["input", "c"]}
    part = {"name": "part", "type": "split", "channels": 3}
    assert column(network(CONV, stacked, part, channels=3).layers, "rf_upper_bound") == [False, False, True]
    mixed = network(CONV, stacked, {"type": "conv", "kernel": 1}, part, channels=3)
    assert not mixed.layers["rf_upper_bound"].any()


def test_branches_with_other_strides_have_no_jump():
    strided, cropped = (
        {"name": "s", "type": "maxpool", "kernel": 2},
        {"name": "c", "type": "crop", "from": "input", "like": "s"},
    )
    found = row(network(strided, cropped, {"name": "cat", "type": "concat", "from": ["s", "c"]}, size=16), "cat")
    assert (found["jump_w"], found["start_w"], found["rf_w"]) == (None, None, 5)


@pytest.mark.parametrize(
    ("layers", "code"),
    [
        ([{"type": "conv", "kernel": 11}], "does-not-fit"),
        ([{"type": "crop", "amount": 5}], "does-not-fit"),
        ([{"type": "pad", "amount": 10, "mode": "reflect"}], "does-not-fit"),
        ([{"type": "upsample", "scale": 0.01}], "does-not-fit"),
        ([{"type": "dense", "channels": 4}], "does-not-fit"),
        ([{"type": "flatten"}, {"type": "dense", "channels": 4, "in_channels": 512}], "does-not-fit"),
        ([{"name": "p", "type": "maxpool", "kernel": 2}, {"type": "add", "from": ["c", "p"]}], "merge-size"),
        ([{"type": "add", "from": ["c", "input"]}], "merge-size"),
    ],
)
def test_rows_before_a_failure_are_kept(layers, code):
    *before, last = layers
    analysis = network(CONV, *before, last | {"name": "bad"}, {"name": "after", "type": "relu"}, size=10, channels=3)
    assert errors(analysis) == [(code, "bad")]
    assert column(analysis.layers, "out_w")[0] == 10
    assert column(analysis.layers, "out_w")[-2:] == [None, None]
    assert column(analysis.summary, "macs") == [None]
    with pytest.raises(rfreport.InputError, match="`bad` does not fit"):
        analysis.locate("after", (0, 0))


def test_each_output_has_a_headline():
    heads = [{"name": "seg", "type": "conv", "kernel": 3}, {"name": "label", "type": "globalpool", "from": "c"}]
    summary = network(CONV, *heads).summary
    assert summary[["output", "layer", "rf_w"]].to_numpy().tolist() == [["seg", "seg", 5], ["label", "c", 3]]


def test_a_field_too_large_to_be_exact_is_unknown():
    analysis = network(*[{"type": "conv", "kernel": 3, "stride": 2, "pad": 1}] * 70)
    assert column(analysis.layers, "rf_w")[49:51] == [2**51 - 1, None]


def test_costs_stay_exact_past_64_bits():
    analysis = network({"type": "conv", "kernel": 1, "channels": 2**31 - 1}, size=100_001, dims=2, channels=2**31 - 1)
    assert column(analysis.layers, "macs") == [((2**31 - 1) * 100_001) ** 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("conv9", (0, 0)), "no layer `conv9`"),
        (("conv1", (54, 0)), "outside `conv1`, which is 54x54"),
        (("conv1", (-1, 0)), "outside"),
        (("conv1", (1,)), "takes 2 numbers"),
        (("conv1", (1.5, 2)), "whole numbers"),
        (("conv1", (0, 0), "pool2"), "does not read `pool2`"),
    ],
)
def test_bad_questions(arguments, message):
    with pytest.raises(rfreport.InputError, match=message):
        rfreport.analyze("alexnet").locate(*arguments)


def test_adding_flattened_maps_has_no_size_rule():
    pooled = [{"type": "adaptivepool", "from": "input", "size": 4}, {"name": "b", "type": "flatten"}]
    analysis = network(
        {"name": "a", "type": "flatten"}, *pooled, {"type": "add", "from": ["a", "b"]}, size=4, channels=2
    )
    assert not errors(analysis)
    assert "flattened maps" in analysis.size_rules.unknown


def test_pooling_one_axis_keeps_the_field_on_the_other():
    strip = [CONV, {"type": "adaptivepool", "size": [1, "keep"]}, {"name": "time", "type": "conv", "kernel": [1, 5]}]
    found = row(network(*strip, size="32x128"), "time")
    assert (found["out_w"], found["rf_h"], found["rf_w"]) == (124, 34, 7)
    both = network(*strip, {"name": "rest", "type": "adaptivepool", "size": ["keep", 1]}, size="32x128")
    assert (row(both, "rest")["global_context"], column(both.summary, "layer")) == (True, ["time"])


@pytest.mark.parametrize(
    ("framework", "layer", "size", "out"),
    [
        ("tensorflow", {"type": "UpSampling2D", "size": 2}, 32, 64),
        (
            "tensorflow",
            {"type": "Conv2DTranspose", "kernel": 3, "strides": 2, "pad": "same", "output_padding": 0},
            32,
            63,
        ),
        (
            "tensorflow",
            {"type": "Conv2DTranspose", "kernel": 3, "strides": 2, "pad": "same", "output_padding": 1},
            32,
            64,
        ),
        ("pytorch", {"type": "Upsample", "scale_factor": 0.7}, 90, 62),
        ("pytorch", {"type": "Upsample", "size": 2}, 32, 2),
        ("pytorch", {"type": "ZeroPad2d", "padding": 2}, 32, 36),
        ("pytorch", {"type": "MaxPool2d", "kernel": 3, "pad": "same"}, 32, None),
    ],
)
def test_a_framework_s_own_words_give_its_size(framework, layer, size, out):
    assert column(network(layer, size=size, framework=framework).layers, "out_w") == [out]


def test_a_sample_rate_makes_a_signal():
    assert column(network(CONV, size=8000, sample_rate=16000).layers, "input") == ["8000"]


def test_a_block_s_name_stands_for_its_last_layer():
    analysis = rfreport.analyze("resnet50", size=np.array([224, 224]))
    assert analysis.field("layer4") == (427, 427)
    assert analysis.field("layer4.2", on="layer4.1") == (3, 3)


def test_a_long_transposed_kernel_is_followed_by_its_few_sources():
    # An inverse STFT: each sample lies under kernel / stride = 4 frames.
    frames = {"name": "frames", "type": "conv", "kernel": 2048, "stride": 512}
    analysis = network(frames, frames | {"name": "wave", "type": "deconv"}, size=2**20, dims=1)
    assert analysis.locate("wave", 500_000, on="frames").box == ((973, 976),)
    assert analysis.field("wave") == (2048 + 3 * 512,)


@pytest.mark.parametrize("framework", [None, "caffe", "tensorflow", "pytorch"])
def test_a_strided_slice_is_the_same_in_every_framework_and_port(framework):
    analysis = network({"name": "s", "type": "subsample", "stride": [2, 3]}, size=10, framework=framework)
    expected = np.zeros((10, 10))[::2, ::3].shape
    assert (row(analysis, "s")["out_h"], row(analysis, "s")["out_w"]) == expected
    assert set(zip(analysis.ports["out_h"], analysis.ports["out_w"])) == {expected}


@pytest.mark.parametrize(
    ("holder", "sharer", "params"),
    [
        ({}, {}, [584, 0]),
        ({}, {"norm": "batchnorm"}, [584, 16]),
        ({}, {"activation": "prelu"}, [584, 1]),
        ({"bias": False}, {"bias": True}, [576, 8]),
        ({"norm": "batchnorm"}, {"norm": "groupnorm"}, [592, 16]),
        ({"norm": "batchnorm"}, {"norm": "batchnorm"}, [592, 0]),
    ],
)
def test_a_layer_that_shares_counts_what_the_holder_lacks(holder, sharer, params):
    analysis = network(CONV | holder, CONV | {"name": "d", "shares": "c"} | sharer, size=8, channels=8)
    assert column(analysis.layers, "params") == params


def test_a_pooling_that_comes_to_one_position_keeps_its_stated_cost():
    strips = [{"type": "adaptivepool", "size": size, "macs": 100} for size in ([1, "keep"], ["keep", 1])]
    assert column(network(*strips, channels=3).layers, "macs") == [100, 100]
