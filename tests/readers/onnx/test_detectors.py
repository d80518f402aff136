"""Box decoding, and ops whose reach depends on values, against ONNX's reference runtime."""

import re

import numpy as np
import onnx
import pytest
import yaml

import rfreport
from tests.readers.onnx.graphs import Net, kinds, rows

IMAGE = np.random.default_rng(0).random((1, 4, 8, 12))
FIRST_MACS = 8 * 12 * 144


def anchors(net):
    """Two levels of 96 and 24 anchors, each with a box and a score."""
    levels = [net.conv(net.x, f"level{n}", written=5, strides=[n, n], pads=[1] * 4) for n in (1, 2)]
    listed = net.Transpose(net.Concat(*(net.Reshape(it, [1, 5, -1]) for it in levels), axis=2), perm=[0, 2, 1])
    boxes, scores = net.Split(listed, [4, 1], axis=2, outputs=2)
    return net.Mul(boxes, net.weight(1, 120, 1)), net.Transpose(scores, perm=[0, 2, 1])


def suppressed(net):
    boxes, scores = anchors(net)
    chosen = net.Gather(net.NonMaxSuppression(boxes, scores, [10], [0.5]), 2, axis=1)
    return net.Gather(net.Squeeze(boxes, [0]), chosen)


def best(net):
    boxes, scores = anchors(net)
    _, chosen = net.TopK(net.Squeeze(scores, [1]), [10], outputs=2)
    return net.GatherElements(boxes, net.Expand(net.Unsqueeze(chosen, [2]), [1, 10, 4]), axis=1)


@pytest.mark.parametrize("tail", [suppressed, best])
def test_decoding_leaves_a_head_for_each_level_and_the_totals(tail, tmp_path):
    net = Net(1, 4, 8, 12)
    tail(net)
    analysis = net.analyze(tmp_path)
    assert net.run(IMAGE).shape[-1] == 4
    assert list(zip(analysis.summary["layer"], analysis.summary["jump_h"])) == [("level1", 1), ("level2", 2)]
    assert (analysis.trace.params, analysis.trace.macs) == (2 * 180, 120 * 180)
    assert analysis.size_rules.unknown is None
    assert "unknown-layer" not in set(analysis.findings["code"])


def test_a_product_after_a_top_k_is_counted_and_one_after_nms_is_not(tmp_path):
    totals = []
    for tail in (best, suppressed):
        net = Net(1, 4, 8, 12)
        net.MatMul(tail(net), net.weight(4, 6))
        analysis = net.analyze(tmp_path)
        totals.append((analysis.trace.params, analysis.trace.macs))
    assert totals == [(384, 120 * 180 + 10 * 24), (384, None)]
    assert any("depends on the number of boxes" in message for message in analysis.findings["message"])


def places(net, x):
    return net.Transpose(net.Slice(x, [0, 0], [2, 5], [1, 2]), perm=[0, 2, 3, 1])


def indices(net, x):
    return net.Cast(net.Sigmoid(x), to=onnx.TensorProto.INT64)


def unpooled(net, x):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    return net.MaxUnpool(*net.MaxPool(x, outputs=2, **window), **window)


# Each with its own MACs.
BY_VALUES = {
    "GridSample": (lambda n, x: n.GridSample(x, places(n, x)), 0),
    "GatherElements": (lambda n, x: n.GatherElements(x, indices(n, x), axis=3), 0),
    "ScatterElements": (lambda n, x: n.ScatterElements(x, indices(n, x), x, axis=2), 0),
    "MaxUnpool": (unpooled, 0),
    "RoiAlign": (lambda n, x: n.RoiAlign(x, [[0.0, 0, 5, 5]] * 3, [0] * 3, output_height=4, output_width=5), 0),
    "DeformConv": (
        lambda n, x: n.DeformConv(x, n.weight(4, 4, 3, 3), n.conv(x, "offsets", written=18)),
        6 * 10 * 36 * (4 + 18),
    ),
    "Trilu": (lambda n, x: n.Trilu(x), 0),
}


@pytest.mark.parametrize("op", BY_VALUES)
def test_sizes_and_costs_go_on(op, tmp_path):
    net, (add, macs) = Net(1, 4, 8, 12, opset=20), BY_VALUES[op]
    net.conv(add(net, net.conv(net.x, "first", pads=[1] * 4)), "last")
    analysis, output = net.analyze(tmp_path), net.run(IMAGE)
    last = rows(analysis).loc["last"]
    assert (last["channels"], last["out_h"], last["out_w"]) == output.shape[1:]
    assert analysis.trace.macs == FIRST_MACS + macs + output.size * 36
    assert last.isna()["rf_h"] or last["rf_upper_bound"]
    assert set(analysis.findings["code"]) & {"unknown-reach", "unknown-layer", "box-count"}


HINTED = {
    "one source": (lambda n, x: n.Mystery(x, name="odd: [one]", domain="mine"), "pointwise"),
    "two sources": (lambda n, x: n.Mystery(x, n.x, domain="mine"), "add"),
    "sized": (lambda n, x: n.Trilu(x), "pointwise"),
    "another size": (lambda n, x: n.Gather(x, [0, 3, 1, 2], axis=3), None),
    "sources that differ": (lambda n, x: n.Mystery(x, n.conv(x, "less"), domain="mine"), None),
}


@pytest.mark.parametrize("case", HINTED)
def test_what_a_hint_suggests_works(case, tmp_path):
    net, (add, kind) = Net(1, 4, 8, 12), HINTED[case]
    net.conv(add(net, net.conv(net.x, "first", pads=[1] * 4)), "last")
    path = net.save(tmp_path)
    (hint,) = rfreport.analyze(path).findings.query("code == 'unknown-layer'")["hint"]
    mended = rfreport.analyze({"model": str(path)} | yaml.safe_load(re.search("`(.*)`", hint)[1]))
    assert set(mended.findings["severity"]) <= {"note"}
    assert mended.trace.macs is not None
    assert (kind in kinds(mended)) if kind else ("last" not in rows(mended).index)


def test_the_hint_on_a_first_op_starts_the_network_after_it(tmp_path):
    net = Net(1, 4, 8, 12)
    net.conv(net.Gather(net.x, [0, 3, 1, 2], axis=3), "last")
    path = net.save(tmp_path)
    (hint,) = rfreport.analyze(path).findings.query("code == 'unknown-layer'")["hint"]
    rest = rfreport.analyze({"model": str(path)} | yaml.safe_load(re.search("`(.*)`", hint)[1]))
    assert (rest.trace.nodes["last"].size, rest.field("last")) == (net.run(IMAGE).shape[2:], (3, 3))
