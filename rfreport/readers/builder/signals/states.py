"""What a streaming model takes from its last call and hands to its next: recurrent states, and caches of samples."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from rfreport.readers.builder import inputs
from rfreport.readers.builder.core import Builder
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


def handed_on(builder: Builder, given: Iterable[Tensor], outputs: Sequence[Tensor]) -> set[int]:
    """Which outputs are the next call's states: for each state among the inputs, the last one with its shape."""
    found: set[int] = set()
    for x in given:
        may_be_state = x.layer.kind == "input" and "size" in x.layer.keys and x.rank >= _LEAST_RANK
        alike = [order for order, y in enumerate(outputs) if order and y.shape == x.shape and order not in found]
        if alike and x.layer.purpose == "state":
            found.add(alike[-1])
        elif alike and may_be_state and outputs[alike[-1]].layer in (readers := _readers(builder, x.layer)):
            found.add(alike[-1])
            _mark_the_past(builder, readers)
    return found


def _readers(builder: Builder, source: DraftLayer) -> set[DraftLayer]:
    found = {source}
    for layer in builder.layers:
        if not found.isdisjoint(layer.sources):
            found.add(layer)
    return found


def _mark_the_past(builder: Builder, readers: set[DraftLayer]) -> None:
    """A cell that is spelled out, and called for one frame at a time, reads all earlier frames through its state.

    So a `cumulative` layer goes where the frame meets the state.
    """
    for layer in [it for it in builder.layers if it in readers and builder.dims == 1]:
        for order, frame in enumerate(layer.sources):
            if frame not in readers and frame.local and frame.follows_input_size and frame.positions == 1:
                builder.origin = replace(layer.origin, name="")
                past = layer.sources[order] = builder.add("cumulative", [frame])
                past.index = layer.index
                builder.layers.insert(builder.layers.index(layer), builder.layers.pop())
