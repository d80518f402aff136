"""The layer table as a PDF prints it: strips of lines, with the graph's lanes drawn beside them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from rfreport.report import lanes
from rfreport.report.drawing import PAGE_WIDTH, Drawing
from rfreport.report.figures import shortened
from rfreport.report.layer_table import HEADS, Cells, LayerTable, TableLine
from rfreport.report.listing import LINE, Listing, Sheet, Strip
from rfreport.report.outline import Stage

_HEADING = 18  # its height in points, as in print.css
_FIELD, _MEASURE = map(Cells._fields.index, ("field", "measure"))


def heads(unit: str) -> tuple[str, ...]:
    """One for each of a row's cells."""
    return (*HEADS[:_MEASURE], f"In {unit}", *HEADS[_MEASURE:])


def layer_sheet(table: LayerTable, unit: str, anchors: Mapping[str, str]) -> Sheet:
    """`anchors` are the ids of the rows that links lead to, by their names."""

    def listed(cells: Sequence[str]) -> Sequence[str]:
        return cells if unit else (*cells[:_MEASURE], *cells[_MEASURE + 1 :])

    rows = {line.row: listed(line.cells) for line in table.lines}
    listing = Listing(listed(heads(unit)), list(rows.values()), PAGE_WIDTH - table.lanes_width)
    strips = []
    written = {row: listing.lines(cells) for row, cells in rows.items()}
    # Short strips fill pages better, and long ones are faster.
    most_lines = 14 if len(rows) < 300 else 21
    for stage, lines in _pieces(table, max(round(most_lines * len(rows) / sum(map(len, written.values()))), 1)):
        texts = [written[line.row] for line in lines]
        strips.append(
            Strip(
                "\n".join(each for text in texts for each in text),
                _behind(table, listing, lines, list(map(len, texts)), _HEADING if stage else 0),
                shortened(stage.title, 48) if stage else "",
                stage.totals if stage else "",
                [anchors[line.cells.name] for line in lines if line.cells.name in anchors],
            )
        )
    return Sheet(listing, strips, table.lanes_width)


def _pieces(table: LayerTable, most: int) -> Iterator[tuple[Stage | None, list[TableLine]]]:
    """At most `most` rows to keep on one page, cut between blocks, with the stage that begins there."""
    for stage, lines in table.groups:
        pending: list[TableLine] = []
        for _, group in groupby(lines, lambda line: line.row.block):
            block = list(group)
            for start in range(0, len(block), most):
                part = block[start : start + most]
                if pending and len(pending) + len(part) > most:
                    yield stage, pending
                    stage, pending = None, []
                pending += part
        yield stage, pending


def _behind(table: LayerTable, listing: Listing, lines: list[TableLine], heights: list[int], top: float) -> Drawing:
    """The lanes, rules and marks of one strip, whose first line starts at `top`."""
    indent, field = table.lanes_width, listing.column(_FIELD)
    drawing = Drawing(PAGE_WIDTH, top + LINE * sum(heights))
    drawing.box("band", indent + field.left - 3, top, indent + field.right + 1, drawing.height)
    is_headed = top > 0
    places = [lanes.LanePosition(lines[0].junction, "", 0, 0, top)] if is_headed else []
    for line, height in zip(lines, heights):
        bottom = top + LINE * height
        if line.mark:
            drawing.box(f"row-{line.mark}", indent - 1, top, PAGE_WIDTH, bottom)
            drawing.box(f"flag-{line.mark}", PAGE_WIDTH - 1.5, top + 1, PAGE_WIDTH, bottom - 1)
        if table.starts_block(line) or (is_headed and line is lines[0]):
            drawing.line("grid", (indent, top + 0.2), (PAGE_WIDTH, top + 0.2))
        places.append(lanes.LanePosition(line.junction, line.dot, top, top + LINE / 2, bottom))
        top = bottom
    lanes.draw(drawing, places)
    return drawing
