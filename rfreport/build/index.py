"""The files that cover all the reports: summary.csv and the index's pages."""

from rfreport.build.digests import digest_of
from rfreport.build.links import baseline_names
from rfreport.build.marks import mark_of, page_mark
from rfreport.build.plan import BuildPlan
from rfreport.build.summary import compose_summary
from rfreport.build.worker import IndexContent
from rfreport.errors import InputError
from rfreport.output_names import INDEX_PAGES, REPORT_PAGES, SUMMARY, TABLE_FILES

_LEFT_OUT = "LeftOut"  # the tag of `report.index.LeftOut`, which is slow to import


class IndexPlan:
    """What has to be done to them, once the reports are made. `kept` are the reports that are in the folder."""

    def __init__(self, plan: BuildPlan, kept: set[str], failures: dict[str, InputError]) -> None:
        self._plan = plan
        self.summary: bytes | None = None  # to write
        self.pages: list[str] = []  # the formats to render
        self.outdated: dict[str, str] = {}  # files to remove unless they are made again, with the reason
        self._plan_summary(kept)
        self.content = self._content(kept, failures)
        self.mark = page_mark("", digest_of(self.content))
        is_all_known = all(entry["type"] != _LEFT_OUT for entry in self.content.entries)
        for form, page in INDEX_PAGES.items():
            self._plan_page(form, page, is_all_known)

    @property
    def is_idle(self) -> bool:
        return self.summary is None and not self.pages and not self.outdated

    def _plan_summary(self, kept: set[str]) -> None:
        plan, folder = self._plan, self._plan.folder
        if "csv" not in plan.request.forms and not folder.has("", SUMMARY):
            return
        fresh = {name: it["summary"] for name, it in plan.current.items() if set(TABLE_FILES) & it["files"].keys()}
        summary = compose_summary(list(fresh.values()), plan.summary, sorted(kept - plan.current.keys()))
        if not summary.rows:
            if folder.has("", SUMMARY):
                self.outdated[SUMMARY] = "there is no report left to list"
            return
        text = summary.text()
        if (plan.request.force or not folder.holds("", SUMMARY, text)) and not plan.is_blocked("", SUMMARY):
            self.summary = text

    def _content(self, kept: set[str], failures: dict[str, InputError]) -> IndexContent:
        current = self._plan.current
        known = {name: entry for name, report in current.items() if (entry := report["entry"])}
        # A source that was refused a report's name says nothing about the report that has it.
        others = kept & self._plan.ownership.refused.keys()
        errors = {name: error.without_folder() for name, error in sorted(failures.items()) if name not in others}
        baselines = baseline_names(self._plan)
        entries = [
            known[name] | {"page": self._page_of(name), "baseline_report": baselines.get(name, "")}
            for name in sorted(known)
        ]
        left_out = sorted(kept - known.keys() - errors.keys())
        entries += [{"type": _LEFT_OUT, "name": name, "page": self._page_of(name)} for name in left_out]
        pages = [page for page in REPORT_PAGES.values() if all(page in current[name]["files"] for name in known)]
        return IndexContent(entries, errors, pages[0] if pages else None)

    def _page_of(self, name: str) -> str | None:
        """The page that a link to a report opens."""
        report, folder = self._plan.current.get(name), self._plan.folder
        there = (
            page for page in REPORT_PAGES.values() if (page in report["files"] if report else folder.has(name, page))
        )
        return next(there, None)

    def _plan_page(self, form: str, page: str, is_all_known: bool) -> None:
        plan = self._plan
        is_there = plan.folder.has("", page)
        mark = mark_of(plan.folder.path / page)
        is_outdated = is_there and mark != self.mark
        is_wrong = is_outdated and mark is not None and is_all_known
        if is_wrong:
            self.outdated[page] = "it no longer matches the reports"
        elif is_outdated:
            self.outdated[page] = "it may be out of date, and could not be made again"
        if form in plan.request.forms:
            cached = plan.cache["index"].get(page)
            is_cached = cached is not None and plan.is_intact("", page, cached) and plan.has_style(cached)
            if (plan.request.force or is_outdated or not is_cached) and not plan.is_blocked("", page):
                self.pages.append(form)
        elif is_outdated and not is_wrong:
            self.pages.append(form)  # it can be shown neither right nor wrong, so it is made again
