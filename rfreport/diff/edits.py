"""An edit of what a network declares, and the list of them as people read it."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from rfreport.diff.moves import Move, listing

CauseKind = Literal["added", "removed", "renamed", "edited", "setting"]
_SHORTEST_FOLD = 6  # fewer layers are read as fast one by one


class Cause(Struct, frozen=True):
    """An edit of what was declared. A `setting` belongs to the whole network, and its layer is `input`."""

    layer: str  # its new name; the old one if it was removed
    kind: CauseKind
    text: str  # for programs: `stride 2 → 1`
    moves: tuple[Move, ...] = ()
    was: str | None = None  # the name before a rename
    declared: tuple[str, ...] = ()  # of a layer that comes or goes: `conv`, `kernel 3`
    sources: tuple[str, ...] = ()  # likewise


class Edit(NamedTuple):
    """One line for people: a cause, or a run of layers that come or go together."""

    layer: str  # `first … last` for a run
    kind: CauseKind
    text: str
    folded: tuple[Cause, ...] = ()  # the run
    is_bare_rename: bool = False


def fold_causes(causes: Sequence[Cause]) -> list[Edit]:
    """A folded run takes the place of its first layer."""
    long_runs = [run for kind in ("added", "removed") for run in _runs(causes, kind) if len(run) >= _SHORTEST_FOLD]
    run_of = {(cause.kind, cause.layer): run for run in long_runs for cause in run}
    edits = []
    for cause in causes:
        run = run_of.get((cause.kind, cause.layer))
        if run is None:
            edits.append(_single(cause))
        elif cause is run[0]:
            edits.append(Edit(f"{cause.layer} … {run[-1].layer}", cause.kind, _in_brief(run), tuple(run)))
    return edits


def _single(cause: Cause) -> Edit:
    phrases = [f"was {cause.was}"] * bool(cause.was) + [move.as_edit for move in cause.moves]
    is_bare_rename = cause.kind == "renamed" and not cause.moves
    return Edit(cause.layer, cause.kind, ", ".join(phrases) or cause.text, is_bare_rename=is_bare_rename)


def _runs(causes: Sequence[Cause], kind: str) -> list[list[Cause]]:
    """A run goes on while each layer reads one of the run, or something that the run reads."""
    runs: list[list[Cause]] = []
    touched: set[str] = set()
    for cause in causes:
        if cause.kind != kind:
            continue
        if touched.isdisjoint(cause.sources):
            runs.append([])
            touched = set()
        runs[-1].append(cause)
        touched.update((cause.layer, *cause.sources))
    return runs


def _in_brief(run: list[Cause]) -> str:
    """`68 layers (17 blocks, each of 3 conv, 1 add), after layer3.5.add`."""
    declared = [cause.declared for cause in run]
    lengths = (length for length in range(1, len(run) + 1) if len(run) % length == 0)
    block = next(length for length in lengths if declared[length:] == declared[:-length])
    counts = Counter(phrases[0] if phrases else "layer" for phrases in declared[:block])
    types = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
    if block == 1:
        what = f"each {', '.join(declared[0]) or 'of an unknown type'}"
    elif block < len(run):
        what = f"{len(run) // block:,} blocks, each of {types}"
    else:
        what = types
    return f"{len(run):,} layers ({what}), after {listing(run[0].sources)}"
