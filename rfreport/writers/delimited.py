"""CSV and JSON: the same bytes on every run and machine."""

import json
from typing import TYPE_CHECKING, Any

from rfreport.tables.column import Cell
from rfreport.text import guarded, number

if TYPE_CHECKING:
    import pandas as pd


def cell_text(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    return number(cell)


def to_csv(table: "pd.DataFrame") -> str:
    import numpy as np
    import pandas as pd

    cells = table.to_numpy(dtype=object, copy=True)
    for column in cells.T:
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in ("string", "boolean", "floating", "mixed-integer-float"):  # such a column repeats few values
            values = column.tolist()
            spelled = {cell: _csv_text(cell) for cell in set(values)}
            if kind != "string" or any(cell and cell != text for cell, text in spelled.items()):
                column[:] = np.fromiter(map(spelled.__getitem__, values), object, len(values))
        elif kind not in ("integer", "empty"):  # pandas writes those as we would
            column[:] = [_csv_text(cell) for cell in column]
    spelled_table = pd.DataFrame(cells, columns=table.columns, dtype=object, copy=False)
    return spelled_table.to_csv(index=False, lineterminator="\n")


def _csv_text(cell: Cell) -> str:
    return guarded(cell) if isinstance(cell, str) else cell_text(cell)


def to_json(value: Any) -> str:
    """Whole numbers have no `.0`."""
    return json.dumps(_plain(value), indent=2, ensure_ascii=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
