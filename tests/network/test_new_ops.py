"""Ops added as docs/architecture.md says get right figures, and what they leave unsaid is unknown."""

import re
from pathlib import Path

import numpy as np
import pytest

from rfreport.config import layers as schema
from rfreport.config.values import Offset
from rfreport.network.axes import AxisMap, Slide
from rfreport.network.base import SAME_LENGTH, ChannelWise, Op
from rfreport.network.ops import Pointwise
from rfreport.readers import lowering
from tests.helpers import column, errors, network, port, row
from tests.network.test_contract import check_contract, network_of

GUIDE = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
FROM_THE_GUIDE = {"__name__": __name__}
exec(re.search(r"### A new op.*?```python\n(.*?)```", GUIDE, re.S)[1], FROM_THE_GUIDE)


class Rolled(AxisMap, frozen=True):
    shift: int

    width = step = period = 1
    border = "circular"
    stretch = None

    def taps(self, units):
        return units[:, None] - self.shift, np.ones((len(units), 1))


class Roll(ChannelWise, frozen=True):
    shift: tuple[int, ...]

    def fit(self, axis, lengths):
        return (Rolled(lengths[0], lengths[0], self.shift[axis]),)

    def length_rule(self, _axis):
        return SAME_LENGTH


class RollKeys(schema.Keys, frozen=True, kw_only=True):
    shift: Offset


class Terse(Op, frozen=True):
    """It says which samples it reads, and nothing else."""

    def fit(self, _axis, lengths):
        return (Slide(lengths[0], lengths[0] // 2, 2, 2),)

    def length_rule(self, _axis):
        return None


@pytest.fixture(autouse=True)
def _new_types(monkeypatch):
    types = {
        "windowattention": (FROM_THE_GUIDE["WindowAttentionKeys"], FROM_THE_GUIDE["_window_attention"]),
        "roll": (RollKeys, lambda keys, context: Roll(context.each(keys.shift))),
        "terse": (schema.Keys, lambda *_: Terse()),
        "silent": (schema.Keys, lambda *_: Op()),
    }
    for name, (keys, lower) in types.items():
        monkeypatch.setitem(schema.SCHEMAS, name, keys)
        monkeypatch.setitem(lowering._LOWERINGS, name, lower)


WINDOWS = {"name": "a", "type": "windowattention", "window": 7}
ROLL = {"name": "a", "type": "roll", "shift": 3}
PATCHES = {"type": "conv", "kernel": 4, "stride": 4}


@pytest.mark.parametrize(
    ("layers", "tiles"),
    [([WINDOWS], True), ([PATCHES, WINDOWS, {"type": "conv", "kernel": 3, "pad": 1}], True), ([ROLL], False)],
)
def test_they_keep_the_contract(layers, tiles):
    check_contract(network_of(layers), tiles)


def test_window_attention():
    analysis = network(WINDOWS, size=28, dims=1, channels=8)
    assert analysis.size_rules.axes[0].runs.text == "7n"
    (tiling,) = analysis.tilings[0].axes
    assert (tiling.step, tiling.halo) == (7, (0, 0))
    assert (analysis.streamings[0].causal, analysis.streamings[0].ahead) == (False, 6)
    assert (row(analysis, "a")["rf_w"], row(analysis, "a")["macs"]) == (7, 2 * 28 * 7 * 8)
    assert errors(network(WINDOWS, size=30)) == [("does-not-fit", "a")]


def test_window_attention_on_patches():
    analysis = network(PATCHES, WINDOWS, size=56, channels=3)
    assert analysis.size_rules.axes[0].clean.text == "28n"
    assert analysis.tilings[0].axes[0].step == 28
    assert analysis.locate("a", (6, 7)).box == ((0, 27), (28, 55))
    assert analysis.effective_fields[0].width50 == (14, 14)
    assert set(column(port(analysis, "tf_port"), "verdict")) == {"match"}


def test_a_roll_is_not_causal_and_cannot_be_tiled():
    analysis = network(ROLL, size=16, dims=1)
    assert analysis.size_rules.axes[0].runs.text == "any size"
    assert analysis.locate("a", 0).box == ((13, 13),)
    assert (analysis.streamings[0].causal, analysis.tilings[0].exact) == (False, False)
    assert analysis.tilings[0].reason == "a reads the far side of the map"


def test_what_an_op_does_not_state_is_unknown():
    analysis = network({"name": "a", "type": "terse"}, size=16, channels=3)
    figures = row(analysis, "a")
    assert (figures["out_h"], figures["rf_h"]) == (8, 2)
    assert (figures["channels"], figures["params"], figures["macs"]) == (None, None, None)
    assert analysis.size_rules.unknown == "the sizes of a follow no rule that is known"
    assert analysis.tilings[0].exact is None
    assert column(port(analysis, "tf_port"), "verdict") == [""]
    assert column(network({"type": "silent"}).findings, "code") == ["unknown-layer"]


def test_a_class_that_would_inherit_a_wrong_answer_cannot_be_made():
    with pytest.raises(TypeError, match="length_rule"):

        class Halving(Pointwise, frozen=True):
            fit = Terse.fit

    with pytest.raises(TypeError, match="period"):

        class Vague(AxisMap, frozen=True):
            width = step = 1
            taps = Rolled.taps


def test_a_new_op_has_a_report(cli, write, tmp_path):
    write("net.yaml", "input: {channels: 3, sizes: [28]}\nlayers: [{type: windowattention, window: 7}]")
    cli("build", tmp_path / "net.yaml", "--format", "html", "-o", tmp_path / "out")
    assert "windowattention1" in (tmp_path / "out/net/report.html").read_text(encoding="utf-8")
