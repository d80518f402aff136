"""`--against`, in scratch repositories."""

import hashlib
from pathlib import Path

import pytest

from tests.diff.networks import causes, conv


@pytest.fixture
def commit(git):
    def run():
        git("add", "--all")
        git("commit", "--message", "A revision")

    return run


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_whole_flow(commit, cli, diff, tmp_path):
    assert cli("init").exit_code == cli("build", "--format", "csv").exit_code == 0
    commit()
    assert cli("diff", "--against", "HEAD", "--exit-code").exit_code == cli("build", "--check").exit_code == 0
    network = Path("configs/network.yaml")
    network.write_text(network.read_text().replace("conv2, type: conv,", "conv2, type: conv, stride: 2,"))
    before = everything(tmp_path)
    assert causes(diff(network, "--against", "HEAD")) == [("edited", "conv2")]
    assert cli("diff", "--against", "HEAD", "--exit-code").exit_code == cli("build", "--check").exit_code == 1
    gate = cli("check", "--format", "github")
    assert gate.exit_code == 1
    assert "::error file=configs/network.yaml,line=16," in gate.stdout
    assert "expected jump of conv3 to be 4, but it is 8" in gate.stdout
    assert everything(tmp_path) == before  # the index and the rest of .git too
    assert cli("build", "--format", "csv").exit_code == 1
    for path in ("reports", "reports/network", "reports/network/layers.csv"):
        assert causes(diff(path, "--against", "HEAD")) == [("edited", "conv2")]
    assert "expectation" in [finding["code"] for finding in diff("reports", "--against", "HEAD")["findings"]]


def test_what_a_config_extends_comes_from_the_revision_too(commit, config, diff, monkeypatch):
    config("shared/bäse net", [conv("a"), conv("b")])
    config("team/middle", extends="../shared/bäse net")
    config("team/top", extends="middle.yaml", override={"b": {"stride": 2}})
    commit()
    config("shared/bäse net", [conv("a", 5), conv("b")])
    monkeypatch.chdir("team")
    for path in ("top.yaml", "top"):
        assert causes(diff(path, "--against", "HEAD")) == [("edited", "a")]
    assert causes(diff(".", "--against", "HEAD")) == [("edited", "a")] * 2


def test_a_link_is_followed_in_the_revision(commit, config, diff):
    config("real", [conv("a")])
    Path("link.yaml").symlink_to("real.yaml")
    commit()
    config("real", [conv("a", 5)])
    assert causes(diff("link.yaml", "--against", "HEAD")) == [("edited", "a")]


def prototxt(kernel):
    return f"""
        input: "data" input_dim: 1 input_dim: 3 input_dim: 32 input_dim: 32
        layer {{ name: "a" type: "Convolution" bottom: "data" top: "a"
                 convolution_param {{ num_output: 4 kernel_size: {kernel} }} }}
    """


@pytest.mark.parametrize("in_lfs", [False, True])
def test_a_model_file_comes_from_the_revision(commit, config, write, diff, in_lfs):
    model = write("models/net.prototxt", prototxt(3))
    if in_lfs:
        oid = hashlib.sha256(model.read_bytes()).hexdigest()
        write(f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}", prototxt(3))
        model.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 1\n")
    config("configs/net", model="../models/net.prototxt")
    commit()
    write("models/net.prototxt", prototxt(5))
    for path in ("models/net.prototxt", "configs/net.yaml", "configs"):
        assert causes(diff(path, "--against", "HEAD")) == [("edited", "a")]


def test_paths_that_one_side_lacks(commit, config, diff, cli):
    gone = config("old/gone", [conv("a")])
    commit()
    gone.unlink()
    config("configs/fresh", [conv("a")])
    for path, name, kind in (
        ("configs", "fresh", "added"),
        ("configs/fresh.yaml", "fresh", "added"),
        ("old/gone.yaml", "gone", "removed"),
    ):
        assert diff(path, "--against", "HEAD")["networks"] == [{"network": name, "kind": kind}]
    assert "there is no `nowhere.yaml`, now or in HEAD" in cli("diff", "nowhere.yaml", "--against", "HEAD").stderr


@pytest.mark.parametrize("ref", ["nope", "--output=x", "HEAD~5", ""])
def test_an_unknown_revision(commit, config, cli, ref):
    config("net", [conv("a")])
    commit()
    result = cli("diff", "net.yaml", f"--against={ref}")
    assert result.exit_code == 2
    assert "git knows no revision" in result.stderr


def test_a_fault_in_the_revision_is_named_as_such(commit, config, cli, tmp_path):
    config("net", [conv("a", stride=0)])
    config("pinned", extends=str(tmp_path / "net.yaml"))
    commit()
    config("net", [conv("a")])
    assert cli("diff", "net.yaml", "--against", "HEAD").stderr.startswith("error: HEAD:net.yaml:1:")
    assert "absolute path" in cli("diff", "pinned.yaml", "--against", "HEAD").stderr


def test_outside_a_repository(config, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    result = cli("diff", config("net", [conv("a")]), "--against", "HEAD")
    assert result.exit_code == 2
    assert "needs a path in a git repository" in result.stderr


def test_the_variants_of_a_report_come_from_the_revision(commit, config, cli):
    config("configs/net", [conv("a") | {"channels": "$width"}], params={"width": 4}, sweep={"width": [4, 8]})
    assert cli("build", "--format", "csv").exit_code == 0
    commit()
    assert cli("diff", "reports", "--against", "HEAD", "--exit-code").exit_code == 0
