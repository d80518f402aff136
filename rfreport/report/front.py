"""What goes on page one, so that it never runs over."""

from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

from rfreport.diff.changes import Changes
from rfreport.diff.edits import Cause
from rfreport.report.conventions import Verdict
from rfreport.report.figures import shortened
from rfreport.report.headlines import Headline, Remark
from rfreport.report.listing import cells_wide

# In points. Lines are counted for DejaVu Sans, the widest font that a report may get, on Letter, the shorter page.
_PAGE, _FIXED, _LINE, _ROW, _HEADING = 700, 210, 12, 16, 28
_LOWEST_CHART, _HIGHEST_CHART = 90, 230
_MOST_HEADLINES, _MOST_CAUSES, _MOST_VERDICTS, _MOST_REMARKS = 9, 4, 3, 4


class Front(NamedTuple):
    headlines: list[Headline]
    causes: list[Cause]
    verdicts: list[Verdict]
    remarks: list[Remark]
    complete: bool  # every finding is here with its hint, so they need no section of their own
    chart_height: int


def plan(
    words: tuple[str, str],
    lead: Headline,
    headlines: list[Headline],
    changes: Changes | None,
    verdicts: Sequence[Verdict],
    remarks: list[Remark],
) -> Front:
    """`words` are the title and the description, and `lead` the head and size that get the large figures."""
    if len(headlines) > _MOST_HEADLINES:
        first = sorted(headlines, key=lambda it: (it != lead, it.label != lead.label, it.size != lead.size))
        headlines = [it for it in headlines if it in first[:_MOST_HEADLINES]]
    room = _PAGE - _FIXED - _LOWEST_CHART - 25 * _lines(words[0], 36) - 13 * _lines(words[1], 100)
    room -= sum(_ROW + _LINE * bool(it.obstacle) for it in headlines)
    verdicts = sorted(verdicts, key=lambda verdict: lead.size not in verdict.sizes)
    room -= _HEADING + _verdict_height(verdicts[0]) if verdicts else 0
    causes = changes.causes[:_MOST_CAUSES] if changes else []
    if changes:
        room -= _HEADING + _LINE * (2 + sum(_lines(f"{it.layer} {shortened(it.text, 120)}", 90) for it in causes))

    in_full = sum(_remark_height(it, hint=True) for it in remarks)
    complete = _HEADING + in_full <= room and len(remarks) <= _MOST_REMARKS + 1
    shown = remarks if complete else []
    room -= _HEADING * bool(remarks) + in_full * complete
    for remark in () if complete else _one_of_each(remarks)[:_MOST_REMARKS]:
        if (height := _remark_height(remark, hint=False)) > room:
            break
        shown.append(remark)
        room -= height
    more = []
    for verdict in verdicts[1:_MOST_VERDICTS]:
        if (height := _verdict_height(verdict)) > room:
            break
        more.append(verdict)
        room -= height
    height = min(_LOWEST_CHART + max(room, 0), _HIGHEST_CHART)
    return Front(headlines, causes, [*verdicts[:1], *more], shown, complete, height)


def _one_of_each(remarks: list[Remark]) -> list[Remark]:
    """One cause at several sizes is worth one place."""
    first: dict[tuple[str, str], Remark] = {}
    for remark in remarks:
        first.setdefault((remark.finding.code, remark.finding.layer), remark)
    return list(first.values())


def _lines(text: str, width: int = 106) -> int:
    """Long names move to a line of their own, and wide characters take more room."""
    return len(wrap(text, width * len(text) // cells_wide(text))) if text else 0


def _verdict_height(verdict: Verdict) -> int:
    return 3 + _LINE * _lines(f"At {', '.join(verdict.sizes)}, the usual TensorFlow port {verdict.sentence}")


def _remark_height(remark: Remark, hint: bool) -> int:
    finding = remark.finding
    advice = " ".join(f"{', '.join(sizes)}: {text}" for text, sizes in remark.hints.items()) if hint else ""
    heading = _lines(f"{finding.code} {finding.layer} {', '.join(remark.sizes)}", 90)
    return 4 + _LINE * (heading + _lines(f"{finding.message} {advice}"))
