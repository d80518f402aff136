"""A network at one input size, with its fields and headline figures."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from rfreport.geometry.fields import Field, Fields, carry, upper_bounds
from rfreport.geometry.shapes import Node, Nodes, run
from rfreport.geometry.walk import heads_behind
from rfreport.network.base import Size, total
from rfreport.network.graph import Network
from rfreport.text import by_axis

T = TypeVar("T")


class Head(NamedTuple):
    """A last layer with a local field: an output itself, or a layer whose values leave the grid on the way to it."""

    output: str
    node: Node
    field: Field | None


class Trace:
    def __init__(self, network: Network, size: Size, nodes: Nodes | None = None) -> None:
        self.network = network
        self.size = size
        self.label = by_axis(size)
        self.nodes = nodes or run(network, size)
        self.layers = list(self.nodes.values())[1:]
        self._cache: dict[Hashable, Any] = {}

    def cached(self, derive: Callable[..., T], *arguments: Hashable) -> T:
        """`derive(trace, *arguments)`, worked out once for all the checks, tables and reports that ask."""
        key = (derive, *arguments)
        if key not in self._cache:
            self._cache[key] = derive(self, *arguments)
        result: T = self._cache[key]
        return result

    def forget(self) -> None:
        """Drop what `cached` holds. That refers back to the trace, and such cycles make a long build collect slowly."""
        self._cache.clear()

    @cached_property
    def order(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.nodes)}

    @cached_property
    def misfits(self) -> list[Node]:
        """The layers that do not fit or are not understood; not those that only follow one."""
        return [node for node in self.layers if node.step.misfit]

    def is_unknown(self, node: Node) -> bool:
        """Whether a layer lacks a size because something is not understood, rather than because something fails."""
        misfit = self.nodes[node.blocked_by].step.misfit if node.blocked_by else None
        return misfit is not None and misfit.code == "unknown-layer"

    def fault(self, node: Node) -> str:
        """What is wrong with the layer that left this one without a size, to follow that layer's name."""
        return "is not understood" if self.is_unknown(node) else "does not fit"

    def why_unsized(self, node: Node) -> str:
        """A clause, which names the input size where that matters."""
        at = "" if self.is_unknown(node) else f" at {self.label}"
        return f"{node.blocked_by} {self.fault(node)}{at}"

    @property
    def one_size_only(self) -> str | None:
        """A clause on why the layers do not hold at other sizes, if they do not."""
        return self.network.single_size and f"the layers hold at {self.label} only: {self.network.single_size}"

    @cached_property
    def fields(self) -> Fields:
        return carry(self.nodes)

    @cached_property
    def shortest_fields(self) -> Fields:
        return carry(self.nodes, shortest=True)

    @cached_property
    def upper_bounds(self) -> set[str]:
        return upper_bounds(self.nodes, self.fields)

    @cached_property
    def heads(self) -> list[Head]:
        """Each head of each output, by output and then in network order."""
        return [
            Head(output, self.nodes[name], self.fields.get(name))
            for output, layer in self.network.outputs.items()
            for name in sorted(self._heads_of(layer), key=self.order.__getitem__)
        ]

    @cached_property
    def main_head(self) -> Head:
        """The head that stands for the network: that with the largest field. No tie goes by the order of layers."""

        def rank(head: Head) -> tuple[int, int, str, str]:
            widest = max((span.rf for span in head.field or ()), default=0)
            return -widest, head.node.step.shape.positions or 0, head.node.name, head.output

        return min(self.heads, key=rank)

    @property
    def every_head_has_a_field(self) -> bool:
        """If not, the largest field is unknown: that of the main head is only the largest that is known."""
        return all(head.field for head in self.heads)

    def _heads_of(self, layer: str) -> set[str]:
        def sources(name: str) -> tuple[str, ...]:
            return () if self.nodes[name].layer.is_input else self.nodes[name].layer.sources

        return heads_behind(layer, sources, lambda name: self.nodes[name].local)

    @cached_property
    def params(self) -> int | None:
        if self.network.stated_params is not None:
            return self.network.stated_params
        return total(*(node.step.params for node in self.layers))

    @cached_property
    def macs(self) -> int | None:
        return total(*(node.step.macs for node in self.layers))
