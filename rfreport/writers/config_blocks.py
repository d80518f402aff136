"""Layers as the entries of a config, with repeats such as `layer1.0` and `layer1.1` as uses of a block.

A block is made only where expanding it gives every layer the name that it had.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, takewhile
from typing import Any, NamedTuple

from rfreport import limits
from rfreport.config.layers import REFERENCES
from rfreport.network.graph import INPUT
from rfreport.writers.config_folding import Line

Entry = dict[str, Any]
_NUMBER = re.compile(r"(?<=.)\.(0|[1-9][0-9]{0,8})(?=\.)")


class _Stage(NamedTuple):
    name: str
    start: int
    repeats: list[list[Line]]  # under the names that they have inside the block

    @property
    def length(self) -> int:
        return sum(map(len, self.repeats))


def entries(lines: list[Line]) -> tuple[dict[str, Entry], list[Entry]]:
    """The `blocks` and the `layers` of a config."""
    parts = list(_parts(lines))
    alike: dict[Any, list[_Stage]] = defaultdict(list)
    for part, _ in parts:
        if isinstance(part, _Stage):
            alike[_wiring(part.repeats[0])].append(part)
    blocks, uses = {}, {}
    for number, stages in enumerate(alike.values(), 1):
        block = "block" if len(alike) == 1 else f"block{number}"
        blocks[block], values = _block([repeat for stage in stages for repeat in stage.repeats])
        for stage in stages:
            uses[stage.name] = _use(stage, block, blocks[block].get("params", {}), values)
    return blocks, [uses[part.name] if isinstance(part, _Stage) else _entry(part, before) for part, before in parts]


def _entry(line: Line, before: str) -> Entry:
    sources = line.sources[0] if len(line.sources) == 1 else list(line.sources)
    implied = sources == before or line.type == "input"
    return {"name": line.name, "type": line.type} | ({} if implied else {"from": sources}) | line.keys


def _parts(lines: list[Line]) -> Iterator[tuple[Line | _Stage, str]]:
    """Each layer or stage, and the name of the layer before it."""
    taken, index = {INPUT, *(line.name for line in lines)}, 0
    while index < len(lines):
        stage, before = _stage(lines, index, taken), lines[index - 1].name if index else INPUT
        yield stage or lines[index], before
        index += stage.length if stage else 1


def _stage(lines: list[Line], index: int, taken: set[str]) -> _Stage | None:
    """The repeats that start at a layer, if there are two or more; their names are then `taken`."""
    for match, _ in zip(_NUMBER.finditer(lines[index].name), range(limits.NESTING)):
        stage = _Stage(match.string[: match.start()], int(match[1]), [])
        names, end = [stage.name], index
        midway = index and lines[index - 1].name.startswith(f"{match.string[: match.end()]}.")
        if midway or stage.name in taken or stage.name != stage.name.strip():
            continue
        for number in count(stage.start):
            repeat = _repeat(lines, end, f"{stage.name}.{number}.")
            if not repeat or f"{stage.name}.{number}" in taken:
                break
            if stage.repeats and _wiring(repeat) != _wiring(stage.repeats[0]):
                break
            stage.repeats.append(repeat)
            names.append(f"{stage.name}.{number}")
            end += len(repeat)
        if len(stage.repeats) > 1 and stage.length > 2:
            taken.update(names)
            return stage
    return None


def _repeat(lines: list[Line], start: int, prefix: str) -> list[Line] | None:
    """The layers from `start` that have a prefix, if they read only each other and the layer before."""
    run = list(takewhile(lambda line: line.name.startswith(prefix), map(lines.__getitem__, range(start, len(lines)))))
    inside = {line.name: line.name.removeprefix(prefix) for line in run}
    if any(name in ("", INPUT) or "$" in name or name != name.strip() for name in inside.values()):
        return None
    inside[lines[start - 1].name if start else INPUT] = INPUT
    repeat = []
    for line in run:
        named = {key: line.keys[key] for key in REFERENCES if key in line.keys}
        if line.type == "input" or not inside.keys() >= {*line.sources, *named.values()}:
            return None
        keys = line.keys | {key: inside[name] for key, name in named.items()}
        repeat.append(Line(inside[line.name], line.type, tuple(map(inside.__getitem__, line.sources)), keys))
    return repeat


def _wiring(repeat: list[Line]) -> tuple[Any, ...]:
    """All but the values."""
    return tuple((*line[:3], *line.keys, *map(line.keys.get, REFERENCES)) for line in repeat)


def _block(repeats: list[list[Line]]) -> tuple[Entry, dict[str, Iterator[Any]]]:
    """A block, and the values that its parameters take in each of the repeats."""
    params: dict[str, list[Any]] = {}
    names: dict[str, str] = {}  # values that vary together are one parameter
    layers, before = [], INPUT
    for copies in zip(*repeats):
        keys = dict(copies[0].keys)
        for key in keys:
            values = [copy.keys[key] for copy in copies]
            if any(value != values[0] for value in values):
                if (signature := f"{key}{values}") not in names:
                    free = (f"{key}{number}" for number in count(2) if f"{key}{number}" not in params)
                    names[signature] = next(free) if key in params else key
                    params[names[signature]] = values
                keys[key] = f"${names[signature]}"
        layers.append(_entry(copies[0]._replace(keys=keys), before))
        before = copies[0].name
    defaults = {"params": {name: values[0] for name, values in params.items()}} if params else {}
    return defaults | {"layers": layers}, {name: iter(values) for name, values in params.items()}


def _use(stage: _Stage, block: str, defaults: Entry, values: dict[str, Iterator[Any]]) -> Entry:
    given: dict[str, Entry] = {"with": {}, "first": {}, "each": {}}
    for name in defaults:
        first, *rest = [next(values[name]) for _ in stage.repeats]
        if any(value != rest[0] for value in rest):
            given["each"][name] = [first, *rest]
            continue
        given["with"][name] = rest[0]
        if first != rest[0]:
            given["first"][name] = first
    use = {"name": stage.name, "block": block, "repeat": len(stage.repeats), "start": stage.start} | given
    return {key: value for key, value in use.items() if value}
