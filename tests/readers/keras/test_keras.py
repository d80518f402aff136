"""Expected figures follow from Keras's documented shapes; tests/frameworks/test_keras.py asks Keras itself."""

import pytest

import rfreport
from tests.readers.helpers import conv, functional, image, layer, nested, rows, saved, sequential, unknown

EVERYTHING = {"class_name": "__slice__", "config": {"start": None, "stop": None, "step": None}}


def op(kind, name, *calls, **config):
    return layer(kind, name, *calls, module="keras.src.ops.numpy", **config)


@pytest.mark.parametrize(
    ("kind", "config", "out", "channels", "params"),
    [
        ("Conv2D", {"filters": 8, "kernel_size": [3, 5], "strides": [2, 2], "padding": "same"}, (6, 6), 8, 488),
        (
            "Conv2D",
            {"filters": 8, "kernel_size": 3, "dilation_rate": 2, "groups": 2, "use_bias": False},
            (7, 8),
            8,
            144,
        ),
        ("DepthwiseConv2D", {"kernel_size": 3, "depth_multiplier": 2}, (9, 10), 8, 80),
        ("SeparableConv2D", {"filters": 5, "kernel_size": 3, "depth_multiplier": 2}, (9, 10), 5, 117),
        ("Conv2DTranspose", {"filters": 1, "kernel_size": 3, "strides": 2, "padding": "same"}, (22, 24), 1, 37),
        ("Conv2DTranspose", {"filters": 1, "kernel_size": 2, "strides": 3}, (33, 36), 1, 17),
        ("Conv2DTranspose", {"filters": 1, "kernel_size": 2, "strides": 3, "output_padding": 0}, (32, 35), 1, 17),
        (
            "Conv2DTranspose",
            {"filters": 1, "kernel_size": 3, "strides": 2, "padding": "same", "output_padding": 0},
            (21, 23),
            1,
            37,
        ),
        ("MaxPooling2D", {"pool_size": [2, 3], "strides": None}, (5, 4), 4, 0),
        ("AveragePooling2D", {"pool_size": 3, "strides": 2, "padding": "same"}, (6, 6), 4, 0),
        ("GlobalMaxPooling2D", {}, (1, 1), 4, 0),
        ("ZeroPadding2D", {"padding": [[0, 1], [2, 3]]}, (12, 17), 4, 0),
        ("Cropping2D", {"cropping": [1, 2]}, (9, 8), 4, 0),
        ("UpSampling2D", {"size": [2, 3], "interpolation": "bilinear"}, (22, 36), 4, 0),
        ("Resizing", {"height": 5, "width": 6}, (5, 6), 4, 0),
        ("CenterCrop", {"height": 5, "width": 6}, (5, 6), 4, 0),
        ("Dense", {"units": 3}, (11, 12), 3, 15),
        ("BatchNormalization", {"axis": [3], "scale": False}, (11, 12), 4, 4),
        ("BatchNormalization", {"axis": 1}, (11, 12), 4, 22),
        ("LayerNormalization", {"axis": [1, 2, 3]}, (11, 12), 4, 1056),
        ("GroupNormalization", {"groups": 2}, (11, 12), 4, 8),
        ("PReLU", {}, (11, 12), 4, 528),
        ("PReLU", {"shared_axes": [1, 2]}, (11, 12), 4, 4),
        ("LayerScale", {"projection_dim": 4}, (11, 12), 4, 4),
        ("Flatten", {}, (1, 1), 528, 0),
        ("Reshape", {"target_shape": [-1, 4]}, (11, 12), 4, 0),
        ("Reshape", {"target_shape": [-1, 2]}, (1, 1), 528, 0),
    ],
)
def test_layers(tmp_path, kind, config, out, channels, params):
    row = rows(saved(tmp_path, sequential(image(11, 12, 4), layer(kind, "x", **config))))["x"]
    assert (row["out"], row["channels"], row["params"]) == (out, channels, params)


def test_a_causal_convolution_reads_the_past(tmp_path):
    causal = layer("Conv1D", "x", filters=2, kernel_size=[3], dilation_rate=[4], padding="causal")
    assert rfreport.analyze(saved(tmp_path, sequential(image(50, 1), causal))).locate("x", 20).box == ((12, 20),)


def test_frames_of_a_video(tmp_path):
    frames = layer("TimeDistributed", "x", layer=conv("inner"))
    row = rows(saved(tmp_path, sequential(image(5, 9, 10, 3), frames)))["x"]
    assert (row["out"], row["rf"]) == ((5, 7, 8), (1, 3, 3))


