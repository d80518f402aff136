"""Attention, recurrent layers and reach that is not known, against figures measured on PyTorch's modules."""

import pandas as pd
import pytest

import rfreport
from rfreport.tables.advice import Ruler, streaming_lines, tiling_lines
from tests.geometry.networks import conv, layer, net
from tests.helpers import row


def lstm(name, source=None, **keys):
    return layer(name, "recurrent", source, channels=1, **keys)


@pytest.mark.parametrize(
    ("name", "unit", "box"),
    [
        ("stage1.0", (30, 30), ((112, 139), (112, 139))),
        ("stage1.1", (30, 30), ((84, 139), (84, 139))),
        ("stage1.1", (0, 65), ((0, 27), (224, 263))),
        ("stage2.1", (12, 20), ((28, 195), (84, 251))),
        ("stage3.0", (12, 16), ((28, 199), (140, 263))),
    ],
)
def test_swin_reads_the_pixels_in_which_torchvision_has_a_gradient(name, unit, box):
    place = rfreport.analyze("swin_t", (200, 264)).locate(f"{name}.add2", unit)
    assert (place.box, place.pixels) == (box, (box[0][1] - box[0][0] + 1) * (box[1][1] - box[1][0] + 1))


def test_encodec_reads_all_of_the_past_and_the_rest_of_its_frame():
    analysis = rfreport.analyze("encodec", 9600)
    assert [analysis.locate("decoder.last", [unit]).box for unit in (6400, 6719, 6720)] == [
        ((0, 6719),),
        ((0, 6719),),
        ((0, 7039),),
    ]
    assert analysis.locate("encoder.down.3.conv", [15]).box == ((4322, 5119),)
    assert rfreport.analyze("encodec", 16001).summary.out_w[0] == 16320
    assert dict(streaming_lines(analysis.streamings[0], Ruler.of(analysis.design.input, 1))) == {
        "frame": "320 samples (13.33 ms), 75 a second",
        "behind": "no bound, through encoder.memory.lstm",
        "ahead": "319 samples (13.29 ms)",
        "causal": "no: it reads to the end of its frame of 320 samples, and no further",
        "chunk step": "320 samples (13.33 ms)",
        "latency": "320 samples (13.33 ms)",
    }


ROWS, COLUMNS = layer("a", "attention", window=[1, "all"]), {"kind": "attention", "window": ["all", 1]}


@pytest.mark.parametrize(
    ("dims", "layers", "context"),
    [
        (1, [lstm("a")], "behind"),
        (1, [layer("a", "attention", behind=3)], "ahead"),
        (1, [lstm("a", direction="both")], "whole"),
        (1, [lstm("a"), lstm("b", "input", direction="backward"), layer("c", "concat", ["a", "b"])], "whole"),
        (2, [ROWS], "w"),
        (2, [ROWS, layer("b", **COLUMNS)], "whole"),
        (2, [ROWS, layer("b", source="input", **COLUMNS), layer("c", "add", ["a", "b"])], "h w"),
        (2, [lstm("a")], "behind"),
        (2, [layer("a", "cumulative", axis="h")], "h:behind"),
        (2, [layer("a", "instancenorm")], "whole"),
    ],
)
def test_context_with_no_bound_is_named_and_keeps_its_place(dims, layers, context):
    figures = row(rfreport.analyze(net(*layers, dims=dims)), layers[-1]["name"])
    assert (figures["context"], figures["global_context"], figures["out_w"], figures["jump_w"]) == (
        context,
        True,
        32,
        1,
    )


def test_a_branch_that_reads_the_whole_input_is_left_out_beside_another():
    layers = conv("a", 3, pad=1), conv("b", 9, pad=4), lstm("c", direction="both"), layer("d", "add", ["a", "c"])
    analysis = rfreport.analyze(net(*layers, dims=1))
    assert (analysis.locate("c", [9]).box, analysis.locate("d", [9]).box) == (((0, 31),), ((8, 10),))
    assert (row(analysis, "d")["rf_w"], analysis.streamings[0].causal) == (3, False)


