"""Cutting a signal into frames, their spectra, and the way back. A frame's samples, and its bins, are channels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, give_weights, per_axis
from rfreport.readers.builder.layouts import CHANNEL, TAP, Factor
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.signals import bins
from rfreport.readers.builder.values import Array, Constant, DraftLayer, Tensor
from rfreport.readers.model import NotUnderstoodError


class Framing(NamedTuple):
    length: int
    hop: int
    dilation: int = 1
    pad: tuple[int, int] = (0, 0)  # added to the signal before it is cut, and cut off after it is joined again


def frames(builder: Builder, x: Tensor, place: int, framing: Framing) -> Tensor:
    """The dimension at `place` then counts the frames, and a new last one holds the samples of each."""
    place = x.place(place)
    if bins.places_among(x, [place]):
        reach = framing.dilation * (framing.length - 1) + 1
        count = (x.shape[place] + sum(framing.pad) - reach) // framing.hop + 1
        return bins.with_lengths(builder, movement.unsqueeze(builder, x, [-1]), {place: count, x.rank: framing.length})
    return _framed(builder, "unfold", x, place, framing, framing.length)


def frames_by_table(builder: Builder, x: Tensor, place: int, table: Constant) -> Tensor | None:
    """As `numpy.take`, if each row of the table, or each column, lists the samples of one frame."""
    if len(table.shape) != 2 or min(table.shape) < 2 or table.as_mask is None:
        return None
    indices = table.as_mask
    in_columns = indices[0, 1] > indices[1, 0]
    rows = indices.T if in_columns else indices
    framing = _framing_in(rows)
    if framing is None or len(rows) != (x.shape[place] - rows[0, -1] - 1) // framing.hop + 1:
        return None
    y = frames(builder, x, place, framing)
    pair = (y.layout[-1], y.layout[place]) if in_columns else (y.layout[place], y.layout[-1])
    return Tensor(y.layer, (*y.layout[:place], *pair, *y.layout[place + 1 : -1]))


def _framing_in(rows: Array) -> Framing | None:
    """From the indices of each frame's samples."""
    (count, length), hop, dilation = rows.shape, int(rows[1, 0]), int(rows[0, 1])
    if min(hop, dilation) < 1 or (rows != hop * np.arange(count)[:, None] + dilation * np.arange(length)).any():
        return None
    return Framing(length, hop, dilation)


def overlap_add_by_table(builder: Builder, x: Tensor, place: int, table: Constant, length: int) -> Tensor:
    """Add the values along a dimension into a signal of some length, each at its index in the table.

    The dimension must list one frame after the other, and the table put each a hop after the last.
    """
    dim = layouts.significant(x.layout[place])
    if len(dim) == 2 and dim[0].role >= 0 and table.count == x.shape[place] and table.as_mask is not None:
        rows = table.as_mask.reshape(dim[0].length, dim[1].length)
        if (framing := _framing_in(rows)) and rows[-1, -1] < length:
            x = Tensor(x.layer, (*x.layout[:place], dim[:1], *x.layout[place + 1 :], dim[1:]))
            before, after = _zeros_of_taper(builder.tapers.get(x.layer), framing)
            pad = -before, int(rows[-1, -1]) + 1 - length - after
            return overlap_add(builder, x, place, -1, framing._replace(length=framing.length - before - after, pad=pad))
    raise NotUnderstoodError("it adds values at positions that a list gives")


def _zeros_of_taper(taper: Constant | None, framing: Framing) -> tuple[int, int]:
    if taper is None or taper.count != framing.length or framing.dilation > 1:
        return 0, 0
    return _zeros_around(Constant(taper.shape, load=lambda: taper.values), framing.length)


def spectrogram(
    builder: Builder, x: Tensor, place: int, framing: Framing, count: int, window: Constant | None
) -> Tensor:
    """As `frames`, with `count` bins of each frame's spectrum in the new last dimension."""
    place = x.place(place)
    before, after = _zeros_around(window, framing.length)
    if before or after:
        x, axes = _signal(builder, x, place)
        x = grid.add_margins(builder, "crop", x, axes, {place: (before, after)})
    spectra = _framed(builder, "spectrogram", x, place, framing._replace(length=framing.length - before - after), count)
    give_weights(spectra.layer, window)
    return spectra


def _zeros_around(window: Constant | None, length: int) -> tuple[int, int]:
    """How many samples at each end of a frame its window leaves out, since it is shorter than the transform.

    The single zero at the end of a taper, such as Hann's, is a part of the window.
    """
    if window is None:
        return 0, 0
    before = (length - window.count) // 2
    after = length - window.count - before
    if before or after or window.weights or window.values is None or not window.values.any():
        return before, after
    taps = np.flatnonzero(window.values)
    before, after = int(taps[0]), length - 1 - int(taps[-1])
    if before == after + 1:
        before = after
    return (before, after) if max(before, after) > 1 else (0, 0)


