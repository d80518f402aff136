"""The rows that each layer of a file comes to."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from msgspec.structs import replace

from rfreport import limits
from rfreport.config.layers import LINEAR, NORMS
from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.network.windows import Framework
from rfreport.readers.builder import inputs, layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import BATCH, CHANNEL, Factor, Layout
from rfreport.readers.builder.moving import stacks
from rfreport.readers.builder.unknowns import unknown
from rfreport.readers.builder.values import DraftLayer, Origin, Tensor
from rfreport.readers.model import NotUnderstoodError, too_many_layers
from rfreport.text import by_axis

Lengths = Sequence[int | None]  # of a tensor's dimensions, as a file gives them; None where it leaves one open
_WEIGHTED = frozenset({*LINEAR, *NORMS, "scale", "prelu"})


class RowBuilder(Builder):
    def __init__(
        self, framework: Framework, dims: int, channels_first: bool, own_size: Size | None, resized: bool
    ) -> None:
        """With `resized`, the model is read at its `own_size`, but the rows are to serve all other sizes."""
        super().__init__(dims, framework=framework, sizes_as_numbers=False)
        self.channels_first = channels_first
        self.own_size = own_size
        self.resized = resized
        self.weights_id: Hashable = None

    @property
    def name(self) -> str:
        """That of the file's current layer."""
        return self.origin.name

    def begin(self, op: str, name: str, where: Position | None, weights_id: Hashable = None) -> None:
        """Start on one of the file's layers. Those with equal `weights_id` share their weights."""
        if len(self.layers) > limits.LAYERS:
            raise too_many_layers(where)
        self.origin = Origin(op, name, where=where)
        self.weights_id = weights_id

    def attempt(
        self, sources: Sequence[Tensor], translate: Callable[[], Tensor | Sequence[Tensor]], suffix: str = ""
    ) -> list[Tensor]:
        """The outputs of `translate`, or of an unknown layer in its place."""
        first, origin = len(self.layers), self.origin
        try:
            outputs = translate()
            for layer in self.layers[first:]:
                self._check_size(layer)
                layer.name = layer.name or f"{origin.name}.{layer.kind}"
        except NotUnderstoodError as error:
            del self.layers[first:]
            self.origin = origin
            return [self.unknown(sources, str(error), suffix)]
        except InputError as error:
            if error.where:
                raise
            raise InputError(f"layer `{origin.name}`: {error}", origin.where) from None
        return [outputs] if isinstance(outputs, Tensor) else list(outputs)

    def _check_size(self, layer: DraftLayer) -> None:
        if not layer.fixed_for_size:
            return
        if not layer.size_known:
            raise NotUnderstoodError(f"its {layer.fixed_for_size} depends on a size that the file does not give")
        if self.resized:
            raise NotUnderstoodError(f"its {layer.fixed_for_size} is fixed for an input of {by_axis(self.image.size)}")

    def unknown(self, sources: Sequence[Tensor], reason: str, suffix: str = "") -> Tensor:
        if not sources:
            sources = [Tensor(self.image, map_layout(self.image, self.dims, self.channels_first))]
        return self.named(unknown(self, sources, None, reason), suffix)

    def row(
        self, kind: str, sources: Sequence[Tensor], layout: Layout | None = None, /, suffix: str = "", **keys: Any
    ) -> Tensor:
        """Append a layer with the keys of a config. It keeps its first source's layout, unless it is given another.

        `suffix` names one of several rows that stand for one layer of the file.
        """
        layer = self.add(kind, [source.layer for source in sources], **keys)
        layer.fixed_for_size = ""  # its keys are the file's own
        if kind in _WEIGHTED or "params" in keys:
            layer.weights_id = self.weights_id, suffix
        return self.named(Tensor(layer, _following(layer, sources[0].layout if layout is None else layout)), suffix)

    def named(self, x: Tensor, suffix: str = "") -> Tensor:
        """Make a tensor the output of the file's current layer: an `identity`, if no op has made a layer for it."""
        layer = x.layer
        if layer.name or layer is self.image or layer.kind in stacks.STAND_INS:
            layer = self.add("identity", [layer])
        layer.name = f"{self.name}.{suffix}" if suffix else self.name
        layer.listed = True
        return replace(x, layer=layer)

    def further_input(self, lengths: Lengths, image_lengths: Lengths) -> Tensor:
        count = len(lengths) - 2
        if not 0 <= count <= self.dims:
            raise NotUnderstoodError("its shape is not that of a map or a vector")
        roles = map_roles(count, self.channels_first)
        size, channels = size_and_channels(roles, lengths, self.dims)
        axes = slice(2, None) if self.channels_first else slice(1, -1)
        follows_image = count == self.dims and list(lengths[axes]) == list(image_lengths[axes])
        if follows_image:
            size = self.image.size
        if not size:
            raise NotUnderstoodError("the file does not give its size")
        x = inputs.further_map(self, "", roles, size, channels)
        if not follows_image and (count < self.dims or not self.own_size):
            inputs.take_off_grid(x.layer)
        x.layer.fixed_for_size = ""  # it keeps its size
        return self.named(x)


def map_roles(count: int, channels_first: bool) -> tuple[int, ...]:
    """What the dimensions of a map with `count` axes are."""
    return (BATCH, CHANNEL, *range(count)) if channels_first else (BATCH, *range(count), CHANNEL)


def map_layout(layer: DraftLayer, count: int, channels_first: bool) -> Layout:
    layout = layouts.from_roles(map_roles(count, channels_first), 1, layer.channels, layer.size)
    return layouts.stack_dim(layer.samples), *layout[1:]


def size_and_channels(roles: Sequence[int], lengths: Lengths, dims: int) -> tuple[Size | None, int | None]:
    """A tensor is 1 long on the axes that it lacks."""
    by_role = dict(zip(roles, lengths))
    size = [by_role.get(axis, 1) or 0 for axis in range(dims)]
    return tuple(size) if all(size) else None, by_role.get(CHANNEL, 1)


def _following(layer: DraftLayer, layout: Layout) -> Layout:
    """A layout with the lengths of a layer's output. New channels go where the old ones were, or else last."""
    dims = list(layout)
    for place, dim in enumerate(layout):
        if len(dim) == 1 and (axis := dim[0].role) >= 0 and layouts.extent(layout, axis) != layer.size[axis]:
            dims[place] = (Factor(axis, layer.size[axis]),)
    places = [place for place, dim in enumerate(layout) if any(factor.role == CHANNEL for factor in dim)]
    if layouts.extent(layout, CHANNEL) != layer.channels or layer.channels == 1:
        for place in places:
            dims[place] = tuple(factor for factor in dims[place] if factor.role != CHANNEL)
        dims[places[0] if places else -1] += layouts.channel_dim(layer.channels)
    return tuple(dims)
