"""Ops with a size and a cost, whose reach depends on values or is not known."""

from typing import ClassVar

from rfreport.network.axes import Anywhere, AxisMap, Slide
from rfreport.network.base import SAME_LENGTH, Convention, LengthRule, MisfitError, Op, Shape, Size
from rfreport.network.kept import SOURCES, Kept
from rfreport.network.ops import Rechannel
from rfreport.network.sequences import Frames
from rfreport.network.windows import Window


class Warp(Rechannel, frozen=True):
    """Reads its first source at places that values give. The other sources hold those values, one for each unit."""

    size: Size | None = None

    @property
    def doubt(self) -> str:
        return "reads at places that depend on values"

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        length = self.size[axis] if self.size else lengths[-1]
        places = [Slide(length, length) if other == length else Anywhere(other, length) for other in lengths[1:]]
        return Anywhere(lengths[0], length), *places

    def length_rule(self, axis: int) -> LengthRule:
        return LengthRule(1, 0) if self.size else SAME_LENGTH

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return SOURCES


class Deformable(Window, frozen=True):
    """A convolution whose taps are moved by its further sources: the offsets, and perhaps a mask."""

    @property
    def doubt(self) -> str:
        return "moves its taps by offsets that depend on values"

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        length = self.fit_window(axis, lengths[0]).length
        if any(other != length for other in lengths[1:]):
            raise MisfitError("merge-size", f"needs offsets for each of its {length} positions")
        return Anywhere(lengths[0], length), *[Slide(length, length)] * (len(lengths) - 1)

    def length_rule(self, axis: int) -> LengthRule:
        return super().length_rule(axis)

    def geometry(self) -> "Deformable":
        return self

    @property
    def window(self) -> None:
        return None

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return SOURCES


class Unpool(Frames, frozen=True):
    """Puts each value where the maximum of its window was. It is taken to fill the window, which bounds the field."""

    @property
    def doubt(self) -> str:
        return "puts each value at a place in its window that depends on values"

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        if len(set(lengths)) > 1:
            raise MisfitError("merge-size", "gets values and indices of different sizes")
        return (self.fit_window(axis, lengths[0]),) * len(lengths)

    def length_rule(self, axis: int) -> LengthRule:
        return super().length_rule(axis)

    def geometry(self) -> "Unpool":
        return self


class Opaque(Op, frozen=True):
    """An op that is not understood, but whose output is known. With no `size`, it is as large as its first source."""

    reason: str
    out_channels: int | None = None
    size: Size | None = None

    understood: ClassVar[bool] = False

    @property
    def doubt(self) -> str:
        return f"is not understood: {self.reason}" if self.reason else "is not understood"

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        return tuple(Anywhere(source, self.size[axis] if self.size else lengths[0]) for source in lengths)

    def length_rule(self, axis: int) -> LengthRule | None:
        return None if self.size else SAME_LENGTH

    def ported(self, convention: Convention) -> Op:
        return self

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return self.out_channels or inputs[0].channels
