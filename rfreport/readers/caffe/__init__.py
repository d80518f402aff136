"""Caffe's prototxt files."""

from collections.abc import Container
from functools import partial
from pathlib import Path

from rfreport.errors import InputError, Position
from rfreport.network.graph import INPUT
from rfreport.readers.caffe import inputs, prototxt
from rfreport.readers.caffe.calls import CaffeCall, CaffeRefusesError
from rfreport.readers.caffe.inputs import Source
from rfreport.readers.caffe.layers import LAYER_TYPES
from rfreport.readers.caffe.prototxt import CaffeLayer
from rfreport.readers.caffe.weights import SharedWeights
from rfreport.readers.model import Model, NotUnderstoodError
from rfreport.readers.tensors import Builder, Tensor, as_model, map_axes, shape_of
from rfreport.text import plural, suggestion

_IMAGE = (None,) * 4


def open_model(path: Path, input_name: str | None = None) -> Model:  # noqa: ARG001
    net, written = prototxt.read(path)
    layers = inputs.running(net, written)
    sources = list(inputs.sources(net, layers, Position(str(path), 1)))
    # The first of those with the most axes; a data layer that does not give its shape is taken for an image.
    main = max(sources, key=lambda source: len(source.lengths or _IMAGE * (source is sources[0])))
    main = main._replace(lengths=main.lengths or _IMAGE)
    if not 2 <= len(main.lengths) <= 5:
        remedy = "give the batch, the channels and up to three more"
        raise InputError(f"the shape of `{main.blob}` has {len(main.lengths)} axes; {remedy}", main.where)
    return as_model(partial(_translate, layers, sources, main), net.name or None)


def _translate(
    layers: list[CaffeLayer], sources: list[Source], main: Source, resized: bool
) -> tuple[Builder, list[Tensor]]:
    axes, dims = map_axes(len(main.lengths) - 2, True), len(main.lengths) - 2 or 2
    names = [layer.message.name for layer in layers]
    builder = Builder("caffe", dims, shape_of(axes, main.lengths, dims), True, names, resized)
    blobs, declared = {main.blob: Tensor(INPUT, axes)}, {source.blob: source for source in sources}
    weights = SharedWeights()

    def blob(name: str, reader: CaffeLayer) -> Tensor:
        if name not in blobs and (source := declared.get(name)):
            builder.begin(name, source.where, None)
            blobs[name] = builder.attempt("Input", [], lambda: builder.side_input(source.lengths, main.lengths))[0]
        if name not in blobs:
            advice = suggestion(name, blobs, "a layer must follow those that it reads")
            raise InputError(
                f"layer `{reader.message.name}`: no layer before it has the top `{name}`: {advice}", reader.where
            )
        return blobs[name]

    for layer in layers:
        message = layer.message
        if not message.type:
            raise InputError(f'layer `{message.name}`: `type` is missing; add one, such as `type: "ReLU"`', layer.where)
        if not message.bottom and layer.type in LAYER_TYPES and layer.type != "python":
            raise InputError(f"layer `{message.name}`: `bottom` is missing; name the blob that it reads", layer.where)
        if not message.bottom or _only_scores(layer):
            continue
        # A loss reads labels as well.
        bottoms = [blob(name, layer) for name in message.bottom[: 1 if "loss" in layer.type else None]]
        builder.begin(message.name or next(iter(message.top), message.type), layer.where, None)
        outputs = builder.attempt(
            message.type, bottoms, partial(_outputs, CaffeCall(builder, layer, bottoms), weights, blobs)
        )
        if outputs and (outputs[0].guessed or len(outputs) < len(message.top)):
            outputs = [outputs[0]] * len(message.top)
        blobs.update(zip(message.top, outputs))
    return builder, []


def _only_scores(layer: CaffeLayer) -> bool:
    """Losses and the like are no part of the network. A softmax with a loss stands for its softmax."""
    scores = layer.type.endswith("loss") or layer.type in ("accuracy", "silence", "hdf5output", "detectionevaluate")
    return scores and layer.type not in LAYER_TYPES


def _outputs(call: CaffeCall, weights: SharedWeights, blobs: Container[str]) -> Tensor | list[Tensor]:
    layer, builder = call.layer, call.builder
    builder.weights = id(layer)
    if not (layer_type := LAYER_TYPES.get(layer.type)):
        raise NotUnderstoodError
    if reason := layer.foreign_field():
        raise NotUnderstoodError(reason)
    bottoms, tops = len(call.bottoms), len(layer.message.top)
    if bottoms not in layer_type.bottoms or tops not in layer_type.tops:
        raise NotUnderstoodError(f"Caffe has none with {plural(bottoms, 'bottom')} and {plural(tops, 'top')}")
    try:
        _check_wiring(layer, blobs)
        builder.weights = weights.identity(call)
        return layer_type.translate(call)
    except CaffeRefusesError as error:
        return builder.add("unknown", call.bottoms, reason=str(error), refused_by="Caffe")


def _check_wiring(layer: CaffeLayer, blobs: Container[str]) -> None:
    message = layer.message
    if message.include and message.exclude:
        raise CaffeRefusesError("it has both `include` and `exclude` rules")
    for index, top in enumerate(message.top):
        in_place = list(message.bottom[index : index + 1]) == [top]
        if in_place and layer.type in ("flatten", "reshape", "split"):
            raise CaffeRefusesError("its top needs a name of its own")
        if not in_place and top in blobs:
            raise CaffeRefusesError(f"its top `{top}` exists already, and is not its bottom in the same place")
