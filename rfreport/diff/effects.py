"""The figures that moved, layer by layer, and folded into runs of layers that moved alike."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from rfreport.diff.changes import Effect, EffectRun
from rfreport.diff.matching import Pairs
from rfreport.diff.moves import Move, Value
from rfreport.tables.layers import BY_FIGURE, COLUMNS, COSTS
from rfreport.text import number, once_or_by_axis

_FIRST = ("out", "jump", "rf", "start")
_WORKED_OUT = [column.figure for column in COLUMNS if column.role in ("effect", "cost")]
FIGURES = list(dict.fromkeys((*_FIRST, *_WORKED_OUT)))


def effects(old: pd.DataFrame, new: pd.DataFrame, pairs: Pairs, size: str) -> list[Effect]:
    figures = [figure for figure in FIGURES if figure in new]
    after = new.loc[new.index.isin(list(pairs)), figures]
    before = old.loc[after.index.map(pairs), figures].set_axis(after.index)
    names, was, now = after.index.tolist(), before.to_numpy(), after.to_numpy()
    moved: dict[str, list[Move]] = defaultdict(list)
    for row, column in zip(*np.nonzero(was != now)):
        move = Move(figures[column], was[row, column], now[row, column])
        if move.moved:  # two cells may differ only in digits that a CSV dropped
            moved[names[row]].append(move)
    return [Effect(size, name, tuple(moves)) for name, moves in moved.items()]


def folded(by_size: dict[str, list[Effect]], order: list[str]) -> list[EffectRun]:
    """A run lasts while the output size moves by the same amount and the jump in the same way."""
    runs: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for size, listed in by_size.items():
        for _, group in groupby(listed, _pattern):
            run = list(group)
            runs[tuple(effect.layer for effect in run)][size] = list(_phrases(run))
    places = {name: index for index, name in enumerate(order)}
    found = []
    for layers, phrases in sorted(runs.items(), key=lambda item: places.get(item[0][0], len(places))):
        first = next(iter(phrases.values()))
        shared = [phrase for phrase in first if all(phrase in phrases.get(size, ()) for size in by_size)]
        rest = ((size, ", ".join(phrase for phrase in own if phrase not in shared)) for size, own in phrases.items())
        found.append(EffectRun(layers, ", ".join(shared), tuple((size, text) for size, text in rest if text)))
    return found


def _pattern(effect: Effect) -> Hashable:
    moves = {move.figure: move for move in effect.moves}
    out = moves.get("out")
    if out and not out.known:
        return "lost" if out.after is None else "found"
    return out and _step(out), moves.get("jump")


def _step(move: Move) -> tuple[Value, ...] | None:
    """By how much a figure moved, on each axis."""
    before, after = (value if isinstance(value, tuple) else (value,) for value in (move.before, move.after))
    if any(value is None or isinstance(value, bool) for value in before + after):
        return None
    return tuple(round(now - was, 9) for was, now in zip(before, after))


def _phrases(run: list[Effect]) -> Iterator[str]:
    pattern = _pattern(run[0])
    if pattern in ("lost", "found"):
        yield "no longer fits, or is not understood" if pattern == "lost" else "now has a size"
    by_figure: dict[str, dict[str, Move]] = {figure: {} for figure in FIGURES}  # then by layer
    for effect in run:
        moved = {move.figure for move in effect.moves}
        for move in effect.moves:
            goes_with_size = pattern in ("lost", "found") and not move.known and move.figure != "out"
            if not goes_with_size and moved.isdisjoint(BY_FIGURE[move.figure].implied_by):
                by_figure[move.figure][effect.layer] = move
    leading, trailing = (
        {layer: move._replace(figure="padding") for layer, move in by_figure[side].items()}
        for side in ("pad_before", "pad_after")
    )
    if leading == trailing:
        by_figure["pad_before"], by_figure["pad_after"] = leading, {}
    for figure, moves in by_figure.items():
        if moves:
            yield _cost_phrase(moves) if figure in COSTS else _phrase(moves, len(run))


def _phrase(moves: dict[str, Move], layers: int) -> str:
    (first_layer, first), (last_layer, last) = next(iter(moves.items())), next(reversed(moves.items()))
    steps = set(map(_step, moves.values()))
    if len(moves) == 1 < layers:
        return f"{first.label} {first.arrow} at {first_layer}"
    if len(set(moves.values())) == 1:
        how = first.arrow
    elif len(steps) == 1 and (step := steps.pop()):
        how = once_or_by_axis(f"{'+' * (axis > 0)}{number(axis)}" for axis in step) + " each"
    elif len(moves) == layers:
        how = f"{first.arrow} in the first layer and {last.arrow} in the last"
    else:
        how = f"first {first.arrow} at {first_layer} and last {last.arrow} at {last_layer}"
    return f"{first.label} {how}" + f" ({len(moves):,} of {layers:,} layers)" * (len(moves) < layers)


def _cost_phrase(moves: dict[str, Move]) -> str:
    """Costs are summed over the run, so that the runs explain the totals."""
    if any(type(value) is not int for move in moves.values() for value in (move.before, move.after)):
        return _phrase(moves, len(moves))
    label = next(iter(moves.values())).label
    growth = sum(move.after - move.before for move in moves.values())
    if not growth:
        return f"{label} shift between these layers but their sum stays"
    return f"{label} {growth:+,}" + " in all" * (len(moves) > 1)
