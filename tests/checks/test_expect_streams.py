"""`expect` on causality, look-ahead, and an output as large as the input."""

import pytest

import rfreport
from rfreport.errors import InputError
from tests.geometry.networks import conv, layer, net

CAUSAL = conv("past", 81, pad="causal")
LOOKING = conv("future", 161, pad=[[0, 160]])  # 20 ms at 8 kHz


def failures(entry, *layers, rate=8000, **keys):
    config = net(*layers, **({"dims": 1, "size": 1000} | keys), expect=[entry])
    if rate:
        config["input"]["sample_rate"] = rate
    return " ".join(it.message for it in rfreport.analyze(config).review if it.code == "expectation")


@pytest.mark.parametrize(
    "entry",
    [
        {"causal": False},
        {"layer": "past", "causal": True, "ahead": 0},
        {"ahead": 160, "behind": "10 ms"},
        {"ahead": {"max": "20ms"}},
        {"ahead": {"min": 100, "max": "0.02s"}},
        {"out": "input"},
    ],
)
def test_what_holds(entry):
    assert failures(entry, CAUSAL, LOOKING) == ""


@pytest.mark.parametrize(
    ("entry", "last", "words"),
    [
        ({"ahead": {"max": "19.9ms"}}, LOOKING, "at most 19.9ms, but it is 160 samples (20 ms)."),
        ({"ahead": {"max": 159}}, LOOKING, "it is 160 samples"),
        ({"behind": "11ms"}, LOOKING, "it is 80 samples (10 ms)"),
        ({"causal": True}, LOOKING, "it reads 160 samples (20 ms) ahead"),
        ({"causal": False}, layer("r", "relu"), "it is true"),
        ({"behind": {"max": "9s"}}, layer("r", "recurrent", channels=1), "no bound, through r"),
        ({"causal": True}, layer("r", "recurrent", channels=1, direction="backward"), "no bound, through r"),
        ({"ahead": {"max": "9s"}}, layer("n", "instancenorm"), "n normalises by statistics"),
        ({"causal": True}, layer("p", "globalpool"), "p (globalpool) reads the whole map"),
        ({"causal": True}, conv("wide", 2000), "wide does not fit"),
        ({"out": "input"}, conv("c", 3), "to be the input's size, but it is 998, from 1000"),
    ],
)
def test_what_fails_says_why(entry, last, words):
    assert words in failures(entry, CAUSAL, last)


def test_each_axis_of_an_image():
    layers = [conv("c", "3x5", pad=[0, [4, 0]])]
    assert failures({"out_w": "input", "causal": True}, *layers, dims=2, size="8x100") == ""
    assert "it is 6x100, from 8x100" in failures({"out": "input"}, *layers, dims=2, size="8x100")


@pytest.mark.parametrize(
    ("entry", "dims", "words"),
    [
        ({"ahead": {"max": "20ms"}}, 1, "needs a sample rate"),
        ({"causal": True}, 2, "needs a time axis"),
        ({"rf": "20ms"}, 1, "only `ahead` and `behind`"),
        ({"rf": "input"}, 1, "as in `out: input`"),
        ({"ahead": {"min": "1s", "max": "20ms"}}, 1, "could never hold"),
    ],
)
def test_what_cannot_be_tested_is_refused(entry, dims, words):
    with pytest.raises(InputError, match=words):
        failures(entry, CAUSAL, rate=None, dims=dims)


def test_look_ahead_may_not_grow_and_the_diff_sees_a_unit(write, cli):
    config = net(CAUSAL, dims=1, size=1000)
    config["input"]["sample_rate"] = 8000
    write("base.yaml", repr(config))
    longer = config | {"baseline": "base.yaml", "layers": [CAUSAL, LOOKING]}
    for limit, fails in (("20ms", False), ("19ms", True)):
        path = write("new.yaml", repr(longer | {"expect": [{"ahead": {"max_growth": limit}}]}))
        assert any("went from 0 to 160" in it.message for it in rfreport.analyze(path).review) == fails
    old, new = (write(f"{it}/net.yaml", repr(config | {"expect": [{"ahead": {"max": it}}]})) for it in ("1", "1s"))
    assert "at most 1s" in cli("diff", old, new).stdout
