"""Training figures were measured with PyTorch's saved-tensor hooks, or follow by hand from what those show."""

import csv
import json

import pytest

import rfreport
from tests.helpers import column, network
from tests.readers.onnx.graphs import Net

MAP = 10 * 10 * 4  # the bytes of one channel


def conv(channels, **keys):
    return {"type": "conv", "kernel": 1, "channels": channels, **keys}


def figures(analysis):
    return tuple(column(analysis.summary, name)[0] for name in ("memory_inference", "memory_training"))


def memory(*layers, **settings):
    return figures(network(*layers, size=10, **{"channels": 1} | settings))


@pytest.mark.parametrize(
    ("name", "measured"), [("resnet50", 172_031_488), ("vgg16", 146_710_528), ("efficientnet_b0", 176_556_168)]
)
def test_shipped_networks_keep_what_torchvisions_do(name, measured):
    analysis = rfreport.analyze({"extends": name, "input": {"batch": 2}}, size=224)
    assert figures(analysis)[1] == pytest.approx(measured, rel=0.003)


def test_a_skip_stays_alive_until_it_is_read():
    layers = conv(4, name="skip"), conv(8), conv(8), conv(4, name="back"), {"type": "add", "from": ["skip", "back"]}
    assert memory(*layers) == ((4 + 8 + 8) * MAP, (1 + 4 + 8 + 8) * MAP)


def test_an_output_stays_alive_to_the_end():
    assert memory(conv(16), conv(2, **{"from": "input"}), conv(8))[0] == (16 + 2 + 8) * MAP


def test_a_tensor_that_two_layers_keep_counts_once():
    assert memory(conv(4), {"type": "relu", "name": "a"}, conv(1), conv(1, **{"from": "a"}))[1] == (1 + 4) * MAP


@pytest.mark.parametrize("activation", ["relu", "silu", "softsign"])
@pytest.mark.parametrize("norm", ["batchnorm", "instancenorm", "layernorm"])
def test_keys_count_as_layers_do(norm, activation):
    apart = memory(conv(8), {"type": norm}, {"type": activation}, conv(2))
    assert memory(conv(8, norm=norm, activation=activation), conv(2)) == apart
    assert apart[0] == 16 * MAP


def test_a_view_costs_nothing_but_holds_all_of_its_tensor():
    views = {"type": "split", "channels": 1}, {"type": "identity"}, {"type": "flatten"}
    assert memory(conv(8), *views, {"type": "dense", "channels": 200}) == ((8 + 2) * MAP, (1 + 8) * MAP)


def test_indices_have_eight_bytes_in_any_dtype():
    layers = conv(4), {"type": "maxpool", "kernel": 2}
    assert memory(*layers, batch=3, dtype="float16") == (3 * 2 * 500, 3 * (2 * 500 + 8 * 100))


@pytest.mark.parametrize(
    ("layer", "channels"),
    [
        ({"type": "dropout"}, 8),
        ({"type": "dropout", "rate": 0}, 4),
        ({"type": "leaky_relu"}, 8),
        ({"type": "LeakyReLU", "inplace": True}, 4),
        ({"type": "silu", "inplace": True}, 8),
    ],
)
def test_masks_and_activations_in_place(layer, channels):
    assert memory(conv(4), layer, conv(1))[1] == (1 + channels) * MAP


@pytest.mark.parametrize(
    "layer",
    [{"type": "activation"}, {"type": "pointwise"}, {"type": "attention"}, {"type": "recurrent", "channels": 4}],
)
def test_what_is_not_stated_is_unknown(layer):
    assert memory(conv(4), layer) == (8 * MAP, None)


def test_nothing_is_kept_before_the_first_weights():
    assert memory({"type": "activation"}, {"type": "maxpool", "kernel": 2}, conv(4))[1] == MAP // 4


def test_no_figure_without_channels_or_a_size():
    assert memory(conv(4), channels=None) == memory(conv(4, kernel=11)) == (None, None)


def test_an_export_from_pytorch(tmp_path):
    net = Net(1, 1, 10, 10, producer="pytorch")
    x = net.Conv(net.x, net.weight(4, 1, 1, 1), net.weight(4, name="onnx::Conv_12"))
    net.Conv(net.LeakyRelu(x, name="leaky"), net.weight(1, 4, 1, 1))
    model = {"model": str(net.save(tmp_path))}
    assert figures(rfreport.analyze(model))[1] is None
    in_place = rfreport.analyze(model | {"override": {"leaky": {"inplace": True}}})
    assert figures(in_place)[1] == (1 + 4 + 4) * MAP + 2 * 4 * 4  # with the folded norm's input and statistics


@pytest.mark.parametrize(
    ("producer", "name", "is_known"),
    [("tf2onnx", "stem", False), ("pytorch", "node_conv2d", False), ("pytorch", "/stem/Conv", True)],
)
def test_a_bias_that_may_be_a_folded_norm(tmp_path, producer, name, is_known):
    net = Net(1, 1, 10, 10, producer=producer)
    x = net.Conv(net.x, net.weight(4, 1, 1, 1, name="stem.weight"), net.weight(4, name="stem.bias"), name=name)
    net.Conv(net.Relu(x), net.weight(1, 4, 1, 1))
    model = {"model": str(net.save(tmp_path))}
    assert figures(rfreport.analyze(model)) == (8 * MAP, (1 + 4) * MAP if is_known else None)
    for norm, expected in (("none", (1 + 4) * MAP), ("batchnorm", (1 + 4 + 4) * MAP + 2 * 4 * 4)):
        assert figures(rfreport.analyze(model | {"override": {"stem": {"norm": norm}}}))[1] == expected


