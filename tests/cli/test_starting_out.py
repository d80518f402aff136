"""`init` and `schema`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from rfreport import InputError, analyze
from rfreport.config.layers import IMPORTED_ONLY, SCHEMAS
from rfreport.config.words import TYPE_ALIASES
from rfreport.files import package_folder
from rfreport.writers.json_schema import json_schema
from tests.diff.networks import conv

VALIDATOR = Draft7Validator(json.loads(json_schema()))


def faults(text):
    """As an editor reads it: every key is a string."""
    return [error.message[:200] for error in VALIDATOR.iter_errors(json.loads(json.dumps(yaml.safe_load(text))))]


def test_init_gives_a_project_that_builds_and_validates(cli, tmp_path):
    assert cli("init", tmp_path).exit_code == 0
    starter = tmp_path / "configs/network.yaml"
    schema = starter.parent / starter.read_text().splitlines()[0].partition("$schema=")[2]
    assert schema.read_text() == cli("schema").stdout
    assert faults(starter.read_text()) == []
    assert cli("check", starter, "--strict").exit_code == 0
    planned = subprocess.run(["make", "-n", "reports-diff", "REF=main"], cwd=tmp_path, capture_output=True, text=True)
    assert "rfreport diff configs --against main" in planned.stdout


def test_init_overwrites_nothing(cli, write, tmp_path):
    own = [write(name, "mine") for name in ("GNUmakefile", "configs/network.yaml", ".github/workflows/rfreport.yml")]
    result = cli("init", tmp_path)
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert not (tmp_path / "Makefile").exists()
    assert "Add these lines to your GNUmakefile" in result.stdout
    assert "reports:\n\trfreport build\n" in result.stdout


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://example.invalid/rfreport.git", "git+https://example.invalid/rfreport.git@abc123"),
        ("https://me:secret@example.invalid/rfreport.git", "${{ vars.RFREPORT_SOURCE }}"),
        ("file:///somewhere/rfreport", "${{ vars.RFREPORT_SOURCE }}"),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came(cli, write, tmp_path, monkeypatch, url, source):
    origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    write("site/rfreport-1.dist-info/direct_url.json", json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path / "site")
    cli("init", tmp_path)
    workflow = (tmp_path / ".github/workflows/rfreport.yml").read_text()
    assert yaml.safe_load(workflow)["env"] == {"RFREPORT_SOURCE": source}


@pytest.mark.parametrize(("comment", "request_made"), [("", "issues/7/comments --field"), ("42", "issues/comments/42")])
def test_the_workflow_posts_the_diff(git, cli, config, write, tmp_path, comment, request_made):
    """Its own scripts, with a `gh` that only records its arguments."""
    cli("init")
    for kernel in (3, 5):
        config("configs/net", [conv("a", kernel)])
        git("add", "--all")
        git("commit", "--message", "A revision")
    write("bin/gh", f'#!/bin/sh\necho "$@" >> calls\necho "{comment}"\n').chmod(0o755)
    steps = yaml.safe_load(Path(".github/workflows/rfreport.yml").read_text())["jobs"]["reports"]["steps"]
    scripts = {step.get("name"): step.get("run") for step in steps}
    environment = os.environ | {
        "PATH": os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": "summary.md",
        "GITHUB_REPOSITORY": "team/project",
        "NUMBER": "7",
        "MARK": "<!-- rfreport -->",
    }
    for name in ("Compare with the base branch", "Post the diff"):
        subprocess.run(["bash", "-e", "-c", scripts[name]], env=environment, check=True)
    assert "kernel 3 → 5" in Path("comment.md").read_text(encoding="utf-8")
    assert request_made in Path("calls").read_text().splitlines()[-1]


@pytest.mark.parametrize("in_lfs", ["", "model.onnx"])
def test_the_workflow_fetches_the_models_of_both_sides(git, cli, write, tmp_path, in_lfs):
    cli("init")
    for _ in range(2):
        git("commit", "--allow-empty", "--message", "A revision")
    write("bin/git-lfs", f'#!/bin/sh\necho "$@" >> calls\necho "{in_lfs}"\n').chmod(0o755)
    steps = yaml.safe_load(Path(".github/workflows/rfreport.yml").read_text())["jobs"]["reports"]["steps"]
    assert steps[0]["with"]["lfs"] is True
    fetch, compare = (next(it for it in steps if words in it.get("run", "")) for words in ("lfs fetch", "--against"))
    assert steps.index(fetch) < steps.index(compare)
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-e", "-c", fetch["run"]], env=environment, check=True)
    assert (f"fetch origin {git('rev-parse', 'HEAD^1')}" in Path("calls").read_text()) == bool(in_lfs)


def test_the_schema_is_one_and_knows_every_type():
    Draft7Validator.check_schema(VALIDATOR.schema)
    words = VALIDATOR.evolve(schema={"$ref": "#/definitions/Type", "definitions": VALIDATOR.schema["definitions"]})
    assert [word for word in (*SCHEMAS, *TYPE_ALIASES) if not words.is_valid(word)] == list(IMPORTED_ONLY)


@pytest.mark.parametrize("path", sorted(package_folder("configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_schema_accepts_the_shipped_configs(path):
    assert faults(path.read_text(encoding="utf-8")) == []


LAYER = "input: 32\nlayers: [{}]"
MORE = "input: 32\nlayers: [{{name: a, type: conv, kernel: 3}}]\n{}"


@pytest.mark.parametrize(
    "text",
    [
        LAYER.format("{type: Conv2d, kernel_size: 3x3, Strides: (1, 1), padding: SAME, filters: '8', act: ReLU}"),
        LAYER.format("{Type: max_pool, poolSize: 3×3, ceil_mode: True}"),
        LAYER.format("{type: nn.Conv2DTranspose, k: [2, 2], pad: [[0, 1], 0], groups: depthwise, norm: no}"),
        LAYER.format("[3, 1, 1], relu, {name: 010, type: upsample, scale: 1/2, mode: bilinear}"),
        LAYER.format("{name: no, type: relu}, {type: add, inputs: [no, input]}, {type: adaptivepool, size: [1, keep]}"),
        "Input: {size: 32 x 32, channels: 3}\nx-k: &k {type: conv, kernel: 3}\nlayers: [{<<: *k, channels: 2 * 4}]",
        "input: 32\nblocks: {b: {params: {t: relu}, layers: [{type: $t}]}}\nlayers: [{block: b, repeats: 2}]",
        MORE.format("override: {a: {strides: 2, insert_after: [relu]}, relu1: {remove: yes}}"),
        MORE.format("expect: {layer: a, Field: {min: 1,000}, out: 30x30, MACs: 4.2G, tf_port: match}"),
        MORE.format("ignore: [{code: gridding, size: 32, reason: Fine}]"),
    ],
)
def test_the_schema_accepts_what_the_loader_accepts(write, text):
    analyze(write("net.yaml", text))
    assert faults(text) == []


@pytest.mark.parametrize(
    "text",
    [
        LAYER.format("{type: conv, kernel: 3, strde: 2}"),
        LAYER.format("{type: covn, kernel: 3}"),
        LAYER.format("{type: conv}"),
        LAYER.format("{kernel: 3}"),
        LAYER.format("{type: conv, kernel: 3, stride: 0}"),
        LAYER.format("{type: conv, kernel: 2.5}"),
        LAYER.format("{type: conv, kernel: 3, pad: sme}"),
        LAYER.format("{type: conv, kernel: 3, activation: rleu}"),
        LAYER.format("{type: maxpool, kernel: 3, groups: 2}"),
        LAYER.format("rleu"),
        "input: 32",
        "input: {sizes: 32, chanels: 3}\nlayers: [relu]",
        MORE.format("titel: x"),
        MORE.format("model: x.onnx"),
        MORE.format("framework: jax"),
        MORE.format("override: {a: {strde: 2}}"),
        MORE.format("expect: [{mac: 4G}]"),
        MORE.format("expect: [{rf: {minimum: 4}}]"),
        MORE.format("ignore: [{layer: a}]"),
    ],
)
def test_the_schema_rejects_what_the_loader_rejects(write, text):
    with pytest.raises(InputError):
        analyze(write("net.yaml", text))
    assert faults(text)


def test_the_schema_knows_the_expectations_of_a_stream():
    assert faults("{extends: wavenet, expect: [{causal: true, ahead: {max: 20ms}, behind: 0.5s, out: input}]}") == []
    assert faults("{extends: wavenet, expect: [{causal: 20ms}]}")
    assert faults("{extends: wavenet, expect: [{ahead: soon}]}")
