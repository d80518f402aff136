"""Each field is followed, harmless or unknown; what Caffe refuses is a finding. Caffe 1.0 gave the verdicts."""

import pytest

import rfreport
from tests.readers.helpers import caffe_conv as conv
from tests.readers.helpers import caffe_input, rows, unknown
from tests.readers.helpers import caffe_layer as layer

START = (
    caffe_input(1, 4, 10, 12)
    + layer("mean", "Pooling", "data", "pooling_param { global_pooling: true pool: AVE }")
    + layer("thin", "Convolution", "data", "convolution_param { num_output: 1 kernel_size: 1 }")
    + layer("gate", "Flatten", "mean")
    + conv("owner", "data", "kernel_size: 3 pad: 1 bias_term: false", "param { name: 'w' }")
)


def pooling(settings, tops=None):
    return layer("x", "Pooling", "data", f"pooling_param {{ {settings} }}", tops)


REFUSED = {
    "a sum with a pooled map": layer("x", "Eltwise", "data mean"),
    "a product with one channel": layer("x", "Eltwise", "data thin", "eltwise_param { operation: PROD }"),
    "a sum with a vector": layer("x", "Eltwise", "mean gate"),
    "too few coefficients": layer("x", "Eltwise", "data owner", "eltwise_param { coeff: 2 }"),
    "a weighted product": layer("x", "Eltwise", "data owner", "eltwise_param { operation: PROD coeff: [1, 2] }"),
    "a gate that is not flattened": layer("x", "Scale", "data mean", "scale_param { axis: 0 }"),
    "a gate on the wrong axis": layer("x", "Scale", "data gate"),
    "a bias of one channel": layer("x", "Bias", "data thin", "bias_param { axis: 0 }"),
    "a global kernel": pooling("global_pooling: true kernel_size: 3"),
    "a global stride": pooling("global_pooling: true stride: 2"),
    "half a pad": pooling("kernel_size: 3 pad_h: 1"),
    "a stochastic pad": pooling("kernel_size: 3 pad: 1 pool: STOCHASTIC"),
    "the mask of an average": pooling("kernel_size: 3 pool: AVE", "x mask"),
    "an even LRN": layer("x", "LRN", "data", "lrn_param { local_size: 4 }"),
    "two axes": layer("x", "Concat", "data owner", "concat_param { axis: 1 concat_dim: 1 }"),
    "a crop past the channels": layer("x", "Crop", "data owner", "crop_param { axis: 1 offset: [1, 0, 0] }"),
    "the top 5 of 4": layer("x", "ArgMax", "data", "argmax_param { axis: 1 top_k: 5 }"),
    "one top for two bottoms": conv("x", "data owner"),
    "unlike bottoms": layer(
        "x", "Convolution", "data thin", "convolution_param { num_output: 2 kernel_size: 1 }", "a b"
    ),
    "shared weights of another shape": conv("x", "data", "kernel_size: 5 bias_term: false", "param { name: 'w' }"),
    "shared weights of the same count": conv(
        "x", "data", "kernel_h: 1 kernel_w: 9 bias_term: false", "param { name: 'w' }"
    ),
    "a rate for no bias": conv("x", "data", "kernel_size: 3 bias_term: false", "param {} param { lr_mult: 2 }"),
    "a top made twice": layer("x", "Eltwise", "data owner", tops="owner"),
    "a flatten in place": layer("x", "Flatten", "owner", tops="owner"),
    "both kinds of rule": layer("x", "ReLU", "data", "include { phase: TEST } exclude { phase: TRAIN }"),
}
# With the parameters that the layer adds.
ACCEPTED = {
    "a flattened gate": (layer("x", "Scale", "data gate", "scale_param { axis: 0 }"), 0),
    "a global stride of 1": (pooling("global_pooling: true stride: 1 pad: 0"), 0),
    "tied weights": (conv("x", "data", "kernel_size: 3 bias_term: false", "param { name: 'w' }", "Deconvolution"), 0),
    "permissive sharing": (
        conv("x", "data", "kernel_h: 1 kernel_w: 9 bias_term: false", "param { name: 'w' share_mode: PERMISSIVE }"),
        0,
    ),
    "frozen weights": (conv("x", "data", more="param { lr_mult: 0 } param { lr_mult: 0 decay_mult: 0 }"), 148),
    "a list of switches": (layer("x", "Eltwise", "data owner", "propagate_down: [true, false]"), 0),
}


