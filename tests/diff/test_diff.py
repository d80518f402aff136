"""Causes, effects and totals. Figures are published ones, or follow from the textbook recurrences."""

import random

import pytest

from rfreport.analysis import Study
from rfreport.readers.design import load
from tests.diff.networks import causes, conv, pair, residual

EDITED = ["layer4.0.conv2", "layer4.0.downsample.0", "layer4.1.conv2", "layer4.2.conv2"]


def test_the_dilated_resnet_fits_one_screen(cli):
    result = cli("diff", "resnet50", "resnet50_dilated")
    lines = result.stdout.splitlines()
    assert result.exit_code == 0
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert "0 added, 0 removed, 0 renamed, 4 edited" in lines[0]
    totals = "224x224 7 → 14 32 → 16 427 (same) 25,557,032 (same) 4,089,184,256 → 6,208,618,496"
    assert lines[2].split() == totals.split()
    assert [line.split()[1] for line in lines if line.startswith("  edited")] == EDITED


def test_the_dilated_resnet_has_four_causes_and_the_rest_are_effects(diff):
    result = diff("resnet50", "resnet50_dilated")
    assert causes(result) == [("edited", name) for name in EDITED]
    assert {key: pair(move) for key, move in result["causes"][2]["changes"].items()} == {
        "dilation": (1, 2),
        "pad": (1, 2),
    }
    last = next(it["changes"] for it in result["effects"] if (it["layer"], it["input"]) == ("layer4.2.add", "224x224"))
    assert pair(last["out"]) == ([7, 7], [14, 14])
    assert "rf" not in last
    assert all(effect["layer"].startswith("layer4.") for effect in result["effects"])


@pytest.mark.parametrize(("new", "status"), [("resnet50", 0), ("resnet50_dilated", 1)])
def test_exit_code(cli, new, status):
    assert cli("diff", "resnet50", new, "--exit-code").exit_code == status


def test_an_inserted_1x1_changes_two_lines_for_each_size(config, saved, diff):
    wider = config("new", extends="resnet50", override={"layer2.1.conv1": {"insert_after": conv("extra", 1)}})
    old, new = (saved(model, name).read_text().splitlines() for model, name in (("resnet50", "a"), (wider, "b")))
    assert [line.split(",")[1] for line in new if line not in old] == ["extra", "layer2.1.conv2"] * 3
    gone = [line for line in old if line not in new]
    assert [line.replace(",layer2.1.conv1,", ",extra,") in new for line in gone] == [True] * 3
    result = diff("resnet50", wider)
    assert (causes(result), result["effects"]) == ([("added", "extra")], [])
    assert causes(diff(wider, "resnet50")) == [("removed", "extra")]


@pytest.mark.parametrize("names", ["xbcde", "abxde", "axyde", "vwxyz", ["a b", "NA", "010", '"', "1.10"]])
def test_a_rename_is_a_rename_and_nothing_else(config, diff, names):
    result = diff(config("old", residual()), config("new", residual(names)))
    expected = [(was, name, {}) for was, name in zip("abcde", names) if was != name]
    assert [(cause["was"], cause["layer"], cause["changes"]) for cause in result["causes"]] == expected
    assert result["effects"] == result["findings"] == []


def test_a_renamed_layer_may_be_edited_too(config, diff):
    new = residual("abxde")
    new[2] = conv("x", 3)
    result = diff(config("old", residual()), config("new", new))
    assert causes(result) == [("renamed", "x")]
    assert pair(result["causes"][0]["changes"]["kernel"]) == (5, 3)
    assert result["counts"] == {"added": 0, "removed": 0, "renamed": 1, "edited": 1}


def test_like_follows_a_rename(config, diff):
    def layers(name):
        return [conv("a"), conv(name, pad=0), {"name": "cut", "type": "crop", "from": "a", "like": name}]

    assert causes(diff(config("old", layers("b")), config("new", layers("010")))) == [("renamed", "010")]


def test_renamed_branches_in_another_order(config, diff):
    def layers(first, second, order):
        branches = [conv(first, 3, **{"from": "input"}), conv(second, 5, **{"from": "input"})]
        return [*branches[::order], {"name": "sum", "type": "add", "from": [first, second]}]

    result = diff(config("old", layers("a", "b", 1)), config("new", layers("x", "y", -1)))
    assert {(cause["was"], cause["layer"], cause["text"]) for cause in result["causes"]} == {
        ("a", "x", "was a"),
        ("b", "y", "was b"),
    }


