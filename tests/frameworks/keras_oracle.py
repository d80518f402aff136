"""What Keras itself says of a model, and where rfreport disagrees. Works with Keras 3 and with tf_keras."""

import math
from collections import Counter

import numpy as np
import tensorflow as tf

import rfreport

WINDOWS = ("Conv", "Pooling", "UpSampling", "ZeroPadding", "Cropping")


def kind(layer):
    return type(layer).__name__


def is_window(layer):
    return any(word in kind(layer) for word in WINDOWS) and "Global" not in kind(layer)


def leaves(model):
    for layer in model.layers:
        yield from leaves(layer) if hasattr(layer, "layers") else [layer]


def channels_first(layer):
    return getattr(layer, "data_format", None) == "channels_first"


def learnable(model):
    return sum(math.prod(weight.shape) for weight in model.trainable_weights)


def measure(model):
    """Each windowed layer's size and channels, and the totals. Every layer must have been called once."""
    shapes, macs = {}, 0
    for layer in leaves(model):
        if is_window(layer) or kind(layer) == "Dense":
            # A nested Sequential is traced more than once, always at one size.
            node = layer._inbound_nodes[-1]
            read, written = (tf.nest.flatten(side)[0].shape[1:] for side in (node.input_tensors, node.output_tensors))
            grid = slice(1, None) if channels_first(layer) else slice(-1)
            if is_window(layer):
                shapes[layer.name] = [*written[grid], written[0 if channels_first(layer) else -1]]
            weights = sum(math.prod(weight.shape) for weight in layer.weights if len(weight.shape) > 1)
            macs += weights * math.prod((read if "Transpose" in kind(layer) else written)[grid])
    return {"shapes": shapes, "params": learnable(model), "macs": macs}


def linear_twin(layer, layers):
    """The same window on one channel, with weights of 1, no activation and an average in place of a maximum."""
    config = layer.get_config() | {"dtype": "float64"}
    config.pop("batch_input_shape", None)
    if "Conv" in kind(layer):
        ones = {key: "ones" for key in config if key.endswith("_initializer")}
        single = {key: 1 for key in ("filters", "groups", "depth_multiplier") if key in config}
        config |= ones | single | {"use_bias": False, "activation": None}
    return getattr(layers, kind(layer).replace("Max", "Average")).from_config(config)


def linear_maps(model, image, layers, maps):
    """Run the linearised model; global branches are None. Fills `maps` with each windowed layer's output."""
    if hasattr(model, "_nodes_by_depth") and model._nodes_by_depth:
        values = {id(model.inputs[0]): image}
        for depth in sorted(model._nodes_by_depth, reverse=True):
            for node in model._nodes_by_depth[depth]:
                layer = getattr(node, "operation", None) or node.layer
                if kind(layer) != "InputLayer":
                    read = [values[id(tensor)] for tensor in getattr(node, "keras_inputs", None) or node.input_tensors]
                    values[id(tf.nest.flatten(node.outputs)[0])] = linear_step(layer, read, layers, maps)
        return values[id(model.outputs[0])]
    for layer in model.layers:
        image = linear_step(layer, [image], layers, maps)
    return image


def linear_step(layer, read, layers, maps):
    read = [value for value in read if value is not None]
    if not read or "Global" in kind(layer) or kind(layer) == "Flatten":
        return None
    if hasattr(layer, "layers"):
        return linear_maps(layer, read[0], layers, maps)
    if is_window(layer):
        maps[layer.name] = linear_twin(layer, layers)(read[0])
        return maps[layer.name]
    return tf.add_n(read)


def probe(model, size, layers, count=4):
    """The pixels with a gradient, for a middle and a corner unit of `count` layers from the first to the last."""
    image, maps, units = tf.ones((1, *size, 1), tf.float64), {}, []
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(image)
        linear_maps(model, image, layers, maps)
        names = list(maps)
        # Deep fields cover the image, so early layers say more.
        for name in dict.fromkeys(names[round((len(names) - 1) * (i / count) ** 2)] for i in range(1, count + 1)):
            grid = maps[name].shape[1:-1]
            middle, corner = [length // 2 for length in grid], [0] * (len(grid) - 1) + [grid[-1] - 1]
            units += [(name, unit, maps[name][(0, *unit, 0)]) for unit in (middle, corner)]
    probes = []
    for name, unit, value in units:
        gradient = tape.gradient(value, image).numpy()[0, ..., 0]
        assert np.isfinite(gradient).all()
        read = np.nonzero(gradient)
        box = [[int(axis.min()), int(axis.max())] for axis in read if len(axis)]
        probes.append({"layer": name, "unit": unit, "box": box, "pixels": len(read[0])})
    return probes


def disagreements(path, truth, size=None):
    """Every figure of `truth` that rfreport does not reproduce from the file, and how many were compared."""
    analysis = rfreport.analyze(path, size)
    trace = analysis.trace
    pairs = [("total", key, truth[key], getattr(trace, key)) for key in ("params", "macs") if key in truth]
    for name, shape in truth.get("shapes", {}).items():
        node = trace.nodes.get(name)
        pairs.append(("size", name, shape, node and node.size and [*node.size, node.channels]))
    for it in truth.get("probes", []):
        place = analysis.locate(it["layer"], it["unit"])
        reported = [[list(bounds) for bounds in place.box], place.pixels]
        pairs.append(("field", f"{it['layer']} {it['unit']}", [it["box"], it["pixels"]], reported))
    faults = [f"{name} {what}: Keras {real}, rfreport {ours}" for what, name, real, ours in pairs if real != ours]
    faults += [f"{node.name} {node.step.misfit.reason}" for node in trace.misfits]
    return faults, Counter(what for what, *_ in pairs)
