"""CSVs and report folders as sides of a diff."""

import csv
import io
import json
import random
import re
import shutil

import pytest

from rfreport.files import package_folder
from tests.diff.networks import causes, conv, pair, residual
from tests.oracle.graphs import random_config

THIRDS = [
    conv("NA", channels=800, pad=3),
    {"name": "010", "type": "upsample", "scale": 3},
    conv("1.10"),
    conv("=a b", 2),
]


def rewritten(change=lambda rows: rows, **dialect):
    def edit(text):
        output = io.StringIO()
        csv.writer(output, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
        return output.getvalue()

    return edit


def in_numbers(spell, **dialect):
    """Respell each figure, but no name."""

    def change(rows):
        numeric = [name not in ("input", "layer", "type", "sources", "options") for name in rows[0]]
        body = [[spell(cell) if cell and chosen else cell for cell, chosen in zip(row, numeric)] for row in rows[1:]]
        return [rows[0], *body]

    return rewritten(change, **dialect)


def without(*prefixes):
    return rewritten(lambda rows: zip(*(column for column in zip(*rows) if not column[0].startswith(prefixes))))


def grouped(cell):
    return f"{int(cell):,}" if cell.isdigit() else cell


def to_six_decimals(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 6))


SAVED_AS = {
    "as written": str,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "decimal commas": in_numbers(lambda cell: cell.replace(".", ","), delimiter=";"),
    "tabs": rewritten(delimiter="\t"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "columns reversed": rewritten(lambda rows: [row[::-1] for row in rows]),
    "rows sorted": rewritten(lambda rows: [rows[0], *sorted(rows[1:])]),
    "empty rows": rewritten(lambda rows: [[], *(each for row in rows for each in (row, [], [""] * len(row)))]),
    "a title": lambda text: f"sep=,\nMy network\n\n{text}",
    "headings in words": rewritten(lambda rows: [[name.replace("_", " ").title() for name in rows[0]], *rows[1:]]),
    "more columns": rewritten(lambda rows: [[*row, "remark"] for row in rows]),
    "TRUE and FALSE": in_numbers(str.upper),
    "floats": in_numbers(lambda cell: f"{cell}.0" if cell.isdigit() else cell),
    "thousands": in_numbers(grouped),
    "German thousands": in_numbers(lambda cell: grouped(cell).translate(str.maketrans(",.", ".,")), delimiter=";"),
    "nine decimals": in_numbers(lambda cell: f"{float(cell):.9f}" if "." in cell else cell),
    "guard dropped": lambda text: text.replace("'=", "="),
}


@pytest.mark.parametrize("edit", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_from_a_spreadsheet_reads_the_same(config, saved, diff, edit):
    model = config("net", THIRDS)
    table = saved(model, edit=edit)
    result = diff(table, model)
    assert (result["changed"], result["notes"]) == (False, [])
    assert pair(result["totals"][0]["out"]) == ([109, 109], [109, 109])
    assert causes(diff(table, config("new", [*THIRDS[:3], conv("=a b", 3)]))) == [("edited", "=a b")]


@pytest.mark.parametrize("name", sorted(path.stem for path in package_folder("configs").glob("*.yaml")))
def test_totals_from_layers_alone_are_the_summary(name, saved, diff):
    from_table, from_config = diff(saved(name), saved(name)), diff(name, name)
    unnamed = {"network": None, "output": None}  # layers.csv does not hold the names that `outputs` gives
    assert [total | unnamed for total in from_table["totals"]] == [total | unnamed for total in from_config["totals"]]


@pytest.mark.parametrize("columns", ["macs", "rf", "rf_h", "options", "sources", "type", "start", "kernel", "out"])
def test_missing_columns_are_named_and_make_no_change(saved, diff, columns):
    table = saved("resnet50", edit=without(columns))
    result = diff(table, "resnet50")
    assert not result["changed"]
    assert columns in result["notes"][0]["text"]
    assert result["totals"][0]["jump"]["before"] == [32, 32]
    assert len(diff(table, "resnet50_dilated")["causes"]) == 4


def test_rounded_numbers_are_compared_as_far_as_they_go(saved, diff):
    table = saved("resnet50", edit=in_numbers(lambda cell: f"{int(cell):.2E}" if len(cell) > 8 else cell))
    result = diff(table, "resnet50")
    assert not result["changed"]
    assert pair(result["totals"][0]["macs"]) == (None, 4089184256)
    assert "A spreadsheet rounded" in result["notes"][0]["text"]
    assert any("macs" in effect["changes"] for effect in diff(table, "resnet50_dilated")["effects"])


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda text: text.replace(",8,", ",#REF!,", 1), ":2: column `channels`: `#REF!` is not a number"),
        (lambda text: text.replace(",8,", ",8.5,", 1), "not a whole number"),
        (lambda text: re.sub(r"\n32x32,b,.*", "", text), ":3: `c` reads `b`, which is not listed"),
        (lambda text: text + text.splitlines()[1] + "\n", ":7: `a` is listed twice"),
        (lambda text: text.replace(",conv,input,", ",conv,c,"), "cycle"),
        (lambda text: text.replace("type,", "macs,"), "`macs` appears twice"),
        (lambda text: text[:-12], ":6: the last row is cut short"),
        (lambda text: text + "Total,,,\n", ":7: column `input`"),
        (lambda text: text.splitlines()[0], "no rows"),
        (lambda text: text.replace("c a", '"""c a"'), "quote is not closed"),
        (lambda _: "a,b\n1,2\n", "no heading"),
        (lambda _: "input;layer;macs\n32x32;a;1.000\n", "could be read in two ways"),
        (lambda _: "input,convention,layer\n", "this is a ports table"),
    ],
)
def test_a_damaged_table_is_refused_with_its_line(config, saved, cli, edit, said):
    model = config("net", residual())
    result = cli("diff", saved(model, edit=edit), model)
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


