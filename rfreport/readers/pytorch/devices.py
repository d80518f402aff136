"""Code that names a GPU, on a machine that has none."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_GPUS = ("cuda", "mps", "xpu")
_TAKE_A_DEVICE = (torch.Tensor.to, torch._C._nn._parse_to)


class OnCpu(TorchFunctionMode):  # type: ignore[misc]
    """Leaves on the CPU whatever is sent to a GPU. A recorder is too late for that: PyTorch starts the driver first."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function in _TAKE_A_DEVICE:
            args = [_on_cpu(argument) for argument in args]
        if "device" in kwargs:
            kwargs["device"] = _on_cpu(kwargs["device"])
        return function(*args, **kwargs)


def _on_cpu(argument: Any) -> Any:
    """A bare number is that of a GPU."""
    is_gpu = isinstance(argument, str | torch.device) and str(argument).startswith(_GPUS)
    return torch.device("cpu") if is_gpu or type(argument) is int else argument


def wants_gpu(error: BaseException) -> bool:
    return any(word in str(error).lower() for word in (*_GPUS, "nvidia", "accelerator"))
