"""All the networks side by side."""

from collections.abc import Sequence
from functools import cached_property
from math import log
from pathlib import Path
from typing import Any

import msgspec

from rfreport.analysis import Study
from rfreport.files import report_name
from rfreport.geometry.ports import chosen_port
from rfreport.geometry.trace import Trace
from rfreport.references import CodeReference
from rfreport.report import figures, headlines, sortable
from rfreport.report.cost_plot import CostPlot, Dot, cost_plot
from rfreport.report.drawing import PAGE_WIDTH
from rfreport.report.listing import Listing, Sheet
from rfreport.report.sortable import SortableColumn
from rfreport.tables.advice import Ruler
from rfreport.text import naturally

_HEADS = ("Network", "Input", "Output", "Jump", "Field ", "Of input", "Params", "MACs")
_PORT_WORDS = {"match": "matches", "repadded": "repads", "shifted": "shifts", "resized": "resizes", "fails": "fails"}
_TARGET_WORDS = {"tensorflow": "TF", "pytorch": "PyTorch", "caffe": "Caffe"}
_MOST_CELLED_ROWS = 100  # a longer PDF is set as a listing
_COSTS_AND_FINDINGS = ("25.6M bar", "4.09G bar", "2 errors")  # as wide as these cells get
_PLOT_HEIGHT = 270
_WIDEST_LINEAR = 30  # beyond this ratio of costs, the least would have no bar to see


class Size(msgspec.Struct):
    headlines: list[headlines.Headline]
    params: int | None
    macs: int | None
    port: str
    port_to: str
    dot: Dot
    values: list[dict[str, sortable.Value]]  # the exact figures of each headline, by the key of their column


class Listed(msgspec.Struct, kw_only=True, tag=True):
    """The build fills in what depends on the folder."""

    name: str
    page: str | None = None  # of its report, to link to


class LeftOut(Listed):
    """A report that is in the folder, but that no build has shown to be current."""


class Entry(Listed):
    title: str
    sizes: list[Size]
    tally: dict[str, int]
    baseline: str = ""  # as the config names it
    baseline_report: str = ""

    def __post_init__(self) -> None:
        # The build's cache does not keep the order of keys.
        self.tally = {name: self.tally[name] for name in headlines.GRAVEST_FIRST if name in self.tally}

    @property
    def rows(self) -> int:
        return sum(len(size.headlines) for size in self.sizes)


def entry(study: Study) -> dict[str, Any]:
    design = study.design
    sizes, ruler = [], Ruler.of(design.input, design.dims)
    for analysis in study.analyses:
        trace = analysis.trace
        lines = headlines.headlines(trace, ruler)
        port = _port_verdict(trace), _TARGET_WORDS.get(trace.network.port_to or "", "")
        values = [_head_values(trace, line.layer, ruler) for line in lines]
        sizes.append(Size(lines, trace.params, trace.macs, *port, Dot.of(trace), values))
    _even_out(sizes, design.dims)
    tally = headlines.tally(headlines.remarks(study.analyses))
    made = Entry(design.title, sizes, tally, _baseline_name(design.config.baseline), name=design.name)
    plain: dict[str, Any] = msgspec.to_builtins(made)
    return plain


def _even_out(sizes: list[Size], dims: int) -> None:
    """A volume's jumps and fields give every axis once one of them has to."""
    lines = [line for size in sizes for line in size.headlines]
    jumps = iter(figures.evened([line.jump for line in lines], dims))
    fields = iter(figures.evened([line.field for line in lines], dims))
    for size in sizes:
        size.headlines = [line._replace(jump=next(jumps), field=next(fields)) for line in size.headlines]


def _baseline_name(baseline: Path | str | CodeReference | None) -> str:
    return report_name(baseline if isinstance(baseline, Path) else str(baseline or ""))


def _head_values(trace: Trace, layer: str, ruler: Ruler) -> dict[str, sortable.Value]:
    field, is_upper_bound = trace.fields.get(layer), layer in trace.upper_bounds
    values = {
        "input": list(trace.size),
        "output": sortable.on_axes(trace.nodes[layer].size),
        "jump": sortable.on_axes(span.jump for span in field or ()),
        "field": sortable.field_value(field, is_upper_bound),
        "share": sortable.share_value(field, is_upper_bound, trace.size),
        "params": sortable.exact(trace.params),
        "macs": sortable.exact(trace.macs),
    }
    if ruler.unit:
        values[ruler.unit] = sortable.measure_value((span.rf for span in field or ()), is_upper_bound, ruler)
    return values


def _port_verdict(trace: Trace) -> str:
    port = chosen_port(trace)
    return _PORT_WORDS.get(port.gravest or "", figures.UNKNOWN) if port else ""


