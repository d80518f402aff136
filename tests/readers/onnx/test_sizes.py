"""At another size than the export's, an answer is right or refused."""

import numpy as np
import pytest

import rfreport
from rfreport.readers.design import load
from tests.readers.onnx.graphs import Net, kinds, rows


def decoder(net, target):
    skip = net.conv(net.x, "skip", pads=[1] * 4)
    coarse = net.conv(skip, "down", strides=[2, 2], pads=[1] * 4)
    up = net.conv(net.Resize(coarse, "", "", target(skip), mode="linear", name="up"), "mix", kernel=(1, 1))
    return net.Concat(skip, up, axis=1, name="join")


def test_symbolic_sizes_must_be_given(tmp_path):
    net = Net("n", 4, "h", "w")
    net.conv(net.x, "c")
    with pytest.raises(rfreport.InputError, match="--size"):
        net.analyze(tmp_path)


def test_a_target_read_from_a_layer_follows_it(tmp_path):
    net = Net("n", 4, "h", "w")
    decoder(net, lambda skip: net.Concat([1, 4], net.Slice(net.Shape(skip), [2], [4]), axis=0))
    analysis = net.analyze(tmp_path, (9, 14))
    assert analysis.trace.nodes["join"].size == net.run(np.ones((1, 4, 9, 14))).shape[2:]
    assert analysis.trace.network.single_size is None
    assert analysis.design.model.spec((9, 14)) is analysis.design.model.spec((30, 30))


def test_a_computed_target_is_worked_out_at_each_size(tmp_path):
    net = Net(1, 4, "h", "w")
    x = net.conv(net.x, "c")
    net.Resize(x, "", "", net.Add(net.Mul(net.Shape(x), [1, 1, 2, 2]), [0, 0, -1, -1]), name="up")
    for size in ((7, 9), (12, 5)):
        trace = net.analyze(tmp_path, size).trace
        assert trace.nodes["up"].size == net.run(np.ones((1, 4, *size))).shape[2:]
        assert "up" in trace.network.single_size


def test_a_baked_target_follows_the_branch_that_it_joins(tmp_path):
    net = Net(1, 4, 16, 16)
    decoder(net, lambda _: [1, 4, 16, 16])
    assert net.analyze(tmp_path, 21).trace.nodes["join"].size == (21, 21)
    edited = rfreport.analyze({"model": str(net.save(tmp_path)), "override": {"skip": {"stride": 2}}})
    assert edited.trace.nodes["join"].size == (8, 8)


@pytest.mark.parametrize(
    "baked",
    [
        lambda net, x: net.Resize(x, "", "", [1, 4, 16, 16], name="baked"),
        lambda net, x: net.Slice(x, [2], [10], [2], name="baked"),
        lambda net, x: net.Add(x, net.weight(1, 4, 14, 14), name="baked"),
    ],
)
def test_other_baked_sizes_are_refused(baked, tmp_path):
    net = Net(1, 4, 16, 16)
    baked(net, net.conv(net.x, "c"))
    assert not net.analyze(tmp_path).trace.misfits
    with pytest.raises(rfreport.InputError, match=r"net\.onnx: .*`baked` was fixed .* at 16x16"):
        net.analyze(tmp_path, 20)


@pytest.mark.parametrize("apart", [False, True])
def test_padding_that_may_be_same_holds_where_both_readings_agree(apart, tmp_path):
    net = Net(1, 4, 16, 16)
    x = net.Pad(net.x, [0, 0, 0, 0, 0, 0, 1, 1]) if apart else net.x
    net.conv(x, "c", strides=[2, 2], pads=[0, 0, 0, 0] if apart else [0, 0, 1, 1])
    assert net.analyze(tmp_path, 32).trace.nodes["c"].size == (16, 16)
    with pytest.raises(rfreport.InputError, match="SAME"):
        net.analyze(tmp_path, 17)


def test_a_converters_even_padding_may_be_same_too(tmp_path):
    net = Net(1, 4, 16, 16, producer="tf2onnx")
    net.MaxPool(net.x, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)
    with pytest.raises(rfreport.InputError, match="SAME"):
        net.analyze(tmp_path, 17)


