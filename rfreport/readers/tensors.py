"""The tensors of a Caffe or Keras model, and the layers that they become.

A framework has axes in any order; a network has a grid and channels. Each tensor says which of its axes is which, so
that layers are translated without knowing a size, and still hold after an override.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

from rfreport import limits
from rfreport.config.layers import LINEAR, NORMS
from rfreport.config.spec import NetworkSpec
from rfreport.errors import Position
from rfreport.geometry.steps import apply
from rfreport.network.base import Shape, Size
from rfreport.network.graph import INPUT
from rfreport.network.windows import Framework
from rfreport.readers.lowering import Context, lower
from rfreport.readers.model import LayerList, Model, NotUnderstoodError, compacted, too_many_layers
from rfreport.text import by_axis

BATCH, CHANNELS, UNIT = "batch", "channels", "unit"  # a unit axis has length 1 at every input size
# A number is an axis of the grid; a tuple is several axes run into one. Channels may be spread over several axes.
Axis = int | str | tuple[int | str, ...]
Axes = tuple[Axis, ...]
Lengths = Sequence[int | None]
_WEIGHTED = frozenset({*LINEAR, *NORMS, "scale", "prelu"})


class Tensor(NamedTuple):
    name: str
    axes: Axes
    flat: bool = False  # its channels were positions, so that their number follows the input size
    guessed: bool = False  # an unknown layer made it

    @property
    def grid(self) -> list[int]:
        """The axes of the grid that it has; it is 1 long on the others."""
        return [axis for axis in unfolded(self.axes) if isinstance(axis, int)]

    def place(self, index: int) -> int:
        """An axis's index, which may count from the end."""
        if not -len(self.axes) <= index < len(self.axes):
            raise NotUnderstoodError(f"its input has no axis {index}")
        return index % len(self.axes)

    def is_channels(self, index: int) -> bool:
        """Whether this axis holds all of the channels."""
        others = list(self.axes)
        return others.pop(self.place(index)) in (CHANNELS, UNIT) and CHANNELS not in unfolded(others)

    def with_channels_at(self, index: int) -> "Tensor":
        if not self.is_channels(index):
            raise NotUnderstoodError(f"it works on axis {index}, which does not hold the channels")
        place = self.place(index)
        return self._replace(axes=(*self.axes[:place], CHANNELS, *self.axes[place + 1 :]))


def unfolded(axes: Iterable[Axis]) -> list[int | str]:
    return [part for axis in axes for part in (axis if isinstance(axis, tuple) else (axis,))]


def map_axes(count: int, channels_first: bool) -> Axes:
    return (BATCH, CHANNELS, *range(count)) if channels_first else (BATCH, *range(count), CHANNELS)


def shape_of(axes: Axes, lengths: Lengths, dims: int) -> Shape:
    """The shape of a tensor whose axes have these lengths."""
    by_axis = dict(zip(axes, lengths))
    size = [by_axis.get(axis, 1) for axis in range(dims)]
    return Shape(tuple(length for length in size if length) if all(size) else None, by_axis.get(CHANNELS, 1))


