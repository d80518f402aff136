"""A Keras layer, and the PyTorch layer that the advice spells out, give the same values on the same weights."""

import ast
import random
import re

import keras
import numpy as np
import pytest
import torch

import rfreport

LINES = {1: ["sample"], 2: ["row", "column"], 3: ["slice", "row", "column"]}
KERAS = {"conv": "Conv{}D", "deconv": "Conv{}DTranspose", "maxpool": "MaxPooling{}D", "avgpool": "AveragePooling{}D"}
TORCH = {"conv": "conv{}d", "deconv": "conv_transpose{}d", "maxpool": "max_pool{}d", "avgpool": "avg_pool{}d"}


def random_layer(rng):
    kind, dims = rng.choice(list(KERAS)), rng.choice([1, 2, 2, 2, 3])
    kernel, stride = ([rng.randint(1, most) for _ in range(dims)] for most in (5, 3))
    layer = {"type": kind, "kernel": kernel, "stride": stride, "pad": rng.choice(["same", "same", "same", "valid"])}
    if kind == "conv" and rng.random() < 0.3:
        layer |= {"stride": [1] * dims, "dilation": [rng.randint(1, 2) for _ in range(dims)]}
    if kind == "conv" and dims == 3:
        # Without oneDNN, TensorFlow's Conv3D departs from SAME where a stride skips samples.
        layer["kernel"] = list(map(max, kernel, layer["stride"]))
    return layer, tuple(rng.randint(9, 14) for _ in range(dims))


def analysed(layer, size):
    return rfreport.analyze({"framework": "tensorflow", "input": {"dims": len(size)}, "layers": [layer]}, size)


def in_keras(layer, size):
    """The input, the weights and the output, in PyTorch's layout. Some values are below a padding of zero."""
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(1, *size, 2)).astype("float32"), []
    make = getattr(keras.layers, KERAS[layer["type"]].format(len(size)))
    if "conv" in layer["type"]:
        made = make(3, layer["kernel"], layer["stride"], layer["pad"], dilation_rate=layer.get("dilation", 1))
        made.build(x.shape)
        kernel, bias = (rng.normal(size=weight.shape).astype("float32") for weight in made.get_weights())
        made.set_weights([kernel, bias])
        weights = [np.moveaxis(kernel, (-1, -2), (0, 1)), bias]
    else:
        made = make(layer["kernel"], layer["stride"], layer["pad"])
    return np.moveaxis(x, -1, 1), weights, np.moveaxis(np.array(made(x)), -1, 1)


def in_pytorch(layer, advice, x, weights):
    """Follows the advice as a reader would, from its words alone."""
    x, dims = torch.tensor(x), x.ndim - 2
    if pad := re.match(r"F\.pad\(x, (\([\d, ]+\))(, value=float\('-inf'\))?\), then ", advice):
        x = torch.nn.functional.pad(x, ast.literal_eval(pad[1]), value=-np.inf if pad[2] else 0)
        advice = advice[pad.end() :]
    settings = {key: ast.literal_eval(value) for key, value in re.findall(r"(\w+)=(\([\d, ]+\)|'?\w+'?)", advice)}
    if "dilation" in layer:
        settings["dilation"] = layer["dilation"]
    given = [torch.tensor(weight) for weight in weights] or [layer["kernel"]]
    y = getattr(torch.nn.functional, TORCH[layer["type"]].format(dims))(x, *given, stride=layer["stride"], **settings)
    for end, count, nouns in re.findall(r"the (first|last) (\d*)(.*?)(?=, and the|$)", advice):
        for axis, noun in enumerate(LINES[dims], 2):
            if noun in nouns:
                dropped = int(count or 1)
                y = y.narrow(axis, dropped if end == "first" else 0, y.shape[axis] - dropped)
    return y.numpy()


def agrees(layer, size, advice):
    x, weights, expected = in_keras(layer, size)
    got = in_pytorch(layer, advice, x, weights)
    return got.shape == expected.shape and np.allclose(got, expected, atol=1e-4)


def usual_port(layer):
    """What people write, worked out here without rfreport."""
    pairs = list(zip(layer["kernel"], layer["stride"]))
    if layer["type"] == "deconv":
        padding = tuple(max(kernel - stride + 1, 0) // 2 if layer["pad"] == "same" else 0 for kernel, stride in pairs)
        extra = tuple(max(2 * pad + stride - kernel, 0) for pad, (kernel, stride) in zip(padding, pairs))
        return f"padding={padding}, output_padding={extra}"
    if layer["pad"] == "valid":
        return "no padding"
    if layer["type"] == "conv" and max(layer["stride"]) == 1:
        return "padding='same'"
    return f"padding={tuple((kernel - 1) // 2 for kernel, _ in pairs)}"


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("seed", range(300))
def test_the_fix_gives_the_same_values(seed):
    layer, size = random_layer(random.Random(seed))
    advice = analysed(layer, size).conventions["pytorch_fix"].iloc[0]
    if not isinstance(advice, str) or not advice:
        assert agrees(layer, size, usual_port(layer))
        return
    assert agrees(layer, size, advice), advice
    larger = [tuple(length + more for length in size) for more in (1, 2, 3)]
    assert all(agrees(layer, other, advice) for other in larger) == ("this size only" not in advice), advice


def test_the_usual_port_of_a_transposed_convolution_is_a_pixel_off():
    layer = {"type": "deconv", "kernel": [3, 3], "stride": [2, 2], "pad": "same"}
    x, weights, expected = in_keras(layer, (8, 8))
    usual = in_pytorch(layer, "padding=1, output_padding=1", x, weights)
    assert not np.allclose(usual, expected, atol=1e-4)
    assert np.allclose(usual[..., :-1, :-1], expected[..., 1:, 1:], atol=1e-4)
    assert agrees(layer, (8, 8), "no padding, then drop the last row and column")
