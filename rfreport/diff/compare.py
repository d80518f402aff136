"""Two snapshots of a network to its changes."""

from collections.abc import Iterator

from rfreport.diff.causes import causes, merged_order
from rfreport.diff.changes import Changes, CurvePoint, Effect, FindingChange, Total
from rfreport.diff.declarations import ANY_FRAMEWORK, CAUSES, declarations
from rfreport.diff.edits import Cause
from rfreport.diff.effects import FIGURES, effects, folded
from rfreport.diff.findings import all_new, finding_changes
from rfreport.diff.matching import Matching, match
from rfreport.diff.moves import UNSET, Move, Rounded, listing
from rfreport.diff.snapshot import LATER_FIGURES, Snapshot, on_common_ground
from rfreport.diff.totals import NetworkAtSize, totals
from rfreport.network.graph import INPUT
from rfreport.tables.layers import BY_FIGURE
from rfreport.text import plural


class _PairedLayers:
    """The layers of both sides at one size each, paired, and the edits between them."""

    def __init__(self, old: Snapshot, new: Snapshot, sizes: tuple[str, str], previous: "_PairedLayers | None") -> None:
        self.old, self.new = tables = old.at[sizes[0]], new.at[sizes[1]]
        figures = [figure for figure in CAUSES if figure in self.old and figure in self.new]
        self.declared = (
            declarations(self.old, figures, _frameworks(old, new)),
            declarations(self.new, figures, _frameworks(new, old)),
        )
        self.matching: Matching
        if previous and previous.declared == self.declared:  # layers are nearly always declared alike at every size
            self.matching = previous.matching
        else:
            self.matching = match(*self.declared, *tables)
        self.pairs = self.matching.pairs
        self.causes = list(causes(*self.declared, self.pairs, tables, wired="sources" in figures))


def compare(old: Snapshot, new: Snapshot) -> Changes:
    shared = [size for size in new.sizes if size in old.sizes]
    added = [size for size in new.own_sizes if size not in old.own_sizes]
    removed = [size for size in old.own_sizes if size not in new.own_sizes]
    replaced = list(zip(removed, added)) if old.dims == new.dims else []
    narrow = on_common_ground(old, new)
    paired: dict[str, _PairedLayers] = {}
    previous = None
    for sizes in [(size, size) for size in shared] or [(old.sizes[0], new.sizes[0])]:
        paired[sizes[1]] = previous = _PairedLayers(*narrow, sizes, previous)
    first = next(iter(paired.values()))
    by_size = {size: effects(paired[size].old, paired[size].new, paired[size].pairs, size) for size in shared}
    moved = [effect for listed in by_size.values() for effect in listed]

    headlines: list[Total] = []
    held_against = []
    for was, now in _sizes_side_by_side(old, new, replaced):
        pairs = paired.get(now or "", first).pairs
        headlines += totals(NetworkAtSize(old, was) if was else None, NetworkAtSize(new, now) if now else None, pairs)
        if now:
            held_against.append(([was] if was else old.sizes, now, pairs))
    headlines = list(dict.fromkeys(headlines))  # a size can be in two rows, and a head that has no partner with it
    findings: list[FindingChange] = []
    if old.findings is not None and new.findings is not None:
        findings = finding_changes(old.findings, new.findings, held_against, added)
    elif new.findings is not None:  # a size that the old side lacks never failed before, whatever else is unknown
        findings = all_new(new.findings[new.findings["severity"] == "error"], added)

    edits: dict[tuple[str, str], Cause] = {}
    for cause in (cause for layers in paired.values() for cause in layers.causes):
        edits.setdefault((cause.layer, cause.kind), cause)
    totals_moved = not shared and any(move.surely_moved for total in headlines for move in total.moves)
    settings = list(_settings(old, new, explains=bool(moved or findings or totals_moved)))
    caveats = list(_caveats(old, new, shared, replaced))
    if not settings and shared and (root := _unexplained(first, by_size[shared[0]])):
        suspects = "the input's channels and the framework"
        if "local" not in first.old:
            suspects += ", and rfreport's changelog if version 0.1.0 wrote the table"
        caveats.append(f"No edit in these tables explains {root}: check {suspects}.")
    if replaced:
        settings.insert(0, _setting(Move("size", listing(removed), listing(added))))
    renamed_outputs = {Move("output", it.old_output, it.output): None for it in headlines if it.old_output}
    return Changes(
        old.name,
        new.name,
        shared,
        sizes_added=added,
        sizes_removed=removed,
        totals=headlines,
        causes=[*settings, *map(_setting, renamed_outputs), *edits.values()],
        effects=moved,
        runs=folded(by_size, list(first.new.index)),
        findings=findings,
        curves=_curves(first),
        caveats=caveats,
        related=first.matching.related,
        ruler=new.ruler if old.ruler == new.ruler else None,
    )


