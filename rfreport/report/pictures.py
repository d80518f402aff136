"""The field drawn to scale over the input, at the main stages. In 3-D, the plane of height and width."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from rfreport.geometry.caveats import caveats_on
from rfreport.geometry.effective import EffectiveField, effective_field
from rfreport.geometry.footprint import Box, reads, single
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Head, Trace
from rfreport.network.base import Size
from rfreport.report.caveats import context_sentence, doubt_sentence, windows_sentence
from rfreport.report.drawing import Drawing, Picture
from rfreport.report.outline import Stage
from rfreport.report.patches import patches

Area = tuple[tuple[float, float], ...]  # the start and end on each axis, in pixels
_WIDTH, _HEIGHT, _STRIP = 118, 92, 16
_MOST_STAGES = 4
_SMALLEST_SHARE = 1 / 10  # a smaller field would be a speck, so a part of the input is shown
_LEAST_CELL = 0.6  # points; a finer hole would not show
_MANY_LAYERS = 400  # with more, only heads and the last stage get an effective field
_HEAT = [(0, (240, 245, 251)), (0.25, (176, 205, 234)), (0.6, (58, 124, 192)), (1, (21, 63, 117))]
_SHADES = 48


class Look(NamedTuple):
    """One unit."""

    unit: Size
    box: Box
    pixels: int
    area: int  # of the box
    drawing: Drawing


class Sample(NamedTuple):
    node: Node
    central: Look
    corner: Look
    effective: EffectiveField | None
    heat: Drawing | None
    upper_bound: bool
    remarks: list[str]  # on what the drawings do not show


class Pictures(NamedTuple):
    samples: list[Sample]
    detail: bool  # only a part of the input is shown
    cut: bool  # some field reaches past its frame

    @property
    def inks(self) -> set[str]:
        return {ink for it in self.samples for look in (it.central, it.corner) for ink in look.drawing.strokes}


def pictures(trace: Trace, stages: Sequence[Stage]) -> Pictures | None:
    nodes = _chosen(trace, stages)
    if not nodes:
        return None
    central = [tuple(length // 2 for length in node.size or ()) for node in nodes]
    columns = [central, [(0,) * len(trace.size)] * len(nodes)]
    areas = [[_nominal(trace, node, unit) for node, unit in zip(nodes, units)] for units in columns]
    whole: Area = tuple((0, length) for length in trace.size[-2:])
    detail = all(
        end - start < _SMALLEST_SHARE * length
        for area in filter(None, areas[0])
        for (start, end), length in zip(area, trace.size[-2:])
    )
    views = [_view([*filter(None, column)], whole, detail) for column in areas]
    scale = min(room / (end - start) for view in views for room, (start, end) in zip((_WIDTH, _HEIGHT), view[::-1]))
    frames = [_Frame(view, scale) for view in views]
    height = round(max(frame.corners(frame.view)[3] for frame in frames) + 1, 1)
    samples, heads = [], {head.node.name for head in trace.heads}
    for index, node in enumerate(nodes):
        middle, corner = (
            _look(trace, node, units[index], nominal[index], frame, Drawing(_WIDTH + 2, height))
            for units, nominal, frame in zip(columns, areas, frames)
        )
        effective = None
        if len(trace.layers) <= _MANY_LAYERS or node.name in heads or node is nodes[-1]:
            effective = effective_field(trace, Head(node.name, node, trace.fields[node.name]))
        heat = _heat(effective) if effective and effective.heat else None
        own = caveats_on(trace, node.name)
        remarks = doubt_sentence(own.doubt), context_sentence(trace, node, own), windows_sentence(own.windows)
        samples.append(Sample(node, middle, corner, effective, heat, bool(own.doubt), [*filter(None, remarks)]))
    cut = any(frame.clip(area) != area for frame, column in zip(frames, areas) for area in column if area)
    return Pictures(samples, detail, cut)


def _chosen(trace: Trace, stages: Sequence[Stage]) -> list[Node]:
    """The outputs' last local layers, and ends of stages with other fields, spread over the depth."""
    ends = [next((row.node for row in stage.rows[::-1] if trace.fields.get(row.node.name)), None) for stage in stages]
    last = {node.name: node for _, node, field in trace.heads[-_MOST_STAGES:] if field and node.layer.sources}
    by_field = {
        tuple(span.rf for span in trace.fields[node.name] or ()): node for node in [*filter(None, ends), *last.values()]
    }
    others = [node for field, node in by_field.items() if node.name not in last and max(field) > 1]
    room = min(_MOST_STAGES - len(last), len(others), len(trace.layers) // 5 + (not last))
    names = {*last, *(others[-1 - len(others) * place // room].name for place in range(room))}
    return [node for node in trace.layers if node.name in names]


def _nominal(trace: Trace, node: Node, unit: Size) -> Area | None:
    ends = [span.at(np.array([index])) for span, index in zip(trace.fields[node.name] or (), unit)]
    area = tuple((float(low[0]), float(high[0]) + 1) for low, high in ends)
    return area[-2:] if all(start < end for start, end in area) else None


def _view(areas: Sequence[Area], whole: Area, detail: bool) -> Area:
    view = []
    for (_, length), *spans in zip(whole, *areas):
        start, end = min((span[0] for span in spans), default=0), max((span[1] for span in spans), default=length)
        if detail:
            margin = (end - start) // 2 + 1
            view.append((max(start - margin, min(start, 0)), min(end + margin, max(end, length))))
        else:
            view.append((max(min(start, 0), -1.25 * length), min(max(end, length), 2.25 * length)))
    return tuple(view)


class _Frame(NamedTuple):
    view: Area
    scale: float

    def clip(self, area: Area) -> Area:
        return tuple(
            (min(max(start, low), high), max(min(end, high), low)) for (start, end), (low, high) in zip(area, self.view)
        )

    def corners(self, area: Area, least: float = 0) -> tuple[float, float, float, float]:
        """Left, top, right and bottom; a signal is drawn as a strip."""
        sides = [
            (1 + (start - low) * self.scale, 1 + max((end - low) * self.scale, (start - low) * self.scale + least))
            for (start, end), (low, _) in zip(self.clip(area), self.view)
        ]
        (top, bottom), (left, right) = [(1.0, 1.0 + _STRIP), *sides][-2:]
        return left, top, right, bottom


def _look(trace: Trace, node: Node, unit: Size, nominal: Area | None, frame: _Frame, drawing: Drawing) -> Look:
    footprint = reads(trace.nodes, node.name, single(unit))
    whole = tuple((0, length) for length in trace.size[-2:])
    if nominal and any(start < 0 or end > length for (start, end), (_, length) in zip(nominal, whole)):
        drawing.padding(*frame.corners(nominal))
    drawing.box("canvas", *frame.corners(whole))
    read, area = footprint.count, prod(last - first + 1 for first, last in footprint.box)
    is_bound = caveats_on(trace, node.name).doubt
    for patch in patches(footprint, ceil(_LEAST_CELL / frame.scale)):
        drawing.box("bound" if is_bound else "read" if patch.full else "sparse", *frame.corners(patch.area, least=0.8))
    for axis, (start, end) in enumerate(shown := frame.clip(whole)):
        seams = range(int(start) + 1, int(end)) if frame.scale >= 3 else ()
        borders = [border for border in whole[axis] if start <= border <= end]
        for ink, index in [*(("seam", seam) for seam in seams), *(("edge", border) for border in borders)]:
            left, top, right, bottom = frame.corners((*shown[:axis], (index, index), *shown[axis + 1 :]))
            drawing.line(ink, (left, top), (right, bottom))
    if nominal:
        drawing.box("nominal", *frame.corners(nominal, least=0.8))
    return Look(unit, footprint.box, read, area, drawing)


def _heat(effective: EffectiveField) -> Drawing:
    """Over the box that the central unit reads, rounded up to whole cells."""
    shares = np.array(effective.heat)
    sides = [cells * cell for cells, cell in zip(shares.shape[-len(effective.cell) :], effective.cell[-2:])]
    shares /= shares.max()
    if len(sides) == 1:
        drawing, step = Drawing(_WIDTH + 2, 2 * _STRIP), _WIDTH / shares.size
        base = drawing.height - 1
        tops = [
            (1 + step * (at + end), base - (base - 1) * share) for at, share in enumerate(shares[0]) for end in (0, 1)
        ]
        drawing.line("profile", (1, base), *tops, (1 + _WIDTH, base))
        drawing.line("axis", (1, base), (1 + _WIDTH, base))
        return drawing
    scale = min(_HEIGHT / sides[0], _WIDTH / sides[1])
    height, width = (max(side * scale, 3) for side in sides)
    drawing = Drawing(_WIDTH + 2, round(height + 2, 1))
    across, down = 100 / drawing.width, 100 / drawing.height
    frame = [round(percent, 2) for percent in (across, down, width * across, height * down)]
    drawing.picture = Picture(frame[0], frame[1], frame[2], frame[3], _png(shares))
    drawing.box("edge", 1, 1, 1 + width, 1 + height)
    return drawing


@cache
def _palette() -> np.ndarray:
    """White for no share at all, then the shades."""
    stops, colours = zip(*_HEAT)
    shades = np.column_stack([np.interp(np.linspace(0, 1, _SHADES), stops, channel) for channel in zip(*colours)])
    return np.vstack([(255, 255, 255), shades.round()]).astype(np.uint8)


def _png(shares: np.ndarray) -> str:
    from PIL import Image

    # The square root keeps the faint rim visible beside the peak.
    Image.fromarray(_palette()[np.ceil(np.sqrt(shares) * _SHADES).astype(int)]).save(file := BytesIO(), "PNG")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
