"""Attention in ONNX files, against ONNX's reference runtime."""

import numpy as np
import onnx
import pytest

import rfreport
from tests.readers.onnx.graphs import Net, kinds

T, END = 12, 2**63 - 1
QUERY, KEY = np.indices((T, T))


def assert_agrees(net, shape, folder):
    analysis = net.analyze(folder)
    last = analysis.trace.layers[-1]
    output_shape, changed = net.reads(shape, range(2, len(shape)))
    assert (1, last.channels, *last.size) == output_shape
    for unit in np.ndindex(*last.size):
        read = [np.flatnonzero(axis[(slice(None), 0, slice(None), *unit)].any(1)) for axis in changed]
        place = analysis.locate(last.name, unit)
        assert place.box == tuple((axis.min(), axis.max()) for axis in read), unit
        assert place.pixels == np.prod([len(axis) for axis in read]), unit
    return analysis


ONE_OP = {
    "causal": ((), {"is_causal": 1}),
    "window": ((), {"left_window_size": 2, "right_window_size": 1}),
    "causal window": ((), {"left_window_size": 3, "right_window_size": 5, "is_causal": 1}),
    "false": ((QUERY // 4 == KEY // 4,), {}),
    "added": ((np.where((QUERY - KEY) % 3, -np.inf, 0),), {}),
    "causal chunks": ((QUERY // 6 == KEY // 6,), {"is_causal": 1}),
    "shared keys": ((), {"kv_num_heads": 1, "is_causal": 1}),
}


@pytest.mark.parametrize("case", ONE_OP)
def test_the_attention_op(case, tmp_path):
    if onnx.defs.onnx_opset_version() < 25:
        pytest.skip("this version of onnx has no windows in Attention")
    net, (masks, attributes) = Net(1, 4, T, opset=25), ONE_OP[case]
    attributes = {"q_num_heads": 2, "kv_num_heads": 2, "scale": 0.01} | attributes
    tokens = net.Transpose(net.conv(net.x, "first", kernel=(1,)), perm=[0, 2, 1])
    keys = net.MatMul(tokens, net.weight(4, 2 * attributes["kv_num_heads"]))
    net.Transpose(net.Attention(tokens, keys, keys, *masks, **attributes), perm=[0, 2, 1])
    analysis = assert_agrees(net, (1, 4, T), tmp_path)
    assert analysis.layers["macs"].iloc[-1] == 2 * T * T * 4


def rolled(net, x, shift):
    for axis in (2, 3):
        x = net.Concat(net.Slice(x, [-shift], [END], [axis]), net.Slice(x, [0], [-shift], [axis]), axis=axis)
    return x


def shifted_windows(side, make_mask):
    """Windows of 4, shifted by 1. `make_mask` gets a label for each pixel of each window."""
    net, count = Net(1, 4, side, side), side // 4
    wrapped = np.arange(side) == side - 1
    labels = (2 * wrapped[:, None] + wrapped).reshape(count, 4, count, 4).swapaxes(1, 2).reshape(-1, 16, 1)
    x = rolled(net, net.conv(net.x, "first", kernel=(1, 1)), -1)
    tokens = net.Reshape(net.Transpose(net.Reshape(x, [4, count, 4, count, 4]), perm=[1, 3, 2, 4, 0]), [-1, 16, 4])
    scores = net.Mul(net.MatMul(tokens, net.Transpose(tokens, perm=[0, 2, 1])), 1e-3)
    mixed = net.MatMul(net.Softmax(net.Add(scores, make_mask(net, labels))), tokens)
    x = net.Transpose(net.Reshape(mixed, [count, count, 4, 4, 4]), perm=[4, 0, 2, 1, 3])
    net.conv(rolled(net, net.Reshape(x, [1, 4, side, side]), 1), "last", kernel=(1, 1))
    return net


def stored(net, labels):
    return net.store(np.where(labels == labels.swapaxes(1, 2), 0.0, -100.0))


def computed(net, labels):
    return net.Where(net.Equal(labels, labels.swapaxes(1, 2)), 0.0, -100.0)


def test_shifted_windows(tmp_path):
    analysis = assert_agrees(shifted_windows(8, stored), (1, 4, 8, 8), tmp_path)
    assert kinds(analysis) == ["conv", "attention", "conv"]


@pytest.mark.parametrize("make_mask", [stored, computed])
def test_a_large_mask_is_read_and_is_no_parameter(make_mask, tmp_path):
    analysis = shifted_windows(72, make_mask).analyze(tmp_path)
    assert analysis.locate("last", (0, 70)).box == ((0, 0), (69, 71))
    assert analysis.trace.params == 32


def test_patches_that_are_gathered_by_tables_keep_their_positions(tmp_path):
    net = Net(1, 4, 4, 6)
    x = net.conv(net.x, "first", kernel=(1, 1))
    x = net.Gather(net.Gather(x, np.arange(4).reshape(2, 2).T, axis=2), np.arange(6).reshape(3, 2).T, axis=4)
    tokens = net.Reshape(net.Transpose(x, perm=[0, 2, 4, 3, 5, 1]), [4, 6, 4])
    scores = net.Mul(net.MatMul(tokens, net.Transpose(tokens, perm=[0, 2, 1])), 1e-3)
    columns = net.Reshape(net.Transpose(net.MatMul(net.Softmax(scores), tokens), perm=[2, 0, 1]), [1, 16, 6])
    net.Col2Im(columns, [4, 6], [2, 2], strides=[2, 2])
    assert_agrees(net, (1, 4, 4, 6), tmp_path)


def test_a_mask_in_another_file(tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(shifted_windows(8, stored).model(), path, save_as_external_data=True, location="values")
    assert rfreport.analyze(path).locate("last", (0, 6)).box == ((0, 0), (5, 7))
    (tmp_path / "values").unlink()
    analysis = rfreport.analyze(path)
    assert "opaque" in kinds(analysis)
    assert analysis.trace.fields.get("last") is None
