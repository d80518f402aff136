import random

import numpy as np
import pytest

import rfreport
from rfreport.errors import InputError
from tests.geometry.networks import conv, layer, net
from tests.geometry.streams import chunked, offline


def window(name, kind, source, kernel, pad, stride=1, dilation=1):
    return layer(name, kind, source, kernel=kernel, stride=stride, dilation=dilation, pad=[list(pad)], channels=1)


CODEC = [
    window("first", "conv", "input", 3, (4, 0), dilation=2),
    window("down", "conv", "first", 8, (4, 0), stride=4),
    layer("memory", "recurrent", "down", channels=1),
    window("up", "deconv", "memory", 8, (0, 4), stride=4),
    layer("sum", "add", ["up", "first"]),
]


def random_layers(rng):
    layers = []

    def add(make, *arguments, **keys):
        layers.append(make(f"n{len(layers)}", *arguments, **keys))
        return layers[-1]["name"]

    def split(amount):
        ahead = rng.choice([0, rng.randint(0, amount)])
        return amount - ahead, ahead

    def branch(source, depth):
        """Keeps the length."""
        kind = rng.choice(["conv", "conv", "attention", "recurrent", *["merge", "merge", "scale", "scale"] * depth])
        if kind == "conv":
            kernel, dilation = rng.randint(1, 4), rng.randint(1, 3)
            return add(window, "conv", source, kernel, split((kernel - 1) * dilation), dilation=dilation)
        if kind == "attention":
            keys = rng.choice([{"window": 2}, {"behind": rng.randint(0, 4), "ahead": rng.randint(0, 2)}])
            return add(layer, "attention", source, **keys)
        if kind == "recurrent":
            return add(layer, "recurrent", source, channels=1)
        if kind == "merge":
            return add(layer, "add", [rng.choice([source, branch(source, 0)]), branch(source, depth - 1)])
        stride, extra = rng.randint(2, 3), rng.randint(0, 4)
        inner = branch(add(window, "conv", source, stride + extra, split(extra), stride), depth - 1)
        if rng.random() < 0.3:
            return add(layer, "upsample", inner, scale=stride)
        kernel, dilation = stride + rng.randint(0, 4), rng.randint(1, 2)
        return add(window, "deconv", inner, kernel, split((kernel - 1) * dilation + 1 - stride)[::-1], stride, dilation)

    add(window, "conv", branch(branch("input", 2), 2), 1, (0, 0))
    read = {layers[-1]["name"]}
    for spec in reversed(layers):
        if spec["name"] in read:
            read.update(spec["from"] if spec["type"] == "add" else [spec["from"]])
    return [spec for spec in layers if spec["name"] in read]


def stated(layers, length=288):
    analysis = rfreport.analyze(net(*layers, dims=1, size=length))
    return analysis.streamings[0], dict(zip(analysis.stream["layer"], map(int, analysis.stream["cache"])))


def differing(layers, signal, cuts, caches):
    """The layers whose stream is not the start of their offline output."""
    whole, given = offline(layers, np.pad(signal, (0, 144))), chunked(layers, np.split(signal, cuts), caches)
    streams = {name: np.concatenate(parts) for name, parts in given.items()}
    assert all(map(len, streams.values()))
    return [name for name, stream in streams.items() if not np.allclose(stream, whole[name][: len(stream)])]


def check_stream(layers, seed):
    streaming, caches = stated(layers)
    signal, rng = np.random.default_rng(seed).uniform(0.1, 1, 288), random.Random(seed)
    every = range(streaming.chunk, len(signal), streaming.chunk)
    some = sorted({*rng.sample(every, len(every) // 3), every[-1]})
    assert differing(layers, signal, every, caches) == differing(layers, signal, some, caches) == []
    for name, cache in caches.items():
        if cache:
            assert name in differing(layers, signal, some, caches | {name: cache - 1})
    # The longest wait is that of the first sample which the last chunk but one left without its output.
    given = chunked(layers, np.split(signal, every), caches)[layers[-1]["name"]]
    assert streaming.latency == len(signal) - min(sum(map(len, given[:-1])), every[-1])
    return caches


def test_a_codec_reproduces_its_offline_output_with_the_stated_caches_and_not_with_one_sample_less():
    caches = check_stream(CODEC, 0)
    assert caches == {"first": 4, "down": 4, "memory": 0, "up": 1, "sum": 0}
    signal = np.random.default_rng(0).random(288)
    for name in ("first", "down", "up"):
        assert "sum" in differing(CODEC, signal, range(4, 288, 4), caches | {name: caches[name] - 1})


def test_random_networks():
    keeping = set()
    for seed in range(24):
        layers = random_layers(random.Random(seed))
        caches = check_stream(layers, seed)
        keeping |= {spec["type"] for spec in layers if caches[spec["name"]]}
    assert keeping == {"conv", "deconv", "add", "attention"}


def test_chunks_off_the_step_need_more():
    _, caches = stated(CODEC)
    assert differing(CODEC, np.random.default_rng(0).random(288), range(6, 288, 6), caches)


def rows(*layers, **keys):
    return rfreport.analyze(net(*layers, **({"dims": 1} | keys))).table("stream").set_index("layer")


def test_a_merge_holds_back_its_earlier_branch():
    table = rows(conv("late", 5, pad=2), layer("sum", "add", ["input", "late"]), channels=3)
    assert table.loc["sum", ["cache", "cache_values", "note"]].tolist() == [2, 6, "2 of input"]


@pytest.mark.parametrize(("cell", "values"), [("lstm", 32), ("gru", 16)])
def test_a_recurrent_layer_keeps_its_state(cell, values):
    table = rows(layer("r", "recurrent", cell=cell, channels=8, num_layers=2))
    assert table.loc["r", ["cache", "cache_values", "note"]].tolist() == [0, values, "its state"]


def test_causal_attention_keeps_all_of_the_past_and_later_layers_still_stream():
    table = rows(layer("a", "attention", causal=True), conv("c", 3, pad="causal"))
    assert (table["cache"].tolist(), table.loc["a", "note"]) == ([None, 2], "all of the past of input")


@pytest.mark.parametrize(
    "blocker",
    [
        layer("b", "recurrent", channels=1, direction="both"),
        layer("b", "recurrent", channels=1, direction="backward"),
        layer("b", "instancenorm"),
        layer("b", "attention"),
    ],
)
def test_no_cache_is_given_from_a_layer_that_waits_for_the_end(blocker):
    layers = conv("a", 3, pad="causal"), blocker, conv("c", 3, pad="causal")
    table = rows(*layers)
    assert table["cache"].tolist() == [2, None, None]
    assert table.loc["c", "note"].startswith("b ")
    assert rfreport.analyze(net(*layers, dims=1)).streamings[0].latency is None


def test_the_time_axis_of_an_image():
    config = net(conv("c", "3x5", pad=1), size="8x100", channels=2)
    with pytest.raises(InputError, match="no time axis"):
        rfreport.analyze(config).table("stream")
    for axis, figures in (("w", [4, 4 * 8 * 2]), ("h", [2, 2 * 100 * 2])):
        config["input"]["time_axis"] = axis
        assert rfreport.analyze(config).table("stream").loc[0, ["cache", "cache_values"]].tolist() == figures


def test_encodec_has_its_published_latency_of_13_ms(cli):
    assert "latency     320 samples (13.33 ms)" in cli("sizes", "encodec").stdout
    assert "24000,encoder.first,conv,6,6," in cli("show", "encodec", "--table", "stream", "--format", "csv").stdout
