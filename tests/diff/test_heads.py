"""Heads are paired by what they are. A level n has a jump of 2^n, by its strides."""

from pathlib import Path

import pytest

from tests.diff.networks import causes, conv, detector, pair

RELEASED = Path(__file__).parent / "released"


def jumps(result):
    return [tuple(jump and jump[0] for jump in pair(total["jump"])) for total in result["totals"]]


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(("few", "many"), [((3, 4, 5), (2, 3, 4, 5)), ((3, 4), (3, 4, 5)), ((3, 5), (3, 4, 5))])
def test_a_new_level_changes_no_jump_although_the_layers_are_renumbered(config, saved, diff, few, many, as_table):
    old, new = config("old", detector(few)), config("new", detector(many))
    old = saved(old) if as_table else old
    expected = [(2**level if level in few else None, 2**level) for level in many for _ in ("box", "cls")]
    result = diff(old, new)
    assert jumps(result) == expected
    assert [effect for effect in result["effects"] if {"jump", "out"} & effect["changes"].keys()] == []
    assert [it["layer"] for it in result["effects"] if "activations" in it["changes"]] == ["output0"]
    assert "removed" not in dict(causes(result))
    back = diff(new, old)
    assert sorted(jumps(back), key=str) == sorted(((after, before) for before, after in expected), key=str)


def test_outputs_that_are_numbered_by_level(config, diff):
    def pyramid(first):
        layers = [conv(f"p{level}", stride=2) for level in range(1, 5)]
        return layers + [conv(f"head.{it - first}", 1, **{"from": f"p{it}"}) for it in range(first, 5)]

    result = diff(config("old", pyramid(2)), config("new", pyramid(1)))
    assert jumps(result) == [(None, 2), (4, 4), (8, 8), (16, 16)]
    assert causes(result) == [("added", "head.0"), *(("renamed", f"head.{index}") for index in (1, 2, 3))]


def test_an_edited_stride_moves_each_head_and_adds_none(config, diff):
    layers = detector((3, 4, 5))
    result = diff(config("old", layers), config("new", [layers[0] | {"stride": 1}, *layers[1:]]))
    assert jumps(result) == [(8, 4), (8, 4), (16, 8), (16, 8), (32, 16), (32, 16)]
    assert causes(result) == [("edited", "model.0.conv")]


def test_a_head_that_goes_is_not_the_one_that_comes(config, diff):
    def joined(*levels):
        trunk = [conv(name, stride=2) for name in "abc"]
        heads = [conv(f"on_{level}", 1 + 2 * "abc".index(level), **{"from": level}) for level in levels]
        pools = [{"name": f"pool_{level}", "type": "globalpool", "from": f"on_{level}"} for level in levels]
        return [*trunk, *heads, *pools, {"name": "all", "type": "concat", "from": [it["name"] for it in pools]}]

    result = diff(config("old", joined("b", "c"), outputs="all"), config("new", joined("a", "b"), outputs="all"))
    assert jumps(result) == [(None, 2), (4, 4), (8, None)]


def test_the_order_of_heads_is_no_change(config, diff):
    wide, narrow = conv("wide", 7, **{"from": "input"}), conv("narrow", **{"from": "input"})
    assert not diff(config("old", [wide, narrow]), config("new", [narrow, wide]))["changed"]


def test_a_new_head_is_named_in_each_format(config, cli):
    old, new = config("old", detector((3, 4))), config("new", detector((3, 4, 5)))
    for form in ("table", "markdown", "html"):
        assert "Heads added: model.22.box.2.1, model.22.cls.2.1." in cli("diff", old, new, "--format", form).stdout
    row = "new,total,added,32x32,output0,jump,,32,head model.22.box.2.1"
    assert row in cli("diff", old, new, "--format", "csv").stdout.splitlines()


def test_pooling_one_axis_and_then_the_other(config, saved, diff):
    pools = [{"type": "adaptivepool", "size": size} for size in ([1, "keep"], ["keep", 1])]
    model = config("net", [conv("a"), *pools, {"type": "dense", "channels": 2}])
    assert diff(saved(model, "net.csv"), model)["totals"] == diff(model, model)["totals"]
    assert None not in pair(diff(saved(model), model)["totals"][0]["rf"])


