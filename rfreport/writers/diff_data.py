"""A diff for programs: JSON and CSV, with every effect unfolded."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from rfreport.diff.changes import LAYER_KINDS, Changes, Diff
from rfreport.diff.moves import Move, Value
from rfreport.text import compact
from rfreport.writers.delimited import to_csv, to_json

CSV_HEADINGS = ["network", "section", "kind", "input", "layer", "figure", "before", "after", "text"]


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
    cells = [[row.get(heading) for heading in CSV_HEADINGS] for row in rows]
    return to_csv(pd.DataFrame(cells, columns=CSV_HEADINGS, dtype=object))


def _rows(changes: Changes) -> Iterator[dict[str, Value]]:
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
        place |= {"after" if it.status == "new" else "before": it.severity}
        # The message holds the figures of the first size only.
        yield from (place | {"input": size, "text": it.message * (size == it.sizes[0])} for size in it.sizes)
    yield from ({"section": "size", "kind": kind, "input": size} for size, kind in _sizes(changes))
    yield from ({"section": "note", "text": caveat} for caveat in changes.caveats)


def _cells(move: Move) -> dict[str, Value]:
    def cell(value: Value) -> Value:
        if not isinstance(value, tuple):
            return value
        return value[0] if len(set(value)) == 1 and None not in value else compact(value)

    return {"figure": move.figure, "before": cell(move.before), "after": cell(move.after)}
