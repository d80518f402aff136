"""`expect`, against ResNet-50's published figures."""

import json

import pytest

from rfreport import InputError, analyze
from rfreport.files import package_folder
from tests.diff.networks import conv


@pytest.fixture
def unmet(write):
    def run(entry, base="resnet50", size=None):
        path = write("net.yaml", f"extends: {base}\nbaseline: resnet50\nexpect:\n  - {{{entry}}}\n")
        return [finding for finding in analyze(path, size).review if finding.code == "expectation"]

    return run


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("out: 7", "out: 8"),
        ("out: 7x7", "out: 7x8"),
        ("out: [7, 7], jump: (32, 32)", "out: [8, 7]"),
        ("rf_h: 427", "rf_w: 426"),
        ("Field: {min: 427, max: 427}", "rf: {min: 428}"),
        ("start: 0.5", "start: -0.5"),
        ("params: 25,557,032", "params: 25,557,033"),
        ("params: 25_557_032", "params: 1,000,000"),
        ("params: 25.6M", "params: 25.5M"),
        ("MACs: 4.1G", "macs: 4.10G"),
        ("macs: 4.09e9", "macs: 4.08E+09"),
        ("macs: {max: 4.1 G}", "macs: {max: 4G}"),
        ("layer: conv1, kernel: 7, pad_before: 3, channels: 64", "layer: conv1, stride_w: 1"),
        ("layer: conv1, activations: 802,816", "layer: conv1, activations: 800,000"),
        ("layer: fc, global_context: true", "layer: conv1, global_context: yes"),
        ("layer: layer1, rf: 35, params: 215,808", "layer: layer1, params: 0"),
        ("layer: 'layer4.*.conv2', out: 7", "layer: 'layer4.*.conv1', out: 7"),
        ("layer: 'layer?', params: {min: 200k}", "layer: 'layer?', params: {min: 1M}"),
        ("size: 321, out: 11", "size: [321, 224], out: 11"),
        ("layer: fc, out: 1", "layer: fc, rf: {min: 0}"),
    ],
)
def test_what_holds_and_what_does_not(unmet, holds, fails):
    assert unmet(holds) == []
    assert len(unmet(fails)) == 1


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("macs: {max_growth: 52%}", "macs: {max_growth: 51.8%}"),
        ("macs: {min_growth: 2G}", "macs: {max_growth: 2G}"),
        ("rf: {growth: 0}, jump: {growth: -50%}", "jump: {min_growth: 0}"),
        ("layer: layer4.2, out: {growth: 7}", "layer: layer4, macs: {max_growth: 100%}"),
    ],
)
def test_growth(unmet, holds, fails):
    assert unmet(holds, "resnet50_dilated") == []
    assert len(unmet(fails, "resnet50_dilated")) == 1


def test_the_tensorflow_port_matches_at_321_only(unmet):
    assert unmet("tf_port: match", size=321) == unmet("layer: layer4, tf_port: match", size=321) == []
    assert "moves 31 pixels" in unmet("tf_port: match", size="480x640")[0].message
    assert "shifted" in unmet("layer: conv1, tf_port: match")[0].message


def test_a_failure_says_where_what_and_why(unmet):
    (finding,) = unmet("macs: {max: 4G}, reason: The budget.")
    assert (finding.severity, finding.where.line, finding.hint) == ("error", 4, "The budget.")
    assert finding.message.startswith(
        "net.yaml:4: expected macs of the network to be at most 4G, but it is 4,089,184,256. "
        f"Most comes from conv1 ({7 * 7 * 3 * 64 * 112 * 112:,}), "
    )
    assert "Most comes from layer4.1.conv2 (299 to 363), layer4.2.conv2" in unmet("rf: {max: 400}")[0].message
    grown = unmet("jump: {growth: 0}", "resnet50_dilated")[0].message
    assert "from 32 to 16. Most of the change comes from layer4.0.conv2 (" in grown


@pytest.mark.parametrize(
    ("layers", "channels", "entry", "why"),
    [
        ([conv("a")], None, {"macs": {"max": "1T"}}, "`input.channels` is not given"),
        ([conv("a"), conv("b", 99, pad=0), conv("c")], 3, {"params": {"min": 0}}, "b does not fit"),
        ([conv("a", 99, pad=0), conv("b")], 3, {"rf": {"min": 0}}, "a does not fit"),
        ([{"name": "a", "type": "relu"}], 3, {"layer": "a", "kernel": 1}, "a has none"),
    ],
)
def test_an_empty_figure_fails(layers, channels, entry, why):
    findings = analyze({"input": {"sizes": 32, "channels": channels}, "layers": layers, "expect": entry}).findings
    (message,) = findings[findings.code == "expectation"].message
    assert message.endswith(f"but it is empty: {why}.")


def test_every_output_must_hold_and_fractions_are_exact():
    layers = [conv("a"), conv("near"), {"name": "far", "type": "upsample", "scale": 3, "from": "a"}]
    findings = analyze({"input": 32, "layers": layers, "expect": {"jump": "1/3"}}).findings
    (message,) = findings[findings.code == "expectation"].message
    assert message.startswith("expected jump of the output near to be 1/3, but it is 1.")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("layer: conv9, size: 321, rf: 7", "matches no layer: did you mean `conv1`?"),
        ("layer: layer1.1.downsample.0, rf: 7", "matches no layer"),
        ("size: 256, rf: 7", "256x256 is not one of the input sizes"),
        ("layer: conv1", "asserts nothing"),
        ("rf: ", "`rf` has no value"),
        ("rf: {}", "there is no limit"),
        ("mac: 4G", "did you mean `macs`?"),
        ("rf: {minimum: 4}", "unknown key `minimum`"),
        ("rf: large", "`rf` cannot be `large`"),
        ("rf: {min: 5, max: 4}", "could never hold"),
        ("rf_d: 7", "a 2-D network has no `rf_d`"),
        ("macs: [1G, 2G]", "a range is"),
        ("params: 25.6", "not a whole number"),
        ("macs: {max: 10%}", "use `max_growth`"),
        ("macs: {max_growth: 10%}", "add a `baseline`"),
        ("stride: 32", "use `jump`"),
        ("tf_port: false", "`tf_port` cannot be"),
    ],
)
def test_one_that_could_never_be_tested_is_bad_input(write, entry, said):
    network = (package_folder("configs") / "resnet50.yaml").read_text(encoding="utf-8")
    with pytest.raises(InputError) as caught:
        analyze(write("net.yaml", f"{network}  - {{{entry}}}\n"))
    assert said in caught.value.message
    assert caught.value.where.line == network.count("\n") + 1


@pytest.mark.parametrize("command", [["show"], ["check"], ["sizes"], ["diff", "zf5"], ["build", "--check"]])
def test_every_command_refuses_it(config, cli, command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = cli(*command, config("net", [conv("a")], expect={"layer": "b", "rf": 3}))
    assert result.exit_code == 2
    assert "matches no layer" in result.stderr


def test_the_shipped_networks_assert_figures_that_hold(cli):
    configs = sorted(package_folder("configs").glob("*.yaml"))
    assert all("\nexpect:" in path.read_text(encoding="utf-8") for path in configs)
    result = cli("check", *configs, "--format", "json")
    assert result.exit_code == 0
    assert "expectation" not in [finding["code"] for finding in json.loads(result.stdout)]
