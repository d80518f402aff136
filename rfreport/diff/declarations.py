"""What each layer declares, in a form in which two spellings of one thing are equal."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple, get_args

import pandas as pd

from rfreport.config.defaults import defaults
from rfreport.config.layers import REFERENCES
from rfreport.config.top_level import Framework
from rfreport.diff.moves import Value
from rfreport.network.graph import INPUT, DeclaredKeys
from rfreport.tables.layers import COLUMNS
from rfreport.tables.options import value_text

CAUSES = [column.figure for column in COLUMNS if column.role == "cause"]
ANY_FRAMEWORK: tuple[str | None, ...] = (None, *get_args(Framework))
_KEYS_WITH_COLUMNS = [figure for figure in CAUSES if figure not in ("sources", "options")]


class Declaration(NamedTuple):
    keys: DeclaredKeys  # the type, the window, and the options that are not defaults; none names another layer
    sources: tuple[str, ...]
    references: tuple[tuple[str, str], ...]  # the keys that do name another layer
    written: Mapping[str, Value]  # `keys`, and the defaults that it spells out
    defaults: Mapping[str, set[Value]]  # several for a key whose default depends on a framework that is not known

    @property
    def type(self) -> str | None:
        return self.written.get("type")


Declarations = dict[str, Declaration]  # by name, in network order


def declarations(table: pd.DataFrame, figures: Collection[str], frameworks: tuple[str | None, ...]) -> Declarations:
    """From the given figures only. Without `sources`, each layer is taken to read the one before."""

    def cells(figure: str) -> list[Value]:
        return table[figure].tolist() if figure in figures else [None] * len(table)

    found, previous = {}, INPUT
    in_columns = zip(*map(cells, _KEYS_WITH_COLUMNS))
    for name, sources, options, keys in zip(table.index, cells("sources"), cells("options"), in_columns):
        found[name] = _declaration(keys, options or (), frameworks)._replace(sources=sources or (previous,))
        previous = name
    return found


@lru_cache(maxsize=4096)
def _declaration(
    in_columns: tuple[Value, ...], options: DeclaredKeys, frameworks: tuple[str | None, ...]
) -> Declaration:
    written: dict[str, Value] = {}
    for key, cell in zip(_KEYS_WITH_COLUMNS, in_columns):
        if cell is not None:
            written[key] = cell[0] if isinstance(cell, tuple) and len(set(cell)) == 1 else cell
    usual: dict[str, set[Value]] = {}
    for framework in frameworks if "type" in written else ():
        for key, value in defaults(written["type"], dict(options), framework).items():
            if key not in written:  # a window's columns have their defaults filled in
                usual.setdefault(key, set()).add(_comparable(value))
    written |= {key: _comparable(value) for key, value in options if key not in REFERENCES}
    keys = tuple((key, value) for key, value in written.items() if usual.get(key) != {value})
    references = tuple((key, value) for key, value in options if key in REFERENCES)
    return Declaration(keys, (), references, written, usual)


def _comparable(value: Value) -> Value:
    """A whole number, or else the shortest spelling."""
    if getattr(value, "rule", None) == "valid":
        return 0
    plain = value.plain() if hasattr(value, "plain") else value
    return plain if type(plain) is int else value_text(value)
