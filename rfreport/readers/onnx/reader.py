"""An ONNX graph at any input size."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager

import onnx

from rfreport import limits
from rfreport.config.spec import NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.geometry.shapes import run
from rfreport.network.base import Size
from rfreport.readers.assemble import assemble
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.finish import Finished, finish, needed_layers
from rfreport.readers.builder.layouts import BATCH, CHANNEL
from rfreport.readers.builder.values import Origin, Tensor
from rfreport.readers.onnx.calls import FileFacts
from rfreport.readers.onnx.constants import MALFORMED
from rfreport.readers.onnx.inputs import Inputs, candidates
from rfreport.readers.onnx.names import tidy_modules
from rfreport.readers.onnx.walk import Walk
from rfreport.text import by_axis

_TRIAL_LENGTH = 256  # stands for a length that the file leaves open, until a size is asked for
_MOST_NODES = 10 * limits.LAYERS
_SHOW_AXES = ("conv", "deconv", "maxpool", "avgpool", "dense")


class Reader:
    def __init__(
        self,
        model: onnx.ModelProto,
        where: Position | None,
        parameters: Mapping[str, str] | None = None,
        weight_names: Container[str] = (),
    ) -> None:
        """A PyTorch module knows which inputs are its `weight_names`, and which of those are `parameters`."""
        self._where, self._parameters = where, parameters
        self._readings: dict[Size, Finished] = {}
        with self._errors():
            self._model = _inlined(model)
            self._opset = max((it.version for it in model.opset_import if it.domain in ("", "ai.onnx")), default=0)
            if not self._opset:
                raise InputError("the model names no ONNX opset, so it may be cut short; export or copy it again")
            options = candidates(self._model.graph, weight_names)
            self.inputs = next(filter(self._fits, options), options[0])
        self.channels = self.inputs.length(CHANNEL)

    def graph(self, size: Size) -> NetworkSpec:
        """A file with a fixed size is read at that size, where its shapes are right; any other at the one asked."""
        own = self.inputs.size or size
        reading = self.read(own)
        if size != own and reading.spec.single_size:
            self._check_other_size(reading, own, size)
        return reading.spec

    def read(self, size: Size) -> Finished:
        if size not in self._readings:
            with self._errors():
                walk = self._walk(self.inputs, size)
                for _ in walk.steps(self._model.graph):
                    pass
                values = {str(output.name): walk.value(output.name) for output in self._model.graph.output}
                outputs = {name: x for name, x in values.items() if isinstance(x, Tensor)}
                builder = walk.builder
                tidy_modules(builder.layers, needed_layers(builder, [x.layer for x in outputs.values()]))
                # The names of a module's outputs are the exporter's, not the model's.
                reading = finish(builder, outputs if self._parameters is None else list(outputs.values()))
            same = (known.spec for known in self._readings.values() if known.spec == reading.spec)
            self._readings[size] = reading._replace(spec=next(same, reading.spec))
        return self._readings[size]

    def _walk(self, inputs: Inputs, size: Size) -> Walk:
        graph, fixed = self._model.graph, inputs.size is not None
        builder = Builder(
            inputs.dims,
            inputs.length(BATCH) or 1,
            sizes_as_numbers=self._parameters is not None or any(inputs.length(axis) for axis in range(inputs.dims)),
            knows_weights=self._parameters is not None,
        )
        builder.origin = Origin("", where=self._where)
        file = FileFacts(self._opset, str(self._model.producer_name), self._parameters, [])
        noted = [*graph.value_info, *graph.output] if fixed else []
        return Walk(builder, inputs.values(builder, size), file, noted, self._where)

    def _fits(self, inputs: Inputs) -> bool:
        """Whether the first window or dense layer finds the input laid out as it needs."""
        walk = self._walk(inputs, tuple(inputs.length(axis) or _TRIAL_LENGTH for axis in range(inputs.dims)))
        layers, seen = walk.builder.layers, 0
        for _ in walk.steps(self._model.graph):
            for layer in layers[seen:]:
                if layer.kind == "reshape" or (layer.kind == "unknown" and "reason" in layer.keys and layer.origin.op):
                    return False
                if layer.kind in _SHOW_AXES:
                    signal = len(inputs.roles) == 2 and CHANNEL not in inputs.roles
                    return not (signal and layer.kind == "dense")
            seen = len(layers)
        return True

    def _check_other_size(self, reading: Finished, own: Size, size: Size) -> None:
        nodes = run(assemble(reading.spec, self.inputs.dims, self.channels, None), size)
        for layer, name in reading.names.items():
            if not layer.fixed_for_size or not all(nodes[reading.names[source]].size for source in layer.sources):
                continue
            if not (layer.still_right and layer.still_right(lambda it: nodes[reading.names[it]].size or it.size)):
                raise InputError(
                    f"the {layer.fixed_for_size} of `{name}` was fixed when the model was exported at "
                    f"{by_axis(own)}, and may be wrong at {by_axis(size)}; export it at that size, or with dynamic "
                    "axes",
                    self._where,
                )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(error.message, self._where) from None
        except MALFORMED as error:
            raise InputError("the graph is damaged; export or copy it again", self._where) from error


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With each call of one of the model's own functions replaced by its body."""
    sizes = {(function.domain, function.name): 1 for function in model.functions}
    for _ in range(limits.NESTING if sizes else 0):
        before = sizes
        sizes = {(it.domain, it.name): _count(it.node, before) for it in model.functions}
        if sizes == before:
            break
    if _count(model.graph.node, sizes) > _MOST_NODES:
        raise InputError(f"the graph has over {_MOST_NODES:,} nodes, which is the limit")
    if not sizes:
        return model
    from onnx.inliner import inline_local_functions

    try:
        return inline_local_functions(model)
    except (RuntimeError, onnx.checker.ValidationError):
        raise InputError("the model's functions are not valid; export it again") from None


def _count(nodes: Sequence[onnx.NodeProto], sizes: Mapping[tuple[str, str], int]) -> int:
    if not sizes:
        return len(nodes)
    inner = (sum(_count(attribute.g.node, sizes) for attribute in node.attribute) for node in nodes)
    return sum(inner) + sum(1 + sizes.get((node.domain, node.op_type), 0) for node in nodes)
