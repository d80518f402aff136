"""Rows to the layers of a NetworkSpec: those that an output needs, named, and with their weights counted once."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rfreport.config.layers import LINEAR
from rfreport.config.spec import NetworkSpec
from rfreport.errors import Position
from rfreport.network.graph import INPUT
from rfreport.readers.model import LayerList
from rfreport.readers.onnx.likes import RESIZERS, find_likes
from rfreport.readers.onnx.names import wanted_names
from rfreport.readers.onnx.rows import Rows, step_of
from rfreport.readers.onnx.values import Row


class Reading(NamedTuple):
    graph: NetworkSpec
    names: dict[Row, str]
    params: int  # in the rows


def finish(rows: Rows, outputs: list[Row], where: Position | None) -> Reading:
    live = _needed(rows.rows, outputs)
    find_likes(live, rows.baked)
    wanted = wanted_names(live[1:], rows.converted)
    layers, names = LayerList(wanted.values()), {live[0]: INPUT}
    owners: dict[str, Row] = {}
    params = 0
    for row in live[1:]:
        kind, keys = row.kind, row.keys
        owned = sum(count for name, count in row.weights.items() if owners.setdefault(name, row) is row)
        params += owned
        if row.bound and not row.holds and not row.like and not row.sources[0].size_known:
            reason = "it depends on the size of a layer that is not known"
            kind, keys, row.bound = "unknown", {"op": row.node.op_type, "reason": reason}, ""
        elif row.weights or kind in (*LINEAR, "prelu"):
            keys = keys | _stated(row, owned, [names[owners[name]] for name in row.weights if owners[name] is not row])
        names[row] = layers.add(wanted[row], kind, [names[source] for source in row.sources], where, **keys)
    for row, layer in zip(live[1:], layers.layers):
        if row.like:
            layer.keys["like"] = names[row.like]
    bound = next((f"the {it.bound} of {names[it]} was worked out for this size" for it in live if it.bound), None)
    ends = {names[row]: names[row] for row in outputs if row.index}
    fitted = frozenset(names[it] for it in live if it.bound and not it.holds and not it.like and it.kind in RESIZERS)
    return Reading(NetworkSpec(layers.layers, ends, single_size=bound, size_dependent=fitted), names, params)


def _needed(rows: list[Row], outputs: Iterable[Row]) -> list[Row]:
    needed = {rows[0], *outputs}
    for row in reversed(rows):
        if row in needed:
            needed.update([*row.sources, row.like] if row.like else row.sources)
    return [row for row in rows if row in needed]


def _stated(row: Row, owned: int, lenders: list[str]) -> dict[str, Any]:
    """What must be said of a row's weights, where its type does not imply them."""
    if lenders and not owned:
        return {"shares": lenders[0]}
    step = step_of(row.kind, row.keys, tuple(source.shape for source in row.sources))
    implied = step.params == owned or (step.misfit and row.kind != "unknown")
    return {} if implied else {"params": owned}