class Builder:
    """Collects a model's layers. Shapes are those at the model's own input size."""

    def __init__(
        self, framework: Framework, dims: int, shape: Shape, channels_first: bool, names: Iterable[str], resized: bool
    ) -> None:
        self.framework: Framework = framework
        self.dims = dims
        self.channels_first = channels_first
        self.resized = resized  # the layers are for an input size other than the model's own
        self.single_size: str | None = None
        self.fitted: set[int] = set()  # the places of the layers that have a size baked in
        self.list = LayerList(names)
        self.shapes = {INPUT: shape}
        self._owners: dict[Hashable, str] = {}
        self.begin("", None, None)

    def begin(self, name: str, where: Position | None, weights: Hashable) -> None:
        """Start on one of the file's layers. Those with equal `weights` share them."""
        self.name, self.where, self.weights = name, where, weights

    def add(self, kind: str, sources: Sequence[Tensor], axes: Axes = (), /, suffix: str = "", **keys: Any) -> Tensor:
        """Append a layer; `suffix` names one of several that stand for one layer of the file."""
        if len(self.list.layers) >= limits.LAYERS:
            raise too_many_layers(self.where)
        weighted = kind in _WEIGHTED or "params" in keys
        if owner := weighted and self._owners.get((self.weights, suffix)):
            keys |= {"shares": owner, "params": None}
        wanted = f"{self.name}.{suffix}" if suffix else self.name
        name = self.list.add(wanted, kind, [source.name for source in sources], self.where, **keys)
        if weighted:
            self._owners.setdefault((self.weights, suffix), name)
        flat = kind == "flatten" and bool(sources[0].grid)
        flat |= kind not in LINEAR and any(source.flat for source in sources)
        return Tensor(name, axes or sources[0].axes, flat, kind == "unknown")

    def attempt(
        self, op: str, sources: Sequence[Tensor], translate: Callable[[], Any], suffix: str = ""
    ) -> list[Tensor]:
        """The outputs of `translate`, or of an unknown layer in its place."""
        try:
            outputs = translate()
        except NotUnderstoodError as error:
            read = sources or [Tensor(INPUT, map_axes(self.dims, self.channels_first))]
            return [self.add("unknown", read, suffix=suffix, op=op, reason=str(error) or None)]
        return [outputs] if isinstance(outputs, Tensor) else list(outputs)

    def side_input(self, lengths: Lengths, main: Lengths) -> Tensor:
        """A further input: on the grid if it is as large as the first, which has the lengths `main`."""
        axes = map_axes(len(lengths) - 2, self.channels_first)
        if not 2 <= len(lengths) <= self.dims + 2:
            raise NotUnderstoodError("its shape is not that of a map or a vector")
        shape, grid = shape_of(axes, lengths, self.dims), slice(2, None) if self.channels_first else slice(1, -1)
        on_grid = len(lengths) == self.dims + 2 and list(lengths[grid]) == list(main[grid])
        if not on_grid and not shape.size:
            raise NotUnderstoodError("the file does not give its size")
        size = None if on_grid else compacted(shape.size or ())
        return self.add("input", [Tensor(INPUT, axes)], channels=shape.channels, size=size)

    def shape(self, tensor: Tensor) -> Shape:
        for layer in self.list.layers[len(self.shapes) - 1 :]:
            op = lower(layer.checked(), Context(layer.type, self.dims, self.framework))
            needs = [*layer.sources, *filter(None, [layer.keys.get("like")])]
            self.shapes[layer.name] = apply(op, tuple(self.shapes[name] for name in needs)).shape
        return self.shapes[tensor.name]

    def length(self, tensor: Tensor, axis: Axis) -> int | None:
        shape = self.shape(tensor)
        known: dict[int | str, int | None] = {UNIT: 1, **dict(enumerate(shape.size or ()))}
        if tensor.axes.count(CHANNELS) < 2:
            known[CHANNELS] = shape.channels
        parts = [known.get(part) or 0 for part in unfolded([axis])]
        return prod(parts) or None

    def baked(self, tensor: Tensor, what: str) -> Size:
        """The size of a tensor, for a layer that is right at the model's own input size only."""
        own, size = self.shapes[INPUT].size, self.shape(tensor).size
        if not own or not size:
            raise NotUnderstoodError(f"its {what} depends on a size that the file does not give")
        if self.resized:
            raise NotUnderstoodError(f"its {what} is fixed for an input of {by_axis(own)}")
        self.fitted.add(len(self.list.layers))
        self.single_size = self.single_size or f"the {what} of `{self.name}` is fixed for an input of {by_axis(own)}"
        return size

    def as_map(self, tensor: Tensor, count: int, channels_first: bool) -> "Map":
        """A tensor as a layer with `count` spatial axes reads it."""
        if tensor.guessed and len(tensor.axes) != count + 2 and count <= self.dims:
            tensor = tensor._replace(axes=map_axes(count, channels_first))
        if len(tensor.axes) != count + 2:
            raise NotUnderstoodError(f"it is {count}-D, but its input has {len(tensor.axes)} axes")
        axes = list(tensor.with_channels_at(1 if channels_first else -1).axes)
        free = [axis for axis in range(self.dims) if axis not in tensor.grid]
        places = range(2, count + 2) if channels_first else range(1, count + 1)
        for place in places:
            if axes[place] == UNIT and free:
                axes[place] = free.pop(0)
        order = [axis for place in places if isinstance(axis := axes[place], int)]
        if len(order) < count:
            raise NotUnderstoodError("it slides along an axis that is not one of the input's")
        return Map(tensor._replace(axes=tuple(axes)), order, self.dims)


class Map(NamedTuple):
    """A tensor, and the axis of the grid behind each of a layer's spatial axes."""

    tensor: Tensor
    order: list[int]
    dims: int

    def each(self, values: Sequence[Any], others: Any, default: Any = None) -> Any:
        """A layer's values as a config gives them; None if they are the default."""
        placed = dict(zip(self.order, values))
        value = compacted([placed.get(axis, others) for axis in range(self.dims)])
        return None if value == default else value


def as_model(translate: Callable[[bool], tuple[Builder, Sequence[Tensor]]], title: str | None) -> Model:
    """`translate(resized)` gives the layers and the outputs; it runs again only if some layer has a size baked in."""

    def graph_of(builder: Builder, outputs: Sequence[Tensor]) -> NetworkSpec:
        names = {output.name: output.name for output in outputs if output.name != INPUT}
        fitted = frozenset(layer.name for place, layer in enumerate(builder.list.layers) if place in builder.fitted)
        return NetworkSpec(builder.list.layers, names, single_size=builder.single_size, size_dependent=fitted)

    builder, outputs = translate(False)
    own, shape = graph_of(builder, outputs), builder.shapes[INPUT]
    other = graph_of(*translate(True)) if builder.single_size else own
    return Model(
        lambda size: own if size == shape.size else other,
        builder.dims,
        shape.channels,
        shape.size,
        builder.framework,
        title,
    )
