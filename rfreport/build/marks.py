"""Telling rfreport's files from the user's own, by what they hold.

A table is known by its heading. A page (HTML or PDF) is not committed, and may have any template, so it carries a mark
in a closing comment: its report's name, and a stamp of what it shows. The pages of version 0.1.0 have no mark, but name
rfreport as their generator. In HTML the comment opens with a digest of the page, which shows whether it was edited.
"""

import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rfreport.build.digests import digest, digest_of
from rfreport.output_names import INDEX_PAGES, SUMMARY, VARIANTS_FILE

# Columns are only ever added at the end.
_HEADINGS = {
    "layers.csv": b"input layer type sources channels kernel_",
    "conventions.csv": b"input layer in_",
    "ports.csv": b"input convention layer out_",
    "findings.csv": b"input code severity layer message hint",
    SUMMARY: b"network input output out_d out_h out_w jump_d ",
    VARIANTS_FILE: b" network input output out_d out_h out_w jump_d ",  # after the swept parameters
}
_ANY_MARK = re.compile(rb"rfreport:([0-9a-f]{32}|index):([0-9a-f]{32})")
_MARK = re.compile(_ANY_MARK.pattern + rb"(?: -->\s*|\nstartxref\n\d+\n%%EOF\n)\Z")
_HEAD_BYTES, _TAIL_BYTES, _PDF_BYTES = 4096, 256, 2**26


class PageMark(NamedTuple):
    owner: str
    stamp: str


def page_mark(name: str, stamp: str) -> PageMark:
    """`name` is a report's, or empty for the index."""
    return PageMark(digest_of(name) if name else "index", stamp)


def marked(page: bytes, form: str, mark: PageMark) -> bytes:
    text = f"rfreport:{mark.owner}:{mark.stamp}".encode()
    if form == "html":
        return _closed(page.rstrip(b"\n"), text + b" -->\n")
    body, keyword, end = page.rpartition(b"startxref")  # nothing that has an offset comes after this
    return b"%s%%%s\n%s%s" % (body, text, keyword, end)


def _closed(html: bytes, ending: bytes) -> bytes:
    return b"%s\n<!-- %s %s" % (html, digest(html).encode(), ending)


def _as_written(page: bytes) -> tuple[bytes, bytes] | None:
    """The HTML of a marked page, and the end of its comment. None if the page is no longer as rfreport wrote it."""
    html, _, comment = page.rpartition(b"\n<!-- ")
    ending = comment.partition(b" ")[2]
    return (html, ending) if _MARK.fullmatch(ending) and page == _closed(html, ending) else None


def is_edited(page: bytes) -> bool:
    """Of an HTML page. One without a mark cannot show it, and git may have given one Windows line ends."""
    return bool(_ANY_MARK.search(page)) and not (_as_written(page) or _as_written(page.replace(b"\r\n", b"\n")))


def changed_unless_edited(page: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """A marked HTML page after a change. One that has been edited is given back as it is."""
    parts = _as_written(page)
    return _closed(change(parts[0]), parts[1]) if parts else page


def mark_of(path: Path) -> PageMark | None:
    if not _is_plain_file(path):
        return None
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        found = _MARK.search(file.read())
    return PageMark(found[1].decode(), found[2].decode()) if found else None


def looks_ours(path: Path) -> bool:
    """Whether a file holds what rfreport writes under that name. It writes no links."""
    if not _is_plain_file(path):
        return False
    if path.name in _HEADINGS:
        return _has_heading(path)
    is_index = path.name in INDEX_PAGES.values()
    if mark := mark_of(path):
        return (mark.owner == "index") == is_index
    if path.suffix == ".pdf":
        properties = _pdf_objects(path)
        return b"/Creator (rfreport " in properties and (b"/Title (Networks)" in properties or not is_index)
    head = _head(path)
    return b'<meta name="generator" content="rfreport ' in head and (b"<title>Networks<" in head or not is_index)


def _is_plain_file(path: Path) -> bool:
    return not os.path.islink(path) and os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113, PTH114


def _head(path: Path, length: int = _HEAD_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(length)


def _has_heading(path: Path) -> bool:
    """Also below the marker of a merge conflict, and with a spreadsheet's quotes and separators."""
    lines = (line for line in _head(path).splitlines() if not line.startswith(b"<<<<<<<"))
    heading = b" ".join(re.findall(rb"\w+", next(lines, b"")))
    if path.name == VARIANTS_FILE:
        return _HEADINGS[path.name] in b" " + heading and b" holds pareto reason" in heading
    return heading.startswith(_HEADINGS[path.name])


def _pdf_objects(path: Path) -> bytes:
    """The compressed objects, among which WeasyPrint puts a document's properties."""
    content = _head(path, _PDF_BYTES)
    stream = re.search(rb"/Type /ObjStm.*?stream\n", content, re.DOTALL)
    if not stream or content.count(b"\n%%EOF") != 1:  # a viewer saves someone's notes after the first end
        return b""
    try:
        return zlib.decompressobj().decompress(content[stream.end() :], _PDF_BYTES)
    except zlib.error:
        return b""
