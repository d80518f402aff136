"""What one forward pass did, as plain data: each op that ran, and the values that it read and made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from msgspec import Struct

from rfreport.config.spec import KeptByCode
from rfreport.errors import Position
from rfreport.network.base import Size

OutputPath = tuple[str | int, ...]  # the keys, field names and indices that lead to a tensor in what a module returns


class BoxCount(IntEnum):
    """What is known of a tensor's lengths, from most to least."""

    EXACT = 0
    LIMITED = 1  # one is a number of boxes, and is the most that the model allows
    UNLIMITED = 2  # one is the number of all boxes before values chose among them
    MADE_UP = 3  # one is not even a bound


class Recorded(Struct, eq=False):
    """A tensor's contents at one moment. A write to the tensor makes a new one."""

    shape: Size
    varies: bool  # whether an input affects it
    weights: Mapping[str, int]  # for a constant: the parameters that it was made from, with their sizes
    data: Any = None  # for a constant that is neither large nor learned: a real tensor
    pieces: "tuple[int, list[Recorded]] | None" = None  # if writes joined it: along which dimension, and from what
    count: BoxCount = BoxCount.EXACT
    recipe: tuple[str, dict[str, Any], int] | None = None  # for another constant: its op, arguments and output


class CallSite(Struct, frozen=True, gc=False):
    module: str  # the path of the innermost module that was running
    line: Position | None  # the innermost line of the user's own code; if there is none, `op_line`
    op_line: Position | None = None  # the innermost line that is not PyTorch's, which may be another library's


class AtenCall(Struct, eq=False):
    op: str  # such as `add`, for `add_` too; an op from outside PyTorch has its namespace, as in `torchvision::nms`
    arguments: dict[str, Any]  # by their names in the op's schema, defaults included
    reads: list[Recorded]  # the values among them
    outputs: list[Recorded]
    site: CallSite
    is_pointwise: bool = False
    in_place: bool = False
    by_mask: bool = False  # it indexes with a mask whose values are not known
    module_input: Recorded | None = None  # for a pad: what its module was called with, if that is one tensor


def values_in(arguments: dict[str, Any]) -> list[Recorded]:
    found = []
    for argument in arguments.values():
        if type(argument) is Recorded:
            found.append(argument)
        elif type(argument) is list and argument and type(argument[0]) is not int:  # most lists are sizes
            found += [item for item in argument if type(item) is Recorded]
    return found


class SizeRead(Struct, frozen=True):
    """Python code asked for a tensor's size. What it did with the answer leaves no trace."""

    value: Recorded
    places: list[int] | None  # the dimensions; None for all of them
    site: CallSite
    calls_before: int


class EarlyEnd(NamedTuple):
    """Why the pass did not reach its end."""

    reason: str
    site: CallSite
    call: AtenCall | None  # the op that was running; None where Python code raised
    error: BaseException | None  # None where nothing failed, but what comes next cannot be known
    may_cost: bool = True  # whether the rest could run a convolution or a matrix product


@dataclass
class Recording:
    inputs: dict[str, Recorded] = field(default_factory=dict)
    calls: list[AtenCall] = field(default_factory=list)
    outputs: list[tuple[OutputPath, Recorded]] = field(default_factory=list)
    size_reads: list[SizeRead] = field(default_factory=list)
    unseen_code: Position | None = None  # TorchScript, which reads sizes unnoticed
    calls_on_boxes: int = 0
    end: EarlyEnd | None = None
    kept: KeptByCode | None = None
    params: int | None = None  # the module's own total; None if some lazy layer never ran
