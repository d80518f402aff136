"""Sizes and samples of `upsample`, as measured on PyTorch 2.14, TensorFlow 2.22 and ONNX Runtime 1.32."""

import numpy as np
import pytest

from rfreport import InputError
from rfreport.geometry.tap_tables import tap_table
from tests.helpers import network, row

ORT = {"arithmetic": "onnxruntime", "coordinates": "half_pixel"}
PYTORCH = {"arithmetic": "pytorch"}
TENSORFLOW = {"arithmetic": "tensorflow", "coordinates": "half_pixel"}


def resized(source, **keys):
    return network({"name": "up", "type": "upsample", **keys}, size=source)


@pytest.mark.parametrize(
    ("source", "keys", "length"),
    [
        (90, {"scale": 0.7}, 63),
        (90, {"scale": 0.7} | PYTORCH, 62),
        (90, {"scale": 0.7} | ORT, 63),
        (100, {"scale": 1.15} | PYTORCH, 114),
        (90, {"scale": 1.3} | ORT, 116),
        (300, {"scale": 0.3333333} | PYTORCH, 99),
        (300, {"scale": 1 / 3} | PYTORCH, 100),
        (300, {"scale": 0.3333333}, 100),
    ],
)
def test_sizes(source, keys, length):
    assert row(resized(source, **keys), "up")["out_w"] == length


@pytest.mark.parametrize(
    ("source", "keys", "unit", "pixels"),
    [
        (14, {"size": 46}, 23, (7, 7)),
        (14, {"size": 46} | PYTORCH, 23, (6, 6)),
        (4, {"scale": 41} | PYTORCH, 41, (0, 0)),
        (4, {"scale": 41} | TENSORFLOW, 41, (1, 1)),
        (48, {"size": 37} | TENSORFLOW, 18, (23, 23)),
        (14, {"size": 19, "rounding": "half_down"} | ORT, 9, (6, 6)),
        (8, {"size": 1, "mode": "linear"} | ORT, 0, (3, 4)),
        (8, {"size": 1, "mode": "linear"} | ORT | {"coordinates": "pytorch_half_pixel"}, 0, (0, 0)),
        (11, {"scale": 1.05, "mode": "linear"} | ORT, 5, (5, 5)),
        (11, {"scale": 1.05, "mode": "linear"} | PYTORCH, 5, (5, 5)),
        (11, {"scale": 0.5} | PYTORCH, 4, (8, 8)),
        (14, {"scale": 0.3, "recompute_scale": True} | PYTORCH, 2, (7, 7)),
        (16, {"scale": 0.25, "mode": "linear"} | PYTORCH, 1, (5, 6)),
        (16, {"scale": 0.25, "mode": "linear", "antialias": True} | PYTORCH, 1, (2, 9)),
    ],
)
def test_samples(source, keys, unit, pixels):
    analysis = resized(source, **keys)
    assert analysis.locate("up", (unit, unit)).box == (pixels, pixels)
    assert analysis.seen_by("up", (pixels[0], pixels[0])).box[0][1] >= unit
    assert tuple(end.item() for end in analysis.trace.fields["up"][0].at(np.array([unit]))) == pixels
    table = tap_table(analysis.trace.nodes["up"].step.edges[0].maps[0])  # which the explorer follows
    lap, phase = divmod(unit, table.period)
    (row,) = np.flatnonzero(table.units == phase)
    first = table.first[row] + lap * table.step
    assert (first, first + table.taps[row] - 1) == pixels


def test_rounding_that_depends_on_the_place_leaves_tiling_unknown():
    assert resized(4, scale=41).tilings[0].exact
    assert resized(4, scale=3, **PYTORCH).tilings[0].exact
    assert resized(4, scale=41, **PYTORCH).tilings[0].exact is None
    assert resized(100, scale=0.7, **PYTORCH).tilings[0].exact is None


def test_antialiasing_needs_a_filter():
    with pytest.raises(InputError, match="`antialias` is for"):
        resized(8, scale=0.5, antialias=True)
