"""Stacked and scaled inputs, and joined levels, held to what ONNX's reference runtime reads."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import rfreport
from tests.readers.onnx.graphs import Net, kinds

SHAPE = (1, 4, 12, 14)


def boxes_read(net, shapes, unit):
    """For each input, the height and width of the pixels that change one unit of the output; None if none does."""
    evaluator = ReferenceEvaluator(net.model())
    given = {name: net.random.uniform(0.5, 1, shape).astype("f") for name, shape in shapes.items()}

    def changes(name, place, index):
        marked = np.where(np.indices(shapes[name])[place] == index, given[name] * 50, given[name])
        changed, plain = (evaluator.run(None, it)[0][0, :, *unit] for it in (given | {name: marked}, given))
        return bool((changed != plain).any())

    boxes = {}
    for name, shape in shapes.items():
        read = [[index for index in range(shape[place]) if changes(name, place, index)] for place in (2, 3)]
        boxes[name] = tuple(max(it) - min(it) + 1 for it in read) if all(read) else None
    return boxes


def box_located(analysis, layer, on):
    return tuple(last - first + 1 for first, last in analysis.locate(layer, (5, 6), on=on).box)


def by_concat(net, right):
    return net.Concat(net.x, right, axis=0)


def by_stack_and_reshape(net, right):
    return net.Reshape(net.Concat(net.Unsqueeze(net.x, [1]), net.Unsqueeze(right, [1]), axis=1), [2, *SHAPE[1:]])


def by_split(net, both):
    return net.Split(both, outputs=2, num_outputs=2, axis=0)


def by_slices(net, both):
    return [net.Slice(both, [start], [start + 1], [0]) for start in (0, 1)]


def by_reshape_and_index(net, both):
    pair = net.Reshape(both, [1, 2, 4, 10, 12])
    return [net.Gather(pair, index, axis=1) for index in (0, 1)]


def by_reversing(net, both):
    return by_split(net, net.Gather(both, [1, 0], axis=0))[::-1]


@pytest.mark.parametrize("stacked", [by_concat, by_stack_and_reshape])
@pytest.mark.parametrize("parted", [by_split, by_slices, by_reshape_and_index, by_reversing])
def test_stacked_inputs_cost_twice_and_keep_their_footprints(tmp_path, stacked, parted):
    net = Net(*SHAPE)
    left, right = parted(net, net.Relu(net.conv(stacked(net, net.input("right", *SHAPE)), "shared")))
    net.Mul(left, net.conv(right, "wide", kernel=(1, 5), pads=[0, 2, 0, 2]), name="cost")
    analysis = net.analyze(tmp_path)
    read = boxes_read(net, {"x": SHAPE, "right": SHAPE}, (5, 6))
    assert read == {"x": (3, 3), "right": (3, 7)}
    assert {name: box_located(analysis, "cost", name) for name in read} == read
    assert analysis.layers["params"].sum() == 16 * 9 + 16 * 5
    assert analysis.layers["macs"].sum() == (2 * 16 * 9 + 16 * 5) * 10 * 12


@pytest.mark.parametrize(
    "mixed",
    [
        lambda net, both: net.ReduceMean(both, [0]),
        lambda net, both: net.conv(net.Reshape(both, [1, 8, 10, 12]), "mix", read=8, kernel=(1, 1)),
    ],
)
def test_an_op_across_a_stack_reads_every_sample(tmp_path, mixed):
    net = Net(*SHAPE)
    net.Relu(mixed(net, net.conv(by_concat(net, net.input("right", *SHAPE)), "shared")), name="last")
    analysis = net.analyze(tmp_path)
    read = boxes_read(net, {"x": SHAPE, "right": SHAPE}, (5, 6))
    assert {name: box_located(analysis, "last", name) for name in read} == read == {"x": (3, 3), "right": (3, 3)}


def test_a_stack_runs_through_a_classifier_and_is_an_output_for_each_sample(tmp_path):
    net = Net(*SHAPE)
    features = net.conv(by_concat(net, net.input("other", *SHAPE)), "shared")
    scores = net.Gemm(net.Flatten(features), net.weight(480, 7))
    analysis = net.analyze(tmp_path)
    assert list(analysis.summary["output"]) == [scores, f"{scores}_2"]
    assert analysis.layers["macs"].sum() == 2 * (16 * 9 * 120 + 480 * 7)
    assert analysis.layers["params"].sum() == 16 * 9 + 480 * 7


def test_a_sample_that_nothing_reads_still_costs(tmp_path):
    net = Net(*SHAPE)
    net.Slice(net.conv(by_concat(net, net.input("right", *SHAPE)), "shared"), [0], [1], [0])
    assert net.analyze(tmp_path).layers["macs"].sum() == 2 * 16 * 9 * 120


def test_a_smaller_input_lies_on_the_grid(tmp_path):
    net = Net(1, 4, 24, 24)
    coarse = net.conv(net.input("hint", 1, 4, 6, 12), "coarse", pads=[1] * 4)
    net.Add(net.MaxPool(net.x, kernel_shape=[4, 2], strides=[4, 2]), coarse, name="sum")
    last = net.analyze(tmp_path).layers.iloc[-1]
    assert boxes_read(net, {"x": (1, 4, 24, 24), "hint": (1, 4, 6, 12)}, (3, 3))["hint"] == (3, 3)
    assert (last["rf_h"], last["rf_w"]) == (3 * 4, 3 * 2)


def test_a_cache_that_is_joined_to_the_signal_is_no_coarser_copy_of_it(tmp_path):
    net = Net(1, 4, 16)
    net.conv(net.Concat(net.input("cache", 1, 4, 2), net.x, axis=2), "conv", kernel=(3,))
    assert net.analyze(tmp_path).layers["options"][0] == "channels=4 size=2"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("anchors_last", [False, True])
def test_each_joined_level_is_a_head(tmp_path, order, anchors_last):
    net = Net(1, 4, 16, 16)
    levels = [net.conv(net.x, f"p{k}", kernel=(k, k), strides=[k, k]) for k in (2, 8, 16)][::order]
    if anchors_last:
        net.Concat(*(net.Reshape(it, [1, 4, -1]) for it in levels), axis=2)
    else:
        net.Concat(*(net.Reshape(net.Transpose(it, perm=[0, 2, 3, 1]), [1, -1, 2]) for it in levels), axis=1)
    analysis = rfreport.analyze(net.save(tmp_path))
    assert sorted(zip(analysis.summary["layer"], analysis.summary["rf_h"])) == [("p16", 16), ("p2", 2), ("p8", 8)]
    assert "unknown" not in kinds(analysis)


def test_a_constant_border_is_padding(tmp_path):
    net = Net(*SHAPE)
    net.conv(net.Concat(np.zeros((1, 4, 12, 2)), net.x, axis=3), "conv")
    analysis = net.analyze(tmp_path)
    assert kinds(analysis) == ["pad", "conv"]
    assert tuple(analysis.layers.iloc[-1][["out_h", "out_w"]]) == net.run(np.ones(SHAPE)).shape[2:]
    assert analysis.layers["options"][0] == "amount=[0,[2,0]]"
