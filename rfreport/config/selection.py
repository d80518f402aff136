"""A part of a network: what some outputs need (`outputs`), or what follows a layer (`input.name`)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rfreport.config.lines import names_in
from rfreport.config.names import NameIndex
from rfreport.config.source import Map
from rfreport.config.spec import INPUT, LayerSpec, NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.text import printable, suggestion

_LISTED_OUTPUTS = 20


def no_match(pattern: str, names: Iterable[str], what: str, where: Position | Path | None) -> InputError:
    advice = suggestion(pattern, names, "`rfreport show` lists the layers")
    return InputError(f"{what} `{pattern}` matches no layer: {advice}", where)


class LayerFinder:
    """What the names that a user gives stand for."""

    def __init__(self, spec: NetworkSpec) -> None:
        self._spec = spec
        self._known = spec.resolver()
        self._layers = NameIndex(layer.name for layer in spec.layers)
        self._own_names = NameIndex(name for name, layer in spec.outputs.items() if name != layer)

    def layer(self, name: str, what: str, where: Position | Path | None) -> str:
        """A block, or a model's module, stands for its last layer."""
        if name in self._known:
            return self._known[name]
        inside = self._layers.inside(name)
        if not inside:
            raise no_match(name, self._known, what, where)
        return inside[-1]

    def outputs(self, pattern: str, where: Position | Path | None) -> dict[str, str]:
        spec = self._spec
        if spec.outputs.get(pattern, pattern) != pattern or pattern not in self._known:
            if names := self._own_names.matching(pattern):
                return {name: spec.outputs[name] for name in names}
            if names := self._layers.matching(pattern):
                return {name: name for name in names}
        try:
            layer = self.layer(pattern, "output", where)
        except InputError:
            outputs = ", ".join(list(spec.named_outputs())[:_LISTED_OUTPUTS])
            remedy = f"name an output ({outputs}), or a layer that `rfreport show` lists"
            advice = suggestion(pattern, self._known, remedy)
            raise InputError(f"output `{pattern}` matches no layer: {advice}", where) from None
        return {layer: layer}


def with_outputs(spec: NetworkSpec, written: Any, where: Position | Path | None) -> NetworkSpec:
    """`written` lists names and globs, or maps new names to layers. What no listed output needs is left out."""
    outputs: dict[str, str] = {}
    finder = LayerFinder(spec)
    if isinstance(written, Map) and written:
        for name, given in written.items():
            first, *more = names_in(given, written.where(name), f"the output `{name}`")
            if more:
                raise InputError(f"the output `{name}` is one layer; give the others names too", written.where(name))
            outputs[printable(name)] = finder.layer(first, "output", written.where(name))
    else:
        for pattern in names_in(written, where, "`outputs`"):
            outputs |= finder.outputs(pattern, where)
    spec = replace(spec, outputs=outputs)
    wanted = needed_by(spec, outputs.values())
    if all(layer.name in wanted or _only_holds_parameters(layer) for layer in spec.layers):
        return spec
    return only(spec, wanted)


def _only_holds_parameters(layer: LayerSpec) -> bool:
    """Such a line stands for parameters that no layer uses. They belong to the whole network, but to no part of it."""
    return layer.type == "identity" and layer.sources == (INPUT,) and "params" in layer.keys


def starting_at(spec: NetworkSpec, start: str, where: Position | Path | None) -> NetworkSpec:
    """The outputs that come from the layer `start`, which becomes `input`, and the layers in between."""
    later = _following(spec, start)
    outputs = {name: layer for name, layer in spec.named_outputs().items() if layer in later and layer != start}
    if not outputs:
        raise InputError(f"no output is computed from `{start}`; start from an earlier layer", where)
    wanted = needed_by(spec, outputs.values(), until=start) - {start}
    for layer in spec.layers:
        has_own_size = layer.type == INPUT and "size" in layer.keys
        if layer.name in wanted and INPUT in layer.needs and not has_own_size:
            message = f"the outputs also need `{layer.name}`, which does not come from `{start}` alone"
            raise InputError(f"{message}; start from a layer that every path passes, or list fewer `outputs`", where)
    part = only(replace(spec, outputs=outputs), wanted - {INPUT}).rewired({start: INPUT}, ("like",))
    return replace(part, aliases=part.aliases | {start: INPUT})


def _following(spec: NetworkSpec, start: str) -> set[str]:
    """The layer `start`, and all that need its values or its size."""
    needers: dict[str, list[str]] = {}
    for layer in spec.layers:
        for name in layer.needs:
            needers.setdefault(name, []).append(layer.name)
    found, waiting = {start}, [start]
    while waiting:
        more = set(needers.get(waiting.pop(), ())) - found
        found |= more
        waiting += more
    return found


def needed_by(spec: NetworkSpec, ends: Iterable[str], until: str = INPUT) -> set[str]:
    """The layers `ends`, and all whose values or sizes they need, as far back as `until`."""
    layers = {layer.name: layer for layer in spec.layers if layer.name != until}
    wanted = set(ends)
    waiting = list(wanted)
    while waiting:
        if reader := layers.get(waiting.pop()):
            waiting += set(reader.needs) - wanted
            wanted.update(reader.needs)
    return wanted


def only(spec: NetworkSpec, wanted: set[str]) -> NetworkSpec:
    """Without the other layers, and so without a total that the model states for all of them."""
    kept = [layer for layer in spec.layers if layer.name in wanted]
    aliases = {name: layer for name, layer in spec.aliases.items() if layer in wanted}
    part = replace(spec, layers=with_weights_passed_on(kept, spec.layers), aliases=aliases, stated_params=None)
    return replace(part, left_out=spec.left_out | (spec.resolver().keys() - part.resolver().keys()))


def with_weights_passed_on(kept: list[LayerSpec], before: list[LayerSpec]) -> list[LayerSpec]:
    """The weights of a removed layer go to the first that shared them, so that they still count once."""
    names = {layer.name for layer in kept}
    gone = {layer.name: layer for layer in before if layer.name not in names}
    heirs: dict[str, str] = {}

    def passed_on(layer: LayerSpec) -> LayerSpec:
        owner, passed = layer.keys.get("shares"), set()
        while owner in gone and owner not in passed:
            passed.add(owner)
            owner = gone[owner].keys.get("shares") or owner
        if not passed:
            return layer
        holder = heirs.setdefault(owner, layer.name) if owner in gone else owner
        if holder != layer.name:
            return replace(layer, keys=layer.keys.updated(Map({"shares": holder})))
        stated = gone[owner].keys.get("params") if owner in gone else None
        keys = layer.keys.without("shares")
        return replace(layer, keys=keys if stated is None else keys.updated(Map({"params": stated})))

    return [passed_on(layer) for layer in kept]
