"""The network, and each of its windows, under the other conventions."""

from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from rfreport.geometry.fields import Field
from rfreport.geometry.port_fixes import Recipe, fit_axes, reproduces
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import Step
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import ancestors
from rfreport.network.axes import AxisMap
from rfreport.network.base import Size
from rfreport.network.conventions import TARGETS, conventions_of, ported, under
from rfreport.network.windows import Window
from rfreport.text import by_axis, compact, pixels

Verdict = Literal["match", "repadded", "shifted", "resized", "fails"]
_GRAVEST_FIRST = ("fails", "resized", "shifted", "repadded", None, "match")
Shift = tuple[float | None, ...]


class PortedLayer(Struct, frozen=True):
    """One layer of a port, against the layer as declared."""

    node: Node
    field: Field | None
    shift: Shift | None  # in input pixels
    verdict: Verdict | None  # None: unknown


class Port:
    """The whole network, run again under one convention."""

    def __init__(self, declared: Trace, convention: str) -> None:
        self.declared = declared
        self.convention = convention
        network = ported(declared.network, convention)
        self.trace = declared if network is declared.network else Trace(network, declared.size)

    @cached_property
    def outcomes(self) -> dict[str, PortedLayer]:
        """Conventions often agree on every layer, and then they share these."""
        steps = [node.step for node in self.trace.layers]
        earlier = self.declared.cached(_outcomes_so_far)
        for other_steps, outcomes in earlier:
            if other_steps == steps:
                return outcomes
        earlier.append((steps, self._compared()))
        return earlier[-1][1]

    def _compared(self) -> dict[str, PortedLayer]:
        declared, trace = self.declared, self.trace
        same_maps = all(a.step.edges == b.step.edges for a, b in zip(declared.layers, trace.layers))
        old_fields = declared.fields
        fields = old_fields if same_maps else trace.fields
        outcomes, repadded = {}, set() if same_maps else self._repadded()
        for before, after in zip(declared.layers, trace.layers):
            name = before.layer.name
            old, new = old_fields.get(name), fields.get(name)
            shift = _shift(old, new) if old and new else None
            verdict = self._verdict(before, after, shift)
            if verdict == "match" and name in repadded:
                verdict = "repadded"
            outcomes[name] = PortedLayer(after, new, shift, verdict)
        return outcomes

    def _repadded(self) -> set[str]:
        """The layers that read zeros in place of copied samples, and all that are computed from them."""
        found: set[str] = set()
        if not self.declared.cached(_copies_samples):
            return found
        for before, after in zip(self.declared.layers, self.trace.layers):
            if not found.isdisjoint(before.layer.sources) or changes_border(before.step, after.step):
                found.add(before.layer.name)
        return found

    def _verdict(self, before: Node, after: Node, shift: Shift | None) -> Verdict | None:
        if after.blocked_by:
            return None if self.trace.is_unknown(after) else "fails"
        if before.step.shape != after.step.shape:
            return None if self.declared.is_unknown(before) else "resized"
        if shift and any(shift):
            return "shifted"
        return None if after.local and (shift is None or None in shift) else "match"

    @cached_property
    def first_change(self) -> PortedLayer | None:
        """The first layer that the port moves, resizes or breaks; one that fails as declared too is no change."""
        for name, outcome in self.outcomes.items():
            fails_anyway = outcome.verdict == "fails" and self.declared.nodes[name].blocked_by
            if outcome.verdict not in ("match", None) and not fails_anyway:
                return outcome
        return None

    @property
    def gravest(self) -> Verdict | None:
        """The verdict on the whole network. A layer that fails as declared too says nothing of the port."""
        nodes = self.declared.nodes
        verdicts = {it.verdict if it.node.size or nodes[name].size else None for name, it in self.outcomes.items()}
        return min(verdicts, key=_GRAVEST_FIRST.index)

    @property
    def matches(self) -> bool | None:
        """Whether the port changes nothing; None where that is not known for every layer."""
        if self.first_change:
            return False
        return all(outcome.verdict == "match" for outcome in self.outcomes.values()) or None

    def sentence(self) -> str:
        """What the port does, to follow a subject such as "The usual TensorFlow port"."""
        first = self.first_change
        if first is None:
            if self.matches:
                return "changes nothing: every layer keeps its size and position"
            lost = next(name for name, outcome in self.outcomes.items() if outcome.verdict != "match")
            return f"changes nothing before {lost}; from there on it cannot be compared"
        sentence = f"first differs at {first.node.name}, which {self._change(first)}"
        broken = [node.name for node in self.trace.misfits if self.outcomes[node.name].verdict == "fails"]
        last = self._head_to_tell_of(first)
        if broken and first.verdict != "fails":
            return f"{sentence}, and fails at {broken[0]}"
        if broken or last is None or last is first or last.verdict is None:
            return sentence
        return f"{sentence}; at the end, {last.node.name} {self._change(last)}"

    def _head_to_tell_of(self, first: PortedLayer) -> PortedLayer | None:
        """A head that the port changes; else one that comes after the first change, and so has returned."""
        heads = [self.outcomes[head.node.name] for head in self.declared.heads if head.node.name in self.outcomes]
        for head in heads:
            if head.verdict not in ("match", None):
                return head
        for head in heads:
            if any(node.name == first.node.name for node in ancestors(self.declared.nodes, head.node.name)):
                return head
        return None

    def _change(self, outcome: PortedLayer) -> str:
        was, now = self.declared.nodes[outcome.node.name], outcome.node
        if not now.size:
            misfit = now.step.misfit
            return misfit.reason if misfit and misfit.code == "framework-refuses" else "does not fit"
        if not was.size:
            return f"fits, with a size of {compact(now.size)}"
        # Beside `48x47x47`, a `48` would read as the first axis.
        spelled = by_axis if len(now.size) == 3 and len({*now.size}) + len({*was.size}) > 2 else compact
        changes = [f"has size {spelled(now.size)} in place of {spelled(was.size)}"] if now.size != was.size else []
        if outcome.shift and any(outcome.shift):
            distance = pixels([shift and round(abs(shift), 2 if abs(shift) >= 0.01 else 6) for shift in outcome.shift])
            changes.append(f"moves {distance}")
        if outcome.verdict == "repadded":
            changes.append("pads with zeros" if changes_border(was.step, now.step) else "differs near the borders")
        return " and ".join(changes) or "is back in its place"


