"""Packages that only some models need."""

from importlib import import_module
from typing import Any

from rfreport.errors import UnavailableError


def imported(package: str) -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise UnavailableError(f"this model needs `{error.name or package}`; run `pip install {package}`") from None
    except (ImportError, OSError, RuntimeError) as error:  # as when torchvision was built for another torch
        said = str(error).strip().partition("\n")[0]
        raise UnavailableError(f"`{package}` cannot be imported ({said}); install it again") from None
