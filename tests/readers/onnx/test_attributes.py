"""Attributes and forms that change a figure. The expected values are ONNX Runtime 1.32's, or the spec's."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import rfreport
from tests.readers.onnx.graphs import Net, kinds, rows

RUNTIME = {"domain": "com.microsoft"}
CODING = (0.1, np.uint8(0))


def last(net, folder, size=None):
    return net.analyze(folder, size).trace.layers[-1]


@pytest.mark.parametrize(
    ("length", "scale", "scaled"), [(90, 1.3, 116), (90, 0.7, 63), (100, 1.15, 115), (170, 1.3, 220)]
)
def test_a_resize_works_out_its_size_in_32_bits(length, scale, scaled, tmp_path):
    net = Net(1, 1, length)
    net.Resize(net.x, "", [1.0, 1.0, scale])
    assert last(net, tmp_path).size == (scaled,)


@pytest.mark.parametrize(("rule", "pixels"), [("pytorch_half_pixel", (0, 0)), ("half_pixel", (2, 3))])
def test_a_resize_to_one_sample(rule, pixels, tmp_path):
    net = Net(1, 1, 6)
    net.Resize(net.x, "", "", [1, 1, 1], mode="linear", coordinate_transformation_mode=rule, name="r")
    assert net.analyze(tmp_path).locate("r", (0,)).box == (pixels,)


@pytest.mark.parametrize(
    ("length", "attributes", "pooled"),
    [(11, {"ceil_mode": 1}, 4), (11, {"auto_pad": "SAME_UPPER"}, 4), (12, {"dilations": [2]}, 3), (11, {}, 3)],
)
def test_pytorchs_average_pooling_without_pads_need_not_be_adaptive(length, attributes, pooled, tmp_path):
    net = Net(1, 1, length, producer="pytorch")
    net.AveragePool(net.x, kernel_shape=[3], strides=[3], **attributes)
    node = last(net, tmp_path)
    assert (node.layer.type, node.size) == ("avgpool", (pooled,))


def test_valid_sets_the_pads_aside(tmp_path):
    net = Net(1, 1, 9)
    net.MaxPool(net.x, kernel_shape=[3], auto_pad="VALID", pads=[1, 1])
    assert last(net, tmp_path).size == (7,)


@pytest.mark.parametrize(
    "build",
    [
        lambda n: n.MaxPool(n.x, kernel_shape=[3], dilations=[2], auto_pad="SAME_UPPER"),
        lambda n: n.MaxPool(n.x, kernel_shape=[1], strides=[4], auto_pad="SAME_UPPER"),
        lambda n: n.Resize(n.x, "", [1.0, 1.0, 1.05], mode="linear", antialias=1),
        lambda n: n.ConvTranspose(n.x, n.weight(1, 1, 1), strides=[2], auto_pad="SAME_LOWER"),
    ],
)
def test_where_the_spec_and_the_runtime_disagree_it_is_unknown(build, tmp_path):
    net = Net(1, 1, 12)
    build(net)
    assert "disagree" in net.analyze(tmp_path).findings["message"].item()


@pytest.mark.parametrize(
    ("opset", "attributes", "is_global"),
    [
        (15, {}, False),
        (15, {"training_mode": 1, "outputs": 3}, True),
        (9, {}, False),
        (9, {"outputs": 5}, True),
        (6, {"is_test": 1}, False),
        (6, {}, True),
    ],
)
def test_a_batch_norm_in_training_is_global(opset, attributes, is_global, tmp_path):
    net = Net(1, 4, 8, 8, opset=opset)
    net.BatchNormalization(net.conv(net.x, "c"), *(net.weight(4) for _ in range(4)), **attributes)
    assert last(net, tmp_path).global_context == is_global


def test_the_old_broadcast_starts_at_its_axis(tmp_path):
    net = Net(1, 4, 8, 8, opset=6)
    x = net.Add(net.conv(net.x, "c"), net.weight(4), broadcast=1, axis=1)
    net.Mul(x, net.ReduceMean(x, axes=[2, 3], keepdims=0), broadcast=1, axis=0, name="gated")
    table = rows(net.analyze(tmp_path))
    assert (table.at["c", "params"], *table.loc["gated", ["channels", "out_w", "rf_w"]]) == (148, 4, 6, 3)


def test_a_merge_says_what_it_computes(tmp_path):
    net = Net(1, 4, 8, 8)
    other = net.conv(net.x, "c", pads=[1] * 4)
    net.Div(net.Max(net.Add(net.x, other), other), net.x)
    assert list(net.analyze(tmp_path).layers["options"].fillna(""))[1:] == ["", "operation=max", "operation=divide"]


def test_a_gemm_with_a_beta_of_0_has_no_bias(tmp_path):
    net = Net(1, 4, 2, 2)
    net.Gemm(net.Flatten(net.x), net.weight(16, 3), net.weight(3), beta=0.0)
    assert net.analyze(tmp_path).trace.params == 48


def test_an_axis_of_length_1_is_not_taken_for_channels(tmp_path):
    net = Net(1, 4, 8, 3)
    net.Gather(net.conv(net.x, "c"), [0, 0], axis=3)
    assert kinds(net.analyze(tmp_path)) == ["conv", "opaque"]


@pytest.mark.parametrize("indices", [[1, 1], [0, 0, 1, 1], [0, 1, 0, 1]])
def test_repeated_positions_are_not_taken_for_channels(indices, tmp_path):
    net = Net(1, 4, 8)
    net.Gather(net.conv(net.x, "c", kernel=(1,)), indices, axis=2)
    last = net.analyze(tmp_path).trace.layers[-1]
    assert (last.channels, *last.size) == np.zeros((4, 8)).take(indices, axis=1).shape


def test_a_fused_convolution_keeps_its_sum_and_activation(tmp_path):
    net = Net(1, 4, 9, 9)
    skip = net.conv(net.x, "wide", kernel=(5, 5), pads=[2] * 4)
    settings = {"pads": [1] * 4, "activation": "Clip", "activation_params": [0.0, 6.0]}
    net.FusedConv(net.x, net.weight(4, 4, 3, 3), "", skip, **settings, **RUNTIME)
    table = net.analyze(tmp_path).layers
    assert table[["type", "rf_h"]].to_numpy().tolist() == [["conv", 5], ["conv", 3], ["add", 5], ["relu6", 5]]


def test_fused_biases_and_norms_keep_their_parameters(tmp_path):
    net = Net(1, 4, 9)
    tokens = net.Transpose(net.conv(net.x, "c", kernel=(3,)), perm=[0, 2, 1])
    x = net.FastGelu(net.FusedMatMul(tokens, net.weight(6, 4), transB=1, **RUNTIME), net.weight(6), **RUNTIME)
    x = net.QuickGelu(x, alpha=1.0, **RUNTIME)
    x = net.MatMul(x, net.weight(6, 4))
    x, _, _, total = net.SkipLayerNormalization(x, tokens, *(net.weight(4) for _ in range(3)), outputs=4, **RUNTIME)
    net.Mul(x, total)
    table = net.analyze(tmp_path).layers
    assert list(table["type"]) == ["conv", "dense", "gelu", "silu", "dense", "add", "layernorm", "mul"]
    assert list(table["params"]) == [48, 30, 0, 0, 28, 0, 8, 0]


def test_quantised_ops_with_the_channels_last(tmp_path):
    net = Net(1, 11, 13, 4)
    kernel = np.arange(6 * 4 * 3 * 2, dtype="u1").reshape(6, 4, 3, 2)
    x = net.QLinearConv(net.x, *CODING, kernel, *CODING, *CODING, channels_last=1, **RUNTIME)
    x = net.NhwcMaxPool(x, kernel_shape=[3, 3], strides=[3, 3], name="pool", **RUNTIME)
    net.QLinearGlobalAveragePool(x, *CODING, *CODING, channels_last=1, **RUNTIME)
    table = net.analyze(tmp_path).layers[["channels", "out_h", "out_w"]]
    assert table.to_numpy().tolist() == [[6, 9, 12], [6, 3, 4], [6, 1, 1]]


def test_nodes_out_of_order_are_read(tmp_path):
    net = Net(1, 4, 8, 8)
    end = net.conv(net.conv(net.Cast(net.x, to=onnx.TensorProto.FLOAT), "a"), "b")
    net.nodes.reverse()
    assert rfreport.analyze(net.save(tmp_path, end)).field("b") == (5, 5)


def with_functions(net, folder, *functions):
    model = net.model()
    model.functions.extend(functions)
    model.opset_import.append(helper.make_opsetid("mine", 1))
    onnx.save(model, folder / "net.onnx")
    return rfreport.analyze(folder / "net.onnx")


def function(name, nodes, opset=19, **options):
    return helper.make_function("mine", name, ["a"], ["b"], nodes, [helper.make_opsetid("", opset)], **options)


def referring(node, **references):
    for name, target in references.items():
        node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ref_attr_name=target)
    return node


def test_a_function_keeps_its_own_opset(tmp_path):
    net = Net(1, 4, 8, 8)
    net.Spread(net.conv(net.x, "c"), domain="mine")
    # Up to opset 12 a softmax spans all from its axis on; since, that axis alone.
    old, new = (function("Spread", [helper.make_node("Softmax", ["a"], ["b"], axis=1)], opset) for opset in (11, 13))
    assert [kinds(with_functions(net, tmp_path, it))[-1] for it in (old, new)] == ["attention", "softmax"]


def test_a_functions_attributes_have_their_defaults(tmp_path):
    pool = referring(helper.make_node("MaxPool", ["a"], ["b"], kernel_shape=[1]), strides="step")
    inner = function("Inner", [pool], attribute_protos=[helper.make_attribute("step", [2])])
    call = referring(helper.make_node("Inner", ["a"], ["b"], domain="mine"), step="by")
    net = Net(1, 4, 60)
    net.Outer(net.Outer(net.Inner(net.x, domain="mine"), by=[3], domain="mine"), domain="mine")
    analysis = with_functions(net, tmp_path, inner, function("Outer", [call], attributes=["by"]))
    assert list(analysis.layers["out_w"]) == [30, 10, 5]


def test_the_weights_in_a_function_are_shared_by_its_calls(tmp_path):
    net = Net(1, 4, 8, 8)
    kernel = numpy_helper.from_array(net.random.random((4, 4, 3, 3), "f"))
    body = [helper.make_node("Constant", [], ["w"], value=kernel), helper.make_node("Conv", ["a", "w"], ["b"])]
    net.Block(net.Block(net.x, domain="mine"), domain="mine")
    assert list(with_functions(net, tmp_path, function("Block", body)).layers["params"]) == [144, 0]


def test_a_function_that_calls_itself_is_refused(tmp_path):
    net = Net(1, 4, 8, 8)
    net.Again(net.x, domain="mine")
    with pytest.raises(rfreport.InputError, match="call themselves"):
        with_functions(net, tmp_path, function("Again", [helper.make_node("Again", ["a"], ["b"], domain="mine")]))
