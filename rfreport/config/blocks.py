"""The `layers` of a config, with blocks expanded and every reference resolved to a full name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from rfreport import limits
from rfreport.config.arithmetic import Params, calculate, mentioned, substitute
from rfreport.config.foreign import in_our_terms
from rfreport.config.layers import REFERENCES, SCHEMAS, Count, LayerSpec, Natural, layer_type
from rfreport.config.source import TEXT_PER_VALUE, Map, entries
from rfreport.config.spec import INPUT, NetworkSpec
from rfreport.config.validate import as_map, canonical, checked, flag, keys_of, shown
from rfreport.errors import InputError, Position
from rfreport.text import printable, suggestion

STRUCTURE = dict.fromkeys(("name", "type", "from", "when", "block"))
_NAMING = ("name", "type", "block", "from", *REFERENCES)
_COUNTS = ("channels", "in_channels", "groups", "repeat")  # `3*3` could be a 3x3 kernel, but 3*3 channels are 9
_ARITHMETIC = re.compile(r"[\d\s.(]+[-+*/%][-+*/%\d\s.()]+")
_LONGEST_NAME = 1000


class Block(Struct, frozen=True):
    """A reusable list of layers, with parameters and their defaults."""

    layers: Any
    params: Any = None


class BlockUse(Struct, frozen=True):
    repeat: Count | None = None
    start: Natural | None = None  # the number in the first repeat's name
    values: Any = field(name="with", default=None)
    first: Any = None
    each: Any = None


class _Scope(NamedTuple):
    prefix: str
    input: "_Reference"
    params: Params  # the config's, and over them the block's
    blocks: tuple[str, ...]  # those being expanded
    outer: "_Scope | None"


class _Reference(NamedTuple):
    """A name as written in a scope; a full name where there is no scope."""

    name: str
    scope: _Scope | None = None
    where: Position | None = None


def expand(
    layers: Any,
    where: Position | None,
    blocks: Map,
    params: Params,
    known: dict[str, str],
    after: str = INPUT,
    prefix: str = "",
) -> NetworkSpec:
    """Expand a list of layers that follows the layer `after`, in a network that has the `known` names so far."""
    expansion = _Expansion(blocks, params, known)
    last = expansion.walk(layers, where, _Scope(prefix, _Reference(INPUT), params, (), None), _Reference(after))
    resolved = [expansion.resolved(*pending) for pending in expansion.layers]
    aliases = {name: expansion.resolve(_Reference(name)) for name in expansion.aliases}
    end = expansion.resolve(last)
    return NetworkSpec(resolved, {end: end}, aliases)


def params_read(layers: Any, blocks: Map) -> set[str]:
    """Names that include each of the config's parameters on which the expansion depends."""
    names = set(mentioned(layers))
    for block in blocks.values():
        own = block.get("params") if isinstance(block, Map) else None
        names.update(mentioned(own), set(mentioned(block)).difference(own if isinstance(own, Map) else ()))
    return names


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


def _too_many_layers(where: Position | None) -> InputError:
    return InputError(f"the network passes the limit of {limits.LAYERS:,} layers; check each `repeat`", where)


def _as_layer(entry: Any, where: Position | None) -> Map:
    if isinstance(entry, Map):
        return canonical(entry, STRUCTURE, strict=False)
    if isinstance(entry, list | tuple) and len(entry) == 3:
        return Map(zip(("type", "kernel", "stride", "pad"), ("window", *entry)), where)
    if isinstance(entry, str) and not entry.isdigit():
        return Map({"type": entry}, where)
    example = "`{type: conv, kernel: 3}` or `[kernel, stride, pad]`"
    raise InputError(f"`{shown(entry)}` is not a layer; write one as {example}", where)


