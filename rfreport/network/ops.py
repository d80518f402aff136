"""Ops that merge branches, work on channels, or read a whole map."""

from fractions import Fraction
from math import prod
from typing import ClassVar

from rfreport.network.axes import AxisMap, Detached, Slide, Spread, Whole
from rfreport.network.base import (
    SAME_LENGTH,
    ChannelUse,
    ChannelWise,
    Convention,
    LengthRule,
    MisfitError,
    Op,
    Shape,
    Size,
    channels_read,
    check_groups,
    product,
    refused,
    total,
)
from rfreport.network.kept import NOTHING, SOURCES, Kept, Storage, kept_by_function, kept_by_pooling
from rfreport.network.windows import Window


class PerPosition(ChannelWise, frozen=True):
    """A base for ops whose units each read their own position, and no other."""

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        return (Slide(lengths[0], lengths[0]),)

    def length_rule(self, axis: int) -> LengthRule | None:
        return SAME_LENGTH


class Pointwise(PerPosition, frozen=True):
    """An activation, a normalisation, dropout."""

    @property
    def elementwise(self) -> bool:
        return True

    def is_view(self, training: bool) -> bool:
        return self.function == "identity" or (self.function in ("dropout", "channel_dropout") and not training)

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return kept_by_function(self.function, output.channels or 0, output.positions or 0)


class Merge(ChannelWise, frozen=True):
    """A concatenation of channels, or an elementwise op, which broadcasts a length of 1."""

    concatenates: bool
    broadcasts: bool = True

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        length = max(lengths)
        if any(source != length and (source != 1 or self.concatenates or not self.broadcasts) for source in lengths):
            raise MisfitError("merge-size", "merges branches of different sizes")
        same = Slide(length, length)
        return tuple(same if source == length else Whole(source, length) for source in lengths)

    def length_rule(self, axis: int) -> LengthRule:
        return SAME_LENGTH

    @property
    def merges(self) -> bool:
        return True

    @property
    def elementwise(self) -> bool:
        return not self.concatenates

    @property
    def channel_use(self) -> ChannelUse:
        return "joins" if self.concatenates else "passes"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        counts = [source.channels for source in inputs]
        if self.concatenates:
            return total(*counts)
        wide = sorted({count for count in counts if count and (count > 1 or not self.broadcasts)})
        if len(wide) > 1:
            reason = f"merges branches of {' and '.join(map(str, wide))} channels"
            raise MisfitError("merge-size", reason, "Give them the same channels, with a 1x1 convolution if need be.")
        return wide[0] if wide else product(*counts)

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        if self.concatenates or self.function in ("add", "subtract", "mean"):
            return NOTHING
        partial_results = Storage((len(inputs) - 2) * output.values)
        if self.function == "mul":
            return Kept("factors", own=partial_results)
        if self.function in ("divide", "max", "min"):
            return Kept("all", own=partial_results)
        return Kept(own=Storage(output.values)) if self.function == "squared_difference" else None


class Dense(PerPosition, frozen=True):
    out_channels: int
    per_position: bool = False

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        if lengths[0] > 1 and not self.per_position:
            hint = "Put a `flatten` or a `globalpool` before it, or set `per_position: true`."
            raise MisfitError("does-not-fit", "is dense, but gets a map larger than 1", hint)
        return super().fit(axis, lengths)

    def length_rule(self, axis: int) -> LengthRule:
        return SAME_LENGTH if self.per_position else LengthRule(1, 1, longest=1)

    def channels(self, inputs: tuple[Shape, ...]) -> int:
        channels_read(self.in_channels, inputs[0])
        return self.out_channels

    @property
    def weighted(self) -> bool:
        return True

    @property
    def channel_use(self) -> ChannelUse:
        return "mixes"

    def weights(self, source: Shape, output: Shape) -> int | None:
        return product(self.in_channels or source.channels, output.channels)

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return product(self.weights(inputs[0], output), output.positions)

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return Kept("all", own=Storage(self.lora_rank * (output.positions or 0)))


class Depthwise(Window, frozen=True):
    """`multiplier` filters for each input channel; if `separable`, a 1x1 convolution follows them."""

    multiplier: int = 1
    separable: bool = False

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return product(super().channels(inputs), 1 if self.separable else self.multiplier)

    def weights(self, source: Shape, output: Shape) -> int | None:
        each = total(prod(self.kernel), output.channels if self.separable else 0)
        return product(self.in_channels or source.channels, self.multiplier, each)

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        kept = super().keeps(inputs, output)
        between = product(inputs[0].channels, self.multiplier, output.positions)
        return kept.then(SOURCES, between) if self.separable and kept and between else kept


