"""What a user can do about a layer that is not understood. Each override that is suggested has been tried."""

import json
import re

from rfreport.checks.fixes import NO_FIX
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.base import Op
from rfreport.network.graph import INPUT
from rfreport.network.ops import Merge, Rechannel

_PLAIN_NAME = re.compile(r"[\w/][\w./-]*")


def stand_in_hint(trace: Trace, nodes: list[Node]) -> str:
    """For some layers with the same cause."""
    first = nodes[0]
    if not _ends_the_pass(trace, first):
        if len(first.layer.sources) == 1:
            kind, meaning = "pointwise", "works on each position's own values"
        else:
            kind, meaning = "add", "combines its sources position by position"
        if _fits(trace, nodes):
            likewise = ", and likewise for the others" * (len(nodes) > 1)
            override = f"`override: {{{_key(first.name)}: {{type: {kind}}}}}`"
            return f"If it only {meaning}, say so in a config, with {override}{likewise}."
    before = [_key(name) for name in first.layer.sources if name != INPUT]
    if before:
        return f"For the figures of the part before it, give a config `outputs: [{', '.join(before)}]`."
    if first.size and _is_only_way(trace, first):
        return f"For the figures of the part after it, give a config `input: {{name: {_key(first.name)}}}`."
    return NO_FIX


def _is_only_way(trace: Trace, node: Node) -> bool:
    """Whether other layers follow, and all of them start from this one."""
    others = [other for other in trace.layers if other is not node]
    return bool(others) and not any(INPUT in other.layer.needs for other in others)


def undeformed_hint(node: Node) -> str:
    override = f"{{{_key(node.name)}: {{type: conv, from: {_key(node.layer.sources[0])}}}}}"
    return f"For the field with no offsets, give a config `override: {override}`."


def _ends_the_pass(trace: Trace, node: Node) -> bool:
    """The rest of the model's code was never read, so no override can stand for it."""
    code = trace.network.code
    is_read = any(node.name in other.layer.sources for other in trace.layers)
    return bool(code and not node.size and not is_read and code.runs_at(trace.size) is None)


def _fits(trace: Trace, nodes: list[Node]) -> bool:
    """Whether the layers then have the shapes that they are known to have, and nothing after them fails."""
    tried = Trace(trace.network.with_ops({node.name: _stand_in(node) for node in nodes}), trace.size)
    for node in nodes:
        now = tried.nodes[node.name]
        if node.size and now.step.shape != node.step.shape:
            return False
    failing = {node.name for node in tried.misfits if not tried.is_unknown(node)}
    failed_before = {node.name for node in trace.misfits if not trace.is_unknown(node)}
    return bool(tried.nodes[nodes[0].name].size) and failing <= failed_before


def _stand_in(node: Node) -> Op:
    if len(node.layer.sources) > 1:
        return Merge(concatenates=False)
    return Rechannel(dict(node.layer.keys).get("channels"))


def _key(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False)
