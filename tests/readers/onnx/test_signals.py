"""Spectra, recurrent layers, running sums and branches on the sample rate, against ONNX's reference runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper

import rfreport
from tests.readers.onnx.graphs import Net, kinds, rows

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def power(net, spectrum):
    """With the bins first."""
    return net.Transpose(net.ReduceSumSquare(spectrum, [-1], keepdims=0), perm=[0, 2, 1])


def stft(window, **attributes):
    return lambda net: power(net, net.STFT(net.Reshape(net.x, [1, -1, 1]), 3, window, len(window), **attributes))


def recurrent(op, direction="forward", layout=0):
    def build(net):
        count, hidden = 2 if direction == "bidirectional" else 1, 3
        steps = net.Transpose(net.conv(net.x, "c", 1, 2, (3,), strides=[3]), perm=[0, 2, 1] if layout else [2, 0, 1])
        weights = [net.weight(count, GATES[op] * hidden, length) for length in (2, hidden)]
        y = getattr(net, op)(steps, *weights, hidden_size=hidden, direction=direction, layout=layout)
        return net.Reshape(net.Transpose(y, perm=[0, 2, 3, 1] if layout else [2, 1, 3, 0]), [1, count * hidden, -1])

    return build


def framed_transform(net):
    frames = net.Gather(net.Reshape(net.x, [1, -1]), np.arange(0, 19, 3)[:, None] + np.arange(6), axis=1)
    return power(net, net.DFT(net.Unsqueeze(frames, [3]), 8, axis=2, onesided=1))


def added_up(net):
    frames = net.Reshape(net.Transpose(net.conv(net.x, "c", 1, 5, (3,), strides=[3]), perm=[2, 1, 0]), [40, 1])
    table = (np.arange(0, 16, 2)[:, None] + np.arange(5)).reshape(40, 1)
    return net.Reshape(net.ScatterND(np.zeros((19, 1)), table, frames, reduction="add"), [1, 1, 19])


def tapered_and_added_up(net):
    frames = net.Transpose(net.conv(net.x, "c", 1, 8, (3,), strides=[3]), perm=[0, 2, 1])
    frames = net.Reshape(net.Mul(frames, np.pad(np.hamming(4), 2)), [64, 1])
    table = (np.arange(0, 16, 2)[:, None] + np.arange(8)).reshape(64, 1)
    signal = net.Reshape(net.ScatterND(np.zeros((22, 1)), table, frames, reduction="add"), [1, 1, 22])
    return net.Slice(signal, [4], [18], [2])


def two_dimensional(net):
    y = net.conv(net.Unsqueeze(stft(np.hamming(8))(net), [1]), "c", 1, 2, (3, 2), strides=[2, 1])
    return net.Reshape(y, [1, 4, -1])


# What makes a map with its channels first, and how many those are.
CASES = {
    "stft": (stft(np.hamming(8)), 5),
    "both sides": (stft(np.hamming(8), onesided=0), 8),
    "padded window": (stft(np.pad(np.hamming(4), 2)), 5),
    "frames by a table": (framed_transform, 5),
    "overlap-add by a table": (added_up, 1),
    "overlap-add of short windows": (tapered_and_added_up, 1),
    "2-D convolution": (two_dimensional, 4),
    "lstm": (recurrent("LSTM"), 3),
    "gru, batch first": (recurrent("GRU", layout=1), 3),
    "running sum": (lambda net: net.CumSum(net.x, 2), 1),
    "exclusive, from the end": (lambda net: net.CumSum(net.x, -1, exclusive=1, reverse=1), 1),
}


@pytest.mark.parametrize("name", CASES)
def test_sizes_and_fields_are_the_runtimes(name, tmp_path):
    net, (build, channels) = Net(1, 1, 24), CASES[name]
    net.conv(build(net), "head", channels, 2, (1,))
    shape, (changed,) = net.reads((1, 1, 24), [2])
    analysis = net.analyze(tmp_path)
    assert "unknown" not in kinds(analysis)
    assert rows(analysis).at["head", "out_w"] == shape[2]
    for unit in (0, 2, 4):
        read = np.flatnonzero(changed[:, 0, 0, unit])
        assert analysis.locate("head", unit).box == ((read.min(), read.max()),)


@pytest.mark.parametrize(("direction", "box"), [("reverse", (6, 23)), ("bidirectional", (0, 23))])
def test_the_direction_and_the_cost_of_a_recurrent_layer(direction, box, tmp_path):
    """The reference runtime runs forward alone, so these follow the op's definition."""
    net, count = Net(1, 1, 24), 1 + (direction == "bidirectional")
    net.conv(recurrent("LSTM", direction)(net), "head", 3 * count, 2, (1,))
    analysis = net.analyze(tmp_path)
    (layer,) = analysis.layers.query("type == 'recurrent'").itertuples()
    assert (layer.params, layer.macs) == (count * 12 * (2 + 3), 8 * count * 12 * (2 + 3))
    assert analysis.locate("head", 2).box == (box,)


