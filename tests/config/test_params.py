"""A config's own `params`, and bad sweeps."""

import pytest

import rfreport
from rfreport.config import top_level
from rfreport.readers.design import model_arguments

NET = "input: {channels: 1, sizes: [32]}\nlayers: [{name: c, type: conv, kernel: $k}]\n"


def kernels(path):
    return list(rfreport.analyze(path).layers["kernel_w"])


def test_they_are_merged_under_extends_and_may_follow_from_each_other(write):
    assert kernels(write("a.yaml", NET + "params: {k: 2 * $r + 1, r: 1}")) == [3]
    assert kernels(write("b.yaml", "extends: a\nparams: {r: $s + 1, s: 2}")) == [7]


def test_a_block_sees_those_that_it_does_not_hide(write):
    text = """
        input: {channels: 1, sizes: [64]}
        params: {k: 3, j: 5, i: 7, kind: maxpool}
        blocks:
          b:
            params: {k: 2, j: $j + 1}
            layers: [{type: conv, kernel: $k}, {type: conv, kernel: $j}, {type: conv, kernel: $i}]
        layers: [{name: a, block: b}, {name: b, block: b, with: {k: $k}}, {name: cost$1, type: $kind, kernel: 1}]
    """
    layers = rfreport.analyze(write("a.yaml", text)).layers
    assert list(layers["kernel_w"]) == [2, 6, 7, 3, 6, 7, 1]
    assert list(layers.iloc[-1][["layer", "type"]]) == ["cost$1", "maxpool"]


def test_arguments_have_their_usual_types(write):
    text = """
        model: m.py:build
        params: {n: 8, quoted: "8", flag: no, none: null, word: batch, some: [1, 1e-3, "2"], rate: 0.5}
        args: {a: $n, b: $quoted, c: $flag, d: $none, e: $word, f: $some, g: [$n * 2, $rate / 2], h: "net${n}", i: 5$}
    """
    given = model_arguments(top_level.read(write("a.yaml", text)))
    wanted = [8, "8", False, None, "batch", [1, 0.001, "2"], [16, 0.25], "net8", "5$"]
    assert repr(list(given.values())) == repr(wanted)
    mapping = {"model": "m.py:build", "params": {"n": 8, "s": "8", "t": True}, "args": {"a": ("$n", "$s", "$t")}}
    assert repr(model_arguments(top_level.from_mapping(mapping))["a"]) == "(8, '8', True)"


MANY = "[" + ", ".join(map(str, range(1, 1001))) + "]"
DOUBLING = ", ".join(f"p{index + 1}: [$p{index}, $p{index}]" for index in range(60))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("params: {kk: 3}", "2:32: unknown parameter `$k`: did you mean `kk`"),
        ("params: [k]", "3:1: `params` must be a mapping"),
        ("params: {k: $j, j: $k}", "is worked out from itself"),
        ("params: {k: 3, index: 1}", "`$index` is the number"),
        ("params: {k=3}", "`k=3` cannot be a parameter's name"),
        (f"params: {{k: 3, p0: 1, {DOUBLING}}}", "expands to over 10,000 values"),
        ("params: {k: 3}\nsweep: {kk: [1]}", "4:9: `sweep`: there is no parameter `kk`: did you mean `k`"),
        ("params: {k: 3}\nsweep: [{k: 1}, {other: 2}]", "declare it in `params`"),
        ("params: {k: 3}\nsweep:\n  k: 1, 3, 5", "5:3: `sweep`: `k` needs a list"),
        ("params: {k: 3}\nsweep: {k: []}", "`k` needs a list"),
        ("params: {k: 3}\nsweep: []", "`sweep` cannot be"),
        ("params: {k: 3}\nsweep: k", "`sweep` cannot be `k`"),
        ("params: {k: 3}\nsweep: [1, 2]", "an entry of `sweep` must be a mapping"),
        ("params: {k: 3}\nsweep: [{k: 1}, null]", "an entry of `sweep` is empty"),
        ("params: {k: 3}\nsweep: [{}, {}]", "`sweep` sets no parameter"),
        ("params: {k: 3, macs: 1}\nsweep: {macs: [1]}", "also a column of variants.csv"),
        ("params: {k: 3}\nsweep: {k: [1]}\nexpect: {rf: {max_growth: 1}}", "add a `baseline`"),
        ("params: {k: 3}\nsweep: {k: [1, 3]}\nexpect: {layer: cc, rf: 1}", "`cc` matches no layer"),
        (f"params: {{k: 3, a: 1, b: 1}}\nsweep: {{k: {MANY}, a: {MANY}, b: {MANY}}}", "1,000,000,000 variants"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_input(text, said, cli, write):
    result = cli("check", write("a.yaml", NET + text))
    assert result.exit_code == (1 if "layer: cc" in text else 2)
    assert said in result.output


@pytest.mark.parametrize("sweep", ["{s: [1, 2]}", "{k: [1, 3], s: [1, 2]}", "[{k: 1}, {k: 1, s: 2}]"])
def test_variants_that_differ_only_in_an_unused_parameter_are_refused(write, sweep):
    with pytest.raises(rfreport.InputError, match=r"a\.yaml:4.*changes `s`, which nothing uses; write `\$s`"):
        rfreport.analyze(write("a.yaml", NET + f"params: {{k: 3, s: 1}}\nsweep: {sweep}"))


def test_a_swept_parameter_may_be_a_label_or_be_used_through_another(write):
    sweep = "sweep: [{label: small, r: 1}, {label: large, r: 3}]"
    analysis = rfreport.analyze(write("a.yaml", NET + "params: {k: 2 * $r + 1, r: 1, label: none}\n" + sweep))
    assert list(analysis.variants["rf_w"]) == [3, 7]
