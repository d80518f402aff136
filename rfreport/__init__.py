"""Exact sizes, receptive fields and costs of convolutional networks."""

from rfreport.version import __version__

# Nothing else is imported until it is used: the command answers Ctrl-C from its first moment, and a build with
# nothing to do never loads numpy.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rfreport.api import WritableAnalysis as Analysis
    from rfreport.api import analyze
    from rfreport.errors import InputError

__all__ = ["Analysis", "InputError", "__version__", "analyze"]


def __getattr__(name: str) -> object:
    if name == "InputError":
        from rfreport.errors import InputError

        return InputError
    if name in __all__:
        from rfreport import api

        return api.analyze if name == "analyze" else api.WritableAnalysis
    raise AttributeError(f"module 'rfreport' has no attribute {name!r}")
