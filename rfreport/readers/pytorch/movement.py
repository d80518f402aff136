"""Ops that move, repeat, cut or join values."""

from fractions import Fraction

from msgspec.structs import replace

from rfreport.readers.builder import elementwise, grid, layouts, resizing
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import concatenation, movement, position_tables, rolls, slicing, writes
from rfreport.readers.builder.signals import flips
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.calls import BoundCall, Handler


def _reshape(builder: Builder, call: BoundCall) -> Tensor:
    call.covered("size", "shape", "stride")
    return movement.reshape(builder, call.x, call.shape)


def _squeeze(builder: Builder, call: BoundCall) -> Tensor:
    x = call.x
    if not x.rank:
        return x
    places = call.each("dim", 1) if "dim" in call else range(x.rank)
    return movement.squeeze(builder, x, [place for place in places if x.shape[place] == 1])


def _transpose(builder: Builder, call: BoundCall) -> Tensor:
    x = call.x
    order = list(range(x.rank))
    first, second = (0, -1) if call.op == "t" else (call["dim0"], call["dim1"])
    if order:
        order[first], order[second] = order[second], order[first]
    return movement.transpose(builder, x, order)


def _expand(builder: Builder, call: BoundCall) -> Tensor:
    """Also a write of one tensor over all of a larger one."""
    call.covered("size")
    x = movement.with_rank(call.x, len(call.shape))
    spatial = [place for place, dim in enumerate(x.layout) if layouts.whole_axis(dim, x.layer.size) is not None]
    sources = call.size_reads.sources_of(x, {place: call.shape[place] for place in spatial})
    return movement.expand(builder, x, call.shape, [sources.get(place, "written") for place in range(x.rank)])


def _fill(builder: Builder, call: BoundCall) -> Tensor:
    return movement.expand(builder, call["value"], call.shape)


def _repeat_interleave(builder: Builder, call: BoundCall) -> Tensor:
    """Along an axis, that is nearest upsampling."""
    x, place, repeats = call.x, call["dim"], call["repeats"]
    call.covered("output_size")
    if place is None or not isinstance(repeats, int):
        raise NotUnderstoodError("it repeats values by a list, or all in one row")
    place = x.place(place)
    if layouts.only_channels(x.layout[place]) and x.shape[place] > 1:
        return grid.with_length(builder, x, place, call.shape[place])
    if layouts.only_channels(x.layout[place]):
        return movement.expand(builder, x, call.shape)
    return resizing.resize_by(builder, x, {place: Fraction(repeats)})


def _slice(builder: Builder, call: BoundCall) -> Tensor:
    return slicing.slice_along(builder, call.x, call["dim"], slice(call["start"], call["end"], call["step"]))


def _unbind(builder: Builder, call: BoundCall) -> list[Tensor]:
    x, place = call.x, call["dim"]
    return [slicing.select(builder, x, place, index) for index in range(x.shape[place])]


def _index(builder: Builder, call: BoundCall) -> Tensor:
    given = [(place, index) for place, index in enumerate(call["indices"]) if index is not None]
    (place, index), *others = given
    if others or (index.values is not None and index.values.dtype.kind != "i"):
        lists = tuple(slice(None) if it is None else slicing.table_of(it) for it in call["indices"])
        return position_tables.moved(
            builder, call.x, lambda it: it[lists], "it picks values by a mask, or by several lists"
        )
    return slicing.take(builder, call.x, place, index)


def _roll(builder: Builder, call: BoundCall) -> Tensor | list[Tensor]:
    x = call.x
    shifts: dict[int, int] = {}
    for place, shift in zip(map(x.place, call.each("dims", 1)), call.each("shifts", 1)):
        if not layouts.only_channels(x.layout[place]):
            shifts[place] = shifts.get(place, 0) + shift
    if not shifts:
        return _among_channels(builder, call)
    return rolls.roll(builder, x, shifts)


