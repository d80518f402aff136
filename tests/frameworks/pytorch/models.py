"""Small modules, and a short way to write more."""

import torch
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    """`Net(lambda net, x: net.a(x) + 1, a=conv())`: a forward, with layers or tensors by name."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.run = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args, **kwargs):
        return self.run(self, *args, **kwargs)


def conv(read=4, written=4, kernel=3, **options):
    return nn.Conv2d(read, written, kernel, **{"padding": kernel // 2, **options})


class Segmenter(nn.Module):
    """Its head is listed first, and it takes three sizes from other layers."""

    def __init__(self):
        super().__init__()
        self.head = nn.Conv2d(24, 2, 1)
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.SiLU())
        self.deep = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(8, 8, 3, padding=2, dilation=2), nn.GroupNorm(2, 8))
        self.pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1))
        self.smooth = nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect")

    def forward(self, x):
        fine = self.stem(x)
        others = [functional.interpolate(it(fine), fine.shape[2:], mode="bilinear") for it in (self.deep, self.pooled)]
        return self.smooth(functional.interpolate(self.head(torch.cat([fine, *others], 1)), x.shape[2:]))


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class NonLocal(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = nn.Conv2d(4, 2, 1), nn.Conv2d(4, 2, 1), nn.Conv2d(4, 4, 1)
        self.gamma = nn.Parameter(torch.ones(1))

    def forward(self, x):
        scores = torch.bmm(self.query(x).flatten(2).transpose(1, 2), self.key(x).flatten(2)).softmax(-1)
        return x + self.gamma * torch.bmm(self.value(x).flatten(2), scores.transpose(1, 2)).view_as(x)


class Cropper(nn.Module):
    """It crops its input to the size of a later map."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 5), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3))
        self.head = nn.Conv2d(7, 2, 3)

    def forward(self, x):
        y = self.body(x)
        top, left = (x.shape[2] - y.shape[2]) // 2, (x.shape[3] - y.shape[3]) // 2
        return self.head(torch.cat([x[:, :, top : top + y.shape[2], left : left + y.shape[3]], y], 1))


def twice():
    conv = nn.Conv2d(4, 4, 3)
    return nn.Sequential(nn.Conv2d(1, 4, 1), conv, nn.PReLU(4), conv, nn.InstanceNorm2d(4), nn.Conv2d(4, 4, 1))


MODULES = {
    "segmenter": (Segmenter, (37, 50)),
    "signal": (lambda: nn.Sequential(nn.Conv1d(2, 4, 5, 2), nn.MaxPool1d(3), nn.ConvTranspose1d(4, 1, 4, 2)), (90,)),
    "volume": (lambda: nn.Sequential(nn.Conv3d(1, 2, 3), nn.AvgPool3d((1, 2, 2)), nn.Conv3d(2, 2, 2)), (6, 12, 14)),
    "bins": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d((5, None)), nn.Conv2d(4, 4, 2)), (19, 9)),
    "shuffles": (
        lambda: nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(12, 8, 3), nn.PixelShuffle(2), nn.Conv2d(2, 2, 2)),
        (16, 20),
    ),
    "circular": (lambda: nn.Sequential(nn.Conv2d(3, 4, 5, padding=2, padding_mode="circular")), (9, 11)),
    "same": (lambda: nn.Sequential(nn.Conv2d(3, 4, 4, padding="same"), nn.Conv2d(4, 4, 3, padding="valid")), (9, 11)),
    "non-local": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), NonLocal(), nn.Conv2d(4, 4, 3)), (12, 14)),
    "cropped": (Cropper, (16, 18)),
    "response norm": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.LocalResponseNorm(3), nn.Conv2d(4, 4, 3)), (8, 9)),
    "shared": (twice, (12, 12)),
}


def checked_padding(_, x):
    """It is here since pytest rewrites the assertions in a file of tests."""
    y = nn.functional.pad(x, (2, 2), "reflect")
    assert (y[..., 2:-2] == x).all()
    assert not y.isnan().any(), "not a number"
    return y
