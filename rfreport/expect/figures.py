"""The figures that an expectation is about, and the layers that they come from."""

from functools import cached_property
from math import log
from typing import Any, NamedTuple

from rfreport.config.names import matching
from rfreport.expect.entries import Expectation
from rfreport.geometry.head_pairs import HeadSigns, jump_key, pair_heads
from rfreport.geometry.memory import MEMORY_FIGURES, memory_of
from rfreport.geometry.shapes import Node
from rfreport.geometry.streaming import STREAM_FIGURES, on_time_axis
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import ancestors
from rfreport.network.base import total
from rfreport.network.graph import INPUT
from rfreport.tables import summary
from rfreport.tables.layers import COLUMNS, LayerRow, figure_of
from rfreport.text import in_bytes, number

Values = tuple[Any, ...]  # one for each axis, or a single one; None where it is empty
_SUMMED = [column.figure for column in COLUMNS if column.expect == "total"]
_OF_THE_NETWORK = [*_SUMMED, *(name for name, column in summary.ASSERTABLE.items() if column.expect == "network")]
_OF_THE_FIELD = [column.figure for column in COLUMNS if column.expect == "head" and column.has_axes]
_FACTORS = ("jump", "out")  # layers multiply these, and add to the others


class Target(NamedTuple):
    """A layer, a block, or the network as far as one of its heads."""

    name: str  # of a head: its output's
    layer: str  # whose geometry stands for it
    members: tuple[str, ...] = ()  # whose costs add up to its own; none for a network


class Share(NamedTuple):
    weight: float
    text: str


