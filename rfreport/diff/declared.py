"""What each layer declares, read back from its row."""

import re
import shlex
from functools import lru_cache
from typing import NamedTuple

from rfreport.config.layers import LINEAR, REFERENCES
from rfreport.diff.moves import Value
from rfreport.diff.snapshot import Sheet
from rfreport.network.graph import INPUT

WINDOW = ("kernel", "stride", "dilation")
COLUMNS = ("type", "sources", *WINDOW, "options")
_DEFAULTS = {"pad=0", "pad=valid", "groups=1", "output_pad=0", "pad_mode=zeros", "norm=none", "activation=none"}
_WHOLE = re.compile("[0-9]{1,20}")


class Declared(NamedTuple):
    keys: tuple[tuple[str, Value], ...]  # all that names no other layer, the type first
    sources: tuple[str, ...]
    references: tuple[tuple[str, str], ...]

    @property
    def type(self) -> str | None:
        return dict(self.keys).get("type")


Graph = dict[str, Declared]  # in network order


def words(cell: str | None) -> tuple[str, ...]:
    text = cell or ""
    # shlex reads a character at a time, and few names need it.
    return tuple(shlex.split(text) if '"' in text else text.split())


def declared(sheet: Sheet, columns: list[str]) -> Graph:
    """From the given columns only. Without `sources`, each layer is taken to read the one before."""
    blank = [None] * len(sheet.names)
    kinds, sources, *windows, options = (sheet[name].values() if name in columns else blank for name in COLUMNS)
    graph, previous = {}, INPUT
    for name, kind, read, window, option in zip(sheet.names, kinds, sources, zip(*windows), options):
        keys, references = _keys(kind, window, option)
        graph[name], previous = Declared(keys, words(read) or (previous,), references), name
    return graph


@lru_cache(maxsize=4096)
def _keys(
    kind: str | None, window: tuple[Value, ...], options: str | None
) -> tuple[tuple[tuple[str, Value], ...], tuple[tuple[str, str], ...]]:
    keys: dict[str, Value] = {"type": kind}
    for name, axes in zip(WINDOW, window):
        keys[name] = axes[0] if axes and len(set(axes)) == 1 else axes
    # Spelling out a default is no edit.
    for key, _, value in (word.partition("=") for word in words(options) if word not in _DEFAULTS):
        keys[key] = int(value) if _WHOLE.fullmatch(value) and key not in REFERENCES else value
    if kind in LINEAR and keys.get("bias") == ("false" if "norm" in keys else "true"):
        del keys["bias"]
    references = tuple((key, keys.pop(key)) for key in REFERENCES if key in keys)
    return tuple((key, value) for key, value in keys.items() if value is not None), references
