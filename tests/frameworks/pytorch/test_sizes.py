"""A size that fails is a finding, and a size that is said to run does run."""

import inspect
import re

import pytest
import torch
from click.testing import CliRunner
from torch import nn
from torch.nn import functional

import rfreport
from rfreport.cli import sizes
from rfreport.readers.pytorch import loading
from rfreport.tables.advice import rule_lines, size_line
from rfreport.tables.sizes import sizes_table
from tests.frameworks.pytorch.measuring import runs
from tests.frameworks.pytorch.models import Net, conv


def skip(net, x):
    return net.last(torch.cat([x, functional.interpolate(net.down(x), scale_factor=4)], 1))  # fails here


def checked(net, x):
    if x.shape[-1] % 12 or x.size(-2) % 5:
        raise ValueError(f"bad size {tuple(x.shape)}.\nSee the manual")  # fails here
    return net.down(x)


def fixed(net, x):
    assert x.shape[2:] == (24, 24)  # fails here
    return net.down(x)


def flattened(net, x):
    return net.dense(net.down(x).flatten(1))  # fails here


def pooled(net, x):
    return functional.max_pool2d(net.down(x), 12)  # fails here


def windows(net, x):
    return net.down(x).view(1, 4, -1, 3, x.shape[3] // 4).roll(1, 2)  # fails here


def unflattened(net, x):
    return net.down(x).flatten(2).unflatten(2, (5, 5))  # fails here


def narrowed(net, x):
    return net.down(x).narrow(3, 0, 300)  # fails here


def copied(net, x):
    return net.down(x).transpose(2, 3).reshape(1, 4, 5, 5)  # fails here


def adaptive(net, x):
    y = functional.interpolate(net.down(x), scale_factor=4)
    if y.shape != x.shape:
        y = functional.interpolate(y, x.shape[2:])
    return x + y


def capped(net, x):
    assert x.shape[-1] <= 100
    return net.down(x)


def build(forward):
    return Net(forward, down=nn.Conv2d(4, 4, 4, 4), last=conv(8), dense=nn.Linear(4 * 7 * 7, 2))


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(order for order, line in enumerate(lines) if "fails here" in line)


def sizes_in(text):
    """A square goes by one number."""
    return [(int(height), int(width or height)) for height, width in re.findall(r"(\d+)(?:x(\d+))?", text)]


@pytest.mark.parametrize(
    ("forward", "size", "code", "layer", "nearest"),
    [
        (skip, (32, 41), "merge-size", "concat", [(32, 40), (32, 44)]),
        (checked, (32, 40), "does-not-fit", "forward", [(30, 36), (35, 48)]),
        (fixed, (32, 32), "does-not-fit", "forward", [(24, 24)]),
        (flattened, (40, 40), "does-not-fit", "dense", [(31, 31)]),
        (pooled, (40, 50), "does-not-fit", "maxpool", [(48, 50)]),
        (windows, (40, 40), "does-not-fit", "forward", [(39, 39), (48, 48)]),
        (unflattened, (16, 16), "does-not-fit", "forward", [(20, 20)]),
        (narrowed, (8, 1190), "does-not-fit", "forward", [(8, 1200)]),
        (copied, (16, 16), "does-not-fit", "forward", [(20, 20)]),
    ],
)
def test_a_size_that_fails_is_a_finding(forward, size, code, layer, nearest):
    module = build(forward)
    analysis = rfreport.analyze(module, size)
    (finding,) = [it for it in analysis.review if it.severity == "error"]
    assert (finding.code, finding.layer) == (code, layer)
    assert f"test_sizes.py:{marked_line(forward)}" in finding.message
    assert finding.where[:2] == (__file__, marked_line(forward))
    assert sizes_in(finding.hint) == nearest
    assert not runs(module, 1, 4, *size)
    assert all(runs(module, 1, 4, *other) for other in nearest)
    assert (analysis.trace.macs, analysis.trace.params) == (None, sum(it.numel() for it in module.parameters()))


def test_the_models_own_words_are_given():
    (message,) = rfreport.analyze(build(checked), 32).findings["message"]
    assert "raises ValueError: bad size (1, 4, 32, 32)" in message


@pytest.mark.parametrize("unknown", [lambda x: x.flip(2), lambda x: x + x.diagonal(0, 2, 3).sum()])
def test_a_failure_is_not_hidden_by_an_unknown_layer(unknown):
    findings = rfreport.analyze(build(lambda net, x: skip(net, unknown(x))), 30).findings
    assert "unknown-layer" in findings["code"].tolist()
    assert sizes_in(findings.set_index("severity").loc["error", "hint"]) == [(28, 28), (32, 32)]


def test_a_module_that_never_runs_is_given_no_size():
    findings = rfreport.analyze(build(lambda net, x: net.last(net.down(x))), 32).findings
    assert findings[["code", "layer"]].to_numpy().tolist() == [["does-not-fit", "last"]]
    assert sizes_in(findings["hint"][0]) == []


@pytest.mark.parametrize("forward", [skip, checked, fixed, flattened, pooled, adaptive, capped])
def test_the_table_of_sizes_is_what_pytorch_does(forward):
    module, lengths = build(forward), [*range(22, 34), 47, 48, 60, 100, 101]
    analysis = rfreport.analyze(module, 60)
    table = sizes_table(analysis.size_rules, analysis.design.network, 2, lengths)
    assert table["runs"].tolist() == [runs(module, 1, 4, length, length) for length in lengths]


@pytest.mark.parametrize("forward", [checked, adaptive, capped])
def test_a_rule_that_the_code_does_not_follow_is_not_given(forward):
    rules = rfreport.analyze(build(forward), 60).size_rules
    assert "against the rule of its layers" in rules.unknown
    assert size_line(rules, (60, 60)) == ("60x60", "runs")


def test_code_that_reads_no_size_has_a_rule_also_where_it_fails():
    assert rule_lines(rfreport.analyze(build(skip), 30).size_rules)[0] == ("runs", "4n")


def test_a_rule_claims_less_where_the_code_reads_a_size():
    lines = dict(rule_lines(rfreport.analyze(build(lambda net, x: net.down(x) / x.shape[2]), 32).size_rules))
    assert (lines["layers fit"], "runs" in lines) == ("4 or more", False)
    assert "reads a size at test_sizes.py" in lines["note"]


def test_names_after_the_failure_do_not_hide_it(monkeypatch):
    monkeypatch.setattr(loading, "load_module", lambda _: loading.Loaded(build(skip)))
    config = {
        "model": "torchvision:any",
        "override": {"last": {"kernel": 1}},
        "expect": [{"layer": "last", "rf": 4}],
        "ignore": [{"code": "gridding", "layer": "last"}],
        "outputs": ["last"],
    }
    for size, errors in ((30, ["merge-size"]), (32, [])):
        assert [it.code for it in rfreport.analyze(config, size).review if it.severity == "error"] == errors


def test_the_sizes_command_names_the_layer_and_the_sizes_that_run(monkeypatch):
    monkeypatch.setattr(loading, "load_module", lambda _: loading.Loaded(build(skip)))
    result = CliRunner().invoke(sizes.command, ["torchvision:any", "--size", "32x41"])
    assert result.exit_code == 0
    assert re.search(r"merge-size +concat merges", result.output)
    assert "32x40, 32x44" in result.output


class SameConv(nn.Conv1d):
    def forward(self, x):
        total = max((-(-x.shape[-1] // self.stride[0]) - 1) * self.stride[0] + self.kernel_size[0] - x.shape[-1], 0)
        return super().forward(functional.pad(x, (total // 2, total - total // 2)))


@pytest.mark.parametrize("length", [32, 33])
def test_padding_by_the_rule_same_belongs_to_its_window(length):
    analysis = rfreport.analyze(nn.Sequential(SameConv(1, 4, 3, 2), SameConv(4, 4, 5, 3)), length)
    assert analysis.layers["layer"].tolist() == ["0", "1"]
    assert all("pad=same" in options for options in analysis.layers["options"])


@pytest.mark.parametrize(
    ("amounts", "is_written"),
    [(lambda _: (2, 0), True), (lambda length: (0, -length % 5), False), (lambda length: (0, length // 20), False)],
)
def test_written_padding_is_told_from_computed_padding(amounts, is_written):
    def forward(net, x):
        return net.window(functional.pad(x, amounts(x.shape[-1])))

    analysis = rfreport.analyze(Net(forward, window=nn.Conv1d(1, 4, 3, 2)), 24)
    assert analysis.layers["type"].tolist() == ["pad", "conv"]
    assert (analysis.trace.network.single_size is None) == is_written


def test_a_rule_starts_at_the_least_size_that_the_module_takes():
    module = nn.Sequential(nn.Conv2d(4, 4, 3, 4, 1), nn.InstanceNorm2d(4))
    assert [runs(module, 1, 4, length, length) for length in (4, 5)] == [False, True]
    assert rule_lines(rfreport.analyze(module, 32).size_rules)[0] == ("runs", "5 or more")


def test_no_override_completes_a_pass_that_ended_at_values(monkeypatch):
    def forward(net, x):
        y = net.down(x)
        return net.last(torch.cat([y, y], 1)) if y.sum() > 0 else y

    monkeypatch.setattr(loading, "load_module", lambda _: loading.Loaded(build(forward)))
    config = {"model": "torchvision:any", "input": 8}
    assert "`outputs: [" in rfreport.analyze(config).findings["hint"][0]
    assert rfreport.analyze(config | {"outputs": ["down"]}).trace.macs == 4 * 4 * 16 * 2 * 2
    with pytest.raises(rfreport.InputError, match="no `override` can complete it"):
        rfreport.analyze(config | {"override": {"unknown": {"type": "identity"}}})


def test_a_failure_inside_a_library_gives_the_users_line():
    block = pytest.importorskip("torchvision.models.resnet").BasicBlock(4, 4, stride=2)

    def forward(net, x):
        return net.block(x)  # fails here

    (finding,) = [it for it in rfreport.analyze(Net(forward, block=block), 16).review if it.severity == "error"]
    assert (finding.layer, finding.where[:2]) == ("block.add", (__file__, marked_line(forward)))
    (finding,) = [it for it in rfreport.analyze(block, 16).review if it.severity == "error"]
    assert "resnet.py:" in finding.message
