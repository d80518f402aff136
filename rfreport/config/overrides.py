"""`override`: edits, removals and insertions, by name or glob."""

from typing import Any

from msgspec.structs import replace

from rfreport.config.arithmetic import Params
from rfreport.config.blocks import BlockUse, expand
from rfreport.config.editing import EditedNetwork
from rfreport.config.foreign import in_our_terms
from rfreport.config.layers import REFERENCES, SCHEMAS, layer_type
from rfreport.config.lines import STRUCTURE, filled_in, names_in
from rfreport.config.names import NameIndex
from rfreport.config.selection import no_match
from rfreport.config.source import Map, Seq, entries
from rfreport.config.spec import INPUT, LayerSpec, NetworkSpec
from rfreport.config.validate import as_map, canonical, flag, keys_of
from rfreport.errors import InputError

ACTIONS = dict.fromkeys(("remove", "insert_after"))


def edit_block_uses(layers: Any, override: Map) -> tuple[Any, Map]:
    """Apply the changes to `repeat`, `with`, `first` and `each`, which come before expansion; return the others."""
    uses = {
        str(use.get("name")): index
        for index, (entry, _) in enumerate(entries(layers, None))
        if isinstance(entry, Map) and "block" in (use := canonical(entry, STRUCTURE, strict=False))
    }
    names, edited, rest = NameIndex(uses), Seq(), Map(at=override.at, places=override.places)
    for entry, where in entries(layers, None):
        edited.append(entry)
        edited.places.append(where)
    for pattern, changes in override.items():
        for_blocks = isinstance(changes, Map) and changes and changes.keys() <= keys_of(BlockUse).keys()
        targets = names.matching(pattern) if for_blocks else []
        for index in map(uses.__getitem__, targets):
            before = edited[index]
            edited[index] = before.updated(changes)
            for key, values in changes.items():
                if isinstance(values, Map) and isinstance(before.get(key), Map):
                    edited[index][key] = before[key].updated(values)
        if not targets:
            rest[pattern] = changes
    return (edited if uses else layers), rest


def apply(spec: NetworkSpec, override: Map, blocks: Map, params: Params) -> NetworkSpec:
    network = EditedNetwork(spec)
    for pattern, given in override.items():
        where = override.where(pattern)
        changes = as_map(given, where, f"override `{pattern}`", "{stride: 1}")
        changes = canonical(changes, STRUCTURE | ACTIONS, strict=False)
        if not changes:
            raise InputError(f"override `{pattern}` changes nothing; to remove it, write `{{remove: true}}`", where)
        filled = {key: filled_in(changes, key, params) for key in changes if key != "insert_after"}
        changes = Map(changes | filled, changes.at, changes.places)
        edits = changes.without(*ACTIONS)
        is_layer = pattern in network.layers
        inside = [] if is_layer else network.names.inside(pattern)
        is_block = bool(inside)
        if is_block and edits:
            raise InputError(
                f"override `{pattern}` names a block; name one of its layers, such as `{inside[0]}`", where
            )
        at_input = pattern == INPUT and changes.keys() == {"insert_after"}
        targets = [network.aliases.get(pattern, inside[-1])] if is_block else network.names.matching(pattern)
        if not targets and not at_input:
            raise no_match(pattern, network.names, "override", where)
        for name in targets if edits else ():
            network.put(_edit(network.layers[name], edits, network.known))
        if "insert_after" in changes:
            by_glob = not (is_block or at_input or is_layer)
            network.insert(_inserted(network.known, targets or [pattern], changes, blocks, params, by_glob))
        if "remove" in changes and flag(changes["remove"], changes.where("remove"), "`remove`"):
            network.remove(inside or targets)
            if not network.layers:
                raise InputError("this override removes every layer; name fewer", where)
    return network.finished()


def _edit(layer: LayerSpec, edits: Map, known: dict[str, str]) -> LayerSpec:
    def references(key: str) -> tuple[str, ...]:
        names = names_in(edits[key], edits.where(key), f"{layer.subject}`{key}`")
        for name in names:
            if name not in known:
                raise no_match(name, known, f"{layer.subject}`{key}`:", edits.where(key))
        return tuple(known[name] for name in names)

    if "type" in edits:
        kind, dims = layer_type(edits["type"], edits.where("type"), layer.subject)
        foreign = layer.keys.keys() - keys_of(SCHEMAS[kind]).keys()
        if layer.type in ("unknown", "opaque"):  # that it costs nothing was said of the old type
            foreign |= {key for key in ("params", "macs") if layer.keys.get(key) == 0}
        layer = replace(layer, type=kind, dims=dims, keys=layer.keys.without(*foreign))
    if "from" in edits:
        layer = replace(layer, sources=references("from"))
    edits = in_our_terms(edits.without("type", "from"), layer.type, edits.get("type", layer.type), layer.subject)
    edits = canonical(edits, keys_of(SCHEMAS[layer.type]), layer.subject)
    keys = layer.keys.updated(edits)
    keys.at = edits.at or keys.at
    keys.update({key: references(key)[0] for key in REFERENCES if edits.get(key) is not None})
    return layer.with_keys(keys)


def _inserted(
    known: dict[str, str], targets: list[str], changes: Map, blocks: Map, params: Params, prefixed: bool
) -> dict[str, NetworkSpec]:
    """The new layers after each target, whose names join `known`. After a glob's match, they start with its name."""
    given, where = changes["insert_after"], changes.where("insert_after")
    layers, parts = given if isinstance(given, list) else [given], {}
    for target in targets:
        parts[target] = expand(layers, where, blocks, params, known, target, f"{target}." * prefixed)
        known |= parts[target].resolver()
    return parts
