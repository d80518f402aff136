"""`input.tensors`: the tensors that a PyTorch module's `forward` takes, as shapes in terms of the input size."""

import re
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from rfreport import limits
from rfreport.config.arithmetic import calculate
from rfreport.config.source import Map, entries
from rfreport.config.validate import as_map, canonical, checked, keys_of, shown
from rfreport.errors import InputError, Position

DType = Literal[
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
    "int8", "int16", "int32", "int64", "uint8", "bool",
]  # fmt: skip
AXIS_LETTERS = {1: "W", 2: "HW", 3: "DHW"}
_WORD = re.compile(r"\$?[A-Za-z_]\w*")
_FUNCTIONS = ("min", "max")
_DTYPE_ALIASES = {"float": "float32", "half": "float16", "double": "float64", "int": "int32", "long": "int64"}
_MOST_DIMS = 8


class TensorKeys(Struct, frozen=True):
    """One argument of `forward`."""

    shape: Any
    dtype: DType | None = None


class InputTensor(NamedTuple):
    name: str
    lengths: tuple[str, ...]  # each a number, or arithmetic on the letters
    dtype: str | None = None
    where: Position | None = None

    def letters_at(self, place: int) -> set[str]:
        return {word for word in _WORD.findall(self.lengths[place]) if word not in _FUNCTIONS}

    @property
    def letters(self) -> set[str]:
        return {letter for place in range(len(self.lengths)) for letter in self.letters_at(place)}

    def shape(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """Raises `InputError` where a length is not a whole number at this size."""
        return tuple(self._length(text, size) for text in self.lengths)

    def _length(self, text: str, size: tuple[int, ...]) -> int:
        known = dict(zip(AXIS_LETTERS[len(size)], size))
        with_numbers = _WORD.sub(lambda word: str(known.get(word[0], word[0])), text)
        result = calculate(with_numbers, {}, self.where)
        if isinstance(result, str) and result.isdecimal() and 1 <= int(result) <= limits.LENGTH:
            return int(result)
        remedy = f"a length is a whole number from 1 to {limits.LENGTH:,}"
        if isinstance(result, str) and "/" in result and Fraction(result) > 1:
            remedy = "write `//` to round down"
        outcome = f"`{text}`" if result == text else f"`{text}`, which comes to {shown(result)}"
        raise InputError(f"tensor `{self.name}` has the length {outcome}; {remedy}", self.where)


def parse_tensors(given: Any, where: Position | None) -> list[InputTensor]:
    """In the order written. One that is set to null, as a config that extends another may do, is left out."""
    written = as_map(given, where, "`tensors`", "{x: [1, 3, H, W]}")
    return [_tensor(name, value, written.where(name)) for name, value in written.items() if value is not None]


def main_tensor(tensors: list[InputTensor], wanted: str | None) -> InputTensor:
    """The one that is `input`: that of the name `wanted` if there is one, and else the first with a letter."""
    named = [tensor for tensor in tensors if tensor.name == wanted]
    main = next((tensor for tensor in named or tensors if tensor.letters), None)
    if main is None:
        subject = f"tensor `{wanted}` does not follow" if named else "no tensor follows"
        remedy = "write its axes as letters, as in `[1, 3, H, W]`, and give the size apart"
        raise InputError(f"{subject} the input size; {remedy}", (named or tensors)[0].where)
    axes = sorted(length for place, length in enumerate(main.lengths) if main.letters_at(place))
    if axes not in map(list, AXIS_LETTERS.values()):
        raise InputError(
            f"tensor `{main.name}` is the input, so its axes are plain letters: W, or H and W, or D, H and W",
            main.where,
        )
    for tensor in tensors:
        if extra := sorted(tensor.letters - main.letters):
            message = f"tensor `{tensor.name}` uses {extra[0]}, but the input `{main.name}` has no such axis"
            raise InputError(f"{message}; give a number, or put this tensor first", tensor.where)
    return main


def _tensor(name: str, value: Any, where: Position | None) -> InputTensor:
    subject = f"tensor `{name}`: "
    shape, dtype = value, None
    if isinstance(value, Map):
        if isinstance(value.get("dtype"), str):
            value = value.updated(Map({"dtype": _dtype_name(value["dtype"])}, value.where("dtype")))
        dtype = checked(value, TensorKeys, subject).dtype
        shape = canonical(value, keys_of(TensorKeys))["shape"]
    if not isinstance(shape, list | tuple) or not all(isinstance(length, str) for length in shape):
        raise InputError(f"{subject}its shape cannot be `{shown(shape)}`; give a list such as `[1, 3, H, W]`", where)
    if len(shape) > _MOST_DIMS:
        raise InputError(f"{subject}it has over {_MOST_DIMS} dimensions, which is the limit", where)
    lengths = []
    for length, place in entries(shape if isinstance(shape, list) else list(shape), where):
        for word in _WORD.findall(length):
            if word not in (*_FUNCTIONS, *AXIS_LETTERS[3]):
                remedy = "the input size is H and W, with D in 3-D and W alone in 1-D; give other lengths as numbers"
                raise InputError(f"{subject}`{shown(word)}` means nothing in a shape: {remedy}", place)
        lengths.append(length.strip())
    return InputTensor(name, tuple(lengths), dtype, where)


def _dtype_name(written: str) -> str:
    name = written.removeprefix("torch.")
    return _DTYPE_ALIASES.get(name, name)
