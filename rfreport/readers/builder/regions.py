"""Ops within each region of a map, such as a patch, a window or a row. A region is also called a cell.

They pool a region, mix its positions, make channels of them, or spread a coarser map over the regions of a finer one.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from rfreport.readers.builder import layouts
from rfreport.readers.builder.attention import relations
from rfreport.readers.builder.attention.relations import AxisRelation, Meeting
from rfreport.readers.builder.core import Builder, macs_in, per_axis, set_total_macs
from rfreport.readers.builder.layouts import CHANNEL, Dim, Factor, Layout
from rfreport.readers.builder.moving import rolls
from rfreport.readers.builder.values import DraftLayer, Tensor
from rfreport.readers.model import NotUnderstoodError


def runs_within(x: Tensor, places: Iterable[int]) -> list[Factor]:
    """How much of each axis lies in some dimensions."""
    dims = [x.layout[place] for place in places]
    runs = [relations.run_of(dims, axis) for axis in range(len(x.layer.size))]
    if None in runs:
        raise NotUnderstoodError("it works on positions that are not evenly spaced")
    return list(filter(None, runs))


def meeting_in(run: Factor, length: int) -> Meeting:
    """How a map meets itself, in groups of positions that differ only by `run`."""
    extent = run.length * run.step
    shared = (Factor(run.role, length // extent, extent), Factor(run.role, run.step))
    return Meeting(length, length, tuple((factor, factor.step) for factor in shared if factor.length > 1), run)


def add_attention(
    builder: Builder, sources: list[DraftLayer], named: Sequence[AxisRelation], **keys: Any
) -> tuple[DraftLayer, DraftLayer]:
    """An `attention` layer, and the layer that holds its result: the same, unless the maps have to be rolled."""
    shifts = [relation.rolled for relation in named]
    scopes = [relation.scope for relation in named]
    rolled = {source: rolls.rolled(builder, source, shifts) for source in dict.fromkeys(sources)}
    layer = builder.add("attention", [rolled[source] for source in sources], **relations.attention_keys(scopes), **keys)
    # A file of fixed size does not tell windows of 7 from 8 windows, and a reshape never shows which of them is a grid.
    in_doubt = builder.sizes_as_numbers and not builder.knows_weights
    if in_doubt or any(scope.dilation > 1 or scope.spans for scope in scopes):
        layer.fix_for_size("window")
    return layer, rolls.rolled(builder, layer, [-shift for shift in shifts])


def mixed(builder: Builder, x: Tensor, places: Iterable[int], **keys: Any) -> DraftLayer:
    """A layer in which each position reads all that differ from it only in some dimensions."""
    if x.layer.scrambled or x.layer.masked:
        raise NotUnderstoodError("it works on parts of the map")
    named = [relations.unmasked(meeting_in(run, n)) for run, n in zip(runs_within(x, places), x.layer.size)]
    return add_attention(builder, [x.layer], list(filter(None, named)), **{"macs": 0} | keys)[0]


def pooled(builder: Builder, x: Tensor, places: Iterable[int], mode: str | None) -> Tensor:
    """Reduce the positions in some dimensions, which are parts of axes; the channels there stay.

    Positions that are spread out, as those of a grid are, make no coarser map. Each of them then holds their result,
    and the view leaves out their factors.
    """
    places = list(places)
    runs, layer = runs_within(x, places), x.layer
    left = {place: tuple(f._replace(length=1) if f.role >= 0 else f for f in x.layout[place]) for place in places}
    layout = layouts.with_dims(x.layout, left)
    if any(run.step > 1 for run in runs) or layer.scrambled or layer.masked:
        return Tensor(mixed(builder, x, places), layout)
    whole = [1 < run.length == length for run, length in zip(runs, layer.size)]
    kernel = [1 if is_whole else run.length for run, is_whole in zip(runs, whole)]
    if max(kernel) > 1:
        layer = builder.add("maxpool" if mode else "avgpool", [layer], kernel=per_axis(kernel))
        if builder.sizes_as_numbers:
            layer.fix_for_size("window")
    if any(whole):
        layer = builder.add("adaptivepool", [layer], size=per_axis([1 if it else "keep" for it in whole]), mode=mode)
    return Tensor(layer, coarser(layout, [run.length for run in runs]))


def is_one_patch(x: Tensor, place: int) -> bool:
    """Whether a dimension is a part of each axis that it holds, behind a layer that mixes such parts."""
    if not x.layer.on_grid or x.layer.kind != "attention" or x.layer.masked:
        return False
    runs = [relations.run_of([x.layout[place]], axis) for axis in range(len(x.layer.size))]
    return all(run and run.length < length for run, length in zip(runs, x.layer.size))


def merged_patches(builder: Builder, x: Tensor, places: Iterable[int]) -> Tensor | None:
    """With the positions in some dimensions as channels, if they are neighbours: as in patch merging."""
    places = list(places)
    runs = runs_within(x, places)
    if any(run.step > 1 for run in runs) or x.layer.scrambled or x.layer.masked:
        return None
    scale = [run.length for run in runs]
    layer = builder.add("pixelunshuffle", [x.layer], scale=per_axis(scale))
    layer.origin = x.reshaped_by or layer.origin
    if any(1 < run.length == length for run, length in zip(runs, x.layer.size)):
        layer.fix_for_size("patch size")
    cells = {place: layouts.significant(_as_channels(x.layout[place])) for place in places}
    return Tensor(layer, coarser(layouts.with_dims(x.layout, cells), scale))


def _as_channels(dim: Dim) -> Dim:
    return tuple(Factor(CHANNEL, factor.length) if factor.role >= 0 else factor for factor in dim)


def coarser(layout: Layout, scale: Sequence[int]) -> Layout:
    """The same factors, on a map with one position for each cell."""
    return tuple(
        tuple(f._replace(step=max(f.step // scale[f.role], 1)) if f.role >= 0 else f for f in dim) for dim in layout
    )


def spread_like(builder: Builder, x: Tensor, lead: Tensor, joined: int | None) -> Tensor:
    """`x` on the positions of `lead`, if it has one for each cell of those; else as it is.

    Within a cell it is broadcast, or its channels are laid out there.
    """
    scale = [length // own for length, own in zip(lead.layer.size, x.layer.size)]
    if x.layer.scrambled or tuple(own * times for own, times in zip(x.layer.size, scale)) != lead.layer.size:
        return x
    shuffled, layout = [1] * builder.dims, []
    for place, (dim, wanted) in enumerate(zip(x.layout, map(layouts.plain, lead.layout))):
        pieces = _cut_like(dim, wanted)
        if place == joined or layouts.positions([wanted]) == 1:
            pieces, wanted = {}, dim
        if pieces is None or (not pieces and layouts.positions([dim]) > 1):
            return x
        for factor, piece in pieces.items():
            if piece and piece[0].role >= 0:
                if piece != (factor._replace(step=factor.step // scale[factor.role]),):
                    return x
            elif scale[factor.role] > 1 and factor.length * factor.step > scale[factor.role]:
                return x
            elif piece and scale[factor.role] > 1:
                shuffled[factor.role] *= factor.length
        layout.append(wanted if x.shape[place] > 1 else tuple(factor for factor in wanted if factor.role >= 0))
    if layouts.shape_of(tuple(layout)) != tuple(_broadcast(x.shape, lead.shape, layout)):
        return x
    layer = _resized(
        builder, x.layer, {"pixelshuffle": shuffled, "upsample": [a // b for a, b in zip(scale, shuffled)]}
    )
    return replace(x, layer=builder.with_channels(layer, layouts.extent(layout, CHANNEL)), layout=tuple(layout))


def _broadcast(own: Sequence[int], other: Sequence[int], layout: Sequence[Dim]) -> Iterable[int]:
    return (length if length > 1 or not dim else wanted for length, wanted, dim in zip(own, other, layout))


def _cut_like(dim: Dim, wanted: Dim) -> dict[Factor, Dim] | None:
    """What a dimension has in the place of each factor of an axis in `wanted`; nothing where it is broadcast."""
    lengths = [factor.length for factor in wanted]
    if not layouts.significant(dim):
        return {factor: () for factor in wanted if factor.role >= 0}
    if layouts.shape_of((dim,)) != layouts.shape_of((wanted,)):
        return None
    pieces = layouts.reshaped((layouts.plain(dim),), lengths)
    if pieces is None or any(len(piece) > 1 for piece in pieces):
        return None
    if any(piece[0].role not in (factor.role, CHANNEL) for factor, piece in zip(wanted, pieces)):
        return None
    return {factor: piece for factor, piece in zip(wanted, pieces) if factor.role >= 0}


def _resized(builder: Builder, layer: DraftLayer, scales: Mapping[str, Sequence[int]]) -> DraftLayer:
    for kind, scale in scales.items():
        if max(scale) > 1:
            whole = any(times > 1 and length == 1 for times, length in zip(scale, layer.size))
            layer = builder.add(kind, [layer], scale=per_axis(scale))
            if whole:
                layer.fix_for_size("scale")
    return layer


def count_each_value_once(layer: DraftLayer, x: Tensor) -> None:
    """For a new layer on a view that leaves factors out: its positions repeat values that are computed only once."""
    copies = x.layer.positions // layouts.positions(x.layout)
    if copies > 1 and (macs := macs_in(layer)):
        set_total_macs(layer, macs // copies)
