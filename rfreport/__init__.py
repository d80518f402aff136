"""Exact sizes, receptive fields and costs of convolutional networks."""

from typing import TYPE_CHECKING

from rfreport.errors import InputError

if TYPE_CHECKING:
    from rfreport.analysis import Analysis, analyze

__all__ = ["Analysis", "InputError", "analyze"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a build with nothing to do never imports numpy.
    if name in __all__:
        from rfreport import analysis

        return getattr(analysis, name)
    raise AttributeError(f"module 'rfreport' has no attribute {name!r}")
