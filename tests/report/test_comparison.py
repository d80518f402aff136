"""A comparison's PDF, and the plot that it shares with the index."""

import json
import re

import pytest

from rfreport.comparison import Lineup
from rfreport.report.cost_plot import Dot, cost_plot
from rfreport.report.index import entry as index_entry
from rfreport.writers.documents import Style, comparison_document, index_document
from tests.report.cases import conv, network, study
from tests.report.test_pdf import assert_tidy, pages, tightest  # noqa: F401

BACKBONES = ["resnet50", "vgg16", "mobilenet_v2", "efficientnet_b0", "swin_t"]
MIXED = [*BACKBONES, "wavenet", "encodec", "unet3d", "unet", "alexnet", "yolov8n", "two_3x3"]


@pytest.mark.parametrize(("names", "length"), [(BACKBONES[:2], 1), (BACKBONES, 2), (MIXED, 2)])
def test_every_network_is_in_every_part(names, length, tightest):  # noqa: F811
    comparison = Lineup(names)
    document = comparison_document(comparison, "pdf", tightest)
    assert_tidy(document)
    assert len(pages(document)) == length
    text = " ".join(pages(document))
    for name in set(names) - {"alexnet"}:  # which does not fit at 224
        assert f"{name}:" in text  # its curve
        assert len(re.findall(rf"\b{name}\b", text)) >= 5  # with the overview, the plot, the strides and the findings


@pytest.mark.parametrize(("count", "depths"), [(2, 10), (8, 3), (12, 3), (12, 10)])
def test_long_names_many_jumps_and_failures_keep_to_two_pages(count, depths, write, tightest):  # noqa: F811
    paths = []
    for index in range(count):
        layers = [conv(f"c{depth}", 4, stride=2 + index * (depth == 0), dilation=2) for depth in range(depths)]
        layers += [conv("last", 9999, pad=0)] * (index < 2)
        config = network(layers, [f"{14000 + index}x16000"], input={"batch": 1 + index})
        paths.append(str(write(f"segmentation_backbone_with_a_long_name_{index}.yaml", json.dumps(config))))
    document = comparison_document(Lineup(paths), "pdf", tightest)
    assert_tidy(document)
    assert len(pages(document)) <= 2


def labels(plot):
    return {label.text for label in plot.drawn()[0].labels}


def test_twelve_networks_on_one_spot_are_all_named_or_counted():
    names = [f"resnet50_variant_{index}" for index in range(12)]
    dots = [(name, [Dot("224x224", 4 * 10**9 + index, 427, False)]) for index, name in enumerate(names)]
    assert set(names) <= labels(cost_plot(dots, 180))
    low = cost_plot(dots, 100)
    assert f"{len(set(names) - labels(low))} names found no room" in low.drawn()[1]


def test_the_plot_takes_the_usual_size_and_marks_any_other():
    small, large = Dot("32x32", 10, 5, False), Dot("64x64", 40, 5, False)
    plot = cost_plot([("a", [large, small]), ("b", [small]), ("c", [small]), ("d", [large]), ("e", [])], 200)
    assert {"a", "b", "c", "d at 64x64"} <= labels(plot)
    assert "Left out: 1 network" in plot.drawn()[1]


def test_the_largest_field_is_unknown_if_one_heads_is(write, cli):
    layers = [conv("small", 3), {"name": "odd", "type": "opaque", "from": "input"}, conv("large", 9)]
    config = {"input": {"channels": 1, "sizes": [64]}, "layers": layers, "outputs": ["small", "large"]}
    path = write("net.yaml", json.dumps(config))
    overview = cli("compare", path, "vgg16", "--size", 64).stdout.splitlines()[1].split()
    assert overview[:5] == ["net", "64x64", "64", "–", "–"]
    assert Dot.of(study(config).analyses[0].trace).field is None


def test_a_crowd_names_only_its_front():
    crowd = [(f"net{index}", [Dot("8x8", 100 + index, 500 - index % 400, False)]) for index in range(1000)]
    assert {text for text in labels(cost_plot(crowd, 200)) if text.startswith("net")} == {"net0"}


def test_the_index_has_the_plot_from_two_networks_on():
    entries = [index_entry(study(name)) for name in ("two_3x3", "one_5x5")]
    assert "Field against cost" in pages(index_document(entries, {}, "pdf", Style(), None))[0]
    assert b"Field against cost" in index_document(entries, {}, "html", Style(), None)
    assert b"Field against cost" not in index_document(entries[:1], {}, "html", Style(), None)
