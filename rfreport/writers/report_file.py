"""One analysis as one report file."""

from pathlib import Path

from rfreport.analysis import Analysis, Study
from rfreport.errors import InputError, UnavailableError
from rfreport.files import recording_reads
from rfreport.writers.documents import MissingLibraryError, Style, report_document
from rfreport.writers.saving import save

_FORMS = {".pdf": "pdf", ".html": "html", ".htm": "html"}


def write_report(analysis: Analysis, path: Path, templates: Path | None, paper: str) -> None:
    form = _FORMS.get(path.suffix.lower())
    if form is None:
        raise InputError("a report's name ends in .pdf or .html; for a table, use `analysis.layers.to_csv`", path)
    if paper.lower() not in ("a4", "letter"):
        raise InputError(f"`paper` cannot be `{paper}`: give `a4` or `letter`")
    if templates and not templates.exists():
        raise InputError("there are no templates here; check the path", templates)
    with recording_reads() as inputs:
        try:
            content = report_document(Study(analysis.design, [analysis.size]), form, Style(templates, paper.lower()))
        except MissingLibraryError as error:
            raise UnavailableError(str(error)) from None
    save(path, content, inputs | analysis.files_read)
