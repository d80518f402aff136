"""`port-shift`, `port-size` and `port-border`: what the usual port does to the output; `keras-refuses`."""

from collections.abc import Iterator

from rfreport.checks.finding import Finding
from rfreport.checks.wording import grouped, likewise, listed
from rfreport.geometry.port_fixes import port_fix
from rfreport.geometry.ports import Port, changes_border
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import Step, apply
from rfreport.geometry.trace import Trace
from rfreport.network.conventions import TARGETS, USUAL_PORT, is_portable, under
from rfreport.network.windows import Framework, Window
from rfreport.text import pixels

_STEPS_SHOWN = 3


def port(trace: Trace) -> Iterator[Finding]:
    target = trace.network.port_to
    if target is None:
        return
    title, convention, rule = TARGETS[target]
    windows = [(node, op) for node in trace.layers if is_portable(op := node.layer.op)]
    changed = [(node, op) for node, op in windows if _differs(trace, node, under(op, convention))]
    if not changed:
        return
    ported = trace.cached(Port, convention)
    ends = [it.node.name for it in trace.heads if it.node.size and it.node.name in ported.outcomes]
    verdicts = {end: ported.outcomes[end].verdict for end in ends}
    first, *also = names = [node.name for node, _ in changed]
    if end := next((end for end in ends if verdicts[end] in ("resized", "fails")), None):
        code, effect = "port-size", ported.sentence()
    elif end := next((end for end in ends if verdicts[end] == "shifted"), None):
        code, effect = "port-shift", _drift(ported, names, end)
    elif any(verdicts[end] == "repadded" for end in ends):
        code, effect = "port-border", ported.sentence()
    elif ends and any(ported.outcomes[name].verdict == "shifted" for name in names):
        # Shifts that cancel, as in an autoencoder, still make a stride pick other samples.
        code, effect = "port-shift", ported.sentence()
    else:
        return
    message = f"The usual {title} port ({rule}) {effect}."
    yield Finding(code, first, message, _faithful(trace, changed, target), also=tuple(also))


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


def _differs(trace: Trace, node: Node, ported: Window) -> bool:
    """Whether the port changes this layer's size, position or padding values, on the input that it has as declared."""
    if not node.step.edges or node.step.edges[0].identity:
        return False
    step = apply(ported, (trace.nodes[node.layer.sources[0]].step.shape,))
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


def _faithful(trace: Trace, changed: list[tuple[Node, Window]], target: Framework) -> str:
    """The fix for the first sliding window, and for the first transposed one."""
    groups = grouped(changed, lambda pair: pair[1].kind == "deconv")
    sentences = [_exact(trace, *group[0], target) for group in groups]
    told = {group[0][0].name for group in groups}
    if others := [node.name for node, _ in changed if node.name not in told]:
        sentences.append(f"The conventions table has the like for {listed(others)}.")
    return " ".join(sentences)


def _exact(trace: Trace, node: Node, op: Window, target: Framework) -> str:
    refusal = under(op, TARGETS[target].convention).refusal(trace.network.dims)
    if refusal:
        return f"To port {node.name}: {refusal.hint[0].lower()}{refusal.hint[1:]}"
    fix = port_fix(op, trace.nodes[node.layer.sources[0]].size or (), target)
    if fix is None:
        return f"No exact port of {node.name} was found."
    return f"For an exact port of {node.name}: {fix}."
