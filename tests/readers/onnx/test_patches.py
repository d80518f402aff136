"""`Tensor.unfold`, as PyTorch's older exporter writes it: a slice for each patch."""

import numpy as np
import pytest

from tests.readers.onnx.graphs import Net

SHAPE = (1, 4, 11, 12)


def unfolded(net, x, rank, place, size, step):
    order = [*range(place), *range(place + 1, rank), place]
    patches = [net.Slice(x, [start], [start + size], [place]) for start in range(0, SHAPE[place] - size + 1, step)]
    return net.Concat(*(net.Unsqueeze(net.Transpose(it, perm=order), [place]) for it in patches), axis=place)


@pytest.mark.parametrize(("size", "step"), [(2, 2), (4, 4), (3, 1), (5, 2), (2, 3)])
def test_means_of_patches_stay_local(size, step, tmp_path):
    net = Net(*SHAPE)
    rows = unfolded(net, net.conv(net.x, "a", pads=[1] * 4), 4, 2, size, step)
    net.conv(net.ReduceMean(unfolded(net, rows, 5, 3, size, step), [4, 5], keepdims=0), "b", kernel=(1, 2))
    shape, changed = net.reads(SHAPE, (2, 3), 1e-5)
    analysis = net.analyze(tmp_path)
    read = [np.flatnonzero(axis[:, 0, 0, 1, 1]) for axis in changed]
    place = analysis.locate("b", (1, 1))
    assert analysis.trace.nodes["b"].size == shape[2:]
    assert (place.box, place.pixels) == (tuple((it[0], it[-1]) for it in read), len(read[0]) * len(read[1]))
    assert not analysis.layers["global_context"].any()
