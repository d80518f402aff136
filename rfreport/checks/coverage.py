"""`unread-input` and `padding-only`: input that no unit reads, and units that read no input."""

from collections.abc import Iterator, Sequence
from math import ceil, prod

from msgspec.structs import replace

from rfreport.checks.finding import Finding
from rfreport.checks.fixes import (
    Edit,
    any_of,
    as_wide_as_stride,
    clean_sizes,
    edit_hint,
    size_hint,
    working_edit,
    working_sizes,
)
from rfreport.checks.wording import grouped, likewise, lines, listed
from rfreport.geometry.coverage import idle_units, unread_input
from rfreport.geometry.lengths import geometry_of
from rfreport.geometry.samples import Samples
from rfreport.geometry.trace import Trace
from rfreport.network.windows import Window


def unread(trace: Trace) -> Iterator[Finding]:
    if not all(map(trace.is_unknown, trace.misfits)) or not (found := unread_input(trace)):
        return

    def mended(tried: Trace) -> bool:
        return not unread_input(tried)

    first, *also = found.layers or [trace.layers[0].name]
    total = prod(trace.size)
    count = total - prod(length - samples.size for length, samples in zip(trace.size, found.samples))
    message = (
        f"No output reads {lines(found.samples)} of the input ({count:,} of {total:,} values): "
        f"{listed([first, *also])} {'pass' if also else 'passes'} over them."
    )
    hint = size_hint(trace, working_sizes(trace, clean_sizes(trace), mended))
    if not hint:
        # No size is clean, as in a causal network: try the input without its unread end, and one stride longer.
        kept = [
            length - (lost.size if lost.last == length - 1 else 0) for length, lost in zip(trace.size, found.samples)
        ]
        field = trace.main_head.field or ()
        longer = [length + ceil(span.jump or 0) * (length < now) for length, now, span in zip(kept, trace.size, field)]
        sizes = [tuple(size) for size in (kept, longer) if size and min(size) > 0]
        hint = size_hint(trace, working_sizes(trace, sizes, mended))
    if not hint:
        windows = _windows(trace, found.layers)
        widened = {name: as_wide_as_stride(op) for name, op in windows.items()}
        padded = {name: replace(op, padding="same", output_pad=None) for name, op in widened.items()}
        fix = working_edit(trace, [widened, padded], mended)
        hint = edit_hint(trace, fix) if fix else ""
    slight = _is_unfinished_frame(trace, found.samples)
    if slight:
        message += " That is less than one frame, at the end of the signal."
    yield Finding("unread-input", first, message, any_of(hint), also=tuple(also), slight=slight)


def _is_unfinished_frame(trace: Trace, unread: Sequence[Samples]) -> bool:
    """Signals come in any length, so their last frame is seldom full."""
    time, field = trace.network.time_axis, trace.main_head.field
    if time is None or not field or any(lost.size for axis, lost in enumerate(unread) if axis != time):
        return False
    tail = unread[time]
    return tail.gapless and tail.last == trace.size[time] - 1 and tail.size < (field[time].jump or 0)


def padding_only(trace: Trace) -> Iterator[Finding]:
    for (node, units), *rest in grouped(idle_units(trace), lambda pair: geometry_of(pair[0].layer.op)):
        also, size = tuple(other.name for other, _ in rest), node.size or ()
        idle = prod(size) - prod(length - samples.size for length, samples in zip(size, units))
        message = f"{node.name} has units that read no input: {lines(units)} ({idle:,} of {prod(size):,})."
        hint = _put_to_work(trace, [node.name, *also])
        yield Finding("padding-only", node.name, message + likewise(also), hint, also=also)


def _put_to_work(trace: Trace, names: list[str]) -> str:

    def mended(tried: Trace) -> bool:
        return all(tried.nodes[name].size for name in names) and not any(n.name in names for n, _ in idle_units(tried))

    windows = _windows(trace, names)
    edits: list[Edit] = [
        {name: replace(op, ceil=False) for name, op in windows.items() if op.kind == "pool"},
        {name: _padded_at_most_half(op) for name, op in windows.items() if op.kind != "deconv"},
        {name: as_wide_as_stride(op) for name, op in windows.items()},
        {name: replace(op, output_pad=None) for name, op in windows.items()},
    ]
    if fix := working_edit(trace, edits, mended):
        return edit_hint(trace, fix)
    return any_of(size_hint(trace, working_sizes(trace, clean_sizes(trace), mended)))


def _windows(trace: Trace, names: list[str]) -> dict[str, Window]:
    return {name: op for name in names if (op := trace.nodes[name].layer.op.window)}


def _padded_at_most_half(op: Window) -> Window:
    if op.padding == "same":
        return op
    pairs = zip(op.padding, op.half_padding)
    return replace(op, padding=tuple((min(before, half), min(after, half)) for (before, after), (half, _) in pairs))
