"""Things that research code does, which are no fault of the network."""

import collections
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.distributions import Distribution, Normal
from torch.nn import functional

import rfreport
from tests.frameworks.pytorch.measuring import counted_macs
from tests.frameworks.pytorch.models import Net, conv
from tests.frameworks.pytorch.projects import field_in


def two_convs(between):
    return Net(lambda net, x: net.b(between(net.a(x))), a=conv(), b=conv())


@pytest.mark.parametrize(
    "between",
    [
        lambda y: y.cuda(),
        lambda y: y.to("cuda:0"),
        lambda y: y.to(0, torch.float32),
        lambda y: y + torch.zeros(1).cuda(),
        lambda y: y * torch.ones(1, device=torch.device("cuda")),
        lambda y: y.as_subclass(torch.Tensor),
        lambda y: Normal(y, y.exp()).rsample(),
    ],
)
def test_what_changes_no_figure(between):
    (row,) = rfreport.analyze(two_convs(between), 16).summary.itertuples()
    assert (row.rf_h, row.macs) == (5, counted_macs(two_convs(lambda y: y), torch.zeros(1, 4, 16, 16)))
    assert Distribution._validate_args


@pytest.mark.parametrize("move", ["cuda()", "to('cuda')", "to(device=torch.device('cuda', 1))"])
def test_code_that_makes_its_module_on_a_gpu(write, cli, move):
    file = write("model.py", f"import torch\ndef build():\n    return torch.nn.Conv2d(3, 4, 5, device='cuda').{move}")
    result = cli("show", f"{file}:build", "--size", 16, "--table", "summary", "--format", "csv")
    assert field_in(result.stdout) == [5]


def in_a_thread(y):
    with ThreadPoolExecutor() as pool:
        return pool.submit(torch.relu, y).result()


@pytest.mark.parametrize("between", [in_a_thread, torch.from_dlpack])
def test_what_runs_out_of_sight_is_unknown_and_no_failure(between):
    analysis = rfreport.analyze(two_convs(between), 16)
    views = ["opaque"] if between is torch.from_dlpack and torch.__version__ < "2.7" else []  # 2.6 makes one first
    assert analysis.findings["code"].tolist() == ["unknown-layer"] * (len(views) + 1)
    assert (analysis.layers["type"].tolist(), analysis.trace.macs) == (["conv", *views, "unknown"], None)


class Slotted:
    __slots__ = ("pooled", "unset")

    def __init__(self, pooled):
        self.pooled = pooled


@pytest.mark.parametrize(
    "held", [Slotted, lambda y: collections.deque([y]), lambda y: {0: y}.values(), lambda y: (it + 1 for it in [y])]
)
def test_no_output_is_lost_in_its_container(held):
    module = Net(lambda net, x: (y := net.a(x), held(functional.avg_pool2d(y, 4))), a=conv())
    assert rfreport.analyze(module, 16).summary["out_h"].tolist() == [16, 4]


def test_an_exported_module():
    exported = torch.export.export(nn.Sequential(conv(), conv()), (torch.zeros(1, 4, 16, 16),)).module()
    assert rfreport.analyze(exported, 16, tensors={"input": [1, 4, "H", "W"]}).summary["rf_h"].tolist() == [5]


def halves(y):
    left, right = y.split(16, 3)
    return torch.cat([right.relu(), left], 1)[:, :4] if left.shape == right.shape else left


@pytest.mark.parametrize(
    "between", [lambda y: y * (1 / (y.shape[3] // 64)), lambda y: y * {32: 1, 64: 2}[y.shape[3]], halves]
)
def test_pythons_own_error_at_some_sizes_is_a_finding(between):
    module = two_convs(between)
    (finding,) = rfreport.analyze(module, 48).findings.itertuples()
    assert finding.code == "does-not-fit"
    assert "The nearest size" in finding.hint


def test_pythons_own_error_at_every_size_is_a_mistake():
    with pytest.raises(rfreport.InputError, match="KeyError") as caught:
        rfreport.analyze(two_convs(lambda y: y * {}["scale"]), 48)
    assert caught.value.where.line == inspect.currentframe().f_lineno - 1


def test_a_findings_file_is_named_from_the_current_folder(write, cli, monkeypatch):
    code = "import torch\nclass Net(torch.nn.Conv2d):\n    def forward(self, x):\n        return super().forward(x) + x"
    monkeypatch.chdir(write("nets/model.py", code + "\ndef build():\n    return Net(3, 3, 3)").parents[1])
    assert "\nnets/model.py:4: error" in "\n" + cli("check", "nets/model.py:build", "--size", 16).stdout
    assert "error: nets/model.py:4: " in cli("build", "nets/model.py:build", "--size", 16, "--format", "csv").stderr


def test_code_that_asks_for_a_tensors_exact_type_takes_its_usual_branch():
    class Picky(nn.Module):
        def __init__(self):
            super().__init__()
            self.usual, self.other = nn.Conv2d(3, 4, 5), nn.Conv2d(3, 4, 1)

        def forward(self, x):
            return self.usual(x) if is_plain_tensor(x) and isinstance(int, type) else self.other(x)

    macs = rfreport.analyze(Picky(), 16).summary.loc[0, "macs"]
    assert macs == counted_macs(Picky(), torch.zeros(1, 3, 16, 16))
    assert "type" not in globals()


def is_plain_tensor(x):
    return type(x) is torch.Tensor
