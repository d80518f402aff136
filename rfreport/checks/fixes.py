"""Fixes are tried on the network before they are proposed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.checks.wording import grouped, listed, spelled
from rfreport.geometry.confirmed_sizes import size_rules
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.windows import Pairs, Window

Edit = Mapping[str, Window]  # new ops for some layers
Mended = Callable[[Trace], bool]
NO_FIX = "No simple fix was found."


class Fix(NamedTuple):
    edit: Edit
    trace: Trace  # of the edited network


def breaks_nothing(trace: Trace, tried: Trace) -> bool:
    return all(trace.nodes[node.name].blocked_by for node in tried.misfits if node.name in trace.nodes)


def working_edit(trace: Trace, edits: Iterable[Edit], mended: Mended) -> Fix | None:
    """The first edit that mends the fault and breaks no layer."""
    for edit in edits:
        if changed := {name: op for name, op in edit.items() if op != trace.nodes[name].layer.op}:
            tried = Trace(trace.network.with_ops(changed), trace.size)
            if breaks_nothing(trace, tried) and mended(tried):
                return Fix(changed, tried)
    return None


def clean_sizes(trace: Trace) -> list[Size]:
    """The nearest clean sizes. One under half the present size would be another task, not a fix."""
    size = trace.size
    nearest = trace.cached(size_rules).nearest(size, clean=True)
    return [other for other in nearest if all(2 * new >= old for new, old in zip(other, size))]


def working_sizes(trace: Trace, sizes: Iterable[Size], mended: Mended) -> list[Size]:
    """The other sizes that mend the fault and break no layer."""
    traces = (Trace(trace.network, size) for size in sizes if size != trace.size)
    return [tried.size for tried in traces if breaks_nothing(trace, tried) and mended(tried)]


def size_hint(sizes: Sequence[Size]) -> str:
    return f"Use an input of {listed(spelled(sizes), 'or')}." if sizes else ""


def edit_hint(trace: Trace, edit: Edit) -> str:
    """Such as "Set `kernel: 4` and `pad: 1` on up1 and up2", in a config's words."""
    alike = grouped(edit, lambda name: _settings(trace, name, edit[name]))
    return "Set " + "; ".join(f"{_settings(trace, names[0], edit[names[0]])} on {listed(names)}" for names in alike)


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
        pairs.append((total, 0) if before and not after else (total // 2, total - total // 2))
    return replace(new, padding=tuple(pairs), output_pad=None)


def half_padding(op: Window) -> Pairs:
    return tuple(((op.extent(axis) - 1) // 2,) * 2 for axis in range(len(op.kernel)))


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
