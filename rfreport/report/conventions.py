"""The convention check: the ports' verdicts, and the layers that differ."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rfreport.geometry.port_fixes import is_usual_exact, port_fix
from rfreport.geometry.ports import Comparison, Port, compare
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.conventions import TARGETS, USUAL_PORT, conventions_of, default_target, is_portable
from rfreport.network.windows import Framework, Window
from rfreport.report import figures
from rfreport.report.layer_table import window_words

TITLES = {
    USUAL_PORT: "the usual TensorFlow port",
    "torch_port": "the usual PyTorch port",
    "caffe_port": "the usual Caffe port",
    "floor": "the floor formula",
    "caffe": "Caffe",
    "tf_same": "all SAME",
    "tf_valid": "all VALID",
}


class Verdict(NamedTuple):
    sentence: str
    matches: bool | None
    sizes: list[str]


class Difference(NamedTuple):
    """Layers with the same window on the same input."""

    nodes: list[Node]
    op: Window
    source: Size
    found: Comparison
    target: Framework

    @property
    def window(self) -> str:
        return " ".join(window_words(self.nodes[0]))

    @property
    def sizes(self) -> list[tuple[str, bool]]:
        """Its output as declared, then by each rule; and whether a likely port would get another size."""
        own = self.nodes[0].size
        sizes = [size if size and None not in size else None for size in (own, *self.found.sizes.values())]
        likely = (True, True, True, self.op.padded, not self.op.padded)
        return [(figures.size_text(size) if size else "fails", size != own and it) for size, it in zip(sizes, likely)]

    @property
    def cells(self) -> list[str]:
        shift = figures.on_axes(self.found.same_shift)
        return [figures.size_text(self.source), *(size for size, _ in self.sizes), shift]

    @property
    def moved(self) -> list[bool]:
        """For each of the cells, whether it shows a change."""
        return [False, *(is_other for _, is_other in self.sizes), any(self.found.same_shift or ())]

    @property
    def label(self) -> str:
        alike = f" and {len(self.nodes) - 1} alike" if self.nodes[1:] else ""
        return f"{figures.brief(self.nodes[0].name)} {self.window}{alike}"

    @property
    def remedy(self) -> str:
        if self.target == "tensorflow" and self.found.tensorflow == "either":
            return "SAME or VALID"
        return str(port_fix(self.op, self.source, self.target) or figures.UNKNOWN)


def target_of(trace: Trace) -> Framework:
    """The framework that the convention check gives fixes for, even if page one speaks of none."""
    return trace.network.port_to or default_target(trace.network.framework)


def verdicts(ports: Iterable[Port]) -> list[Verdict]:
    """One convention at several sizes: each sentence once, with the sizes that it holds for."""
    found: dict[str, Verdict] = {}
    for port in ports:
        sentence = port.sentence()
        found.setdefault(sentence, Verdict(sentence, port.matches, [])).sizes.append(port.declared.label)
    return list(found.values())


def all_verdicts(traces: Sequence[Trace]) -> list[tuple[list[str], list[Verdict]]]:
    """Conventions that fare alike at every size share their verdicts."""
    found: list[tuple[list[str], list[Verdict]]] = []
    chosen = TARGETS[target_of(traces[0])].convention
    listed = conventions_of(traces[0].network)
    for convention in dict.fromkeys([chosen, *(name for name in TITLES if name in listed)]):
        title = TITLES[convention]
        said = verdicts(trace.cached(Port, convention) for trace in traces)
        if alike := next((titles for titles, other in found if other == said), None):
            alike.append(title)
        else:
            found.append(([title], said))
    return found


def differences(trace: Trace) -> list[Difference]:
    """The layers that the floor formula, Caffe or the usual port would run in another way."""
    found: dict[object, Difference] = {}
    target = target_of(trace)
    for node in trace.layers:
        op, source = node.layer.op, trace.nodes[node.layer.sources[0]].size
        if not (source and is_portable(op)) or trace.is_unknown(node):
            continue
        compared, usual = compare(op, source), "same" if op.padded else "valid"
        others = [compared.sizes[rule] for rule in ("floor", "caffe")]
        if node.size:
            # Caffe's size for a `window` is empty where its type would decide, and that is a difference too.
            differs = compared.tensorflow not in (usual, "either") or set(others) != {node.size}
            differs = differs or (target != "tensorflow" and not is_usual_exact(op, source, target))
        else:
            differs = any(None not in size for size in (*others, compared.sizes[f"tf_{usual}"]))
        if differs:
            key = node.layer.type, op.kernel, op.stride, op.dilation, op.padding, op.border, source, node.size
            found.setdefault(key, Difference([], op, source, compared, target)).nodes.append(node)
    return list(found.values())
