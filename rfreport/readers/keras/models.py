"""Runs a Keras model on tensors that hold no values, through the models nested in it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import Any

from msgspec.structs import replace

from rfreport.errors import Position
from rfreport.readers.builder import layouts
from rfreport.readers.builder.detection.boxes import are_boxes
from rfreport.readers.builder.values import Tensor
from rfreport.readers.keras.calls import KerasCall
from rfreport.readers.keras.description import Arguments, DescriptionError, KerasLayer, Recorded, Reference, found
from rfreport.readers.keras.functions import FUNCTIONS, function_name, is_on_boxes
from rfreport.readers.keras.layers import handler_of
from rfreport.readers.keras.settings import (
    FUNCTION_SETTINGS,
    LAYER_SETTINGS,
    MODEL_ARGUMENTS,
    OF_SINGLE_VALUES,
    WRAPPER_SETTINGS,
)
from rfreport.readers.keras.signals import bidirectional
from rfreport.readers.keras.training import TrainingMode
from rfreport.readers.layered.dimensions import (
    is_guessed,
    with_units,
)
from rfreport.readers.layered.rows import RowBuilder, map_layout, map_roles, size_and_channels
from rfreport.readers.model import NotUnderstoodError

Node = tuple[str, int]  # a layer's name, and one of its calls


class ModelWalk:
    def __init__(
        self, builder: RowBuilder, model: KerasLayer, where: Position, version: tuple[int, ...] | None
    ) -> None:
        self.builder = builder
        self.mode = TrainingMode(model, version)
        self.where = where
        self.names = Counter(layer.name for layer in model.walk() if not layer.same_as and not layer.layers)

    def model(self, model: KerasLayer, inputs: list[Tensor], prefix: str) -> list[Tensor]:
        if model.inputs:
            return self.functional(model, inputs, prefix)
        for layer in model.layers:
            if layer.kind != "InputLayer":
                read = [self.as_noted(it, layer.input_shape) for it in inputs]
                inputs = self.call(layer, Arguments(read if len(read) == 1 else [read]), prefix)
        return inputs

    def functional(self, model: KerasLayer, inputs: list[Tensor], prefix: str) -> list[Tensor]:
        if len(inputs) != len(model.inputs):
            raise DescriptionError(f"`{model.name}` has {len(model.inputs)} inputs, but is given {len(inputs)}")
        layers = {layer.name: layer for layer in model.layers}
        if len(layers) < len(model.layers):
            twice = Counter(layer.name for layer in model.layers).most_common(1)[0][0]
            raise DescriptionError(f"two layers of `{model.name}` are named `{twice}`")
        calls = {(layer.name, index): call for layer in model.layers for index, call in enumerate(layer.calls)}
        reads = {node: found([call.args, call.kwargs], Reference) for node, call in calls.items()}
        results = {(reference.layer, 0): [tensor] for reference, tensor in zip(model.inputs, inputs)}
        node_of, output_node_of = _numbering(model, [reference for each in reads.values() for reference in each])

        def tensor(reference: Reference, node: Node) -> Tensor:
            made = results.get(node, [])
            # An unknown layer stands for all of its outputs, and so does one that chooses boxes.
            index = 0 if made and (is_guessed(made[0]) or are_boxes(made)) else reference.output
            if not 0 <= index < len(made):
                raise DescriptionError(f"`{model.name}` reads an output of `{reference.layer}` that nothing makes")
            return self.as_noted(made[index], reference.shape)

        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: filled(item) for key, item in value.items()}
            if isinstance(value, list):
                return [filled(item) for item in value]
            return tensor(value, node_of(value)) if isinstance(value, Reference) else value

        for node in _in_order({node: list(map(node_of, references)) for node, references in reads.items()}):
            arguments = Arguments(filled(calls[node].args), filled(calls[node].kwargs))
            results[node] = self.call(layers[node[0]], arguments, prefix)
        return [tensor(reference, output_node_of(reference)) for reference in model.outputs]

    def as_noted(self, tensor: Tensor, lengths: Recorded | None) -> Tensor:
        """An unknown layer's output with the shape that the file notes for it, to read the layers after it by."""
        builder, layer = self.builder, tensor.layer
        if not is_guessed(tensor) or not lengths or not 2 <= len(lengths) <= builder.dims + 2:
            return tensor
        count = len(lengths) - 2
        roles = map_roles(count, builder.channels_first)
        size, channels = size_and_channels(roles, lengths, builder.dims)
        layer.size = size or tuple(length if axis < count else 1 for axis, length in enumerate(layer.size))
        layer.channels = channels or layer.channels
        layer.size_known, layer.channels_known = size is not None, channels is not None
        return Tensor(layer, map_layout(layer, count, builder.channels_first))

    def call(self, layer: KerasLayer, arguments: Arguments, prefix: str, name: str = "") -> list[Tensor]:
        # Names are unique within one model only.
        name = name or (prefix + layer.name if self.names[layer.name] > 1 else layer.name)
        with self.mode.during(layer, arguments) as training:
            call = KerasCall(self.builder, layer, arguments.args, layer.config | arguments.kwargs, training)
            tensors = call.tensors
            if not tensors:
                raise DescriptionError(f"`{name}` reads no tensor")
            function = function_name(layer)
            self.builder.begin(function or layer.kind, name, self.where, layer.same_as or layer)
            if layer.layers:
                translate = partial(self.nested, call, arguments, prefix, name)
                return self.builder.attempt(tensors, translate)
            return self.builder.attempt(tensors, partial(_translate, call, function))

    def nested(self, call: KerasCall, arguments: Arguments, prefix: str, name: str) -> list[Tensor]:
        """A model within the model, or a wrapper, whose layer takes its name."""
        layer = call.layer
        if layer.kind not in WRAPPER_SETTINGS:
            MODEL_ARGUMENTS.check(call.args, arguments.kwargs)
            return self.model(layer, call.tensors, f"{prefix}{layer.name}.")
        WRAPPER_SETTINGS[layer.kind].check(call.args, call.settings)
        if layer.kind == "Bidirectional":
            return bidirectional(call)
        tensor = call.tensor
        if layer.kind == "SpectralNormalization":
            return self.call(layer.layers[0], Arguments([tensor]), prefix, name)
        if tensor.rank < 3 or layouts.whole_axis(tensor.layout[1], tensor.layer.size) is None:
            raise NotUnderstoodError("its steps are not an axis of the input")
        if tensor.layer.samples > 1:
            raise NotUnderstoodError("its input is a stack of several batches")
        steps = replace(tensor, layout=tensor.layout[1:])  # the wrapped layer takes the steps for its batch
        return [with_units(output, 0, 1) for output in self.call(layer.layers[0], Arguments([steps]), prefix, name)]


