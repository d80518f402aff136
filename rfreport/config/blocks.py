"""The `layers` of a config, with blocks expanded and every reference resolved to a full name."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from rfreport import limits
from rfreport.config.arithmetic import Params, mentioned, substitute
from rfreport.config.layers import REFERENCES, SCHEMAS, Count, Natural
from rfreport.config.lines import FilledLine, WrittenLine, count_values, names_in, too_many_values
from rfreport.config.source import Map, entries
from rfreport.config.spec import INPUT, LayerSpec, NetworkSpec
from rfreport.config.validate import as_map, canonical, checked, keys_of
from rfreport.errors import InputError, Position
from rfreport.text import suggestion

LinesByBlock = dict[str | None, list[WrittenLine]]  # None is the top level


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


class _Scope(Struct, frozen=True):
    prefix: str
    input: "_Reference"
    params: Params  # the config's, and over them the block's
    blocks: tuple[str, ...]  # those being expanded
    outer: "_Scope | None"


class _Reference(Struct, frozen=True):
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
    lines: LinesByBlock | None = None,
) -> NetworkSpec:
    """Expand a list of layers that follows the layer `after`, in a network that has the `known` names so far.

    `lines` keeps what has been read, for later calls with the same `layers` and `blocks`.
    """
    expansion = _Expansion(blocks, params, known, {} if lines is None else lines)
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


def _too_many_layers(where: Position | None) -> InputError:
    return InputError(f"the network passes the limit of {limits.LAYERS:,} layers; check each `repeat`", where)


class _Expansion:
    def __init__(self, blocks: Map, params: Params, known: dict[str, str], lines: LinesByBlock) -> None:
        self.params = params
        self.blocks = blocks
        self.known = known
        self.lines = lines
        self.layers: list[tuple[LayerSpec, list[_Reference], _Scope]] = []
        self.aliases: dict[str, _Reference] = {}  # blocks, and layers that `when` left out
        self.left_out: set[str] = set()
        self.heirs: dict[str, str] = {}  # for a layer that is left out, the first that shares its weights
        self.named: dict[str, Position | None] = {}
        self.targets: dict[str, str] = {}
        self.values = 0

    def spend(self, values: int, where: Position | None) -> None:
        self.values += values
        if self.values > limits.YAML_VALUES:
            raise too_many_values(where)

    def walk(self, layers: Any, where: Position | None, scope: _Scope, previous: _Reference) -> _Reference:
        lines = self.filled(layers, where, scope)
        taken = {line.name for line in lines}
        counts: dict[str, int] = {}
        for line in lines:
            entry = line.entry
            name = scope.prefix + (line.name or self.new_name(line.kind, counts, taken, scope.prefix))
            self.claim(name, entry.where("name"))
            sources = [previous]
            if line.sources:
                place = entry.where("from")
                sources = [_Reference(source, scope, place) for source in line.sources]
            if not line.is_included:
                self.aliases[name] = sources[0]
                self.left_out.add(name)
            elif line.keys is None:
                self.aliases[name] = self.use(entry, line.kind, name, sources, scope)
            else:
                self.layers.append((LayerSpec(name, line.kind, (), line.keys, line.dims), sources, scope))
            previous = _Reference(name)
        return previous

    def filled(self, layers: Any, where: Position | None, scope: _Scope) -> list[FilledLine]:
        if not isinstance(layers, list) or not layers:
            raise InputError("`layers` must be a list with a layer on each line, each starting with `- `", where)
        if len(layers) > limits.LAYERS:
            raise _too_many_layers(where)
        block = scope.blocks[-1] if scope.blocks else None
        if block not in self.lines:
            self.lines[block] = [WrittenLine(*entry, in_block=block is not None) for entry in entries(layers, where)]
        lines = []
        for written in self.lines[block]:
            line = written.filled(scope.params, scope.prefix)
            self.spend(line.values, line.entry.at)
            lines.append(line)
        return lines

    def new_name(self, kind: str, counts: dict[str, int], taken: set[str | None], prefix: str) -> str:
        counts[kind] = counts.get(kind, 0) + 1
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
            self.spend(count_values(params.values(), where), where)
            inner = _Scope(f"{name}{suffix}.", previous, {**self.params, **params}, (*scope.blocks, kind), scope)
            previous = self.walk(block.layers, written.where("layers"), inner, previous)
            if suffix:
                self.claim(name + suffix, where)
                self.aliases[name + suffix] = previous
        return previous

    def resolved(self, layer: LayerSpec, sources: list[_Reference], scope: _Scope) -> LayerSpec:
        subject = layer.subject
        keys = canonical(layer.keys, keys_of(SCHEMAS[layer.type]), subject)
        for key in REFERENCES:
            if keys.get(key) is not None:
                name = names_in([keys[key]], keys.where(key), f"{subject}`{key}`")[0]
                name = self.full_name(_Reference(name, scope, keys.where(key)), subject)
                inherits = key == "shares" and name in self.left_out
                target = self.heirs.setdefault(name, layer.name) if inherits else self.resolve(_Reference(name))
                keys = Map(keys | {key: target}, keys.at, keys.places)
        names = tuple([self.resolve(source, subject) for source in sources])
        return LayerSpec(layer.name, layer.type, names, keys, layer.dims).with_keys(keys)

    def resolve(self, reference: _Reference, subject: str = "") -> str:
        passed: dict[str, None] = {}
        while (name := self.full_name(reference, subject)) in self.aliases and name not in self.targets:
            if name in passed:
                raise InputError(f"`{name}` reads itself; check each `from`", self.named[name])
            passed[name] = None
            reference = self.aliases[name]
        target = self.targets.get(name) or self.known.get(name, name)
        for alias in passed:
            self.targets[alias] = target
        return target

    def full_name(self, reference: _Reference, subject: str) -> str:
        name, scope, where = reference.name, reference.scope, reference.where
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
