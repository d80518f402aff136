"""Makes the module that a name such as `torchvision:resnet50` stands for. Nothing is downloaded."""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from rfreport.errors import InputError, UnavailableError
from rfreport.network.base import Size
from rfreport.readers.packages import imported
from rfreport.readers.pytorch.quiet import quiet
from rfreport.references import arguments_of
from rfreport.text import suggestion

_RANDOM_FILLS = ("normal_", "uniform_", "erfinv_")
_OTHER_FILLS = ("mul_", "add_", "div_", "clamp_", "copy_", "fill_", "zero_", "constant_")

# With these, a zoo downloads a file or unpickles one.
_LOADING_ARGUMENT = re.compile(r"pretrained(?!_window_size)|(^|_)weights($|_)|checkpoint_path|cache_dir")
_REMOTE_NAME = re.compile(r"://|(hf[-_]hub|local[-_]dir):", re.IGNORECASE)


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
    args = arguments_of(source)
    _refuse_loading(args)
    try:
        with quiet(), UnsetWeights():
            module, size = make(name.strip(), args)
    except InputError:
        raise
    except Exception as error:
        said = str(error).strip().partition("\n")[0][:200]
        remedy = "; check its arguments" if args else ""
        raise InputError(f"{library} cannot build `{name}` ({type(error).__name__}: {said}){remedy}") from None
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


def _refuse_loading(value: Any) -> None:
    """A zoo's name needs no consent, so its arguments must not lead to a file or to the network."""
    remedy = "rfreport needs no weights, so remove it"
    if isinstance(value, str) and _REMOTE_NAME.search(value):
        raise InputError(f"the argument `{value}` would load a file; {remedy}")
    if isinstance(value, dict):
        for key, item in value.items():
            if item is not None and item is not False and _LOADING_ARGUMENT.search(str(key)):
                raise InputError(f"the argument `{key}` would load a file; {remedy}")
            _refuse_loading(item)
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_loading(item)


def _from_torchvision(name: str, args: dict[str, Any]) -> tuple[Any, Size | None]:
    models = imported("torchvision").models
    if name.lower() not in (known := models.list_models()):
        advice = suggestion(name.lower(), known, "see `list_models()`")
        raise UnavailableError(f"torchvision has no model `{name}`: {advice}")
    builder = models.get_model_builder(name)
    # Segmentation and detection models would otherwise download their backbone's weights.
    options = {key: None for key in ("weights", "weights_backbone") if key in inspect.signature(builder).parameters}
    module = builder(**{key: it for key, it in args.items() if not _LOADING_ARGUMENT.search(key)}, **options)
    preset = getattr(next(iter(models.get_model_weights(name))).transforms, "keywords", {})
    length = getattr(module, "image_size", None) or preset.get("crop_size") or preset.get("resize_size")
    if resizing := getattr(module, "transform", None):  # a detector's, which has the size in place of its weights
        length = (getattr(resizing, "fixed_size", None) or getattr(resizing, "min_size", None) or [length])[-1]
    return module, (length, length) if isinstance(length, int) else None


def _from_timm(name: str, args: dict[str, Any]) -> tuple[Any, Size | None]:
    timm = imported("timm")
    # A name with a source, such as `hf-hub:`, would fetch its description.
    if ":" in name or not timm.is_model(name):
        advice = suggestion(name, timm.list_models(), "see `list_models()`")
        raise UnavailableError(f"timm has no model `{name}`: {advice}")
    module = timm.create_model(name, **{**args, "pretrained": False})
    size = args.get("img_size") or module.pretrained_cfg["input_size"][1:]
    return module, (size, size) if isinstance(size, int) else tuple(size)
