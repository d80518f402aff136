"""The headline figures of each head, and the findings, as page one and the index give them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from rfreport.analysis import Analysis
from rfreport.checks.finding import Finding, Severity
from rfreport.geometry.trace import Head, Trace
from rfreport.report import figures
from rfreport.tables.advice import Ruler

GRAVEST_FIRST = get_args(Severity)
_FEW_HINTS = 4


class Headline(NamedTuple):
    size: str
    output: str
    layer: str  # the head
    label: str  # tells it from the network's other heads
    out: str
    jump: str
    field: str
    share: str
    params: str
    macs: str
    context: bool  # that layer also has global context
    obstacle: str  # why figures are missing
    measure: str = ""  # the field in ms or mm


class Remark(NamedTuple):
    """One finding, and the sizes at which it reads the same."""

    finding: Finding
    sizes: list[str]
    hints: dict[str, list[str]]  # each with the sizes that it is for; of an ignored finding, the reason

    @property
    def first_hints(self) -> list[tuple[str, list[str]]]:
        """Where room is short: a hint may differ at each of many sizes."""
        return list(self.hints.items())[:_FEW_HINTS]


def headlines(trace: Trace, ruler: Ruler | None = None) -> list[Headline]:
    """A head that several outputs share, as a detector's boxes, scores and labels do, is given once."""
    found = []
    heads_of = Counter(head.output for head in trace.heads)
    outputs_of: dict[str, list[str]] = {}
    for head in trace.heads:
        outputs_of.setdefault(head.node.name, []).append(head.output)
    for head in trace.heads:
        sharing = outputs_of[head.node.name]
        is_shared = len(sharing) > 1 and any(heads_of[output] > 1 for output in sharing)
        if is_shared and head.output != sharing[0]:
            continue
        output, node, field = head
        end = trace.nodes[trace.network.outputs[output]]
        blocked = next((it for it in (node, end, *trace.misfits) if it.blocked_by), None)
        found.append(
            Headline(
                trace.label,
                output,
                node.name,
                node.name if is_shared else _label(trace, head, heads_of[output]),
                figures.size_text(node.size),
                figures.jump_text(field),
                figures.field_text(field, node.name in trace.upper_bounds),
                figures.share_of_input(field, trace.size),
                figures.count(trace.params),
                figures.count(trace.macs),
                bool(node.global_context),
                f"{blocked.blocked_by} {trace.fault(blocked)}" if blocked else "",
                figures.field_measure(field, node.name in trace.upper_bounds, ruler) if ruler else "",
            )
        )
    return found


def _label(trace: Trace, head: Head, heads_of_output: int) -> str:
    if heads_of_output == 1:
        return head.output
    if len(trace.network.outputs) == 1:
        return head.node.name
    return f"{head.output}: {head.node.name}"


def main_analysis(analyses: Sequence[Analysis]) -> Analysis:
    """The first size at which every layer fits; else that at which the most do."""
    return min(analyses, key=lambda analysis: sum(not node.size for node in analysis.trace.layers))


def remarks(analyses: Iterable[Analysis]) -> list[Remark]:
    """The gravest first."""
    found: dict[tuple[str, ...], Remark] = {}
    for analysis in analyses:
        for it in analysis.review:
            remark = found.setdefault((it.code, it.layer, it.message, it.severity), Remark(it, [], {}))
            remark.sizes.append(analysis.trace.label)
            if hint := f"Accepted: {it.ignored}" if it.ignored else it.hint:
                remark.hints.setdefault(hint, []).append(analysis.trace.label)
    return sorted(found.values(), key=lambda remark: GRAVEST_FIRST.index(remark.finding.severity))


def tally(found: Sequence[Remark]) -> dict[str, int]:
    counts = {name: sum(remark.finding.severity == name for remark in found) for name in GRAVEST_FIRST}
    return {name: count for name, count in counts.items() if count}
