"""Fixes are tried on the network before they are proposed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.checks.look_ahead import added_look_ahead, leaning_axes, time_axes
from rfreport.checks.wording import grouped, listed, spelled
from rfreport.geometry.confirmed_sizes import size_rules
from rfreport.geometry.trace import Trace
from rfreport.geometry.usable_sizes import nearest_clean
from rfreport.network.base import Size
from rfreport.network.windows import Window

Edit = Mapping[str, Window]  # new ops for some layers
Mended = Callable[[Trace], bool]
NO_FIX = "No simple fix was found."


class Fix(NamedTuple):
    edit: Edit
    trace: Trace  # of the edited network
    caveat: str  # a sentence on the look-ahead that it adds, if any


def breaks_nothing(trace: Trace, tried: Trace) -> bool:
    return all(trace.nodes[node.name].blocked_by for node in tried.misfits if node.name in trace.nodes)


def working_edit(trace: Trace, edits: Iterable[Edit], mended: Mended) -> Fix | None:
    """The first edit that mends the fault and breaks no layer. One that adds look-ahead is the last resort."""
    last_resort = None
    for edit in edits:
        fix = _tried(trace, edit, mended)
        if fix and fix.caveat:
            last_resort = last_resort or fix
            axes = trace.cached(leaning_axes)
            fix = _tried(trace, {name: _causal(op, axes) for name, op in fix.edit.items()}, mended) if axes else None
        if fix and not fix.caveat:
            return fix
    return last_resort


def _tried(trace: Trace, edit: Edit, mended: Mended) -> Fix | None:
    changed = {name: op for name, op in edit.items() if op != trace.nodes[name].layer.op}
    if not changed:
        return None
    tried = Trace(trace.network.with_ops(changed), trace.size)
    if breaks_nothing(trace, tried) and mended(tried):
        return Fix(changed, tried, added_look_ahead(trace, tried))
    return None


def _causal(op: Window, axes: list[int]) -> Window:
    """As much padding, but on these axes all of it before. A transposed window crops after."""
    pairs = []
    for axis, stride in enumerate(op.stride):
        if op.padding == "same":
            total = max(op.extent(axis) - stride, 0)
            pair = total // 2, total - total // 2
        else:
            pair = op.padding[axis]
        if axis in axes:
            pair = (0, sum(pair)) if op.kind == "deconv" else (sum(pair), 0)
        pairs.append(pair)
    return replace(op, padding=tuple(pairs))


def clean_sizes(trace: Trace) -> list[Size]:
    return nearest_clean(trace.cached(size_rules), trace.size)


def working_sizes(trace: Trace, sizes: Iterable[Size], mended: Mended) -> list[Size]:
    """The other sizes that mend the fault and break no layer."""
    traces = (Trace(trace.network, size) for size in sizes if size != trace.size)
    return [tried.size for tried in traces if breaks_nothing(trace, tried) and mended(tried)]


def size_hint(trace: Trace, sizes: Sequence[Size]) -> str:
    """The size can change the look-ahead too, since SAME's padding follows it."""
    if not sizes:
        return ""
    hint = f"Use an input of {listed(spelled(sizes), 'or')}."
    if time_axes(trace):
        for size, label in zip(sizes, spelled(sizes)):
            hint += added_look_ahead(trace, Trace(trace.network, size), f"An input of {label}")
    return hint


def edit_hint(trace: Trace, fix: Fix, outcome: str = "") -> str:
    """Such as "Set `kernel: 4` and `pad: 1` on up1 and up2: the size stays.", in a config's words."""
    alike = grouped(fix.edit, lambda name: _settings(trace, name, fix.edit[name]))
    edits = "; ".join(f"{_settings(trace, names[0], fix.edit[names[0]])} on {listed(names)}" for names in alike)
    return f"Set {edits}: {outcome}.{fix.caveat}" if outcome else f"Set {edits}.{fix.caveat}"


def any_of(*hints: str) -> str:
    """The sentences that are not empty, as alternatives."""
    first, *others = [hint for hint in hints if hint] or [NO_FIX]
    return " ".join([first, *(f"Or {hint[0].lower()}{hint[1:]}" for hint in others)])


def reshaped(op: Window, kernel: Size | None = None, dilation: Size | None = None) -> Window:
    """Another kernel or dilation, with the padding changed to keep the output's size as far as it can."""
    new = replace(op, kernel=kernel or op.kernel, dilation=dilation or op.dilation)
    if op.padding == "same":
        return new
    pairs = []
    for axis, (before, after) in enumerate(op.padding):
        appended = op.output_pad[axis] if op.output_pad else 0
        total = max(before + after + new.extent(axis) - op.extent(axis) - appended, 0)
        if op.kind == "deconv" and after and not before:
            pairs.append((0, total))
        elif before and not after:
            pairs.append((total, 0))
        else:
            pairs.append((total // 2, total - total // 2))
    return replace(new, padding=tuple(pairs), output_pad=None)


def as_wide_as_stride(op: Window) -> Window:
    """A window that skips no sample. A sliding one gets an odd kernel, which can stay centred."""
    odd = op.kind != "deconv"
    kernel = tuple(taps if taps >= stride else stride | odd for taps, stride in zip(op.kernel, op.stride))
    return op if kernel == op.kernel else reshaped(op, kernel)


def _settings(trace: Trace, name: str, new: Window) -> str:
    layer = trace.nodes[name].layer
    old = layer.op.window
    assert old  # an edit changes only windows
    spellings: dict[str, Callable[[Window], str]] = {
        "kernel": lambda op: _per_axis(op.kernel),
        "dilation": lambda op: _per_axis(op.dilation),
        "pad": _padding,
        "output_pad": lambda op: _per_axis(op.output_pad or [0]),
        "ceil": lambda op: str(op.ceil).lower(),
    }
    changed = {key: spell(new) for key, spell in spellings.items() if spell(new) != spell(old)}
    if new.padding == "same" and "output_pad" in dict(layer.keys):  # beside `same`, even a 0 is refused
        changed["output_pad"] = "null"
    settings = [f"`{key}: {value}`" for key, value in changed.items()]
    if new.kind == "pool" and new.kernel != old.kernel:  # its stride would follow the kernel
        settings.append(f"`stride: {_per_axis(new.stride)}`")
    if layer.type == "subsample":  # it takes no key but its stride
        settings.insert(0, "`type: conv`")
    return listed(settings)


def _per_axis(values: Sequence[int]) -> str:
    return str(values[0] if len(set(values)) == 1 else list(values))


def _padding(op: Window) -> str:
    if op.padding == "same":
        return "same"
    if all(before == after for before, after in op.padding):
        return _per_axis([before for before, _ in op.padding])
    return str([list(pair) for pair in op.padding])
