"""Each framework's rounding and refusals, and the check of one against another."""

import pytest

import rfreport
from rfreport.geometry.ports import Port
from tests.helpers import column, errors, network, port, row

# Measured on Caffe 1.0, TensorFlow 2.22 and PyTorch 2.14; None: refused.
MEASURED = [
    ("caffe", "conv", 5, 2, 2, 1, 1, None, 3),
    ("caffe", "conv", 4, 3, 2, 2, 0, None, 1),
    ("caffe", "conv", 1, 7, 2, 2, 1, None, None),
    ("caffe", "deconv", 9, 3, 4, 2, 1, None, 35),
    ("caffe", "deconv", 1, 11, 2, 1, 3, None, 5),
    ("caffe", "deconv", 2, 1, 3, 2, 2, None, None),
    ("caffe", "maxpool", 227, 2, 2, 1, 0, None, 114),
    ("caffe", "maxpool", 8, 3, 4, 1, 0, None, 3),
    ("caffe", "maxpool", 54, 4, 4, 1, 2, None, 14),
    ("caffe", "maxpool", 4, 11, 4, 1, 3, None, 1),
    ("caffe", "maxpool", 9, 1, 4, 1, 2, None, None),
    ("caffe", "maxpool", 2, 5, 3, 1, 0, None, None),
    ("pytorch", "conv", 3, 7, 4, 1, 2, None, 1),
    ("pytorch", "conv", 6, 11, 2, 1, 2, None, None),
    ("pytorch", "conv", 3, 1, 4, 1, "same", None, None),
    ("pytorch", "conv", 6, 11, 3, 2, "same", None, None),
    ("pytorch", "conv", 112, 3, 3, 1, "valid", None, 37),
    ("pytorch", "conv", 8, 5, 4, 2, "valid", None, None),
    ("pytorch", "deconv", 1, 2, 2, 2, 1, None, 1),
    ("pytorch", "deconv", 5, 7, 4, 2, 3, None, 23),
    ("pytorch", "deconv", 1, 3, 3, 1, 2, None, None),
    ("pytorch", "maxpool", 9, 1, 4, 2, 0, None, 3),
    ("pytorch", "maxpool", 5, 2, 2, 1, 2, None, None),
    ("pytorch", "maxpool", 3, 11, 4, 1, 3, None, None),
    ("pytorch", "maxpool", 2, 3, 2, 1, 1, True, 2),
    ("pytorch", "maxpool", 2, 1, 3, 2, 0, True, 1),
    ("pytorch", "maxpool", 1, 3, 4, 1, 0, True, 1),
    ("pytorch", "maxpool", 9, 1, 3, 1, 3, True, None),
    ("pytorch", "maxpool", 3, 11, 4, 2, 1, True, None),
    ("tensorflow", "conv", 1, 1, 2, 2, "same", None, 1),
    ("tensorflow", "conv", 4, 4, 2, 2, "same", None, 2),
    ("tensorflow", "conv", 14, 1, 3, 1, "valid", None, 5),
    ("tensorflow", "conv", 4, 7, 2, 1, "valid", None, None),
    ("tensorflow", "deconv", 3, 2, 3, 1, "same", None, 9),
    ("tensorflow", "deconv", 9, 11, 2, 1, "same", None, 18),
    ("tensorflow", "deconv", 13, 4, 3, 1, "valid", None, 40),
    ("tensorflow", "deconv", 3, 11, 3, 1, "valid", None, 17),
    ("tensorflow", "maxpool", 224, 4, 2, 1, "same", None, 112),
    ("tensorflow", "maxpool", 2, 5, 3, 1, "same", None, 1),
    ("tensorflow", "maxpool", 55, 5, 4, 1, "valid", None, 13),
    ("tensorflow", "maxpool", 3, 4, 3, 1, "valid", None, None),
]


@pytest.mark.parametrize(("framework", "kind", "size", "kernel", "stride", "dilation", "pad", "ceil", "out"), MEASURED)
def test_one_window(framework, kind, size, kernel, stride, dilation, pad, ceil, out):
    layer = {"name": "it", "type": kind, "kernel": kernel, "stride": stride, "dilation": dilation, "pad": pad}
    analysis = network(layer | ({"ceil": True} if ceil else {}), size=size, dims=1, framework=framework)
    assert row(analysis, "it")["out_w"] == out
    assert bool(errors(analysis)) == (out is None)


