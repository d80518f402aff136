"""Writes by lists of channels, and into tensors made beforehand, against what the module really computes."""

import pytest
import torch

import rfreport
from tests.frameworks.pytorch.measuring import counted_macs, pixels_read
from tests.frameworks.pytorch.models import Net, conv

SHAPE = (1, 4, 10, 12)
CHANNELS = torch.tensor([3, 1])


def by_list(net, y):
    y[:, [3, 1]] = net.half_of(y)
    return y


def added_by_list(net, y):
    y[:, [3, 1]] += net.half_of(y)
    return y


def into_zeros(net, y):
    out = torch.zeros_like(y)
    out[:, CHANNELS] = net.half_of(y)
    return out


def earlier_view(net, y):
    out = torch.zeros(y.shape, dtype=y.dtype)
    view = out[:, :2]
    out.copy_(net.half_of(y).repeat(1, 2, 1, 1))
    return torch.cat([view, view], 1)


def build(body):
    parts = {"first": conv(), "half_of": conv(4, 2, 5), "last": conv(kernel=1)}
    return Net(lambda net, x: net.last(body(net, net.first(x))), **parts).requires_grad_(False)


@pytest.mark.parametrize(
    "body",
    [
        by_list,
        added_by_list,
        into_zeros,
        earlier_view,
        lambda net, y: y.index_add_(1, CHANNELS, net.half_of(y), alpha=2),
        lambda net, y: y.index_copy(-3, CHANNELS, net.half_of(y)),
        lambda _, y: torch.fake_quantize_per_tensor_affine(y, 1e-4, 0, -(2**30), 2**30),
    ],
)
def test_the_field_and_the_cost_are_those_measured(body):
    module = build(body)
    analysis = rfreport.analyze(module, SHAPE[2:])
    assert analysis.trace.macs == counted_macs(module, torch.zeros(SHAPE))
    place = analysis.locate("last", (3, 4))
    assert (place.box, place.pixels) == pixels_read(module, SHAPE, (3, 4))


@pytest.mark.parametrize("channel", range(4))
def test_one_channel_afterwards_is_never_given_too_small_a_field(channel):
    module = build(lambda net, y: by_list(net, y)[:, channel : channel + 1].repeat(1, 4, 1, 1))
    last = rfreport.analyze(module, SHAPE[2:]).layers.iloc[-1]
    (top, bottom), _ = pixels_read(module, SHAPE, (5, 6))[0]
    assert last.rf_h == bottom - top + 1 or (last.rf_h > bottom - top + 1 and last.rf_upper_bound)


def test_a_write_to_a_list_of_rows_is_unknown():
    module = build(lambda _, y: y.index_copy(2, CHANNELS, y[:, :, :2]))
    assert "unknown-layer" in rfreport.analyze(module, SHAPE[2:]).findings["code"].tolist()