def test_cross_attention_on_a_prompt_is_local_and_can_be_tiled():
    prompt = layer("prompt", "input", size=[1, 77], channels=8)
    analysis = rfreport.analyze(
        net(conv("a", 3, channels=8), prompt, layer("b", "attention", ["a", "prompt"], cross=True))
    )
    figures = row(analysis, "b")
    assert (figures["rf_w"], figures["global_context"], figures["macs"]) == (3, False, 30 * 30 * 77 * 16)
    assert analysis.tilings[0].axes[0].halo == (1, 1)


@pytest.mark.parametrize(
    ("keys", "keys_met"),
    [
        ({}, 24 * 24),
        ({"window": 4, "shift": 2}, 16),
        ({"window": 4, "halo": 1}, 36),
        ({"dilation": 2}, 144),
        ({"grid": 3}, 9),
        ({"window": [1, "all"]}, 24),
        ({"behind": 2, "ahead": 2}, 24 * 24),
    ],
)
def test_attention_costs_its_two_products(keys, keys_met):
    analysis = rfreport.analyze(net(layer("a", "attention", key_channels=3, **keys), size=24, channels=5))
    assert row(analysis, "a")["macs"] == 24 * 24 * keys_met * (3 + 5)


@pytest.mark.parametrize(
    ("framework", "keys", "params"),
    [
        ("pytorch", {}, 544),
        ("pytorch", {"cell": "gru", "num_layers": 2, "direction": "both"}, 2064),
        ("pytorch", {"projection": 3, "num_layers": 2, "bias": False}, 560),
        ("tensorflow", {}, 512),
        ("tensorflow", {"cell": "gru"}, 408),
        ("tensorflow", {"cell": "rnn"}, 128),
    ],
)
def test_recurrent_parameters_as_each_framework_counts_them(framework, keys, params):
    config = net(layer("a", "recurrent", channels=8, **keys), dims=1, channels=7, framework=framework)
    assert row(rfreport.analyze(config), "a")["params"] == params


@pytest.mark.parametrize(
    ("layers", "runs", "step"),
    [
        ([layer("a", "attention", window=7)], "7n", 7),
        ([conv("a", 2, stride=2), layer("b", "attention", window=3, dilation=2)], "(12 or 13) + 12n", 12),
        ([layer("a", "pad", multiple=7), layer("b", "attention", window=7, shift=3)], "any size", 7),
        ([layer("a", "avgpool", kernel=2), layer("b", "attention", ["input", "a"], window=4)], "4n", 4),
    ],
)
def test_windows_give_the_size_rule_and_the_tiling_step(layers, runs, step):
    analysis = rfreport.analyze(net(*layers, size=84))
    assert (analysis.size_rules.axes[0].runs.text, analysis.tilings[0].axes[0].step) == (runs, step)


def test_a_size_is_not_clean_where_a_stride_needs_the_map_filled_up():
    assert rfreport.analyze("swin_t").size_rules.axes[0].clean.text == "32n"


def test_a_network_that_reads_whole_rows_is_cut_into_strips():
    (tiling,) = rfreport.analyze(net(conv("c", 5, pad=2), ROWS)).tilings
    lines = dict(tiling_lines(tiling, Ruler(2)))
    assert lines["uncut"] == "tiles span the width: a (attention) reads the whole width"
    assert lines["halo"] == "2 pixels on each side"


@pytest.mark.parametrize(("axis", "order"), [("w", 1), ("h", -1)])
def test_the_time_axis_of_a_two_dimensional_network(axis, order):
    layers = conv("time", [1, 25][::order], pad=[0, [20, 4]][::order]), conv("electrodes", [22, 1][::order])
    config = net(*layers, layer("pool", "avgpool", kernel=[1, 5][::order]), size="x".join(["22", "1000"][::order]))
    config["input"] |= {"sample_rate": 250, "time_axis": axis}
    analysis = rfreport.analyze(config)
    lines = dict(streaming_lines(analysis.streamings[0], Ruler.of(analysis.design.input, 2)))
    assert lines == {
        "frame": "5 samples (20 ms), 50 a second",
        "behind": "20 samples (80 ms)",
        "ahead": "4 samples (16 ms)",
        "causal": "no",
        "chunk step": "5 samples (20 ms)",
        "latency": "10 samples (40 ms)",  # its 4 samples ahead come with the next chunk
    }


