"""One entry of `layers`, with its parameters filled in: all that can be said of it without knowing where it is used."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from rfreport import limits
from rfreport.config.arithmetic import Params, calculate, mentioned, substitute
from rfreport.config.foreign import in_our_terms
from rfreport.config.layers import REFERENCES, SCHEMAS, layer_type
from rfreport.config.source import TEXT_PER_VALUE, Map
from rfreport.config.validate import canonical, flag, keys_of, shown
from rfreport.errors import InputError, Position
from rfreport.text import printable

STRUCTURE = dict.fromkeys(("name", "type", "from", "when", "block"))
_NAMING = ("name", "type", "block", "from", *REFERENCES)
_COUNTS = ("channels", "in_channels", "groups", "repeat")  # `3*3` could be a 3x3 kernel, but 3*3 channels are 9
_ARITHMETIC = re.compile(r"[\d\s.(]+[-+*/%][-+*/%\d\s.()]+")
_LONGEST_NAME = 1000
_MOST_REMEMBERED = 256


class FilledLine(Struct, frozen=True):
    """Many layers may share one, so its mappings must not be changed."""

    entry: Map  # all its keys
    values: int  # how many it holds, for the limit on them
    kind: str  # the layer's type, or the block's name
    dims: int | None
    name: str | None
    sources: list[str] | None  # as written in `from`
    is_included: bool  # by `when`
    keys: Map | None  # a layer's own, in our terms; None for a block, or if it is left out


class WrittenLine:
    """The repeats of a block and the variants of a sweep mostly give a line the same values, which are read once."""

    def __init__(self, entry: Any, where: Position | None, in_block: bool) -> None:
        self._entry = _as_layer(entry, where)
        self._in_block = in_block
        self._parameters = set(mentioned(self._entry))
        self._remembered: dict[tuple[str, ...], FilledLine] = {}

    def filled(self, params: Params, prefix: str) -> FilledLine:
        """`prefix` opens the layer's name in an error."""
        values: tuple[Any, ...] = tuple(map(params.get, self._parameters))
        if set(map(type, values)) - {str}:  # a list or a mapping is no key
            return self._read(params, prefix)
        if values not in self._remembered:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[values] = self._read(params, prefix)
        return self._remembered[values]

    def _read(self, params: Params, prefix: str) -> FilledLine:
        entry = self._with_values(params)
        values = count_values(entry.values(), entry.at)
        subject = f"layer `{prefix}{shown(entry['name'])}`: " if entry.get("name") else ""
        kind, dims = _kind_of(entry, subject)
        name = sources = keys = None
        if entry.get("name") is not None:
            name = names_in([entry["name"]], entry.where("name"), "`name`")[0]
        if entry.get("from") is not None:
            sources = names_in(entry["from"], entry.where("from"), f"{subject}`from`")
        is_included = "when" not in entry or flag(entry["when"], entry.where("when"), f"{subject}`when`")
        if is_included and "block" not in entry:
            keys = in_our_terms(entry.without(*STRUCTURE), kind, entry["type"], subject)
        return FilledLine(entry, values, kind, dims, name, sources, is_included, keys)

    def _with_values(self, params: Params) -> Map:
        entry = self._entry
        values = Map(entry, entry.at, entry.places)
        for key, value in entry.items():
            if not isinstance(value, str) or "$" in value:
                value = values[key] = filled_in(entry, key, params, self._in_block)
            if key in _COUNTS and isinstance(value, str) and _ARITHMETIC.fullmatch(value):
                values[key] = calculate(value, {}, entry.where(key))
        return values


def filled_in(entry: Map, key: str, params: Params, in_block: bool = False) -> Any:
    """The value of a layer's key, with its parameters. Outside blocks, a name may have a `$` of its own."""
    value, is_name = entry[key], key in _NAMING
    if is_name and not in_block and not all(name in params for name in mentioned(value)):
        return value
    return substitute(value, params, entry.where(key), is_name)


def names_in(value: Any, where: Position | Path | None, what: str) -> list[str]:
    names = value if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{what} cannot be `{shown(value)}`: give a layer's name", where)
    if any(len(name) > _LONGEST_NAME for name in names):
        raise InputError(f"{what} is longer than {_LONGEST_NAME:,} characters; shorten it", where)
    return [printable(name.strip()) for name in names]


def count_values(values: Iterable[Any], where: Position | None) -> int:
    """With those in lists and mappings. A parameter can double at each level of blocks without adding a layer."""
    count, pending = 0, list(values)
    while pending:
        value = pending.pop()
        count += 1
        if isinstance(value, str):
            count += len(value) // TEXT_PER_VALUE
        elif isinstance(value, list | dict):
            pending += value.values() if isinstance(value, dict) else value
        if count > limits.YAML_VALUES:
            raise too_many_values(where)
    return count


def too_many_values(where: Position | None) -> InputError:
    return InputError(f"the layers expand to over {limits.YAML_VALUES:,} values; check each `repeat`", where)


def _as_layer(entry: Any, where: Position | None) -> Map:
    if isinstance(entry, Map):
        return canonical(entry, STRUCTURE, strict=False)
    if isinstance(entry, list | tuple) and len(entry) == 3:
        return Map(zip(("type", "kernel", "stride", "pad"), ("window", *entry)), where)
    if isinstance(entry, str) and not entry.isdigit():
        return Map({"type": entry}, where)
    example = "`{type: conv, kernel: 3}` or `[kernel, stride, pad]`"
    raise InputError(f"`{shown(entry)}` is not a layer; write one as {example}", where)


def _kind_of(entry: Map, subject: str) -> tuple[str, int | None]:
    if "block" in entry:
        return names_in(entry["block"], entry.where("block"), "`block`")[0], None
    if entry.get("type") is None and get_close_matches("type", list(entry)):
        canonical(entry, STRUCTURE | keys_of(SCHEMAS["conv"]), subject)  # a misspelt `type` says more
    return layer_type(entry.get("type"), entry.where("type"), subject)