class Select(PerPosition, frozen=True):
    """Some of the channels, from `offset` on: `count` of them, one of `parts` equal parts, or all the rest."""

    count: int | None
    parts: int = 1
    offset: int = 0

    @property
    def channel_use(self) -> ChannelUse:
        return "picks"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        read = inputs[0].channels
        if not read:
            return self.count
        if read % self.parts or read < (self.count or 0):
            wanted = f"{self.count} channels" if self.count else f"{self.parts} equal parts"
            raise MisfitError("invalid", f"cannot take {wanted} from {read} channels", "Change `channels` or `parts`.")
        if read <= self.offset:
            raise MisfitError("invalid", f"skips {self.offset} of {read} channels", "Change `offset`.")
        if not self.count and self.parts == 1:
            return read - self.offset
        taken = self.count or read // self.parts
        if self.offset + taken > read:
            reason = f"cannot take {taken} channels from offset {self.offset} of {read}"
            raise MisfitError("invalid", reason, "Change `offset`, which counts from 0, or take fewer.")
        return taken

    def is_view(self, training: bool) -> bool:
        return True

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING


class Grouped(PerPosition, frozen=True):
    """A pointwise op on equal groups of channels."""

    groups: int

    def needs_two_positions(self, channels: int | None) -> bool:
        return self.groups == channels and self.framework == "pytorch"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        read = channels_read(self.in_channels, inputs[0])
        check_groups(read, self.groups, "input")
        return read

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return Kept("all", own=Storage(2 * self.groups))


class Rechannel(PerPosition, frozen=True):
    """Keeps every position, and rearranges or reduces the channels."""

    out_channels: int | None = None

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return self.out_channels or inputs[0].channels

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        if self.function in ("max", "min"):
            return kept_by_pooling(self.function, output.values)
        return NOTHING if self.function in ("avg", "mean", "sum") else None


class Global(Rechannel, frozen=True):
    """Each unit reads the whole map. With no `size` the map keeps its own, as in attention."""

    size: Size | None = None
    flattens: bool = False

    local: ClassVar[bool] = False

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        return tuple(Whole(source, self.size[axis] if self.size else lengths[0]) for source in lengths)

    def length_rule(self, axis: int) -> LengthRule:
        return LengthRule(1, 0) if self.size else SAME_LENGTH

    @property
    def channel_use(self) -> ChannelUse:
        return "flattens" if self.flattens else "passes"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return product(inputs[0].channels, inputs[0].positions) if self.flattens else super().channels(inputs)

    def is_view(self, training: bool) -> bool:
        return self.flattens

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING if self.is_view(training=True) else super().keeps(inputs, output)


class Reshape(Global, frozen=True):
    """The same values in another shape, off the image's grid."""

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        read, positions = product(inputs[0].channels, inputs[0].positions), prod(self.size or ())
        written = self.out_channels or (read and max(read // positions, 1))
        if read and written and read != written * positions:
            reason = f"was made for {written * positions:,} values, but gets {read:,}"
            raise MisfitError("does-not-fit", reason, "Use the input size that it was made for, or change `size`.")
        return written

    def is_view(self, training: bool) -> bool:
        return True


class SideInput(ChannelWise, frozen=True):
    """Another input: on the image's grid, perhaps at another `scale`, or with a `size` of its own and no field."""

    out_channels: int | None = None
    size: Size | None = None
    scale: tuple[Fraction, ...] | None = None

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        """The map says which pixels of the image each of this input's pixels lies on."""
        source = lengths[0]
        if self.size:
            return (Detached(source, self.size[axis]),)
        finer, coarser = self.scale[axis].as_integer_ratio() if self.scale else (1, 1)
        if finer > 1:
            return (Spread(source, source * finer, finer, finer),)
        if source < coarser:
            raise MisfitError("does-not-fit", f"is 1/{coarser} of {source} samples, which leaves nothing")
        return (Slide(source, source // coarser, coarser, coarser),)

    def length_rule(self, axis: int) -> LengthRule:
        if self.size:
            return LengthRule(1, 0)
        return LengthRule(self.scale[axis].denominator, self.scale[axis].numerator) if self.scale else SAME_LENGTH

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return self.out_channels


class Unknown(Op, frozen=True):
    """An imported op that is not understood, or code that fails: nothing about its output is known."""

    reason: str
    fails: bool = False
    refused_by: str | None = None

    def refusal(self, dims: int) -> MisfitError | None:
        if not self.refused_by:
            return None
        return refused(self.refused_by, self.reason, "Mend the model file, or say what the layer is under `override`.")

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        if self.fails:
            raise MisfitError("does-not-fit", self.reason)
        raise MisfitError("unknown-layer", f"is not understood: {self.reason}")

    def length_rule(self, axis: int) -> None:
        return None

    def ported(self, convention: Convention) -> Op:
        return self
