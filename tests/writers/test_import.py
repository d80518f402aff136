import pytest
import yaml
from msgspec.structs import replace

import rfreport
from rfreport.readers import keras
from rfreport.writers import config as writer
from tests.readers.helpers import (
    caffe_conv,
    caffe_input,
    caffe_layer,
    conv,
    functional,
    image,
    layer,
    rows,
    saved,
    sequential,
)

FIGURES = ("out", "rf", "start_w", "jump_w", "channels", "macs")


@pytest.fixture
def imported(cli, tmp_path):
    def run(model, *options):
        result = cli("import", model, "-o", tmp_path / "new" / "net.yaml", *options)
        assert result.exit_code == 0, result.output
        return tmp_path / "new" / "net.yaml"

    return run


@pytest.fixture
def residual(tmp_path):
    model = functional(
        image(16, 20, 4),
        layer("Rescaling", "rescaling", "image"),
        conv("a", "rescaling", padding="same", use_bias=False),
        layer("BatchNormalization", "bn", "a"),
        layer("ReLU", "relu", "bn"),
        conv("b", "relu", padding="same", kernel_size=[1, 3]),
        layer("Add", "add", "b rescaling"),
        layer("ReLU", "end", "add"),
    )
    return saved(tmp_path, model)


def test_one_line_a_layer_and_from_only_where_needed(imported, residual):
    assert imported(residual).read_text().splitlines() == [
        "title: model",
        "framework: tensorflow",
        "input: {channels: 4, sizes: [16x20]}",
        "layers:",
        "  - {name: a, type: conv, kernel: 3, pad: same, channels: 4, bias: false}",
        "  - {name: bn, type: batchnorm}",
        "  - {name: relu, type: relu}",
        "  - {name: b, type: conv, kernel: [1, 3], pad: same, channels: 4}",
        "  - {name: add, type: add, from: [b, input], activation: relu}",
    ]


def test_a_folded_norm_moves_its_parameters_and_nothing_else(imported, residual):
    before, after = rows(residual), rows(imported(residual, "--fold-norms"))
    assert {name: row["params"] for name, row in after.items()} == {"a": 144 + 8, "b": 52, "add": 0}
    assert all(after[name][figure] == before[name][figure] for name in after for figure in FIGURES)


def test_caffes_two_layers_of_a_norm_become_one(imported, write):
    norm = caffe_layer("bn", "BatchNorm", "c") + caffe_layer("s", "Scale", "bn", "scale_param { bias_term: true }")
    model = write("a.prototxt", caffe_input(1, 3, 9, 9) + caffe_conv("c", "data") + norm)
    assert {name: row["params"] for name, row in rows(imported(model)).items()} == {"c": 112, "bn": 8}
    assert {name: row["params"] for name, row in rows(imported(model, "--fold-norms", "--force")).items()} == {"c": 120}


def test_nothing_is_folded_into_a_layer_that_others_read_or_share(imported, tmp_path):
    model = functional(
        image(12, 12, 4),
        conv("tapped", "image"),
        layer("ReLU", "relu", "tapped"),
        conv("shared", "relu", "bn"),
        layer("BatchNormalization", "bn", "shared"),
        outputs="shared:1 tapped",
    )
    path = imported(saved(tmp_path, model), "--fold-norms")
    assert list(rows(path)) == ["tapped", "relu", "shared", "bn", "shared_2"]
    assert list(rfreport.analyze(path).trace.network.outputs) == ["shared_2", "tapped"]


def test_any_name_survives(imported, tmp_path):
    names = [
        "no",
        "1_1",
        "010",
        "1.10",
        "卷积1",
        "a: b",
        "#c",
        "[d]",
        "it's",
        "~",
        "$x",
        "f(",
        "*g",
        '"',
        "=1",
        "é\u00a0é",
    ]
    model = functional(image(9, 9, 1), *(conv(name, "image") for name in names), layer("Add", "add", "image"))
    model["config"]["layers"][-1]["inbound_nodes"] = [[[name, 0, 0, {}] for name in names]]
    model["config"]["name"] = "null"
    analysis = rfreport.analyze(imported(saved(tmp_path, model)))
    assert (list(analysis.trace.nodes["add"].layer.sources), analysis.design.title) == (names, "null")


