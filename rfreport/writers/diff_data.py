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
    sections = [{"network": changes.new, **_sections(changes)} for changes in (*diff.networks, *diff.added)]
    lists = ("totals", "causes", "effects", "findings", "gates", "sizes")
    counts = [changes.counts for changes in diff.networks]
    return to_json(
        {
            "old": diff.old,
            "new": diff.new,
            "changed": diff.changed,
            "counts": {kind: sum(it[kind] for it in counts) for kind in LAYER_KINDS},
            **{name: [{"network": it["network"], **row} for it in sections for row in it[name]] for name in lists},
            "networks": list(_networks(diff)),
            "notes": [{"network": it.new, "text": text} for it in diff.networks for text in it.variants + it.caveats],
            "errors": diff.errors,
        }
    )


def _networks(diff: Diff) -> Iterator[dict[str, str]]:
    for changes in diff.networks:
        if changes.was_moved:
            yield {"network": changes.new, "kind": "renamed", "was": changes.old}
        else:
            yield {"network": changes.new, "kind": "changed" if changes.changed else "same"}
    yield from ({"network": changes.new, "kind": "added"} for changes in diff.added)
    yield from ({"network": name, "kind": "removed"} for name in diff.removed)


def _sizes(changes: Changes) -> list[tuple[str, str]]:
    return [(size, "added") for size in changes.sizes_added] + [(size, "removed") for size in changes.sizes_removed]


def _moves(moves: Iterable[Move]) -> dict[str, dict[str, Value]]:
    return {move.figure: {"before": move.before, "after": move.after} for move in moves}


def _sections(changes: Changes) -> dict[str, Any]:
    return {
        "totals": [
            {
                "input": it.size,
                "output": it.output,
                "only": it.only,
                **_moves(it.moves),
                "layer": it.layer,
                "input_before": it.old_size,
                **_moves(it.memory),
            }
            for it in changes.totals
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
        "gates": [
            {"section": it.section, "kind": it.kind, "subject": it.subject, "layer": it.layer, "input": it.size}
            | {"before": it.before, "after": it.after, "text": it.text}
            for it in changes.gates
        ],
        "sizes": [{"input": size, "kind": kind} for size, kind in _sizes(changes)],
    }


def to_diff_csv(diff: Diff) -> str:
    """Only what changed, so two equal sides give the heading alone."""
    rows = [{"network": it.new, **row} for it in (*diff.networks, *diff.added) for row in _rows(it)]
    came_or_went = [network for network in _networks(diff) if network["kind"] not in ("changed", "same")]
    rows += [network | {"section": "network", "before": network.get("was")} for network in came_or_went]
    rows += [{"section": "note", "text": error} for error in diff.errors]
    cells = [[row.get(heading) for heading in CSV_HEADINGS] for row in rows]
    return to_csv(pd.DataFrame(cells, columns=CSV_HEADINGS, dtype=object))


def _rows(changes: Changes) -> Iterator[dict[str, Value]]:
    for total in changes.totals:
        place: dict[str, Value] = {"section": "total", "input": total.size, "layer": total.output}
        place["kind"] = {"before": "removed", "after": "added", None: None}[total.only]
        remarks = {
            f"head {total.layer}": total.layer not in ("", total.output),
            f"was {total.old_size}": total.old_size,
        }
        place["text"] = ", ".join(remark for remark, holds in remarks.items() if holds)
        yield from (place | _cells(move) for move in total.all_moves if move.moved)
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
    for gate in changes.gates:
        place = {"section": gate.section, "kind": gate.kind, "input": gate.size, "layer": gate.layer, "text": gate.text}
        yield place | {"figure": gate.subject, "before": gate.before, "after": gate.after}
    yield from ({"section": "size", "kind": kind, "input": size} for size, kind in _sizes(changes))
    yield from ({"section": "note", "text": text} for text in changes.variants + changes.caveats)


def _cells(move: Move) -> dict[str, Value]:
    def cell(value: Value) -> Value:
        if not isinstance(value, tuple):
            return value
        return value[0] if len(set(value)) == 1 and None not in value else compact(value)

    return {"figure": move.figure, "before": cell(move.before), "after": cell(move.after)}
