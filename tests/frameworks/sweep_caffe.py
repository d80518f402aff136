"""Compare rfreport with Caffe on random networks.

    python tests/frameworks/sweep_caffe.py PYTHON [COUNT]

PYTHON is an interpreter that has pycaffe.
"""

import json
import random
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import rfreport

ONES = 'weight_filler { type: "constant" value: 1 }'


def layer(name, kind, bottoms, settings="", tops=None):
    wires = [f'bottom: "{blob}"' for blob in bottoms] + [
        f'top: "{blob}"' for blob in ([name] if tops is None else tops)
    ]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wires)} {settings} }}'


def field(rng, key, least, most, repeats):
    """In one of the ways that Caffe takes it."""
    stem, first, second = key.removesuffix("_size"), rng.randint(least, most), rng.randint(least, most)
    forms = [f"{key}: {first}", f"{stem}_h: {first} {stem}_w: {second}"]
    return rng.choice(forms + [f"{key}: {first} {key}: {second}"] * repeats)


def window(rng, repeats):
    fields = [("kernel_size", 2, 4), ("stride", 1, 2), ("pad", 0, 1)]
    return " ".join(field(rng, *each, repeats) for each in fields)


def conv(name, blob, settings, kind="Convolution", more=""):
    return layer(name, kind, [blob], f"convolution_param {{ num_output: 4 {settings} {ONES} }} {more}")


def stage(rng, name, blob):
    """Layers from one blob of four channels to another, called `name`."""
    a, b, c = (f"{name}{letter}" for letter in "abc")
    extras = f"dilation: {rng.randint(1, 2)} group: {rng.choice([1, 2, 4])} bias_term: {rng.choice(['true', 'false'])}"
    offsets = " ".join(f"offset: {rng.randint(0, 2)}" for _ in range(rng.randint(0, 2)))
    shared = f'param {{ name: "{name}w" }} param {{ name: "{name}b" }}'
    choices = [
        [conv(name, blob, f"{window(rng, True)} {extras}")],
        [conv(name, blob, f"{window(rng, True)} {extras}", "Deconvolution")],
        [layer(name, "Pooling", [blob], f"pooling_param {{ pool: AVE {window(rng, False)} }}")],
        [conv(a, blob, "kernel_size: 2", more=shared), conv(name, a, "kernel_size: 2 pad: 1", more=shared)],
        [
            conv(a, blob, "kernel_size: 3"),
            layer(b, "Crop", [blob, a], f"crop_param {{ {offsets} }}"),
            layer(name, "Eltwise", [a, b]),
        ],
        [
            layer(f"s{name}", "Slice", [blob], rng.choice(["", "slice_param { slice_point: 1 }"]), [a, b]),
            conv(c, b, "kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 1"),
            layer(f"{name}d", "Concat", [a, c]),
            conv(name, f"{name}d", "kernel_size: 1"),
        ],
        [
            layer(f"s{name}", "Slice", [blob], "slice_param { axis: 3 slice_point: 2 }", [a, b]),
            layer(f"x{name}", "Silence", [a], tops=[]),
            conv(name, b, "kernel_size: 1"),
        ],
        [
            layer(name, "Scale", [blob], f"scale_param {{ bias_term: true num_axes: {rng.randint(0, 1)} }}"),
            layer(a, "PReLU", [name], f"prelu_param {{ channel_shared: {rng.randint(0, 1)} }}", [name]),
            layer(b, "Bias", [name], tops=[name]),
        ],
    ]
    return rng.choice(choices)


def network(seed):
    rng = random.Random(seed)
    lengths = [1, 4, rng.randint(24, 40), rng.randint(24, 40)]
    lines = [f'force_backward: true input: "data" input_shape {{ dim: {lengths} }}']
    names = ["data", "l1", "l2", "l3", "last"]
    for blob, name in pairwise(names):
        lines += stage(rng, name, blob)
    return "\n".join(lines)


def main(python, count="300"):
    compared, wrong = Counter(), 0
    with TemporaryDirectory() as folder:
        for seed in range(int(count)):
            Path(folder, f"{seed}.prototxt").write_text(network(seed))
        oracle = Path(__file__).with_name("caffe_oracle.py")
        subprocess.run([python, oracle, folder], check=True, stderr=subprocess.DEVNULL)
        for path in sorted(Path(folder).glob("*.prototxt")):
            analysis, measured = rfreport.analyze(path), path.with_suffix(".truth")
            pairs = [("networks", not measured.exists(), bool(analysis.trace.misfits))]
            if measured.exists() and not analysis.trace.misfits:
                truth, nodes = json.loads(measured.read_text()), analysis.trace.nodes
                pairs.append(("totals", truth["params"], analysis.trace.params))
                pairs += [
                    ("sizes", it, [nodes[name].channels, *nodes[name].size]) for name, it in truth["shapes"].items()
                ]
                for probe in truth["probes"]:
                    place = analysis.locate("last", probe["unit"])
                    pairs.append(("fields", (probe["box"], probe["pixels"]), ([*map(list, place.box)], place.pixels)))
            compared.update(what for what, *_ in pairs)
            if faults := [pair for pair in pairs if pair[1] != pair[2]]:
                print(f"seed {path.stem}: {faults}")
                wrong += 1
    print(f"{wrong} networks disagree; compared: {dict(compared)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