def test_an_insertion_among_generated_names_edits_nothing(config, diff):
    old, new = (
        [{"type": "conv", "kernel": kernel, "pad": "same"} for kernel in kernels]
        for kernels in ((3, 5, 7), (3, 1, 5, 7))
    )
    result = diff(config("old", old), config("new", new))
    assert causes(result) == [("added", "conv2"), ("renamed", "conv3"), ("renamed", "conv4")]
    assert result["effects"] == []


def test_a_like_layer_elsewhere_is_no_rename(config, diff):
    relu = {"type": "relu"}
    old, new = [relu | {"name": "x"}, conv("a"), conv("b", 5)], [conv("a"), relu | {"name": "y"}, conv("b", 5)]
    assert causes(diff(config("old", old), config("new", new))) == [("removed", "x"), ("added", "y")]


def test_a_moved_skip_is_an_edit_of_sources(config, diff):
    new = residual()
    new[3]["from"] = ["c", "b"]
    (cause,) = diff(config("old", residual()), config("new", new))["causes"]
    assert (cause["layer"], cause["text"]) == ("d", "sources c + a → c + b")


def test_spelling_out_defaults_is_no_change(config, diff):
    plain = {"name": "a", "type": "conv", "kernel": 3}
    spelled = plain | {"pad": 0, "stride": 1, "groups": 1, "bias": True, "channels": 3, "in_channels": 3}
    assert not diff(config("old", [plain]), config("new", [spelled]))["changed"]
    assert causes(diff(config("old", [plain]), config("new", [plain | {"bias": False}]))) == [("edited", "a")]


def test_an_activation_is_the_same_as_a_key_or_as_a_layer(config, diff):
    relu = {"name": "r", "type": "relu"}
    folded = config("folded", [conv("a", activation="relu"), conv("b")])
    apart = config("apart", [conv("a"), relu, conv("b")])
    assert not diff(folded, apart)["changed"]
    assert not diff(apart, folded)["changed"]
    for layers in ([relu | {"type": "gelu"}, conv("b")], [relu, conv("b", **{"from": "a"})]):
        assert causes(diff(folded, config("other", [conv("a"), *layers]))) == [("edited", "a"), ("added", "r")]


def test_resolved_padding_and_inherited_channels_are_effects(config, diff):
    tail = {"name": "b", "type": "conv", "kernel": 3, "stride": 2, "pad": "same"}
    old, new = [conv("a", channels=4), tail], [conv("a", 2, channels=6), tail]  # `a` gives 32, then 33
    result = diff(config("old", old), config("new", new))
    assert causes(result) == [("edited", "a")]
    moved = result["effects"][1]["changes"]
    assert (pair(moved["pad_before"]), pair(moved["channels"])) == (([0, 0], [1, 1]), (4, 6))


def test_settings_are_causes_where_they_explain_something(config, diff, saved):
    pool = [conv("a", channels=4), {"name": "p", "type": "maxpool", "kernel": 3, "stride": 2}]
    old, caffe = config("old", pool), config("caffe", pool, framework="caffe")
    assert [cause["text"] for cause in diff(old, caffe)["causes"]] == ["framework unset → caffe"]
    assert not diff(old, config("torch", pool, framework="pytorch"))["changed"]
    grey = config("grey", pool, input={"channels": 1, "sizes": [32]})
    assert [cause["text"] for cause in diff(old, grey)["causes"]] == ["channels 3 → 1"]
    from_tables = diff(saved(old), caffe)
    assert from_tables["causes"] == []
    assert "explains p" in from_tables["notes"][0]["text"]


def test_equal_effects_fold_into_one_line(config, cli):
    rest = [conv(f"c{index}") for index in range(40)]
    text = cli("diff", config("old", [conv("a"), *rest]), config("new", [conv("a", 7), *rest])).stdout
    (line,) = text.partition("Effects\n")[2].partition("\n\n")[0].splitlines()
    assert line.startswith("  a … c39 (41 layers): field +4 each, ")
    assert line.endswith(f"parameters +{(49 - 9) * 9}, MACs +{(49 - 9) * 9 * 32 * 32:,}")


def test_sizes_come_and_go(config, diff):
    old, new = (
        config(name, residual(), input={"sizes": sizes}) for name, sizes in (("old", [32, 48]), ("new", [32, 64]))
    )
    result = diff(old, new)
    assert [(size["input"], size["kind"]) for size in result["sizes"]] == [("64x64", "added"), ("48x48", "removed")]
    assert result["changed"]
    assert not diff(old, new, "--size", "32")["changed"]