class Figures:
    """The figures of layers.csv, read one at a time, so that a check makes no table."""

    def __init__(self, trace: Trace, names: dict[str, str]) -> None:
        self.trace = trace
        self._names = names
        self._same_heads: dict[Figures, dict[Target, Target]] = {}

    @cached_property
    def layers(self) -> dict[str, Target]:
        return {name: Target(name, name, (name,)) for name in self.trace.nodes if name != INPUT}

    @cached_property
    def blocks(self) -> dict[str, Target]:
        """Every dotted prefix is a block, so that a model file's modules are too."""
        members: dict[str, list[str]] = {}
        for name in self.layers:
            prefix = name
            while prefix := prefix.rpartition(".")[0]:
                members.setdefault(prefix, []).append(name)
        return {name: Target(name, self._names.get(name, own[-1]), tuple(own)) for name, own in members.items()}

    def targets(self, expectation: Expectation) -> list[Target]:
        pattern = expectation.layer
        if pattern is None:
            outputs = set(matching(expectation.output or "*", self.trace.network.outputs))
            if expectation.figure in STREAM_FIGURES:  # a causal head is of no use if the output waits for all of it
                return [Target(name, layer) for name, layer in self.trace.network.outputs.items() if name in outputs]
            ends = [Target(head.output, head.node.name) for head in self.trace.heads if head.output in outputs]
            return ends[:1] if expectation.figure in _OF_THE_NETWORK else ends
        if pattern in self.layers:
            return [self.layers[pattern]]
        if pattern in self.blocks:
            return [self.blocks[pattern]]
        return [self.layers[name] for name in matching(pattern, self.layers)] or [
            self.blocks[name] for name in matching(pattern, self.blocks)
        ]

    def counterpart(self, target: Target, figure: str, other: "Figures") -> Target | None:
        """What a target of the `other` network is in this one."""
        if target.members:
            return self.layers.get(target.name) or self.blocks.get(target.name)
        heads, outputs = self.trace.heads, self.trace.network.outputs
        if figure in STREAM_FIGURES:
            name = next(iter(outputs)) if len(outputs) == 1 else target.name
            return Target(name, outputs[name]) if name in outputs else None
        if figure in _OF_THE_NETWORK or len(heads) == 1:
            return Target(heads[0].output, heads[0].node.name) if heads else None
        if other not in self._same_heads:
            self._same_heads[other] = self._heads_by_those_of(other)
        return self._same_heads[other].get(target)

    def _heads_by_those_of(self, other: "Figures") -> dict[Target, Target]:
        ours, theirs = self._head_signs(), other._head_signs()
        paired = pair_heads(ours, theirs, {name: name for name in self.trace.nodes})
        return {
            Target(theirs[new].output, theirs[new].layer): Target(ours[old].output, ours[old].layer)
            for new, old in paired.items()
        }

    def _head_signs(self) -> list[HeadSigns]:
        signs = []
        for head in self.trace.heads:
            layer = head.node.name
            jump, (channels,) = self.of_layer(layer, "jump"), self.of_layer(layer, "channels")
            signs.append(HeadSigns(head.output, layer, jump_key(jump), channels))
        return signs

    def of_layer(self, name: str, figure: str) -> Values:
        return figure_of(LayerRow(self.trace, self.trace.nodes[name]), figure)

    def of(self, target: Target, figure: str) -> Values:
        if column := summary.ASSERTABLE.get(figure):
            head = LayerRow(self.trace, self.trace.nodes[target.layer])
            return (column.value(summary.HeadRow("", target.name, head, {})),)
        if figure == "global_context" and not self.of_layer(target.layer, figure)[0] and self._in_doubt(target.layer):
            return (None,)  # the table says only that none is known
        if figure not in _SUMMED:
            return self.of_layer(target.layer, figure)
        if not target.members and figure == "params":
            return (self.trace.params,)
        if not target.members and figure == "macs":
            return (self.trace.macs,)
        return (total(*(self.of_layer(name, figure)[0] for name in target.members or self.layers)),)

    def _in_doubt(self, name: str) -> Node | None:
        """A layer before this one, or itself, that may read anywhere."""
        earlier = ancestors(self.trace.nodes, name)
        return next((node for node in earlier if any(edge.unknown for edge in node.step.edges)), None)

    def why_empty(self, target: Target, figure: str) -> str:
        if figure in MEMORY_FIGURES:
            return memory_of(self.trace, figure).why_unknown
        if figure in STREAM_FIGURES:
            return self.trace.cached(on_time_axis, target.layer).why_empty(figure)
        names = [target.layer]
        if figure in _SUMMED:
            names = [name for name in target.members or self.layers if self.of_layer(name, figure)[0] is None]
        node = self.trace.nodes[names[0]]
        if node.blocked_by:
            return f"{node.blocked_by} {self.trace.fault(node)}"
        if figure in (*_SUMMED, "channels") and self.trace.network.channels is None:
            return "`input.channels` is not given"
        if figure in _OF_THE_FIELD and not node.local:
            return f"{node.name} has no local field"
        if figure in (*_OF_THE_FIELD, "global_context") and (cause := self._in_doubt(node.name)):
            return f"{cause.name} {cause.layer.op.doubt}"
        return f"{node.name} has none"

    def shares(self, target: Target, figure: str, axis: int) -> dict[str, Share]:
        """What each layer adds: to a cost, or to a figure of the field along the path that decides it."""
        if figure in MEMORY_FIGURES:
            return {name: Share(held, in_bytes(held)) for name, held in memory_of(self.trace, figure).shares.items()}
        if figure in _SUMMED:
            costs = {name: self.of_layer(name, figure)[0] or 0 for name in target.members or self.layers}
            return {name: Share(cost, f"{cost:,}") for name, cost in costs.items()}
        shares, name = {}, target.layer
        pick, by = (min, figure) if figure == "rf_shortest" else (max, "rf")
        while figure in _OF_THE_FIELD and name != INPUT:
            sources = [it for it in self.trace.nodes[name].layer.sources if self.of_layer(it, by)[axis] is not None]
            if not sources:
                break
            source = pick(sources, key=lambda it: self.of_layer(it, by)[axis])
            before, after = (self.of_layer(it, figure)[axis] for it in (source, name))
            if before is not None and after is not None:
                weight = log(after / before) if figure in _FACTORS else after - before
                shares[name] = Share(weight, f"{number(before)} to {number(after)}")
            name = source
        return dict(reversed(shares.items()))
