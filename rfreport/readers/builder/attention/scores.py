"""Products of two maps in which different positions meet.

The first product makes scores: a layer on the queries' positions whose channels count the keys, as KEY factors. Biases,
masks and the softmax follow as ordinary layers. The second product looks back over those, and where the values lie as
the keys did, it replaces them all by one `attention` layer, narrowed by the masks. Else the scores stay a layer.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

from msgspec import Struct

from rfreport.network.base import Size
from rfreport.readers.builder import layouts, regions
from rfreport.readers.builder.attention import masks, relations
from rfreport.readers.builder.attention.relations import EVERY_KEY, OWN_KEY, AxisRelation, Meeting
from rfreport.readers.builder.core import Builder, macs_in, set_total_macs, step_of
from rfreport.readers.builder.layouts import BATCH, CHANNEL, KEY, STACK, Dim, Factor, Layout
from rfreport.readers.builder.moving import unfolding
from rfreport.readers.builder.values import DraftLayer, Mask, Tensor

_NORMALISERS = frozenset({"softmax", "exp", "sigmoid", "relu"})  # they turn a very low score into 0
_SUMS = frozenset({"softmax", "sum", "mean", "max"})


class Side(Struct, frozen=True):
    """A tensor in a product, whose dimensions are named by letters."""

    x: Tensor
    dims: dict[str, Dim]
    summed: dict[str, Dim]
    shared: dict[str, Dim]  # with the other operand, and kept
    own: dict[str, Dim]

    @classmethod
    def of(cls, x: Tensor, letters: str, other_lengths: dict[str, int], result: str) -> "Side":
        side = cls(x, dict(zip(letters, x.layout, strict=True)), {}, {}, {})
        for letter, dim in side.dims.items():
            if letter not in result:
                side.summed[letter] = dim
            elif other_lengths.get(letter, 1) > 1 and layouts.significant(dim):
                side.shared[letter] = dim
            else:
                side.own[letter] = dim
        return side


class _Keys(Struct, frozen=True):
    """The keys, or the values, that the queries of a product meet."""

    layer: DraftLayer
    factors: Dim  # that one query goes through, in order
    meetings: tuple[Meeting, ...] | None  # None if the layouts do not pair them axis by axis

    @classmethod
    def of(cls, queries: Side, side: Side, letters: Sequence[str]) -> "_Keys":
        layer, dims, origin = unfolding.seen_through(side.x.layer, side.dims)
        factors = layouts.significant(tuple(factor for letter in letters for factor in dims[letter]))
        in_common = tuple([(queries.dims[letter], dims[letter]) for letter in side.shared])
        return cls(layer, factors, _meetings(queries.x.layer.size, layer.size, in_common, factors, tuple(origin)))


@lru_cache(maxsize=1024)
def _meetings(
    queries: Size, keys: Size, in_common: tuple[tuple[Dim, Dim], ...], factors: Dim, origin: Size
) -> tuple[Meeting, ...] | None:
    pairs = [relations.paired(ours, theirs) for ours, theirs in in_common]
    runs = [relations.run_of([factors], axis) for axis in range(len(keys))]
    if None in pairs or None in runs:
        return None
    shared = sorted((ours, theirs.step) for each in pairs for ours, theirs in each or ())
    return tuple(
        Meeting(length, keys[axis], tuple(it for it in shared if it[0].role == axis), run, origin[axis])
        for axis, (length, run) in enumerate(zip(queries, filter(None, runs)))
    )


class Scores(Struct, frozen=True):
    queries: DraftLayer
    keys: _Keys
    in_pairs: bool  # both have positions of their own, so the cost grows with the pairs


def scores(builder: Builder, queries: Side, side: Side, result: str, macs: int) -> Tensor:
    """Each query times some keys."""
    letters = [letter for letter in result if letter in side.own]
    keys = _Keys.of(queries, side, letters)
    layout = with_keys_counted(result_layout(queries, side, result), [result.index(it) for it in letters], side, result)
    in_pairs = layouts.positions(queries.own.values()) > 1 and layouts.positions([keys.factors]) > 1
    sources = [queries.x.layer, keys.layer]
    layer, output = _add(builder, sources, layout, _relation(keys), macs, in_pairs, layouts.positions([keys.factors]))
    if layouts.positions([keys.factors]) > 1:
        layer.scores, layer.holds_scores = Scores(sources[0], keys, in_pairs), True
        layer.fix_for_size("shape")
    return Tensor(output, layout, in_windows=queries.x.in_windows)


def with_keys_counted(layout: Layout, places: list[int], side: Side, result: str) -> Layout:
    dims, step = list(layout), 1
    for place in reversed(places):
        dim = layouts.significant(side.dims[result[place]])
        if any(factor.role in (STACK, BATCH) for factor in dim):
            return layout
        if dim:
            dims[place] = (Factor(KEY, prod(factor.length for factor in dim), step),)
            step *= dims[place][0].length
    return tuple(dims)


def weighted_sum(builder: Builder, weights: Side, side: Side, result: str, macs: int) -> Tensor:
    """At each position of `weights`, a sum over some positions of the other operand."""
    values = _Keys.of(weights, side, list(weights.summed))
    layout = result_layout(weights, side, result)
    steps, beside = _steps_behind(weights.x.layer)
    products = [step.scores for step in steps if step.scores]
    masked = weights.x.layer.masked
    alike = bool(products) and all(it.keys.meetings == values.meetings for it in products)
    has_rows = any(step.kind in ("dense", "conv") for step in steps)  # as talking heads have
    if alike and all(it.size == weights.x.layer.size for it in beside) and (masked or not has_rows):
        named = _masked_relation(weights, values, steps) if masked else _relation(values)
        queries = _joined(builder, [*(it.queries for it in products), *beside])
        sources = [queries, *(it.keys.layer for it in products), values.layer]
        macs += sum(_give_up_macs(step) for step in steps)
        in_pairs = products[0].in_pairs
    else:
        named = None if masked else _relation(values)
        sources, steps = [weights.x.layer, values.layer], []
        in_pairs = layouts.positions(weights.own.values()) > 1
    learned = {name: count for step in steps for name, count in step.weights.items()}
    if named:
        named = _as_likely_meant(builder, named, sources, weights.x.in_windows, bool(learned))
    layer, output = _add(builder, sources, layout, named, macs, in_pairs, layouts.positions([values.factors]))
    layer.weights = learned
    if layer.follows_input_size and not layer.fixed_for_size:
        own_size = "size" in layer.keys and layer.positions > 1
        whole = any(it.scope.window in (None, n) for it, n in zip(named or (), layer.size))
        layer.fixed_for_size = "shape" if own_size or (whole and weights.x.in_windows) else ""
    return Tensor(output, layout, in_windows=weights.x.in_windows)


def result_layout(lead: Side, other: Side, result: str) -> Layout:
    """The result lies on the positions of `lead`; all that `other` adds to it are channels."""
    layout = []
    for letter in result:
        dim, added = lead.dims.get(letter, ()), other.dims.get(letter, ())
        if not layouts.significant(dim) and layouts.significant(added):
            dim = tuple(Factor(CHANNEL, f.length) if f.role >= 0 else f for f in added if f.length > 1)
        layout.append(dim)
    return tuple(layout)


def _steps_behind(layer: DraftLayer, stop: DraftLayer | None = None) -> tuple[list[DraftLayer], list[DraftLayer]]:
    """The layers from the scores to this one, in order, and the others that are merged into them."""
    steps, beside, pending = set(), set(), [layer]
    while pending:
        step = pending.pop()
        if not step.holds_scores:
            beside.add(step)
        elif step not in steps and step is not stop:
            steps.add(step)
            pending += [] if step.scores else step.sources
    return sorted(steps, key=lambda it: it.index), sorted(beside, key=lambda it: it.index)


def _give_up_macs(layer: DraftLayer) -> int:
    """Set a layer's cost to 0, and return what it was, for the layer that takes its place."""
    macs = macs_in(layer)
    if macs:
        set_total_macs(layer, 0)
    layer.purpose = "superseded"
    return macs * layer.samples


