"""`rfreport sizes` as a table: one row for each input length."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from rfreport.errors import InputError
from rfreport.geometry.confirmed_sizes import AnyRules
from rfreport.geometry.lengths import Chain
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.graph import Network
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate

if TYPE_CHECKING:
    import pandas as pd


class LengthRow(NamedTuple):
    length: int
    runs: bool | None = None
    clean: bool | None = None
    runs_by_axis: tuple[bool | None, ...] = ()
    clean_by_axis: tuple[bool | None, ...] = ()
    same_size: bool | None = None


COLUMNS: tuple[Column[LengthRow], ...] = (
    Column("size", "count", "The input's length, on every axis", attrgetter("length")),
    Column("runs", "flag", "Whether every layer fits, and every merge agrees", attrgetter("runs")),
    Column(
        "clean",
        "flag",
        "Whether it runs, and each strided window uses as much padding after as before",
        attrgetter("clean"),
    ),
    Column("runs_*", "flag", "The same, for this length on one axis alone", attrgetter("runs_by_axis")),
    Column("clean_*", "flag", "Likewise", attrgetter("clean_by_axis")),
    Column("same_size", "flag", "Whether it runs, and every output is as large as the input", attrgetter("same_size")),
)


def sizes_table(rules: AnyRules, network_at: Callable[[Size], Network], dims: int, lengths: range) -> "pd.DataFrame":
    """`network_at` is asked for each size if the rules' own layers hold at one only."""
    if rules.retrace_reason:
        rows = [_traced(network_at, length, dims) for length in lengths]
    else:
        rows = [_by_rule(rules, length) for length in lengths]
    return tabulate(COLUMNS, rows, dims)


def _by_rule(rules: AnyRules, length: int) -> LengthRow:
    runs, clean = zip(*rules.verdicts(length))
    same_size: list[bool | None] = [length in known for known in rules.same_size] or [None]
    return LengthRow(length, _all(runs), _all(clean), runs, clean, _all([*runs, *same_size]))


def _traced(network_at: Callable[[Size], Network], length: int, dims: int) -> LengthRow:
    try:
        trace = Trace(network_at((length,) * dims), (length,) * dims)
    except InputError:  # the model says nothing of this size
        return LengthRow(length)
    runs = _all(None if trace.is_unknown(node) else False for node in trace.misfits)
    if trace.network.code:  # it may run to its end through layers that are not understood
        runs = trace.network.code.runs_at(trace.size)
    clean = _all([runs, *(Chain.of(trace.network, axis, {}).attempt(length).clean for axis in range(dims))])
    outputs = [trace.nodes[layer].size for layer in trace.network.outputs.values()]
    same_size = _all([runs, *(size == trace.size if size else None for size in outputs)])
    return LengthRow(length, runs, clean, same_size=same_size)


def _all(verdicts: Iterable[bool | None]) -> bool | None:
    found = set(verdicts)
    if False in found:
        return False
    return None if None in found else True
