"""Sizes are those of AlexNet and FCN as published, or follow from Caffe's formulas by hand."""

import pytest

import rfreport
from tests.readers.helpers import caffe_conv as conv
from tests.readers.helpers import caffe_input, rows, unknown
from tests.readers.helpers import caffe_layer as layer

DATA = caffe_input(1, 3, 20, 24)


@pytest.fixture
def net(write):
    return lambda *parts: write("net.prototxt", "".join(parts))


def test_alexnet_rounds_its_pooling_up(net):
    path = net(
        'name: "AlexNet"\n',
        caffe_input(10, 3, 224, 224),
        layer("conv1", "Convolution", "data", "convolution_param { num_output: 96 kernel_size: 11 stride: 4 }"),
        layer("relu1", "ReLU", "conv1", tops="conv1"),
        layer("norm1", "LRN", "conv1", "lrn_param { local_size: 5 alpha: 1.e-4 }"),
        layer("pool1", "Pooling", "norm1", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }"),
        layer("fc", "InnerProduct", "pool1", "inner_product_param { num_output: 10 }"),
    )
    table, analysis = rows(path), rfreport.analyze(path)
    assert (table["conv1"]["out"], table["pool1"]["out"], table["pool1"]["rf"]) == ((54, 54), (27, 27), (19, 19))
    assert table["norm1"]["sources"] == "relu1"
    assert (table["conv1"]["params"], table["fc"]["params"]) == (34_944, 96 * 27 * 27 * 10 + 10)
    assert (analysis.design.title, analysis.trace.nodes["pool1"].layer.where.line) == ("AlexNet", 6)


@pytest.mark.parametrize(
    "declaration",
    [
        'input: "data" input_dim: 1 input_dim: 3 input_dim: 20 input_dim: 20',
        'input: "info" input_shape { dim: 1 dim: 3 } input: "data" input_shape { dim: [1, 3, 20, 20] }',
        layer("in", "Input", "", "input_param { shape { dim: 1 dim: 3 dim: 20 dim: 20 } }", "data"),
        layer("in", "Data", "", "input_param: { shape: { dim: [1, 3, 20, 20] } }", "data"),
        layer("in", "Data", "", "transform_param { crop_size: 20 mean_value: [1, 2, 3] }", "data label"),
        layer("in", "ImageData", "", "image_data_param { new_height: 20 new_width: 20 source: 'a' }", "data label"),
        layer("in", "MemoryData", "", "memory_data_param { channels: 3 height: 20 width: 20 }", "data label"),
        layer("in", "DummyData", "", "dummy_data_param { num: 1 channels: 3 height: 20 width: 20 }", "data"),
        "layers { top: 'data' type: DUMMY_DATA dummy_data_param < shape { dim: [1, 3, 20, 20] } > }",
    ],
)
def test_every_way_to_declare_the_input(net, declaration):
    row = rows(net(declaration, "\n", conv("c", "data")))["c"]
    assert (row["out"], row["params"]) == ((18, 18), 112)


def test_a_data_layer_without_a_size_needs_one_and_guesses_no_channels(net):
    path = net(layer("in", "Data", "", "transform_param { mean_value: 128 }", "data label"), conv("c", "data"))
    with pytest.raises(rfreport.InputError, match="size is not given"):
        rfreport.analyze(path)
    assert (rows(path, 9)["c"]["out"], rows(path, 9)["c"]["params"]) == ((7, 7), None)


def test_the_test_phase_runs_without_its_losses(net):
    path = net(
        layer("in", "Data", "", "include { phase: TRAIN } transform_param { crop_size: 9 }", "data label"),
        layer("in", "Data", "", "include { phase: TEST } transform_param { crop_size: 11 }", "data label"),
        conv("c", "data"),
        conv("aux", "c", more="exclude { phase: 1 }"),
        conv("staged", "c", more="include { stage: 'other' }"),
        layer("accuracy", "Accuracy", "c label"),
        layer("l2", "EuclideanLoss", "c label"),
        layer("loss", "SoftmaxWithLoss", "c label", "loss_param { ignore_label: 255 }"),
    )
    assert {name: (row["type"], row["out"]) for name, row in rows(path).items()} == {
        "c": ("conv", (9, 9)),
        "loss": ("softmax", (9, 9)),
    }


def test_a_file_for_training_only_is_read_in_that_phase(net):
    source = layer("in", "Data", "", "include { phase: TRAIN } transform_param { crop_size: 9 }", "data")
    assert rows(net(source, conv("c", "data")))["c"]["out"] == (7, 7)


