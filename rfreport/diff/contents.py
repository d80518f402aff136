"""A line for each network of a folder's diff, by which a reader finds the ones that matter."""

from math import inf
from typing import NamedTuple

from rfreport.diff.changes import TOTALS, Changes, Diff, Total
from rfreport.text import plural

CONTENTS_HEADS = ("Network", "What", "Field", "Parameters", "MACs")
CONTENTS_NOTE = "Figures are at each network's first input size, and of the head with the largest field."
_FIGURES = [TOTALS.index(figure) for figure in ("rf", "params", "macs")]


class ContentsLine(NamedTuple):
    """The cells under `CONTENTS_HEADS`."""

    network: str
    what: str
    field: str = ""
    params: str = ""
    macs: str = ""


def contents(diff: Diff) -> list[ContentsLine]:
    """Those of `diff.shown` in their order, then the removed networks. None where there is only one to list."""
    lines = [ContentsLine(it.new, _what(it), *_figures(it)) for it in diff.shown]
    lines += [ContentsLine(name, "removed") for name in diff.removed]
    return lines if len(lines) > 1 else []


def _what(changes: Changes) -> str:
    status = "added" if changes.is_new else "changed" if changes.changed else "compared in part"
    new = [finding.severity for finding in changes.findings if finding.alarming]
    alarms = [plural(new.count(severity), f"new {severity}") for severity in ("error", "warning") if severity in new]
    return ", ".join([f"renamed from {changes.old}" if changes.was_moved else status, *alarms])


def _figures(changes: Changes) -> list[str]:
    totals = [total for total in changes.totals if total.only != "before"]
    if not totals:
        return []
    main = max((total for total in totals if total.size == totals[0].size), key=_largest_field)
    cells = main.cells(percent=True)
    field, *costs = (cells[index] for index in _FIGURES)
    # A cost's growth stands for what it was before.
    return [field, *(cost.rpartition("→ ")[2] if cost.endswith("%)") else cost for cost in costs)]


def _largest_field(total: Total) -> float:
    """One that is not known may be the largest."""
    return float(max(inf if axis is None else axis for axis in total.moves[_FIGURES[0]].after or (None,)))
