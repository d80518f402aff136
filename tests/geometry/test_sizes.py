import csv
import io
import json
import random

import pytest
from msgspec.structs import replace

import rfreport
from rfreport.geometry.size_rules import SizeRules
from rfreport.geometry.size_sets import ENDLESS, SizeSet
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Slide
from rfreport.network.ops import Unknown
from rfreport.tables.sizes import sizes_table
from tests.geometry.networks import conv, layer, net, unet
from tests.oracle.graphs import random_config


def traced(network, size):
    """Whether a size runs and is clean, from the first and last tap of each strided window."""
    trace = Trace(network, size)
    if trace.misfits:
        return False, False
    for node in trace.layers:
        source = trace.nodes[node.layer.sources[0]]
        margins = source.layer.type == "pad" and source.layer.op.amounts
        for axis, window in enumerate(node.step.edges[0].maps):
            if isinstance(window, Slide) and window.stride > 1:
                before, after = margins[axis] if margins else (0, 0)
                last_tap = (window.length - 1) * window.stride + (window.kernel - 1) * window.dilation - window.before
                if window.before + before != last_tap + 1 - window.source + after:
                    return True, False
    return True, True


def check_rules(config, sizes):
    analysis = rfreport.analyze(config)
    axes = analysis.size_rules.axes
    assert axes
    for size in sizes:
        runs = all(length in axis.runs for length, axis in zip(size, axes))
        clean = all(length in axis.clean for length, axis in zip(size, axes))
        assert (runs, clean) == traced(analysis.trace.network, size), size


@pytest.mark.parametrize("seed", range(60))
def test_rules_agree_with_tracing_every_size(seed):
    rng = random.Random(seed)
    config = random_config(rng, dims=1) | rng.choice([{}, {}, {"framework": "caffe"}, {"framework": "pytorch"}])
    check_rules(config, [(length,) for length in (*range(1, 200), *range(100_000, 100_040))])


@pytest.mark.parametrize("seed", range(20))
def test_axes_are_independent(seed):
    rng = random.Random(seed)
    dims = rng.choice([2, 3])
    check_rules(random_config(rng, dims), [tuple(rng.randint(1, 90) for _ in range(dims)) for _ in range(150)])


def rules_of(model, size=None):
    first, *others = rfreport.analyze(model, size).size_rules.axes
    assert all(other == first for other in others)
    return first.runs.text, first.clean.text


@pytest.mark.parametrize(
    ("model", "runs", "clean"),
    [
        ("unet", "188 or more", "188 + 16n"),
        (unet(256), "16n", "16n"),
        ("resnet50", "any size", "32n + 1"),
        ("alexnet", "227 or more", "227 + 32n"),
        ("wavenet", "any size", "any size"),
    ],
)
def test_known_rules(model, runs, clean):
    assert rules_of(model) == (runs, clean)


SPECIAL = {
    "1 to 3": [conv("c", 2, stride=3, pad="same"), layer("d", "dense", channels=1)],
    # At 3, a map of 1 is broadcast.
    "2n; also 3": [layer("p", "maxpool", kernel=2), conv("c", 1, "input", stride=2), layer("sum", "add", ["p", "c"])],
    "40000 to 40003": [layer("p", "maxpool", kernel=4), layer("fixed", "upsample", "input", size=10_000),
                       layer("cat", "concat", ["p", "fixed"])],
    "1 to 5000": [layer("fixed", "upsample", size=5000), layer("crop", "crop", like="input")],
    "(4 or 5) + 4n": [layer("p", "maxpool", kernel=2), layer("shuffle", "pixelunshuffle", scale=2)],
    "none": [conv("c", 3), layer("cat", "concat", ["c", "input"])],
}  # fmt: skip


@pytest.mark.parametrize("text", SPECIAL)
def test_sizes_that_follow_no_single_rule(text):
    config = net(*SPECIAL[text], dims=1)
    assert rules_of(config)[0] == text
    check_rules(config, [(length,) for length in (*range(1, 60), *range(4990, 5010), *range(39_990, 40_010))])


@pytest.mark.parametrize("size", [16, 21, 64])
def test_weights_after_a_flatten_pin_the_size(size):
    layers = conv("c", 3, channels=8), layer("p", "maxpool", kernel=2), layer("flat", "flatten")
    pinned = net(*layers, layer("drop", "dropout"), layer("fc", "dense", channels=10, in_channels=8 * 49), size=size)
    assert rules_of(pinned) == ("16 or 17", "16")
    assert rfreport.analyze(pinned).size_rules.note == "The weights of fc need p to be 7x7."
    free = net(*layers, layer("fc", "dense", channels=10), size=16)
    assert rules_of(free)[0] == "4 or more"
    assert "trained at 16x16 need p to stay 7x7" in rfreport.analyze(free).size_rules.note


