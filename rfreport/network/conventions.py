"""A windowed layer as another convention would run it."""

from functools import lru_cache, partial
from typing import TypeGuard

from msgspec.structs import replace

from rfreport.network.base import Convention, Op
from rfreport.network.graph import Network
from rfreport.network.ops import Unknown
from rfreport.network.windows import Window


def is_portable(op: Op) -> TypeGuard[Window]:
    return op.window is not None and op.window.portable


def _floor(op: Window) -> Window:
    padding = op.padding
    if padding == "same":
        # A transposed window crops half of what its neighbours overlap.
        spans = [op.extent(axis) - (stride - 1) * (op.kind == "deconv") for axis, stride in enumerate(op.stride)]
        padding = tuple((max(span, 0) // 2,) * 2 for span in spans)
    return replace(op, padding=padding, framework=None, ceil=None)


def _caffe(op: Window) -> Window:
    return replace(_floor(op), framework="caffe", border="zeros")


def _tf_same(op: Window) -> Window:
    return replace(op, padding="same", framework="tensorflow", ceil=None, output_pad=None, border="zeros")


def _tf_valid(op: Window) -> Window:
    return replace(_tf_same(op), padding=((0, 0),) * len(op.kernel))


def _tf_port(op: Window) -> Window:
    return replace(_tf_same(op) if op.padded else _tf_valid(op), in_keras=True)


USUAL_PORT = "tf_port"
CONVENTIONS: dict[str, Convention] = {
    "floor": _floor,
    "caffe": _caffe,
    "tf_same": _tf_same,
    "tf_valid": _tf_valid,
    USUAL_PORT: _tf_port,
}


@lru_cache(maxsize=4096)
def under(op: Window, convention: str) -> Window:
    return CONVENTIONS[convention](op)


@lru_cache(maxsize=4096)
def _ported_op(op: Op, convention: str) -> Op | None:
    """None if it stays as it is."""
    new = op.ported(partial(under, convention=convention)) or Unknown("its op does not say how it is ported")
    return None if new == op else new


def ported(network: Network, convention: str) -> Network:
    changed = {layer.name: op for layer in network.layers if (op := _ported_op(layer.op, convention))}
    return network.with_ops(changed) if changed else network