def test_folders_of_reports_and_configs_in_any_mix(config, cli, diff, tmp_path):
    for name in ("kept", "edited", "dropped"):
        config(f"old/{name}", residual())
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    (tmp_path / "new/dropped.yaml").rename(tmp_path / "new/fresh.yaml")
    config("new/edited", [*residual()[:4], {"name": "e", "type": "maxpool", "kernel": 64}])
    for side in ("old", "new"):
        cli("build", tmp_path / side, "-o", tmp_path / f"{side}-reports", "--format", "csv", "--jobs", 1)
    for old, new in (("old", "new"), ("old-reports", "new-reports"), ("old-reports", "new")):
        result = diff(tmp_path / old, tmp_path / new)
        states = {network["network"]: network["kind"] for network in result["networks"]}
        assert states == {"kept": "same", "edited": "changed", "dropped": "removed", "fresh": "added"}
        assert causes(result) == [("edited", "e")]
        assert ("new", "does-not-fit") in [(it["status"], it["code"]) for it in result["findings"]]
    for old in ("old-reports", "old-reports/edited", "old-reports/edited/layers.csv"):
        assert causes(diff(tmp_path / old, tmp_path / "new/edited.yaml")) == [("edited", "e")]
    assert "no network `fresh`" in cli("diff", tmp_path / "old", tmp_path / "new/fresh.yaml").stderr


def test_a_report_knows_its_declared_outputs(config, cli, diff, tmp_path):
    model = config("net", residual(), outputs=["b", "e"])
    cli("build", model, "-o", tmp_path / "reports", "--format", "csv")
    assert [total["output"] for total in diff(tmp_path / "reports/net", model)["totals"]] == ["b", "e"]
    assert not diff(tmp_path / "reports/net/layers.csv", model)["changed"]


def test_one_broken_config_does_not_hide_the_others(config, write, cli, tmp_path):
    for side, kernel in (("old", 3), ("new", 5)):
        config(f"{side}/good", [conv("a", kernel)])
    write("new/bad.yaml", "layers: [")
    result = cli("diff", tmp_path / "old", tmp_path / "new")
    assert result.exit_code == 2
    assert "kernel 3 → 5" in result.stdout
    assert "bad.yaml" in result.stderr


def test_random_graphs_equal_their_saved_tables_and_their_renamed_copies(config, saved, diff):
    for seed in range(25):
        network = random_config(random.Random(seed))
        model = config("net", **network)
        from_table = diff(saved(model, "net.csv"), model)
        assert not from_table["changed"]
        assert to_six_decimals(from_table["totals"]) == to_six_decimals(diff(model, model)["totals"])
        names = [layer["name"] for layer in network["layers"]]
        text = re.sub(f'"({"|".join(names)})"', r'"new \1"', json.dumps(network))
        renamed = diff(model, config("renamed", **json.loads(text)))
        assert {(it["was"], it["layer"], it["text"]) for it in renamed["causes"]} == {
            (name, f"new {name}", f"was {name}") for name in names
        }
        assert renamed["effects"] == renamed["findings"] == []


def test_a_folder_named_as_a_shipped_network(config, diff, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "zf5").mkdir()
    config("unet/mine", [conv("a")])
    assert [diff(name, name)["networks"][0]["network"] for name in ("zf5", "unet")] == ["zf5", "mine"]


def test_what_the_first_release_could_not_say_is_no_edit(config, saved, diff):
    def network(picking, pooling, kernel=1):
        window = {} if picking == "subsample" else {"kernel": kernel}
        return [conv("c"), {"name": "pick", "type": picking, "stride": 2, **window}, {"name": "g", "type": pooling}]

    today = config("today", network("subsample", "GlobalMaxPooling2D"))
    first_release = without("local", "context")
    assert not diff(saved(config("then", network("maxpool", "globalpool")), edit=first_release), today)["changed"]
    pooled = saved(config("then", network("maxpool", "globalpool", kernel=2)), edit=first_release)
    assert [cause["text"] for cause in diff(pooled, today)["causes"]] == ["type maxpool → subsample, kernel 2 → 1"]


def test_a_cleared_column_of_types_is_no_edit(config, saved, diff):
    def cleared(rows):
        return [rows[0], *([cell * (name != "type") for name, cell in zip(rows[0], row)] for row in rows[1:])]

    model = config("net", residual())
    result = diff(saved(model, edit=rewritten(cleared)), model)
    assert not result["changed"]
    assert "type" in result["notes"][0]["text"]
