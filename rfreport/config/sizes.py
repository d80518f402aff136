"""Input sizes, and how many axes a network has."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from rfreport import limits
from rfreport.config.layers import spatial_keys
from rfreport.config.source import THOUSANDS, Map, entries, split_number
from rfreport.config.spec import LayerSpec
from rfreport.config.validate import shown
from rfreport.config.values import Lengths
from rfreport.errors import InputError, Position
from rfreport.text import by_axis, plural

_LIKELY_CHANNELS = 4
_LONGEST_SHAPE = 5  # a batch, channels and three axes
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
    is_signal = "sample_rate" in settings or settings.get("dims") == "1"
    for (before, here), (after, there) in pairwise(listed):
        text = f"{before},{after}"
        touch = here and there and there.line == here.line and there.column == (here.column or 0) + len(str(before)) + 1
        # `[96,128]` are two likely sizes of an image; `[1,280]` are not, and nor is `[44,100]` of a signal.
        if touch and THOUSANDS.fullmatch(text) and (is_signal or len(before) == 1 or not before.isdigit()):
            raise split_number(text, here)
    return [parse_size(*entry) for entry in listed]


def bare_numbers(given: Any) -> list[str]:
    """The entries of a list such as `[480, 640]`, which could be one size or several; else none."""
    is_bare = isinstance(given, list) and 1 < len(given) <= _LONGEST_SHAPE and all(str(it).isdigit() for it in given)
    return list(given) if is_bare else []


def refuse_ambiguous_size(key: str, given: Any, where: Position | None) -> None:
    """Only under `sizes` is a list of numbers known to be several sizes."""
    if not (numbers := bare_numbers(given)):
        return
    if len(numbers) == 2:
        one = f"`sizes: [{by_axis(map(int, numbers))}]` for one"
    else:
        one = "`{channels: 3, sizes: [480x640]}` for one, with its channels apart"
    remedy = f"under `input`, write {one}, or `sizes: {shown(numbers)}` for several"
    raise InputError(f"`{key}: {shown(numbers)}` is ambiguous: it could be one size or {len(numbers)}; {remedy}", where)


def chosen_sizes(
    given: Any, where: Position | None, dims: int, configured: list[tuple[int, ...]], subject: str
) -> list[WrittenSize]:
    """The `size` of an `expect`. The configured sizes show whether `[480, 640]` is one or two."""
    several = [parse_size(*entry) for entry in entries(given, where)]
    numbers = bare_numbers(given)
    if len(numbers) != dims:
        return several
    one = parse_size(numbers, where)
    is_one = on_axes(one, dims) in configured
    if len(set(numbers)) == 1:
        return [one]
    if is_one != all(on_axes(size, dims) in configured for size in several):
        return [one] if is_one else several
    squares = ", ".join(by_axis(on_axes(size, dims)) for size in several)
    remedy = f"write `{by_axis(on_axes(one, dims))}` for one, or `[{squares}]` for several, as `input.sizes` has them"
    raise InputError(f"{subject}`size: {shown(numbers)}` is ambiguous: it could be one size or {dims}; {remedy}", where)


def infer_dims(sizes: list[WrittenSize], layers: Iterable[LayerSpec], is_signal: bool) -> int:
    """From layers or sizes that show their axes; else 1 for a signal with a sample rate, and 2 for all else."""
    for layer in layers:
        if layer.type in ("flatten", "globalpool") and not layer.dims:
            break  # what follows reads vectors, as `BatchNorm1d` does in a network of any dimension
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