def _signal(builder: Builder, x: Tensor, place: int) -> tuple[Tensor, grid.AxisAt]:
    x, axes = grid.find_axes(builder, x, [place])
    if x.layer.scrambled or place not in axes:
        raise NotUnderstoodError("it slides along a dimension that is not an axis of the input")
    return x, axes


def _window_keys(builder: Builder, axes: grid.AxisAt, place: int, framing: Framing) -> dict[str, Any]:
    def on_axis(value: Any, neutral: Any, default: Any = None) -> Any:
        return per_axis(grid.for_axes(builder, axes, {place: value}, neutral), default)

    return {
        "kernel": on_axis(framing.length, 1),
        "stride": on_axis(framing.hop, 1, 1),
        "dilation": on_axis(framing.dilation, 1, 1),
        "pad": on_axis(framing.pad, (0, 0), 0),
    }


def _framed(builder: Builder, kind: str, x: Tensor, place: int, framing: Framing, count: int) -> Tensor:
    x, axes = _signal(builder, x, place)
    keys = _window_keys(builder, axes, place, framing)
    layer = builder.add(kind, [x.layer], **keys, channels=x.layer.channels * count)
    within = (Factor(TAP - axes[place], count),) if kind == "unfold" and count > 1 else layouts.channel_dim(count)
    return Tensor(layer, (*grid.output_of(layer, x, axes).layout, within))


def overlap_add(builder: Builder, x: Tensor, place: int, within: int, framing: Framing) -> Tensor:
    """Join the frames that `place` counts. The dimension `within` each frame is dropped; a negative `pad` adds."""
    place, within = x.place(place), x.place(within)
    x, axes = _signal(builder, x, place)
    if not layouts.only_channels(x.layout[within]):
        raise NotUnderstoodError("what it takes for the samples of a frame are positions of the map")
    before, after = framing.pad
    keys = _window_keys(builder, axes, place, framing._replace(pad=(max(before, 0), max(after, 0))))
    keys["output_pad"] = per_axis(grid.for_axes(builder, axes, {place: max(-after, 0)}, 0), 0)
    layer = builder.add("fold", [x.layer], **keys, channels=x.layer.channels // x.shape[within])
    if before < 0:
        layer = builder.add(
            "pad", [layer], amount=per_axis(grid.for_axes(builder, axes, {place: (-before, 0)}, (0, 0)))
        )
    layout = grid.output_of(layer, x, axes).layout
    return Tensor(layer, layout[:within] + layout[within + 1 :])


def inverse_spectrogram(builder: Builder, x: Tensor, framing: Framing, window: Constant | None) -> Tensor:
    """The last two dimensions are the bins and the frames."""
    before, after = _zeros_around(window, framing.length)
    pad = framing.pad[0] - before, framing.pad[1] - after
    signal = overlap_add(builder, x, -1, -2, framing._replace(length=framing.length - before - after, pad=pad))
    give_weights(signal.layer, window)
    return signal


def fourier(builder: Builder, x: Tensor, lengths: Mapping[int, int]) -> Tensor:
    """A transform along some dimensions, which then have these lengths. Each result reads all of its dimension."""
    if not all(layouts.only_channels(x.layout[place]) for place in lengths):
        x = grid.resolve_shuffle(builder, x)  # the signal may have been cut into frames by a reshape
    binned = {place: n for place, n in lengths.items() if layouts.only_channels(x.layout[place])}
    if binned:
        layout = layouts.replaced(x.layout, {place: layouts.channel_dim(n) for place, n in binned.items()})
        x = Tensor(builder.add("pointwise", [x.layer], channels=layouts.extent(layout, CHANNEL)), layout)
    on_axes = {place: n for place, n in lengths.items() if place not in binned}
    return _fourier_along_axes(builder, x, on_axes) if on_axes else x


def _fourier_along_axes(builder: Builder, x: Tensor, lengths: Mapping[int, int]) -> Tensor:
    x, axes = grid.find_axes(builder, x, list(lengths))
    size = list(x.layer.size)
    if any(length > 1 and axis not in axes.values() for axis, length in enumerate(size)):
        raise NotUnderstoodError("it transforms the map along some of its axes only")
    for place, axis in axes.items():
        size[axis] = lengths[place]
    resized = tuple(size) != x.layer.size
    layer: DraftLayer = builder.add("attention", [x.layer], size=size if resized else None, macs=0)
    layer.fixed_for_size = "number of frequencies" if resized else ""
    dims = {place: (Factor(axis, size[axis]),) for place, axis in axes.items()}
    return Tensor(layer, layouts.replaced(x.layout, dims))


def as_real(builder: Builder, x: Tensor) -> Tensor:
    """A complex value is one channel. This makes it two, in a new last dimension."""
    x = movement.unsqueeze(builder, x, [-1])
    return grid.with_length(builder, x, x.rank - 1, 2)


def as_complex(builder: Builder, x: Tensor) -> Tensor:
    if not layouts.only_channels(x.layout[-1]):
        raise NotUnderstoodError("it pairs the values of different positions")
    x = grid.with_length(builder, x, x.rank - 1, 1)
    return replace(x, layout=x.layout[:-1])
