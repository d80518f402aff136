"""Drafting layers once more on other sources, where a later op shows what an earlier one was for."""

from collections.abc import Callable, Mapping
from typing import Any

from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import DraftLayer


def since(
    is_start: Callable[[DraftLayer], bool], last: DraftLayer, allowed: Callable[[DraftLayer], bool]
) -> list[DraftLayer]:
    """The layers from the nearest starts to `last`, in order; none if a path to it has a layer that is not allowed."""
    found, pending = {last}, [last]
    while pending:
        layer = pending.pop()
        if is_start(layer):
            continue
        if not allowed(layer):
            return []
        pending += [source for source in layer.sources if source not in found]
        found.update(layer.sources)
    return sorted(found, key=lambda layer: layer.index)


def add_copy(builder: Builder, layer: DraftLayer, sources: list[DraftLayer], keys: dict[str, Any]) -> DraftLayer:
    """A new layer with the type, name and weights of this one."""
    copy = builder.add(layer.kind, sources, **keys)
    copy.origin, copy.name, copy.weights = layer.origin, layer.name, dict(layer.weights)
    return copy


def drafted_again(
    builder: Builder,
    steps: list[DraftLayer],
    in_place_of: Mapping[DraftLayer, DraftLayer],
    keys_of: Callable[[DraftLayer], dict[str, Any]] = lambda layer: layer.keys,
) -> DraftLayer:
    """The copy of the last step. The originals are superseded."""
    copies = dict(in_place_of)
    for step in steps:
        step.purpose = "superseded"
        if step not in copies:
            copies[step] = add_copy(builder, step, [copies[source] for source in step.sources], keys_of(step))
            copies[step].fixed_for_size = step.fixed_for_size
    return copies[steps[-1]]
