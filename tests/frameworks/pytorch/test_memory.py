"""`memory_training` against what PyTorch's saved-tensor hooks see."""

import random

import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rfreport
from rfreport.readers.pytorch.saved import RULES
from tests.frameworks.pytorch.measuring import saved_bytes
from tests.helpers import network


class Between(nn.Module):
    """A function of one map, between two convolutions."""

    def __init__(self, function, reads_result=True):
        super().__init__()
        self.first, self.last, self.function = nn.Conv2d(3, 8, 1), nn.Conv2d(8, 2, 1), function
        self.reads_result = reads_result

    def forward(self, x):
        y = self.function(self.first(x))
        return self.last(y) if self.reads_result else y


def stated(module, size=(16, 16)):
    """For a batch of 2."""
    figure = rfreport.analyze(module, size=size).summary["memory_training"][0]
    return None if pd.isna(figure) else 2 * figure


def rows(x):
    return x.flatten(2).transpose(1, 2)


def attention(x):
    heads = rows(x).reshape(len(x), -1, 2, 4).contiguous().transpose(1, 2)
    return F.scaled_dot_product_attention(heads, heads * 2, heads + 1).transpose(2, 3).reshape(x.shape)


def without_gradient(x):
    with torch.no_grad():
        gate = F.gelu(x).sigmoid()
    return x * gate


FUNCTIONS = {
    "spelled-out gelu": lambda x: 0.5 * x * (1 + torch.tanh(0.8 * (x + 0.04 * x**3))),
    "spelled-out silu": lambda x: x * x.sigmoid(),
    "spelled-out hardswish": lambda x: x * F.relu6(x + 3) / 6,
    "spelled-out norm": lambda x: (x - x.mean(1, keepdim=True)) / (x.var(1, keepdim=True) + 1).sqrt(),
    "product in place": lambda x: x.mul_((x + 1).sigmoid()),
    "quotient": lambda x: x / (x + 9),
    "power": lambda x: x.abs() ** (x + 1),
    "detached": lambda x: x * F.silu(x.detach()),
    "without gradient": without_gradient,
    "where": lambda x: torch.where(x > 0, x, x * 2),
    "masked": lambda x: x.masked_fill(x > 0, 0),
    "maximum": lambda x: torch.max(x, x * 2),
    "largest channel": lambda x: x * x.max(1, keepdim=True)[0],
    "amax": lambda x: x + x.amax(1, keepdim=True),
    "clamp": lambda x: x.clamp(0, 1),
    "clamp in place": lambda x: x.clamp_(0, 1),
    "addcmul": lambda x: torch.addcmul(x, x + 1, x + 2),
    "normalize": F.normalize,
    "views": lambda x: torch.cat([F.gelu(x[:, :2]), x[:, 2:]], 1),
    "shuffle": lambda x: x.relu().unflatten(1, (2, 4)).transpose(1, 2).flatten(1, 2),
    "glu": lambda x: F.glu(x.repeat(1, 2, 1, 1), 1),
    "resize": lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
    "unpool": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
    "gram": lambda x: ((x.flatten(2) @ rows(x)).softmax(-1) @ x.flatten(2)).view(x.shape),
    "einsum": lambda x: torch.einsum("bcd,bdhw->bchw", torch.einsum("bchw,bdhw->bcd", x, x + 1), x.relu()),
    "attention": attention,
    **{name: getattr(torch, name) for name in ("abs", "sin", "erf", "exp", "log1p", "rsqrt", "square", "reciprocal")},
}
IN_PLACE = [
    "ReLU",
    "ReLU6",
    "LeakyReLU",
    "ELU",
    "SELU",
    "CELU",
    "SiLU",
    "Mish",
    "Hardswish",
    "Hardsigmoid",
    "Hardtanh",
    "Dropout",
]
FUNCTIONS |= {
    f"{name}, {inplace}": getattr(nn, name)(inplace=inplace) for name in IN_PLACE for inplace in (False, True)
}
FUNCTIONS |= {
    repr(part): part
    for part in (
        *(nn.GELU(), nn.Softplus(), nn.Softsign(), nn.LogSigmoid(), nn.PReLU(8), nn.Softmax(1), nn.LogSoftmax(1)),
        *(nn.Threshold(0, 0), nn.Hardshrink(), nn.Dropout2d(), nn.AlphaDropout(), nn.LocalResponseNorm(3)),
        *(nn.MaxPool2d(3, 1), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d(4)),
        *(nn.AdaptiveMaxPool2d(4), nn.ReflectionPad2d(2), nn.CircularPad2d(2), nn.ZeroPad2d(2), nn.Linear(16, 8)),
        *(nn.InstanceNorm2d(8), nn.GroupNorm(2, 8), nn.LayerNorm(16), nn.Conv2d(8, 8, 2, padding="same")),
    )
}


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("reads_result", [True, False])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_function(name, reads_result):
    module = Between(FUNCTIONS[name], reads_result)
    assert stated(module) == pytest.approx(saved_bytes(module, 2, 3, 16, 16), rel=0.01)


