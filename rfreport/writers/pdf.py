"""HTML to PDF, through WeasyPrint."""

import logging
import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache, lru_cache
from io import StringIO
from pathlib import Path
from typing import Any

from rfreport.collecting import collector_paused
from rfreport.errors import InputError

_LOST_FILE = re.compile("Failed to (load|render)|Relative URI")
_CHINESE_JAPANESE_KOREAN = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff]")


class MissingLibraryError(Exception):
    """The system libraries for PDF cannot be loaded. The text says what to install."""


class FontWarning(UserWarning):
    """Some character is in no installed font. The text says what to install."""


@contextmanager
def font_hints() -> Iterator[list[str]]:
    """A list that holds, once the block ends, what to install for the documents made inside it."""
    hints: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FontWarning)
        yield hints
    hints += [str(warning.message) for warning in caught if warning.category is FontWarning]


def to_pdf(page: Callable[[], str], stylesheet: str, folder: Path | None) -> bytes:
    """`page` is called once the libraries are known to load. Only files under `folder` can be fetched."""
    _weasyprint()
    with collector_paused(), _fixed_date(), _complaints(folder):
        return _written(page(), stylesheet, folder)


def _written(page: str, stylesheet: str, folder: Path | None) -> bytes:
    from rfreport.writers.pdf_fetcher import Fetcher

    # A project's stylesheet may import files, which are read anew for each document.
    fonts, sheet = _prepared(stylesheet, folder) if folder else _prepared_once(stylesheet)
    fetcher = Fetcher(folder)
    html = _weasyprint().HTML(string=fetcher.take_images(page), url_fetcher=fetcher)
    written: bytes = html.write_pdf(font_config=fonts, stylesheets=[sheet], finisher=_compress)
    return written


def _compress(_: Any, pdf: Any) -> None:
    """Left alone, the streams get zlib's slowest level, which takes five times as long to save a tenth."""
    for stream in pdf.objects:
        if getattr(stream, "compress", False) and all(isinstance(part, bytes) for part in stream.stream):
            stream.stream = [zlib.compress(b"\n".join(stream.stream), level=4)]
            stream.extra["Filter"], stream.compress = "/FlateDecode", False


@cache
def _weasyprint() -> Any:
    try:
        # It prints advice of its own before it fails.
        with redirect_stdout(StringIO()):
            import weasyprint
    except (OSError, ImportError) as error:
        raise MissingLibraryError(
            "PDF needs WeasyPrint's system libraries, which cannot be loaded. On Debian or Ubuntu, run "
            "`apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core`; on macOS, "
            "`brew install pango`. CSV and HTML need none of them: use `--format csv,html`."
        ) from error
    return weasyprint


@lru_cache(maxsize=4)
def _prepared_once(stylesheet: str) -> tuple[Any, Any]:
    return _prepared(stylesheet, None)


def _prepared(stylesheet: str, folder: Path | None) -> tuple[Any, Any]:
    from weasyprint import CSS
    from weasyprint.text.fonts import FontConfiguration

    from rfreport.writers.pdf_fetcher import Fetcher

    fonts, base = FontConfiguration(), folder and f"{folder.as_uri()}/"
    return fonts, CSS(string=stylesheet, base_url=base, url_fetcher=Fetcher(folder), font_config=fonts)


@contextmanager
def _fixed_date() -> Iterator[None]:
    """fontTools stamps each font that it cuts down with the time, unless this is set."""
    unset = "SOURCE_DATE_EPOCH" not in os.environ
    os.environ.setdefault("SOURCE_DATE_EPOCH", "0")
    try:
        yield
    finally:
        if unset:
            del os.environ["SOURCE_DATE_EPOCH"]


@contextmanager
def _complaints(folder: Path | None) -> Iterator[None]:
    """WeasyPrint only logs what it leaves out. The glyphs that it lacks become one warning, and a file an error."""
    missing: list[str] = []
    failures: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if lacking := re.match(r"\.notdef glyph.*\(U\+([0-9A-F]+)\)", record.getMessage(), re.DOTALL):
            missing.append(chr(int(lacking[1], 16)))
        elif record.levelno >= logging.ERROR and _LOST_FILE.match(record.getMessage()):
            failures.append(record.getMessage()[:200])
        return not lacking

    logger = logging.getLogger("weasyprint")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
    if failures:
        raise InputError(f"the PDF would lack something ({failures[0]}); mend the template that names it", folder)
    if missing:
        package = "fonts-noto-cjk" if _CHINESE_JAPANESE_KOREAN.search("".join(missing)) else "fonts-noto-core"
        hint = f"no installed font has U+{ord(missing[0]):04X}, so the PDF shows a box for it; install one that has"
        warnings.warn(f"{hint} (on Debian or Ubuntu: `apt-get install {package}`)", FontWarning, stacklevel=3)
