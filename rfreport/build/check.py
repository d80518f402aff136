"""`build --check`: the CSVs that are there against fresh ones. It writes nothing, and trusts no cache."""

from functools import partial

from rfreport.build.folder import OutputFolder
from rfreport.build.ownership import Ownership
from rfreport.build.pool import workers
from rfreport.build.request import BuildRequest, BuildResult
from rfreport.build.run import Progress
from rfreport.build.summary import compose_summary, stored_summary
from rfreport.build.worker import ReportJob, make_report, with_workers
from rfreport.output_names import SUMMARY, TABLE_FILES, VARIANTS_FILE
from rfreport.references import is_code_trusted


def check(request: BuildRequest, progress: Progress) -> BuildResult:
    folder = OutputFolder(request.output)
    stored = stored_summary(folder)
    ownership = Ownership(request, folder, set(stored.rows))
    result = BuildResult(failures=dict(ownership.refused))
    result.stale = [name for name in ownership.gone if any(folder.has(name, file) for file in TABLE_FILES)]
    result.untraced = ownership.untraced()
    result.stale += result.untraced
    jobs = [ReportJob(name, source, trust_code=is_code_trusted()) for name, source in ownership.granted.items()]
    jobs = with_workers(jobs, request.jobs)
    summaries = []
    with workers(min(request.jobs, len(jobs))) as runner:
        for made in progress(runner(partial(make_report, job) for job in jobs), len(jobs)):
            name = made.name
            if made.failure:
                result.failures[name] = made.failure
                continue
            result.stale += [f"{name}/{file}" for file, it in made.tables.items() if not folder.holds(name, file, it)]
            if VARIANTS_FILE not in made.tables and folder.has(name, VARIANTS_FILE):
                result.stale.append(f"{name}/{VARIANTS_FILE}")
            result.problems.update(made.problems.values())
            result.errors[name] = made.errors
            result.warnings += made.warnings
            summaries.append(made.summary)
    result.unverified = sorted({*ownership.left_out, *(result.failures.keys() & ownership.reports.keys())})
    # The order of the networks does not count, since a merge may change it.
    fresh = compose_summary(summaries, stored, result.unverified)
    if fresh.rows and fresh != stored:
        result.stale.append(SUMMARY)
    result.stale.sort()
    return result