@pytest.mark.parametrize(("shape", "kernel"), [((1, 6, 20), (3, 5)), ((1, 20, 6), (5, 3))])
def test_features_under_a_2d_convolution_are_one_axis_or_two(shape, kernel, tmp_path):
    net = Net(*shape)
    net.conv(net.Unsqueeze(net.x, [1]), "c", 1, 2, kernel)
    as_map, as_signal = net.analyze(tmp_path), net.analyze(tmp_path, (20,))
    assert (as_map.field("c"), as_signal.field("c")) == (kernel, (5,))
    assert as_map.trace.macs == as_signal.trace.macs == net.run(np.ones(shape)).size * 15


def test_the_cost_of_a_convolution_on_bins_follows_an_override(tmp_path):
    net = Net(1, 1, 24)
    two_dimensional(net)
    edited = rows(rfreport.analyze({"model": str(net.save(tmp_path)), "override": {"c": {"kernel": 4}}})).loc["c"]
    assert (edited["params"], edited["macs"]) == (2 * 3 * 4, 2 * 3 * 4 * 2 * 3)  # at 2 bins of 3 frames


def test_sequences_of_given_lengths_are_unknown(tmp_path):
    net = Net(5, 1, 2)
    net.GRU(net.x, net.weight(1, 9, 2), net.weight(1, 9, 3), "", np.array([3], np.int32), hidden_size=3)
    assert "sequence_lens" in "".join(net.analyze(tmp_path).findings["message"])


def test_a_cell_that_is_spelled_out_has_its_state_told_from_the_signal(tmp_path):
    net = Net("batch", 64)
    frame = net.Squeeze(net.conv(net.Unsqueeze(net.x, [1]), "frames", 1, 5, (64,)), [2])
    state = net.Tanh(net.Add(frame, net.MatMul(net.input("state", 1, "batch", 5), net.weight(5, 5))))
    model = net.model(score := net.MatMul(state, net.weight(5, 1)), state)
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info(state, onnx.TensorProto.FLOAT, (1, "batch", 5)))
    onnx.save(model, tmp_path / "net.onnx")
    analysis = rfreport.analyze(tmp_path / "net.onnx")
    assert (analysis.size, list(analysis.summary["output"]), analysis.trace.macs) == ((64,), [score], 320 + 25 + 5)
    assert analysis.layers["context"].iloc[-1] == "behind"


def with_a_branch_for_each_rate(folder, kernels):
    net, branches = Net(1, 1, "samples"), []
    net.inputs.append(helper.make_tensor_value_info("rate", onnx.TensorProto.INT64, ()))
    for name, kernel in zip(("wide", "narrow"), kernels):
        y = net.conv(net.x, name, 1, 2, (kernel,))
        branches.append(helper.make_graph([net.nodes.pop()], name, [], [helper.make_empty_tensor_value_info(y)]))
    net.If(net.Equal("rate", 16000), then_branch=branches[0], else_branch=branches[1])
    return str(net.save(folder))


@pytest.mark.parametrize(("rate", "layer", "field"), [(16000, "wide", 32), (8000, "narrow", 16)])
def test_the_sample_rate_chooses_the_branch(rate, layer, field, tmp_path):
    path = with_a_branch_for_each_rate(tmp_path, (32, 16))
    with pytest.raises(rfreport.InputError, match=r"`rate`.*sample_rate: 16000"):
        rfreport.analyze(path, 64)
    analysis = rfreport.analyze({"model": path, "input": {"sample_rate": rate}}, 64)
    assert (list(analysis.layers["layer"]), analysis.field(layer)) == ([layer], (field,))


def test_the_only_branch_that_fits_needs_no_rate(tmp_path):
    assert list(rfreport.analyze(with_a_branch_for_each_rate(tmp_path, (32, 128)), 64).layers["layer"]) == ["wide"]


def test_a_map_of_positions_that_were_worked_out_one_by_one_is_not_said_to_read_everything(tmp_path):
    net = Net(1, 2, 3)
    steps = [net.Tanh(net.Gather(net.x, np.int64(step), axis=2)) for step in range(3)]
    by_step = net.Transpose(net.Reshape(net.Concat(*steps, axis=1), [1, 3, 2]), perm=[0, 2, 1])
    net.Conv(by_step, np.ones((2, 2, 1), np.float32))
    analysis = net.analyze(tmp_path)
    assert "unknown-layer" in set(analysis.findings["code"])
    assert not analysis.layers["global_context"].any()
