"""Each code fires, and stays silent on a near miss. Hints are followed as a user would, by editing the config."""

import random
import re
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import yaml

import rfreport
from rfreport.analysis import Study
from rfreport.checks import CHECKS
from rfreport.checks.finding import SEVERITIES
from rfreport.geometry.coverage import idle_units, unread_input
from rfreport.geometry.trace import Trace
from rfreport.network.ops import Unknown
from rfreport.readers.design import load
from tests.geometry.networks import Dense, at_size, conv, layer, net, unet
from tests.oracle.graphs import random_config

SHIPPED = sorted(path.name[:-5] for path in files("rfreport.configs").iterdir() if path.name.endswith(".yaml"))


def found(model, code, size=None):
    return [finding for finding in rfreport.analyze(model, size).review if finding.code == code]


def only(model, code, size=None):
    (finding,) = found(model, code, size)
    return finding


def followed(config, hint):
    """The configs that a hint proposes; an edit that names only some of its layers is passed over."""
    for sizes in re.findall(r"(?:input of|that runs? (?:is|are)) ([0-9x orand]+)\.", hint):
        for size in re.findall(r"[0-9x]+", sizes):
            yield at_size(config, size.split("x"))
    edits = re.findall(r"((?:`[^`]+`(?:, | and )?)+) on (\w+(?:(?:, | and )\w+)*)", hint)
    if edits and " more" not in hint:
        layers = {spec["name"]: dict(spec) for spec in config["layers"]}
        for settings, names in edits:
            for name, setting in product(re.split(", | and ", names), re.findall("`([^`]+)`", settings)):
                layers[name] |= yaml.safe_load(setting)
        yield {**config, "layers": list(layers.values())}


def dilated(*dilations, **keys):
    return net(*(conv(f"c{index}", 3, dilation=it, pad=it) for index, it in enumerate(dilations)), **keys)


def shortcut(size, pad="same", dims=2):
    branches = conv("main", 3, stride=2, pad=pad), conv("skip", 1, "input", stride=2)
    return net(*branches, layer("sum", "add", ["main", "skip"]), size=size, dims=dims)


def alexnet_features(size):
    pools = [layer(f"pool{index}", "maxpool", kernel=3, stride=2) for index in (1, 2, 5)]
    early = conv("conv1", 11, stride=4), pools[0], conv("conv2", 5, pad=2), pools[1]
    return net(*early, *(conv(f"conv{index}", 3, pad=1) for index in (3, 4, 5)), pools[2], size=size)


def caffe_pool(size):
    return net(layer("pool", "maxpool", kernel=2, stride=4), size=size, framework="caffe")


def up(kernel, **keys):
    return net(layer("up", "deconv", kernel=kernel, stride=2, **keys))


def stem(size):
    return net(conv("conv1", 7, stride=2, pad=3), layer("pool1", "maxpool", kernel=3, stride=2, pad=1), size=size)


def stack(size):
    return net(conv("a", 3, pad=1), conv("b", 3, pad=1), conv("c", 3, pad=1), size=size)


def pooled(pad):
    return net(layer("pool", "maxpool", kernel=2, pad=pad), framework="pytorch")


def expecting(field):
    return net(conv("c", 3), expect=[{"layer": "c", "rf": field}])


# The network where it fires, its layer, words of its message and hint, and the near miss.
CASES = {
    "does-not-fit": (net(conv("a", 2, stride=2), conv("b", 5), size=9), "b", "a is the first to lose|runs is 10",
                     net(conv("a", 2, stride=2), conv("b", 5), size=10)),
    "merge-size": (unet(100), "cat2", "pool2 loses 1 sample|25 to 12|96 and 112", unet(96)),
    "framework-refuses": (pooled(2), "pool", "refused by PyTorch", pooled(1)),
    "expectation": (expecting(5), "c", "5", expecting(3)),
    "merge-shift": (shortcut(32), "sum", "main and skip|1 pixel apart|`pad: 1` on main|31 or 33", shortcut(33)),
    "unread-input": (alexnet_features(224), "conv1", "rows and columns 219 to 223|227", alexnet_features(227)),
    "gridding": (dilated(2, 2, 2), "c0", "49 of the 169", dilated(1, 2, 5)),
    "checkerboard": (up(3, pad=1, output_pad=1), "up", "1 to 4 taps|`kernel: 4`", up(4, pad=1)),
    "unknown-reach": (net(layer("d", "deformconv", kernel=3)), "d", "depend on values|are empty", net(conv("d", 3))),
    "padding-only": (caffe_pool(224), "pool", "row and column 56|`ceil: false`", caffe_pool(222)),
    "uneven-padding": (stem(224), "conv1", "3 before and 2 after|225", stem(225)),
    "beyond-input": (stack(5), "c", "already 5|input of 6", stack(6)),
    "stackable-kernel": (net(conv("c", 5)), "c", "two 3x3|18 weights|against 25", net(conv("c", 3))),
    "port-shift": (stem(224), "conv1", "pool1 by 3 pixels|[[3, 3], [3, 3]]", stem(225)),
    "port-border": (net(conv("c", 7, pad=3, pad_mode="reflect")), "c", "pads with zeros|(reflect), then VALID",
                    net(conv("c", 7, pad=3))),
    "port-size": (net(conv("c", 5, pad=1)), "c", "size 32 in place of 30", net(conv("c", 5, pad=2))),
}  # fmt: skip


