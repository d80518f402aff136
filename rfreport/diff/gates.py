"""Edits of `expect` and `ignore`. They move no figure, but they decide what a build lets through."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Literal, NamedTuple

from rfreport.checks import ignores
from rfreport.diff.changes import GateChange
from rfreport.expect.entries import Limit, expectations
from rfreport.readers.design import Design
from rfreport.text import by_axis


class _Gate(NamedTuple):
    """What an entry is about. An entry with several figures or sizes makes several of these."""

    section: Literal["expect", "ignore"]
    subject: str  # a figure, or a finding's code
    layer: str  # as written; empty for the whole network
    size: str  # empty for all sizes


_Demands = dict[Hashable, str]  # each thing that a gate demands, by its value, in words


def gate_changes(old: Design, new: Design, renames: Mapping[str, str]) -> Iterator[GateChange]:
    """`renames` has the new name of each renamed layer. Order, spelling and reasons make no change."""
    before, after = _gates(old), _gates(new)
    for gate in list(before):
        follows_layer = gate._replace(layer=renames.get(gate.layer, gate.layer))
        if gate not in after and follows_layer in after and follows_layer not in before:
            before[follows_layer] = before.pop(gate)
    for gate in after | before:
        was, now = before.get(gate, {}), after.get(gate, {})
        if was.keys() != now.keys():
            yield GateChange(*gate, " and ".join(was.values()) or None, " and ".join(now.values()) or None)


def _gates(design: Design) -> dict[_Gate, _Demands]:
    found: dict[_Gate, _Demands] = defaultdict(dict)
    config = design.config
    for expectation in expectations(config.expect, design.dims, design.configured_sizes):
        demands = {_value(limit): limit.words for limit in expectation.limits} or {"match": "match"}
        for size in [by_axis(size) for size in expectation.sizes] or [""]:
            found[_Gate("expect", expectation.key, expectation.layer or "", size)] |= demands
    spec = design.spec(design.sizes[0])
    for rule in ignores.rules(config, spec, design.dims, design.configured_sizes):
        for size in [by_axis(size) for size in rule.sizes] or [""]:
            found[_Gate("ignore", rule.code, rule.pattern or "", size)] = {"ignored": "ignored"}
    return dict(found)


def _value(limit: Limit) -> Hashable:
    # Only an exact figure is rounded to its last digit.
    margins = [number.margin for number in limit.numbers if limit.relation == "exact"]
    return limit.relation, limit.on_growth, *margins, *((number.value, number.kind) for number in limit.numbers)
