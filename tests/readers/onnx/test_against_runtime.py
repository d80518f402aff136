"""Each graph is run by ONNX's reference runtime, which gives its size and the pixels that each unit reads."""

import numpy as np
import pytest

from tests.readers.onnx.graphs import Net, kinds

H, W, END = 8, 12, 2**63 - 1


def resized(scales=None, sizes=None, **attributes):
    return lambda n, x: n.Resize(
        x, "", [1.0, 1.0, *scales] if scales else "", [1, 4, *sizes] if sizes else "", **attributes
    )


def transposed(**attributes):
    return lambda n, x: n.ConvTranspose(x, n.weight(4, 4, 3, 3), strides=[2, 2], **attributes)


def regrouped(before, order, after):
    return lambda n, x: n.Reshape(n.Transpose(n.Reshape(x, before), perm=order), after)


def channels_last(n, x):
    x = n.LayerNormalization(n.Transpose(x, perm=[0, 2, 3, 1]), n.weight(4))
    return n.Transpose(n.Add(n.MatMul(x, n.weight(4, 4)), n.weight(4)), perm=[0, 3, 1, 2])


def tokens(n, x):
    x = n.MatMul(n.Transpose(n.Reshape(x, [1, 4, -1]), perm=[0, 2, 1]), n.weight(4, 4))
    return n.Reshape(n.Transpose(x, perm=[0, 2, 1]), [1, 4, H, W])


def swapped_axes(n, x):
    return n.Transpose(n.conv(n.Transpose(x, perm=[0, 1, 3, 2]), "turned", kernel=(5, 1)), perm=[0, 1, 3, 2])


def rows_as_batch(n, x):
    lines = n.Reshape(n.Transpose(x, perm=[0, 2, 1, 3]), [H, 4, W])
    return n.Transpose(n.Reshape(n.conv(lines, "line", kernel=(5,)), [1, H, 4, W - 4]), perm=[0, 2, 1, 3])


def focus(n, x):
    return n.Concat(*(n.Slice(x, [i, j], [END, END], [2, 3], [2, 2]) for i in (0, 1) for j in (0, 1)), axis=1)


def tiled(n, x):
    x = n.Reshape(n.Tile(n.Unsqueeze(x, [3]), [1, 1, 1, 2, 1]), [1, 4, 2 * H, W])
    return n.Reshape(n.Tile(n.Unsqueeze(x, [4]), [1, 1, 1, 1, 3]), [1, 4, 2 * H, 3 * W])


def wrapped(n, x):
    return n.Concat(n.Slice(x, [-2], [END], [3]), x, n.Slice(x, [0], [1], [3]), axis=3)


def dilated_through_the_batch(n, x):
    swap = [1, 0, 2, 3]
    x = n.conv(n.Transpose(n.SpaceToDepth(n.Transpose(x, perm=swap), blocksize=2), perm=swap), "c")
    return n.Transpose(n.DepthToSpace(n.Transpose(x, perm=swap), blocksize=2), perm=swap)


