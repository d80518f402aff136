"""ONNX models. `wire` loads the file, `preparing` tidies its graph, `inputs` finds the image, and `walk` hands each
node to its op's handler, which calls the builder. To add an op, enter it in `operators` and in a module's `HANDLERS`.
"""

from pathlib import Path

from rfreport.errors import Position
from rfreport.readers.model import NO_HINTS, InputHints, Model
from rfreport.readers.onnx.reader import Reader
from rfreport.readers.onnx.wire import load


def open_model(path: Path, input_name: str | None = None, hints: InputHints = NO_HINTS) -> Model:
    reader = Reader(load(path), Position(str(path)), input_name, hints)
    return Model(reader.graph, reader.inputs.dims, reader.channels, reader.inputs.size)
