"""`rfreport sizes` as a table: one row for each input length."""

from collections.abc import Callable, Iterable

from rfreport.errors import InputError
from rfreport.geometry.lengths import Chain
from rfreport.geometry.size_rules import SizeRules
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.graph import Network
from rfreport.tables.table import Column, Row, Table, on_axes

COLUMNS = (
    Column("size", "count", "The input's length, on every axis"),
    Column("runs", "flag", "Whether every layer fits, and every merge agrees"),
    Column("clean", "flag", "Whether it runs, and each strided window uses as much padding after as before"),
    Column("runs_*", "flag", "The same, for this length on one axis alone"),
    Column("clean_*", "flag", "Likewise"),
)


def sizes_table(rules: SizeRules, network_at: Callable[[Size], Network], dims: int, lengths: range) -> Table:
    """`network_at` is asked for each size if the rules' own layers hold at one only."""
    if rules.bound:
        rows = [_traced(network_at, length, dims) for length in lengths]
    else:
        rows = [_row(length, *zip(*rules.verdicts(length))) for length in lengths]
    return Table(on_axes(COLUMNS, dims), rows)


def _row(length: int, runs: Iterable[bool | None], clean: Iterable[bool | None]) -> Row:
    return (length, _all(runs), _all(clean), *runs, *clean)


def _traced(network_at: Callable[[Size], Network], length: int, dims: int) -> Row:
    try:
        trace = Trace(network_at((length,) * dims), (length,) * dims)
    except InputError:  # the model says nothing of this size
        return _row(length, (None,) * dims, (None,) * dims)
    runs = _all(None if trace.is_unknown(node) else False for node in trace.misfits)
    clean = _all([runs, *(Chain.of(trace.network, axis, {}).attempt(length).clean for axis in range(dims))])
    return (length, runs, clean, *(None,) * 2 * dims)


def _all(verdicts: Iterable[bool | None]) -> bool | None:
    found = set(verdicts)
    return False if False in found else None if None in found else True
