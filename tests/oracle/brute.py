"""An independent oracle: run the network on sets. Each position holds the input pixels that it depends on.

It shares nothing with rfreport. Windows are slid until they fall off the map, so no size formula appears.
"""

from fractions import Fraction
from functools import cache
from itertools import count, product
from math import ceil, floor

from tests.oracle import context


class MisfitError(Exception):
    pass


def per_axis(value, dims):
    return value if isinstance(value, list) else [value] * dims


def pair(value):
    return tuple(value) if isinstance(value, list) else (value, value)


def _window(layer, axis, dims, length):
    kernel = per_axis(layer["kernel"], dims)[axis]
    stride = per_axis(layer.get("stride", layer["kernel"] if "pool" in layer["type"] else 1), dims)[axis]
    offsets = [tap * per_axis(layer.get("dilation", 1), dims)[axis] for tap in range(kernel)]
    pad = per_axis(layer.get("pad", 0), dims)[axis]
    if pad == "same":
        needed = max(range(0, length, stride)[-1] + offsets[-1] + 1 - length, 0)
        pad = [needed // 2, needed - needed // 2]
    return stride, offsets, *pair({"valid": 0, "causal": [offsets[-1], 0]}.get(str(pad), pad))


def _slide(layer, axis, dims, length):
    stride, offsets, before, after = _window(layer, axis, dims, length)
    units = 0
    for first in count(-before, stride):
        overhang = first + offsets[-1] + 1 - (length + after)
        if overhang > 0 and not (layer.get("ceil") and overhang < stride and first < length):
            break
        units += 1
    return units, lambda unit: [unit * stride - before + offset for offset in offsets]


def _transposed(layer, axis, dims, length):
    stride, offsets, before, after = _window(layer, axis, dims, length)
    written = max(source * stride + offset for source in range(length) for offset in offsets) + 1

    def sources(unit):
        near = range((unit + before - offsets[-1]) // stride, (unit + before) // stride + 1)
        return [source for source in near if unit + before - source * stride in offsets]

    return written - before - after + per_axis(layer.get("output_pad", 0), dims)[axis], sources


def _resize(layer, axis, dims, length, like):
    if "scale" in layer:
        scale = Fraction(per_axis(layer["scale"], dims)[axis])
        units = floor(length * scale)
    else:
        units = like or per_axis(layer["size"], dims)[axis]
        scale = Fraction(units, length)

    def sources(unit):
        if layer.get("mode", "nearest") == "nearest":
            return [floor(unit / scale)]
        place = (unit + Fraction(1, 2)) / scale - Fraction(1, 2)
        if layer.get("align_corners") and units > 1 and length > 1:
            place = Fraction(unit * (length - 1), units - 1)
        return [floor(place), ceil(place)]

    return units, sources


def axis_rule(layer, axis, dims, length, like=None):
    """The output length, and a function from a unit to the indices that it reads, with no borders."""
    kind = layer["type"]
    if kind in ("conv", "maxpool", "avgpool", "unfold", "spectrogram", "deformconv"):
        return _slide(layer, axis, dims, length)
    if kind in ("deconv", "fold", "unpool"):
        return _transposed(layer, axis, dims, length)
    if kind in ("attention", *context.ALONG_AN_AXIS):
        fits = context.fits(layer, axis, like or length, length)
        return (like or length) * fits, context.keys_met(layer, axis, dims, like or length, length, bounded=True)
    if kind == "subsample":
        kept = range(length)[:: per_axis(layer["stride"], dims)[axis]]
        return len(kept), lambda unit: [unit * kept.step]
    if kind == "roll":
        return length, lambda unit: [unit - per_axis(layer["shift"], dims)[axis]]
    if "multiple" in layer:
        return next(n for n in count(length) if n % per_axis(layer["multiple"], dims)[axis] == 0), lambda unit: [unit]
    if kind == "upsample":
        return _resize(layer, axis, dims, length, like)
    if kind == "adaptivepool":
        units = per_axis(layer["size"], dims)[axis]
        units = length if units == "keep" else units
        return units, lambda unit: range(
            floor(Fraction(unit * length, units)), ceil(Fraction((unit + 1) * length, units))
        )
    if kind == "crop" and like:
        return (like if like <= length else 0), lambda unit: [unit + layer.get("offset", (length - like) // 2)]
    if kind in ("pad", "crop"):
        before, after = (
            amount * (1 if kind == "pad" else -1) for amount in pair(per_axis(layer["amount"], dims)[axis])
        )
        room = {"reflect": length - 1, "circular": length}.get(layer.get("mode"), before + after + length)
        return (length + before + after if max(before, after) <= room else 0), lambda unit: [unit - before]
    return length, lambda unit: [unit]


def _real(index, length, layer):
    """The sample behind an index, or None for constant padding."""
    mode = {"upsample": "replicate", "roll": "circular"}.get(layer["type"], layer.get("mode"))
    if 0 <= index < length:
        return index
    mirrored = -index if index < 0 else 2 * (length - 1) - index
    return {"replicate": 0 if index < 0 else length - 1, "circular": index % length, "reflect": mirrored}.get(mode)


class Oracle:
    """Sizes, footprints and nominal bounds of a config from `random_config`, up to the first layer that fails."""

    def __init__(self, config):
        self.dims = config["input"]["dims"]
        self.sizes = {"input": tuple(int(side) for side in config["input"]["sizes"][0].split("x"))}
        self.layers, self.rules, self.sources = {}, {}, {}
        self.branches = {}  # for each source: its name, and on each axis the bounded rule and the full one
        self.whole = {"input": set()}  # the axes that every path to a layer reads whole
        self.pooled = set()  # layers with no local field
        self.declared = {layer["name"]: layer for layer in config["layers"]}
        self.failed = None
        self._bounds = {}
        for layer in config["layers"]:
            try:
                self._add(layer)
            except MisfitError:
                self.failed = layer["name"]
                break

    def _add(self, layer):
        name, sources = layer["name"], layer["from"] if isinstance(layer["from"], list) else [layer["from"]]
        local = [source for source in sources if source not in self.pooled]
        if layer["type"] == "globalpool" or not local:
            self.pooled.add(name)
            self.sizes[name] = (1,) * self.dims
            return
        sizes = [self.sizes[source] for source in local]
        like = self.sizes.get(layer.get("like"), [None] * self.dims)
        rules = [axis_rule(layer, axis, self.dims, sizes[0][axis], like[axis]) for axis in range(self.dims)]
        if layer["type"] not in ("attention", "mul") and len(set(sizes)) > 1:
            raise MisfitError
        if any(units < 1 for units, _ in rules):
            raise MisfitError
        self.sizes[name], self.rules[name] = zip(*rules)
        self.layers[name], self.sources[name] = layer, local
        try:
            self._add_branches(layer, local)
        except MisfitError:
            del self.sizes[name], self.layers[name]
            raise

    def _add_branches(self, layer, sources):
        """A branch that reads the whole input is left out, unless all do."""
        name, branches, whole = layer["name"], [], []
        for place, source in enumerate(sources):
            is_query = layer["type"] == "attention" and place == 0 and len(sources) > 1
            axes = [self._on_axis(layer, source, axis, is_query) for axis in range(self.dims)]
            bounded, full, reads_whole = zip(*axes)
            branches.append((source, bounded, [cache(rule) for rule in full]))
            whole.append(self.whole[source] | {axis for axis in range(self.dims) if reads_whole[axis]})
        self.whole[name] = set.intersection(*whole)
        self.branches[name] = [branch for branch, axes in zip(branches, whole) if len(axes) < self.dims] or branches

    def _on_axis(self, layer, source, axis, is_query):
        length, units, rule = self.sizes[source][axis], self.sizes[layer["name"]][axis], self.rules[layer["name"]][axis]
        if is_query:
            return (lambda unit: [unit]), (lambda unit: [unit]), False
        if layer["type"] in ("attention", *context.ALONG_AN_AXIS):
            if not context.fits(layer, axis, units, length):
                raise MisfitError
            rules = [context.keys_met(layer, axis, self.dims, units, length, bounded) for bounded in (True, False)]
            return *rules, context.reads_whole_axis(layer, axis, self.dims)
        if layer["type"] in ("deformconv", "warp", "opaque"):
            return rule, lambda _: range(length), False
        if layer["type"] == "mul" and length < units:  # a strip
            return (lambda _: []), (lambda _: [0]), True
        return rule, rule, False

    def footprint(self, name, unit):
        """The set of input pixels that a unit reads."""
        wanted = {name: {tuple(unit)}}
        for current in reversed(self.layers):
            positions = wanted.pop(current, ())
            for source, _, rules in self.branches[current]:
                wanted.setdefault(source, set()).update(self._read(positions, rules, self.layers[current], source))
        return wanted.get("input", set())

    def dependencies(self, name, unit):
        """As `footprint`, but through every branch, even those that read the whole input."""
        wanted = {name: {tuple(unit)}}
        for current, layer in reversed(self.declared.items()):
            positions = wanted.pop(current, ())
            sources = layer["from"] if isinstance(layer["from"], list) else [layer["from"]]
            for place, source in enumerate(sources if positions else ()):
                read = wanted.setdefault(source, set())
                if self.pooled & {current, source}:
                    read.update(product(*map(range, self.sizes[source])))
                    continue
                is_query = layer["type"] == "attention" and place == 0 and len(sources) > 1
                rules = [cache(self._on_axis(layer, source, axis, is_query)[1]) for axis in range(self.dims)]
                read.update(self._read(positions, rules, layer, source))
        return wanted.get("input", set())

    def _read(self, positions, rules, layer, source):
        grids = {
            tuple(
                frozenset(_real(index, length, layer) for index in rule(at)) - {None}
                for rule, at, length in zip(rules, position, self.sizes[source])
            )
            for position in positions
        }
        return {sample for grid in grids for sample in product(*grid)}

    def bounds(self, name, axis, unit):
        """The lowest and highest pixel of a unit on a borderless input, or None if it reads nothing."""
        if name == "input":
            return unit, unit
        if (name, axis, unit) not in self._bounds:
            branches = self.branches[name]
            found = [self.bounds(source, axis, index) for source, rules, _ in branches for index in rules[axis](unit)]
            pixels = [pixel for ends in found if ends for pixel in ends]
            self._bounds[name, axis, unit] = (min(pixels), max(pixels)) if pixels else None
        return self._bounds[name, axis, unit]
