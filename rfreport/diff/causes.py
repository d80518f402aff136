"""The edits that turn one list of declared layers into the other."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from rfreport.config.layers import NORMS
from rfreport.diff.declarations import Declaration, Declarations
from rfreport.diff.edits import Cause, CauseKind
from rfreport.diff.matching import Pairs
from rfreport.diff.moves import UNSET, Move, Value, listing, same
from rfreport.network.graph import INPUT
from rfreport.text import compact

Tables = tuple[pd.DataFrame, pd.DataFrame]  # the old layers and the new, at one size each


def merged_order(old: Declarations, new: Declarations, pairs: Pairs) -> list[tuple[str | None, str | None]]:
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


def causes(old: Declarations, new: Declarations, pairs: Pairs, tables: Tables, wired: bool) -> Iterator[Cause]:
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
            moves = _key_moves(before, after, tables, (was, name))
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
            yield _whole_layer(name, "added", new[name])
        elif was and was not in lone_old:
            yield _whole_layer(was, "removed", old[was])


def _folded_activations(layers: Declarations, other: Declarations, partners: Pairs) -> dict[str, str]:
    """Layers, each with the activation layer after it that the other side writes as the layer's `activation`."""
    readers: dict[str, list[str]] = defaultdict(list)
    for name, layer in layers.items():
        for source in layer.sources:
            readers[source].append(name)
    found = {}
    for name, layer in layers.items():
        wanted = dict(other[partners[name]].keys).get("activation") if name in partners else None
        if wanted in (None, "prelu") or "activation" in dict(layer.keys):  # a PReLU's weights would change rows
            continue
        last = name
        while len(readers[last]) == 1 and (last := readers[last][0]) not in partners:
            if layers[last].keys == (("type", wanted),):
                found[name] = last
            if layers[last].type not in (*NORMS, "scale"):
                break
    return found


def _behind(layers: Declarations, old_names: Pairs) -> dict[str, frozenset[str]]:
    """The layers of both sides that each layer stands for, so that an insertion or a removal edits no reader."""
    behind = {INPUT: frozenset([INPUT])}
    for name, layer in layers.items():
        if name in old_names:
            behind[name] = frozenset([old_names[name]])
        else:
            first, *others = (behind[source] for source in layer.sources)
            behind[name] = first.union(*others) if others else first
    return behind


def _key_moves(before: Declaration, after: Declaration, tables: Tables, names: tuple[str, str]) -> list[Move]:
    if before.written == after.written:
        return []

    def figure(name: str) -> list[Value]:
        return [table.at[layer, name] if name in table else None for table, layer in zip(tables, names)]

    def is_implied(key: str, value: Value, left_out: Declaration) -> bool:
        """Whether one side spells out what the other has anyway."""
        if key == "in_channels":  # a layer with any other count would not fit
            return all(figure("out"))
        if key in ("channels", "params"):
            return None not in figure(key) and same(*figure(key))
        usual = left_out.defaults.get(key, set())
        if len(usual) > 1:  # it depends on a framework that is not known, so the layer's figures must tell
            return value in usual and all(same(*figure(name)) for name in ("out", "rf", "start", "params"))
        return value in usual

    moves = []
    for key in {**before.written, **after.written}:
        was, now = before.written.get(key), after.written.get(key)
        if (
            was == now
            or (was is None and is_implied(key, now, before))
            or (now is None and is_implied(key, was, after))
        ):
            continue
        moves.append(Move(key, _in_force(before, key), _in_force(after, key), UNSET))
    return moves


def _in_force(layer: Declaration, key: str) -> Value:
    usual = layer.defaults.get(key, set())
    if key not in layer.written and len(usual) == 1:
        return next(iter(usual))
    return layer.written.get(key)


def _whole_layer(name: str, kind: CauseKind, layer: Declaration) -> Cause:
    """`conv, kernel 3, pad 1, after pool1`."""
    phrases = [
        value if key == "type" else f"{key} {compact(value) if isinstance(value, tuple) else value}"
        for key, value in (*layer.keys, *layer.references)
        if key not in ("stride", "dilation") or value != 1
    ]
    text = ", ".join([*phrases, f"after {listing(layer.sources)}"])
    return Cause(name, kind, text, declared=tuple(phrases), sources=layer.sources)
