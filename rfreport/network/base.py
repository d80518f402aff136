"""What every op offers: its size on each axis, its channels and its cost."""

from math import prod
from typing import ClassVar, Literal

from msgspec import Struct

from rfreport.network.axes import AxisMap, Slide

Size = tuple[int, ...]
# `invalid` is a fault of the description at any size; the others are finding codes.
MisfitCode = Literal["does-not-fit", "merge-size", "framework-refuses", "unknown-layer", "invalid"]


class Shape(Struct, frozen=True, cache_hash=True):
    """A layer's output; None stands for unknown."""

    size: Size | None
    channels: int | None

    @property
    def positions(self) -> int | None:
        return None if self.size is None else prod(self.size)


class MisfitError(Exception):
    """An op cannot run on what it is given. The reason continues a sentence that starts with the layer's name."""

    def __init__(self, code: MisfitCode, reason: str, hint: str = "") -> None:
        super().__init__(code, reason, hint)
        self.code = code
        self.reason = reason
        self.hint = hint


def product(*factors: int | None) -> int | None:
    """Unknown if any factor is, unless another is 0."""
    if 0 in factors:
        return 0
    return None if None in factors else prod(filter(None, factors))


def total(*terms: int | None) -> int | None:
    return None if None in terms else sum(filter(None, terms))


class Op(Struct, frozen=True, cache_hash=True, kw_only=True):
    """On its own, a pointwise op: an activation, a normalisation, dropout."""

    per_channel: int = 0  # learnable values for each output channel: a bias, a norm's scale and shift
    per_value: int = 0
    extra_params: int = 0
    lora_rank: int = 0
    stated_params: int | None = None  # replaces the count
    shares_weights: bool = False  # another layer holds its weights and their adapter, and counts them
    in_channels: int | None = None  # those that its weights were made for, if it says
    stated_macs: int | None = None  # replaces the count; see `total_macs`
    macs_per: Literal["position", "pair"] | None = None
    global_statistics: bool = False  # a norm whose statistics span the map

    local: ClassVar[bool] = True  # False where the op has no local field at any size

    def at(self, inputs: tuple[Shape, ...]) -> "Op":  # noqa: ARG002
        """The op that this one amounts to on these inputs."""
        return self

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:  # noqa: ARG002
        """One map for each source. `lengths` holds the sources' lengths on this axis, then that of `like`."""
        return (Slide(lengths[0], lengths[0]),)

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return channels_read(self.in_channels, inputs[0])

    def mixes_channels(self) -> bool:
        """Whether every output channel reads every input channel."""
        return False

    def weights(self, source: Shape, output: Shape) -> int | None:  # noqa: ARG002
        """The values that multiply the input, in a convolution or a dense layer."""
        return 0

    def macs(self, source: Shape, output: Shape) -> int | None:
        return product(self.weights(source, output), output.positions)

    def total_macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        """A stated count may be for each position of the largest source, or for each pair of a query and a key."""
        if self.stated_macs is None:
            return self.macs(inputs[0], output)
        if self.macs_per == "pair":
            return product(self.stated_macs, output.positions, inputs[-1].positions)
        if self.macs_per == "position":
            return self.stated_macs * max(source.positions or 0 for source in inputs)
        return self.stated_macs

    def params(self, source: Shape, output: Shape) -> int | None:
        if self.stated_params is not None:
            return self.stated_params
        weights = total(self.weights(source, output), self._adapter_params(source, output))
        return total(
            0 if self.shares_weights else weights,
            product(self.per_channel, output.channels),
            product(self.per_value, output.channels, output.positions),
            self.extra_params,
        )

    def _adapter_params(self, source: Shape, output: Shape) -> int | None:
        """LoRA's two matrices: from the inputs of one filter to the rank, and from the rank to the channels."""
        if not self.lora_rank:
            return 0
        weights = self.weights(source, output)
        if weights is None or not output.channels:
            return None
        return self.lora_rank * (weights // output.channels + output.channels)


def check_groups(channels: int | None, groups: int | None, side: str) -> None:
    if channels and groups and channels % groups:
        reason = f"has {channels} {side} channels, which {groups} groups do not divide"
        raise MisfitError("invalid", reason, "Change `groups` or `channels`.")


def channels_read(declared: int | None, source: Shape) -> int | None:
    """The input channels of a layer with weights, which may have declared how many it expects."""
    if declared and source.channels and declared != source.channels:
        reason = f"has weights for {declared:,} input channels, but gets {source.channels:,}"
        raise MisfitError(
            "does-not-fit", reason, "Use the input size that it was made for, or change the channels that it states."
        )
    return declared or source.channels
