"""A diff as a pull-request comment."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate

from rfreport.diff.changes import Changes, Diff
from rfreport.diff.contents import CONTENTS_HEADS, CONTENTS_NOTE, contents
from rfreport.text import plural
from rfreport.writers.markdown import code_span, message, pipe_table, prose

# GitHub takes 65,536 characters. Bytes are never fewer, and the rest is room for a workflow's own lines.
LARGEST_COMMENT = 65_000
_MOST_ROWS = 1000
_FEWEST_ROWS = 3
_FEWEST_ALARMS = 10
_HOW_TO_SEE_ALL = "to fit a comment; `rfreport diff` in a terminal has no limit"


def to_markdown(diff: Diff) -> str:
    """As much as fits: first every list is cut to the same length, then whole networks are left out."""
    networks, overview = len(diff.shown), _overview(diff)
    rows = _most(_FEWEST_ROWS, _MOST_ROWS, lambda count: _document(diff, overview, networks, count))
    if rows == _FEWEST_ROWS:
        networks = _most(0, networks, lambda count: _document(diff, overview, count, rows))
    return _document(diff, overview, networks, rows)


def _overview(diff: Diff) -> list[str]:
    """The contents may take half of the comment, so that networks whose section is left out are still named."""
    listed = contents(diff)
    if not listed:
        return [] if diff.alone else [*map(prose, diff.notes)]
    cells = [[code_span(line.network), *map(prose, line[1:])] for line in listed]
    lengths = accumulate(len(f"| {' | '.join(row)} |\n".encode()) for row in cells)
    fitting = [row for row, length in zip(cells, lengths) if length <= LARGEST_COMMENT // 2]
    return [diff.summary, *_table(CONTENTS_HEADS, fitting, len(cells), "line"), CONTENTS_NOTE]


def _most(least: int, most: int, document: Callable[[int], str]) -> int:
    def too_long(count: int) -> bool:
        return len(document(count).encode()) > LARGEST_COMMENT

    return least + bisect_left(range(least + 1, most), True, key=too_long) if too_long(most) else most


def _document(diff: Diff, overview: list[str], networks: int, rows: int) -> str:
    alarms, shown = diff.alarms, diff.shown
    blocks = [f"### {code_span(diff.old)} → {code_span(diff.new)}"]
    blocks += [f"> **{prose(heading)}:** {message(text)}" for heading, text in alarms[: max(rows, _FEWEST_ALARMS)]]
    blocks += _left_out(len(alarms) - max(rows, _FEWEST_ALARMS), "error")
    blocks += overview
    for changes in shown[:networks]:
        blocks += [f"#### {code_span(changes.title)}"] * (not diff.alone) + _network(changes, rows)
    return "\n\n".join(blocks + _left_out(len(shown) - networks, "network")) + "\n"


def _network(changes: Changes, rows: int) -> list[str]:
    headings, *totals = changes.totals_table(percent=True)
    blocks = [prose(changes.summary), *map(prose, changes.notes)]
    blocks += _table(headings, [[*map(prose, row)] for row in totals[:rows]], len(totals), "row")
    blocks += map(prose, changes.memory_notes[:rows])
    causes = changes.edits
    if len(causes) > rows:  # a bare rename says the least
        causes = sorted(causes, key=lambda cause: cause.is_bare_rename)
    cells = [[code_span(cause.layer), cause.kind, prose(cause.text)] for cause in causes[:rows]]
    blocks += _table(["Cause", "", "What"], cells, len(causes), "cause")
    lines = [(run, size, text) for run in changes.runs for size, text in (("all", run.shared), *run.by_size) if text]
    cells = [[prose(run.label), size, prose(text)] for run, size, text in lines[:rows]]
    blocks += _table(["Effect on", "Input", "What moved"], cells, len(lines), "effect")
    cells = [
        [f"{it.status} {prose(it.severity)}", code_span(it.code), prose(changes.place(it)), prose(it.message)]
        for it in changes.findings[:rows]
    ]
    blocks += _table(["Finding", "Code", "Where", "Message"], cells, len(changes.findings), "finding")
    cells = [[code_span(gate.section), gate.kind, prose(gate.text)] for gate in changes.gates[:rows]]
    return blocks + _table(["Expect and ignore", "", "What"], cells, len(changes.gates), "edit")


def _table(headings: Sequence[str], rows: list[list[str]], count: int, noun: str) -> list[str]:
    return [pipe_table(headings, rows), *_left_out(count - len(rows), noun)] if rows else []


def _left_out(count: int, noun: str) -> list[str]:
    return [f"*{plural(count, f'more {noun}')} left out {_HOW_TO_SEE_ALL}.*"] if count > 0 else []
