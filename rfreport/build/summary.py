"""summary.csv, which all the reports share. A report that a build leaves out keeps the rows that it has there."""

import csv
import io
import re
from typing import NamedTuple

from rfreport.build.folder import OutputFolder
from rfreport.output_names import SUMMARY
from rfreport.text import unguarded

_CONFLICT_MARKER = re.compile(r"([<=>|])\1{6}")
SummaryRows = list[dict[str, str]]


class SummaryFile(NamedTuple):
    columns: list[str]
    rows: dict[str, SummaryRows]  # by network
    is_clean: bool = True  # no line had to be passed over

    def text(self) -> bytes:
        text = io.StringIO()
        writer = csv.DictWriter(text, self.columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for name in sorted(self.rows, key=lambda name: (name.casefold(), name)):
            writer.writerows(self.rows[name])
        return text.getvalue().encode()


def parse_summary(text: str) -> SummaryFile:
    """Both sides of a merge are taken, whether git joined them or marked a conflict. Each side may have a heading."""
    columns: list[str] = []
    rows: dict[str, SummaryRows] = {}
    is_clean = True
    lines: set[tuple[str, ...]] = set()
    for cells in csv.reader(io.StringIO(text)):
        if cells[:3] == ["network", "input", "output"]:
            is_clean = is_clean and not columns
            columns = cells
        elif len(cells) < 3 or _CONFLICT_MARKER.match(cells[0]) or tuple(cells) in lines:
            is_clean = False
        else:
            lines.add(tuple(cells))
            is_clean = is_clean and len(cells) == len(columns)
            rows.setdefault(unguarded(cells[0]), []).append(dict(zip(columns, cells)))
    return SummaryFile(columns, rows, is_clean)


def stored_summary(folder: OutputFolder) -> SummaryFile:
    if not folder.has("", SUMMARY):
        return SummaryFile([], {})
    try:
        return parse_summary((folder.path / SUMMARY).read_text(encoding="utf-8-sig", errors="replace"))
    except csv.Error:
        return SummaryFile([], {}, is_clean=False)


def compose_summary(fresh: list[str], stored: SummaryFile, kept: list[str]) -> SummaryFile:
    """From some networks' own summaries, and the stored rows of those that are `kept`."""
    columns = stored.columns
    rows = {name: stored.rows[name] for name in kept if name in stored.rows}
    for own in map(parse_summary, fresh):
        columns = own.columns
        rows |= own.rows
    return SummaryFile(columns, rows)
