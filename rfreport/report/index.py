"""All the networks side by side."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from rfreport.analysis import Study
from rfreport.geometry.ports import chosen_port
from rfreport.geometry.trace import Trace
from rfreport.report import figures, headlines
from rfreport.report.cost_plot import CostPlot, Dot, cost_plot
from rfreport.report.drawing import PAGE_WIDTH
from rfreport.report.listing import Listing, Sheet
from rfreport.tables.advice import Ruler

_HEADS = ("Network", "Input", "Output", "Jump", "Field ", "Of input", "Params", "MACs")
_PORT_WORDS = {"match": "matches", "repadded": "repads", "shifted": "shifts", "resized": "resizes", "fails": "fails"}
_TARGET_WORDS = {"tensorflow": "TF", "pytorch": "PyTorch", "caffe": "Caffe"}
_MOST_CELLED_ROWS = 100  # a longer PDF is set as a listing
_PLOT_HEIGHT = 270


class Size(msgspec.Struct):
    headlines: list[headlines.Headline]
    params: int | None
    macs: int | None
    port: str
    port_to: str
    dot: Dot


class Entry(msgspec.Struct):
    name: str
    title: str
    sizes: list[Size]
    tally: dict[str, int]

    @property
    def rows(self) -> int:
        return sum(len(size.headlines) for size in self.sizes)


def entry(study: Study) -> dict[str, Any]:
    sizes, ruler = [], Ruler.of(study.design.input, study.design.dims)
    for analysis in study.analyses:
        trace = analysis.trace
        port = _port_verdict(trace), _TARGET_WORDS.get(trace.network.port_to or "", "")
        sizes.append(Size(headlines.headlines(trace, ruler), trace.params, trace.macs, *port, Dot.of(trace)))
    tally = headlines.tally(headlines.remarks(study.analyses))
    plain: dict[str, Any] = msgspec.to_builtins(Entry(study.design.name, study.design.title, sizes, tally))
    return plain


def _port_verdict(trace: Trace) -> str:
    port = chosen_port(trace)
    return _PORT_WORDS.get(port.gravest or "", figures.UNKNOWN) if port else ""


class IndexPage:
    def __init__(self, entries: Sequence[dict[str, Any]], failures: dict[str, str]) -> None:
        self.entries = sorted(msgspec.convert(entries, list[Entry]), key=lambda it: it.name)
        self.failures = sorted(failures.items())
        self.long = sum(it.rows for it in self.entries) > _MOST_CELLED_ROWS
        sizes = [size for it in self.entries for size in it.sizes]
        self._largest = {cost: max((getattr(it, cost) or 1 for it in sizes), default=1) for cost in ("params", "macs")}
        targets = {size.port_to for size in sizes if size.port_to}
        self._mixed_ports = len(targets) > 1
        self.port_head = f"{targets.pop()} port" if len(targets) == 1 else "Port"

    def port(self, size: Size) -> str:
        """The cell names the framework where the column's head cannot."""
        return f"{size.port} ({size.port_to})" if self._mixed_ports and size.port else size.port

    def bar(self, size: Size, cost: str) -> float:
        """In percent of the largest."""
        return float(round(100 * (getattr(size, cost) or 0) / self._largest[cost], 1))

    @cached_property
    def plot(self) -> CostPlot | None:
        return cost_plot([(it.name, [size.dot for size in it.sizes]) for it in self.entries], _PLOT_HEIGHT)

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
        listing = Listing((*_HEADS, self.port_head, "Findings"), self._rows, PAGE_WIDTH)
        return Sheet(listing, list(listing.strips()))
