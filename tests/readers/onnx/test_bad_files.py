"""Damaged and hostile files get one clear error, quickly, and weights are never held in memory."""

import random
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper

import rfreport
from rfreport.readers.onnx.walk import HANDLERS
from rfreport.readers.onnx.wire import load
from tests.readers.onnx.graphs import Net, kinds
from tests.readers.onnx.test_against_runtime import CASES, MIXING, H, W

OPS = sorted(HANDLERS)
ODD_NUMBERS = (0, -1, 1, 2, -7, 5, 2**31, 2**62, -(2**63))


def sample(case):
    net = Net(1, 4, H, W)
    net.Relu((CASES | MIXING)[case](net, net.conv(net.x, "first", kernel=(1, 1))))
    return net.model()


def mutated(model, draw):
    """The model's bytes, with one number, name, op or byte changed."""
    graph, choice = model.graph, draw.randrange(8)
    node, tensor = draw.choice(graph.node), draw.choice(graph.initializer)
    if choice == 0 and node.attribute:
        attribute = draw.choice(node.attribute)
        attribute.i = draw.choice(ODD_NUMBERS)
        attribute.ints[:] = draw.choices(ODD_NUMBERS, k=len(attribute.ints) + draw.choice((0, 0, 0, 1, -1)))
    elif choice == 1:
        tensor.dims[:] = draw.choices(ODD_NUMBERS, k=len(tensor.dims) + draw.choice((0, 0, 1)))
    elif choice == 2 and tensor.data_type == onnx.TensorProto.INT64:
        tensor.raw_data = np.array(draw.choices(ODD_NUMBERS, k=len(tensor.raw_data) // 8), np.int64).tobytes()
    elif choice == 3:
        node.op_type = draw.choice(OPS)
    elif choice == 4:
        node.input[draw.randrange(len(node.input))] = draw.choice(["", "x", tensor.name, node.output[0]])
    elif choice == 5:
        draw.choice(graph.input[0].type.tensor_type.shape.dim).dim_value = draw.choice(ODD_NUMBERS)
    data = bytearray(model.SerializeToString())
    if choice > 5:
        data[draw.randrange(len(data))] = draw.randrange(256)
    return data


def outcome(seed, path):
    draw = random.Random(seed)
    path.write_bytes(mutated(sample(draw.choice(sorted(CASES | MIXING))), draw))
    try:
        return "read" if len(rfreport.analyze(path).layers) else "empty"
    except rfreport.InputError as error:
        return "refused" if path.name in str(error) else str(error)


def test_mutated_files_are_read_or_refused(tmp_path):
    assert {outcome(seed, tmp_path / "net.onnx") for seed in range(600)} == {"read", "refused"}


def test_a_file_cut_short_anywhere_is_refused(tmp_path):
    data, path = sample("focus").SerializeToString(), tmp_path / "net.onnx"
    for length in range(1, len(data), 3):
        path.write_bytes(data[:length])
        with pytest.raises(rfreport.InputError, match="again"):
            rfreport.analyze(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html><html></html>", "not an ONNX model"),
        (b"PK\x03\x04" + bytes(100_000), "not an ONNX model"),
        (bytes(100_000), "not an ONNX model"),
    ],
    ids=["empty", "pointer", "page", "archive", "zeros"],
)
def test_other_files_are_refused(content, cause, cli, tmp_path):
    (tmp_path / "net.onnx").write_bytes(content)
    result = cli("show", tmp_path / "net.onnx")
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_huge_constants_are_never_made(tmp_path):
    net = Net(1, 4, 8, 8)
    doubled = net.ConstantOfShape([4])
    for _ in range(50):
        doubled = net.Concat(doubled, doubled, axis=0)
    net.Range(0, 2**40, 1)
    net.Tile(net.Expand([1], [2**20, 2**20]), [2**10, 2**10])
    net.Pad(net.conv(net.x, "c"), net.ConstantOfShape([2**40]))
    assert kinds(net.analyze(tmp_path)) == ["conv", "unknown"]


def test_a_setting_that_claims_a_huge_shape_is_unknown(tmp_path):
    net = Net(1, 4, 8, 8)
    net.Slice(net.x, [1], [4], [2])
    net.stored[0].dims[:] = [2**31]
    assert kinds(net.analyze(tmp_path)) == ["unknown"]


def test_functions_that_multiply_are_refused(tmp_path):
    net = Net(1, 4, 8, 8)
    net.F30(net.x, domain="mine")
    model = net.model()
    for depth in range(31):
        op, domain = (f"F{depth - 1}", "mine") if depth else ("Relu", "")
        body = [helper.make_node(op, [read], [made], domain=domain) for read, made in ("ab", "bc")]
        model.functions.append(helper.make_function("mine", f"F{depth}", ["a"], ["c"], body, model.opset_import))
    onnx.save(model, tmp_path / "net.onnx")
    with pytest.raises(rfreport.InputError, match="limit"):
        rfreport.analyze(tmp_path / "net.onnx")


def test_weights_inside_the_file_are_stepped_over(tmp_path):
    net = Net(1, 512, 8, 8)
    kernel = onnx.numpy_helper.from_array(np.ones((512, 512, 3, 3), "f"))
    net.Conv(net.conv(net.x, "stored", 512, 512), net.Constant(value=kernel))
    path = net.save(tmp_path)
    tracemalloc.start()
    model = load(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert max(peak, model.ByteSize()) < path.stat().st_size / 100
    assert rfreport.analyze(path).trace.params == 2 * 512 * 512 * 9
