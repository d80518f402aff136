"""A model's inputs. `roles` says what each dimension is: BATCH, CHANNEL, or the number of an axis."""

from collections.abc import Sequence
from fractions import Fraction

from rfreport.network.base import Size
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, per_axis, scale_key
from rfreport.readers.builder.layouts import CHANNEL
from rfreport.readers.builder.values import DraftLayer, Tensor

_USUAL_CHANNELS = 3


def image(builder: Builder, name: str, roles: Sequence[int], size: Size, channels: int | None) -> Tensor:
    """The input that becomes `input`. It comes before all else; `name` is the model's own for it, or empty."""
    layer = DraftLayer("input", [], {}, builder.origin, 0, size, channels or _USUAL_CHANNELS, name=name)
    layer.channels_known = channels is not None
    builder.layers.append(layer)
    return Tensor(layer, layouts.from_roles(roles, builder.batch, layer.channels, size))


def further_map(
    builder: Builder,
    name: str,
    roles: Sequence[int],
    size: Size,
    channels: int | None,
    scales: list[Fraction] | None = None,
) -> Tensor:
    """Another input with axes. It shares the image's grid if their sizes are in a whole ratio on every axis.

    `scales` are those ratios, where the reader knows them; the size may then have been rounded down.
    """
    scales = scales or _whole_ratios(size, builder.image.size)
    layer = builder.add("input", [builder.image], scale=scales and scale_key(scales, default=1), channels=channels)
    layer.size = size
    if not scales:
        take_off_grid(layer)
    layer.name = name
    layer.channels, layer.channels_known = channels or 1, channels is not None
    return Tensor(layer, layouts.from_roles(roles, builder.batch, layer.channels, size))


def take_off_grid(layer: DraftLayer) -> None:
    """Give a further input a size of its own, and so no field."""
    layer.keys.pop("scale", None)
    layer.keys["size"] = per_axis(layer.size)
    layer.local = layer.follows_input_size = False
    layer.fixed_for_size = "size" if layer.positions > 1 else ""


def _whole_ratios(size: Size, image_size: Size) -> list[Fraction] | None:
    ratios = [Fraction(length, image_length) for length, image_length in zip(size, image_size)]
    for length, ratio in zip(size, ratios):
        # A length of 1 divides any other, but stands for all of it.
        if 1 not in (ratio.numerator, ratio.denominator) or (length == 1 and ratio != 1):
            return None
    return ratios


def further_values(builder: Builder, name: str, shape: Size) -> Tensor:
    """Another input that is no map, such as a time step, a label or a state."""
    layout = layouts.vector(shape, builder.batch)
    layer = builder.add("input", [builder.image], size=1, channels=layouts.extent(layout, CHANNEL))
    layer.name, layer.follows_input_size = name, False
    return Tensor(layer, layout)
