"""What a streaming model takes from its last call and hands to its next: recurrent states, and caches of samples."""

from collections.abc import Iterable, Sequence

from rfreport.readers.builder import inputs
from rfreport.readers.builder.values import DraftLayer, Tensor

_MOVES = ("split", "pointwise", "concat", "flatten", "reshape", "crop", "identity")
_LEAST_RANK = 3  # of a state that only its shape shows: a smaller tensor may as well be a label or an embedding


def inputs_behind(layer: DraftLayer) -> list[DraftLayer]:
    """The further inputs whose values a layer only moves; none if it reads the image, or computes anything."""
    found, pending, seen = [], [layer], {layer}
    while pending:
        current = pending.pop()
        if current.kind == "input" and current.sources:
            found.append(current)
        elif current.kind in _MOVES and not current.weights and "macs" not in current.keys:
            pending += [source for source in current.sources if source not in seen]
            seen.update(current.sources)
        else:
            return []
    return found


def take_as_state(layer: DraftLayer) -> bool:
    """Whether a layer holds values of inputs that are off the image's grid. Those are states from then on."""
    found = inputs_behind(layer)
    if not found or any("size" not in it.keys for it in found):
        return False
    for it in found:
        it.purpose = "state"
    return True


def take_as_cache(layer: DraftLayer) -> bool:
    """As `take_as_state`, for what is put in front of a map. An input whose size divides the image's may be one."""
    if layer.kind == "input" and "scale" in layer.keys:
        inputs.take_off_grid(layer)
    return take_as_state(layer)


def handed_on(given: Iterable[Tensor], outputs: Sequence[Tensor]) -> set[int]:
    """Which outputs are the next call's states: for each state among the inputs, the last one with its shape."""
    found: set[int] = set()
    for x in given:
        may_be_state = x.layer.kind == "input" and "size" in x.layer.keys and x.rank >= _LEAST_RANK
        if x.layer.purpose == "state" or may_be_state:
            alike = [order for order, y in enumerate(outputs) if y.shape == x.shape and order not in found]
            found.update(order for order in alike[-1:] if order > 0)
    return found
