"""What counts as an edit, and what a diff says of sizes, new networks, expectations and moved files."""

import json

import pytest

from tests.diff.networks import causes, conv, pair, residual

FORMS = ("table", "markdown", "html", "csv", "json")


@pytest.mark.parametrize("names", [("vgg16", "resnet50"), ("resnet50", "vgg16"), ("vgg16", "unet")])
def test_unrelated_networks_have_no_renames(diff, names):
    result = diff(*names)
    assert (result["counts"]["renamed"], result["gates"]) == (0, [])
    assert result["counts"]["added"] > 10


def test_a_network_in_other_words_is_related(config, diff):
    def layers(prefix, **keys):
        return [conv(f"{prefix}{index}", stride=1 + index % 2, channels=4 + index, **keys) for index in range(6)]

    assert diff(config("old", layers("a")), config("new", layers("b", norm="bn")))["counts"]["renamed"] == 6


def test_a_changed_size_is_the_cause(config, diff, saved, cli):
    old, new = (config(name, [conv("a")], input={"channels": 3, "sizes": it}) for name, it in (("a", 10), ("b", 20)))
    for sides in ((old, new), (saved(old, "a.csv"), saved(new, "b.csv")), (saved(old), new)):
        result = diff(*sides)
        (cause,), (total,) = result["causes"], result["totals"]
        assert (cause["kind"], pair(cause["changes"]["size"])) == ("setting", ("10x10", "20x20"))
        assert (total["input_before"], total["input"], pair(total["macs"])) == ("10x10", "20x20", (8100, 32400))
    for form in FORMS:
        assert "size 10x10 → 20x20" in cli("diff", old, new, "--format", form).stdout


def test_a_size_that_changes_with_an_edit_is_told_from_it(config, diff):
    old = config("old", [conv("a")], input={"channels": 3, "sizes": 10})
    result = diff(old, config("new", [conv("a", 1)], input={"channels": 3, "sizes": 20}))
    assert causes(result) == [("setting", "input"), ("edited", "a")]
    assert [pair(total["macs"]) for total in result["totals"]] == [(32400, 3600), (8100, 3600)]


@pytest.mark.parametrize("sizes", [[4], [32, 4], [4, 5], [64, 4]])
@pytest.mark.parametrize("kernel", [7, 9])
def test_a_new_size_that_does_not_fit_is_an_error(config, diff, saved, cli, sizes, kernel):
    old = config("old", [conv("a", 7, pad=0)])
    new = config("new", [conv("a", kernel, pad=0)], input={"channels": 3, "sizes": sizes})
    for before in (old, saved(old)):
        (finding,) = [it for it in diff(before, new)["findings"] if it["severity"] == "error"]
        assert (finding["status"], finding["code"], finding["sizes"][0]) == ("new", "does-not-fit", "4x4")
    assert "a at 4x4" in cli("diff", old, new).stdout


def test_an_added_size_repeats_no_finding_that_was_there(config, diff):
    layers = [conv("a", dilation=2, pad=2), conv("b", dilation=2, pad=2)]
    old = config("old", layers)
    assert diff(old, config("new", layers, input={"channels": 3, "sizes": [32, 64]}))["findings"] == []
    assert "gridding" in [it["code"] for it in diff(config("plain", [conv("a"), conv("b")]), old)["findings"]]


def test_a_new_network_has_its_totals_and_findings(config, diff, cli, tmp_path):
    for side in ("old", "new"):
        config(f"{side}/kept", [conv("a")])
    config("new/fresh", [conv("a", 7, pad=0)], input={"channels": 3, "sizes": ["8x8", "4x4"]})
    folders = tmp_path / "old", tmp_path / "new"
    result = diff(*folders)
    total = next(it for it in result["totals"] if it["network"] == "fresh")
    assert (total["only"], pair(total["rf"]), pair(total["macs"])) == ("after", (None, [7, 7]), (None, 4 * 49 * 9))
    assert ("fresh", "does-not-fit", ["4x4"]) in [(it["network"], it["code"], it["sizes"]) for it in result["findings"]]
    for form in FORMS:
        text = cli("diff", *folders, "--format", form).stdout
        assert "does-not-fit" in text
        assert ("1764" if form in ("csv", "json") else "1,764") in text


