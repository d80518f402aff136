"""ONNX models. Layers come from `walk`, a handler for each op, and `finish`."""

from pathlib import Path

from rfreport.errors import Position
from rfreport.readers.model import Model
from rfreport.readers.onnx.reader import Reader
from rfreport.readers.onnx.wire import load


def open_model(path: Path) -> Model:
    reader = Reader(load(path), Position(str(path)))
    return Model(reader.graph, reader.inputs.dims, reader.channels, reader.inputs.size)