def test_every_rule_is_for_an_op_that_exists():
    with_any_dims = {name[:-2] for name in RULES if hasattr(torch.ops.aten, name)}
    missing = [name for name in RULES if "::" not in name and not hasattr(torch.ops.aten, name)]
    assert all(name[:-2] in with_any_dims for name in missing), missing


class OwnBackward(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x.sigmoid()


class Recurrent(nn.LSTM):
    def forward(self, x):
        return super().forward(rows(x))[0]


class AttentionWithDropout(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_dropout = 0.1

    def forward(self, x):
        return attention(x)


@pytest.mark.parametrize(
    "function", [OwnBackward.apply, Recurrent(8, 8, batch_first=True), AttentionWithDropout(), torch.lgamma]
)
def test_what_is_not_known_makes_the_total_unknown(function):
    assert stated(Between(function, reads_result=False)) is None


def test_frozen_layers_keep_nothing_unless_all_are_frozen():
    module = Between(nn.GELU())
    whole = saved_bytes(module, 2, 3, 16, 16)
    module.first.requires_grad_(False)
    assert stated(module) == saved_bytes(module, 2, 3, 16, 16) < whole
    with torch.inference_mode():
        assert stated(module.requires_grad_(False)) == whole


def random_stack(draw, dims):
    """The same network as a config's layers and as a module."""

    def of(name):
        return getattr(nn, f"{name}{dims}d")

    norms = {
        "batchnorm": of("BatchNorm"),
        "instancenorm": of("InstanceNorm"),
        "groupnorm": lambda n: nn.GroupNorm(2, n),
    }
    activations = {"relu": nn.ReLU, "silu": nn.SiLU, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU, "relu6": nn.ReLU6}
    others = [
        ({"type": "maxpool", "kernel": 3, "stride": 1, "pad": 1}, of("MaxPool")(3, 1, 1)),
        ({"type": "avgpool", "kernel": 3, "stride": 1, "pad": 1}, of("AvgPool")(3, 1, 1)),
        ({"type": "dropout"}, nn.Dropout()),
        ({"type": f"Dropout{dims}d"}, of("Dropout")()),
        ({"type": "pad", "amount": 1, "mode": "reflect"}, of("ReflectionPad")(1)),
        ({"type": "tanh"}, nn.Tanh()),
        ({"type": "softsign"}, nn.Softsign()),
        ({"type": "prelu"}, nn.PReLU()),
        ({"type": "lrn"}, nn.LocalResponseNorm(3)),
    ]
    layers, parts, channels = [], [], 2
    for _ in range(3):
        width, border = draw.choice([4, 8, 16]), draw.choice(["zeros", "zeros", "reflect", "circular"])
        layers.append({"type": "conv", "kernel": 3, "pad": 1, "channels": width, "pad_mode": border})
        parts.append(of("Conv")(channels, width, 3, padding=1, padding_mode=border))
        if norm := draw.choice([None, *norms]):
            layers[-1]["norm"] = norm
            parts.append(norms[norm](width))
        activation, inplace = draw.choice(list(activations)), draw.random() < 0.5
        layers[-1] |= {"activation": activation, "inplace": inplace}
        parts.append(activations[activation](inplace=inplace))
        layer, part = draw.choice(others)
        layers.append(layer)
        parts.append(part)
        channels = width
    return layers, nn.Sequential(*parts)


@pytest.mark.parametrize("seed", range(45))
def test_random_networks_from_a_config_and_from_a_module(seed):
    dims = seed % 3 + 1
    size = (200, 16, 8)[dims - 1]
    layers, module = random_stack(random.Random(seed), dims)
    measured = saved_bytes(module, 2, 2, *[size] * dims)
    written = network(*layers, size=size, dims=dims, channels=2, batch=2)
    assert written.summary["memory_training"][0] == pytest.approx(measured, rel=0.05)
    assert stated(module, (size,) * dims) == pytest.approx(measured, rel=0.01)


CODE = """
    from torch import nn

    class Net(nn.Sequential):
        def __init__(self, stride=1):
            super().__init__(nn.Conv2d(3, 8, 3, stride, 1), nn.LeakyReLU(inplace=True), nn.Conv2d(8, 8, 1))

        def forward(self, x):
            assert x.shape[-1] % 10 == 0
            return super().forward(x)
"""


def test_an_override_gives_what_the_edited_code_would_keep(write, config):
    write("net.py", CODE)
    path = config("net", model="net.py:Net", input={"sizes": [20], "batch": 2}, override={"0": {"stride": 2}})
    edited = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.LeakyReLU(inplace=True), nn.Conv2d(8, 8, 1))
    assert rfreport.analyze(path, trust_code=True).summary["memory_training"][0] == saved_bytes(edited, 2, 3, 20, 20)


def test_the_largest_size_is_one_that_the_code_accepts(write, cli):
    # 3 + 8 floats for each pixel: 150x150 takes 990,000 bytes, and 158x158 would still fit.
    result = cli("sizes", f"{write('net.py', CODE)}:Net", "--size", 20, "--max-memory", "1.1M", "--training")
    assert "150x150" in result.stdout
