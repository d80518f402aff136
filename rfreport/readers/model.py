"""What a reader makes of a model file: layers in the vocabulary of configs, so that one lowering serves all."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from rfreport import limits
from rfreport.config.source import Map
from rfreport.config.spec import LayerSpec, NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.network.graph import INPUT
from rfreport.network.windows import Framework
from rfreport.text import joined, printable

# numpy's words for padding, which ONNX and Keras share; None is our default.
BORDERS = {"constant": None, "reflect": "reflect", "edge": "replicate", "wrap": "circular"}
TRIAL_LENGTH = 256  # stands for a length that the file leaves open, until a size is asked for


class NotUnderstoodError(Exception):
    """Makes the current layer `unknown`, with this reason."""


class InputHints(NamedTuple):
    """What the user has said of the input, for a reader whose model leaves it open."""

    size: Size | None = None  # the first that is asked for; one number may stand for all axes
    dims: int | None = None
    sample_rate: float | None = None


NO_HINTS = InputHints()


class Model(Struct, frozen=True):
    """An opened model file."""

    spec: Callable[[Size], NetworkSpec]  # a reader whose layers never depend on the size returns the same object
    dims: int
    channels: int | None = None
    size: Size | None = None  # its own input size, if it has one
    framework: Framework | None = None
    title: str | None = None


def too_many_layers(where: Position | None = None) -> InputError:
    return InputError(f"the network has over {limits.LAYERS:,} layers, which is the limit", where)


def unclear_image(names: Iterable[str], where: Position | None = None) -> InputError:
    listed = joined([f"`{name}`" for name in names])
    remedy = "name it with `--input`, or in a config as `input: {name: NAME}`"
    return InputError(f"it is unclear which of the inputs {listed} is the image or signal; {remedy}", where)


def compacted(values: Sequence[Any]) -> Any:
    """One number where the axes agree, and one for a pair whose sides do."""
    if type(values[0]) is int and values.count(values[0]) == len(values):
        return values[0]
    plain = [
        (value[0] if value[0] == value[1] else list(value)) if isinstance(value, (tuple, list)) else value
        for value in values
    ]
    return plain[0] if plain.count(plain[0]) == len(plain) and not isinstance(plain[0], list) else plain


def given_keys(keys: dict[str, Any]) -> dict[str, Any]:
    """Without those that are set to None."""
    return keys and {key: value for key, value in keys.items() if value is not None}


class LayerList:
    """Collects a reader's layers, and keeps their names distinct."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        """`reserved` holds the file's own names, which a generated `name_2` must leave free."""
        self._reserved = frozenset(reserved)
        self.layers: list[LayerSpec] = []
        self._uses = {INPUT: 1}

    def add(self, name: str, kind: str, sources: list[str], where: Position | None = None, /, **keys: Any) -> str:
        """Append a layer and return its name: `name`, or `name_2` if that is taken. Keys set to None are left out."""
        wanted = name = printable(name.strip()) or kind
        while name in self._uses or (name != wanted and name in self._reserved):
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        self.layers.append(LayerSpec(name, kind, tuple(sources), Map(given_keys(keys), where)))
        return name