def test_caffe_drops_the_last_window_only_if_some_axis_is_padded():
    pool = {"name": "p", "type": "maxpool", "kernel": 2, "stride": 4}
    assert row(network(pool, framework="caffe"), "p")["out_w"] == 57
    assert row(network(pool | {"pad": [1, 0]}, framework="caffe"), "p")["out_w"] == 56


def test_caffe_defaults():
    pool, crop = (
        {"name": "p", "type": "maxpool", "kernel": 5},
        {"name": "c", "type": "crop", "from": "input", "like": "p"},
    )
    analysis = network(pool, crop, framework="caffe")
    assert (row(analysis, "p")["out_w"], row(analysis, "c")["start_w"]) == (220, 0.5)


def test_a_bare_window_has_no_caffe_size_where_its_kind_matters():
    analysis = network([3, 2, 0], [3, 2, 0], channels=3)
    assert column(analysis.conventions, "caffe_w") == [None, 55]
    assert column(port(analysis, "caffe"), "verdict") == ["", ""]
    assert column(analysis.layers, "macs") == [None, None]


@pytest.mark.parametrize(
    ("layer", "size", "shift", "padding", "fix"),
    [
        ({"kernel": 1}, 224, 0, "either", ""),
        ({"kernel": 3}, 224, -1, "valid", ""),
        ({"kernel": 3, "pad": 1}, 224, 0, "same", ""),
        ({"kernel": 7, "stride": 2, "pad": 3}, 225, 0, "same", ""),
        ({"kernel": 7, "stride": 2, "pad": 3}, 224, 1, "explicit", "pad [[3, 3], [3, 3]], then VALID"),
        (
            {"kernel": 3, "pad": 1, "pad_mode": "reflect"},
            8,
            0,
            "explicit",
            "pad [[1, 1], [1, 1]] (reflect), then VALID",
        ),
        ({"type": "avgpool", "kernel": 3, "stride": 2, "ceil": True}, 54, 0, "same", ""),
        (
            {"type": "avgpool", "kernel": 5, "stride": 2, "ceil": True},
            54,
            -1,
            "explicit",
            "pad [[0, 1], [0, 1]], then VALID",
        ),
        ({"type": "deconv", "kernel": 4, "stride": 2, "pad": 1}, 8, 0, "same", ""),
        (
            {"type": "deconv", "kernel": 3, "stride": 2, "pad": 1, "output_pad": 1},
            8,
            -1,
            "explicit",
            "VALID, then crop [[1, 0], [1, 0]]",
        ),
    ],
)
def test_which_tensorflow_padding_reproduces_a_layer(layer, size, shift, padding, fix):
    found = network({"type": "conv"} | layer, size=size).conventions.iloc[0]
    assert (found["same_shift_w"], found["tensorflow"], found["fix"]) == (shift, padding, fix)


def test_verdicts():
    analysis = rfreport.analyze("zf5")
    verdicts = {name: column(port(analysis, name), "verdict")[:2] for name in ("floor", "caffe", "tf_port")}
    assert verdicts == {"floor": ["match"] * 2, "caffe": ["match", "resized"], "tf_port": ["shifted"] * 2}
    assert column(port(rfreport.analyze("resnet50"), "tf_valid"), "verdict")[-1] == "fails"


def test_the_floor_convention_pads_same_by_half_the_kernel():
    analysis = network({"type": "conv", "kernel": 7, "stride": 2, "pad": "same"})
    assert column(port(analysis, "floor"), "shift_w") == [-1]


@pytest.mark.parametrize(
    ("name", "size", "sentence"),
    [
        ("resnet50", 321, "changes nothing: every layer keeps its size and position"),
        ("resnet50", 224, "first differs at conv1, which moves 1 pixel; at the end, layer4.2.add moves 31 pixels"),
        ("alexnet", 224, "changes nothing before fc6; from there on it cannot be compared"),
    ],
)
def test_the_port_in_a_sentence(name, size, sentence):
    assert Port(rfreport.analyze(name, size=size).trace, "tf_port").sentence() == sentence
