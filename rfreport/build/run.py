"""One build: make what is out of date, remove what is shown to be wrong, and bring the index into line."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rfreport.build.cache import BuildCache, CachedFile, CachedReport, encode_cache, typed_options
from rfreport.build.digests import digest, digest_of, file_digest
from rfreport.build.folder import OutputFolder, not_ours
from rfreport.build.index import IndexPlan
from rfreport.build.links import ReportLinks
from rfreport.build.marks import PageMark, mark_of, marked, page_mark
from rfreport.build.plan import BuildPlan
from rfreport.build.request import BuildRequest, BuildResult
from rfreport.build.sources import shown
from rfreport.build.worker import EVERY_PAGE, Made, make_index, make_report, with_workers
from rfreport.errors import InputError, UnavailableError
from rfreport.files import CONFIG_SUFFIXES
from rfreport.output_names import INDEX_PAGES, REPORT_PAGES, SOURCE_FILE, SUMMARY, TABLE_FILES, VARIANTS_FILE
from rfreport.text import joined

if TYPE_CHECKING:
    from rfreport.build.pool import Runner

Progress = Callable[[Iterable[Made], int], Iterator[Made]]
Say = Callable[[str], None]
# The source file goes last, so that a removal that is cut short is finished by the next build.
_REPORT_FILES = (*REPORT_PAGES.values(), VARIANTS_FILE, *TABLE_FILES, SOURCE_FILE)


def build(request: BuildRequest, progress: Progress, say: Say) -> BuildResult:
    """`say` is told of each removal as it happens, so that an interrupted build has named them all."""
    folder = OutputFolder(request.output)
    run = _BuildRun(BuildPlan(request, folder), say)
    if not (run.plan.jobs or run.plan.ownership.gone) and run.index_plan().is_idle and run.links().are_right:
        return run.finished()
    from rfreport.build.pool import workers

    with folder.locked(lambda: say(f"Waiting for another build in {request.output} to finish.")) as waited:
        if waited or folder.read_cache() != run.plan.cache_as_read:  # another build has run since the plan was made
            run = _BuildRun(BuildPlan(request, folder), say)
        try:
            with workers(min(request.jobs, len(run.plan.jobs))) as runner:
                run.make_reports(runner, progress)
                run.make_index(runner)
            run.links().correct()
        finally:
            cache = BuildCache(reports=run.plan.current, index=run.plan.cache["index"])
            folder.write_cache(encode_cache(cache, folder.path, run.plan.program))
    return run.finished()


class _BuildRun:
    def __init__(self, plan: BuildPlan, say: Say) -> None:
        self.plan = plan
        self._folder = plan.folder
        self._ownership = plan.ownership
        self._say = say
        self._result = BuildResult(failures=dict(plan.ownership.refused))
        self._kept = set(plan.ownership.reports)

    def finished(self) -> BuildResult:
        result, current = self._result, self.plan.current
        named = {name: current[name] for name in self._ownership.granted if name in current}
        result.up_to_date = len(named) - result.built
        result.errors = {name: report["errors"] for name, report in named.items()}
        result.warnings = sum(report["warnings"] for report in named.values())
        result.problems |= self.plan.problems
        result.unverified = sorted(self._kept - current.keys())
        result.untraced = self._ownership.untraced()
        return result

    def make_reports(self, runner: "Runner", progress: Progress) -> None:
        for name, reason in self._ownership.gone.items():
            self._remove_report(name, reason)
        jobs = with_workers(self.plan.jobs, self.plan.request.jobs)
        for made in progress(runner(partial(make_report, job) for job in jobs), len(jobs)):
            if made.failure:
                self._fail(made.name, made.failure)
            else:
                self._store(made)

    def _fail(self, name: str, error: InputError) -> None:
        """A fault in a source shows its own report to be wrong, and no other."""
        self._result.failures[name] = error
        self.plan.current.pop(name, None)
        if self._ownership.made_its_report(name) and not isinstance(error, UnavailableError):
            self._remove_report(name, f"{shown(self._ownership.granted[name])} no longer describes a network")

    def _remove_report(self, name: str, reason: str) -> None:
        self._kept.discard(name)
        self.plan.current.pop(name, None)
        self._keep_edits(name, _REPORT_FILES)
        removed = self._folder.remove(name, _REPORT_FILES)
        if set(removed) & {*TABLE_FILES, SOURCE_FILE}:
            self._say(f"removed the report of {name}: {reason}")
        elif removed:
            self._say(f"removed {joined([str(self._folder.path / name / file) for file in removed])}: {reason}")

    def _remove_file(self, name: str, file: str, reason: str) -> None:
        self._keep_edits(name, [file])
        if self._folder.remove(name, (file,)):
            self._say(f"removed {self._folder.path / name / file}: {reason}")

    def _keep_edits(self, name: str, files: Iterable[str]) -> None:
        """Before files are replaced or removed."""
        for file in files:
            if copy := self._folder.keep_edits(name, file):
                self._say(f"kept your edits to {self._folder.path / name / file} as {copy.name}")

    def _store(self, made: Made) -> None:
        name, source = made.name, self._ownership.granted[made.name]
        earlier = self.plan.current.pop(name, None)
        mark = page_mark(name, self._stamp(made))
        contents: dict[str, bytes] = {}
        if not self._ownership.is_recorded(name):
            contents[SOURCE_FILE] = self._ownership.tree.record(name, source)
        files = dict(earlier["files"]) if earlier else {}
        for file, table in made.tables.items():
            # Tables are committed, so those that are there are brought up to date whatever the formats.
            if "csv" in self.plan.request.forms or self._folder.has(name, file):
                contents[file] = table
                files[file] = CachedFile(digest=digest(table), style="", assets=None)
        if VARIANTS_FILE not in made.tables:
            self._remove_file(name, VARIANTS_FILE, "there is no `sweep` any more")
            files.pop(VARIANTS_FILE, None)
        self._add_pages(made, REPORT_PAGES, mark, contents, files)
        for page in REPORT_PAGES.values():
            if page not in contents and page not in files:
                self._judge_page(made, page, mark, files)
        self._write(name, contents, files)
        self._kept.add(name)
        self._result.built += 1
        self.plan.current[name] = CachedReport(
            source=str(source.absolute() if isinstance(source, Path) else source),
            inputs=self.plan.hasher.as_read(made.inputs) if made.inputs_are_all else None,
            environment=self.plan.environment if made.runs_python else None,
            options=typed_options(source),
            needs_consent=made.needs_consent,
            files=files,
            tables=list(made.tables),
            summary=made.summary,
            entry=made.entry or (earlier["entry"] if earlier else None),
            baseline=made.baseline,
            links=None,
            errors=made.errors,
            warnings=made.warnings,
        )

    def _stamp(self, made: Made) -> str:
        """What a report's pages show: the same in any copy of the project, and whatever their style."""
        models = [str(path) for path in made.inputs if path.suffix.lower() not in CONFIG_SUFFIXES]
        return digest_of([made.meaning, sorted(set(filter(None, map(self.plan.hasher.digest, models))))])

    def _judge_page(self, made: Made, page: str, mark: PageMark, files: dict[str, CachedFile]) -> None:
        """A page that this build has not made stays if it shows what a new one would."""
        path = self._folder.path / made.name / page
        if not path.is_file():
            return
        if mark_of(path) == mark:
            files[page] = CachedFile(digest=file_digest(path) or "", style="", assets=None)
        elif mark_of(path) and made.meaning:
            self._remove_file(made.name, page, "it shows an earlier version of the network")
        elif not all(self._folder.holds(made.name, file, table) for file, table in made.tables.items()):
            self._remove_file(made.name, page, "the tables have changed, and it could not be made again")

    def _add_pages(
        self,
        made: Made,
        names: dict[str, str],
        mark: PageMark,
        contents: dict[str, bytes],
        files: dict[str, CachedFile],
    ) -> None:
        for form, problem in made.problems.items():
            if form in self.plan.request.forms or form == EVERY_PAGE:
                self._result.problems.add(problem)
        for form, page in made.pages.items():
            content = contents[names[form]] = marked(page.content, form, mark)
            style = self.plan.style
            if page.hint:
                self._result.hints.add(page.hint)
                style = ""
            assets = self.plan.hasher.as_read(page.assets)
            files[names[form]] = CachedFile(digest=digest(content), style=style, assets=assets)

    def _write(self, name: str, contents: dict[str, bytes], files: dict[str, CachedFile]) -> None:
        self._keep_edits(name, contents)
        for file in self._folder.write(name, contents):
            self._result.problems.add(str(not_ours(self._folder.path / name / file)))
            files.pop(file, None)

    def links(self) -> ReportLinks:
        return ReportLinks(self.plan, self._kept)

    def index_plan(self) -> IndexPlan:
        return IndexPlan(self.plan, self._kept, self._result.failures)

    def make_index(self, runner: "Runner") -> None:
        index, request, files = self.index_plan(), self.plan.request, self.plan.cache["index"]
        contents: dict[str, bytes] = {}
        if index.summary is not None:
            contents[SUMMARY] = index.summary
        # Each form is a task of its own, since the other workers are idle by now.
        tasks = [partial(make_index, index.content, form, request.templates, request.paper) for form in index.pages]
        for made in runner(tasks):
            self._add_pages(made, INDEX_PAGES, index.mark, contents, files)
        self._write("", contents, files)
        self._folder.add_merge_rule()
        for file, reason in index.outdated.items():
            if file not in contents:
                self._remove_file("", file, reason)
