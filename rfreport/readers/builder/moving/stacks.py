"""Maps that are stacked along the batch, as a stereo network stacks its two images.

A network's layers work on one sample. So a layer that runs on a stack of k is drafted once, with `samples` = k and a
STACK factor in its layout, and `unstack_layers` at last writes it out k times. The copies share their weights, each
has its own MACs, and each reads its own input. Until then two stand-ins, which never become layers, mark the ends: a
`stack` of some layers, and one `sample` of a stack.
"""

from collections.abc import Iterable, Sequence
from copy import copy

from msgspec.structs import replace

from rfreport import limits
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import CHANNEL, STACK, Factor
from rfreport.readers.builder.values import DraftLayer, Tensor
from rfreport.readers.model import NotUnderstoodError, too_many_layers

STAND_INS = ("stack", "sample")


def stack(builder: Builder, layers: list[DraftLayer]) -> DraftLayer:
    if len({layer.shape for layer in layers}) > 1:
        raise NotUnderstoodError("it stacks maps of different shapes")
    if len(layers) == 1:
        return layers[0]
    stacked = _stand_in(builder, "stack", layers)
    stacked.samples = len(layers)
    return stacked


def samples_of(builder: Builder, layer: DraftLayer) -> list[DraftLayer]:
    if layer.samples == 1:
        return [layer]
    if layer.kind == "stack":
        return layer.sources
    samples = [_stand_in(builder, "sample", [layer]) for _ in range(layer.samples)]
    for index, sample in enumerate(samples):
        sample.keys["index"] = index
    return samples


def _stand_in(builder: Builder, kind: str, sources: list[DraftLayer]) -> DraftLayer:
    layer = DraftLayer(kind, sources, {}, builder.origin, len(builder.layers), sources[0].size, sources[0].channels)
    layer.local = any(source.local for source in sources)
    layer.follows_input_size = any(source.follows_input_size for source in sources)
    layer.scrambled = any(source.scrambled for source in sources)
    layer.sees_all = any(source.sees_all for source in sources)
    layer.size_known = all(source.size_known for source in sources)
    layer.channels_known = all(source.channels_known for source in sources)
    builder.layers.append(layer)
    return layer


def leads(x: Tensor, place: int) -> bool:
    """Whether a dimension goes through all samples of a stack, one after the other."""
    return x.layer.samples > 1 and layouts.significant(x.layout[place])[:1] == (Factor(STACK, x.layer.samples),)


def with_samples(builder: Builder, x: Tensor, place: int, samples: list[DraftLayer]) -> Tensor:
    """The same view of other samples, whose stack leads the dimension at `place`."""
    rest = tuple(factor for factor in x.layout[place] if factor.role != STACK)
    layout = (*x.layout[:place], layouts.stack_dim(len(samples)) + rest, *x.layout[place + 1 :])
    return replace(x, layer=stack(builder, samples), layout=layout)


def picked(builder: Builder, x: Tensor, place: int, indices: Sequence[int]) -> Tensor | None:
    """Some indices of a dimension, if they are whole samples of a stack."""
    if not leads(x, place):
        return None
    each = x.shape[place] // x.layer.samples
    chosen = [index // each for index in indices[::each]]
    if list(indices) != [sample * each + offset for sample in chosen for offset in range(each)]:
        return None
    samples = samples_of(builder, x.layer)
    return with_samples(builder, x, place, [samples[index] for index in chosen])


def as_channels_within(builder: Builder, x: Tensor, places: Iterable[int]) -> Tensor:
    """For an op that mixes the values along some dimensions: if a stack lies there, its samples become channels."""
    if x.layer.samples == 1 or layouts.extent([x.layout[place] for place in places], STACK) == 1:
        return x
    layout = tuple(tuple(Factor(CHANNEL, f.length) if f.role == STACK else f for f in dim) for dim in x.layout)
    return replace(x, layer=builder.add("concat", samples_of(builder, x.layer)), layout=layout)


def as_batch(builder: Builder, x: Tensor) -> Tensor:
    """For an op whose first dimension is the batch: layers that were joined, and then moved there, are a stack."""
    layer = x.layer
    if layer.purpose not in ("copies", "side by side") or layer.samples > 1:
        return x
    if layouts.extent(x.layout[:1], CHANNEL) != len(layer.sources) or len({it.shape for it in layer.sources}) > 1:
        return x
    if len(layer.sources) == layer.sources[0].channels:  # the channels may have been moved there instead
        return x
    first = tuple(Factor(STACK, f.length) if f.role == CHANNEL else f for f in layouts.significant(x.layout[0]))
    return replace(x, layer=stack(builder, layer.sources), layout=(first, *x.layout[1:]))


def unstack_layers(layers: list[DraftLayer]) -> dict[DraftLayer, list[DraftLayer]]:
    """What each layer comes to: one for each of its samples, of which the first is the layer itself."""
    if sum(layer.samples for layer in layers if layer.kind not in STAND_INS) > limits.LAYERS + 1:
        raise too_many_layers()
    if all(layer.samples == 1 and layer.kind not in STAND_INS for layer in layers):
        for layer in layers:
            layer.keys = dict(layer.keys)
        return {layer: [layer] for layer in layers}
    copies: dict[DraftLayer, list[DraftLayer]] = {}
    for layer in layers:
        if layer.kind == "stack":
            copies[layer] = [copies[source][0] for source in layer.sources]
        elif layer.kind == "sample":
            copies[layer] = [copies[layer.sources[0]][layer.keys["index"]]]
        else:
            copies[layer] = [layer, *(copy(layer) for _ in range(1, layer.samples))]
            _rewire(copies[layer], copies)
        if layer.kind in STAND_INS and layer.fixed_for_size and not copies[layer][0].fixed_for_size:
            copies[layer][0].fixed_for_size, copies[layer][0].still_right = layer.fixed_for_size, layer.still_right
    return copies


def _rewire(samples: list[DraftLayer], copies: dict[DraftLayer, list[DraftLayer]]) -> None:
    """Each sample of a layer reads the same sample of a source that is stacked alike, and all of any other."""
    sources, like = [copies[source] for source in samples[0].sources], samples[0].like
    for index, sample in enumerate(samples):
        sample.keys = dict(sample.keys)
        sample.sources = []
        for source in sources:
            sample.sources += [source[index]] if len(source) == len(samples) else source
        sample.like = like and copies[like][0]
