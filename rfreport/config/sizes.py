"""Input sizes, and how many axes a network has."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rfreport import limits
from rfreport.config.layers import LayerSpec, spatial_keys
from rfreport.config.source import Map, entries
from rfreport.config.validate import shown
from rfreport.config.values import Lengths
from rfreport.errors import InputError, Position
from rfreport.text import by_axis, plural

_LIKELY_CHANNELS = 4
_SHOW_AXES = ("kernel", "stride", "dilation", "scale", "size")  # a `pad` of `[1, 2]` might mean before and after


class WrittenSize(NamedTuple):
    lengths: Lengths
    where: Position | None


def parse_size(given: Any, where: Position | None = None) -> WrittenSize:
    try:
        return WrittenSize(Lengths(given), where)
    except ValueError:
        raise InputError(f"`{shown(given)}` is not an input size: give {Lengths.expected}", where) from None


def written_sizes(settings: Map) -> list[WrittenSize]:
    listed = entries(settings.get("sizes"), settings.where("sizes"))
    if len(listed) > limits.SIZES:
        message = f"{len(listed):,} sizes pass the limit of {limits.SIZES}; `rfreport sizes` explores a range"
        raise InputError(message, settings.where("sizes"))
    return [parse_size(*entry) for entry in listed]


def infer_dims(sizes: list[WrittenSize], layers: Iterable[LayerSpec], is_signal: bool) -> int:
    """From layers or sizes that show their axes; else 1 for a signal with a sample rate, and 2 for all else."""
    for layer in layers:
        if layer.dims:
            return layer.dims
        if not all(str(layer.keys.get(key, 1)).isdigit() for key in _SHOW_AXES):
            for key, value in spatial_keys(layer.checked()).items():
                if key in _SHOW_AXES:
                    return len(value.values)
    for lengths, where in sizes:
        if lengths.bare:
            continue
        if len(lengths.values) == 3 and min(lengths.values[::2]) <= _LIKELY_CHANNELS:
            remedy = "give a channel count as `channels`, or set `dims: 3` for a volume"
            raise InputError(f"`{by_axis(lengths.values)}` could be an image with its channels; {remedy}", where)
        return len(lengths.values)
    if is_signal:
        return 1
    for lengths, where in sizes:
        if lengths.values[0] > limits.BARE_IMAGE_SIZE:
            remedy = "set `dims: 1` under `input` for a signal, or `dims: 2` for an image"
            raise InputError(f"a size of {lengths} does not show how many axes it has; {remedy}", where)
    return 2


def on_axes(size: WrittenSize, dims: int) -> tuple[int, ...]:
    lengths = size.lengths.on(dims)
    if len(lengths) != dims:
        remedy = "give the channels as `channels` under `input`, and leave out the batch"
        raise InputError(
            f"the size `{by_axis(lengths)}` has {plural(len(lengths), 'number')}, but the network is {dims}-D; "
            + (remedy if len(lengths) > dims else "give one for each axis"),
            size.where,
        )
    return lengths


def distinct(sizes: list[WrittenSize], dims: int) -> list[tuple[int, ...]]:
    found: list[tuple[int, ...]] = []
    for size in sizes:
        if (lengths := on_axes(size, dims)) in found:
            remedy = f"each entry of `sizes` is a whole size, so list `{by_axis(lengths)}` once"
            raise InputError(f"the size {by_axis(lengths)} is listed twice; {remedy}", size.where)
        found.append(lengths)
    return found
