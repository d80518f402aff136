"""What a name in an ONNX graph stands for: a constant, or a view of a layer's output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import onnx
from msgspec import Struct
from numpy.typing import NDArray

from rfreport.network.base import Shape, Size
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.layouts import Layout, shape_of
from rfreport.readers.onnx.wire import LARGEST_KEPT

Array = NDArray[Any]
# Where an element of a constant came from. A positive tag is a map's length: see `Rows.lengths`.
LITERAL, COMPUTED, ROUNDED_UP = 0, -1, -2
_WHOLE_TYPES = (onnx.TensorProto.INT32, onnx.TensorProto.INT64, onnx.TensorProto.BOOL)


@dataclass(eq=False)
class Const:
    """A value that the input's pixels do not affect."""

    dims: Size | None
    element_type: int
    source: str  # the stored tensor that holds the same values, or this one's own name
    content: Array | onnx.TensorProto | None = None
    tags: Array | None = None  # None: all literal
    stored: dict[str, "Const"] = field(default_factory=dict)  # the possible weights that it was made from
    guessed: bool = False  # made from the shape of a layer whose size is not known
    quantiser_scale: bool = False  # made from a scale that a quantiser measures, so nothing in it is learned

    @classmethod
    def of_weight(cls, name: str, dims: Size, element_type: int, content: onnx.TensorProto | None = None) -> "Const":
        weight = cls(dims, element_type, name, content)
        if element_type not in _WHOLE_TYPES:
            weight.stored[name] = weight
        return weight

    @property
    def shape(self) -> Size:
        if self.dims is None:
            raise NotUnderstoodError(f"the shape of `{self.source}` cannot be worked out")
        return self.dims

    @property
    def count(self) -> int:
        return prod(self.shape)

    @cached_property
    def data(self) -> Array | None:
        """None where the values are large, in another file, or damaged."""
        if not isinstance(self.content, onnx.TensorProto):
            return self.content
        if self.content.data_location or not 0 <= self.count <= LARGEST_KEPT:
            return None
        try:
            return onnx.numpy_helper.to_array(self.content)
        except (ValueError, TypeError, KeyError):
            return None

    @property
    def uniform(self) -> bool:
        return self.data is not None and bool((self.data == self.data.flat[:1]).all())

    def numbers(self) -> list[Any]:
        if self.data is None:
            raise NotUnderstoodError(f"the values of `{self.source}` are not in the file, or cannot be worked out")
        return list(self.data.ravel().tolist())

    def origins(self) -> list[int]:
        return [LITERAL] * len(self.numbers()) if self.tags is None else list(self.tags.ravel().tolist())


SizeOf = Callable[["Row"], Size]


@dataclass(eq=False)
class Row:
    """A layer in the making. Its shape is at the size being read, and is a guess after a layer that is unknown."""

    kind: str
    sources: list["Row"]
    keys: dict[str, Any]
    node: onnx.NodeProto
    index: int
    size: Size
    channels: int
    like: "Row | None" = None
    label: str = ""  # a name that is better than the node's
    weights: dict[str, int] = field(default_factory=dict)
    local: bool = True
    sized: bool = True  # its shape follows the input's size
    size_known: bool = True
    channels_known: bool = True
    scrambled: bool = False  # taken off the grid by a reshape, so it has a local field that can no longer be followed
    bound: str = ""  # what in its keys belongs to this input size only
    holds: Callable[[SizeOf], bool] | None = None  # whether those keys are beyond doubt at another size after all
    function_of: tuple["Row", ...] = ()  # the rows that it is a function of at each position, nearest first
    ops: frozenset[str] = frozenset()  # how it is made from its source, as far as that names the row

    @property
    def shape(self) -> Shape:
        return Shape(self.size, self.channels)

    @property
    def positions(self) -> int:
        return prod(self.size)

    @property
    def flattened(self) -> bool:
        """Whether the number of its channels follows the input's size."""
        return self.sized and not self.local and self.positions == 1

    @property
    def on_grid(self) -> bool:
        return self.local and self.positions > 1


class Tensor(Struct, frozen=True):
    row: Row
    layout: Layout
    via: onnx.NodeProto | None = None  # the reshape that made this view, which names a layer that it comes to need
    tiled: bool = False  # it was cut into windows, which may cover the map at this size only

    @property
    def shape(self) -> Size:
        return shape_of(self.layout)


Value = Const | Tensor
