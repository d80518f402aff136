"""Where a layer's batch, channels and axes lie in a tensor, through any reshapes and transposes.

The index along a dimension is read as a number of several digits, and each digit is a `Factor`: a piece of the batch,
of the channels, or of one axis. A map of 96 channels and 56x56 is `(C96) (H56) (W56)`. As tokens it is
`(H56 W56) (C96)`. Cut into windows of 7 it is `(H8 W8) (H7 W7) (C96)`, where `H8` has a step of 7, since it counts
windows, and `H7` a step of 1.

A transpose reorders the dimensions. A reshape lists all factors in order, and deals them out to the new dimensions,
cutting one in two where it must. Neither changes what a factor means, so a value's position on an axis is always the
sum of digit times step over that axis's factors. An op is understood by the factors of the dimensions that it works
on, so channels-last graphs, tokens and attention heads need no cases of their own.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from rfreport.network.base import Size

STACK, BATCH, CHANNEL = -3, -2, -1  # STACK counts the maps that the model itself has joined along the batch
_UNORDERED = (BATCH, CHANNEL)
# Channels whose order matters, since they stand for positions. KEY counts the keys in attention's scores, and
# `TAP - axis` the samples of a patch along that axis.
KEY, TAP = -4, -5


class Factor(NamedTuple):
    role: int  # one of those above, or the number of an axis
    length: int
    step: int = 1  # along its axis; the order of channels never matters


# Outermost first. An axis of length 1 keeps its factor, since it may be longer at another input size.
Dim = tuple[Factor, ...]
Layout = tuple[Dim, ...]


@lru_cache(maxsize=1024)
def channel_dim(count: int) -> Dim:
    return (Factor(CHANNEL, count),) if count != 1 else ()


def batch_dim(count: int) -> Dim:
    return (Factor(BATCH, count),) if count != 1 else ()


def stack_dim(count: int) -> Dim:
    return (Factor(STACK, count),) if count != 1 else ()


def channels_first(batch: int, channels: int, size: Size) -> Layout:
    return batch_dim(batch), channel_dim(channels), *((Factor(axis, length),) for axis, length in enumerate(size))


def from_roles(roles: Sequence[int], batch: int, channels: int, size: Size) -> Layout:
    """With one role in each dimension: `(BATCH, 0, 1, CHANNEL)` is an image with its channels last."""
    dims = {BATCH: batch_dim(batch), CHANNEL: channel_dim(channels)}
    dims |= {axis: (Factor(axis, length),) for axis, length in enumerate(size)}
    return tuple(dims[role] for role in roles)


@lru_cache(maxsize=256)
def whole_axes(size: Size) -> Layout:
    """A dimension for each axis of a map."""
    return tuple((Factor(axis, length),) for axis, length in enumerate(size))


@lru_cache(maxsize=4096)  # every op asks, and a network has few layouts
def shape_of(layout: Layout) -> Size:
    shape = []
    for dim in layout:
        length = 1
        for factor in dim:
            length *= factor.length
        shape.append(length)
    return tuple(shape)


def extent(dims: Iterable[Dim], role: int) -> int:
    """How much of the batch, of the channels or of one axis lies in some dimensions."""
    count = 1
    for dim in dims:
        for factor in dim:
            if factor.role == role or (role == CHANNEL and factor.role <= KEY):
                count *= factor.length
    return count


def positions(dims: Iterable[Dim]) -> int:
    count = 1
    for dim in dims:  # every op asks, and plain loops take half the time
        for factor in dim:
            if factor.role >= 0:
                count *= factor.length
    return count


@lru_cache(maxsize=4096)
def significant(dim: Dim) -> Dim:
    """Without factors of length 1, and with neighbours that continue each other as one."""
    if len(dim) == 1:
        return dim if dim[0].length != 1 else ()
    return _joined(factor for factor in dim if factor.length != 1)


@lru_cache(maxsize=4096)
def plain(dim: Dim) -> Dim:
    """As `significant`, with keys and taps as any other channels."""
    return significant(tuple([Factor(CHANNEL, f.length) if f.role <= KEY else f for f in dim]))


@lru_cache(maxsize=4096)
def only_channels(dim: Dim) -> bool:
    return all(factor.role == CHANNEL or factor.role <= KEY or factor.length == 1 for factor in dim)


@lru_cache(maxsize=4096)
def whole_axis(dim: Dim, size: Size) -> int | None:
    """The axis that a dimension is, in full and in order."""
    factors = significant(dim) or dim
    if len(factors) == 1 and factors[0].role >= 0 and factors[0].length == size[factors[0].role]:
        return factors[0].role
    return None


def starts_with_stack(layout: Layout, samples: int) -> bool:
    """Whether the values of each sample lie together, and the samples in order."""
    return significant(tuple(factor for dim in layout for factor in dim))[:1] == stack_dim(samples)


def has_axes(dims: Iterable[Dim]) -> bool:
    """An axis of length 1 counts too."""
    return any(factor.role >= 0 for dim in dims for factor in dim)


def without_axes(layout: Layout) -> Layout:
    return tuple(tuple(factor for factor in dim if factor.role < 0) for dim in layout)


def with_dims(layout: Layout, dims: Mapping[int, Dim]) -> Layout:
    """With other dimensions at some places, and the rest as they are."""
    return tuple(dims.get(place, dim) for place, dim in enumerate(layout))


def replaced(layout: Layout, dims: Mapping[int, Dim]) -> Layout:
    """With other dimensions at some places; the axes that those hold are taken from wherever they were."""
    return _replaced(layout, tuple(dims.items()))


@lru_cache(maxsize=4096)
def _replaced(layout: Layout, by_place: tuple[tuple[int, Dim], ...]) -> Layout:
    dims = dict(by_place)
    moved = {factor.role for dim in dims.values() for factor in dim if factor.role >= 0}
    return tuple(
        dims[place] if place in dims else tuple([factor for factor in dim if factor.role not in moved])
        for place, dim in enumerate(layout)
    )


def reshaped(layout: Layout, shape: Sequence[int]) -> Layout | None:
    """None if a new dimension would cut across the factors."""
    return _reshaped(layout, tuple(shape))


@lru_cache(maxsize=4096)
def _reshaped(layout: Layout, shape: Size) -> Layout | None:
    pending = list(_joined(factor for dim in layout for factor in dim))[::-1]
    dims: list[Dim] = []
    for length in shape:
        dim, missing = [], length
        if length == 1 and dims and pending and pending[-1].length == 1:
            dim.append(pending.pop())
        while missing > 1:
            role, whole, step = pending.pop()
            if missing % whole == 0:
                dim.append(Factor(role, whole, step))
                missing //= whole
            elif whole % missing == 0:
                rest = whole // missing
                dim.append(Factor(role, missing, 1 if role in _UNORDERED else step * rest))
                pending.append(Factor(role, rest, step))
                missing = 1
            elif any(factor.role <= KEY for old in layout for factor in old):
                return reshaped(tuple(map(plain, layout)), shape)
            else:
                return None
        dims.append(tuple(dim))
    return (*dims[:-1], dims[-1] + tuple(pending[::-1])) if dims else ()


def vector(shape: Size, batch: int, samples: int = 1) -> Layout:
    """All channels, after the samples of a stack and the batch."""
    channels, rest = divmod(prod(shape), samples * batch)
    layout = None if rest else reshaped((stack_dim(samples), batch_dim(batch), channel_dim(channels)), shape)
    return layout or tuple(map(channel_dim, shape))


def _joined(factors: Iterable[Factor]) -> Dim:
    joined: list[Factor] = []
    for factor in factors:
        outer = joined[-1] if joined else None
        if (
            outer
            and outer.role == factor.role
            and (factor.role in _UNORDERED or outer.step == factor.step * factor.length)
        ):
            joined[-1] = Factor(factor.role, outer.length * factor.length, factor.step)
        else:
            joined.append(factor)
    return tuple(joined)
