"""Names of Python code, such as `model.py:Net`, and the user's consent to run it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from rfreport.errors import Position, UnavailableError

ZOOS = ("torchvision:", "timm:")
_TRUST_VARIABLE = "RFREPORT_TRUST_CODE"
_trusted = ContextVar("trusted", default=False)


class CodeReference(NamedTuple):
    """A module's class, or a function that returns a module. Making one imports nothing."""

    target: str  # a path that ends in `.py`, or a module's dotted name
    name: str
    folder: Path = Path()  # where `target` is looked for: beside the config that names it
    where: Position | None = None
    is_typed: bool = False  # the user gave it as the model, which is consent enough

    @property
    def file(self) -> Path | None:
        return self.folder / self.target if self.target.endswith(".py") else None

    def __str__(self) -> str:
        return f"{self.target}:{self.name}"


class NamedModel(str):
    """A zoo's name or a code reference as it was typed, with the options that go with it."""

    args: dict[str, Any]
    size: str | None  # from `build --size`, since such a model has no config
    folder: Path  # where it was typed; for the old side of a diff, that folder's copy

    def __new__(
        cls, text: str, args: Mapping[str, Any] = {}, folder: Path = Path(), size: str | None = None
    ) -> "NamedModel":
        named = super().__new__(cls, text)
        named.args, named.folder, named.size = dict(args), folder, size
        return named


def arguments_of(source: object) -> dict[str, Any]:
    return source.args if isinstance(source, NamedModel) else {}


def size_of(source: object) -> str | None:
    return source.size if isinstance(source, NamedModel) else None


def code_reference(text: str) -> CodeReference | None:
    """What `FILE.py:NAME` or `package.module:NAME` names; None for any other text."""
    target, _, name = text.rpartition(":")
    # A file may have such a name too, and a shell's `configs/*` would then pass for consent.
    if text.startswith(ZOOS) or os.path.lexists(text):
        return None
    if _is_dotted(name) and (target.endswith(".py") or _is_dotted(target)):
        return CodeReference(target, name)
    return None


def names_python_model(text: str) -> bool:
    return text.startswith(ZOOS) or code_reference(text) is not None


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


@contextmanager
def trusting_code(consent: bool) -> Iterator[None]:
    """Within this, configs may run the code that they name if `consent` is True."""
    token = _trusted.set(consent is True)
    try:
        yield
    finally:
        _trusted.reset(token)


def is_code_trusted() -> bool:
    return _trusted.get() or os.environ.get(_TRUST_VARIABLE, "").strip().lower() in ("1", "true", "yes")


def require_consent(reference: CodeReference) -> None:
    if not (reference.is_typed or is_code_trusted()):
        remedy = f"add `--trust-code`, set `{_TRUST_VARIABLE}=1`, or in Python pass `trust_code=True`"
        message = f"`{reference}` is Python code, which runs only when asked; if you trust it, {remedy}"
        raise UnavailableError(message, reference.where)
