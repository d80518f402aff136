"""Heads, and figures that do not depend on the order in which layers are written. Fields follow from the textbook."""

import random

import pytest

import rfreport
from rfreport.geometry.ports import Port
from tests.helpers import column, errors
from tests.oracle.graphs import random_config


def conv(name, source, kernel, stride=1):
    return {"name": name, "type": "conv", "from": source, "kernel": kernel, "stride": stride, "pad": kernel // 2}


def pooled(name):
    return {"name": f"{name}.pool", "type": "globalpool", "from": name}


def analyze(layers, **keys):
    return rfreport.analyze({"input": {"channels": 2, "sizes": [64]}, "layers": layers, **keys})


def heads(analysis):
    summary = analysis.summary
    return list(zip(*(column(summary, name) for name in ("output", "layer", "jump_w", "rf_w"))))


NARROW, WIDE = [conv("narrow", "input", 3), pooled("narrow")], [conv("wide", "input", 21), pooled("wide")]
JOINED = [{"name": "both", "type": "concat", "from": ["narrow.pool", "wide.pool"]}]


@pytest.mark.parametrize("layers", [NARROW + WIDE + JOINED, WIDE + NARROW + JOINED, JOINED + WIDE + NARROW])
def test_each_branch_that_leaves_the_grid_is_a_head_and_a_limit_holds_for_all(layers):
    assert sorted(heads(analyze(layers))) == [("both", "narrow", 1, 3), ("both", "wide", 1, 21)]
    for limit in ({"max": 10}, {"min": 10}):
        assert errors(analyze(layers, expect=[{"rf": limit}])) == [("expectation", "")]
    assert errors(analyze(layers, expect=[{"rf": {"min": 3, "max": 21}}])) == []


def test_a_detector_has_a_head_for_each_level_also_where_one_level_reads_another():
    levels = [conv("p3", "input", 3, 2), conv("p4", "p3", 3, 2), conv("p5", "p4", 3, 2)]
    flat = [{"name": f"flat{level}", "type": "flatten", "from": f"p{level}"} for level in "345"]
    joined = {"name": "all", "type": "concat", "from": ["flat3", "flat4", "flat5"]}
    assert heads(analyze([*levels, *flat, joined])) == [("all", "p3", 2, 3), ("all", "p4", 4, 7), ("all", "p5", 8, 15)]


def test_a_gate_that_returns_to_the_grid_is_no_head():
    gate = {"name": "gated", "type": "mul", "from": ["a", "a.pool"]}
    layers = [conv("a", "input", 3), pooled("a"), gate, conv("b", "gated", 3), pooled("b")]
    assert heads(analyze(layers)) == [("b.pool", "b", 1, 5)]


def test_an_input_off_the_grid_makes_no_head_of_the_image():
    age = {"name": "age", "type": "input", "size": 1, "channels": 1}
    joined = {"name": "all", "type": "concat", "from": ["wide.pool", "age"]}
    assert heads(analyze([age, *WIDE, joined])) == [("all", "wide", 1, 21)]


def branching_config(rng):
    """A random graph, with pooled branches from a few of its layers joined into one more output."""
    config = random_config(rng)
    layers = config["layers"]
    tapped = [layer["name"] for layer in rng.sample(layers, min(3, len(layers)))]
    layers += [pooled(name) for name in tapped]
    layers.append({"name": "joined", "type": "concat", "from": [f"{name}.pool" for name in tapped]})
    return config


def figures(config):
    analysis = rfreport.analyze(config)
    tables = {}
    for name in ("layers", "summary", "conventions", "ports"):
        table = getattr(analysis, name).drop(columns="memory_inference", errors="ignore")  # defined by the order
        tables[name] = sorted(table.to_csv(index=False).splitlines())
    sized = [node for node in analysis.trace.layers if node.size]
    places = {node.name: analysis.locate(node.name, [length // 2 for length in node.size]) for node in sized}
    gates = sorted({(it.code, it.severity) for it in analysis.findings.itertuples()})
    return tables, places, gates, analysis.trace.main_head.node.name, sorted(map(repr, analysis.tilings))


@pytest.mark.parametrize("seed", range(40))
def test_no_figure_depends_on_the_order_of_layers(seed):
    rng = random.Random(seed)
    config = branching_config(rng) | {"expect": [{"rf": {"max": rng.randint(3, 30)}}]}
    shuffled = config | {"layers": rng.sample(config["layers"], len(config["layers"]))}
    assert figures(shuffled) == figures(config)


def detector(levels, first_kernel=3):
    """Heads numbered from the finest level on, as in YOLO, joined into the output `boxes`."""
    stages = [conv(f"s{n}", f"s{n - 1}" if n > 1 else "input", first_kernel if n == 1 else 3, 2) for n in (1, 2, 3, 4)]
    ends = [conv(f"head.{index}", f"s{level}", 1) for index, level in enumerate(levels)]
    flat = [{"name": f"flat.{index}", "type": "flatten", "from": end["name"]} for index, end in enumerate(ends)]
    joined = {"name": "all", "type": "concat", "from": [layer["name"] for layer in flat]}
    layers = [*stages, *ends, *flat, joined, conv("mask", "s1", 9)]
    return {"layers": layers, "outputs": {"boxes": "all", "masks": "mask"}}


def test_an_expectation_on_an_output_is_about_its_heads_alone():
    limits = [{"output": "boxes", "jump": {"min": 8}}, {"output": "mask?", "jump": 2, "rf": 19}]
    assert errors(analyze(**detector([3, 4]), expect=limits)) == []
    findings = analyze(**detector([2, 3, 4]), expect=limits).findings
    (message,) = findings[findings["code"] == "expectation"]["message"]
    assert "expected jump of the head head.0 of boxes to be at least 8, but it is 4." in message


@pytest.mark.parametrize(
    ("entry", "message"),
    [({"output": "box", "rf": 3}, "did you mean `boxes`"), ({"output": "boxes", "layer": "s1", "rf": 3}, "not both")],
)
def test_an_expectation_on_no_clear_output_is_refused(entry, message):
    with pytest.raises(rfreport.InputError, match=message):
        analyze(**detector([3, 4]), expect=[entry])


def test_growth_compares_each_head_with_the_same_level_of_the_baseline(config):
    steady = {"baseline": str(config("old", **detector([2, 3, 4]))), "expect": [{"rf": {"growth": 0}}]}
    assert errors(rfreport.analyze(config("fewer", **detector([3, 4]), **steady))) == []
    assert errors(rfreport.analyze(config("wider", **detector([2, 3, 4], 5), **steady))) == [("expectation", "")]


def test_growth_follows_heads_whose_layers_and_outputs_were_renamed(config):
    def levels(fine, coarse, kernel):
        return [
            {"name": "stem", "type": "conv", "kernel": 2, "stride": 2},
            {"name": coarse, "type": "conv", "kernel": kernel, "stride": 2, "from": "stem"},
            {"name": fine, "type": "conv", "kernel": 1, "from": "stem"},
        ]

    steady = {"baseline": str(config("old", levels("p3", "p4", 3))), "expect": [{"rf": {"growth": 0}}]}
    assert errors(rfreport.analyze(config("renamed", levels("small", "large", 3), **steady))) == []
    wider = rfreport.analyze(config("wider", levels("small", "large", 5), **steady))
    assert "large to grow by 0 against the baseline, but it went from 6 to 10" in " ".join(wider.findings["message"])


def test_a_report_names_each_head(cli, config, tmp_path):
    cli("build", config("levels", **detector([3, 4])), "-o", tmp_path / "out", "--format", "html")
    for page in ("levels/report.html", "index.html"):
        text = (tmp_path / "out" / page).read_text(encoding="utf-8")
        assert all(label in text for label in ("boxes: head.0", "boxes: head.1", "masks"))


def test_a_port_is_told_of_by_the_head_that_it_moves():
    layers = [conv("still", "input", 3), conv("down", "input", 7, 2), conv("moved", "down", 3)]
    sentence = Port(analyze(layers).trace, "tf_port").sentence()
    assert sentence == "first differs at down, which moves 1 pixel; at the end, moved moves 1 pixel"
