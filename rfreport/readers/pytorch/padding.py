"""Where a pad's amounts come from, found by calling its module again on larger maps.

`F.pad(x, (2, 0))` looks the same whether the 2 is written in the code or computed from a size. The difference decides
whether the network can be tiled or streamed, and whether the pad is a window's SAME padding.
"""

from collections.abc import Container, Mapping
from typing import Any, Literal

from rfreport.config.tensors import InputTensor
from rfreport.errors import Position
from rfreport.readers.builder import layouts
from rfreport.readers.builder.values import Tensor
from rfreport.readers.pytorch.inputs import ModuleInputs
from rfreport.readers.pytorch.recording import AtenCall, Recorded, Recording
from rfreport.readers.pytorch.running import record

PaddingRule = Literal["written", "computed", "same"]
_RERUN_FACTORS = (1, 2)


class PaddingRules:
    def __init__(
        self, module: Any, recording: Recording, tensors: Mapping[Recorded, Tensor], kept_whole: Container[str]
    ) -> None:
        self._module = module
        self._calls = recording.calls
        self._tensors = tensors
        self._kept_whole = kept_whole
        self._computed: set[Position | None] = set()  # lines of code, which need no trial in each block
        self._reruns: dict[tuple[str, Recorded, int], Recording] = {}  # by a module's path, its input and a factor

    def of(self, pad: AtenCall) -> PaddingRule:
        """For a pad in a module that reads a size. It is `computed` unless there is evidence for another answer."""
        is_empty = not any(pad.arguments.get("pad", ()))  # nobody writes a pad of nothing
        if is_empty or pad.site.op_line in self._computed:
            return "computed"
        rule = self._by_reruns(pad)
        if rule == "computed":
            self._computed.add(pad.site.op_line)
        return rule

    def _by_reruns(self, pad: AtenCall) -> PaddingRule:
        if pad.op != "pad" or not pad.module_input or pad.module_input not in self._tensors:
            return "computed"
        order = [call for call in self._calls if _is_alike(call, pad) and call.module_input is pad.module_input].index(
            pad
        )
        module = dict(self._module.named_modules()).get(pad.site.module)
        if module is None:
            return "computed"
        is_written, others = True, []
        for factor in _RERUN_FACTORS:
            calls = self._rerun(module, pad.site.module, pad.module_input, factor).calls
            alike = [index for index, call in enumerate(calls) if _is_alike(call, pad)]
            if len(alike) <= order:
                return "computed"
            other = calls[alike[order]]
            others.append(calls[alike[order] : alike[order] + 2])
            is_written = is_written and other.arguments["pad"] == pad.arguments["pad"]
            if _shape_read(other) == _shape_read(pad):
                return "computed"
            if not is_written and not all(len(pair) == 2 and _is_same_padding(*pair) for pair in others):
                return "computed"
        return "written" if is_written else "same"

    def _rerun(self, module: Any, path: str, given: Recorded, factor: int) -> Recording:
        """With each axis `factor` times as long, and then longer by one, which changes every remainder."""
        if (path, given, factor) not in self._reruns:
            x = self._tensors[given]
            is_axis = [layouts.whole_axis(dim, x.layer.size) is not None for dim in x.layout]
            shape = [factor * length + 1 if axis else length for length, axis in zip(given.shape, is_axis)]
            tensor = InputTensor("x", tuple(map(str, shape)))
            inputs = ModuleInputs([tensor], 1, tensor)
            self._reruns[path, given, factor] = record(module, inputs, (1,), self._kept_whole)
        return self._reruns[path, given, factor]


def _is_alike(call: AtenCall, pad: AtenCall) -> bool:
    return call.op == pad.op and call.site.op_line == pad.site.op_line


def _shape_read(call: AtenCall) -> tuple[int, ...]:
    return call.reads[0].shape


def _is_same_padding(pad: AtenCall, window: AtenCall) -> bool:
    """Whether the window after a pad gives its input's size over the stride, rounded up, with the odd sample after."""
    amounts, strides = pad.arguments["pad"], window.arguments.get("stride") or window.arguments.get("kernel_size")
    if not strides or pad.outputs[0] not in window.reads:
        return False
    lengths = zip(_shape_read(pad)[::-1], window.outputs[0].shape[::-1], strides[::-1])
    rounds_up = all(out == -(-length // stride) for length, out, stride in lengths)
    return rounds_up and all(after - before in (0, 1) for before, after in zip(amounts[::2], amounts[1::2]))
