"""What lets a build skip work. It decides nothing else, so losing it costs only time."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from rfreport.build.digests import FileDigests, digest_of
from rfreport.build.discover import Source
from rfreport.build.sources import is_same
from rfreport.references import arguments_of, size_of


class CachedFile(TypedDict):
    """A file of the output folder that shows the right figures."""

    digest: str
    style: str  # of a page; empty if it is not known, or the page is worth making again
    assets: FileDigests | None  # the templates, pictures and fonts that were read for it


class CachedReport(TypedDict):
    """All that a later build needs of a network, so that it does not load it again."""

    source: str
    inputs: FileDigests | None  # what it was made from; None if it must always be made again
    environment: str | None  # of a model that Python makes: the digest of what is installed
    options: str  # of a model that was typed
    needs_consent: bool
    files: dict[str, CachedFile]
    tables: list[str]  # the CSVs that it has when they are asked for
    summary: str  # its own summary.csv
    entry: dict[str, Any] | None  # for the index
    baseline: str | None  # its source
    links: dict[str, str] | None  # those that its HTML page has; None if they are yet to be set
    errors: list[str]
    warnings: int


class BuildCache(TypedDict):
    reports: dict[str, CachedReport]
    index: dict[str, CachedFile]


def typed_options(source: object) -> str:
    return repr([arguments_of(source), size_of(source)])


def shows(report: CachedReport, source: Source) -> bool:
    """Whether a report was made from this source, with the same options."""
    made_from = Path(report["source"]) if isinstance(source, Path) else report["source"]
    return is_same(made_from, source) and report["options"] == typed_options(source)


def _seal(cache: BuildCache, folder: Path, program: str) -> str:
    """Its paths are absolute, so a cache holds only where it was written: a copied project starts afresh."""
    return digest_of([str(folder.resolve()), program, cache])


def decode_cache(content: bytes, folder: Path, program: str) -> BuildCache:
    with suppress(ValueError, TypeError, KeyError):
        stored = json.loads(content)
        if stored["seal"] == _seal(stored["cache"], folder, program):
            cache: BuildCache = stored["cache"]
            return cache
    return BuildCache(reports={}, index={})


def encode_cache(cache: BuildCache, folder: Path, program: str) -> bytes:
    return json.dumps({"seal": _seal(cache, folder, program), "cache": cache}, sort_keys=True).encode()
