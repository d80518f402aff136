import json

from tests.diff.networks import conv


def test_exit_status(config, cli):
    fine, failing = config("fine", [conv("a")]), config("failing", [conv("a")], expect={"rf": 5})
    gappy = config("gappy", [conv("a", 2, stride=4, pad=0)])
    assert [cli("check", path).exit_code for path in (fine, gappy, failing)] == [0, 0, 1]
    assert [cli("check", path, "--strict").exit_code for path in (fine, gappy, failing)] == [0, 1, 1]
    accepted = config("accepted", [conv("a")], expect={"rf": 5}, ignore={"code": "expectation"})
    assert cli("check", accepted, "--strict").exit_code == 0


def test_a_bad_config_does_not_stop_the_others(config, write, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("configs/bad.yaml", "layers: [")
    config("configs/failing", [conv("a")], expect={"rf": 5})
    text = cli("check")
    assert text.exit_code == 2
    assert "error: expectation in failing at 32x32: expected rf of the network to be 5, but it is 3." in text.stdout
    assert text.stderr.startswith("error: configs/bad.yaml:")
    found = json.loads(cli("check", "missing.yaml", "configs", "--format", "json").stdout)
    assert [(it["code"], it["file"]) for it in found if it["severity"] == "error"] == [
        ("unreadable", "missing.yaml"),
        ("unreadable", "configs/bad.yaml"),
        ("expectation", "configs/failing.yaml"),
    ]


def test_annotations_are_escaped_and_given_once(config, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    name = "50%0A\n::error::x"
    path = config("nets/a,b", [conv(name)], input={"sizes": [32, 48]}, expect={"layer": name, "rf": 5})
    (line,) = [it for it in cli("check", path, "--format", "github").stdout.splitlines() if it.startswith("::error")]
    assert line.startswith("::error file=nets/a%2Cb.yaml,line=1,col=")
    assert ",title=expectation in a%2Cb at 32x32%2C 48x48::expected rf of 50%250A\\n::error::x to be 5" in line


def test_offsets_as_large_as_the_input_of_a_strided_deformconv(config, cli):
    deform = {"name": "d", "type": "deformconv", "kernel": 3, "pad": 1, "stride": 2, "from": ["input", "offsets"]}
    result = cli("check", config("net", [conv("offsets", channels=18), deform]), "--format", "json")
    errors = [(it["code"], it["layer"]) for it in json.loads(result.stdout) if it["severity"] == "error"]
    assert (result.exit_code, errors) == (1, [("merge-size", "d")])


def test_the_port_of_an_output_whose_head_is_the_input(config, cli):
    layers = ["flatten", {"name": "fc", "type": "dense", "channels": 8}]
    assert cli("check", config("net", layers, expect=[{"output": "fc", "tf_port": "match"}])).exit_code == 0


def test_a_bad_sweep_does_not_stop_the_others(config, cli):
    failing = config("failing", [conv("a")], expect={"rf": 5})
    bad = config("bad", [conv("a") | {"channels": "$params"}], params={"params": 4}, sweep={"params": [4, 8]})
    result = cli("check", failing, bad, "--format", "json")
    errors = [it["code"] for it in json.loads(result.stdout) if it["severity"] == "error"]
    assert (result.exit_code, errors) == (2, ["expectation", "unreadable"])
