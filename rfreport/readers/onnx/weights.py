"""Which of a file's constants are learned. ONNX does not mark them, so it goes by their use, names and values."""

import re

import numpy as np

from rfreport.readers.onnx.values import Const

# PyTorch's older exporter writes the numbers in a model's code so, and optimisers keep the name.
_FROM_CODE = re.compile(r"(^|/)Constant(_\d+)?_output_0")
# A parameter's path, such as `stem.conv.bias` or Paddle's `conv2d_0.b_0`. A slash or a final number shows a node's.
_MODULE_PATH = re.compile(r"[^/]+\.(?!tmp_)[A-Za-z_][^/.]*")
_FOLDED_PREFIX = "onnx::"  # PyTorch's older exporter worked it out from parameters or buffers
_MASKING_SCORE = -50  # or less


def is_module_path(name: str) -> bool:
    return bool(_MODULE_PATH.fullmatch(name))


def learned_parts(value: Const) -> list[Const]:
    """The stored tensors that a constant was made from, and that seem to be learned."""
    return [part for name, part in value.stored.items() if _seems_learned(name, part)]


def _seems_learned(name: str, stored: Const) -> bool:
    if _FROM_CODE.search(name) or _is_mask(name, stored):
        return False
    if is_module_path(name):
        return True
    if _is_coordinates(stored):
        return False
    return name.startswith(_FOLDED_PREFIX) or (stored.count > 1 and not stored.uniform)


def _is_table(stored: Const) -> bool:
    return sum(length > 1 for length in stored.shape) > 1


def _is_mask(name: str, stored: Const) -> bool:
    """A table of 0 and 1 to multiply by, or of 0 and a very low score to add."""
    if stored.data is None:
        return _is_table(stored) and name.lower().endswith("mask")
    if not _is_table(stored) or stored.uniform:
        return False
    values = stored.data.astype(float)
    others = values[values != 0]
    return bool((others == 1).all() or (others <= _MASKING_SCORE).all())


def _is_coordinates(stored: Const) -> bool:
    """A table of whole or half numbers, as a detector's grid is."""
    if stored.data is None or stored.data.dtype.kind != "f" or not _is_table(stored) or stored.uniform:
        return False
    doubled = stored.data.astype(float) * 2
    return bool((doubled == np.rint(doubled)).all())


def sharing_name(weight: Const, user: str) -> str:
    """A name that all users of a weight have in common."""
    # Exporters store equal tensors once, such as the untrained scales of all norms: that is no sharing.
    merely_equal = weight.uniform or (weight.data is None and weight.count == max(weight.shape, default=1))
    return f"{weight.source}@{user}" if merely_equal else weight.source
