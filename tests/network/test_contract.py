"""What every op and axis map states, held to brute force. A class with no example here fails.

The examples are 1-D. A network is run as one dense matrix for each layer, made from the taps alone; tests/oracle checks
the taps themselves.
"""

import importlib
import pkgutil
from fractions import Fraction
from math import ceil, floor

import numpy as np
import pytest

import rfreport
from rfreport.geometry.size_rules import SizeRules
from rfreport.geometry.streaming import streamings
from rfreport.geometry.tiling import tilings
from rfreport.geometry.trace import Trace
from rfreport.network.axes import AxisMap, Windowed
from rfreport.network.base import ChannelWise, MisfitError, Op
from rfreport.network.ops import PerPosition, Reshape, Unknown
from rfreport.readers.design import load
from tests.geometry.networks import stitched

BASES = {ChannelWise, PerPosition, Windowed}
LENGTHS = range(1, 130)
SIZE = 168  # a multiple of every example's period
POOL = {"name": "pool", "type": "maxpool", "kernel": 2}

# Layers, and whether tiles can be exact: None where that is not known.
EXAMPLES = [
    ([{"type": "relu"}], True),
    ([{"type": "instancenorm"}], False),
    ([{"type": "groupnorm", "groups": 2}], False),
    ([{"type": "prelu", "slopes": "per_value"}], False),
    ([{"type": "split", "parts": 2}], True),
    ([{"type": "pointwise", "channels": 1}], True),
    ([{"type": "dense", "channels": 2, "per_position": True}], True),
    ([{"type": "conv", "kernel": SIZE}, {"type": "dense", "channels": 2}], False),
    ([{"type": "conv", "kernel": 4, "stride": 3, "dilation": 2, "pad": "same"}], True),
    ([{"type": "conv", "kernel": 3, "dilation": 2, "pad": "causal", "separable": True}], True),
    ([{"type": "conv", "kernel": 3, "pad": "causal", "pad_mode": "circular"}], False),
    ([{"type": "conv", "kernel": 5, "pad": 2, "pad_mode": "reflect"}], True),
    ([{"type": "maxpool", "kernel": 3, "stride": 2, "ceil": True}], True),
    ([{"type": "subsample", "stride": 3}], True),
    ([{"type": "deconv", "kernel": 5, "stride": 2, "pad": 2, "output_pad": 1}], True),
    ([{"type": "deconv", "kernel": 4, "stride": 2, "pad": "causal"}], True),
    ([{"type": "pad", "amount": [[2, 0]], "mode": "replicate"}, {"type": "conv", "kernel": 3}], True),
    ([{"type": "crop", "amount": 3}], True),
    ([{"type": "pixelunshuffle", "scale": 3}, {"type": "pixelshuffle", "scale": 3}], True),
    ([{"type": "upsample", "scale": "2/3", "mode": "linear"}], True),
    ([{"type": "upsample", "scale": 0.25, "mode": "cubic", "antialias": True}], True),
    ([{"type": "upsample", "scale": 3, "arithmetic": "pytorch"}], True),
    ([{"type": "upsample", "scale": 41, "arithmetic": "pytorch"}], None),
    ([{"type": "upsample", "scale": 0.7, "arithmetic": "pytorch"}], None),
    ([{"type": "upsample", "scale": 2, "mode": "linear", "align_corners": True}], False),
    ([{"type": "upsample", "size": 50}], False),
    ([{"type": "adaptivepool", "size": 5}], False),
    ([POOL, {"type": "upsample", "like": "input"}], True),
    ([POOL, {"name": "up", "type": "upsample", "scale": 2}, {"type": "add", "from": ["input", "up"]}], True),
    ([{"type": "globalpool"}], False),
    ([{"type": "attention", "spans": [[[unit // 2, unit] for unit in range(SIZE)]]}], False),
    ([POOL, {"type": "list", "from": ["input", "pool"]}], False),
    ([POOL, {"type": "pick", "from": ["input", "pool"]}], False),
    ([{"type": "boxes"}], False),
    ([{"type": "attention"}], False),
    ([{"type": "attention", "window": 7}], True),
    ([{"type": "attention", "window": 6, "shift": 2}], True),
    ([{"type": "attention", "window": 3, "dilation": 2, "causal": True}], True),
    ([{"type": "attention", "window": 4, "halo": [[3, 1]]}], True),
    ([{"type": "attention", "behind": 5, "ahead": 1}], True),
    ([{"type": "attention", "grid": 4}], False),
    ([POOL, {"type": "attention", "from": ["input", "pool"], "window": 4, "shift": 2}], True),
    ([{"type": "pad", "multiple": 5}, {"type": "attention", "window": 5}], True),
    ([{"type": "roll", "shift": 3}], False),
    ([{"type": "conv", "kernel": 3, "channels": 6, "bins": 2, "out_bins": 3, "bin_kernel": 2}], True),
    ([{"type": "cumulative", "direction": "backward"}], False),
    ([{"type": "attention", "ahead": 2}], False),
    ([{"type": "attention", "window": 4, "halo": [["all", 0]]}], False),
    (
        [{"type": "attention", "window": 3, "dilation": 2}, {"type": "cumulative"}, {"type": "subsample", "stride": 6}],
        False,
    ),
    ([{"type": "recurrent", "channels": 3, "direction": "both"}], False),
    ([{"type": "unfold", "kernel": 4, "stride": 2}, {"type": "fold", "kernel": 4, "stride": 2}], True),
    ([{"type": "spectrogram", "kernel": 8, "stride": 2, "pad": 4}], True),
    ([POOL, {"type": "unpool", "kernel": 2}], True),
    ([{"type": "deformconv", "kernel": 3, "stride": 2}], None),
    ([{"type": "warp"}], None),
    ([{"type": "opaque"}], None),
    (
        [POOL, {"name": "b", "type": "input", "scale": "1/2", "channels": 2}, {"type": "add", "from": ["pool", "b"]}],
        True,
    ),
    ([{"name": "b", "type": "input", "size": 1, "channels": 2}, {"type": "mul", "from": ["input", "b"]}], True),
]


def network_of(layers):
    return load({"input": {"dims": 1, "channels": 2, "sizes": [SIZE]}, "layers": layers}).network((SIZE,))


def with_op(op):
    """For the ops that only a model file can hold."""
    return network_of([{"name": "a", "type": "relu"}]).with_ops({"a": op})


CASES = [(network_of(layers), tiles) for layers, tiles in EXAMPLES]
CASES += [(with_op(Reshape(size=(2,))), False), (with_op(Unknown("new")), None)]


def subclasses(base):
    return {found for direct in base.__subclasses__() for found in (direct, *subclasses(direct))}


def maps_of(trace):
    return [edge.maps[0] for node in trace.layers for edge in node.step.edges]


def test_every_op_and_map_has_an_example():
    for module in pkgutil.iter_modules(rfreport.network.__path__):
        importlib.import_module(f"rfreport.network.{module.name}")
    defined = {it for it in subclasses(Op) | subclasses(AxisMap) if it.__module__.startswith("rfreport.")}
    shown = {type(layer.op) for network, _ in CASES for layer in network.layers}
    shown |= {type(through) for network, _ in CASES for through in maps_of(Trace(network, (SIZE,)))}
    assert defined - BASES == shown


@pytest.mark.parametrize(("network", "tiles"), CASES, ids=lambda it: getattr(it, "layers", None) and it.layers[-1].type)
def test_statements_hold(network, tiles):
    check_contract(network, tiles)


def check_contract(network, tiles):
    trace = Trace(network, (SIZE,))
    for layer in network.layers:
        check_length_rule(layer)
    check_size_rules(trace)
    for through in maps_of(trace):
        if through.local:
            check_map(through)
    (tiling,) = tilings(trace)
    assert tiling.exact is tiles
    if tiles:
        check_tiles(trace, tiling.axes[0])
    check_causality(trace, tiling)


def check_length_rule(layer):
    rule = layer.op.length_rule(0)

    def length(op, source):
        try:
            return op.fit(0, (source,) * len(layer.needs))[0].length
        except MisfitError:
            return None

    for source in LENGTHS:
        now = length(layer.op, source)
        assert length(layer.op.geometry(), source) == now
        if rule and now:
            too_long = rule.longest and source + rule.period > rule.longest
            assert length(layer.op, source + rule.period) == (None if too_long else now + rule.gain)


def check_size_rules(trace):
    rules = SizeRules(trace)
    assert bool(rules.axes) == all(layer.op.length_rule(0) for layer in trace.network.layers)
    for length in (*LENGTHS, SIZE):
        tried = Trace(trace.network, (length,))
        runs = None if any(map(tried.is_unknown, tried.misfits)) else not tried.misfits
        assert rules.verdicts(length)[0][0] == runs, length


def read_sets(through, units):
    taps, weights = through.taps(units)
    assert taps.shape == weights.shape == (len(units), through.width)
    return [set(row[read].tolist()) for row, read in zip(taps, weights > 0)]


def check_map(through):
    units = np.arange(through.length)
    taps, weights = through.taps(units)
    assert through.tap_range(range(through.length)) == range(taps.min(), taps.max() + 1)
    assert weights.sum(axis=1).mean() == pytest.approx(through.mean_weight, rel=0.4)
    if through.ordered:
        assert (np.diff(taps.min(axis=1)) >= 0).all()
        assert (np.diff(taps.max(axis=1)) >= 0).all()
    if through.identity:
        assert read_sets(through, units) == [{unit} for unit in units]
    if through.period:
        moved = through.period * through.step
        assert moved == int(moved)
        expected = [{tap + moved for tap in read} for read in read_sets(through, units)]
        assert read_sets(through, units + through.period) == expected


def matrix(through):
    """Each tap has a weight of its own, so that any change of place shows."""
    if not through.local:
        return np.full((through.length, through.source), float(through.context == "whole"))
    taps, weights = through.taps(np.arange(through.length))
    dense = np.zeros((through.length, through.source + 1))  # the last column takes the padding
    np.add.at(dense, (np.arange(through.length)[:, None], through.fold(taps)), weights * (2 + np.arange(through.width)))
    dense = dense[:, :-1]
    for row, read in zip(dense, dense > 0):
        first, last = np.flatnonzero(read)[[0, -1]] if any(through.unbounded) else (0, 0)
        row[first :: -through.spacing] += through.unbounded[0]
        row[last :: through.spacing] += through.unbounded[1]
    return dense


def influence(network, length):
    """The weight of each input sample in each unit of the output."""
    values = {"input": np.eye(length)}
    for node in Trace(network, (length,)).layers:
        assert node.size, f"{node.name} does not fit at {length}"
        value = sum(matrix(edge.maps[0]) @ values[name] for name, edge in zip(node.layer.sources, node.step.edges))
        values[node.name] = value + value.mean(axis=0) * node.layer.op.global_statistics
    return values[network.layers[-1].name]


def jump_of(trace):
    return Fraction(trace.heads[0].field[0].jump)


def check_tiles(trace, tiling):
    def run(signal):
        return influence(trace.network, len(signal)) @ signal

    signal = np.random.default_rng(0).random(SIZE)
    for steps in (1, 2, 3):
        tile = tiling.remainder + (ceil(max(tiling.overlap, 12) / tiling.step) + steps) * tiling.step
        np.testing.assert_allclose(stitched(run, signal, [tiling], [tile], [jump_of(trace)]), run(signal), rtol=1e-12)


def check_causality(trace, tiling):
    (streaming,) = streamings(trace)
    if streaming.causal is None:
        assert trace.misfits or trace.upper_bounds or any(layer.op.doubt for layer in trace.network.layers)
        return
    reads = [np.flatnonzero(row) for row in influence(trace.network, SIZE)]
    if streaming.ahead is None and streaming.behind is None:
        assert not streaming.causal
        assert reads[0].max() > SIZE // 2 or reads[-1].min() < SIZE // 2  # one end reads the other
        return
    jump = jump_of(trace)
    first = max(tiling.axes[0].crop[0] if tiling.axes else (SIZE - len(reads) * jump) // 2, 0)
    ahead = [floor(read.max() - first - (unit + 1) * jump) + 1 for unit, read in enumerate(reads) if read.size]
    behind = [floor(first + unit * jump - read.min()) for unit, read in enumerate(reads) if read.size]
    assert streaming.causal == (max(ahead) <= 0)
    assert all(read.min() == 0 for read in reads) if streaming.all_behind else streaming.behind == max(*behind, 0)
    assert all(read.max() == SIZE - 1 for read in reads) if streaming.all_ahead else streaming.ahead == max(*ahead, 0)
