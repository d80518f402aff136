"""`-o` and standard output: nothing is lost, and each way to fail has its own status."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tests.diff.networks import conv
from tests.diff.test_git import prototxt

RFREPORT = [sys.executable, "-m", "rfreport"]


@pytest.fixture(autouse=True)
def networks(config, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config("base", [conv("a")])
    config("configs/a", extends="../base.yaml")
    config("configs/b", model="../net.prototxt")
    config("unrelated", [conv("a")])
    write("net.prototxt", prototxt(5))
    write("keras.json", '{"class_name": "Sequential", "config": {}}')
    write("weights.pt", "weights")
    write("house/parts/changes.html.j2", "")
    write("house/custom.css", "h1 { color: red }")
    Path("link.txt").symlink_to("unrelated.yaml")
    Path("hard.txt").hardlink_to("base.yaml")


@pytest.mark.parametrize(
    "target",
    [
        "configs/b.yaml",
        "base.yaml",
        "net.prototxt",
        "unrelated.yaml",
        "keras.json",
        "weights.pt",
        "link.txt",
        "hard.txt",
        "house/custom.css",
        "house/parts/changes.html.j2",
    ],
)
def test_a_diff_replaces_no_input_config_or_model(cli, target):
    before = Path(target).read_bytes()
    result = cli("diff", "configs/a", "configs/b", "--format", "html", "--templates", "house", "-o", target)
    assert (result.exit_code, Path(target).read_bytes()) == (2, before)
    assert "give another" in result.stderr


@pytest.mark.parametrize("target", ["configs/a.yaml", "reports/a/layers.csv", "reports/b/ports.csv"])
def test_a_diff_against_git_replaces_nothing_in_its_folder(git, cli, target):
    cli("build", "--format", "csv", "--jobs", 1)
    git("add", "--all")
    git("commit", "--message", "A revision")
    assert cli("diff", target.partition("/")[0], "--against", "HEAD", "-o", target).exit_code == 2
    assert git("status", "--short") == ""


def test_a_diff_replaces_an_earlier_one_through_a_link(cli):
    Path("latest.json").symlink_to("diff.json")
    for new in ("configs/a", "configs/b"):
        assert cli("diff", "base", new, "-o", "latest.json").exit_code == 0
        Path("diff.json").chmod(0o640)
    assert cli("diff", "base", "configs/b", "-o", "diff.json").exit_code == 0
    assert Path("latest.json").is_symlink()
    assert Path("diff.json").stat().st_mode & 0o777 == 0o640
    assert "kernel" in Path("diff.json").read_text()


@pytest.mark.parametrize(("target", "status"), [("unrelated.yaml", 0), ("configs/a.yaml", 2), ("base.yaml", 2)])
def test_import_with_force_replaces_any_config_but_its_own_input(cli, target, status):
    before = Path(target).read_bytes()
    assert cli("import", "configs/a.yaml", "-o", target, "--force").exit_code == status
    assert (Path(target).read_bytes() == before) == bool(status)


def test_standard_output_can_be_named():
    command = [*RFREPORT, "diff", "base", "configs/b", "-o", "/dev/stdout"]
    piped = subprocess.run(command, capture_output=True, check=True).stdout
    assert b"kernel 3" in piped
    Path("log").write_bytes(b"earlier\n")
    with Path("log").open("ab") as log:
        subprocess.run(command, stdout=log, check=True)
    assert Path("log").read_bytes() == b"earlier\n" + piped


@pytest.mark.parametrize("arguments", [("diff", "base", "configs/b", "-o", "old.txt"), ("init", "new")])
def test_a_full_disk_leaves_no_part_of_a_file(arguments):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    Path("old.txt").write_text("An earlier diff")
    before = files()
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run([*RFREPORT, *arguments], capture_output=True, preexec_fn=fill_the_disk, env=environment)
    assert (run.returncode, run.stderr.count(b"\n")) == (2, 1)
    assert files() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [("--help",), ("show", "zf5")])
def test_standard_output_on_a_full_disk(arguments):
    with Path("/dev/full").open("wb") as full:
        run = subprocess.run([*RFREPORT, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (2, "error: the output cannot be written: No space left on device\n")


@pytest.mark.parametrize("arguments", [("--help",), ("show", "zf5"), ("diff", "zf5", "zf5", "-o", "/dev/stdout")])
def test_a_closed_pipe(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*RFREPORT, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@pytest.mark.parametrize("module", ["click", "rfreport.errors", "rfreport.cli.show", "yaml"])
def test_ctrl_c_while_the_command_loads(module):
    code = f"""if True:
        import sys
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r} or event == "exec" and {module!r} in sys.modules:
                raise KeyboardInterrupt
        sys.addaudithook(interrupt)
        from rfreport.cli import main
        main()
    """
    run = subprocess.run([sys.executable, "-c", code, "show", "zf5"], capture_output=True, text=True)
    assert run.returncode == 130
    assert "Traceback" not in run.stderr
