"""Naming Python code, as far as that needs no PyTorch: consent, arguments, `init`."""

import json
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import rfreport
from rfreport.config.arguments import typed_arguments
from rfreport.config.top_level import read
from rfreport.writers.json_schema import json_schema

LAYERS = [{"name": "c", "type": "conv", "kernel": 3}]


@pytest.fixture(autouse=True)
def _in_a_project_whose_code_leaves_a_mark(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RFREPORT_TRUST_CODE", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("nets/__init__.py", "nets/model.py"):
        write(name, f"open({str(tmp_path / 'ran')!r}, 'w')")
    yield
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("reference", ["../nets/model.py:Net", "nets.model:Net"])
@pytest.mark.parametrize("route", ["model", "extends", "baseline"])
@pytest.mark.parametrize(
    "command", ["build", "build --check", "check", "show *", "sizes *", "locate * c 0,0", "import *", "diff alexnet *"]
)
def test_nothing_runs_without_consent(cli, config, monkeypatch, reference, route, command):
    monkeypatch.setenv("RFREPORT_TRUST_CODE", "0")
    config("base/code", model=reference, input=32)
    keys = {"model": {"model": reference}, "extends": {"extends": "../base/code.yaml"}}
    path = config("configs/a", input=32, **keys.get(route, {"layers": LAYERS, "baseline": reference}))
    result = cli(*command.replace("*", "configs/a.yaml").split())
    assert (result.exit_code, "--trust-code" in result.stderr) == (2, True), result.output
    with pytest.raises(rfreport.InputError, match="trust_code=True"):
        rfreport.analyze(path)


def test_consent_ends_with_its_command_and_a_files_name_is_none(cli, config, write):
    code = config("a", model="nets/model.py:Net", input=32)
    assert cli("show", "alexnet", "--trust-code").exit_code == 0
    assert "--trust-code" in cli("show", code).stderr
    write("nets/model.py:Net", "text")
    assert "what kind of file" in cli("show", "nets/model.py:Net").stderr


@pytest.mark.parametrize(("options", "said"), [([], "--trust-code"), (["--trust-code"], "pip install torch")])
def test_a_report_outlives_missing_consent_and_a_missing_torch(cli, config, monkeypatch, options, said):
    monkeypatch.setitem(sys.modules, "torch", None)
    config("configs/a", LAYERS)
    cli("build", "--format", "csv")
    config("configs/a", model="../nets/model.py:Net", input=32)
    assert said in cli("build", "--format", "csv", *options).stderr
    assert Path("reports/a/layers.csv").exists()


def test_a_baseline_config_that_names_code_needs_consent_too(cli, config):
    config("base/code", model="../nets/model.py:Net", input=32)
    config("configs/a", LAYERS, baseline="../base/code.yaml")
    result = cli("build", "--format", "csv,html")
    assert (result.exit_code, "--trust-code" in result.stderr) == (2, True)
    assert Path("reports/a/layers.csv").exists()


def test_the_old_side_of_a_diff_needs_consent_too(cli, config, git):
    config("configs/a", model="../nets/model.py:Net", input=32)
    git("add", "-A")
    git("commit", "-m", "a")
    config("configs/a", LAYERS)
    result = cli("diff", "--against", "HEAD")
    assert (result.exit_code, "--trust-code" in result.stderr) == (2, True)


def test_arguments_have_their_types_and_merge_by_key(write):
    write("a.yaml", "x-d: &d [2, 6]\nmodel: nets/model.py:Net\nargs: {width: 32, depths: *d, bias: no, tag: '32'}")
    child = write("b.yaml", "extends: a\nargs:\n  width: 64\n  eps: 1e-5\n  act: null\n  norm: none\n  k: (3, 5)")
    expected = {"width": 64, "depths": [2, 6], "bias": False, "tag": "32", "eps": 1e-5, "act": None, "norm": "none"}
    assert repr(dict(read(child).args)) == repr(expected | {"k": (3, 5)})
    assert typed_arguments(["a=32", "b='32'", "c=[1, 2.5]", "d=None"]) == {"a": 32, "b": "32", "c": [1, 2.5], "d": None}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model: timm:a\nargs: [1]", "must be a mapping"),
        ("model: timm:a\nargs: {k: (3, 3)}", "square brackets"),
        ("extends: alexnet\nargs: {a: 1}", "model that Python makes"),
    ],
)
def test_arguments_that_cannot_be_meant(write, text, said):
    with pytest.raises(rfreport.InputError, match=f"a.yaml:2.*{said}"):
        read(write("a.yaml", text))


def test_init_names_the_code_and_gives_consent(cli):
    assert cli("init", "nets/model.py:Net", "--arg", "width=32", "--arg", "tag='1e3'").exit_code == 0
    config = Path("configs/Net.yaml")
    assert (read(config).model.file.resolve(), read(config).args) == (
        Path("nets/model.py").resolve(),
        {"width": 32, "tag": "1e3"},
    )
    jsonschema.validate(yaml.safe_load(config.read_text()), json.loads(json_schema()))
    workflow = yaml.safe_load(Path(".github/workflows/rfreport.yml").read_text())
    (install,) = [step["run"] for step in workflow["jobs"]["reports"]["steps"] if step.get("id") == "install"]
    assert workflow["env"]["RFREPORT_TRUST_CODE"] == "1"
    assert "whl/cpu" in install and "--editable ." in install
    assert Path("Makefile").read_text().count("--trust-code") == 3
    assert cli("init", "nets/model.py").exit_code == cli("init", "lost.py:Net").exit_code == 2


def test_write(config):
    path = config("a", LAYERS, title="A small one")
    analysis = rfreport.analyze(path, 48)
    analysis.write("out/a.html")
    analysis.write("a.pdf")
    assert "A small one" in Path("out/a.html").read_text(encoding="utf-8")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(rfreport.InputError, match=r"\.pdf or \.html"):
        analysis.write(path)
