"""The pictures of what a unit sees."""

import random
from itertools import product

import pytest

import rfreport
from rfreport.geometry.footprint import reads, single
from rfreport.report.patches import patches
from rfreport.writers.documents import Style, report_document
from tests.oracle.brute import Oracle
from tests.oracle.graphs import CONTEXT_STAGES, random_config
from tests.report.cases import HARD, conv, network, study


@pytest.mark.parametrize("seed", range(40))
def test_patches_cover_what_is_read_and_are_full_only_where_all_is(seed):
    config = random_config(random.Random(seed), kinds=CONTEXT_STAGES if seed % 2 else None)
    oracle, nodes = Oracle(config), rfreport.analyze(config).trace.nodes
    name = list(oracle.layers)[-1]
    unit = [side // 2 for side in oracle.sizes[name]]
    read = {pixel[-2:] for pixel in oracle.footprint(name, unit)}
    for cell in (1, 3):
        covered = {True: set(), False: set()}
        for patch in patches(reads(nodes, name, single(unit)), cell):
            pixels = set(product(*(range(*side) for side in patch.area)))
            assert (pixels <= read) if patch.full else (pixels & read and pixels - read)
            covered[patch.full] |= pixels
        assert covered[True] | covered[False] >= read
        assert cell > 1 or covered[True] == read


def section(config):
    page = report_document(study(config), "html", Style()).decode()
    return page.split('<section id="fields">')[1].split("</section>")[0].replace("<wbr>", "")


def test_holes_bounds_and_context_are_said():
    assert "only 9 of 81" in section(network([conv("a", dilation=4, pad=4)]))
    assert "holes are too fine to draw" in section(network([conv("a", 101, dilation=2, pad=100)], [256]))
    assert "Global context comes from squeeze." in section(HARD["gated"])
    assert "upper bound, because half takes only some channels" in section(HARD["upper bound"])
    assert not any(word in section(network([conv("a")])) for word in ("only", "too fine", "context", "bound"))
