"""The smaller tables of a PDF, as listings."""

from collections.abc import Sequence
from itertools import zip_longest

from rfreport.report import figures
from rfreport.report.conventions import Difference
from rfreport.report.costs import Cost
from rfreport.report.derivation import DerivationLine
from rfreport.report.drawing import PAGE_WIDTH, Drawing
from rfreport.report.headlines import Headline
from rfreport.report.listing import LINE, Listing, Sheet
from rfreport.tables.advice import Ruler

_BAR = " " * 19  # the room for one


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

    return listing.sheet(paint=draw_bars, together=len(rows))


def steps_sheet(steps: Sequence[DerivationLine]) -> Sheet:
    """In two halves, side by side."""
    cells = [[figures.shortened(it.layers, 32), it.working, figures.figure(it.result)] for it in steps]
    half = len(cells) if len(cells) <= 4 else -(len(cells) // -2)
    rows = [[*left, *right] for left, right in zip_longest(cells[:half], cells[half:], fillvalue=[""] * 3)]
    listing = Listing((), rows, PAGE_WIDTH, phrase=3)
    return listing.sheet(shaded=(2, 5) if cells[half:] else (2,), together=half)


def differences_sheet(found: Sequence[Difference], target: str) -> Sheet:
    heads = ["Layer", "In", "Out", "Floor", "Caffe", "SAME", "VALID", "SAME shift", f"Exact in {target}"]
    rows = [[it.label, *it.cells, it.remedy] for it in found]
    listing = Listing(heads, rows, PAGE_WIDTH, phrase=len(heads) - 1)

    def shade_moved(drawing: Drawing, index: int, top: float, bottom: float) -> None:
        for column, is_moved in enumerate(found[index].moved, 1):
            if is_moved:
                left, right = listing.column(column)
                drawing.box("row-edited", left - 2, top, right + 2, bottom)

    return listing.sheet(paint=shade_moved)


def headlines_sheet(headlines: Sequence[Headline], named: bool, ruler: Ruler) -> Sheet:
    """`named` gives each row its head's name."""
    unit, dims = ruler.unit, ruler.dims
    columns = {
        "Of": [figures.shortened(it.label, 30) for it in headlines] if named else None,
        "Input": [it.size for it in headlines],
        "Output": [it.out for it in headlines],
        "Jump": figures.evened([it.jump for it in headlines], dims),
        "Field ": figures.evened([it.field + ("*" if it.context else " ") for it in headlines], dims),
        f"In {unit}": [it.measure.removesuffix(f" {unit}") or figures.UNKNOWN for it in headlines] if unit else None,
        "Share of input": [it.share for it in headlines],
        "Parameters": [it.params for it in headlines],
        "MACs": [it.macs for it in headlines],
    }
    shown = {head: cells for head, cells in columns.items() if cells}
    listing = Listing(list(shown), list(zip(*shown.values())), PAGE_WIDTH, phrase=None)
    return listing.sheet(shaded=[list(shown).index("Field ")])
