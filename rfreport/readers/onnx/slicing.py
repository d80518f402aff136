"""Taking tensors apart, and joining them."""

from rfreport.readers.builder import slicing
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Tensor
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.constants import slices


def _slice(builder: Builder, call: Call) -> Tensor:
    x = call.x
    origins = zip(call.origins("starts", 1), call.origins("ends", 2))
    for (place, part), tags in zip(slices(call, x.rank).items(), origins):
        x = slicing.slice_along(builder, x, place, part, computed=any(tags))
    return x


def _split(builder: Builder, call: Call) -> list[Tensor]:
    place, parts = call.get("axis", 0), len(call.node.output)
    lengths = call.numbers("split", 1) or [-(call.x.shape[place] // -parts)] * parts
    return slicing.split(builder, call.x, place, lengths)


HANDLERS = {
    "Slice": _slice,
    "Split": _split,
    "Gather": lambda builder, call: slicing.take(builder, call.x, call.get("axis", 0), call.constant(call.weight(1))),
    "Concat": lambda builder, call: slicing.concat(builder, call.operands(), call.get("axis")),
}
