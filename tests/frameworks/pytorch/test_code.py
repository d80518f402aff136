"""Models that are named as Python code: finding it, keeping projects apart, errors, and stale reports."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

import pytest

import rfreport
from rfreport.output_names import SOURCE_FILE
from rfreport.readers.code import process
from tests.frameworks.pytorch.projects import PLAIN, computed, field_in


@pytest.fixture(autouse=True)
def _in_a_trusted_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RFREPORT_TRUST_CODE", "1")


def field(model, **options):
    return rfreport.analyze(model, 32, **options).summary["rf_h"].item()


def built(cli, *options):
    """The closing line of a build, and the field of each network."""
    result = cli("build", "--format", "csv", *(options or ("-j", 1)))
    return result.stdout, field_in(Path("reports/summary.csv").read_text())


def test_a_typed_name_is_consent_and_takes_arguments(write, cli, diff, monkeypatch):
    monkeypatch.delenv("RFREPORT_TRUST_CODE")
    write("model.py", PLAIN.format(kernel=3))
    write("other.py", PLAIN.format(kernel=5))
    shown = cli("show", "model.py:build", "--size", 32, "--arg", "kernel=7", "--table", "summary", "--format", "csv")
    assert field_in(shown.stdout) == [13]
    assert diff("model.py:build", "other:build", "--size", 32)["changed"]
    assert not diff("model.py:build", "other:build", "--size", 32, "--arg", "kernel=7")["changed"]


def test_a_typed_name_has_a_report_until_its_file_is_gone(write, cli, config):
    file = write("src/model.py", PLAIN.format(kernel=3))
    for size, state in ((32, "1 built"), (32, "1 up to date"), (48, "1 built")):
        assert state in built(cli, "src/model.py:build", "--size", size)[0]
    assert '"../../src/model.py:build"' in Path("reports/build", SOURCE_FILE).read_text()
    config("configs/a", [{"type": "conv", "kernel": 7}])
    assert built(cli)[1] == [7, 5]
    file.unlink()
    assert built(cli)[1] == [7]


def test_consent_reaches_workers_and_baselines_and_no_cache_stands_in_for_it(write, cli, config, monkeypatch):
    monkeypatch.delenv("RFREPORT_TRUST_CODE")
    write("model.py", PLAIN.format(kernel=3))
    config("configs/a", model="../model.py:build", input=32)
    child = config("configs/b", extends="a", args={"kernel": 5})
    assert built(cli, "-j", 2, "--trust-code")[1] == [5, 9]
    assert cli("build", "--format", "csv").exit_code == 2
    assert field_in(Path("reports/summary.csv").read_text()) == [5, 9]
    rfreport.analyze(child, trust_code=True).write("b.html")
    assert "What changed" in Path("b.html").read_text()


def test_projects_never_get_each_others_code(write):
    path, modules = list(sys.path), {"model", "parts"}
    for folder, kernel in (("a", 3), ("b", 5)):
        write(f"{folder}/parts.py", f"KERNEL = {kernel}")
        write(f"{folder}/model.py", computed("parts.KERNEL", "import parts"))
    write("patching.py", computed(3, "nn.Conv2d = lambda a, b, _, conv=nn.Conv2d: conv(a, b, 7)"))
    assert [field(f"{it}.py:build") for it in ("patching", "a/model", "b/model", "a/model")] == [13, 5, 9, 5]
    assert sys.path == path
    assert not modules & sys.modules.keys()
    assert not list(Path().rglob("__pycache__"))


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(write):
    file = write("model.py", PLAIN.format(kernel=3))
    py_compile.compile(file)
    before = file.stat()
    write("model.py", PLAIN.format(kernel=5))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert field("model.py:build") == 9


@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize("has_init", [True, False])
def test_relative_imports_and_printing(write, capfd, monkeypatch, has_init, forks):
    monkeypatch.setattr(process, "_can_fork", lambda: forks)
    if has_init:
        write("src/nets/__init__.py", "")
    write("src/nets/sizes.py", "KERNEL = 5")
    write("src/nets/deep/nets.py", computed("KERNEL", "from ..sizes import KERNEL\nprint('a'); os.write(1, b'b')"))
    assert field("src/nets/deep/nets.py:build") == 9
    assert capfd.readouterr().out == ""


FORWARD = """from torch import nn
class build(nn.Conv2d):
    def __init__(self): super().__init__(3, 4, 3)
    def forward(self, x):
        {}
