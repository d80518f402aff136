"""A module at any input size. Each size gets a pass of its own, since the module's code may do otherwise there."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from torch import jit, nn

from rfreport.config.spec import NetworkSpec
from rfreport.config.tensors import InputTensor, main_tensor
from rfreport.config.words import type_word
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.model import Model
from rfreport.readers.pytorch.inputs import TENSORS_REMEDY, ModuleInputs, matched, plain_input
from rfreport.readers.pytorch.lending import unwrapped
from rfreport.readers.pytorch.loading import Loaded
from rfreport.readers.pytorch.recording import AtenCall, EarlyEnd, Recording
from rfreport.readers.pytorch.running import record
from rfreport.readers.pytorch.sites import gist, is_deliberate
from rfreport.readers.pytorch.translation import KEPT_WHOLE, translate
from rfreport.text import by_axis

_SIZES_KEPT = 64
_TRIAL_LENGTH = 32
_ROUND_LENGTHS = (32, 64, 128, 224, 256, 384, 512, 1024)
_USUAL_CHANNELS = (3, 1, 2, 4)
_MISTAKES = (TypeError, AttributeError, NameError, ImportError, NotImplementedError, OSError, SystemExit)


def read_module(loaded: Loaded, input_name: str | None, tensors: list[InputTensor], likely_size: Size | None) -> Model:
    """`likely_size` is the first that will be asked for, if that is known; one length stands for all axes."""
    module = unwrapped(loaded.module)
    recorded: dict[Size, Recording] = {}
    if tensors:
        main = main_tensor(tensors, input_name)
        inputs = matched(module, tensors, main)
    else:
        inputs, recorded = _one_input(module, likely_size or loaded.size or ())

    @lru_cache(maxsize=_SIZES_KEPT)
    def spec(size: Size) -> NetworkSpec:
        recording = recorded.pop(size, None) or record(module, inputs, size, KEPT_WHOLE)
        end = recording.end
        if end and end.error and not _is_about_size(recording, end, runs_at_some_size):
            raise _refusal(recording, end, given=bool(tensors)) from end.error
        return translate(module, recording, inputs, size)

    @cache
    def runs_at_some_size() -> bool:
        sizes = [own_size, *((length,) * inputs.dims for length in _ROUND_LENGTHS)]
        ends = (record(module, inputs, size, KEPT_WHOLE).end for size in sizes if size)
        return any(end is None for end in ends)

    channels = inputs.channels if inputs.channels_known else None
    own_size = loaded.size if loaded.size and len(loaded.size) == inputs.dims else None
    return Model(spec, inputs.dims, channels, own_size, title=loaded.title)


def _one_input(module: Any, likely_size: Size) -> tuple[ModuleInputs, dict[Size, Recording]]:
    """One tensor, with the axes and channels that get through to the first convolution that runs; and that pass.

    The first that the module lists need not be that one, and the code before it may repeat or rearrange the channels.
    """
    convs = [_takes(part) for part in module.modules() if _kind(part).startswith("Conv")]
    shown = [form for form in convs if form]
    if not shown:
        return _input_without_convs(module, likely_size), {}
    first = shown[0]
    if first[1] is None:
        raise InputError(f"the module's first convolution is lazy, so it does not show the channels; {TENSORS_REMEDY}")
    usual = [(dims, channels) for dims in (first[0], 2, 1, 3) for channels in _USUAL_CHANNELS]
    forms = dict.fromkeys((first, *usual, *shown))
    # The code may refuse one size before it reaches a convolution.
    for lengths in dict.fromkeys([likely_size, (_TRIAL_LENGTH,)]):
        for dims, channels in forms:
            size = lengths * dims if len(lengths) == 1 else lengths
            if len(size) != dims:
                continue
            inputs = plain_input(module, dims, channels)
            recording = record(module, inputs, size, KEPT_WHOLE)
            if (conv := _first_conv(recording)) and _suits(conv):
                if len(conv.arguments["weight"].shape) > dims + 2:
                    _refuse_if_channels_are_open(module, dims, channels or 1, size)
                return inputs, {size: recording}
    return plain_input(module, *first), {}


def _refuse_if_channels_are_open(module: Any, dims: int, channels: int, size: Size) -> None:
    """Code such as `x.unsqueeze(1)` makes an axis of what were taken for channels, so any number of them passes."""
    conv = _first_conv(record(module, plain_input(module, dims, channels + 1), size, KEPT_WHOLE))
    if conv and _suits(conv):
        raise InputError(f"the module's first convolution does not show the form of its input; {TENSORS_REMEDY}")


def _kind(part: Any) -> str:
    if isinstance(part, nn.modules.conv._ConvNd):
        return "Conv"
    if isinstance(part, jit.ScriptModule):  # it keeps the name of its class, but not the class
        return str(part.original_name)
    return type(part).__name__


def _takes(conv: Any) -> tuple[int, int | None] | None:
    """The axes and channels that a convolution takes. A lazy one takes any channels."""
    if isinstance(conv, nn.modules.conv._ConvNd):
        return len(conv.kernel_size), conv.in_channels or None
    weight = getattr(conv, "weight", None) if isinstance(conv, jit.ScriptModule) else None
    if weight is None or weight.ndim < 3:
        return None
    return weight.ndim - 2, getattr(conv, "in_channels", weight.shape[1])


def _input_without_convs(module: Any, likely_size: Size) -> ModuleInputs:
    parts = list(module.modules())
    dims = next(filter(None, (type_word(_kind(part))[1] for part in parts)), None)  # as in `MaxPool2d`
    channels = next(filter(None, (getattr(part, "num_features", 0) for part in parts if "Norm" in _kind(part))), None)
    if not channels and len(likely_size) == (dims or max(len(likely_size), 2)):
        # Patches that go through a dense layer show their channels, since no other number of them runs.
        forms = [plain_input(module, len(likely_size), count) for count in _USUAL_CHANNELS]
        running = [form for form in forms if record(module, form, likely_size, KEPT_WHOLE).end is None]
        if len(running) == 1:
            return running[0]
    if not dims:
        raise InputError(f"the module has no layer that shows its input's axes; {TENSORS_REMEDY}")
    return plain_input(module, dims, channels)


def _first_conv(recording: Recording) -> AtenCall | None:
    """Also if it failed."""
    calls = [*recording.calls, recording.end.call] if recording.end and recording.end.call else recording.calls
    return next(
        (call for call in calls if call.op.lstrip("_").startswith("conv") and call.arguments["input"].varies), None
    )


def _suits(conv: AtenCall) -> bool:
    """Whether a convolution gets a batch with the axes and channels that it takes."""
    arguments = conv.arguments
    given, kernel = arguments["input"].shape, arguments["weight"].shape
    transposed = arguments.get("transposed") or "transpose" in conv.op
    return len(given) == len(kernel) and given[1] == (kernel[0] if transposed else kernel[1] * arguments["groups"])


def _is_about_size(recording: Recording, end: EarlyEnd, runs_at_some_size: Callable[[], bool]) -> bool:
    """A mistake in the code, or an input of the wrong form, is no finding on the size."""
    assert end.error
    if end.call:
        return end.call is not _first_conv(recording) or _suits(end.call)
    if isinstance(end.error, _MISTAKES):
        return False
    # Python's own error, such as a division by `height // 64`, may be either.
    return is_deliberate(end.error) or runs_at_some_size()


def _refusal(recording: Recording, end: EarlyEnd, given: bool) -> InputError:
    assert end.error
    shapes = " and ".join(by_axis(value.shape) or "one number" for value in recording.inputs.values())
    remedy = "check `tensors`" if given else f"if it takes its input in another form, {TENSORS_REMEDY}"
    return InputError(f"the module cannot run on an input of {shapes} ({gist(end.error)}); {remedy}", end.site.line)
