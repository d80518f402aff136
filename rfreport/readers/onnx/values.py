"""What a name in an ONNX graph stands for: a constant, or a view of a layer's output."""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import onnx

from rfreport.network.base import Size
from rfreport.readers.builder.values import Array, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.wire import LARGEST_KEPT

# Where an element of a constant came from. A positive tag is a map's length: see `FileFacts.lengths`.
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
    # Of one that is too large to make: small arrays that broadcast to it, side by side along its last dimension.
    columns: tuple[Array, ...] = ()
    multiple: tuple[int, int] | None = None  # of a single number: the tag of a map's length, and a factor for it
    from_size: bool = False  # computed from a length that follows the input's size
    quantiser_scale: bool = False  # made from a scale that a quantiser measures, so nothing in it is learned
    # Of one with no `content`: the node, its opset, its inputs and the output that would make it.
    recipe: "tuple[onnx.NodeProto, int, list[Const | None], str] | None" = None
    loaded: Array | None = None  # large values, once they were needed

    @classmethod
    def of_weight(
        cls, name: str, dims: Size | None, element_type: int, content: Array | onnx.TensorProto | None = None
    ) -> "Const":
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
    def follows_size(self) -> bool:
        return self.from_size or (self.tags is not None and bool((self.tags > 0).any()))

    @cached_property
    def uniform(self) -> bool:
        data = self.data
        if data is None or (data.size and data.item(0) != data.item(-1)):
            return False
        return bool((data == data.flat[:1]).all())

    def numbers(self) -> list[Any]:
        if self.data is None:
            raise NotUnderstoodError(f"the values of `{self.source}` are not in the file, or cannot be worked out")
        return list(self.data.ravel().tolist())

    def origins(self) -> list[int]:
        return [LITERAL] * len(self.numbers()) if self.tags is None else list(self.tags.ravel().tolist())


Value = Const | Tensor