def _joined(builder: Builder, layers: list[DraftLayer]) -> DraftLayer:
    layers = list(dict.fromkeys(layers))
    return builder.add("concat", layers) if len(layers) > 1 else layers[0]


def _relation(keys: _Keys) -> list[AxisRelation] | None:
    named = [relations.unmasked(meeting) for meeting in keys.meetings or ()]
    return None if not named or None in named else list(filter(None, named))


def _masked_relation(weights: Side, values: _Keys, steps: list[DraftLayer]) -> list[AxisRelation] | None:
    acting = _acting_masks(steps)
    summed = layouts.significant(tuple(factor for dim in weights.summed.values() for factor in dim))
    in_order = [(factor.role, factor.step) for factor in summed] == [(KEY, 1)]
    same_keys = all(step.scores.keys.factors == values.factors for step in steps if step.scores)
    if acting is None or not (in_order and same_keys and values.meetings):
        return None
    if not acting:
        return _relation(values)
    axis = layouts.whole_axis(acting[0].layout[-2], weights.x.layer.size) if acting[0].band else None
    if len(acting) == 1 and acting[0].band and axis is not None and [f.role for f in values.factors] == [axis]:
        named = [relations.unmasked(meeting) for meeting in values.meetings]
        named[axis] = relations.banded(values.meetings[axis], *acting[0].band)
    else:
        allowed = masks.allowed_on_axes(acting, values.factors, weights.x.layer.size)
        named = [relations.masked(meeting, part) for meeting, part in zip(values.meetings, allowed or ())]
    return None if not named or None in named else list(filter(None, named))