@pytest.mark.parametrize(
    "layers",
    [
        [image(3, 9, 10), conv("x", data_format="channels_first")],
        [image(3, 9, 10), layer("Permute", "p", dims=[2, 3, 1]), conv("x", data_format="channels_last")],
        [image(270), layer("Reshape", "r", target_shape=[9, 10, 3]), conv("x")],
        [conv("x", batch_input_shape=[None, 9, 10, 3])],
    ],
)
def test_the_forms_of_an_image(tmp_path, layers):
    row = rows(saved(tmp_path, sequential(*layers)))["x"]
    assert (row["out"], row["rf"], row["params"]) == ((7, 8), (3, 3), 112)


def test_a_model_for_any_size_needs_one(tmp_path):
    path = saved(tmp_path, sequential(image(None, None, 3), conv("x")))
    with pytest.raises(rfreport.InputError, match="size is not given"):
        rfreport.analyze(path)
    assert rows(path, "5x6")["x"]["out"] == (3, 4)


def test_the_weights_of_a_dense_layer_fix_the_input_size(tmp_path):
    path = saved(tmp_path, sequential(image(5, 5, 1), conv("c"), layer("Flatten", "f"), layer("Dense", "d", units=2)))
    assert rows(path)["d"]["params"] == 74
    assert [(it.code, it.layer) for it in rfreport.analyze(path, 6).review] == [("does-not-fit", "d")]


@pytest.mark.parametrize("version", [2, 3])
def test_a_shared_layer_counts_once_and_leaves_other_names_alone(tmp_path, version):
    layers = image(12, 12, 4), conv("c", "image", "c_2"), conv("c_2", "c")
    table = rows(saved(tmp_path, functional(*layers, outputs="c:1", version=version)))
    assert {name: (row["rf"], row["params"]) for name, row in table.items()} == {
        "c": ((3, 3), 148),
        "c_2": ((5, 5), 148),
        "c_3": ((7, 7), 0),
    }


@pytest.mark.parametrize(("version", "first", "output"), [(2, 1, 2), (2, 0, 1), (3, 0, 2)])
def test_the_calls_of_a_nested_model_are_numbered_as_its_version_does(tmp_path, version, first, output):
    inner = nested(functional(image(None, None, 4), conv("c", "image"), name="inner"), "image", f"inner:{first}")
    model = functional(image(12, 12, 4), inner, outputs=f"inner:{output}", version=version)
    trace = rfreport.analyze(saved(tmp_path, model)).trace
    assert (trace.heads[0].node.size, trace.params) == ((8, 8), 148)


@pytest.mark.parametrize(
    ("mark", "names", "params"), [({}, ["a.c", "b.c"], 296), ({"shared_object_id": 7}, ["c", "c_2"], 148)]
)
def test_one_name_in_two_models_is_one_layer_only_if_marked(tmp_path, mark, names, params):
    model = sequential(image(9, 9, 4), sequential(conv("c"), name="a"), sequential(conv("c") | mark, name="b"))
    trace = rfreport.analyze(saved(tmp_path, model)).trace
    assert ([node.name for node in trace.layers], trace.params) == (names, params)


def test_further_inputs(tmp_path):
    model = functional(
        image(6, name="style"),
        image(9, 9, 3),
        image(9, 9, 1, name="mask"),
        layer("Concatenate", "both", "image mask", axis=-1),
        conv("c", "both"),
        layer("Dense", "gate", "style", units=4),
        layer("Multiply", "x", "c gate"),
    )
    table = rows(saved(tmp_path, model), 12)
    assert (table["x"]["out"], table["x"]["rf"], table["c"]["params"], table["gate"]["params"]) == (
        (10, 10),
        (3, 3),
        148,
        28,
    )


def test_attention_is_global_and_its_projections_are_dense(tmp_path):
    model = functional(image(4, 5, 6), layer("MultiHeadAttention", "x", "image image", num_heads=2, key_dim=4))
    path = saved(tmp_path, model)
    assert (rows(path)["x"]["global_context"], rfreport.analyze(path).trace.params) == (True, 3 * 56 + 54)


def test_attention_along_one_axis_reads_its_row(tmp_path):
    settings = {"num_heads": 2, "key_dim": 4, "attention_axes": [2]}
    path = saved(tmp_path, functional(image(4, 5, 6), layer("MultiHeadAttention", "x", "image image", **settings)))
    assert rfreport.analyze(path).locate("x", (2, 1)).box == ((2, 2), (0, 4))


def test_a_sliding_window_reads_one_less_on_each_side(tmp_path):
    settings = {"num_heads": 2, "key_dim": 4, "sliding_window": 3}
    path = saved(tmp_path, functional(image(20, 6), layer("MultiHeadAttention", "x", "image image", **settings)))
    assert rfreport.analyze(path).locate("x", (9,)).box == ((7, 11),)


