"""Headline figures of both sides, from their layers."""

from typing import Literal

from rfreport.diff.changes import TOTALS, Total
from rfreport.diff.declared import COLUMNS, Declared, declared
from rfreport.diff.matching import Pairs
from rfreport.diff.moves import Move, Value
from rfreport.diff.snapshot import Record, Sheet, Snapshot
from rfreport.network.graph import INPUT
from rfreport.tables.layers import COSTS

Headlines = dict[str, dict[str, Value]]  # by output: each of TOTALS


def totals(old: Snapshot, new: Snapshot, size: str, pairs: Pairs) -> list[Total]:
    stated = [_summary(side, size) for side in (old, new)]
    # A CSV names no outputs, so beside one both sides go by their layers alone.
    complete = all(rows or size not in side.sheets for side, rows in zip((old, new), stated))
    ends = _ends([side.sheets.get(size) for side in (old, new)], stated, complete)
    before, after = (
        _headlines(side.sheets[size], rows, last) if size in side.sheets else {}
        for side, rows, last in zip((old, new), stated, ends)
    )
    for side, rows, other in ((old, stated[0], after), (new, stated[1], before)):
        if rows and not complete and rows[0]["params"] != _sum(side.sheets[size], "params"):
            for figures in other.values():  # the model has weights that are in no layer
                figures["params"] = None
    partners = {output: pairs[output] for output in after if pairs.get(output) in before}
    lone = [it for it in after if it not in partners], [it for it in before if it not in partners.values()]
    if len(lone[0]) == len(lone[1]) == 1:
        partners[lone[0][0]] = lone[1].pop()
    found = [_total(size, output, before.get(partners.get(output, "")), figures) for output, figures in after.items()]
    return found + [_total(size, output, before[output], None) for output in lone[1]]


def _total(size: str, output: str, before: dict[str, Value] | None, after: dict[str, Value] | None) -> Total:
    only: Literal["before", "after"] | None = "after" if not before else None if after else "before"
    return Total(size, output, tuple(Move(it, (before or {}).get(it), (after or {}).get(it)) for it in TOTALS), only)


def _summary(side: Snapshot, size: str) -> list[Record]:
    """Its rows of summary.csv, if they belong to these layers."""
    if size not in side.sheets:
        return []
    sheet = side.sheets[size]
    rows = [row for row in side.summary or () if row["input"] == size]
    known, macs = {INPUT, *sheet.names}, _sum(sheet, "macs")
    return rows if all(row["layer"] in known and row["macs"] == macs for row in rows) else []


def _sum(sheet: Sheet, cost: str) -> int | None:
    cells = sheet[cost].values()
    return sum(cells) if all(type(cell) is int for cell in cells) else None


def _ends(sheets: list[Sheet | None], stated: list[list[Record]], use_outputs: bool) -> list[dict[str, str]]:
    """For each side: its outputs, with the layer that gives each one's figures."""
    known = [sheet for sheet in sheets if sheet]
    wired = [sheet for sheet in known if sheet.has("sources")]
    # Without `sources` only the order of the rows shows the end, and a spreadsheet may have sorted them.
    common = set.intersection(*(set(sheet.names) for sheet in known))
    in_order = len({tuple(name for name in sheet.names if name in common) for sheet in known}) == 1
    ends: list[dict[str, str]] = []
    for sheet, summary in zip(sheets, stated):
        if not sheet or (use_outputs and summary):
            ends.append({str(row["output"]): str(row["layer"]) for row in summary})
        elif in_order or sheet in wired:
            ends.append(_last_local(sheet, len(wired) == len(known) or not in_order))
        elif wired and len(common) == len(sheet.names) == len(wired[0].names):
            ends.append(_last_local(wired[0], True))
        else:
            ends.append({sheet.names[-1]: ""})
    return ends


def _headlines(sheet: Sheet, summary: list[Record], last: dict[str, str]) -> Headlines:
    costs: dict[str, Value] = {cost: summary[0][cost] if summary else _sum(sheet, cost) for cost in COSTS}
    ones = (1,) * sheet.dims
    at_input = {"out": sheet.lengths, "jump": ones, "rf": ones}
    return {
        output: {it: value if layer == INPUT else sheet[it].get(layer) for it, value in at_input.items()} | costs
        for output, layer in last.items()
    }


def _last_local(sheet: Sheet, wired: bool) -> dict[str, str]:
    """For each layer that no other reads, its last layer that has a local field or may have one."""
    graph = declared(sheet, [column for column in COLUMNS if wired or column != "sources"])
    last = {INPUT: (0, INPUT)}
    for place, (name, layer) in enumerate(graph.items(), 1):
        follows_local = any(last[source][1] == source for source in layer.sources)
        pooled = _is_global(layer) if layer.type else sheet["global_context"][name]
        local = sheet["rf"][name] or (follows_local and not pooled)
        last[name] = (place, name) if local else max(last[source] for source in layer.sources)
    read = {source for layer in graph.values() for source in layer.sources}
    # Without types, a layer with no field may be global or unknown, so the figures stay unknown.
    ends = {name: last[name][1] for name in graph if name not in read}
    return {name: layer if sheet.has("type") or sheet["rf"].get(layer) else "" for name, layer in ends.items()}


def _is_global(layer: Declared) -> bool:
    size = dict(layer.keys).get("size")
    by_size = size == 1 if layer.type == "adaptivepool" else bool(size) and layer.type in ("reshape", "input")
    return by_size or layer.type in ("globalpool", "flatten", "attention")
