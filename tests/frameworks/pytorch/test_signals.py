"""Spectra, recurrent layers, strips and states, against autograd and PyTorch's own count of MACs."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import rfreport
from rfreport.readers.design import load
from rfreport.writers.config import to_config
from tests.frameworks.pytorch.measuring import counted_macs
from tests.frameworks.pytorch.models import checked_padding

pytestmark = pytest.mark.filterwarnings("ignore")


class Signal(nn.Module):
    """`body` gives a map with its channels first, and a convolution named `head` reads it."""

    def __init__(self, body, channels, dims=1, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            self.add_module(name, part)
        self.head = (nn.Conv1d, nn.Conv2d)[dims - 1](channels, 2, 1)

    def forward(self, x):
        return self.head(self.body(self, x))


def stft(x, length=16, hop=4, window=None, **options):
    taper = torch.hamming_window(window or length, dtype=x.dtype)
    return torch.stft(x[:, 0], length, hop, window, taper, **{"return_complex": True} | options)


def istft(spectrum, length=16, hop=4, window=None, samples=None, **options):
    taper = torch.hamming_window(window or length, dtype=spectrum.real.dtype)
    return torch.istft(spectrum, length, hop, window, taper, length=samples, **options)[:, None]


def masked(net, x, **options):
    spectrum = stft(x, window=options.get("window"), center=options.get("center", True))
    return istft(spectrum * net.mask(spectrum.abs()).sigmoid(), **options)


def encoder_decoder(net, x):
    parts = torch.view_as_real(stft(x)).permute(0, 3, 1, 2)
    y = net.norm(net.down(functional.pad(parts, (1, 0))))
    steps = net.rnn(y.flatten(1, 2).transpose(1, 2))[0].transpose(1, 2).reshape(y.shape)
    y = net.up(torch.cat([y, steps], 1))[..., :-1]
    return istft(torch.complex(y[:, 0], y[:, 1]))


def over_time(net, x):
    return net.rnn(x.permute(2, 0, 1))[0].permute(1, 2, 0)


def along_frequency(net, x):
    y = net.conv(stft(x).abs()[:, None])
    _, channels, bins, frames = y.shape
    y = net.rnn(y.permute(0, 3, 2, 1).reshape(frames, bins, channels))[0]
    return y.reshape(1, frames, -1).transpose(1, 2)


def for_each_frequency(net, x):
    y = net.conv(stft(x).abs()[:, None])
    return net.rnn(y[0].permute(2, 1, 0))[0].flatten(1).T[None]


def along_rows(net, x):
    return net.rnn(x[0].permute(2, 1, 0))[0].permute(2, 1, 0)[None]


def along_columns(net, x):
    return net.rnn(x[0].permute(1, 2, 0))[0].permute(2, 0, 1)[None]


def from_last_state(net, x):
    _, (state, _) = net.rnn(x.permute(2, 0, 1))
    return net.second(x.permute(2, 0, 1), state)[0].permute(1, 2, 0)


def cell_in_a_loop(net, x):
    state, results = None, []
    for step in net.conv(x).unbind(2):
        state = net.cell(step, state)
        results.append(state[0])
    return torch.stack(results, 2)


def own_cell_backward(net, x):
    state, results = x.new_zeros(1, 3), []
    for step in reversed(range(x.shape[2])):
        state = net.mix(torch.cat([x[:, :, step], state], 1)).tanh()
        results.append(state[:, None])
    return torch.cat(results[::-1], 1).transpose(1, 2)


def scan_with_gate(net, x):
    state, results, gate = 0, [], net.conv(x)
    for step in range(x.shape[2]):
        state = 0.9 * state + x[:, :, step]
        results.append(state * gate[:, :, step])
    return torch.stack(results, -1)


def cumulative_norm(net, x):
    y = net.conv(x)
    counts = torch.arange(1, y.shape[2] + 1) * y.shape[1]
    mean, power = y.sum(1, keepdim=True).cumsum(2) / counts, y.pow(2).sum(1, keepdim=True).cumsum(2) / counts
    return (y - mean) / (power - mean**2 + 1e-3).sqrt()


def sources_in_the_batch(net, x):
    y = net.encoder(x)
    masks = net.masks(y).view(1, 3, 4, -1).sigmoid()
    return net.decoder((masks * y[:, None]).view(3, 4, -1)).view(1, 3, -1)


def dual_path(net, x):
    chunks = functional.unfold(net.conv(x)[..., None], (6, 1), padding=(3, 0), stride=(3, 1)).view(4, 6, -1)
    y = net.within(chunks.permute(1, 2, 0))[0]
    y = net.across(y.transpose(0, 1))[0].permute(2, 1, 0).reshape(1, 24, -1)
    return functional.fold(y, (x.shape[2], 1), (6, 1), padding=(3, 0), stride=(3, 1))[..., 0]


def strips(net, x):
    both = torch.cat([x.mean(3, keepdim=True), x.mean(2, keepdim=True).transpose(2, 3)], 2)
    both = net.norm(net.mix(both))
    rows, columns = (both * both.sigmoid()).split(list(x.shape[2:]), 2)
    return x * net.rows(rows).sigmoid() * net.columns(columns.transpose(2, 3)).sigmoid()


def frames_as_features(net, x):
    y = net.conv(x)
    steps = net.back(net.rnn(y.permute(0, 3, 1, 2).flatten(2))[0])
    return net.up(torch.cat([y, steps.transpose(1, 2).reshape(y.shape)], 1))


def reversed_and_back(net, x):
    y = net.conv(functional.pad(x.flip(2), (2, 0)))
    return (net.rnn(y.permute(2, 0, 1))[0].permute(1, 2, 0) * y).flip(-1)


def pre_emphasis(_, x):
    return torch.cat([x[..., :1], x[..., 1:] - 0.97 * x[..., :-1]], 2)


def relative_positions(net, x):
    """Scores for each distance, which a skew turns into scores for each key."""
    tokens = net.conv(x).mT.unflatten(2, (2, 2)).transpose(1, 2)
    length = tokens.shape[2]
    by_distance = functional.pad(tokens @ torch.ones(1, 2, 2, 2 * length - 1, dtype=x.dtype).cumsum(3).sin(), (1, 0))
    skewed = by_distance.view(1, 2, -1, length)[:, :, 1:].reshape(1, 2, length, -1)[..., :length]
    return ((tokens @ tokens.mT + skewed).softmax(-1) @ tokens).mT.flatten(1, 2)


def conv(read, written, kernel=3, **options):
    return nn.Conv1d(read, written, kernel, **options)


WAVE, FEATURES, MAP = (1, 64), (2, 12), (2, 6, 7)
CASES = {
    "centred spectrogram": (WAVE, Signal(lambda _, x: stft(x).abs(), 9)),
    "short window": (WAVE, Signal(lambda _, x: stft(x, window=11, center=False).angle(), 9)),
    "both sides, as reals": (
        WAVE,
        Signal(lambda _, x: stft(x, onesided=False, return_complex=False).pow(2).sum(-1), 16),
    ),
    "filter bank": (WAVE, Signal(lambda _, x: torch.ones(5, 9, dtype=x.dtype) @ stft(x).abs(), 5)),
    "frames and a transform": (WAVE, Signal(lambda _, x: torch.fft.rfft(x[:, 0].unfold(1, 10, 3), 16).abs().mT, 9)),
    "frames by a reshape": (WAVE, Signal(lambda _, x: torch.fft.rfft(x.view(1, -1, 8)).abs().mT, 5)),
    "inverse": (WAVE, Signal(masked, 1, mask=conv(9, 9, padding=1))),
    "inverse, to a length": (WAVE, Signal(lambda net, x: masked(net, x, samples=61, window=12), 1, mask=conv(9, 9, 1))),
    "inverse, not centred": (WAVE, Signal(lambda net, x: masked(net, x, center=False), 1, mask=conv(9, 9, 1))),
    "2-D layers on bins": (
        WAVE,
        Signal(
            lambda net, x: net.stack(stft(x).abs()[:, None]).flatten(1, 2),
            8,
            stack=nn.Sequential(
                nn.Conv2d(1, 4, (3, 2), dilation=(1, 2)),
                nn.Conv2d(4, 4, 3, padding="same", groups=4),
                nn.PReLU(4),
                nn.AvgPool2d(2, ceil_mode=True),
                nn.Upsample(scale_factor=2),
                nn.AdaptiveAvgPool2d((2, None)),
            ),
        ),
    ),
    "down to one bin and up": (
        WAVE,
        Signal(
            lambda net, x: net.stack(stft(x).abs()[:, None]).flatten(1, 2),
            6,
            stack=nn.Sequential(nn.Conv2d(1, 4, (9, 1)), nn.Conv2d(4, 4, 3, padding=1), nn.ConvTranspose2d(4, 2, 3)),
        ),
    ),
    "encoder and decoder": (
        WAVE,
        Signal(
            encoder_decoder,
            1,
            down=nn.Conv2d(2, 3, (3, 2), (2, 1)),
            norm=nn.BatchNorm2d(3),
            rnn=nn.GRU(12, 12, batch_first=True),
            up=nn.ConvTranspose2d(6, 2, (3, 2), (2, 1)),
        ),
    ),
    "rows of a period": (
        WAVE,
        Signal(
            lambda net, x: net.conv(x.view(1, 1, -1, 4)).transpose(2, 3).flatten(1, 2), 8, conv=nn.Conv2d(1, 2, (3, 1))
        ),
    ),
    "lstm": (FEATURES, Signal(over_time, 3, rnn=nn.LSTM(2, 3, 2))),
    "projected, both ways": (FEATURES, Signal(over_time, 4, rnn=nn.LSTM(2, 3, 2, bidirectional=True, proj_size=2))),
    "rnn with no bias": (FEATURES, Signal(over_time, 3, rnn=nn.RNN(2, 3, bias=False))),
    "along frequency": (
        WAVE,
        Signal(along_frequency, 42, conv=nn.Conv2d(1, 2, 3), rnn=nn.GRU(2, 3, bidirectional=True, batch_first=True)),
    ),
    "for each frequency": (WAVE, Signal(for_each_frequency, 21, conv=nn.Conv2d(1, 2, 3), rnn=nn.LSTM(2, 3))),
    "along rows": (MAP, Signal(along_rows, 3, 2, rnn=nn.GRU(2, 3))),
    "along columns": (MAP, Signal(along_columns, 6, 2, rnn=nn.LSTM(2, 3, bidirectional=True))),
    "an axis as features, and back": (
        MAP,
        Signal(
            frames_as_features,
            2,
            2,
            conv=nn.Conv2d(2, 3, 2, (2, 1)),
            rnn=nn.GRU(9, 5, batch_first=True),
            back=nn.Linear(5, 9),
            up=nn.ConvTranspose2d(6, 2, 2, (2, 1)),
        ),
    ),
    "an axis as channels": (MAP, Signal(lambda net, x: net.conv(x.flatten(1, 2))[:, :, None], 3, 2, conv=conv(12, 3))),
    "an axis in a dense layer": (
        MAP,
        Signal(lambda net, x: net.dense(x.transpose(1, 2).flatten(2)).mT[..., None], 3, 2, dense=nn.Linear(14, 3)),
    ),
    "assertions on values": (FEATURES, Signal(checked_padding, 2)),
    "reversed and back": (FEATURES, Signal(reversed_and_back, 3, conv=conv(2, 3), rnn=nn.GRU(3, 3))),
    "pre-emphasis": (FEATURES, Signal(pre_emphasis, 2)),
    "frames end to end": (FEATURES, Signal(lambda net, x: net.dense(x.mT).view(1, 1, -1), 1, dense=nn.Linear(2, 4))),
    "bands of bins": (WAVE, Signal(lambda _, x: stft(x).abs().unfold(1, 3, 2).transpose(2, 3).flatten(1, 2), 12)),
    "shuffled bins": (
        WAVE,
        Signal(
            lambda net, x: functional.pixel_shuffle(net.conv(stft(x).abs()[:, None]), 2)[:, 0],
            14,
            conv=nn.Conv2d(1, 4, 3),
        ),
    ),
    "relative positions": (FEATURES, Signal(relative_positions, 4, conv=conv(2, 4))),
    "cell in a loop": (FEATURES, Signal(cell_in_a_loop, 3, conv=conv(2, 4), cell=nn.LSTMCell(4, 3))),
    "own cell, backward": (FEATURES, Signal(own_cell_backward, 3, mix=nn.Linear(5, 3))),
    "scan with a gate": (FEATURES, Signal(scan_with_gate, 2, conv=conv(2, 2, padding=1))),
    "cumulative norm": (FEATURES, Signal(cumulative_norm, 4, conv=conv(2, 4))),
    "running sum down columns": (MAP, Signal(lambda _, x: x.cumsum(2), 2, 2)),
    "norm along rows": (MAP, Signal(lambda net, x: net.norm(x), 2, 2, norm=nn.LayerNorm(7))),
    "sources in the batch": (
        WAVE,
        Signal(
            sources_in_the_batch,
            3,
            encoder=conv(1, 4, 8, stride=4),
            masks=conv(4, 12, padding=1),
            decoder=nn.ConvTranspose1d(4, 1, 8, 4),
        ),
    ),
    "dual path": (
        (2, 24),
        Signal(dual_path, 4, conv=conv(2, 4, 1), within=nn.GRU(4, 2, bidirectional=True), across=nn.GRU(4, 4)),
    ),
    "first sample repeated": (
        FEATURES,
        Signal(lambda net, x: net.conv(torch.cat([x[..., :1].repeat(1, 1, 2), x], 2)), 2, conv=conv(2, 2)),
    ),
    "strips": (
        MAP,
        Signal(
            strips,
            2,
            2,
            mix=nn.Conv2d(2, 3, 1),
            norm=nn.BatchNorm2d(3),
            rows=nn.Conv2d(3, 2, 1),
            columns=nn.Conv2d(3, 2, 1),
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_sizes_costs_and_fields_are_those_of_the_module(name):
    shape, module = CASES[name]
    torch.manual_seed(0)
    analysis = rfreport.analyze(module, shape[1:], tensors={"x": [1, shape[0], *"HW"[1 - len(shape) :]]})
    assert not {"unknown", "opaque"} & set(analysis.layers["type"])
    x = torch.randn(1, *shape, dtype=torch.float64, requires_grad=True)
    y = module.double().eval()(x)[0]
    assert analysis.layers["params"].sum() == sum(parameter.numel() for parameter in module.parameters())
    assert analysis.trace.macs == counted_macs(module, x.detach())
    head = analysis.layers.set_index("layer").loc["head"]
    assert [head[f"out_{axis}"] for axis in "hw"[1 - len(shape) :]] == list(y.shape[1:])
    for share in (0, 0.4, 0.99):
        unit = [int(length * share) for length in y.shape[1:]]
        (gradient,) = torch.autograd.grad(y[(0, *unit)], x, retain_graph=True)
        read = gradient[0].abs().sum(0).nonzero()
        place = analysis.locate("head", unit)
        assert [tuple(axis) for axis in place.box] == [(int(axis.min()), int(axis.max())) for axis in read.T]
        assert place.pixels == len(read)


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.rnn = conv(2, 3, 4, stride=2), nn.GRU(3, 5)

    def forward(self, chunk, cache, state):
        joined = torch.cat([cache, chunk], 2)
        y, state = self.rnn(self.conv(joined).permute(2, 0, 1), state)
        return y, joined[..., -2:], state


def test_a_cache_lies_before_the_chunk_and_states_are_no_heads():
    shapes = {"chunk": [1, 2, "W"], "cache": [1, 2, 2], "state": [1, 1, 5]}
    analysis = rfreport.analyze(Streaming(), 16, tensors=shapes)
    assert list(analysis.summary["layer"]) == ["rnn"]
    assert analysis.locate("conv", [3]).box == ((4, 7),)
    assert analysis.trace.macs == counted_macs(
        Streaming().double(), *map(torch.DoubleTensor, *zip((1, 2, 16), (1, 2, 2), (1, 1, 5)))
    )


def test_a_first_state_that_has_read_the_whole_input_counts():
    module = Signal(from_last_state, 3, rnn=nn.LSTM(2, 3), second=nn.GRU(2, 3))
    analysis = rfreport.analyze(module, 12, tensors={"x": [1, 2, "W"]})
    assert analysis.trace.macs == counted_macs(module.double(), torch.zeros(1, 2, 12).double())
    assert "globalpool" in set(analysis.layers["type"])
    assert not analysis.streamings[0].causal


@pytest.mark.parametrize("name", ["encoder and decoder", "for each frequency", "cell in a loop", "strips"])
def test_an_imported_config_has_the_same_totals(name, tmp_path):
    shape, module = CASES[name]
    design = load(module.float(), shape[1:], tensors={"x": [1, shape[0], *"HW"[1 - len(shape) :]]})
    (tmp_path / "net.yaml").write_text(to_config(design))
    trace = rfreport.analyze(tmp_path / "net.yaml").trace
    assert trace.params == sum(parameter.numel() for parameter in module.parameters())
    assert trace.macs == counted_macs(module.double(), torch.zeros(1, *shape).double())


def test_maps_that_are_joined_and_then_mixed_are_unknown():
    module = Signal(lambda net, x: net.conv(torch.cat([x, x.tanh()], 2))[..., :12], 2, conv=conv(2, 2, padding=1))
    assert "unknown-layer" in set(rfreport.analyze(module, 12).findings["code"])
