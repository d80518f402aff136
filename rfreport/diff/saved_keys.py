"""The cells of a saved layers.csv that hold names and keys, parsed once, by the schema that checks a config."""

import shlex
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from msgspec import Struct, defstruct
from msgspec.structs import asdict, fields

from rfreport.config.layers import REFERENCES, SCHEMAS, layer_type
from rfreport.config.source import Map
from rfreport.config.validate import checked
from rfreport.errors import InputError, Position
from rfreport.network.graph import INPUT, DeclaredKeys


def with_parsed_keys(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """`table` is indexed by line number. Its `type`, `sources` and `options` become what a config would give."""
    names = [name for name in ("type", "sources", "options") if name in table]
    parsed: list[dict[str, Any]] = []
    for line, *cells in zip(table.index, *(table[name].tolist() for name in names)):
        row = dict(zip(names, cells))
        try:
            kind = _type(row["type"]) if row.get("type") else None
            sources = tuple(_words(row.get("sources"), "sources")) or (INPUT,)
            parsed.append({"type": kind, "sources": sources, "options": _options(kind, row.get("options"))})
        except InputError as error:
            raise InputError(error.message, Position(str(path), line)) from None
    typed = pd.DataFrame(parsed, index=table.index, dtype=object)
    return table.assign(**{name: typed[name] for name in names})


@cache
def _type(cell: str) -> str:
    """A type that only an import gives is refused in a config, but not here."""
    if cell.lower() in SCHEMAS:
        return cell.lower()
    return layer_type(cell, None, "column `type`: ")[0]


def _words(cell: str | None, column: str) -> list[str]:
    text = cell or ""
    try:
        return shlex.split(text) if '"' in text else text.split()  # shlex reads a character at a time
    except ValueError:
        raise InputError(f"column `{column}`: a quote is not closed") from None


@cache
def _options(kind: str | None, cell: str | None) -> DeclaredKeys:
    """Without the layer's type there is no schema, so the values stay text, or whole numbers."""
    written = dict(word.partition("=")[::2] for word in _words(cell, "options"))
    if kind is None:
        return tuple((key, _untyped(key, value)) for key, value in sorted(written.items()))
    keys = asdict(checked(Map(written), _optional_keys(kind), "column `options`: "))
    return tuple((key, value) for key, value in sorted(keys.items()) if value is not None)


def _untyped(key: str, value: str) -> str | int:
    is_whole = value.isascii() and value.isdigit() and len(value) < 20
    return int(value) if is_whole and key not in REFERENCES else value


@cache
def _optional_keys(kind: str) -> type[Struct]:
    """A type's schema with no key required, since a window's keys are in columns of their own."""
    return defstruct(f"{kind}_options", [(field.name, field.type, None) for field in fields(SCHEMAS[kind])])
