"""Which input is the image, and starting from a named tensor."""

import onnx
import pytest
from onnx import helper

import rfreport
from tests.readers.onnx.graphs import Net, kinds, rows


def from_tensor(path, name, **settings):
    return rfreport.analyze({"model": str(path), "input": {"name": name, **settings}})


def framed(net):
    """A signal of 400 samples, as 9 frames of 6 channels."""
    return net.conv(net.Unsqueeze(net.x, [1]), "frames", 1, 6, (80,), strides=[40])


@pytest.mark.parametrize("in_branch", [False, True])
def test_a_recurrent_state_is_not_the_signal(in_branch, tmp_path):
    net = Net(1, 400)
    state = net.input("memory", 2, 1, 1, 5)
    net.inputs.reverse()
    steps = net.Transpose(framed(net), perm=[2, 0, 1])
    before = len(net.nodes)
    y = net.LSTM(steps, net.weight(1, 20, 6), net.weight(1, 20, 5), "", "", net.Gather(state, 0), net.Gather(state, 1))
    if in_branch:
        branch = helper.make_graph(net.nodes[before:], "g", [], [helper.make_empty_tensor_value_info(y)])
        del net.nodes[before:]
        net.If(net.input("rate"), then_branch=branch, else_branch=branch)
    analysis = net.analyze(tmp_path)
    assert (analysis.size, rows(analysis).at["memory", "channels"]) == ((400,), 10)
    assert tuple(rows(analysis).loc["frames", ["out_w", "jump_w", "rf_w"]]) == (9, 40, 80)


def test_a_streaming_cache_is_not_the_signal(tmp_path):
    net = Net(1, 4, 4)
    joined = net.Concat(net.input("past", 1, 4, 8), net.x, axis=2)
    outputs = net.conv(joined, "c", kernel=(9,)), net.Slice(joined, [4], [12], [2])
    net.inputs.reverse()
    analysis = rfreport.analyze(net.save(tmp_path, *outputs))
    assert (analysis.size, analysis.trace.nodes["past"].local, analysis.trace.macs) == ((4,), False, 4 * 4 * 9 * 4)
    assert kinds(analysis) == ["input", "pad", "conv"]


@pytest.mark.parametrize("order", [1, -1])
def test_neither_an_embedding_nor_an_input_that_nothing_reads_is_the_signal(order, tmp_path):
    net = Net(1, 1, 50)
    net.input("spare", 1, 3, 64, 64)
    voice = net.conv(net.input("speaker", 1, 256, 1), "voice", 256, kernel=(1,))
    net.Add(net.conv(net.x, "c", 1, kernel=(3,)), voice)
    net.inputs = net.inputs[::order]
    assert net.analyze(tmp_path).size == (50,)


def test_a_state_that_cannot_be_told_from_a_signal_is_refused_until_the_input_is_named(tmp_path):
    net = Net(1, 400)
    x = net.MatMul(net.ReduceMean(framed(net), [2], keepdims=0), net.weight(6, 5))
    y = net.Tanh(net.Add(x, net.MatMul(net.input("hidden", 1, 1, 5), net.weight(5, 5))))
    model = net.model()
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, (1, 1, 5)))
    onnx.save(model, path := tmp_path / "net.onnx")
    with pytest.raises(rfreport.InputError, match=r"`x` and `hidden`.*--input.*name"):
        rfreport.analyze(path)
    assert from_tensor(path, "x").field("frames") == (80,)


def test_a_named_input_is_the_image(tmp_path, cli):
    net = Net(1, 4, 16, 16)
    net.Add(
        net.conv(net.x, "a", kernel=(2, 2), strides=[2, 2]),
        net.conv(net.input("depth", 1, 4, 8, 8), "b", kernel=(1, 1)),
    )
    path = net.save(tmp_path)
    assert (rfreport.analyze(path).size, from_tensor(path, "depth").size) == ((16, 16), (8, 8))
    assert "8x8" in cli("show", path, "--input", "depth").stdout


def preprocessed(step):
    net = Net(1, 10, 12, 4)
    start = step(net)
    net.conv(net.conv(start, "a"), "b", strides=[2, 2])
    return net, start


def test_an_inner_tensor_with_an_inferred_shape(tmp_path):
    net, start = preprocessed(lambda n: n.Transpose(n.CumSum(n.x, 1), perm=[0, 3, 1, 2]))
    analysis = from_tensor(net.save(tmp_path), start)
    assert (kinds(analysis), analysis.size, analysis.field("b")) == (["conv", "conv"], (10, 12), (5, 5))
    assert from_tensor(net.save(tmp_path), start, sizes=[21]).trace.layers[-1].size == (9, 9)


def test_an_inner_tensor_after_a_custom_op_needs_a_noted_shape(tmp_path):
    net, start = preprocessed(lambda n: n.Decode(n.x, domain="mine"))
    with pytest.raises(rfreport.InputError, match=f"no shape for `{start}`"):
        from_tensor(net.save(tmp_path), start)
    model = net.model()
    model.graph.value_info.append(helper.make_tensor_value_info(start, onnx.TensorProto.FLOAT, (1, 4, 9, 9)))
    onnx.save(model, tmp_path / "noted.onnx")
    assert from_tensor(tmp_path / "noted.onnx", start).trace.macs == 144 * (7 * 7 + 3 * 3)


def test_a_path_around_the_inner_tensor_is_unknown(tmp_path):
    net = Net(1, 4, 8, 8)
    start = net.conv(net.x, "a", pads=[1] * 4)
    net.Add(net.conv(start, "b", pads=[1] * 4), net.x, name="sum")
    analysis = from_tensor(net.save(tmp_path), start)
    assert analysis.field("b") == (3, 3)
    assert analysis.trace.nodes["sum"].size is None


def test_a_name_that_is_no_tensor_may_be_a_layer(tmp_path):
    net = Net(1, 4, 8, 8)
    last = net.conv(net.conv(net.x, "a"), "b")
    path = net.save(tmp_path)
    analysis = from_tensor(path, "a")
    assert (analysis.size, analysis.field("b"), list(analysis.findings["code"])) == ((6, 6), (3, 3), [])
    assert "exported at 6x6" in from_tensor(path, "a", sizes=[8]).findings["message"].item()
    with pytest.raises(rfreport.InputError, match="matches no layer"):
        from_tensor(path, "c")
    with pytest.raises(rfreport.InputError, match="no output is computed"):
        from_tensor(path, last)


@pytest.mark.parametrize("start", ["large", "c"])
def test_import_starts_from_the_input_that_is_named(cli, tmp_path, start):
    net = Net(1, 4, 8, 8)
    large = net.conv(net.input("large", 1, 4, 10, 10), "c")
    model = net.save(tmp_path, net.conv(net.Add(large, net.x) if start == "large" else large, "d"))
    result = cli("import", model, "--input", start, "-o", tmp_path / "part.yaml")
    assert result.exit_code == 0, result.output
    analysis = rfreport.analyze(tmp_path / "part.yaml")
    assert (analysis.size, rows(analysis).at["d", "rf_w"]) == {"large": ((10, 10), 5), "c": ((8, 8), 3)}[start]
