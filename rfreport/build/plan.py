"""What a build has to do."""

from pathlib import Path
from typing import NamedTuple

from rfreport.build import stamps
from rfreport.build.discover import Source
from rfreport.build.folder import Folder, Manifest, Record
from rfreport.errors import InputError
from rfreport.files import ZOOS


class Request(NamedTuple):
    sources: dict[str, Source]  # by report name
    refused: dict[str, InputError]  # names that no report can have
    whole_folders: bool  # the sources are all the configs in some folders, not a few picked out
    output: Path
    forms: tuple[str, ...]
    templates: Path | None = None
    paper: str = "a4"
    jobs: int = 1
    force: bool = False


class Job(NamedTuple):
    name: str
    source: Source
    forms: tuple[str, ...]
    templates: Path | None
    paper: str


def identity(source: Source) -> str:
    return str(source.absolute()) if isinstance(source, Path) else source


class Plan:
    def __init__(self, request: Request, folder: Folder) -> None:
        self.manifest: Manifest = folder.manifest()
        self.program = stamps.program_stamp()
        self.styles = stamps.style_stamps(request.templates, request.paper)
        records, digests = self.manifest["reports"], dict[str, str | None]()
        # Reports whose inputs are as they were, whether or not this build names them.
        self.current: dict[str, Record] = {
            name: record
            for name, record in records.items()
            if record["program"] == self.program
            and name not in request.refused
            and identity(request.sources.get(name, record["source"])) == record["source"]
            and stamps.unchanged(record["inputs"], digests)
        }
        self.jobs = []
        for name, source in request.sources.items():
            outputs = self.current[name]["outputs"] if name in self.current and not request.force else {}
            if forms := tuple(it for it in request.forms if not folder.holds(name, outputs.get(it), self.styles[it])):
                self.jobs.append(Job(name, source, forms, request.templates, request.paper))
        self.listed = folder.listed()
        others = (records.keys() | self.listed.keys()) - request.sources.keys() - request.refused.keys()
        self.deleted = {name for name in others if _is_gone(records.get(name), request.whole_folders)}
        self.left_out = others - self.deleted - self.current.keys()  # not named, and not known to be current


def _is_gone(record: Record | None, whole_folders: bool) -> bool:
    """Whether a report's config was deleted. In a fresh clone or a moved project, only a whole folder can show that."""
    if record and record["source"].startswith(ZOOS):
        return False
    if record and (source := Path(record["source"])).parent.is_dir():
        return not source.exists()
    return whole_folders
