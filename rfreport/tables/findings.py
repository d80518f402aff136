"""findings.csv: one row for each input size and finding."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from rfreport.checks.finding import Finding
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate

if TYPE_CHECKING:
    import pandas as pd


class FindingRow(NamedTuple):
    input: str
    finding: Finding


COLUMNS: tuple[Column[FindingRow], ...] = (
    Column("input", "text", "The input size", attrgetter("input")),
    Column("code", "text", "The kind of finding; see [Findings](findings.md)", attrgetter("finding.code")),
    Column("severity", "text", "`error`, `warning`, `note` or `ignored`", attrgetter("finding.severity")),
    Column("layer", "text", "The layer's name, or empty for the whole network", attrgetter("finding.layer")),
    Column("message", "text", "What was found, with its figures", attrgetter("finding.message")),
    Column("hint", "text", "How to fix it. For an ignored finding, the config's reason", attrgetter("finding.advice")),
)


def findings_table(by_size: Mapping[str, Iterable[Finding]]) -> "pd.DataFrame":
    rows = [FindingRow(size, finding) for size, findings in by_size.items() for finding in findings]
    return tabulate(COLUMNS, rows, dims=1)
