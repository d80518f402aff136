"""One side of a comparison: a network's tables, wherever they came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from rfreport.diff.moves import Value
from rfreport.network.base import Size
from rfreport.network.graph import Layer
from rfreport.tables.advice import Ruler
from rfreport.tables.layers import BY_FIGURE, COLUMNS, COSTS
from rfreport.tables.options import options
from rfreport.tables.summary import cost_totals

# A table without the column `local` is from release 0.1.0, which knew these keys and so says nothing of any other.
_FIRST_KEYS = frozenset([
    "activation", "affine", "align_corners", "amount", "bias", "ceil", "channels", "coordinates", "dilation",
    "groups", "in_channels", "kernel", "like", "mode", "multiplier", "norm", "offset", "op", "output_pad", "over",
    "pad", "pad_mode", "params", "part", "parts", "per_position", "rate", "rounding", "scale", "separable", "shares",
    "size", "slopes", "stride", "within_channel",
])  # fmt: skip
LATER_FIGURES = list(BY_FIGURE)[list(BY_FIGURE).index("local") :]
_LATER_MODES = (("globalpool", "mode"), ("adaptivepool", "mode"))


@dataclass(frozen=True)
class Snapshot:
    """What a source does not hold is None.

    `layers` has the columns of layers.csv, possibly not all. Two of them are not text here: `sources` holds tuples of
    names, and `options` holds keys with their checked values.
    """

    name: str
    layers: pd.DataFrame
    findings: pd.DataFrame | None = None
    summary: pd.DataFrame | None = None
    settings: Mapping[str, Value] | None = None  # what is declared for the whole network
    ruler: Ruler | None = None
    borrowed: tuple[str, ...] = ()  # sizes that are not its own, at which it was analysed to meet the other side

    @cached_property
    def sizes(self) -> list[str]:
        return list(self.layers["input"].unique())

    @property
    def own_sizes(self) -> list[str]:
        return [size for size in self.sizes if size not in self.borrowed]

    @property
    def dims(self) -> int:
        return len(lengths(self.sizes[0]))

    @cached_property
    def at(self) -> dict[str, pd.DataFrame]:
        """The layers at each size, indexed by name, with one column for each figure. Axes are held as a tuple."""
        figures = {}
        for column in COLUMNS:
            names = column.names(self.dims)
            if self.layers.columns.intersection(names).empty:
                continue
            figures[column.figure] = self._by_axis(names) if column.has_axes else self.layers[column.name].tolist()
        table = pd.DataFrame(figures, index=pd.Index(figures.pop("layer"), dtype=object), dtype=object)
        return {str(size): rows for size, rows in table.groupby("input", sort=False)}

    def _by_axis(self, names: list[str]) -> list[Value]:
        missing = [None] * len(self.layers)
        axes = [self.layers[name].tolist() if name in self.layers else missing for name in names]
        unknown = (None,) * len(names)
        return [None if cells == unknown else cells for cells in zip(*axes)]

    @cached_property
    def costs(self) -> dict[str, dict[str, int | None]]:
        """The sums over its layers, by size. A cell that a spreadsheet rounded makes its sum unknown."""
        table = self.layers.reindex(columns=["input", *COSTS]).astype(object)
        return cost_totals(table.where(table.map(lambda cell: type(cell) in (int, str)), None))


def on_common_ground(old: Snapshot, new: Snapshot) -> tuple[Snapshot, Snapshot]:
    """Both sides, cut to the columns and keys that both can hold."""
    shared = [column for column in new.layers if column in old.layers]

    def narrowed(side: Snapshot, other: Snapshot) -> Snapshot:
        table = side.layers[shared] if old.dims == new.dims else side.layers
        if "local" not in shared:
            table = _in_first_release_terms(table, other.layers)
        return replace(side, layers=table)

    if len(shared) == old.layers.shape[1] == new.layers.shape[1]:
        return old, new
    return narrowed(old, new), narrowed(new, old)


def _in_first_release_terms(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Release 0.1.0 knew fewer keys, gave a global pooling no `mode`, and wrote a `subsample` as a pooling."""
    kinds = table["type"].tolist() if "type" in table else [None] * len(table)
    if "options" in table:
        known = [
            tuple((key, value) for key, value in keys if key in _FIRST_KEYS and (kind, key) not in _LATER_MODES)
            for kind, keys in zip(kinds, table["options"])
        ]
        table = table.assign(options=pd.Series(known, index=table.index, dtype=object))
    if "type" in table and "type" in other:
        subsamples = other.loc[other["type"] == "subsample", "layer"]
        of_one_sample = table.filter(regex="^kernel").eq(1).all(axis="columns")
        same = table["layer"].isin(subsamples) & table["type"].isin(("maxpool", "avgpool")) & of_one_sample
        table = table.assign(type=table["type"].mask(same, "subsample"))
    return table


def lengths(size: str) -> Size:
    """Those of a size as the `input` column names it."""
    return tuple(map(int, size.split("x")))


def with_typed_keys(table: pd.DataFrame, layers: Iterable[Layer]) -> pd.DataFrame:
    """A network's layers table as a snapshot holds it; `layers` has the layer of each row."""
    typed = pd.DataFrame([(layer.sources, options(layer)) for layer in layers], dtype=object)
    return table.assign(sources=typed[0], options=typed[1])