@pytest.mark.parametrize("code", CASES)
def test_fires_and_stays_silent_on_a_near_miss(code):
    config, name, words, near_miss = CASES[code]
    finding = only(config, code)
    assert finding.layer == name
    for expected in words.split("|"):
        assert expected in f"{finding.message} {finding.hint}"
    assert not found(near_miss, code)
    for mended in followed(config, finding.hint):
        assert not found(mended, code)


def test_unknown_layer_fires_once_for_one_reason_and_hides_nothing_before_it():
    network = rfreport.analyze(net(conv("a", 2, stride=2), conv("b", 1), conv("c", 1, "a"), size=9)).trace.network

    def review(ops):
        trace = Trace(network.with_ops(ops), (9, 9))
        return [(it.code, it.layer, it.also) for check in CHECKS for it in check(trace)]

    assert review({}) == [("unread-input", "a", ())]
    assert review(dict.fromkeys("bc", Unknown("new"))) == [("unknown-layer", "b", ("c",)), ("unread-input", "a", ())]


def test_every_code_is_tested_and_documented():
    manual = (Path(__file__).parents[2] / "docs/findings.md").read_text(encoding="utf-8")
    assert (
        {*CASES, "keras-refuses", "unknown-layer", "extrapolated", "resized-input", "box-count"}
        == set(SEVERITIES)
        == set(re.findall(r"^### (\S+)$", manual, re.MULTILINE))
    )


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_networks_get_only_notes(name):
    for analysis in Study(load(name)).analyses:
        assert {finding.severity for finding in analysis.review} <= {"note", "ignored"}
        assert len(analysis.review) <= 4


def test_figures_of_stock_networks():
    assert only("resnet50", "uneven-padding", 224).also == ("maxpool", *(f"layer{it}.0.conv2" for it in (2, 3, 4)))
    assert not rfreport.analyze("resnet50", 225).review
    assert not rfreport.analyze(unet(256)).review
    assert "pool1 by 3 pixels" in only("zf5", "port-shift").message
    assert only("vgg16", "beyond-input", 32).layer == "conv3_3"
    assert "pool5 is 5x5" in only("alexnet", "does-not-fit", 224).message


def test_a_stride_that_rounds_up_is_named():
    layers = conv("down", 3, stride=2, pad=1), layer("up", "upsample", scale=2), layer("cat", "concat", ["input", "up"])
    finding = only(net(*layers, size=25), "merge-size")
    assert "down rounds up: its stride of 2 takes 25 to 13" in finding.message
    assert "24 and 26" in finding.hint


def test_where_no_size_runs_an_edit_is_proposed():
    unpadded = only(net(conv("c", 3), layer("cat", "concat", ["c", "input"])), "merge-size")
    assert "c takes 32 to 30" in unpadded.message
    assert unpadded.hint == "No input size runs. Set `pad: same` on c: cat then fits."
    cropped = only(net(layer("c", "crop", amount=1), layer("cat", "concat", ["c", "input"])), "merge-size")
    assert "`crop` with `like: c` after input" in cropped.hint


def test_channels_that_differ_get_no_advice_on_sizes():
    branches = conv("a", 1, channels=2), conv("b", 1, "input", channels=3), layer("sum", "add", ["a", "b"])
    assert "size" not in only(net(*branches), "merge-size").hint


def test_branches_that_end_on_the_same_sample_are_not_shifted():
    assert not found(shortcut(32, "causal", dims=1), "merge-shift")
    assert not found(shortcut(32, 1), "merge-shift")


def test_a_shortcut_that_picks_one_phase_of_an_upsampled_map_is_not_shifted():
    block = conv("main", 3, stride=2, pad=1), conv("skip", 1, "up", stride=2), layer("sum", "add", ["main", "skip"])
    assert not found(net(conv("a", 4, stride=4), layer("up", "upsample", scale=4), *block), "merge-shift")


def test_a_feature_pyramid_on_odd_strided_kernels_has_a_note_and_an_even_kernel_has_none():
    layers = conv("down", 3, stride=2, pad=1), layer("up", "upsample", scale=2), layer("sum", "add", ["input", "up"])
    finding = only(net(*layers), "merge-shift")
    assert "0.5 pixels apart" in finding.message
    assert finding.severity == "note"
    assert "kernel" not in finding.hint
    assert not found(net(layers[0] | {"kernel": 4}, *layers[1:]), "merge-shift")


def test_repeats_of_one_cause_are_one_finding():
    block = {"layers": shortcut(32)["layers"]}
    config = net({"name": "stage", "block": "unit", "repeat": 3}, blocks={"unit": block})
    assert only(config, "merge-shift").also == ("stage.1.sum", "stage.2.sum")
    twice = net(*(layer(name, "deconv", kernel=3, stride=2) for name in "ab"))
    assert only(twice, "checkerboard").also == ("b",)


