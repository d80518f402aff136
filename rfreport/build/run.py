"""One build: make what is out of date, remove what is stale, and bring the index into line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from rfreport.build.discover import INDEX_FILES
from rfreport.build.folder import REPORT_FILES, Folder, Output, Record
from rfreport.build.index import Index, compose
from rfreport.build.plan import Job, Plan, Request
from rfreport.build.worker import Made, make_index, make_report
from rfreport.errors import InputError

if TYPE_CHECKING:
    from rfreport.build.pool import Runner

Progress = Callable[[Iterable[Made], int], Iterator[Made]]


@dataclass
class Outcome:
    records: dict[str, Record] = field(default_factory=dict)  # of the networks asked for
    failures: dict[str, InputError] = field(default_factory=dict)
    built: int = 0
    removed: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)  # only from `check`
    problems: set[str] = field(default_factory=set)
    hints: set[str] = field(default_factory=set)


def build(request: Request, progress: Progress, on_wait: Callable[[], None]) -> Outcome:
    folder = Folder(request.output)
    idle = _Build(request, folder)
    if not (idle.plan.jobs or request.refused or idle.plan.deleted or idle.stale_index_forms()):
        return idle.outcome()
    from rfreport.build.pool import workers

    with folder.locked(on_wait):
        run = _Build(request, folder)  # planned again: another build may have run meanwhile
        try:
            with workers(min(request.jobs, len(run.plan.jobs))) as runner:
                run.make_reports(runner, progress)
                run.make_index(runner)
        finally:
            folder.save(run.plan.manifest)
    return run.outcome()


def check(request: Request, progress: Progress) -> Outcome:
    """Compare the CSVs in the output folder with fresh ones, and write nothing."""
    from rfreport.build.pool import workers

    plan = Plan(request._replace(forms=("csv",), force=True), Folder(request.output))
    orphans = [name for name in plan.deleted if (request.output / name / "layers.csv").exists()]
    outcome = Outcome(failures=dict(request.refused), stale=orphans)

    def compare(name: str, fresh: bytes) -> None:
        path = request.output / name
        # git may have given the file Windows line ends.
        if not path.is_file() or path.read_bytes().replace(b"\r\n", b"\n") != fresh:
            outcome.stale.append(name)

    with workers(min(request.jobs, len(plan.jobs))) as runner:
        for made in progress(runner(partial(make_report, job) for job in plan.jobs), len(plan.jobs)):
            if made.failure:
                outcome.failures[made.name] = made.failure
            elif made.record:
                outcome.records[made.name] = made.record
                for file, content in made.files["csv"].items():
                    compare(f"{made.name}/{file}", content)
    if not outcome.failures:
        compare(INDEX_FILES["csv"], compose(plan.current | outcome.records, {}, plan).summary.encode())
    outcome.stale.sort()
    return outcome


class _Build:
    def __init__(self, request: Request, folder: Folder) -> None:
        self.request = request
        self.folder = folder
        self.plan = Plan(request, folder)
        self.result = Outcome(failures=dict(request.refused), removed=sorted(self.plan.deleted))

    def outcome(self) -> Outcome:
        self.result.records = {name: it for name, it in self.plan.current.items() if name in self.request.sources}
        return self.result

    def make_reports(self, runner: "Runner", progress: Progress) -> None:
        plan = self.plan
        for name in (*plan.deleted, *self.request.refused):
            self._forget(name)
        for made in progress(runner(partial(make_report, job) for job in plan.jobs), len(plan.jobs)):
            if made.failure:
                self.result.failures[made.name] = made.failure
                self._forget(made.name)
            elif made.record:
                self._store(made, made.record)
                self.result.built += 1

    def _forget(self, name: str) -> None:
        self._remove(name, REPORT_FILES)
        self.plan.manifest["reports"].pop(name, None)
        self.plan.current.pop(name, None)

    def _remove(self, name: str, forms: Iterable[str]) -> None:
        if name in self.plan.manifest["reports"] or name in self.plan.listed:  # else the folder is not ours
            self.folder.remove(name, forms)

    def _store(self, made: Made, record: Record) -> None:
        earlier = self.plan.current.get(made.name)
        record["program"] = self.plan.program
        record["entry"] = record["entry"] or (earlier["entry"] if earlier else None)
        record["outputs"] = (earlier["outputs"] if earlier else {}) | self._write(made, {})
        self._remove(made.name, REPORT_FILES.keys() - record["outputs"].keys())
        self.plan.manifest["reports"][made.name] = self.plan.current[made.name] = record

    def _write(self, made: Made, contents: dict[str, str]) -> dict[str, Output]:
        self.result.problems.update(made.problems)
        self.result.hints.update(made.hints.values())
        digests = self.folder.write(
            made.name, {name: it for files in made.files.values() for name, it in files.items()}
        )
        return {
            form: Output(
                content=contents.get(form, ""),
                style="" if form in made.hints else self.plan.styles[form],
                files={name: digests[name] for name in files},
            )
            for form, files in made.files.items()
        }

    def _index(self) -> tuple[Index, dict[str, str]]:
        index = compose(self.plan.current, self.result.failures, self.plan)
        return index, {form: index.content_stamp(form, self.plan.program) for form in INDEX_FILES}

    def stale_index_forms(self, contents: dict[str, str] | None = None) -> list[str]:
        contents, outputs = contents or self._index()[1], self.plan.manifest["index"]
        kept = {form: it for form, it in outputs.items() if it["content"] == contents[form] and not self.request.force}
        return [it for it in self.request.forms if not self.folder.holds("", kept.get(it), self.plan.styles[it])]

    def make_index(self, runner: "Runner") -> None:
        (index, contents), outputs = self._index(), self.plan.manifest["index"]
        forms, made = self.stale_index_forms(contents), Made()
        if documents := tuple(form for form in forms if form != "csv"):
            job = Job("", "", documents, self.request.templates, self.request.paper)
            made = next(runner([partial(make_index, job, index.entries, index.failures, index.link)]))
        outdated = {form for form, output in outputs.items() if output["content"] != contents[form]}
        if self.plan.listed and "csv" not in outputs:
            outdated.add("csv")
        if index.summary and "csv" in {*forms, *outdated}:
            made.files["csv"] = {INDEX_FILES["csv"]: index.summary.encode()}
        outputs |= self._write(made, contents)
        for form in outdated - made.files.keys():
            (self.folder.path / INDEX_FILES[form]).unlink(missing_ok=True)
            outputs.pop(form, None)
