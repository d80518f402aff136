"""Layers that do not fit, are refused, or are not understood."""

from collections.abc import Iterator

from rfreport.checks.finding import Finding, Subject
from rfreport.text import by_axis


def misfits(subject: Subject) -> Iterator[Finding]:
    trace = subject.trace
    for node in trace.misfits:
        if misfit := node.step.misfit:
            sizes = [f"{name} is {by_axis(size)}" for name in node.layer.needs if (size := trace.nodes[name].size)]
            yield Finding(misfit.code, node.name, f"{node.name} {misfit.reason} ({', '.join(sizes)}).", misfit.hint)