def test_with_no_size_in_common_a_model_is_analysed_at_the_others(config, diff, saved):
    old, new = config("old", [conv("a")], input=48), config("new", [conv("a", stride=2)], input=64)
    for before, after, size in ((old, new, 64), (saved(old), new, 48)):
        result = diff(before, after)
        assert pair(result["totals"][0]["out"]) == ([size, size], [size // 2, size // 2])
        assert len(result["sizes"]) == 2
    tables = diff(saved(old, "old.csv"), saved(new, "new.csv"))
    assert (causes(tables), tables["effects"]) == ([("setting", "input"), ("edited", "a")], [])
    assert "share no input size" in tables["notes"][0]["text"]


def test_a_side_without_a_size_takes_the_others(config, diff):
    sized, bare = config("old", [conv("a")], input={"sizes": [32, 48]}), config("new", [conv("a")], input={})
    assert not diff(sized, bare)["changed"]
    assert len(diff(bare, sized)["totals"]) == 2


def test_one_axis_against_two(config, diff):
    line = config("old", [conv("a")], input={"dims": 1, "channels": 3, "sizes": 32})
    result = diff(line, config("new", [conv("a")]))
    assert ([cause["text"] for cause in result["causes"]], result["effects"]) == (["dims 1 → 2"], [])
    assert [(total["input"], total["only"]) for total in result["totals"]] == [("32", "before"), ("32x32", "after")]


def test_a_network_that_stops_fitting_has_no_totals(config, diff, saved, cli):
    old, new = (config(name, [conv("a"), conv("b", kernel, pad=0)]) for name, kernel in (("old", 3), ("new", 33)))
    for after in (new, saved(new)):
        (total,) = diff(old, after)["totals"]
        assert [total[figure]["after"] for figure in ("out", "jump", "rf", "params", "macs")] == [None] * 5
    assert ("new", "does-not-fit", "b") in [
        (it["status"], it["code"], it["layer"]) for it in diff(old, new)["findings"]
    ]
    assert ("gone", "does-not-fit") in [(it["status"], it["code"]) for it in diff(new, old)["findings"]]
    assert "no longer fits" in cli("diff", old, new).stdout


def test_each_output_has_its_totals(config, diff):
    def heads(stride, *more):
        return [conv("a"), conv("fine"), conv("coarse", stride=stride, **{"from": "a"}), *more]

    result = diff(config("old", heads(2)), config("new", heads(4, conv("third", **{"from": "a"}))))
    assert [(total["output"], pair(total["jump"]), total["only"]) for total in result["totals"]] == [
        ("fine", ([1, 1], [1, 1]), None),
        ("coarse", ([2, 2], [4, 4]), None),
        ("third", (None, [1, 1]), "after"),
    ]


def test_a_report_compares_itself_with_its_baseline(config):
    changes = Study(load("resnet50_dilated", 256)).changes
    assert (changes.sizes, [cause.layer for cause in changes.causes]) == (["256x256"], EDITED)
    assert [point.after for point in changes.curves][:2] == [(7, 7), (11, 11)]
    assert Study(load("resnet50")).changes is None
    config("b", [conv("a", 5)], baseline="a", expect={"rf": {"growth": 2}})
    each_others = Study(load(config("a", [conv("a")], baseline="b", expect={"rf": {"growth": -2}})))
    assert each_others.baseline.baseline is None
    assert "expectation" not in [finding.code for finding in each_others.findings]


@pytest.mark.parametrize("renames", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("seed", range(8))
def test_random_edits_are_found_as_they_were_made(config, diff, seed, renames):
    """The edits are known because the test makes them; they stand apart, so that each has one reading."""
    chance = random.Random(seed)
    old = [conv(f"old{index}", chance.choice([1, 3]), channels=4 + index) for index in range(30)]
    new, made = [], []
    for index, layer in enumerate(old):
        action = chance.choice(["edit", "insert", "remove"]) if index % 4 == 1 else None
        name = f"new{index}" if chance.random() < renames else layer["name"]
        if action == "remove":
            made.append(("removed", layer["name"]))
            continue
        new.append(layer | {"name": name} | ({"dilation": 2} if action == "edit" else {}))
        made += [("renamed", name)] if name != layer["name"] else [("edited", name)] * (action == "edit")
        if action == "insert":
            new.append(conv(f"extra{index}", 5))
            made.append(("added", f"extra{index}"))
    result = diff(config("old", old), config("new", new))
    assert causes(result) == made
    assert {key for cause in result["causes"] for key in cause["changes"]} <= {"dilation"}
