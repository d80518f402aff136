"""What a build is asked to do, and what came of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rfreport.build.discover import Source
from rfreport.errors import InputError


class BuildRequest(NamedTuple):
    sources: dict[str, Source]  # by report name
    refused: dict[str, InputError]  # names that no report can have
    searched: list[Path]  # the folders whose configs are all among the sources
    output: Path
    forms: tuple[str, ...]
    templates: Path | None = None
    paper: str = "a4"
    jobs: int = 1
    force: bool = False


@dataclass
class BuildResult:
    built: int = 0
    up_to_date: int = 0
    failures: dict[str, InputError] = field(default_factory=dict)  # by network
    errors: dict[str, list[str]] = field(default_factory=dict)  # findings, by network
    warnings: int = 0
    problems: set[str] = field(default_factory=set)  # why a file could not be made
    hints: set[str] = field(default_factory=set)
    unverified: list[str] = field(default_factory=list)  # other reports in the folder, which may be out of date
    untraced: list[str] = field(default_factory=list)  # those of them whose source cannot be found
    stale: list[str] = field(default_factory=list)  # only from `check`
