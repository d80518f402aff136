"""Faults of the description that show only once channels are traced. They are bad input, not findings."""

from rfreport.errors import InputError
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace


def refuse_invalid(trace: Trace) -> None:
    for node in trace.layers:
        if (misfit := node.step.misfit) and misfit.code == "invalid":
            raise InputError(f"layer `{node.name}` {misfit.reason}. {misfit.hint}", node.layer.where)
        if node.layer.shares:
            _check_sharing(trace, node)


def _check_sharing(trace: Trace, node: Node) -> None:
    """A layer that shares counts no weights, which is right only if another holds all that it needs."""
    holder, passed = node, set()
    while holder.layer.shares:
        if holder.name in passed:
            message = f"layer `{node.name}`: `shares` goes in a circle; remove it from the layer that holds the weights"
            raise InputError(message, node.layer.where)
        passed.add(holder.name)
        holder = trace.nodes[holder.layer.shares]
    source = trace.nodes[node.layer.sources[0]].step.shape
    needed, held = node.layer.op.weights(source, node.step.shape), holder.step.params
    if needed and held is not None and needed > held and holder.layer.op.stated_params is None:
        message = f"layer `{node.name}` needs {needed:,} weights, but `{holder.name}`, which it shares, has {held:,}"
        raise InputError(f"{message}; make the two alike, or take `shares` away", node.layer.where)
