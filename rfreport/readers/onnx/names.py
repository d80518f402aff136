"""The module that each node came from, as far as the exporter kept its path."""

import re
from collections import defaultdict
from posixpath import commonpath

import onnx
from msgspec.structs import replace

from rfreport.readers.builder.values import DraftLayer

_QUOTED = re.compile(r"'([^']*)'")
_CALLED_AGAIN = re.compile(r"_\d+$")


def scope(node: onnx.NodeProto, converted: bool) -> str | None:
    """The path of the module that a node is in, as the file has it; None if it does not say."""
    for entry in node.metadata_props[:]:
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


def tidy_modules(layers: list[DraftLayer], needed: list[DraftLayer]) -> None:
    """Make the model's own dotted paths of the scopes in the layers' origins, going by the `needed` ones."""
    # TensorFlow puts the model's name before every layer's.
    scopes = [layer.origin.module for layer in needed]
    slashed = [path.rpartition("/")[0].lstrip("/") for path in scopes if path and "/" in path]
    model = commonpath(slashed) if slashed else ""
    modules = defaultdict(list)
    for layer in layers:
        if (path := layer.origin.module) is not None:
            modules[f"{path}/".removeprefix(f"{model}/").strip("/").replace("/", ".")].append(layer)
    for path, inside in modules.items():
        # PyTorch's older exporter numbers the later calls of a module.
        first_call = _CALLED_AGAIN.sub("", path)
        again = first_call != path and first_call in modules and inside[0].origin.name.startswith("/")
        module = first_call if again and not any(it.weights for it in inside) else path
        for layer in inside:
            if layer.origin.module != module:
                layer.origin = replace(layer.origin, module=module)
