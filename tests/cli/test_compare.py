"""`rfreport compare`: its figures, its names, and what it says of networks that are not alike."""

import csv
import json
import random

import pytest

from rfreport.geometry.strides import stage_outputs
from tests.helpers import network


def conv(name, source=None, **keys):
    layer = {"name": name, "type": "conv", "kernel": 3, "pad": 1, "channels": 4, "bias": False, **keys}
    return layer | ({"from": source} if source else {})


@pytest.fixture
def rows(cli):
    def run(*arguments):
        return list(csv.DictReader(cli("compare", *arguments, "--format", "csv").stdout.splitlines()))

    return run


def cells(rows, name, *columns):
    return [tuple(row[column] for column in columns) for row in rows if row["network"] == name]


def test_resnet50_has_torchvisions_counts_at_each_stride(rows):
    """The parameters and MACs of torchvision's stem and of layer1 to layer4, summed."""
    found = rows("resnet50", "vgg16", "--size", 224)
    assert cells(found, "resnet50", "jump_w", "rf_w", "channels", "params", "macs") == [
        ("2", "7", "64", "9536", "118013952"),
        ("4", "35", "256", "225344", "785956864"),
        ("8", "91", "512", "1444928", "1813561344"),
        ("16", "267", "1024", "8543296", "3277897728"),
        ("32", "427", "2048", "23508032", "4087136256"),
    ]


def test_a_stage_counts_only_what_it_needs_and_shared_weights_once(rows, config):
    layers = [
        conv("stem"),
        conv("holder", "stem"),
        conv("side", "stem", kernel=5, pad=2),
        conv("first", "stem", stride=2, shares="holder"),
        conv("second", "first", shares="holder"),
        conv("both", "holder", stride=4, shares="holder"),
    ]
    stem, shared = 3 * 4 * 9, 4 * 4 * 9
    assert cells(rows(config("tied", layers), "vgg16"), "tied", "layer", "params", "macs") == [
        ("stem", str(stem), str(stem * 32**2)),
        ("second", str(stem + shared), str(stem * 32**2 + 2 * shared * 16**2)),
        ("both", str(stem + shared), str((stem + shared) * 32**2 + shared * 8**2)),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_stage_outputs_against_every_path_written_out(seed):
    chance = random.Random(seed)
    jumps, paths, layers = {"input": 1}, {"input": [set()]}, []
    for name in (f"n{index}" for index in range(12)):
        source = chance.choice(list(jumps)[-2:])
        alike = [other for other in jumps if jumps[other] == jumps[source] and other != source]
        if alike and chance.random() < 0.5:
            sources, stride = [source, chance.choice(alike)], 1
            layers.append({"name": name, "type": "add", "from": sources})
        else:
            sources, stride = [source], chance.choice([1, 1, 2])
            layers.append(conv(name, source, stride=stride))
        jumps[name] = jumps[source] * stride
        paths[name] = [path | {name} for it in sources for path in paths[it]]
    ends = [name for name in paths if not any(name in path for it in paths if it != name for path in paths[it])]
    in_all = set.intersection(*(path for end in ends if end != "input" for path in paths[end]))
    stages = {jump: [it for it in jumps if jumps[it] == jump and it != "input"] for jump in sorted(jumps.values())}
    expected = [([it for it in names if it in in_all] or names)[-1] for names in stages.values() if names]
    assert [node.name for node in stage_outputs(network(*layers, size=4096, channels=4).trace)] == expected


def test_networks_of_one_name_are_told_apart(rows, config):
    old, new = config("old/net", [conv("a")]), config("new/net", [conv("b")])
    found = [(row["network"], row["layer"]) for row in rows(old, new, old)]
    assert found == [("old/net.yaml", "a"), ("new/net.yaml", "b"), ("old/net.yaml (2)", "a")]


def test_the_size_is_one_that_all_list_or_is_said_to_differ(cli, rows, config):
    small = config("small", [conv("a")], input={"channels": 3, "sizes": [32, 64]})
    large = config("large", [conv("a")], input={"channels": 3, "sizes": [128, 64]})
    assert {row["input"] for row in rows(small, large)} == {"64x64"}
    assert "differ" not in cli("compare", small, large).output
    for form in ("table", "csv", "json", "markdown", "html"):
        said = cli("compare", small, "vgg16", "--format", form).output
        assert "The input sizes differ" in said
        assert "32x32 for small" in said


def test_other_axes_and_batches_are_said_to_differ(cli, config):
    sound = config("sound", [conv("a")], input={"channels": 1, "dims": 1, "sizes": [64], "batch": 8})
    result = cli("compare", sound, config("image", [conv("a")]), "--format", "json")
    assert [(row["rf_h"], row["rf_w"]) for row in json.loads(result.stdout)] == [(None, 3), (3, 3)]
    assert "1-D for sound; 2-D for image" in result.stderr
    assert "a batch of 8 in float32 for sound" in result.stderr


def test_a_network_that_does_not_fit_shows_what_is_known(cli, rows, config):
    partly = config("partly", [conv("a"), conv("b", stride=2), conv("c", kernel=99), conv("d", stride=2)])
    never = config("never", [conv("a", kernel=99)])
    assert [(row["network"], row["layer"], row["rf_w"]) for row in rows(partly, never)] == [
        ("partly", "a", "3"),
        ("partly", "b", "5"),
        ("never", "", ""),
    ]
    result = cli("compare", partly, never)
    assert result.exit_code == 1
    assert "in partly, c does not fit at 32x32" in result.stdout


def test_a_size_that_one_network_cannot_take_names_it(cli):
    result = cli("compare", "vgg16", "wavenet", "--size", "480x640")
    assert result.exit_code == 2
    assert result.stderr.startswith("error: wavenet: the size `480x640`")


@pytest.mark.parametrize("count", [1, 13])
def test_the_number_of_networks_is_limited(cli, count):
    result = cli("compare", *["vgg16"] * count)
    assert result.exit_code == 2
    assert "give 2 to 12 networks" in result.stderr


def test_the_format_follows_the_file_and_no_input_is_replaced(cli, config, tmp_path):
    path = config("net", [conv("a")])
    for ending, start in ((".csv", "network,layer,jump_d"), (".md", "### 2 networks"), (".json", "[")):
        assert cli("compare", path, "vgg16", "-o", tmp_path / f"out{ending}").exit_code == 0
        assert (tmp_path / f"out{ending}").read_text(encoding="utf-8").startswith(start)
    before = path.read_bytes()
    assert cli("compare", path, "vgg16", "-o", path).exit_code == 2
    assert path.read_bytes() == before


def test_names_stay_text(cli, config):
    path = config("=<b>net|@all", [conv("<i>a|\x1b[31m", kernel=4)])

    def printed(form):
        return cli("compare", path, "vgg16", "--format", form).output

    assert "\n'=<b>net|@all," in printed("csv")
    assert r"| `=<b>net\|@all` | 1 | `<i>a\|\x1b[31m` |" in printed("markdown")
    assert r"<i>a|\x1b[31m" in printed("table")
    assert "=&lt;b&gt;net" in printed("html")
    assert "<b>net" not in printed("html")
    assert "<i>" not in printed("html")
