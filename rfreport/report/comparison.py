"""What a comparison shows, in words and charts, and how much of it fits on the two pages of a PDF."""

from collections import Counter
from functools import cached_property
from math import ceil
from typing import NamedTuple

from rfreport.checks.finding import Finding
from rfreport.comparison import Contender, Lineup
from rfreport.geometry.memory import MEMORY_FIGURES, memory_of
from rfreport.report import figures, growth, headlines, outline
from rfreport.report.cost_plot import LONGEST_NAME, CostPlot, Dot, cost_plot
from rfreport.report.drawing import Drawing
from rfreport.report.listing import cells_wide
from rfreport.tables.advice import Ruler
from rfreport.tables.comparison import StrideRow
from rfreport.text import in_bytes, plural

OVERVIEW_HEADS = ("Network", "Input", "Output", "Jump", "Field", "Params", "MACs", "Inference", "Training")
STRIDE_HEADS = ("Jump", "Layer", "Field", "Channels", "Params", "MACs")
_MOST_STRIDES = 8  # columns
_MOST_ALARMS = 1
# In points. Lines are counted for DejaVu Sans, the widest font that a report may get.
_PAGES = {"a4": 748, "letter": 702}
_LINE, _ROW, _STRIDE_LINE, _ALARM = 12, 15, 10, 35
_FIXED_ON_FIRST, _FIXED_ON_SECOND = 205, 130
_LOWEST_CHART, _HIGHEST_CHART = 125, 270
_FOR_ONE_PAGE, _FOR_TALL_CELLS = 2, 8  # networks


class StrideText(NamedTuple):
    """The cells under `STRIDE_HEADS`."""

    jump: str
    layer: str
    field: str
    channels: str
    params: str
    macs: str


class Profile:
    """One network's figures, as text."""

    def __init__(self, network: Contender, label: str, ink: str) -> None:
        self.name, self.ink, self.trace = network.name, ink, network.trace
        self.label = label  # the name, where room is short
        self._ruler = Ruler.of(network.analysis.design.input, len(self.trace.size))
        self.strides = [_stride_text(row) for row in network.strides if row.output]
        self.findings = [remark.finding for remark in headlines.remarks([network.analysis])]
        self.memory = [memory_of(self.trace, figure).total for figure in MEMORY_FIGURES]

    @property
    def overview(self) -> list[str]:
        """The cells under `OVERVIEW_HEADS`, after the name. They are of the head with the largest field.

        A head whose field is unknown may be that one, so it comes first.
        """
        trace = self.trace
        head = trace.main_head if trace.every_head_has_a_field else next(it for it in trace.heads if not it.field)
        is_bound = head.node.name in trace.upper_bounds
        field = figures.field_text(head.field, is_bound) + "*" * bool(head.node.global_context)
        measure = figures.field_measure(head.field, is_bound, self._ruler)
        return [
            trace.label,
            figures.size_text(head.node.size),
            figures.jump_text(head.field),
            f"{field} ({measure})" if measure else field,
            figures.rounded(trace.params),
            figures.rounded(trace.macs),
            *(figures.UNKNOWN if amount is None else in_bytes(amount) for amount in self.memory),
        ]

    def tally(self, with_codes: bool = True) -> dict[str, str]:
        """For each severity, its count and its codes: `3 warnings: gridding, merge-shift`."""
        said: dict[str, str] = {}
        for severity, count in Counter(finding.severity for finding in self.findings).items():
            codes = dict.fromkeys(finding.code for finding in self.findings if finding.severity == severity)
            amount = f"{count} ignored" if severity == "ignored" else plural(count, severity)
            said[severity] = f"{amount}: {', '.join(codes)}" if with_codes else amount
        return said

    @property
    def curve(self) -> growth.Curve:
        """Of the widest axis, over the rows that have a field."""
        fields = [self.trace.fields.get(row.node.name) for row in outline.fold(self.trace)]
        values: list[int | None] = [max(span.rf for span in field) for field in fields if field]
        label = self.label
        if not self.trace.every_head_has_a_field:
            label += ", so far:"
        elif self.trace.main_head.node.name in self.trace.upper_bounds:
            label += ", at most:"
        else:
            label += ":"
        return growth.Curve(label, self.ink, values)


def _stride_text(row: StrideRow) -> StrideText:
    assert row.output
    node, field = row.output.node, row.trace.fields[row.output.node.name]
    return StrideText(
        figures.jump_text(field),
        node.name,
        figures.field_text(field, node.name in row.trace.upper_bounds) + "*" * bool(node.global_context),
        figures.UNKNOWN if node.channels is None else figures.figure(node.channels),
        figures.rounded(row.params),
        figures.rounded(row.macs),
    )


