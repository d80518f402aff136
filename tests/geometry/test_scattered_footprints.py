"""Footprints of many parallel branches, which are carried as bitmaps, and those that are only a bound."""

import random
from itertools import product

import pytest

import rfreport
from rfreport.geometry.footprint import reads, seen_by, single
from tests.geometry.networks import conv, layer, net
from tests.oracle.brute import Oracle
from tests.oracle.graphs import CONTEXT_STAGES, STAGES, random_config


def _fan(build, last):
    keys = [{"kernel": build.each(1, 2, 3), "dilation": build.each(*range(1, 12))} for _ in range(12)]
    return build.add("add", [build.conv(last, pad="same", **own) for own in keys])


def positions(footprint):
    return {it for grid in footprint.grids for it in product(*(samples.indices().tolist() for samples in grid))}


@pytest.mark.parametrize("seed", range(24))
def test_bitmaps_agree_with_the_oracle(seed, monkeypatch):
    monkeypatch.setattr("rfreport.geometry.footprint._MOST_COMPARED", 2)
    rng = random.Random(seed)
    config = random_config(rng, 2 + (seed % 6 == 0), 4, [*STAGES, *CONTEXT_STAGES[::3], *[_fan] * 10])
    oracle, nodes = Oracle(config), rfreport.analyze(config).trace.nodes
    name = list(oracle.layers)[-1]
    pixel = tuple(map(rng.randrange, oracle.sizes["input"]))
    viewers = positions(seen_by(nodes, name, single(pixel)))
    for unit in [*(tuple(map(rng.randrange, oracle.sizes[name])) for _ in range(3)), *sorted(viewers)[:1]]:
        footprint, expected = reads(nodes, name, single(unit)), oracle.footprint(name, unit)
        assert (positions(footprint), footprint.count) == (expected, len(expected))
        assert (unit in viewers) == (pixel in expected)


def test_a_bound_is_marked_as_one_from_its_layer_on():
    analysis = rfreport.analyze(net(conv("a", 3), layer("odd", "opaque"), conv("b", 3)))
    assert [analysis.locate(name, (2, 2)).upper_bound for name in ("a", "odd", "b")] == [False, True, True]
    assert [analysis.seen_by(name, (2, 2)).upper_bound for name in ("a", "odd", "b")] == [False, True, True]
    assert not analysis.locate("b", (2, 2), on="odd").upper_bound


def test_the_command_says_why_it_gives_a_bound(cli, write):
    path = write("net.yaml", "input: {channels: 1, sizes: [8]}\nlayers: [{name: odd, type: opaque}]")
    for place in ("2,2",), ("--pixel", "2,2"):
        text = cli("locate", str(path), "odd", *place).stdout
        assert all(words in text for words in ("at most 64", "within height 0 to 7", "odd is not understood"))
