"""Faults during a build leave every file whole, say what happened, and do not spoil the next build."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc")


def start(project, *options, prelude="", **popen):
    code = f"{prelude}\nfrom rfreport.cli import main\nmain()"
    command = [sys.executable, "-c", code, "build", project.configs, "-o", project.reports, "--format", "csv", *options]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True, **popen
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def versions(project, write):
    """A project in the middle of a change: its files before, and as they should be after."""
    for index in range(12):
        write(f"configs/v{index}.yaml", "extends: base.yaml\ninput: {sizes: [16, 17]}")
    write("configs/z.yaml", "extends: resnet50\noverride: {layer3: {repeat: 300}}")
    project.edit("base.yaml", "kernel: 3", "kernel: 5")
    project.build()
    new = project.files()
    project.edit("base.yaml", "kernel: 5", "kernel: 3")
    project.build()
    project.edit("base.yaml", "kernel: 3", "kernel: 5")
    return project.files(), new


def assert_whole_then_right(project, old, new):
    assert project.files().keys() == new.keys()
    assert all(content in (old[name], new[name]) for name, content in project.files().items())
    assert project.build().exit_code == 0
    assert project.files() == new


def workers_of(process):
    def children(pid):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    return [worker for child in children(process.pid) for worker in children(child) or [child]]


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130, "interrupted"),
        (lambda process: os.kill(workers_of(process)[-1], signal.SIGKILL), 2, "a worker was killed"),
        (lambda process: process.kill(), -signal.SIGKILL, ""),
    ],
    ids=["ctrl-c", "killed worker", "killed build"],
)
def test_signals(project, versions, fault, status, message):
    old, new = versions
    # A shell starts background jobs with Ctrl-C ignored.
    process = start(
        project, "--jobs", "2", "--force", prelude="import signal; signal.signal(2, signal.default_int_handler)"
    )
    wait_for(lambda: (project.reports / "base/layers.csv").read_bytes() == new["base/layers.csv"])
    fault(process)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == status
    assert message in stderr
    assert "Traceback" not in stderr
    assert_whole_then_right(project, old, new)


def test_a_disk_that_fills(project, versions):
    process = start(project, "--force", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
    _, stderr = process.communicate(timeout=120)
    assert (process.returncode, stderr.count("\n")) == (2, 1)
    assert "free some space" in stderr
    assert_whole_then_right(project, *versions)


def test_a_read_only_folder(project, versions, monkeypatch):
    def refuse(path, *_arguments, **_options):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    with monkeypatch.context() as patch:  # permission bits do not stop root, whom CI often runs as
        patch.setattr(Path, "write_bytes", refuse)
        result = project.build()
    assert result.exit_code == 2
    assert "Permission denied" in result.stderr
    assert_whole_then_right(project, *versions)


def test_two_builds_at_once(project, versions):
    first = start(project, "--force")
    wait_for((project.reports / ".rfreport/staging").exists)
    first.send_signal(signal.SIGSTOP)
    second = start(project, "--force")
    said = second.stderr.readline()
    first.send_signal(signal.SIGCONT)
    assert "Waiting for another build" in said
    for process in (first, second):
        process.communicate(timeout=120)
        assert process.returncode == 0
    assert project.files() == versions[1]


def test_without_pango(project):
    no_pango = (
        "import cffi\n"
        "def missing(self, name, *flags): raise OSError(f'cannot load library {name}')\n"
        "cffi.FFI.dlopen = missing"
    )
    process = start(project, "--format", "csv,html,pdf", "--jobs", "1", prelude=no_pango)
    stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, stdout.count("\n"), stderr.count("libpango-1.0-0")) == (2, 1, 1)
    assert {Path(name).suffix for name in project.files()} == {".csv", ".html"}
    assert project.build("--format", "pdf").exit_code == 0
    assert "base/report.pdf" in project.files()
    (project.reports / ".rfreport/cache.json").unlink()
    start(project, "--format", "pdf", "--jobs", "1", prelude=no_pango).communicate(timeout=120)
    assert {"base/report.pdf", "base/layers.csv", "index.pdf"} <= project.files().keys()


@pytest.mark.parametrize(("form", "unneeded"), [("csv", "jinja2 weasyprint onnx"), ("csv,html", "weasyprint onnx")])
def test_no_work_for_formats_left_out(project, form, unneeded):
    def imported(prelude="import atexit, sys; atexit.register(lambda: print(*sys.modules))"):
        return set(start(project, "--format", form, "--jobs", "1", prelude=prelude).communicate(timeout=120)[0].split())

    first = imported()
    assert "numpy" in first
    assert first.isdisjoint(unneeded.split())
    assert imported().isdisjoint({"numpy", "pandas", "yaml", "jinja2"})
