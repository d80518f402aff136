"""The headline figures of both sides: a row for each head at each input size."""

from collections.abc import Iterator
from typing import Any, Literal

import pandas as pd

from rfreport.diff.changes import HEAD_FIGURES, TOTAL_COSTS, TOTALS, Total
from rfreport.diff.heads import HeadFigures, Wiring, heads_of, unread
from rfreport.diff.matching import Pairs
from rfreport.diff.moves import Move, Value
from rfreport.diff.snapshot import Snapshot, lengths
from rfreport.geometry.head_pairs import pair_heads
from rfreport.geometry.memory import MEMORY_FIGURES
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT
from rfreport.tables.layers import LayerRow, figure_of


class NetworkAtSize:
    """One side at one of its input sizes."""

    def __init__(self, snapshot: Snapshot, size: str) -> None:
        self.size = size
        self.table = snapshot.at[size]
        self.layer_costs = snapshot.costs[size]
        self.summary = self._own_rows(snapshot.summary)

    def _own_rows(self, summary: pd.DataFrame | None) -> list[dict[Any, Any]]:
        """Its rows of summary.csv, if they belong to these layers."""
        if summary is None:
            return []
        rows = summary[summary["input"] == self.size]
        fits = rows["layer"].isin([INPUT, *self.table.index]).all() and set(rows["macs"]) == {self.layer_costs["macs"]}
        return rows.to_dict("records") if fits else []

    @property
    def costs(self) -> dict[str, Value]:
        stated = self.summary[0] if self.summary else self.layer_costs
        return {cost: stated[cost] for cost in TOTAL_COSTS}

    @property
    def memory(self) -> dict[str, Value] | None:
        """None where it was saved without the summary, or before the summary had these columns."""
        if not self.summary or not all(figure in self.summary[0] for figure in MEMORY_FIGURES):
            return None
        return {figure: self.summary[0][figure] for figure in MEMORY_FIGURES}

    @property
    def lists_heads(self) -> bool:
        """A report from before the column `local` has one row for each output, and calls the output by its layer."""
        return bool(self.summary) and "local" in self.table


def totals(old: NetworkAtSize | None, new: NetworkAtSize | None, layers: Pairs) -> list[Total]:
    """A side is None where it lacks the size."""
    before = _headlines(old, new) if old else []
    after = _headlines(new, old) if new else []
    paired = pair_heads([head.signs for head in before], [head.signs for head in after], layers)
    size = new.size if new else old.size if old else ""
    old_size = old.size if old and old.size != size else None
    names_outputs = bool(old and new and old.lists_heads and new.lists_heads)
    memory = _memory(old, new)
    found = []
    for place, head in enumerate(after):
        if place not in paired:
            found.append(_one_sided(size, head, "after", new))
            continue
        was = before[paired[place]]
        moves = tuple(Move(figure, was.figures[figure], head.figures[figure]) for figure in TOTALS)
        # An output that is called by its layer is renamed with that layer.
        renamed = names_outputs and was.output != head.output and (was.output not in old.table.index if old else False)
        old_output = was.output if renamed else None
        found.append(Total(size, head.output, head.layer, moves, None, old_size, old_output, memory))
    kept = set(paired.values())
    gone = [head for place, head in enumerate(before) if place not in kept]
    return found + [_one_sided(old_size or size, head, "before", old) for head in gone]


def _memory(old: NetworkAtSize | None, new: NetworkAtSize | None) -> tuple[Move, ...]:
    """A side that is None has no figures, and does not keep the other's from being given."""
    before, after = (side.memory if side else {} for side in (old, new))
    if before is None or after is None:
        return ()
    moves = (Move(figure, before.get(figure), after.get(figure)) for figure in MEMORY_FIGURES)
    return tuple(move for move in moves if move.moved)


def unchanged_totals(trace: Trace) -> Iterator[Total]:
    """Those of a network against itself, which need no table."""
    for head in trace.heads:
        figures = [figure_of(LayerRow(trace, head.node), figure) for figure in HEAD_FIGURES]
        known = [None if set(axes) == {None} else axes for axes in figures]
        values = zip(TOTALS, (*known, trace.params, trace.macs), strict=True)
        yield Total(trace.label, head.output, head.node.name, tuple(Move(name, it, it) for name, it in values))


def _one_sided(size: str, head: HeadFigures, side: Literal["before", "after"], network: NetworkAtSize | None) -> Total:
    moves = tuple(Move(figure, None, None)._replace(**{side: head.figures[figure]}) for figure in TOTALS)
    memory = _memory(network, None) if side == "before" else _memory(None, network)
    return Total(size, head.output, head.layer, moves, side, memory=memory)


def _headlines(side: NetworkAtSize, other: NetworkAtSize | None) -> list[HeadFigures]:
    costs = side.costs
    if other and not side.summary and other.costs["params"] != other.layer_costs["params"]:
        costs["params"] = None  # the model has weights that are in no layer, so the sum of the layers is no total
    return [HeadFigures(output, layer, _figures(side, layer) | costs) for output, layer in _heads(side, other)]


def _figures(side: NetworkAtSize, layer: str) -> dict[str, Value]:
    if layer == INPUT:
        size = lengths(side.size)
        return {"out": size, "jump": (1,) * len(size), "rf": (1,) * len(size), "channels": None}
    figures = (*HEAD_FIGURES, "channels")
    return {figure: side.table.at[layer, figure] if layer and figure in side.table else None for figure in figures}


def _heads(side: NetworkAtSize, other: NetworkAtSize | None) -> list[tuple[str, str]]:
    """Each output's name, with each of its heads."""
    # A CSV names no outputs, so beside one both sides go by their layers alone.
    named = bool(side.summary) and (other is None or bool(other.summary))
    wiring = _wiring(side.table, other.table if other else side.table)
    if named and (side.lists_heads or wiring is None):
        return [(row["output"], row["layer"]) for row in side.summary]
    if wiring is None:
        return [(side.table.index[-1], "")]
    if named:
        outputs = [(row["output"], row["output" if row["output"] in wiring else "layer"]) for row in side.summary]
    else:
        outputs = [(name, name) for name in unread(wiring)]
    return heads_of(outputs, side.table, wiring)


def _wiring(table: pd.DataFrame, other: pd.DataFrame) -> Wiring | None:
    """What each layer reads. Without `sources` only the order of the rows shows it, and they may have been sorted."""
    in_step = list(table.index[table.index.isin(other.index)]) == list(other.index[other.index.isin(table.index)])
    if in_step and not ("sources" in table and "sources" in other):
        return {name: (previous,) for previous, name in zip((INPUT, *table.index), table.index)}
    if "sources" in table:
        return dict(zip(table.index, table["sources"]))
    if "sources" in other and set(table.index) == set(other.index):
        return dict(zip(other.index, other["sources"]))
    return None