def test_old_and_new_layers_keep_their_order_and_a_repeated_name_leaves_others_alone(net):
    old = "layers { name: 'c' type: CONVOLUTION bottom: 'a' top: 'a' blobs_lr: 1 convolution_param { num_output: 2 kernel_size: 2 } }\n"  # noqa: E501
    path = net(DATA, conv("c", "data").replace('top: "c"', 'top: "a"'), old, conv("c_2", "a"))
    assert {name: row["out"] for name, row in rows(path).items()} == {"c": (18, 22), "c_3": (17, 21), "c_2": (15, 19)}


@pytest.mark.parametrize(
    ("kind", "settings", "out", "channels", "params"),
    [
        ("Convolution", "num_output: 2 kernel_h: 1 kernel_w: 7 pad_w: 3 stride_h: 2 stride_w: 1", (10, 24), 2, 44),
        ("Convolution", "num_output: 3 kernel_size: [3, 2] dilation: 2 group: 3 bias_term: false", (16, 22), 3, 18),
        ("ConvolutionDepthwise", "num_output: 3 kernel_size: 3", (18, 22), 3, 30),
        ("Deconvolution", "num_output: 1 kernel_size: 4 stride: 2 pad: 1", (40, 48), 1, 49),
    ],
)
def test_convolutions(net, kind, settings, out, channels, params):
    row = rows(net(DATA, layer("x", kind, "data", f"convolution_param {{ {settings} }}")))["x"]
    assert (row["out"], row["channels"], row["params"]) == (out, channels, params)


@pytest.mark.parametrize(
    ("kind", "settings", "out", "channels", "params"),
    [
        ("Pooling", "pooling_param { kernel_size: 3 }", (18, 22), 3, 0),
        ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", (10, 12), 3, 0),
        ("Pooling", "pooling_param { kernel_size: 3 stride: 2 round_mode: FLOOR }", (9, 11), 3, 0),
        ("Pooling", "pooling_param { kernel_size: 3 stride: 2 ceil_mode: false pool: 1 }", (9, 11), 3, 0),
        ("Pooling", "pooling_param { global_pooling: true pool: AVE }", (1, 1), 3, 0),
        ("BatchNorm", "batch_norm_param { eps: 1e-5 }", (20, 24), 3, 0),
        ("BatchNorm", "batch_norm_param { scale_bias: true }", (20, 24), 3, 6),
        ("Scale", "scale_param { bias_term: true }", (20, 24), 3, 6),
        ("Scale", "scale_param { num_axes: 0 }", (20, 24), 3, 1),
        ("PReLU", "", (20, 24), 3, 3),
        ("PReLU", "prelu_param { channel_shared: true }", (20, 24), 3, 1),
        ("Normalize", "norm_param { across_spatial: false channel_shared: false }", (20, 24), 3, 3),
        ("MVN", "", (20, 24), 3, 0),
        ("ArgMax", "argmax_param { axis: 1 }", (20, 24), 1, 0),
        ("Tile", "tile_param { tiles: 2 }", (20, 24), 6, 0),
        ("Flatten", "", (1, 1), 1440, 0),
        ("Reshape", "reshape_param { shape { dim: [0, 0, -1] } }", (20, 24), 3, 0),
        ("Upsample", "upsample_param { scale: 2 }", (40, 48), 3, 0),
        ("Interp", "interp_param { height: 7 width: 9 }", (7, 9), 3, 0),
    ],
)
def test_other_layers(net, kind, settings, out, channels, params):
    row = rows(net(DATA, layer("x", kind, "data", settings)))["x"]
    assert (row["out"], row["channels"], row["params"]) == (out, channels, params)


def test_lrn_within_a_channel_is_a_window(net):
    settings = "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 }"
    assert rows(net(DATA, layer("x", "LRN", "data", settings)))["x"]["rf"] == (3, 3)


@pytest.mark.parametrize(("lengths", "out"), [((1, 2, 50), (48,)), ((1, 2, 5, 6, 7), (3, 4, 5))])
def test_signals_and_volumes(net, lengths, out):
    assert rows(net(caffe_input(*lengths), conv("c", "data")))["c"]["out"] == out


