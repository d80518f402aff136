"""The errors that users are shown."""

from pathlib import Path
from typing import NamedTuple

from rfreport.text import printable


class Position(NamedTuple):
    """A place in a user's file; line and column count from 1, and are 0 where they are not known."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)

    def from_here(self) -> "Position":
        """With its file named from the current folder, where it lies inside that."""
        file = Path(self.file)
        return self._replace(file=str(file.relative_to(Path.cwd()))) if file.is_relative_to(Path.cwd()) else self

    def without_folder(self) -> "Position":
        return self._replace(file=Path(self.file).name)


class InputError(ValueError):
    """Input that cannot be read. The message gives the place, the cause and the remedy."""

    def __init__(self, message: str, where: Position | Path | None = None) -> None:
        self.message = printable(message)
        self.where = Position(str(where)) if isinstance(where, Path) else where
        super().__init__(self.message, self.where)

    def without_folder(self) -> str:
        """The same text on every machine."""
        return str(InputError(self.message, self.where and self.where.without_folder()))

    def __str__(self) -> str:
        return f"{printable(str(self.where))}: {self.message}" if self.where else self.message


class UnavailableError(InputError):
    """Something that the work needs is not to be had here: a package, a file, consent to run code.

    The network may be fine, so `build` keeps its report, where a plain `InputError` shows the report to be wrong.
    To add context to an error and keep its kind, raise `type(error)(message, where)`.
    """
