"""`rfreport diff`: from two paths of any kind, or one path and a git revision, to a `Diff`."""

import filecmp
import os
from dataclasses import replace as replace_fields
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.analysis import Study
from rfreport.build.discover import Source, by_report, files_in, find_sources
from rfreport.config.sizes import on_axes, parse_size
from rfreport.config.top_level import Config, describe, with_baseline
from rfreport.diff.changes import Changes, Diff
from rfreport.diff.compare import compare, introduced
from rfreport.diff.gates import gate_changes
from rfreport.diff.git import Revision, revision
from rfreport.diff.moves import listing
from rfreport.diff.saved import read_layers, read_report, read_variants
from rfreport.diff.snapshot import Snapshot, lengths
from rfreport.diff.totals import unchanged_totals
from rfreport.diff.variants import Rows, variant_changes
from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES, find_model, report_name
from rfreport.network.base import Size
from rfreport.output_names import LAYERS_FILE, REPORT_PAGES, VARIANTS_FILE
from rfreport.readers.design import Design, load
from rfreport.references import CodeReference, NamedModel, arguments_of, code_reference, names_python_model
from rfreport.text import by_axis, naturally, printable, suggestion
from rfreport.writers.delimited import cell_text

_Side = Design | Snapshot  # one that can be analysed at any size, or saved tables


class _Reading(NamedTuple):
    """What the command line says in place of each side's own settings."""

    size: str | Size | None
    input_name: str | None  # saved tables start where they were made to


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
        reports = [table.parent for table in folder.glob(f"[!.]*/{LAYERS_FILE}")]
        if not reports and any(any(folder.rglob(page)) for page in REPORT_PAGES.values()):
            raise InputError(f"this report has no `{LAYERS_FILE}`; build it with the format `csv`", folder)
        self.sources = {report.name: report for report in reports}
        if not reports:
            self.sources, refused = by_report(find_sources([folder]))
            if refused:
                raise next(iter(refused.values()))
        self.sources = {name: self.sources[name] for name in sorted(self.sources, key=naturally)}


def between(old: str, new: str, size: str | None = None, input_name: str | None = None) -> Diff:
    return _diff((old, new), _Networks(_located(old)), _Networks(_located(new)), _Reading(size, input_name))


def against(ref: str, given: str, size: str | None = None, input_name: str | None = None) -> Diff:
    """A path against itself in a git revision. Either side may lack it."""
    reading = _Reading(size, input_name)
    if code := code_reference(given):
        return _code_against(ref, given, code, reading)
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
            return _diff((f"{ref}:{given}", given), _Networks(copy), _Networks(today), reading, past)
        except InputError as error:
            raise past.explained(error) from None


def _code_against(ref: str, given: str, code: CodeReference, reading: _Reading) -> Diff:
    file = code.file and code.file.parent.resolve() / code.file.name
    with revision(ref, file or Path.cwd()) as past:
        old: Source | None
        if file is None:
            old = NamedModel(given, arguments_of(given), past.fetch_folder(Path.cwd()))
        elif copy := past.fetch(file):
            old = NamedModel(f"{file.name}:{code.name}", arguments_of(given), copy.parent)
        else:
            old = None
        new = None if old and file and not file.exists() else given
        try:
            return _diff((f"{ref}:{given}", given), _Networks(old), _Networks(new), reading, past)
        except InputError as error:
            raise past.explained(error) from None


