"""A finding, and what a check is given to look at."""

from functools import cache, cached_property, partial
from typing import Literal

from msgspec import Struct

from rfreport.errors import Position
from rfreport.geometry.effective import EffectiveField, effective_fields
from rfreport.geometry.ports import Port
from rfreport.geometry.size_rules import SizeRules
from rfreport.geometry.tiling import Streaming, Tiling, streamings, tilings
from rfreport.geometry.trace import Trace
from rfreport.network.conventions import CONVENTIONS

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
    "unknown-layer": "warning",
    "uneven-padding": "note",
    "beyond-input": "note",
    "stackable-kernel": "note",
    "port-shift": "note",
    "port-size": "note",
}


class Finding(Struct, frozen=True):
    code: str
    layer: str  # empty for the network as a whole
    message: str
    hint: str = ""
    where: Position | None = None  # by default, where the layer is declared
    also: tuple[str, ...] = ()  # further layers with the same cause
    ignored: str | None = None  # the reason that the config gives, possibly empty

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.code] if self.ignored is None else "ignored"

    @property
    def advice(self) -> str:
        """The hint; for an ignored finding, the reason, if the config gives one."""
        return self.ignored or self.hint


class Subject:
    """A network at one size, with the results that several checks and tables share."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.port = cache(partial(Port, trace))

    @cached_property
    def order(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.trace.nodes)}

    @cached_property
    def ports(self) -> dict[str, Port]:
        return {convention: self.port(convention) for convention in CONVENTIONS}

    @cached_property
    def size_rules(self) -> SizeRules:
        return SizeRules(self.trace)

    @cached_property
    def tilings(self) -> list[Tiling]:
        return tilings(self.trace)

    @cached_property
    def streamings(self) -> list[Streaming]:
        return streamings(self.trace)

    @cached_property
    def effective_fields(self) -> list[EffectiveField]:
        return effective_fields(self.trace)
