"""The links from an HTML report to the index and to its baseline's report.

A report is rendered with anchors that lead nowhere yet, such as `<a data-beside="index">`. The end of each build gives
an `href` to those whose page is there, and takes it from the others. So no report is made again when another comes or
goes, and a report that is written alone has no dead link. A page that someone has edited is left as it is.
"""

import re
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from rfreport.build.cache import shows
from rfreport.build.digests import digest
from rfreport.build.marks import changed_unless_edited, mark_of
from rfreport.build.plan import BuildPlan
from rfreport.files import report_name
from rfreport.output_names import INDEX_PAGES, REPORT_PAGES
from rfreport.references import names_python_model

Links = dict[str, str]  # addresses, by the `data-beside` of their anchors
_PAGE, _INDEX = REPORT_PAGES["html"], INDEX_PAGES["html"]
_ANCHOR = re.compile(rb'<a data-beside="(\w+)"(?: href="([^"]*)")?')


def baseline_names(plan: BuildPlan) -> dict[str, str]:
    """For each current report, that of its baseline: not one that only has its name, or shows an earlier version."""
    names = {}
    for name, report in plan.current.items():
        if baseline := report["baseline"]:
            source = baseline if names_python_model(baseline) else Path(baseline)
            other = report_name(source)
            if other in plan.current and shows(plan.current[other], source):
                names[name] = other
    return names


class ReportLinks:
    """`kept` are the reports that are in the folder, whether or not this build names them."""

    def __init__(self, plan: BuildPlan, kept: set[str]) -> None:
        self._folder = plan.folder
        self._current = {name: report for name, report in plan.current.items() if _PAGE in report["files"]}
        self._unverified = [name for name in kept - self._current.keys() if mark_of(self._page(name))]
        self._baselines = baseline_names(plan)
        self._to_index = {"index": f"../{_INDEX}"} if plan.folder.has("", _INDEX) else {}

    @property
    def are_right(self) -> bool:
        if any(report["links"] != self._wanted(name) for name, report in self._current.items()):
            return False
        return all(self._without_dead_links(name) == self._page(name).read_bytes() for name in self._unverified)

    def correct(self) -> None:
        for name, report in self._current.items():
            if report["links"] != (wanted := self._wanted(name)):
                page = _with_links(self._page(name).read_bytes(), wanted)
                self._write(name, page)
                report["links"], report["files"][_PAGE]["digest"] = wanted, digest(page)
        for name in self._unverified:
            self._write(name, self._without_dead_links(name))

    def _page(self, name: str) -> Path:
        return self._folder.path / name / _PAGE

    def _write(self, name: str, page: bytes) -> None:
        if page != self._page(name).read_bytes():
            self._folder.write(name, {_PAGE: page})

    def _wanted(self, name: str) -> Links:
        baseline = self._baselines.get(name, "")
        if baseline in self._current:
            return self._to_index | {"baseline": f"../{quote(baseline)}/{_PAGE}"}
        return self._to_index

    def _without_dead_links(self, name: str) -> bytes:
        """For a report whose baseline this build does not know."""
        page = self._page(name).read_bytes()
        links = {kind.decode(): address.decode(errors="replace") for kind, address in _ANCHOR.findall(page)}
        baseline = links.get("baseline", "")
        is_there = bool(baseline) and (self._folder.path / name / unquote(baseline)).is_file()
        return _with_links(page, self._to_index | ({"baseline": baseline} if is_there else {}))


def _with_links(page: bytes, links: Links) -> bytes:
    def anchor(found: re.Match[bytes]) -> bytes:
        address = links.get(found[1].decode())
        return b'<a data-beside="%s"' % found[1] + (f' href="{address}"'.encode() if address else b"")

    return changed_unless_edited(page, partial(_ANCHOR.sub, anchor))
