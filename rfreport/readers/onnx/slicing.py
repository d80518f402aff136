"""Taking tensors apart, and joining them."""

from itertools import accumulate

from msgspec.structs import replace

from rfreport import limits
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.constants import slices
from rfreport.readers.onnx.elementwise import aligned
from rfreport.readers.onnx.layouts import CHANNEL
from rfreport.readers.onnx.resizing import rechannelled
from rfreport.readers.onnx.rows import Rows, per_axis, sides_of
from rfreport.readers.onnx.values import Const, Tensor
from rfreport.readers.onnx.views import reshaped, squeezed


def _taken(rows: Rows, x: Tensor, place: int, chosen: range, bound: bool = True) -> Tensor:
    """Some indices of one dimension; `bound` if they were worked out for this input size."""
    length = x.shape[place]
    if not chosen:
        raise NotUnderstoodError("its output is empty")
    if layouts.only_channels(x.layout[place]):
        return x if len(chosen) == length else _channels(rows, x, place, chosen)
    if chosen.step < 0:
        raise NotUnderstoodError("it reverses an axis")
    # Bounds that take everything keep their row if they may take less at another size.
    if len(chosen) == length and not (bound and layouts.whole_axis(x.layout[place], x.row.size) is not None):
        return x
    x, axes = rows.gridded(x, [place])
    row, sides = x.row, rows.spread(axes, {place: (chosen.start, length - chosen.stop)}, (0, 0))
    if any(map(any, sides)) or (bound and chosen.step == 1):
        if row.kind == "crop":  # one axis after the other
            sides = [(ours[0] - its[0], ours[1] - its[1]) for ours, its in zip(sides, sides_of(row))]
            row, bound = row.sources[0], bound or bool(row.bound)
        row = rows.add("crop", [row], amount=per_axis(sides))
        row.bound = "slice" if bound and row.sized else ""
    if chosen.step > 1:
        row = rows.add("maxpool", [row], kernel=1, stride=per_axis(rows.spread(axes, {place: chosen.step}, 1)))
    return rows.placed(x, row, axes)


