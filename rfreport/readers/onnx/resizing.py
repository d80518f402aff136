"""Interpolation, padding and pixel shuffles."""

from fractions import Fraction
from math import isclose, prod
from typing import Any

from msgspec.structs import replace

from rfreport.readers.model import BORDERS, NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.layouts import CHANNEL
from rfreport.readers.onnx.rows import Rows, per_axis
from rfreport.readers.onnx.values import ROUNDED_UP, Row, Tensor

_MODES = {"nearest": None, "linear": "linear", "bilinear": "linear", "trilinear": "linear", "cubic": "cubic"}
_ROUNDINGS = {"round_prefer_floor": "half_down", "round_prefer_ceil": "half_up", "floor": "floor", "ceil": "ceil"}


def resize(rows: Rows, call: Call) -> Tensor:
    x, shape = call.x, call.x.shape
    old = call.op == "Upsample" or call.opset < 11
    sizes = call.numbers("sizes", 3)
    setting = ("sizes", 3) if sizes else ("scales", 1 if old else 2)
    given = [place_in(axis, len(shape)) for axis in call.get("axes", range(len(shape)))]
    values = dict(zip(given, call.numbers(*setting), strict=True))
    origins = dict(zip(given, call.origins(*setting)))
    changed = {place for place, value in values.items() if value != (shape[place] if sizes else 1)}
    spatial = {place for place in given if layouts.whole_axis(x.layout[place], x.row.size) is not None}
    x, axes = rows.gridded(x, sorted(changed | spatial))
    if x.row.scrambled or call.get("keep_aspect_ratio_policy", "stretch") != "stretch" or changed - axes.keys():
        raise NotUnderstoodError("its output cannot be placed on the input's grid")
    if sizes:
        size = rows.spread(axes, {place: values[place] for place in axes}, 0)
        size = [wanted or length for wanted, length in zip(size, x.row.size)]
        scale = [Fraction(wanted, length) for wanted, length in zip(size, x.row.size)]
    else:
        scale = rows.spread(axes, {place: _ratio(values[place]) for place in axes}, Fraction(1))
    keys = _sampling(call, old, scale, to_size=bool(sizes))
    tags = [origins[place] for place in axes]
    if sizes:
        row = to_size(rows, x.row, size, dict(zip(axes.values(), tags)), **keys)
    else:
        row = rows.add("upsample", [x.row], scale=per_axis([int(s) if s % 1 == 0 else str(s) for s in scale]), **keys)
        row.bound = "scale" if any(tags) else ""
    return rows.placed(x, row, axes)


def to_size(rows: Rows, source: Row, size: list[int], tags: dict[int, int], **keys: Any) -> Row:
    """An `upsample` to a size: that of another layer, if the graph reads it from there."""
    lent = [rows.lengths[tag - 1] for tag in tags.values() if tag > 0]
    if [axis for _, axis in lent] == list(tags) and len(lenders := {row for row, _ in lent}) == 1:
        like = lenders.pop()
        if like.size == tuple(size) and len(tags) == rows.dims:
            return rows.add("upsample", [source], like=like, **keys)
    row = rows.add("upsample", [source], size=per_axis(size), **keys)
    row.bound = "target size" if rows.baked or any(tags.values()) or len(tags) < rows.dims else ""
    return row


def _ratio(scale: float) -> Fraction:
    """The fraction that a float32 was rounded from."""
    simple = Fraction(scale).limit_denominator(4096)
    return simple if isclose(simple, scale, rel_tol=2e-7) else Fraction(scale).limit_denominator(2**20)


def _sampling(call: Call, old: bool, scale: list[Fraction], to_size: bool) -> dict[str, Any]:
    mode = _MODES[call.get("mode", "nearest")]
    coordinates = "asymmetric" if old else call.get("coordinate_transformation_mode", "half_pixel")
    rounding = "floor" if old else _ROUNDINGS[call.get("nearest_mode", "round_prefer_floor")]
    if old and not mode and min(scale) < 1:  # ONNX Runtime then rounds up on the axes that shrink
        if max(scale) > 1:
            raise NotUnderstoodError("it shrinks one axis and stretches another, for which its opset has no rule")
        rounding = "ceil"
    if mode and call.get("antialias") and min(scale) < 1:
        raise NotUnderstoodError("it shrinks with antialiasing")
    if coordinates == "tf_half_pixel_for_nn" and not mode and rounding == "floor":
        coordinates, rounding = "half_pixel", "half_up"
    exact = to_size or all(factor.denominator == 1 for factor in scale)
    if coordinates == "pytorch_half_pixel" or (coordinates == "half_pixel_symmetric" and exact):
        coordinates = "half_pixel"
    if coordinates not in ("half_pixel", "asymmetric", "align_corners"):
        raise NotUnderstoodError(f"it samples by the rule `{coordinates}`")
    return {
        "mode": mode,
        "align_corners": coordinates == "align_corners" or None,
        "coordinates": None
        if coordinates in ("align_corners", "half_pixel" if mode else "asymmetric")
        else coordinates,
        "rounding": None if mode or rounding == ("floor" if coordinates == "asymmetric" else "half_up") else rounding,
    }


