"""PyTorch modules, and ONNX files as real exporters and quantisers write them, against the frameworks themselves."""

import copy
import sys

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional

import rfreport
from tests.frameworks.torch_oracle import compare

pytestmark = pytest.mark.filterwarnings("ignore")


class Segmenter(nn.Module):
    """Its head is listed first, and it takes three sizes from other layers."""

    def __init__(self):
        super().__init__()
        self.head = nn.Conv2d(24, 2, 1)
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.SiLU())
        self.deep = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(8, 8, 3, padding=2, dilation=2), nn.GroupNorm(2, 8))
        self.pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1))
        self.smooth = nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect")

    def forward(self, x):
        fine = self.stem(x)
        others = [functional.interpolate(it(fine), fine.shape[2:], mode="bilinear") for it in (self.deep, self.pooled)]
        return self.smooth(functional.interpolate(self.head(torch.cat([fine, *others], 1)), x.shape[2:]))


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class NonLocal(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = nn.Conv2d(4, 2, 1), nn.Conv2d(4, 2, 1), nn.Conv2d(4, 4, 1)
        self.gamma = nn.Parameter(torch.ones(1))

    def forward(self, x):
        scores = torch.bmm(self.query(x).flatten(2).transpose(1, 2), self.key(x).flatten(2)).softmax(-1)
        return x + self.gamma * torch.bmm(self.value(x).flatten(2), scores.transpose(1, 2)).view_as(x)


class Cropper(nn.Module):
    """`center_crop` cannot be traced."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 5), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3))
        self.head = nn.Conv2d(7, 2, 3)

    def forward(self, x):
        y = self.body(x)
        return self.head(torch.cat([torchvision.transforms.functional.center_crop(x, list(y.shape[2:])), y], 1))


def twice():
    conv = nn.Conv2d(4, 4, 3)
    return nn.Sequential(nn.Conv2d(1, 4, 1), conv, nn.PReLU(4), conv, nn.InstanceNorm2d(4), nn.Conv2d(4, 4, 1))


MODULES = {
    "segmenter": (Segmenter, (37, 50)),
    "signal": (lambda: nn.Sequential(nn.Conv1d(2, 4, 5, 2), nn.MaxPool1d(3), nn.ConvTranspose1d(4, 1, 4, 2)), (90,)),
    "volume": (lambda: nn.Sequential(nn.Conv3d(1, 2, 3), nn.AvgPool3d((1, 2, 2)), nn.Conv3d(2, 2, 2)), (6, 12, 14)),
    "bins": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d((5, None)), nn.Conv2d(4, 4, 2)), (19, 9)),
    "shuffles": (
        lambda: nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(12, 8, 3), nn.PixelShuffle(2), nn.Conv2d(2, 2, 2)),
        (16, 20),
    ),
    "circular": (lambda: nn.Sequential(nn.Conv2d(3, 4, 5, padding=2, padding_mode="circular")), (9, 11)),
    "same": (lambda: nn.Sequential(nn.Conv2d(3, 4, 4, padding="same"), nn.Conv2d(4, 4, 3, padding="valid")), (9, 11)),
    "non-local": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), NonLocal(), nn.Conv2d(4, 4, 3)), (12, 14)),
    "untraceable": (Cropper, (16, 18)),
    "response norm": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.LocalResponseNorm(3), nn.Conv2d(4, 4, 3)), (8, 9)),
    "shared": (twice, (12, 12)),
}


@pytest.mark.parametrize("name", MODULES)
def test_modules_agree_with_pytorch(name):
    build, size = MODULES[name]
    module = build()
    analysis = rfreport.analyze(module, size)
    assert analysis.layers["params"].sum() == sum(parameter.numel() for parameter in module.parameters())
    assert analysis.trace.macs is not None
    faults, sizes, _ = compare(module, analysis)
    assert faults == []
    assert sizes


def test_the_module_is_left_as_it_was(capfd):
    module = Segmenter().double().train()
    module.deep.eval()
    module.head.register_forward_hook(lambda *_: print("noise"))
    before, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    rfreport.analyze(module, 32)
    assert all(
        torch.equal(before[name], it) and it.dtype == before[name].dtype for name, it in module.state_dict().items()
    )
    assert (module.training, module.deep.training, module.head.weight.requires_grad) == (True, False, True)
    assert (len(module.head._forward_hooks), len(module.head._forward_pre_hooks)) == (1, 0)
    assert torch.equal(random_state, torch.get_rng_state())
    assert capfd.readouterr() == ("", "")


def test_wrapped_normalised_and_weightless_modules():
    with torch.device("meta"):
        weightless = nn.Sequential(nn.Conv2d(3, 4, 3))
    normalised = [norm(nn.Conv2d(3, 4, 3)) for norm in (nn.utils.weight_norm, nn.utils.parametrizations.weight_norm)]
    for module, params in ((weightless, 112), (nn.DataParallel(weightless), 112), *((it, 116) for it in normalised)):
        layers = rfreport.analyze(nn.Sequential(module) if params == 116 else module, 8).layers
        assert layers[["layer", "params", "macs"]].to_numpy().tolist() == [["0", params, 108 * 36]]


def test_resnet50_keeps_its_total_under_an_override():
    override = {"layer4.0.conv2": {"stride": 1}, "layer4.0.downsample.0": {"stride": 1}}
    assert rfreport.analyze("torchvision:resnet50").layers["params"].sum() == 25_557_032
    trace = rfreport.analyze({"model": "torchvision:resnet50", "override": override}).trace
    assert (trace.params, trace.macs) == (25_557_032, 6_208_618_496)


def test_an_override_of_a_stride_reaches_the_decoder():
    override = {"backbone.0.0": {"stride": 1}}
    analysis = rfreport.analyze({"model": "torchvision:lraspp_mobilenet_v3_large", "override": override}, 128)
    module = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    module.backbone["0"][0].stride = (1, 1)
    assert compare(module, analysis)[0] == []
    assert analysis.trace.layers[-1].size == (128, 128)


def test_an_op_that_onnx_lacks_is_unknown():
    class Spectral(nn.Conv2d):
        def forward(self, x):
            return torch.fft.irfft2(torch.fft.rfft2(super().forward(x)))

    analysis = rfreport.analyze(nn.Sequential(Spectral(3, 4, 3), nn.Conv2d(4, 4, 3)), 10)
    assert (analysis.field("0"), analysis.trace.macs) == ((3, 3), None)
    assert "unknown-layer" in set(analysis.findings["code"])


@pytest.mark.parametrize(
    ("source", "size", "cause"),
    [
        ("torchvision:resnet5", None, "did you mean `resnet50`"),
        ("timm:hf-hub:someone/model", None, "timm has no model"),
        (nn.Conv2d(3, 4, 3), None, "size is not given"),
        (nn.Conv2d(3, 4, 9), 4, "cannot run .* 1x3x4x4"),
        (nn.LazyConv2d(4, 3), 8, "lazy"),
        (nn.Linear(3, 4), 8, "no layer that shows"),
        (torch.zeros(3), 8, "cannot analyse a `Tensor`"),
    ],
)
def test_errors_name_their_cause(source, size, cause, capfd):
    with pytest.raises(rfreport.InputError, match=cause):
        rfreport.analyze(source, size)
    assert capfd.readouterr().out == ""


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(rfreport.InputError, match="pip install timm"):
        rfreport.analyze("timm:resnet18")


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


def test_a_module_of_poolings_alone():
    module = torch.nn.Sequential(torch.nn.AvgPool2d(3, 2, 1), torch.nn.MaxPool2d(2))
    last = rfreport.analyze(module, size=20).layers.iloc[-1]
    assert (last["out_h"], last["out_w"]) == module(torch.zeros(1, 1, 20, 20)).shape[2:]
    assert last.isna()["channels"]
