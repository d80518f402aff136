"""Layers' names: the paths of the modules that they came from."""

from collections import defaultdict

from rfreport.readers.builder.values import DraftLayer


def wanted_names(layers: list[DraftLayer]) -> dict[DraftLayer, str]:
    """A layer takes its module's path if it is all that the module does, or has its weights; else `path.type`."""
    names = {layer: layer.name or layer.origin.name or layer.kind for layer in layers}
    modules = defaultdict(list)
    for layer in layers:
        if layer.origin.module is not None:
            modules[layer.origin.module].append(layer)
    taken = {layer.name for layer in layers} | {""}
    outer = {""}
    for path in (*modules, *taken):
        while (path := path.rpartition(".")[0]) not in outer:
            outer.add(path)
    taken |= outer  # a module with others inside it lends its path to no layer
    for path, inside in modules.items():
        main = None if path in taken else _main_kind(inside)
        for layer in inside:
            if not layer.name:
                names[layer] = path if layer.kind == main else f"{path}.{layer.kind}".lstrip(".")
    return names


def _main_kind(layers: list[DraftLayer]) -> str | None:
    for layer in layers:
        if layer.weights:
            return layer.kind
    kinds = {layer.kind for layer in layers}
    return kinds.pop() if len(kinds) == 1 else None
