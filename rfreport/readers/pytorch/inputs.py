"""The tensors that a module is called with: as `tensors` gives them, or one of (1, channels, *size)."""

import inspect
from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any, NamedTuple

from rfreport.config.tensors import AXIS_LETTERS, InputTensor
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.builder import inputs, unknowns
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import BATCH, CHANNEL
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.values import Origin, Tensor
from rfreport.text import joined, suggestion

TENSORS_REMEDY = (
    "give the shapes under `input.tensors` in a config, one for each argument, as in `{image: [1, 3, H, W]}`; "
    "in Python, pass `tensors={'image': [1, 3, 'H', 'W']}`"
)
_DIVISIBLE = 2**10 * 3**2 * 5 * 7  # a length that any usual ratio divides
_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_ANY_NUMBER = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class ModuleInputs(NamedTuple):
    tensors: list[InputTensor]  # in the order in which they are passed
    by_position: int  # how many of them; the others are passed by name
    main: InputTensor
    channels_known: bool = True

    @property
    def dims(self) -> int:
        return len(self.main.letters)

    @property
    def channels(self) -> int:
        shape = self.main.shape((_DIVISIBLE,) * self.dims)
        return prod(shape[place] for place in _channel_places(self.main, self.dims))

    def batch(self, size: Size) -> int:
        return self.main.shape(size)[0] if _has_batch(self.main, self.dims) else 1

    def read(self, builder: Builder, size: Size) -> dict[str, Tensor]:
        """Each one as the builder's tensor, by its name."""
        found = {self.main.name: self._map(builder, self.main, size)}
        for tensor in self.tensors:
            if tensor is self.main:
                continue
            builder.origin = Origin("input", tensor.name, where=tensor.where)
            if not tensor.letters:
                found[tensor.name] = inputs.further_values(builder, tensor.name, tensor.shape(size))
            elif len(_axis_places(tensor, self.dims)) == self.dims:
                found[tensor.name] = self._map(builder, tensor, size)
            else:
                reason = "this input follows the size, but its place on the image is not known"
                found[tensor.name] = unknowns.unknown(builder, [found[self.main.name]], tensor.shape(size), reason)
        return found

    def _map(self, builder: Builder, tensor: InputTensor, size: Size) -> Tensor:
        """Made with its batch and channels in front, and then brought into its own order."""
        shape, axes = tensor.shape(size), _axis_places(tensor, self.dims)
        others = [place for place in range(len(shape)) if place not in axes]
        values = prod(shape[place] for place in others)
        if values % builder.batch:
            raise InputError(
                f"tensor `{tensor.name}` lacks the batch of {builder.batch}; make it 1 in all", tensor.where
            )
        roles, channels = (BATCH, CHANNEL, *range(self.dims)), values // builder.batch
        own_size = tuple(shape[place] for place in axes)
        if tensor is self.main:
            x = inputs.image(builder, tensor.name, roles, size, channels)
            x.layer.channels_known = self.channels_known
        else:
            x = inputs.further_map(builder, tensor.name, roles, own_size, channels, _scales(tensor, axes, size))
        order = [*others, *axes]
        if x.shape != (in_order := tuple(shape[place] for place in order)):
            x = movement.reshape(builder, x, in_order)
        return movement.transpose(builder, x, [order.index(place) for place in range(len(shape))])


def _axis_places(tensor: InputTensor, dims: int) -> list[int]:
    """The dimension of each axis; none unless each axis has one of its own."""
    letters = [tensor.letters_at(place) for place in range(len(tensor.lengths))]
    wanted = [{letter} for letter in AXIS_LETTERS[dims]]
    if sum(map(bool, letters)) != dims or not all(axis in letters for axis in wanted):
        return []
    return [letters.index(axis) for axis in wanted]


def _has_batch(tensor: InputTensor, dims: int) -> bool:
    """`[3, H, W]` has channels and no batch."""
    return not tensor.letters_at(0) and len(tensor.lengths) > dims + 1


def _channel_places(tensor: InputTensor, dims: int) -> list[int]:
    return [place for place in range(_has_batch(tensor, dims), len(tensor.lengths)) if not tensor.letters_at(place)]


def _scales(tensor: InputTensor, axes: list[int], size: Size) -> list[Fraction] | None:
    """As for `H // 4`, which has that ratio also where 4 does not divide the height. None if there is none."""
    try:
        large, shape = tensor.shape((_DIVISIBLE,) * len(size)), tensor.shape(size)
    except InputError:
        return None
    ratios = [Fraction(large[place], _DIVISIBLE) for place in axes]
    for ratio, place, length in zip(ratios, axes, size):
        if 1 not in (ratio.numerator, ratio.denominator) or shape[place] != int(length * ratio):
            return None
    return ratios


def plain_input(module: Any, dims: int, channels: int | None) -> ModuleInputs:
    parameters = _parameters(module)
    first = parameters[0].name if parameters and parameters[0].kind not in _ANY_NUMBER else "input"
    tensor = InputTensor(first, ("1", str(channels or 1), *AXIS_LETTERS[dims]))
    return matched(module, [tensor], tensor)._replace(channels_known=channels is not None)


def matched(module: Any, tensors: list[InputTensor], main: InputTensor) -> ModuleInputs:
    """Pair the tensors with the parameters of `forward`. They go by position as far as they can, as hooks expect."""
    parameters, given = _parameters(module), {tensor.name: tensor for tensor in tensors}
    named = [it for it in parameters if it.kind not in _ANY_NUMBER]
    required = [it.name for it in named if it.default is it.empty]
    kinds = {it.kind for it in parameters}
    strangers = [tensor for tensor in tensors if tensor.name not in [it.name for it in named]]
    if len(strangers) == len(tensors) and (
        inspect.Parameter.VAR_POSITIONAL in kinds or len(tensors) == len(required) == 1
    ):
        return ModuleInputs(tensors, len(tensors), main)  # names cannot matter
    if strangers and inspect.Parameter.VAR_KEYWORD not in kinds:
        names = [it.name for it in named]
        advice = suggestion(strangers[0].name, names, f"it takes {_listed(names) or 'none'}")
        raise InputError(f"`forward` has no argument `{strangers[0].name}`: {advice}", strangers[0].where)
    if missing := [name for name in required if name not in given]:
        raise InputError(f"`forward` also needs {_listed(missing)}; {TENSORS_REMEDY}", main.where)
    leading = []
    for parameter in parameters:
        if parameter.kind not in _BY_POSITION or parameter.name not in given:
            break
        leading.append(given.pop(parameter.name))
    return ModuleInputs([*leading, *given.values()], len(leading), main)


def _parameters(module: Any) -> list[inspect.Parameter]:
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        defaults = [it.default_value if it.has_default_value() else inspect.Parameter.empty for it in schema.arguments]
        return [inspect.Parameter(it.name, kind, default=default) for it, default in zip(schema.arguments, defaults)][
            1:
        ]
    return list(inspect.signature(module.forward).parameters.values())


def _listed(names: Sequence[str]) -> str:
    return joined([f"`{name}`" for name in names], "and") if names else ""
