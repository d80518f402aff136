"""The `options` column: a layer's keys that have no column of their own, as text."""

from functools import lru_cache
from typing import Any

from rfreport.network.graph import DeclaredKeys, Layer
from rfreport.text import printable, quoted

_WINDOW_COLUMNS = ("kernel", "stride", "dilation")
_FOR_FINDINGS = ("reason", "broadcast")


def options(layer: Layer) -> DeclaredKeys:
    return _options(layer.keys, layer.op.window is not None)


@lru_cache(maxsize=4096)
def _options(keys: DeclaredKeys, has_window: bool) -> DeclaredKeys:
    left_out = (*_FOR_FINDINGS, *_WINDOW_COLUMNS) if has_window else _FOR_FINDINGS
    return tuple((key, value) for key, value in keys if key not in left_out)


@lru_cache(maxsize=4096)
def options_text(keys: DeclaredKeys) -> str:
    """`bias=false pad=1`."""
    return " ".join(f"{key}={quoted(value_text(value))}" for key, value in keys)


def value_text(value: Any) -> str:
    """A key's value as a config may write it."""
    return str(value).lower() if isinstance(value, bool) else printable(str(value))
