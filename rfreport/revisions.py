"""`rfreport diff`: from two paths of any kind, or one path and a git revision, to a `Diff`."""

import os
from collections.abc import Callable
from dataclasses import replace as replace_fields
from pathlib import Path

from msgspec.structs import replace

from rfreport.analysis import Study
from rfreport.build.discover import Source, by_report, files_in, find_sources
from rfreport.build.names import REPORT_PAGES
from rfreport.config.sizes import on_axes, parse_size
from rfreport.diff.changes import Changes, Diff
from rfreport.diff.compare import compare
from rfreport.diff.git import revision
from rfreport.diff.moves import listing
from rfreport.diff.saved import LAYERS_FILE, read_layers, read_report
from rfreport.diff.snapshot import Snapshot
from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES, ZOOS, find_model, report_name
from rfreport.network.base import Size
from rfreport.readers.design import Design, load
from rfreport.text import by_axis, printable, suggestion

Side = Design | Snapshot  # one that can be analysed at any size, or saved tables


class _Networks:
    """What a path holds: one network, or a folder of them."""

    def __init__(self, path: Source | None) -> None:
        self.many = False
        self.sources: dict[str, Source] = {}
        if path is None:
            return
        folder = Path(path)
        if not os.path.isdir(folder) or (folder / LAYERS_FILE).is_file():  # noqa: PTH112
            self.sources = {_name(path): path}
            return
        self.many = True
        reports = sorted(table.parent for table in folder.glob(f"[!.]*/{LAYERS_FILE}"))
        if not reports and any(any(folder.rglob(page)) for page in REPORT_PAGES.values()):
            raise InputError(f"this report has no `{LAYERS_FILE}`; build it with the format `csv`", folder)
        self.sources = {report.name: report for report in reports}
        if not reports:
            self.sources, refused = by_report(find_sources([folder]))
            if refused:
                raise next(iter(refused.values()))


def between(old: str, new: str, size: str | None = None) -> Diff:
    return _diff((old, new), _Networks(_located(old)), _Networks(_located(new)), size, lambda error: error)


def against(ref: str, given: str, size: str | None = None) -> Diff:
    """A path against itself in a git revision. Either side may lack it."""
    try:
        today: Source | None = _located(given)
    except InputError:
        today = None
    if isinstance(today, str):
        raise InputError(f"`{given}` is not a file, so git has no history of it; give two models")
    path = today or Path(given)
    path = path.resolve() if today and today.is_dir() else path.parent.resolve() / path.name
    with revision(ref, path) as past:
        copy = past.fetch(path)
        if not today and not copy:
            raise InputError(f"there is no `{given}`, now or in {ref}; check the path")
        try:
            return _diff((f"{ref}:{given}", given), _Networks(copy), _Networks(today), size, past.explained)
        except InputError as error:
            raise past.explained(error) from None


def _located(given: str) -> Source:
    if given.startswith(ZOOS):
        return given
    # A folder of checkpoints called `resnet50` does not hide the network of that name.
    if os.path.isdir(given) and any(map(_is_of_a_network, files_in(Path(given), lambda _: None))):  # noqa: PTH112
        return Path(given)
    return find_model(given)


def _is_of_a_network(file: Path) -> bool:
    return file.name in (LAYERS_FILE, *REPORT_PAGES.values()) or file.suffix.lower() in CONFIG_SUFFIXES


def _name(source: Source) -> str:
    if isinstance(source, Path) and (source.is_dir() or source.name == LAYERS_FILE):
        return (source if source.is_dir() else source.parent).resolve().name
    return report_name(source)


def _diff(
    labels: tuple[str, str],
    old: _Networks,
    new: _Networks,
    size: str | None,
    explained: Callable[[InputError], InputError],
) -> Diff:
    diff = Diff(printable(labels[0]), printable(labels[1]), [])
    if old.sources and new.sources and not (old.many and new.many):
        name = next(iter((new if old.many else old).sources))
        for side, label in zip((old, new), labels):
            if side.many and name not in side.sources:
                raise InputError(f"`{label}` has no network `{name}`: {suggestion(name, side.sources)}")
        before, after = (side.sources[name] if side.many else next(iter(side.sources.values())) for side in (old, new))
        return replace(diff, networks=[_changes(before, after, size)])
    diff.removed.extend(printable(name) for name in old.sources if name not in new.sources)
    for name, source in new.sources.items():
        try:
            if name in old.sources:
                diff.networks.append(_changes(old.sources[name], source, size))
            else:
                _open(source, size)
                diff.added.append(printable(name))
        except InputError as error:
            if not new.many:
                raise
            diff.errors.append(str(explained(error)))
    return diff


def _open(source: Source, size: str | Size | None) -> Side:
    if not isinstance(source, Path) or not (source.is_dir() or source.suffix.lower() in (".csv", ".tsv")):
        return load(source, size)
    saved = (read_report if source.is_dir() else read_layers)(source, _name(source))
    if size is None:
        return saved
    label = by_axis(on_axes(parse_size(size), saved.dims))
    if label not in saved.sheets:
        raise InputError(f"it has no rows for {label}; use one of {listing(list(saved.sheets))}", source)
    return replace_fields(saved, layers=saved.sheets[label].rows)


def _open_both(old: Source, new: Source, size: str | None) -> list[Side]:
    """A model that states no input size takes the other side's."""
    sides: dict[int, Side] = {}
    errors: dict[int, InputError] = {}
    for index, source in enumerate((old, new)):
        try:
            sides[index] = _open(source, size)
        except InputError as error:
            errors[index] = error
    for index, first_error in errors.items():
        if size or not sides:
            raise first_error
        sizes = _sizes(sides[1 - index])
        try:
            side = sides[index] = _open((old, new)[index], sizes[0])
        except InputError:
            raise first_error from None
        if isinstance(side, Design):
            side.sizes = sizes
    return [sides[0], sides[1]]


def _sizes(side: Side) -> list[Size]:
    return side.sizes if isinstance(side, Design) else [sheet.lengths for sheet in side.sheets.values()]


def _changes(old: Source, new: Source, size: str | None) -> Changes:
    sides = _open_both(old, new, size)
    own = [_sizes(side) for side in sides]
    sizes, caveats = list(own), []
    if set(own[0]).isdisjoint(own[1]) and sides[0].dims == sides[1].dims:
        for index, side in enumerate(sides):
            if isinstance(side, Design) and not side.network(own[index][0]).single_size:
                sizes[index] = own[index] + own[1 - index]
                borrowed = listing([by_axis(it) for it in own[1 - index]])
                caveats = [f"With no size in common, the {('old', 'new')[index]} side was also analysed at {borrowed}."]
                break
    changes = compare(*(Study(it, at).snapshot() if isinstance(it, Design) else it for it, at in zip(sides, sizes)))
    return replace(
        changes,
        sizes_added=[by_axis(it) for it in own[1] if it not in own[0]],
        sizes_removed=[by_axis(it) for it in own[0] if it not in own[1]],
        caveats=caveats + changes.caveats,
    )
