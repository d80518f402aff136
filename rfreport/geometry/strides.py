"""The layer that stands for each jump of a network: where a decoder or a detector would tap it."""

from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT


def stage_outputs(trace: Trace) -> list[Node]:
    """For each jump, finest first: the last layer at it through which every path passes, else the last."""
    passed_by_all = _passed_by_every_path(trace)
    chosen: dict[tuple[float, ...], Node] = {}
    for node in trace.layers:
        field = trace.fields.get(node.name)
        if not field or node.layer.is_input:
            continue
        jump = tuple(float("inf" if span.jump is None else span.jump) for span in field)
        if node.name in passed_by_all or jump not in chosen or chosen[jump].name not in passed_by_all:
            chosen[jump] = node
    return [chosen[jump] for jump in sorted(chosen)]


def _passed_by_every_path(trace: Trace) -> set[str]:
    """Of the paths from the input to the outputs. An input off the grid, such as a time step, starts none.

    In network order a path only goes forward. So every path passes a layer exactly when nothing before that layer is
    read after it. An output counts as read at the very end.
    """
    reached = {INPUT}
    for node in trace.layers:
        if not reached.isdisjoint(node.layer.sources) and (node.local or not node.layer.is_input):
            reached.add(node.name)
    last_read = {name: len(trace.nodes) for name in trace.network.outputs.values() if name in reached}
    for node in reversed(trace.layers):
        if node.name in last_read:
            for source in reached.intersection(node.layer.sources):
                last_read.setdefault(source, trace.order[node.name])
    passed, farthest = set(), 0
    for name, place in trace.order.items():
        if name in last_read:
            if farthest <= place:
                passed.add(name)
            farthest = max(farthest, last_read[name])
    return passed