def pad(rows: Rows, call: Call) -> Tensor:
    x, values, origins = call.x, call.numbers("pads", 1), call.origins("pads", 1)
    given = [place_in(axis, len(x.layout)) for axis in call.numbers("axes", 3) or range(len(x.layout))]
    pairs = dict(zip(given, zip(values[: len(given)], values[len(given) :]), strict=True))
    for place in [place for place, pair in pairs.items() if any(pair) and _is_channels(x, place)]:
        x = rechannelled(rows, x, place, x.shape[place] + sum(pairs.pop(place)))
    pairs = {place: pair for place, pair in pairs.items() if any(pair)}
    # Computed amounts of 0 keep their row, since they may be more at another size.
    if not pairs and not any(origins):
        return x
    x, axes = rows.gridded(x, list(pairs))
    row, sides = x.row, rows.spread(axes, pairs, (0, 0))
    bound = "padding" if any(origins) and row.sized else ""
    cropped = [(max(-before, 0), max(-after, 0)) for before, after in sides]
    added = [(max(before, 0), max(after, 0)) for before, after in sides]
    if any(map(any, cropped)):
        row = rows.add("crop", [row], amount=per_axis(cropped))
        row.bound = bound
    if row is x.row or any(map(any, added)):
        row = rows.add("pad", [row], amount=per_axis(added), mode=BORDERS[call.get("mode", "constant")])
        row.bound, row.ops = bound, frozenset(["Ceil"] if ROUNDED_UP in origins else [])
    return rows.placed(x, row, axes)


def _is_channels(x: Tensor, place: int) -> bool:
    return layouts.only_channels(x.layout[place]) and layouts.whole_axis(x.layout[place], x.row.size) is None


def rechannelled(rows: Rows, x: Tensor, place: int, length: int) -> Tensor:
    """With another number of channels in one dimension, and nothing new at any position."""
    if length < 1:
        raise NotUnderstoodError("its output is empty")
    layout = layouts.replaced(x.layout, {place: layouts.channel_dim(length)})
    return replace(x, row=rows.rechannelled(x.row, layouts.extent(layout, CHANNEL)), layout=layout)


def pixel_shuffle(rows: Rows, call: Call) -> Tensor:
    block, outward = call.get("blocksize"), call.op == "DepthToSpace"
    if layouts.extent(call.x.layout[:1], CHANNEL) > 1:
        return _space_and_batch(call.x, block, outward)
    x, axes = rows.gridded(call.x, (2, 3))
    if not layouts.only_channels(x.layout[1]):
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    scale = per_axis(rows.spread(axes, {2: block, 3: block}, 1))
    row = rows.add("pixelshuffle" if outward else "pixelunshuffle", [x.row], scale=scale)
    length = max(x.shape[1] * row.channels // x.row.channels, 1)
    return rows.placed(replace(x, layout=layouts.replaced(x.layout, {1: layouts.channel_dim(length)})), row, axes)


def _space_and_batch(x: Tensor, block: int, outward: bool) -> Tensor:
    """TensorFlow's way to dilate a convolution, which converters write with batch and channels swapped: a view."""
    channels, batch, height, width = x.shape
    if outward:
        split, order = (channels, block, block, batch // block**2, height, width), (0, 3, 4, 1, 5, 2)
        shape = channels, batch // block**2, height * block, width * block
    else:
        split, order = (channels, batch, height // block, block, width // block, block), (0, 3, 5, 1, 2, 4)
        shape = channels, batch * block**2, height // block, width // block
    cells = layouts.reshaped(x.layout, split) if prod(shape) == prod(x.shape) else None
    layout = cells and layouts.reshaped(tuple(cells[place] for place in order), shape)
    if not layout:
        raise NotUnderstoodError("it cuts across the axes of the map")
    return replace(x, layout=layout)


HANDLERS = {
    "Resize": resize,
    "Upsample": resize,
    "Pad": pad,
    "DepthToSpace": pixel_shuffle,
    "SpaceToDepth": pixel_shuffle,
}
