"""A finding, and the severity of each kind."""

from pathlib import PurePath
from typing import Literal

from msgspec import Struct

from rfreport.errors import Position
from rfreport.text import printable

Severity = Literal["error", "warning", "note", "ignored"]
SEVERITIES: dict[str, Severity] = {
    "does-not-fit": "error",
    "merge-size": "error",
    "framework-refuses": "error",
    "expectation": "error",
    "merge-shift": "warning",
    "unread-input": "warning",
    "gridding": "warning",
    "checkerboard": "warning",
    "padding-only": "warning",
    "keras-refuses": "warning",
    "unknown-layer": "warning",
    "unknown-reach": "warning",
    "extrapolated": "note",
    "resized-input": "note",
    "box-count": "note",
    "uneven-padding": "note",
    "beyond-input": "note",
    "stackable-kernel": "note",
    "port-shift": "note",
    "port-size": "note",
    "port-border": "note",
}


def place_prefix(where: Position | None) -> str:
    """Opens an expectation's message, for the CSV's sake. A terminal's line has the whole place, so it drops this."""
    return f"{printable(PurePath(where.file).name)}:{where.line}: " if where else ""


class Finding(Struct, frozen=True):
    code: str
    layer: str  # empty for the network as a whole
    message: str
    hint: str = ""
    where: Position | None = None  # by default, where the layer is declared
    also: tuple[str, ...] = ()  # further layers with the same cause
    ignored: str | None = None  # the reason that the config gives, possibly empty
    slight: bool = False  # so small a case of a warning that it is only a note

    @property
    def severity(self) -> Severity:
        if self.ignored is not None:
            return "ignored"
        return "note" if self.slight else SEVERITIES[self.code]

    @property
    def advice(self) -> str:
        """The hint; for an ignored finding, the reason, if the config gives one."""
        return self.ignored or self.hint