def _located(given: str) -> Source:
    if names_python_model(given):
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
    labels: tuple[str, str], old: _Networks, new: _Networks, reading: _Reading, past: Revision | None = None
) -> Diff:
    diff = Diff(printable(labels[0]), printable(labels[1]), [])
    if old.sources and new.sources and not (old.many and new.many):
        name = next(iter((new if old.many else old).sources))
        for side, label in zip((old, new), labels):
            if side.many and name not in side.sources:
                raise InputError(f"`{label}` has no network `{name}`: {suggestion(name, side.sources)}")
        before, after = (side.sources[name] if side.many else next(iter(side.sources.values())) for side in (old, new))
        return replace(diff, networks=[_changes(before, after, reading)])
    moved_away = set()
    for name, source in new.sources.items():
        try:
            if name in old.sources:
                same = len(new.sources) > 1 and _unchanged(old.sources[name], source, reading)
                diff.networks.append(same or _changes(old.sources[name], source, reading))
            elif past and (changes := _since_rename(past, source, reading)):
                diff.networks.append(changes)
                moved_away.add(changes.old)
            else:
                diff.added.append(introduced(_snapshot(_open(source, reading))))
        except InputError as error:
            if not new.many:
                raise
            diff.errors.append(str(past.explained(error) if past else error))
    diff.removed.extend(printable(name) for name in old.sources if name not in new.sources and name not in moved_away)
    return diff


def _since_rename(past: Revision, source: Source, reading: _Reading) -> Changes | None:
    """git says which file it may have been, and the layers say whether it is the same network."""
    earlier = past.fetch_renamed(source) if isinstance(source, Path) else None
    if earlier is None:
        return None
    try:
        changes = _changes(earlier, source, reading, one_config=True)
    except InputError:  # if the fault is in today's file, reading it as a new network names it
        return None
    return replace(changes, was_moved=changes.old != changes.new) if changes.related else None


def _unchanged(old: Source, new: Source, reading: _Reading) -> Changes | None:
    """The result for two configs that read the same bytes, which takes one analysis and no table."""
    if not _are_same_configs(old, new):
        return None
    design = load(new, reading.size, reading.input_name)
    if not _read_the_same(old, design.config):
        return None
    traces = [analysis.trace for analysis in Study(design).analyses]
    totals = [total for trace in traces for total in unchanged_totals(trace)]
    return Changes(design.name, design.name, [trace.label for trace in traces], totals=totals)


def _are_same_configs(old: Source, new: Source) -> bool:
    return _is_config(old) and _is_config(new) and filecmp.cmp(old, new, shallow=False)


def _read_the_same(old: Source, new: Config) -> bool:
    """Of two configs with the same bytes: whether all the files that they name have the same too."""
    files = _files_read(new)
    if files is None or len(files) == 1:
        return files is not None
    earlier = _files_read(describe(Path(old)))
    if earlier is None or len(files) != len(earlier):
        return False
    return all(filecmp.cmp(*pair, shallow=False) for pair in zip(earlier, files))


def _is_config(source: Source | None) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in CONFIG_SUFFIXES and source.is_file()


def _files_read(config: Config) -> list[Path] | None:
    """None if it names code, which may read more."""
    configs = with_baseline(config)
    for model in (model for it in configs for model in (it.model, it.baseline) if model):
        if not isinstance(model, Path):
            return None
    return [file for it in configs for file in it.files]


def _open(source: Source, reading: _Reading) -> _Side:
    if not isinstance(source, Path) or not (source.is_dir() or source.suffix.lower() in (".csv", ".tsv")):
        return load(source, reading.size, reading.input_name)
    saved = (read_report if source.is_dir() else read_layers)(source, _name(source))
    if reading.input_name in set(saved.layers["layer"]):  # where a table starts has no row
        remedy = "compare its config, or leave out `--input`"
        raise InputError(f"a stored table cannot be cut to start from `{reading.input_name}`; {remedy}", source)
    if reading.size is None:
        return saved
    label = by_axis(on_axes(parse_size(reading.size), saved.dims))
    if label not in saved.sizes:
        raise InputError(f"it has no rows for {label}; use one of {listing(saved.sizes)}", source)
    return replace_fields(saved, layers=saved.layers[saved.layers["input"] == label])


def _open_both(old: Source, new: Source, reading: _Reading) -> list[_Side]:
    """A model that states no input size takes the other side's."""
    sides: dict[int, _Side] = {}
    errors: dict[int, InputError] = {}
    for index, source in enumerate((old, new)):
        try:
            sides[index] = _open(source, reading)
        except InputError as error:
            errors[index] = error
    for index, first_error in errors.items():
        if reading.size or not sides:
            raise first_error
        sizes = _sizes(sides[1 - index])
        try:
            side = sides[index] = _open((old, new)[index], reading._replace(size=sizes[0]))
        except InputError:
            raise first_error from None
        if isinstance(side, Design):
            side.sizes = sizes
    return [sides[0], sides[1]]


