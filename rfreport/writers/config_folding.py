"""Fewer lines for the same network: what follows a layer and changes no geometry goes on that layer's line."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, get_args

from rfreport.config.layers import LINEAR, MERGES, REFERENCES, Activation, Keys
from rfreport.config.spec import LayerSpec, moved_outputs
from rfreport.network.graph import INPUT
from rfreport.network.windows import Framework

_LAST = tuple(Keys.__struct_fields__)


class Line(NamedTuple):
    """A layer with plain values."""

    name: str
    type: str
    sources: tuple[str, ...]
    keys: dict[str, Any]


class Folded(NamedTuple):
    lines: list[Line]
    outputs: dict[str, str]
    reweighted: set[str]  # the layers that took over another's parameters


Rule = Callable[[Line, Line], dict[str, Any] | None]  # the keys of a layer once the next has joined it


def _line(layer: LayerSpec) -> Line:
    declared = sorted(layer.checked().declared().items(), key=lambda item: item[0] in _LAST)
    keys = {key: value.plain() if hasattr(value, "plain") else value for key, value in declared}
    return Line(layer.name, layer.type, layer.sources, keys)


def fold(layers: list[LayerSpec], outputs: dict[str, str], framework: Framework | None, norms: bool) -> Folded:
    """`layers` are in network order. With `norms`, a norm's parameters move to the layer before it."""
    folded = Folded([_line(layer) for layer in layers], outputs, set())
    shared = {name for line in folded.lines if "shares" in line.keys for name in (line.name, line.keys["shares"])}
    rules: list[Rule] = [_scale] * (framework == "caffe") + [partial(_norm, framework)] * norms
    for rule in rules:
        folded = _apply(rule, folded, shared)
    return _apply(_activation, folded, set())._replace(reweighted=folded.reweighted)


def _apply(rule: Rule, folded: Folded, exempt: set[str]) -> Folded:
    """Drop the identities, and join each layer to the one before if `rule` allows and nothing else reads that."""
    readers = Counter(name for line in folded.lines for name in line.sources) + Counter(folded.outputs.values())
    kept: dict[str, Line] = {}
    moved: dict[str, str] = {}
    joined = set()
    for written in folded.lines:
        line = written._replace(sources=tuple(moved.get(name, name) for name in written.sources))
        source, before = line.sources[0], kept.get(line.sources[0])
        alone = readers[source] == 1 and exempt.isdisjoint((source, line.name))
        if before and alone and (keys := rule(before, line)):
            kept[source] = before._replace(keys=keys)
            joined.add(source)
        elif line.type != "identity" or line.keys or (source == INPUT and line.name in folded.outputs.values()):
            kept[line.name] = line
            continue
        moved[line.name] = source
        readers[source] += readers[line.name] - 1
    for line in kept.values():
        line.keys.update({key: moved[line.keys[key]] for key in REFERENCES if line.keys.get(key) in moved})
    return Folded(list(kept.values()), moved_outputs(folded.outputs, moved), folded.reweighted | joined)


def _activation(before: Line, line: Line) -> dict[str, Any] | None:
    has_room = before.type in (*LINEAR, *MERGES) and "activation" not in before.keys
    weightless = line.type in get_args(Activation) and line.type != "prelu" and line.keys.keys() <= {"inplace"}
    return before.keys | {"activation": line.type} | line.keys if has_room and weightless else None


def _scale(before: Line, line: Line) -> dict[str, Any] | None:
    """Caffe writes a batch norm as two layers."""
    is_pair = (before.type, before.keys, line.type, line.keys) == ("batchnorm", {}, "scale", {"bias": True})
    return {"affine": True} if is_pair else None


def _norm(framework: Framework | None, before: Line, line: Line) -> dict[str, Any] | None:
    has_room = before.type in LINEAR and before.keys.keys().isdisjoint(("norm", "activation", "params"))
    affine = line.keys == {"affine": True} or not (line.keys or (framework, line.type) == ("caffe", "batchnorm"))
    if not (has_room and affine and line.type in ("batchnorm", "layernorm")):
        return None
    # Beside a norm, the default is to have no bias.
    keys = {key: value for key, value in before.keys.items() if key != "bias"}
    return keys | ({"bias": True} if before.keys.get("bias", True) else {}) | {"norm": line.type}
