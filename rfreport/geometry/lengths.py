"""A network reduced to what decides its lengths on one axis, so that many input sizes are cheap to try."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import gcd, lcm
from typing import NamedTuple

from rfreport import limits
from rfreport.network.axes import AxisMap, Slide
from rfreport.network.base import MisfitCode, MisfitError, Op, Size
from rfreport.network.graph import INPUT, Layer, Network
from rfreport.network.ops import Global, Merge
from rfreport.network.resizing import Pad, PixelShuffle, Resize
from rfreport.network.windows import Window

Margins = tuple[int, int]  # before and after


class Link(NamedTuple):
    """An op that changes a length or can fail. Length 0 is the input's, and link i gives length i + 1."""

    op: Op
    reads: tuple[int, ...]
    margins: Margins = (0, 0)


class Attempt(NamedTuple):
    """One input length. Two lengths a whole period apart that have equal attempts share it with all between."""

    runs: bool | None  # None: a layer is not understood
    clean: bool | None
    cause: tuple[int, ...] = ()


_TOO_SMALL = Attempt(False, False)


@lru_cache(maxsize=4096)
def geometry_of(op: Op) -> Op:
    """A window without its channels and weights, so that layers and networks that differ only in those are alike."""
    if not isinstance(op, Window):
        return op
    shape = op.kind, op.kernel, op.stride, op.dilation, op.padding
    return Window(*shape, op.framework, op.ceil, op.border, op.output_pad)


def outer_margins(source: Layer, axis: int) -> Margins:
    """The padding that a `pad` layer adds for the window after it, which counts as that window's own."""
    op = source.op
    return op.amounts[axis] if isinstance(op, Pad) and op.amounts and not op.crops else (0, 0)


def padding_used(window: Slide, margins: Margins) -> Margins:
    """Before and after; negative where the window leaves samples unread."""
    return window.before + margins[0], window.overhang + margins[1]


def is_uneven(through: AxisMap, margins: Margins) -> bool:
    return isinstance(through, Slide) and through.stride > 1 and len(set(padding_used(through, margins))) > 1


class Chain(NamedTuple):
    axis: int
    links: tuple[Link, ...]

    @classmethod
    def of(cls, network: Network, axis: int, pins: Mapping[str, Size]) -> "Chain":
        """`pins` names the layers whose size is fixed by weights further on."""
        slots, margins = {INPUT: 0}, {}
        links: dict[Link, int] = {}

        def slot(link: Link) -> int:
            return links.setdefault(link, len(links) + 1)

        for layer in network.layers:
            op, reads = layer.op, tuple([slots[name] for name in layer.needs])
            if isinstance(op, Merge):
                reads = tuple(dict.fromkeys(reads))
            elif isinstance(op, Pad):
                margins[layer.name] = outer_margins(layer, axis)
            if len(reads) == 1 and _keeps_length(geometry_of(op), axis):
                slots[layer.name] = reads[0]
            else:
                slots[layer.name] = slot(Link(geometry_of(op), reads, margins.get(layer.sources[0], (0, 0))))
        for name, size in pins.items():
            slot(Link(Merge(concatenates=True), (slots[name], slot(Link(Global(size=size), (0,))))))
        return cls(axis, tuple(links))

    @property
    def period(self) -> int:
        """A growth of the input under which every length grows by a whole number."""
        slopes = [Fraction(1)]
        for op, reads, _ in self.links:
            read = [slopes[slot] for slot in reads]
            common = Fraction(gcd(*(slope.numerator for slope in read)), lcm(*(slope.denominator for slope in read)))
            slopes.append(common * _growth(op, self.axis))
        return lcm(*(slope.denominator for slope in slopes))

    def attempt(self, length: int) -> Attempt:
        lengths, clean, axis = [length], True, self.axis  # 0 stands for unknown
        for op, reads, margins in self.links:
            given = (lengths[reads[0]],) if len(reads) == 1 else tuple([lengths[slot] for slot in reads])
            result, uneven = ("unknown-layer", False) if 0 in given else _fit(op, axis, given, margins)
            if isinstance(result, int):
                lengths.append(result)
                clean = clean and not uneven
            elif result == "unknown-layer":
                lengths.append(0)
            elif result == "does-not-fit" and len(given) == 1 and isinstance(op, Window | Pad | Resize):
                return _TOO_SMALL
            else:
                ranks = map(sorted(given).index, given)
                return Attempt(False, False, (lengths.count(1), len(lengths), *ranks))
        # Lengths are linear in the number of periods, except where a length of 1 is broadcast or rounded to.
        cause = (lengths.count(1),)
        return Attempt(None, None if clean else False, cause) if 0 in lengths else Attempt(True, clean, cause)


@lru_cache(maxsize=65536)
def _fit(op: Op, axis: int, lengths: tuple[int, ...], margins: Margins = (0, 0)) -> tuple[int | MisfitCode, bool]:
    try:
        through = op.fit(axis, lengths)[0]
    except MisfitError as misfit:
        return misfit.code, False
    return through.length, is_uneven(through, margins)


@lru_cache(maxsize=4096)
def _keeps_length(op: Op, axis: int) -> bool:
    return _growth(op, axis) == 1 and all(_fit(op, axis, (length,))[0] == length for length in (1, limits.LENGTH))


def _growth(op: Op, axis: int) -> Fraction:
    """Output samples for each further input sample; 1 will do for an op with a size of its own."""
    if isinstance(op, Window):
        return Fraction(op.stride[axis]) ** (1 if op.kind == "deconv" else -1)
    if isinstance(op, PixelShuffle):
        return Fraction(op.factor[axis]) ** (-1 if op.inverse else 1)
    return op.scale[axis] if isinstance(op, Resize) and op.scale else Fraction(1)