def _sizes(side: _Side) -> list[Size]:
    return side.sizes if isinstance(side, Design) else [lengths(size) for size in side.sizes]


def _snapshot(side: _Side) -> Snapshot:
    return Study(side).snapshot() if isinstance(side, Design) else side


def _changes(old: Source, new: Source, reading: _Reading, one_config: bool = False) -> Changes:
    """`one_config`: whether the two are known to be revisions of one file, although their names differ."""
    sides = _open_both(old, new, reading)
    snapshots = [_snapshot(side) for side in sides]
    changes = compare(*snapshots)
    if not changes.sizes and sides[0].dims == sides[1].dims:
        changes = _at_a_common_size(sides, snapshots) or changes
    changes = _with_unread_code(changes, sides)
    changes = _with_variants(changes, (old, new), sides)
    before, after = sides
    if not (isinstance(before, Design) and isinstance(after, Design) and _is_config(old) and _is_config(new)):
        return changes
    if not (one_config or _are_revisions(before, after, changes)):
        return changes
    renames = {cause.was: cause.layer for cause in changes.causes if cause.was}
    return replace(changes, gates=list(gate_changes(before, after, renames)))


def _with_unread_code(changes: Changes, sides: list[_Side]) -> Changes:
    """A layer that is not understood shows none of its arguments, and the pass may have ended there."""
    networks = [side.network(size) for side in sides if isinstance(side, Design) for size in side.sizes]
    unread = [layer.name for it in networks if it.code for layer in it.layers if layer.type in ("unknown", "opaque")]
    if not unread:
        return changes
    names = listing(list(dict.fromkeys(unread)))
    caveat = f"An edit to the code may not show at or after what is not understood: {names}."
    return replace(changes, caveats=[*changes.caveats, caveat], partly_read=True)


def _with_variants(changes: Changes, sources: tuple[Source, Source], sides: list[_Side]) -> Changes:
    """A sweep is run only against another, or against an earlier revision of its own config."""
    both_swept = all(isinstance(side, Design) and side.config.sweep for side in sides)
    if sides[0].name != sides[1].name and not both_swept:
        return changes
    if isinstance(sides[1], Design) and _are_same_configs(*sources) and _read_the_same(sources[0], sides[1].config):
        return changes
    tables: list[Rows] = []
    for source, side in zip(sources, sides):
        if isinstance(side, Snapshot):
            if not Path(source).is_dir():  # layers.csv alone says nothing of them
                return changes
            tables.append(read_variants(Path(source) / VARIANTS_FILE))
        elif side.config.sweep:
            table = Study(side).table("variants")
            tables.append([list(table.columns), *([*map(cell_text, row)] for row in table.to_numpy().tolist())])
        else:
            tables.append([])
    return replace(changes, variants=variant_changes(*tables))


def _at_a_common_size(sides: list[_Side], snapshots: list[Snapshot]) -> Changes | None:
    """Analyse one side at the other's sizes too, to tell what the edits do from what the size does.

    None if neither side can be, or if the size is all that changed.
    """
    for index, side in enumerate(sides):
        if isinstance(side, Design) and not side.network(side.sizes[0]).single_size:
            other = snapshots[1 - index]
            wider = Study(side, side.sizes + _sizes(other)).snapshot()
            wider = replace_fields(wider, borrowed=tuple(other.sizes))
            changes = compare(wider, other) if index == 0 else compare(other, wider)
            edited = changes.effects or any(cause.kind != "setting" for cause in changes.causes)
            return changes if edited else None
    return None


def _are_revisions(old: Design, new: Design, changes: Changes) -> bool:
    """A config that extends the other is a network of its own, with its own expectations."""
    if old.name == new.name:
        return True
    old_files, new_files = ([file.resolve() for file in design.config.files] for design in (old, new))
    extends = old_files[0] in new_files or new_files[0] in old_files
    return changes.related and not extends
