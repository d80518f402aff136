"""A recording to layers: each op goes to its handler, which calls the builder."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from rfreport.config.layers import SAVE_IN_PLACE
from rfreport.config.spec import CodeRun, NetworkSpec
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.builder import unknowns
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.detection import boxes
from rfreport.readers.builder.finish import finish
from rfreport.readers.builder.layouts import shape_of
from rfreport.readers.builder.signals import states
from rfreport.readers.builder.values import DraftLayer, Origin, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch import (
    elementwise,
    movement,
    products,
    putting,
    reductions,
    resizing,
    sampling,
    signals,
    windows,
)
from rfreport.readers.pytorch.calls import BoundCall, Handler
from rfreport.readers.pytorch.costs import macs_of
from rfreport.readers.pytorch.counts import CROPS, boxes_in
from rfreport.readers.pytorch.inputs import ModuleInputs
from rfreport.readers.pytorch.padding import PaddingRules
from rfreport.readers.pytorch.recording import AtenCall, BoxCount, EarlyEnd, OutputPath, Recorded, Recording
from rfreport.readers.pytorch.sites import gist
from rfreport.readers.pytorch.size_reads import SizeReads

HANDLERS: dict[str, Handler] = {
    op: handler
    for module in (windows, resizing, movement, elementwise, reductions, products, signals, sampling, putting)
    for op, handler in module.HANDLERS.items()
}
# Not understood, and better one unknown layer under their own name than the many ops that PyTorch makes of them.
_NO_HANDLER = ("bilinear", "cdist")
KEPT_WHOLE = frozenset((*HANDLERS, *_NO_HANDLER))
_COSTLY = ("conv", "deconv", "deformconv", "dense", "recurrent", "attention", "unknown")

# Indexing makes many views that nothing reads.
_MERE_VIEWS = ("slice", "select", "unsqueeze", "view", "reshape", "permute", "transpose")
_varies = attrgetter("varies")


def translate(module: Any, recording: Recording, inputs: ModuleInputs, size: Size) -> NetworkSpec:
    reads_sizes = bool(recording.size_reads or recording.unseen_code)
    builder = Builder(len(size), inputs.batch(size), sizes_as_numbers=reads_sizes)
    tensors = {recording.inputs[name]: x for name, x in inputs.read(builder, size).items()}
    walk = _Walk(
        builder, tensors, SizeReads(recording.size_reads, tensors), PaddingRules(module, recording, tensors, KEPT_WHOLE)
    )
    for index, call in enumerate(recording.calls):
        walk.size_reads.advance(index, call.site.module)
        walk.read(call)
    end = recording.end
    walk.size_reads.advance(len(recording.calls), end.site.module if end else "")
    runs: bool | None = True
    if end and end.error:
        runs, loose = False, [x.layer for x in _loose_ends(recording, tensors, None)]
        finished = finish(builder, [walk.fail(end, end.error)], [*walk.kept, *loose])
    elif end:
        ends = walk.end_at_values(recording, end)
        finished = finish(builder, ends, walk.kept)
        only_boxes_are_left = ends[-1].layer.kind == "boxes" and "box_macs" not in ends[-1].layer.keys
        runs = True if only_boxes_are_left else None
    elif recording.outputs:
        outputs = [tensors[value] for _, value in recording.outputs]
        names = _output_names([path for path, _ in recording.outputs])
        carried = states.handed_on(builder, [tensors[value] for value in recording.inputs.values()], outputs)
        outputs = [x for order, x in enumerate(outputs) if order not in carried]
        names = [name for order, name in enumerate(names) if order not in carried]
        finished = finish(builder, dict(zip(names, outputs)) if names else outputs, walk.kept)
    else:
        finished = finish(builder, _loose_ends(recording, tensors, None), walk.kept)
    spec = replace(finished.spec, code_run=CodeRun(runs, walk.size_reads.first or recording.unseen_code))
    spec = replace(spec, kept_by_code=recording.kept)
    # Parameters that no layer reads, such as those of heads used in training only, still belong to the total.
    if finished.params != recording.params or end or any(layer.type in ("unknown", "opaque") for layer in spec.layers):
        spec = replace(spec, stated_params=recording.params)
    return spec


class _Walk:
    def __init__(
        self, builder: Builder, tensors: dict[Recorded, Tensor], size_reads: SizeReads, paddings: PaddingRules
    ) -> None:
        self.builder = builder
        self.tensors = tensors
        self.size_reads = size_reads
        self._paddings = paddings
        self.kept: list[DraftLayer] = []  # they ran, and cost something or may, even if no output needs them

    def read(self, call: AtenCall) -> None:
        self._start(call)
        if not any(map(_varies, call.outputs)):
            if not any(map(_varies, call.reads)):  # else it makes no tensor, or an empty one
                self._cost_of_constants(call)
            return
        if call.outputs[0].count:
            self._on_boxes(call)
            return
        first_new = len(self.builder.layers)
        try:
            outputs = self._handled(call)
            for value, x in zip(call.outputs, outputs):
                if shape_of(x.layout) != value.shape and all(layer.size_known for layer in x.layer.sources):
                    raise NotUnderstoodError("its output does not have the size that was expected")
        except NotUnderstoodError as error:
            outputs = self._unknown(call, str(error))
        except InputError as error:
            outputs = self._unknown(call, error.message)
        self.tensors.update(zip(call.outputs, outputs))
        layer = outputs[0].layer
        if layer.index < first_new:
            return
        if call.in_place and layer.kind in SAVE_IN_PLACE:
            layer.keys["inplace"] = True
        is_draft = layer.holds_scores or layer.position_table  # a later layer takes its place
        if call.op not in _MERE_VIEWS and _may_cost(layer) and not is_draft:
            self.kept.append(layer)

    def _start(self, call: AtenCall) -> None:
        self.builder.origin = Origin(call.op, "", call.site.module, call.site.line)

    def _bound(self, call: AtenCall) -> BoundCall:
        return BoundCall(call, self.tensors, self.size_reads, self._paddings)

    def _handled(self, call: AtenCall) -> Sequence[Tensor]:
        handler = HANDLERS.get(call.op) or (elementwise.pointwise if call.is_pointwise else None)
        if call.op in sampling.BY_COMPUTED_INDICES and _has_computed_indices(call):
            handler = sampling.BY_COMPUTED_INDICES[call.op]
        if handler is None:
            raise NotUnderstoodError
        bound = self._bound(call)
        result = handler(self.builder, bound)
        bound.refuse_unseen()
        outputs = [result] if isinstance(result, Tensor) else result
        if len(outputs) < len(call.outputs):
            raise NotUnderstoodError("only its first output is understood")
        return outputs

    def _unknown(self, call: AtenCall, reason: str) -> list[Tensor]:
        operands = self._bound(call).operands()
        costs = [macs_of(call), *[0] * (len(call.outputs) - 1)]
        return [
            unknowns.opaque(self.builder, operands, it.shape, macs, reason) for it, macs in zip(call.outputs, costs)
        ]

    def _on_boxes(self, call: AtenCall) -> None:
        result, macs, count = call.outputs[0], macs_of(call), boxes_in(call)
        at_most = -(-count // self.builder.batch) if result.count == BoxCount.LIMITED else None
        box_macs = macs and -(-macs // count)
        if macs and result.count == BoxCount.MADE_UP:
            box_macs = None
        operands = self._bound(call).operands()
        x = boxes.on_boxes(self.builder, operands, box_macs, at_most, result.shape, crops=call.op in CROPS)
        self.tensors.update(dict.fromkeys(call.outputs, x))
        if macs != 0:
            self.kept.append(x.layer)

    def _cost_of_constants(self, call: AtenCall) -> None:
        """A convolution or a product that no input affects, such as a network that makes a table of biases."""
        self.builder.origin = Origin(call.op, f"{call.site.module}.constant".lstrip("."), where=call.site.line)
        if (macs := macs_of(call)) is None:
            self.kept.append(self.builder.add("opaque", [self.builder.image], op=call.op, params=0))
        elif macs:
            self.kept.append(self.builder.add("identity", [self.builder.image], macs=macs))

    def end_at_values(self, recording: Recording, end: EarlyEnd) -> list[Tensor]:
        """The outputs of a pass that cannot be followed further: its last layer, and the maps that nothing has read.

        What has left the grid goes into that layer, so that a detector has one head for each level, and no more.
        """
        reads, loose = self._last_reads(end), _loose_ends(recording, self.tensors, end)
        if recording.calls_on_boxes or not any(x.layer.local for x in reads):
            reads += [x for x in loose if not x.layer.local]
            loose = [x for x in loose if x.layer.local]
        used = {name: count for layer in self.builder.layers for name, count in layer.weights.items()}
        is_free = not (end.may_cost or recording.unseen_code) and sum(used.values()) == recording.params
        self.builder.origin = Origin(end.call.op if end.call else "", module=end.site.module, where=end.site.line)
        if recording.calls_on_boxes and (is_free or boxes.are_boxes(reads)):
            return [*loose, boxes.on_boxes(self.builder, reads, 0 if is_free else None)]
        last = unknowns.unknown(self.builder, reads, None, end.reason)
        if is_free:
            last.layer.keys["macs"] = 0
        return [*loose, last]

    def _last_reads(self, end: EarlyEnd) -> list[Tensor]:
        reads = [self.tensors[value] for value in end.call.reads if value.varies] if end.call else []
        return reads or [next(reversed(self.tensors.values()))]

    def fail(self, end: EarlyEnd, error: BaseException) -> Tensor:
        """The layer at which the model's code raised."""
        builder, reads = self.builder, self._last_reads(end)
        name = end.site.module or "forward"
        if any(layer.kind == "unknown" for layer in builder.layers):
            # A layer with no size would hide the failure.
            reads = [next(iter(self.tensors.values()))]
        elif end.call and (misfit := self._misfit(end.call)):
            # This one explains the error. The failure still follows, in case an override mends it: the rest is missing.
            reads, name = [misfit], "forward"
        builder.origin = Origin("", name, where=end.site.line)
        sources = list(dict.fromkeys(x.layer for x in reads))
        return Tensor(builder.add("failure", sources, reason=f"raises {gist(error)}"), ())

    def _misfit(self, call: AtenCall) -> Tensor | None:
        """The layer of an op that failed, if that layer does not fit either."""
        if not any(value.varies for value in call.reads):
            return None
        self._start(call)
        try:
            x = self._handled(call)[0]
        except (NotUnderstoodError, ValueError, LookupError):  # its arguments may be wrong in any way
            return None
        return None if x.layer.size_known or x.layer.kind == "unknown" else x


