"""Every op that the reader accepts, and what it does with each of the op's inputs and attributes.

A node that has anything which this table does not account for is unknown. To follow a new opset, read what changed in
each op's spec, enter it here and raise `AUDITED_OPSET`; a test holds the table against `onnx.defs`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import onnx

AUDITED_OPSET = 29
MICROSOFT = "com.microsoft"  # ONNX Runtime's own ops, which all have version 1
QUANTISATION = ("scale", "zero")  # inputs that only say how values are coded
_INT, _INTS = onnx.AttributeProto.INT, onnx.AttributeProto.INTS


@dataclass(frozen=True)
class Operator:
    """Names are separated by spaces."""

    inputs: str  # in order; those after `...` repeat
    modelled: str = ""  # attributes that the handler reads
    harmless: str = ""  # attributes that change values, but no size, field or cost
    only: Mapping[str, tuple[object, ...]] = field(default_factory=dict)  # attributes understood at these values alone
    unknown: str = ""  # attributes and inputs that make the layer unknown if they are there
    same_as: str = ""  # the standard op that it computes, once its scales and zero points are taken away

    @cached_property
    def accepted(self) -> frozenset[str]:
        return frozenset([*self.modelled.split(), *self.harmless.split(), *self.only])

    @cached_property
    def _input_words(self) -> tuple[list[str], list[str]]:
        first, _, repeated = self.inputs.partition("...")
        return first.split(), repeated.split()

    def input_names(self, count: int) -> list[str]:
        """Of a node with `count` inputs; fewer if the op does not take so many."""
        first, repeated = self._input_words
        return (first + repeated * count)[:count]


def _each(ops: str, operator: Operator) -> dict[str, Operator]:
    return dict.fromkeys(ops.split(), operator)


_IN_PLACE = "consumed_inputs"  # a hint on memory, up to opset 5
_WINDOW = "kernel_shape strides dilations pads"
_AUTO_PAD = {"auto_pad": ("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")}
_RESIZE_WORDS = {
    "mode": ("nearest", "linear", "cubic"),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "coordinate_transformation_mode": (
        "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "tf_half_pixel_for_nn", "asymmetric",
        "align_corners",
    ),
}  # fmt: skip
_QUANTISED_PAIR = "a scale zero b scale zero scale zero"
_QUANTISED_ONE = "x scale zero scale zero"
_QUANTISED_CONV = "x scale zero kernel scale zero scale zero bias"
_SEQUENCE = "x kernel recurrence bias sequence_lens initial_h"
_GATES = "activations activation_alpha activation_beta clip output_sequence"
_DIRECTION = {"direction": ("forward", "reverse", "bidirectional"), "layout": (0, 1)}

STANDARD: dict[str, Operator] = {
    # Windows
    "Conv": Operator("x kernel bias", f"{_WINDOW} group", only=_AUTO_PAD),
    "ConvTranspose": Operator("x kernel bias", f"{_WINDOW} group output_padding output_shape", only=_AUTO_PAD),
    "MaxPool": Operator("x", f"{_WINDOW} ceil_mode", "storage_order", _AUTO_PAD),
    "AveragePool": Operator("x", f"{_WINDOW} ceil_mode", "count_include_pad", _AUTO_PAD),
    "LpPool": Operator("x", f"{_WINDOW} ceil_mode", "p", _AUTO_PAD),
    # Resizing. Opset 1 has spellings of its own, which no runtime reads.
    "Resize": Operator(
        "x roi scales sizes",  # `roi` serves `tf_crop_and_resize` alone, as does `extrapolation_value`
        "axes antialias keep_aspect_ratio_policy cubic_coeff_a",
        "exclude_outside extrapolation_value",
        _RESIZE_WORDS,
    ),
    "Upsample": Operator(
        "x scales", "scales", only={"mode": ("nearest", "linear", "bilinear")}, unknown="height_scale width_scale"
    ),
    "Pad": Operator(
        "x pads value axes", "pads", "value", {"mode": ("constant", "reflect", "edge", "wrap")}, "paddings"
    ),
    **_each("DepthToSpace SpaceToDepth", Operator("x", "blocksize", only={"mode": ("DCR", "CRD")})),
    # Views
    "Identity": Operator("x"),
    "Cast": Operator("x", "to", "saturate round_mode"),
    "CastLike": Operator("x like", harmless="saturate round_mode"),
    "Dropout": Operator("x ratio training_mode", harmless=f"ratio seed is_test {_IN_PLACE}"),
    "Reshape": Operator("x shape", "shape allowzero", _IN_PLACE),
    "Flatten": Operator("x", "axis"),
    **_each("Squeeze Unsqueeze", Operator("x axes", "axes")),
    "Transpose": Operator("x", "perm"),
    "Expand": Operator("x shape"),
    "Tile": Operator("x repeats axis", unknown="axis"),
    "Slice": Operator("x starts ends axes steps", "starts ends axes"),
    "Split": Operator("x split", "axis split num_outputs"),
    "Gather": Operator("x indices", "axis"),
    "Concat": Operator("... x", "axis"),
    "ScatterND": Operator("x indices updates", only={"reduction": ("none", "add")}),
    # Places that values give
    "DeformConv": Operator("x kernel offsets bias mask", f"{_WINDOW} group", "offset_group"),
    "GridSample": Operator("x grid", harmless="align_corners mode padding_mode"),
    "AffineGrid": Operator("matrix size", harmless="align_corners"),
    "MaxUnpool": Operator("x indices output_shape", "kernel_shape strides pads"),
    "TopK": Operator("x k", "axis k", "largest sorted"),
    "Trilu": Operator("x k", "upper"),
    "Col2Im": Operator("x image_shape block_shape", "dilations pads strides"),
    "GatherElements": Operator("x indices", "axis"),
    "GatherND": Operator("x indices", "batch_dims"),
    "ScatterElements": Operator("x indices updates", "axis", "reduction"),
    # Constants
    "Constant": Operator(
        "", "value sparse_value value_float value_floats value_int value_ints", unknown="value_string value_strings"
    ),
    "ConstantOfShape": Operator("shape", "value"),
    "Range": Operator("start limit delta", harmless="stash_type"),  # for 16-bit floats, whose ranges are not folded
    "Shape": Operator("x", "start end"),
    "Size": Operator("x"),
    "RandomNormalLike": Operator("x", harmless="dtype mean scale seed"),
    "RandomUniformLike": Operator("x", harmless="dtype high low seed"),
    "If": Operator("condition", "then_branch else_branch"),
    # Functions of one value
    **_each(
        "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cos Cosh Erf Expm1 HardSwish IsNaN Log1p Mish Not Round Sign Sin "
        "Sinh Softplus Softsign Tan",
        Operator("x"),
    ),
    **_each("Abs Ceil Exp Floor Log Neg Reciprocal Relu Sigmoid Sqrt Tanh", Operator("x", harmless=_IN_PLACE)),
    **_each("Celu Swish ThresholdedRelu", Operator("x", harmless="alpha")),
    **_each("Elu LeakyRelu", Operator("x", harmless=f"alpha {_IN_PLACE}")),
    "Selu": Operator("x", harmless=f"alpha gamma {_IN_PLACE}"),
    "HardSigmoid": Operator("x", harmless=f"alpha beta {_IN_PLACE}"),
    "Gelu": Operator("x", harmless="approximate"),
    "Shrink": Operator("x", harmless="bias lambd"),
    "IsInf": Operator("x", harmless="detect_negative detect_positive"),
    "Clip": Operator("x min max", "min max", _IN_PLACE),
    "PRelu": Operator("x slopes", harmless=_IN_PLACE),
    # Merges. Up to opset 6, `broadcast` allows what later opsets always allow, and `axis` says where.
    **_each("Add Sub Mul Div", Operator("a b", "axis", f"broadcast {_IN_PLACE}")),
    **_each("Pow Equal Less Greater And Or Xor", Operator("a b", "axis", "broadcast")),
    **_each("LessOrEqual GreaterOrEqual", Operator("a b")),
    **_each("Sum Mean Max Min", Operator("... x", harmless=_IN_PLACE)),
    "Mod": Operator("a b", only={"fmod": (0, 1)}),
    "Where": Operator("condition a b"),
    # Reductions and norms
    **_each(
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
        "ReduceSumSquare",
        Operator("x axes", "axes keepdims noop_with_empty_axes"),
    ),
    **_each("ArgMax ArgMin", Operator("x", "axis keepdims", "select_last_index")),
    **_each("GlobalAveragePool GlobalMaxPool", Operator("x")),
    "GlobalLpPool": Operator("x", harmless="p"),
    **_each("Softmax LogSoftmax Hardmax", Operator("x", "axis")),
    "LpNormalization": Operator("x", "axis", "p"),
    "LRN": Operator("x", harmless="size alpha beta bias"),  # its window is on the channels
    "BatchNormalization": Operator(
        "x gain bias mean variance", "training_mode is_test spatial", f"epsilon momentum {_IN_PLACE}"
    ),
    "InstanceNormalization": Operator("x gain bias", harmless=f"epsilon {_IN_PLACE}"),
    "GroupNormalization": Operator("x gain bias", "num_groups", "epsilon stash_type"),
    "LayerNormalization": Operator("x gain bias", "axis", "epsilon stash_type"),
    "RMSNormalization": Operator("x gain", "axis", "epsilon stash_type"),
    # Products
    "MatMul": Operator("a b"),
    "Gemm": Operator("a b bias", "transA transB beta", "alpha broadcast"),
    "Einsum": Operator("... x", "equation"),
    "Attention": Operator(
        "queries keys values attn_mask past_key past_value nonpad_kv_seqlen",
        "q_num_heads kv_num_heads is_causal left_window_size right_window_size",
        "scale softcap softmax_precision qk_matmul_output_mode",
        {},
        "past_key past_value nonpad_kv_seqlen",
    ),
    # Signals
    "STFT": Operator("x frame_step window frame_length", "onesided"),
    "DFT": Operator("x dft_length axis", "axis inverse onesided"),
    **_each("CumSum CumProd", Operator("x axis", "exclusive reverse")),
    "LSTM": Operator(f"{_SEQUENCE} initial_c peepholes", "hidden_size", f"{_GATES} input_forget", _DIRECTION),
    "GRU": Operator(_SEQUENCE, "hidden_size", f"{_GATES} linear_before_reset", _DIRECTION),
    "RNN": Operator(_SEQUENCE, "hidden_size", _GATES, _DIRECTION),
    # Quantised
    "QuantizeLinear": Operator("x step offset", harmless="axis block_size output_dtype precision saturate"),
    "DequantizeLinear": Operator("x step offset", harmless="axis block_size output_dtype"),
    "DynamicQuantizeLinear": Operator("x"),
    "QLinearConv": Operator(_QUANTISED_CONV, f"{_WINDOW} group", only=_AUTO_PAD, same_as="Conv"),
    "ConvInteger": Operator("x kernel zero zero", f"{_WINDOW} group", only=_AUTO_PAD, same_as="Conv"),
    "QLinearMatMul": Operator(_QUANTISED_PAIR, same_as="MatMul"),
    "MatMulInteger": Operator("a b zero zero", same_as="MatMul"),
}
# ONNX Runtime puts this one in the standard domain, where it does not belong.
STRAYS = {"SimplifiedLayerNormalization": Operator("x gain", "axis", "epsilon stash_type", same_as="RMSNormalization")}

_ACTIVATION = {"activation": ("Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Clip", "Elu", "Selu",
                              "Softplus", "Softsign", "ThresholdedRelu")}  # fmt: skip
RUNTIME: dict[str, Operator] = {
    # Several ops in one, which `fused` takes apart
    "FusedConv": Operator("x kernel bias sum", f"{_WINDOW} group activation_params", only=_AUTO_PAD | _ACTIVATION),
    "FusedGemm": Operator(
        "a b bias", "transA transB beta", "alpha activation_alpha activation_beta activation_gamma", _ACTIVATION
    ),
    **_each("BiasGelu FastGelu", Operator("x bias")),
    "SkipLayerNormalization": Operator("x skip gain shift bias", harmless="epsilon"),
    "SkipSimplifiedLayerNormalization": Operator("x skip gain bias", harmless="epsilon"),
    # Standard ops in another form
    "Gelu": Operator("x", same_as="Gelu"),
    "QuickGelu": Operator("x", "alpha"),
    "FusedMatMul": Operator("a b", "transA transB transBatchA transBatchB", "alpha", same_as="MatMul"),
    "TransposeMatMul": Operator("a b", "transA transB", "alpha", same_as="MatMul"),
    "NhwcMaxPool": Operator("x", f"{_WINDOW} ceil_mode", only=_AUTO_PAD, same_as="MaxPool"),
    "QuantizeLinear": Operator("x step offset", harmless="axis", same_as="QuantizeLinear"),
    "DequantizeLinear": Operator("x step offset", harmless="axis", same_as="DequantizeLinear"),
    "QLinearConv": Operator(_QUANTISED_CONV, f"{_WINDOW} group channels_last", only=_AUTO_PAD, same_as="Conv"),
    "QLinearAveragePool": Operator(
        _QUANTISED_ONE,
        "kernel_shape strides pads ceil_mode channels_last",
        "count_include_pad",
        _AUTO_PAD,
        same_as="AveragePool",
    ),
    "QLinearGlobalAveragePool": Operator(_QUANTISED_ONE, "channels_last", same_as="GlobalAveragePool"),
    "QLinearSigmoid": Operator(_QUANTISED_ONE, same_as="Sigmoid"),
    "QLinearLeakyRelu": Operator(_QUANTISED_ONE, harmless="alpha", same_as="LeakyRelu"),
    "QLinearSoftmax": Operator(_QUANTISED_ONE, "axis opset", same_as="Softmax"),
    "QLinearAdd": Operator(_QUANTISED_PAIR, same_as="Add"),
    "QLinearMul": Operator(_QUANTISED_PAIR, same_as="Mul"),
    "QLinearWhere": Operator(f"condition {_QUANTISED_PAIR}", same_as="Where"),
    "QLinearConcat": Operator("scale zero ... x scale zero", "axis", same_as="Concat"),
    "QGemm": Operator("a scale zero b scale zero bias scale zero", "transA transB", "alpha", same_as="Gemm"),
    "DynamicQuantizeMatMul": Operator("a b scale zero bias", same_as="Gemm"),
    "MatMulIntegerToFloat": Operator("a b scale scale zero zero bias", same_as="Gemm"),
    "MatMulNBits": Operator(
        "a b scale zero scale bias",  # the second `scale` assigns the rows to blocks
        "K N",
        "bits block_size accuracy_level weight_prepacked",
    ),
}
STANDARD_DOMAINS = ("", "ai.onnx")
_TABLES = {**dict.fromkeys(STANDARD_DOMAINS, STANDARD | STRAYS), MICROSOFT: RUNTIME}


def operator_of(node: onnx.NodeProto) -> Operator | None:
    return _TABLES.get(node.domain, {}).get(node.op_type)


def plain(node: onnx.NodeProto) -> tuple[str, list[str]]:
    """The op that a node computes, and its inputs without scales and zero points. No op, if it is not in the table."""
    operator = operator_of(node)
    if operator is None:
        return "", node.input[:]
    if not operator.same_as:
        return node.op_type, node.input[:]
    roles = operator.input_names(len(node.input))
    return operator.same_as, [name for name, role in zip(node.input, roles) if role not in QUANTISATION]


def objection(node: onnx.NodeProto, opset: int) -> str | None:
    """Why the table does not account for a node, if it does not. `opset` is the version of the node's domain."""
    operator = operator_of(node)
    if operator is None:
        if node.domain == f"{MICROSOFT}.nchwc":
            return "it was optimised for one kind of processor, which pads the channels; give the file from before"
        return ""
    if not _is_audited(node.domain, node.op_type, opset):
        return f"its opset, {opset}, is newer than this version of rfreport knows"
    inputs = node.input[:]
    roles = operator.input_names(len(inputs))
    if any(inputs[len(roles) :]):
        return "it has more inputs than are known of this op"
    if operator.unknown:
        for name, role in zip(inputs, roles):
            if name and role in operator.unknown.split():
                return f"its input `{role}` is not understood"
    for attribute in node.attribute[:]:
        name = attribute.name
        if name not in operator.accepted:
            return f"its attribute `{name}` is not understood"
        if name in operator.only and (value := value_of(attribute)) not in operator.only[name]:
            return f"`{name}: {value!s:.40}` is not understood"
    return None


def value_of(attribute: onnx.AttributeProto) -> object:
    # The two usual kinds are read directly, which is several times as fast.
    if (kind := attribute.type) == _INTS:
        return attribute.ints[:]
    value = attribute.i if kind == _INT else onnx.helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _is_audited(domain: str, op: str, opset: int) -> bool:
    if domain == MICROSOFT:
        return opset <= 1
    if opset <= AUDITED_OPSET:
        return True
    # Most ops stay as they are from one opset to the next. An `onnx` that knows the new opset can say which did.
    known = opset <= onnx.defs.onnx_opset_version() and onnx.defs.has(op)
    return known and onnx.defs.get_schema(op, opset).since_version <= AUDITED_OPSET