def _translate(call: KerasCall, function: str | None) -> Tensor | list[Tensor]:
    if call.layer.custom:
        raise NotUnderstoodError("its class is not one of Keras's own")
    if function and is_on_boxes(function, call):
        return call.builder.row("boxes", call.tensors, ((), ()))
    if are_boxes(call.tensors):
        raise NotUnderstoodError("it depends on the number of boxes")
    if not (handler := FUNCTIONS.get(function) if function else handler_of(call.layer)):
        raise NotUnderstoodError
    settings = FUNCTION_SETTINGS.get(function, OF_SINGLE_VALUES) if function else LAYER_SETTINGS[call.layer.kind]
    settings.check(call.args, call.settings)
    try:
        return handler(call)
    except DescriptionError as error:
        if function:  # its arguments have many more forms than a layer's settings
            raise NotUnderstoodError(str(error)) from None
        raise


def _numbering(model: KerasLayer, references: list[Reference]) -> tuple[Callable[[Reference], Node], ...]:
    """The call that a reference means, as an argument and as an output.

    A nested model may count its own making as call 0: in Keras 3 among the outputs only, in Keras 2 throughout or
    not at all. Every call in the file is read by something, so the lowest number in use is the first call.
    """
    layers = {layer.name: layer for layer in model.layers}
    used = defaultdict(set)
    for reference in references + model.outputs:
        used[reference.layer].add(reference.call)
    lowest = {name: min(numbers) for name, numbers in used.items()}

    def node(is_output: bool, reference: Reference) -> Node:
        layer = layers.get(reference.layer)
        if not layer or len(layer.calls) <= 1:
            return reference.layer, 0
        if layer.in_keras_3:
            return layer.name, reference.call - (is_output and bool(layer.inputs))
        return layer.name, reference.call - (bool(layer.layers) and lowest[layer.name] > 0)

    return partial(node, False), partial(node, True)


def _in_order(needs: dict[Node, list[Node]]) -> Iterator[Node]:
    """As written, except that a call waits for those that it reads."""
    sorter, written = TopologicalSorter(needs), {node: index for index, node in enumerate(needs)}
    try:
        sorter.prepare()
    except CycleError as error:
        raise DescriptionError(f"`{error.args[1][0][0]}` reads its own output") from None
    ready: list[tuple[int, Node]] = []
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, (written.get(node, -1), node))
        _, node = heappop(ready)
        sorter.done(node)
        if node in needs:
            yield node
