"""The smaller tables of a PDF, as listings."""

from collections.abc import Sequence

from rfreport.report import figures
from rfreport.report.conventions import Difference
from rfreport.report.costs import Cost
from rfreport.report.derivation import DerivationLine
from rfreport.report.drawing import PAGE_WIDTH, Drawing
from rfreport.report.headlines import Headline
from rfreport.report.listing import LINE, Listing, Sheet

_BAR = " " * 14  # the room for one
_HALF_WIDTH = 245


def costs_sheet(costs: Sequence[Cost]) -> Sheet:
    rows = [
        [
            figures.shortened(cost.title, 52),
            cost.output,
            *(cell for bar in (cost.params, cost.macs) for cell in (bar.value, bar.share, _BAR)),
        ]
        for cost in costs
    ]
    listing = Listing(["Stage", "Output", "Params", "", "", "MACs", "", ""], rows, PAGE_WIDTH, phrase=None)

    def draw_bars(drawing: Drawing, index: int, _: float, bottom: float) -> None:
        for bar, column in ((costs[index].params, 4), (costs[index].macs, 7)):
            left, right = listing.column(column)
            drawing.box("read", left, bottom - LINE + 2, left + (right - left) * bar.length / 100, bottom - 2.3)

    return Sheet(listing, list(listing.strips(draw_bars, len(rows))))


def steps_sheet(steps: Sequence[DerivationLine]) -> Sheet:
    """Half a page wide."""
    rows = [[figures.shortened(it.layers, 64), it.working, figures.figure(it.result)] for it in steps]
    listing = Listing((), rows, _HALF_WIDTH, phrase=None)
    result = listing.column(2)

    def shade_result(drawing: Drawing, _: int, top: float, bottom: float) -> None:
        drawing.box("band", result.left - 3, top, _HALF_WIDTH, bottom)

    return Sheet(listing, list(listing.strips(shade_result, len(rows))))


def differences_sheet(found: Sequence[Difference], target: str) -> Sheet:
    heads = ["Layer", "In", "Out", "Floor", "Caffe", "SAME", "VALID", "SAME shift", f"Exact in {target}"]
    rows = [[it.label, *it.cells, it.remedy] for it in found]
    listing = Listing(heads, rows, PAGE_WIDTH, phrase=len(heads) - 1)

    def shade_moved(drawing: Drawing, index: int, top: float, bottom: float) -> None:
        for column, is_moved in enumerate(found[index].moved, 1):
            if is_moved:
                left, right = listing.column(column)
                drawing.box("row-edited", left - 2, top, right + 2, bottom)

    return Sheet(listing, list(listing.strips(shade_moved)))


def headlines_sheet(headlines: Sequence[Headline], named: bool, unit: str) -> Sheet:
    heads = ["Of", "Input", "Output", "Jump", "Field ", f"In {unit}", "Of input", "Parameters", "MACs", "Stopped by"]
    rows = [
        [
            figures.shortened(it.label, 40),
            *(it.size, it.out, it.jump, it.field + ("*" if it.context else " ")),
            *(it.measure.removesuffix(f" {unit}"), it.share, it.params, it.macs, it.obstacle),
        ]
        for it in headlines
    ]
    shown = [index for index, column in enumerate(zip(*rows)) if any(column) and (index or named)]
    heads, *rows = [[row[index] for index in shown] for row in (heads, *rows)]
    stopped = any(it.obstacle for it in headlines)
    listing = Listing(heads, rows, PAGE_WIDTH, phrase=len(heads) - 1 if stopped else None)
    return Sheet(listing, list(listing.strips()))
