"""The explorer's data: the graph, with a table of taps for each map. The page follows one unit back through them."""

from collections.abc import Hashable
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any

from rfreport.geometry.caveats import Caveats, caveats_on
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import Edge
from rfreport.geometry.tap_tables import tap_table
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import Follow, followed
from rfreport.network.axes import AxisMap, Indices
from rfreport.report import figures
from rfreport.report.caveats import context_sentence, doubt_sentence, windows_sentence
from rfreport.tables.advice import Ruler

_MOST_NUMBERS = 200_000  # in one size's tables; past it, layers are left to `rfreport locate`


class _Pool(dict[Any, int]):
    """Values that many layers share. The page gets each once, and the layers hold its place."""

    def place(self, value: Hashable) -> int:
        return self.setdefault(value, len(self))


def explorer_data(trace: Trace, ruler: Ruler) -> dict[str, Any]:
    """The input and each layer that has a size, as `footprints.js` unpacks them."""
    nodes = {name: node for name, node in trace.nodes.items() if node.size}
    places = {name: place for place, name in enumerate(nodes)}
    notes, tables = _Pool(), _Pool()
    numbers = 0

    def table_of(through: AxisMap) -> int | None:
        nonlocal numbers
        table = _packed_table(through)
        if table and table not in tables:
            size = sum(len(column) for column in table if isinstance(column, tuple))
            if numbers + size > _MOST_NUMBERS:
                return None
            numbers += size
        return tables.place(table) if table else None

    def branch(source: str, edge: Edge, direct: bool) -> list[int | None]:
        return [places[source], int(direct), *(() if edge.identity else map(table_of, edge.maps))]

    layers = []
    note_places: dict[Hashable, int] = {}
    for name, node in nodes.items():
        every, direct = followed(trace.nodes, node, Follow.VALUES), set(followed(trace.nodes, node, Follow.FOOTPRINT))
        own = caveats_on(trace, name)
        # Runs of layers have the same notes, which are put into words once.
        key = own, node.paths, node.layer.op.global_statistics, node.layer.is_input
        if key not in note_places:
            note_places[key] = notes.place(_notes(trace, node, own))
        branches = [branch(*it, it in direct) for it in every]
        layers.append([name, node.size, note_places[key], _field(trace, node, ruler), branches])
    return {"layers": layers, "notes": [dict(it) for it in notes], "tables": list(tables)}


def _field(trace: Trace, node: Node, ruler: Ruler) -> str | None:
    """None for a layer with no local field, and empty where the field is unknown."""
    spans, upper_bound = trace.fields.get(node.name), node.name in trace.upper_bounds
    if not (spans and node.local):
        return "" if node.local else None
    measure = figures.field_measure(spans, upper_bound, ruler)
    return figures.field_text(spans, upper_bound) + (f" ({measure})" if measure else "")


def _notes(trace: Trace, node: Node, own: Caveats) -> tuple[tuple[str, str | bool], ...]:
    notes: dict[str, str | bool] = {
        "doubt": doubt_sentence(own.doubt),
        "context": context_sentence(trace, node, own),
        "contextIsBound": bool(own.context_doubt),
        "windows": windows_sentence(own.windows),
        "globalStatistics": node.layer.op.global_statistics,
        "isInput": node.layer.is_input,
    }
    return tuple((key, value) for key, value in notes.items() if value)


@lru_cache(maxsize=1024)
def _packed_table(through: AxisMap) -> tuple[int | tuple[int, ...], ...] | None:
    table = tap_table(through)
    if table is None:
        return None
    columns = map(_packed, (table.units, table.first, table.taps, table.before, table.after))
    return table.period, table.step, table.spacing, *map(int, table.unbounded), table.onward_spacing, *columns


def _packed(values: Indices) -> tuple[int, ...]:
    """Each difference between neighbours, then how often it repeats."""
    differences = (after - before for before, after in pairwise([0, *values.tolist()]))
    return tuple(number for difference, run in groupby(differences) for number in (difference, len(list(run))))