def _channels(rows: Rows, x: Tensor, place: int, chosen: range) -> Tensor:
    length, count = x.shape[place], len(chosen)
    layout = layouts.replaced(x.layout, {place: layouts.channel_dim(count)})
    if length % count == 0 and chosen.start % count == 0 and count > 1:
        row = rows.add("split", [x.row], parts=length // count, part=chosen.start // count)
    else:
        offset = chosen.start if length == x.row.channels else None
        row = rows.add("split", [x.row], channels=layouts.extent(layout, CHANNEL), offset=offset or None)
    return replace(x, row=row, layout=layout)


def _slice(rows: Rows, call: Call) -> Tensor:
    x = call.x
    origins = zip(call.origins("starts", 1), call.origins("ends", 2))
    for (place, part), tags in zip(slices(call, len(x.layout)).items(), origins):
        # Only a start counted from the front, with an end counted from the back, cuts the same off at every size.
        margins = part.start >= 0 and not 0 <= part.stop <= limits.LENGTH and not any(tags)
        x = _taken(rows, x, place, range(x.shape[place])[part], bound=not margins)
    return x


def _split(rows: Rows, call: Call) -> list[Tensor]:
    x = call.x
    place = place_in(call.get("axis", 0), len(x.layout))
    whole = range(x.shape[place])
    lengths = call.numbers("split", 1) or [-(len(whole) // -len(call.node.output))] * len(call.node.output)
    return [_taken(rows, x, place, whole[end - n : end]) for n, end in zip(lengths, accumulate(lengths))]


def _gather(rows: Rows, call: Call) -> Tensor:
    x, indices = call.x, call.weight(1)
    place = place_in(call.get("axis", 0), len(x.layout))
    whole = range(x.shape[place])
    if not indices.shape:
        index = whole[indices.numbers()[0]]
        return squeezed(_taken(rows, x, place, whole[index : index + 1]), {place})
    if layouts.only_channels(x.layout[place]):
        x = rechannelled(rows, x, place, indices.count)
        dims = tuple(map(layouts.channel_dim, indices.shape))
        return replace(x, layout=x.layout[:place] + dims + x.layout[place + 1 :])
    if len(x.layout) == 1 and x.row.positions == 1 and indices.count == len(whole):
        return reshaped(rows, x, indices.shape)  # how `as_strided` is exported, after a global pooling
    wanted = [whole[index] for index in indices.numbers()]
    step = wanted[1] - wanted[0] if len(wanted) > 1 else 1
    if len(indices.shape) > 1 or step < 1 or list(chosen := whole[wanted[0] : wanted[-1] + 1 : step]) != wanted:
        raise NotUnderstoodError("it picks positions by a list")
    return _taken(rows, x, place, chosen)


def _concat(rows: Rows, call: Call) -> Tensor:
    parts = call.tensors
    place = place_in(call.get("axis"), len(parts[0].layout))
    constants = [value for value in call.constants if value.count]
    if len(parts) == 1 and not constants:
        return parts[0]
    dims = [x.layout[place] for x in parts]
    stacked = any(layouts.significant(dim) for dim in dims) or not any(dims) or not any(x.row.local for x in parts)
    if not (stacked and all(map(layouts.only_channels, dims))):
        if not constants and (wrapped := _wrapped(rows, parts, place)):
            return wrapped
        if any(x.row.on_grid and not _flattens(x, place) for x in parts):
            raise NotUnderstoodError("it joins maps along an axis")
        if len(parts) == 1:
            return _with_tokens(rows, call, place, constants)
        parts = [rows.flatten(x) for x in parts]
    length = sum(x.shape[place] for x in parts)
    x = parts[0]
    if len(parts) > 1:
        parts, layout = aligned(rows, parts, joined=place)
        layout = layouts.replaced(layout, {place: layouts.channel_dim(length)})
        x = Tensor(rows.add("concat", [part.row for part in parts]), layout, tiled=x.tiled)
    if constants:
        x = rechannelled(rows, x, place, length + sum(value.shape[place] for value in constants))
        x.row.weights = _learned(rows, constants)
    return x


def _wrapped(rows: Rows, parts: list[Tensor], place: int) -> Tensor | None:
    """Circular padding, if the parts are a map between its own end and its own start."""
    x = max(parts, key=lambda part: part.shape[place])
    at, axis = parts.index(x), layouts.whole_axis(x.layout[place], x.row.size)
    if axis is None or at > 1 or len(parts) > at + 2:
        return None
    added = [0, 0]
    for order, part in enumerate(parts):
        if order != at:
            added[order > at] = part.shape[place]
            cut = (part.shape[place] - x.shape[place], 0)[:: 1 if order < at else -1]
            cuts = tuple(rows.spread({place: axis}, {place: cut}, (0, 0)))
            is_edge = part.row.kind == "crop" and part.row.sources == [x.row] and sides_of(part.row) == cuts
            if not is_edge or rows.placed(x, part.row, {place: axis}).layout != part.layout:
                return None
    amount = per_axis(rows.spread({place: axis}, {place: tuple(added)}, (0, 0)))
    return rows.placed(x, rows.add("pad", [x.row], amount=amount, mode="circular"), {place: axis})


def _flattens(x: Tensor, place: int) -> bool:
    """Whether a dimension lists all positions as tokens or anchors do, rather than as one axis."""
    dim = x.layout[place]
    return layouts.positions([dim]) == x.row.positions and len(dim) > 1


def _with_tokens(rows: Rows, call: Call, place: int, constants: list[Const]) -> Tensor:
    """Constants among the positions, such as a class token."""
    x = call.tensors[0]
    at = next(order for order, value in enumerate(call.inputs) if value is x)
    before, after = (sum(it.shape[place] for it in side if it) for side in (call.inputs[:at], call.inputs[at + 1 :]))
    x, axes = rows.gridded(rows.along(x, [place]), [place])
    row = rows.add("pad", [x.row], amount=per_axis(rows.spread(axes, {place: (before, after)}, (0, 0))))
    row.weights = _learned(rows, constants)
    return rows.placed(x, row, axes)


def _learned(rows: Rows, constants: list[Const]) -> dict[str, int]:
    return {name: count for value in constants for name, count in rows.learned(value).items()}


HANDLERS = {"Slice": _slice, "Split": _split, "Gather": _gather, "Concat": _concat}
