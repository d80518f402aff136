"""A branch that is local on one axis only counts on that axis."""

import pytest

import rfreport
from rfreport.geometry.top_down import descend
from tests.geometry.networks import conv, layer, net
from tests.helpers import row


@pytest.mark.parametrize("spread", [{"kind": "identity"}, {"kind": "upsample", "like": "a"}])
def test_a_strip_widens_the_field_along_its_length(spread):
    analysis = rfreport.analyze(
        net(
            conv("a", 3, pad=1),
            layer("rows", "adaptivepool", size=["keep", 1]),
            conv("b", [5, 1], pad=[2, 0]),
            layer("gate", **spread),
            layer("out", "mul", ["a", "gate"]),
            size=20,
        )
    )
    figures = row(analysis, "out")
    assert (figures["rf_h"], figures["rf_w"], figures["rf_shortest_h"], figures["global_context"]) == (7, 3, 3, True)
    place = analysis.locate("out", (10, 10))  # seven whole rows
    assert (place.box, place.pixels) == (((7, 13), (0, 19)), 7 * 20)
    assert analysis.seen_by("out", (10, 10)).units == 7 * 20
    assert [descend(analysis.trace, "out", axis)[-1].below for axis in (0, 1)] == [7, 3]
    rows, columns = analysis.tilings[0].axes
    assert (rows.halo, rows.uncut, columns.step, bool(columns.uncut)) == ((3, 3), None, 20, True)
    assert figures["context"] == "w"
