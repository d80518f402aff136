"""Attention and the movements around it, against gradients and PyTorch's own count of MACs."""

import itertools
import math
import re

import pytest
import torch
import yaml
from torch import nn
from torch.nn import functional as F

import rfreport
from rfreport.cli import main
from rfreport.readers.pytorch import loading
from tests.frameworks.pytorch.measuring import counted_macs

C = 4


class Block(nn.Module):
    """A convolution, and `mix(self, x)` of its output. `parts` are the layers and tables that `mix` may use."""

    def __init__(self, mix, dims, **parts):
        super().__init__()
        conv = getattr(nn, f"Conv{dims}d")
        self.stem, self.mix, self.qkv = conv(2, C, 1), mix, nn.Linear(C, 3 * C)
        for name, part in parts.items():
            setattr(self, name, nn.Parameter(torch.rand(part)) if isinstance(part, tuple) else part)
        self.head = conv(C, 2, 1)

    def forward(self, x):
        return self.head(self.mix(self, self.stem(x)))

    def heads(self, tokens):
        return self.qkv(tokens).unflatten(-1, (3, 2, C // 2)).permute(2, 0, 3, 1, 4).unbind(0)

    def attend(self, tokens, scores=lambda it: it):
        queries, keys, values = self.heads(tokens)
        return joined(scores(queries @ keys.mT).softmax(-1) @ values)

    def fused(self, tokens, **options):
        return joined(F.scaled_dot_product_attention(*self.heads(tokens), **options))


def joined(heads):
    return heads.transpose(1, 2).flatten(2)


def cut(x, height, width, grid=False):
    x = x.unflatten(3, (-1, width)).unflatten(2, (-1, height))
    x = x.permute(0, 3, 5, 2, 4, 1) if grid else x.permute(0, 2, 4, 3, 5, 1)
    return x.flatten(3, 4).flatten(0, 2)


def uncut(tokens, like, height, width, grid=False):
    counts = like.shape[2] // height, like.shape[3] // width
    if grid:
        return tokens.reshape(1, height, width, *counts, -1).permute(0, 5, 3, 1, 4, 2).reshape(like.shape)
    return tokens.reshape(1, *counts, height, width, -1).permute(0, 5, 1, 3, 2, 4).reshape(like.shape)


def windows(height, width, inside=Block.attend, grid=False):
    return lambda m, x: uncut(inside(m, cut(x, height, width, grid)), x, height, width, grid)


def shift_mask(x, window, shift):
    rows, columns = (torch.arange(length) >= length - shift for length in x.shape[2:])
    labels = cut((2 * rows[:, None] + columns)[None, None], window, window)
    return (labels != labels.mT)[:, None]


def shifted(mask):
    def mix(m, x):
        hidden = shift_mask(x, 4, 1)
        y = windows(4, 4, lambda m, tokens: mask(m, tokens, hidden))(m, x.roll((-1, -1), (2, 3)))
        return y.roll((1, 1), (2, 3))

    return mix


def padded(m, x):
    return windows(5, 5)(m, F.pad(x, (0, -x.shape[3] % 5, 0, -x.shape[2] % 5)))[..., : x.shape[2], : x.shape[3]]


def halo(_m, x):
    keys = F.pad(x, (1, 1, 1, 1)).unfold(2, 6, 4).unfold(3, 6, 4).permute(0, 2, 3, 4, 5, 1).reshape(-1, 36, C)
    return uncut((cut(x, 4, 4) @ keys.mT).softmax(-1) @ keys, x, 4, 4)


def neighbours(_m, x):
    keys = F.unfold(x, 3, padding=2, dilation=2).unflatten(1, (C, 9))
    weights = torch.einsum("bcn,bckn->bkn", x.flatten(2), keys).softmax(1)
    return torch.einsum("bkn,bckn->bcn", weights, keys).reshape(x.shape)


def pooled_keys(_m, x):
    keys = cut(F.avg_pool2d(x, 2), 2, 2)
    return uncut((cut(x, 4, 4) @ keys.mT).softmax(-1) @ keys, x, 4, 4)


def pooled_queries(_m, x):
    keys = cut(x, 4, 4)
    queries = keys.reshape(-1, 2, 2, 2, 2, C).mean((2, 4)).flatten(1, 2)
    return uncut((queries @ keys.mT).softmax(-1) @ keys, x[..., ::2, ::2], 2, 2)


def linear(m, tokens):
    queries, keys, values = m.heads(tokens)
    return joined(queries @ (keys.softmax(-2).mT @ values))


def between_channels(m, tokens):
    queries, keys, values = (F.normalize(it.mT, dim=-1) for it in m.heads(tokens))
    return joined(((queries @ keys.mT).softmax(-1) @ values).mT)


def separable(m, tokens):
    context = (tokens * tokens[..., :1].softmax(1)).sum(1, keepdim=True)
    return tokens * m.mixer(context).expand_as(tokens)


def skewed(m, tokens):
    queries, keys, values = m.heads(tokens)
    count = tokens.shape[1]
    relative = F.pad(F.pad(queries @ m.table, (0, 1)).flatten(2), (0, count - 1))
    relative = relative.unflatten(2, (count + 1, -1))[:, :, :count, count - 1 :]
    return joined((queries @ keys.mT + relative).softmax(-1) @ values)


def rotary(m, tokens):
    queries, keys, values = m.heads(tokens)
    angles = torch.arange(tokens.shape[1])[:, None].to(tokens.dtype)
    turned = [it * angles.cos() + torch.cat([-it[..., 1:], it[..., :1]], -1) * angles.sin() for it in (queries, keys)]
    return joined(F.scaled_dot_product_attention(*turned, values))


def conv_in_windows(m, tokens):
    return m.conv(tokens.mT.unflatten(2, (4, 4))).flatten(2).mT


def beside_class_token(m, x):
    tokens = m.mixer(torch.cat([m.token, x.flatten(2).mT], 1))
    return m.conv(tokens[:, 1:].mT.reshape(x.shape))


def merged(m, x):
    return m.merge(m.norm(cut(x, 2, 2).reshape(1, x.shape[2] // 2, -1, 4 * C))).permute(0, 3, 1, 2)


def outlook(m, x):
    patches = F.unfold(x, 3, padding=1, stride=2).unflatten(1, (C, 9)).permute(0, 3, 2, 1)
    weights = m.weigh(F.avg_pool2d(x, 2).flatten(2).mT).unflatten(2, (9, 9)).softmax(-1)
    return F.fold((weights @ patches).permute(0, 3, 2, 1).flatten(1, 2), x.shape[2:], 3, padding=1, stride=2)


def folded_patches(m, x):
    tokens = F.unfold(x, 2, stride=2).unflatten(1, (C, 4))[0].permute(1, 2, 0)
    return F.fold(m.attend(tokens).permute(2, 0, 1).flatten(0, 1)[None], x.shape[2:], 2, stride=2)


def by_table(m, x):
    order = cut(torch.arange(x[0, 0].numel()).reshape(1, 1, *x.shape[2:]), 4, 4).flatten()
    tokens = m.attend(x.flatten(2).mT[:, order].reshape(-1, 16, C))
    return tokens.reshape(1, -1, C)[:, order.argsort()].mT.reshape(x.shape)


def neighbourhoods(m, tokens):
    rows, columns = ((torch.arange(n).clamp(1, n - 2)[:, None] - torch.arange(n)).abs() < 2 for n in (8, 12))
    return m.fused(tokens, attn_mask=torch.kron(rows, columns))


def talking(m, tokens, hidden):
    return m.attend(tokens, lambda scores: m.talk(scores).masked_fill(hidden, -math.inf))


def sequence(attend):
    def mix(m, x):
        steps = torch.arange(x.shape[2])
        return attend(m, x.mT, steps[:, None], steps).mT

    return mix


def allowing(pairs):
    return sequence(lambda m, tokens, query, key: m.fused(tokens, attn_mask=pairs(query, key)))


def retention(m, tokens, query, key):
    queries, keys, values = m.heads(tokens)
    return joined((queries @ keys.mT * 0.9 ** (query - key) * (key <= query)) @ values)


def lower_triangle(m, tokens, *_):
    queries, keys, values = m.heads(tokens)
    return joined((queries @ keys.mT).tril() @ values)


def shifted_by_a_view(m, tokens, query, key):
    queries, keys, values = m.heads(tokens)
    relative = F.pad(queries @ torch.ones(2, 47, dtype=tokens.dtype), (1, 0))
    relative = relative.view(1, 2, 48, 24)[:, :, 1:].reshape(1, 2, 24, 47)[..., :24]
    return joined((queries @ keys.mT + relative).masked_fill((query - key).abs() > 3, -math.inf).softmax(-1) @ values)


def blocks_side_by_side(_m, x):
    blocks = x.mT.reshape(1, 6, 4, C)
    around = F.pad(blocks, (0, 0, 0, 0, 1, 1))
    keys = torch.cat([around[:, start : start + 6] for start in range(3)], 2)
    far = (torch.arange(4)[:, None] + 4 - torch.arange(12)).abs() > 3
    return ((blocks @ keys.mT + far * -1e4).softmax(-1) @ keys).flatten(1, 2).mT


def shifted_sequence(m, x):
    tokens = torch.cat([x[..., 2:], x[..., :2]], 2).mT.reshape(-1, 6, C)
    return m.attend(tokens).reshape(1, -1, C).mT.roll(2, 2)


MAPS = {
    "windows": (windows(4, 4), {}, "window=4"),
    "rows": (windows(1, 12), {}, "window=[1,all]"),
    "stripes": (windows(8, 3), {}, "window=[all,3]"),
    "folded patches": (folded_patches, {}, "dilation=2"),
    "grid": (
        windows(2, 3, lambda m, it: m.attend(it, lambda scores: scores + m.bias), grid=True),
        {"bias": (2, 16, 16)},
        "grid=4",
    ),
    "shifted, added": (shifted(lambda m, it, hidden: m.attend(it, lambda s: s + hidden * -1e4)), {}, "shift=1"),
    "shifted, false": (shifted(lambda m, it, hidden: m.fused(it, attn_mask=~hidden)), {}, "shift=1"),
    "shifted, with a bias": (
        shifted(lambda m, it, hidden: m.fused(it, attn_mask=m.bias + hidden * -1e4)),
        {"bias": (2, 16, 16)},
        "shift=1",
    ),
    "shifted, talking heads": (shifted(talking), {"talk": nn.Conv2d(2, 2, 1)}, "shift=1"),
    "shifted, no mask": (shifted(lambda m, it, _: m.attend(it)), {}, "window=4"),
    "padded": (padded, {}, "window=5"),
    "halo": (halo, {}, "halo=1"),
    "neighbours": (neighbours, {}, "behind=1"),
    "pooled keys": (pooled_keys, {}, "window=4"),
    "pooled queries": (pooled_queries, {}, "window=2"),
    "linear in windows": (windows(4, 4, linear), {}, "window=4"),
    "linear in rows": (windows(1, 12, linear), {}, ""),
    "linear on a grid": (windows(2, 2, linear, grid=True), {}, "dilation=2"),
    "channels in windows": (windows(4, 4, between_channels), {}, ""),
    "separable on a grid": (windows(2, 2, separable, grid=True), {"mixer": nn.Linear(C, C)}, ""),
    "separable in windows": (windows(2, 4, separable), {"mixer": nn.Linear(C, C)}, ""),
    "relative positions": (windows(1, 4, skewed), {"table": (2, 7)}, "window=[1,4]"),
    "rotary positions": (windows(4, 4, rotary), {}, "window=4"),
    "convolution in windows": (windows(4, 4, conv_in_windows), {"conv": nn.Conv2d(C, C, 3, padding=1)}, "ahead=1"),
    "convolution in one row of windows": (
        windows(8, 4, lambda m, it: m.conv(it.mT.unflatten(2, (8, 4))).flatten(2).mT),
        {"conv": nn.Conv2d(C, C, 3, padding=1)},
        "ahead=1",
    ),
    "MLP in windows": (windows(4, 2, lambda m, it: m.mixer(it.mT).mT), {"mixer": nn.Linear(8, 8)}, "window=[4,2]"),
    "MLP on a grid": (windows(4, 4, lambda m, it: m.mixer(it.mT).mT, True), {"mixer": nn.Linear(6, 6)}, "dilation=4"),
    "wide MLP along rows": (
        lambda m, x: x + m.mixer(x),
        {"mixer": nn.Sequential(nn.Linear(12, 5), nn.Tanh(), nn.Linear(5, 12))},
        "",
    ),
    "norm in windows": (windows(4, 4, lambda _, it: F.layer_norm(it, it.shape[1:])), {}, "window=4"),
    "beside a class token": (
        beside_class_token,
        {"token": (1, 1, C), "mixer": nn.Linear(C, C), "conv": nn.Conv2d(C, C, 3, padding=1)},
        "",
    ),
    "patch merging": (merged, {"norm": nn.LayerNorm(4 * C), "merge": nn.Linear(4 * C, C)}, ""),
    "outlook": (outlook, {"weigh": nn.Linear(C, 81)}, ""),
    "neighbourhoods kept inside": (windows(8, 12, neighbourhoods), {}, "spans="),
    "windows by a table": (by_table, {}, "window=4"),
}
SEQUENCES = {
    "causal": (sequence(lambda m, it, *_: m.fused(it, is_causal=True)), "causal=true"),
    "band": (allowing(lambda query, key: (key <= query + 1) & (key >= query - 4)), "behind=4"),
    "dilated band": (allowing(lambda query, key: ((query - key) % 3 == 0) & ((query - key).abs() < 7)), "dilation=3"),
    "chunks": (allowing(lambda query, key: query // 4 == key // 4), "window=4"),
    "chunks and the last": (allowing(lambda query, key: (query // 4 - key // 4 - 0.5).abs() < 1), "halo=[[4,0]]"),
    "chunks and the past": (allowing(lambda query, key: key // 4 <= query // 4), "halo=[[all,0]]"),
    "causal chunks": (allowing(lambda query, key: (query // 6 == key // 6) & (key <= query)), "causal=true"),
    "where": (
        sequence(lambda m, it, query, key: m.attend(it, lambda s: torch.where(key >= query, s, -math.inf))),
        "behind=0",
    ),
    "chunks that do not divide": (allowing(lambda query, key: query // 7 == key // 7), "spans="),
    "relative positions": (sequence(shifted_by_a_view), "behind=3"),
    "blocks side by side": (blocks_side_by_side, "behind=3"),
    "retention": (sequence(retention), "causal=true"),
    "lower triangle": (sequence(lower_triangle), "causal=true"),
    "rolled by slices": (shifted_sequence, "window=6"),
}


def pixels_by_unit(module, shape):
    """The box and the number of the pixels that have a gradient."""
    torch.manual_seed(0)
    image = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    output = module.double()(image)[0, 0]
    for unit in itertools.product(*map(range, output.shape)):
        (gradient,) = torch.autograd.grad(output[unit], image, retain_graph=True)
        read = gradient[0].any(0).nonzero()
        yield unit, tuple((int(axis.min()), int(axis.max())) for axis in read.T), len(read)


def assert_agrees(module, size, words):
    analysis = rfreport.analyze(module, size=size)
    assert analysis.findings.query("code == 'unknown-layer'").message.tolist() == []
    assert words in " ".join(analysis.layers.query("type == 'attention'").options)
    summary = analysis.summary.iloc[0]
    assert summary.macs == counted_macs(module, torch.zeros(1, 2, *size))
    assert summary.params == sum(parameter.numel() for parameter in module.parameters())
    for unit, box, pixels in pixels_by_unit(module, (1, 2, *size)):
        place = analysis.locate("head", unit)
        assert (place.box, place.pixels) == (box, pixels), unit


@pytest.mark.parametrize("case", MAPS)
def test_maps(case):
    mix, parts, words = MAPS[case]
    assert_agrees(Block(mix, 2, **parts), (8, 12), words)


@pytest.mark.parametrize("case", SEQUENCES)
def test_sequences(case):
    mix, words = SEQUENCES[case]
    assert_agrees(Block(mix, 1), (24,), words)


def test_a_masked_shift_is_one_row():
    layers = rfreport.analyze(Block(MAPS["shifted, false"][0], 2), size=(8, 12)).layers
    assert [*layers.type] == ["conv", "dense", "attention", "conv"]


def test_a_mask_too_large_to_keep_is_worked_out():
    def attend(m, tokens, *_):
        return m.fused(tokens, attn_mask=torch.full((1100, 1100), -math.inf).triu(3))

    analysis = rfreport.analyze(Block(sequence(attend), 1), size=(1100,))
    assert analysis.locate("head", (500,)).box == ((0, 502),)


def test_pairs_that_follow_no_axis_have_a_cost_and_no_field():
    module = Block(windows(8, 12, lambda m, it: m.fused(it, is_causal=True)), 2)
    analysis = rfreport.analyze(module, size=(8, 12))
    head = analysis.layers.set_index("layer").loc["head"]
    assert "unknown-layer" in set(analysis.findings.code)
    assert (head.out_h, head.out_w, head.isna().rf_h) == (8, 12, True)
    assert analysis.summary.macs[0] == counted_macs(module, torch.zeros(1, 2, 8, 12))


def masked_scores(m, tokens, query, key):
    queries, keys, _ = m.heads(tokens)
    return (queries @ keys.mT).masked_fill(key > query, -math.inf).softmax(-1)[:, 0, :, :C]


@pytest.mark.parametrize("mix", [sequence(masked_scores), lambda _, x: x @ torch.eye(24).roll(1, 0)])
def test_what_reads_fewer_positions_than_it_is_given_has_no_field(mix):
    assert rfreport.analyze(Block(mix, 1), size=(24,)).layers.isna().rf_w.iloc[-1]


def test_dense_patches_show_the_channels_of_a_module_without_convolutions():
    module = nn.Sequential(nn.Unfold(4, stride=4), Transposed(), nn.Linear(32, 5))
    assert rfreport.analyze(module, size=(8, 12)).summary.macs[0] == 6 * 32 * 5


class Transposed(nn.Module):
    def forward(self, x):
        return x.mT


def given_as_a_model(module, monkeypatch):
    monkeypatch.setattr(loading, "load_module", lambda *_: loading.Loaded(module))
    return "torchvision:any"


def test_the_override_suggested_for_such_pairs_works(monkeypatch):
    module = Block(windows(8, 12, lambda m, it: m.fused(it, is_causal=True)), 2)
    config = {"model": given_as_a_model(module, monkeypatch), "input": "8x12"}
    (hint,) = rfreport.analyze(config).findings.query("code == 'unknown-layer'").hint
    mended = rfreport.analyze(config | yaml.safe_load(re.search("`(.*?)`", hint)[1]))
    assert "unknown-layer" not in set(mended.findings.code)


def test_imported_shifted_windows_hold_at_another_size(tmp_path, monkeypatch):
    def mix(m, x):
        inside = shifted(lambda m, it, hidden: m.fused(it, attn_mask=m.bias + hidden * -100))
        y = inside(m, F.pad(x, (0, -x.shape[3] % 4, 0, -x.shape[2] % 4)))
        return x + y[..., : x.shape[2], : x.shape[3]]

    module, config = Block(mix, 2, bias=(2, 16, 16)), tmp_path / "net.yaml"
    with pytest.raises(SystemExit, match="0"):
        main(["import", given_as_a_model(module, monkeypatch), "--size", "10x13", "-o", str(config)])
    for size in ((10, 13), (15, 8)):
        imported = rfreport.analyze(config, size)
        assert imported.summary.macs[0] == counted_macs(module, torch.zeros(1, 2, *size))
        assert imported.locate("head", (6, 7)).box == ((5, 8), (5, min(8, size[1] - 1)))