class _Expansion:
    def __init__(self, blocks: Map, params: Params, known: dict[str, str]) -> None:
        self.params = params
        self.blocks = blocks
        self.known = known
        self.layers: list[tuple[LayerSpec, list[_Reference], _Scope]] = []
        self.aliases: dict[str, _Reference] = {}  # blocks, and layers that `when` left out
        self.left_out: set[str] = set()
        self.heirs: dict[str, str] = {}  # for a layer that is left out, the first that shares its weights
        self.named: dict[str, Position | None] = {}
        self.targets: dict[str, str] = {}
        self.entries: dict[str | None, list[Map]] = {}  # of each block, read once for all its uses; None is the top
        self.values = 0

    def spend(self, values: Iterable[Any], where: Position | None) -> None:
        """Count what the blocks expand to: a parameter can double at each level without adding a layer."""
        pending = list(values)
        while pending:
            value = pending.pop()
            self.values += 1 + (len(value) // TEXT_PER_VALUE if isinstance(value, str) else 0)
            if isinstance(value, list | dict):
                pending += value.values() if isinstance(value, dict) else value
            if self.values > limits.YAML_VALUES:
                raise InputError(f"the layers expand to over {limits.YAML_VALUES:,} values; check each `repeat`", where)

    def walk(self, layers: Any, where: Position | None, scope: _Scope, previous: _Reference) -> _Reference:
        if not isinstance(layers, list) or not layers:
            raise InputError("`layers` must be a list with a layer on each line, each starting with `- `", where)
        if len(layers) > limits.LAYERS:
            raise _too_many_layers(where)
        block = scope.blocks[-1] if scope.blocks else None
        if block not in self.entries:
            self.entries[block] = [_as_layer(*entry) for entry in entries(layers, where)]
        written = [self.filled(entry, scope) for entry in self.entries[block]]
        taken = {str(entry.get("name")) for entry in written}
        counts: Counter[str] = Counter()
        for entry in written:
            subject = f"layer `{scope.prefix}{shown(entry['name'])}`: " if entry.get("name") else ""
            if "block" in entry:
                kind, dims = names_in(entry["block"], entry.where("block"), "`block`")[0], None
            else:
                if entry.get("type") is None and get_close_matches("type", list(entry)):
                    canonical(entry, STRUCTURE | keys_of(SCHEMAS["conv"]), subject)  # a misspelt `type` says more
                kind, dims = layer_type(entry.get("type"), entry.where("type"), subject)
            name = scope.prefix + self.own_name(entry, kind, counts, taken, scope.prefix)
            self.claim(name, entry.where("name"))
            sources = [previous]
            if entry.get("from") is not None:
                place = entry.where("from")
                sources = [
                    _Reference(each, scope, place) for each in names_in(entry["from"], place, f"{subject}`from`")
                ]
            if "when" in entry and not flag(entry["when"], entry.where("when"), f"{subject}`when`"):
                self.aliases[name] = sources[0]
                self.left_out.add(name)
            elif "block" in entry:
                self.aliases[name] = self.use(entry, kind, name, sources, scope)
            else:
                keys = in_our_terms(entry.without(*STRUCTURE), kind, entry["type"], subject)
                self.layers.append((LayerSpec(name, kind, (), keys, dims), sources, scope))
            previous = _Reference(name)
        return previous

    def filled(self, entry: Map, scope: _Scope) -> Map:
        values = Map(entry, entry.at, entry.places)
        for key, value in entry.items():
            if not isinstance(value, str) or "$" in value:
                value = values[key] = filled_in(entry, key, scope.params, bool(scope.blocks))
            if key in _COUNTS and isinstance(value, str) and _ARITHMETIC.fullmatch(value):
                values[key] = calculate(value, {}, entry.where(key))
        self.spend(values.values(), entry.at)
        return values

    def own_name(self, entry: Map, kind: str, counts: Counter[str], taken: set[str], prefix: str) -> str:
        if entry.get("name") is not None:
            return names_in([entry["name"]], entry.where("name"), "`name`")[0]
        counts[kind] += 1
        while (name := f"{kind}{counts[kind]}") in taken or prefix + name in self.known:
            counts[kind] += 1
        return name

    def claim(self, name: str, where: Position | None) -> None:
        if name == INPUT:
            raise InputError("`input` is the name of the network's input; give this layer another", where)
        if name in self.named or name in self.known:
            first = self.named.get(name)
            earlier = f", first on line {first.line}" if first else ""
            raise InputError(f"the name `{name}` is used twice{earlier}; rename one of them", where)
        self.named[name] = where
        if len(self.named) + len(self.known) > 2 * limits.LAYERS or len(self.layers) >= limits.LAYERS:
            raise _too_many_layers(where)

    def use(self, entry: Map, kind: str, name: str, sources: list[_Reference], scope: _Scope) -> _Reference:
        where, subject = entry.where("block"), f"layer `{name}`: "
        if kind not in self.blocks:
            advice = suggestion(kind, self.blocks, "define it under `blocks`")
            raise InputError(f"{subject}unknown block `{kind}`: {advice}", where)
        if kind in scope.blocks:
            cycle = " -> ".join((*scope.blocks, kind))
            raise InputError(f"block `{kind}` contains itself ({cycle}); break the cycle", where)
        if len(scope.blocks) >= limits.NESTING:
            raise InputError(f"blocks are nested more than {limits.NESTING} deep; flatten them", where)
        if len(sources) > 1:
            raise InputError(f"{subject}a block has one input; pass other layers' names in `with`", entry.where("from"))
        written = as_map(self.blocks[kind], self.blocks.where(kind), f"block `{kind}`", "{params: {}, layers: []}")
        block = checked(written, Block, f"block `{kind}`: ")
        defaults = as_map(block.params, written.where("params"), "`params`", "{width: 64}")
        previous = sources[0]
        use = entry.without("name", "block", "from", "when")
        for suffix, params in _repeats(use, defaults, scope, self.params, subject):
            self.spend(params.values(), where)
            inner = _Scope(f"{name}{suffix}.", previous, {**self.params, **params}, (*scope.blocks, kind), scope)
            previous = self.walk(block.layers, written.where("layers"), inner, previous)
            if suffix:
                self.claim(name + suffix, where)
                self.aliases[name + suffix] = previous
        return previous

    def resolved(self, layer: LayerSpec, sources: list[_Reference], scope: _Scope) -> LayerSpec:
        keys = canonical(layer.keys, keys_of(SCHEMAS[layer.type]), layer.subject)
        for key in REFERENCES:
            if keys.get(key) is not None:
                name = names_in([keys[key]], keys.where(key), f"{layer.subject}`{key}`")[0]
                name = self.full_name(_Reference(name, scope, keys.where(key)), layer.subject)
                inherits = key == "shares" and name in self.left_out
                keys[key] = self.heirs.setdefault(name, layer.name) if inherits else self.resolve(_Reference(name))
        return replace(layer.with_keys(keys), sources=tuple(self.resolve(source, layer.subject) for source in sources))

    def resolve(self, reference: _Reference, subject: str = "") -> str:
        passed: dict[str, None] = {}
        while (name := self.full_name(reference, subject)) in self.aliases and name not in self.targets:
            if name in passed:
                raise InputError(f"`{name}` reads itself; check each `from`", self.named[name])
            passed[name] = None
            reference = self.aliases[name]
        target = self.targets.get(name) or self.known.get(name, name)
        self.targets.update(dict.fromkeys(passed, target))
        return target

    def full_name(self, reference: _Reference, subject: str) -> str:
        name, scope, where = reference
        if scope is None:
            return name
        if name == INPUT:
            return self.full_name(scope.input, subject)
        innermost = scope.prefix
        while scope is not None:
            if scope.prefix + name in self.named or scope.prefix + name in self.known:
                return scope.prefix + name
            scope = scope.outer
        names = [known.removeprefix(innermost) for known in (*self.known, *self.named)]
        raise InputError(f"{subject}there is no layer `{name}`: {suggestion(name, names)}", where)


def _repeats(entry: Map, defaults: Map, scope: _Scope, shared: Params, subject: str) -> Iterator[tuple[str, Params]]:
    """The suffix of each repeat's name, and its parameters. `shared` are the config's."""
    use = checked(entry, BlockUse, subject)
    given = {}
    for key, values in (("with", use.values), ("each", use.each), ("first", use.first)):
        written = as_map(values, entry.where(key), f"{subject}`{key}`", "{width: 64}")
        for param in written:
            if param not in defaults:
                advice = suggestion(param, defaults, "declare it in the block's `params`")
                raise InputError(f"{subject}the block has no parameter `{param}`: {advice}", written.where(param))
        given[key] = {param: substitute(written[param], scope.params, written.where(param)) for param in written}
    lists = given["each"].values()
    count = use.repeat or next((len(values) for values in lists if isinstance(values, list)), None)
    if any(not isinstance(values, list) or not values or len(values) != count for values in lists):
        message = f"{subject}`each` needs a list with one value for each repeat{f' ({count})' if count else ''}"
        raise InputError(message, entry.where("each"))
    if (count or 0) > limits.LAYERS:
        raise _too_many_layers(entry.where("repeat"))
    for index in range(count or 1):
        chosen = given["with"] | {param: values[index] for param, values in given["each"].items()}
        params = {"index": str(index)} | chosen | (given["first"] if index == 0 else {})
        for param, default in defaults.items():
            if param not in params:
                # In `width: $width` it is the config's; otherwise the block's own names hide those.
                outer = {name: value for name, value in shared.items() if name == param or name not in defaults}
                params[param] = substitute(default, outer | params, defaults.where(param))
        yield f".{(use.start or 0) + index}" if count else "", params
