"""A report goes only when its source is gone or faulty, in any copy of the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rfreport.build import worker
from rfreport.output_names import SOURCE_FILE
from tests.build.conftest import run_git
from tests.diff.test_git import prototxt

with_and_without_git = pytest.mark.parametrize("here", ["in git", "no git"], indirect=True)


def test_a_clone_that_builds_one_folder_keeps_the_other_reports(here, tmp_path):
    here.net("configs/cls/a.yaml")
    here.net("configs/seg/b.yaml")
    here.put("lenet.prototxt", prototxt(3))
    here.build("configs", "lenet.prototxt", "zf5")
    before = here.files()
    here.clone_to(tmp_path / "clone")
    assert "perhaps out of date: a, lenet and zf5" in here.build("configs/seg").stderr
    here.build()
    assert "not checked, and perhaps out of date: lenet and zf5" in here.build("--check").stderr
    assert here.files() == before
    Path("lenet.prototxt").unlink()
    here.build("--check", status=1)
    assert "removed the report of lenet: its source, lenet.prototxt, is gone" in here.build().stderr
    assert not Path("reports/lenet").exists()


def test_the_source_file_is_the_same_wherever_and_however_it_is_made(here, tmp_path):
    config = here.net("configs/deep/a.yaml")
    here.build()
    assert here.files()[f"a/{SOURCE_FILE}"] == b'{"file": "../../configs/deep/a.yaml"}\n'
    before = here.files()
    config.write_text(f"# A comment\n{config.read_text()}")
    (tmp_path / "link").symlink_to(tmp_path / "p")
    for folder, source, output in (
        ("p/configs/deep", "a", "../../reports"),
        (".", "link/configs", "p/reports"),
        (".", tmp_path / "p/configs", "link/reports"),
    ):
        shutil.rmtree(tmp_path / "p/reports")
        here.enter(tmp_path / folder)
        here.build(source, "-o", output, "--format", "csv,html")
        assert here.files(output).items() >= before.items()


@with_and_without_git
def test_a_copy_goes_by_its_own_configs(here, tmp_path):
    here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    here.build()
    here.copy_to(tmp_path / "q")
    Path("configs/b.yaml").unlink()
    assert str(Path("reports/b")) in here.build("--check", status=1).stdout
    here.net("configs/a.yaml", 5)
    here.build()
    assert b"conv,input,1,5,5" in here.files()["a/layers.csv"]
    assert not Path("reports/b").exists()


@with_and_without_git
def test_a_source_outside_the_project_is_not_missed_in_a_copy(here, tmp_path):
    here.net("configs/a.yaml")
    here.build("configs", here.net("../outside.yaml"))
    before = here.files()
    here.copy_to(tmp_path / "elsewhere/q")
    here.build()
    here.build("--check")
    assert here.files() == before


def test_a_source_that_git_ignores_is_not_missed_in_a_clone(here, tmp_path):
    here.put(".gitignore", "models/\n")
    here.net("configs/a.yaml")
    here.build("configs", here.put("models/big.prototxt", prototxt(3)))
    here.clone_to(tmp_path / "clone")
    here.build()
    assert "big/layers.csv" in here.files()


def test_configs_that_git_has_not_checked_out_are_not_gone(here, tmp_path):
    run_git("init", tmp_path / "library")
    here.enter(tmp_path / "library")
    here.net("shared.yaml")
    here.commit()
    here.enter(tmp_path / "p")
    run_git("submodule", "add", tmp_path / "library", "configs/library")
    here.net("configs/own/a.yaml")
    here.net("configs/sparse/b.yaml")
    here.build()
    before = here.files()
    here.clone_to(tmp_path / "clone")
    run_git("sparse-checkout", "set", "configs/own", "reports")
    assert not Path("configs/sparse").exists()
    here.build()
    assert here.files() == before


@with_and_without_git
def test_a_moved_config_takes_over_its_report(here):
    here.net("configs/old/a.yaml")
    here.net("configs/b.yaml")
    here.build()
    Path("configs/old").rename("configs/new")
    here.build("configs/b.yaml")
    here.build("--check")
    assert "removed" not in here.build().stderr
    assert b"configs/new/a.yaml" in here.files()[f"a/{SOURCE_FILE}"]


def test_a_file_of_the_same_name_elsewhere_keeps_no_report_alive(here):
    for path in ("configs/a.yaml", "configs/b.yaml", "training/b.yaml"):
        here.net(f"vision/{path}")
    here.enter("vision")
    here.build()
    Path("configs/b.yaml").unlink()
    here.build("--check", status=1)


def test_the_only_config_can_be_renamed(here):
    here.put("reports/.gitattributes", "*.csv text eol=lf\n")
    config = here.net("configs/a.yaml")
    here.build()
    config.rename("configs/b.yaml")
    here.build()
    here.build("--check")


def test_a_moved_output_folder_loses_nothing(here):
    here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    here.build()
    Path("docs").mkdir()
    Path("reports").rename("docs/reports")
    here.build("configs/a.yaml", "-o", "docs/reports")
    assert "b/layers.csv" in here.files("docs/reports")


@pytest.mark.parametrize("text", ["layers: [", "input: 16\nlayers: [relu]"], ids=["broken", "sound"])
@pytest.mark.parametrize("rival", ["v2/net.yaml", "v2/NET.yml"])
def test_two_living_configs_of_one_name_are_refused(here, text, rival):
    here.net("v1/net.yaml")
    here.build("v1")
    before = here.files()
    here.put(rival, text)
    for options in ((), ("--force",), ("--check",)):
        message = here.build("v2", *options, status=2).stderr
        assert rival in message and "v1/net.yaml" in message
    assert here.files() == before


def test_a_copy_of_a_report_is_the_users(here):
    config = here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    here.build("--format", "csv,html")
    shutil.copytree("reports/a", "reports/a_in_march")
    before = here.files("reports/a_in_march")
    config.unlink()
    here.build()
    assert here.files("reports/a_in_march") == before


def test_a_fault_in_a_config_removes_its_report_and_says_so(here):
    here.net("configs/a.yaml")
    here.build("--format", "csv,html")
    here.net("configs/a.yaml", "three")
    assert "removed the report of a: configs/a.yaml no longer describes a network" in here.build(status=2).stderr
    assert here.files().keys() == {".gitattributes"}


def _lfs_pointer(_patch):
    Path("m.prototxt").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")


def _unreadable(patch):
    def refusing(path, *arguments, opened=Path.open, **options):  # permission bits do not stop root
        if path.name == "m.prototxt":
            raise PermissionError(13, "Permission denied")
        return opened(path, *arguments, **options)

    patch.setattr(Path, "open", refusing)


def _no_package(patch):
    Path("configs/a.yaml").write_text("model: torchvision:resnet18\ninput: 224")
    for package in ("torch", "torchvision"):
        patch.setitem(sys.modules, package, None)


def _broken_baseline(_patch):
    Path("old.yaml").write_text("layers: [")
    Path("configs/a.yaml").write_text("model: ../m.prototxt\nbaseline: ../old.yaml\nexpect: {macs: {growth: 0}}")


def _missing_model(_patch):
    Path("m.prototxt").unlink()


def _our_crash(patch):
    patch.setattr(worker, "_count_findings", lambda *_: 1 / 0)


@pytest.mark.parametrize(
    "mishap", [_lfs_pointer, _unreadable, _no_package, _broken_baseline, _missing_model, _our_crash]
)
def test_a_failure_that_says_nothing_of_the_network_keeps_its_report(here, monkeypatch, mishap):
    here.put("m.prototxt", prototxt(3))
    here.put("configs/a.yaml", "model: ../m.prototxt")
    here.net("configs/b.yaml")
    here.build()
    before = here.files()
    here.forget()
    mishap(monkeypatch)
    assert "kept, and perhaps out of date: a" in here.build("--format", "csv,html", status=2).stderr
    here.build("--check", status=2)
    assert here.files().items() >= before.items()
    assert b"./a/report.html" not in here.files()["index.html"]


def test_a_linked_folder_is_followed_once(here):
    here.put("../more/gate.yaml", "input: 16\nlayers: [relu]\nexpect: {out: 15}")
    here.net("configs/a.yaml")
    Path("configs/more").symlink_to("../../more")
    Path("configs/again").symlink_to(".")
    here.build(status=1)
    assert here.cli("check").exit_code == 1
    assert b"../../configs/more/gate.yaml" in here.files()[f"gate/{SOURCE_FILE}"]
    shutil.rmtree("../more")
    assert "configs/more: this folder cannot be searched" in here.build(status=2).stderr
    assert "gate/layers.csv" in here.files()


def test_an_unreadable_folder_is_an_error_that_stops_no_other(here, monkeypatch):
    def refusing(path, listed=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return listed(path)

    here.net("configs/locked/a.yaml")
    here.build()
    here.net("configs/b.yaml")
    monkeypatch.setattr(os, "scandir", refusing)
    assert "Permission denied" in here.build(status=2).stderr
    assert {"a/layers.csv", "b/layers.csv"} <= here.files().keys()
    assert "current" not in here.build("--check", status=2).stdout
    assert here.cli("check").exit_code == here.cli("diff", "configs", "reports").exit_code == 2


def two_branches(here):
    """Each adds a network, and their rows meet in summary.csv. The second is checked out."""
    here.net("configs/a.yaml")
    here.build()
    here.commit()
    for name, start in (("m", "HEAD"), ("n", "HEAD~")):
        run_git("checkout", "-b", name, start)
        here.net(f"configs/{name}.yaml")
        here.build()
        here.commit()


@pytest.mark.parametrize("with_init", [False, True])
def test_two_branches_that_each_add_a_network_merge_cleanly(here, with_init):
    if with_init:
        here.cli("init")
    two_branches(here)
    run_git("merge", "m")
    here.build("--check")


def test_conflict_markers_are_built_over(here):
    here.put("reports/.gitattributes", "*.csv text eol=lf\n")
    two_branches(here)
    with pytest.raises(subprocess.CalledProcessError):
        run_git("merge", "m")
    for file in ("layers.csv", SOURCE_FILE):
        text = Path("reports/a", file).read_text()
        here.put(f"reports/a/{file}", f"<<<<<<< HEAD\n{text}=======\n{text.replace('configs', 'was')}>>>>>>> m\n")
    here.build("--check", status=1)
    here.forget()
    here.build("configs/a.yaml")
    here.build("--check")
    assert not any(b"<<<" in content for content in here.files().values())


def test_a_checkout_with_windows_line_ends(here, tmp_path):
    here.net("configs/a.yaml")
    here.net("configs/b.yaml")
    here.build()
    here.clone_to(tmp_path / "clone", "--config", "core.autocrlf=true")
    assert here.files()[f"a/{SOURCE_FILE}"].endswith(b"\r\n")
    here.build("--check")
    here.build("configs/a.yaml")
    assert run_git("diff") == ""
    Path("configs/b.yaml").unlink()
    here.build()
    assert not Path("reports/b").exists()


def as_version_one_wrote_it(here):
    here.forget()
    for record in Path("reports").glob(f"*/{SOURCE_FILE}"):
        record.unlink()


@pytest.mark.parametrize("committed", [False, True])
def test_git_shows_that_the_config_of_an_unrecorded_report_was_deleted(here, tmp_path, committed):
    for name in ("a", "zf5"):
        here.net(f"configs/{name}.yaml")
    here.put("models/caffe/lenet.prototxt", prototxt(3))
    here.build("configs", "models/caffe/lenet.prototxt")
    as_version_one_wrote_it(here)
    here.clone_to(tmp_path / "clone")
    Path("configs/zf5.yaml").unlink()
    if committed:
        here.commit()
    assert "stale: reports/zf5" in here.build("--check", status=1).stdout
    assert "removed the report of zf5: its source, configs/zf5.yaml, is gone" in here.build().stderr
    assert "but for 1 other report, not checked" in here.build("--check").stdout
    assert Path("reports/lenet/layers.csv").exists()


@with_and_without_git
def test_an_unrecorded_report_with_no_source_in_sight_is_kept_and_is_not_current(here):
    here.net("configs/a.yaml")
    config = here.net("configs/b.yaml")
    here.put("lenet.prototxt", prototxt(3))
    here.build("configs", "lenet.prototxt")
    as_version_one_wrote_it(here)
    config.unlink()
    assert "no source was found for b;" in here.build().stderr
    assert Path("reports/b/layers.csv").exists()
    assert here.build("--check", status=1).stdout.startswith("stale: reports/b\n1 network")
    shutil.rmtree("reports/b")
    here.build()
    here.build("--check")


def test_a_model_file_does_not_vouch_for_the_report_of_a_deleted_config(here):
    here.net("configs/a.yaml")
    here.put("lenet.prototxt", prototxt(3))
    config = here.put("configs/lenet.yaml", "model: ../lenet.prototxt\n")
    here.build()
    as_version_one_wrote_it(here)
    here.commit()
    config.unlink()
    here.build()
    assert "stale: reports/lenet" in here.build("--check", status=1).stdout
    assert Path("reports/lenet/layers.csv").exists()


@with_and_without_git
def test_an_output_folder_that_is_moved_deeper_loses_no_report(here):
    here.net("configs/a.yaml")
    here.put("lenet.prototxt", prototxt(3))
    here.build("configs", "lenet.prototxt")
    Path("docs").mkdir()
    Path("reports").rename("docs/reports")
    assert "no source was found for lenet" in here.build("-o", "docs/reports").stderr
    assert Path("docs/reports/lenet/layers.csv").exists()
    here.build("-o", "docs/reports", "lenet.prototxt")
    here.build("-o", "docs/reports", "--check")


def test_a_refused_namesake_leaves_the_index_as_it_was(here):
    here.net("configs/a.yaml")
    here.build("--format", "csv,html")
    before = here.files()
    here.put("scratch/a.yaml", "layers: [")
    for forms in ("csv", "csv,html"):
        here.build("scratch/a.yaml", "--format", forms, status=2)
        assert here.files() == before
