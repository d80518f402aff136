"""Drafting layers once more on other sources, where a later op shows what an earlier one was for."""

from collections.abc import Callable, Container, Mapping
from typing import Any

from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import DraftLayer


def since(starts: Container[DraftLayer], last: DraftLayer, allowed: Callable[[DraftLayer], bool]) -> list[DraftLayer]:
    """The layers from some of `starts` to `last`, in order; none if a path to it has a layer that is not allowed."""
    found, pending = {last}, [last]
    while pending:
        layer = pending.pop()
        if layer in starts:
            continue
        if not allowed(layer):
            return []
        pending += [source for source in layer.sources if source not in found]
        found.update(layer.sources)
    return sorted(found, key=lambda layer: layer.index)


def drafted_again(
    builder: Builder,
    steps: list[DraftLayer],
    in_place_of: Mapping[DraftLayer, DraftLayer],
    keys_of: Callable[[DraftLayer], dict[str, Any]] = lambda layer: layer.keys,
) -> DraftLayer:
    """The copy of the last step. Each copy has its original's name and weights, and the original is superseded."""
    copies = dict(in_place_of)
    for step in steps:
        step.purpose = "superseded"
        if step not in copies:
            copy = copies[step] = builder.add(step.kind, [copies[source] for source in step.sources], **keys_of(step))
            copy.origin, copy.name, copy.weights = step.origin, step.name, dict(step.weights)
            copy.fixed_for_size = step.fixed_for_size
    return copies[steps[-1]]
