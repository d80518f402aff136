"""Whose each folder in the output folder is, and what a build may therefore do to it.

A folder is a report if its source file says where it came from. That file is committed with the CSVs, so every clone
comes to the same answer. A report of version 0.1.0 has none: it is known by its tables, and is given one by the first
build of a config of its name. Until then it is kept, unless git shows that its config was deleted.
"""

import os
from pathlib import Path

from rfreport.build.discover import Source
from rfreport.build.folder import OutputFolder, not_ours
from rfreport.build.marks import mark_of, page_mark
from rfreport.build.request import BuildRequest
from rfreport.build.sources import SourceTree, exists, is_same, shown
from rfreport.errors import InputError
from rfreport.output_names import REPORT_PAGES, SOURCE_FILE, TABLE_FILES


class Ownership:
    def __init__(self, request: BuildRequest, folder: OutputFolder, in_summary: set[str]) -> None:
        self._folder = folder
        self.tree = SourceTree(request.output, request.sources.values(), request.searched)
        self.recorded = {name: self.tree.recorded(name) for name in folder.subfolders()}
        self.reports = self._find_reports(in_summary)
        self._by_folded_name: dict[str, list[str]] = {}
        for name in self.reports:
            self._by_folded_name.setdefault(name.casefold(), []).append(name)

        self.refused = dict(request.refused)
        self.granted: dict[str, Source] = {}
        for name, source in request.sources.items():
            if error := self._objection(name, source):
                self.refused[name] = error
            else:
                self.granted[name] = source
        self.gone: dict[str, str] = {}  # reports to remove, with the reason
        for name in self.recorded:
            if name not in request.sources and name not in request.refused and (reason := self._why_gone(name)):
                self.gone[name] = reason
        self.left_out = sorted(self.reports.keys() - self.granted.keys() - self.gone.keys())

    def _find_reports(self, in_summary: set[str]) -> dict[str, list[Source]]:
        """The sources of each report that is there; none for a report that does not say."""
        reports = {name: sources for name, sources in self.recorded.items() if sources}
        if unrecorded := [name for name in self.recorded if name not in reports]:
            hinted = self.tree.rebased(self._folder.first_version_sources())
            for name in unrecorded:
                if self._is_of_first_version(name, name in in_summary, name in hinted):
                    reports[name] = [hinted[name]] if name in hinted else []
        return reports

    def _is_of_first_version(self, name: str, in_summary: bool, in_manifest: bool) -> bool:
        if in_summary and any(self._folder.has(name, file) for file in TABLE_FILES):
            return True
        pages = [page for page in REPORT_PAGES.values() if self._folder.has(name, page)]
        return in_manifest and any(not mark_of(self._folder.path / name / page) for page in pages)

    def _objection(self, name: str, source: Source) -> InputError | None:
        """Why a source may not write the report of its name."""
        path = self._folder.path / name
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            return not_ours(path)
        for report in self._by_folded_name.get(name.casefold(), ()):
            owners = self.reports[report] or [*self.tree.namesakes(report, source)]
            if self.reports[report] and any(is_same(owner, source) for owner in owners):
                continue
            if rival := next((owner for owner in owners if exists(owner) and not is_same(owner, source)), None):
                remedy = f"rename one of them, or delete `{self._folder.path / report}` to let this one have it"
                message = f"this and `{shown(rival)}` would both write the report `{name}`; {remedy}"
                return InputError(message, Path(source))
        if self._folder.is_taken(name, SOURCE_FILE):
            return not_ours(path / SOURCE_FILE)
        # All four tables are a report, whatever became of its source file. Fewer are what the user saved there.
        if name not in self.reports and not all(self._folder.has(name, file) for file in TABLE_FILES):
            return next((not_ours(path / file) for file in TABLE_FILES if os.path.lexists(path / file)), None)
        return None

    def _why_gone(self, name: str) -> str | None:
        if sources := self.reports.get(name):
            if all(map(self.tree.is_gone, sources)):
                return f"its source, {shown(sources[0])}, is gone"
        elif name in self.reports:
            configs = [] if self.tree.namesakes(name) else self.tree.committed_configs(name)
            if configs and all(map(self.tree.is_gone, configs)) and not self.tree.has_possible_source(name):
                return f"its source, {shown(configs[0])}, is gone"
        elif self._is_left_behind(name):
            return "the rest of its report has been removed"
        return None

    def untraced(self) -> list[str]:
        """The reports that are kept although their source cannot be found, and so may not pass for current."""
        return [name for name in self.left_out if name not in self.refused and not self._is_traced(name)]

    def _is_traced(self, name: str) -> bool:
        if sources := self.reports[name]:
            return not all(map(self.tree.is_misplaced, sources))
        if self.tree.namesakes(name):
            return True
        had_config = any(map(self.tree.is_gone, self.tree.committed_configs(name)))
        return not had_config and self.tree.has_possible_source(name)

    def _is_left_behind(self, name: str) -> bool:
        """A pull that removes a report leaves its pages, which git does not track."""
        path = self._folder.path / name
        marks = [mark for page in REPORT_PAGES.values() if (mark := mark_of(path / page))]
        if not any(mark == page_mark(name, mark.stamp) for mark in marks):
            return False
        return not any(self._folder.has(name, file) for file in TABLE_FILES) and not self.tree.namesakes(name)

    def made_its_report(self, name: str) -> bool:
        """Whether the report that is there is known to come from the source that is granted its name."""
        return any(is_same(source, self.granted[name]) for source in self.reports.get(name, ()))

    def is_recorded(self, name: str) -> bool:
        """Whether the source file of a granted report needs no change."""
        sources = self.recorded.get(name, [])
        return len(sources) == 1 and is_same(sources[0], self.granted[name])
