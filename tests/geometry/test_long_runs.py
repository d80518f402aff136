"""Wide windows, whose taps are too many to list."""

import random

import numpy as np
import pytest

from rfreport import analyze
from rfreport.geometry import samples
from rfreport.geometry.samples import Samples, read_by, readers_of


@pytest.mark.parametrize(
    "layer",
    [
        {"type": "attention", "window": 12, "shift": 5, "causal": True},
        {"type": "attention", "window": 8, "dilation": 3, "halo": 2},
        {"type": "attention", "behind": 9, "ahead": 2},
        {"type": "conv", "kernel": 9, "dilation": 2, "stride": 3, "pad": 7, "pad_mode": "reflect"},
        {"type": "conv", "kernel": 9, "pad": 6, "pad_mode": "circular"},
    ],
)
def test_runs_give_what_the_taps_do(layer, monkeypatch):
    monkeypatch.setattr(samples, "_TAPS_AT_ONCE", 4)
    trace = analyze({"input": {"dims": 1, "channels": 2, "sizes": [96]}, "layers": [layer]}).trace
    (through,) = trace.layers[0].step.edges[0].maps
    taps, weights = through.taps(np.arange(through.length))
    read = [set(through.fold(row[used > 0]).tolist()) - {-1} for row, used in zip(taps, weights)]
    chance = random.Random(0)
    for _ in range(20):
        units, pixels = chance.sample(range(through.length), 12), chance.sample(range(through.source), 2)
        found = read_by(Samples.of(np.array(units)), through)
        assert set(found.indices().tolist()) == set().union(*(read[unit] for unit in units))
        found = readers_of(Samples.of(np.array(pixels)), through)
        assert found.indices().tolist() == [unit for unit, own in enumerate(read) if own & set(pixels)]
