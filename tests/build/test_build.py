"""What a build writes, and when it writes it again."""

import csv
import os

import pytest

from rfreport.build import digests

NET = "input: {channels: 1, sizes: [16]}\nlayers: [{name: c, type: conv, kernel: 3, pad: 1}]\n"
CSVS = {"layers.csv", "conventions.csv", "ports.csv", "findings.csv"}


def networks(project):
    with (project.reports / "summary.csv").open() as file:
        return [row["network"] for row in csv.DictReader(file)]


def test_every_file_of_the_interface(project):
    result = project.build("--format", "csv,html,pdf", "--jobs", 2)
    assert result.exit_code == 0
    assert "3 networks" in result.stdout
    reports = {f"{name}/{file}" for name in ("base", "child", "other") for file in (*CSVS, "report.html", "report.pdf")}
    assert project.files().keys() == reports | {"index.html", "index.pdf", "summary.csv"}
    assert project.files()["index.pdf"].startswith(b"%PDF")


def test_the_csv_is_made_for_git_diff(project):
    project.build()
    _, row, end = project.files()["other/layers.csv"].decode().split("\n")
    assert row.startswith("16x16,c,conv,input,1,3,3,1,1,1,1,pad=1,1,1,1,1,16,16,1,1,3,3,3,3,3,3,0.5,0.5,false,256,10,")
    assert (end, "\r" in row) == ("", False)
    assert project.files()["summary.csv"].startswith(
        b"network,input,output,out_d,out_h,out_w,jump_d,jump_h,jump_w,rf_d,rf_h,rf_w,params,macs"
    )


def test_workers_give_the_same_bytes(project):
    project.build("--format", "csv,html", "--jobs", 1)
    alone = project.files()
    assert project.remade("--format", "csv,html", "--jobs", 2, "--force") == {"base", "child", "other", "index"}
    assert project.files() == alone


def test_only_what_changed_is_made_again(project):
    project.build()
    os.utime(project.configs / "base.yaml")
    assert project.remade() == set()
    assert "3 up to date" in project.build().stdout
    project.edit("base.yaml", "kernel: 3", "kernel: 5")
    assert project.remade() == {"base", "child", "index"}


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    project.build()
    before = (project.configs / "other.yaml").stat()
    project.edit("other.yaml", "kernel: 3", "kernel: 1")
    os.utime(project.configs / "other.yaml", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "other" in project.remade()


def test_a_baseline_and_a_model_file_count(project, write):
    window = "convolution_param { num_output: 1 kernel_size: 3 }"
    layer = f'layer {{ name: "c" type: "Convolution" bottom: "data" top: "c" {window} }}'
    write("configs/net.prototxt", f'input: "data" input_shape {{ dim: [1, 1, 16, 16] }}\n{layer}')
    write("configs/imported.yaml", "model: net.prototxt")
    write("configs/compared.yaml", NET + "baseline: child.yaml")
    project.build()
    project.edit("net.prototxt", "kernel_size: 3", "kernel_size: 5")
    assert project.remade() == {"imported", "index"}
    project.edit("base.yaml", "kernel: 3", "kernel: 5")
    assert "compared" in project.remade()


def test_a_new_neighbour_that_hides_a_shipped_network_counts(project, write):
    write("configs/mine.yaml", "extends: zf5")
    project.build()
    write("configs/zf5.yaml", NET)
    assert "mine" in project.remade()


def test_templates_options_and_version_count(project, write, monkeypatch):
    everything, html = {"base", "child", "other", "index"}, ("--format", "csv,html")
    own = write("look/notes.txt", "one").parent
    project.build(*html)
    assert project.remade(*html, "--paper", "letter") == everything
    assert project.remade(*html, "--templates", own) == everything
    assert project.remade(*html, "--templates", own) == set()
    write("look/notes.txt", "two")
    assert project.remade(*html, "--templates", own) == everything
    monkeypatch.setattr(digests, "package_folder", lambda _: own)
    assert project.remade(*html, "--templates", own) == everything
    monkeypatch.setattr("rfreport.version.__version__", "99")
    assert project.remade() >= {"base", "child", "other"}


@pytest.mark.parametrize("file", ["other/ports.csv", "other/report.html", "summary.csv", "index.html"])
@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_text(path.read_text() + "edited")]
)
def test_damaged_outputs_are_made_again(project, file, damage):
    project.build("--format", "csv,html")
    whole = project.files()
    damage(project.reports / file)
    if file.endswith(".html") and (project.reports / file).exists():
        whole[file.replace(".html", ".edited-1.html")] = (project.reports / file).read_bytes()
    project.build("--format", "csv,html")
    assert project.files() == whole


@pytest.mark.parametrize("forms", ["csv", "csv,html"])
@pytest.mark.parametrize("deletes", [False, True])
def test_edits_to_a_page_outlive_it(project, forms, deletes):
    page, notes = project.reports / "other/report.html", []
    for note in (b"<p>Too wide</p></main>", b"<p>Too deep</p></main>"):
        project.build("--format", "csv,html")
        notes.append(page.read_bytes().replace(b"</main>", note))
        page.write_bytes(notes[-1])
    if deletes:
        (project.configs / "other.yaml").unlink()
    else:
        project.edit("other.yaml", "kernel: 3", "kernel: 5")
    assert "as report.edited-2.html" in project.build("--format", forms).output
    project.build("--format", "csv,html")
    assert [it.read_bytes() for it in sorted(page.parent.glob("*.edited-*"))] == notes
    assert page.exists() != deletes


