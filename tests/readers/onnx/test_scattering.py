"""Assignments to slices, as `ScatterND`."""

import numpy as np
import pytest

from tests.readers.onnx.graphs import Net, kinds


def shifted(height, width, indices):
    """`y[:, 1:, :, 2:] = conv(x)`, where y is zeros."""
    net = Net(1, 4, height, width)
    box, first = (1, 4, height, width - 2), (0, 1, 0, 2)
    updates = net.conv(net.x, "c", kernel=(1, 3))
    net.Relu(net.ScatterND(net.ConstantOfShape([1, 5, height, width]), indices(net, box, first), updates), name="end")
    return net


def stored(_net, box, first):
    return np.moveaxis(np.indices(box), 0, -1) + first


def computed(net, box, first):
    columns = []
    for place, (length, start) in enumerate(zip(box, first)):
        counting = net.Reshape(net.Range(start, start + length, 1), [-1] + [1] * (3 - place))
        columns.append(net.Unsqueeze(net.Expand(counting, list(box)), [-1]))
    return net.Concat(*columns, axis=-1)


@pytest.mark.parametrize(("size", "indices"), [((3, 7), stored), ((3, 7), computed), ((240, 320), computed)])
def test_a_box_is_filled_in(size, indices, tmp_path):
    analysis = shifted(*size, indices).analyze(tmp_path)
    end = analysis.trace.nodes["end"]
    assert (end.channels, end.size) == (5, size)
    assert analysis.locate("end", (1, 4)).box == ((1, 1), (2, 4))


def test_the_reference_runtime_reads_those_pixels():
    _, (_, changed) = shifted(3, 7, computed).reads((1, 4, 3, 7), (2, 3))
    assert list(np.flatnonzero(changed[:, 0, :, 1, 4].any(1))) == [2, 3, 4]


def test_other_indices_are_unknown(tmp_path):
    net = shifted(3, 7, lambda *given: stored(*given)[:, :, :, ::-1])
    assert kinds(net.analyze(tmp_path)) == ["conv", "opaque", "relu"]