class ComparisonPage:
    def __init__(self, comparison: Lineup, paper: str = "a4") -> None:
        self._page = _PAGES[paper]
        self.notes = [str(note) for note in comparison.notes]
        # In a PDF, long lists give way to the tables.
        self.brief_notes = [f"{it.gist}." if _lines(str(it), 105) > 2 else str(it) for it in comparison.notes]
        labels = _labels([network.name for network in comparison.networks])
        self.networks = [Profile(it, labels[place], f"series-{place}") for place, it in enumerate(comparison.networks)]
        sizes = {network.trace.label for network in self.networks}
        self.size = sizes.pop() if len(sizes) == 1 else None  # the input size, if all share one
        batches = {network.batch for network in comparison.networks}
        self.batch = batches.pop() if len(batches) == 1 else None
        self.short = len(self.networks) <= _FOR_ONE_PAGE  # the tables follow on from page one
        self.tall = len(self.networks) <= _FOR_TALL_CELLS  # parameters get a line of their own at each stride

    @property
    def first_errors(self) -> list[tuple[Profile, Finding]]:
        """Of each network that has one."""
        gravest = ((network, finding) for network in self.networks for finding in network.findings[:1])
        return [(network, finding) for network, finding in gravest if finding.severity == "error"]

    @property
    def brief_errors(self) -> list[tuple[Profile, Finding]]:
        """Those for which a PDF has room."""
        return self.first_errors[:_MOST_ALARMS]

    @property
    def overview_widths(self) -> list[list[str]]:
        """Text as wide as each cell, by which the table's font is chosen."""
        shown = slice(1 if self.size else 0, None)
        return [["0" * cells_wide(network.label), *network.overview[shown]] for network in self.networks]

    def memory_bar(self, network: Profile, figure: int) -> float:
        """In percent of the largest."""
        largest = max(it.memory[figure] or 1 for it in self.networks)
        return round(100 * (network.memory[figure] or 0) / largest, 1)

    @cached_property
    def chart_height(self) -> int:
        """Each of the two charts gets half of what is left of page one."""
        room = self._page - _FIXED_ON_FIRST - _ROW * len(self.networks)
        room -= sum(5 + _LINE * _lines(note, 105) for note in self.brief_notes)
        room -= _ALARM * len(self.brief_errors)
        if self.short:
            room -= self._second_page_height
        return max(min(room // 2, _HIGHEST_CHART), _LOWEST_CHART)

    def curves(self, height: int) -> Drawing | None:
        return growth.overlay([network.curve for network in self.networks], height)

    def plot(self, height: int) -> CostPlot | None:
        return cost_plot([(network.label, [Dot.of(network.trace)]) for network in self.networks], height)

    @cached_property
    def jumps(self) -> list[str] | None:
        """A column for each jump, unless the networks have too many among them. Each row then gives its own."""
        found = {
            figures.jump_text(field): [float("inf" if span.jump is None else span.jump) for span in field]
            for network in self.networks
            for stride in network.strides
            if (field := network.trace.fields[stride.layer])
        }
        return sorted(found, key=lambda jump: sorted(found[jump])) if len(found) <= _MOST_STRIDES else None

    @cached_property
    def stride_cells(self) -> list[list[StrideText | None]]:
        """A row for each network. One with too many jumps keeps its coarsest."""
        if self.jumps is not None:
            by_jump = [{stride.jump: stride for stride in network.strides} for network in self.networks]
            return [[strides.get(jump) for jump in self.jumps] for strides in by_jump]
        kept = [network.strides[-_MOST_STRIDES:] for network in self.networks]
        return [[*strides, *[None] * (max(map(len, kept)) - len(strides))] for strides in kept]

    @property
    def stride_widths(self) -> list[list[str]]:
        """The longest line of each cell, by which the table's font is chosen."""

        def longest(it: StrideText) -> str:
            return max(it.jump, it.field, it.macs if self.tall else it.macs + it.params, key=len)

        return [[longest(it) if it else "" for it in row] for row in self.stride_cells]

    @property
    def has_more_strides(self) -> bool:
        return any(len(network.strides) > _MOST_STRIDES for network in self.networks)

    @cached_property
    def spelled_out(self) -> list[list[Finding]]:
        """For each network, the findings whose messages fit into the PDF: the gravest, and each network's in turn."""
        room = self._page - self._second_page_height
        shown: list[list[Finding]] = [[] for _ in self.networks]
        waiting = [
            (headlines.GRAVEST_FIRST.index(finding.severity), turn, place, finding)
            for place, network in enumerate(self.networks)
            for turn, finding in enumerate(network.findings)
            if finding.severity != "ignored"
        ]
        for *_, place, finding in sorted(waiting, key=lambda it: it[:3]):
            room -= _LINE * _lines(f"{finding.code} {finding.message}", 78)
            if room < 0:
                break
            shown[place].append(finding)
        return shown

    @property
    def has_room_for_codes(self) -> bool:
        return self._second_page_height <= self._page

    @property
    def _second_page_height(self) -> int:
        """Without the findings' messages."""
        lines = 3 + self.tall + (self.jumps is None)
        strides = len(self.networks) * (4 + _STRIDE_LINE * lines)
        tallies = sum(3 + _LINE * _lines(" · ".join(it.tally().values()), 78) for it in self.networks if it.findings)
        return _FIXED_ON_SECOND + strides + tallies


def _labels(names: list[str]) -> list[str]:
    """Names that would read the same once shortened get a number."""
    labels = [figures.shortened(name, LONGEST_NAME) for name in names]
    if len(set(labels)) == len(names):
        return labels
    return [f"{number}. {figures.shortened(name, LONGEST_NAME - 4)}" for number, name in enumerate(names, 1)]


def _lines(text: str, width: int) -> int:
    return ceil(cells_wide(text) / width)
