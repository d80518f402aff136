"""Keras 2 and 3 models: `.keras` archives, HDF5 files and the JSON of `to_json()`."""

from pathlib import Path

from rfreport.errors import InputError, Position
from rfreport.readers.keras import description, files
from rfreport.readers.keras.description import DescriptionError, KerasLayer
from rfreport.readers.keras.inputs import input_shapes, layouts
from rfreport.readers.keras.models import ModelWalk
from rfreport.readers.model import Model
from rfreport.readers.tensors import Builder, Tensor, as_model


def open_model(path: Path, input_name: str | None = None) -> Model:  # noqa: ARG001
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
        return _read(model, Position(str(path)), files.keras_version(path))
    except DescriptionError as error:
        raise InputError(f"cannot read this Keras model: {error}; save it again from Keras", path) from None


def _read(model: KerasLayer, where: Position, version: tuple[int, ...] | None) -> Model:
    shapes = input_shapes(model)
    main = max(range(len(shapes)), key=lambda index: len(shapes[index] or ()))
    runs = []
    for layout in layouts(model, shapes[main]):
        runs.append((ModelWalk(model, main, layout, where, version, resized=False), layout))
        if not runs[-1][0].unknowns:
            break
    best, chosen = min(runs, key=lambda tried: tried[0].unknowns)

    def translate(resized: bool) -> tuple[Builder, list[Tensor]]:
        run = ModelWalk(model, main, chosen, where, version, resized) if resized else best
        return run.builder, run.outputs

    return as_model(translate, model.name or None)
