"""What PyTorch keeps of one op for the backward pass, as its saved-tensor hooks see it on the CPU."""

from operator import add
from typing import Literal, NamedTuple

from msgspec import Struct

INDEX_BYTES = 8
KeptSources = Literal["none", "all", "factors"]  # `factors`: each, if another of them needs a gradient


class Storage(NamedTuple):
    """Memory, before the batch and the size of a value are given."""

    values: int = 0  # for each sample
    raw_bytes: int = 0  # for each sample, of what has a type of its own, as indices do
    fixed_values: int = 0  # for the whole batch
    fixed_bytes: int = 0

    def plus(self, other: "Storage") -> "Storage":
        return Storage(*map(add, self, other))

    def in_bytes(self, batch: int, value_bytes: int) -> int:
        return (batch * self.values + self.fixed_values) * value_bytes + batch * self.raw_bytes + self.fixed_bytes


class Kept(Struct, frozen=True):
    """Sources and the output are named, not counted, since another layer may keep them too."""

    sources: KeptSources = "none"
    output: bool = False
    own: Storage | None = None  # what no other layer can keep: a mask, indices, statistics, a padded copy

    def then(self, following: "Kept", values: int) -> "Kept":
        """With an op that reads the output, of so many `values`, and takes its place."""
        own = Storage(values if self.output or following.sources != "none" else 0)  # the map between them
        for more in filter(None, (self.own, following.own)):
            own = own.plus(more)
        return Kept(self.sources, following.output, own)


NOTHING, SOURCES, OUTPUT = Kept(), Kept("all"), Kept(output=True)
_KEEP_OUTPUT = ("relu", "sigmoid", "tanh", "softmax", "logsoftmax")
_KEEP_INPUT = (
    "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish", "hardswish", "hardsigmoid",
    "hardtanh", "softplus", "scale",
)  # fmt: skip
IN_PLACE = "in_place"  # a function that then keeps its output instead of its input, as `leaky_relu` and `elu` do


def kept_by_function(function: str | None, channels: int, positions: int) -> Kept | None:
    """For an activation, a norm or dropout, by the name of its layer type."""
    values = channels * positions
    if function in _KEEP_OUTPUT or function == IN_PLACE:
        return OUTPUT
    if function in _KEEP_INPUT:
        return SOURCES
    match function:
        case "identity":
            return NOTHING
        case "dropout":  # the mask is of floats
            return Kept(own=Storage(values))
        case "channel_dropout":
            return Kept(own=Storage(channels))
        case "softsign":  # its divisor
            return Kept("all", own=Storage(values))
        case "lrn":  # the squares, and their sum before and after the power
            return Kept("all", own=Storage(3 * values))
        case "batchnorm":  # the mean and the variance of the batch
            return Kept("all", own=Storage(fixed_values=2 * channels))
        case "instancenorm":
            return Kept("all", own=Storage(2 * channels))
        case "layernorm":
            return Kept("all", own=Storage(2 * positions))
        case "groupnorm":  # its statistics are too few to matter
            return SOURCES
    return None


def kept_by_pooling(function: str | None, values: int) -> Kept | None:
    """For a pooling with so many `values` in its output. An average keeps its input too, though only for the size."""
    if function in ("max", "min"):
        return Kept("all", own=Storage(raw_bytes=INDEX_BYTES * values))
    return SOURCES if function in ("avg", "sum") else None
