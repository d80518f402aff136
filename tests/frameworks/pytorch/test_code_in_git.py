"""A team's own model, from `init` to a pull request. The old side of a diff must run the revision's code alone."""

import sys
from importlib.util import spec_from_file_location
from pathlib import Path

import pytest

from tests.frameworks.pytorch.projects import computed, field_in


@pytest.fixture
def commit(git, monkeypatch):
    monkeypatch.setenv("RFREPORT_TRUST_CODE", "1")

    def run():
        git("add", "-A")
        git("commit", "-m", "a")

    return run


def fields(changes):
    return [(total["rf"]["before"], total["rf"]["after"]) for total in changes["totals"]]


def test_from_init_to_a_diff(write, cli, diff, git):
    write("src/matting/__init__.py", "")
    write("src/matting/blocks.py", "KERNEL = 3\n")
    write(
        "src/matting/net.py",
        """
        import torch
        from torch import nn

        from .blocks import KERNEL

        class Matting(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.stem = nn.Conv2d(4, width, KERNEL, padding="same")
                self.alpha = nn.Conv2d(width, 1, 3, padding=1)
                self.color = nn.Conv2d(width, 3, 1)

            def forward(self, image, trimap):
                features = self.stem(torch.cat([image, trimap], 1))
                return {"alpha": self.alpha(features), "color": self.color(features)}
        """,
    )
    assert cli("init", "src/matting/net.py:Matting", "--arg", "width=8", "--size", 64).exit_code == 0
    config = Path("configs/Matting.yaml")
    tensors = "  tensors: {image: [1, 3, H, W], trimap: [1, 1, H, W]}"
    config.write_text(config.read_text().replace("  # tensors:", tensors))
    assert cli("build", "--trust-code", "--format", "csv,html").exit_code == 0
    assert field_in(Path("reports/summary.csv").read_text()) == [5, 3]
    git("add", "-A")
    git("commit", "-m", "a")
    assert cli("build", "--check", "--trust-code").exit_code == 0
    assert not diff("--against", "HEAD", "--trust-code")["changed"]

    write("src/matting/blocks.py", "KERNEL = 7\n")
    stale = cli("build", "--check", "--trust-code")
    assert (stale.exit_code, "Matting/layers.csv" in stale.stdout) == (1, True)
    changes = diff("--against", "HEAD", "--trust-code")
    assert [cause["layer"] for cause in changes["causes"]] == ["stem"]
    assert fields(changes) == [([5, 5], [9, 9]), ([3, 3], [7, 7])]
    assert git("status", "--short") == " M src/matting/blocks.py\n"


class EditableFinder:
    """As setuptools installs one, for a package whose folder has another name."""

    def find_spec(self, name, _path=None, _target=None):
        return spec_from_file_location(name, self.folder / "__init__.py") if name == "ourlib" else None


@pytest.mark.parametrize("route", ["path", "finder", "inserted", "submodule"])
def test_an_editable_install_does_not_lead_to_the_work_tree(write, config, diff, git, commit, monkeypatch, route):
    folder = Path("src/lib" if route == "finder" else "src/ourlib").absolute()
    write(folder / "__init__.py", "from .sizes import k")
    write(folder / "sizes.py", "import pathlib\nk = int(pathlib.Path(__file__).with_name('k.txt').read_text())")
    write(folder / "k.txt", "3")
    setup = f"sys.path.insert(0, {str(folder.parent)!r})\n" if route == "inserted" else ""
    write("model.py", computed("k", f"{setup}from ourlib import k"))
    config("configs/a", model="model:build", input=32)
    if route == "finder":
        monkeypatch.setattr(EditableFinder, "folder", folder, raising=False)
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, EditableFinder()])
    elif route != "inserted":
        monkeypatch.syspath_prepend(folder.parent)
    if route == "submodule":
        for command in (["init"], ["add", "-A"], ["commit", "-m", "a"]):
            git("-C", "src", *command)
        git("submodule", "add", "./src", "src")
    commit()
    write(folder / "k.txt", "5")
    for path in ("configs", "model.py:build", "model:build"):
        assert fields(diff(path, "--against", "HEAD", "--size", 32)) == [([5, 5], [9, 9])]


