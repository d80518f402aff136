"""The heads of a side of a diff, from its tables."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from rfreport.diff.moves import Value
from rfreport.geometry.head_pairs import HeadSigns, jump_key
from rfreport.geometry.walk import heads_behind
from rfreport.network.graph import INPUT

Wiring = Mapping[str, tuple[str, ...]]  # each layer's sources, in network order


class HeadFigures(NamedTuple):
    """One head of one output at one input size."""

    output: str
    layer: str  # empty where a table does not show it
    figures: dict[str, Value]  # the head's, and the costs of the whole network

    @property
    def signs(self) -> HeadSigns:
        return HeadSigns(self.output, self.layer, jump_key(self.figures["jump"]), self.figures["channels"])


def unread(wiring: Wiring) -> list[str]:
    """The outputs of a network that names none."""
    read = {source for sources in wiring.values() for source in sources}
    return [name for name in wiring if name not in read]


def heads_of(outputs: Iterable[tuple[str, str]], table: pd.DataFrame, wiring: Wiring) -> list[tuple[str, str]]:
    """From each output's name and layer, to its name with each of its heads."""
    local = _local_layers(table, wiring)
    further_inputs = set(table.index[table["type"] == INPUT]) if "type" in table else set()
    order = {name: place for place, name in enumerate((INPUT, *wiring))}

    def sources(name: str) -> tuple[str, ...]:
        return () if name in further_inputs else wiring[name]

    found = [
        (output, head)
        for output, layer in outputs
        for head in sorted(heads_behind(layer, sources, local.__contains__), key=order.__getitem__)
    ]
    return list(dict.fromkeys(found))


def _local_layers(table: pd.DataFrame, wiring: Wiring) -> set[str]:
    """Without the column `local`, a layer that has no field may still have one unless it is known to be global."""
    if "local" in table:
        return {INPUT, *table.index[table["local"].eq(True)]}
    local = {INPUT}
    fields, contexts = (table[it].to_dict() if it in table else {} for it in ("rf", "global_context"))
    for name, sources in wiring.items():
        if fields.get(name) or (not contexts.get(name) and not local.isdisjoint(sources)):
            local.add(name)
    return local
