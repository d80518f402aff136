"""Advice does no harm, and stock designs are not nagged."""

import random

import pytest

import rfreport
from rfreport.checks.look_ahead import added_look_ahead
from rfreport.tables.advice import rule_lines, size_line
from tests.checks.test_findings import dilated, followed, found, only
from tests.geometry.networks import conv, layer, net
from tests.oracle.graphs import random_config


def signal(*layers, size=400, **top):
    return {"input": {"channels": 1, "sizes": [size], "sample_rate": 200}, "layers": list(layers), **top}


def ahead(config):
    return [streaming.ahead for streaming in rfreport.analyze(config).streamings]


def pyramid(levels, size, merge="add", kernel=3, pad=1):
    """Strided 3x3 on the way down, and nearest upsampling on the way up."""
    layers = [conv("d0", 3, pad=1)]
    layers += [conv(f"d{level}", kernel, stride=2, pad=pad) for level in range(1, levels + 1)]
    for level in reversed(range(levels)):
        layers += [layer(f"u{level}", "upsample", scale=2), layer(f"m{level}", merge, [f"u{level}", f"d{level}"])]
    return net(*layers, size=size)


def test_padding_that_leans_back_on_purpose_is_left_alone():
    finding = only(signal(conv("c", 7, pad=[[5, 1]]), layer("sum", "add", ["c", "input"])), "merge-shift")
    assert finding.severity == "note"
    assert "Set" not in finding.hint


def test_padding_that_leans_ahead_is_still_a_warning():
    finding = only(signal(conv("c", 7, pad=[[1, 5]]), layer("sum", "add", ["c", "input"])), "merge-shift")
    assert (finding.severity, finding.hint) == ("warning", "Set `pad: 3` on c.")


def test_a_fix_that_adds_look_ahead_says_how_much():
    config = signal(conv("a", 5, pad=[[4, 0]]), conv("b", 3, "input", pad=1), layer("sum", "add", ["a", "b"]))
    hint = only(config, "merge-shift").hint
    assert hint.startswith("Set `pad: 2` on a. That lengthens the look-ahead of sum")
    assert "from 1 sample (5 ms) to 2 samples (10 ms)" in hint


def test_lost_causality_is_named_even_behind_a_global_norm():
    norm = layer("norm", "instancenorm")
    causal, centred = (rfreport.analyze(signal(conv("c", 5, pad=pad), norm)).trace for pad in ("causal", 2))
    assert (
        added_look_ahead(causal, centred) == " That breaks causality: the look-ahead of norm becomes 2 samples (10 ms)."
    )
    assert added_look_ahead(centred, causal) == ""


def test_a_causal_network_gets_a_causal_fix():
    config = signal(conv("a", 3, pad="causal"), conv("b", 5), layer("sum", "add", ["a", "b"]))
    hint = only(config, "merge-size").hint
    assert "`pad: [[4, 0]]` on b" in hint
    assert [ahead(mended) for mended in followed(config, hint)] == [[0]]


def test_a_fix_for_a_signal_that_did_not_fit_states_its_look_ahead():
    hint = only(signal(conv("b", 5), layer("sum", "add", ["input", "b"])), "merge-size").hint
    assert hint.endswith("That makes the look-ahead of sum 2 samples (10 ms).")


def test_a_causal_transposed_convolution_stays_causal():
    config = signal(conv("down", 4, stride=2, pad=[[2, 0]]), layer("up", "deconv", kernel=3, stride=2, pad=[[0, 1]]))
    assert [ahead(mended) for mended in followed(config, only(config, "checkerboard").hint)] == [ahead(config)]


def test_a_causal_axis_of_an_image_is_kept_without_being_named():
    first = conv("a", 3, pad=[[1, 1], [2, 0]])
    hint = only(net(first, conv("b", 3), layer("sum", "add", ["a", "b"])), "merge-size").hint
    assert "`pad: [[1, 1], [2, 0]]` on b" in hint


def test_a_causal_pooling_that_is_refused_keeps_its_padding():
    config = signal(layer("pool", "maxpool", kernel=5, stride=1, pad=[[4, 0]]), framework="pytorch")
    assert only(config, "framework-refuses").hint == "Move the padding to a `pad` layer before it."


def test_no_hint_on_random_signals_adds_look_ahead_unsaid():
    tried = said = 0
    for config in (random_config(random.Random(seed), dims=1) for seed in range(500)):
        before = ahead(config)
        for finding in rfreport.analyze(config).review:
            for mended in followed(config, finding.hint):
                pairs = [pair for pair in zip(before, ahead(mended)) if None not in pair]
                tried += bool(pairs)
                if any(new > old for old, new in pairs):
                    assert "look-ahead" in finding.hint, finding
                    said += 1
    assert tried > 100
    assert said > 5


