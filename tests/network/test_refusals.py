"""A `framework` refuses what it really refuses: measured on PyTorch 2.14 and Keras 3.16, or read in Caffe's source."""

import pytest

from tests.helpers import column, errors, network, port

DECONV = {"type": "deconv", "kernel": 3, "stride": 2}
REFLECTING = {"type": "conv", "kernel": 7, "pad": 3, "pad_mode": "reflect"}


@pytest.mark.parametrize(
    ("framework", "dims", "layer", "near_miss"),
    [
        ("tensorflow", 2, DECONV | {"dilation": 2}, {"stride": 1}),
        ("tensorflow", 2, DECONV | {"stride": [2, 1], "dilation": [1, 2]}, {"dilation": 1}),
        ("tensorflow", 2, DECONV | {"output_pad": 2}, {"output_pad": 1}),
        ("tensorflow", 2, DECONV | {"output_pad": 2, "pad": "same"}, {"output_pad": 1}),
        ("tensorflow", 2, DECONV | {"kernel": 4, "output_pad": 0, "pad": "same"}, {"output_pad": 1}),
        ("tensorflow", 2, DECONV | {"groups": 2}, {"groups": 1}),
        ("tensorflow", 2, {"type": "maxpool", "kernel": 2, "dilation": 2}, {"stride": 1}),
        ("pytorch", 2, {"type": "avgpool", "kernel": 2, "dilation": 2}, {"type": "maxpool"}),
        ("pytorch", 2, {"type": "upsample", "scale": 2, "align_corners": True}, {"mode": "linear"}),
        ("pytorch", 3, {"type": "upsample", "scale": 2, "mode": "cubic"}, {"mode": "linear"}),
        ("pytorch", 1, {"type": "upsample", "size": 2, "mode": "linear", "antialias": True}, {"antialias": False}),
        ("caffe", 2, REFLECTING, {"pad_mode": "zeros"}),
        ("caffe", 2, DECONV | {"output_pad": 1}, {"output_pad": 0}),
        ("caffe", 2, {"type": "lrn", "within_channel": True, "kernel": 4}, {"kernel": 3}),
    ],
)
def test_refused_at_any_size(framework, dims, layer, near_miss):
    layer, settings = layer | {"name": "a"}, {"size": 9, "dims": dims, "channels": 4}
    analysis = network(layer, framework=framework, **settings)
    assert errors(analysis) == [("framework-refuses", "a")]
    assert analysis.size_rules.axes[0].runs.text == "none"
    assert not errors(network(layer | near_miss, framework=framework, **settings))


def test_pytorch_averages_no_volume_smaller_than_the_window():
    pool = {"name": "a", "type": "avgpool", "kernel": 3, "stride": 1, "pad": 1}
    analysis = network(pool, size=2, dims=3, framework="pytorch")
    assert errors(analysis) == [("does-not-fit", "a")]
    assert analysis.size_rules.axes[0].runs.text == "3 or more"
    assert not errors(network(pool, size=2, dims=2, framework="pytorch"))


def normalised(size, norm, framework="pytorch", first="identity"):
    halving = {"type": "conv", "kernel": 3, "stride": 2, "pad": 1}
    return network(first, halving, halving, {"name": "n", **norm}, size=size, framework=framework, channels=4)


@pytest.mark.parametrize(
    "norm",
    [
        {"type": "instancenorm"},
        {"type": "conv", "kernel": 1, "norm": "instancenorm"},
        {"type": "groupnorm", "groups": 4},
        {"type": "batchnorm", "batch_statistics": True},
    ],
)
def test_pytorch_normalises_no_single_value(norm):
    assert errors(normalised(4, norm)) == [("does-not-fit", "n")]
    assert "runs is 5" in normalised(4, norm).findings.set_index("code").at["does-not-fit", "hint"]
    for size in (4, 64):
        assert [axis.runs.text for axis in normalised(size, norm).size_rules.axes] == ["5 or more"] * 2
    assert not errors(normalised(5, norm))
    assert not errors(normalised(4, norm, "tensorflow"))


def test_a_second_position_may_be_on_any_axis():
    norm = {"type": "instancenorm"}
    assert not errors(normalised(4, {"type": "groupnorm", "groups": 2}))
    for analysis in (normalised("4x5", norm), normalised(4, norm, first={"type": "adaptivepool", "size": [1, "keep"]})):
        assert [axis.runs.text for axis in analysis.size_rules.axes] == ["any size", "5 or more"]
    assert normalised(64, norm).size_rules.nearest((4, 5)) == [(4, 5)]
    assert normalised(64, norm, first="globalpool").size_rules.axes[0].runs.text == "none"


def test_a_port_that_is_refused_does_not_match():
    analysis = network(DECONV | {"dilation": 2}, size=8, framework="pytorch")
    assert column(port(analysis, "tf_port"), "verdict") == ["fails"]
    assert column(analysis.conventions, "tensorflow") == [""]
    (finding,) = [finding for finding in analysis.review if finding.code == "port-size"]
    assert "is refused by Keras" in finding.message
    assert "zeros between its taps" in finding.hint


def test_a_port_that_pads_with_zeros_in_place_of_copies_does_not_match():
    analysis = network("relu", REFLECTING, "relu", size=16)
    for convention in ("tf_port", "tf_same", "caffe"):
        assert column(port(analysis, convention), "verdict") == ["match", "repadded", "repadded"]
    assert set(column(port(analysis, "floor"), "verdict")) == {"match"}
    explicit = network({"type": "pad", "amount": 3, "mode": "reflect"}, REFLECTING | {"pad": 0}, size=16)
    assert set(column(port(explicit, "tf_port"), "verdict")) == {"match"}


def test_keras_has_no_convolution_with_both_stride_and_dilation():
    layer = {"name": "both", "type": "conv", "kernel": 3, "stride": 2, "dilation": 2}
    declared = network(layer, size=21, framework="tensorflow")
    assert declared.trace.nodes["both"].size == (9, 9)  # as tf.nn.conv2d gives
    assert [(it.code, it.severity) for it in declared.review if it.code == "keras-refuses"] == [
        ("keras-refuses", "warning")
    ]
    ports = network(layer, size=21, framework="pytorch").ports.set_index("convention")["verdict"]
    assert (ports["tf_valid"], ports["tf_port"]) == ("match", "fails")