"""


@pytest.mark.parametrize(
    ("code", "line", "said"),
    [
        ("x = 1\ndef build(:\n", 2, "SyntaxError"),
        ("x = 1\n1 / 0\n", 2, "ZeroDivisionError"),
        ("import sys\n\nsys.exit(0)\n", 3, "exits"),
        ("import argparse\np = argparse.ArgumentParser()\np.add_argument('a')\np.parse_args()\n", 4, "__main__"),
        ("from torch import nn\ndef build():\n    return nn.Conv2d(3, 4, 3, groups=2)\n", 3, "ValueError"),
        (FORWARD.format("return self.missing(x)"), 5, "missing"),
        (FORWARD.format("raise SystemExit(3)"), 5, "SystemExit"),
    ],
)
def test_an_error_gives_its_own_line_and_stops_no_other_config(write, cli, config, code, line, said):
    write("bad.py", code)
    write("good.py", PLAIN.format(kernel=3))
    for name in ("bad", "good"):
        config(f"configs/{name}", model=f"../{name}.py:build", input=32)
    result = cli("build", "--format", "csv", "-j", 1)
    assert result.exit_code == 2
    assert f"error: bad.py:{line}: " in result.stderr
    assert said in result.stderr
    assert field_in(Path("reports/summary.csv").read_text()) == [5]


def test_code_that_ends_its_process(write):
    write("model.py", "import os\nos._exit(0)")
    with pytest.raises(rfreport.InputError, match="ended its process"):
        field("model.py:build")


@pytest.mark.parametrize(
    ("setup", "file", "before", "after"),
    [
        ("from parts import k", "parts.py", "k = 3", "k = 5"),
        ("k = json.loads(pathlib.Path('k.json').read_text())", "k.json", "3", "5"),
        ("k = int(open('k.yaml').read()[-1])", "k.yaml", "!own 3", "!own 5"),
        ("k = 5 if os.path.exists('large') else 3", "large", None, "yes"),
        ("k = 3 + 2 * len(list(pathlib.Path('more').glob('*.py')))", "more/a.py", None, "pass"),
        ("try:\n    from local import k\nexcept ImportError:\n    k = 3", "local.py", None, "k = 5"),
    ],
)
def test_a_report_is_stale_when_what_its_code_read_has_changed(write, cli, config, setup, file, before, after):
    Path("more").mkdir()
    write("model.py", computed("k", setup))
    if before:
        write(file, before)
    for name in "ab":
        config(f"configs/{name}", model="../model.py:build", input=32)
    assert built(cli)[1] == [5, 5]
    write("unrelated.py", "pass")
    assert "2 up to date" in built(cli)[0]
    write(file, after)
    assert built(cli)[1] == [9, 9]


def test_an_import_inside_forward_counts(write, cli, config):
    write("model.py", FORWARD.format("import late; return nn.functional.max_pool2d(super().forward(x), late.k, 1)"))
    config("configs/a", model="../model.py:build", input=32)
    for kernel in (3, 5):
        write("late.py", f"k = {kernel}")
        assert built(cli)[1] == [kernel + 2]


def test_libraries_count_and_a_build_imports_torch_once_or_never(write, config):
    write("model.py", PLAIN.format(kernel=3))
    for name in "ab":
        config(f"configs/{name}", model="../model.py:build", input=32)
    write("site-packages/helper-1.dist-info/METADATA", "Name: helper\nVersion: 1\n")
    search_path = os.pathsep.join([str(Path(rfreport.__file__).parents[1]), str(Path("site-packages").absolute())])

    def build():
        command = [sys.executable, "-X", "importtime", "-m", "rfreport", "build", "--format", "csv", "-j1"]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": search_path})
        return "2 built" in result.stdout, result.stderr.count(" torch._C\n")

    assert [build(), build()] == [(True, 1), (False, 0)]
    write("site-packages/helper-1.dist-info/METADATA", "Name: helper\nVersion: 2\n")
    assert build() == (True, 1)


@pytest.mark.parametrize("args", [{"pretrained": True}, {"checkpoint_path": "a.pth"}, {"a": {"weights": "DEFAULT"}}])
@pytest.mark.parametrize("zoo", ["timm", "torchvision"])
def test_a_zoos_arguments_load_nothing(zoo, args):
    with pytest.raises(rfreport.InputError, match="would load a file"):
        rfreport.analyze({"model": f"{zoo}:resnet18", "args": args})


@pytest.mark.parametrize("zoo", ["timm", "torchvision"])
def test_a_zoo_takes_arguments_and_is_made_once(cli, zoo):
    pytest.importorskip(zoo)
    for classes, state in ((10, "1 built"), (10, "1 up to date"), (20, "1 built")):
        assert state in cli("build", f"{zoo}:resnet18", "--arg", f"num_classes={classes}", "--format", "csv").stdout
        assert f",{11_176_512 + 513 * classes}," in Path("reports/summary.csv").read_text()
