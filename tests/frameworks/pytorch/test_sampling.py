"""Ops whose reach depends on values: sizes and costs go on past them, and no field is too small."""

import re

import pytest
import torch
import yaml
from torch import nn
from torch.nn import functional

import rfreport
from rfreport.readers.design import load
from rfreport.writers.config import to_config
from tests.frameworks.pytorch.measuring import counted_macs, pixels_read

ops = pytest.importorskip("torchvision.ops")
SHAPE = (1, 3, 12, 16)


class Around(nn.Module):
    """An op between two convolutions."""

    def __init__(self, op, **parts):
        super().__init__()
        self.first, self.last = nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 2, 3)
        self.parts, self.op = nn.ModuleDict(parts), op

    def forward(self, x):
        return self.last(self.op(self.parts, self.first(x)))


def warped(_, y):
    return functional.grid_sample(y, y[:, :2, ::2, ::2].permute(0, 2, 3, 1), align_corners=False)


def transformed(parts, y):
    matrix = parts.locate(y.mean((2, 3))).view(1, 2, 3)
    return functional.grid_sample(y, functional.affine_grid(matrix, y.shape, False), align_corners=False)


def unpooled(parts, y):
    pooled, indices = functional.max_pool2d(y, 2, return_indices=True)
    return functional.max_unpool2d(parts.mix(pooled), indices, 2)


def gathered(_, y):
    return y.gather(3, (y.sigmoid() * 15).long())


def scattered(_, y):
    return y.scatter(2, (y.sigmoid() * 11).long(), y)


def refined_in_places(_, y):
    y = y.clone()
    y[y > 0] = y[y > 0].sqrt()
    return y


def cropped(_, y):
    return ops.roi_align(y, torch.tensor([[0.0, 1, 1, 8, 8]] * 5), 6)


def scattered_flat(_, y):
    indices = (y.sigmoid() * 191).long().flatten()
    return y.new_zeros(y.numel() * 4).scatter(0, indices, y.flatten()).view(1, 4, 24, 32)


BY_VALUES = {
    "scatter in one row": lambda: Around(scattered_flat),
    "grid_sample": lambda: Around(warped),
    "gather": lambda: Around(gathered),
    "scatter": lambda: Around(scattered),
    "sort": lambda: Around(lambda _, y: y.sort(3)[0]),
    "masked write": lambda: Around(refined_in_places),
    "unpool": lambda: Around(unpooled, mix=nn.Conv2d(4, 4, 3, padding=1)),
    "roi_align": lambda: Around(cropped),
}


def last_row(net):
    analysis = rfreport.analyze(net, SHAPE[2:])
    row = analysis.layers.set_index("layer").loc["last"]
    assert (row["channels"], row["out_h"], row["out_w"]) == net(torch.rand(SHAPE)).shape[1:]
    assert analysis.trace.params == sum(it.numel() for it in net.parameters())
    assert analysis.field("first") == (3, 3)
    return analysis, row


@pytest.mark.parametrize("case", BY_VALUES)
def test_sizes_and_costs_go_on(case, tmp_path):
    net = BY_VALUES[case]()
    analysis, row = last_row(net)
    assert analysis.trace.macs == counted_macs(net, torch.rand(SHAPE))
    assert row.isna()["rf_h"] or row["rf_upper_bound"]
    codes = set(analysis.findings["code"])
    assert codes & {"unknown-reach", "box-count"}
    assert "unknown-layer" not in codes
    (tmp_path / "net.yaml").write_text(to_config(load(net, SHAPE[2:])))
    assert rfreport.analyze(tmp_path / "net.yaml").trace.macs == analysis.trace.macs


def test_a_spatial_transformer():
    net = Around(transformed, locate=nn.Linear(4, 6))
    analysis, row = last_row(net)
    assert analysis.trace.macs == 12 * 16 * 108 + 24 + 10 * 14 * 72
    assert row.isna()["rf_h"]


def test_the_field_of_an_unpooling_covers_what_is_read():
    net = BY_VALUES["unpool"]()
    place = rfreport.analyze(net, SHAPE[2:]).locate("last", (1, 12))
    box, pixels = pixels_read(net, SHAPE, (1, 12))
    assert all(ours[0] <= real[0] and real[1] <= ours[1] for ours, real in zip(place.box, box))
    assert pixels <= place.pixels < 12 * 16


def by_channel(_, y):
    best = y.argmax(1, keepdim=True)
    return y.gather(1, best) * torch.zeros_like(y).scatter(1, best, 1.0) + y.sort(1)[0]


def test_indices_among_the_channels_keep_the_field_exact():
    net = Around(by_channel)
    analysis, row = last_row(net)
    assert (row["rf_h"], row["rf_w"]) == tuple(high - low + 1 for low, high in pixels_read(net, SHAPE, (4, 4))[0])
    assert not set(analysis.findings["code"]) & {"unknown-reach", "unknown-layer"}


def suggested(analysis, code):
    (hint,) = analysis.findings[analysis.findings["code"] == code]["hint"]
    return re.search("`(.*?)`", hint)[1]


def with_config(net, text, folder):
    (folder / "net.yaml").write_text(to_config(load(net, SHAPE[2:])))
    return rfreport.analyze({"extends": str(folder / "net.yaml")} | yaml.safe_load(text))


def test_a_deformable_convolution_costs_what_a_plain_one_does(tmp_path):
    parts = {"offsets": nn.Conv2d(4, 18, 3, 2, 1), "deform": ops.DeformConv2d(4, 4, 3, 2, 1, groups=2)}
    net = Around(lambda parts, y: parts.deform(y, parts.offsets(y)), **parts)
    plain = Around(
        lambda parts, y: (parts.offsets(y), parts.deform(y))[1],
        **parts | {"deform": nn.Conv2d(4, 4, 3, 2, 1, groups=2)},
    )
    analysis, row = last_row(net)
    assert analysis.trace.macs == counted_macs(plain, torch.rand(SHAPE))
    assert row.isna()["rf_h"]
    undeformed = with_config(net, suggested(analysis, "unknown-reach"), tmp_path)
    assert undeformed.field("last") == tuple(high - low + 1 for low, high in pixels_read(plain, SHAPE, (2, 2))[0])


def test_an_op_that_is_not_understood_keeps_sizes_and_costs(tmp_path):
    net = Around(lambda _, y: y.renorm(2, 1, 1.0))
    analysis, row = last_row(net)
    assert analysis.trace.macs == counted_macs(net, torch.rand(SHAPE))
    assert row.isna()["rf_h"]
    assert with_config(net, suggested(analysis, "unknown-layer"), tmp_path).field("last") == (5, 5)


def test_a_kernel_that_is_computed_has_its_cost():
    net = Around(lambda _, y: functional.conv2d(y, y[0, :, None, :3, :3], groups=4))
    analysis, _ = last_row(net)
    assert analysis.trace.macs == counted_macs(net, torch.rand(SHAPE))


def test_a_cost_that_is_not_known_leaves_the_total_empty():
    analysis = rfreport.analyze(Around(lambda _, y: torch.linalg.matrix_exp(y)), 8)
    assert (analysis.trace.macs, analysis.trace.nodes["last"].size) == (None, (6, 6))
