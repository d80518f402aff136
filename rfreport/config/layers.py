"""The layer vocabulary: one schema for each `type`. Every reader describes its layers in it.

A key that is None was not declared; defaults.py has its default.
"""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import asdict

from rfreport import limits
from rfreport.config.values import (
    Amount,
    Distance,
    Extent,
    Flags,
    Groups,
    Halo,
    KeySpans,
    Lengths,
    Offset,
    Padding,
    PerAxis,
    PoolSize,
    Ratio,
    Shift,
    WindowSize,
)
from rfreport.config.words import TYPE_ADVICE, type_word
from rfreport.errors import InputError, Position
from rfreport.text import suggestion

# A `title` is the phrase that messages use for what a key takes.
Count = Annotated[int, Meta(ge=1, le=limits.CHANNELS, title="a whole number, 1 or more")]
Natural = Annotated[int, Meta(ge=0, le=2**62, title="a whole number, 0 or more")]
Name = Annotated[str, Meta(min_length=1, title="a layer's name")]
LoraRank = Annotated[Count | None, Meta(description="The rank of a LoRA adapter beside the weights")]
ChannelAxis = Annotated[
    Annotated[int, Meta(ge=-4, le=4, title="the channels' axis, such as 1 or -1")] | None,
    Meta(description="As the framework numbers the channels' axis; a check only"),
]
ReadChannels = Annotated[Count | None, Meta(description="The channels that it was made for; a check only")]
InPlace = Annotated[bool | None, Meta(description="The activation overwrites its input; for memory only")]
MacsPer = Literal["position", "output", "pair"]
Border = Literal["zeros", "reflect", "replicate", "circular"]
Arithmetic = Literal["exact", "pytorch", "tensorflow", "onnxruntime"]
Operation = Literal["subtract", "mean", "max", "min", "squared_difference", "divide", "power"]
Reduction = Literal["mean", "max", "min", "sum", "prod", "argmax", "argmin"]
Norm = Literal["batchnorm", "layernorm", "instancenorm", "groupnorm", "none"]
Activation = Literal[
    "relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish", "sigmoid", "tanh",
    "hardswish", "hardsigmoid", "hardtanh", "softplus", "softsign", "softmax", "logsoftmax", "none",
]  # fmt: skip


