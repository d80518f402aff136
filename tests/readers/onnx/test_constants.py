"""Amounts that a graph works out from constants are the runtime's, or unknown."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import rfreport
from tests.readers.onnx.graphs import Net, kinds

INT64, FLOAT, FLOAT16 = onnx.TensorProto.INT64, onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
END = 2**63 - 1


def padded_by(amount, net):
    """Pads the end of a signal of 20 samples by the first value of `amount`."""
    first = net.Slice(net.Reshape(net.Cast(amount, to=INT64), [-1]), [0], [1])
    return net.Pad(net.x, net.Concat([0] * 5, first, axis=0))


def filled(net, value):
    return net.ConstantOfShape([1], value=numpy_helper.from_array(np.array([value], "f")))


# With what ONNX Runtime 1.32 gives. The float32 0.7 times 10 is 7 in 32 bits, and just under 7 in 64.
AMOUNTS = {
    "fmod": (lambda n: n.Mod([-7], [4], fmod=1), -3),
    "mod": (lambda n: n.Mod([-7], [4]), 1),
    "mod by a negative": (lambda n: n.Mod([7], [-4]), -1),
    "fmod of floats": (lambda n: n.Mod([-7.5], [4.0], fmod=1), -3),
    "division toward zero": (lambda n: n.Div([-7], [2]), -3),
    "division of the largest": (lambda n: n.Div([END], [2**61]), 3),
    "cast toward zero": (lambda n: n.Neg([2.7]), -2),
    "cast that wraps": (lambda n: n.Cast([259], to=onnx.TensorProto.UINT8), 3),
    "cast to a truth value": (lambda n: n.Cast([0.2], to=onnx.TensorProto.BOOL), 1),
    "cast like": (lambda n: n.Mul(n.CastLike([2.6], [0]), [3]), 6),
    "round to even": (lambda n: n.Round([2.5]), 2),
    "float attribute": (lambda n: n.Mul(n.Constant(value_float=0.7), [10.0]), 7),
    "floats attribute": (lambda n: n.Mul(n.Constant(value_floats=[0.7]), [10.0]), 7),
    "filled floats": (lambda n: n.Mul(filled(n, 0.7), [10.0]), 7),
    "range of floats": (lambda n: n.Mul(n.Range(0.7, 1.0, 1.0), [10.0]), 7),
    "length of a range": (lambda n: n.Shape(n.Range(10, 3, -3)), 3),
    "power of a float": (lambda n: n.Mul(n.Pow([0.7], [1]), [10.0]), 7),
    "power of a whole number": (lambda n: n.Mul(n.Pow([8], [0.5]), [3]), 6),
    "no reduction": (lambda n: n.ReduceSum([2, 3], noop_with_empty_axes=1), 2),
    "reduction": (lambda n: n.ReduceProd([2, 3]), 6),
    "clip from above": (lambda n: n.Clip([9], "", 4), 4),
    "backward from before the start": (lambda n: n.Slice([4, 5, 6], [-9], [-END], [0], [-1]), 4),
    "uneven split": (lambda n: n.Split([1, 2, 3, 4, 5], num_outputs=2, outputs=2)[1], 4),
    "dequantised": (lambda n: n.DequantizeLinear(np.array([14], "u1"), 0.5, np.uint8(4)), 5),
}


@pytest.mark.parametrize("case", AMOUNTS)
def test_amounts_are_the_runtimes(case, tmp_path):
    build, amount = AMOUNTS[case]
    net = Net(1, 1, 20)
    net.Relu(padded_by(build(net), net))
    assert net.analyze(tmp_path).trace.layers[-1].size == (20 + amount,)


OPEN = {
    "division by zero": lambda n: n.Div([3], [0]),
    "remainder of zero": lambda n: n.Mod([3], [0]),
    "cast of infinity": lambda n: n.Div([3.0], [0.0]),
    "cast out of range": lambda n: n.Cast([300.0], to=onnx.TensorProto.UINT8),
    "narrow floats": lambda n: n.Cast([3.3], to=onnx.TensorProto.FLOAT8E4M3FN),
    "rounding in 16 bits": lambda n: n.Mul(n.Cast([0.1], to=FLOAT16), n.Cast([10.0], to=FLOAT16)),
    "quantised": lambda n: n.QuantizeLinear([3.0], 0.5),
    "backward to the largest": lambda n: n.Slice([4, 5, 6], [1], [END], [0], [-1]),
}


@pytest.mark.parametrize("case", OPEN)
def test_amounts_that_cannot_be_told_are_unknown(case, tmp_path):
    net = Net(1, 1, 20)
    padded_by(OPEN[case](net), net)
    assert kinds(net.analyze(tmp_path)) == ["unknown"]


def is_odd(net):
    return net.Equal(net.Mod(net.Gather(net.Shape(net.x), 2), 2), 1)


@pytest.mark.parametrize(
    "pick",
    [lambda n: n.Where(is_odd(n), [1], [0]), lambda n: n.Gather([0, 1], n.Cast(is_odd(n), to=INT64))],
)
def test_an_amount_that_the_size_picks_holds_at_that_size_only(pick, tmp_path):
    net = Net(1, 1, "w")
    net.Relu(padded_by(pick(net), net))
    for size in (7, 8):
        trace = net.analyze(tmp_path, size).trace
        assert trace.layers[-1].size == (8,)
        assert "padding" in trace.network.single_size


def test_a_branch_that_the_size_picks_holds_at_that_size_only(tmp_path):
    def branching(length):
        net, ends = Net(1, 1, length), [helper.make_empty_tensor_value_info("y")]
        pool = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[3])
        yes, no = (helper.make_graph([it], "g", [], ends) for it in (pool, helper.make_node("Identity", ["x"], ["y"])))
        net.If(is_odd(net), then_branch=yes, else_branch=no)
        return net

    traces = [branching("w").analyze(tmp_path, size).trace for size in (9, 10)]
    assert [trace.layers[-1].size for trace in traces] == [(7,), (10,)]
    assert all("branch" in trace.network.single_size for trace in traces)
    with pytest.raises(rfreport.InputError, match="choice of a branch"):
        branching(9).analyze(tmp_path, 10)
