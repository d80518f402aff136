"""Types, names, parameters and global context of imported layers."""

import numpy as np
import onnx
import pytest
from onnx import helper

import rfreport
from tests.readers.onnx.graphs import Net, kinds, rows


def attention(net, x, shape, mask=None):
    tokens = net.Reshape(net.Transpose(x, perm=[0, 2, 3, 1]), shape)
    queries, keys, values = (net.MatMul(tokens, net.weight(4, 4)) for _ in range(3))
    scores = net.Mul(net.MatMul(queries, net.Transpose(keys, perm=[0, 2, 1])), 0.5)
    weights = net.Softmax(scores if mask is None else net.Add(scores, mask))
    mixed = net.Reshape(net.MatMul(weights, values), [1, 4, 4, 4])
    return net.Add(x, net.Transpose(mixed, perm=[0, 3, 1, 2]), name="sum")


def test_attention_over_all_positions_is_global(tmp_path):
    net = Net(1, 4, 6, 6)
    attention(net, net.conv(net.x, "stem"), [1, 16, 4], net.weight(16, 16, name="block.bias_table"))
    analysis = net.analyze(tmp_path)
    assert kinds(analysis) == ["conv", "dense", "dense", "dense", "attention", "add"]
    assert tuple(rows(analysis).loc["sum", ["rf_h", "global_context"]]) == (3, True)
    assert (analysis.trace.params, analysis.trace.macs) == (144 + 3 * 16 + 256, 16 * (144 + 3 * 16) + 2 * 16 * 16 * 4)


def test_a_mask_that_follows_no_axis_leaves_the_field_unknown(tmp_path):
    net = Net(1, 4, 6, 6)
    attention(net, net.conv(net.x, "stem"), [1, 16, 4], np.triu(np.full((16, 16), -1e9), 1))
    analysis = net.analyze(tmp_path)
    assert "opaque" in kinds(analysis)
    assert analysis.trace.fields.get("sum") is None
    assert analysis.trace.macs == 16 * (144 + 3 * 16) + 2 * 16 * 16 * 4


def test_a_class_token_counts_in_the_costs(tmp_path):
    net = Net(1, 4, 8, 8)
    patches = net.Transpose(
        net.Reshape(net.conv(net.x, "embed", kernel=(4, 4), strides=[4, 4]), [1, 4, 4]), perm=[0, 2, 1]
    )
    tokens = net.Add(net.Concat(net.weight(1, 1, 4), patches, axis=1), net.weight(1, 5, 4))
    net.Gemm(net.Gather(net.MatMul(tokens, net.weight(4, 6)), 0, axis=1), net.weight(6, 2))
    trace = net.analyze(tmp_path).trace
    assert (trace.params, trace.macs) == (256 + 4 + 20 + 24 + 12, 4 * 256 + 5 * 24 + 12)


def test_a_gate_sets_global_context_and_keeps_the_local_field(tmp_path):
    net = Net(1, 4, 8, 8)
    x = net.conv(net.x, "stem")
    gate = net.Gemm(net.ReduceMean(x, [-1, -2], keepdims=0), net.weight(4, 4), net.weight(4))
    net.Mul(x, net.Reshape(net.Sigmoid(gate), [1, 4, 1, 1]), name="gated")
    for size in (8, 20):
        table = rows(net.analyze(tmp_path, size))
        assert tuple(table.loc["gated", ["out_h", "rf_h", "global_context"]]) == (size - 2, 3, True)


def test_a_convolution_across_pooled_channels(tmp_path):
    net = Net(1, 4, 8, 8)
    x = net.conv(net.x, "stem")
    gate = net.conv(net.Reshape(net.GlobalAveragePool(x), [1, 1, 4]), "eca", 1, 1, (3,), pads=[1, 1])
    net.Mul(x, net.Reshape(gate, [1, 4, 1, 1]), name="gated")
    table = rows(net.analyze(tmp_path, 12))
    assert tuple(table.loc["eca", ["params", "macs"]]) == (3, 12)
    assert tuple(table.loc["gated", ["out_w", "rf_w"]]) == (10, 3)


def test_softmax_over_the_whole_map_is_global(tmp_path):
    net = Net(1, 4, 8, 8)
    net.Softmax(net.Reshape(net.conv(net.x, "stem"), [1, 4, -1]), name="where")
    node = net.analyze(tmp_path).trace.nodes["where"]
    assert (node.local, node.global_context) == (False, True)


