"""The size of an `upsample` and the samples that each unit reads, against the three runtimes at many sizes."""

from itertools import product

import numpy as np
import pytest

from rfreport.geometry.steps import apply
from rfreport.network.base import Shape
from rfreport.readers.design import load

SCALES = (0.3, 1 / 3, 0.5, 0.6, 0.7, 1.02, 1.15, 1.5, 2, 2.05, 3, 7, 41)
TARGETS = [{"scale": scale} for scale in SCALES] + [{"size": size} for size in (1, 4, 7, 19, 25, 37, 46, 55, 141)]
SOURCES = (2, 3, 4, 7, 13, 14, 17, 22, 23, 26, 40, 48, 90, 100)
ROUNDING_ERROR = 1e-4  # a smaller weight is not counted as a read


def reads(source, target, dims=2, height=1, **keys):
    """For each unit on the last axis, whether rfreport says that it reads each sample; None if it does not fit."""
    ((key, value),) = target.items()
    others = [1 if key == "scale" else height] * (dims - 1)
    layer = {"type": "upsample", key: [*others, value], **keys}
    size = (*[height] * (dims - 1), source)
    op = load({"input": {"dims": dims, "sizes": [size]}, "layers": [layer]}).network(size).layers[0].op
    step = apply(op, (Shape(size, 1),))
    if step.misfit:
        return None
    through = step.edges[0].maps[-1]
    taps, weights = through.taps(np.arange(through.length))
    matrix = np.zeros((through.length, source + 1))  # the last column takes the taps that are dropped
    np.add.at(matrix, (np.arange(through.length)[:, None], through.fold(taps)), weights)
    return matrix[:, :-1]


def disagreements(run, targets=TARGETS, **keys):
    """`run` resizes the last axis of a batch of one-hot rows."""
    wrong = []
    for source, target in product(SOURCES, targets):
        ours = reads(source, target, **keys)
        if ours is None:
            assert source * target["scale"] < 1
            continue
        theirs = np.abs(run(np.eye(source, dtype=np.float32), target)).T
        # Between 0 and a rounding error either answer will do, so that only clear cases count.
        if ours.shape != theirs.shape or (theirs[ours == 0] > ROUNDING_ERROR).any() or (ours[theirs == 0] > 1e-3).any():
            wrong.append((source, target))
    return wrong


PYTORCH_MODES = {
    "nearest": ({}, {"mode": "nearest"}),
    "nearest-exact": ({"coordinates": "half_pixel"}, {"mode": "nearest-exact"}),
    "linear": ({"mode": "linear"}, {}),
    "corners": ({"mode": "linear", "align_corners": True}, {"align_corners": True}),
    "cubic": ({"mode": "cubic"}, {"mode": "bicubic"}),
    "antialias": ({"mode": "linear", "antialias": True}, {"antialias": True}),
    "cubic antialias": ({"mode": "cubic", "antialias": True}, {"mode": "bicubic", "antialias": True}),
}


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize(
    ("name", "dims", "height"),
    [(name, 2, height) for name in PYTORCH_MODES for height in (2, 130)]
    + [(name, dims, 2) for name in ("nearest", "nearest-exact", "linear") for dims in (1, 3)],
)
def test_pytorch(name, dims, height, recompute):
    import torch

    keys, options = PYTORCH_MODES[name]
    options = {"mode": ["linear", "bilinear", "trilinear"][dims - 1]} | options

    def run(rows, target):
        x = torch.from_numpy(rows).reshape(len(rows), 1, *[1] * (dims - 1), -1)
        x = x.repeat(1, 1, *[height] * (dims - 1), 1)
        if "size" in target:
            more = {"size": (*[height] * (dims - 1), target["size"])}
        else:
            more = {"scale_factor": (*[1] * (dims - 1), target["scale"]), "recompute_scale_factor": recompute}
        y = torch.nn.functional.interpolate(x, **options, **more)
        return y.reshape(len(rows), -1, y.shape[-1])[:, 0].numpy()

    targets = [target for target in TARGETS if target.get("scale") != 41 or height == 2]
    keys = keys | {"arithmetic": "pytorch", "recompute_scale": recompute}
    assert disagreements(run, targets, dims=dims, height=height, **keys) == []


@pytest.mark.parametrize(
    ("method", "antialias"), [("nearest", False), ("bilinear", False), ("bilinear", True), ("bicubic", True)]
)
def test_tensorflow(method, antialias):
    import tensorflow as tf

    def run(rows, target):
        length = target.get("size") or int(len(rows) * target["scale"])
        return tf.image.resize(rows[:, None, :, None], (1, length), method, antialias=antialias).numpy()[:, 0, :, 0]

    # Keras upsamples by a whole number without `tf.image.resize`.
    targets = [target for target in TARGETS if method != "nearest" or not isinstance(target.get("scale"), int)]
    keys = {"mode": method, "antialias": antialias, "coordinates": "half_pixel", "arithmetic": "tensorflow"}
    assert disagreements(run, targets, **keys) == []


ROUNDINGS = {"floor": "floor", "ceil": "ceil", "half_down": "round_prefer_floor", "half_up": "round_prefer_ceil"}
COORDINATES = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")


@pytest.mark.parametrize(
    ("mode", "rounding", "coordinates", "antialias"),
    [("nearest", rounding, coordinates, False) for rounding in ROUNDINGS for coordinates in COORDINATES]
    + [(mode, "floor", coordinates, False) for mode in ("linear", "cubic") for coordinates in COORDINATES]
    + [(mode, "floor", "half_pixel", True) for mode in ("linear", "cubic")],
)
def test_onnx_runtime(mode, rounding, coordinates, antialias):
    import onnxruntime
    from onnx import TensorProto, helper

    def session(inputs, kind):
        attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": ROUNDINGS[rounding]}
        node = helper.make_node("Resize", inputs, ["y"], mode=mode, antialias=int(antialias), **attributes)
        given = [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, [None] * 4),
            helper.make_tensor_value_info("to", kind, [4]),
        ]
        graph = helper.make_graph([node], "g", given, [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
        return onnxruntime.InferenceSession(model.SerializeToString())

    by_scale, by_size = session(["x", "", "to"], TensorProto.FLOAT), session(["x", "", "", "to"], TensorProto.INT64)

    def run(rows, target):
        x = rows[None, :, None, :]
        if "size" in target:
            return by_size.run(None, {"x": x, "to": np.array([1, len(rows), 1, target["size"]])})[0][0, :, 0]
        return by_scale.run(None, {"x": x, "to": np.array([1, 1, 1, target["scale"]], np.float32)})[0][0, :, 0]

    keys = {"align_corners": True} if coordinates == "align_corners" else {"coordinates": coordinates}
    keys |= {"mode": mode, "rounding": rounding, "antialias": antialias, "arithmetic": "onnxruntime"}
    assert disagreements(run, **keys) == []