def test_a_config_from_outside_the_repository_names_the_revisions_code(write, config, diff, commit, tmp_path_factory):
    base = write(tmp_path_factory.mktemp("outside") / "base.yaml", "{model: 'model:build', input: 32}")
    config("configs/a", extends=str(base))
    write("model.py", computed(3))
    commit()
    write("model.py", computed(5))
    assert fields(diff("--against", "HEAD")) == [([5, 5], [9, 9])]


def test_a_read_of_the_work_tree_is_refused(write, cli, commit):
    file = write("k.txt", "3")
    write("model.py", computed("k", f"try:\n    k = int(open({str(file)!r}).read())\nexcept BaseException:\n    k = 3"))
    commit()
    write("k.txt", "5")
    result = cli("diff", "model.py:build", "--against", "HEAD", "--size", 32)
    assert (result.exit_code, "as it is today" in result.stderr) == (2, True)


@pytest.mark.parametrize("is_checkout", [False, True])
def test_an_installed_copy_of_the_project_is_refused(write, cli, commit, monkeypatch, tmp_path_factory, is_checkout):
    place = tmp_path_factory.mktemp("checkout") if is_checkout else Path(".venv/site-packages")
    write("pyproject.toml", "[project]\nname = 'ourlib'")
    write(".gitignore", ".venv")
    write("src/ourlib/__init__.py", "k = 3")
    monkeypatch.syspath_prepend(write(place / "ourlib/__init__.py", "k = 5").parents[1])
    write("model.py", computed("k", "from ourlib import k"))
    commit()
    result = cli("diff", "model.py:build", "--against", "HEAD", "--size", 32)
    assert (result.exit_code, "installed copy of `ourlib`" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("file", "content", "line"),
    [
        ("ourlib/_version.py", "version = '1'", "from ._version import version"),
        ("ourlib/VERSION", "1", "open(__path__[0] + '/VERSION').read()"),
        ("ourlib.egg-info/PKG-INFO", "Name: ourlib\nVersion: 1", "import importlib.metadata as m; m.version('ourlib')"),
    ],
)
def test_the_old_side_gets_an_ignored_version_file(write, diff, commit, file, content, line):
    write(".gitignore", "_version.py\nVERSION\n*.egg-info")
    write(file, content)
    write("ourlib/__init__.py", line)
    write("model.py", computed(3, "import ourlib"))
    commit()
    write("model.py", computed(5, "import ourlib"))
    assert fields(diff("model.py:build", "--against", "HEAD", "--size", 32)) == [([5, 5], [9, 9])]


def test_the_old_side_gets_an_extension_until_its_source_changes(write, cli, diff, commit):
    write(".gitignore", "*.so")
    write("ops.so", "compiled")
    write("csrc/ops.cpp", "int k;")
    write("model.py", computed(3, "open('ops.so').read()"))
    commit()
    write("model.py", computed(5, "open('ops.so').read()"))
    assert fields(diff("model.py:build", "--against", "HEAD", "--size", 32)) == [([5, 5], [9, 9])]
    write("csrc/ops.cpp", "long k;")
    assert cli("diff", "model.py:build", "--against", "HEAD", "--size", 32).exit_code == 2


def test_another_ignored_file_cannot_hide_an_edit(write, cli, commit):
    write(".gitignore", "generated.py")
    write("generated.py", "k = 3")
    write("model.py", computed("k", "from generated import k"))
    commit()
    write("generated.py", "k = 5")
    result = cli("diff", "model.py:build", "--against", "HEAD", "--size", 32)
    assert (result.exit_code, "only what was committed" in result.stderr) == (2, True)


@pytest.mark.parametrize("step", ["x.tril({})", "nn.functional.max_pool2d(x, {}) if x.sum() > 0 else x"])
def test_an_edit_that_cannot_be_read_is_not_called_no_change(write, cli, commit, step):
    code = "from torch import nn\nclass Net(nn.Conv2d):\n    def forward(self, x):\n        return super().forward({})"
    code += "\ndef build():\n    return Net(3, 4, 3)"
    write("model.py", code.format(step.format(2)))
    commit()
    write("model.py", code.format(step.format(4)))
    said = cli("diff", "model.py:build", "--against", "HEAD", "--size", 32).stdout
    assert ("No changes" in said, "may not show" in said) == (False, True)
