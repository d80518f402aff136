"""A diff as a pull-request comment."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

from rfreport.diff.changes import Changes, Diff
from rfreport.text import plural, printable

# GitHub takes 65,536 characters. Bytes are never fewer, and the rest is room for a workflow's own lines.
LARGEST_COMMENT = 65_000
_LONGEST_TEXT = 600
_MOST_ROWS = 1000
_FEWEST_ROWS = 3
_PLAIN_WORD = re.compile(r"(?!.*www\.)\(?[+-]?(?:[^\W_]+(?:[-_.,'/][^\W_]+)*%?|[→…?])?\)?[,.:;]?", re.IGNORECASE)
_HOW_TO_SEE_ALL = "to fit a comment; `rfreport diff` in a terminal shows everything"


def to_markdown(diff: Diff) -> str:
    """As much as fits: first every list is cut to the same length, then whole networks are left out."""
    networks = len(diff.shown)
    rows = _most(_FEWEST_ROWS, _MOST_ROWS, lambda count: _document(diff, networks, count))
    if rows == _FEWEST_ROWS:
        networks = _most(0, networks, lambda count: _document(diff, count, rows))
    return _document(diff, networks, rows)


def _most(least: int, most: int, document: Callable[[int], str]) -> int:
    def too_long(count: int) -> bool:
        return len(document(count).encode()) > LARGEST_COMMENT

    return least + bisect_left(range(least + 1, most), True, key=too_long) if too_long(most) else most


def _document(diff: Diff, networks: int, rows: int) -> str:
    blocks = [f"### {_code(diff.old)} → {_code(diff.new)}", *map(_prose, diff.notes[:rows])]
    blocks += _left_out(len(diff.notes) - rows, "note")
    shown = diff.shown
    for changes in shown[:networks]:
        blocks += [f"#### {_code(changes.title)}"] * (not diff.alone) + _network(changes, rows)
    return "\n\n".join(blocks + _left_out(len(shown) - networks, "network")) + "\n"


def _network(changes: Changes, rows: int) -> list[str]:
    headings, *totals = changes.totals_table(percent=True)
    blocks = [_prose(changes.summary), *map(_prose, changes.notes)]
    blocks += _table(headings, [[*map(_prose, row)] for row in totals[:rows]], len(totals), "row")
    blocks += map(_prose, changes.memory_notes[:rows])
    causes = changes.causes
    if len(causes) > rows:  # a bare rename says the least
        causes = sorted(causes, key=lambda cause: cause.kind == "renamed" and not cause.moves)
    cells = [[_code(cause.layer), cause.kind, _prose(cause.text)] for cause in causes[:rows]]
    blocks += _table(["Cause", "", "What"], cells, len(causes), "cause")
    lines = [(run, size, text) for run in changes.runs for size, text in (("all", run.shared), *run.by_size) if text]
    cells = [[_prose(run.label), size, _prose(text)] for run, size, text in lines[:rows]]
    blocks += _table(["Effect on", "Input", "What moved"], cells, len(lines), "effect")
    cells = [
        [f"{it.status} {_prose(it.severity)}", _code(it.code), _prose(changes.place(it)), _prose(it.message)]
        for it in changes.findings[:rows]
    ]
    blocks += _table(["Finding", "Code", "Where", "Message"], cells, len(changes.findings), "finding")
    cells = [[_code(gate.section), gate.kind, _prose(gate.text)] for gate in changes.gates[:rows]]
    return blocks + _table(["Expect and ignore", "", "What"], cells, len(changes.gates), "edit")


def _table(headings: Sequence[str], rows: list[list[str]], count: int, noun: str) -> list[str]:
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, ["---"] * len(headings), *rows))
    return ["\n".join(f"| {line} |" for line in lines), *_left_out(count - len(rows), noun)] if rows else []


def _left_out(count: int, noun: str) -> list[str]:
    return [f"*{plural(count, f'more {noun}')} left out {_HOW_TO_SEE_ALL}.*"] if count > 0 else []


def _cut(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… (cut short)")


def _code(text: str) -> str:
    """A code span, in which neither markup nor a link nor a mention acts."""
    text = _cut(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " * ("`" in text)
    return f"{fence}{gap}{text}{gap}{fence}"


def _prose(text: str) -> str:
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else _code(word) for word in _cut(text).split(" "))