@pytest.mark.parametrize("stored", ["reports", "reports/levels", "reports/levels/layers.csv"])
def test_reports_of_the_first_release_show_no_change(cli, diff, tmp_path, stored):
    model = RELEASED / "configs/levels.yaml"
    cli("build", model, "-o", tmp_path / "reports", "--format", "csv")
    expected = [total for total in diff(model, model)["totals"] if total["input"] == "32x32"]
    assert [total["output"] for total in expected] == ["scores", "scores", "mask"]
    for today in (model, tmp_path / "reports/levels"):
        for sides in ((RELEASED / stored, today), (today, RELEASED / stored)):
            result = diff(*sides)
            assert (result["changed"], result["notes"]) == (False, [])
            assert [total for total in result["totals"] if total["input"] == "32x32"] == expected


def test_a_table_of_the_first_release_says_nothing_of_later_keys(config, diff):
    model = str(RELEASED / "configs/levels.yaml")
    later = config("later", extends=model, override={"mask": {"arithmetic": "pytorch"}})
    assert causes(diff(model, later)) == [("edited", "mask")]
    assert not diff(RELEASED / "reports/levels/layers.csv", later)["changed"]


def test_outputs_that_the_model_names(config, diff):
    layers = [conv("a"), conv("b", stride=2)]
    old = config("old", layers, outputs={"boxes": "a", "scores": "b"})
    assert not diff(old, config("swapped", layers, outputs={"scores": "b", "boxes": "a"}))["changed"]
    result = diff(old, config("new", layers, outputs={"corners": "a", "scores": "b"}))
    assert [cause["text"] for cause in result["causes"]] == ["output boxes → corners"]
    assert jumps(result) == [(1, 1), (2, 2)]


def test_input_starts_both_sides_from_a_layer(config, diff):
    old = config("old", [conv("stem", 7, stride=2), conv("a"), conv("b")])
    new = config("new", [conv("stem", 3, stride=2), conv("a"), conv("b", 5)])
    result = diff(old, new, "--input", "stem")
    assert causes(result) == [("edited", "b")]
    assert [(total["input"], *pair(total["rf"])) for total in result["totals"]] == [("16x16", [5, 5], [7, 7])]


def test_a_stored_table_is_not_compared_with_a_part_of_its_network(config, cli, tmp_path):
    network = config("net", [conv("stem", 7, stride=2), conv("a")])
    cli("build", network, "--format", "csv", "-o", tmp_path / "out")
    result = cli("diff", tmp_path / "out/net/layers.csv", network, "--input", "stem")
    assert result.exit_code == 2
    assert "cannot be cut to start from `stem`" in result.stderr


def test_input_holds_for_the_side_from_git(config, diff, git):
    config("configs/net", [conv("stem", 7), conv("a")])
    config("configs/other", [conv("stem", 7), conv("a")])
    git("add", ".")
    git("commit", "-m", "Two networks")
    config("configs/net", [conv("stem", 3), conv("a")])
    assert diff("--against", "HEAD")["changed"]
    assert not diff("--against", "HEAD", "--input", "stem")["changed"]


@pytest.mark.parametrize("mask", ["mask", "mask1"])
def test_a_new_level_changes_no_jump_beside_another_output(config, diff, mask):
    def levels(first):
        stages = [conv(f"s{level}", stride=2) for level in (1, 2, 3)]
        ends = [conv(f"head.{index}", **{"from": f"s{level}"}) for index, level in enumerate(range(first, 4))]
        flat = [{"name": f"flat.{index}", "type": "flatten", "from": end["name"]} for index, end in enumerate(ends)]
        joined = {"name": "boxes", "type": "concat", "from": [layer["name"] for layer in flat]}
        return [*stages, *ends, *flat, joined, conv(mask, **{"from": "s1"})]

    assert jumps(diff(config("old", levels(2)), config("new", levels(1)))) == [(None, 2), (4, 4), (8, 8), (2, 2)]


def test_a_head_of_one_side_is_listed_once_when_the_size_changes_too(config, diff):
    def network(name, size, levels):
        return config(name, detector(levels), input={"channels": 3, "sizes": [size]})

    result = diff(network("old", 64, (4, 5)), network("new", 96, (3, 4, 5)))
    assert jumps(result).count((None, 8)) == 2  # `box` and `cls`
    assert all(result["totals"].count(total) == 1 for total in result["totals"])
