"""Random graphs against live PyTorch: sizes by running them, footprints and fields from gradients."""

import random
from math import prod

import pytest
import torch
from torch.nn import functional

import rfreport
from tests.oracle.brute import pair, per_axis
from tests.oracle.graphs import random_config


def flat(pairs):
    return [amount for amounts in reversed(pairs) for amount in pair(amounts)]


def convolve(layer, x, dims):
    kernel, stride, dilation = (per_axis(layer.get(key, 1), dims) for key in ("kernel", "stride", "dilation"))
    weight, pad = torch.ones(1, 1, *kernel, dtype=x.dtype) / prod(kernel), layer.get("pad", 0)
    if layer["type"] == "deconv":
        transposed = getattr(functional, f"conv_transpose{dims}d")
        return transposed(x, weight, None, stride, pad, layer.get("output_pad", 0), 1, dilation)
    reach = [d * (k - 1) for k, d in zip(kernel, dilation)]
    if pad == "same":  # PyTorch has no strided SAME; test_tensorflow.py checks this rule against the real one
        needed = [max(far - (n - 1) % s, 0) for far, n, s in zip(reach, x.shape[2:], stride)]
        pad = [[total // 2, total - total // 2] for total in needed]
    pad = {"valid": 0, "causal": [[far, 0] for far in reach]}.get(str(pad), pad)
    x = functional.pad(x.sum(1, keepdim=True), flat(per_axis(pad, dims)))
    return getattr(functional, f"conv{dims}d")(x, weight, None, stride, 0, dilation)


def forward(layer, maps, dims):
    """A linearised layer: positive weights, average pooling, global context detached."""
    sources = [maps[name] for name in (layer["from"] if isinstance(layer["from"], list) else [layer["from"]])]
    kind, x, like = layer["type"], sources[0], maps[layer["like"]].shape[2:] if "like" in layer else None
    if kind in ("conv", "deconv"):
        return convolve(layer, x, dims)
    if kind in ("maxpool", "avgpool"):
        window = (layer["kernel"], layer.get("stride"), layer.get("pad", 0))
        return getattr(functional, f"avg_pool{dims}d")(x, *window, ceil_mode=layer.get("ceil", False))
    if kind == "subsample":
        return x[(..., *(slice(None, None, step) for step in layer["stride"]))]
    if kind == "upsample":
        linear = layer["mode"] == "linear"
        mode = ["linear", "bilinear", "trilinear"][dims - 1] if linear else "nearest"
        corners = layer.get("align_corners", False) if linear else None
        return functional.interpolate(x, like or layer.get("size"), layer.get("scale"), mode, corners)
    if kind == "pad":
        return functional.pad(x, flat(layer["amount"]), layer["mode"].replace("zeros", "constant"))
    if kind == "crop":
        spare = [n - m for n, m in zip(x.shape[2:], like or ())]
        for axis, (before, after) in enumerate(layer.get("amount") or [(it // 2, it - it // 2) for it in spare], 2):
            x = x.narrow(axis, before, x.shape[axis] - before - after) if before >= 0 else x.narrow(axis, 0, 0)
        return x
    if kind == "adaptivepool":
        return getattr(functional, f"adaptive_avg_pool{dims}d")(x, layer["size"])
    if kind == "globalpool":
        return x.detach().mean(list(range(2, 2 + dims)), keepdim=True) + 1
    return {"add": sum, "mul": prod, "concat": lambda parts: torch.cat(parts, 1)}[kind](sources)


def run(config, size):
    """Each layer's output, and the first layer that PyTorch refuses."""
    maps = {"input": torch.ones(1, 1, *size, dtype=torch.float64, requires_grad=True)}
    for layer in config["layers"]:
        try:
            output = forward(layer, maps, len(size))
        except (RuntimeError, IndexError):
            return maps, layer["name"]
        if not output.numel():
            return maps, layer["name"]
        maps[layer["name"]] = output
    return maps, None


def pixels_read(maps, name, unit):
    (gradient,) = torch.autograd.grad(maps[name][(0, slice(None), *unit)].sum(), maps["input"], retain_graph=True)
    # An interpolation weight of 0 may come out as 1e-16.
    return torch.nonzero(gradient[0, 0] > gradient.max() * 1e-13)


@pytest.mark.parametrize("seed", range(400))
def test_sizes_and_footprints(seed):
    rng = random.Random(seed)
    while True:
        config = random_config(rng)
        analysis = rfreport.analyze(config)
        local = [node for node in analysis.trace.layers if node.local and node.size]
        # Below 3, a local map may be broadcast, and avg_pool3d has a refusal of its own.
        if all(min(node.size) > 2 and prod(node.size) < 200_000 for node in local):
            break
    maps, refused = run(config, analysis.size)
    assert analysis.findings.query("severity == 'error'")["layer"].tolist()[:1] == [refused] * bool(refused)
    for name, output in maps.items():
        assert analysis.trace.nodes[name].size == tuple(output.shape[2:])
    for node in [node for node in local if node.name in maps][-2:]:
        for unit in ([0] * len(node.size), [side - 1 for side in node.size], [*map(rng.randrange, node.size)]):
            pixels, place = pixels_read(maps, node.name, unit), analysis.locate(node.name, unit)
            box = tuple((int(axis.min()), int(axis.max())) for axis in pixels.T) if len(pixels) else ()
            assert (place.box, place.pixels) == (box, len(pixels))


@pytest.mark.parametrize("seed", range(100))
def test_fields_far_from_the_borders(seed):
    rng = random.Random(seed)
    while True:
        config = random_config(rng, dims=1, stages=3)
        config["input"]["sizes"] = [5184]
        fitted = any("size" in it or "align_corners" in it or {"like", "mode"} <= it.keys() for it in config["layers"])
        maps, refused = run(config, [5184])
        if not (fitted or refused):
            break
    last, middle = rfreport.analyze(config).layers.iloc[-1], maps[config["layers"][-1]["name"]].shape[2] // 2
    read = {unit: pixels_read(maps, last["layer"], [unit]) for unit in range(middle - 54, middle + 54)}
    ends = {unit: (int(pixels.min()), int(pixels.max())) for unit, pixels in read.items() if len(pixels)}
    extents = [high - low + 1 for low, high in ends.values()]
    if not ends:
        assert last["rf_w"] == 0
        return
    offsets = [end - unit * last["jump_w"] for unit, both in ends.items() for end in both]
    measured = (max(extents), min(extents), 0.5 + (min(offsets) + max(offsets)) / 2)
    assert (last["rf_w"], last["rf_min_w"], last["start_w"]) == pytest.approx(measured)
