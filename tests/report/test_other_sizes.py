"""The PDF prints one table of layers, from which every other size's can be read off."""

import pytest

from rfreport.report.network import Report
from rfreport.report.other_sizes import differences
from rfreport.report.printed_layers import heads
from rfreport.writers.documents import Style, report_document
from tests.report.cases import EIGHT_SIZES, HARD, conv, network, residual, study
from tests.report.test_pdf import pages

# Both branches have 16 units at 32, but part at 33.
PARTING = network(
    [
        conv("up", stride=2),
        {"name": "down", "type": "maxpool", "kernel": 2, "from": "input"},
        conv("up2", **{"from": "up"}),
        conv("same", stride=2, pad="same"),
        {"name": "resize", "type": "upsample", "size": 20},
    ],
    [32, 33, "40x57"],
)


@pytest.mark.parametrize("config", [PARTING, HARD["volume"], HARD["gated"] | {"input": PARTING["input"]}, "swin_t"])
def test_every_figure_can_be_read_off(config):
    report = Report(study(config))
    printed, *others = tables = [pane.table for pane in report.printed.panes]
    names, columns = [line.cells.name for line in printed.lines], [head.strip() for head in heads(report.ruler.unit)]
    read = [[[cell.strip() for cell in line.cells] for line in printed.lines] for _ in others]
    for head, rows, (shown, *values) in differences(tables, report.ruler.unit):
        if head == "MACs":
            continue
        column, ends = columns.index(head), rows.split(" to ")
        for row in range(names.index(ends[0]), names.index(ends[-1]) + 1):
            if shown == printed.lines[row].cells[column].strip():
                for table, value in zip(read, values):
                    table[row][column] = value
    for table, real in zip(read, others):
        assert [row[:-1] for row in table] == [[cell.strip() for cell in line.cells[:-1]] for line in real.lines]


def test_rows_that_change_alike_share_a_line():
    text = " ".join(pages(report_document(study("resnet50"), "pdf", Style())))
    assert text.count("layer1.0.conv1 conv k1") == 1
    assert "maxpool to layer2.0.conv1 Output 56 81 120x160" in text


def test_ten_times_the_sizes_add_few_pages():
    few, many = (
        pages(report_document(study(residual(30, sizes)), "pdf", Style()))
        for sizes in (EIGHT_SIZES[:4], range(200, 240))
    )
    assert len(many) <= len(few) + 4
    assert all(f"{side}x{side}" in " ".join(many).split("at the other sizes", 1)[1] for side in range(201, 240))