def test_functions_of_keras_3(tmp_path):
    rows_taken = {"class_name": "__slice__", "config": {"start": 1, "stop": -2, "step": 2}}
    model = functional(
        image(12, 12, 4),
        op("Multiply", "scaled", ("image", 0.5)),
        op("GetItem", "taken", ("scaled", [EVERYTHING, rows_taken])),
        op("Pad", "padded", "taken", pad_width=[[0, 0], [0, 0], [1, 2], [0, 3]], mode="constant"),
        op("Mean", "mean", "padded", axis=[-1], keepdims=True),
        op("Add", "x", "padded mean"),
    )
    path = saved(tmp_path, model)
    assert (rows(path)["x"]["out"], rows(path)["x"]["channels"]) == ((5, 15), 7)
    assert rfreport.analyze(path).locate("x", (2, 4)).box == ((5, 5), (3, 3))


def test_functions_of_keras_2(tmp_path):
    layers = [
        layer("TFOpLambda", "x", function="math.multiply"),
        layer("TFOpLambda", "y", function="nn.depth_to_space"),
    ]
    model = functional(image(5, 6, 8), *layers, version=2)
    model["config"]["layers"][1]["inbound_nodes"] = [["_CONSTANT_VALUE", -1, 2.0, {"y": ["image", 0, 0]}]]
    model["config"]["layers"][2]["inbound_nodes"] = [["x", 0, 0, {"block_size": 2}]]
    row = rows(saved(tmp_path, model))["y"]
    assert (row["out"], row["channels"]) == ((10, 12), 2)


def test_a_fixed_crop_is_unknown_at_another_size(tmp_path):
    path = saved(tmp_path, sequential(image(9, 9, 1), layer("CenterCrop", "x", height=4, width=4)))
    assert "fixed for an input of 9x9" in unknown(path, 12)["x"]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (layer("Lambda", "x", function={"class_name": "__lambda__", "config": {"code": "AAAA"}}), "never run"),
        (layer("Dropout", "x", module=None), "not one of Keras's own"),
        (layer("Attention", "x", units=3), "Attention"),
        (layer("ConvLSTM1D", "x", filters=3), "ConvLSTM1D"),
        (layer("Softmax", "x", axis=1), "over positions"),
        (layer("Activation", "x", activation="glu"), "`glu`"),
        (layer("Activation", "x", activation={"class_name": "function", "config": "mine"}), "`mine`"),
        (layer("TFOpLambda", "x", function="compat.v1.image.resize", size=[4, 4]), "compat.v1.image.resize"),
        (op("Pad", "x", pad_width=1), "pad_width"),
        (layer("Reshape", "x", target_shape=[4, 4, 16]), "moves values"),
        (layer("UpSampling2D", "x", interpolation="lanczos3"), "lanczos3"),
        (layer("Resizing", "x", height=4, width=4, antialias=True), "antialias"),
    ],
)
def test_what_is_not_understood_is_unknown(tmp_path, odd, cause):
    path = saved(tmp_path, sequential(image(10, 10, 1), conv("before"), odd, conv("after")))
    assert cause in unknown(path)["x"]
    assert (rows(path)["before"]["out"], rows(path)["after"]["out"]) == ((8, 8), (None, None))
    assert rfreport.analyze(path).trace.macs is None


def test_a_convolution_is_reported_without_its_unknown_activation(tmp_path):
    path = saved(tmp_path, sequential(image(9, 9, 1), conv("c", activation="mine")))
    assert (rows(path)["c"]["out"], list(unknown(path))) == ((7, 7), ["c.activation"])


def test_an_override_brings_back_the_layers_after_an_unknown_one(tmp_path, write):
    model = functional(
        image(10, 10, 1),
        layer("Lambda", "x", "image"),
        conv("c", "x"),
        layer("GlobalAveragePooling2D", "pool", "c"),
        layer("Reshape", "gate", "pool", target_shape=[1, 1, 4]),
        layer("Multiply", "gated", "c gate"),
        layer("Flatten", "flat", "gated"),
        layer("Dense", "d", "flat", units=2),
    )
    saved(tmp_path, model)
    table = rows(write("known.yaml", "model: model.json\noverride: {x: {type: upsample, scale: 2}}"))
    assert (table["gated"]["out"], table["d"]["params"]) == ((18, 18), 18 * 18 * 4 * 2 + 2)


def test_a_detector_has_its_heads_and_totals_past_nms(tmp_path):
    model = functional(
        image(12, 12, 1),
        conv("fine", "image"),
        conv("coarse", "fine", strides=[2, 2]),
        *(layer("Reshape", f"{level}_anchors", level, target_shape=[-1, 4]) for level in ("fine", "coarse")),
        layer("Concatenate", "anchors", "fine_anchors coarse_anchors", axis=1),
        layer("TFOpLambda", "kept", "anchors", function="image.combined_non_max_suppression"),
        layer("TFOpLambda", "rounded", "kept", function="math.round"),
        version=2,
    )
    analysis = rfreport.analyze(saved(tmp_path, model))
    assert list(analysis.summary["jump_h"]) == [1, 2]
    assert analysis.trace.macs == 100 * 36 + 16 * 144
    assert rows(tmp_path / "model.json")["anchors"]["out"] == (1, 116)
