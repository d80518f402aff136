"""`port_to`, and the ports from TensorFlow. tests/frameworks/test_ports.py runs the PyTorch fixes for real."""

import random
import re

import pytest

import rfreport
from rfreport.analysis import Study
from rfreport.readers.design import load
from rfreport.report.index import IndexPage, entry
from tests.checks.test_findings import only, stem
from tests.geometry.networks import conv, layer, net
from tests.helpers import column, port

UP = layer("up", "deconv", kernel=3, stride=2, pad="same")
DOWN = conv("down", 3, stride=2, pad="same")
POOL = layer("pool", "maxpool", kernel=3, stride=2, pad="same")


def keras(*layers, **top):
    return net(*layers, framework="tensorflow", **top)


def port_findings(config):
    return [it for it in rfreport.analyze(config).review if it.code.startswith("port-")]


@pytest.mark.parametrize(
    ("window", "size", "pytorch", "caffe"),
    [
        (UP, 8, "no padding, then drop the last row and column", "no padding, then drop the last row and column"),
        (UP | {"kernel": 4}, 8, "", ""),
        (DOWN, 8, "F.pad(x, (0, 1, 0, 1)), then no padding (at this size only)",
         "pad: 2, then drop the first row and column (at this size only)"),
        (DOWN, 9, "", ""),
        (POOL, 8, "F.pad(x, (0, 1, 0, 1), value=float('-inf')), then no padding (at this size only)", ""),
        (POOL, 9, "", "pad: 1 (at this size only)"),
        (conv("c", 4, pad="same"), 8, "", "pad: 2, then drop the first row and column"),
        (layer("mean", "avgpool", kernel=3, stride=1, pad="same"), 8, "padding=1, count_include_pad=False",
         "pad: 1; the borders still differ, since Caffe counts its padding in an average"),
    ],
)  # fmt: skip
def test_fixes(window, size, pytorch, caffe):
    (row,) = (
        rfreport.analyze(keras(window, size=size)).conventions.fillna({"pytorch_fix": "", "caffe_fix": ""}).itertuples()
    )
    assert (row.pytorch_fix, row.caffe_fix) == (pytorch, caffe)


def test_caffes_fixes_hold_by_its_own_formulas():
    checked = 0
    for rng in map(random.Random, range(300)):
        kind, k, s, n = (
            rng.choice(["conv", "maxpool", "deconv"]),
            rng.randint(1, 6),
            rng.randint(1, 3),
            rng.randint(8, 20),
        )
        config = keras(layer("it", kind, kernel=k, stride=s, pad="same"), size=n, dims=1)
        (fix,) = column(rfreport.analyze(config).conventions, "caffe_fix")
        if not fix:
            continue
        p = int(re.match(r"pad: (\d+)|no padding", fix)[1] or 0)
        first, last = (int(it[1] or 1) if (it := re.search(end + r" (\d*)", fix)) else 0 for end in ("first", "last"))
        if kind == "deconv":
            assert ((n - 1) * s + k - 2 * p - first - last, p + first) == (n * s, max(k - s, 0) // 2)
            continue
        length = (n + 2 * p - k) // s + 1
        if kind == "maxpool":
            assert p < k
            length = -((n + 2 * p - k) // -s) + 1
            length -= p > 0 and (length - 1) * s >= n + p
        same = -(n // -s)
        assert (length - first - last, p - first * s) == (same, max((same - 1) * s + k - n, 0) // 2)
        checked += 1
    assert checked > 50


def test_a_tensorflow_network_is_told_of_its_port_to_pytorch():
    finding = only(keras(UP), "port-shift")
    assert finding.message.startswith("The usual PyTorch port")
    assert "moves up by 0.5 pixels" in finding.message  # one of the output's
    assert finding.hint == "For an exact port of up: no padding, then drop the last row and column."


def test_shifts_that_cancel_are_still_told_with_both_fixes():
    hint = only(keras(DOWN, UP), "port-shift").hint
    assert "down: F.pad" in hint
    assert "up: no padding" in hint


def test_a_fix_for_tensorflow_that_holds_at_one_size_says_so():
    """At 11, rounding up pads 1 after, as SAME does. At 13 it pads 2 after, and SAME 1 on each side."""
    config = net(layer("pool", "maxpool", kernel=3, stride=3, ceil=True), size=11)
    assert only(config, "port-size").hint.endswith("SAME (at this size only).")
    assert "this size" not in only(stem(224), "port-shift").hint


@pytest.mark.parametrize(
    ("port_to", "title", "cell"),
    [(None, "PyTorch", "shifts (PyTorch)"), ("Caffe", "Caffe", "resizes (Caffe)"), ("tensorflow", None, "matches"),
     ("none", None, "")],
)  # fmt: skip
def test_port_to_chooses_the_findings_and_the_index_but_not_the_table(port_to, title, cell):
    config = keras(UP, port_to=port_to)
    assert [it.message.split()[2] for it in port_findings(config)] == ([title] if title else [])
    index = IndexPage([entry(Study(load(it))) for it in (config, stem(225))], {})
    assert index.port(index.entries[0].sizes[0]) == cell
    assert index.port_head == ("Port" if title else "TF port")
    ports = rfreport.analyze(config).ports
    assert list(ports["convention"]) == ["floor", "caffe", "tf_same", "tf_valid", "tf_port", "torch_port", "caffe_port"]


def test_a_caffe_pooling_goes_to_pytorch_with_ceil_mode():
    assert not port_findings(net(layer("pool", "maxpool", kernel=3, stride=2), framework="caffe", port_to="pytorch"))


def test_a_pytorch_pooling_goes_to_caffe_with_a_crop():
    finding = only(stem(224) | {"framework": "pytorch", "port_to": "caffe"}, "port-size")
    assert "size 57 in place of 56" in finding.message
    assert finding.hint == "For an exact port of pool1: pad: 1, then drop the last row and column (at this size only)."


def test_port_to_is_inherited(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: zf5\nport_to: none\n")
    assert not port_findings({"extends": str(tmp_path / "base.yaml")})
    assert port_findings({"extends": str(tmp_path / "base.yaml"), "port_to": "tensorflow"})


def test_another_target_is_refused():
    with pytest.raises(rfreport.InputError, match="pytorch"):
        rfreport.analyze(keras(UP, port_to="jax"))


def test_expect_tf_port_does_not_follow_port_to():
    config = stem(224) | {"port_to": "none", "expect": [{"tf_port": "match"}]}
    assert "TensorFlow" in only(config, "expectation").message
    assert set(column(port(rfreport.analyze(config), "tf_port"), "verdict")) == {"shifted"}


def test_a_volume_beside_another_keeps_all_its_axes():
    pool = {"name": "pool", "type": "maxpool", "kernel": [2, 3, 3], "stride": 2}
    config = {"input": {"channels": 1, "sizes": ["8x10x10"]}, "layers": [pool], "port_to": "caffe"}
    # Floor: (10 - 3) // 2 + 1 = 4. Caffe rounds up, to 5.
    assert "has size 4x5x5 in place of 4x4x4" in " ".join(rfreport.analyze(config).findings["message"])