def _acting_masks(steps: list[DraftLayer]) -> list[Mask] | None:
    """The masks whose pairs have no effect on the result. None if that cannot be told of one."""
    acting = []
    for order, step in enumerate(steps):
        if not step.mask:
            continue
        before, after = steps[:order], steps[order + 1 :]
        bypassed = any(it.scores for it in _steps_behind(steps[-1], stop=step)[0])
        if bypassed or any(it.kind in ("dense", "conv") for it in after):
            return None
        later = frozenset().union(*(it.functions for it in after))
        if not step.mask.zeroes and not later & _NORMALISERS:
            return None
        # A score of 0 still has a weight after a softmax, and a sum before the mask has read every key.
        undone = later & {"softmax", "exp", "sigmoid"} or any(it.functions & _SUMS for it in before)
        if not (step.mask.zeroes and undone):
            acting.append(step.mask)
    return acting


def _as_likely_meant(
    builder: Builder, named: list[AxisRelation], sources: list[DraftLayer], in_windows: bool, has_bias: bool
) -> list[AxisRelation]:
    """Of the names that give the same keys at this size, the one that is likely to hold at others."""
    size, scopes = sources[0].size, [relation.scope for relation in named]
    if size != sources[-1].size:
        return named
    steps = [scope.dilation for scope in scopes]
    is_grid = min(steps) > 1 and scopes == [EVERY_KEY._replace(dilation=step) for step in steps]
    if has_bias and is_grid and not any(length % step for length, step in zip(size, steps)):
        # The table of biases fixes the number of keys.
        return [AxisRelation(EVERY_KEY._replace(grid=length // step)) for length, step in zip(size, steps)]
    builder.windows.update(scope.window for scope in scopes if scope.window)
    if not in_windows or (set(scopes) == {EVERY_KEY} and not builder.windows.issuperset(size)):
        return named
    return [
        AxisRelation(OWN_KEY._replace(window=length)) if it.scope == EVERY_KEY and length in builder.windows else it
        for it, length in zip(named, size)
    ]


def _add(
    builder: Builder,
    sources: list[DraftLayer],
    layout: Layout,
    named: list[AxisRelation] | None,
    macs: int,
    in_pairs: bool,
    keys_each: int,
) -> tuple[DraftLayer, DraftLayer]:
    """The layer for a product of the first source's positions with the others', and the one that holds its result."""
    queries, *keys = sources
    size, channels = builder.size_in(layout), layouts.extent(layout, CHANNEL)
    own_channels = None if channels == queries.channels else channels
    is_global = named is not None and all(relation.scope == EVERY_KEY for relation in named)
    if named and size == queries.size:
        if queries.on_grid and all(it.detached for it in keys):
            layer = builder.add("attention", list(dict.fromkeys(sources)), channels=own_channels, cross=True)
            state_macs(layer, macs, in_pairs)
            return layer, layer
        if not is_global and not any(it.scrambled for it in sources):
            distinct = _distinct(queries, keys, named)
            own_channels = None if channels == distinct[0].channels else channels
            named = [AxisRelation(OWN_KEY) if n == k == 1 else it for it, n, k in zip(named, size, keys[0].size)]
            layer, output = regions.add_attention(builder, distinct, named, channels=own_channels)
            _state_window_macs(layer, macs, keys_each)
            return layer, output
    # Where each key has read the whole input already, it makes no difference which of them a query meets.
    if is_global or any(it.sees_all for it in keys) or all(it.detached for it in sources):
        layer = add_global(builder, sources, size, channels)
        state_macs(layer, macs, in_pairs)
        return layer, layer
    reason = "which positions meet in it cannot be described axis by axis"
    layer = builder.add(
        "opaque",
        list(dict.fromkeys(sources)),
        op=builder.origin.op or None,
        reason=reason,
        size=None if size == queries.size else list(size),
        channels=channels,
        macs=macs // max(source.samples for source in sources),
    )
    layer.local, layer.scrambled = any(it.local or it.scrambled for it in sources), False
    layer.fix_for_size("cost")
    return layer, layer


def _distinct(queries: DraftLayer, keys: list[DraftLayer], named: list[AxisRelation]) -> list[DraftLayer]:
    """The sources to name. Parts of one dense layer all have its field, so it stands for them."""
    wholes = {it.sources[0] if it.kind == "split" and it.sources[0].kind == "dense" else it for it in (queries, *keys)}
    if len(wholes) == 1 and not any(relation.scope.spans for relation in named):
        return list(wholes)
    return [queries, *dict.fromkeys(keys)]


def add_global(builder: Builder, sources: list[DraftLayer], size: Size, channels: int) -> DraftLayer:
    first, own_size = sources[0], size != sources[0].size
    keys = {"size": list(size) if own_size else None, "channels": None if channels == first.channels else channels}
    layer = builder.add("attention", list(dict.fromkeys(sources)), **keys)
    if own_size and prod(size) == 1:
        layer.follows_input_size = False
    return layer


def _state_window_macs(layer: DraftLayer, macs: int, keys_each: int) -> None:
    """Keep the layer's own count where it is right. Each query was multiplied by `keys_each` keys, masked or not."""
    shapes, each_sample = tuple(source.shape for source in layer.sources), macs // layer.samples
    if step_of(layer.kind, layer.keys, shapes).macs == each_sample:
        return
    key_channels = each_sample // (layer.positions * keys_each) - layer.channels
    with_width = layer.keys | {"key_channels": key_channels}
    if key_channels > 0 and step_of(layer.kind, with_width, shapes).macs == each_sample:
        layer.keys = with_width
    elif keys_each == layer.sources[-1].positions or each_sample % layer.positions:
        state_macs(layer, macs, in_pairs=True)
    else:
        layer.keys |= {"macs": each_sample // layer.positions, "macs_per": "output"}
        if "all" in str(layer.keys.get("window", "all")):
            layer.fix_for_size("cost")


def state_macs(layer: DraftLayer, macs: int, in_pairs: bool) -> None:
    """Give a product's cost for each position or pair of them, so that it follows the size."""
    pairs = layer.positions * layer.sources[-1].positions
    positions = max(source.positions for source in layer.sources)
    each_sample = macs // layer.samples
    if in_pairs and each_sample % pairs == 0:
        layer.keys |= {"macs": each_sample // pairs, "macs_per": "pair"}
    elif not in_pairs and each_sample % positions == 0:
        layer.keys |= {"macs": each_sample // positions, "macs_per": "position"}
    else:
        layer.keys["macs"] = each_sample
        layer.fix_for_size("cost")
