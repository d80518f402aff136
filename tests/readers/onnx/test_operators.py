"""The table of ops agrees with ONNX's own definitions, and what it does not account for is unknown."""

from collections import defaultdict

import numpy as np
import onnx
import pytest

from rfreport.readers.onnx import operators
from rfreport.readers.onnx.evaluation import ARITHMETIC, CONVERSIONS, MOVES
from rfreport.readers.onnx.fused import FUSIONS
from rfreport.readers.onnx.operators import AUDITED_OPSET, RUNTIME, STANDARD, STRAYS
from rfreport.readers.onnx.sampling import BY_COMPUTED_INDICES
from rfreport.readers.onnx.walk import HANDLERS
from tests.readers.onnx.graphs import Net, kinds

SCHEMAS = defaultdict(list)
for schema in onnx.defs.get_all_schemas_with_history():
    if not schema.domain and schema.since_version <= AUDITED_OPSET:
        SCHEMAS[schema.name].append(schema)


def assert_accounts_for(operator, schemas):
    """The table has exactly the attributes of an op's versions, each in one role, and as many inputs."""
    listed = [*operator.modelled.split(), *operator.harmless.split(), *operator.only]
    listed += [name for name in operator.unknown.split() if name not in operator.inputs.split()]
    assert sorted(listed) == sorted({name for schema in schemas for name in schema.attributes})
    repeats = any(it.option.name == "Variadic" for schema in schemas for it in schema.inputs)
    assert ("..." in operator.inputs) == repeats
    if not repeats:
        assert len(operator.inputs.split()) == max(len(schema.inputs) for schema in schemas)


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < AUDITED_OPSET, reason="this onnx lacks the later versions")
def test_the_table_has_every_attribute_and_input_of_every_version():
    for op, operator in STANDARD.items():
        try:
            assert_accounts_for(operator, SCHEMAS[op])
        except AssertionError as error:
            raise AssertionError(op) from error


def test_the_table_has_exactly_the_ops_that_are_read():
    read = {*HANDLERS, *BY_COMPUTED_INDICES, *ARITHMETIC, *CONVERSIONS, *MOVES, *FUSIONS, "Constant", "If"}
    tables = (STANDARD, STRAYS, RUNTIME)
    assert {operator.same_as or op for table in tables for op, operator in table.items()} == read


def reason(analysis):
    (message,) = analysis.findings.query("code == 'unknown-layer'")["message"]
    return message


def attention(*more, **attributes):
    def add(net, x):
        tokens = net.Transpose(net.Reshape(x, [1, 4, 36]), perm=[0, 2, 1])
        return net.Attention(tokens, tokens, tokens, *more, **{"q_num_heads": 2, "kv_num_heads": 2} | attributes)

    return add


NOT_ACCOUNTED_FOR = {
    "`skew`": lambda n, x: n.conv(x, "c", skew=1),
    "`axis`": lambda n, x: n.Relu(x, axis=2),
    "`channels_last`": lambda n, x: n.GlobalAveragePool(x, channels_last=1),
    "auto_pad: FULL": lambda n, x: n.conv(x, "c", auto_pad="FULL"),
    "mode: symmetric": lambda n, x: n.Pad(x, [0, 0, 1, 1] * 2, mode="symmetric"),
    "mode: RDC": lambda n, x: n.DepthToSpace(x, blocksize=2, mode="RDC"),
    "`paddings`": lambda n, x: n.Pad(x, paddings=[0, 0, 1, 1] * 2),
    "more inputs": lambda n, x: n.MaxPool(x, [2, 2], kernel_shape=[2, 2]),
    "kernel_shape": lambda n, x: n.Conv(x, n.weight(4, 4, 3, 3), kernel_shape=[1, 1]),
    "`past_key`": attention("", np.ones((1, 2, 3, 2)), np.ones((1, 2, 3, 2))),
    "activation: Swirl": lambda n, x: n.FusedConv(x, n.weight(4, 4, 1, 1), activation="Swirl", domain="com.microsoft"),
    "its op is Pad": lambda n, x: n.Pad(x, [0, 0, 1, 1] * 2, domain="com.microsoft"),
    "scales are computed": lambda n, x: n.QLinearSigmoid(x, n.ReduceMax(x), "", 1.0, domain="com.microsoft"),
    "one kind of processor": lambda n, x: n.ReorderInput(x, domain="com.microsoft.nchwc"),
    "cubic_coeff_a": lambda n, x: n.Resize(x, "", [1.0, 1, 2, 2], mode="cubic", cubic_coeff_a=0.0),
    "only one of its operands": lambda n, x: n.Einsum(x, n.weight(5), equation="bchw,d->bdhw"),
    "made for a length of 5": lambda n, x: n.Split(x, [2, 3], axis=2, outputs=2)[0],
}


@pytest.mark.parametrize("words", NOT_ACCOUNTED_FOR)
def test_what_the_table_does_not_account_for_is_unknown(words, tmp_path):
    net = Net(1, 4, 8, 8, opset=25)
    NOT_ACCOUNTED_FOR[words](net, net.conv(net.x, "first"))
    analysis = net.analyze(tmp_path)
    assert words in reason(analysis)
    assert (analysis.field("first"), analysis.trace.macs) == ((3, 3), None)


def test_an_attribute_at_its_neutral_value_is_read(tmp_path):
    net = Net(1, 4, 8, 8, opset=25)
    attention(left_window_size=-1, is_causal=0, softcap=2.0)(net, net.conv(net.x, "first"))
    assert kinds(net.analyze(tmp_path)) == ["conv", "attention"]


def test_a_constant_from_an_op_with_a_strange_attribute_is_not_used(tmp_path):
    net = Net(1, 4, 8, 8)
    net.Pad(net.x, net.Add([0, 0, 1, 1] * 2, [0] * 8, twice=1))
    assert kinds(net.analyze(tmp_path)) == ["unknown"]


def test_an_opset_that_nobody_knows_is_unknown(tmp_path):
    net = Net(1, 4, 8, 8, opset=onnx.defs.onnx_opset_version() + AUDITED_OPSET)
    net.conv(net.x, "c")
    assert f"opset, {net.opset}, is newer" in reason(net.analyze(tmp_path))


def test_only_the_ops_that_changed_after_the_audit_are_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(operators, "AUDITED_OPSET", 18)
    net = Net(1, 4, 8, 8, opset=19)  # which gave AveragePool its dilations
    net.AveragePool(net.conv(net.x, "c"), kernel_shape=[2, 2])
    assert kinds(net.analyze(tmp_path)) == ["conv", "unknown"]


@pytest.mark.parametrize(
    "build",
    [
        lambda n, x: n.LayerNormalization(n.Transpose(x, perm=[0, 2, 3, 1]), n.weight(4), outputs=3)[1],
        lambda n, x: n.BatchNormalization(x, *[n.weight(4)] * 4, training_mode=1, outputs=3)[2],
    ],
)
def test_further_outputs_are_unknown_if_they_are_used(build, tmp_path):
    net = Net(1, 4, 8, 8)
    net.Relu(build(net, net.conv(net.x, "c")))
    assert "only its first output" in reason(net.analyze(tmp_path))
