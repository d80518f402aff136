"""What the explorer paints and says, against the brute-force oracle and against sums of offsets."""

import json
import random
import re
from itertools import product
from math import prod

import pytest

from tests.oracle.brute import Oracle
from tests.oracle.graphs import CONTEXT_STAGES, random_config
from tests.report.cases import HARD, HOSTILE, LOPSIDED, MARKUP, conv, network, saved_report, study

UNCERTAIN = {"deformconv", "warp", "opaque", "unpool"}

# Types a unit, as a user would, and reads the colour in the middle of each pixel of the input's board.
PAINTED = """([name, unit, size]) => {
  const part = (name) => document.getElementById(`explorer-${name}`);
  const enter = (control, value, event) => Object.assign(control, { value }).dispatchEvent(new Event(event));
  enter(part("layer"), name, "change");
  document.querySelectorAll(".explorer-unit").forEach((field, axis) => enter(field, unit[axis], "input"));
  const [slices, rows, columns] = [1, 1, ...size].slice(-3);
  const found = { read: [], bound: [], context: [], words: part("answer").textContent };
  for (let slice = 0; slice < slices; slice += 1) {
    if (size.length === 3) enter(part("slice"), slice, "input");
    const canvas = part("input").querySelector("canvas");
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { willReadFrequently: true });
    copy.drawImage(canvas, 0, 0);
    const { data, width, height } = copy.getImageData(0, 0, canvas.width, canvas.height);
    for (let row = 0; row < rows; row += 1) {
      for (let column = 0; column < columns; column += 1) {
        const [y, x] = [((row + 0.5) * height) / rows, ((column + 0.5) * width) / columns].map(Math.floor);
        const [red, , blue, alpha] = data.subarray(4 * (y * width + x));
        const kind = alpha < 255 ? "context" : blue - red > 80 ? "read" : "bound";
        if (alpha) found[kind].push([slice, row, column].slice(-size.length));
      }
    }
  }
  return JSON.stringify(found);
}"""


def painted(run, name, unit, size):
    found = json.loads(run(PAINTED, [name, list(unit), list(size)]))
    return {key: value if key == "words" else set(map(tuple, value)) for key, value in found.items()}


def block(*sides):
    return set(product(*sides))


def layer(name, kind, source=None, **keys):
    return {"name": name, "type": kind, **({"from": source} if source else {}), **keys}


def has_a_gap(pixels):
    lines = {}
    for pixel in pixels:
        for axis, index in enumerate(pixel):
            lines.setdefault((axis, pixel[:axis], pixel[axis + 1 :]), []).append(index)
    return any(max(line) - min(line) >= len(line) for line in lines.values())


def assert_words_count(words, pixels):
    if not pixels:
        assert "reads no " in words
        return
    sides = [(min(axis), max(axis)) for axis in zip(*pixels)]
    area = prod(last - first + 1 for first, last in sides)
    assert all(f" {first} to {last}" in words for first, last in sides if first < last)
    assert (f"reads {len(pixels):,} of the {area:,} " if len(pixels) < area else f" {area:,} ") in words
    assert ("with holes" in words) == has_a_gap(pixels)


def assert_agrees_with_the_oracle(page, config, rng):
    oracle = Oracle(config)
    names = list(oracle.layers)
    for name in dict.fromkeys([*names[-2:], *rng.sample(names, min(2, len(names)))]):
        size = oracle.sizes[name]
        kinds = {oracle.layers[it]["type"] for it in names[: names.index(name) + 1]}
        for unit in [0] * len(size), [side - 1 for side in size], [rng.randrange(side) for side in size]:
            found, pixels = painted(page.evaluate, name, unit, oracle.sizes["input"]), oracle.footprint(name, unit)
            assert found["read"] | found["bound"] == pixels, (name, unit)
            assert found["context"] == oracle.dependencies(name, unit) - pixels, (name, unit)
            if found["bound"]:
                assert kinds & UNCERTAIN
                assert f"at most {len(pixels):,} " in found["words"]
            else:
                assert not (pixels and oracle.layers[name]["type"] in UNCERTAIN)
                assert_words_count(found["words"], pixels)


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(seed, visit):
    rng = random.Random(seed)
    config = random_config(rng, kinds=CONTEXT_STAGES if seed % 2 else None)
    assert_agrees_with_the_oracle(visit(study(config)), config, rng)


