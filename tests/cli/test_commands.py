"""`show` and `locate`, and users' text in what they print."""

import csv
import io
import json
import os
import subprocess
import sys

import pytest

import rfreport

HOSTILE = r"""
input: {dims: 1, channels: 1, sizes: [9]}
layers:
  - {name: "=1+1", type: conv, kernel: 5, pad: 3}
  - {name: "\e[2J\u202e\nb", type: relu}
  - {name: "@卷积,\"x\"", type: relu}
"""


def test_show_json_has_numbers_and_nulls(cli):
    rows = json.loads(cli("show", "alexnet", "--format", "json").stdout)
    assert (rows[0]["out_h"], rows[0]["start_h"], rows[0]["global_context"]) == (54, 5.5, False)
    assert rows[-1]["out_h"] is None


def test_show_all_sizes_is_the_built_csv(cli, tmp_path):
    cli("build", "alexnet", "-o", tmp_path, "--format", "csv")
    for table in ("layers", "conventions", "ports", "findings"):
        shown = cli("show", "alexnet", "--size", "all", "--table", table, "--format", "csv").stdout_bytes
        assert shown == (tmp_path / f"alexnet/{table}.csv").read_bytes()


def test_show_exits_1_on_an_error_and_still_prints(cli):
    result = cli("show", "alexnet", "--size", "100")
    assert result.exit_code == 1
    assert "pool5" in result.stdout
    assert "does-not-fit" in result.stderr


def test_a_summary_on_a_terminal_has_only_the_network_s_axes(cli):
    assert cli("show", "patchgan", "--table", "summary").stdout.splitlines()[1].split()[3:6] == ["30", "8", "70"]


def test_locate_json(cli):
    place = json.loads(cli("locate", "two_3x3", "conv2", "0,2", "--format", "json").stdout)
    assert place == {"center": [0.5, 2.5], "rf": [5, 5], "box": [[0, 2], [0, 4]], "pixels": 15, "upper_bound": False}
    inner = json.loads(cli("locate", "two_3x3", "conv2", "(2, 2)", "--on", "conv1", "--format", "json").stdout)
    assert (inner["rf"], inner["box"]) == ([3, 3], [[1, 3], [1, 3]])


@pytest.mark.parametrize(
    "arguments", [(), ("a,b",), ("1,1", "--pixel", "1,1"), ("--pixel", "224,0"), ("1,1", "--size", "x")]
)
def test_locate_refuses(cli, arguments):
    result = cli("locate", "two_3x3", "conv2", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")


def test_no_cell_is_a_formula_and_negative_numbers_stay_numbers(cli, write):
    rows = list(csv.DictReader(io.StringIO(cli("show", write("net.yaml", HOSTILE), "--format", "csv").stdout)))
    assert [row["layer"] for row in rows] == ["'=1+1", r"\x1b[2J\u202e\nb", '\'@卷积,"x"']
    assert (rows[1]["sources"], rows[0]["start_w"]) == ("'=1+1", "-0.5")


@pytest.mark.parametrize("text", [HOSTILE, HOSTILE.replace("type: relu", r'type: "\e[2J"')])
def test_no_escape_reaches_a_terminal(write, text):
    command = [sys.executable, "-m", "rfreport", "show", write("net.yaml", text)]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\x1b[2J" in result.stdout + result.stderr
    assert b"\x1b" not in result.stdout + result.stderr
    assert b"Traceback" not in result.stderr


def test_a_notebook_shows_the_table_as_text():
    html = rfreport.analyze({"input": 8, "layers": [{"name": "<b>", "type": "relu"}]})._repr_html_()
    assert "<td>&lt;b&gt;</td>" in html
