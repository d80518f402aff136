"""A recorded op as its handler sees it, with the builder's tensors and constants for arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec import Struct, field

from rfreport.network.base import Size
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.masks import as_array, with_weights_of_one
from rfreport.readers.pytorch.padding import PaddingRule, PaddingRules
from rfreport.readers.pytorch.recording import AtenCall, Recorded
from rfreport.readers.pytorch.size_reads import SizeReads

# Arguments that change values, types or speed, but no size, field or cost, in every op that has them.
_HARMLESS = frozenset({
    "dtype", "out_dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "half_to_float",
    "eps", "momentum", "running_mean", "running_var", "correction", "unbiased", "ord", "p", "alpha", "beta", "scale",
    "count_include_pad", "divisor_override", "value", "implicit", "dropout_p", "stable", "descending", "largest",
    "sorted", "cudnn_enabled", "cudnn_enable", "benchmark", "deterministic", "allow_tf32",
    "padding_idx", "scale_grad_by_freq", "sparse", "sparse_grad",
})  # fmt: skip


class BoundCall(Struct):
    """It notes which arguments its handler looks at, so that none is passed over unseen."""

    _call: AtenCall
    _tensors: dict[Recorded, Tensor]
    size_reads: SizeReads
    _paddings: PaddingRules
    _seen: set[str] = field(default_factory=set)

    @property
    def op(self) -> str:
        return self._call.op

    @property
    def indexes_by_mask(self) -> bool:
        return self._call.by_mask

    def __contains__(self, name: str) -> bool:
        return name in self._call.arguments

    def __getitem__(self, name: str) -> Any:
        """None for an argument that this form of the op does not have."""
        self._seen.add(name)
        argument = self._call.arguments.get(name)
        if type(argument) is Recorded:
            return self._tensors[argument] if argument.varies else _constant(argument)
        if type(argument) is list:
            if argument and type(argument[0]) is int:  # most lists are sizes
                return argument[:]
            return [self._operand(item) if isinstance(item, Recorded) else item for item in argument]
        return argument

    @property
    def x(self) -> Tensor:
        """The first argument, of an op whose others are settings or weights."""
        first = self[next(iter(self._call.arguments))]
        if type(first) is not Tensor:
            raise NotUnderstoodError("its weights or settings are computed from the input")
        return first

    def constant(self, name: str) -> Any:
        """A Constant, or None."""
        if isinstance(argument := self[name], Tensor):
            raise NotUnderstoodError("its weights or settings are computed from the input")
        return argument

    def each(self, name: str, count: int) -> list[int]:
        """A setting for each of `count` dimensions, where one may stand for all; empty if it is not given."""
        given = self[name]
        values = [given] if isinstance(given, int) else list(given or ())
        return values * count if len(values) == 1 else values

    def operands(self) -> list[Operand]:
        """All tensors and constants, of an op whose other arguments are numbers in a formula."""
        self._seen.update(self._call.arguments)
        return [self._operand(value) for value in self._call.reads]

    def covered(self, *names: str) -> None:
        """Say that the shape of the result tells all that these arguments do."""
        self._seen.update(names)

    @property
    def shape(self) -> Size:
        """Of its first output."""
        if not self._call.outputs:
            raise NotUnderstoodError("it fails")
        return self._call.outputs[0].shape

    def padding_rule(self) -> PaddingRule:
        return self._paddings.of(self._call) if self.size_reads.in_this_module else "written"

    def refuse_unseen(self) -> None:
        if self._seen.issuperset(self._call.arguments):
            return
        for name, argument in self._call.arguments.items():
            if name in self._seen or argument is None:
                continue
            if name not in _HARMLESS or (isinstance(argument, Recorded) and argument.varies):
                raise NotUnderstoodError(f"its argument `{name}` is not understood")

    def _operand(self, value: Recorded) -> Operand:
        return self._tensors[value] if value.varies else _constant(value)


Handler = Callable[[Builder, BoundCall], Tensor | Sequence[Tensor]]


def _constant(value: Recorded) -> Constant:
    if value.data is None:
        return Constant(value.shape, value.weights, load_mask=partial(with_weights_of_one, value))
    return Constant(value.shape, load=lambda: as_array(value.data))