def test_a_flatten_after_global_pooling_pins_nothing():
    head = layer("pool", "globalpool"), layer("flat", "flatten"), layer("fc", "dense", channels=2, in_channels=8)
    assert rules_of(net(conv("c", 3, channels=8), *head))[0] == "3 or more"


def test_a_pad_layer_counts_as_the_next_windows_padding():
    padded = net(layer("pad", "pad", amount=[[0, 1]]), conv("c", 3, stride=2), dims=1)
    assert rules_of(padded) == rules_of(net(conv("c", 3, stride=2, pad=[[0, 1]]), dims=1)) == ("2 or more", "3 + 2n")


def test_channels_that_disagree_run_at_no_size():
    branches = conv("a", 1, channels=2), conv("b", 1, "input", channels=3), layer("sum", "add", ["a", "b"])
    assert rules_of(net(*branches)) == ("none", "none")


def test_nearest_sizes_keep_an_axis_that_is_fine():
    rules = rfreport.analyze(unet(256)).size_rules
    assert rules.nearest((100, 64)) == [(96, 64), (112, 64)]
    assert rules.nearest((5, 100)) == [(16, 96), (16, 112)]
    assert rules.nearest((32, 64)) == [(32, 64)]


def test_an_unknown_layer_gives_no_rule_and_no_claim_that_a_size_runs():
    network = rfreport.analyze(net(conv("a", 5), conv("b", 1))).trace.network.with_ops({"b": Unknown("new")})
    rules = SizeRules(Trace(network, (32, 32)))
    assert (rules.axes, rules.unknown) == ((), "b is not understood")
    assert sizes_table(rules, None, 2, range(4, 6)).to_numpy()[:, :3].tolist() == [[4, False, False], [5, None, None]]


def test_layers_that_hold_at_one_size_are_asked_for_at_each():
    def network_at(size):
        config = net(conv("a", 5 if size[0] == 4 else 2, stride=2))
        return replace(rfreport.analyze(config).trace.network, single_size="its sizes are baked in")

    rules = SizeRules(Trace(network_at((8, 8)), (8, 8)))
    assert rules.unknown == "the layers hold at 8x8 only: its sizes are baked in"
    rows = sizes_table(rules, network_at, 2, range(2, 5)).itertuples(index=False)
    assert [row[:3] for row in rows] == [(2, True, True), (3, True, False), (4, False, False)]


def test_too_long_a_period_is_said_to_be_so_and_sizes_are_still_tried():
    rules = rfreport.analyze(net(*(conv(name, 1000, stride=1000) for name in "ab"), dims=1, size=10**6)).size_rules
    assert "every 1,000,000 samples" in rules.unknown
    assert [rules.verdicts(10**6 + more)[0] for more in (-1, 0, 1)] == [(False, False), (True, True), (True, False)]


@pytest.mark.parametrize("seed", range(30))
def test_a_set_keeps_its_members_when_simplified(seed):
    rng = random.Random(seed)
    period = rng.choice([1, 2, 4, 6, 12])
    residues = [residue for residue in range(1, period + 1) if rng.random() < 0.8]
    pieces = [range(it + period * rng.randint(0, 2), rng.choice([ENDLESS] * 5 + [60]), period) for it in residues]
    simplest, members = SizeSet.of(pieces), [size for size in range(200) if any(size in piece for piece in pieces)]
    assert [size for size in range(200) if size in simplest] == members
    for size in range(100):
        assert simplest.at_most(size) == max((member for member in members if member <= size), default=None)
        assert simplest.at_least(size) == min((member for member in members if member >= size), default=None)


def test_the_command_prints_rules_sizes_and_tiling(cli):
    result = cli("sizes", "unet", "--size", "570")
    assert result.exit_code == 0
    for words in ("188 + 16n", "nearest clean: 556x556, 572x572", "188 to 1020 in steps of 16", "halo"):
        assert words in result.stdout
    assert "3069 samples (191.8 ms)" in cli("sizes", "wavenet").stdout


def test_csv_and_json_list_every_size_of_the_range(cli):
    rows = list(csv.reader(io.StringIO(cli("sizes", "unet", "--format", "csv").stdout)))
    assert rows[0][:3] == ["size", "runs", "clean"]
    assert [int(row[0]) for row in rows[1:]] == list(range(32, 1025))
    assert [int(row[0]) for row in rows if row[2] == "true"] == list(range(188, 1025, 16))
    records = json.loads(cli("sizes", "unet", "--format", "json", "--range", "187:189").stdout)
    assert [(it["runs"], it["clean"]) for it in records] == [(False, False), (True, True), (True, False)]


@pytest.mark.parametrize("lengths", ["64:32", "0:5", "a:b", "1:2:3", "", "1:9999999", "999999999999:999999999999"])
def test_a_bad_range_is_refused(cli, lengths):
    result = cli("sizes", "unet", "--range", lengths)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--range" in result.stderr
