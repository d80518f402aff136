"""A config's own `params`, and the values that `sweep` gives them."""

import re
from itertools import product
from math import prod
from typing import Any, NamedTuple

from rfreport import limits
from rfreport.config.arithmetic import Params, mentioned, substitute
from rfreport.config.source import Map, entries
from rfreport.config.validate import as_map, shown
from rfreport.errors import InputError, Position
from rfreport.text import suggestion

_NAME = re.compile(r"\w{1,60}", re.ASCII)
_LARGEST_VALUE = 10_000  # in entries of lists and mappings
_FORMS = "write `{kernel: [3, 5], depth: [1, 2]}` for every combination, or a list such as `[{kernel: 3}, {kernel: 5}]`"


class Sweep(NamedTuple):
    names: Map  # the swept parameters as keys, in the order of their columns
    grid: bool  # every combination of the lists in `written`; else `written` lists the variants
    written: Any
    where: Position | None

    def variants(self) -> list[Map]:
        """What each variant sets. In a grid, the last parameter changes fastest."""
        if not self.grid:
            return list(self.written)
        names = self.names
        return [Map(zip(names, values), names.at, names.places) for values in product(*self.written.values())]


def parse_params(given: Any, where: Position | None) -> Map:
    params = as_map(given, where, "`params`", "{width: 64}")
    for name in params:
        if name == "index":
            raise InputError("`$index` is the number of a block's repeat; rename this parameter", params.where(name))
        if not _NAME.fullmatch(name):
            remedy = "write `name: value`, with a name of letters, digits and `_`, and a list in square brackets"
            raise InputError(f"`params`: `{shown(name)}` cannot be a parameter's name; {remedy}", params.where(name))
    return params


def parse_sweep(given: Any, params: Map, where: Position | None) -> Sweep | None:
    if given is None:
        return None
    if not isinstance(given, Map | list) or not given:
        raise InputError(f"`sweep` cannot be `{shown(given)}`: {_FORMS}", where)
    names = Map(at=where)
    for entry, place in entries(given, where):
        for name in as_map(entry, place, "an entry of `sweep`", "{kernel: 3}"):
            if name not in params:
                advice = suggestion(name, params, "declare it in `params`, with the value that the report shows")
                raise InputError(f"`sweep`: there is no parameter `{name}`: {advice}", entry.where(name))
            names[name] = None
            names.places.setdefault(name, entry.where(name))
        if entry is None:
            raise InputError("an entry of `sweep` is empty; write `{}` for the values of `params`", place)
    if not names:
        raise InputError(f"`sweep` sets no parameter: {_FORMS}", where)
    if len(names) > limits.SWEPT_PARAMS:
        raise InputError(f"`sweep` sets more than {limits.SWEPT_PARAMS} parameters; sweep fewer", where)
    count = _combinations(given) if isinstance(given, Map) else len(given)
    if count > limits.VARIANTS:
        cause = f"`sweep` has {count:,} variants, and the limit is {limits.VARIANTS:,}"
        raise InputError(f"{cause}; list fewer values, or split it into several configs", where)
    return Sweep(names, isinstance(given, Map), given, where)


def _combinations(grid: Map) -> int:
    for name, values in grid.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"`sweep`: `{name}` needs a list of values, such as `[1, 2, 4]`", grid.where(name))
    return prod(map(len, grid.values()))


def refuse_idle_params(sweep: Sweep, params: Map, network: list[Any]) -> None:
    """Variants that differ only in a parameter that nothing reads would say that the setting makes no difference.

    `network` holds every part of the config in which `$name` is filled in. A parameter that only labels the
    variants of a list is allowed.
    """
    used, pending = set(), mentioned(network)
    while pending:
        if (name := pending.pop()) not in used:
            used.add(name)
            pending += mentioned(params.get(name))
    idle = [name for name in sweep.names if name not in used]
    if not idle:
        return
    first_seen: dict[str, Map] = {}
    for variant in sweep.variants():
        settings = params.updated(variant)
        twin = first_seen.setdefault(repr([settings[name] for name in sweep.names if name in used]), settings)
        for name in idle:
            if settings[name] != twin[name]:
                remedy = f"write `${name}` where its value belongs, in `layers`, `blocks`, `override` or `args`"
                raise InputError(f"`sweep` changes `{name}`, which nothing uses; {remedy}", sweep.names.where(name))


def resolved(params: Map) -> Params:
    """The values, where some are worked out from others, as in `pad: $kernel // 2`. Their order does not matter."""
    done: dict[str, Any] = {}

    def resolve(name: str, waiting: tuple[str, ...]) -> None:
        where, needed = params.where(name), mentioned(params[name])
        if name in waiting:
            raise InputError(f"`${name}` is worked out from itself; give it a value", where)
        if len(waiting) > limits.NESTING:
            raise InputError(f"parameters refer to each other more than {limits.NESTING} deep; use fewer", where)
        for other in needed:
            if other in params and other not in done:
                resolve(other, (*waiting, name))
        done[name] = substitute(params[name], {**params, **done}, where) if needed else params[name]
        if needed:
            _refuse_large(name, done[name], where)

    for name in params:
        if name not in done:
            resolve(name, ())
    return done


def _refuse_large(name: str, value: Any, where: Position | None) -> None:
    """Each parameter can double the one before."""
    pending = [value]
    for _ in range(_LARGEST_VALUE):
        if not pending:
            return
        if isinstance(item := pending.pop(), list | dict):
            pending += item.values() if isinstance(item, dict) else item
    raise InputError(f"`${name}` expands to over {_LARGEST_VALUE:,} values; shorten it", where)
