"""Makes one report, or the index, as bytes. It runs in a worker process, and writes nothing."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rfreport.build import stamps
from rfreport.build.discover import INDEX_FILES
from rfreport.build.folder import CSV_TABLES, REPORT_FILES, Record
from rfreport.build.plan import Job, identity
from rfreport.errors import InputError
from rfreport.text import printable


@dataclass
class Made:
    name: str = ""
    files: dict[str, dict[str, bytes]] = field(default_factory=dict)  # by format, then by file name
    record: Record | None = None
    failure: InputError | None = None
    problems: list[str] = field(default_factory=list)  # why a format is missing
    hints: dict[str, str] = field(default_factory=dict)  # by format: it is there, but worth making again


def make_report(job: Job) -> Made:
    made = Made(job.name)
    try:
        _report(job, made)
    except InputError as error:
        return Made(job.name, failure=error if error.where else InputError(error.message, Path(job.source)))
    except Exception as error:  # a fault of ours in one report must not stop the others
        message = f"rfreport failed on this network ({type(error).__name__}: {error}); please report it, with the file"
        return Made(job.name, failure=InputError(message, Path(job.source)))
    return made


def _report(job: Job, made: Made) -> None:
    from rfreport.analysis import Study
    from rfreport.config.top_level import with_baseline
    from rfreport.readers.design import load
    from rfreport.writers.delimited import to_csv

    started = time.time_ns()
    study = Study(load(job.source))
    findings = [(analysis.trace.label, finding) for analysis in study.analyses for finding in analysis.review]
    if "csv" in job.forms:
        made.files["csv"] = {f"{name}.csv": to_csv(study.table(name)).encode() for name in CSV_TABLES}
    entry = None
    for form in (form for form in job.forms if form != "csv"):
        from rfreport.writers.documents import Style, index_entry, report_document

        entry = entry or index_entry(study)
        _render(made, form, REPORT_FILES[form][0], report_document, study, form, Style(job.templates, job.paper))
    read = with_baseline(study.design.config)
    # What a zoo builds depends on the library that is installed, so such a report is never taken as current.
    from_zoo = any(isinstance(source, str) for config in read for source in (config.model, config.baseline))
    files, names = [file for it in read for file in it.files], [name for it in read for name in it.references]
    made.record = Record(
        source=identity(job.source),
        program="",
        inputs=None if from_zoo else stamps.take(files, names, started),
        outputs={},
        summary=to_csv(study.table("summary")),
        entry=entry,
        errors=[
            printable(f"{it.where or job.source}: {it.code} at {size}: {it.message} {it.hint}".strip())
            for size, it in findings
            if it.severity == "error"
        ],
        warnings=sum(finding.severity == "warning" for _, finding in findings),
    )


def make_index(job: Job, entries: list[dict[str, Any]], failures: dict[str, str], link: str | None) -> Made:
    from rfreport.writers.documents import Style, index_document

    made, style = Made(), Style(job.templates, job.paper)
    try:
        for form in job.forms:
            _render(made, form, INDEX_FILES[form], index_document, entries, failures, form, style, link)
    except InputError as error:
        made.problems.append(str(error))
    return made


def _render(made: Made, form: str, file: str, render: Callable[..., bytes], *arguments: Any) -> None:
    from rfreport.writers.documents import MissingLibraryError, font_hints

    with font_hints() as hints:
        try:
            made.files[form] = {file: render(*arguments)}
        except MissingLibraryError as error:
            made.problems.append(str(error))
    if hints:
        made.hints[form] = hints[0]
