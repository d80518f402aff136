"""A declared network while it is edited. A change costs only what it touches, however large the network is."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from rfreport.config.names import NameIndex
from rfreport.config.selection import with_weights_passed_on
from rfreport.config.spec import INPUT, LayerSpec, NetworkSpec, cycle_error, moved_outputs


class EditedNetwork:
    def __init__(self, spec: NetworkSpec) -> None:
        self._spec = spec
        self.layers: dict[str, LayerSpec] = {}
        self.names = NameIndex(layer.name for layer in spec.layers)
        self.aliases: dict[str, str] = {}
        self.known = spec.resolver()
        self._outputs = spec.outputs
        self._left_out = set(spec.left_out)
        self._users: dict[str, set[str]] = defaultdict(set)  # by layer: those that name it in any key
        self._aliases_of: dict[str, set[str]] = defaultdict(set)
        for layer in spec.layers:
            self.put(layer)
        self._add_aliases(spec.aliases)

    def finished(self) -> NetworkSpec:
        layers, left_out = [self.layers[name] for name in self.names], frozenset(self._left_out)
        return replace(self._spec, layers=layers, outputs=self._outputs, aliases=self.aliases, left_out=left_out)

    def put(self, layer: LayerSpec) -> None:
        """In the place of the layer of that name."""
        if layer.name in self.layers:
            self._unlink(self.layers[layer.name])
        self.layers[layer.name] = layer
        for name in _named_by(layer):
            self._users[name].add(layer.name)

    def insert(self, parts: dict[str, NetworkSpec]) -> None:
        """Each part goes after its key, and whatever read that layer reads the part's end."""
        self._rewire({target: next(iter(part.outputs)) for target, part in parts.items()})
        for target, part in parts.items():
            self.names.insert((layer.name for layer in part.layers), after=target)
            for layer in part.layers:
                self.put(layer)
                self._refresh(layer.name)
            self._add_aliases(part.aliases)

    def remove(self, names: list[str]) -> None:
        """A removed layer passes its first source on, and a branch that only it read goes with it."""
        moves = self._stand_ins(names)
        ends = {moves[name] for name in names if not any(name in user.reads for user in self._users_of([name]))}
        gone = [self._drop(name) for name in names]
        self._rewire(moves, ("like",))
        gone += self._drop_unneeded(gone, ends | set(self._outputs.values()))
        sharers = self._users_of(layer.name for layer in gone)
        for layer in with_weights_passed_on(sharers, [*sharers, *gone]):
            self.put(layer)
        for layer in gone:
            aliases = self._aliases_of.pop(layer.name, set())
            for alias in aliases:
                del self.aliases[alias]
            for name in (layer.name, *aliases):
                self._refresh(name)
                if name not in self.known:
                    self._left_out.add(name)

    def _stand_ins(self, names: list[str]) -> dict[str, str]:
        """For each, the nearest layer that stays, by way of first sources. A source may be written after its reader."""
        going, found = set(names), dict[str, str]()
        for name in names:
            passed: dict[str, None] = {}
            source = name
            while source in going and source not in found:
                if source in passed:
                    raise cycle_error([*passed], source, self.layers[source].keys.at)
                passed[source] = None
                source = self.layers[source].sources[0]
            found |= dict.fromkeys(passed, found.get(source, source))
        return found

    def _drop_unneeded(self, gone: list[LayerSpec], ends: set[str]) -> list[LayerSpec]:
        """The layers that lose a reader, and that nothing needs any more."""
        dropped, waiting, lost_a_reader = [], list(gone), set[str]()
        while waiting:
            layer = waiting.pop()
            lost_a_reader.update(layer.reads)
            for name in layer.needs:
                may_go = name in self.layers and name in lost_a_reader and name not in ends
                if may_go and not any(name in self.layers[user].needs for user in self._users[name]):
                    dropped.append(self._drop(name))
                    waiting.append(dropped[-1])
        return dropped

    def _drop(self, name: str) -> LayerSpec:
        layer = self.layers.pop(name)
        self._unlink(layer)
        self.names.remove(name)
        return layer

    def _unlink(self, layer: LayerSpec) -> None:
        for name in _named_by(layer):
            self._users[name].discard(layer.name)

    def _users_of(self, names: Iterable[str]) -> list[LayerSpec]:
        users = {user for name in names for user in self._users[name]}
        return [self.layers[name] for name in self.names.in_order(users)]

    def _rewire(self, moves: dict[str, str], keys: tuple[str, ...] = ()) -> None:
        for layer in self._users_of(moves):
            self.put(layer.rewired(moves, keys))
        self._add_aliases({alias: new for old, new in moves.items() for alias in self._aliases_of[old]})
        before, self._outputs = self._outputs, moved_outputs(self._outputs, moves)
        for name, _ in before.items() ^ self._outputs.items():
            self._refresh(name)

    def _add_aliases(self, aliases: dict[str, str]) -> None:
        for alias, layer in aliases.items():
            if alias in self.aliases:
                self._aliases_of[self.aliases[alias]].discard(alias)
            self.aliases[alias] = layer
            self._aliases_of[layer].add(alias)
            self._refresh(alias)

    def _refresh(self, name: str) -> None:
        """Keep `known` as `NetworkSpec.resolver` would give it."""
        layer = name if name in self.layers else self.aliases.get(name) or self._outputs.get(name)
        if layer or name == INPUT:
            self.known[name] = layer or INPUT
        else:
            self.known.pop(name, None)


def _named_by(layer: LayerSpec) -> tuple[str, ...]:
    return *layer.sources, *filter(None, (layer.keys.get("like"), layer.keys.get("shares")))