def test_windows_line_ends_are_no_edit(project):
    project.build("--format", "csv,html")
    whole, page = project.files(), project.reports / "other/report.html"
    page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))
    project.build("--format", "csv,html")
    assert project.files() == whole


@pytest.mark.parametrize("content", ["", "[]", '{"digest": "0", "manifest": {"reports": 1}}'])
def test_a_damaged_manifest_costs_a_full_build(project, content):
    project.build()
    (project.reports / ".rfreport/cache.json").write_text(content)
    assert project.remade() >= {"base", "child", "other"}


def test_a_format_left_out_does_not_stay_behind_stale(project):
    project.build("--format", "csv,html")
    project.edit("other.yaml", "kernel: 3", "kernel: 5")
    project.build("--format", "csv")
    assert {name for name in project.files() if name.endswith(".html")} == {"base/report.html", "child/report.html"}


def test_a_bad_config_stops_no_other_and_leaves_no_old_report(project):
    project.build("--format", "csv,html")
    project.edit("other.yaml", "kernel", "kernal")
    project.edit("base.yaml", "pad: 1", "pad: 0")
    result = project.build("--format", "csv,html")
    assert result.exit_code == 2
    assert "other.yaml:2:" in result.stderr
    assert networks(project) == ["base", "child"]
    assert not (project.reports / "other").exists()
    assert b"kernal" in project.files()["index.html"]
    assert project.build("--format", "csv,html").exit_code == 2


def test_an_error_finding_fails_every_build_but_writes_the_report(project):
    project.edit("other.yaml", "kernel: 3", "kernel: 33")
    for _ in range(2):
        result = project.build()
        assert result.exit_code == 1
        assert "does-not-fit" in result.stderr
    assert "other/findings.csv" in project.files()


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_a_deleted_config_loses_its_report_and_nothing_else(project, write, fresh_clone):
    project.build("--format", "csv,html")
    mine = [write("reports/other/notes.md", "mine"), write("reports/archive/layers.csv", "mine")]
    (project.configs / "other.yaml").unlink()
    if fresh_clone:
        (project.reports / ".rfreport/cache.json").unlink()
    project.build("--format", "csv,html")
    assert networks(project) == ["base", "child"]
    assert [path.name for path in (project.reports / "other").iterdir()] == ["notes.md"]
    assert all(path.read_text() == "mine" for path in mine)


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_building_one_config_keeps_the_others(project, cli, fresh_clone):
    project.build()
    whole = project.files()
    if fresh_clone:
        (project.reports / ".rfreport/cache.json").unlink()
    assert cli("build", project.configs / "other.yaml", "-o", project.reports, "--format", "csv").exit_code == 0
    assert project.files() == whole


def test_check_finds_stale_csvs_and_writes_nothing(project):
    assert project.build("--check").exit_code == 1
    assert not project.reports.exists()
    project.build()
    assert project.build("--check").exit_code == 0
    before = project.files()
    project.edit("child.yaml", "stride: 2", "stride: 1")
    (project.configs / "other.yaml").unlink()
    result = project.build("--check")
    assert result.exit_code == 1
    assert all(str(project.reports / name) in result.stdout for name in ("child/layers.csv", "other", "summary.csv"))
    assert "base" not in result.stdout
    assert project.files() == before


@pytest.mark.parametrize("name", ["other.yml", "more/Other.yaml"])
def test_two_configs_for_one_report(project, write, name):
    project.build()
    write(f"configs/{name}", NET)
    result = project.build()
    assert result.exit_code == 2
    assert result.stderr.count("both write") == 1
    assert networks(project) == ["base", "child", "other"]
    assert project.cli("check", project.configs).exit_code == 2


@pytest.mark.parametrize("name", ["...yaml", ".rfreport.yaml", "summary.csv.yaml", "a\\b.yaml", "a\x1b.yaml"])
def test_no_name_leaves_its_folder(project, cli, write, name):
    result = cli("build", write(f"configs/{name}", NET), "-o", project.reports)
    assert result.exit_code == 2
    assert project.files().keys() == {"index.html", "index.pdf"}
    assert {path.name for path in project.reports.parent.iterdir()} == {"configs", "reports"}


def test_a_doctored_summary_removes_nothing_outside(project, write):
    outside = write("layers.csv", "mine")
    write("reports/summary.csv", "network,input,output,x\n..,1,1,1\n")
    project.build()
    assert outside.exists()


def test_a_moved_project_keeps_the_reports_that_a_build_leaves_out(cli, write, tmp_path):
    for name in ("a", "b"):
        write(f"old/configs/{name}.yaml", NET)
    cli("build", tmp_path / "old/configs", "-o", tmp_path / "old/reports", "--format", "csv")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert cli("build", moved / "configs/a.yaml", "-o", moved / "reports", "--format", "csv").exit_code == 0
    assert (moved / "reports/b/layers.csv").exists()
    (moved / "configs/b.yaml").unlink()
    cli("build", moved / "configs", "-o", moved / "reports", "--format", "csv")
    assert not (moved / "reports/b").exists()
