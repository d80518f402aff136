"""ONNX files as real exporters and quantisers write them, against the frameworks themselves."""

import copy

import numpy as np
import pytest
import torch
import torchvision
from torch import nn

import rfreport
from tests.frameworks.pytorch.models import MODULES, Residual, Segmenter
from tests.frameworks.torch_oracle import compare

pytestmark = pytest.mark.filterwarnings("ignore")


def exported(module, path, size, dynamo, open_axes=False):
    options = {}
    if open_axes and dynamo:
        options["dynamic_shapes"] = (dict.fromkeys((2, 3), torch.export.Dim.AUTO),)
    elif open_axes:
        options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n", 2: "h", 3: "w"}}}
    torch.onnx.export(module.eval(), (torch.zeros(1, 3, *size),), path, dynamo=dynamo, verbose=False, **options)
    return path


def geometry_faults(module, analysis):
    """An export folds BatchNorm, so its parameters are not the module's."""
    faults, sizes, _ = compare(copy.deepcopy(module), analysis)
    assert sizes == sum(isinstance(part, nn.Conv2d) for part in module.modules())
    return [fault for fault in faults if "params" not in fault]


@pytest.mark.parametrize("dynamo", [False, True])
def test_exports_with_open_axes_hold_at_any_size(dynamo, tmp_path):
    module = Segmenter()
    path = exported(module, tmp_path / "net.onnx", (32, 48), dynamo, open_axes=True)
    for size in ((32, 48), (45, 27)):
        analysis = rfreport.analyze(path, size)
        assert geometry_faults(module, analysis) == []
        assert analysis.trace.network.single_size is None


@pytest.mark.parametrize("dynamo", [False, True])
def test_exports_at_a_fixed_size_refuse_another(dynamo, tmp_path):
    module = Segmenter()
    path = exported(module, tmp_path / "net.onnx", (32, 48), dynamo)
    assert geometry_faults(module, rfreport.analyze(path)) == []
    with pytest.raises(rfreport.InputError, match="exported at 32x48"):
        rfreport.analyze(path, 64)


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ["bins", "shuffles", "circular", "same", "non-local"])
def test_exports_of_other_layers(name, dynamo, tmp_path):
    module, size = MODULES[name][0](), (12, 14)
    analysis = rfreport.analyze(exported(module, tmp_path / "net.onnx", size, dynamo))
    assert geometry_faults(module, analysis) == []


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantised_files_have_the_figures_of_the_float_one(form, tmp_path):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        def get_next(self):
            return next(samples, None)

    gate = torchvision.ops.SqueezeExcitation(8, 2)
    body = Residual(nn.Conv2d(8, 8, 3, padding=1), nn.LeakyReLU(), gate)
    module = nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.ReLU(), body, nn.AvgPool2d(2), nn.Flatten(), nn.Linear(8 * 9, 5))
    path, small = exported(module, tmp_path / "float.onnx", (14, 14), dynamo=False), tmp_path / "small.onnx"
    samples = iter([{"input.1": np.random.default_rng(0).random((1, 3, 14, 14), "f")}])
    if form == "dynamic":
        quantization.quantize_dynamic(path, small)
    else:
        quantization.quantize_static(path, small, Samples(), quantization.QuantFormat[form], per_channel=True)
    plain, quantised = (rfreport.analyze(it).layers.query("macs > 0") for it in (path, small))
    columns = ["layer", "type", "out_h", "rf_h", "start_h", "global_context", "params", "macs"]
    assert quantised[columns].to_dict("list") == plain[columns].to_dict("list")
    assert rfreport.analyze(small).trace.params == sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("size", [(32, 40), (None, None)])
def test_tensorflows_converter_gives_the_figures_of_the_keras_file(size, tmp_path):
    tf2onnx = pytest.importorskip("tf2onnx")
    import keras
    import tensorflow as tf
    from keras import layers

    x = image = keras.Input((*size, 3))
    skip = layers.Conv2D(8, 3, 2, "same", activation="relu")(x)
    x = layers.DepthwiseConv2D(3, padding="same")(layers.MaxPool2D(3, 2, "same")(skip))
    x = layers.Conv2D(8, 3, padding="same", dilation_rate=2)(x)
    x = x * layers.Reshape((1, 1, 8))(layers.Dense(8, activation="sigmoid")(layers.GlobalAvgPool2D()(x)))
    x = layers.Concatenate()([layers.UpSampling2D()(x), layers.UpSampling2D(interpolation="bilinear")(x), skip])
    x = layers.Conv2DTranspose(4, 3, 2, "same")(layers.LayerNormalization()(x))
    model = keras.Model(image, layers.Conv2D(2, 3)(layers.Cropping2D(((1, 2), 1))(layers.ZeroPadding2D(2)(x))))
    draw = np.random.default_rng(0)
    model.set_weights([draw.random(weight.shape) for weight in model.get_weights()])
    model.save(tmp_path / "net.keras")
    signature = [tf.TensorSpec((None, *size, 3))]
    function = tf.function(lambda x: model(x), input_signature=signature)
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=str(tmp_path / "net.onnx"))
    ours, theirs = (rfreport.analyze(tmp_path / name, (32, 40)) for name in ("net.onnx", "net.keras"))
    assert ours.trace.layers[-1].size == model(np.zeros((1, 32, 40, 3))).shape[1:3]
    assert ours.trace.params == model.count_params()
    columns = ["out_h", "out_w", "jump_h", "rf_h", "rf_w", "macs"]
    assert ours.summary[columns].to_dict() == theirs.summary[columns].to_dict()