def test_a_file_that_still_has_its_norms_hides_none(tmp_path):
    net = Net(1, 1, 10, 10, producer="tf2onnx")
    x = net.BatchNormalization(net.Conv(net.x, net.weight(4, 1, 1, 1)), *(net.weight(4) for _ in range(4)))
    net.Conv(net.Relu(x), net.weight(1, 4, 1, 1), net.weight(1))
    assert figures(rfreport.analyze(net.save(tmp_path)))[1] == (1 + 4 + 4) * MAP + 2 * 4 * 4


@pytest.mark.parametrize(
    ("limit", "holds"),
    [
        ("1M", False),
        ("1MB", False),
        ("1MiB", True),
        ("1023 KiB", False),
        ("1.1M", True),
        ("24G", True),
        ("1.3GiB", True),
    ],
)
def test_expect_takes_amounts_of_memory(config, cli, limit, holds):
    settings = {"input": {"channels": 4, "sizes": [256]}, "expect": [{"memory_training": {"max": limit}}]}
    result = cli("check", config("net", [conv(1)], **settings))
    assert result.exit_code == (0 if holds else 1)
    assert holds or "1,048,576" in result.output


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"layer": "a", "memory_inference": 1}, "without `layer`"),
        ({"memory_inference": "512B"}, "bytes or billions"),
        ({"macs": "4GB"}, "no figure of memory"),
    ],
)
def test_expectations_that_make_no_sense(config, cli, entry, words):
    assert words in cli("check", config("net", [conv(1, name="a")], expect=[entry])).output


def test_an_unknown_figure_meets_no_expectation(config, cli):
    path = config("net", [conv(1), {"type": "pointwise", "name": "odd"}], expect=[{"memory_training": {"max": "1T"}}])
    result = cli("check", path)
    assert result.exit_code == 1
    assert "pointwise layer odd" in " ".join(result.output.split())


def test_growth_and_the_diff(config, cli, diff):
    old = config("old", [conv(1)])
    new = config("new", extends="old.yaml", input={"batch": 2}, expect=[{"memory_training": {"max_growth": "99%"}}])
    assert "from 12,288 to 24,576" in " ".join(cli("check", new).output.split())
    assert diff(old, new)["totals"][0]["memory_training"] == {"before": 12_288, "after": 24_576}
    for form in ("table", "markdown", "html"):
        assert "12.3 kB → 24.6 kB (+100.0%)" in cli("diff", old, new, *["--format", form] * (form != "table")).stdout


def test_stored_reports_are_compared_only_if_they_have_the_columns(config, cli, diff, tmp_path):
    out = tmp_path / "out"
    cli("build", config("net", [conv(1)]), "-o", out, "--format", "csv")
    new = config("net", [conv(1)], input={"channels": 3, "sizes": [32], "dtype": "float16"})
    assert diff(out / "net", new)["totals"][0]["memory_inference"] == {"before": 16_384, "after": 8_192}
    rows = [row[:-2] for row in csv.reader((out / "summary.csv").read_text().splitlines())]
    (out / "summary.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    assert not diff(out / "net", new)["changed"]


@pytest.mark.parametrize("size", [(8, 8), (8, 16), (12, 16)])
@pytest.mark.parametrize("use", ["inference", "training"])
def test_the_largest_size_is_that_of_brute_force(config, cli, size, use):
    layers = [conv(4, name="skip"), conv(8, stride=4), {"type": "upsample", "scale": 4, "name": "up"}]
    layers += [{"type": "concat", "from": ["skip", "up"]}, conv(1)]
    path = config("net", layers, input={"channels": 1, "sizes": ["x".join(map(str, size))], "batch": 2})
    options = ["--max-memory", "1M", "--format", "json", *["--training"] * (use == "training")]
    (found,) = json.loads(cli("sizes", path, *options).stdout)
    fitting = []
    for width in range(size[1], 200):
        if width * size[0] % size[1] == 0:
            summary = rfreport.analyze(path, size=(width * size[0] // size[1], width)).summary
            if (column(summary, f"memory_{use}")[0] or 10**7) <= 10**6:
                fitting.append(summary["input"][0])
    assert found["input"] == fitting[-1]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["vgg16", "--max-memory", "1k"], 1, "No size"),
        (["vgg16", "--max-memory", "plenty"], 2, "such as 24G"),
        (["vgg16", "--training"], 2, "goes with --max-memory"),
        (["swin_t", "--max-memory", "1G", "--training"], 2, "attention layer"),
    ],
)
def test_where_there_is_no_largest_size(cli, arguments, status, words):
    result = cli("sizes", *arguments)
    assert (result.exit_code, words in result.output) == (status, True)
