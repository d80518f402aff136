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


class PaddingRules:
    def __init__(
        self, module: Any, recording: Recording, tensors: Mapping[Recorded, Tensor], kept_whole: Container[str]
    ) -> None:
        self._module = module
        self._calls = recording.calls
        self._tensors = tensors
        self._kept_whole = kept_whole
        self._computed: set[Position | None] = set()  # lines of code, which need no trial in each block
        self._reruns: dict[tuple[str, Recorded], list[Recording]] = {}  # by a module's path and its input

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
        others = []
        for rerun in self._rerun(pad.site.module, pad.module_input):
            alike = [index for index, call in enumerate(rerun.calls) if _is_alike(call, pad)]
            if len(alike) <= order:
                return "computed"
            others.append(rerun.calls[alike[order] : alike[order] + 2])
        if not others or any(_shape_read(other) == _shape_read(pad) for other, *_ in others):
            return "computed"
        if all(other.arguments["pad"] == pad.arguments["pad"] for other, *_ in others):
            return "written"
        return "same" if all(len(calls) == 2 and _is_same_padding(*calls) for calls in others) else "computed"

    def _rerun(self, path: str, given: Recorded) -> list[Recording]:
        """Once with each axis longer by one, which changes every remainder, and once with it over twice as long."""
        if (path, given) not in self._reruns:
            x = self._tensors[given]
            is_axis = [layouts.whole_axis(dim, x.layer.size) is not None for dim in x.layout]
            module = dict(self._module.named_modules()).get(path)
            self._reruns[path, given] = reruns = []
            for factor in (1, 2) if module is not None else ():
                shape = [factor * length + 1 if axis else length for length, axis in zip(given.shape, is_axis)]
                tensor = InputTensor("x", tuple(map(str, shape)))
                reruns.append(record(module, ModuleInputs([tensor], 1, tensor), (1,), self._kept_whole))
        return self._reruns[path, given]


def _is_alike(call: AtenCall, pad: AtenCall) -> bool:
    return call.op == pad.op and call.site.op_line == pad.site.op_line


def _shape_read(call: AtenCall) -> tuple[int, ...]:
    return call.reads()[0].shape


def _is_same_padding(pad: AtenCall, window: AtenCall) -> bool:
    """Whether the window after a pad gives its input's size over the stride, rounded up, with the odd sample after."""
    amounts, strides = pad.arguments["pad"], window.arguments.get("stride") or window.arguments.get("kernel_size")
    if not strides or pad.outputs[0] not in window.reads():
        return False
    lengths = zip(_shape_read(pad)[::-1], window.outputs[0].shape[::-1], strides[::-1])
    rounds_up = all(out == -(-length // stride) for length, out, stride in lengths)
    return rounds_up and all(after - before in (0, 1) for before, after in zip(amounts[::2], amounts[1::2]))