@pytest.mark.parametrize(
    ("keys", "code", "macs"),
    [
        ({"kind": "deformconv", "kernel": 3, "pad": 1}, "unknown-reach", 3 * 9 * 1024),
        ({"kind": "warp"}, "unknown-reach", 2 * 9 * 1024),
        ({"kind": "opaque"}, "unknown-layer", None),
    ],
)
def test_sizes_and_costs_go_on_past_a_reach_that_is_not_known(keys, code, macs):
    analysis = rfreport.analyze(
        net(conv("a", 3, pad=1), layer("b", source=["input", "a"], **keys), conv("c", 3, pad=1))
    )
    figures = row(analysis, "c")
    assert (figures["out_w"], figures["macs"], figures["rf_upper_bound"]) == (32, 9 * 1024, True)
    assert pd.isna(figures["rf_w"])
    assert (analysis.trace.macs, analysis.findings.code.tolist()) == (macs, [code])
    assert (analysis.locate("c", (3, 3)).pixels, analysis.tilings[0].exact) == (1024, None)


@pytest.mark.parametrize(
    "middle",
    [
        [layer("b", "attention", behind=16, ahead=2)],
        [layer("b", "attention", behind=2, ahead=2, dilation=4)],
        [layer("b", "attention", window=4, dilation=4, halo=[[2, 0], 0])],
        [layer("b", "roll", shift=[2, -1])],
        [layer("p", "pad", multiple=7), conv("q", 1), layer("r", "attention", window=7, shift=3),
         layer("b", "crop", like="a", offset=0)],
        [layer("s", "spectrogram", kernel=5, stride=2, pad=2),
         layer("b", "fold", kernel=5, stride=2, pad=2, output_pad=1, channels=1)],
    ],
)  # fmt: skip
def test_no_check_takes_what_is_meant_for_a_fault(middle):
    analysis = rfreport.analyze(net(conv("a", 3, pad=1), *middle, layer("c", "add", ["a", "b"])))
    assert [it.code for it in analysis.review if it.severity != "note"] == []


def test_a_real_shift_beside_attention_is_still_found():
    layers = layer("a", "attention", window=4), conv("b", 4, pad=[[0, 3], [2, 1]]), layer("c", "add", ["input", "b"])
    assert "merge-shift" in [it.code for it in rfreport.analyze(net(*layers)).review]


def test_many_parallel_dilations_read_the_sums_of_their_offsets():
    layers, offsets = [], {(0, 0)}
    for stage, rates in enumerate([(1, 6, 11, 16, 21), (1, 9, 17, 25, 33), (1, 14, 27, 40, 53)]):
        source = layers[-1]["name"] if layers else "input"
        layers += [conv(f"s{stage}d{rate}", 3, source, dilation=rate, pad=rate) for rate in rates]
        layers.append(layer(f"s{stage}", "add", [f"s{stage}d{rate}" for rate in rates]))
        taps = {(y * rate, x * rate) for rate in rates for y in (-1, 0, 1) for x in (-1, 0, 1)}
        offsets = {(y + down, x + right) for y, x in offsets for down, right in taps}
    analysis = rfreport.analyze(net(*layers, size=256))
    assert analysis.locate("s2", (128, 128)).pixels == analysis.seen_by("s2", (128, 128)).units == len(offsets)


@pytest.mark.parametrize("kind", ["opaque", "warp"])
def test_no_gate_on_bounded_context_passes_where_the_reach_is_not_known(kind):
    layers = [{"type": "conv", "kernel": 3}, {"name": "odd", "type": kind}, {"type": "relu"}]
    config = {"input": {"channels": 2, "sizes": [16]}, "layers": layers, "expect": [{"global_context": False}]}
    (message,) = rfreport.analyze(config).findings.query("code == 'expectation'")["message"]
    assert "but it is empty: odd" in message
