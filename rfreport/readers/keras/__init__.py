"""Keras 2 and 3 models: `.keras` archives, HDF5 files and the JSON of `to_json()`."""

from functools import partial
from math import prod
from pathlib import Path

from rfreport.config.spec import NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.readers.builder import inputs as builder_inputs
from rfreport.readers.builder.finish import finish
from rfreport.readers.builder.moving import movement
from rfreport.readers.keras import description, files
from rfreport.readers.keras.description import DescriptionError, KerasLayer
from rfreport.readers.keras.inputs import InputLayout, channels_first, input_layouts, input_names, input_shapes
from rfreport.readers.keras.models import ModelWalk
from rfreport.readers.layered.rows import RowBuilder, size_and_channels
from rfreport.readers.layered.sizes import at_any_size, choose_image
from rfreport.readers.model import TRIAL_LENGTH, Model


def open_model(path: Path, input_name: str | None = None) -> Model:
    content = files.read(path)
    if not isinstance(content, dict) or not {"class_name", "config"} <= content.keys():
        remedy = "write one with `model.to_json()`; a config for rfreport goes in a `.yaml` file"
        raise InputError(f"this JSON is not a Keras model, since it has no `class_name` and `config`; {remedy}", path)
    if str(content.get("keras_version")).startswith(("0.", "1.")):
        raise InputError("this model is from Keras 1; load it in Keras 2 and save it again", path)
    try:
        model = description.parse(content)
        if not model.layers:
            remedy = "save a Sequential or Functional model, or convert a subclassed one to ONNX"
            raise InputError(f"the file lists no layers for its `{model.kind}`; {remedy}", path)
        return _read(model, Position(str(path)), files.keras_version(path), input_name)
    except DescriptionError as error:
        raise InputError(f"cannot read this Keras model: {error}; save it again from Keras", path) from None


def _read(model: KerasLayer, where: Position, version: tuple[int, ...] | None, input_name: str | None) -> Model:
    shapes = [shape or [] for shape in input_shapes(model)]
    names = input_names(model)
    axes = slice(2, None) if channels_first(model) else slice(1, -1)
    main = names.index(choose_image({name: shape[axes] for name, shape in zip(names, shapes)}, input_name, where))

    def read(layout: InputLayout, size: Size, resized: bool) -> NetworkSpec:
        own_size, channels = size_and_channels(layout.roles, layout.lengths, layout.dims)
        builder = RowBuilder("tensorflow", layout.dims, layout.channels_first, own_size, resized)
        image = builder_inputs.image(builder, names[main], layout.roles, size, channels)
        if layout.one_row:
            image = movement.reshape(builder, image, (1, prod(image.shape)))
        tensors = []
        for index, (name, lengths) in enumerate(zip(names, shapes)):
            builder.begin("InputLayer", name, where)
            further = partial(builder.further_input, lengths, shapes[main])
            tensors += [image] if index == main else builder.attempt([], further)
        outputs = ModelWalk(builder, model, where, version).model(model, tensors, "")
        named = len(model.output_names) == len(outputs)
        return finish(builder, dict(zip(model.output_names, outputs)) if named else outputs).spec

    # The likeliest layout under which all layers are understood, or else most.
    tried = []
    for layout in input_layouts(model, shapes[main]):
        size, channels = size_and_channels(layout.roles, layout.lengths, layout.dims)
        spec_at = at_any_size(partial(read, layout), size)
        unknowns = sum(layer.type == "unknown" for layer in spec_at(size or (TRIAL_LENGTH,) * layout.dims).layers)
        tried.append((unknowns, Model(spec_at, layout.dims, channels, size, "tensorflow", model.name or None)))
        if not unknowns:
            break
    return min(tried, key=lambda it: it[0])[1]
