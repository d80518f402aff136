"""Which reader opens which model. Each is imported only when it is needed."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from rfreport.config.tensors import InputTensor
from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES
from rfreport.readers.model import NO_HINTS, InputHints, Model

# Each module has `open_model(source, input_name) -> Model`.
READERS = {
    ".onnx": "onnx",
    ".prototxt": "caffe",
    ".pbtxt": "caffe",
    ".keras": "keras",
    ".h5": "keras",
    ".hdf5": "keras",
    ".json": "keras",
}
_WEIGHTS = {
    ".caffemodel": "give its prototxt",
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".safetensors"), "name the model's code, as in `model.py:Net`"),
}
MODEL_SUFFIXES = (*READERS, *_WEIGHTS)


def open_model(
    source: object,
    input_name: str | None = None,
    tensors: Sequence[InputTensor] = (),
    hints: InputHints = NO_HINTS,
) -> Model:
    """Open a model file, a name such as `torchvision:resnet50`, or a PyTorch module.

    If the model has a tensor called `input_name`, that becomes `input`, and the spec lists the name among its aliases.
    `tensors` are what a module is called with. Where they are not given, its input's form is sought by the `hints`.
    """
    if isinstance(source, Path):
        suffix = source.suffix.lower()
        if suffix in _WEIGHTS:
            raise InputError(f"this is a file of weights, which rfreport never loads; {_WEIGHTS[suffix]}", source)
        if suffix == ".py":
            raise InputError(f"name the class or function that makes the model, as in `{source.name}:Net`", source)
        if suffix not in READERS:
            endings = ", ".join((*CONFIG_SUFFIXES, *READERS))
            raise InputError(f"cannot tell what kind of file this is; its name should end in one of {endings}", source)
        options = {"hints": hints} if suffix == ".onnx" else {}
        model: Model = import_module(f"rfreport.readers.{READERS[suffix]}").open_model(source, input_name, **options)
    else:
        model = import_module("rfreport.readers.pytorch").open_model(source, input_name, tensors, hints.size)
    return model