def test_functions_that_exporters_spell_out_are_one_row(tmp_path):
    net = Net(1, 4, 8, 8)
    x = net.conv(net.x, "stem")
    x = net.Mul(x, net.Sigmoid(x))
    x = net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 1.414)), 1.0)), 0.5)
    centred = net.Sub(x, net.ReduceMean(x, [1]))
    x = net.Div(centred, net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), [1]), 1e-5)))
    x = net.Add(net.Mul(x, net.weight(4, 1, 1)), net.weight(4, 1, 1))
    x = net.InstanceNormalization(net.Reshape(x, [0, 2, -1]), np.ones(2), np.zeros(2))
    net.Clip(net.Add(net.Mul(net.Reshape(x, [1, 4, 6, 6]), net.weight(4, 1, 1)), net.weight(4, 1, 1)), 0.0, 6.0)
    table = net.analyze(tmp_path).layers
    assert list(table["type"]) == ["conv", "silu", "gelu", "layernorm", "groupnorm", "relu6"]
    assert list(table["params"]) == [144, 0, 0, 8, 8, 0]
    assert list(table["global_context"]) == [False] * 4 + [True] * 2
    assert not table["options"].str.contains("params").any()


def test_shared_kernels_count_once_and_equal_norms_each_time(tmp_path):
    net = Net(1, 4, 8, 8)
    x, kernel, ones = (
        net.Sub(net.x, net.weight(4, 1, 1)),
        net.weight(4, 4, 3, 3, name="c.weight"),
        net.store(np.ones(4)),
    )
    for _ in range(2):
        x = net.BatchNormalization(net.Conv(x, kernel), ones, ones, ones, ones)
    table = rows(net.analyze(tmp_path))
    assert dict(table["params"]) == {"c": 144, "batchnorm": 8, "c_2": 0, "batchnorm_2": 8}
    assert "shares=c" in table.at["c_2", "options"]


def test_both_of_pytorchs_exporters_give_the_same_names(tmp_path):
    def names(older):
        net = Net(1, 4, 8, 8)
        x = net.Conv(net.x, net.weight(4, 4, 1, 1, name="onnx::Conv_7" if older else "layer1.0.conv1.weight"))
        net.Relu(net.Add(net.Relu(x), net.x))
        calls = [
            ("conv1/Conv", "layer1.0.bn1"),
            ("relu/Relu", "layer1.0.relu"),
            ("Add", ""),
            ("relu_1/Relu", "layer1.0.relu"),
        ]
        for node, (name, module) in zip(net.nodes, calls):
            node.name = f"/layer1/layer1.0/{name}" if older else "node_1"
            if not older:
                scopes = ["", "layer1", "layer1.0", *[module] * bool(module), "op_3"]
                node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(scopes))
        return list(net.analyze(tmp_path).layers["layer"])

    assert names(True) == names(False) == ["layer1.0.conv1", "layer1.0.relu", "layer1.0.add", "layer1.0.relu_2"]


@pytest.mark.parametrize("channels", [1, 3, 16])
def test_channels_last_input(channels, tmp_path):
    net = Net("batch", 10, 12, channels, producer="tf2onnx")
    x = net.Reshape(net.x, [-1, 1, 10, 12]) if channels == 1 else net.Transpose(net.x, perm=[0, 3, 1, 2])
    x = net.Conv(x, net.weight(4, channels, 3, 3), name="model/conv/Conv2D")
    x = net.Reshape(net.Transpose(x, perm=[0, 2, 3, 1]), [-1, 320], name="model/flatten/Reshape")
    net.Add(net.MatMul(x, net.weight(320, 5), name="model/dense/MatMul"), net.weight(5))
    analysis = net.analyze(tmp_path)
    assert analysis.size == (10, 12)
    assert dict(rows(analysis)["params"]) == {"conv": 36 * channels, "flatten": 0, "dense": 1605}
    assert list(net.analyze(tmp_path, 20).trace.misfits[0].layer.sources) == ["flatten"]


def test_a_signal_lifted_to_two_axes(tmp_path):
    net = Net(1, 20, 4)
    x = net.conv(net.Transpose(net.Unsqueeze(net.x, [1]), perm=[0, 3, 1, 2]), "c", kernel=(1, 5), strides=[1, 2])
    net.Squeeze(net.Transpose(x, perm=[0, 2, 3, 1]), [1])
    assert tuple(rows(net.analyze(tmp_path)).loc["c", ["out_w", "rf_w", "jump_w"]]) == (8, 5, 2)


def test_a_generator_grows_a_vector_into_a_map(tmp_path):
    net = Net(1, 10)
    x = net.Reshape(net.Gemm(net.x, net.weight(10, 64)), [1, 4, 4, 4])
    net.ConvTranspose(x, net.weight(4, 3, 2, 2), strides=[2, 2], kernel_shape=[2, 2])
    trace = net.analyze(tmp_path).trace
    assert (trace.layers[-1].size, trace.macs) == ((8, 8), 640 + 48 * 16)


