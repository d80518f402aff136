"""`port-shift`, `port-size` and `port-border`: what the usual TensorFlow port does to the output; `keras-refuses`."""

from collections.abc import Iterator

from rfreport.checks.finding import Finding
from rfreport.checks.wording import likewise, listed
from rfreport.geometry.ports import Port, changes_border, compare, fix
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import Step, apply
from rfreport.geometry.trace import Trace
from rfreport.network.conventions import USUAL_PORT, is_portable, under
from rfreport.network.windows import Window
from rfreport.text import pixels

_STEPS_SHOWN = 3


def port(trace: Trace) -> Iterator[Finding]:
    if trace.network.framework == "tensorflow":
        return
    changed = [(node, op) for node in trace.layers if is_portable(op := node.layer.op) and _differs(trace, node, op)]
    if not changed:
        return
    ported = trace.cached(Port, USUAL_PORT)
    ends = [it.node.name for it in trace.heads if it.node.size and it.node.name in ported.outcomes]
    verdicts = {end: ported.outcomes[end].verdict for end in ends}
    first, *also = [node.name for node, _ in changed]
    if end := next((end for end in ends if verdicts[end] in ("resized", "fails")), None):
        code, effect = "port-size", ported.sentence()
    elif end := next((end for end in ends if verdicts[end] == "shifted"), None):
        code, effect = "port-shift", _drift(ported, [first, *also], end)
    elif any(verdicts[end] == "repadded" for end in ends):
        code, effect = "port-border", ported.sentence()
    else:
        return
    message = f"The usual TensorFlow port (SAME where padded, else VALID) {effect}."
    yield Finding(code, first, message, _faithful(trace, *changed[0], also), also=tuple(also))


def keras_refuses(trace: Trace) -> Iterator[Finding]:
    """Layers of a TensorFlow network that its own functions run, but that no layer of Keras does."""
    if trace.network.framework != "tensorflow":
        return
    refusals = {}
    for node in trace.layers:
        op = node.layer.op
        if node.size and is_portable(op) and (refusal := under(op, USUAL_PORT).refusal(trace.network.dims)):
            refusals[node.name] = refusal
    if refusals:
        first, *also = refusals
        message = f"{first} {refusals[first].reason}. Only TensorFlow's own functions run it.{likewise(also)}"
        yield Finding("keras-refuses", first, message, refusals[first].hint, also=tuple(also))


def _differs(trace: Trace, node: Node, op: Window) -> bool:
    """Whether the port changes this layer's size, position or padding values, on the input that it has as declared."""
    if not node.step.edges or node.step.edges[0].identity:
        return False
    step = apply(under(op, USUAL_PORT), (trace.nodes[node.layer.sources[0]].step.shape,))
    if step.shape != node.step.shape or changes_border(node.step, step):
        return True
    return _leads(step) != _leads(node.step)


def _leads(step: Step) -> list[int]:
    return [through.window.before for through in step.edges[0].maps if through.window]


def _drift(ported: Port, changed: list[str], end: str) -> str:
    shifts = {name: ported.outcomes[name].shift or () for name in (*changed[:_STEPS_SHOWN], end)}
    moves = [
        f"{name} by {pixels(round(abs(it or 0), 2) for it in shift)}" for name, shift in shifts.items() if any(shift)
    ]
    return f"keeps the output's size, but moves {listed(moves)}"


def _faithful(trace: Trace, node: Node, op: Window, also: list[str]) -> str:
    if refusal := under(op, USUAL_PORT).refusal(trace.network.dims):
        return f"To port {node.name}: {refusal.hint[0].lower()}{refusal.hint[1:]}"
    found = compare(op, trace.nodes[node.layer.sources[0]].size or ())
    way = fix(op, node.layer.type, found) or ("VALID" if found.tensorflow == "valid" else "SAME")
    hint = f"For an exact port of {node.name}: {way}."
    return hint + f" The conventions table has the like for {listed(also)}." * bool(also)