def test_edits_of_expect_and_ignore_are_listed_apart(config, diff, cli):
    old = config("old", [conv("a")], expect=[{"rf": {"min": 3}, "params": 84}, {"layer": "a", "out": 32}])
    loosened = [{"params": "84"}, {"rf": {"min": 1}}, {"macs": {"max": "1M"}, "size": 32}]
    new = config("new", [conv("a")], expect=loosened, ignore={"code": "gridding", "layer": "a"})
    result = diff(old, new)
    assert (result["changed"], result["causes"]) == (True, [])
    assert [(it["kind"], it["section"], it["text"]) for it in result["gates"]] == [
        ("edited", "expect", "rf: at least 3 → at least 1"),
        ("added", "expect", "macs at 32x32: at most 1M"),
        ("added", "ignore", "gridding of a"),
        ("removed", "expect", "out of a: 32"),
    ]
    for form in FORMS:
        assert "at least 3 → at least 1" in cli("diff", old, new, "--format", form).stdout


def test_expectations_that_are_only_reworded_or_follow_a_rename(config, diff):
    old = config("old", residual(), expect=[{"layer": "b", "rf": 5, "macs": {"max": 1000000}}])
    reworded = [{"layer": "x", "macs": {"max": "1M"}, "reason": "The budget."}, {"layer": "x", "field": 5}]
    assert diff(old, config("new", residual("axcde"), expect=reworded))["gates"] == []
    assert diff(old, config("child", extends="old"))["gates"] == []


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        ("GlobalAveragePooling2D", "GlobalMaxPooling2D", {}),
        ("globalpool", "global_max_pool", {}),
        ("nn.AdaptiveAvgPool2d", "nn.AdaptiveMaxPool2d", {"size": 2}),
    ],
)
def test_a_pooling_that_its_type_names_is_a_cause(config, diff, before, after, keys):
    old, new = (config(name, [{"name": "p", "type": it, **keys}]) for name, it in (("old", before), ("new", after)))
    assert [cause["text"] for cause in diff(old, new)["causes"]] == ["mode avg → max"]
    back = config("back", extends="new", override={"p": {"type": before.replace("globalpool", "GlobalAvgPool")}})
    assert not diff(old, back)["changed"]


@pytest.mark.parametrize(
    ("layer", "defaults", "framework"),
    [
        ({"type": "maxpool", "kernel": 3}, {"ceil": False, "stride": 3, "pad": "valid", "dilation": 1}, None),
        ({"type": "maxpool", "kernel": 3}, {"ceil": True, "stride": 1}, "caffe"),
        ({"type": "upsample", "scale": 2}, {"mode": "nearest", "align_corners": False, "rounding": "floor"}, None),
        ({"type": "upsample", "scale": 2, "mode": "linear"}, {"coordinates": "half_pixel"}, "pytorch"),
        ({"type": "conv", "kernel": 3, "norm": "bn"}, {"bias": False, "separable": False, "pad": [0, 0]}, None),
        ({"type": "deconv", "kernel": 3}, {"output_pad": 0, "activation": "none", "params": 84}, None),
        ({"type": "pad", "amount": 1}, {"mode": "zeros"}, None),
        ({"type": "globalpool"}, {"mode": "avg"}, None),
        ({"type": "batchnorm"}, {"affine": True, "scale": True, "bias": True}, None),
        ({"type": "instancenorm"}, {"affine": False}, "pytorch"),
        ({"type": "prelu"}, {"slopes": "per_channel"}, "caffe"),
        ({"type": "dense", "channels": 2}, {"per_position": False, "bias": True}, None),
    ],
)
def test_a_default_spelled_out_is_no_edit(config, saved, diff, layer, defaults, framework):
    old, new = (config(name, [layer | more], framework=framework) for name, more in (("old", {}), ("new", defaults)))
    tables = saved(old, "old.csv"), saved(new, "new.csv")
    for sides in ((old, new), (new, old), tables, (tables[0], new), (old, tables[1])):
        assert not diff(*sides)["changed"]


