"""ONNX models. To add an op, enter it in `operators` and in a module's `HANDLERS`.

| Step | Modules |
|---|---|
| Load the file without its weights | `wire` |
| Tidy its graph | `preparing`, `functions`, `fused`, `inner`, `nodes` |
| Find the image, and what the other inputs are | `inputs`, `image`, `rates` |
| At each size, check each node and hand it to its op's handler | `reader`, `walk`, `operators`, `calls`, `values` |
| Work out the constants, and which are learned | `constants`, `evaluation`, `masks`, `weights` |
| Name the layers; cost nodes that get no ordinary layer | `names`, `costs` |

The handlers, which call the builder, are in `boxes`, `elementwise`, `products`, `reductions`, `resizing`, `sampling`,
`scattering`, `signals`, `slicing`, `views` and `windows`.
"""

from pathlib import Path

from rfreport.errors import Position
from rfreport.readers.model import NO_HINTS, InputHints, Model
from rfreport.readers.onnx.reader import Reader
from rfreport.readers.onnx.wire import load


def open_model(path: Path, input_name: str | None = None, hints: InputHints = NO_HINTS) -> Model:
    reader = Reader(load(path), Position(str(path)), input_name, hints)
    return Model(reader.graph, reader.inputs.dims, reader.channels, reader.inputs.size)