def introduced(new: Snapshot) -> Changes:
    """A network that only the new side has: its totals and its findings."""
    headlines = [total for size in new.sizes for total in totals(None, NetworkAtSize(new, size), {})]
    findings = [] if new.findings is None else all_new(new.findings, new.sizes)
    return Changes(new.name, new.name, new.sizes, totals=headlines, findings=findings, is_new=True, ruler=new.ruler)


def _sizes_side_by_side(
    old: Snapshot, new: Snapshot, replaced: list[tuple[str, str]]
) -> list[tuple[str | None, str | None]]:
    """Each size against itself, then against the one that took its place, then those that stand alone."""
    rows: list[tuple[str | None, str | None]] = [(size, size) for size in new.sizes if size in old.sizes]
    rows += replaced
    listed = {size for row in rows for size in row}
    rows += [(size, None) for size in old.sizes if size not in listed]
    rows += [(None, size) for size in new.sizes if size not in listed]
    return rows


def _frameworks(side: Snapshot, other: Snapshot) -> tuple[str | None, ...]:
    """Those whose defaults may hold for a side. A table names none, so it is taken to have the other side's."""
    for settings in (side.settings, other.settings):
        if settings is not None:
            return (settings.get("framework"),)
    return ANY_FRAMEWORK


def _curves(layers: _PairedLayers) -> list[CurvePoint]:
    before, after = (table["rf"].to_dict() if "rf" in table else {} for table in (layers.old, layers.new))
    order = merged_order(*layers.declared, layers.pairs)
    return [CurvePoint(now or was or "", before.get(was), after.get(now)) for was, now in order]


def _setting(move: Move) -> Cause:
    return Cause(INPUT, "setting", f"{move.figure} {move.arrow}", (move,))


def _settings(old: Snapshot, new: Snapshot, explains: bool) -> Iterator[Cause]:
    moves = [Move("dims", old.dims, new.dims)]
    if old.settings and new.settings:
        moves += [Move(key, old.settings[key], now, UNSET) for key, now in new.settings.items() if key in old.settings]
    for move in moves:
        # On most networks the frameworks agree.
        if move.moved and (explains or move.figure != "framework"):
            yield _setting(move)


def _unexplained(layers: _PairedLayers, moved: list[Effect]) -> str | None:
    """The first layer that moved although nothing that it depends on was edited."""
    edited = {cause.layer for cause in layers.causes if cause.kind == "added" or cause.moves}
    old, new = layers.declared
    kept = set(layers.pairs.values())
    for name, layer in new.items():
        follows_edit = not edited.isdisjoint((*layer.sources, *dict(layer.references).values()))
        follows_removal = name in layers.pairs and not kept.issuperset(old[layers.pairs[name]].sources)
        if follows_edit or follows_removal:
            edited.add(name)
    return next((effect.layer for effect in moved if effect.layer not in edited), None)


def _caveats(old: Snapshot, new: Snapshot, shared: list[str], replaced: list[tuple[str, str]]) -> Iterator[str]:
    if not shared:
        compared = "the totals and what the layers declare were" if replaced else "what the layers declare was"
        yield f"The two sides share no input size, so only {compared} compared."
    for word, side in (("old", old), ("new", new)):
        if side.borrowed:
            yield f"With no size in common, the {word} side was also analysed at {listing(side.borrowed)}."
    if absent := dict.fromkeys(name for side in (old, new) for name in _absent(side)):
        yield f"Not compared, since a CSV lacks them: {listing(list(absent))}."
    for side in (old, new):
        cells = side.layers.to_numpy().flat if side.settings is None else ()
        if rounded := sum(isinstance(cell, Rounded) for cell in cells):
            yield (
                f"A spreadsheet rounded {plural(rounded, 'number')} in {side.name}. "
                "They were compared on the digits that are left, and totals that need them are unknown."
            )


def _absent(side: Snapshot) -> Iterator[str]:
    """The figures that it lacks, or their axes where it has others. A table of release 0.1.0 is whole as it was."""
    for figure in (*CAUSES, *FIGURES):
        if figure in LATER_FIGURES and "local" not in side.layers:
            continue
        names = BY_FIGURE[figure].names(side.dims)
        missing = [name for name in names if name not in side.layers]
        yield from [figure] if missing == names else missing