class Keys(Struct, frozen=True, kw_only=True):
    """No geometry and no weights of its own."""

    params: Annotated[Natural | None, Meta(description="Learnable values, in place of the computed count")] = None
    shares: Annotated[Name | None, Meta(description="The layer whose weights this one reuses")] = None
    macs: Annotated[Natural | None, Meta(description="Multiply-adds, in place of the computed count")] = None
    macs_per: Annotated[MacsPer | None, Meta(description="What `macs` is counted for")] = None

    def declared(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


class InPlaceKeys(Keys, frozen=True, kw_only=True):
    """An activation that keeps less for the backward pass if it runs in place."""

    inplace: InPlace = None


class WindowKeys(Keys, frozen=True, kw_only=True):
    kernel: Extent
    stride: Extent | None = None
    dilation: Extent | None = None
    pad: Padding | None = None


class PoolKeys(WindowKeys, frozen=True, kw_only=True):
    """A pooling. The stride is the kernel by default, and 1 in Caffe."""

    ceil: bool | None = None


class AnyWindowKeys(WindowKeys, frozen=True, kw_only=True):
    """A convolution or a pooling, not said which."""

    channels: Count | None = None


class ConvKeys(AnyWindowKeys, frozen=True, kw_only=True):
    """A convolution, with an optional norm and activation."""

    in_channels: Count | None = None
    groups: Groups | None = None
    bias: bool | None = None
    norm: Norm | None = None
    activation: Activation | None = None
    inplace: InPlace = None
    pad_mode: Border | None = None
    separable: Annotated[bool | None, Meta(description="A depthwise convolution, then a 1x1 one")] = None
    multiplier: Annotated[Count | None, Meta(description="Depthwise filters for each input channel")] = None
    lora_rank: LoraRank = None
    masked: Annotated[bool | None, Meta(description="A mask leaves out some taps, so fields are upper bounds")] = None
    bins: Annotated[Count | None, Meta(description="Its input's channels are this many bins that share weights")] = None
    out_bins: Annotated[Count | None, Meta(description="The bins of its output, if not as many")] = None
    bin_kernel: Annotated[Count | None, Meta(description="How many bins its kernel spans")] = None


class DeconvKeys(ConvKeys, frozen=True, kw_only=True):
    """A transposed convolution; `pad` is cropped from its output."""

    output_pad: Offset | None = None


class DenseKeys(Keys, frozen=True, kw_only=True):
    """A fully connected layer."""

    channels: Count
    in_channels: Count | None = None
    bias: bool | None = None
    norm: Norm | None = None
    activation: Activation | None = None
    inplace: InPlace = None
    per_position: bool | None = None
    lora_rank: LoraRank = None


class UpsampleKeys(Keys, frozen=True, kw_only=True):
    """Interpolation, by one of `scale`, `size` and `like`."""

    scale: Ratio | None = None
    size: Lengths | None = None
    like: Name | None = None
    mode: Literal["nearest", "linear", "cubic"] | None = None
    align_corners: bool | None = None
    coordinates: Literal["half_pixel", "pytorch_half_pixel", "asymmetric"] | None = None
    rounding: Literal["floor", "ceil", "half_down", "half_up"] | None = None
    recompute_scale: Annotated[bool | None, Meta(description="Sample by the ratio of the sizes, not by `scale`")] = None
    antialias: Annotated[bool | None, Meta(description="Widens the filter where it shrinks")] = None
    arithmetic: Annotated[Arithmetic | None, Meta(description="Whose floating point gives sizes and positions")] = None


class SubsampleKeys(Keys, frozen=True, kw_only=True):
    """Every n-th sample, from the first: a strided slice."""

    stride: Extent


class PadKeys(Keys, frozen=True, kw_only=True):
    """Padding, by `amount`, up to the size of `like`, or up to a `multiple`."""

    amount: Amount | None = None
    like: Name | None = None
    multiple: Extent | None = None
    centered: Annotated[bool | None, Meta(description="With `multiple`: on both sides, not at the end alone")] = None
    mode: Border | None = None


class CropKeys(Keys, frozen=True, kw_only=True):
    """A crop, by `amount` or down to the size of `like`."""

    amount: Amount | None = None
    like: Name | None = None
    offset: Offset | None = None


class MergeKeys(Keys, frozen=True, kw_only=True):
    """Merges the layers named in `from`."""

    activation: Activation | None = None
    inplace: InPlace = None


class ConcatKeys(MergeKeys, frozen=True, kw_only=True):
    """Joins the channels of the layers named in `from`."""

    axis: ChannelAxis = None


class SoftmaxKeys(Keys, frozen=True, kw_only=True):
    """Over the channels."""

    axis: ChannelAxis = None


class ElementwiseKeys(MergeKeys, frozen=True, kw_only=True):
    """Combines the layers named in `from`, value by value."""

    operation: Annotated[Operation | None, Meta(description="What it computes, if not its type; a label only")] = None
    broadcast: Annotated[bool | None, Meta(description="False refuses a length or a channel count of 1")] = None


class GlobalPoolKeys(Keys, frozen=True, kw_only=True):
    """Pools the whole map."""

    mode: Literal["avg", "max", "sum", "min"] | None = None


class AdaptivePoolKeys(GlobalPoolKeys, frozen=True, kw_only=True):
    """Pools to a given size."""

    size: PoolSize


class PixelShuffleKeys(Keys, frozen=True, kw_only=True):
    """Trades channels for positions."""

    scale: Extent


class SplitKeys(Keys, frozen=True, kw_only=True):
    """Takes `channels` channels, one of `parts` equal parts, or with neither all from `offset` on."""

    channels: Count | None = None
    parts: Count | None = None
    part: Annotated[Natural | None, Meta(description="Which part, from 0; a label only")] = None
    offset: Annotated[Natural | None, Meta(description="The first channel taken")] = None


class NormalizeKeys(Keys, frozen=True, kw_only=True):
    """A normalisation; with `affine` it learns a scale and a shift."""

    channels: ReadChannels = None
    axis: ChannelAxis = None
    affine: bool | None = None
    scale: Annotated[bool | None, Meta(description="False leaves out the learned scale")] = None
    bias: Annotated[bool | None, Meta(description="False leaves out the learned shift")] = None


class BatchNormKeys(NormalizeKeys, frozen=True, kw_only=True):
    """Normalises each channel by stored statistics."""

    batch_statistics: Annotated[bool | None, Meta(description="It uses the input's statistics, as in training")] = None


class GroupNormKeys(NormalizeKeys, frozen=True, kw_only=True):
    """Normalises groups of channels over the whole map."""

    groups: Count | None = None


class LayerNormKeys(NormalizeKeys, frozen=True, kw_only=True):
    """Normalises over the channels, or over space as well."""

    over: Literal["channels", "space"] | None = None


class ScaleKeys(Keys, frozen=True, kw_only=True):
    """A learned factor for each channel."""

    bias: bool | None = None


class PReluKeys(Keys, frozen=True, kw_only=True):
    """A learned slope."""

    slopes: Literal["one", "per_channel", "per_value"] | None = None
    channels: ReadChannels = None


class DropoutKeys(Keys, frozen=True, kw_only=True):
    """No geometry."""

    rate: Annotated[float, Meta(ge=0, le=1, title="a number from 0 to 1")] | None = None
    per_channel: Annotated[bool | None, Meta(description="It drops whole channels; for memory only")] = None


class LrnKeys(Keys, frozen=True, kw_only=True):
    """Local response normalisation: a window if `within_channel`."""

    kernel: Extent | None = None
    within_channel: bool | None = None


class RechannelKeys(Keys, frozen=True, kw_only=True):
    """Keeps every position; `channels` if their number changes."""

    channels: Count | None = None


class PointwiseKeys(RechannelKeys, frozen=True, kw_only=True):
    """Any function of one position's channels, such as a shuffle or a mean over them."""

    operation: Annotated[Reduction | None, Meta(description="What it takes of the channels; a label only")] = None


class ResizedKeys(RechannelKeys, frozen=True, kw_only=True):
    """With `size`, the output leaves the image's grid."""

    size: Lengths | None = None


class AttentionKeys(ResizedKeys, frozen=True, kw_only=True):
    """Reads the queries, then the keys and values. With no limit on any axis, it is global."""

    key_channels: Annotated[Count | None, Meta(description="Of the queries and keys, if not `channels`")] = None
    window: WindowSize | None = None
    grid: Annotated[Extent | None, Meta(description="A window whose dilation makes it span the map")] = None
    shift: Annotated[Offset | None, Meta(description="Moves the windows, and masks what would wrap around")] = None
    drop_shift: Annotated[bool | None, Meta(description="No shift on an axis that one window covers")] = None
    dilation: Extent | None = None
    halo: Annotated[Halo | None, Meta(description="Further keys on each side of a window")] = None
    behind: Annotated[Distance | None, Meta(description="The earlier keys that a mask leaves")] = None
    ahead: Annotated[Distance | None, Meta(description="The later keys that a mask leaves")] = None
    causal: Flags | None = None
    spans: Annotated[KeySpans | None, Meta(description="The first and last key of each query, at one size")] = None
    cross: Annotated[bool | None, Meta(description="The keys are not on the queries' grid")] = None


class RollKeys(Keys, frozen=True, kw_only=True):
    """A circular shift, toward the end."""

    shift: Shift


class CumulativeKeys(Keys, frozen=True, kw_only=True):
    """A running sum or norm: each position reads all before it on one axis."""

    axis: Literal["d", "h", "w"] | None = None
    direction: Literal["forward", "backward", "both"] | None = None


class RecurrentKeys(CumulativeKeys, frozen=True, kw_only=True):
    """An LSTM, a GRU or a plain RNN, with `channels` hidden channels for each direction."""

    channels: Count
    in_channels: Count | None = None
    cell: Literal["lstm", "gru", "rnn"] | None = None
    num_layers: Count | None = None
    projection: Annotated[Count | None, Meta(description="The channels that an LSTM's state is projected to")] = None
    bins: Annotated[Count | None, Meta(description="Its input's channels are this many sequences side by side")] = None
    bias: bool | None = None


class FrameKeys(AnyWindowKeys, frozen=True, kw_only=True):
    """A window without weights, whose samples or bins become channels."""

    pad_mode: Border | None = None


class FoldKeys(AnyWindowKeys, frozen=True, kw_only=True):
    """Overlap-add; `pad` is cropped from its output."""

    output_pad: Offset | None = None


class UnpoolKeys(WindowKeys, frozen=True, kw_only=True):
    """Puts each value where its maximum was. The stride is the kernel by default."""

    output_pad: Offset | None = None


class OpaqueKeys(ResizedKeys, frozen=True, kw_only=True):
    """An op that is not understood, but whose output has a known size: that of its first source, or `size`."""

    op: str | None = None
    reason: str | None = None


class FurtherInputKeys(ResizedKeys, frozen=True, kw_only=True):
    """A further input: on the grid of `input`, or with a `size` of its own and no field."""

    scale: Annotated[Ratio | None, Meta(description="Its size over that of `input`, such as 1/4 or 2")] = None


class BoxesKeys(ResizedKeys, frozen=True, kw_only=True):
    """What follows NMS or a threshold. `size` and `channels` are those of one box."""

    op: str | None = None
    box_macs: Annotated[Natural | Literal["unknown"] | None, Meta(description="Multiply-adds for each box")] = None
    at_most: Annotated[Natural | None, Meta(description="The number of boxes that `box_macs` is counted for")] = None


class UnknownKeys(Keys, frozen=True, kw_only=True):
    """An imported op that is not understood."""

    op: str | None = None
    reason: str | None = None
    refused_by: str | None = None  # the framework, if it would not run the layer either


class FailureKeys(Keys, frozen=True, kw_only=True):
    """Where a model's code raises an error, at this input size."""

    reason: str


SAVE_IN_PLACE = ("leaky_relu", "elu", "selu", "celu")  # the others keep as much either way
SCHEMAS: dict[str, type[Keys]] = {
    **{name: Keys for name in get_args(Activation) if name != "none"},
    **dict.fromkeys(SAVE_IN_PLACE, InPlaceKeys),
    "softmax": SoftmaxKeys,
    "logsoftmax": SoftmaxKeys,
    "conv": ConvKeys,
    "deconv": DeconvKeys,
    "maxpool": PoolKeys,
    "avgpool": PoolKeys,
    "window": AnyWindowKeys,
    "upsample": UpsampleKeys,
    "subsample": SubsampleKeys,
    "pad": PadKeys,
    "crop": CropKeys,
    "add": ElementwiseKeys,
    "mul": ElementwiseKeys,
    "concat": ConcatKeys,
    "dense": DenseKeys,
    "globalpool": GlobalPoolKeys,
    "adaptivepool": AdaptivePoolKeys,
    "flatten": Keys,
    "pixelshuffle": PixelShuffleKeys,
    "pixelunshuffle": PixelShuffleKeys,
    "split": SplitKeys,
    "batchnorm": BatchNormKeys,
    "instancenorm": NormalizeKeys,
    "groupnorm": GroupNormKeys,
    "layernorm": LayerNormKeys,
    "lrn": LrnKeys,
    "scale": ScaleKeys,
    "prelu": PReluKeys,
    "dropout": DropoutKeys,
    "activation": Keys,  # any other function of one value
    "identity": Keys,
    "pointwise": PointwiseKeys,
    "attention": AttentionKeys,
    "roll": RollKeys,
    "recurrent": RecurrentKeys,
    "cumulative": CumulativeKeys,
    "unfold": FrameKeys,
    "spectrogram": FrameKeys,
    "fold": FoldKeys,
    "deformconv": ConvKeys,
    "warp": ResizedKeys,  # reads its first source at places that the others give
    "unpool": UnpoolKeys,
    "opaque": OpaqueKeys,
    "list": RechannelKeys,  # the positions of several maps in one row, as a detector lists its anchors
    "pick": ResizedKeys,  # items that values choose, as in a top-k
    "boxes": BoxesKeys,
    "input": FurtherInputKeys,  # a further input
    "reshape": ResizedKeys,
    "unknown": UnknownKeys,
    "failure": FailureKeys,
}
IMPORTED_ONLY = ("reshape", "unknown", "failure")
MERGES = ("add", "mul", "concat")
OFF_GRID = ("list", "pick", "boxes")
MANY_SOURCES = (*MERGES, *OFF_GRID, "attention", "deformconv", "warp", "unpool", "opaque", "unknown", "failure")
LINEAR = ("conv", "deconv", "deformconv", "dense")  # the types that take a `bias`, a `norm` and an `activation`
NORMS = ("batchnorm", "instancenorm", "groupnorm", "layernorm")
REFERENCES = ("like", "shares")  # the keys that name another layer


def spatial_keys(keys: Keys) -> dict[str, PerAxis[Any]]:
    """The keys that show how many axes there are."""
    return {key: value for key, value in keys.declared().items() if isinstance(value, PerAxis) and not value.bare}


def layer_type(given: Any, where: Position | None, subject: str) -> tuple[str, int | None]:
    """The type that a config names, and the number of axes if its spelling shows one."""
    if not isinstance(given, str):
        raise InputError(f"{subject}`type` is missing; add one, such as `type: conv`", where)
    kind, dims = type_word(given)
    if kind in TYPE_ADVICE:
        raise InputError(f"{subject}`{given}` {TYPE_ADVICE[kind]}", where)
    if kind not in SCHEMAS:
        types = sorted(SCHEMAS.keys() - IMPORTED_ONLY)
        raise InputError(f"{subject}unknown type `{given}`: {suggestion(kind, types)}", where)
    return kind, dims
