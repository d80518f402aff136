"""What a module is called with, and what it returns."""

import dataclasses
from typing import NamedTuple

import pytest
import torch
from torch import nn
from torch.nn import functional

import rfreport
from tests.frameworks.pytorch.measuring import counted_macs
from tests.frameworks.pytorch.models import Net, conv

TENSORS = {"image": [1, 3, "H", "W"], "depth": [1, 1, "H // 4", "W // 4"], "step": {"shape": [1], "dtype": "int64"}}


class Guided(nn.Module):
    def __init__(self):
        super().__init__()
        self.guide, self.stem, self.steps = conv(1, 4, 5), nn.Conv2d(3, 4, 4, 4), nn.Embedding(10, 4)

    def forward(self, depth, image, *, step, unused=None):
        assert (step.dtype, unused) == (torch.int64, None)
        return self.stem(image) + self.guide(depth) + self.steps(step)[:, :, None, None]


@pytest.mark.parametrize("size", [(32, 48), (34, 49)])
def test_several_inputs_by_name(size):
    analysis = rfreport.analyze(Guided(), size, tensors=TENSORS)
    assert analysis.layers.query("type == 'input'")["layer"].tolist() == ["depth", "step"]
    assert analysis.field("guide") == (20, 20)  # five of its pixels, each over four of the image's
    assert (analysis.trace.params, analysis.trace.macs) == (104 + 196 + 40, (100 + 192) * 8 * 12)
    assert analysis.layers["params"].sum() == analysis.trace.params


def test_the_input_is_chosen_by_name():
    module = Net(lambda net, left, right: net.a(left) + net.b(right), a=conv(), b=conv(2, 4, 5))
    tensors = {"left": [1, 4, "H", "W"], "right": [1, 2, "H", "W"]}
    analysis = rfreport.analyze(module, 16, tensors=tensors, input_name="right")
    assert analysis.layers.set_index("layer").loc[["a", "b"], "sources"].tolist() == ["left", "input"]
    assert analysis.design.channels == 2


@pytest.mark.parametrize(
    ("shape", "size", "forward", "layer"),
    [
        ([1, "W"], (40,), lambda net, x: net.layer(x[:, None]), nn.Conv1d(1, 2, 5, 2)),
        (["W"], (40,), lambda net, x: net.layer(x[None, None]), nn.Conv1d(1, 2, 5, 2)),
        ([1, "W", 3], (40,), lambda net, x: net.layer(x.transpose(1, 2)), nn.Conv1d(3, 2, 5, 2)),
        ([1, "H", "W", 3], (9, 12), lambda net, x: net.layer(x.permute(0, 3, 1, 2)), nn.Conv2d(3, 2, 5, 2)),
        ([3, "H", "W"], (9, 12), lambda net, x: net.layer(x[None]), nn.Conv2d(3, 2, 5, 2)),
        ([1, 2, 3, "H", "W"], (9, 12), lambda net, x: net.layer(x.flatten(1, 2)), nn.Conv2d(6, 2, 5, 2)),
        ([1, "D", 3, "H", "W"], (7, 9, 12), lambda net, x: net.layer(x.transpose(1, 2)), nn.Conv3d(3, 2, 5, 2)),
    ],
)
def test_the_letters_give_the_axes(shape, size, forward, layer):
    module, lengths = Net(forward, layer=layer), dict(zip("WHD", size[::-1]))
    analysis = rfreport.analyze(module, size, tensors={"x": shape})
    x = torch.zeros([lengths.get(length, length) for length in shape])
    assert analysis.trace.nodes["layer"].size == module(x).shape[2:]
    assert (analysis.field("layer"), analysis.trace.macs) == ((5,) * len(size), counted_macs(module, x))


@pytest.mark.parametrize(
    ("forward", "channels"),
    [
        (lambda net, x: net.head(net.stem(x)), 3),
        (lambda net, x: net.head(net.stem(x.repeat(1, 3, 1, 1))), 1),
        (lambda net, x: net.head(net.stem(torch.cat([x, x[:, :1]], 1))), 2),
    ],
)
def test_the_channels_are_those_that_reach_the_first_convolution_to_run(forward, channels):
    assert rfreport.analyze(Net(forward, head=conv(), stem=conv(3, 4)), 8).design.channels == channels


@dataclasses.dataclass
class Fields:
    fine: torch.Tensor
    coarse: torch.Tensor
    note: str = ""


class Pair(NamedTuple):
    fine: torch.Tensor
    coarse: torch.Tensor


@pytest.mark.parametrize(
    ("wrap", "names"),
    [
        (lambda a, b: (a, None, [b]), ["a", "b"]),
        (lambda a, b: {"fine": a, "coarse": b, "scale": torch.ones(1)}, ["fine", "coarse"]),
        (Fields, ["fine", "coarse"]),
        (Pair, ["fine", "coarse"]),
        (lambda a, b: {"maps": [a, b]}, ["maps.0", "maps.1"]),
        (lambda a, b: [{"fine": a, "more": {"coarse": b}}], ["fine", "more.coarse"]),
    ],
)
def test_outputs_go_by_their_keys_and_field_names(wrap, names):
    module = Net(lambda net, x: wrap(net.a(x), net.b(x)), a=conv(), b=conv(kernel=5, stride=2))
    summary = rfreport.analyze(module, 8).summary
    assert summary[["output", "layer", "rf_h"]].to_numpy().tolist() == [[names[0], "a", 3], [names[1], "b", 5]]


def mistaken(net, x):
    return net.first(x).no_such_method()


@pytest.mark.parametrize(
    ("module", "options", "cause"),
    [
        (conv(), {"size": None}, "size is not given"),
        (nn.Linear(3, 4), {}, "no layer that shows .* `input.tensors`"),
        (nn.LazyConv2d(4, 3), {}, "lazy, so it does not show the channels"),
        (Net(lambda net, x: net.first(x[:, None]), first=conv(1)), {}, "does not show the form of its input"),
        (torch.zeros(3), {}, "cannot analyse a `Tensor`"),
        (Guided(), {}, "also needs `image` and `step`; give the shapes under `input.tensors`"),
        (Guided(), {"tensors": TENSORS | {"unsed": [1]}}, "no argument `unsed`: did you mean `unused`"),
        (Net(mistaken, first=conv()), {}, r"test_inputs.py:\d+: .*AttributeError.*no_such_method"),
        (Net(lambda net, x: net.first(x[:, None, None]), first=nn.Conv1d(1, 2, 3)), {}, "another form.*tensors"),
        (conv(), {"tensors": {"x": [1, 3, "H", "W"]}}, "cannot run on an input of 1x3x8x8 .* check `tensors`"),
        (Net(lambda _, x: functional.relu(x)), {"tensors": {"x": [1, 3, 8, 8]}}, "write its axes as letters"),
    ],
)
def test_errors_name_their_cause(module, options, cause, capfd):
    with pytest.raises(rfreport.InputError, match=cause):
        rfreport.analyze(module, **{"size": 8, **options})
    assert capfd.readouterr().out == ""
