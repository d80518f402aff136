"""torchvision's and timm's models, by name."""

import pytest

import rfreport
from tests.frameworks.torch_oracle import compare

torchvision = pytest.importorskip("torchvision")
pytestmark = pytest.mark.filterwarnings("ignore")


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


def test_a_transformer_has_the_macs_that_pytorch_counts():
    pytest.importorskip("timm")
    assert rfreport.analyze("timm:vit_tiny_patch16_224").trace.macs == 1_253_683_200


@pytest.mark.parametrize(
    ("source", "cause"),
    [("torchvision:resnet5", "did you mean `resnet50`"), ("timm:hf-hub:someone/model", "timm has no model")],
)
def test_a_name_that_the_library_lacks(source, cause):
    pytest.importorskip(source.partition(":")[0])
    with pytest.raises(rfreport.InputError, match=cause):
        rfreport.analyze(source)
