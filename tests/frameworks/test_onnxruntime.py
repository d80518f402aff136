"""The ONNX reader against ONNX Runtime: its ops' definitions, its results, and the files that its tools write."""

import random
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from onnxruntime.transformers.float16 import convert_float_to_float16

import rfreport
from rfreport.readers.onnx.operators import MICROSOFT, RUNTIME, STRAYS
from tests.frameworks.onnx_sampler import SAMPLERS
from tests.readers.onnx.graphs import Net, kinds
from tests.readers.onnx.test_constants import AMOUNTS, padded_by
from tests.readers.onnx.test_operators import assert_accounts_for

LEVELS = onnxruntime.GraphOptimizationLevel
REFUSALS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)
onnxruntime.set_default_logger_severity(4)


def session(model, level=LEVELS.ORT_DISABLE_ALL, saved_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(saved_as)
    options.intra_op_num_threads = 1
    model.ir_version = 10
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def runner(net):
    running = session(net.model())
    return lambda x: running.run(None, {"x": x.astype("f")})[0]


@pytest.mark.parametrize(("domain", "op"), [*((MICROSOFT, op) for op in RUNTIME), *(("", op) for op in STRAYS)])
def test_the_table_has_every_attribute_and_input_of_the_runtimes_own_ops(domain, op):
    schemas = [it for it in runtime.get_all_operator_schema() if (it.domain, it.name) == (domain, op)]
    assert {it.since_version for it in schemas} == {1}
    assert_accounts_for((RUNTIME if domain else STRAYS)[op], schemas)


@pytest.mark.parametrize("case", AMOUNTS)
def test_the_listed_amounts_are_the_runtimes(case):
    build, amount = AMOUNTS[case]
    net = Net(1, 1, 20)
    padded_by(build(net), net)
    assert runner(net)(np.ones((1, 1, 20))).shape == (1, 1, 20 + amount)


def outcome(sampler, seed, folder):
    """Compares one random graph's size, parameters and pixels read, if it runs and is understood."""
    draw = random.Random(seed)
    shape = (1, 4, *(draw.randint(6, 14) for _ in range(draw.randint(1, 2))))
    net = Net(*shape, opset=draw.choice([9, 10, 11, 13, 19, 22]), producer=draw.choice(["", "pytorch"]))
    net.run = lambda x: run(x)
    sampler(draw, net, net.conv(net.x, "first", kernel=(1,) * (len(shape) - 2)), shape)
    try:
        run = runner(net)
        result, changed = net.reads(shape, range(2, len(shape)), tolerance=1e-3)  # rounding can give a tap 1e-7
    except REFUSALS:
        return "invalid"
    if 0 in result:
        return "invalid"
    analysis = net.analyze(folder)
    last = analysis.trace.layers[-1]
    if analysis.trace.misfits or last.global_context or "pixelunshuffle" in kinds(analysis):
        return "not compared"
    assert (1, last.channels, *last.size) == result, seed
    assert analysis.trace.params == sum(np.prod(it.dims) for it in net.stored if len(it.dims) > 1), seed
    for step in range(max(last.size)):
        unit = tuple((step + 3 * axis) % length for axis, length in enumerate(last.size))
        read = [np.flatnonzero(axis[(slice(None), 0, slice(None), *unit)].any(1)) for axis in changed]
        box = tuple((axis.min(), axis.max()) for axis in read) if len(read[0]) else None
        found = analysis.locate(last.name, unit).box or None
        if last.name in analysis.trace.upper_bounds:
            assert all(ours[0] <= real[0] and real[1] <= ours[1] for ours, real in zip(found, box)), (seed, unit)
        else:
            assert found == box, (seed, unit)
    return "agrees"


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_random_graphs_agree_with_the_runtime(sampler, tmp_path):
    assert Counter(outcome(sampler, seed, tmp_path) for seed in range(200))["agrees"] >= 30


def hybrid():
    """Has what the optimiser fuses: a residual, SiLU, attention, a norm after a sum, GELU and a classifier."""
    net = Net(1, 4, 12, 12, opset=17)

    def dense(x, read, written):
        return net.Add(net.MatMul(x, net.weight(read, written)), net.weight(written))

    x = net.Relu(net.Conv(net.x, net.weight(8, 4, 3, 3), net.weight(8)))
    x = net.Relu(net.Add(net.Conv(x, net.weight(8, 8, 3, 3), net.weight(8), pads=[1] * 4), x))
    x = net.MaxPool(net.Mul(x, net.Sigmoid(x)), kernel_shape=[2, 2], strides=[2, 2])
    x = net.Transpose(net.Reshape(x, [1, 8, 25]), perm=[0, 2, 1])
    scores = net.Mul(net.MatMul(dense(x, 8, 8), net.Transpose(dense(x, 8, 8), perm=[0, 2, 1])), 0.35)
    x = net.Add(x, dense(net.MatMul(net.Softmax(scores), dense(x, 8, 8)), 8, 8))
    x = dense(net.LayerNormalization(x, net.weight(8), net.weight(8)), 8, 6)
    x = net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5)
    y = net.Relu(net.Gemm(net.ReduceMean(x, axes=[1], keepdims=0), net.weight(6, 3), net.weight(3)))
    model = net.model()
    model.ir_version = 10
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, (1, 3)))
    return model


def converted(form, folder):
    class Samples(quantization.CalibrationDataReader):
        def get_next(self):
            return next(samples, None)

    samples, path = iter([{"x": np.random.default_rng(0).random((1, 4, 12, 12), "f")}]), folder / "converted.onnx"
    if form == "float":
        return hybrid()
    if form == "float16":
        return convert_float_to_float16(hybrid(), keep_io_types=True)
    if form == "dynamic":
        quantization.quantize_dynamic(hybrid(), path, weight_type=quantization.QuantType.QUInt8)
    else:
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            hybrid(), path, Samples(), quantization.QuantFormat[form], activation_type=unsigned
        )
    return onnx.load(path)


@pytest.mark.parametrize("level", [None, LEVELS.ORT_ENABLE_BASIC, LEVELS.ORT_ENABLE_EXTENDED, LEVELS.ORT_ENABLE_ALL])
@pytest.mark.parametrize("form", ["float", "float16", "dynamic", "QDQ", "QOperator"])
def test_optimised_files_keep_their_figures(form, level, tmp_path):
    path, model = tmp_path / "net.onnx", converted(form, tmp_path)
    if level is None:
        onnx.save(model, path)
    else:
        session(model, level, path)
    analysis = rfreport.analyze(path)
    if any(node.domain.endswith("nchwc") for node in onnx.load(path).graph.node):
        assert (analysis.trace.params, analysis.trace.macs) == (None, None)
        return
    assert analysis.trace.params == sum(
        np.prod(it.dims) for it in hybrid().graph.initializer if it.dims and it.data_type == 1
    )
    costs = analysis.layers.query("type in ('conv', 'dense')")
    assert costs["macs"].sum() == 100 * (288 + 576) + 25 * (4 * 64 + 48) + 18
    assert costs["rf_h"].max() == 6
