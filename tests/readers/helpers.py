"""Small model files, written as Caffe and Keras write them."""

import json

import rfreport


def rows(model, size=None):
    """Each layer's row by name, with `out` and `rf` as tuples."""
    named = rfreport.analyze(model, size).table("layers").to_dict("records")
    for row in named:
        for figure in ("out", "rf"):
            row[figure] = tuple(row[f"{figure}_{axis}"] for axis in "dhw" if f"{figure}_{axis}" in row)
    return {row["layer"]: row for row in named}


def unknown(model, size=None):
    review = rfreport.analyze(model, size).review
    return {finding.layer: finding.message for finding in review if finding.code == "unknown-layer"}


def caffe_layer(name, kind, bottoms, settings="", tops=None):
    wires = [f'bottom: "{blob}"' for blob in bottoms.split()] + [f'top: "{blob}"' for blob in (tops or name).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wires)} {settings} }}\n'


def caffe_conv(name, bottom, settings="kernel_size: 3", more="", kind="Convolution"):
    return caffe_layer(name, kind, bottom, f"convolution_param {{ num_output: 4 {settings} }} {more}")


def caffe_input(*lengths):
    return f'input: "data" input_shape {{ dim: {list(lengths)} }}\n'


def layer(kind, name, *calls, module="keras.layers", **config):
    """Each call is the names of the layers that it reads, as in `"a b"`; `a:1` is the second call of `a`."""
    return {"module": module, "class_name": kind, "name": name, "config": {"name": name, **config}, "calls": calls}


def conv(name, *calls, **config):
    return layer("Conv2D", name, *calls, **{"filters": 4, "kernel_size": [3, 3]} | config)


def image(*lengths, name="image"):
    return layer("InputLayer", name, batch_shape=[None, *lengths])


def sequential(*layers, name="model"):
    return {"class_name": "Sequential", "config": {"name": name, "layers": list(layers)}}


def _history(word):
    name, _, call = word.partition(":")
    return [name, int(call or 0), 0]


def _node(call, version):
    words, *extra = [call] if isinstance(call, str) else call
    histories = [_history(word) for word in words.split()]
    if version == 2:
        return [[*history, {}] for history in histories]
    tensors = [{"class_name": "__keras_tensor__", "config": {"keras_history": history}} for history in histories]
    return {"args": [tensors if len(tensors) > 1 else tensors[0], *extra], "kwargs": {}}


def functional(*layers, outputs=None, version=3, name="model"):
    config = {
        "name": name,
        "layers": [it | {"inbound_nodes": [_node(call, version) for call in it["calls"]]} for it in layers],
        "input_layers": [_history(it["name"]) for it in layers if it["class_name"] == "InputLayer"],
        "output_layers": [_history(word) for word in (outputs or layers[-1]["name"]).split()],
    }
    return {"class_name": "Functional", "config": config}


def nested(model, *calls):
    return model | {"name": model["config"]["name"], "calls": calls}


def saved(folder, model, name="model.json"):
    (folder / name).write_text(json.dumps(model))
    return folder / name