@pytest.mark.parametrize("merge", ["add", "concat"])
def test_a_shift_within_a_unit_of_the_coarser_branch_is_a_note(merge):
    findings = found(pyramid(4, 64, merge), "merge-shift")
    assert findings
    assert {(it.severity, "kernel" in it.hint) for it in findings} == {("note", False)}


def test_a_shift_of_a_whole_unit_is_a_warning():
    config = net(conv("c", 3, pad=[[0, 2], [0, 2]]), layer("sum", "add", ["c", "input"]))
    assert only(config, "merge-shift").severity == "warning"
    assert only(pyramid(1, 64, kernel=7, pad=[[0, 5], [0, 5]]), "merge-shift").severity == "warning"


def test_phases_of_one_map_stacked_as_channels_are_not_shifted():
    even = layer("even", "subsample", "input", stride=2)
    odd = layer("rest", "crop", "input", amount=[[1, 0], [1, 0]]), layer("odd", "subsample", stride=2)
    assert not found(net(even, *odd, layer("cat", "concat", ["even", "odd"])), "merge-shift")
    assert found(net(even, *odd, layer("sum", "add", ["even", "odd"])), "merge-shift")


def test_a_size_that_is_clean_only_by_being_tiny_is_not_offered():
    analysis = rfreport.analyze(pyramid(3, 320))
    rules = analysis.size_rules
    assert rules.nearest((320, 320), clean=True) in ([(1, 1)], [])
    assert size_line(rules, (320, 320)) == ("320x320", "runs")
    assert dict(rule_lines(rules))["clean"].startswith("none")
    assert only(pyramid(3, 320), "uneven-padding").hint == "That comes with the design, so keep the input size."


def test_a_size_that_runs_only_by_broadcasting_is_not_offered():
    config = net(conv("c", 3, stride=2, pad=1), layer("sum", "add", ["c", "input"]), size=200)
    rules = rfreport.analyze(config).size_rules
    assert rules.nearest((200, 200)) == [(2, 2)]
    assert size_line(rules, (200, 200)) == ("200x200", "does not run")


def test_the_only_size_that_runs_is_offered_however_far():
    config = net(conv("c", 3), layer("flat", "flatten"), layer("fc", "dense", in_channels=36, channels=2), size=500)
    assert "8x8" in size_line(rfreport.analyze(config).size_rules, (500, 500))[1]


def test_no_input_many_times_larger_is_proposed():
    config = net(conv("wide", 3, dilation=400, pad=400), conv("more", 3, pad=1), size=100)
    assert "Use an input" not in only(config, "beyond-input").hint


def test_a_shared_head_on_a_small_level_wastes_no_weights():
    def network(**keys):
        return net(conv("a", 3, pad=1), conv("b", 3, pad=1), conv("c", 3, pad=1, **keys), size=5)

    assert found(network(), "beyond-input")
    assert not found(network(shares="b"), "beyond-input")


def test_a_stack_is_proposed_only_where_it_saves_a_share_of_the_network():
    def block(**keys):
        return net(conv("in", 1, channels=256), conv("c", 5, pad=2, **keys), conv("out", 1, channels=256), channels=256)

    assert not found(block(groups="depthwise"), "stackable-kernel")  # 7 of 537 weights for each channel
    assert found(block(), "stackable-kernel")


def test_a_stack_that_saves_macs_but_few_parameters_is_proposed():
    assert only("alexnet", "stackable-kernel", 227).layer == "conv2"


def test_an_unfinished_last_frame_is_a_note():
    frames = conv("frames", 40, stride=16)
    assert only(signal(frames, size=405), "unread-input").severity == "note"
    assert only(signal(conv("sparse", 4, stride=16), size=404), "unread-input").severity == "warning"


def test_a_field_that_is_nearly_solid_is_a_note():
    """Three copies of a field of 31, each 32 from the next, leave 2 gaps in 95 samples."""
    assert only(signal(conv("a", 31), conv("b", 3, dilation=32)), "gridding").severity == "note"
    assert only(dilated(2, 2, 2), "gridding").severity == "warning"


@pytest.mark.parametrize("name", ["yolov8n", "encodec"])
def test_stock_networks_need_no_ignore(name):
    assert {finding.severity for finding in rfreport.analyze(name).review} <= {"note"}
