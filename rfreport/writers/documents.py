"""Reports, the index, diffs and comparisons, as HTML or PDF."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rfreport.writers.pdf import FontWarning, MissingLibraryError, font_hints, to_pdf

if TYPE_CHECKING:
    from rfreport.analysis import Study
    from rfreport.comparison import Lineup
    from rfreport.diff.changes import Diff
    from rfreport.report.network import Report

__all__ = [
    "FontWarning",
    "MissingLibraryError",
    "Style",
    "comparison_document",
    "diff_document",
    "font_hints",
    "index_document",
    "report_document",
]


@dataclass(frozen=True)
class Style:
    templates: Path | None = None  # a folder whose files replace the shipped ones, or one stylesheet to add
    paper: str = "a4"  # or "letter"


def report_document(study: "Study", form: str, style: Style) -> bytes:
    return _document("report.html.j2", form, style, report=_report(study))


def index_document(
    entries: Sequence[dict[str, Any]], failures: dict[str, str], form: str, style: Style, link: str | None
) -> bytes:
    """`link` is the file to link to in each network's folder."""
    from rfreport.report.index import IndexPage

    return _document("index.html.j2", form, style, index=IndexPage(entries, failures), link=link)


def diff_document(diff: "Diff", form: str, style: Style, links: Mapping[str, Mapping[str, str]] = {}) -> bytes:
    """`links` has the addresses of each network's reports, by its new name and then by `before` or `after`."""
    from rfreport.diff.contents import CONTENTS_HEADS, CONTENTS_NOTE, contents

    overview = {"heads": CONTENTS_HEADS, "lines": contents(diff), "note": CONTENTS_NOTE}
    return _document("diff.html.j2", form, style, diff=diff, contents=overview, links=links)


def comparison_document(comparison: "Lineup", form: str, style: Style, links: Mapping[str, str] = {}) -> bytes:
    """`links` has the addresses of the networks' reports, by name."""
    from rfreport.report.comparison import ComparisonPage

    return _document("compare.html.j2", form, style, page=ComparisonPage(comparison, style.paper), links=links)


@lru_cache(maxsize=1)  # the second form of a study reuses what the first worked out
def _report(study: "Study") -> "Report":
    from rfreport.report.network import Report

    return Report(study)


def _document(template: str, form: str, style: Style, **content: object) -> bytes:
    from rfreport.writers import assets
    from rfreport.writers.html import Templates

    templates = Templates(style.templates)
    sheet, folder = templates.stylesheet(form, style.paper), templates.folder

    def page(**more: object) -> str:
        text = templates.render(template, pdf=form == "pdf", paper=style.paper, **content, **more)
        return assets.embedded(text, folder) if folder else text

    if form == "html":
        return page(stylesheet=sheet).encode()
    if folder:
        assets.embedded_in_css(sheet, folder)  # for its errors; WeasyPrint reads the files faster than their URLs
    return to_pdf(page, sheet, folder)
