"""Ops that carry something from step to step along one dimension: recurrent layers and running sums."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from rfreport.network.base import Shape
from rfreport.network.graph import AXES
from rfreport.network.sequences import Direction
from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, give_weights, step_of
from rfreport.readers.builder.layouts import BATCH, CHANNEL
from rfreport.readers.builder.moving import stacks
from rfreport.readers.builder.signals import bins, states
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError, given_keys


class Cell(NamedTuple):
    kind: Literal["lstm", "gru", "rnn"]
    hidden: int
    weights: Sequence[Constant]
    bias: bool = True
    direction: Direction = "forward"
    depth: int = 1
    projection: int | None = None

    @property
    def directions(self) -> int:
        return 2 if self.direction == "both" else 1

    def settings(self) -> dict[str, Any]:
        """As the keys of a `recurrent` layer."""
        keys = {
            "cell": self.kind,
            "channels": self.hidden,
            "direction": None if self.direction == "forward" else self.direction,
            "num_layers": None if self.depth == 1 else self.depth,
            "projection": self.projection,
            "bias": None if self.bias else False,
        }
        return given_keys(keys)


def axis_key(builder: Builder, axis: int) -> str | None:
    """The last axis is the default."""
    return None if axis == builder.dims - 1 else AXES[builder.dims][axis]


def recurrent(builder: Builder, x: Tensor, steps: int, cell: Cell, initial: Sequence[Operand] = ()) -> Tensor:
    """The output at each step along the dimension `steps`. The last dimension holds the features."""
    steps = x.place(steps)
    x, axis = _steps_along(builder, bins.from_axes(builder, x, -1), steps)
    if not layouts.only_channels(x.layout[-1]):
        raise NotUnderstoodError("what it takes for features are not the map's channels")
    written = cell.directions * (cell.projection or cell.hidden)
    layout = (*x.layout[:-1], layouts.channel_dim(written))
    sequences = layouts.extent(x.layout[:-1], CHANNEL)  # such as one for each frequency
    if axis is None:
        # It runs within each position, as along the bins of a spectrogram.
        step = step_of("recurrent", cell.settings(), (Shape((1,), x.shape[-1]),))
        macs = sequences * (step.macs or 0)
        layer = builder.add("pointwise", [x.layer], channels=sequences * written, macs=macs, macs_per="position")
    else:
        keys = {"axis": axis_key(builder, axis), "bins": None if sequences == 1 else sequences}
        if not x.layer.channels_known:
            keys["in_channels"] = x.layer.channels
        layer = builder.add("recurrent", [x.layer], **cell.settings(), **keys)
    give_weights(layer, *cell.weights)
    for state in initial:
        if isinstance(state, Constant):
            layer.weights |= state.weights
    for given in dict.fromkeys(it.layer for it in initial if isinstance(it, Tensor)):
        layer = started_from(builder, layer, given)
    return Tensor(layer, layout)


def _steps_along(builder: Builder, x: Tensor, place: int) -> tuple[Tensor, int | None]:
    """The axis that a dimension is; None if it lies within a position."""
    x = stacks.as_channels_within(builder, x, [place])
    if layouts.extent([x.layout[place]], BATCH) > 1:
        raise NotUnderstoodError("it runs along the samples of a batch")
    if layouts.whole_axis(x.layout[place], x.layer.size) is None and not layouts.only_channels(x.layout[place]):
        x = grid.resolve_shuffle(builder, x)  # the signal may have been cut into chunks by a reshape
    if x.shape[place] > 1 and layouts.only_channels(x.layout[place]):
        return x, None
    x, axes = grid.find_axes(builder, x, [place])
    return x, axes.get(place)


def started_from(builder: Builder, layer: DraftLayer, state: DraftLayer) -> DraftLayer:
    """Each step reads its first state too. One that an earlier call left lies behind the input, as the past does."""
    if states.take_as_state(state):
        return layer
    if any(length not in (1, own) for length, own in zip(state.size, layer.size)):
        raise NotUnderstoodError("its first state is computed from other positions")
    return builder.add("add", [layer, builder.with_channels(state, 1)])


def last_state(builder: Builder, y: Tensor, steps: int, channels: Sequence[int]) -> Tensor:
    """What is left after all steps of `y`. The dimension `steps` is dropped, and `channels` replace the last one."""
    steps, layer = y.place(steps), y.layer
    axis = layouts.whole_axis(y.layout[steps], layer.size)
    if axis is not None and layer.size[axis] > 1:
        size = [1 if other == axis else "keep" for other in range(builder.dims)]
        layer = (
            builder.add("adaptivepool", [layer], size=size) if "keep" in size else builder.add("globalpool", [layer])
        )
    layout = (*y.layout[:steps], *y.layout[steps + 1 : -1], *map(layouts.channel_dim, channels))
    return Tensor(builder.with_channels(layer, layouts.extent(layout, CHANNEL)), layout)


def cumulative(builder: Builder, x: Tensor, place: int, direction: Direction = "forward") -> Tensor:
    """A running sum, product or maximum."""
    x, axis = _steps_along(builder, x, x.place(place))
    if axis is None:
        return replace(x, layer=builder.add("pointwise", [x.layer]))
    return replace(x, layer=along_axis(builder, x.layer, axis, direction))


def along_axis(builder: Builder, source: DraftLayer, axis: int, direction: Direction) -> DraftLayer:
    stated = None if direction == "forward" else direction
    return builder.add("cumulative", [source], axis=axis_key(builder, axis), direction=stated)
