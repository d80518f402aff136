"""The result of a comparison. Every phrase is plain text, for each format to escape in its own way."""

from collections import Counter, defaultdict
from functools import partial
from typing import Literal

from msgspec import Struct

from rfreport.diff.edits import Cause, CauseKind, Edit, fold_causes
from rfreport.diff.moves import Move, Value, listing
from rfreport.tables.advice import Ruler
from rfreport.text import plural

LAYER_KINDS: tuple[CauseKind, ...] = ("added", "removed", "renamed", "edited")
HEAD_FIGURES = ("out", "jump", "rf")
TOTAL_COSTS = ("params", "macs")
TOTALS = (*HEAD_FIGURES, *TOTAL_COSTS)


class Total(Struct, frozen=True):
    """The headline figures of one head at one input size. The costs are those of the whole network."""

    size: str
    output: str
    layer: str  # the head
    moves: tuple[Move, ...]  # one for each of TOTALS, moved or not
    only: Literal["before", "after"] | None = None  # where one side lacks this size or head
    old_size: str | None = None  # that of the figures before, where `size` took its place
    old_output: str | None = None  # the model's name for the output before, where that was another
    memory: tuple[Move, ...] = ()  # those that moved; none if a side was saved without them

    @property
    def all_moves(self) -> tuple[Move, ...]:
        return *self.moves, *self.memory

    def cells(self, percent: bool = False, ruler: Ruler | None = None) -> list[str]:
        """`7 → 14`, `427 (same)`; with `percent`, costs also give their growth. `ruler` measures the field."""
        cells = []
        for move in self.moves:
            spell = partial(_total_text, move, ruler)
            cells.append(spell(getattr(move, self.only)) if self.only else move.worded(spell) + move.growth * percent)
        return cells


def _total_text(move: Move, ruler: Ruler | None, value: Value) -> str:
    if type(value) is int:
        return f"{value:,}"
    if value is not None and move.figure == "rf" and ruler and (measure := ruler.in_units(value)):
        return f"{move.spelled(value)} ({measure})"
    return move.spelled(value)


class Effect(Struct, frozen=True):
    """The figures that moved in one layer at one size."""

    size: str
    layer: str
    moves: tuple[Move, ...]


class EffectRun(Struct, frozen=True):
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


class GateChange(Struct, frozen=True):
    """An edit of `expect` or `ignore`."""

    section: Literal["expect", "ignore"]
    subject: str  # a figure, or a finding's code
    layer: str  # empty for the whole network
    size: str  # empty for all sizes
    before: str | None  # what was demanded, such as `at least 400`
    after: str | None

    @property
    def kind(self) -> CauseKind:
        if self.before and self.after:
            return "edited"
        return "added" if self.after else "removed"

    @property
    def text(self) -> str:
        """`rf of conv5 at 224x224: at least 400 → at least 300`."""
        place = self.subject
        if self.layer:
            place += f" of {self.layer}"
        if self.size:
            place += f" at {self.size}"
        if self.section == "ignore":
            return place
        return f"{place}: {' → '.join(filter(None, (self.before, self.after)))}"


class CurvePoint(Struct, frozen=True):
    """One step of both field curves: a layer's field on each axis, or None where that side has none."""

    layer: str
    before: Value
    after: Value