class IndexPage:
    def __init__(self, entries: Sequence[dict[str, Any]], failures: dict[str, str]) -> None:
        listed = sorted(msgspec.convert(entries, list[Entry | LeftOut]), key=lambda it: naturally(it.name))
        self.entries = [it for it in listed if isinstance(it, Entry)]
        self.with_errors = [it for it in self.entries if "error" in it.tally]
        self.left_out = [it for it in listed if isinstance(it, LeftOut)]
        self.failures = sorted(failures.items(), key=lambda it: naturally(it[0]))
        self.long = sum(it.rows for it in self.entries) > _MOST_CELLED_ROWS
        self._by_name = {it.name: it for it in listed}
        sizes = [size for it in self.entries for size in it.sizes]
        known = {cost: [count for it in sizes if (count := getattr(it, cost))] or [1] for cost in ("params", "macs")}
        self._spans = {cost: (min(counts), max(counts)) for cost, counts in known.items()}
        self.is_logarithmic = any(largest > _WIDEST_LINEAR * least for least, largest in self._spans.values())
        targets = {size.port_to for size in sizes if size.port_to}
        self._mixed_ports = len(targets) > 1
        self.port_head = f"{targets.pop()} port" if len(targets) == 1 else "Port"

    def port(self, size: Size) -> str:
        """The cell names the framework where the column's head cannot."""
        return f"{size.port} ({size.port_to})" if self._mixed_ports and size.port else size.port

    def in_full(self, size: Size, cost: str) -> str:
        return figures.count(getattr(size, cost))

    def bar(self, size: Size, cost: str) -> float:
        """In percent of the largest. A logarithmic scale starts at a third of the least."""
        count, (least, largest) = getattr(size, cost) or 0, self._spans[cost]
        if count and self.is_logarithmic:
            return round(100 * log(3 * count / least) / log(3 * largest / least), 1)
        return float(round(100 * count / largest, 1))

    def baseline_of(self, network: Entry) -> Listed | None:
        return self._by_name.get(network.baseline_report)

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        """Of the HTML's table."""
        keys = {key for it in self.entries for key in it.sizes[0].values[0]}
        return sortable.described(
            [
                SortableColumn("network", "Network", "text", also=("name",), main=True, searched=True),
                SortableColumn("input", "Input", also=("size",), main=True),
                sortable.OUTPUT,
                sortable.JUMP,
                sortable.FIELD,
                SortableColumn("share", "Of input", unit="%"),
                sortable.PARAMS,
                sortable.MACS,
                SortableColumn("port", self.port_head, "text"),
                SortableColumn("findings", "Findings", order=("errors", "warnings", "findings")),
                SortableColumn("errors"),
                SortableColumn("warnings"),
                *(SortableColumn(unit, unit=unit) for unit in ("ms", "mm") if unit in keys),
                sortable.WORDS,
            ]
        )

    @property
    def values(self) -> list[list[sortable.Value]]:
        """What the HTML sorts and filters each row by."""
        keys, rows = [column["key"] for column in self.columns], []
        for network in self.entries:
            counts = {f"{name}s": network.tally.get(name, 0) for name in ("error", "warning")}
            counts["findings"] = sum(network.tally.values()) - network.tally.get("ignored", 0)
            for size in network.sizes:
                port = None if size.port in ("", figures.UNKNOWN) else size.port
                for it, of_head in zip(size.headlines, size.values):
                    words = " ".join([network.title, it.size, *[it.label] * (len(size.headlines) > 1)])
                    row = of_head | counts | {"network": network.name, "port": port, sortable.WORDS.key: words}
                    rows.append([row.get(key) for key in keys])
        return rows

    @cached_property
    def plot(self) -> CostPlot | None:
        return cost_plot([(it.name, [size.dot for size in it.sizes]) for it in self.entries], _PLOT_HEIGHT)

    @property
    def widest_cells(self) -> list[list[str]]:
        """What has to fit on one line of the PDF's table. Long names and a volume's shares may wrap."""
        return [
            [
                network.name[:20],
                it.size,
                it.out,
                it.jump,
                it.field,
                it.share[:11],
                self.port(size),
                *_COSTS_AND_FINDINGS,
            ]
            for network in self.entries
            for size in network.sizes
            for it in size.headlines
        ]

    @cached_property
    def _rows(self) -> list[list[str]]:
        rows = []
        for network in self.entries:
            said = " ".join(f"{count}{name[0].upper()}" for name, count in network.tally.items())
            for size in network.sizes:
                costs = figures.rounded(size.params), figures.rounded(size.macs)
                for it in size.headlines:
                    name = network.name + f" › {it.label}" * (len(size.headlines) > 1)  # noqa: RUF001
                    field = it.field + ("*" if it.context else " ")
                    rows.append([name, it.size, it.out, it.jump, field, it.share, *costs, self.port(size), said])
                    if it.measure:
                        rows.append(["", "", "", "", f"{it.measure} ", *[""] * 5])
                    said = ""
        return rows

    @cached_property
    def sheet(self) -> Sheet:
        return Listing((*_HEADS, self.port_head, "Findings"), self._rows, PAGE_WIDTH).sheet()
