"""What Keras and Caffe files have in common. Expected figures are worked out by hand, or by numpy."""

import numpy as np
import pytest

import rfreport
from tests.readers.helpers import (
    caffe_conv,
    caffe_layer,
    conv,
    functional,
    image,
    layer,
    rows,
    saved,
    sequential,
    unknown,
)


def op(kind, name, *calls, **config):
    return layer(kind, name, *calls, module="keras.src.ops.numpy", **config)


def sliced(name, source, *bounds):
    keys = [{"class_name": "__slice__", "config": dict(zip(("start", "stop", "step"), it))} for it in bounds]
    return op("GetItem", name, (source, keys))


ALL = (None, None, None)


def hinted(folder):
    """The smaller input comes first."""
    layers = conv("coarse", "hint", padding="same"), layer("UpSampling2D", "up", "coarse", size=4)
    inputs = image(6, 8, 1, name="hint"), image(24, 32, 4, name="photo")
    return saved(folder, functional(*inputs, *layers, layer("Add", "sum", "up photo")))


def hinted_prototxt(folder):
    inputs = 'input: "hint" input_shape { dim: [1, 1, 6, 8] } input: "photo" input_shape { dim: [1, 4, 24, 32] }\n'
    up = caffe_layer("up", "Upsample", "coarse", "upsample_param { scale: 4 }")
    text = (
        inputs + caffe_conv("coarse", "hint", "kernel_size: 3 pad: 1") + up + caffe_layer("sum", "Eltwise", "up photo")
    )
    (folder / "net.prototxt").write_text(text)
    return folder / "net.prototxt"


@pytest.mark.parametrize("make", [hinted, hinted_prototxt])
def test_an_unclear_image_is_refused_until_it_is_named(tmp_path, write, make):
    path = make(tmp_path)
    with pytest.raises(rfreport.InputError, match=r"`hint` and `photo`.*--input"):
        rfreport.analyze(path)
    config = write("named.yaml", f"model: {path.name}\ninput: {{name: photo}}")
    assert (rows(config)["sum"]["out"], rows(config)["sum"]["rf"]) == ((24, 32), (12, 12))
    assert rows(config, 40)["coarse"]["out"] == (10, 10)


def test_a_label_that_is_larger_than_the_image_is_no_rival(write):
    inputs = 'input: "data" input_shape { dim: [1, 1, 6, 6] } input: "label" input_shape { dim: [1, 4, 12, 12] }\n'
    up = caffe_conv("up", "data", "kernel_size: 2 stride: 2", kind="Deconvolution")
    path = write("net.prototxt", inputs + up + caffe_layer("loss", "EuclideanLoss", "up label"))
    assert rows(path)["up"]["out"] == (12, 12)


def test_outputs_keep_the_keys_of_a_dict(tmp_path):
    model = functional(image(9, 9, 1), conv("a", "image"), conv("b", "a"))
    model["config"]["output_layers"] = {"scores": ["a", 0, 0], "boxes": ["b", 0, 0]}
    summary = rfreport.analyze(saved(tmp_path, model)).summary
    assert dict(zip(summary["output"], summary["rf_h"])) == {"scores": 3, "boxes": 5}


def test_outputs_keep_the_names_of_their_tops(write):
    text = 'input: "data" input_shape { dim: [1, 1, 9, 9] }\n' + caffe_conv("c", "data").replace(
        'top: "c"', 'top: "maps"'
    )
    analysis = rfreport.analyze(write("net.prototxt", text + caffe_layer("relu", "ReLU", "maps", tops="maps")))
    assert analysis.summary[["output", "layer"]].to_numpy().tolist() == [["maps", "relu"]]
    assert analysis.locate("maps", (0, 0), on="data").box == ((0, 2), (0, 2))


def test_two_images_stacked_along_the_batch(write):
    text = "".join(f'input: "{name}" input_shape {{ dim: [1, 2, 9, 9] }}\n' for name in ("left", "right"))
    text += caffe_layer("both", "Concat", "left right", "concat_param { axis: 0 }") + caffe_conv("c", "both")
    text += caffe_layer("apart", "Slice", "c", "slice_param { axis: 0 }", "a b")
    text += caffe_conv("more", "b", "kernel_size: 3 pad: 1") + caffe_layer("sum", "Eltwise", "a more")
    analysis = rfreport.analyze(write("net.prototxt", text))
    assert (analysis.trace.params, analysis.trace.macs) == (76 + 148, (2 * 72 + 144) * 49)
    assert [analysis.locate("sum", (3, 3), on=name).pixels for name in ("left", "right")] == [9, 25]


def test_a_step_is_a_subsample(tmp_path):
    path = saved(tmp_path, functional(image(12, 13, 2), sliced("x", "image", ALL, (1, None, 3), (None, -2, 2))))
    taken = np.indices((12, 13))[:, 1::3, :-2:2]
    assert {name: row["type"] for name, row in rows(path).items()} == {"x.crop": "crop", "x": "subsample"}
    assert rows(path)["x"]["out"] == taken.shape[1:]
    assert rfreport.analyze(path).locate("x", (2, 4)).box == tuple((index, index) for index in taken[:, 2, 4])


def test_a_pixel_shuffle_that_is_spelled_out(tmp_path):
    steps = [
        layer("Reshape", "cells", target_shape=[5, 6, 2, 2, 1]),
        layer("Permute", "turned", dims=[1, 3, 2, 4, 5]),
        layer("Reshape", "x", target_shape=[10, 12, 1]),
    ]
    path = saved(tmp_path, sequential(image(5, 6, 4), *steps))
    positions = np.indices((5, 6, 4))[:2].reshape(2, 5, 6, 2, 2).transpose(0, 1, 3, 2, 4).reshape(2, 10, 12)
    assert rfreport.analyze(path).locate("x", (7, 4)).box == tuple((index, index) for index in positions[:, 7, 4])


def test_a_fixed_crop_in_a_model_for_any_size_is_read_at_each(tmp_path):
    path = saved(tmp_path, sequential(image(None, None, 1), layer("CenterCrop", "x", height=4, width=4)))
    assert [rfreport.analyze(path, size).locate("x", (0, 0)).box[0] for size in (8, 12)] == [(2, 2), (4, 4)]


def test_bounds_that_take_all_of_one_row_are_fixed_for_that_size(tmp_path):
    path = saved(tmp_path, functional(image(1, 8, 2), sliced("x", "image", ALL, (None, 2, None))))
    assert rows(path)["x"]["out"] == (1, 8)
    assert "fixed for an input of 1x8" in unknown(path, 8)["x"]


def test_a_slice_of_the_channels_follows_an_override(tmp_path, write):
    saved(tmp_path, functional(image(8, 8, 1), conv("c", "image"), sliced("x", "c", ALL, ALL, ALL, (2, None, None))))
    assert rows(write("wide.yaml", "model: model.json\noverride: {c: {channels: 10}}"))["x"]["channels"] == 8


def test_attention_counts_both_its_products(tmp_path):
    attention = layer("MultiHeadAttention", "x", "image image", num_heads=2, key_dim=4, value_dim=3)
    path = saved(tmp_path, functional(image(None, None, 6), attention))
    assert [rows(path, side)["x.attention"]["macs"] for side in (3, 5)] == [2 * n**2 * (4 + 3) for n in (9, 25)]
