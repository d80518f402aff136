"""The layers as a reader groups them: rows with pointwise layers folded in, within blocks, within stages."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.base import total
from rfreport.network.graph import INPUT
from rfreport.report.figures import rounded
from rfreport.text import plural

_MOST_STAGES = 20
_DEEPEST_NAME = 4


@dataclass(eq=False)
class Row:
    """A layer, and the pointwise layers after it."""

    nodes: list[Node]
    sources: list["Row | None"]  # None: the input
    block: str = ""

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def params(self) -> int | None:
        return total(*(node.step.params for node in self.nodes))

    @property
    def macs(self) -> int | None:
        return total(*(node.step.macs for node in self.nodes))


@dataclass
class Stage:
    rows: list[Row] = field(default_factory=list)
    name: str | None = None  # None where the layers' names suggest none

    @property
    def label(self) -> str:
        """For the chart: `denseblock1` for `features.denseblock1`, but `features.3` as it is."""
        if not self.name:
            return self.rows[0].node.name + "…" * (len(self.rows) > 1)
        last = self.name.rpartition(".")[2]
        return last if last[:1].isalpha() and last[-1].isdigit() else self.name

    @property
    def title(self) -> str:
        first, last = self.rows[0].node.name, self.rows[-1].node.name
        return self.name or (first if first == last else f"{first} … {last}")

    @property
    def params(self) -> int | None:
        return total(*(row.params for row in self.rows))

    @property
    def macs(self) -> int | None:
        return total(*(row.macs for row in self.rows))

    @property
    def totals(self) -> str:
        """`13 rows · 216k parameters · 668M MACs`"""
        costs = {"parameters": self.params, "MACs": self.macs}
        known = [f"{rounded(cost)} {noun}" for noun, cost in costs.items() if cost]
        return " · ".join([plural(len(self.rows), "row"), *known])


def fold(trace: Trace) -> list[Row]:
    rows: list[Row] = []
    hosts: dict[str, Row | None] = {INPUT: None}
    for node in trace.layers:
        sources = list(dict.fromkeys(hosts[name] for name in node.layer.sources))
        # A merge of one row with itself is an activation spelled out, such as x * sigmoid(x).
        if node.layer.op.elementwise and len(sources) == 1 and (host := sources[0]) and not node.step.misfit:
            host.nodes.append(node)
        else:
            rows.append(host := Row([node], sources))
        hosts[node.name] = host
    return rows


def stages(trace: Trace, rows: list[Row]) -> list[Stage]:
    """By the layers' names where these are paths, else by resolution. Sets each row's block."""
    names = [row.node.name for row in rows]
    separator = max("./", key=lambda mark: sum(mark in name for name in names))
    if 2 * sum(separator in name for name in names) < len(names):
        separator = "_"
    paths = [name.split(separator) for name in names]
    depth = _stage_depth(paths)
    outer = _prefixes(paths, depth, separator) if depth else [None] * len(rows)
    inner = _prefixes(paths, depth + 1, separator) if depth else outer
    named = len(set(outer)) <= _MOST_STAGES
    for row, stage, block in zip(rows, outer, inner):
        row.block = (block if named else stage) or ""
    found: list[Stage] = []
    for title, group in groupby(zip(rows, outer), lambda pair: pair[1] if named else None):
        members = [row for row, _ in group]
        parts = _by_resolution(trace, members)
        # A name such as `features` may cover many resolutions, and no blocks.
        says_little = len(parts) > 2 and not any(row.block for row in members)
        if title and not says_little:
            # A lone pooling opens the stage that follows it.
            lone = found and not found[-1].name and len(found[-1].rows) == 1 and found[-1].macs == 0
            parts = [Stage((found.pop().rows if lone else []) + members, title)]
        found += parts
    return _at_most(found, _MOST_STAGES + 4)


def _prefixes(paths: Sequence[list[str]], depth: int, separator: str) -> list[str | None]:
    """Each path's first parts. A path that is in no group, such as an exporter's `add_3`, takes its neighbours'."""
    longer = {separator.join(path[:depth]) for path in paths if len(path) > depth}
    own = [start if (start := separator.join(path[:depth])) in longer else None for path in paths]
    groups = [(prefix, len(list(group))) for prefix, group in groupby(own)]
    prefixes: list[str | None] = []
    for index, (prefix, length) in enumerate(groups):
        if prefix is None and 0 < index < len(groups) - 1 and groups[index - 1][0] == groups[index + 1][0]:
            prefix = groups[index - 1][0]
        prefixes += [prefix] * length
    return prefixes


def _stage_depth(paths: Sequence[list[str]]) -> int:
    """The fewest parts of a name that cut the network into unbroken groups, none of them nearly all of it."""
    for depth in range(1, _DEEPEST_NAME + 1):
        groups = [(prefix, len(list(group))) for prefix, group in groupby(_prefixes(paths, depth, "/")) if prefix]
        lengths = [length for _, length in groups]
        unbroken = len(groups) <= 1.25 * len(dict(groups))
        if len(groups) > 1 and unbroken and max(lengths) <= 0.8 * len(paths) and 2 * sum(lengths) >= len(paths):
            return depth
    return 0


def _by_resolution(trace: Trace, rows: list[Row]) -> list[Stage]:
    """A stage begins with the block in which the jump changes."""
    if len(rows) <= 4:
        return [Stage(rows)]
    found: list[Stage] = []
    current: Hashable = None
    for _, group in groupby(rows, lambda row: row.block or row):
        block = list(group)
        fields = [known for row in block if (known := trace.fields.get(row.node.name))]
        jump = tuple(span.jump for span in fields[-1]) if fields else current
        if not found or jump != current:
            found.append(Stage())
        found[-1].rows += block
        current = jump
    return found


def _at_most(found: list[Stage], most: int) -> list[Stage]:
    each = -(len(found) // -most)
    if each == 1:
        return found
    return [Stage([row for it in found[at : at + each] for row in it.rows]) for at in range(0, len(found), each)]
