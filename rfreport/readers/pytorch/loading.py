"""Makes the module that a name such as `torchvision:resnet50` stands for. Nothing is downloaded."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.pytorch.quiet import quiet
from rfreport.text import suggestion

_RANDOM_FILLS = ("normal_", "uniform_", "erfinv_")
_OTHER_FILLS = ("mul_", "add_", "div_", "clamp_", "copy_", "fill_", "zero_", "constant_")


class Loaded(NamedTuple):
    module: Any
    size: Size | None = None  # the input size that it was made for
    title: str | None = None


def load_module(source: object) -> Loaded:
    """`source` is a module, or a model's name after that of its library."""
    if isinstance(source, torch.nn.Module):
        return Loaded(source)
    if not isinstance(source, str):
        raise InputError(f"cannot analyse a `{type(source).__name__}`; give a path, a mapping or a `torch.nn.Module`")
    library, _, name = source.partition(":")
    make = _from_timm if library == "timm" else _from_torchvision
    with quiet(), UnsetWeights():
        module, size = make(name.strip())
    return Loaded(module, size, f"{name} ({library})")


class UnsetWeights(TorchFunctionMode):  # type: ignore[misc]
    """Skips the filling of weights, which is most of the time and memory that making a large model takes.

    Memory that is never written is never really allocated. The meta device would save as much, but would also
    lose the masks and index tables that a model keeps as buffers, whose values matter.
    """

    def __torch_function__(self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name.endswith(_RANDOM_FILLS) or name in _OTHER_FILLS:
            target = args[0] if args else kwargs["tensor"]
            if isinstance(target, torch.nn.Parameter) and target.ndim > 1:
                return target
            if name.endswith(_RANDOM_FILLS):
                return target.detach().zero_()
        return function(*args, **kwargs)


def _imported(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(f"this model needs `{error.name or package}`; run `pip install {package}`") from None


def _from_torchvision(name: str) -> tuple[Any, Size | None]:
    models = _imported("torchvision").models
    if name.lower() not in (known := models.list_models()):
        raise InputError(f"torchvision has no model `{name}`: {suggestion(name.lower(), known, 'see `list_models()`')}")
    builder = models.get_model_builder(name)
    # Segmentation and detection models would otherwise download their backbone's weights.
    options = {"weights_backbone": None} if "weights_backbone" in inspect.signature(builder).parameters else {}
    module = builder(weights=None, **options)
    preset = getattr(next(iter(models.get_model_weights(name))).transforms, "keywords", {})
    length = getattr(module, "image_size", None) or preset.get("crop_size") or preset.get("resize_size")
    return module, (length, length) if isinstance(length, int) else None


def _from_timm(name: str) -> tuple[Any, Size | None]:
    timm = _imported("timm")
    # A name with a source, such as `hf-hub:`, would fetch its description.
    if ":" in name or not timm.is_model(name):
        raise InputError(f"timm has no model `{name}`: {suggestion(name, timm.list_models(), 'see `list_models()`')}")
    try:
        module = timm.create_model(name, pretrained=False)
    except RuntimeError as error:
        raise InputError(f"timm cannot build `{name}`: {str(error).strip().splitlines()[0][:200]}") from None
    return module, tuple(module.pretrained_cfg["input_size"][1:])
