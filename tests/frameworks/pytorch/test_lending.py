"""Modules in any wrapping and on any device; and nothing of the user's is changed."""

import copy
import functools
import logging
import os
import random
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import rfreport
from tests.frameworks.pytorch.models import Net, Segmenter, conv

pytestmark = pytest.mark.filterwarnings("ignore")


def plain():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 2, 3, 2))


def on_meta():
    with torch.device("meta"):
        return plain()


def lazy():
    return nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyBatchNorm2d(), nn.ReLU(), nn.LazyConv2d(2, 3, 2))


def compiled_inside():
    module = plain()
    module[0] = torch.compile(module[0])
    module[3].compile()
    return module


WRAPPINGS = {
    "meta": on_meta,
    "half": lambda: plain().half(),
    "lazy": lazy,
    "parallel": lambda: nn.DataParallel(plain()),
    "compiled": lambda: torch.compile(plain()),
    "compiled inside": compiled_inside,
    "scripted": lambda: torch.jit.script(plain()),
    "traced": lambda: torch.jit.trace(plain().eval(), torch.zeros(1, 3, 9, 9)),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_wrapping_changes_no_figure(name):
    module = WRAPPINGS[name]()
    options = {"tensors": {"input": [1, 3, "H", "W"]}} if name == "lazy" else {}
    layers = rfreport.analyze(module, 16, **options).layers.query("params > 0")
    assert layers[["layer", "out_h", "rf_h", "params", "macs"]].to_numpy().tolist() == [
        ["0", 14, 3, 112, 108 * 14 * 14],
        ["1", 14, 3, 8, 0],
        ["3", 6, 5, 74, 72 * 6 * 6],
    ]
    assert module.training == (name != "traced")


def test_a_lazy_module_stays_lazy():
    module = lazy()
    assert rfreport.analyze(module, 16, tensors={"x": [1, 3, "H", "W"]}).trace.params == 112 + 8 + 74
    assert isinstance(module[0], nn.LazyConv2d)
    assert module(torch.zeros(2, 5, 16, 16)).shape == (2, 2, 6, 6)


@pytest.mark.parametrize(
    ("parametrise", "params"),
    [
        (nn.utils.weight_norm, 116),
        (nn.utils.parametrizations.weight_norm, 116),
        (nn.utils.spectral_norm, 112),
        (nn.utils.parametrizations.spectral_norm, 112),
    ],
)
def test_a_parametrised_layer_is_one_row(parametrise, params):
    module = nn.Sequential(parametrise(nn.Conv2d(3, 4, 3)))
    before = copy.deepcopy(module.state_dict())
    layers = rfreport.analyze(module, 8).layers
    assert layers[["layer", "params", "macs"]].to_numpy().tolist() == [["0", params, 108 * 36]]
    assert all(torch.equal(before[name], it) for name, it in module.state_dict().items())
    assert type(module[0].weight) is torch.Tensor


def test_modes_weights_hooks_and_random_numbers_stay(capfd):
    def noisy(*_):
        print("noise", random.random(), np.random.rand(), torch.rand(2))
        os.write(1, b"noise")
        logging.getLogger("model").warning("noise")

    module = Segmenter().double().train()
    module.deep.eval()
    module.head.register_forward_hook(noisy)
    before, weight = copy.deepcopy(module.state_dict()), module.head.weight
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1:3]
    rfreport.analyze(module, 32)
    assert all(torch.equal(before[name], it) for name, it in module.state_dict().items())
    assert module.head.weight is weight
    assert (module.training, module.deep.training, weight.requires_grad) == (True, False, True)
    assert (len(module.head._forward_hooks), len(module.head._forward_pre_hooks)) == (1, 0)
    np.testing.assert_equal(
        (torch.get_rng_state().numpy(), random.getstate(), np.random.get_state()[1:3]), (states[0].numpy(), *states[1:])
    )
    assert (torch.is_grad_enabled(), torch.backends.mha.get_fastpath_enabled()) == (True, True)
    assert capfd.readouterr() == ("", "")


@functools.cache
def cached_mask(length):
    mask = torch.zeros(length, length)
    mask[1:] = 1
    return mask


@pytest.mark.parametrize("fails", [False, True])
def test_what_forward_assigns_is_undone(fails):
    def forward(net, x):
        net.calls += 1
        net.steps += 1
        net.table[0] = 5
        net.first.weight.data *= 0
        net.last = net.state.previous = net.cache["y"] = y = net.first(x) * cached_mask(x.shape[-1])
        net.history.append(y)
        net.memory.copy_(y)
        assert not fails
        return y

    state = types.SimpleNamespace(previous=None)
    module = Net(forward, first=conv(), calls=0, cache={}, history=[1], state=state, table=torch.ones(2))
    module.register_buffer("steps", torch.zeros(()))
    module.register_buffer("memory", torch.zeros(1, 4, 8, 8))
    weight = module.first.weight.clone()
    assert rfreport.analyze(module, 8).field("first") == (3, 3)
    assert (module.calls, module.cache, module.history, state.previous) == (0, {}, [1], None)
    assert (module.steps.item(), module.table.tolist(), module.memory.any().item()) == (0, [1, 1], False)
    assert not hasattr(module, "last")
    assert torch.equal(module.first.weight, weight)
    assert cached_mask(8).sum() == 56


def test_a_huge_input_costs_no_memory():
    def forward(net, x):
        y = net.first(x)
        return y + torch.zeros_like(y) + torch.ones(y.shape) + torch.randn_like(y)

    assert rfreport.analyze(Net(forward, first=conv(4, 64)), 100_000).trace.macs == 4 * 64 * 9 * 10**10


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(rfreport.InputError, match="pip install timm"):
        rfreport.analyze("timm:resnet18")


def test_passes_in_two_threads_leave_all_as_it_was(capfd):
    """The first to start would end first, and the second would then put back the first one's stand-ins."""
    started = [threading.Event(), threading.Event()]
    first_done = threading.Event()

    def forward(net, x):
        is_second = started[0].is_set()
        started[is_second].set()
        (first_done if is_second else started[1]).wait(0.5)
        return net.conv(x)

    module, stdout = Net(forward, conv=nn.Conv2d(3, 4, 3)), sys.stdout
    weight = module.conv.weight
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(rfreport.analyze, module, 9)
        first.add_done_callback(lambda _: first_done.set())
        started[0].wait(10)
        second = pool.submit(rfreport.analyze, module, 9)
    assert [it.result().summary.params.item() for it in (first, second)] == [112, 112]
    assert (module.conv.weight is weight, module.training, sys.stdout is stdout) == (True, True, True)
    os.write(1, b"still open")
    assert capfd.readouterr().out == "still open"


def test_other_threads_and_later_writers_keep_their_output(capsys):
    kept = []

    def forward(net, x):
        print("the module's")
        kept.append(sys.stdout)  # as a log handler does
        other = threading.Thread(target=print, args=["another thread's"])
        other.start()
        other.join()
        return net.conv(x)

    rfreport.analyze(Net(forward, conv=nn.Conv2d(3, 4, 3)), 9)
    print("later", file=kept[0], flush=True)
    assert capsys.readouterr().out == "another thread's\nlater\n"