@pytest.mark.parametrize(
    ("shape", "kind"), [((9000, 1), "Conv1D"), ((5, 5, 5, 1), "Conv3D"), ((9000, 9000, 1), "Conv2D")]
)
def test_the_number_of_axes_survives(imported, tmp_path, shape, kind):
    path = saved(tmp_path, sequential(image(*shape), layer(kind, "c", filters=1, kernel_size=3)))
    assert rows(imported(path))["c"]["out"] == tuple(length - 2 for length in shape[:-1])


@pytest.mark.parametrize("name", ["resnet50", "wavenet", "mobilenet_v2", "efficientnet_b0", "unet", "inception_v3"])
def test_shipped_networks_keep_their_names_and_figures(imported, name):
    def figures(table):
        return {name: [row[it] for it in (*FIGURES, "params")] for name, row in table.items() if "conv" in row["type"]}

    assert figures(rows(imported(name))) == figures(rows(name))


def test_repeats_become_a_block(imported, tmp_path):
    layers = [conv(f"s.{i}.{part}", dilation_rate=2 + i, filters=8 if i else 6) for i in range(3) for part in "ab"]
    written = yaml.safe_load(imported(saved(tmp_path, sequential(image(64, 64, 1), *layers))).read_text())
    use = {"with": {"channels": 8}, "first": {"channels": 6}, "each": {"dilation": [2, 3, 4]}}
    assert written["layers"] == [{"name": "s", "block": "block", "repeat": 3, **use}]


@pytest.mark.parametrize(
    "names",
    [
        "s.0.a s.0.b s.1.a s.1.b s",
        "s.0.a s.0.b s.1.a s.1.b s.1",
        "s.0.$a s.0.b s.1.$a s.1.b",
        "s.0.input s.0.b s.1.input s.1.b",
    ],
)
def test_no_block_where_a_name_would_change(imported, tmp_path, names):
    path = imported(saved(tmp_path, sequential(image(64, 64, 1), *map(conv, names.split()))))
    assert list(rows(path)) == names.split()


def test_what_yaml_cannot_express_is_refused_by_name_until_a_config_says_what_it_is(cli, imported, tmp_path, write):
    model = saved(tmp_path, sequential(image(9, 9, 1), layer("Lambda", "mine"), conv("c")))
    result = cli("import", model, "-o", tmp_path / "net.yaml")
    assert (result.exit_code, "`mine` (unknown)" in result.stderr, (tmp_path / "net.yaml").exists()) == (2, True, False)
    config = write("known.yaml", "model: model.json\noverride: {mine: {type: upsample, scale: 2}, c: {stride: 2}}")
    assert rows(imported(config))["c"]["out"] == (8, 8)


def test_parameters_that_no_layer_uses_stay_in_the_total(imported, residual, monkeypatch):
    model = keras.open_model(residual)
    spec = replace(model.spec(model.size), stated_params=1000)
    monkeypatch.setattr(keras, "open_model", lambda *_: replace(model, spec=lambda _: spec))
    trace = rfreport.analyze(imported(residual)).trace
    assert (trace.params, list(trace.network.outputs)) == (1000, ["add"])


def test_text_with_other_figures_is_never_written(cli, residual, tmp_path, monkeypatch):
    flow = writer._flow
    monkeypatch.setattr(writer, "_flow", lambda value: flow(value).replace("kernel: 3", "kernel: 5"))
    result = cli("import", residual, "-o", tmp_path / "net.yaml")
    assert (result.exit_code, "of `a`" in result.stderr, (tmp_path / "net.yaml").exists()) == (2, True, False)


def test_a_file_is_replaced_only_with_force(cli, residual, write):
    mine = write("net.yaml", "mine")
    assert (cli("import", residual, "-o", mine).exit_code, mine.read_text()) == (2, "mine")
    assert cli("import", residual, "-o", mine, "--force").exit_code == 0
    assert mine.read_text() == cli("import", residual).stdout


def test_places_that_cannot_hold_a_config(cli, residual):
    assert "ends in .yaml" in cli("import", residual, "-o", residual, "--force").stderr
    assert "cannot be written" in cli("import", residual, "-o", residual / "net.yaml").stderr


def test_the_batch_and_the_type_of_values_are_kept(imported, config):
    settings = {"channels": 3, "sizes": [32], "batch": 8, "dtype": "float16"}
    path = imported(config("net", [{"type": "conv", "kernel": 1, "channels": 4}], input=settings))
    assert rfreport.analyze(path).summary["memory_inference"][0] == 8 * 2 * (3 + 4) * 32 * 32
