"""An ONNX graph at any input size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import onnx
from msgspec.structs import replace

from rfreport.config.spec import NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.geometry.shapes import run
from rfreport.network.base import Size
from rfreport.readers.assemble import assemble
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.finish import Finished, finish, needed_layers
from rfreport.readers.builder.layouts import BATCH, CHANNEL
from rfreport.readers.builder.signals import states
from rfreport.readers.builder.values import Origin, Tensor
from rfreport.readers.model import TRIAL_LENGTH, InputHints
from rfreport.readers.onnx.calls import FileFacts
from rfreport.readers.onnx.constants import MALFORMED
from rfreport.readers.onnx.inner import is_inner, start_at
from rfreport.readers.onnx.inputs import Inputs, candidates
from rfreport.readers.onnx.names import tidy_modules
from rfreport.readers.onnx.nodes import Opsets
from rfreport.readers.onnx.preparing import prepare
from rfreport.readers.onnx.rates import RateInput, rate_input
from rfreport.readers.onnx.walk import Walk
from rfreport.text import by_axis

_ANY_OTHER_RATE = 1
_SHOW_AXES = ("conv", "deconv", "maxpool", "avgpool", "dense", "spectrogram", "unfold", "recurrent")


class _Progress(NamedTuple):
    walk: Walk
    given: list[Tensor]  # the graph's inputs
    steps: Iterator[None]  # those that are left


class Reader:
    def __init__(
        self, model: onnx.ModelProto, where: Position | None, input_name: str | None, hints: InputHints
    ) -> None:
        self._where = where
        self._readings: dict[Size, Finished] = {}
        self._trials: dict[Size, _Progress] = {}  # the start of a reading, which showed that the input fits
        with self._errors():
            prepare(model)
            self._model = model
            earlier = start_at(model, input_name) if input_name and is_inner(model.graph, input_name) else set()
            options = candidates(model.graph, input_name, earlier)
            self._rate_input = rate_input(model.graph, options[0].others)
            self._sample_rate = hints.sample_rate
            if hints.dims == 1:  # a 2-D convolution may then slide over what are channels
                options = [it for it in options if it.dims == 1] or options
                options.sort(key=lambda it: it.size != hints.size)
            self.inputs = next(filter(self._fits, options), options[0])
        self.channels = self.inputs.length(CHANNEL)

    def graph(self, size: Size) -> NetworkSpec:
        """A file with a fixed size is read at that size, where its shapes are right; any other at the one asked."""
        own = self.inputs.size or size
        if self._rate_input and not self._sample_rate:
            self._sample_rate = self._only_rate(self._rate_input, own)
        reading = self.read(own)
        if size != own and reading.spec.single_size:
            self._check_other_size(reading, own, size)
        return reading.spec

    def read(self, size: Size) -> Finished:
        if size not in self._readings:
            with self._errors():
                walk, given, steps = self._trials.pop(size) if size in self._trials else self._begun(self.inputs, size)
                for _ in steps:
                    pass
                values = {str(output.name): walk.value(output.name) for output in self._model.graph.output}
                outputs = {name: x for name, x in values.items() if isinstance(x, Tensor)}
                builder = walk.builder
                carried = states.handed_on(builder, given, list(outputs.values()))
                needed = needed_layers(builder, [x.layer for x in outputs.values()])
                tidy_modules(builder.layers, needed)
                outputs = {name: x for order, (name, x) in enumerate(outputs.items()) if order not in carried}
                costly = [it for it in needed if it.weights or "macs" in it.keys or it.kind == "unknown"]
                reading = finish(builder, outputs, costly if carried else ())
            fixed_size = tuple(self.inputs.length(axis) for axis in range(self.inputs.dims))
            if any(fixed_size):
                reading = reading._replace(spec=replace(reading.spec, fixed_size=fixed_size))
            if self._model.producer_name == "pytorch":
                reading = reading._replace(spec=replace(reading.spec, hides_in_place=True))
            same = (known.spec for known in self._readings.values() if known.spec == reading.spec)
            self._readings[size] = reading._replace(spec=next(same, reading.spec))
        return self._readings[size]

    def _only_rate(self, given: RateInput, size: Size) -> int:
        """The rate that the model names, if at any other its layers do not fit this size."""
        with self._errors():
            fitting = [rate for rate in (*given.compared_with, _ANY_OTHER_RATE) if self._may_run(size, rate)]
        if len(fitting) == 1 and fitting[0] in given.compared_with:
            return fitting[0]
        remedy = f"give it in a config, as `input: {{sample_rate: {given.compared_with[-1]}}}`"
        message = f"the model's input `{given.declared.name}` is a sample rate that chooses between its branches"
        raise InputError(f"{message}; {remedy}", self._where)

    def _may_run(self, size: Size, rate: int) -> bool:
        walk = self._walk(self.inputs, size, rate)
        for _ in walk.steps(self._model.graph):
            pass
        first = next((it for it in walk.builder.layers if it.kind == "unknown" or not it.size_known), None)
        return first is None or first.kind == "unknown"

    def _walk(self, inputs: Inputs, size: Size, rate: float | None = None) -> Walk:
        graph, fixed = self._model.graph, inputs.size is not None
        builder = Builder(
            inputs.dims,
            inputs.length(BATCH) or 1,
            sizes_as_numbers=any(inputs.length(axis) for axis in range(inputs.dims)),
            knows_weights=False,
        )
        builder.origin = Origin("", where=self._where)
        path = Path(self._where.file) if self._where else None
        file = FileFacts(Opsets(self._model.opset_import), str(self._model.producer_name), [], path)
        noted = [*graph.value_info, *graph.output] if fixed else []
        values = inputs.values(builder, size)
        if given := self._rate_input:
            values[given.declared.name] = given.at(rate or self._sample_rate or given.compared_with[-1])
        return Walk(builder, values, file, noted, self._where)

    def _begun(self, inputs: Inputs, size: Size) -> _Progress:
        walk = self._walk(inputs, size)
        given = [x for x in walk.values.values() if isinstance(x, Tensor)]
        return _Progress(walk, given, walk.steps(self._model.graph))

    def _fits(self, inputs: Inputs) -> bool:
        size = tuple(inputs.length(axis) or TRIAL_LENGTH for axis in range(inputs.dims))
        trial = self._begun(inputs, size)
        fits = _finds_its_axes(inputs, trial)
        if fits and not self._rate_input:  # the rate may not be settled yet
            self._trials[size] = trial
        return fits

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


def _finds_its_axes(inputs: Inputs, trial: _Progress) -> bool:
    """Whether the first window or dense layer finds the input laid out as it needs."""
    layers, seen = trial.walk.builder.layers, 0
    for _ in trial.steps:
        for layer in layers[seen:]:
            if layer.kind == "reshape" or (layer.kind == "unknown" and "reason" in layer.keys and layer.origin.op):
                return False
            if "bins" in layer.keys or layer.purpose == "bins":  # what it takes for channels may be an axis
                return False
            if layer.kind in _SHOW_AXES:
                signal = len(inputs.roles) == 2 and CHANNEL not in inputs.roles
                return not (signal and layer.kind == "dense")
        seen = len(layers)
    return True
