"""Each kind of op, against what the module really computes."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import rfreport
from tests.frameworks.pytorch.measuring import counted_macs, pixels_read
from tests.frameworks.pytorch.models import MODULES, Net, conv
from tests.frameworks.torch_oracle import compare

pytestmark = pytest.mark.filterwarnings("ignore")
SHAPE = (1, 4, 10, 12)


@pytest.mark.parametrize("name", MODULES)
def test_modules_agree_with_pytorch(name):
    build, size = MODULES[name]
    module = build()
    analysis = rfreport.analyze(module, size)
    assert analysis.layers["params"].sum() == sum(parameter.numel() for parameter in module.parameters())
    assert analysis.trace.macs is not None
    faults, sizes, _ = compare(module, analysis)
    assert faults == []
    assert sizes


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight):
        context.save_for_backward(x)
        return functional.conv2d(x, weight, padding=1) * 2


def add_to_chunk(net, y):
    y.chunk(2, 1)[0].add_(net.half_of(y.clone()))
    return y


def add_to_slice(net, y):
    y[:, :2] += net.half_of(y.clone())
    return y


def write_through(view):
    def forward(net, y):
        view(y).add_(view(net.wide(y.clone())))
        return y

    return forward


def read_a_view_made_before_the_write(net, y):
    view = y.transpose(2, 3)
    y += net.wide(y.clone())
    return view.transpose(2, 3)


def overwrite_every_channel(net, y):
    out = net.wide(y)
    out[:, :1], out[:, 1:] = y[:, :1], y[:, 1:]
    return out


def shift_into_zeros(_net, y):
    out = torch.zeros(y.shape, dtype=y.dtype)
    out[..., 2:] = y[..., :-2]
    return out


def fill_a_cost_volume(_net, y):
    volume = y.new_zeros(y.shape)
    for shift in range(4):
        volume[:, shift, :, shift:] = y[..., : y.shape[-1] - shift].mean(1)
    return volume


def interleave_channels(net, y):
    out = torch.empty_like(y)
    out[:, 0::2], out[:, 1::2] = y[:, :2], net.half_of(y)
    return out


def assign_data(net, y):
    out = y.clone()
    out.data = net.wide(y).data
    return out


def reshape_in_place(net, y):
    return net.wide(y.transpose_(2, 3).unsqueeze_(0).squeeze_(0).transpose_(2, 3))


def write_with_out(net, y):
    out = torch.empty_like(y)
    torch.add(y, net.wide(y), out=out)
    return out


def write_to_a_copy(net, y):
    y.transpose(2, 3).reshape(1, 4, -1).add_(1).mul_(net.wide(y).transpose(2, 3).flatten(2))
    return y


def fill_by_mask(_net, y):
    y[y < -1e9] = 0
    return y


def stack_along_the_batch(net, y):
    first, second = net.wide(torch.cat([y, y.tanh()])).chunk(2)
    return first - second


BODIES = {
    **{
        it.__name__: it
        for it in (
            *(add_to_chunk, add_to_slice, read_a_view_made_before_the_write, overwrite_every_channel, shift_into_zeros),
            *(fill_a_cost_volume, interleave_channels, assign_data, reshape_in_place, write_with_out, write_to_a_copy),
            *(fill_by_mask, stack_along_the_batch),
        )
    },
    "write through permute": write_through(lambda y: y.permute(0, 2, 3, 1)),
    "write through narrow": write_through(lambda y: y.narrow(1, 1, 2)),
    "write through view": write_through(lambda y: y.view(1, 4, -1)),
    "write through select": write_through(lambda y: y[:, 1]),
    "write through data": write_through(lambda y: y.data),
    "data": lambda net, y: y + net.wide(y.data).detach(),
    "autograd function": lambda net, y: Doubled.apply(y, net.wide.weight[:, :, 1:4, 1:4]),
    "checkpoint": lambda net, y: checkpoint(net.wide, y, use_reentrant=False),
    "reentrant checkpoint": lambda net, y: checkpoint(net.wide, y, use_reentrant=True),
    "no batch": lambda net, y: functional.avg_pool2d(net.wide(y[0]), 2, 1)[None],
    "pool in ceil mode": lambda _, y: functional.avg_pool2d(y, 3, 2, ceil_mode=True, count_include_pad=False),
    "strided slice": lambda _, y: y[:, :, 1::2, :-1],
    "negative pad": lambda _, y: functional.pad(y, (-2, 1, 0, -1)),
    "replicated pad": lambda _, y: functional.pad(y, (5, 0, 1, 1), "replicate"),
    "bicubic": lambda _, y: functional.interpolate(y, scale_factor=1.5, mode="bicubic"),
    "aligned corners": lambda _, y: functional.interpolate(y, (17, 16), mode="bilinear", align_corners=True),
    "nearest exact": lambda _, y: functional.interpolate(y, (7, 9), mode="nearest-exact"),
    "recomputed scale": lambda _, y: functional.interpolate(y, None, 0.75, "bilinear", recompute_scale_factor=True),
    "repeated pixels": lambda _, y: y.repeat_interleave(2, 2).repeat_interleave(3, 3),
    "index list": lambda _, y: y[:, [2, 0, 1, 3]][:, :, torch.arange(1, 10, 2)],
    "flipped channels": lambda _, y: y.flip(1).roll(1, 1).cumsum(1),
    "gated": lambda _, y: functional.glu(torch.cat([y, y], 1), 1),
    "stacked": lambda net, y: torch.stack([y, net.wide(y)], 2).mean(2),
    "einsum": lambda net, y: torch.einsum("bchw,dc->bdhw", y, net.wide.weight[:, :, 0, 0]),
    "normalised": lambda _, y: functional.normalize(y, dim=1),
    "where": lambda net, y: torch.where(y > -1e9, net.wide(y), y),
    "addcmul": lambda net, y: torch.addcmul(y, y, net.wide(y)),
    "noise": lambda _, y: y + 0 * torch.randn_like(y),
    "autocast": lambda net, y: torch.autocast(y.device.type, enabled=False)(net.wide)(y),
    "size as a tensor": lambda _, y: functional.pad(y, [int(torch.tensor(y.shape[3], device=y.device) % 5), 0]),
    "convolved constant": lambda net, y: y + net.wide(torch.ones_like(y)),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_field_and_the_cost_are_those_measured(name):
    def forward(net, x):
        return net.last(BODIES[name](net, net.first(x)))

    module = Net(forward, first=conv(), half_of=conv(4, 2), wide=conv(kernel=5), last=conv(kernel=1))
    module.requires_grad_(False)
    analysis = rfreport.analyze(module, SHAPE[2:])
    assert analysis.trace.nodes["last"].size == module(torch.zeros(SHAPE)).shape[2:]
    assert analysis.trace.macs == counted_macs(module, torch.zeros(SHAPE))
    place = analysis.locate("last", (3, 4))
    assert (place.box, place.pixels) == pixels_read(module, SHAPE, (3, 4))


def test_a_write_to_a_slice_is_one_addition():
    module = Net(lambda net, x: add_to_slice(net, net.first(x)), first=conv(), half_of=conv(4, 2))
    types = rfreport.analyze(module, 8).layers["type"]
    assert sorted(types) == ["add", "concat", "conv", "conv", "split", "split"]


def tokens(x):
    return x.flatten(2).transpose(1, 2)


def pooled_attention(_net, y):
    pooled = tokens(functional.avg_pool2d(y, 2))
    return functional.scaled_dot_product_attention(tokens(y), pooled, pooled[..., :3])


PRODUCTS = {
    "multi-head": lambda net, y: net.attention(*[tokens(y)] * 3)[0],
    "encoder layer": lambda net, y: net.encoder(tokens(y)),
    "pooled keys": pooled_attention,
    "linear attention": lambda _, y: tokens(y) @ (y.flatten(2) @ tokens(y.tanh())),
    "across channels": lambda _, y: (y.flatten(2) @ tokens(y.tanh())).softmax(-1) @ y.flatten(2),
    "gram matrix": lambda _, y: torch.einsum("bchw,bdhw->bcd", y, y),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_products_between_maps_are_counted(name):
    def build(stride):
        parts = {
            "attention": nn.MultiheadAttention(4, 2, batch_first=True),
            "encoder": nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        }
        return Net(lambda net, x: PRODUCTS[name](net, net.first(x)), first=conv(stride=stride), **parts)

    for stride in (1, 2):
        assert rfreport.analyze(build(stride), (8, 12)).trace.macs == counted_macs(
            build(stride), torch.ones(1, 4, 8, 12)
        )


@pytest.mark.parametrize(("scale", "length"), [(0.7, 90), (1.15, 100), (1 / 3, 9), (2.2, 25)])
def test_a_scale_gives_the_size_that_pytorch_does(scale, length):
    module = nn.Sequential(conv(), nn.Upsample(scale_factor=scale))
    assert rfreport.analyze(module, length).trace.layers[-1].size == module(torch.zeros(1, 4, length, length)).shape[2:]


@pytest.mark.parametrize(
    ("norm", "is_global"),
    [
        (nn.BatchNorm2d(4), False),
        (nn.BatchNorm2d(4, track_running_stats=False), True),
        (nn.InstanceNorm2d(4), True),
        (nn.InstanceNorm2d(4, track_running_stats=True), False),
    ],
)
def test_a_norm_is_global_if_it_takes_its_own_statistics(norm, is_global):
    module = nn.Sequential(conv(), norm)
    assert (pixels_read(module, SHAPE, (3, 4))[1] == 120) == is_global
    assert rfreport.analyze(module, SHAPE[2:]).trace.layers[-1].global_context == is_global


NOT_UNDERSTOOD = {
    "flip": lambda _, y: y.flip(3),
    "conv2d": lambda _, y: functional.conv2d(y, y.mean((2, 3), keepdim=True).view(4, 1, 1, 1), groups=4),
    "write through diagonal": lambda _, y: [y.diagonal(0, 2, 3).zero_(), y][1],
    "histc": lambda _, y: [y.histc(), y][1],
}


@pytest.mark.parametrize("op", NOT_UNDERSTOOD)
def test_an_op_that_is_not_understood_is_an_unknown_row(op):
    def forward(net, x):
        return net.last(NOT_UNDERSTOOD[op](net, net.first(x)))

    analysis = rfreport.analyze(Net(forward, first=conv(), last=conv()), 10)
    rows = analysis.layers.query("type in ('unknown', 'opaque')")
    assert any(f"op={op}" in it.replace('"', "") for it in rows["options"])
    assert analysis.field("first") == (3, 3)
    real = counted_macs(Net(forward, first=conv(), last=conv()), torch.rand(1, 4, 10, 10))
    assert analysis.trace.macs == (None if "unknown" in set(rows["type"]) else real)
    assert "last" in set(analysis.layers["layer"])
    assert set(analysis.findings.query("severity != 'note'")["code"]) == {"unknown-layer"}


@pytest.mark.parametrize(
    "use",
    [
        lambda y: y if y.sum() > 0 else -y,
        lambda y: y / y.max().item(),
        lambda y: torch.tensor(y.tolist()),
        lambda y: torch.from_numpy(y.detach().cpu().numpy()),
    ],
)
def test_a_result_that_depends_on_values_keeps_all_before_it(use):
    def forward(net, x):
        side = net.side(x)
        try:
            return use(net.first(x)), side, net.side(x)
        except Exception:
            return side

    analysis = rfreport.analyze(Net(forward, first=conv(), side=conv(kernel=5)), 10)
    assert (analysis.field("first"), analysis.field("side"), analysis.trace.macs) == ((3, 3), (5, 5), None)
    assert analysis.trace.params == 148 + 404
    assert "depends on values" in analysis.findings.query("code == 'unknown-layer'")["message"].iloc[-1]


def test_a_module_of_poolings_alone():
    module = nn.Sequential(nn.AvgPool2d(3, 2, 1), nn.MaxPool2d(2))
    last = rfreport.analyze(module, size=20).layers.iloc[-1]
    assert (last["out_h"], last["out_w"]) == module(torch.zeros(1, 1, 20, 20)).shape[2:]
    assert last.isna()["channels"]
