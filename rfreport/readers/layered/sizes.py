"""Which input is the image, and a model's layers at each size that is asked for."""

from collections.abc import Callable, Mapping
from functools import cache

from rfreport.config.spec import NetworkSpec
from rfreport.errors import Position
from rfreport.network.base import Size
from rfreport.readers.layered.rows import Lengths
from rfreport.readers.model import unclear_image


def choose_image(sizes: Mapping[str, Lengths], wanted: str | None, where: Position) -> str:
    """`sizes` has each input's lengths on its axes. The first with the most axes is the image, unless one is larger."""
    if wanted is not None and wanted in sizes:
        return wanted
    first = max(sizes, key=lambda name: len(sizes[name]))
    candidates = [name for name, size in sizes.items() if len(size) == len(sizes[first])]
    if not all(_covers(sizes[first], sizes[name]) for name in candidates):
        raise unclear_image(candidates, where)
    return first


def _covers(size: Lengths, other: Lengths) -> bool:
    """A length that is left open may be any."""
    return all(ours is None or (its is not None and its <= ours) for ours, its in zip(size, other))


def at_any_size(read: Callable[[Size, bool], NetworkSpec], own_size: Size | None) -> Callable[[Size], NetworkSpec]:
    """`read(size, resized)` reads the model once.

    One with a size of its own is read at that size, and again for all others only if some layer is fixed for it. One
    that leaves its size open is read at each, and sizes whose layers are equal share them.
    """
    if own_size:
        own = read(own_size, False)
        resized = cache(lambda: read(own_size, True))
        return lambda size: resized() if own.single_size and size != own_size else own
    specs: list[NetworkSpec] = []

    @cache
    def spec_at(size: Size) -> NetworkSpec:
        spec = read(size, False)
        if spec not in specs:
            specs.append(spec)
        return specs[specs.index(spec)]

    return spec_at
