"""Circular shifts, and dropping those that are undone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, keeps_positions, per_axis, sides_of
from rfreport.readers.builder.values import DraftLayer, Tensor


def roll(builder: Builder, x: Tensor, shifts: Mapping[int, int]) -> Tensor:
    """As `numpy.roll`, at places that are whole axes."""
    x, axes = grid.find_axes(builder, x, list(shifts))
    by_axis = grid.for_axes(builder, axes, {place: shifts[place] for place in axes}, 0)
    return grid.output_of(rolled(builder, x.layer, by_axis), x, axes)


def rolled(builder: Builder, layer: DraftLayer, shifts: Sequence[int]) -> DraftLayer:
    """Each shift is taken the shorter way round."""
    shifts = [(shift + length // 2) % length - length // 2 for shift, length in zip(shifts, layer.size)]
    if not any(shifts):
        return layer
    return builder.add("roll", [layer], shift=per_axis(shifts))


def spelled_out(builder: Builder, parts: Sequence[Tensor], place: int) -> Tensor | None:
    """If the parts are the end of a map and then its start."""
    if len(parts) != 2 or any(x.layer.kind != "crop" or x.layer.like for x in parts):
        return None
    end, start = parts
    axis = layouts.whole_axis(end.layout[place], end.layer.size)
    if axis is None or end.layer.sources != start.layer.sources:
        return None
    source, axes = end.layer.sources[0], {place: axis}
    sides, start_sides = list(sides_of(end.layer)), list(sides_of(start.layer))
    follows = start.shape[place] - start_sides[axis][0] == -sides[axis][0]
    sides[axis] = start_sides[axis] = start_sides[axis][0], sides[axis][1]
    if not follows or sides != start_sides or grid.output_of(end.layer, start, axes).layout != end.layout:
        return None
    if any(map(any, sides)):  # the slices were merged with a crop before them
        source = builder.add("crop", [source], amount=per_axis([(-before, -after) for before, after in sides]))
        source.fixed_for_size = end.layer.fixed_for_size
    shifts = grid.for_axes(builder, axes, {place: end.shape[place]}, 0)
    return grid.output_of(rolled(builder, source, shifts), end, axes)


@dataclass(eq=False)
class _Stretch:
    """Layers that lie between a roll and the roll back."""

    rolls: list[DraftLayer] = field(default_factory=list)
    closed: bool = True  # nothing but per-position layers reads what is rolled


def drop_undone(layers: Sequence[DraftLayer], ends: Collection[DraftLayer]) -> None:
    """Rewire the layers past each roll that a later one undoes, with only per-position layers in between.

    Such layers give the same values whether the map is rolled before them or after them. So the shift is carried
    forward through them, and where all of it comes back to 0 before anything else reads the map, no roll is needed.
    """
    shifts: dict[DraftLayer, tuple[int, ...]] = {}
    stretches: dict[DraftLayer, _Stretch] = {}
    for layer in layers:
        if layer.kind != "roll" and shifts.keys().isdisjoint(layer.sources):
            continue
        rolled_sources = [source for source in layer.sources if source in shifts]
        stretch = _united(stretches, rolled_sources)
        carried = {shifts.get(source, ()) for source in layer.sources if source.positions > 1}
        shift = max(carried, default=())
        if layer.kind == "roll":
            stretch.rolls.append(layer)
            own = layer.keys["shift"] if isinstance(layer.keys["shift"], list) else [layer.keys["shift"]] * 3
            shift = tuple((old + new) % n for old, new, n in zip(shift or (0, 0, 0), own, layer.size))
        elif not keeps_positions(layer) or len(carried) > 1:
            stretch.closed, shift = False, ()
        stretches[layer] = stretch
        if any(shift):
            shifts[layer] = shift
        if layer.listed or (layer in ends and (any(shift) or layer.kind == "roll")):
            stretch.closed = False
    dropped = {roll for stretch in set(stretches.values()) if stretch.closed for roll in stretch.rolls}
    for layer in layers if dropped else ():
        layer.sources = [source.sources[0] if source in dropped else source for source in layer.sources]
        if layer.like and layer.like in dropped:
            layer.like = layer.like.sources[0]


def _united(stretches: dict[DraftLayer, _Stretch], layers: list[DraftLayer]) -> _Stretch:
    first, *others = dict.fromkeys(stretches[layer] for layer in layers) or [_Stretch()]
    for other in others:
        first.rolls += other.rolls
        first.closed &= other.closed
        stretches.update({layer: first for layer, stretch in stretches.items() if stretch is other})
    return first
