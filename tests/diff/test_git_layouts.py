"""`--against` in hooks, linked worktrees and submodules, and through linked folders."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.build.conftest import run_git
from tests.diff.networks import causes, conv

pytestmark = pytest.mark.usefixtures("git")


def commit(folder="."):
    run_git("-C", folder, "add", "--all")
    run_git("-C", folder, "commit", "--message", "A revision")


@pytest.mark.parametrize("folder", [".", "linked"])
def test_in_a_hook(git, config, write, tmp_path, folder):
    write(".gitignore", "linked\n")
    config("configs/net", [conv("a")])
    commit()
    git("worktree", "add", "linked")
    command = [sys.executable, "-m", "rfreport", "diff", "--against", "HEAD", "-o", str(tmp_path / "said.txt")]
    write(".git/hooks/pre-commit", f"#!/bin/sh\n{shlex.join(command)}\n").chmod(0o755)
    config(f"{folder}/configs/net", [conv("a", 5)])
    commit(folder)
    assert "kernel 3 → 5" in Path("said.txt").read_text(encoding="utf-8")


def test_a_repository_that_only_the_environment_names(config, diff, monkeypatch):
    config("configs/net", [conv("a")])
    commit()
    Path(".git").rename(".history")
    monkeypatch.setenv("GIT_DIR", ".history")
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    config("configs/net", [conv("a", 5)])
    assert causes(diff("--against", "HEAD")) == [("edited", "a")]


@pytest.fixture
def library(config, tmp_path_factory):
    """A submodule at `configs/library`, with a config that one of the project's extends."""
    origin = tmp_path_factory.mktemp("origin")
    run_git("init", origin)
    config(origin / "shared", [conv("a")])
    commit(origin)
    run_git("submodule", "add", origin, "configs/library")
    config("configs/own", extends="library/shared.yaml")
    commit()
    return Path("configs/library")


def test_a_submodule_is_read_at_the_commit_that_the_revision_records(library, config, diff, monkeypatch):
    assert not diff("--against", "HEAD")["changed"]
    config(library / "shared", [conv("a", 5)])
    commit(library)
    assert causes(diff("--against", "HEAD")) == [("edited", "a")] * 2
    for path in ("configs/own.yaml", library, library / "shared.yaml"):
        assert causes(diff(path, "--against", "HEAD")) == [("edited", "a")]
    monkeypatch.chdir(library)
    assert not diff(".", "--against", "HEAD")["changed"]


def test_a_submodule_that_has_been_removed(library, git, config, diff):
    git("rm", library)
    config("configs/own", [conv("a")])
    kinds = {it["network"]: it["kind"] for it in diff("--against", "HEAD")["networks"]}
    assert kinds == {"own": "same", "shared": "removed"}


def test_a_submodule_that_lacks_the_commit(library, git, cli):
    git("update-index", "--cacheinfo", f"160000,{'1' * 40},{library}")
    git("commit", "--message", "A revision")
    result = cli("diff", "--against", "HEAD")
    assert result.exit_code == 2
    assert f"git fetch origin {'1' * 40}" in result.stderr


def test_a_linked_folder_is_followed_on_both_sides(config, diff):
    config("team/base", [conv("a")])
    config("team/nets/report", extends="../base.yaml")
    Path("configs").mkdir()
    Path("configs/nets").symlink_to("../team/nets")
    Path("configs/again").symlink_to(".")
    commit()
    assert not diff("--against", "HEAD")["changed"]
    config("team/base", [conv("a", 5)])
    assert causes(diff("--against", "HEAD")) == [("edited", "a")]


def test_a_model_that_lfs_has_not_fetched(write, cli):
    model = write("net.prototxt", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n")
    commit()
    assert "git lfs fetch origin HEAD" in cli("diff", model, "--against", "HEAD").stderr
