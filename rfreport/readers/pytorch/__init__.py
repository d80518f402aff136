"""PyTorch modules. One forward pass is recorded on tensors without data, and its ops go to the builder.

- `loading` makes the module, `inputs` says what it is called with, and `reader` reads it at each size.
- `running` and `recorder` make a `recording`. `lending` and `state` keep the module safe; `hollow`, `constants` and
  `aliases` stand for its tensors; `forms`, `outcomes` and `shortcuts` give their shapes; `sites` says who called.
- `translation` turns that into layers, with `calls` and `size_reads`. The other files are tables of handlers.
"""

from collections.abc import Sequence

from rfreport.config.tensors import InputTensor
from rfreport.errors import UnavailableError
from rfreport.network.base import Size
from rfreport.readers.model import Model


def open_model(
    source: object, input_name: str | None = None, tensors: Sequence[InputTensor] = (), likely_size: Size | None = None
) -> Model:
    try:
        import torch  # noqa: F401
    except (ImportError, OSError) as error:
        raise UnavailableError(f"this model needs `torch` ({error}); run `pip install torch`") from None
    from rfreport.readers.pytorch.loading import load_module
    from rfreport.readers.pytorch.reader import read_module

    return read_module(load_module(source), input_name, list(tensors), likely_size)
