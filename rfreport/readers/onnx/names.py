"""Layers' names: the paths of the modules that they came from, as far as the exporter kept them."""

import re
from collections import defaultdict
from posixpath import commonpath

import onnx

from rfreport.readers.onnx.values import Row

_QUOTED = re.compile(r"'([^']*)'")
_CALLED_AGAIN = re.compile(r"_\d+$")


def wanted_names(rows: list[Row], converted: bool) -> dict[Row, str]:
    """A layer takes its module's path if it is all that the module does, or holds its weights; else `path.type`."""
    scopes = {row: _scope(row.node, converted) for row in rows}
    # TensorFlow puts the model's name before every layer's.
    slashed = [scope.rpartition("/")[0].lstrip("/") for scope in scopes.values() if scope and "/" in scope]
    model = commonpath(slashed) if slashed else ""
    members = defaultdict(list)
    for row, scope in scopes.items():
        if scope is not None:
            members[f"{scope}/".removeprefix(f"{model}/").strip("/").replace("/", ".")].append(row)
    labels = {row.label for row in rows}
    parents = {path[: dot.start()] for path in (*members, *labels) for dot in re.finditer(r"\.", path)}
    names = {row: row.label or str(row.node.name) or row.kind for row in rows}
    for scope, inside in members.items():
        first_call = _CALLED_AGAIN.sub("", scope)
        weighted = [row for row in inside if row.weights]
        if not weighted and first_call in members and inside[0].node.name.startswith("/"):
            scope = first_call
        main = weighted[:1] or (inside if len({row.kind for row in inside}) == 1 else [])
        leaf = scope and scope not in parents and scope not in labels
        for row in inside:
            if not row.label:
                names[row] = scope if leaf and main and row.kind == main[0].kind else f"{scope}.{row.kind}".lstrip(".")
    return names


def _scope(node: onnx.NodeProto, converted: bool) -> str | None:
    """The path of the module that a node is in; None if it does not say."""
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":  # "['', 'layer1', 'layer1.0', 'relu_2']", the op last
            return "".join(_QUOTED.findall(str(entry.value))[-2:-1])
    name = str(node.name)
    if name.startswith("/"):  # "/layer1/layer1.0/conv1/Conv"
        path, previous = "", ""
        for part in name.split("/")[1:-1]:
            path += part[len(previous) :] if previous and part.startswith(f"{previous}.") else f".{part}"
            previous = part
        return path[1:]
    return name.rpartition("/")[0] if converted and "/" in name else None