class Changes(Struct, frozen=True):
    """One network, before and after."""

    old: str
    new: str
    sizes: list[str]  # those that were compared
    sizes_added: list[str] = []
    sizes_removed: list[str] = []
    totals: list[Total] = []
    causes: list[Cause] = []
    effects: list[Effect] = []  # every layer at every size, for programs
    runs: list[EffectRun] = []  # the same folded, for people
    findings: list[FindingChange] = []
    gates: list[GateChange] = []
    variants: list[str] = []  # sentences on those of a sweep
    curves: list[CurvePoint] = []  # the layers of both sides in one order, at the first size
    caveats: list[str] = []  # what could not be compared
    related: bool = True  # whether the two have enough in common to be revisions of one network
    is_new: bool = False  # only the new side has it
    was_moved: bool = False  # its file has another name, which `old` gives
    partly_read: bool = False  # some of a side's code is not understood
    ruler: Ruler | None = None  # where both sides measure their input alike

    @property
    def changed(self) -> bool:
        if self.was_moved or any((self.causes, self.effects, self.findings, self.gates, self.variants)):
            return True
        if self.sizes_added or self.sizes_removed:
            return True
        return any(total.only or any(move.surely_moved for move in total.all_moves) for total in self.totals)

    @property
    def counts(self) -> dict[str, int]:
        """Layers added, removed, renamed and edited. One that was renamed and edited counts as both."""
        kinds = Counter(cause.kind for cause in self.causes)
        kinds["edited"] += sum(cause.kind == "renamed" and bool(cause.moves) for cause in self.causes)
        return {kind: kinds[kind] for kind in LAYER_KINDS}

    @property
    def new_errors(self) -> list[FindingChange]:
        return [it for it in self.findings if it.status == "new" and it.severity == "error"]

    @property
    def edits(self) -> list[Edit]:
        """The causes for people, with each long run of added or removed layers as one."""
        return fold_causes(self.causes)

    @property
    def title(self) -> str:
        return self.new if self.old == self.new or self.was_moved else f"{self.old} → {self.new}"

    @property
    def summary(self) -> str:
        if self.is_new:
            return "A new network."
        if not self.changed:
            return "What could be read is the same." if self.partly_read else "No changes."
        layers = f"Layers: {', '.join(f'{count:,} {kind}' for kind, count in self.counts.items())}."
        return f"Renamed from {self.old}. {layers}" if self.was_moved else layers

    @property
    def notes(self) -> list[str]:
        """Sentences on the sizes and heads that come or go and on the variants, then the caveats."""
        lists = {
            "Input sizes added": self.sizes_added,
            "Input sizes removed": self.sizes_removed,
            "Heads added": self._heads_only("after"),
            "Heads removed": self._heads_only("before"),
        }
        return [f"{what}: {listing(which)}." for what, which in lists.items() if which] + self.variants + self.caveats

    @property
    def memory_notes(self) -> list[str]:
        """One for each size at which it moved. A figure that one side lacks is no change alone."""
        notes = {}
        for total in self.totals if self.changed else ():
            if total.memory and not total.only:
                arrows = [f"{move.label} {move.arrow}{move.growth}" for move in total.memory]
                notes[total.size] = f"At {total.size}: {'; '.join(arrows)}."
        return list(notes.values())

    def _heads_only(self, side: str) -> list[str]:
        if self.is_new:
            return []
        return list(dict.fromkeys(it.layer for it in self.totals if it.only == side and it.size in self.sizes))

    def totals_table(self, percent: bool = False) -> list[list[str]]:
        """A row of headings, then a row for each of `totals`. Outputs and heads are named where there are several."""
        heads: dict[tuple[str | None, str], Counter[str]] = defaultdict(Counter)
        for total in self.totals:
            heads[total.old_size, total.size][total.output] += 1
        named = any(outputs.total() > 1 for outputs in heads.values())
        shared_outputs = {output for outputs in heads.values() for output, count in outputs.items() if count > 1}
        rows = [["input", *["of"] * named, *(Move(figure, None, None).label for figure in TOTALS)]]
        for total in self.totals:
            size = f"{total.old_size} → {total.size}" if total.old_size else total.size
            if total.only and not self.is_new:
                size += f" ({total.only} only)"
            name = f"{total.output}: {total.layer}" if total.output in shared_outputs else total.output
            rows.append([size, *[name] * named, *total.cells(percent, self.ruler)])
        return rows

    def place(self, finding: FindingChange) -> str:
        """`conv2 at 224x224`; the sizes are left out where it holds at all that were compared, and no other."""
        place = finding.layer or "the network"
        if set(finding.sizes) == set(self.sizes) and not self.sizes_added:
            return place
        return f"{place} at {listing(finding.sizes)}"


class Diff(Struct, frozen=True):
    """What `rfreport diff` found: one network, or all those of two folders."""

    old: str
    new: str
    networks: list[Changes]  # those that both sides have, changed or not
    added: list[Changes] = []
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
        """The networks that get a section: a lone one, else those with something to say, and then the new ones."""
        return [network for network in self.networks if self.alone or network.changed or network.caveats] + self.added

    @property
    def alarms(self) -> list[tuple[str, str]]:
        """What a reader must see first, each as a heading and a message: what was not compared, then new errors."""
        alarms = [("Not compared", error) for error in self.errors]
        for changes in self.shown:
            heading = "New error" if self.alone else f"New error in {changes.new}"
            if errors := changes.new_errors:
                first, more = errors[0], len(errors) - 1
                message = f"{first.code} ({changes.place(first)}): {first.message}"
                alarms.append((heading, message + f" {plural(more, 'more error')} below." * bool(more)))
        return alarms

    @property
    def summary(self) -> str:
        """How many networks fared how."""
        changed = sum(network.changed for network in self.networks)
        unsure = sum(network.partly_read and not network.changed for network in self.networks)
        same = len(self.networks) - changed - unsure
        if not (self.changed or self.errors or unsure):
            return f"No changes in {plural(same, 'network')}."
        counts = {
            "could not be read": len(self.errors),
            "changed": changed,
            "added": len(self.added),
            "removed": len(self.removed),
            "read only in part": unsure,
            "unchanged": same,
        }
        return f"Networks: {', '.join(f'{count:,} {how}' for how, count in counts.items() if count)}."

    @property
    def notes(self) -> list[str]:
        """The summary, then the names of all the networks that come or go."""
        names = {"added": [network.new for network in self.added], "removed": self.removed}
        return [self.summary, *(f"Networks {how}: {', '.join(which)}." for how, which in names.items() if which)]
