"""Small networks, and a way to run them on numbers that shares nothing with rfreport."""

import random
from fractions import Fraction
from math import floor

import numpy as np

from tests.oracle.brute import Oracle, _real, per_axis


def net(*layers, size=32, dims=2, channels=1, **top):
    return {"input": {"dims": dims, "channels": channels, "sizes": [size]}, "layers": list(layers), **top}


def layer(name, kind, source=None, **keys):
    return {"name": name, "type": kind, **({"from": source} if source else {}), **keys}


def conv(name, kernel, source=None, **keys):
    return layer(name, "conv", source, kernel=kernel, **keys)


def unet(size, levels=4, pad=1, dims=2):
    """Two 3x3 at each level. Unpadded, it crops its skips."""
    layers = []

    def add(name, kind, source=None, **keys):
        layers.append(layer(name, kind, source or (layers[-1]["name"] if layers else "input"), **keys))

    def double(name):
        for part in "ab":
            add(name + part, "conv", kernel=3, pad=pad, channels=1)

    for level in range(levels):
        double(f"enc{level}")
        add(f"pool{level}", "maxpool", kernel=2)
    double("mid")
    for level in reversed(range(levels)):
        add(f"up{level}", "deconv", kernel=2, stride=2)
        if not pad:
            add(f"crop{level}", "crop", f"enc{level}b", like=f"up{level}")
        add(f"cat{level}", "concat", [f"enc{level}b" if pad else f"crop{level}", f"up{level}"])
        double(f"dec{level}")
    return net(*layers, size=size, dims=dims)


def at_size(config, size):
    return {**config, "input": {**config["input"], "sizes": ["x".join(map(str, size))]}}


def _averaging(spec, axis, dims, unit, indices, source, length):
    if spec["type"] in ("deconv", "fold", "unpool"):
        return [per_axis(spec.get("stride", spec["kernel"]), dims)[axis] / per_axis(spec["kernel"], dims)[axis]] * len(
            indices
        )
    if spec.get("mode") != "linear":
        return [1 / len(indices)] * len(indices)
    scale = Fraction(per_axis(spec["scale"], dims)[axis]) if "scale" in spec else Fraction(length, source)
    place = (unit + Fraction(1, 2)) / scale - Fraction(1, 2)
    if spec.get("align_corners") and length > 1 and source > 1:
        place = Fraction(unit * (source - 1), length - 1)
    return [float(1 - place + floor(place)), float(place - floor(place))]


class Dense:
    """A one-channel config as a dense matrix for each layer and axis. Pools average; global branches are left out."""

    def __init__(self, config, size, uniform):
        self.oracle = oracle = Oracle(at_size(config, size))
        self.matrices = {}
        for name, spec in oracle.layers.items():
            self.matrices[name] = []
            for axis, source in enumerate(oracle.sizes[oracle.sources[name][0]]):
                matrix = np.zeros((oracle.sizes[name][axis], source))
                rng = random.Random(f"{name} {axis}")
                learned = [1 if uniform or "conv" not in spec["type"] else rng.uniform(0.5, 1.5) for _ in range(64)]
                for unit, row in enumerate(matrix):
                    indices = list(oracle.rules[name][axis](unit))
                    shares = _averaging(spec, axis, oracle.dims, unit, indices, source, len(matrix))
                    for tap, (index, share) in enumerate(zip(indices, shares)):
                        if (sample := _real(index, source, spec)) is not None:
                            row[sample] += share * learned[tap % 64]
                self.matrices[name].append(matrix)

    def _share(self, name):
        return 1 / len(self.oracle.sources[name]) if self.oracle.layers[name]["type"] == "concat" else 1

    def forward(self, image):
        """With a bias and a nonlinearity after each layer."""
        values = {"input": image}
        for name, matrices in self.matrices.items():
            mixed = _applied(matrices, sum(values[source] for source in self.oracle.sources[name]) * self._share(name))
            values[name] = mixed + 0.3 * np.sin(mixed) + 0.1
        return values[name]

    def gradient(self, name, unit):
        """Of the linear network."""
        gradients = {layer: np.zeros(size) for layer, size in self.oracle.sizes.items()}
        gradients[name][unit] = 1
        for current, matrices in reversed(self.matrices.items()):
            passed = _applied([matrix.T for matrix in matrices], gradients[current]) * self._share(current)
            for source in self.oracle.sources[current]:
                gradients[source] += passed
        return gradients["input"]


def _applied(matrices, array):
    for matrix in matrices:
        array = np.tensordot(array, matrix, (0, 1))
    return array


def stitched(run, image, axes, lengths, jumps):
    """Run tiles of the given lengths as the figures say, and join what they keep. Cuts one axis after another."""
    if not axes:
        return run(image)
    (tiling, *others), axis = axes, image.ndim - len(axes)
    length, total = lengths[axis], image.shape[axis]
    assert length % tiling.step == tiling.remainder == total % tiling.step
    origins = [*range(0, total - length, length - tiling.overlap), total - length]
    parts = [
        stitched(run, image.take(range(origin, origin + length), axis), others, lengths, jumps) for origin in origins
    ]
    joined = parts[0]
    for origin, part in zip(origins[1:], parts[1:]):
        cut = int(origin / jumps[axis]) + tiling.discard[0]
        assert cut <= joined.shape[axis] - tiling.discard[1], "the kept parts leave a gap"
        kept = part.take(range(tiling.discard[0], part.shape[axis]), axis)
        joined = np.concatenate([joined.take(range(cut), axis), kept], axis)
    return joined
