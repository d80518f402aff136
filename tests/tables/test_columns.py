"""A column is declared once, and its figures stay exact."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

import rfreport
from rfreport.analysis import Study
from rfreport.geometry.ports import Port
from rfreport.readers.design import load
from tests.diff.networks import conv

NEW_COLUMN = """
    Column(
        "taps_*",
        "count",
        "Twice the kernel",
        lambda row: row.window and [2 * taps for taps in row.window.kernel],
        expect="layer",
        label="doubled taps",
    ),
)
BY_FIGURE"""


def test_a_new_column_touches_one_file(config, tmp_path):
    package = shutil.copytree(Path(rfreport.__file__).parent, tmp_path / "rfreport")
    source = package / "tables/layers.py"
    source.write_text(source.read_text(encoding="utf-8").replace("\n)\nBY_FIGURE", NEW_COLUMN), encoding="utf-8")

    def run(*arguments):
        command = [sys.executable, "-m", "rfreport", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8").stdout

    old, new = (config(name, [conv("a", it)], expect={"layer": "a", "taps_h": 6}) for name, it in (("a", 3), ("b", 5)))
    table = run("show", old, "--format", "csv")
    assert [line.split(",")[-2:] for line in table.splitlines()] == [["taps_h", "taps_w"], ["6", "6"]]
    assert "expected taps_h of a to be 6, but it is 10" in run("check", new)
    assert {"taps", "taps_h"} <= json.loads(run("schema"))["definitions"]["Expect"]["properties"].keys()
    (tmp_path / "layers.csv").write_text(table)
    assert "doubled taps 6 → 10" in run("diff", "layers.csv", new)


def test_costs_stay_exact_past_64_bits(config, saved, diff, cli):
    side, channels = 1_000_001, 100_003
    layers = [conv("a", channels=channels), conv("b"), conv("c")]
    model = config("net", layers, input={"channels": channels, "sizes": side, "dims": 2})
    macs = 9 * channels**2 * side**2
    assert macs > 2**64
    analysis = rfreport.analyze(model)
    assert (analysis.layers["macs"].tolist(), analysis.summary["macs"].tolist()) == ([macs] * 3, [3 * macs])
    assert f",{3 * macs}," in cli("show", model, "--table", "summary", "--format", "csv").stdout
    assert diff(saved(model), model)["totals"][0]["macs"] == {"before": 3 * macs, "after": 3 * macs}


def test_a_total_is_unknown_only_at_the_size_where_a_part_is(config, cli):
    model = config("net", [conv("a"), conv("b", 7, pad=0)], input={"channels": 1, "sizes": ["7x7", "6x6"]})
    rows = json.loads(cli("show", model, "--size", "all", "--table", "summary", "--format", "json").stdout)
    assert [row["macs"] for row in rows] == [9 * 49 + 49, None]


def test_users_get_nullable_dtypes(config):
    layers = rfreport.analyze(config("net", [conv("a"), {"type": "flatten"}])).layers
    assert [str(layers[name].dtype) for name in ("rf_w", "jump_w", "global_context")] == ["Int64", "Float64", "boolean"]
    assert layers["rf_w"][1] is pd.NA
    assert layers["options"].tolist() == ["pad=1", ""]


def test_the_gravest_verdict_of_a_port_at_each_size(config):
    """SAME pads a stride of 2 on one side at an even size. At 1 the last layer fails, ported or not."""
    layers = [conv("a", stride=2), conv("b", pad=0)]
    study = Study(load(config("net", layers, input={"channels": 1, "sizes": ["9x9", "8x8", "1x1"]})))
    verdicts = {it.trace.label: Port(it.trace, "tf_port").gravest for it in study.analyses}
    assert verdicts == {"9x9": "match", "8x8": "shifted", "1x1": None}
