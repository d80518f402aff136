"""Parameters count the same however they are stored, and what is not learned does not count."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import rfreport
from tests.readers.onnx.graphs import Net, kinds, rows
from tests.readers.onnx.test_layers import attention

FLOAT = onnx.TensorProto.FLOAT


def sparse(values, name):
    indices = numpy_helper.from_array(np.arange(values.size))
    return helper.make_sparse_tensor(numpy_helper.from_array(values.ravel(), name), indices, values.shape)


def in_branch(net, values):
    ends = [helper.make_empty_tensor_value_info("w")]
    branch = helper.make_graph([], "g", [], ends, [numpy_helper.from_array(values, "w")])
    return net.If(np.array(True), then_branch=branch, else_branch=branch)


STORAGE = {
    "initializer": lambda n, values: n.store(values),
    "constant node": lambda n, values: n.Constant(value=numpy_helper.from_array(values)),
    "list of floats": lambda n, values: n.Reshape(n.Constant(value_floats=values.ravel().tolist()), list(values.shape)),
    "sparse node": lambda n, values: n.Constant(sparse_value=sparse(values, "")),
    "16 bits": lambda n, values: n.Cast(values.astype("f2"), to=FLOAT),
    "cast like the input": lambda n, values: n.CastLike(values.astype("f2"), n.x),
    "8 bits": lambda n, values: n.DequantizeLinear((values * 100).astype("i1"), 0.01),
    "32 bits": lambda n, values: n.DequantizeLinear((values * 1e4).astype("i4"), 1e-4),
    "fake quantised": lambda n, values: n.DequantizeLinear(n.QuantizeLinear(values, 0.01), 0.01),
    "transposed": lambda n, values: n.Transpose(values.T),
    "in a branch": in_branch,
    "an input": lambda n, values: n.input(f"layer.w{len(n.inputs)}", *values.shape),
}


@pytest.mark.parametrize("storage", STORAGE)
def test_every_way_to_store_weights_gives_the_same_count(storage, tmp_path):
    net = Net(1, 2, 9, 9, opset=21)

    def weight(*shape):
        return STORAGE[storage](net, net.random.uniform(0.1, 1, shape).astype("f"))

    x = net.Add(net.Conv(net.x, weight(6, 2, 3, 3)), weight(1, 6, 1, 1))
    x = net.Add(net.Mul(net.Relu(x), weight(6, 1, 1)), weight(6, 7, 7))
    x = net.LayerNormalization(net.ReduceMean(x, [2, 3], keepdims=0), weight(6), weight(6))
    net.Add(net.MatMul(x, weight(6, 3)), weight(3))
    assert [count for count in net.analyze(tmp_path).layers["params"] if count] == [108 + 6, 6, 294, 12, 18 + 3]


def test_a_sparse_initializer(tmp_path):
    net = Net(1, 2, 9, 9)
    net.Conv(net.x, "thin")
    model = net.model()
    model.graph.sparse_initializer.append(sparse(np.ones((64, 2, 9, 9), "f"), "thin"))
    onnx.save(model, tmp_path / "net.onnx")
    assert rfreport.analyze(tmp_path / "net.onnx").trace.params == 64 * 2 * 81


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("/body/body.0/Constant_3_output_0", np.linspace(0, 1, 6)),
        ("/blocks.0/attn/Sqrt_output_0", 0.3),
        ("model/tf.math.multiply/Mul/y", 0.3),
        ("p2o.helper.constant.4", 6.0),
        ("fill_constant_1.tmp_0", 6.0),
        ("block.mask", np.tril(np.ones((6, 6)))),
        ("onnx::Add_12", np.triu(np.full((6, 6), -np.inf), 1)),
        ("val_7", np.indices((6, 6))[0] + 0.5),
    ],
)
def test_numbers_from_the_code_masks_and_grids_are_no_parameters(name, values, tmp_path):
    net = Net(1, 4, 8, 8)
    net.Mul(net.conv(net.x, "c"), net.store(values, name))
    assert net.analyze(tmp_path).trace.params == 144


def test_a_single_value_with_a_parameters_name_counts(tmp_path):
    net = Net(1, 4, 8, 8)
    net.Mul(net.conv(net.x, "c"), net.store([0.0], "block.gamma"))
    assert net.analyze(tmp_path).trace.params == 145


def test_a_quantised_table_is_not_taken_for_a_grid(tmp_path):
    net, coding = Net(1, 4, 8, 8), (0.1, np.uint8(0))
    table = np.arange(36, dtype="u1").reshape(6, 6)
    net.QLinearAdd(net.conv(net.x, "c"), *coding, table, *coding, *coding, domain="com.microsoft")
    assert net.analyze(tmp_path).trace.params == 144 + 36


def test_pytorchs_constant_nodes_are_no_parameters(tmp_path):
    net = Net(1, 4, 8, 8, producer="pytorch")
    net.Mul(net.conv(net.x, "c"), net.Constant(value=numpy_helper.from_array(np.linspace(0, 1, 6, dtype="f"))))
    assert net.analyze(tmp_path).trace.params == 144


def test_a_spelled_out_gelu_stays_one_row_when_its_numbers_become_initializers(tmp_path):
    net = Net(1, 4, 8, 8, producer="pytorch")
    root, one, half = (net.store(it, f"/act.1/Constant_{n}_output_0") for n, it in enumerate((1.414, 1.0, 0.5)))
    x = net.conv(net.x, "c")
    net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, root)), one)), half)
    assert kinds(net.analyze(tmp_path)) == ["conv", "gelu"]


def test_windowed_attention_counts_each_bias_once_and_no_mask(tmp_path):
    net = Net(1, 4, 6, 6)
    biases = net.random.uniform(size=15)[np.arange(8)[:, None] - np.arange(8) + 7]
    mask = np.stack([np.zeros((8, 8)), np.kron(1 - np.eye(2), np.full((4, 4), -100))])
    attention(net, net.conv(net.x, "stem"), [2, 8, 4], net.store(biases + mask, "onnx::Add_9"))
    assert net.analyze(tmp_path).layers.query("type == 'attention'")["params"].tolist() == [15]


def test_a_shared_kernel_with_a_bias_of_its_own(tmp_path):
    net = Net(1, 4, 8, 8)
    kernel, bias = net.weight(4, 4, 3, 3), net.weight(4)
    net.Conv(net.Conv(net.Conv(net.x, kernel, bias), kernel, net.weight(4)), kernel, bias)
    assert list(net.analyze(tmp_path).layers["params"]) == [148, 4, 0]


def test_equal_parameters_that_pytorch_stores_once_keep_their_names_and_counts(tmp_path):
    net = Net(1, 4, 8, 8, producer="pytorch")
    x = net.conv(net.x, "a")
    net.nodes.append(helper.make_node("Identity", ["a.weight"], ["b.weight"]))
    net.Conv(x, "b.weight")
    assert dict(rows(net.analyze(tmp_path))["params"]) == {"a": 144, "b": 144}


def test_a_mask_listed_after_the_weights_is_an_input(tmp_path):
    net = Net(1, 4, 8, 8)
    x = net.Conv(net.x, net.input("kernel", 4, 4, 1, 1))
    net.Mul(x, net.input("valid", 1, 1, 8, 8))
    analysis = net.analyze(tmp_path)
    assert (analysis.trace.params, rows(analysis).at["valid", "type"]) == (16, "input")


def test_packed_weights_count_one_each(tmp_path):
    net = Net(1, 32, 5)
    packed, scales = np.arange(8 * 16, dtype="u1").reshape(8, 1, 16), net.weight(8)
    settings = {"K": 32, "N": 8, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    net.MatMulNBits(net.Transpose(net.x, perm=[0, 2, 1]), packed, scales, "", "", net.weight(8), **settings)
    trace = net.analyze(tmp_path).trace
    assert (trace.params, trace.macs) == (32 * 8 + 8, 32 * 8 * 5)


def test_a_learned_token_that_pads_a_branch_to_the_size_of_another(tmp_path):
    net = Net(1, 8, 32)
    shorter = net.Conv(net.x, net.weight(8, 8, 2))
    net.Add(net.Concat(shorter, net.weight(1, 8, 1, name="stem.token"), axis=2), net.x)
    assert rfreport.analyze(net.save(tmp_path)).trace.params == 8 * 8 * 2 + 8