@pytest.mark.parametrize(
    ("settings", "box"),
    [
        ("", ((0, 0), (0, 0))),
        ("offset: 2", ((2, 2), (2, 2))),
        ("axis: 1 offset: [0, 1, 2]", ((1, 1), (2, 2))),
        ("axis: 3 offset: 1", ((0, 0), (1, 1))),
    ],
)
def test_a_crop_starts_at_its_offset(net, settings, box):
    pool = layer("small", "Pooling", "data", "pooling_param { kernel_size: 5 }")
    path = net(DATA, pool, layer("x", "Crop", "data small", f"crop_param {{ {settings} }}"))
    assert rfreport.analyze(path).locate("x", (0, 0)).box == box


def test_the_crop_of_fcns_fork_lines_up_centres(net):
    """FCN-32s, whose later files give this offset as 19."""
    pools = [layer(f"p{i + 1}", "Pooling", f"p{i}", "pooling_param { kernel_size: 2 stride: 2 }") for i in range(5)]
    path = net(
        caffe_input(1, 3, 500, 500),
        conv("p0", "data", "kernel_size: 3 pad: 100"),
        *pools,
        conv("fc6", "p5", "kernel_size: 7"),
        conv("up", "fc6", "kernel_size: 64 stride: 32", kind="Deconvolution"),
        "layers { name: 'crop' type: CROP bottom: 'up' bottom: 'data' top: 'out' }",
    )
    assert rows(path)["crop"]["options"] == "like=input offset=19"


def test_slices_and_shared_weights(net):
    names = "param { name: 'w' } param { name: 'b' }"
    table = rows(
        net(
            caffe_input(1, 4, 9, 9),
            layer("halves", "Slice", "data", tops="a b"),
            layer("uneven", "Slice", "data", "slice_param { slice_dim: 1 slice_point: 1 }", "c d"),
            conv("left", "a", more=names),
            conv("right", "b", more=names),
            layer("both", "Concat", "left right"),
        )
    )
    assert [row["channels"] for row in table.values()] == [2, 2, 1, 3, 4, 4, 8]
    assert (table["left"]["params"], table["right"]["params"], table["right"]["macs"]) == (76, 0, 72 * 49)


def test_a_slice_at_a_fixed_row_is_unknown_at_another_size(net):
    path = net(DATA, layer("s", "Slice", "data", "slice_param { axis: 2 slice_point: 5 }", "a b"))
    assert [row["out"] for row in rows(path).values()] == [(5, 24), (15, 24)]
    assert "fixed for an input of 20x24" in unknown(path, 30)["s"]


def test_a_gate_keeps_the_local_field(net):
    path = net(
        DATA,
        conv("c", "data"),
        layer("pool", "Pooling", "c", "pooling_param { global_pooling: true }"),
        layer("gate", "InnerProduct", "pool", "inner_product_param { num_output: 4 }"),
        layer("x", "Scale", "c gate", "scale_param { axis: 0 }"),
        layer("y", "Axpy", "gate c x"),
    )
    assert [(row["rf"], row["global_context"]) for row in map(rows(path).get, "xy")] == [((3, 3), True)] * 2


def test_the_heads_of_a_detector(net):
    path = net(
        DATA,
        conv("c", "data"),
        layer("turned", "Permute", "c", "permute_param { order: [0, 2, 3, 1] }"),
        layer("flat", "Flatten", "turned"),
        layer("all", "Concat", "flat flat"),
        layer("boxes", "Reshape", "all", "reshape_param { shape { dim: [0, -1, 4] } }"),
        layer("scores", "Softmax", "boxes", "softmax_param { axis: 2 }"),
    )
    assert rows(path)["scores"]["activations"] == 2 * 4 * 18 * 22


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (layer("x", "ROIPooling", "data", "roi_pooling_param { pooled_w: 7 mode: ODD }"), "ROIPooling"),
        (layer("x", "Python", "data", "python_param { layer: 'Mine' }"), "`Mine` is never run"),
        (conv("x", "data", "kernel_size: 3 hole: 2"), "`hole`"),
        (conv("x", "data", more="stride: 2"), "`stride`"),
        (conv("x", "data", more="padding_param { same: true }"), "`padding_param`"),
        (conv("x", "data", "kernel_size: 3 axis: 2"), "axis 2"),
        (layer("x", "Pooling", "data", "pooling_param { pool: DEF kernel_size: 2 }"), "`DEF`"),
        (layer("x", "Concat", "data data", "concat_param { axis: 2 }"), "along an axis"),
        (layer("x", "Softmax", "data", "softmax_param { axis: 2 }"), "over positions"),
        (layer("x", "Reshape", "data", "reshape_param { shape { dim: [0, 12, 10, 12] } }"), "moves values"),
        (conv("w", "data", more="param { name: 'w' }") + conv("x", "data", more="param { name: 'w' }"), "only some"),
    ],
)
def test_what_is_not_understood_is_unknown(net, text, cause):
    path = net(DATA, conv("before", "data"), text, conv("after", "x"))
    assert cause in unknown(path)["x"]
    assert (rows(path)["before"]["out"], rows(path)["after"]["out"]) == ((18, 22), (None, None))
    assert rfreport.analyze(path).trace.params is None


