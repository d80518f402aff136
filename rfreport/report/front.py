"""What goes on page one, so that it never runs over."""

from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

from rfreport.diff.changes import Changes
from rfreport.diff.edits import Edit
from rfreport.report.conventions import Verdict
from rfreport.report.drawing import PAGE_WIDTH
from rfreport.report.figures import brief, few, shortened
from rfreport.report.headlines import Headline, Remark
from rfreport.report.listing import cells_wide

# In points. Lines are counted for DejaVu Sans, the widest font that a report may get, on Letter, the shorter page.
_PAGE, _FIXED, _LINE, _ROW, _HEADING = 700, 210, 12, 11, 28
_LOWEST_CHART, _HIGHEST_CHART = 90, 230
_MOST_ERRORS, _MOST_HEADLINES, _MOST_CAUSES, _MOST_VERDICTS, _MOST_REMARKS = 3, 9, 4, 3, 4
_ERRORS_HEIGHT = 150  # further errors wait for the list of findings
_TILE_FONTS = (2.2, 1.8, 1.55, 1.3, 1.1, 0.9, 0.7)  # in rem
_TILE_DIGIT, _TILE_GAP, _NARROWEST_TILE = 5.9, 8, 72  # a bold digit at 1 rem


class Front(NamedTuple):
    errors: list[Remark]  # which come before all else
    headlines: list[Headline]
    causes: list[Edit]
    verdicts: list[Verdict]
    remarks: list[Remark]  # the other findings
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
    room -= _ROW * len(headlines) + _LINE * sum(_lines(it) for it in obstacles(headlines))
    all_errors = [it for it in remarks if it.finding.severity == "error"]
    all_errors.sort(key=lambda it: it.finding.code == "expectation")  # a misfit may well be why one is not met
    errors, remarks = _first_errors(all_errors), remarks[len(all_errors) :]
    room -= sum(_remark_height(it, hint=True) for it in errors) + _HEADING * bool(errors)
    verdicts = sorted(verdicts, key=lambda verdict: lead.size not in verdict.sizes)
    room -= _HEADING + _verdict_height(verdicts[0]) if verdicts else 0
    causes = changes.edits[:_MOST_CAUSES] if changes else []
    if changes:
        room -= _HEADING + _LINE * (2 + sum(_lines(shortened(it.text, 120), 60) for it in causes))

    in_full = sum(_remark_height(it, hint=True) for it in remarks)
    complete = _HEADING * bool(remarks) + in_full <= room and len(remarks) <= _MOST_REMARKS + 1
    complete = complete and errors == all_errors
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
    return Front(errors, headlines, causes, [*verdicts[:1], *more], shown, complete, height)


class Tile(NamedTuple):
    """One of the large figures."""

    figure: str  # as a diff names it
    label: str
    value: str
    note: str


class TileLayout(NamedTuple):
    font_size: float  # in rem
    widths: list[float]  # in points; none where equal ones will do


def tile_layout(tiles: Sequence[Tile]) -> TileLayout:
    """The largest font in which the headline figures stand on one line of a PDF."""
    for font_size in _TILE_FONTS:
        needed = [max(_TILE_DIGIT * font_size * len(it.value) + _TILE_GAP, _NARROWEST_TILE) for it in tiles]
        if sum(needed) < PAGE_WIDTH:
            break
    if max(needed) * len(tiles) <= PAGE_WIDTH:
        return TileLayout(font_size, [])
    return TileLayout(font_size, [int(width * PAGE_WIDTH / sum(needed)) for width in needed])


def obstacles(headlines: Sequence[Headline]) -> list[str]:
    """Why figures are missing: the first few causes, each, with the sizes that it stops."""
    stopped: dict[str, dict[str, None]] = {}
    for it in headlines:
        if it.obstacle:
            stopped.setdefault(it.obstacle, {})[it.size] = None
    return [
        f"At {few(list(sizes))}, {brief(obstacle)}, so what depends on it is left empty."
        for obstacle, sizes in list(stopped.items())[:_MOST_ERRORS]
    ]


def _first_errors(errors: list[Remark]) -> list[Remark]:
    """At least one."""
    shown = errors if len(errors) <= _MOST_ERRORS else _one_of_each(errors)[:_MOST_ERRORS]
    while shown[1:] and sum(_remark_height(it, hint=True) for it in shown) > _ERRORS_HEIGHT:
        shown = shown[:-1]
    return shown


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
    return 3 + _LINE * _lines(f"At {few(verdict.sizes)}, the usual TensorFlow port {brief(verdict.sentence)}")


def _remark_height(remark: Remark, hint: bool) -> int:
    finding = remark.finding
    advice = " ".join(f"{few(sizes)}: {text}" for text, sizes in remark.first_hints) if hint else ""
    heading = _lines(f"{finding.code} {brief(finding.layer)} {few(remark.sizes)}", 90)
    return 4 + _LINE * (heading + _lines(brief(f"{finding.message} {advice}")))