def plain(size, *layers):
    """A config as the oracle reads it."""
    sources = ["input", *(it["name"] for it in layers)]
    wired = [{"from": source, **it} for source, it in zip(sources, layers)]
    return {"input": {"dims": size.count("x") + 1, "channels": 1, "sizes": [size]}, "layers": wired}


ARMS = [
    layer("row", "conv", kernel=[1, 7], pad=[0, 3]),
    layer("column", "conv", "input", kernel=[7, 1], pad=[3, 0]),
    layer("last", "add", ["row", "column"]),
]
STRIPS = [
    layer("rows", "adaptivepool", size=["keep", 1]),
    layer("columns", "adaptivepool", "input", size=[1, "keep"]),
    layer("last", "mul", ["input", "rows", "columns"]),
]
CRISS_CROSS = [
    layer("rows", "attention", window=[1, "all"]),
    layer("columns", "attention", "input", window=["all", 1]),
    layer("last", "add", ["rows", "columns"]),
]
GATE = [layer("body", "conv", kernel=3, pad=1), layer("pool", "globalpool"), layer("last", "mul", ["body", "pool"])]
# For each: the config, a unit of `last`, and what the page must say of it.
SHAPES = {
    "dilation": (plain("24x40", layer("last", "conv", kernel=3, dilation=4)), (5, 5), "9 of the 81 pixels .* holes"),
    "a stride past the kernel": (
        plain("30x30", layer("a", "conv", kernel=2, stride=3), layer("last", "conv", kernel=2)),
        (2, 2),
        "16 of the 25 pixels .* holes",
    ),
    "arms": (plain("20x20", *ARMS), (9, 9), "13 of the 49 pixels .* in a cross"),
    "strips": (plain("40x16", *STRIPS), (9, 9), "55 of the 640 pixels .* in a cross"),
    "criss-cross": (
        plain("20x30", *CRISS_CROSS),
        (9, 9),
        "49 of the 600 .* cross.*along the whole height and width comes from rows and columns",
    ),
    "shifted windows": (
        plain("28x28", layer("last", "attention", window=7, shift=3)),
        (1, 12),
        "rows 0 to 2, columns 10 to 16 .*within windows of 7, shifted by 3",
    ),
    "masked windows": (
        plain("48", layer("last", "attention", window=8, causal=True)),
        (19,),
        "samples 16 to 19: all 4 samples.*windows of 8, masked",
    ),
    "the past": (
        plain("50", layer("last", "cumulative")),
        (20,),
        "samples 0 to 20.*back to the start of the signal comes from last",
    ),
    "a gate": (plain("20x20", *GATE), (9, 9), "all 9 pixels.*Global context comes from pool.*all 400 pixels"),
    "a volume": (
        plain("12x14x16", layer("last", "conv", kernel=[2, 3, 1], dilation=[5, 2, 1])),
        (1, 2, 3),
        "6 of the 30 voxels in slices 1 to 6, rows 2 to 6, column 3",
    ),
    "padding on one axis": (plain("12x12", *LOPSIDED["layers"]), (5, 0), "row 5, column 0"),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes_are_painted_and_named(name, window, tmp_path):
    config, unit, words = SHAPES[name]
    oracle, last = Oracle(config), config["layers"][-1]["name"]
    window.open(saved_report(config, tmp_path))
    assert painted(window.run, last, unit, oracle.sizes["input"])["read"] == oracle.footprint(last, unit)
    assert re.search(words, *window.texts(".answer"))


def test_a_norms_statistics_are_context(visit):
    layers = [conv("skips", 1, stride=2, norm="instancenorm"), conv("last")]
    found = painted(visit(study(network(layers, [16]))).evaluate, "last", (3, 3), (16, 16))
    assert found["read"] == block([4, 6, 8], [4, 6, 8])
    assert found["read"] | found["context"] == block(range(0, 16, 2), range(0, 16, 2))


@pytest.mark.parametrize(("dilation", "kernel", "kind"), [(2, 3, "bound"), (1, 5, "read")])
def test_some_channels_of_branches_that_differ_only_in_holes_are_a_bound(dilation, kernel, kind, visit):
    other = conv("other", kernel, dilation=dilation, pad=2, **{"from": "input"})
    layers = [conv("full", 5), other, layer("both", "concat", ["other", "full"]), layer("half", "split", parts=2)]
    assert painted(visit(study(network(layers, [16]))).evaluate, "half", (8, 8), (16, 16))[kind] == block(
        *[range(6, 11)] * 2
    )


def test_a_further_input_is_named_and_not_drawn(visit):
    layers = [conv("a"), layer("mask", "input", channels=16), conv("b", 7), layer("sum", "add", ["a", "b"])]
    page = visit(study(network(layers, [16])))
    assert painted(page.evaluate, "sum", (8, 8), (16, 16))["read"] == block(*[range(7, 10)] * 2)
    assert "It also reads mask, which is not drawn" in page.text_content(".answer")


def test_holes_finer_than_the_screen_are_neither_full_nor_empty(visit):
    config = network([conv("sparse", 2001, dilation=2, pad=0)], [4001], input={"dims": 1})
    page = visit(study(config))
    alphas = page.eval_on_selector(
        "#explorer-input canvas",
        "it => [...it.getContext('2d').getImageData(0, 5, it.width - 2, 1).data].filter((_, at) => at % 4 === 3)",
    )
    assert 0 < min(alphas) <= max(alphas) < 255
    assert page.is_visible('[data-key="partly"]')
    assert "2,001 of the 4,001 samples" in page.text_content(".answer")


def test_a_long_signal(visit):
    page = visit(study({"extends": "wavenet", "input": {"sizes": [30_000_000]}}), "#head2&unit=20000000")
    assert "samples 19996931 to 20000000: all 3,070 samples" in page.text_content(".answer")  # 1 + 3 × 1,023


def test_wide_windows(visit):
    layers = [layer("last", "attention", window=256, shift=100, causal=True)]
    page = visit(study(network(layers, [256 * 20], input={"dims": 1})), "#last&unit=4000")
    assert f"samples {100 + 15 * 256} to 4000:" in page.text_content(".answer")


def test_too_scattered_a_footprint_is_drawn_as_a_bound(visit):
    layers = []
    for stage in range(4):
        source = layers[-1]["name"] if layers else "input"
        branches = [conv(f"b{stage}.{it}", dilation=1 + it * (7 + 4 * stage), pad="same") for it in range(8)]
        layers += [it | {"from": source} for it in branches]
        layers.append(layer(f"sum{stage}", "add", [it["name"] for it in branches]))
    page = visit(study(network(layers, [1024])), "#sum3&unit=0,0")
    assert "with holes" in page.text_content(".answer")
    page.hover("#explorer-units")
    assert re.search("Preview.* at most .*upper bound.*Pin the unit", page.text_content(".answer"))
    assert page.is_visible('[data-key="bound"]')
    assert not page.is_visible('[data-key="read"]')


def test_a_table_too_long_for_the_page_draws_nothing(visit):
    layers = [conv("first"), layer("stretched", "upsample", size=1_000_003), conv("after")]
    page = visit(study(network(layers, [999_983], input={"dims": 1})))
    assert "too irregular for this page" in page.text_content(".answer")
    assert not any(painted(page.evaluate, "after", [5], [100])[kind] for kind in ("read", "bound", "context"))
    assert "samples 4 to 6" in painted(page.evaluate, "first", [5], [100])["words"]


def test_layers_with_no_size_or_no_field(visit):
    assert "No layer has a size" in visit(study(HARD["nothing fits"])).text_content(".answer")
    assert re.search("all 784 pixels.*no local field", visit(study(HARD["no local field"])).text_content(".answer"))


def test_markup_in_names_stays_text(visit):
    page = visit(study(HOSTILE))
    page.select_option("#explorer-layer", index=3)
    page.reload()
    assert f"of {MARKUP}3 reads" in page.text_content(".answer")
