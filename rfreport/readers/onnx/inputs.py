"""Which input is the image, and what its dimensions mean. ONNX says neither."""

from collections.abc import Container
from math import prod
from typing import NamedTuple

import onnx

from rfreport import limits
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.builder import inputs, layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import BATCH, CHANNEL
from rfreport.readers.builder.unknowns import unknown_with_layout
from rfreport.readers.builder.values import Tensor
from rfreport.readers.onnx.calls import plain
from rfreport.readers.onnx.values import Const, Value

_WINDOWS = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
_TAKE_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "BatchNormalization")
_FEW_CHANNELS = 4


class Declared(NamedTuple):
    name: str
    shape: tuple[int | str, ...]  # a symbol's name, or "", where a length is left open
    element_type: int

    @classmethod
    def of(cls, info: onnx.ValueInfoProto) -> "Declared":
        tensor = info.type.tensor_type
        shape = tuple(dim.dim_value if dim.dim_value > 0 else str(dim.dim_param) for dim in tensor.shape.dim)
        return cls(info.name, shape, tensor.elem_type)

    def lengths(self, left_open: int = 1) -> Size:
        return tuple(length if isinstance(length, int) else left_open for length in self.shape)


class Inputs(NamedTuple):
    image: Declared
    others: list[Declared]
    weights: list[Declared]  # of an export that left its parameters out
    dims: int
    roles: tuple[int, ...]  # of the image's dimensions

    def length(self, role: int) -> int | None:
        """None where the file leaves it open."""
        length = self.image.shape[self.roles.index(role)] if role in self.roles else 1
        return length if isinstance(length, int) else None

    @property
    def size(self) -> Size | None:
        lengths = [self.length(axis) for axis in range(self.dims)]
        return None if None in lengths else tuple(length for length in lengths if length)

    def values(self, builder: Builder, size: Size) -> dict[str, Value]:
        name = self.image.name
        values: dict[str, Value] = {name: inputs.image(builder, name, self.roles, size, self.length(CHANNEL))}
        values |= {it.name: Const.of_weight(it.name, it.lengths(), it.element_type) for it in self.weights}
        for other in self.others:
            values[other.name] = x = self._further(builder, other, size)
            x.layer.name = other.name
        return values

    def _further(self, builder: Builder, other: Declared, size: Size) -> Tensor:
        roles = self.roles
        if len(other.shape) == len(roles) - 1 and CHANNEL in roles and len(roles) > 3:
            roles = tuple(role for role in roles if role != CHANNEL)  # a mask
        if len(other.shape) != len(roles) or max(roles) < 0:
            shape = (builder.batch, *other.lengths()[1:]) if len(other.shape) > 1 else other.lengths()
            if all(isinstance(length, int) for length in other.shape[1:]):
                return inputs.further_values(builder, other.name, shape)
            layout = layouts.vector(shape, builder.batch)
            return unknown_with_layout(builder, [builder.image], layout, "the size of this input is left open")
        twin = self._replace(image=other, roles=roles)
        ours, its = ([it.image.shape[it.roles.index(axis)] for axis in range(self.dims)] for it in (self, twin))
        channels = twin.length(CHANNEL)
        if ours == its:
            return inputs.further_map(builder, other.name, roles, size, channels)
        if not twin.size:
            reason = "the size of this input is left open, and may not be the image's"
        elif prod(twin.size) > 1 and self.size is None:
            reason = "this input is a map whose place on the image is not known"
        else:
            return inputs.further_map(builder, other.name, roles, twin.size, channels)
        layout = layouts.from_roles(roles, builder.batch, channels or 1, twin.size or size)
        return unknown_with_layout(builder, [builder.image], layout, reason)


def candidates(graph: onnx.GraphProto, weight_names: Container[str] = ()) -> list[Inputs]:
    """The ways to read a graph's inputs, likeliest first."""
    stored = {tensor.name for tensor in graph.initializer}
    declared = [Declared.of(info) for info in graph.input if info.name not in stored]
    weights = [it for it in declared if it.name in weight_names]
    if len(declared) > 1 and not weights:
        calls = [plain(node) for node in graph.node]
        slots = {name for op, names in calls if op in _TAKE_WEIGHTS for name in names[1:]}
        first = next((place for place, it in enumerate(declared) if place and it.name in slots), len(declared))
        weights = [it for it in declared if it.name in slots] if declared[0].name in slots else declared[first:]
    taken = {it.name for it in weights}
    given = [it for it in declared if it.name not in taken]
    if not given:
        raise InputError("the graph has no input; export it again")
    # Among maps the largest, by the last dimension but one, which is an axis whether channels come first or last.
    image = max(given, key=lambda it: (len(it.shape), it.lengths(limits.LENGTH)[-2] if len(it.shape) > 3 else 0))
    rank, others = len(image.shape), [it for it in given if it is not image]
    if not 2 <= rank <= 5:
        found = f"has {rank} dimensions" if rank else "has no declared shape"
        raise InputError(f"the input `{image.name}` {found}; it needs a batch, channels and 1 to 3 axes")
    if any(max(it.lengths(), default=1) > limits.LENGTH for it in given):
        raise InputError(f"an input has a dimension of over {limits.LENGTH:,}, which is the limit")
    return [Inputs(image, others, weights, dims, roles) for dims, roles in _meanings(graph, image)]


def _meanings(graph: onnx.GraphProto, image: Declared) -> list[tuple[int, tuple[int, ...]]]:
    rank, lengths = len(image.shape), image.lengths(left_open=limits.LENGTH)
    axes, more = tuple(range(rank - 2)), tuple(range(rank - 1))
    bare = [(rank - 1, (BATCH, *more)), (rank - 1, (CHANNEL, *more)), (rank - 1, (*more, CHANNEL))]
    if rank == 2:
        # A signal without channels, or a vector that a generator grows into a map.
        kernels = (a.ints for n in graph.node if n.op_type in _WINDOWS for a in n.attribute if a.name == "kernel_shape")
        return [bare[0], (min(len(next(kernels, "hw")), 3) or 2, (BATCH, CHANNEL))]
    usual = [(rank - 2, (BATCH, CHANNEL, *axes)), (rank - 2, (BATCH, *axes, CHANNEL))]
    if lengths[-1] <= _FEW_CHANNELS < lengths[1]:
        usual.reverse()
    frames_first = [(3, (BATCH, 0, CHANNEL, 1, 2))] if rank == 5 else bare
    return usual + frames_first