def test_rows_skipped_inside_the_image_are_unread_unless_another_branch_reads_them():
    skipping = net(conv("c", 1, stride=2), size=33)
    finding = only(skipping, "unread-input")
    assert "16 rows and columns from 1 to 31 of the input (800 of 1,089" in finding.message
    assert [found(mended, "unread-input") for mended in followed(skipping, finding.hint)] == [[]]
    assert not found(shortcut(33), "unread-input")
    assert not found(net(conv("c", 1, stride=2), layer("pool", "globalpool", "input")), "unread-input")


@pytest.mark.parametrize(
    ("layers", "holes"),
    [
        ([conv("a", [1, 7], pad="same"), conv("b", [7, 1], "input", pad="same"), layer("c", "add", ["a", "b"])], False),
        ([conv("a", 3, dilation=2), conv("b", 3)], False),  # filled before the output
        ([conv("a", 3, stride=2), conv("b", 1, stride=2)], False),
        ([conv("a", 1, stride=2), conv("b", 3)], True),
        # Each axis alone is solid, but not the plane.
        ([conv("a", 3, pad=1), conv("b", 3, "input", dilation=2, pad=2), layer("c", "add", ["a", "b"])], True),
    ],
)
def test_holes(layers, holes):
    assert bool(found(net(*layers), "gridding")) == holes


def test_gridding_names_the_layer_whose_holes_stay():
    assert only(dilated(2, 1, 16, size=64), "gridding").layer == "c2"


def test_many_parallel_dilations_are_judged_by_their_axes():
    branches = [conv(f"d{it}", 3, "input", dilation=it, pad=it) for it in (2, 6, 14, 34, 82, 198)]
    block = {"layers": [*branches, layer("sum", "add", [it["name"] for it in branches])]}
    config = net({"name": "deep", "block": "unit", "repeat": 20}, blocks={"unit": block})
    assert "reads at most" in only(config, "gridding").message


def test_a_transposed_window_on_one_sample_has_no_overlap():
    assert not found(at_size(up(3), (1, 1)), "checkerboard")


def test_padding_from_a_pad_layer_counts():
    assert only(net(layer("pad", "pad", amount=3), layer("act", "relu"), conv("c", 3)), "padding-only").layer == "c"
    assert not found(net(layer("pad", "pad", amount=2), conv("c", 3)), "padding-only")
    assert not found(net(layer("pad", "pad", amount=3, mode="reflect"), conv("c", 3)), "padding-only")


@pytest.mark.parametrize("config", [net(conv("c", 5), dims=1), net(conv("c", [1, 7])), net(conv("c", 7), size=7)])
def test_no_stack_is_proposed_where_it_saves_nothing(config):
    assert not found(config, "stackable-kernel")


def test_the_stacks_weights_are_those_of_the_stack():
    hint = only(net(conv("c", 5, channels=64, bias=False), channels=48), "stackable-kernel").hint
    stacked = net(conv("a", 3, channels=48, bias=False), conv("b", 3, channels=64, bias=False), channels=48)
    assert f"48 channels inside: {rfreport.analyze(stacked).trace.params:,} weights in place of 76,800" in hint


@pytest.mark.parametrize("seed", range(0, 400, 40))
def test_every_hint_on_random_graphs_works(seed):
    tried = 0
    for config in (random_config(random.Random(seed + more)) for more in range(40)):
        before = rfreport.analyze(config)
        for finding in before.review:
            for mended in followed(config, finding.hint):
                after = rfreport.analyze(mended)
                assert (finding.code, finding.layer) not in [(it.code, it.layer) for it in after.review], finding
                assert before.trace.misfits or not after.trace.misfits, finding
                tried += 1
    assert tried > 20


def test_unread_and_idle_samples_agree_with_dense_matrices():
    unread = idle = 0
    for config in (random_config(random.Random(seed), dims=1) for seed in range(400)):
        trace = rfreport.analyze(config).trace
        if trace.misfits or any(node.global_context for node in trace.layers):
            continue
        dense, reach = Dense(config, trace.size, uniform=True), {"input": np.eye(*trace.size)}
        for name, (matrix,) in dense.matrices.items():
            reach[name] = matrix @ sum(reach[source] for source in dense.oracle.sources[name])
        missed = unread_input(trace)
        expected = np.flatnonzero(~reach[next(iter(trace.network.outputs))].any(axis=0))
        assert list(missed.samples[0].indices() if missed else []) == list(expected)
        windows = [name for name, spec in dense.oracle.layers.items() if "kernel" in spec]
        empty = [(name, list(np.flatnonzero(~reach[name].any(axis=1)))) for name in windows]
        reported = [(node.name, list(units[0].indices())) for node, units in idle_units(trace)]
        assert reported[:1] == [pair for pair in empty if pair[1]][:1]
        unread, idle = unread + bool(missed), idle + bool(reported)
    assert min(unread, idle) > 20


def test_huge_sizes_and_fields_are_reviewed():
    layers = [conv(f"c{index}", 3, stride=2, dilation=2**20, pad="same") for index in range(60)]
    assert found(net(*layers, dims=1, size=2**27), "uneven-padding")
