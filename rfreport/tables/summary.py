"""summary.csv: each network's headline figures. Networks of all kinds share it, so it always has three axes."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from rfreport.geometry.memory import memory_of
from rfreport.geometry.streaming import Streaming, on_time_axis
from rfreport.geometry.trace import Trace
from rfreport.tables.column import Column
from rfreport.tables.frames import exact_sum, tabulate
from rfreport.tables.layers import BY_FIGURE, COSTS, LayerRow

if TYPE_CHECKING:
    import pandas as pd


class HeadRow(NamedTuple):
    network: str
    output: str
    head: LayerRow
    totals: Mapping[str, int | None]  # of the whole network, by column


def _of_head(figure: str, meaning: str) -> Column[HeadRow]:
    """A column of layers.csv, at the head."""
    column = BY_FIGURE[figure]

    def on_three_axes(row: HeadRow) -> tuple[Any, ...]:
        return (None, None, None, *(column.value(row.head) or ()))[-3:]

    return Column(column.name, column.kind, meaning, on_three_axes)


def _params(row: HeadRow) -> int | None:
    stated = row.head.trace.network.stated_params
    return row.totals["params"] if stated is None else stated


def _memory(figure: str, meaning: str) -> Column[HeadRow]:
    return Column(figure, "count", meaning, lambda row: memory_of(row.head.trace, figure).total, expect="network")


def _streaming(row: HeadRow) -> Streaming:
    return row.head.trace.cached(on_time_axis, row.head.layer.name)


COLUMNS: tuple[Column[HeadRow], ...] = (
    Column("network", "text", "The report's name", attrgetter("network")),
    Column("input", "text", "The input size", attrgetter("head.trace.label")),
    Column(
        "output",
        "text",
        "The model's own name for the output, or else the name of the output's layer",
        attrgetter("output"),
    ),
    _of_head("out", "The head's output size"),
    _of_head("jump", "The head's jump"),
    _of_head("rf", "The head's receptive field"),
    Column(
        "params",
        "count",
        "The parameters of the whole network. It is empty if those of any layer are unknown, because a partial sum "
        "would mislead",
        _params,
    ),
    Column("macs", "count", "The MACs of the whole network, empty under the same rule", lambda row: row.totals["macs"]),
    Column("layer", "text", "The head's name", attrgetter("head.layer.name")),
    _memory("memory_inference", "The peak memory of the activations in inference, in bytes"),
    _memory("memory_training", "The memory of the activations that PyTorch saves for the backward pass, in bytes"),
)
# For `expect` alone. Most networks have no time axis, so the file has no such columns.
_OF_A_STREAM: tuple[Column[HeadRow], ...] = (
    Column("causal", "flag", "Whether it reads nothing ahead", lambda row: _streaming(row).causal, expect="head"),
    Column("ahead", "count", "Input samples that it reads ahead", lambda row: _streaming(row).ahead, expect="head"),
    Column("behind", "count", "Likewise, behind", lambda row: _streaming(row).behind, expect="head"),
)
ASSERTABLE = {column.figure: column for column in (*COLUMNS, *_OF_A_STREAM) if column.expect}


def summary_table(network: str, traces: Iterable[Trace], layers: "pd.DataFrame") -> "pd.DataFrame":
    totals = cost_totals(layers)
    rows = [
        HeadRow(network, head.output, LayerRow(trace, head.node), totals[trace.label])
        for trace in traces
        for head in trace.heads
    ]
    return tabulate(COLUMNS, rows, dims=3)


def head_rows(network: str, trace: Trace) -> list[HeadRow]:
    """The rows of one size, where no table of the layers is made."""
    totals = {"params": trace.params, "macs": trace.macs}
    return [HeadRow(network, head.output, LayerRow(trace, head.node), totals) for head in trace.heads]


def cost_totals(layers: "pd.DataFrame") -> dict[str, dict[str, int | None]]:
    """Each cost of the whole network, by input size."""
    import pandas as pd

    places, sizes = pd.factorize(layers["input"].to_numpy())
    totals: dict[str, dict[str, int | None]] = {str(size): {} for size in sizes}
    for cost in COSTS:
        cells = layers[cost]
        for place, of_size in enumerate(totals.values()):
            of_size[cost] = exact_sum(cells.take((places == place).nonzero()[0]) if len(sizes) > 1 else cells)
    return totals
