"""The HTML reports that a diff or a comparison can link to."""

import os
from pathlib import Path
from urllib.parse import quote

from rfreport.build.cache import CachedReport, decode_cache, shows
from rfreport.build.digests import InputHasher, file_digest, program_digest
from rfreport.build.discover import Source
from rfreport.build.folder import OutputFolder
from rfreport.errors import InputError
from rfreport.files import find_model, report_name
from rfreport.output_names import DEFAULT_OUTPUT, REPORT_PAGES, TABLE_FILES
from rfreport.references import names_python_model

_PAGE, _LAYERS = REPORT_PAGES["html"], TABLE_FILES[0]


class NearbyReports:
    """For a page that is saved as `page`: the reports in `reports`, or in the output folder that holds the page."""

    def __init__(self, page: Path) -> None:
        self._start = page.parent.resolve()
        around = [self._start, *self._start.parents]
        places = [*around, *(folder / DEFAULT_OUTPUT for folder in (Path.cwd(), *around))]
        self._hasher, self._program = InputHasher(), program_digest()
        self._built = {place: self._reports_in(place) for place in dict.fromkeys(places)}

    def _reports_in(self, place: Path) -> dict[str, CachedReport]:
        return decode_cache(OutputFolder(place).read_cache(), place, self._program)["reports"]

    def address(self, given: str, name: str | None = None) -> str | None:
        """Of the report on what was given on the command line; `name` picks one network of a folder."""
        if names_python_model(given):
            return self._of_source(given)
        path = Path(given)
        folder = path.parent if path.name in TABLE_FILES else path
        for saved in (folder, folder / (name or "")):
            if OutputFolder(saved).has("", _LAYERS):
                return self._of_tables(saved.resolve())
        if name and path.is_dir():
            return self._of_config_in(path, name)
        try:
            return self._of_source(find_model(given))
        except InputError:  # a path that only a git revision has
            return None

    def _of_tables(self, folder: Path) -> str | None:
        """A pull brings new tables, and leaves the old page beside them."""
        if folder.parent not in self._built:
            self._built[folder.parent] = self._reports_in(folder.parent)
        report = self._built[folder.parent].get(folder.name)
        files = report["files"] if report else {}
        is_as_built = all(it in files and files[it]["digest"] == file_digest(folder / it) for it in (_LAYERS, _PAGE))
        return self._relative(folder / _PAGE) if is_as_built else None

    def _of_config_in(self, folder: Path, name: str) -> str | None:
        sources = [Path(reports[name]["source"]) for reports in self._built.values() if name in reports]
        inside = (source for source in sources if source.parent.resolve().is_relative_to(folder.resolve()))
        return next(map(self._of_source, inside), None)

    def _of_source(self, source: Source) -> str | None:
        name = report_name(source)
        for place, reports in self._built.items():
            if name in reports and shows(reports[name], source) and self._is_current(reports[name]):
                return self._relative(place / name / _PAGE)
        return None

    def _is_current(self, report: CachedReport) -> bool:
        """A report on an earlier version would show other figures than the page that links to it."""
        return _PAGE in report["files"] and self._hasher.unchanged(report["inputs"])

    def _relative(self, page: Path) -> str | None:
        if not page.is_file() or page.resolve().drive != self._start.drive:
            return None
        return quote(os.fsencode(Path(os.path.relpath(page.resolve(), self._start)).as_posix()))
