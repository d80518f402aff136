"""The network without what it does on purpose, so that a check does not take that for a fault."""

from msgspec.structs import replace

from rfreport.geometry.steps import edge_of
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Slide


def in_place(trace: Trace) -> Trace:
    """Each layer that is meant to look aside, such as attention or a roll, reads only its own position."""
    changed = {}
    for node in trace.layers:
        if node.layer.op.looks_aside and node.size:
            own = edge_of(tuple(Slide(length, length) for length in node.size))
            changed[node.name] = replace(node, step=replace(node.step, edges=(own,)))
    return Trace(trace.network, trace.size, trace.nodes | changed) if changed else trace
