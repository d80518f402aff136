"""Random graphs and the convention check against live TensorFlow."""

import json
import random
import re

import numpy as np
import pytest
import tensorflow as tf

import rfreport


def random_layers(rng, pads):
    layers = [{"name": "stem", "type": "conv", "kernel": 3, "pad": "same"}]
    for index in range(rng.randint(1, 4)):
        kind = rng.choice(["conv", "conv", "avgpool", "deconv", "upsample", "branch"])
        layer = {"name": f"n{index}", "type": kind, "kernel": [rng.randint(1, 5), rng.randint(1, 5)]}
        layer |= {"stride": rng.choice([1, 2, 2, 3]), "pad": rng.choice(pads)}
        if kind == "conv" and layer["stride"] == 1:
            layer["dilation"] = rng.randint(1, 3)
        if kind == "upsample":
            layer = {"name": f"n{index}", "type": kind, "scale": 2, "mode": rng.choice(["nearest", "linear"])}
        if kind == "branch":
            skip = {
                "name": f"s{index}",
                "type": "conv",
                "from": layers[-1]["name"],
                "kernel": 1,
                "stride": layer["stride"],
            }
            layers += [layer | {"name": f"b{index}", "type": "conv", "pad": "same"}, skip]
            layer = {"name": f"n{index}", "type": "add", "from": [f"b{index}", f"s{index}"]}
        layers.append(layer)
    return layers


def forward(layer, maps, padding):
    kind, sources = layer["type"], layer.get("from", list(maps)[-1])
    if kind == "add":
        return tf.add_n([maps[name] for name in sources])
    x = maps[sources]
    if kind == "upsample":
        method = layer["mode"].replace("linear", "bilinear")
        return tf.image.resize(x, [2 * side for side in x.shape[1:3]], method)
    kernel, stride = np.broadcast_to(layer["kernel"], 2).tolist(), layer.get("stride", 1)
    if kind == "avgpool":
        return tf.nn.avg_pool2d(x, kernel, stride, padding)
    if kind == "deconv":
        return tf.keras.layers.Conv2DTranspose(1, kernel, stride, padding.lower(), kernel_initializer="ones")(x)
    return tf.nn.convolution(x, tf.ones([*kernel, 1, 1]), stride, padding, dilations=layer.get("dilation", 1))


def run(layers, size, padding_of):
    """Each layer's output, up to the first that TensorFlow refuses."""
    maps = {"input": tf.Variable(tf.ones([1, *size, 1]))}
    for layer in layers:
        try:
            output = forward(layer, maps, padding_of(layer))
        except (tf.errors.InvalidArgumentError, ValueError):
            break
        if not output.shape.num_elements():
            break
        maps[layer["name"]] = output
    return maps


def usual(layer):
    return "VALID" if layer.get("pad", 0) in (0, "valid") else "SAME"


def sizes_in(table):
    return {row.layer: (row.out_h, row.out_w) for row in table.dropna(subset="out_h").itertuples()}


def sizes_of(maps):
    return {name: tuple(output.shape[1:3]) for name, output in maps.items() if name != "input"}


@pytest.mark.parametrize("seed", range(150))
def test_sizes_and_footprints(seed):
    rng = random.Random(seed)
    layers, size = random_layers(rng, ["same", "valid"]), (rng.randint(30, 60), rng.randint(30, 60))
    analysis = rfreport.analyze({"framework": "tensorflow", "layers": layers}, size)
    with tf.GradientTape(persistent=True) as tape:
        maps = run(layers, size, usual)
        name, last = list(maps.items())[-1]
        units = [(0, 0), tuple(side - 1 for side in last.shape[1:3]), tuple(map(rng.randrange, last.shape[1:3]))]
        values = [last[0, row, column, 0] for row, column in units]
    assert sizes_in(analysis.layers) == sizes_of(maps)
    for unit, value in zip(units, values):
        pixels, place = np.argwhere(tape.gradient(value, maps["input"])[0, :, :, 0]), analysis.locate(name, unit)
        assert (place.box, place.pixels) == (tuple((min(it), max(it)) for it in zip(*pixels)), len(pixels))


@pytest.mark.parametrize("seed", range(60))
def test_ports(seed):
    rng = random.Random(seed)
    layers, size = random_layers(rng, [0, 1, 2]), (rng.randint(30, 60), rng.randint(30, 60))
    ports = rfreport.analyze({"layers": layers}, size).ports
    for convention, padding_of in (("tf_same", lambda _: "SAME"), ("tf_valid", lambda _: "VALID"), ("tf_port", usual)):
        measured, reported = sizes_of(run(layers, size, padding_of)), sizes_in(ports[ports["convention"] == convention])
        assert measured.items() <= reported.items()
        assert (layers[-1]["name"] in measured) == (layers[-1]["name"] in reported)


@pytest.mark.parametrize("seed", range(100))
def test_the_advised_padding_gives_the_same_values(seed):
    rng = random.Random(seed)
    kernel, stride, size = rng.randint(1, 7), rng.randint(1, 4), (rng.randint(9, 20), rng.randint(9, 20))
    pad = rng.choice([0, kernel // 2, rng.randint(0, 3)])
    layer = {"type": "conv", "kernel": kernel, "stride": stride, "pad": pad}
    advice = rfreport.analyze({"layers": [layer]}, size).conventions.iloc[0]
    x, weight = tf.random.stateless_normal([1, *size, 1], [seed, 0]), tf.ones([kernel, kernel, 1, 1])
    declared = tf.nn.conv2d(x, weight, stride, [[0, 0], [pad, pad], [pad, pad], [0, 0]])

    def reproduces(given, padding):
        ported = tf.nn.conv2d(given, weight, stride, padding)
        return ported.shape == declared.shape and np.allclose(ported, declared, atol=1e-4)

    assert reproduces(x, "SAME") == (advice["tensorflow"] in ("same", "either"))
    assert reproduces(x, "VALID") == (advice["tensorflow"] in ("valid", "either"))
    if advice["tensorflow"] == "explicit":
        amounts = json.loads(re.search(r"\[.*\]", advice["fix"])[0])
        assert reproduces(tf.pad(x, [[0, 0], *amounts, [0, 0]]), "VALID")
