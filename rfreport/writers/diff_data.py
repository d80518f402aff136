"""A diff for programs: JSON and CSV, with every effect unfolded."""

from collections.abc import Iterable, Iterator
from typing import Any

from rfreport.diff.changes import LAYER_KINDS, Changes, Diff
from rfreport.diff.moves import Move, Value
from rfreport.tables.table import Column, Table
from rfreport.text import compact, guarded
from rfreport.writers.delimited import cell_text, to_csv, to_json

COLUMNS = (
    Column("network", "text", "The new side's name"),
    Column("section", "text", "`total`, `cause`, `effect`, `finding`, `size`, `network` or `note`"),
    Column("kind", "text", "Of a cause, a size or a network: `added` and so on; of a finding: `new` or `gone`"),
    Column("input", "text", "The input size; empty for what holds at all of them"),
    Column("layer", "text", "The layer; for a total, the output"),
    Column("figure", "text", "What changed; for a finding, its code"),
    Column("before", "real", "The old value"),  # guarded here, since a negative number must stay a number
    Column("after", "real", "The new value"),
    Column("text", "text", "The same in words"),
)


def to_diff_json(diff: Diff) -> str:
    sections = [{"network": changes.new, **_sections(changes)} for changes in diff.networks]
    lists = ("totals", "causes", "effects", "findings", "sizes")
    counts = [changes.counts for changes in diff.networks]
    return to_json(
        {
            "old": diff.old,
            "new": diff.new,
            "changed": diff.changed,
            "counts": {kind: sum(it[kind] for it in counts) for kind in LAYER_KINDS},
            **{name: [{"network": it["network"], **row} for it in sections for row in it[name]] for name in lists},
            "networks": [{"network": name, "kind": kind} for name, kind in _networks(diff)],
            "notes": [{"network": it.new, "text": text} for it in diff.networks for text in it.caveats],
            "errors": diff.errors,
        }
    )


def _networks(diff: Diff) -> list[tuple[str, str]]:
    compared = [(it.new, "changed" if it.changed else "same") for it in diff.networks]
    return compared + [(name, "added") for name in diff.added] + [(name, "removed") for name in diff.removed]


def _sizes(changes: Changes) -> list[tuple[str, str]]:
    return [(size, "added") for size in changes.sizes_added] + [(size, "removed") for size in changes.sizes_removed]


def _moves(moves: Iterable[Move]) -> dict[str, dict[str, Value]]:
    return {move.figure: {"before": move.before, "after": move.after} for move in moves}


def _sections(changes: Changes) -> dict[str, Any]:
    return {
        "totals": [
            {"input": it.size, "output": it.output, "only": it.only, **_moves(it.moves)} for it in changes.totals
        ],
        "causes": [
            {"layer": it.layer, "kind": it.kind, "was": it.was, "changes": _moves(it.moves), "text": it.text}
            for it in changes.causes
        ],
        "effects": [{"layer": it.layer, "input": it.size, "changes": _moves(it.moves)} for it in changes.effects],
        "findings": [
            {key: getattr(it, key) for key in ("status", "severity", "code", "layer", "sizes", "message")}
            for it in changes.findings
        ],
        "sizes": [{"input": size, "kind": kind} for size, kind in _sizes(changes)],
    }


def to_diff_csv(diff: Diff) -> str:
    """Only what changed, so two equal sides give the heading alone."""
    rows = [{"network": it.new, **row} for it in diff.networks for row in _rows(it)]
    rows += [
        {"network": name, "section": "network", "kind": kind}
        for name, kind in _networks(diff)
        if kind in ("added", "removed")
    ]
    rows += [{"section": "note", "text": error} for error in diff.errors]
    return to_csv(Table(COLUMNS, [tuple(row.get(column.name) for column in COLUMNS) for row in rows]))


def _rows(changes: Changes) -> Iterator[dict[str, str]]:
    for total in changes.totals:
        place = {"section": "total", "input": total.size, "layer": total.output}
        yield from (place | _cells(move) for move in total.moves if move.moved)
    for cause in changes.causes:
        place = {"section": "cause", "kind": cause.kind, "layer": cause.layer, "text": cause.text}
        moves = [Move("layer", cause.was, cause.layer)] * (cause.was is not None) + list(cause.moves)
        yield from [place | _cells(move) for move in moves] or [place]
    for effect in changes.effects:
        place = {"section": "effect", "input": effect.size, "layer": effect.layer}
        yield from (place | _cells(move) for move in effect.moves)
    for it in changes.findings:
        place = {"section": "finding", "kind": it.status, "layer": it.layer, "figure": it.code}
        place |= {"after" if it.status == "new" else "before": guarded(it.severity)}
        # The message holds the figures of the first size only.
        yield from (place | {"input": size, "text": it.message * (size == it.sizes[0])} for size in it.sizes)
    yield from ({"section": "size", "kind": kind, "input": size} for size, kind in _sizes(changes))
    yield from ({"section": "note", "text": caveat} for caveat in changes.caveats)


def _cells(move: Move) -> dict[str, str]:
    def cell(value: Value) -> str:
        if isinstance(value, tuple):
            return compact(value) if len(set(value)) == 1 else guarded(compact(value))
        return guarded(value) if isinstance(value, str) else cell_text(value)

    return {"figure": move.figure, "before": cell(move.before), "after": cell(move.after)}
