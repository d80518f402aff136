import json
import os
import subprocess
import textwrap

import pytest
from click.testing import CliRunner

from rfreport.cli import main


@pytest.fixture
def cli():
    """Run the command in this process; a traceback fails the test."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)

    return run


@pytest.fixture
def write(tmp_path):
    """Write dedented text under the test's own folder, and return the path."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def config(write):
    """Write a config from Python values; JSON is YAML."""

    def write_config(name, layers=None, **keys):
        content = {"input": {"channels": 3, "sizes": [32]}, "layers": layers} if layers else {}
        return write(f"{name}.yaml", json.dumps(content | keys))

    return write_config


@pytest.fixture
def diff(cli):
    """The JSON of a diff that succeeds."""

    def run(*arguments):
        result = cli("diff", *arguments, "--format", "json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


@pytest.fixture
def saved(cli, tmp_path):
    """A model's layers.csv at all its sizes, after an optional edit of its text."""

    def save(model, name="layers.csv", edit=str):
        path = tmp_path / name
        path.write_bytes(edit(cli("show", model, "--size", "all", "--format", "csv").stdout).encode())
        return path

    return save


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Make the test's folder a repository and the current folder, and run git there."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout

    run("init")
    return run
