"""Tables as DataFrames.

A frame holds Python's own values (dtype `object`), with None for unknown. So a cost stays exact past 64 bits, and the
frame is a single block, which pandas makes and writes many times as fast as one with a dtype for each column. Only the
frames that are handed to users get dtypes.

pandas is imported on first use, since `check`, `locate` and `schema` need the columns but no table.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from math import prod
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from rfreport.tables.column import Column, Subject, kinds

if TYPE_CHECKING:
    import pandas as pd


def tabulate(columns: Sequence[Column[Subject]], subjects: Sequence[Subject], dims: int) -> "pd.DataFrame":
    """A frame with one row for each subject."""
    import numpy as np
    import pandas as pd

    headings = _headings(tuple(columns), dims)
    shape = len(headings), len(subjects)
    cells = np.fromiter(chain.from_iterable(_cells(columns, subjects, dims)), object, prod(shape)).reshape(shape)
    return pd.DataFrame(cells.T, columns=headings.view(), dtype=object, copy=False)


@cache
def _headings(columns: tuple[Column[Any], ...], dims: int) -> "pd.Index[str]":
    import pandas as pd

    return pd.Index(list(kinds(columns, dims)), dtype=object)


def _cells(columns: Sequence[Column[Subject]], subjects: Sequence[Subject], dims: int) -> Iterable[Iterable[Any]]:
    unknown = (None,) * dims
    for column in columns:
        values = map(column.value, subjects)
        if column.has_axes:
            by_row = [axes or unknown for axes in values]
            for axis in range(dims):
                yield map(itemgetter(axis), by_row)
        else:
            yield values


def exact_sum(figure: "pd.Series[Any]") -> int | None:
    """None if any part is, since a partial sum would mislead."""
    return None if None in figure.tolist() else figure.sum()


def sums(figure: "pd.Series[Any]", groups: Any) -> "pd.Series[Any]":
    """The `exact_sum` in each of many groups of rows."""
    grouped = figure.groupby(groups, sort=False)
    totals = grouped.sum().astype(object)
    if None not in figure.tolist():
        return totals
    return totals.where(grouped.count() == grouped.size(), None)


def with_dtypes(frame: "pd.DataFrame", columns: Iterable[Column[Any]]) -> "pd.DataFrame":
    """For users: nullable dtypes, with `pd.NA` for unknown. Counts past 64 bits stay Python's integers."""
    import numpy as np
    import pandas as pd

    kind_of, cells = kinds(columns), frame.to_numpy().T
    missing = pd.isna(cells)
    # Filling and masking here is many times as fast as `astype`, which would also pass large counts through floats.
    by_column = zip(frame.columns.tolist(), np.where(missing, 0, cells), missing)
    arrays = {name: _array(kind_of[name], filled, mask.copy()) for name, filled, mask in by_column}
    return pd.DataFrame(arrays, copy=False)


def _array(kind: str, filled: Any, missing: Any) -> Any:
    import numpy as np
    import pandas as pd

    if kind == "text":
        return np.where(missing, "", filled)
    if kind == "real":
        return pd.arrays.FloatingArray(filled.astype(np.float64), missing)
    if kind == "flag":
        return pd.arrays.BooleanArray(filled.astype(bool), missing)
    try:
        return pd.arrays.IntegerArray(filled.astype(np.int64), missing)
    except OverflowError:
        return np.where(missing, np.array(pd.NA, object), filled)
