"""Caffe's prototxt files."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path

from rfreport.errors import InputError, Position
from rfreport.network.graph import INPUT
from rfreport.readers.caffe import inputs, prototxt
from rfreport.readers.caffe.inputs import Source
from rfreport.readers.caffe.layers import HANDLERS, Call
from rfreport.readers.caffe.prototxt import Layer
from rfreport.readers.model import Model, NotUnderstoodError
from rfreport.readers.tensors import Builder, Tensor, as_model, map_axes, shape_of
from rfreport.text import suggestion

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


def _translate(layers: list[Layer], sources: list[Source], main: Source, resized: bool) -> tuple[Builder, list[Tensor]]:
    axes, dims = map_axes(len(main.lengths) - 2, True), len(main.lengths) - 2 or 2
    names = [layer.message.name for layer in layers]
    builder = Builder("caffe", dims, shape_of(axes, main.lengths, dims), True, names, resized)
    blobs, declared = {main.blob: Tensor(INPUT, axes)}, {source.blob: source for source in sources}
    owners: dict[str, Layer] = {}

    def blob(name: str, reader: Layer) -> Tensor:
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
        if not message.bottom and layer.type in HANDLERS and layer.type != "python":
            raise InputError(f"layer `{message.name}`: `bottom` is missing; name the blob that it reads", layer.where)
        if not message.bottom or _only_scores(layer):
            continue
        # A loss reads labels as well.
        bottoms = [blob(name, layer) for name in message.bottom[: 1 if "loss" in layer.type else None]]
        builder.begin(message.name or next(iter(message.top), message.type), layer.where, None)
        outputs = builder.attempt(message.type, bottoms, partial(_outputs, Call(builder, layer, bottoms), owners))
        if outputs and (outputs[0].guessed or len(outputs) < len(message.top)):
            outputs = [outputs[0]] * len(message.top)
        blobs.update(zip(message.top, outputs))
    return builder, []


def _only_scores(layer: Layer) -> bool:
    """Losses and the like are no part of the network. A softmax with a loss stands for its softmax."""
    scores = layer.type.endswith("loss") or layer.type in ("accuracy", "silence", "hdf5output", "detectionevaluate")
    return scores and layer.type not in HANDLERS


def _outputs(call: Call, owners: dict[str, Layer]) -> Tensor | list[Tensor]:
    call.builder.weights = _weights(call.layer, owners)
    if call.layer.type not in HANDLERS:
        raise NotUnderstoodError
    if foreign := call.layer.foreign_fields():
        raise NotUnderstoodError(f"`{foreign[0]}` is not a field of Caffe's layers")
    return HANDLERS[call.layer.type](call)


def _weights(layer: Layer, owners: dict[str, Layer]) -> Hashable:
    """What identifies a layer's weights: layers share those to which they give the same names."""
    message = layer.message
    names = [param if layer.old else param.name for param in message.param]
    first = {id(owner): owner for name in names if name and (owner := owners.setdefault(name, layer)) is not layer}
    if not first:
        return id(layer)
    biased = [
        getattr(message, block)
        for block in ("convolution_param", "inner_product_param", "scale_param")
        if message.HasField(block)
    ]
    count = 1 + any(block.bias_term for block in biased)
    owner = next(iter(first.values()))
    if len(names) < count or any(owners.get(name) is not owner for name in names[:count]):
        raise NotUnderstoodError("it shares only some of its weights")
    return id(owner)
