"""The explorer's data: the box of every unit, as tables that the page only has to look up."""

from functools import lru_cache
from typing import Any

import numpy as np

from rfreport.geometry.reach import Reach, reach
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Weights
from rfreport.report import figures
from rfreport.tables.advice import Ruler

Packed = tuple[int, int, tuple[int, int], int, tuple[int, ...], tuple[int, ...]]
_MOST_NUMBERS = 1_000_000  # in one size's tables; past it, layers are left to `rfreport locate`


def explorer_data(trace: Trace, ruler: Ruler) -> dict[str, Any]:
    """`layers` holds a name, a size, the field as text, a remark and the terms.

    A term is an index into `bounds` on each axis.
    """
    pack = lru_cache(64)(_pack)
    places: dict[Packed, int] = {}
    boxes: dict[str, list[list[int]]] = {}
    numbers = 0
    for name, terms in reach(trace.nodes):
        packed = [[pack(bounds) for bounds in term] for term in terms]
        numbers += sum(len(each[4]) + len(each[5]) for term in packed for each in term if each not in places)
        if numbers > _MOST_NUMBERS:
            break
        boxes[name] = [[places.setdefault(each, len(places)) for each in term] for term in packed]
    layers = []
    for node in trace.layers:
        if node.size:
            spans, upper_bound = trace.fields.get(node.name), node.name in trace.upper_bounds
            field = figures.field_text(spans, upper_bound)
            if measure := figures.field_measure(spans, upper_bound, ruler):
                field += f" ({measure})"
            layers.append(
                [node.name, node.size, field if node.local else None, _remark(trace, node), boxes.get(node.name)]
            )
    return {"size": trace.size, "bounds": list(places), "layers": layers}


def _remark(trace: Trace, node: Node) -> str:
    if node.local and node.name in trace.upper_bounds:
        return "The box is an upper bound."
    if node.local and node.context == "whole":
        return "It also has context from the whole input."
    if node.local and node.context:
        return f"The box includes its context with no bound ({node.context}), and the field does not."
    return ""


def _pack(bounds: Reach) -> Packed:
    pattern = bounds.pattern
    return pattern.head, pattern.period, pattern.steps, pattern.laps, _runs(bounds.low), _runs(bounds.high)


def _runs(values: Weights) -> tuple[int, ...]:
    """Each difference between neighbours, then how often it repeats. A unit that reads nothing has -1."""
    differences = np.diff(np.where(np.isinf(values), -1, values).astype(np.int64), prepend=0)
    starts = np.flatnonzero(np.diff(differences, prepend=differences[0] - 1))
    return tuple(np.column_stack([differences[starts], np.diff(starts, append=len(values))]).ravel().tolist())
