"""Layers that do not fit, are refused, or are not understood."""

from collections.abc import Iterator

from msgspec.structs import replace

from rfreport.checks.finding import Finding
from rfreport.checks.fixes import NO_FIX, breaks_nothing, edit_hint, working_edit
from rfreport.checks.look_ahead import added_look_ahead
from rfreport.checks.stand_ins import stand_in_hint, undeformed_hint
from rfreport.checks.wording import grouped, likewise, listed, spelled
from rfreport.geometry.branches import branches
from rfreport.geometry.confirmed_sizes import size_rules
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.geometry.usable_sizes import collapses
from rfreport.geometry.walk import ancestors
from rfreport.network.axes import Slide
from rfreport.network.base import MisfitError, Size
from rfreport.network.graph import Layer
from rfreport.network.resizing import Pad
from rfreport.text import by_axis, plural, printable


def misfits(trace: Trace) -> Iterator[Finding]:
    failed = [(node, node.step.misfit) for node in trace.misfits if node.step.misfit]
    for (node, misfit), *rest in grouped(failed, lambda pair: (pair[1].args, _given(trace, pair[0]))):
        sizes = [f"{name} is {by_axis(size)}" for name, size in zip(node.layer.needs, _given(trace, node)) if size]
        message, hint = f"{node.name} {misfit.reason}{f' ({listed(sizes)})' * bool(sizes)}.", misfit.hint
        if misfit.code in ("does-not-fit", "merge-size"):
            cause, hint = _explained(trace, node, misfit)
            message += cause and f" {cause}"
            if trace.network.code and node.layer.where:
                message += f" The code is at {printable(str(node.layer.where.without_folder()))}."
        elif misfit.code == "unknown-layer":
            message += " Figures that depend on it are empty."
            hint = hint or stand_in_hint(trace, [node, *(other for other, _ in rest)])
        also = tuple(other.name for other, _ in rest)
        yield Finding(misfit.code, node.name, message + likewise(also), hint, also=also)


def doubts(trace: Trace) -> Iterator[Finding]:
    """Layers that have a size, but whose reach is not known. Off the grid that matters only if their cost is not."""
    found = [node for node in trace.layers if node.size and node.layer.op.doubt]
    found = [node for node in found if node.local or not node.layer.op.understood]
    for node, *rest in grouped(found, lambda node: node.layer.op.doubt):
        op, also = node.layer.op, tuple(other.name for other in rest)
        message = f"{node.name} {op.doubt}. Sizes go on past it"
        if node.local:
            message += f"; fields from there on are {'upper bounds' if node.step.edges[0].maps[0].local else 'empty'}"
        if op.understood:
            hint = undeformed_hint(node) if op.weighted and node.step.edges[0].unknown else ""
            yield Finding("unknown-reach", node.name, f"{message}.{likewise(also)}", hint, also=also)
        else:
            hint = stand_in_hint(trace, [node, *rest])
            yield Finding("unknown-layer", node.name, f"{message}.{likewise(also)}", hint, also=also)


def extrapolated(trace: Trace) -> Iterator[Finding]:
    fixed_size = trace.network.fixed_size
    own = tuple(fixed or asked for fixed, asked in zip(fixed_size, trace.size))
    if fixed_size and own != trace.size:
        message = (
            f"The file was exported at {by_axis(own)}, so the figures at {by_axis(trace.size)} are extrapolated. "
            "Padding or pooling that the model works out from the size may have left no trace in it."
        )
        yield Finding("extrapolated", "", message, "Export the model at this size, or with dynamic axes.")


def _given(trace: Trace, node: Node) -> tuple[Size, ...]:
    return tuple(trace.nodes[name].size or () for name in node.layer.needs)


def _explained(trace: Trace, node: Node, misfit: MisfitError) -> tuple[str, str]:
    """A sentence on the cause, and the hint."""
    rules = trace.cached(size_rules)
    if misfit.code == "merge-size" and misfit.hint:  # the channels differ
        return "", misfit.hint
    running = rules.nearest(trace.size)
    sizes = [size for size in running if not collapses(trace, size, [node])]
    if sizes:
        nearest = "size that runs is" if len(sizes) == 1 else "sizes that run are"
        hint = f"The nearest {nearest} {listed(spelled(sizes))}."
    elif running:
        hint = "It runs only on inputs so small that a map shrinks to 1."
    else:
        hint = f"The sizes that run are unknown, since {rules.unknown}." if rules.unknown else "No input size runs."
    if node.layer.type == "failure":
        return "", hint
    if misfit.code == "merge-size" and len(set(_given(trace, node))) > 1:  # a deformconv's may all be alike
        short, axis = _shortest(trace, node)
        own = branches(trace.nodes, trace.order, list(node.layer.sources)).own
        suspects = [layer for layer, ends in sorted(own, key=lambda pair: short not in pair[1])]
        cause = _rounding(trace, suspects, axis, sizes) or _resizing(suspects, axis)
        return cause, hint if sizes else f"{hint} {_reconciled(trace, node, suspects, short)}"
    if misfit.hint:
        return "", f"{misfit.hint} {hint}" if sizes or not running else misfit.hint
    return _first_loss(trace, node), hint if sizes else f"{hint} {_padded(trace, node, [node])}"


def _shortest(trace: Trace, merge: Node) -> tuple[str, int]:
    """The shortest source on the first axis where they disagree. A length of 1 may be meant to broadcast."""
    names, sizes = merge.layer.sources, _given(trace, merge)
    axis = max(range(trace.network.dims), key=lambda axis: len({size[axis] for size in sizes}))
    longest = max(size[axis] for size in sizes)
    shorter = [(size[axis] == 1, size[axis], index) for index, size in enumerate(sizes) if size[axis] < longest]
    return names[min(shorter)[-1]], axis


def _window(node: Node, axis: int) -> Slide | None:
    return node.step.edges[0].maps[axis].slide if node.step.edges else None


def _rounding(trace: Trace, suspects: list[Node], axis: int, sizes: list[Size]) -> str:
    """The strided layer that rounds here, and does not at a size that runs."""
    other = Trace(trace.network, sizes[0]) if sizes else None
    for node in suspects:
        window, there = _window(node, axis), other and _window(other.nodes[node.name], axis)
        if not window or window.stride == 1:
            continue
        if window.overhang != there.overhang if there else window.source % window.stride:
            lost = window.source - window.length * window.stride
            if lost:
                verb = f"loses {plural(lost, 'sample')}" if lost > 0 else "rounds up"
                return f"{node.name} {verb}: its stride of {window.stride} takes {window.source} to {window.length}."
    return ""


def _resizing(suspects: list[Node], axis: int) -> str:
    """The first layer that changes the size without a stride; else the first that changes it."""
    maps = [(node, node.step.edges[0].maps[axis]) for node in suspects if node.local]
    changes = [(node, through) for node, through in maps if through.source != through.length]
    if not changes:
        return ""
    node, through = min(changes, key=lambda change: change[1].local and change[1].step != 1)
    return f"{node.name} takes {through.source} to {through.length}."


def _first_loss(trace: Trace, failed: Node) -> str:
    for node in reversed(ancestors(trace.nodes, failed.name)):
        for axis in range(trace.network.dims):
            if (window := _window(node, axis)) and window.stride > 1 and window.overhang < 0:
                left = f"{-window.overhang} of {window.source}"
                return f"{node.name} is the first to lose samples: it leaves {left} unread."
    return ""


def _padded(trace: Trace, node: Node, suspects: list[Node]) -> str:
    """Try `pad: same` on the suspects that change the size."""
    ops = {it.name: it.layer.op.window for it in suspects}
    edit = {name: replace(op, padding="same", output_pad=None) for name, op in ops.items() if op}
    resizing = {name: op for name, op in edit.items() if trace.nodes[name].size != _given(trace, trace.nodes[name])[0]}
    edits = [{name: op for name, op in resizing.items() if set(op.stride) == {1}}, resizing]
    found = working_edit(trace, edits, lambda tried: bool(tried.nodes[node.name].size))
    return edit_hint(trace, found, f"{node.name} then fits") if found else NO_FIX


def _reconciled(trace: Trace, merge: Node, suspects: list[Node], short: str) -> str:
    """Padding if it will do; else a crop, if the branches have the same stride."""
    hint = _padded(trace, merge, suspects)
    fields = [trace.fields.get(name) for name in merge.layer.sources]
    if hint != NO_FIX or len({tuple(span.jump for span in field or ()) for field in fields}) > 1:
        return hint
    longer = [name for name in merge.layer.sources if trace.nodes[name].size != trace.nodes[short].size]
    crops = [Layer(f"{name}\0", "crop", (name,), Pad(None, crops=True), short) for name in longer]
    sources = tuple(f"{name}\0" if name in longer else name for name in merge.layer.sources)
    layers, at = trace.network.layers, trace.network.layers.index(merge.layer)
    layers = (*layers[:at], *crops, replace(merge.layer, sources=sources), *layers[at + 1 :])
    tried = Trace(replace(trace.network, layers=layers), trace.size)
    if tried.nodes[merge.name].size and breaks_nothing(trace, tried):
        caveat = added_look_ahead(trace, tried)
        return f"Put a `crop` with `like: {short}` after {listed(longer)}: {merge.name} then fits.{caveat}"
    return NO_FIX
