"""A field is also given in ms or mm, wherever a report gives one."""

import re

import pytest

from rfreport.report.index import entry as index_entry
from rfreport.writers.documents import Style, index_document, report_document
from tests.report.cases import conv, network, study
from tests.report.test_pdf import pages

LAYERS = [conv("a", 5), conv("b", 7)]  # a field of 11


@pytest.mark.parametrize(
    ("settings", "figure", "unit"),
    [
        ({"dims": 1, "sample_rate": 800}, "13.75", "ms"),
        ({"dims": 2, "sample_rate": 800}, "13.75", "ms"),
        ({"dims": 3, "spacing": [3, 0.5, 0.5]}, "33x5.5x5.5", "mm"),
    ],
)
def test_every_part_has_the_field_in_the_unit(settings, figure, unit):
    measured, measure = study(network(LAYERS, [32], input=settings)), f"{figure} {unit}"
    page = report_document(measured, "html", Style()).decode()
    parts = dict(re.findall(r'<section id="(\w+)"(.*?)</section>', page, re.S))
    for said in (
        f">{measure}<",
        f">{figure}</td>",
        f"field 11<small> ({measure})<",
    ):  # the tile, the table and the chart
        assert said in parts["summary"]
    assert f"<td>{figure}<" in parts["layers"]
    for part in ("fields", "derivation", "explorer"):
        assert f"({measure})" in parts[part]
    assert f" 11 {figure} " in " ".join(pages(report_document(measured, "pdf", Style()))).split("Operation")[1]
    assert measure in index_document([index_entry(measured)], {}, "html", Style(), None).decode().replace("<wbr>", "")
