"""The convention check: the ports' verdicts, the layers that differ, and a picture of their windows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rfreport.geometry.ports import Comparison, Port, compare
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Slide
from rfreport.network.base import MisfitError, Size
from rfreport.network.conventions import is_portable, under
from rfreport.network.graph import AXIS_NAMES
from rfreport.network.windows import Window
from rfreport.report import figures
from rfreport.report.drawing import PAGE_WIDTH, Drawing
from rfreport.report.layer_table import window_words
from rfreport.tables.conventions import fix
from rfreport.text import plural

USUAL = "tf_port"
TITLES = {
    USUAL: "The usual TensorFlow port",
    "floor": "The floor formula",
    "caffe": "Caffe",
    "tf_same": "All SAME",
    "tf_valid": "All VALID",
}
_ROW, _CELL, _CAPTION, _BREAK = 30, 9, 128, 16


class Verdict(NamedTuple):
    conventions: tuple[str, ...]
    sentence: str
    matches: bool | None
    sizes: list[str]


class Difference(NamedTuple):
    """Layers with the same window on the same input."""

    nodes: list[Node]
    op: Window
    source: Size
    found: Comparison

    @property
    def window(self) -> str:
        return " ".join(window_words(self.nodes[0]))

    @property
    def sizes(self) -> list[tuple[str, bool]]:
        """Its output as declared, then by each rule; and whether that is another size."""
        own = self.nodes[0].size
        sizes = [size if size and None not in size else None for size in (own, *self.found.sizes.values())]
        return [(figures.on_axes(size) if size else "fails", size != own) for size in sizes]

    @property
    def remedy(self) -> str:
        exact = fix(self.op, self.nodes[0].layer.type, self.found) or self.found.tensorflow or figures.UNKNOWN
        return {"same": "SAME", "valid": "VALID", "either": "SAME or VALID"}.get(exact, exact)


def verdicts(ports: Iterable[Mapping[str, Port]], conventions: Iterable[str] = TITLES) -> list[Verdict]:
    """Each sentence once, with the conventions and the sizes that it holds for."""
    found: dict[tuple[tuple[str, ...], str], Verdict] = {}
    for by_convention in ports:
        alike: dict[str, list[Port]] = {}
        for convention in conventions:
            alike.setdefault(by_convention[convention].sentence(), []).append(by_convention[convention])
        for sentence, group in alike.items():
            titles = tuple(TITLES[port.convention] for port in group)
            verdict = found.setdefault((titles, sentence), Verdict(titles, sentence, group[0].matches, []))
            verdict.sizes.append(group[0].declared.label)
    return list(found.values())


def differences(trace: Trace) -> list[Difference]:
    """The layers that the floor formula, Caffe or the usual port would run in another way."""
    found: dict[object, Difference] = {}
    for node in trace.layers:
        op, source = node.layer.op, trace.nodes[node.layer.sources[0]].size
        if not (source and is_portable(op)) or trace.is_unknown(node):
            continue
        compared, usual = compare(op, source), "same" if op.padded else "valid"
        others = [compared.sizes[rule] for rule in ("floor", "caffe")]
        if node.size:
            # Caffe's size for a `window` is empty where its type would decide, and that is a difference too.
            differs = compared.tensorflow not in (usual, "either") or set(others) != {node.size}
        else:
            differs = any(None not in size for size in (*others, compared.sizes[f"tf_{usual}"]))
        if differs:
            key = node.layer.type, op.kernel, op.stride, op.dilation, op.padding, op.border, source, node.size
            found.setdefault(key, Difference([], op, source, compared)).nodes.append(node)
    return list(found.values())


class Windows(NamedTuple):
    layer: str
    axis: str
    drawing: Drawing


def windows(found: Iterable[Difference]) -> Windows | None:
    """The first and last windows under each rule, at the first sliding window that differs."""
    for difference in found:
        op, dims = difference.op, len(difference.source)
        rules = {"As declared": op, "SAME" if op.padded else "VALID": under(op, USUAL)}
        rules |= {"Caffe": under(op, "caffe"), "Floor formula": under(op, "floor")}
        for axis in reversed(range(dims if op.kind != "deconv" else 0)):
            ways: dict[tuple[int, int] | None, tuple[str, Slide | None]] = {}
            for title, rule in rules.items():
                slide = _fitted(rule, axis, difference.source[axis])
                if slide or op.kind != "window":
                    ways.setdefault(slide and (slide.before, slide.length), (title, slide))
            if len(ways) > 1:
                return Windows(difference.nodes[0].name, AXIS_NAMES[dims][axis], _drawn(list(ways.values())))
    return None


def _fitted(op: Window, axis: int, source: int) -> Slide | None:
    try:
        (fitted,) = op.fit(axis, (source,))
    except MisfitError:
        return None
    return fitted if isinstance(fitted, Slide) else None


def _drawn(ways: list[tuple[str, Slide | None]]) -> Drawing:
    slides = [slide for _, slide in ways if slide]
    source, shown = slides[0].source, slides[0].extent + 2 * slides[0].stride + 1
    first, end = -max(slide.before for slide in slides), source + max(0, *(slide.overhang for slide in slides))
    head, tail = shown, source - shown + min(0, *(slide.overhang for slide in slides))
    parts = [(first, head), (tail, end)] if head < tail else [(first, end)]
    cell = min((PAGE_WIDTH - _CAPTION - _BREAK - 1) / sum(stop - start for start, stop in parts), 14)

    def x(index: float, part: int) -> float:
        return _CAPTION + cell * (index - parts[part][0]) + part * (_BREAK + cell * (head - first))

    drawing = Drawing(PAGE_WIDTH, 12 + _ROW * len(ways))
    drawing.label(x(0.5, 0), 5, "0", "middle")
    if (source - 1) * cell > 20:
        drawing.label(x(source, len(parts) - 1), 5, f"{source - 1:,}", "end")
    for row, (title, slide) in enumerate(ways):
        top = 12 + _ROW * row
        drawing.label(0, top + 4, title, "start strong")
        drawing.label(0, top + 14, _summary(slide), "start")
        for part, (start, stop) in enumerate(parts if slide else ()):
            assert slide
            read = source + slide.overhang
            for ink, low, high in (
                ("padding", -slide.before, 0),
                ("padding", source, read),
                ("sample", 0, min(read, source)),
                ("unread", read, source),
            ):
                low, high = max(low, start), min(high, stop)
                if low < high and ink == "padding":
                    drawing.padding(x(low, part), top, x(high, part), top + _CELL)
                elif low < high:
                    drawing.box(ink, x(low, part), top, x(high, part), top + _CELL)
            for index in range(start + 1, stop) if cell >= 3 else ():
                drawing.line("seam", (x(index, part), top), (x(index, part), top + _CELL))
            ends = (range(min(3, slide.length)), range(max(slide.length - 3, 0), slide.length))
            for unit in ends[part] if len(parts) > 1 else sorted({*ends[0], *ends[1]}):
                low, y = unit * slide.stride - slide.before, top + _CELL + 3.5 + 4.2 * (unit % 3)
                if start <= low and low + slide.extent <= stop:
                    drawing.line("window", (x(low + 0.12, part), y), (x(low + slide.extent - 0.12, part), y))
                    drawing.dot("layer", x(low + slide.extent / 2, part), y)
            if part:
                drawing.label(x(tail, 1) - _BREAK / 2, top + 3, "…", "middle")
    return drawing


def _summary(slide: Slide | None) -> str:
    return f"{plural(slide.length, 'window')}, from {-slide.before:,}" if slide else "does not fit"
