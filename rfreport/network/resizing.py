"""Ops that change a map's size without a sliding window or interpolation."""

from math import prod
from typing import Literal

from rfreport.network.axes import AxisMap, Bins, Border, Margins, Slide, Spread
from rfreport.network.base import (
    SAME_LENGTH,
    ChannelUse,
    ChannelWise,
    LengthRule,
    MisfitError,
    Op,
    Shape,
    Size,
    product,
)
from rfreport.network.kept import NOTHING, SOURCES, Kept, kept_by_pooling
from rfreport.network.ops import Global
from rfreport.network.windows import Pairs, check_border


class AdaptivePool(ChannelWise, frozen=True):
    """Pools to a size. One that leaves a strip keeps a local field, which spans the map on the pooled axis."""

    size: Size  # 0 keeps an axis as it is

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source, length = lengths[0], self.size[axis]
        return (Slide(source, source) if length in (0, source) else Bins(source, length),)

    def length_rule(self, axis: int) -> LengthRule:
        return LengthRule(1, 0) if self.size[axis] else SAME_LENGTH

    def at(self, inputs: tuple[Shape, ...]) -> Op:
        # Pooling a strip along its length is global pooling in two steps.
        size = tuple(own or kept for own, kept in zip(self.size, inputs[0].size or self.size))
        if set(size) != {1}:
            return self
        return Global(size=size, **{name: getattr(self, name) for name in Op.__struct_fields__})

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return kept_by_pooling(self.function, output.values)


class Pad(ChannelWise, frozen=True):
    """Padding, or with negative amounts a crop. With no amounts, it pads or crops to the size of `like`."""

    amounts: Pairs | None
    crops: bool
    border: Border = "zeros"
    offset: Size | None = None  # None: centred, with the odd sample at the end

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source = lengths[0]
        before, after = self.amounts[axis] if self.amounts else self._to_match(axis, source, lengths[1])
        if source + before + after < 1:
            raise MisfitError("does-not-fit", f"crops {-before - after} of {source} samples, which leaves nothing")
        check_border(self.border, max(before, after), source)
        return (Slide(source, source + before + after, before=before, after=after, border=self.border),)

    def length_rule(self, axis: int) -> LengthRule:
        return SAME_LENGTH

    @property
    def border_change(self) -> Literal["pads", "crops"]:
        return "crops" if self.crops else "pads"

    def added_padding(self, axis: int) -> Margins:
        return self.amounts[axis] if self.amounts and not self.crops else (0, 0)

    def is_view(self, training: bool) -> bool:
        return self.crops

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return SOURCES if self.border in ("reflect", "replicate") else NOTHING

    def _to_match(self, axis: int, source: int, target: int) -> tuple[int, int]:
        change = target - source
        if not self.crops:
            return change // 2, change - change // 2
        first = self.offset[axis] if self.offset else max(-change, 0) // 2
        if first + target > source:
            start = f" from offset {first}" if first else ""
            raise MisfitError("does-not-fit", f"cannot crop {target} samples{start} out of {source}")
        return -first, change + first


class PadToMultiple(ChannelWise, frozen=True):
    """Pads each axis up to the next multiple: at its end, or on both sides with the odd sample at the end."""

    multiple: Size
    border: Border = "zeros"
    centred: bool = False

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source = lengths[0]
        added = -source % self.multiple[axis]
        before = added // 2 if self.centred else 0
        check_border(self.border, added - before, source)
        return (Slide(source, source + added, before=before, after=added - before, border=self.border),)

    def length_rule(self, axis: int) -> LengthRule:
        return LengthRule(self.multiple[axis], self.multiple[axis])

    @property
    def border_change(self) -> Literal["pads"]:
        return "pads"

    @property
    def fills_up(self) -> bool:
        return True

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return SOURCES if self.border in ("reflect", "replicate") else NOTHING


class Roll(ChannelWise, frozen=True):
    """A circular shift: with a shift of 1, the last sample becomes the first."""

    shift: Size

    @property
    def looks_aside(self) -> bool:
        return True

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source, shift = lengths[0], self.shift[axis]
        return (Slide(source, source, before=shift, after=-shift, border="circular" if shift else "zeros"),)

    def length_rule(self, axis: int) -> LengthRule:
        return SAME_LENGTH

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING


class PixelShuffle(ChannelWise, frozen=True):
    """Channels to space; the other way if `inverse`."""

    factor: Size
    inverse: bool = False

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source, factor = lengths[0], self.factor[axis]
        if not self.inverse:
            return (Spread(source, source * factor, factor, factor),)
        if source % factor:
            raise MisfitError("does-not-fit", f"needs a multiple of {factor} samples, but gets {source}")
        return (Slide(source, source // factor, factor, factor),)

    def length_rule(self, axis: int) -> LengthRule:
        return LengthRule(self.factor[axis], 1) if self.inverse else LengthRule(1, self.factor[axis])

    @property
    def channel_use(self) -> ChannelUse:
        return "folds" if self.inverse else "picks"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        read, cell = inputs[0].channels, prod(self.factor)
        if self.inverse:
            return product(read, cell)
        if read and read % cell:
            reason = f"needs a multiple of {cell} channels, but gets {read}"
            raise MisfitError("invalid", reason, "Change `scale`, or the channels of the layer before.")
        return read and read // cell

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING
