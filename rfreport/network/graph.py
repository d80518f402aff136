"""A network: named layers, each after the layers that it reads."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rfreport.errors import Position
from rfreport.network.base import Op, Size
from rfreport.network.windows import Framework

INPUT = "input"
AXES = {1: "w", 2: "hw", 3: "dhw"}
AXIS_NAMES = {1: ("length",), 2: ("height", "width"), 3: ("depth", "height", "width")}
SAMPLE_LINES = {1: ("sample",), 2: ("row", "column"), 3: ("slice", "row", "column")}
DeclaredKeys = tuple[tuple[str, Any], ...]  # the keys that a layer spells out, sorted, with their checked values


class Layer(Struct, frozen=True):
    name: str
    type: str  # as in a config
    sources: tuple[str, ...]
    op: Op
    like: str | None = None  # a layer that lends its size, but no values
    keys: DeclaredKeys = ()
    where: Position | None = None
    shares: str | None = None  # the layer whose weights it reuses

    @property
    def is_input(self) -> bool:
        """A further input has `input` as its source only to take its size and its place on the grid from it."""
        return self.type == INPUT and self.name != INPUT

    @property
    def needs(self) -> tuple[str, ...]:
        return (*self.sources, self.like) if self.like else self.sources


class ModelCode(Struct, frozen=True):
    """The code that a network was read from, which may do otherwise at another size."""

    runs_at: Callable[[Size], bool | None]  # None if that cannot be told
    network_at: Callable[[Size], "Network"]
    usual_sizes: tuple[Size, ...]  # the model's own, and the configured ones
    size_read: str | None  # the first line that reads a length which follows the input's size, as `model.py:12`


class Network(Struct, frozen=True):
    dims: int
    channels: int | None
    layers: tuple[Layer, ...]
    outputs: dict[str, str]  # each output's name, and its layer
    framework: Framework | None = None
    single_size: str | None = None  # why these layers hold at one input size only, if they do
    stated_params: int | None = None  # the source's own total, where it knows more than the layers do
    fixed_size: tuple[int | None, ...] = ()  # the only input size that the model's file takes; None on an open axis
    code: ModelCode | None = None
    batch: int = 1  # for memory only
    value_bytes: int = 4
    norm_in_doubt: str | None = None  # a convolution into which a batch norm may have been folded
    kept_by_code: Mapping[str, tuple[int, ...]] | str | None = None  # as in the NetworkSpec
    unedited: "Callable[[], Network] | None" = None  # the network that `kept_by_code` is of, if it is not this one
    port_to: Framework | None = None  # the port that its owner cares for
    time_axis: int | None = None
    sample_rate: float | None = None

    def with_ops(self, ops: Mapping[str, Op]) -> "Network":
        """The same graph, with some layers' ops exchanged."""
        layers = tuple(replace(layer, op=ops[layer.name]) if layer.name in ops else layer for layer in self.layers)
        return replace(self, layers=layers)
