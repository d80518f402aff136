"""Two snapshots of a network to its changes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from rfreport.diff.causes import causes, merged_order
from rfreport.diff.changes import Cause, Changes, Effect, FindingChange, Point
from rfreport.diff.declared import COLUMNS, Graph, declared
from rfreport.diff.effects import FIGURES, effects, folded
from rfreport.diff.matching import Pairs, match
from rfreport.diff.moves import Move, Rounded, listing
from rfreport.diff.snapshot import Record, Sheet, Snapshot
from rfreport.diff.totals import totals
from rfreport.network.graph import INPUT
from rfreport.tables.column import Cell
from rfreport.text import plural


class _FindingKey(NamedTuple):
    """A finding is the same while these are, whatever figures its message holds."""

    size: str
    severity: Cell
    code: Cell
    layer: str | None  # its old name; None for a layer that was added


class _Pairing:
    """Two sheets, with their layers paired and the edits between them."""

    def __init__(self, old: Sheet, new: Sheet, previous: "_Pairing | None") -> None:
        self.old, self.new = old, new
        columns = [column for column in COLUMNS if old.has(column) and new.has(column)]
        self.graphs: tuple[Graph, Graph] = declared(old, columns), declared(new, columns)
        # Layers are nearly always declared alike at every size.
        self.pairs: Pairs = previous.pairs if previous and previous.graphs == self.graphs else match(*self.graphs)
        self.causes = list(causes(*self.graphs, self.pairs, (old, new), wired="sources" in columns))


def compare(old: Snapshot, new: Snapshot) -> Changes:
    sizes = [size for size in new.sheets if size in old.sheets]
    every_size = dict.fromkeys((*sizes, *old.sheets, *new.sheets))
    narrow_old, narrow_new = _on_shared_columns(old, new)
    pairings: list[_Pairing] = []
    for was, now in [(size, size) for size in sizes] or [(next(iter(old.sheets)), next(iter(new.sheets)))]:
        pairings.append(_Pairing(narrow_old.sheets[was], narrow_new.sheets[now], pairings[-1] if pairings else None))
    first, pairs = pairings[0], {size: pairing.pairs for size, pairing in zip(sizes, pairings)}
    by_size = {size: effects(it.old, it.new, it.pairs) for size, it in zip(sizes, pairings)}
    moved = [effect for listed in by_size.values() for effect in listed]
    findings = list(_findings(old, new, pairs))
    edits: dict[tuple[str, str], Cause] = {}
    for cause in (cause for pairing in pairings for cause in pairing.causes):
        edits.setdefault((cause.layer, cause.kind), cause)
    settings = list(_settings(old, new, explains=bool(moved or findings)))
    caveats = list(_caveats(old, new, sizes))
    if not settings and sizes and (root := _unexplained(first, by_size[sizes[0]])):
        caveats.append(f"No edit in these tables explains {root}: check the input's channels and the framework.")
    return Changes(
        old.name,
        new.name,
        sizes,
        sizes_added=[size for size in new.sheets if size not in sizes],
        sizes_removed=[size for size in old.sheets if size not in sizes],
        totals=[it for size in every_size for it in totals(old, new, size, pairs.get(size, {}))],
        causes=[*settings, *edits.values()],
        effects=moved,
        runs=folded(by_size, first.new.names),
        findings=findings,
        curves=[
            Point(now or was or "", first.old["rf"].get(was or ""), first.new["rf"].get(now or ""))
            for was, now in merged_order(*first.graphs, first.pairs)
        ],
        caveats=caveats,
    )


def _on_shared_columns(old: Snapshot, new: Snapshot) -> tuple[Snapshot, Snapshot]:
    shared = [column for column in new.layers if column in old.layers]
    if old.dims != new.dims or len(shared) == old.layers.shape[1] == new.layers.shape[1]:
        return old, new
    return replace(old, layers=old.layers[shared]), replace(new, layers=new.layers[shared])


def _settings(old: Snapshot, new: Snapshot, explains: bool) -> Iterator[Cause]:
    moves = [Move("dims", old.dims, new.dims)]
    if old.settings and new.settings:
        moves += [
            Move(key, old.settings[key], now, "unset") for key, now in new.settings.items() if key in old.settings
        ]
    for move in moves:
        # On most networks the frameworks agree.
        if move.moved and (explains or move.figure != "framework"):
            yield Cause(INPUT, "setting", f"{move.figure} {move.arrow}", (move,))


def _unexplained(pairing: _Pairing, moved: list[Effect]) -> str | None:
    """The first layer that moved although nothing that it depends on was edited."""
    edited = {cause.layer for cause in pairing.causes if cause.kind == "added" or cause.moves}
    old, new = pairing.graphs
    kept = set(pairing.pairs.values())
    for name, layer in new.items():
        if not edited.isdisjoint((*layer.sources, *dict(layer.references).values())) or (
            name in pairing.pairs and not kept.issuperset(old[pairing.pairs[name]].sources)
        ):
            edited.add(name)
    return next((effect.layer for effect in moved if effect.layer not in edited), None)


def _findings(old: Snapshot, new: Snapshot, pairs: dict[str, Pairs]) -> Iterator[FindingChange]:
    if old.findings is None or new.findings is None:
        return
    before = _keyed(old.findings, dict.fromkeys(pairs))
    after = _keyed(new.findings, pairs)
    yield from _unmatched("new", after, before)
    yield from _unmatched("gone", before, after)


def _keyed(findings: list[Record], old_names: Mapping[str, Pairs | None]) -> list[tuple[_FindingKey, Record]]:
    """Those at the sizes in `old_names`, which has the pairs of each size for the new side, and None for the old."""
    keyed = []
    for row in findings:
        if (size := str(row["input"])) in old_names:
            layer, pairs = str(row["layer"] or ""), old_names[size]
            was = pairs.get(layer) if pairs and layer else layer
            keyed.append((_FindingKey(size, row["severity"], row["code"], was), row))
    return keyed


def _unmatched(
    status: Literal["new", "gone"], own: list[tuple[_FindingKey, Record]], other: list[tuple[_FindingKey, Record]]
) -> Iterator[FindingChange]:
    spare = Counter(key for key, _ in other)
    found: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for key, row in own:
        spare[key] -= 1
        if spare[key] < 0:
            subject = tuple(str(row[column] or "") for column in ("severity", "code", "layer"))
            found[subject][key.size] = str(row["message"] or "")
    for (severity, code, layer), messages in found.items():
        yield FindingChange(status, severity, code, layer, tuple(messages), next(iter(messages.values())))


def _caveats(old: Snapshot, new: Snapshot, sizes: list[str]) -> Iterator[str]:
    if not sizes:
        yield "The two sides share no input size, so only what the layers declare was compared."
    sheets = [next(iter(side.sheets.values())) for side in (old, new)]
    figures = (*COLUMNS, *FIGURES)
    if absent := dict.fromkeys(it for s in sheets for figure in figures for it in _absent(s, figure)):
        yield f"Not compared, since a CSV lacks them: {listing(list(absent))}."
    for side in (old, new):
        cells = side.layers.to_numpy().flat if side.settings is None else ()
        if rounded := sum(isinstance(cell, Rounded) for cell in cells):
            yield (
                f"A spreadsheet rounded {plural(rounded, 'number')} in {side.name}. "
                "They were compared on the digits that are left, and totals that need them are unknown."
            )


def _absent(sheet: Sheet, figure: str) -> list[str]:
    return [it for it in sheet.columns(figure) if it not in sheet.rows] if sheet.has(figure) else [figure]