def _may_cost(layer: DraftLayer) -> bool:
    if layer.kind == "opaque":
        return layer.keys.get("macs") != 0
    return layer.kind in _COSTLY or "macs" in layer.keys


def _has_computed_indices(call: AtenCall) -> bool:
    indices = call.arguments.get("indices") or call.arguments.get("index")
    return any(isinstance(it, Recorded) and it.varies for it in (indices if isinstance(indices, list) else [indices]))


def _loose_ends(recording: Recording, tensors: dict[Recorded, Tensor], end: EarlyEnd | None) -> list[Tensor]:
    """What no op has read yet. Where the pass has no outputs, any of it might have become one."""
    calls = [*recording.calls, end.call] if end and end.call else recording.calls
    read = {
        tensors[value].layer
        for call in calls
        for value in call.reads
        if value.varies and _computes(call, tensors, value)
    }
    loose = {x.layer: x for x in tensors.values() if x.layer not in read and x.layer.kind != "input"}
    return list(loose.values())


def _computes(call: AtenCall, tensors: dict[Recorded, Tensor], value: Recorded) -> bool:
    """Whether an op makes more of a value than another view of it."""
    return not any(tensors[output].layer is tensors[value].layer for output in call.outputs if output in tensors)


def _output_names(paths: list[OutputPath]) -> list[str]:
    """Keys and field names, joined by dots; none if there are only indices. An index is left out where it can be."""
    if not any(isinstance(key, str) for path in paths for key in path):
        return []
    short = [".".join(key for key in path if isinstance(key, str)) for path in paths]
    full = [".".join(map(str, path)) for path in paths]
    return [name if name and short.count(name) == 1 else other for name, other in zip(short, full)]