CASES = {
    "dilated through the batch": dilated_through_the_batch,
    "uneven pads": lambda n, x: n.conv(x, "c", strides=[2, 1], pads=[0, 1, 2, 0], dilations=[1, 2]),
    "same upper": lambda n, x: n.conv(x, "c", strides=[2, 3], auto_pad="SAME_UPPER"),
    "same lower": lambda n, x: n.conv(x, "c", kernel=(3, 4), strides=[2, 1], auto_pad="SAME_LOWER"),
    "grouped": lambda n, x: n.conv(x, "c", read=2, group=2),
    "ceil pool": lambda n, x: n.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "pool at stride 1": lambda n, x: n.AveragePool(x, kernel_shape=[2, 3]),
    "deconv": transposed(pads=[1, 0, 1, 0], output_padding=[1, 0]),
    "deconv same upper": transposed(auto_pad="SAME_UPPER"),
    "deconv same lower": transposed(auto_pad="SAME_LOWER"),
    "nearest": resized([2.0, 1.5], coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    "nearest by default": resized([0.5, 1.5]),
    "nearest ceil": resized([2.0, 0.5], nearest_mode="ceil"),
    "linear": resized([2.0, 2.0], mode="linear"),
    "corners": resized(sizes=[13, 7], mode="linear", coordinate_transformation_mode="align_corners"),
    "cubic": resized([2.0, 1.0], mode="cubic"),
    "antialiased": resized([0.5, 0.25], mode="linear", antialias=1),
    "reflect": lambda n, x: n.Pad(x, [0, 0, 2, 0, 0, 0, 1, 3], mode="reflect"),
    "pad and crop": lambda n, x: n.Pad(x, [2, 1], "", [-1], mode="edge"),
    "margins": lambda n, x: n.Slice(x, [1, 2], [-2, END], [2, -1]),
    "strided slice": lambda n, x: n.Slice(x, [1], [10], [3], [3]),
    "spatial split": lambda n, x: n.Split(x, [5, 7], axis=3, outputs=2)[1],
    "gather": lambda n, x: n.Gather(x, [2, 4, 6], axis=2),
    "focus": focus,
    "depth to space": lambda n, x: n.DepthToSpace(x, blocksize=2),
    "space to depth": lambda n, x: n.SpaceToDepth(x, blocksize=2),
    "shuffle spelled out": regrouped([1, 1, 2, 2, H, W], [0, 1, 4, 2, 5, 3], [1, 1, 2 * H, 2 * W]),
    "unshuffle spelled out": regrouped([1, 4, H // 2, 2, W // 2, 2], [0, 1, 3, 5, 2, 4], [1, 16, H // 2, W // 2]),
    "channel shuffle": regrouped([1, 2, 2, H, W], [0, 2, 1, 3, 4], [1, 4, H, W]),
    "channel pool": lambda n, x: n.Squeeze(n.AveragePool(n.Unsqueeze(x, [1]), kernel_shape=[3, 1, 1]), [1]),
    "channel pad": lambda n, x: n.Pad(x, [0, 1, 0, 0, 0, 2, 0, 0]),
    "channels last": channels_last,
    "tokens": tokens,
    "swapped axes": swapped_axes,
    "rows as batch": rows_as_batch,
    "tiled": tiled,
    "wrapped": wrapped,
    "spatial gate": lambda n, x: n.Mul(x, n.conv(n.ReduceMax(x, [1]), "gate", 1, 1, pads=[1] * 4)),
    "height pooled away": lambda n, x: n.Unsqueeze(n.conv(n.ReduceMean(x, [2], keepdims=0), "c", kernel=(3,)), [2]),
    "roll": lambda n, x: n.Concat(n.Slice(x, [3], [END], [3]), n.Slice(x, [0], [3], [3]), axis=3),
    "row MLP": lambda n, x: n.MatMul(x, n.weight(W, W)),
    "softmax along rows": lambda n, x: n.Softmax(n.Mul(x, 0.01), axis=3),
    "mean of cells": lambda n, x: n.ReduceMean(n.Reshape(x, [1, 4, H // 2, 2, W]), [3], keepdims=0),
    "overlap-add": lambda n, x: n.Col2Im(n.Reshape(x, [1, 4, H * W]), [H + 1, W + 1], [2, 2]),
    "einsum": lambda n, x: n.Einsum(x, n.weight(5, 4), equation="bchw,dc->bdhw"),
}


@pytest.mark.parametrize("case", CASES)
def test_sizes_and_pixels_read(case, tmp_path):
    pytest.importorskip("onnx", "1.24")  # in 1.18 the runtime pads SAME wrongly, and resizes very slowly
    net = Net(1, 4, H, W)
    net.Mul(CASES[case](net, net.conv(net.x, "first", kernel=(1, 1))), 2.0)
    analysis = net.analyze(tmp_path)
    last = analysis.trace.layers[-1]
    shape, changed = net.reads((1, 4, H, W), (2, 3))
    assert (1, last.channels, *last.size) == shape
    for unit in np.ndindex(*last.size):
        read = [np.flatnonzero(axis[(slice(None), 0, slice(None), *unit)].any(1)) for axis in changed]
        box = tuple((axis.min(), axis.max()) for axis in read) if len(read[0]) else None
        assert (analysis.locate(last.name, unit).box or None) == box, unit


MIXING = {
    "flip": lambda n, x: n.Slice(x, [-1], [-END], [3], [-1]),
    "side by side": lambda n, x: n.Concat(x, n.Relu(x), axis=2),
    "picked rows": lambda n, x: n.Gather(x, [3, 0, 1], axis=2),
    "groups of rows": lambda n, x: n.GroupNormalization(
        n.Reshape(n.Transpose(x, perm=[0, 2, 3, 1]), [8, 8, 4]), n.weight(8), n.weight(8), num_groups=2
    ),
    "its own transpose": lambda n, x: n.Add(x, n.Transpose(x, perm=[0, 1, 3, 2])),
    "misread as channels": lambda n, x: n.conv(n.Reshape(x, [1, 16, 2, 8]), "c", read=16, kernel=(1, 1)),
    "misread as rows": lambda n, x: n.conv(n.Reshape(x, [1, 4, 4, 16]), "c"),
    "grid sampling": lambda n, x: n.GridSample(x, n.weight(1, 8, 8, 2)),
    "repeated": lambda n, x: n.Tile(x, [1, 1, 2, 1]),
    "antialiased from the corner": resized(
        [0.5, 0.5], mode="linear", antialias=1, coordinate_transformation_mode="asymmetric"
    ),
    "computed kernel": lambda n, x: n.Conv(x, n.MaxPool(x, kernel_shape=[6, 6])),
    "rows times columns": lambda n, x: n.MatMul(x, x),
    "another domain": lambda n, x: n.Relu(x, domain="mine"),
}


@pytest.mark.parametrize("case", MIXING)
def test_what_mixes_positions_otherwise_is_unknown(case, tmp_path):
    net = Net(1, 4, 8, 8)
    net.Relu(MIXING[case](net, net.conv(net.x, "first", pads=[1] * 4)))
    analysis = net.analyze(tmp_path)
    assert sum(kind in ("unknown", "opaque", "warp") for kind in kinds(analysis)) == 1
    assert {"unknown-layer", "unknown-reach"} & set(analysis.findings["code"])
    assert analysis.field("first") == (3, 3)
    last = analysis.trace.layers[-1]
    assert analysis.trace.fields.get(last.name) is None
    if last.size:
        assert (last.channels, *last.size) == net.run(np.ones((1, 4, 8, 8))).shape[1:]
    else:
        assert (analysis.trace.params, analysis.trace.macs) == (None, None)