def test_an_override_brings_back_the_layers_after_an_unknown_one(net, write):
    net(DATA, conv("x", "data", "kernel_size: 3 hole: 2"), conv("after", "x"))
    config = write(
        "known.yaml", "model: net.prototxt\noverride: {x: {type: conv, kernel: 3, dilation: 2, channels: 5}}"
    )
    assert (rows(config)["after"]["out"], rows(config)["after"]["params"]) == ((14, 18), 184)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('net: "a.prototxt"\nbase_lr: 0.1', 1, "solver"),
        ('node { name: "a" }', 1, "TensorFlow"),
        ("# nothing", 1, "no Caffe network"),
        (DATA + conv("c", "data")[:-8], 2, "not a valid prototxt"),
        (DATA + conv("c", "data")[:-2] + "\n" + conv("d", "c"), 3, "missing `}`"),
        (DATA + conv("c", "data", "kernel_size: 2.5"), 2, "not a valid prototxt"),
        (DATA + conv("c", "data", "kernel_size: 3 stride: 0"), 2, "`stride` cannot be `0`"),
        (DATA + conv("c", "data", "kernel_size: 3 kernel_h: 3"), 2, "keep one form"),
        (DATA + conv("c", "data", "kernel_size: [3, 3, 3]"), 2, "3 values for 2 axes"),
        (DATA + conv("c", "data", "stride: 1"), 2, "`kernel_size` is missing"),
        (DATA + conv("c", "data", "kernel_size: 3 group: 2"), 2, "do not divide"),
        (DATA + conv("c", "dat"), 2, "did you mean `data`"),
        (DATA + conv("c", "data").replace("bottom", "botom"), 2, "`bottom` is missing"),
        (DATA + "layers { layer { name: 'c' type: 'conv' } }", 2, "upgrade_net_proto_text"),
        (conv("c", "data"), 1, "has no input"),
        (DATA + "a {" * 10_000, 2, "nested more than"),
        (DATA + "layer {}" * 30_000, 2, "20,000 layers"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_files_name_the_line_and_the_cause(net, text, line, cause):
    with pytest.raises(rfreport.InputError, match=cause) as caught:
        rfreport.analyze(net(text))
    assert caught.value.where.line == line


def test_a_detector_has_its_heads_and_totals_past_its_anchors_and_nms(net):
    path = net(
        DATA,
        conv("fine", "data"),
        conv("coarse", "fine", "kernel_size: 3 stride: 2"),
        *(layer(f"{level}_flat", "Flatten", level) for level in ("fine", "coarse")),
        *(layer(f"{level}_anchors", "PriorBox", f"{level} data") for level in ("fine", "coarse")),
        layer("found", "Concat", "fine_flat coarse_flat"),
        layer("anchors", "Concat", "fine_anchors coarse_anchors", "concat_param { axis: 2 }"),
        layer("out", "DetectionOutput", "found found anchors", "detection_output_param { keep_top_k: 9 }"),
    )
    analysis = rfreport.analyze(path)
    assert list(analysis.summary["layer"]) == ["fine", "coarse"]
    assert analysis.trace.macs == 18 * 22 * 27 * 4 + 8 * 10 * 36 * 4
    assert "box-count" in set(analysis.findings["code"])


def test_a_blob_can_start_or_end_a_part(net):
    window = "convolution_param { num_output: 2 kernel_size: 3 }"
    path = net(
        DATA,
        layer("c1", "Convolution", "data", window, tops="features"),
        layer("r1", "ReLU", "features", tops="features"),
        layer("c2", "Convolution", "features", window),
    )
    front = rfreport.analyze({"model": str(path), "outputs": ["features"]})
    back = rfreport.analyze({"model": str(path), "input": {"name": "features"}})
    assert (list(front.layers["layer"]), list(back.layers["layer"]), back.size) == (["c1", "r1"], ["c2"], (18, 22))
