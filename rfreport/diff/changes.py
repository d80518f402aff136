"""The result of a comparison. Every phrase is plain text, for each format to escape in its own way."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from rfreport.diff.moves import Move, Value, listing
from rfreport.text import plural

Kind = Literal["added", "removed", "renamed", "edited", "setting"]
LAYER_KINDS: tuple[Kind, ...] = ("added", "removed", "renamed", "edited")
TOTALS = ("out", "jump", "rf", "params", "macs")


class Total(Struct, frozen=True):
    """The headline figures of one output at one input size. The costs are those of the whole network."""

    size: str
    output: str
    moves: tuple[Move, ...]  # one for each of TOTALS, moved or not
    only: Literal["before", "after"] | None = None  # where one side lacks this size or output

    def cells(self, percent: bool = False) -> list[str]:
        """`7 → 14`, `427 (same)`; with `percent`, costs also give their growth."""
        if self.only:
            return [move.spelled(getattr(move, self.only)) for move in self.moves]
        return [move.arrow + move.growth * percent for move in self.moves]


class Cause(Struct, frozen=True):
    """An edit of what was declared. A `setting` belongs to the whole network, and its layer is `input`."""

    layer: str  # its new name; the old one if it was removed
    kind: Kind
    text: str  # `stride 2 → 1`
    moves: tuple[Move, ...] = ()
    was: str | None = None  # the name before a rename


class Effect(Struct, frozen=True):
    """The figures that moved in one layer at one size."""

    size: str
    layer: str
    moves: tuple[Move, ...]


class Run(Struct, frozen=True):
    """Layers, in network order, that moved alike."""

    layers: tuple[str, ...]
    shared: str  # what holds at every size that was compared; may be empty
    by_size: tuple[tuple[str, str], ...]  # a size, and what holds there besides

    @property
    def label(self) -> str:
        first, last = self.layers[0], self.layers[-1]
        return first if len(self.layers) == 1 else f"{first} … {last} ({plural(len(self.layers), 'layer')})"


class FindingChange(Struct, frozen=True):
    """A finding that only one side has."""

    status: Literal["new", "gone"]
    severity: str
    code: str
    layer: str  # empty for the network as a whole
    sizes: tuple[str, ...]
    message: str  # as at the first of those sizes

    @property
    def alarming(self) -> bool:
        return self.status == "new" and self.severity in ("error", "warning")


class Point(Struct, frozen=True):
    """One step of both field curves: a layer's field on each axis, or None where that side has none."""

    layer: str
    before: Value
    after: Value


class Changes(Struct, frozen=True):
    """One network, before and after."""

    old: str
    new: str
    sizes: list[str]  # those that were compared
    sizes_added: list[str]
    sizes_removed: list[str]
    totals: list[Total]
    causes: list[Cause]
    effects: list[Effect]  # every layer at every size, for programs
    runs: list[Run]  # the same folded, for people
    findings: list[FindingChange]
    curves: list[Point]  # the layers of both sides in one order, at the first size
    caveats: list[str]  # what could not be compared

    @property
    def changed(self) -> bool:
        listed = (self.causes, self.effects, self.findings, self.sizes_added, self.sizes_removed)
        return any(listed) or any(it.only or any(move.surely_moved for move in it.moves) for it in self.totals)

    @property
    def counts(self) -> dict[str, int]:
        """Layers added, removed, renamed and edited. One that was renamed and edited counts as both."""
        kinds = Counter(cause.kind for cause in self.causes)
        kinds["edited"] += sum(cause.kind == "renamed" and bool(cause.moves) for cause in self.causes)
        return {kind: kinds[kind] for kind in LAYER_KINDS}

    @property
    def title(self) -> str:
        return self.new if self.old == self.new else f"{self.old} → {self.new}"

    @property
    def summary(self) -> str:
        if not self.changed:
            return "No changes."
        return f"Layers: {', '.join(f'{count:,} {kind}' for kind, count in self.counts.items())}."

    @property
    def notes(self) -> list[str]:
        """Sentences on the sizes that come or go, then the caveats."""
        sizes = {"added": self.sizes_added, "removed": self.sizes_removed}
        return [f"Input sizes {how}: {listing(which)}." for how, which in sizes.items() if which] + self.caveats

    def totals_table(self, percent: bool = False) -> list[list[str]]:
        """A row of headings, then a row for each of `totals`. Outputs are named where there are several."""
        named = len(self.totals) > len({total.size for total in self.totals})
        rows = [["input", *["of"] * named, "output", "jump", "field", "parameters", "MACs"]]
        for total in self.totals:
            size = f"{total.size} ({total.only} only)" if total.only else total.size
            rows.append([size, *[total.output] * named, *total.cells(percent)])
        return rows

    def place(self, finding: FindingChange) -> str:
        """`conv2 at 224x224`; the sizes are left out where it holds at all of them."""
        sizes = f" at {listing(finding.sizes)}" * (len(finding.sizes) < len(self.sizes))
        return (finding.layer or "the network") + sizes


class Diff(Struct, frozen=True):
    """What `rfreport diff` found: one network, or all those of two folders."""

    old: str
    new: str
    networks: list[Changes]  # those that both sides have, changed or not
    added: list[str] = []
    removed: list[str] = []
    errors: list[str] = []  # why some networks of a folder could not be compared

    @property
    def changed(self) -> bool:
        return bool(self.added or self.removed) or any(network.changed for network in self.networks)

    @property
    def title(self) -> str:
        return f"{self.old} → {self.new}"

    @property
    def alone(self) -> bool:
        """Whether it is about one network only."""
        return len(self.networks) == 1 and not (self.added or self.removed or self.errors)

    @property
    def shown(self) -> list[Changes]:
        """The networks that get a section: a lone one, else those with something to say."""
        return [network for network in self.networks if self.alone or network.changed or network.caveats]

    @property
    def notes(self) -> list[str]:
        """Sentences on the networks that come, go or get no section."""
        names = {"added": self.added, "removed": self.removed}
        notes = [f"Networks {how}: {listing(which)}." for how, which in names.items() if which]
        notes += [f"Not compared: {error}" for error in self.errors]
        same = len(self.networks) - len(self.shown)
        return notes + [f"No changes in {plural(same, 'network')}."] * bool(same)
