"""Which reports a build has to make."""

import os
import sys
from functools import cached_property

from rfreport.build.cache import CachedFile, CachedReport, decode_cache, typed_options
from rfreport.build.digests import InputHasher, file_digest, program_digest, style_digest
from rfreport.build.discover import Source
from rfreport.build.folder import OutputFolder, not_ours
from rfreport.build.marks import mark_of
from rfreport.build.ownership import Ownership
from rfreport.build.request import BuildRequest
from rfreport.build.sources import is_same
from rfreport.build.summary import stored_summary
from rfreport.build.worker import ReportJob
from rfreport.libraries import environment_digest
from rfreport.output_names import INDEX_PAGES, REPORT_PAGES, TABLE_FILES, VARIANTS_FILE
from rfreport.references import is_code_trusted


class BuildPlan:
    def __init__(self, request: BuildRequest, folder: OutputFolder) -> None:
        self.request = request
        self.folder = folder
        self.hasher = InputHasher()
        self.program = program_digest()
        self._search_path = list(sys.path)  # as it is before any library has added to it
        self.cache_as_read = folder.read_cache()
        self.cache = decode_cache(self.cache_as_read, folder.path, self.program)
        self.summary = stored_summary(folder)
        self.ownership = Ownership(request, folder, set(self.summary.rows))
        self.problems: set[str] = set()
        self.has_index = any(form in request.forms or folder.has("", page) for form, page in INDEX_PAGES.items())
        # Reports whose inputs are as they were, whether or not this build names them, with the files that still hold.
        self.current: dict[str, CachedReport] = {}
        for name, source in self.ownership.granted.items():
            self._recall(name, source)
        for name in self.ownership.left_out:
            for source in self.ownership.reports[name]:
                self._recall(name, source)
            if name in self.current and self._unverified_files(name):
                del self.current[name]
        self.jobs = [job for name, source in self.ownership.granted.items() if (job := self._job(name, source))]

    @cached_property
    def style(self) -> str:
        return style_digest(self.request.templates, self.request.paper)

    @cached_property
    def environment(self) -> str:
        return environment_digest(self._search_path)

    def is_intact(self, name: str, file: str, cached: CachedFile | None) -> bool:
        path = self.folder.path / name / file
        return cached is not None and not path.is_symlink() and file_digest(path) == cached["digest"]

    def has_style(self, cached: CachedFile) -> bool:
        return cached["style"] == self.style and self.hasher.unchanged(cached["assets"])

    def is_blocked(self, name: str, file: str) -> bool:
        """Whether a file that was asked for would replace one of the user's, which is then a problem to report."""
        taken = self.folder.is_taken(name, file)
        if taken:
            self.problems.add(str(not_ours(self.folder.path / name / file)))
        return taken

    def _recall(self, name: str, source: Source) -> None:
        cached = self.cache["reports"].get(name)
        if not cached or (cached["environment"] and cached["environment"] != self.environment):
            return
        if name in self.ownership.granted and cached["options"] != typed_options(source):
            return
        if is_same(type(source)(cached["source"]), source) and self.hasher.unchanged(cached["inputs"]):
            cached["files"] = {file: it for file, it in cached["files"].items() if self.is_intact(name, file, it)}
            self.current[name] = cached

    def _unverified_files(self, name: str) -> list[str]:
        """Files of ours that are there, and that the cache does not vouch for."""
        known = self.current[name]["files"]
        files = (*TABLE_FILES, VARIANTS_FILE, *REPORT_PAGES.values())
        return [file for file in files if file not in known and self.folder.has(name, file)]

    def _job(self, name: str, source: Source) -> ReportJob | None:
        request, cached = self.request, self.current.get(name)
        known = cached["files"] if cached and not request.force else {}
        pages, has_pages = [], self.has_index
        for form, page in REPORT_PAGES.items():
            path = self.folder.path / name / page
            has_pages = has_pages or os.path.lexists(path)
            if form in request.forms:
                if not (page in known and self.has_style(known[page])) and not self.is_blocked(name, page):
                    pages.append(form)
            elif page not in known and self.folder.has(name, page) and not mark_of(path):
                pages.append(form)  # it can be shown neither right nor wrong, so it is made again
        tables = cached["tables"] if cached and "csv" in request.forms else []
        is_current = (
            cached is not None
            and not (request.force or pages or self._unverified_files(name))
            and all(file in known for file in tables)
            and (cached["entry"] is not None or not self.has_index)
            and self.ownership.is_recorded(name)
            and (is_code_trusted() or not cached["needs_consent"])  # refused alike, whatever the cache holds
        )
        return (
            None
            if is_current
            else ReportJob(name, source, tuple(pages), has_pages, request.templates, request.paper, is_code_trusted())
        )