@pytest.fixture
def net(write):
    return lambda text: write("net.prototxt", START + text)


def errors(path):
    return [(it.layer, it.code) for it in rfreport.analyze(path).review if it.severity == "error"]


@pytest.mark.parametrize("name", REFUSED)
def test_what_caffe_refuses_is_an_error(net, name):
    assert errors(net(REFUSED[name])) in ([("x", "framework-refuses")], [("x", "merge-size")])


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_caffe_accepts_is_read(net, name):
    text, params = ACCEPTED[name]
    assert (errors(net(text)), rows(net(text))["x"]["params"]) == ([], params)


@pytest.mark.parametrize(
    ("kind", "settings", "is_global"),
    [
        ("BatchNorm", "", False),
        ("BatchNorm", "batch_norm_param { use_global_stats: false }", True),
        ("BatchNorm", "phase: TRAIN", True),
        ("BatchNorm", "phase: TRAIN batch_norm_param { use_global_stats: true }", False),
        ("BN", "bn_param { bn_mode: LEARN }", True),
        ("BN", "bn_param { bn_mode: INFERENCE }", False),
    ],
)
def test_statistics_of_the_batch_are_global_context(net, kind, settings, is_global):
    row = rows(net(layer("x", kind, "owner", settings)))["x"]
    assert (row["rf"], row["global_context"]) == ((3, 3), is_global)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (layer("x", "ReLU", "data", "relu_param { window: 3 }"), "`window`"),
        (layer("x", "Dropout", "data", "dropout_param { block: 3 }"), "`block`"),
        (layer("x", "BN", "data", "bn_param { across_spatial: true }"), "`across_spatial`"),
        (conv("x", "data", "kernel_size: 3 transpose: true"), "`transpose`"),
        (conv("x", "data", more="param { rank: 2 }"), "`rank`"),
        (layer("x", "ReLU", "data", tops="x y"), "2 tops"),
        (layer("x", "Softmax", "data thin"), "2 bottoms"),
        (layer("x", "Eltwise", "data"), "1 bottom"),
        (layer("x", "Eltwise", "data data", "eltwise_param { operation: SORT }"), "`SORT`"),
        (layer("x", "Upsample", "data", "upsample_param { scale: 1.5 }"), "whole number"),
        (layer("x", "Interp", "data", "interp_param { zoom_factor: 2 }"), "forks differ"),
        (layer("x", "Interp", "data", "interp_param { height: 4 width: 4 pad_end: -1 }"), "`pad_end`"),
    ],
)
def test_what_a_fork_added_is_unknown(net, text, cause):
    assert cause in unknown(net(text))["x"]


@pytest.mark.parametrize(
    "transform", ["crop_h: 8 crop_w: 8", "resize_param { resize_mode: FIT_SMALL_SIZE height: 9 width: 9 }"]
)
def test_a_data_layer_gives_no_size_that_a_forks_field_may_change(write, transform):
    images = "" if "resize" in transform else "image_data_param { new_height: 9 new_width: 9 }"
    source = layer("in", "ImageData", "", f"{images} transform_param {{ {transform} }}", "data")
    with pytest.raises(rfreport.InputError, match="size is not given"):
        rfreport.analyze(write("net.prototxt", source + conv("c", "data")))


def test_the_operation_of_a_merge_is_among_its_options(net):
    settings = ("", "eltwise_param { operation: MAX }", "eltwise_param { coeff: [1, -1] }")
    options = [rows(net(layer("x", "Eltwise", "data owner", it)))["x"]["options"] or "" for it in settings]
    assert options == ["", "operation=max", "operation=subtract"]
