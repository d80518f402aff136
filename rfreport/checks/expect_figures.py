"""The figures that an expectation is about, and the layers that they come from."""

from collections.abc import Callable
from functools import cached_property
from math import log
from typing import Any, NamedTuple

from rfreport.config.expectations import COSTS, FIELD
from rfreport.config.overrides import matching
from rfreport.geometry.trace import Trace
from rfreport.network.base import total
from rfreport.network.graph import AXES, INPUT
from rfreport.text import number

Values = tuple[Any, ...]  # one for each axis, or a single one; None where it is empty
_FACTORS = ("jump", "out")  # layers multiply these, and add to the others


class Target(NamedTuple):
    """A layer, a block, or the network as far as one of its outputs."""

    name: str  # of a network: its output's
    layer: str  # whose geometry stands for it
    members: tuple[str, ...] = ()  # whose costs add up to its own; none for a network


class Share(NamedTuple):
    weight: float
    text: str


class Figures:
    """A traced network and the rows of its layers table."""

    def __init__(self, trace: Trace, names: dict[str, str], rows: Callable[[], list[dict[str, Any]]]) -> None:
        self.trace = trace
        self._names = names
        self._rows = rows

    @cached_property
    def rows(self) -> dict[str, dict[str, Any]]:
        rows = {row["layer"]: row for row in self._rows()}
        rows[INPUT] = {"global_context": False, "rf_upper_bound": False}
        for axis, length in zip(AXES[self.trace.network.dims], self.trace.size):
            pixel = dict.fromkeys(FIELD, 1) | {"out": length, "start": 0.5}
            rows[INPUT] |= {f"{figure}_{axis}": value for figure, value in pixel.items()}
        return rows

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

    def targets(self, pattern: str | None, figure: str) -> list[Target]:
        if pattern is None:
            ends = [Target(output, node.name) for output, node, _ in self.trace.heads]
            return ends[:1] if figure in COSTS else ends
        if pattern in self.layers:
            return [self.layers[pattern]]
        if pattern in self.blocks:
            return [self.blocks[pattern]]
        return [self.layers[name] for name in matching(pattern, self.layers)] or [
            self.blocks[name] for name in matching(pattern, self.blocks)
        ]

    def counterpart(self, target: Target, figure: str) -> Target | None:
        """What another network's target is in this one."""
        if target.members:
            return self.layers.get(target.name) or self.blocks.get(target.name)
        ends = self.targets(None, figure)
        return ends[0] if len(ends) == 1 else next((end for end in ends if end.name == target.name), None)

    def of_layer(self, name: str, figure: str) -> Values:
        row = self.rows[name]
        return (row[figure],) if figure in row else tuple(row[f"{figure}_{it}"] for it in AXES[self.trace.network.dims])

    def of(self, target: Target, figure: str) -> Values:
        if figure not in COSTS:
            return self.of_layer(target.layer, figure)
        if not target.members and figure == "params":
            return (self.trace.params,)
        return (total(*(self.rows[name][figure] for name in target.members or self.layers)),)

    def why_empty(self, target: Target, figure: str) -> str:
        names = [target.layer]
        if figure in COSTS:
            names = [name for name in target.members or self.layers if self.rows[name][figure] is None]
        node = self.trace.nodes[names[0]]
        if node.blocked_by:
            return f"{node.blocked_by} {self.trace.fault(node)}"
        if figure in (*COSTS, "channels") and self.trace.network.channels is None:
            return "`input.channels` is not given"
        return f"{node.name} has no local field" if figure in FIELD and not node.local else f"{node.name} has none"

    def shares(self, target: Target, figure: str, axis: int) -> dict[str, Share]:
        """What each layer adds: to a cost, or to a figure of the field along the path that decides it."""
        if figure in COSTS:
            costs = {name: self.rows[name][figure] or 0 for name in target.members or self.layers}
            return {name: Share(cost, f"{cost:,}") for name, cost in costs.items()}
        shares, name = {}, target.layer
        pick, by = (min, figure) if figure == "rf_shortest" else (max, "rf")
        while figure in FIELD and name != INPUT:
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
