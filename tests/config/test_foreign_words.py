"""Layers written with the arguments of PyTorch, Keras and Caffe. Expected figures are those frameworks'."""

import pytest

from rfreport import InputError, analyze
from tests.helpers import errors, row


@pytest.fixture
def last(write):
    def analysed(layers, framework="pytorch", size="10x12", more=""):
        text = f"framework: {framework}\ninput: {{channels: 8, sizes: [{size}]}}\nlayers: [{layers}]\n{more}"
        return analyze(write("net.yaml", text))

    return analysed


def figures(analysis):
    return row(analysis, analysis.layers["layer"].iloc[-1])


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ("{type: BatchNorm2d, num_features: 8, eps: 1e-05, momentum: 0.1, track_running_stats: True}", {"params": 16}),
        ("{type: BatchNorm2d, num_features: 8, track_running_stats: False}", {"global_context": True}),
        ("{type: InstanceNorm2d, num_features: 8, track_running_stats: False}", {"params": 0}),
        ("{type: GroupNorm, num_groups: 2, num_channels: 8}", {"params": 16, "global_context": True}),
        ("{type: LayerNorm, normalized_shape: (8,), elementwise_affine: True, bias: False}", {"params": 8}),
        ("{type: ReLU, inplace: True}, {type: LeakyReLU, negative_slope: 0.2}", {"params": 0}),
        ("{type: PReLU, num_parameters: 8, init: 0.25}", {"params": 8}),
        ("{type: concat, from: [input, input], dim: 1}, {type: Softmax, dim: 1}", {"channels": 16}),
        ("{type: MaxPool2d, kernel_size: 2, stride: None, return_indices: False}", {"out_h": 5}),
        ("{type: AvgPool2d, kernel_size: 2, count_include_pad: False, divisor_override: None}", {"out_w": 6}),
        ("{type: ReflectionPad2d, padding: (1, 2, 3, 4)}", {"pad_before_w": 1, "pad_before_h": 3, "out_h": 17}),
        ("{type: nn.ConstantPad2d, padding: [0, 1, 0, 0], value: 3}", {"out_h": 10, "out_w": 13}),
        ("{type: CircularPad2d, padding: 1}", {"options": "amount=1 mode=circular"}),
        ("{type: UpsamplingNearest2d, size: 4}", {"out_h": 4}),
        ("{type: UpsamplingBilinear2d, scale_factor: 2}", {"jump_h": 9 / 19}),
        ("{type: Upsample, size: None, scale_factor: 2, align_corners: None}", {"out_h": 20}),
        ("{type: LocalResponseNorm, size: 5, alpha: 0.1, beta: 0.75, k: 2}", {"rf_h": 1}),
        ("{type: Flatten, start_dim: 1, end_dim: -1}, {type: BatchNorm1d, num_features: 960}", {"params": 1920}),
    ],
)
def test_pytorch(last, layers, expected):
    analysis = last(layers)
    assert not errors(analysis)
    assert {key: figures(analysis)[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("framework", "layers", "expected"),
    [
        ("keras", "{type: Conv2D, filters: 4, kernel_size: 3, kernel_initializer: he_normal}", {"params": 292}),
        ("keras", "{type: BatchNormalization, axis: -1, center: False, epsilon: 0.001}", {"params": 8}),
        ("keras", "{type: Concatenate, from: [input, input], axis: 3}", {"channels": 16}),
        ("keras", "{type: Activation, activation: relu}, {type: GlobalMaxPooling2D, keepdims: True}", {"out_h": 1}),
        ("caffe", "{type: Convolution, kernel_h: 1, kernel_w: 7, pad_h: 0, pad_w: 3}", {"rf_h": 1, "rf_w": 7}),
        ("caffe", "{type: maxpool, kernel_size: 3, stride: 2, round_mode: FLOOR}", {"out_h": 4}),
        ("caffe", "{type: LRN, local_size: 3, k: 2, norm_region: WITHIN_CHANNEL}", {"rf_h": 3}),
        ("caffe", "{type: PReLU, channel_shared: true}", {"params": 1}),
    ],
)
def test_keras_and_caffe(last, framework, layers, expected):
    assert {key: figures(last(layers, framework))[key] for key in expected} == expected


def test_the_two_sides_of_one_axis(last):
    for layer in ("{type: ZeroPadding1D, padding: (1, 2)}", "{type: ReplicationPad1d, padding: [1, 2]}"):
        found = figures(last(layer, size=10))
        assert (found["pad_before_w"], found["pad_after_w"]) == (1, 2)


def test_nearest_exact_samples_at_the_centres(last):
    analysis = last("{name: u, type: Upsample, size: 4, mode: nearest-exact}")
    assert analysis.locate("u", (0, 0)).box == ((1, 1), (1, 1))


def test_a_norm_of_vectors_does_not_make_the_network_one_dimensional(last):
    assert figures(last("{type: conv, kernel: 3}, flatten, BatchNorm1d", size=10))["channels"] == 8 * 8 * 8


def test_an_override_takes_the_same_words(last):
    analysis = last("{name: n, type: batchnorm}", more="override: {n: {eps: 0.1, track_running_stats: false}}")
    assert figures(analysis)["global_context"]


def test_stated_channels_are_checked(last):
    assert errors(last("{name: n, type: BatchNorm2d, num_features: 4}")) == [("does-not-fit", "n")]


@pytest.mark.parametrize(
    ("framework", "layers", "remedy"),
    [
        ("pytorch", "{type: concat, from: [input, input], dim: 2}", "only the channels"),
        ("pytorch", "{type: Softmax, dim: -1}", "only the channels"),
        ("pytorch", "{type: Flatten, start_dim: 2}", "every axis"),
        ("pytorch", "{type: LayerNorm, normalized_shape: [8, 10, 12]}", "over: space"),
        ("pytorch", "{type: InstanceNorm2d, track_running_stats: True}", "type: batchnorm"),
        ("pytorch", "{type: Upsample, size: 4, mode: area}", "adaptivepool"),
        ("pytorch", "{type: ReflectionPad2d, padding: [[1, 2], [3, 4]]}", "last axis first"),
        ("keras", "{type: Concatenate, from: [input, input], axis: 1}", "axis: -1"),
        ("keras", "{type: PReLU, shared_axes: [1, 2]}", "slopes"),
        ("caffe", "{type: conv, kernel_h: 3}", "kernel_w"),
        ("caffe", "{type: conv, kernel: 5, kernel_h: 3, kernel_w: 3}", "twice"),
        ("caffe", "{type: LRN, k: 2, norm_region: WITHIN_CHANNEL}", "added constant"),
        ("caffe", "{type: concat, from: input}", "merges layers"),
        ("caffe", "{type: split, channels: 4, offset: 7}", "from offset 7 of 8"),
        ("caffe", "{type: split, parts: 2, offset: 5}", "from offset 5 of 8"),
        ("caffe", "{type: split, parts: 2, part: 2}", "count from 0"),
    ],
)
def test_what_cannot_be_followed_is_refused(last, framework, layers, remedy):
    with pytest.raises(InputError, match=remedy):
        last(layers, framework)
