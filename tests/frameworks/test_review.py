"""Size rules, tiling and the effective field, against networks that PyTorch runs."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import rfreport
from tests.geometry.networks import conv, layer, net, stitched
from tests.geometry.test_effective import check_against


def config(size, pad=1):
    return net(
        conv("stem", 3, pad=pad, channels=4),
        conv("down", 3, stride=2, pad=1, channels=6),
        conv("row", [1, 5], pad=[0, 2], channels=2),
        conv("column", [3, 1], "down", dilation=2, pad=[2, 0], channels=4),
        layer("cross", "concat", ["row", "column"]),
        layer("sum", "add", ["cross", "down"]),
        layer("pool", "avgpool", kernel=2),
        layer("up1", "deconv", kernel=4, stride=2, pad=1, channels=3),
        layer("up0", "upsample", scale=2, mode="linear"),
        layer("cat", "concat", ["stem", "up0"]),
        conv("head", 3, pad=pad, channels=1),
        size=size,
        framework="pytorch",
    )


class Model(nn.Module):
    def __init__(self, pad=1, linear=False):
        super().__init__()
        torch.manual_seed(0)
        self.act = nn.Identity() if linear else nn.Tanh()
        self.stem, self.down = nn.Conv2d(1, 4, 3, padding=pad), nn.Conv2d(4, 6, 3, 2, 1)
        self.row, self.column = nn.Conv2d(6, 2, (1, 5), padding=(0, 2)), nn.Conv2d(6, 4, (3, 1), 1, (2, 0), 2)
        self.up, self.head = nn.ConvTranspose2d(6, 3, 4, 2, 1), nn.Conv2d(7, 1, 3, padding=pad)
        self.double()
        if linear:
            for part in (self.stem, self.down, self.row, self.column, self.head):
                nn.init.constant_(part.weight, 1 / part.weight[0].numel())
            nn.init.constant_(self.up.weight, (2 / 4) ** 2 / 6)

    def forward(self, image):
        stem = self.act(self.stem(image[None, None]))
        down = self.act(self.down(stem))
        low = functional.avg_pool2d(torch.cat([self.row(down), self.column(down)], 1) + down, 2)
        up = functional.interpolate(self.act(self.up(low)), scale_factor=2, mode="bilinear")
        return self.head(torch.cat([stem, up], 1))[0, 0]

    def run(self, image):
        return self(torch.from_numpy(image)).detach().numpy()


@pytest.mark.parametrize(("pad", "tile", "whole"), [(1, 48, (100, 132)), (0, 50, (102, 134))])
def test_tiles_reproduce_the_whole_and_a_smaller_halo_does_not(pad, tile, whole):
    model, image = Model(pad), np.random.default_rng(0).random(whole)
    axes, expected = rfreport.analyze(config(tile, pad)).tilings[0].axes, model.run(image)
    np.testing.assert_allclose(stitched(model.run, image, axes, (tile, tile), (1, 1)), expected, atol=1e-13)
    inner = model.run(image[24 : 24 + tile, 24 : 24 + tile])
    wrong = abs(inner - expected[24 : 24 + len(inner), 24 : 24 + len(inner)]) > 1e-13
    for axis, line in zip(axes, (wrong[:, 24], wrong[24])):
        kept = np.flatnonzero(~line)
        assert axis.discard == (kept[0], len(line) - 1 - kept[-1])


@pytest.mark.parametrize("size", [12, 64])
def test_the_effective_field_is_the_linear_networks_gradient(size):
    image = torch.zeros(size, size, dtype=torch.float64, requires_grad=True)
    Model(linear=True)(image)[size // 2, size // 2].backward()
    check_against(image.grad.numpy(), rfreport.analyze(config(size)).trace)


@pytest.mark.parametrize("pad", [0, 1])
def test_the_sizes_that_run_are_those_that_pytorch_accepts(pad):
    model, rules = Model(pad), rfreport.analyze(config(64, pad)).size_rules.axes[0]
    for size in range(1, 70):
        try:
            runs = model.run(np.zeros((size, size))).size > 0
        except RuntimeError:
            runs = False
        assert runs == (size in rules.runs), size
