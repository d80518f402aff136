"""A sweep's rows, against the same networks written out one by one."""

import csv
import io
import os
import random
import subprocess
import sys
from itertools import product

import pytest

import rfreport

VALUES = {
    "kernel": [0, 1, 3, 4, 9, [1, 5], [5, 1]],
    "stride": [1, 2, 3],
    "depth": [1, 2, 4],
    "width": [4, 6, 8],
    "rate": [1, 2, 5],
    "skip": ["true", "false"],
    "norm": [None, "batchnorm"],
}
USUAL = {"kernel": 3, "stride": 1, "depth": 2, "width": 4, "rate": 1, "skip": "false", "norm": None}
EXPECT = [
    {"rf": {"min": 5}},
    {"size": 40, "macs": {"max": "600k"}},
    {"layer": "body.1.conv", "rf_w": {"max": 17}},
    {"output": "coarse", "jump": {"max": 4}},
    {"tf_port": "match"},
]


def network(of):
    """Two heads. `of` has each parameter's value, or its `$name`."""
    step = [
        {"name": "conv", "type": "conv", "kernel": of["kernel"], "pad": 1, "norm": of["norm"]},
        {"name": "add", "type": "add", "from": ["input", "conv"], "when": of["skip"]},
    ]
    return {
        "input": {"channels": 3, "sizes": [40, "12x21"]},
        "blocks": {"step": {"layers": step}},
        "layers": [
            {"name": "stem", "type": "conv", "kernel": 3, "channels": of["width"]},
            {"name": "body", "block": "step", "repeat": of["depth"]},
            {"name": "fine", "type": "conv", "kernel": 1, "groups": 4},
            {"name": "coarse", "type": "maxpool", "kernel": 2, "from": "body"},
        ],
        "outputs": ["fine", "coarse"],
        "override": {
            "stem": {"stride": of["stride"]},
            "body": {"insert_after": {"name": "wide", "type": "conv", "kernel": 3, "dilation": of["rate"]}},
        },
    }


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def table(cli, path, name="variants"):
    return cli("show", path, "--size", "all", "--table", name, "--format", "csv")


def beats(one, other):
    gains = [a - b for a, b in zip(one, other)]
    return min(gains) >= 0 and max(gains) > 0


@pytest.mark.parametrize("seed", range(12))
def test_rows_are_those_of_the_variants_one_by_one(seed, cli, config):
    chance = random.Random(seed)
    sweep = {name: chance.sample(VALUES[name], 2) for name in chance.sample(sorted(VALUES), 4)}
    variants = [dict(zip(sweep, values)) for values in product(*sweep.values())]
    if seed % 2:
        sweep = variants = [
            {name: chance.choice(VALUES[name]) for name in sweep if chance.random() < 0.7} for _ in range(16)
        ]
    expect = chance.sample(EXPECT, seed % 3)
    template = network({name: f"${name}" for name in VALUES})
    swept = rows_of(table(cli, config("net", **template, params=USUAL, sweep=sweep, expect=expect)).stdout)

    offers = []
    for variant in variants:
        written = network(USUAL | variant)
        holds = cli("check", config("net", **written, expect=expect)).exit_code == 0
        alone = rows_of(table(cli, config("net", **written), "summary").stdout)
        alone = alone or [{"input": size, "macs": "", "rf_w": ""} for size in ("40x40", "12x21")]
        own, swept = swept[: len(alone)], swept[len(alone) :]
        assert [{key: row[key] for key in alone[0]} for row in own] == alone
        assert {(row["holds"], row["reason"] == "") for row in own} == {(str(holds).lower(), holds)}
        for name, value in variant.items():
            assert own[0][name] == ("null" if value is None else str(value))
        for row in own:
            heads = [it for it in alone if it["input"] == row["input"]]
            merits = holds and (-int(row["macs"]), *(max(int(it[axis]) for it in heads) for axis in ("rf_h", "rf_w")))
            offers.append((row, merits))
    assert swept == []
    for row, merits in offers:
        rivals = [theirs for other, theirs in offers if theirs and other["input"] == row["input"]]
        assert row["pareto"] == str(bool(merits) and not any(beats(it, merits) for it in rivals)).lower()


ONE = """
input: {channels: 1, sizes: [16, 8]}
params: {k: 3}
layers: [{name: c, type: conv, kernel: $k}]
sweep: {k: [3, 5, 9]}
"""


def column(cli, path, name, *options):
    return [row[name] for row in rows_of(cli("show", path, "--table", "variants", "--format", "csv", *options).stdout)]


def test_expect_selects_and_fails_only_if_none_holds(cli, write):
    path = write("a.yaml", ONE + "expect: {rf: {min: 5}}")
    assert cli("check", path).exit_code == 0
    assert column(cli, path, "holds") == ["false", "true", "false"]  # a kernel of 9 does not fit the other size
    assert column(cli, path, "holds", "--size", 16) == ["false", "true", "false"]
    result = cli("check", write("a.yaml", ONE + "expect: {rf: {min: 6}}"))
    assert result.exit_code == 1
    assert result.stdout.count("a.yaml:4:1: error: expectation") == 1
    assert "No variant holds, of 3" in result.stdout


def test_an_ignored_misfit_holds(cli, write):
    path = write("a.yaml", ONE + "ignore: {code: does-not-fit, size: 8}")
    assert column(cli, path, "holds") == ["true"] * 3


def test_unknown_macs_leave_the_front_unknown(cli, write):
    assert column(cli, write("a.yaml", ONE.replace("channels: 1, ", "")), "pareto") == ["", "", "false"]


def test_growth_is_against_the_baseline_and_a_sweep_is_not_inherited(cli, write):
    write("a.yaml", ONE)
    path = write("b.yaml", "extends: a\nsweep: {k: [3, 4, 5]}\nexpect: {rf: {max_growth: 1}}")
    assert column(cli, path, "holds") == ["true", "true", "false"]
    result = cli("show", write("c.yaml", "extends: a"), "--table", "variants")
    assert (result.exit_code, "there is no `sweep`" in result.stderr) == (2, True)


def test_a_part_of_the_network_is_swept_at_its_own_sizes(cli, write):
    text = """
        input: {channels: 1, sizes: [16]}
        params: {s: 1}
        layers: [{name: a, type: conv, kernel: 1, stride: $s}, {name: b, type: conv, kernel: 3}]
        sweep: {s: [1, 2]}
    """
    assert column(cli, write("a.yaml", text), "out_w", "--input", "a") == ["14", "6"]


def test_the_frame_in_python(write):
    frame = rfreport.analyze(write("a.yaml", ONE)).variants
    assert list(frame[frame["pareto"]]["k"]) == [3, 5]


def test_the_textbook_figures(cli):
    """Simonyan and Zisserman: three 3x3 layers have 27 C² weights, and see as much as one 7x7 with 49 C²."""
    rows = {(it["depth"], it["kernel"], it["dilation"]): it for it in rows_of(table(cli, "kernel_stacks").stdout)}
    for variant, weights in ((("3", "3", "1"), 27), (("1", "7", "1"), 49)):
        assert (rows[variant]["rf_w"], int(rows[variant]["params"])) == ("7", weights * 64**2)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="there are no terminals to open")
def test_only_a_terminal_gets_a_progress_bar(cli, write):
    arguments = ["show", str(write("a.yaml", ONE)), "--table", "variants"]
    assert "Variants" not in cli(*arguments).stderr
    ours, theirs = os.openpty()
    subprocess.run([sys.executable, "-m", "rfreport", *arguments], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"3/3" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