def test_padding_computed_by_the_same_rule_is_same(tmp_path):
    net = Net(1, 4, 16, 16)
    needed = net.Sub(net.Add(net.Mul(net.Sub(net.Ceil([8.0, 8.0]), 1.0), 2.0), 3.0), 16.0)
    net.conv(net.Pad(net.x, net.Concat([0] * 6, net.Cast(needed, to=7), axis=0)), "c", strides=[2, 2])
    analysis = net.analyze(tmp_path, 17)
    assert kinds(analysis) == ["conv"]
    assert tuple(rows(analysis).loc["c", ["out_h", "pad_before_h"]]) == (9, 1)


def test_a_baked_centre_crop_follows_its_branch(tmp_path):
    net = Net(1, 4, 16, 16)
    cropped = net.Slice(net.Slice(net.x, [2], [14], [2]), [2], [14], [3])
    net.Concat(cropped, net.conv(net.x, "c", kernel=(5, 5)), axis=1, name="join")
    assert tuple(rows(net.analyze(tmp_path, 30)).loc["join", ["out_h", "rf_h", "start_h"]]) == (26, 5, 2.5)


def test_pytorchs_adaptive_pooling_is_recovered(tmp_path):
    net = Net(1, 4, 6, 6, producer="pytorch")
    pooled = net.AveragePool(net.x, kernel_shape=[2, 2], strides=[2, 2], name="pool")
    with pytest.raises(rfreport.InputError, match="output size of `pool`"):
        net.analyze(tmp_path, 10)
    net.Gemm(net.Flatten(pooled), net.weight(36, 2))
    trace = net.analyze(tmp_path, 10).trace
    assert (trace.nodes["pool"].size, trace.macs) == ((3, 3), 72)


def test_a_window_as_large_as_the_map_may_be_a_global_pooling(tmp_path):
    net = Net(1, 4, 7, 7)
    net.AveragePool(net.x, kernel_shape=[7, 7], strides=[7, 7])
    with pytest.raises(rfreport.InputError, match="whole map"):
        net.analyze(tmp_path, 9)


def test_bounds_taken_from_an_unknown_layer_are_not_guessed(tmp_path):
    net = Net(1, 4, 8, 8)
    ends = net.Slice(net.Shape(net.Mystery(net.x, domain="mine")), [2], [4])
    net.Slice(net.Pad(net.x, [0, 0, 2, 2] * 2), [0, 0], ends, [2, 3], name="cut")
    assert net.analyze(tmp_path).trace.nodes["cut"].size is None


def test_a_dropped_axis_must_keep_its_length_of_1(tmp_path):
    net = Net(1, 4, 3, 12)
    net.MatMul(net.Transpose(net.Squeeze(net.conv(net.x, "c"), [2]), perm=[0, 2, 1]), net.weight(4, 2))
    assert net.analyze(tmp_path, (3, 22)).trace.macs == 20 * (144 + 8)
    with pytest.raises(rfreport.InputError, match="length 1"):
        net.analyze(tmp_path, (4, 22))


def test_a_size_that_is_too_small_does_not_fit(tmp_path):
    net = Net(1, 4, "h", "w")
    net.Gemm(net.Flatten(net.conv(net.conv(net.x, "a"), "b")), net.weight(16, 2))
    assert not net.analyze(tmp_path, 6).trace.misfits
    assert [node.name for node in net.analyze(tmp_path, 4).trace.misfits] == ["b"]


def test_an_override_does_not_keep_a_computed_slice_s_old_amounts(tmp_path):
    net = Net(1, 4, "h", "w")
    up = net.ConvTranspose(
        net.conv(net.x, "down", strides=[2, 2], pads=[1] * 4), net.weight(4, 4, 2, 2), strides=[2, 2]
    )
    net.Slice(up, [0, 0], net.Slice(net.Shape(net.x), [2], [4]), [2, 3], name="trim")
    config = {"model": str(net.save(tmp_path)), "input": 27}
    with pytest.raises(rfreport.InputError, match="changes the size of `down`, but the crop `trim`"):
        rfreport.analyze(config | {"override": {"down": {"stride": 1}}})
    design = load(config | {"override": {"down": {"stride": 1}}})
    for _ in range(2):  # `sizes` goes on after a refusal, and may ask again
        with pytest.raises(rfreport.InputError, match="the crop `trim`"):
            design.network((27, 27))
    told = {"down": {"stride": 1}, "trim": {"amount": None, "like": "input", "offset": 0}}
    for override in (told, {"down": {"bias": True}}):
        assert rfreport.analyze(config | {"override": override}).trace.nodes["trim"].size == (27, 27)