def changes_border(declared: Step, ported: Step) -> bool:
    if declared is ported or not (declared.edges and ported.edges):
        return False
    pairs = zip(declared.edges[0].maps, ported.edges[0].maps)
    return any(own.local and other.local and _pads_otherwise(own, other) for own, other in pairs)


def _pads_otherwise(own: AxisMap, other: AxisMap) -> bool:
    return own.border != other.border and max(own.overreach) > 0


def all_ports(trace: Trace) -> dict[str, Port]:
    return {convention: trace.cached(Port, convention) for convention in conventions_of(trace.network)}


def chosen_port(trace: Trace) -> Port | None:
    """The usual port to the framework that `port_to` names."""
    target = trace.network.port_to
    return trace.cached(Port, TARGETS[target].convention) if target else None


def _outcomes_so_far(_declared: Trace) -> list[tuple[list[Step], dict[str, PortedLayer]]]:
    """Each distinct port of a trace: its steps, and their outcomes."""
    return []


def _copies_samples(trace: Trace) -> bool:
    maps = (axis for node in trace.layers for edge in node.step.edges[:1] for axis in edge.maps)
    return any(axis.local and axis.border != "zeros" for axis in maps)


@lru_cache(maxsize=256)  # pointwise layers and most ports repeat a field
def _shift(old: Field, new: Field) -> Shift:
    twice_starts = [(was.twice_start, now.twice_start) for was, now in zip(old, new)]
    return tuple([None if was is None or now is None else float(now - was) / 2 for was, now in twice_starts])


class Comparison(NamedTuple):
    """One windowed layer alone, on the input that it really gets."""

    sizes: dict[str, tuple[int | None, ...]]  # by convention; None on an axis that does not fit or is not known
    same_shift: Size | None
    tensorflow: Literal["same", "valid", "either", "explicit"] | None


@lru_cache(maxsize=4096)
def compare(op: Window, source: Size) -> Comparison:
    fits = {name: fit_axes(under(op, name), source) for name in ("floor", "caffe", "tf_same", "tf_valid")}
    sizes = {name: tuple(axis.length if axis else None for axis in axes) for name, axes in fits.items()}
    declared = [axis for axis in fit_axes(op, source) if axis]
    if len(declared) < len(source) or under(op, "tf_valid").refusal(len(source)):
        return Comparison(sizes, None, None)
    later = -1 if op.kind == "deconv" else 1
    shifts = tuple(later * (own.before - same.before) for own, same in zip(declared, fits["tf_same"]) if same)
    same, valid = (reproduces(Recipe(under(op, name)), op, source) for name in ("tf_same", "tf_valid"))
    if same and valid:
        return Comparison(sizes, shifts or None, "either")
    if same or valid:
        return Comparison(sizes, shifts or None, "same" if same else "valid")
    return Comparison(sizes, shifts if len(shifts) == len(source) else None, "explicit")
