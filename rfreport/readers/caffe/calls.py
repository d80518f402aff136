"""One layer of a Caffe network and its bottoms, as its handler sees them."""

from math import prod
from typing import Any, NamedTuple

from rfreport.errors import InputError
from rfreport.readers.builder.values import Tensor
from rfreport.readers.caffe.prototxt import CaffeLayer
from rfreport.readers.layered.dimensions import (
    MapView,
    as_map,
    is_guessed,
    length_at,
    with_units,
)
from rfreport.readers.layered.rows import RowBuilder


class CaffeRefusesError(Exception):
    """Caffe would stop at the current layer, for this reason."""


class CaffeCall(NamedTuple):
    builder: RowBuilder
    layer: CaffeLayer
    bottoms: list[Tensor]

    def param(self, name: str) -> Any:
        return getattr(self.layer.message, f"{name}_param")

    def fault(self, cause: str) -> InputError:
        return InputError(f"layer `{self.builder.name}`: {cause}", self.layer.where)

    @property
    def bottom(self) -> Tensor:
        return self.bottoms[0]

    def lengths(self, tensor: Tensor) -> list[int | None]:
        """That of the batch is None, as is any that is a guess."""
        return [length_at(tensor, place) for place in range(tensor.rank)]

    def values_from(self, tensor: Tensor, first: int) -> int | None:
        """The values in the axes from `first` on."""
        return prod(length or 0 for length in self.lengths(tensor)[first:]) or None

    def require_match(self, tensor: Tensor, other: Tensor, first: int = 0) -> None:
        """Caffe stretches no axis of length 1: those of `other` must be as long as those of `tensor` from `first`."""
        if is_guessed(tensor) or is_guessed(other):
            return
        wanted, given = self.lengths(tensor)[first:], self.lengths(other)
        if len(given) > len(wanted) or any(a and b and a != b for a, b in zip(wanted, given)):
            shapes = [" x ".join(str(length or "N") for length in lengths) for lengths in (given, wanted)]
            raise CaffeRefusesError(
                f"`{other.layer.name}` is {shapes[0]}, where `{tensor.layer.name}` needs {shapes[1]}"
            )

    def add(self, kind: str, /, **keys: Any) -> Tensor:
        return self.builder.row(kind, [self.bottom], **keys)

    def map(self, tensor: Tensor) -> MapView:
        # To a pooling, a vector is a map of size 1.
        if tensor.rank == 2:
            tensor = with_units(tensor, 2, self.builder.dims)
        return as_map(self.builder, tensor, tensor.rank - 2, channels_first=True)

    def per_axis(self, param: Any, key: str, grid: MapView, default: int | None) -> Any:
        """A field given once, once for each axis, or as `_h` and `_w`; None if it is the default."""
        stem, count = key.removesuffix("_size"), len(grid.order)
        values = list(getattr(param, key))
        sides = [f"{stem}_{axis}" for axis in "hw" if key not in ("dilation", "offset")]
        if any(map(param.HasField, sides)):
            if values:
                raise self.fault(f"`{key}` is given beside `{sides[0]}` or `{sides[1]}`; keep one form")
            values = [getattr(param, side) for side in sides]
        if not values and default is None:
            raise self.fault(f"`{key}` is missing; give it, or `{sides[0]}` and `{sides[1]}`")
        if len(values) not in (0, 1, count):
            raise self.fault(f"`{key}` has {len(values)} values for {count} axes; give one, or one for each")
        neutral = 1 if default is None else default
        return grid.each(values * count if len(values) == 1 else values, neutral, default)

    def window(self, param: Any, grid: MapView) -> dict[str, Any]:
        fields = {"kernel": ("kernel_size", None), "stride": ("stride", 1), "pad": ("pad", 0)}
        return {ours: self.per_axis(param, key, grid, default) for ours, (key, default) in fields.items()}

    def weighted(self, param: Any) -> dict[str, Any]:
        """The keys that a convolution and an inner product have in common."""
        if not param.HasField("num_output"):
            raise self.fault("`num_output` is missing; give the number of output channels")
        return {"channels": param.num_output, "bias": None if param.bias_term else False}
