"""Convolutions whose code zeroes some taps, against gradients."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import rfreport
from rfreport.geometry.streaming import streamings
from tests.frameworks.pytorch.measuring import counted_macs


class Masked(nn.Conv2d):
    def __init__(self, prepare):
        super().__init__(2, 3, 3, padding=1)
        self.prepare = prepare
        self.register_buffer("mask", torch.tensor([[1.0, 1, 1], [1, 0, 0], [0, 0, 0]]))

    def forward(self, x):
        kernel = self.prepare(self)
        return functional.conv2d(x, self.weight if kernel is None else kernel, self.bias, padding=1)


def multiplied_in_place(layer):
    layer.weight.data *= layer.mask


def rebound(layer):
    layer.weight.data = layer.weight.data * layer.mask


def last_row_zeroed(layer):
    layer.weight.data[:, :, -1].zero_()


def corner_set(layer):
    layer.weight.data[:, :, 1:, 1:] = 0


def one_filter_zeroed(layer):
    layer.weight.data[0].zero_()


@pytest.mark.parametrize(
    "prepare",
    [
        lambda layer: layer.weight * layer.mask,
        lambda layer: layer.weight.masked_fill(layer.mask == 0, 0),
        multiplied_in_place,
        rebound,
        last_row_zeroed,
        corner_set,
        one_filter_zeroed,
        lambda layer: layer.weight,
        lambda layer: layer.weight + layer.mask,
        lambda layer: layer.weight * torch.ones(3, 3),
        lambda layer: layer.weight - layer.weight.mean((1, 2, 3), keepdim=True),
    ],
)
def test_the_field_is_a_bound_exactly_if_some_tap_is_never_read(prepare):
    torch.manual_seed(0)
    module, image = Masked(prepare), torch.randn(1, 2, 9, 9, requires_grad=True)
    analysis = rfreport.analyze(module, 9)
    module(image)[0, :, 4, 4].sum().backward()
    is_masked = int(image.grad[0].any(0).sum()) < 9
    (row,) = analysis.layers.itertuples()
    assert (row.rf_h, row.params, row.macs) == (3, 57, counted_macs(module, image))
    assert row.rf_upper_bound == analysis.locate(row.layer, (4, 4)).upper_bound == is_masked
    assert ("unknown-reach" in set(analysis.findings["code"])) == is_masked


class CausalByMask(nn.Conv1d):
    def forward(self, x):
        return functional.conv1d(x, self.weight * torch.tensor([1.0, 1, 0]), padding=1)


def test_a_kernel_that_a_mask_makes_causal_is_not_said_to_read_ahead():
    module, signal = CausalByMask(1, 2, 3), torch.randn(1, 1, 16, requires_grad=True)
    module(signal)[0, :, 8].sum().backward()
    assert not signal.grad[0, 0, 9:].any()
    (streaming,) = streamings(rfreport.analyze(module, 16).trace)
    assert streaming.causal is None