def test_padding_to_a_multiple_that_was_folded_into_a_window_is_refused(tmp_path, cli):
    net = Net(1, 4, 19, 19)
    net.conv(net.x, "a", strides=[2, 2], pads=[1, 1, 6, 6])
    with pytest.raises(rfreport.InputError, match="padding of `a`"):
        net.analyze(tmp_path, 24)
    listed = cli("sizes", net.save(tmp_path), "--range", "19:20", "--format", "csv").stdout.splitlines()
    assert [line.split(",")[:2] for line in listed[1:]] == [["19", "true"], ["20", ""]]


def test_a_branch_padded_to_match_follows_the_other(tmp_path):
    net = Net(1, 4, 19, 19)
    up = net.ConvTranspose(
        net.MaxPool(net.x, kernel_shape=[2, 2], strides=[2, 2]), net.weight(4, 4, 2, 2), strides=[2, 2]
    )
    net.Concat(net.x, net.Pad(up, [0, 0, 0, 0, 0, 0, 1, 1]), axis=1, name="join")
    assert net.analyze(tmp_path, 24).trace.nodes["join"].size == (24, 24)


def test_the_image_is_the_largest_input_and_never_a_kernel(tmp_path):
    net = Net(1, 1, 16, 16)
    image, kernel = net.input("image", 1, 3, 32, 32), net.input("kernel", 4, 3, 3, 3)
    net.Concat(net.x, net.Conv(image, kernel, strides=[2, 2], pads=[1] * 4, name="stem/3x3"), axis=1)
    assert rows(net.analyze(tmp_path)).loc["stem/3x3", ["input", "jump_w"]].tolist() == ["32x32", 2]
    net.inputs.reverse()
    assert rows(net.analyze(tmp_path)).loc["stem/3x3", ["input", "params"]].tolist() == ["32x32", 108]


def test_the_old_nearest_rounds_up_where_it_shrinks(tmp_path):
    net = Net(1, 1, 11, 11, opset=10)
    net.Resize(net.x, [1.0, 1.0, 0.6, 0.6], name="small")
    assert net.analyze(tmp_path).locate("small", (5, 5)).box == ((9, 9), (9, 9))  # as ONNX Runtime 1.32 does


@pytest.mark.parametrize(
    ("own", "asked", "exported_at"),
    [((8, 8), 8, None), ((8, 8), 12, "8x8"), (("h", "w"), 12, None), ((8, "w"), (8, 12), None), ((8, "w"), 12, "8x12")],
)
def test_another_size_than_a_files_own_is_said_to_be_extrapolated(own, asked, exported_at, tmp_path):
    net = Net(1, 4, *own)
    net.conv(net.x, "c")
    notes = net.analyze(tmp_path, asked).findings.query("code == 'extrapolated'")
    assert list(notes["severity"]) == ["note"] * bool(exported_at)
    assert all(f"exported at {exported_at}, so the figures at 12x12" in message for message in notes["message"])


@pytest.mark.parametrize(("factor", "pads", "cuts"), [(3, 1, False), (2, 1, True), (3, 2, True)])
def test_a_slice_to_a_multiple_of_the_inputs_length_may_never_cut(factor, pads, cuts, tmp_path):
    net = Net(1, 1, "h", "w")
    x = net.conv(net.SpaceToDepth(net.x, blocksize=2), "c", pads=[pads] * 4)
    end = net.Unsqueeze(net.Mul(net.Gather(net.Shape(net.x), 3), factor), [0])
    net.Slice(net.Resize(x, "", [1.0, 1, 6, 6]), [0], end, [3])
    trace = net.analyze(tmp_path, (6, 10)).trace
    assert trace.layers[-1].size == net.run(np.ones((1, 1, 6, 10))).shape[2:]
    assert bool(trace.network.single_size) == cuts
