"""The edits that turn one list of declared layers into the other."""

from collections import defaultdict
from collections.abc import Iterator

from rfreport.config.layers import NORMS
from rfreport.diff.changes import Cause
from rfreport.diff.declared import Declared, Graph
from rfreport.diff.matching import Pairs
from rfreport.diff.moves import Move, listing
from rfreport.diff.snapshot import Sheet
from rfreport.network.graph import INPUT
from rfreport.text import compact


def merged_order(old: Graph, new: Graph, pairs: Pairs) -> list[tuple[str | None, str | None]]:
    """Old and new names in the new order; a removed layer follows the one that it followed."""
    kept, last = set(pairs.values()), INPUT
    removed: dict[str, list[str]] = {}
    for name in old:
        if name in kept:
            last = name
        else:
            removed.setdefault(last, []).append(name)
    order: list[tuple[str | None, str | None]] = []
    for name in (INPUT, *new):
        order.append((pairs.get(name), name))
        order += [(gone, None) for gone in removed.get(pairs.get(name, ""), ())]
    return order[1:]


def causes(old: Graph, new: Graph, pairs: Pairs, sheets: tuple[Sheet, Sheet], wired: bool) -> Iterator[Cause]:
    """`wired`: whether both sides say what each layer reads."""
    behind = _behind(old, {name: name for name in pairs.values()}), _behind(new, pairs)

    def reads_same(was: str | None, now: str | None) -> bool:
        return not behind[0].get(was or "", {was}).isdisjoint(behind[1].get(now or "", {now}))

    folded = _folded_activations(old, new, {was: name for name, was in pairs.items()})
    unfolded = _folded_activations(new, old, pairs)
    lone_old, lone_new = set(folded.values()), set(unfolded.values())
    for was, name in merged_order(old, new, pairs):
        if was and name:
            before, after = old[was], new[name]
            moves = _key_moves(before, after, sheets, (was, name))
            if was in folded or name in unfolded:
                moves = [move for move in moves if move.figure != "activation"]
            sources = before.sources, after.sources
            if wired and not (len(sources[0]) == len(sources[1]) and all(map(reads_same, *sources))):
                moves.append(Move("sources", *map(" + ".join, sources)))
            named = dict(before.references), dict(after.references)
            references = (Move(key, named[0].get(key), named[1].get(key), "none") for key in named[0] | named[1])
            moves += [move for move in references if not reads_same(move.before, move.after)]
            phrases = [f"was {was}"] * (was != name) + [f"{move.figure} {move.arrow}" for move in moves]
            if was != name:
                yield Cause(name, "renamed", ", ".join(phrases), tuple(moves), was)
            elif moves:
                yield Cause(name, "edited", ", ".join(phrases), tuple(moves))
        elif name and name not in lone_new:
            yield Cause(name, "added", _description(new[name]))
        elif was and was not in lone_old:
            yield Cause(was, "removed", _description(old[was]))


def _folded_activations(graph: Graph, other: Graph, partners: Pairs) -> dict[str, str]:
    """Layers, each with the activation layer after it that the other side writes as the layer's `activation`."""
    readers: dict[str, list[str]] = defaultdict(list)
    for name, layer in graph.items():
        for source in layer.sources:
            readers[source].append(name)
    found = {}
    for name, layer in graph.items():
        wanted = dict(other[partners[name]].keys).get("activation") if name in partners else None
        if wanted in (None, "prelu") or "activation" in dict(layer.keys):  # a PReLU's weights would change rows
            continue
        last = name
        while len(readers[last]) == 1 and (last := readers[last][0]) not in partners:
            if graph[last].keys == (("type", wanted),):
                found[name] = last
            if graph[last].type not in (*NORMS, "scale"):
                break
    return found


def _behind(graph: Graph, old_names: Pairs) -> dict[str, frozenset[str]]:
    """The layers of both sides that each layer stands for, so that an insertion or a removal edits no reader."""
    behind = {INPUT: frozenset([INPUT])}
    for name, layer in graph.items():
        if name in old_names:
            behind[name] = frozenset([old_names[name]])
        else:
            first, *others = (behind[source] for source in layer.sources)
            behind[name] = first.union(*others) if others else first
    return behind


def _key_moves(before: Declared, after: Declared, sheets: tuple[Sheet, Sheet], names: tuple[str, str]) -> list[Move]:
    if before.keys == after.keys:
        return []
    keys = dict(before.keys), dict(after.keys)
    moves = [Move(key, keys[0].get(key), keys[1].get(key), "unset") for key in keys[0] | keys[1]]
    channels = {sheet["channels"][name] for sheet, name in zip(sheets, names)}
    # One side may state a count that the other works out.
    implied = {
        "channels": len(channels) == 1 and None not in channels,
        "in_channels": all(sheet["out"][name] for sheet, name in zip(sheets, names)),
    }
    return [move for move in moves if move.before != move.after and (move.known or not implied.get(move.figure))]


def _description(layer: Declared) -> str:
    """`conv, kernel 3, pad 1, after pool1`."""
    phrases = [
        value if key == "type" else f"{key} {compact(value) if isinstance(value, tuple) else value}"
        for key, value in (*layer.keys, *layer.references)
        if key not in ("stride", "dilation") or value != 1
    ]
    return ", ".join([*phrases, f"after {listing(layer.sources)}"])
