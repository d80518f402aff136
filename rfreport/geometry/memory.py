"""The memory that a network's activations take, in inference and in training.

Each figure is one pass over the layers. A layer's output lies in a tensor of its own, unless the layer is a view: then
it lies in its source's tensor, all of which lives as long as the view does. A tensor goes by the layer that made it.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from rfreport.config.layers import SAVE_IN_PLACE
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import kept_for_backward
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT
from rfreport.network.kept import Storage

MEMORY_FIGURES = ("memory_inference", "memory_training")
_MOST_UNEXPLAINED = 0.05  # of what a module's code keeps, the share that its layers may miss and still follow an edit


class Memory(NamedTuple):
    """One figure, in bytes."""

    total: int | None
    shares: Mapping[str, int] = MappingProxyType({})  # the tensors that make it up, by layer
    peak: str | None = None  # in inference, the worst layer
    why_unknown: str = ""  # a clause


def memory_of(trace: Trace, figure: str) -> Memory:
    """One of `MEMORY_FIGURES`."""
    return trace.cached(inference_memory if figure == "memory_inference" else training_memory)


def inference_memory(trace: Trace) -> Memory:
    """What is alive at the worst layer: its sources, its output, and all that a later layer or an output needs."""
    values = trace.cached(_values)
    if isinstance(values, str):
        return Memory(None, why_unknown=values)
    nodes, end = trace.nodes, len(trace.nodes)
    home: dict[str, str] = {}
    first: dict[str, int] = {}  # for each tensor, the places in network order between which it is alive
    last: dict[str, int] = {}
    for place, (name, node) in enumerate(nodes.items()):
        layer = node.layer
        if layer.op.hides_maps:
            return Memory(None, why_unknown=f"{name} stands for layers whose maps are not known")
        if layer.type == INPUT:
            home[name], first[name], last[name] = name, 0, place
            continue
        for source in layer.sources:
            last[home[source]] = place
        if layer.op.is_view(training=False):
            home[name] = home[layer.sources[0]]
        else:
            home[name], first[name], last[name] = name, place, place
    for name in trace.network.outputs.values():
        last[home[name]] = end
    made, freed = [0] * (end + 1), [0] * (end + 1)
    for name, place in first.items():
        made[place] += values[name]
        freed[last[name]] += values[name]

    alive, most, peak, in_attached = 0, -1, INPUT, False
    for place, (name, node) in enumerate(nodes.items()):
        alive += made[place]
        if alive > most and place:
            most, peak, in_attached = alive, name, False
        alive -= freed[place]
        # A norm or an activation on the layer's line runs once the sources are freed, and needs a second map.
        if node.layer.op.attached and alive + values[name] > most:
            most, peak, in_attached = alive + values[name], name, True

    unit, at = trace.network.batch * trace.network.value_bytes, trace.order[peak]
    shares = {name: values[name] * unit for name in first if first[name] <= at <= last[name] - in_attached}
    if in_attached:
        shares[peak] = shares.get(peak, 0) + values[peak] * unit
    return Memory(most * unit, shares, peak)


def training_memory(trace: Trace) -> Memory:
    """What the forward pass keeps for the backward pass. For a module, that follows from the ops that its code ran."""
    recorded = trace.network.kept_by_code
    if recorded is None or trace.misfits:
        return _kept_by_layers(trace)
    if isinstance(recorded, str):
        return Memory(None, why_unknown=recorded)
    network = trace.network
    shares = {name: Storage(*fields).in_bytes(network.batch, network.value_bytes) for name, fields in recorded.items()}
    if network.unedited is None:
        return Memory(sum(shares.values()), shares)
    return _after_edits(trace, Trace(network.unedited(), trace.size), sum(shares.values()))


def _after_edits(trace: Trace, unedited: Trace, recorded: int) -> Memory:
    """No code ran for an edited module. Its layers say what the edits change, if they explain what the code kept."""
    before, after = _kept_by_layers(unedited), _kept_by_layers(trace)
    if after.total is None:
        return after
    if before.total is None or abs(recorded - before.total) > _MOST_UNEXPLAINED * min(recorded, after.total):
        return Memory(None, why_unknown="the module is edited, and its layers do not show all that its code keeps")
    return after._replace(total=after.total + recorded - before.total)


def _kept_by_layers(trace: Trace) -> Memory:
    """Each tensor counts once. The inputs need no gradient, so nothing is kept before the first weights."""
    values = trace.cached(_values)
    if isinstance(values, str):
        return Memory(None, why_unknown=values)
    if name := trace.network.norm_in_doubt:
        why = f"the file does not say whether a batch norm was folded into {name}; give `norm` under `override`"
        return Memory(None, why_unknown=why)
    batch, value_bytes = trace.network.batch, trace.network.value_bytes
    home = {INPUT: INPUT}
    with_gradient: set[str] = set()
    tensors: list[str] = []
    shares: dict[str, int] = {}
    for node in trace.layers:
        layer = node.layer
        name, sources = layer.name, layer.sources
        home[name] = home[sources[0]] if layer.op.is_view(training=True) else name
        if node.step.params == 0 and not layer.op.shares_weights and with_gradient.isdisjoint(sources):
            continue
        with_gradient.add(name)
        kept = kept_for_backward(layer.op, tuple([trace.nodes[need].step.shape for need in layer.needs]))
        if kept is None:
            return Memory(None, why_unknown=_not_stated(node))
        if kept.sources != "none":
            tensors += sources if kept.sources == "all" else _kept_factors(node, with_gradient)
        if kept.output:
            tensors.append(name)
        if kept.own:
            shares[name] = kept.own.in_bytes(batch, value_bytes)
    for name in dict.fromkeys(map(home.__getitem__, tensors)):
        shares[name] = shares.get(name, 0) + values[name] * batch * value_bytes
    return Memory(sum(shares.values()), shares)


def _not_stated(node: Node) -> str:
    if node.layer.type in SAVE_IN_PLACE:
        return f"the file does not say whether {node.name} runs in place; give `inplace` under `override`"
    return f"it is not known what the {node.layer.type} layer {node.name} keeps"


def _kept_factors(node: Node, with_gradient: set[str]) -> list[str]:
    """A product keeps each factor that the gradient of another one needs."""
    sources = node.layer.sources
    learned = sum(source in with_gradient for source in sources)
    return [source for source in sources if learned > (source in with_gradient)]


def _values(trace: Trace) -> dict[str, int] | str:
    """How many each layer's output has for one sample; or a clause on why that is not known."""
    values = {}
    for name, node in trace.nodes.items():
        positions, channels = node.step.shape.positions, node.step.shape.channels
        if positions is None:
            return trace.why_unsized(node)
        if channels is None:
            return "`input.channels` is not given" if name == INPUT else f"the channels of {name} are not known"
        values[name] = positions * channels
    return values
