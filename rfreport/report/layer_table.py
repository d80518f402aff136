"""The layer table at one size: its cells, lanes and marks."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from rfreport.config.values import PerAxis
from rfreport.geometry.fields import Field
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.report import figures, lanes, layer_columns, sortable
from rfreport.report.drawing import Drawing
from rfreport.report.outline import Row, Stage
from rfreport.tables.advice import Ruler
from rfreport.tables.layers import starts
from rfreport.tables.options import value_text
from rfreport.text import once_or_by_axis

HEADS = ("Layer", "Operation", "Chan.", "Output", "Jump", "Field ", "Start", "Params", "MACs")
_NAMED_KEYS = (
    "window",
    "grid",
    "shift",
    "dilation",
    "halo",
    "behind",
    "ahead",
    "causal",
    "cross",
    "cell",
    "direction",
    "multiple",
)
_SHORT_WORDS = {"batchnorm": "bn", "instancenorm": "in", "groupnorm": "gn", "layernorm": "ln"}
_OTHER_SPELLINGS = (
    _SHORT_WORDS | {f"+{short}": f"+{word}" for word, short in _SHORT_WORDS.items()} | {"dw": "depthwise"}
)


class Cells(NamedTuple):
    name: str
    operation: str
    channels: str
    output: str
    jump: str
    field: str  # ends in `*` with global context, else in a space
    measure: str  # the field in ms or mm, without the unit
    start: str
    params: str
    macs: str


class TableLine(NamedTuple):
    row: Row
    cells: Cells
    junction: lanes.Junction
    dot: str  # the ink of its dot in the lanes
    mark: str  # `error`, `warning`, `edited` or empty


class LayerTable:
    def __init__(
        self, trace: Trace, rows: list[Row], stages: list[Stage], marks: Mapping[str, str], ruler: Ruler
    ) -> None:
        self._trace = trace
        self._ruler = ruler
        junctions = lanes.junctions(rows)
        self.lanes_width = lanes.width(junctions)
        cells = _evened([_cells(trace, row, ruler) for row in rows], ruler.dims)
        lines = {
            row: TableLine(row, its_cells, junction, _dot(row.node), _mark(row, marks))
            for row, its_cells, junction in zip(rows, cells, junctions)
        }
        self.lines = list(lines.values())
        # A short list of layers needs no headings.
        self.headed = len(stages) > 1 and (len(rows) > 20 or any(stage.name for stage in stages))
        self.groups: list[tuple[Stage | None, list[TableLine]]] = (
            [(stage, [lines[row] for row in stage.rows]) for stage in stages] if self.headed else [(None, self.lines)]
        )
        self._pictures: dict[tuple[lanes.Junction, str], Drawing] = {}

    def lanes_of(self, line: TableLine, heading: bool = False) -> Drawing:
        """One row's part of the graph; with `heading`, the part beside a heading above that row."""
        key = line.junction, "" if heading else line.dot
        if key not in self._pictures:
            self._pictures[key] = Drawing(self.lanes_width, 20)
            lanes.draw(self._pictures[key], [lanes.LanePosition(*key, 0, 10, 20)])
        return self._pictures[key]

    def cells_of(self, node: Node) -> Cells:
        return _cells(self._trace, Row([node], []), self._ruler)

    @property
    def columns(self) -> list[sortable.Value]:
        return sortable.described(layer_columns.columns(self._ruler.unit))

    @property
    def values(self) -> list[list[sortable.Value]]:
        """What the HTML sorts and filters each line by."""
        return [
            [
                cells.name,
                cells.operation,
                *layer_columns.row_figures(self._trace, row, self._ruler),
                _other_words(row, cells),
            ]
            for row, cells, *_ in self.lines
        ]

    def exact_totals(self, stage: Stage) -> str:
        return f"{figures.count(stage.params)} parameters, {figures.count(stage.macs)} MACs"

    def shortest(self, line: TableLine) -> str:
        name = line.row.node.name
        field = self._trace.fields.get(name) and self._trace.shortest_fields.get(name)
        return figures.on_axes(span.rf for span in field) if field else figures.UNKNOWN * line.row.node.local

    @cached_property
    def _block_starts(self) -> set[Row]:
        rows = [line.row for line in self.lines]
        return {row for before, row in pairwise(rows) if row.block != before.block}

    def starts_block(self, line: TableLine) -> bool:
        return line.row in self._block_starts


