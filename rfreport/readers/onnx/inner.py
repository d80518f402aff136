"""A graph that starts at one of its inner tensors, so that what comes before, such as preprocessing, is left out."""

import onnx

from rfreport.errors import InputError
from rfreport.readers.onnx.nodes import names_read, replace_nodes


def is_inner(graph: onnx.GraphProto, name: str) -> bool:
    return any(name in node.output for node in graph.node)


def start_at(model: onnx.ModelProto, name: str) -> set[str]:
    """Make the tensor `name` the graph's first input. Gives the old inputs that it was computed from."""
    graph = model.graph
    earlier = _needed(graph, {name})
    stored = {tensor.name for tensor in graph.initializer}
    if not any(it.name in earlier and it.name not in stored for it in graph.input):
        raise InputError(f"`{name}` is a constant; start from a tensor that is computed from an input")
    info = _shape_of(model, name)
    later = {name}
    for node in graph.node:
        if later.intersection(names_read(node)):
            later.update(node.output)
    outputs = [output.name for output in graph.output if output.name in later - {name}]
    if not outputs:
        raise InputError(f"no output is computed from `{name}`; start from an earlier tensor")
    needed = _needed(graph, set(outputs), start=name)
    replace_nodes(graph, [node for node in graph.node if (needed - {name}).intersection(node.output)])
    for node in graph.node:  # its maker stays if another of its outputs is needed
        node.output[:] = [f"{name} (replaced)" if output == name else output for output in node.output]
    kept = onnx.GraphProto(
        input=[info, *(it for it in graph.input if it.name in needed)],
        output=[it for it in graph.output if it.name in outputs],
    )
    graph.ClearField("input")
    graph.ClearField("output")
    graph.MergeFrom(kept)
    return {it.name for it in graph.input if it.name in earlier} - {name}


def _needed(graph: onnx.GraphProto, names: set[str], start: str | None = None) -> set[str]:
    """With all that they are computed from, but for what only `start` needs."""
    needed = set(names)
    for node in reversed(graph.node):
        if any(output in needed and output != start for output in node.output):
            needed.update(filter(None, names_read(node)))
    return needed


def _shape_of(model: onnx.ModelProto, name: str) -> onnx.ValueInfoProto:
    info = _noted(model.graph, name)
    if info is None:
        try:
            info = _noted(onnx.shape_inference.infer_shapes(model, data_prop=True).graph, name)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            info = None
    if info is None:
        remedy = "start from another tensor, or add its shape to the file's `value_info`"
        raise InputError(f"the file gives no shape for `{name}`, and ONNX cannot infer one; {remedy}")
    return info


def _noted(graph: onnx.GraphProto, name: str) -> onnx.ValueInfoProto | None:
    noted = (*graph.value_info, *graph.output)
    return next((it for it in noted if it.name == name and it.type.tensor_type.shape.dim), None)
