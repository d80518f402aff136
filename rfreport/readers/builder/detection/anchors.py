"""A detector's levels, flattened and joined into one list of anchors.

The list is a layer of 1xN that is off the image's grid. Decoding treats every anchor alike, so the layers after it
need no number that belongs to one input size, and the size rules hold through them.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, give_weights
from rfreport.readers.builder.layouts import BATCH, CHANNEL, Factor
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor


def joined_levels(builder: Builder, operands: Sequence[Operand], place: int) -> Tensor | None:
    """The list, if each operand is a map with all its positions at `place`, and an item's channels elsewhere."""
    levels = [x for x in operands if isinstance(x, Tensor) and _is_level(x, place)]
    if len(levels) < max(len(operands), 2) or builder.dims == 1:
        return None
    if not any(x.layer.on_grid and len(x.layout[place]) > 1 for x in levels):
        return None
    first = levels[0]
    others = list(layouts.without_axes(first.layout))
    others[place] = (Factor(builder.dims - 1, sum(x.shape[place] for x in levels)),)
    layout = tuple(others)
    channels = layouts.extent(layout, CHANNEL)
    whole_positions = all(x.layer.channels == channels for x in levels)
    layer = builder.add("list", [x.layer for x in levels], channels=None if whole_positions else channels)
    layer.size, layer.channels = builder.size_in(layout), channels
    layer.local, layer.scrambled = False, True
    return Tensor(layer, layout)


def _is_level(x: Tensor, place: int) -> bool:
    dim = x.layout[place]
    in_order = layouts.positions([dim]) == x.layer.positions and layouts.extent([dim], BATCH) == 1
    return x.layer.local and x.layer.samples == 1 and x.rank > 2 and in_order


def is_list(layer: DraftLayer) -> bool:
    """Whether a layer is a list of several levels, or has its items from one."""
    while layer.scrambled and layer.kind != "list":
        layer = next((source for source in layer.sources if source.scrambled), layer.sources[0])
    return layer.kind == "list"


def conv_on_items(builder: Builder, x: Tensor, kernel: Constant, bias: Constant | None) -> Tensor | None:
    """A 1x1 convolution that slides over a list, and perhaps over some of each item's channels too, as over bins."""
    source, (written, read) = x.layer, kernel.shape[:2]
    has_tokens = any(len(layouts.significant(dim)) > 1 and layouts.positions([dim]) > 1 for dim in x.layout[2:])
    if builder.dims == 1 and not source.scrambled:  # frames that were laid end to end are a signal
        return None
    if not (source.scrambled or has_tokens) or not layouts.only_channels(x.layout[1]) or x.shape[1] != read:
        return None
    groups = source.channels // read
    keys = {"bins": groups if groups > 1 else None, "bias": None if bias else False}
    layer = builder.add("conv", [source], kernel=1, channels=written * groups, **keys)
    give_weights(layer, kernel, bias)
    return replace(x, layer=layer, layout=(x.layout[0], layouts.channel_dim(written), *x.layout[2:]))