def test_another_frameworks_default_is_an_edit(config, saved, diff):
    pool = {"name": "p", "type": "maxpool", "kernel": 3, "stride": 2}
    old, new = config("old", [pool], framework="caffe"), config("new", [pool | {"ceil": False}], framework="caffe")
    assert [cause["text"] for cause in diff(old, new)["causes"]] == ["ceil true → false"]
    assert causes(diff(saved(old, "old.csv"), saved(new, "new.csv"))) == [("edited", "p")]


@pytest.mark.parametrize(
    ("written", "typed"), [(",conv,", ",CONV,"), (",conv,", ",Conv2d,"), ("pad=1", "Padding=1x1"), ("=false", "=FALSE")]
)
def test_a_table_is_read_in_the_words_of_a_config(config, saved, diff, written, typed):
    model = config("net", [conv("a", bias=False)])
    table = saved(model, edit=lambda text: text.replace(written, typed))
    assert typed in table.read_text()
    assert not diff(table, model)["changed"]


@pytest.mark.parametrize(("written", "typed"), [(",conv,", ",cnov,"), ("pad=1", "pad=one"), ("pad=1", "pda=1")])
def test_a_word_that_no_config_takes_is_refused_with_its_line(config, saved, cli, written, typed):
    model = config("net", [conv("a")])
    result = cli("diff", saved(model, edit=lambda text: text.replace(written, typed)), model)
    assert result.exit_code == 2
    assert "layers.csv:2: column" in result.stderr


@pytest.mark.parametrize("committed", [False, True])
def test_a_config_that_git_moved_is_renamed_with_its_edit(git, write, diff, cli, committed):
    text = "input: {channels: 3, sizes: 32}\nlayers:\n  - {name: a, type: conv, kernel: 3}\n  - {type: relu}\n"
    write("configs/first.yaml", text)
    write("configs/other.yaml", "extends: zf5\n")
    git("add", "--all")
    git("commit", "--message", "First")
    base = git("rev-parse", "HEAD").strip()
    git("mv", "configs/first.yaml", "configs/second.yaml")
    write("configs/second.yaml", text.replace("kernel: 3", "kernel: 5"))
    if committed:
        git("commit", "--all", "--message", "Second")
    for path in ("configs", "configs/second.yaml"):
        result = diff(path, "--against", base)
        changed = [it for it in result["networks"] if it["kind"] != "same"]
        assert changed == [{"network": "second", "kind": "renamed", "was": "first"}]
        assert [cause["text"] for cause in result["causes"]] == ["kernel 3 → 5"]
    for form in FORMS[:3]:
        assert "Renamed from first." in cli("diff", "--against", base, "--format", form).stdout
    assert "second,network,renamed,,,,first,," in cli("diff", "--against", base, "--format", "csv").stdout


def test_configs_with_the_same_bytes_may_still_differ(config, write, diff, tmp_path):
    for side, kernel in (("old", 3), ("new", 5)):
        config(f"{side}/.base", [conv("a", kernel)])
        write(f"{side}/child.yaml", json.dumps({"extends": ".base.yaml"}))
        same = config(f"{side}/same", residual())
    result = diff(tmp_path / "old", tmp_path / "new")
    assert [(it["network"], it["kind"]) for it in result["networks"]] == [("child", "changed"), ("same", "same")]
    assert result["totals"][1:] == diff(same, same)["totals"]