def _mark(row: Row, marks: Mapping[str, str]) -> str:
    found = {marks.get(node.name) for node in row.nodes}
    return next((mark for mark in ("error", "warning", "edited") if mark in found), "")


def _dot(node: Node) -> str:
    return "weighted" if node.layer.op.weighted else "plain"


def _cells(trace: Trace, row: Row, ruler: Ruler) -> Cells:
    node = row.node
    field = trace.fields.get(node.name)
    output = figures.size_text(node.size)
    if node.step.misfit:
        output = "unknown" if trace.is_unknown(node) else "fails"
    extent, jump, start = "global " if node.global_context else " ", "", ""
    if node.local or not node.size:
        context = any(member.global_context for member in row.nodes)
        extent = figures.field_text(field, node.name in trace.upper_bounds) + ("*" if context else " ")
        jump, start = figures.jump_text(field), _start(field)
    costs = ("" if cost == 0 else figures.count(cost) for cost in (row.params, row.macs))
    measure = figures.field_measure(field, node.name in trace.upper_bounds, ruler).removesuffix(f" {ruler.unit}")
    channels = figures.on_axes([node.channels])
    return Cells(node.name, _operation(row), channels, output, jump, extent, measure, start, *costs)


def _evened(rows: list[Cells], dims: int) -> list[Cells]:
    if dims < 3:
        return rows
    jumps, fields = figures.evened([it.jump for it in rows], dims), figures.evened([it.field for it in rows], dims)
    return [it._replace(jump=jump, field=field) for it, jump, field in zip(rows, jumps, fields)]


def _start(field: Field | None) -> str:
    """Most starts are halves, so a whole one gets a decimal too, and the digits line up."""
    text = figures.on_axes(starts(field))
    return f"{text}.0" if text.lstrip("-").replace(",", "").isdigit() else text


def _operation(row: Row) -> str:
    words = [row.node.layer.type, *window_words(row.node)]
    for key, value in row.node.layer.keys:
        if key == "mode" or (key == "scale" and isinstance(value, PerAxis) and len(set(value.values)) == 1):
            words.append(str(value))
    words += [] if row.node.layer.op.window else _reach_words(row.node)
    for node in row.nodes:
        keys = dict(node.layer.keys)
        attached = [keys[key] for key in ("norm", "activation") if keys.get(key, "none") != "none"]
        if node is not row.node:
            attached.insert(0, node.layer.type)
        words += [f"+{_SHORT_WORDS.get(word, word)}" for word in attached]
    return " ".join(words)


def _other_words(row: Row, cells: Cells) -> str:
    """The folded layers' names, and the other spelling of each word that has two: `+batchnorm` for `+bn`."""
    words = [node.name for node in row.nodes[1:]]
    words += [_OTHER_SPELLINGS[word] for word in cells.operation.split() if word in _OTHER_SPELLINGS]
    return " ".join(words)


def _reach_words(node: Node) -> list[str]:
    """`window 7 shift 3`, or `gru both`: what says how far a layer without a kernel reads."""
    declared, words = {key: value_text(value) for key, value in node.layer.keys}, []
    for key in _NAMED_KEYS:
        value = declared.get(key)
        if value == "true":
            words.append(key)
        elif value and key in ("cell", "direction"):
            words.append(value)
        elif value and (key, value) not in (("shift", "0"), ("halo", "0"), ("dilation", "1"), (key, "false")):
            words.append(f"{key} {value}")
    return words


def window_words(node: Node) -> list[str]:
    """`k3 s2 d2 p1 g32`, without what is 1 or 0 anyway. Padding is as resolved at this size."""
    op, change, words = node.layer.op.window, node.layer.op.border_change, []
    if op:
        words = [f"k{figures.on_axes(op.kernel)}"]
        steps = {"s": op.stride, "d": op.dilation}
        words += [letter + figures.on_axes(values) for letter, values in steps.items() if set(values) != {1}]
    if (op or change) and node.step.edges:
        sign = -1 if change == "crops" else 1
        windows = [through.window for through in node.step.edges[0].maps if through.window]
        pairs = [(sign * window.before, sign * window.after) for window in windows]
        amounts = [str(before) if before == after else f"({before},{after})" for before, after in pairs]
        if set(amounts) - {"0"}:
            words.append(("p" if op else "") + once_or_by_axis(amounts))
    if op and op.groups != 1:
        words.append("dw" if op.groups == "depthwise" else f"g{op.groups}")
    return words
