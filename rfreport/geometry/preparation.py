"""A model that resizes its own input, as many detectors do."""

from typing import NamedTuple

from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT


class ResizedInput(NamedTuple):
    resize: Node
    last: Node  # the same, or a pad or a crop after it: what the network really sees


def resized_input(trace: Trace) -> ResizedInput | None:
    """Enlarging by a whole factor does not count: that is part of a design, as in super-resolution."""
    steps = _before_any_window(trace)
    resize = next((node for node in steps if node.layer.type == "upsample"), None)
    if not resize or not steps[-1].size:
        return None
    scale = dict(resize.layer.keys).get("scale")
    if scale and all(factor == int(factor) for factor in scale.values):
        return None
    return ResizedInput(resize, next(node for node in reversed(steps) if node is resize or node.layer.op.border_change))


def _before_any_window(trace: Trace) -> list[Node]:
    """The layers that all of the input passes through first, in one line. Empty if nothing comes after them."""
    readers: dict[str, list[Node]] = {}
    for node in trace.layers:
        for source in dict.fromkeys(node.layer.sources):
            readers.setdefault(source, []).append(node)
    steps: list[Node] = []
    name = INPUT
    while len(readers.get(name, ())) == 1:
        (node,) = readers[name]
        if node.layer.op.weighted or node.layer.op.window or not node.local:
            return steps
        steps.append(node)
        name = node.name
    return steps if name in readers else []