def test_quantised_graphs_read_as_their_float_ones(tmp_path):
    net, scale = Net(1, 4, 8, 8), (0.1, np.uint8(0))
    first, second = (net.store(np.arange(144, dtype="u1").reshape(4, 4, 3, 3), f"{n}.weight_quantized") for n in "ab")
    x = net.QLinearConv(net.QuantizeLinear(net.x, *scale), *scale, first, *scale, *scale, np.arange(4, dtype="i4"))
    net.Conv(net.DequantizeLinear(x, *scale), net.DequantizeLinear(second, *scale))
    table = rows(net.analyze(tmp_path))
    assert table[["params", "rf_h"]].T.to_dict("list") == {"a": [148, 3], "b": [144, 5]}


def test_several_inputs_and_outputs(tmp_path):
    net = Net(1, 3, "h", "w")
    x = net.conv(net.Concat(net.x, net.input("mask", 1, 1, "h", "w"), axis=1), "stem")
    shift = net.Unsqueeze(net.Gemm(net.input("time", 1, 7), net.weight(7, 4)), [2, 3])
    fine = net.Add(x, shift, name="fine")
    coarse = net.conv(fine, "coarse", strides=[2, 2])
    analysis = rfreport.analyze(net.save(tmp_path, fine, coarse), 12)
    assert analysis.summary[["output", "out_h", "rf_h"]].to_numpy().tolist() == [[fine, 10, 3], [coarse, 4, 5]]
    assert analysis.trace.params == 144 + 28 + 144


def test_a_detectors_levels_are_flattened_and_joined(tmp_path):
    net = Net(1, 4, 10, 10)
    levels = [net.conv(net.x, f"level{stride}", strides=[stride] * 2) for stride in (1, 2)]
    net.Concat(*(net.Reshape(level, [1, 4, -1]) for level in levels), axis=2)
    trace = net.analyze(tmp_path).trace
    assert (trace.layers[-1].channels, trace.layers[-1].size, trace.macs) == (4, (1, 64 + 16), 144 * (64 + 16))


def test_weights_in_a_missing_file_or_left_out(tmp_path):
    net = Net(1, 4, 8, 8)
    net.conv(net.x, "c")
    onnx.save(net.model(), tmp_path / "a.onnx", save_as_external_data=True, location="gone", size_threshold=0)
    (tmp_path / "gone").unlink()
    net.stored.clear()
    net.input("c.weight", 4, 4, 3, 3)
    assert [rfreport.analyze(path).trace.params for path in (tmp_path / "a.onnx", net.save(tmp_path))] == [144, 144]


def test_functions_are_inlined_and_fixed_branches_taken(tmp_path):
    net = Net(1, 4, 8, 8)
    x = net.Halve(net.conv(net.x, "c"), domain="mine")
    ends = [helper.make_empty_tensor_value_info("y")]
    yes, no = (helper.make_graph([helper.make_node(op, [x], ["y"])], op, [], ends) for op in ("Relu", "Tanh"))
    net.If(np.array(False), then_branch=yes, else_branch=no)
    model = net.model()
    body = [helper.make_node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2], strides=[2, 2])]
    model.functions.append(helper.make_function("mine", "Halve", ["a"], ["b"], body, model.opset_import))
    model.opset_import.append(helper.make_opsetid("mine", 1))
    onnx.save(model, tmp_path / "a.onnx")
    assert kinds(rfreport.analyze(tmp_path / "a.onnx")) == ["conv", "maxpool", "tanh"]


def test_an_override_says_what_an_unknown_layer_is(tmp_path):
    net = Net(1, 4, 10, 10)
    x = net.conv(net.Mystery(net.conv(net.x, "a"), domain="mine", name="mystery"), "b")
    net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weight(4, 2))
    analysis = rfreport.analyze({"model": str(net.save(tmp_path)), "override": {"mystery": {"type": "identity"}}})
    assert (analysis.field("b"), analysis.trace.params) == ((5, 5), 144 + 144 + 8)


def test_an_override_of_channels_flows_downstream(tmp_path):
    net = Net(1, 4, 10, 10)
    x = net.conv(net.conv(net.x, "a"), "depthwise", read=1, group=4)
    net.conv(net.Split(x, axis=1, num_outputs=2, outputs=2)[0], "b", read=2)
    analysis = rfreport.analyze({"model": str(net.save(tmp_path)), "override": {"a": {"channels": 8}}})
    assert list(analysis.layers["params"]) == [8 * 4 * 9, 8 * 9, 0, 4 * 4 * 9]


@pytest.mark.parametrize(
    ("axes", "op", "edit"),
    [
        ([1], "ReduceMax", "operation mean → max"),
        ([1], "ReduceSum", "operation mean → sum"),
        ([2, 3], "ReduceMin", "mode avg → min"),
    ],
)
def test_a_diff_tells_one_reduction_from_another(diff, tmp_path, axes, op, edit):
    models = []
    for name in ("ReduceMean", op):
        net = Net(1, 4, 8, 8)
        (tmp_path / name).mkdir()
        models.append(net.save(tmp_path / name, net.Relu(getattr(net, name)(net.conv(net.x, "c"), axes))))
    assert [cause["text"] for cause in diff(*models)["causes"]] == [edit]
