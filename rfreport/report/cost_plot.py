"""Whole networks in the plot of field against cost, for the index and for a comparison."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from rfreport.geometry.trace import Trace
from rfreport.report import figures
from rfreport.report.drawing import PAGE_WIDTH, Drawing
from rfreport.report.tradeoff import LONGEST_LABEL, ON_A_PHONE, Candidate, tradeoff
from rfreport.tables.pareto import on_front
from rfreport.text import plural, printable

LONGEST_NAME = 28
_MOST_NAMED = 30  # in a plot of more networks, only those on the front are


class Dot(msgspec.Struct):
    """A network at one input size, in the plot of field against cost."""

    size: str
    macs: int | None
    field: int | None  # the largest of any head, on any axis
    upper_bound: bool

    @staticmethod
    def of(trace: Trace) -> "Dot":
        head = trace.main_head
        field = max(span.rf for span in head.field) if head.field and trace.every_head_has_a_field else None
        return Dot(trace.label, trace.macs, field, head.node.name in trace.upper_bounds)


class CostPlot(NamedTuple):
    candidates: list[Candidate]
    height: float
    legend: str

    def drawn(self, narrow: bool = False) -> tuple[Drawing, str]:
        """With its caption. The `narrow` one is for a phone."""
        width, height = ON_A_PHONE if narrow else (PAGE_WIDTH, self.height)
        drawing = tradeoff(self.candidates, width=width, height=height)
        assert drawing
        unnamed = {it.label for it in self.candidates if it.label} - {label.text for label in drawing.labels}
        return drawing, self.legend + f" {plural(len(unnamed), 'name')} found no room." * bool(unnamed)


def cost_plot(networks: Sequence[tuple[str, Sequence[Dot]]], height: float) -> CostPlot | None:
    """Each network once: at the input size that most of them have, or else faintly, at its own.

    None unless two of them have both figures.
    """
    known = {name: [dot for dot in dots if dot.macs is not None and dot.field] for name, dots in networks}
    known = {name: dots for name, dots in known.items() if dots}
    if len(known) < 2:
        return None
    usual, at_usual = Counter(dot.size for dots in known.values() for dot in dots).most_common(1)[0]
    candidates = []
    for name, dots in known.items():
        dot = next((it for it in dots if it.size == usual), dots[0])
        label = "≤ " * dot.upper_bound + figures.shortened(printable(name), LONGEST_NAME)
        label = figures.shortened(label + f" at {dot.size}" * (dot.size != usual), LONGEST_LABEL)
        candidates.append(Candidate(dot.macs or 0, dot.field or 0, label, holds=dot.size == usual))
    holding = [it for it in candidates if it.holds]
    front = {it for it, is_best in zip(holding, on_front([(it.cost, it.field) for it in holding])) if is_best}
    candidates.sort(key=lambda it: (it not in front, not it.holds))
    if len(candidates) > _MOST_NAMED:
        candidates = [it if it in front else it._replace(label="") for it in candidates]

    caption = f"Dots on the line give the most field for their MACs at {usual}."
    if at_usual < len(known):
        caption += " Grey ones have another input, so their figures are not like for like."
    if len(known) < len(networks):
        caption += f" Left out: {plural(len(networks) - len(known), 'network')} whose field or MACs are unknown."
    if len(candidates) > _MOST_NAMED:
        caption += " Only dots on the line are named."
    return CostPlot(candidates, height, caption)