def _index_select(builder: Builder, call: BoundCall) -> Tensor:
    index = call.constant("index")
    return slicing.take(builder, call.x, call["dim"], Constant((index.count,), load=lambda: index.values))


def _concat(builder: Builder, call: BoundCall) -> Tensor:
    operands: list[Operand] = [it for it in call["tensors"] if 0 not in it.shape]
    return concatenation.concat(builder, operands, call["dim"])


def _stack(builder: Builder, call: BoundCall) -> Tensor:
    place = call["dim"] % len(call.shape)
    operands: list[Operand] = []
    for it in call["tensors"]:
        if isinstance(it, Tensor):
            operands.append(movement.unsqueeze(builder, it, [place]))
        else:
            operands.append(Constant((*it.shape[:place], 1, *it.shape[place:]), it.weights))
    return concatenation.concat(builder, operands, place)


def _assign(builder: Builder, call: BoundCall) -> Tensor:
    old, new, region = call["self"], call["src"], dict(call["region"])
    some = new if isinstance(new, Tensor) else old
    for place, indices in region.items():
        if indices.step > 1 and not layouts.only_channels(some.layout[place]):
            raise NotUnderstoodError("it writes to every nth position")
        if indices.step > 1:  # the order of channels never matters
            region[place] = range(len(indices))
    if isinstance(new, Tensor):
        return writes.assign(builder, old, region, new)
    if not any(layouts.only_channels(old.layout[place]) and old.shape[place] > 1 for place in region):
        raise NotUnderstoodError("it blanks a part of the map")
    return elementwise.combine(builder, "add", [old, Constant((), new.weights)])  # other channels keep each position


def _flip(builder: Builder, call: BoundCall) -> Tensor:
    x = call.x
    for place in map(x.place, call["dims"]):
        if layouts.only_channels(x.layout[place]):
            x = replace(x, layer=builder.add("pointwise", [x.layer]))
        else:
            x = flips.flip(builder, x, place)
    return x


def _among_channels(builder: Builder, call: BoundCall) -> list[Tensor]:
    """An op that reorders values along some dimensions, if those hold nothing but channels."""
    x = call.x
    call.covered("shifts", "k", "groups")
    places = call.each("dims", 1) or call.each("dim", 1) or ([1] if "groups" in call else range(x.rank))
    if not all(layouts.only_channels(x.layout[place]) for place in places):
        raise NotUnderstoodError("it moves values between positions")
    for place in places:
        if call.shape[place] != x.shape[place]:
            return [grid.with_length(builder, x, x.place(place), call.shape[place])] * 2
    return [replace(x, layer=builder.add("pointwise", [x.layer]))] * 2


_AMONG_CHANNELS = ("channel_shuffle", "glu")

HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("clone", "contiguous", "_to_copy"), lambda _, call: call.x),
    **dict.fromkeys(("view", "_unsafe_view", "_reshape_alias", "reshape"), _reshape),
    "squeeze": _squeeze,
    "unsqueeze": lambda builder, call: movement.unsqueeze(builder, call.x, [call["dim"]]),
    "permute": lambda builder, call: movement.transpose(builder, call.x, call["dims"]),
    "transpose": _transpose,
    "t": _transpose,
    "flip": _flip,
    "expand": _expand,
    "copy": _expand,
    "fill": _fill,
    "repeat": lambda builder, call: movement.tile(builder, call.x, call["repeats"]),
    "repeat_interleave": _repeat_interleave,
    "slice": _slice,
    "select": lambda builder, call: slicing.select(builder, call.x, call["dim"], call["index"]),
    "unbind": _unbind,
    "index": _index,
    "gather": lambda builder, call: slicing.take_along(builder, call.x, call["dim"], call.constant("index")),
    "roll": _roll,
    "index_select": _index_select,
    "cat": _concat,
    "stack": _stack,
    "assign": _assign,  # no op of PyTorch's: it stands for a write through a view
    **dict.fromkeys(_AMONG_CHANNELS, _among_channels),
}
