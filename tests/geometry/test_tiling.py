import random
from fractions import Fraction

import numpy as np
import pytest

import rfreport
from rfreport.tables.advice import Ruler, streaming_lines, tiling_lines
from tests.geometry.networks import Dense, at_size, conv, layer, net, stitched, unet
from tests.oracle.graphs import TILED_STAGES, random_config


def runner(config):
    networks = {}

    def run(image):
        if image.shape not in networks:
            networks[image.shape] = Dense(config, image.shape, uniform=False)
        return networks[image.shape].forward(image)

    return run


def check_tiles(config):
    """Tiles reproduce the whole, and the last unit that is discarded at either side of a cut does differ."""
    analysis = rfreport.analyze(config)
    axes, run = analysis.tilings[0].axes, runner(config)
    jumps = [Fraction(span.jump) for span in analysis.trace.heads[0].field]
    tile = [size + max(axis.overlap, 0) // axis.step * axis.step + axis.step for size, axis in zip(analysis.size, axes)]
    margins = [(max(axis.overlap, 0) // axis.step + 2) * axis.step for axis in axes]
    image = np.random.default_rng(0).random([length + 2 * margin for length, margin in zip(tile, margins)])
    whole = run(image)
    np.testing.assert_allclose(stitched(run, image, axes, tile, jumps), whole, rtol=1e-12)
    for axis, (tiling, margin) in enumerate(zip(axes, margins)):
        part = run(image.take(range(margin, margin + tile[axis]), axis))
        first, count = int(margin / jumps[axis]), part.shape[axis]
        differs = ~np.isclose(part, whole.take(range(first, first + count), axis), rtol=1e-13, atol=0)
        spoilt = differs.any(axis=tuple(other for other in range(part.ndim) if other != axis))
        before, after = tiling.discard
        assert not spoilt[before : count - after].any()
        assert not before or spoilt[before - 1]
        assert not after or spoilt[count - after]
        assert tiling.halo[0] >= tiling.crop[0] + before * jumps[axis] > tiling.halo[0] - 1 or not tiling.halo[0]
        assert tiling.halo[1] >= tiling.crop[1] + after * jumps[axis] > tiling.halo[1] - 1 or not tiling.halo[1]


@pytest.mark.parametrize("config", [unet(32, levels=2), unet(44, levels=2, pad=0), unet(8, levels=1, dims=3)])
def test_tiles_of_a_unet_reproduce_the_whole_and_a_smaller_halo_does_not(config):
    check_tiles(config)


def test_tiles_through_local_attention_and_frames():
    tiled = 0
    for seed in range(40):
        config = random_config(random.Random(seed), dims=1, stages=2, kinds=TILED_STAGES)
        if rfreport.analyze(config).tilings[0].exact:
            check_tiles(config)
            tiled += 1
    assert tiled > 30


def test_tiles_of_random_graphs():
    tiled = 0
    for seed in range(300):
        config = random_config(random.Random(seed), dims=2 if seed % 10 == 0 else 1)
        if rfreport.analyze(config).tilings[0].exact:
            check_tiles(config)
            tiled += 1
    assert tiled > 100


def test_tiles_off_the_step_are_wrong():
    config, image = unet(32, levels=2, dims=1), np.random.default_rng(0).random(256)
    (tiling,), run = rfreport.analyze(config).tilings[0].axes, runner(config)
    assert tiling.step == 4
    assert np.allclose(run(image[68:196])[64], run(image)[132], rtol=1e-12)
    assert not np.allclose(run(image[66:194])[64], run(image)[130], rtol=1e-6)


def test_the_published_unet_needs_92_pixels_and_crops_as_many():
    for axis in rfreport.analyze("unet").tilings[0].axes:
        assert (axis.halo, axis.step, axis.crop, axis.discard) == ((92, 92), 16, (92, 92), (0, 0))


def test_inner_padding_counts_even_where_the_field_stays_inside_the_tile():
    config = net(layer("crop", "crop", "input", amount=2), conv("c", 3, "crop", pad=1), dims=1)
    assert rfreport.analyze(config).tilings[0].axes[0].halo == (3, 3)
    check_tiles(config)


def test_figures_do_not_need_an_input_larger_than_the_field():
    small, large = (rfreport.analyze(unet(size)).tilings for size in (16, 4096))
    assert small == large


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([layer("pool", "globalpool")], "pool (globalpool) reads the whole map"),
        ([layer("all", "attention"), conv("c", 3)], "all (attention) reads the whole map"),
        ([layer("norm", "instancenorm"), layer("up", "upsample", size=30)], "norm normalises by statistics"),
        ([layer("up", "upsample", size=30)], "fixed size"),
        ([layer("up", "upsample", scale=2, mode="linear", align_corners=True)], "aligns corners"),
        ([layer("slopes", "prelu", slopes="per_value")], "a weight for each position"),
        ([layer("bins", "adaptivepool", size=7)], "fixed size"),
        ([conv("c", 3, pad=1, pad_mode="circular")], "circular padding of c"),
        ([conv("c", 3), layer("up", "upsample", like="input")], "up is matched to input"),
        ([conv("c", 30), layer("fc", "dense", channels=2)], "fc takes a map of one size"),
        ([conv("b", 2, stride=2), conv("c", 16, "a"), layer("sum", "add", ["b", "c"])], "different strides"),
    ],
)
def test_reasons_why_tiles_cannot_be_exact(layers, words):
    (tiling,) = rfreport.analyze(net(conv("a", 3), *layers)).tilings
    assert (tiling.axes, tiling.exact) == ((), False)
    assert words in tiling.reason


@pytest.mark.parametrize(
    ("layers", "named"),
    [
        ([layer("m", "instancenorm")], ("m",)),
        ([conv("n", 1, norm="groupnorm"), layer("m", "instancenorm")], ("n", "m")),
        ([layer("pool", "globalpool"), conv("fc", 1), layer("m", "mul", ["a", "fc"])], ("pool",)),
        ([layer("all", "attention"), conv("wide", 9, pad=4), layer("m", "add", ["wide", "a"])], ("all",)),
        (
            [layer("pool", "globalpool"), layer("up", "upsample", like="a"), layer("m", "concat", ["a", "up"])],
            ("pool",),
        ),
    ],
)
def test_norms_and_global_branches_leave_the_halo_of_the_network_without_them(layers, named):
    first = conv("a", 4, "input", stride=2, pad=1)
    last = [layer("b", "deconv", kernel=4, stride=2, pad=1), conv("c", 5, pad=2)]
    (tiling,) = rfreport.analyze(net(first, *layers, *last)).tilings
    plain = net(first, last[0] | {"from": "a"}, last[1] | {"from": "b"})
    check_tiles(plain)
    assert (tiling.exact, tiling.approximate) == (False, named)
    assert tiling.axes == rfreport.analyze(plain).tilings[0].axes
    lines = dict(tiling_lines(tiling, Ruler(2)))
    assert lines["halo"].endswith("approximate")
    assert all(f" {name}" in lines["approximate"] for name in named)


def test_a_branch_that_is_global_only_because_the_input_is_tiny_gives_no_approximate_halo():
    small = layer("pool", "maxpool", kernel=4), layer("up", "upsample", like="input")
    layers = *small, layer("sum", "add", ["up", "input"]), layer("norm", "instancenorm")
    assert [bool(rfreport.analyze(net(*layers, size=size)).tilings[0].axes) for size in (4, 8)] == [False, True]


def test_the_overlap_as_a_fraction_makes_a_sliding_window_advance_by_the_tile_less_the_overlap():
    (axis,) = rfreport.analyze(unet(32, levels=2, dims=1)).tilings[0].axes
    for overlap in (0, 3, 48, 190):
        for tile in range(overlap + 1, 700):
            assert int(tile * (1 - axis._replace(overlap=overlap).overlap_fraction(tile))) == tile - overlap


def test_the_fraction_is_for_the_tile_at_hand():
    tiling = rfreport.analyze(unet(256)).tilings[0]
    said = [dict(tiling_lines(tiling, Ruler(2), tile))["as a fraction"] for tile in ((256, 256), (384, 768), (96, 512))]
    assert said[0].startswith("0.75 of a tile of 256x256")
    assert said[1].startswith("(0.5, 0.25) of")
    assert said[2].startswith("none") and said[2].endswith("try 384x512")


def test_a_layer_that_fails_leaves_tiling_unknown():
    analysis = rfreport.analyze("alexnet", 224)
    assert tiling_lines(analysis.tilings[0], Ruler(2)) == [("tiling", "unknown: fc6 does not fit at 224x224")]


def test_a_map_that_is_stretched_only_because_the_input_is_tiny_leaves_tiling_unknown():
    layers = layer("pool", "maxpool", kernel=4), layer("up", "upsample", like="input")
    assert [rfreport.analyze(net(*layers, size=size)).tilings[0].exact for size in (4, 8)] == [None, True]


def test_each_output_has_its_own_halo_and_all_share_a_step():
    heads = conv("fine", 3, "input", pad=1), conv("coarse", 4, "input", stride=4), layer("label", "globalpool", "input")
    fine, coarse, label = rfreport.analyze(net(*heads)).tilings
    assert [(it.axes[0].halo, it.axes[0].step) for it in (fine, coarse)] == [((1, 1), 4), ((0, 0), 4)]
    assert label.exact is False


def test_wavenet_is_causal_and_looks_back_192_ms():
    analysis = rfreport.analyze("wavenet")
    lines = streaming_lines(analysis.streamings[0], Ruler.of(analysis.design.input, 1))
    assert lines[:3] == [("behind", "3069 samples (191.8 ms)"), ("ahead", "0 samples"), ("causal", "yes")]
    assert lines[3:] == [("chunk step", "1 sample (0.0625 ms)"), ("latency", "1 sample (0.0625 ms)")]


def test_spacing_gives_millimetres_on_each_axis():
    assert Ruler.of(rfreport.analyze("unet3d").design.input, 3).length((8, 8, 8)) == "8 voxels (16x8x8 mm)"


@pytest.mark.parametrize(
    "layers",
    [
        [conv("a", 3, "input", pad="causal"), conv("b", 2, "a", dilation=4, pad="causal")],
        [conv("a", 3, "input", pad="causal"), conv("b", 3, "a", pad=1)],
        [conv("a", 4, "input", pad="same"), conv("b", 5, "a", dilation=2, pad="same")],
        [conv("a", 4, "input", stride=2, pad="causal"), layer("b", "deconv", "a", kernel=2, stride=2)],
        [conv("a", 8, "input", stride=4, pad=[[4, 0]]), layer("b", "upsample", "a", scale=4)],
        [conv("a", 3, "input", pad=2), layer("b", "crop", "a", amount=[[0, 2]])],
    ],
)
def test_context_agrees_with_the_gradient(layers):
    config = net(*layers, dims=1, size=64)
    network = Dense(config, (64,), uniform=True)
    offsets = [at - unit for unit in range(28, 36) for at in network.gradient("b", unit).nonzero()[0]]
    (streaming,) = rfreport.analyze(at_size(config, (64,))).streamings
    assert (streaming.behind, streaming.ahead, streaming.causal) == (-min(offsets), max(offsets), max(offsets) <= 0)


def test_a_strided_output_stands_for_its_whole_frame():
    (streaming,) = rfreport.analyze(net(conv("a", 8, stride=4, pad=[[4, 0]]), dims=1)).streamings
    assert (streaming.behind, streaming.ahead, streaming.causal) == (4, 0, True)


def test_statistics_of_the_whole_signal_are_not_causal():
    config = net(conv("a", 3, pad="causal"), layer("norm", "instancenorm"), dims=1)
    (streaming,) = rfreport.analyze(config).streamings
    assert (streaming.behind, streaming.causal) == (None, False)


def test_mirrored_causal_padding_is_pointed_out():
    (streaming,) = rfreport.analyze(net(conv("a", 3, pad="causal", pad_mode="reflect"), dims=1)).streamings
    assert "mirrored padding of a" in streaming.reason
