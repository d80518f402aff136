"""What a tensor's dimensions are, as the layers of a file ask it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import per_axis
from rfreport.readers.builder.layouts import CHANNEL, Dim, Factor
from rfreport.readers.builder.values import Tensor
from rfreport.readers.layered.rows import RowBuilder, map_layout
from rfreport.readers.model import NotUnderstoodError


def is_guessed(x: Tensor) -> bool:
    """An unknown layer made it, so not even its rank is certain."""
    return x.layer.kind == "unknown"


def axes_in(dims: Sequence[Dim]) -> set[int]:
    """The network's axes that lie in some dimensions. One of length 1 counts: it may be longer at another size."""
    return {factor.role for dim in dims for factor in dim if factor.role >= 0}


def has_grid(x: Tensor) -> bool:
    return layouts.has_axes(x.layout)


def is_flat(x: Tensor) -> bool:
    """Its channels were positions, so that their number follows the input's size."""
    return x.layer.flattened and not has_grid(x)


def channel_count(x: Tensor) -> int | None:
    known = x.layer.channels_known and (x.layer.size_known or not is_flat(x))
    return x.layer.channels if known else None


def length_at(x: Tensor, place: int) -> int | None:
    """None for the batch, and where it is a guess."""
    place = x.place(place)
    if axes_in([x.layout[place]]):
        return x.shape[place] if x.layer.size_known else None
    return x.shape[place] if place > 0 and channel_count(x) else None


def within_position(x: Tensor, place: int) -> bool:
    """Whether a dimension has channels, or nothing."""
    dim = x.layout[x.place(place)]
    is_axis = axes_in([dim]) and not layouts.significant(dim)
    return x.place(place) > 0 and layouts.only_channels(dim) and not is_axis


def is_channels(x: Tensor, place: int) -> bool:
    """Whether a dimension has all the channels, and nothing else."""
    return within_position(x, place) and x.shape[place] == layouts.extent(x.layout, CHANNEL)


def with_channels_at(x: Tensor, place: int) -> Tensor:
    """For a row that works on the channels. A single channel gets a factor, so that the row's own go there too."""
    if not is_channels(x, place):
        raise NotUnderstoodError(f"it works on axis {place}, which does not hold the channels")
    return replace(x, layout=layouts.replaced(x.layout, {x.place(place): (Factor(CHANNEL, x.shape[place]),)}))


def with_units(x: Tensor, place: int, count: int) -> Tensor:
    """With some dimensions of length 1 before the one at `place`."""
    return replace(x, layout=(*x.layout[:place], *[()] * count, *x.layout[place:]))


class MapView(NamedTuple):
    """A tensor, and the network's axis behind each of the dimensions that a layer slides on."""

    tensor: Tensor
    order: list[int]
    dims: int

    def each(self, values: Sequence[Any], others: Any, default: Any = None) -> Any:
        """A layer's values as a config gives them; None if they are the default."""
        placed = dict(zip(self.order, values))
        return per_axis([placed.get(axis, others) for axis in range(self.dims)], default)


def as_map(builder: RowBuilder, x: Tensor, count: int, channels_first: bool) -> MapView:
    """A tensor as a layer with `count` spatial dimensions reads it."""
    if is_guessed(x) and x.rank != count + 2 and count <= builder.dims:
        x = replace(x, layout=map_layout(x.layer, count, channels_first))
    if x.rank != count + 2:
        raise NotUnderstoodError(f"it is {count}-D, but its input has {x.rank} axes")
    places, channels = (range(2, x.rank), 1) if channels_first else (range(1, x.rank - 1), -1)
    x, axes = grid.find_axes(builder, with_channels_at(x, channels), places)
    if len(axes) < count:
        raise NotUnderstoodError("it slides along an axis that is not one of the input's")
    x = with_channels_at(grid.output_of(x.layer, x, axes), channels)
    return MapView(x, [axes[place] for place in places], builder.dims)
