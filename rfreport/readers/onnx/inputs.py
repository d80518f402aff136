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
from rfreport.readers.onnx.image import WINDOWS, DeclaredShape, Uses, choose_image, declared_shape
from rfreport.readers.onnx.operators import plain
from rfreport.readers.onnx.values import Const, Value
from rfreport.readers.onnx.weights import is_module_path

_TAKE_WEIGHTS = (
    "Conv", "ConvTranspose", "Gemm", "BatchNormalization", "InstanceNormalization", "GroupNormalization",
    "LayerNormalization", "RMSNormalization", "PRelu",
)  # fmt: skip
_FEW_CHANNELS = 4


class Declared(NamedTuple):
    name: str
    shape: DeclaredShape
    element_type: int

    @classmethod
    def of(cls, info: onnx.ValueInfoProto) -> "Declared":
        return cls(info.name, declared_shape(info), info.type.tensor_type.elem_type)

    @property
    def fixed_shape(self) -> Size | None:
        return self.lengths() if all(isinstance(length, int) for length in self.shape) else None

    def lengths(self, left_open: int = 1) -> Size:
        return tuple(length if isinstance(length, int) else left_open for length in self.shape)


class Inputs(NamedTuple):
    image: Declared
    others: list[Declared]
    weights: list[Declared]  # of an export that left its parameters out
    dims: int
    roles: tuple[int, ...]  # of the image's dimensions
    earlier: Container[str] = ()  # those of `others` from which the image, an inner tensor, is computed
    states: Container[str] = ()  # those of `others` that come from an earlier call, and so lie nowhere on the image
    batched: Container[str] = ()  # those of `others` whose only open length is the batch, wherever it lies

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
        values |= {it.name: Const.of_weight(it.name, it.fixed_shape, it.element_type) for it in self.weights}
        for other in self.others:
            values[other.name] = x = self._further(builder, other, size)
            x.layer.name = other.name
        return values

    def _further(self, builder: Builder, other: Declared, size: Size) -> Tensor:
        roles = self.roles
        if other.name in self.earlier:
            layout = layouts.vector(other.lengths(), 1)
            return unknown_with_layout(
                builder, [builder.image], layout, f"it comes before `{self.image.name}`, and a later layer reads it too"
            )
        if other.name in self.batched:
            return inputs.further_values(builder, other.name, other.lengths(left_open=builder.batch))
        if len(other.shape) == len(roles) - 1 and CHANNEL in roles and len(roles) > 3:
            roles = tuple(role for role in roles if role != CHANNEL)  # a mask
        if len(other.shape) != len(roles) or max(roles) < 0 or other.name in self.states:
            shape = other.lengths()
            if len(shape) > 1 and not isinstance(other.shape[0], int):
                shape = (builder.batch, *shape[1:])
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


def candidates(graph: onnx.GraphProto, image_name: str | None, earlier: Container[str]) -> list[Inputs]:
    """The ways to read a graph's inputs, likeliest first. An `image_name` that is not among them is passed over."""
    stored = {tensor.name for tensor in graph.initializer} | {it.values.name for it in graph.sparse_initializer}
    declared = [Declared.of(info) for info in graph.input if info.name not in stored or info.name == image_name]
    weights = [it for it in _left_out_weights(graph, declared) if it.name != image_name]
    taken = {it.name for it in weights}
    given = {it.name: it for it in declared if it.name not in taken}
    if not given:
        raise InputError("the graph has no input; export it again")
    if image_name is None or image_name not in given:
        image_name = choose_image(graph, {name: it.shape for name, it in given.items()})
    image = given[image_name]
    rank, others = len(image.shape), [it for it in given.values() if it is not image]
    if not 2 <= rank <= 5:
        found = f"has {rank} dimensions" if rank else "has no declared shape"
        remedy = "it needs a batch, channels and 1 to 3 axes. `--input` names another tensor to start from"
        raise InputError(f"the input `{image.name}` {found}; {remedy}")
    if any(max(it.lengths(), default=1) > limits.LENGTH for it in given.values()):
        raise InputError(f"an input has a dimension of over {limits.LENGTH:,}, which is the limit")
    states = set(filter(Uses(graph).is_state, (it.name for it in others))) if others else set()
    batched = {it.name for it in others if _has_batch_within(graph, it, image)}
    meanings = _meanings(graph, image)
    return [Inputs(image, others, weights, dims, roles, earlier, states, batched) for dims, roles in meanings]


def _has_batch_within(graph: onnx.GraphProto, other: Declared, image: Declared) -> bool:
    """A recurrent state has its layers first, and then the batch. If that has no name, the state is handed back."""
    batch, left_open = image.shape[0], [length for length in other.shape if isinstance(length, str)]
    if left_open != [batch] or other.shape[0] == batch:
        return False
    return bool(batch) or any(declared_shape(output) == other.shape for output in graph.output)


def _left_out_weights(graph: onnx.GraphProto, declared: list[Declared]) -> list[Declared]:
    """The inputs that stand for weights, in a file that was exported without them."""
    if len(declared) == 1:
        return []
    if any(len(tensor.dims) > 1 for tensor in graph.initializer):
        # The file has its weights, so an input is one only where a layer takes it as it is.
        calls = map(plain, graph.node)
        slots = {name for op, names in calls if op in _TAKE_WEIGHTS for name in names[1:]}
        weights = [it for it in declared if it.name in slots]
    else:
        uses = Uses(graph)
        weights = [it for it in declared if _is_used_as_weight(it, uses)]
    if not weights or weights[0] is declared[0]:
        return weights
    # Exporters list the weights after the real inputs, and a layer's scale or a token looks like any other input.
    first = declared.index(weights[0])
    named = [it for it in declared[1:first] if is_module_path(it.name) and it.fixed_shape is not None]
    return named + [it for it in declared[first:] if it in weights or _may_be_weight(it, declared[0])]


def _may_be_weight(declared: Declared, first: Declared) -> bool:
    """A weight has a fixed shape, and not the size of the first input, as a mask or a second picture has."""
    if declared.fixed_shape is None:
        return False
    return is_module_path(declared.name) or len(declared.shape) < 3 or declared.shape[-2:] != first.shape[-2:]


def _is_used_as_weight(declared: Declared, uses: Uses) -> bool:
    for node, place in uses.readers(declared.name):
        op = plain(node)[0]
        if place and (op in _TAKE_WEIGHTS or (op == "MatMul" and len(declared.fixed_shape or ()) == 2)):
            return True
    return False


def _meanings(graph: onnx.GraphProto, image: Declared) -> list[tuple[int, tuple[int, ...]]]:
    rank, lengths = len(image.shape), image.lengths(left_open=limits.LENGTH)
    axes, more = tuple(range(rank - 2)), tuple(range(rank - 1))
    bare = [(rank - 1, (BATCH, *more)), (rank - 1, (CHANNEL, *more)), (rank - 1, (*more, CHANNEL))]
    if rank == 2:
        # A signal without channels, or a vector that a generator grows into a map.
        kernels = (a.ints for n in graph.node if n.op_type in WINDOWS for a in n.attribute if a.name == "kernel_shape")
        return [bare[0], (min(len(next(kernels, "hw")), 3) or 2, (BATCH, CHANNEL))]
    usual = [(rank - 2, (BATCH, CHANNEL, *axes)), (rank - 2, (BATCH, *axes, CHANNEL))]
    if lengths[-1] <= _FEW_CHANNELS < lengths[1]:
        usual.reverse()
    frames_first = [(3, (BATCH, 0, CHANNEL, 1, 2))] if rank == 5 else bare
    return usual + frames_first
