"""Writes to channels that a fixed list names, as in `y[:, [0, 2]] = z`."""

from rfreport.readers.builder import elementwise, layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import movement, slicing, writes
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.calls import BoundCall, Handler


def _index_put(builder: Builder, call: BoundCall) -> Tensor:
    (place, index), *others = [(place, index) for place, index in enumerate(call["indices"]) if index is not None]
    if others:
        raise NotUnderstoodError("it writes by several lists of indices")
    return _put(builder, call["self"], place, index, call["values"], adds=call["accumulate"])


def _index_copy(builder: Builder, call: BoundCall) -> Tensor:
    return _put(builder, call["self"], call["dim"], call["index"], call["source"], adds=call.op == "index_add")


def _put(builder: Builder, old: Operand, place: int, index: Constant, new: Operand, adds: bool) -> Tensor:
    """The order of channels never matters, so those that are written are taken to be the first."""
    place %= len(old.shape)
    if index.values is None or index.values.dtype.kind != "i" or len(index.shape) != 1:
        raise NotUnderstoodError("it writes by a mask, or by a table of indices")
    shape = (*old.shape[:place], index.count, *old.shape[place + 1 :])
    if len({number % old.shape[place] for number in index.numbers()}) < index.count:
        raise NotUnderstoodError("it writes to one place twice")
    if not isinstance(new, Tensor):
        raise NotUnderstoodError("it blanks a part of the map")
    new = movement.with_rank(new, len(shape))
    if not layouts.only_channels((old if isinstance(old, Tensor) else new).layout[place]):
        raise NotUnderstoodError("it writes to a list of positions")
    new = movement.expand(builder, new, shape)
    if adds and isinstance(old, Tensor):
        new = elementwise.combine(builder, "add", [slicing.take(builder, old, place, index), new])
    return writes.assign(builder, old, {place: range(index.count)}, new)


HANDLERS: dict[str, Handler] = {"index_put": _index_put, "index_copy": _index_copy, "index_add": _index_copy}
