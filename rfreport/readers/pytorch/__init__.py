"""PyTorch modules. One forward pass is recorded on tensors without data, and its ops go to the builder.

| Step | Modules |
|---|---|
| Make the module and its inputs, and read it at each size | `loading`, `inputs`, `reader` |
| Record one pass | `running`, `recorder`, `recording`; `sites` says who called each op |
| Run the user's code and leave no trace | `lending`, `state`, `quiet`, `devices` |
| Stand in for its tensors | `hollow`, `exact_types`, `constants`, `aliases`, `masks` |
| Work out each result's shape | `forms`, `outcomes`, `shortcuts`, `view_shortcuts`, `counts` |
| Count the memory kept for the backward pass | `ledger`, `saved` |
| Turn the recording into layers | `translation`, `calls` |
| Tell which numbers come from the input's size | `size_reads`, `padding` |
| Cost ops that get no ordinary layer, and code that the pass did not reach | `costs`, `remainder` |

The handlers, which call the builder, are in `elementwise`, `movement`, `products`, `putting`, `reductions`,
`resizing`, `sampling`, `signals` and `windows`.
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
