"""Published figures, and those measured on the real frameworks."""

import pytest

import rfreport
from tests.helpers import column, errors, network, port, row


@pytest.mark.parametrize(
    ("name", "field", "weights"), [("two_3x3", 5, 18), ("one_5x5", 5, 25), ("three_3x3", 7, 27), ("one_7x7", 7, 49)]
)
def test_stacks_against_large_kernels(name, field, weights):
    analysis = rfreport.analyze(name)
    last = analysis.layers.iloc[-1]
    assert (last["out_h"], last["rf_h"], last["start_h"], analysis.layers["params"].sum()) == (224, field, 0.5, weights)


def test_centre_of_a_unit():
    place = rfreport.analyze("two_3x3").locate("conv2", (2, 2))
    assert (place.center, place.box, place.pixels) == ((2.5, 2.5), ((0, 4), (0, 4)), 25)


def test_5x5_with_pad_1_shrinks():
    figures = row(network({"name": "c", "type": "conv", "kernel": 5, "pad": 1}), "c")
    assert (figures["rf_w"], figures["out_w"], figures["start_w"]) == (5, 222, 1.5)


def test_alexnet_at_224_fits_only_in_caffe():
    analysis = rfreport.analyze("alexnet", size=224)
    assert column(analysis.layers, "out_w") == [54, 26, 26, 12, 12, 12, 12, 5, None, None, None]
    assert column(port(analysis, "caffe"), "out_w") == [54, 27, 27, 13, 13, 13, 13, 6, 1, 1, 1]
    failure = analysis.findings.query("code == 'does-not-fit'").iloc[0]
    assert (failure["layer"], failure["severity"]) == ("fc6", "ignored")
    assert column(analysis.summary, "macs") == column(analysis.summary, "params") == [None]


def test_alexnet_at_227():
    analysis = rfreport.analyze("alexnet", size=(227, 227))
    sizes = [55, 27, 27, 13, 13, 13, 13, 6, 1, 1, 1]
    assert column(analysis.layers, "out_h") == column(port(analysis, "caffe"), "out_h") == sizes
    assert column(analysis.layers, "rf_h")[:9] == [11, 19, 51, 67, 99, 131, 163, 195, 355]
    assert [analysis.field("pool2", on=layer)[0] for layer in ("conv2", "pool1", "conv1", "input")] == [3, 7, 15, 67]


def test_alexnet_starts_and_ports():
    analysis = rfreport.analyze("alexnet", size=224)
    assert [row(analysis, name)["start_w"] for name in ("conv1", "pool1", "pool2", "pool5")] == [5.5, 9.5, 17.5, 33.5]
    assert column(port(analysis, "tf_same"), "out_w")[:2] == [56, 28]
    assert column(port(analysis, "tf_valid"), "out_w")[:3] == [54, 26, 22]


def test_vgg16():
    analysis = rfreport.analyze("vgg16")
    assert column(analysis.layers, "out_w")[:4] == [224, 224, 112, 112]
    assert row(analysis, "conv1_2")["rf_w"] == 5
    headline = analysis.summary.iloc[0]
    assert (headline["layer"], headline["rf_w"], headline["jump_w"]) == ("pool5", 212, 32)
    assert headline["params"] == 138_357_544


def test_zf5():
    analysis = rfreport.analyze("zf5")
    assert row(analysis, "conv5")["rf_w"] == 139
    sizes = {name: column(port(analysis, name), "out_w")[:2] for name in ("floor", "tf_same", "caffe", "tf_valid")}
    assert sizes == {"floor": [112, 56], "tf_same": [112, 56], "caffe": [112, 57], "tf_valid": [109, 54]}
    assert column(analysis.layers, "start_w")[:2] == [0.5, 0.5]
    assert column(port(analysis, "tf_same"), "start_w")[:2] == [1.5, 3.5]
    assert column(port(analysis, "tf_port"), "shift_w")[:2] == [1, 3]


@pytest.mark.parametrize(
    ("name", "params", "conv_macs", "field"),
    [
        ("resnet50", 25_557_032, 4_087_136_256, 427),
        ("mobilenet_v2", 3_504_872, 299_494_272, 491),
        ("efficientnet_b0", 5_288_548, 384_534_752, 851),
        ("inception_v3", 23_834_568, 5_711_168_096, 1311),
    ],
)
def test_torchvision_networks(name, params, conv_macs, field):
    analysis = rfreport.analyze(name)
    headline = analysis.summary.iloc[0]
    assert (headline["params"], headline["rf_h"], headline["rf_w"]) == (params, field, field)
    assert analysis.layers.query("type == 'conv'")["macs"].sum() == conv_macs


def test_resnet50():
    analysis = rfreport.analyze("resnet50")
    assert analysis.layers["macs"].sum() == 4_089_184_256
    assert row(analysis, "layer4.2.conv2")["rf_shortest_w"] == 75
    dilated = rfreport.analyze("resnet50_dilated").summary.iloc[0]
    assert (dilated["macs"], dilated["rf_w"]) == (6_208_618_496, 427)


@pytest.mark.parametrize(("size", "shift"), [((480, 640), 31), (321, 0)])
def test_resnet50_under_same_keeps_sizes_but_may_move(size, shift):
    analysis = rfreport.analyze("resnet50", size=size)
    same = port(analysis, "tf_same").set_index("layer")
    assert column(same, "out_h") == column(analysis.layers, "out_h")
    assert tuple(same.loc["layer4.2.add", ["shift_h", "shift_w"]]) == (shift, shift)


def test_keras_resnet50_strides_on_its_1x1():
    moved = {"layer[234].0.conv1": {"stride": 2}, "layer[234].0.conv2": {"stride": 1}}
    assert rfreport.analyze({"extends": "resnet50", "override": moved}).summary["rf_w"][0] == 483


def test_mobilenet_v1():
    strides = [2, 1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1]
    analysis = network(*({"type": "conv", "kernel": 3, "stride": stride, "pad": "same"} for stride in strides))
    assert analysis.summary["rf_w"][0] == 315


def test_patchgan():
    headline = rfreport.analyze("patchgan").summary.iloc[0]
    assert (headline["out_w"], headline["rf_w"]) == (30, 70)


def test_unet():
    analysis = rfreport.analyze("unet")
    head = row(analysis, "head")
    assert (head["out_w"], head["rf_w"], head["rf_min_w"], head["start_w"]) == (388, 204, 188, 92.5)
    assert analysis.locate("head", (245, 271)).box == ((240, 443), (256, 459))


@pytest.mark.parametrize("size", [188, 204, 572])
def test_unet_pools_evenly_at_188_plus_16n(size):
    analysis = rfreport.analyze("unet", size=size)
    pooled = analysis.conventions[analysis.conventions["layer"].str.startswith("pool")]
    assert not errors(analysis)
    assert [length % 2 for length in pooled["in_w"]] == [0, 0, 0, 0]


def test_wavenet_looks_only_back():
    assert rfreport.analyze("wavenet").locate("head2", 5000).box == ((5000 - 3 * 1023, 5000),)
