"""Caffe's prototxt files."""

from collections.abc import Container
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from rfreport.config.spec import NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.readers.builder.finish import finish
from rfreport.readers.builder.inputs import image
from rfreport.readers.builder.values import DraftLayer, Tensor
from rfreport.readers.caffe import inputs, prototxt
from rfreport.readers.caffe.calls import CaffeCall, CaffeRefusesError
from rfreport.readers.caffe.inputs import Source
from rfreport.readers.caffe.layers import LAYER_TYPES
from rfreport.readers.caffe.prototxt import CaffeLayer
from rfreport.readers.caffe.weights import SharedWeights
from rfreport.readers.layered.dimensions import is_guessed
from rfreport.readers.layered.rows import RowBuilder, map_roles, size_and_channels
from rfreport.readers.layered.sizes import at_any_size, choose_image
from rfreport.readers.model import Model, NotUnderstoodError
from rfreport.text import plural, printable, suggestion

_IMAGE = (None,) * 4


def open_model(path: Path, input_name: str | None = None) -> Model:
    net, written = prototxt.read(path)
    layers = inputs.running(net, written)
    sources = list(inputs.sources(net, layers, Position(str(path), 1)))
    main = _image_source(layers, sources, input_name)
    if not 2 <= len(main.lengths) <= 5:
        remedy = "give the batch, the channels and up to three more"
        raise InputError(f"the shape of `{main.blob}` has {len(main.lengths)} axes; {remedy}", main.where)
    dims = len(main.lengths) - 2 or 2
    roles = map_roles(len(main.lengths) - 2, channels_first=True)
    own_size, channels = size_and_channels(roles, main.lengths, dims)

    def read(size: Size, resized: bool) -> NetworkSpec:
        builder = RowBuilder("caffe", dims, True, own_size, resized)
        blobs = {main.blob: image(builder, main.blob, roles, size, channels)}
        spec, names, _ = finish(builder, _translate(builder, layers, sources, main, blobs))
        # A blob stands for the last layer that writes it, unless a layer has that name.
        written = {printable(blob): names[it.layer] for blob, it in blobs.items() if it.layer in names}
        taken = spec.resolver()
        return replace(spec, aliases=spec.aliases | {blob: it for blob, it in written.items() if blob not in taken})

    return Model(at_any_size(read, own_size), dims, channels, own_size, "caffe", net.name or None)


def _image_source(layers: list[CaffeLayer], sources: list[Source], input_name: str | None) -> Source:
    """A data layer that does not give its shape is taken for an image. Labels, which only losses read, are not."""
    first = sources[0]._replace(lengths=sources[0].lengths or _IMAGE)
    read = {name for layer in layers if not _only_scores(layer) for name in _bottoms(layer)} | {input_name}
    candidates = {source.blob: source for source in (first, *sources[1:]) if source.blob in read} or {first.blob: first}
    sizes = {blob: source.lengths[2:] for blob, source in candidates.items()}
    main = candidates[choose_image(sizes, input_name, first.where)]
    return main._replace(lengths=main.lengths or _IMAGE)


def _translate(
    builder: RowBuilder, layers: list[CaffeLayer], sources: list[Source], main: Source, blobs: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The network's outputs: the tops that no layer reads, or the names of the layers that have none."""
    declared = {source.blob: source for source in sources}
    ends: dict[DraftLayer, tuple[str, Tensor]] = {}
    weights = SharedWeights()
    anchors: set[str] = set()  # blobs that are made from sizes alone

    def blob(name: str, reader: CaffeLayer) -> Tensor:
        if name in anchors:
            builder.begin("PriorBox", name, reader.where)
            blobs[name] = builder.unknown([], "it is read by a layer that does not decode boxes")
            anchors.remove(name)
        if name not in blobs and (source := declared.get(name)):
            builder.begin("Input", name, source.where)
            blobs[name] = builder.attempt([], lambda: builder.further_input(source.lengths, main.lengths))[0]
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
        if layer.type == "priorbox" or anchors.issuperset(message.bottom):
            anchors.update(message.top)
            continue
        read = _bottoms(layer)
        if layer.type == "detectionoutput":
            read = [name for name in read if name not in anchors]
        bottoms = [blob(name, layer) for name in read]
        builder.begin(message.type, message.name or next(iter(message.top), message.type), layer.where, id(layer))
        outputs = builder.attempt(bottoms, partial(_outputs, CaffeCall(builder, layer, bottoms), weights, blobs))
        if is_guessed(outputs[0]) or len(outputs) < len(message.top):
            outputs = [outputs[0]] * max(len(message.top), 1)
        blobs.update(zip(message.top, outputs))
        for top, output in zip(message.top or [builder.name], outputs):
            ends.setdefault(output.layer, (top, output))
    used = {source for layer in builder.layers for source in layer.sources}
    named: dict[str, Tensor] = {}
    for end, (top, output) in ends.items():
        if end not in used:
            named[end.name if top in named else top] = output
    return named


def _bottoms(layer: CaffeLayer) -> list[str]:
    """A loss reads labels as well."""
    return list(layer.message.bottom[: 1 if "loss" in layer.type else None])


def _only_scores(layer: CaffeLayer) -> bool:
    """Losses and the like are no part of the network. A softmax with a loss stands for its softmax."""
    scores = layer.type.endswith("loss") or layer.type in ("accuracy", "silence", "hdf5output", "detectionevaluate")
    return scores and layer.type not in LAYER_TYPES


def _outputs(call: CaffeCall, weights: SharedWeights, blobs: Container[str]) -> Tensor | list[Tensor]:
    layer, builder = call.layer, call.builder
    if layer.type == "detectionoutput":  # its settings change the boxes alone
        return builder.row("boxes", call.bottoms, ((), ()))
    if not (layer_type := LAYER_TYPES.get(layer.type)):
        raise NotUnderstoodError
    if reason := layer.foreign_field():
        raise NotUnderstoodError(reason)
    bottoms, tops = len(call.bottoms), len(layer.message.top)
    if bottoms not in layer_type.bottoms or tops not in layer_type.tops:
        raise NotUnderstoodError(f"Caffe has none with {plural(bottoms, 'bottom')} and {plural(tops, 'top')}")
    try:
        _check_wiring(layer, blobs)
        builder.weights_id = weights.identity(call)
        return layer_type.translate(call)
    except CaffeRefusesError as error:
        refused = builder.unknown(call.bottoms, str(error))
        refused.layer.keys = {"reason": str(error), "refused_by": "Caffe"}
        return refused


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
