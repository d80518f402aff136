import random
import re

import pytest

from rfreport.report.tradeoff import Candidate, Threshold, tradeoff


def dots(drawing, ink):
    return [(float(x), float(y)) for x, y in re.findall(r"M([-\d.]+) ([-\d.]+)", dict(drawing.paths).get(ink, ""))]


def test_only_those_that_hold_make_the_front():
    candidates = [Candidate(1, 9, holds=False), Candidate(2, 3), Candidate(4, 3), Candidate(6, 8)]
    drawing = tradeoff(candidates, [Threshold("cost", "min", 2, "at least 2")])
    holding = dots(drawing, "holding-dot")
    assert dots(drawing, "front-dot") == [holding[0], holding[2]]
    assert dots(drawing, "input")[0][0] == holding[0][0]
    assert "at least 2" in [label.text for label in drawing.labels]


@pytest.mark.parametrize("seed", range(20))
def test_dots_and_labels_stay_inside(seed):
    chance = random.Random(seed)
    most = 10 ** chance.randrange(25)
    candidates = [Candidate(chance.randrange(most), chance.randint(1, most), f"net{it}") for it in range(1 + seed // 2)]
    drawing = tradeoff(candidates)
    assert all(0 < x < drawing.width and 0 < y < drawing.height for x, y in dots(drawing, "holding-dot"))
    assert all(0 <= label.left <= 100 and 0 <= label.top <= 100 for label in drawing.labels)
    assert {it.label for it in candidates} <= {label.text for label in drawing.labels}
