"""Where the parameters and the MACs go."""

from collections.abc import Sequence
from typing import NamedTuple

from rfreport.network.base import total
from rfreport.report import figures
from rfreport.report.outline import Stage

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
    outputs = [figures.on_axes(stage.rows[-1].node.size) for stage in stages]
    bars = _bars([stage.params for stage in stages]), _bars([stage.macs for stage in stages])
    return [*map(Cost, [stage.title for stage in stages], outputs, *bars)]


def _bars(values: Sequence[int | None]) -> list[Bar]:
    whole, largest = total(*values), max(value or 1 for value in values)
    return [
        Bar(
            figures.rounded(value),
            figures.percent(value / whole) if value and whole else "",
            round(100 * (value or 0) / largest, 1),
        )
        for value in values
    ]
