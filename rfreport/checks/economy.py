"""`beyond-input` and `stackable-kernel`: weights that buy no field."""

from collections import Counter
from collections.abc import Iterator
from math import prod
from operator import ge

from msgspec.structs import replace

from rfreport.checks.finding import Finding
from rfreport.checks.fixes import NO_FIX, any_of, size_hint, working_sizes
from rfreport.checks.wording import grouped, likewise, listed
from rfreport.geometry.confirmed_sizes import size_rules
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import apply
from rfreport.geometry.trace import Trace
from rfreport.geometry.usable_sizes import is_near
from rfreport.network.base import Shape, Size, total
from rfreport.network.windows import Window
from rfreport.text import by_axis, compact, plural

_NUMBERS = dict(enumerate(("one", "two", "three", "four", "five", "six"), 1))
_LARGEST_STACKED = 63  # a longer kernel is a filter bank or a global mixer, which no stack replaces
_WORTH_SAVING = 0.05  # of the network's parameters or MACs


def beyond_input(trace: Trace) -> Iterator[Finding]:
    if not (spanned := _spanned(trace)):
        return
    (first, *also), fields = spanned, list(spanned.values())
    message = (
        f"{first} reads a map whose field is already {compact(fields[0])} by its shortest path, "
        f"on an input of {compact(trace.size)}."
    )
    params = total(*(trace.nodes[name].step.params for name in spanned))
    weights = f" {'They hold' if also else 'It holds'} {params:,} parameters." if params else ""
    larger = tuple(max(extents) + 1 for extents in zip(*fields))
    nearest = [size for clean in (True, False) for size in trace.cached(size_rules).nearest(larger, clean)]
    sizes = [size for size in nearest if all(map(ge, size, larger)) and is_near(trace.size, size)][:1]
    hint = size_hint(trace, working_sizes(trace, sizes, lambda tried: not _spanned(tried)))
    if not is_near(trace.size, larger):
        hint = "Keep them for their depth only: no input near this one is large enough for them all to widen the view."
    yield Finding("beyond-input", first, message + likewise(also) + weights, any_of(hint), also=tuple(also))


def _spanned(trace: Trace) -> dict[str, Size]:
    """The spatial convolutions whose source sees the whole input, with that source's field by its shortest path."""
    found = {}
    for node in trace.layers:
        op = node.layer.op.window
        if op and op.kind in ("conv", "window") and max(op.kernel) > 1 and node.size and not node.layer.shares:
            field = trace.shortest_fields.get(node.layer.sources[0])
            # A generator's maps are finer than its input, which they are meant to span.
            if field and all(span.rf >= length and (span.jump or 1) >= 1 for span, length in zip(field, trace.size)):
                found[node.name] = tuple(span.rf for span in field)
    return found


def stackable_kernel(trace: Trace) -> Iterator[Finding]:
    large = [(node, op) for node in trace.layers if (op := node.layer.op.window) and _is_stackable(node, op)]
    for (node, op), *rest in grouped(large, lambda pair: pair[1].kernel):
        if _share_saved(trace, [(node, op), *rest]) < _WORTH_SAVING:
            continue
        kernels, also = _stack(op.kernel), tuple(other.name for other, _ in rest)
        counts = Counter(map(by_axis, kernels))
        stack = listed([f"{_NUMBERS.get(count, f'{count} times')} {kernel}" for kernel, count in counts.items()])
        message = (
            f"{node.name} has a {by_axis(op.kernel)} kernel. A stack of {stack} sees as much with "
            f"{sum(map(prod, kernels))} weights for each channel pair, against {prod(op.kernel)}."
        )
        yield Finding("stackable-kernel", node.name, message + likewise(also), _stacked(trace, node, op), also=also)


def _is_stackable(node: Node, op: Window) -> bool:
    """Not if it is strided, where a stack would work on a larger map; nor if it is a dense layer in all but name."""
    if not 3 < max(op.kernel) <= _LARGEST_STACKED or op.kind != "conv" or max(*op.stride, *op.dilation) > 1:
        return False
    odd = all(taps % 2 for taps in op.kernel)
    return odd and max(node.size or (1,)) > 1 and sum(map(prod, _stack(op.kernel))) < prod(op.kernel)


def _stack(kernel: Size) -> list[Size]:
    return [tuple(3 if taps > reached else 1 for taps in kernel) for reached in range(1, max(kernel), 2)]


def _share_saved(trace: Trace, alike: list[tuple[Node, Window]]) -> float:
    """What stacks would save of the parameters or of the MACs, whichever is more, among the layers with known costs."""
    params = macs = 0
    for node, op in alike:
        before, (_, after) = _own_weights(trace, node, op), _run_stack(trace, node, op)
        if before is None or after is None:
            return _share_of_taps(trace, alike)
        params += 0 if node.layer.shares else before - after
        macs += (before - after) * prod(node.size or ())
    all_params = sum(node.step.params or 0 for node in trace.layers)
    all_macs = sum(node.step.macs or 0 for node in trace.layers)
    return max(params / max(all_params, 1), macs / max(all_macs, 1))


def _share_of_taps(trace: Trace, alike: list[tuple[Node, Window]]) -> float:
    """For a network without channels."""
    saved = sum(prod(op.kernel) - sum(map(prod, _stack(op.kernel))) for _, op in alike)
    return saved / sum(prod(op.kernel) for node in trace.layers if (op := node.layer.op.window) and op.weighted)


def _width(trace: Trace, node: Node) -> int | None:
    """A stack is as narrow as the narrower of the layer's two ends."""
    read = trace.nodes[node.layer.sources[0]].channels
    return min(read, node.channels) if read and node.channels else None


def _run_stack(trace: Trace, node: Node, op: Window) -> tuple[Shape, int | None]:
    """The output and the weights of the stack, in the layer's place."""
    shape = trace.nodes[node.layer.sources[0]].step.shape
    kernels, weights = _stack(op.kernel), []
    for index, kernel in enumerate(kernels):
        padding = op.padding if index == 0 or op.padding == "same" else ((0, 0),) * len(kernel)
        channels = node.channels if index == len(kernels) - 1 else _width(trace, node)
        part = replace(op, kernel=kernel, padding=padding, in_channels=None, out_channels=channels)
        output = apply(part, (shape,)).shape
        weights.append(part.weights(shape, output))
        shape = output
    return shape, total(*weights)


def _stacked(trace: Trace, node: Node, op: Window) -> str:
    shape, after = _run_stack(trace, node, op)
    if shape != node.step.shape:
        return NO_FIX
    before, width = _own_weights(trace, node, op), _width(trace, node)
    if not (before and after and width):
        return f"Replace {node.name} with the stack; its output keeps its size."
    inside = plural(width, "channel")
    return f"Replace {node.name} with the stack, {inside} inside: {after:,} weights in place of {before:,}."


def _own_weights(trace: Trace, node: Node, op: Window) -> int | None:
    return op.weights(trace.nodes[node.layer.sources[0]].step.shape, node.step.shape)
