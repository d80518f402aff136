"""Random graphs against the brute-force oracle."""

import random
from fractions import Fraction
from itertools import product
from math import prod

import pandas as pd
import pytest

import rfreport
from tests.oracle.brute import Oracle
from tests.oracle.graphs import CONTEXT_STAGES, LOCAL_STAGES, random_config

PHASES = 648  # a multiple of every period that strides of 2 and 3 make in these graphs


def case(seed, **options):
    rng = random.Random(seed)
    while True:
        config = random_config(rng, **options)
        oracle = Oracle(config)
        # The oracle models broadcasting from a local map of size 1 for strips only.
        strips = {name for name in oracle.layers if "keep" in oracle.layers[name].get("size", ())}
        strips |= {name for name, layer in oracle.layers.items() if str(layer["from"]) in strips}
        sizes = [oracle.sizes[name] for name in oracle.layers.keys() - strips]
        if all(min(size) > 1 and prod(size) < 20_000 for size in sizes):
            return rng, config, oracle, rfreport.analyze(config)


def box_of(pixels):
    return tuple((min(axis), max(axis)) for axis in zip(*pixels))


def seeds(plain, others, kinds):
    """Seeds with the stages of a convolutional network, and seeds with `kinds`."""
    cases = [*((seed, None) for seed in plain), *((seed, kinds) for seed in others)]
    return pytest.mark.parametrize(("seed", "kinds"), cases, ids=[str(seed) for seed, _ in cases])


@seeds(range(150), range(300, 420), CONTEXT_STAGES)
def test_sizes_and_footprints(seed, kinds):
    rng, _, oracle, analysis = case(seed, kinds=kinds, stages=kinds and 3)
    table = analysis.layers.set_index("layer")
    axes = "dhw"[-oracle.dims :]
    for name in oracle.sizes.keys() - {"input"}:
        assert tuple(table.at[name, f"out_{axis}"] for axis in axes) == oracle.sizes[name]
    errors = analysis.findings.query("severity == 'error'")["layer"].tolist()
    assert errors[:1] == ([oracle.failed] if oracle.failed else [])
    for name in list(oracle.layers)[-2:]:
        size = oracle.sizes[name]
        for unit in ([0] * len(size), [side - 1 for side in size], [rng.randrange(side) for side in size]):
            pixels, place = oracle.footprint(name, unit), analysis.locate(name, unit)
            assert (place.box, place.pixels) == (box_of(pixels), len(pixels))


@seeds(range(1000, 1080), range(1300, 1340), LOCAL_STAGES)
def test_nominal_fields(seed, kinds):
    _, _, oracle, analysis = case(seed, dims=1, kinds=kinds, stages=kinds and 2)
    table = analysis.layers.set_index("layer")
    fitted = False
    for name, layer in oracle.layers.items():
        stretches = layer["type"] == "upsample" and ("scale" not in layer or layer.get("align_corners"))
        fitted = fitted or stretches or layer["type"] == "adaptivepool"
        row, length = table.loc[name], oracle.sizes[name][0]

        def reading(units, name=name):
            return {unit: ends for unit in range(units) if (ends := oracle.bounds(name, 0, unit))}

        def figures(bounds, row=row):
            extents = [high - low + 1 for low, high in bounds.values()]
            if not extents or pd.isna(row["jump_w"]):
                return max(extents, default=0), min(extents, default=0), None
            jump = Fraction(row["jump_w"]).limit_denominator(10**6)
            offsets = [pixel - unit * jump for unit, ends in bounds.items() for pixel in ends]
            return max(extents), min(extents), round(float(min(offsets) + max(offsets) + 1) / 2, 6)

        reported = tuple(None if pd.isna(row[key]) else round(row[key], 6) for key in ("rf_w", "rf_min_w", "start_w"))
        # A map that was fitted to a size has only its own units; a strided one has every phase.
        assert reported == figures(reading(length if fitted else PHASES)) or (
            fitted and reported == figures(reading(PHASES))
        )


@seeds(range(2000, 2030), range(2300, 2336), CONTEXT_STAGES)
def test_units_that_see_a_pixel(seed, kinds):
    dims = 1 + (seed % (8 if kinds else 2) == 1)  # whole rows are slow in the oracle
    rng, _, oracle, analysis = case(seed, dims=dims, stages=2, kinds=kinds)
    name = min(list(oracle.layers)[-3:], key=lambda layer: prod(oracle.sizes[layer]))
    pixel = tuple(rng.randrange(side) for side in oracle.sizes["input"])
    units = [unit for unit in product(*map(range, oracle.sizes[name])) if pixel in oracle.footprint(name, unit)]
    seen = analysis.seen_by(name, pixel)
    assert (seen.box, seen.units) == (box_of(units), len(units))
