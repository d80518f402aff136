"""A windowed layer as another convention would run it."""

from functools import lru_cache, partial
from typing import NamedTuple, TypeGuard

from msgspec.structs import replace

from rfreport.network.base import Convention, Op
from rfreport.network.graph import Network
from rfreport.network.ops import Unknown
from rfreport.network.windows import Framework, Pairs, Window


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


def _torch_port(op: Window) -> Window:
    """A Caffe pooling gets `ceil_mode`. Unequal padding that is spelled out stays, as an `F.pad`."""
    ceil = op.kind == "pool" and (op.framework == "caffe" if op.ceil is None else op.ceil)
    new = replace(op, framework="pytorch", ceil=ceil or None)
    if op.kind == "deconv" and (op.padding == "same" or (op.framework == "tensorflow" and not op.padded)):
        # The output keeps its size, which takes `output_padding`.
        overlaps = [op.extent(axis) - stride for axis, stride in enumerate(op.stride)]
        padding = _as_numbers(op)
        extra = tuple(max(sum(pair) - overlap, 0) for pair, overlap in zip(padding, overlaps))
        return replace(new, padding=padding, output_pad=op.output_pad or extra)
    if op.padding != "same" or (op.kind == "conv" and max(op.stride) == 1):
        return new
    return replace(new, padding=_as_numbers(op))


def _caffe_port(op: Window) -> Window:
    """Caffe has no layer that pads, so unequal sides get the larger amount."""
    padding = tuple((max(pair), max(pair)) for pair in _as_numbers(op))
    if op.kind == "pool" and op.padding == "same":  # it rounds up, which pads at the end
        padding = op.half_overlap
    return replace(op, padding=padding, framework="caffe", ceil=None, output_pad=None, border="zeros")


def _as_numbers(op: Window) -> Pairs:
    """What people write in place of SAME."""
    if op.padding != "same":
        return op.padding
    if op.kind == "deconv":
        return tuple((max(op.extent(axis) - stride + 1, 0) // 2,) * 2 for axis, stride in enumerate(op.stride))
    return op.half_padding


class PortTarget(NamedTuple):
    title: str
    convention: str  # the usual port to it
    rule: str


USUAL_PORT = "tf_port"
TARGETS: dict[Framework, PortTarget] = {
    "tensorflow": PortTarget("TensorFlow", USUAL_PORT, "SAME where padded, else VALID"),
    "pytorch": PortTarget("PyTorch", "torch_port", "half the kernel as padding in place of SAME"),
    "caffe": PortTarget("Caffe", "caffe_port", "equal padding on both sides, and pooling that rounds up"),
}
_FROM_TENSORFLOW = ("torch_port", "caffe_port")
CONVENTIONS: dict[str, Convention] = {
    "floor": _floor,
    "caffe": _caffe,
    "tf_same": _tf_same,
    "tf_valid": _tf_valid,
    USUAL_PORT: _tf_port,
    "torch_port": _torch_port,
    "caffe_port": _caffe_port,
}


def default_target(framework: Framework | None) -> Framework:
    return "pytorch" if framework == "tensorflow" else "tensorflow"


def conventions_of(network: Network) -> list[str]:
    """Those that its tables list. Without SAME, `floor` and `caffe` say nearly all that the last two would."""
    return [name for name in CONVENTIONS if network.framework == "tensorflow" or name not in _FROM_TENSORFLOW]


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
