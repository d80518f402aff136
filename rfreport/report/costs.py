"""Where the parameters and the MACs go."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from rfreport.report import figures
from rfreport.report.outline import Stage
from rfreport.tables.frames import sums

_FEW_LAYERS = 12  # with weights; so few get a bar each


class Bar(NamedTuple):
    value: str
    share: str  # of the total; empty where that is unknown
    length: float  # in percent of the longest bar


class Cost(NamedTuple):
    title: str
    output: str
    params: Bar
    macs: Bar


def costs(stages: Sequence[Stage]) -> list[Cost]:
    """Empty unless there is something to compare."""
    costly = [row for stage in stages for row in stage.rows if row.params != 0 or row.macs != 0]
    if len(costly) <= _FEW_LAYERS:
        stages = [Stage([row]) for row in costly]
    stages = [stage for stage in stages if stage.params != 0 or stage.macs != 0]
    if sum(bool(stage.params or stage.macs) for stage in stages) < 3:
        return []
    outputs = [figures.size_text(stage.rows[-1].node.size) for stage in stages]
    steps = [(place, node.step) for place, stage in enumerate(stages) for row in stage.rows for node in row.nodes]
    table = pd.DataFrame([(place, step.params, step.macs) for place, step in steps], dtype=object)
    table.columns = pd.Index(["stage", "params", "macs"])
    bars = [_bars(sums(table[cost], table["stage"])) for cost in ("params", "macs")]
    return [*map(Cost, [stage.title for stage in stages], outputs, *bars)]


def _bars(by_stage: "pd.Series[Any]") -> list[Bar]:
    amounts = by_stage.astype(float)
    shares = (amounts / amounts.sum(skipna=False)).fillna(0)
    lengths = (100 * amounts / amounts.max()).fillna(0)
    return [
        Bar(figures.rounded(value), figures.percent(share) if share else "", round(length, 1))
        for value, share, length in zip(by_stage, shares, lengths)
    ]
