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
from rfreport.network.base import Size, total
from rfreport.network.windows import Window
from rfreport.text import by_axis, compact, plural

_NUMBERS = dict(enumerate(("one", "two", "three", "four", "five", "six"), 1))
_LARGEST_STACKED = 63  # a longer kernel is a filter bank or a global mixer, which no stack replaces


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
    sizes = [size for size in nearest if all(map(ge, size, larger))][:1]
    hint = size_hint(working_sizes(trace, sizes, lambda tried: not _spanned(tried)))
    yield Finding("beyond-input", first, message + likewise(also) + weights, any_of(hint), also=tuple(also))


def _spanned(trace: Trace) -> dict[str, Size]:
    """The spatial convolutions whose source sees the whole input, with that source's field by its shortest path."""
    found = {}
    for node in trace.layers:
        op = node.layer.op.window
        if op and op.kind in ("conv", "window") and max(op.kernel) > 1 and node.size:
            field = trace.shortest_fields.get(node.layer.sources[0])
            # A generator's maps are finer than its input, which they are meant to span.
            if field and all(span.rf >= length and (span.jump or 1) >= 1 for span, length in zip(field, trace.size)):
                found[node.name] = tuple(span.rf for span in field)
    return found


def stackable_kernel(trace: Trace) -> Iterator[Finding]:
    large = [(node, op) for node in trace.layers if (op := node.layer.op.window) and _is_stackable(node, op)]
    for (node, op), *rest in grouped(large, lambda pair: pair[1].kernel):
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


def _stacked(trace: Trace, node: Node, op: Window) -> str:
    """Run the stack in the layer's place, as narrow as the narrower of its two ends."""
    source = shape = trace.nodes[node.layer.sources[0]].step.shape
    width = min(source.channels, node.channels) if source.channels and node.channels else None
    kernels, weights = _stack(op.kernel), []
    for index, kernel in enumerate(kernels):
        padding = op.padding if index == 0 or op.padding == "same" else ((0, 0),) * len(kernel)
        channels = node.channels if index == len(kernels) - 1 else width
        part = replace(op, kernel=kernel, padding=padding, in_channels=None, out_channels=channels)
        output = apply(part, (shape,)).shape
        weights.append(part.weights(shape, output))
        shape = output
    if shape != node.step.shape:
        return NO_FIX
    before, after = op.weights(source, shape), total(*weights)
    if not (before and after and width):
        return f"Replace {node.name} with the stack; its output keeps its size."
    inside = plural(width, "channel")
    return f"Replace {node.name} with the stack, {inside} inside: {after:,} weights in place of {before:,}."
