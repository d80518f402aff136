"""Sizes that were written as numbers, but are those of another layer."""

from rfreport.config.layers import MERGES
from rfreport.readers.builder.core import keeps_positions, per_axis, sides_of, step_of
from rfreport.readers.builder.values import DraftLayer, SizeOf

RESIZERS = ("upsample", "crop", "pad")
_SET_THE_SIZE = (*RESIZERS, "unknown", "reshape", "adaptivepool")


def find_likes(layers: list[DraftLayer], sizes_as_numbers: bool) -> None:
    """Give `like` to each resizing, crop or pad that was worked out for the size of a branch that it is merged with."""
    for layer in layers:
        if layer.kind == "crop" and _needs_like(layer):
            _tie_to_windows(layer)
    merges = [layer for layer in layers if layer.kind in MERGES]
    if sizes_as_numbers:
        # Code that pads one branch to match another leaves plain numbers in a model of fixed size.
        for layer in (source for merge in merges for source in merge.sources):
            if _pads_lopsidedly(layer) and not layer.fixed_for_size:
                layer.fixed_for_size = "padding"
    if not any(map(_needs_like, layers)):
        return
    resized_by: dict[DraftLayer, DraftLayer] = {}  # the layer that last changed each layer's size
    for layer in layers:
        same = _same_size(layer) if layer.kind not in _SET_THE_SIZE and "stride" not in layer.keys else []
        resized_by[layer] = resized_by[same[0]] if same else layer
    for merge in merges:
        branches = {resized_by[source]: source for source in _same_size(merge)}
        for layer in branches:
            if _needs_like(layer) and layer.positions > 1:
                _tie(layer, [it for other, it in branches.items() if other is not layer and other.like is not layer])
    image = layers[0]
    for layer in filter(_needs_like, layers):
        if layer.kind == "upsample" and layer.size == image.size and "size" in layer.keys:
            # Likely, but not certain: this serves an override, and the layer stays fixed for this size.
            layer.like = image
            del layer.keys["size"]


def _tie_to_windows(crop: DraftLayer) -> None:
    """If it undoes a pad that fills the last windows of the attention between them, say so for every size."""
    pad, window = crop.sources[0], None
    while pad.sources and (keeps_positions(pad) or pad.kind in ("attention", "roll")):
        if pad.kind == "attention" and "dilation" not in pad.keys:
            window = pad.keys.get("window")
        pad = pad.sources[0]
    windows = window if isinstance(window, list) else [window] * len(crop.size)
    if pad.kind != "pad" or not _needs_like(pad) or pad.sources[0].size != crop.size:
        return
    multiple = [size if isinstance(size, int) else 1 for size in windows]
    filling = tuple((0, -length % size) for length, size in zip(crop.size, multiple))
    if max(multiple) > 1 and sides_of(pad) == filling == tuple((-a, -b) for a, b in sides_of(crop)):
        pad.keys = {key: value for key, value in pad.keys.items() if key != "amount"} | {"multiple": per_axis(multiple)}
        crop.keys, crop.like = {"offset": 0}, pad.sources[0]
        pad.fixed_for_size = crop.fixed_for_size = ""


def _pads_lopsidedly(layer: DraftLayer) -> bool:
    if layer.kind != "pad" or not layer.follows_input_size:
        return False
    return any(before != after for before, after in sides_of(layer))


def _needs_like(layer: DraftLayer) -> bool:
    return layer.kind in RESIZERS and bool(layer.fixed_for_size) and not layer.like and not layer.listed


def _same_size(layer: DraftLayer) -> list[DraftLayer]:
    return [source for source in layer.sources if source.size == layer.size]


def _tie(layer: DraftLayer, partners: list[DraftLayer]) -> None:
    like = next((it for it in partners if not _reads(it, layer)), None)
    if like is None or "scale" in layer.keys:
        return
    if layer.kind == "upsample":
        layer.like, layer.fixed_for_size = like, ""
        del layer.keys["size"]
        return
    source, sides = layer.sources[0], sides_of(layer)
    keys = {key: value for key, value in layer.keys.items() if key != "amount"}
    step = step_of(layer.kind, keys, (source.shape,), like=like)
    if step.edges != step_of(layer.kind, layer.keys, (source.shape,)).edges:
        return

    def still_right(size_of: SizeOf) -> bool:
        # Code differs in where it puts an odd sample, and with no margin at all nothing shows that it centres.
        changes = [new - old for old, new in zip(size_of(source), size_of(like))]
        return all(change % 2 == 0 and (any(pair) or not change) for change, pair in zip(changes, sides))

    layer.like, layer.keys, layer.still_right = like, keys, still_right


def _reads(layer: DraftLayer, earlier: DraftLayer) -> bool:
    pending, seen = [layer], {layer}
    while pending:
        current = pending.pop()
        if current is earlier:
            return True
        needed = {it for it in (*current.sources, current.like) if it and it not in seen}
        seen |= needed
        pending += [it for it in needed if it.index >= earlier.index or it.like]
    return False
