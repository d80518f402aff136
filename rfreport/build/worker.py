"""Makes one report, or the index, as bytes. It runs in a worker process, and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rfreport.build.digests import digest, digest_of, file_digest
from rfreport.build.discover import Source
from rfreport.errors import InputError, UnavailableError
from rfreport.files import CONFIG_SUFFIXES, recording_reads
from rfreport.output_names import TABLE_FILES, VARIANTS_FILE
from rfreport.references import CodeReference, size_of, trusting_code
from rfreport.text import printable

if TYPE_CHECKING:
    from rfreport.analysis import Study

EVERY_PAGE = "every page"


class ReportJob(NamedTuple):
    """The tables are always made: they cost little, and show whether the files that are there still hold."""

    name: str
    source: Source
    pages: tuple[str, ...] = ()  # the formats to render
    has_pages: bool = False  # the report or the index has or gets a page, whose content must then be known
    templates: Path | None = None
    paper: str = "a4"
    trust_code: bool = False
    workers: int = 1  # that a sweep may use; more only where this is a build's one job


class IndexContent(NamedTuple):
    entries: list[dict[str, Any]]
    failures: dict[str, str]
    link: str | None  # the page to link to in each report


class RenderedPage(NamedTuple):
    content: bytes
    assets: set[Path]
    hint: str | None  # why it is worth making again


@dataclass
class Made:
    name: str = ""
    failure: InputError | None = None
    tables: dict[str, bytes] = field(default_factory=dict)  # by file name
    summary: str = ""
    pages: dict[str, RenderedPage] = field(default_factory=dict)  # by format
    problems: dict[str, str] = field(default_factory=dict)  # why a page is missing, by format or `EVERY_PAGE`
    errors: list[str] = field(default_factory=list)
    warnings: int = 0
    entry: dict[str, Any] | None = None
    baseline: str | None = None  # its source, as a command line would give it from any folder
    inputs: set[Path] = field(default_factory=set)
    inputs_are_all: bool = True  # nothing but these files decides the report
    runs_python: bool = False  # then the libraries that are installed decide it too
    needs_consent: bool = False
    meaning: list[str] = field(default_factory=list)  # digests of the tables, and of the configs less their comments


def with_workers(jobs: list[ReportJob], count: int) -> list[ReportJob]:
    return [jobs[0]._replace(workers=count)] if len(jobs) == 1 else jobs


def make_report(job: ReportJob) -> Made:
    made = Made(job.name)
    try:
        with trusting_code(job.trust_code):
            _report(job, made)
    except Exception as error:  # a fault of ours in one report must not stop the others
        return Made(job.name, failure=_explained(error, job.source))
    return made


def _explained(error: Exception, source: Source) -> InputError:
    if isinstance(error, InputError):
        return error if error.where else type(error)(error.message, Path(source))
    message = f"rfreport failed on this network ({type(error).__name__}: {error}); please report it, with the file"
    return UnavailableError(message, Path(source))


def _report(job: ReportJob, made: Made) -> None:
    from rfreport.analysis import Study
    from rfreport.build.sweeping import share_out
    from rfreport.readers.design import load
    from rfreport.writers.delimited import to_csv

    with recording_reads() as made.inputs:
        study = Study(load(job.source, size_of(job.source)))
        share_out(study.design, job.source, job.workers)
        table_files = (VARIANTS_FILE, *TABLE_FILES) if study.design.config.sweep else TABLE_FILES
        made.tables = {file: to_csv(study.table(file.removesuffix(".csv"))).encode() for file in table_files}
        made.summary = to_csv(study.table("summary"))
        _count_findings(study, job, made)
        try:
            _prepare_pages(study, job, made)
        except Exception as error:  # the tables hold all the same
            made.problems[EVERY_PAGE] = str(_explained(error, job.source))
            made.inputs_are_all = False
            made.meaning = []
            return
    for form in job.pages:
        from rfreport.writers.documents import Style, report_document

        _render(made, form, job.source, report_document, study, form, Style(job.templates, job.paper))
    for analysis in study.analyses:
        analysis.trace.forget()


def _count_findings(study: "Study", job: ReportJob, made: Made) -> None:
    from rfreport.checks.finding import place_prefix

    for analysis in study.analyses:
        for finding in analysis.review:
            if finding.severity == "error":
                subject = f"{analysis.place_of(finding) or job.source}: {finding.code} at {analysis.trace.label}"
                message = finding.message.removeprefix(place_prefix(finding.where))
                made.errors.append(printable(f"{subject}: {message} {finding.hint}".strip()))
            made.warnings += finding.severity == "warning"


def _prepare_pages(study: "Study", job: ReportJob, made: Made) -> None:
    """Read the baseline, which only pages show, and work out what the pages and the index say."""
    from rfreport.config.top_level import with_baseline

    configs = with_baseline(study.design.config)
    models = [model for config in configs for model in (config.model, config.baseline)]
    made.runs_python = any(isinstance(model, str | CodeReference) for model in models)
    made.needs_consent = any(isinstance(model, CodeReference) and not model.is_typed for model in models)
    made.baseline = _as_argument(study.design.config.baseline)
    if not job.has_pages:
        return
    from rfreport.report.index import entry

    made.entry = entry(study)
    if job.pages or made.runs_python:
        _ = study.baseline  # so that all it reads is among the inputs
    files = {path.resolve() for path in made.inputs if path.suffix.lower() in CONFIG_SUFFIXES and path.is_file()}
    made.meaning = [*map(digest, made.tables.values()), digest_of(made.summary)]
    made.meaning += sorted(map(_meaning_of, files))


def _as_argument(source: Source | CodeReference | None) -> str | None:
    if isinstance(source, CodeReference):
        return f"{source.file.absolute() if source.file else source.target}:{source.name}"
    return str(source.absolute()) if isinstance(source, Path) else source


def _meaning_of(config: Path) -> str:
    from rfreport.config.source import load

    try:
        return digest_of(load(config))
    except InputError:  # a model's own YAML, which may have tags or several documents
        return file_digest(config) or ""


def make_index(content: IndexContent, form: str, templates: Path | None, paper: str) -> Made:
    from rfreport.writers.documents import Style, index_document

    made, style = Made(), Style(templates, paper)
    _render(made, form, "index", index_document, content.entries, content.failures, form, style, content.link)
    return made


def _render(made: Made, form: str, source: Source, render: Callable[..., bytes], *arguments: Any) -> None:
    """A page that fails costs no other file."""
    from rfreport.writers.documents import MissingLibraryError, font_hints

    try:
        with font_hints() as hints, recording_reads() as assets:
            content = render(*arguments)
    except MissingLibraryError as error:
        made.problems[form] = str(error)
    except Exception as error:
        made.problems[form] = str(_explained(error, source))
    else:
        made.pages[form] = RenderedPage(content, assets, hints[0] if hints else None)
