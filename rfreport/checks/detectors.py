"""What detectors do around their networks: they resize the input, and choose boxes by their scores."""

from collections.abc import Iterator

from rfreport.checks.finding import Finding
from rfreport.checks.wording import likewise
from rfreport.geometry.preparation import resized_input
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.text import by_axis, joined


def resizes_input(trace: Trace) -> Iterator[Finding]:
    if not (found := resized_input(trace)):
        return
    resize, last = found
    resized, seen = by_axis(resize.size or ()), by_axis(last.size or ())
    if resize.size == last.size == trace.size:
        message = (
            f"The model resizes its input in {resize.name}. At {seen} that changes nothing; at another size it may."
        )
        yield Finding("resized-input", resize.name, message)
        return
    message = f"The model resizes its input: {resize.name} takes {trace.label} to {resized}"
    if seen != resized:
        message += f", and {last.name} {last.layer.op.border_change} that to {seen}"
    message += f". So the network sees {seen}, while its jumps and fields are in pixels of the {trace.label} input."
    hint = f"For figures in the network's own pixels, give it {resized}, which the resizing leaves as it is."
    yield Finding("resized-input", resize.name, message, hint * _is_left_alone(trace, resize))


def _is_left_alone(trace: Trace, resize: Node) -> bool:
    """Whether an input of the size that a resizing gives keeps that size."""
    network, size = trace.network, resize.size or ()
    if network.code:
        if not network.code.runs_at(size):
            return False
        network = network.code.network_at(size)
    elif network.single_size or network.fixed_size:
        return False
    there = Trace(network, size)
    found = resized_input(there)
    return not there.misfits and (found is None or found.resize.size == size)


def box_count(trace: Trace) -> Iterator[Finding]:
    nodes = [node for node in trace.layers if node.layer.type == "boxes"]
    if not nodes:
        return
    uncounted = [node for node in nodes if node.step.macs is None]
    counted = [node for node in nodes if node.step.macs]
    first, hint = (uncounted or counted or nodes)[0], ""
    also = tuple(node.name for node in nodes if node is not first)
    message = f"{first.name} depends on the number of boxes, which is unknown.{likewise(also)}"
    if uncounted:
        message += " So the cost is unknown too, and the total MACs are empty."
        if all(isinstance(dict(node.layer.keys).get("box_macs"), int) for node in uncounted):
            hint = f"To count a number of boxes, give {_named(uncounted)} `at_most: 100` under `override`."
    elif counted:
        limits = dict.fromkeys(f"{dict(node.layer.keys).get('at_most', 1):,}" for node in counted)
        macs = sum(node.step.macs or 0 for node in counted)
        message += (
            f" The total MACs are for the most boxes that the model allows, {joined(list(limits), 'and then')}, "
            f"which cost {macs:,} of them."
        )
        hint = f"To count another number of boxes, give {_named(counted)} another `at_most` under `override`."
    else:
        message += " No convolution or matrix product depends on it, so the totals hold."
    yield Finding("box-count", first.name, message, hint, also=also)


def _named(nodes: list[Node]) -> str:
    return nodes[0].name + " and the other layers with `box_macs`" * (len(nodes) > 1)
