"""findings.csv."""

from collections.abc import Iterable

from rfreport.checks.finding import Finding
from rfreport.tables import cells
from rfreport.tables.table import Column, Table

COLUMNS = (
    cells.INPUT,
    Column("code", "text", "The kind of finding"),
    Column("severity", "text", "`error`, `warning`, `note` or `ignored`"),
    cells.LAYER,
    Column("message", "text", "What was found, with its figures"),
    Column("hint", "text", "A fix; for an ignored finding, the config's reason"),
)


def findings_table(size: str, findings: Iterable[Finding]) -> Table:
    return Table(COLUMNS, [(size, it.code, it.severity, it.layer, it.message, it.advice) for it in findings])
