"""Matrix products: a dense layer with weights, attention without.

Every product is an `einsum` of two operands. Each dimension of an operand is summed over, shared with the other
operand, or its own. Which factors of the map's axes lie in each of the three says which positions meet.
"""

from math import prod
from typing import NamedTuple

from rfreport.readers.builder import bins, grid, layouts, stacks
from rfreport.readers.builder.core import Builder, give_weights
from rfreport.readers.builder.elementwise import combine, scores_behind
from rfreport.readers.builder.layouts import BATCH, CHANNEL, STACK, Dim, Factor, Layout
from rfreport.readers.builder.unknowns import unknown_with_layout
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError

_BATCH_LETTERS = "0123456789"


def matmul(builder: Builder, left: Operand, right: Operand) -> Tensor:
    left_rank, right_rank = len(left.shape), len(right.shape)
    batch = _BATCH_LETTERS[: max(left_rank, right_rank, 2) - 2]
    left_letters = f"{batch}mk"[-left_rank:]
    right_letters = f"{batch}kn"[-right_rank:] if right_rank > 1 else "k"
    result = batch + "m" * (left_rank > 1) + "n" * (right_rank > 1)
    return _product(builder, left, left_letters, right, right_letters, result)


def einsum(builder: Builder, equation: str, left: Operand, right: Operand) -> Tensor:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    words = terms.split(",")
    if len(words) != 2 or not arrow:
        raise NotUnderstoodError("it is not a product of two tensors")
    unnamed = [len(it.shape) - len(word) + 3 if "..." in word else 0 for word, it in zip(words, (left, right))]
    batch = _BATCH_LETTERS[: max(unnamed)]
    letters = [word.replace("...", batch[len(batch) - count :]) for word, count in zip(words, unnamed)]
    return _product(builder, left, letters[0], right, letters[1], result.replace("...", batch))


def linear(builder: Builder, x: Operand, kernel: Operand, bias: Operand | None = None) -> Tensor:
    """`x @ kernel.T + bias`."""
    product = einsum(builder, "...k,nk->...n", x, kernel)
    return combine(builder, "add", [product, bias]) if bias else product


def attention(builder: Builder, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """With no mask. The last two dimensions of each are its tokens and their features."""
    return matmul(builder, einsum(builder, "...mk,...nk->...mn", queries, keys), values)


class _Side(NamedTuple):
    """A tensor in a product, whose dimensions are named by letters."""

    x: Tensor
    dims: dict[str, Dim]
    summed: list[Dim]
    shared: list[Dim]  # with the other operand, and kept
    own: list[Dim]

    @classmethod
    def of(cls, x: Tensor, letters: str, other_lengths: dict[str, int], result: str) -> "_Side":
        dims = dict(zip(letters, x.layout, strict=True))
        kept = {letter: dim for letter, dim in dims.items() if letter in result}
        shared = [dim for letter, dim in kept.items() if other_lengths.get(letter, 1) > 1]
        own = [dim for letter, dim in kept.items() if other_lengths.get(letter, 1) == 1]
        return cls(x, dims, [dim for letter, dim in dims.items() if letter not in result], shared, own)

    def all_positions_in(self, dims: list[Dim]) -> bool:
        return layouts.positions(dims) == self.x.layer.positions


def _product(
    builder: Builder, left: Operand, left_letters: str, right: Operand, right_letters: str, result: str
) -> Tensor:
    if any(len(set(word)) < len(word) for word in (left_letters, right_letters, result)):
        raise NotUnderstoodError("it takes a diagonal")
    if (set(left_letters) ^ set(right_letters)) - set(result):
        raise NotUnderstoodError("it sums over a dimension that only one of its operands has")
    if isinstance(left, Constant):
        left, right, left_letters, right_letters = right, left, right_letters, left_letters
    if not isinstance(left, Tensor):
        raise NotUnderstoodError("it reads no tensor")
    if left.layer.samples > 1 or (isinstance(right, Tensor) and right.layer.samples > 1):
        left, right = _with_samples_apart(builder, left, left_letters, right, right_letters, result)
    right_lengths = dict(zip(right_letters, right.shape, strict=True))
    first = _Side.of(left, left_letters, right_lengths, result)
    if isinstance(right, Constant):
        return _dense(builder, first, right, right_lengths, result)
    second = _Side.of(right, right_letters, dict(zip(left_letters, left.shape)), result)
    lengths = {letter: max(n, right_lengths.get(letter, 1)) for letter, n in zip(left_letters, left.shape)}
    macs = prod((right_lengths | lengths).values()) // builder.batch
    return _gated(builder, first, second, result, macs) or _attended(builder, first, second, result, macs)


def _with_samples_apart(
    builder: Builder, left: Tensor, left_letters: str, right: Operand, right_letters: str, result: str
) -> tuple[Tensor, Operand]:
    """A stack stays one where each sample is multiplied on its own. Where samples meet, they become channels."""
    stacked = [
        {letter: dim for letter, dim in zip(letters, x.layout) if layouts.extent([dim], STACK) > 1}
        for x, letters in ((left, left_letters), (right, right_letters))
        if isinstance(x, Tensor) and x.layer.samples > 1
    ]
    if stacked[0].keys() <= set(result) and stacked[0] == stacked[-1]:
        return left, right
    if isinstance(right, Tensor):
        right = stacks.as_channels_within(builder, right, range(right.rank))
    return stacks.as_channels_within(builder, left, range(left.rank)), right


def _dense(builder: Builder, side: _Side, kernel: Constant, lengths: dict[str, int], result: str) -> Tensor:
    letters = "".join(side.dims)
    if any(map(layouts.significant, side.shared)) or layouts.extent(side.summed, BATCH) > 1:
        raise NotUnderstoodError("it has other weights for each head, position or sample")
    read = prod(length for letter, length in lengths.items() if letter not in result)
    x = as_channels(builder, side.x, [place for place, letter in enumerate(letters) if letter not in result])
    source = x.layer
    if source.kind == "flatten" and source.sources[0].kind == "adaptivepool" and read == source.channels:
        source.sources[0].fixed_for_size = ""  # the weights allow no other size
    in_doubt = read != source.channels or not source.channels_known or source.flattened
    per_position = source.positions > 1 or (source.local and any(f.role >= 0 for dim in x.layout for f in dim))
    keys = {"in_channels": read if in_doubt else None, "per_position": per_position or None, "bias": False}
    layer = builder.add("dense", [source], channels=kernel.count // read, **keys)
    give_weights(layer, kernel)
    written = {letter: layouts.channel_dim(n) for letter, n in lengths.items() if letter in result and n > 1}
    dims = dict(zip(letters, x.layout)) | written
    return Tensor(layer, tuple(dims.get(letter, ()) for letter in result), in_windows=x.in_windows)


def as_channels(builder: Builder, x: Tensor, places: list[int]) -> Tensor:
    """The tensor with all its channels, and nothing else, at `places`."""
    if len(places) == 1:
        x = bins.from_axes(builder, x, places[0])
    dims = [x.layout[place] for place in places]
    if 1 < layouts.positions(dims) < x.layer.positions:
        shuffled = grid.resolve_shuffle(builder, x)
        if layouts.positions(cell := [shuffled.layout[place] for place in places]) == 1:
            x, dims = shuffled, cell
    reads_all = layouts.positions(dims) == x.layer.positions and any(f.role >= 0 for dim in dims for f in dim)
    if layouts.extent(dims, CHANNEL) == x.layer.channels:
        if reads_all:
            return grid.as_vector(builder, x, always=x.layer.kind != "flatten")
        if layouts.positions(dims) == 1:
            return x
    if x.layer.on_grid and not reads_all:
        raise NotUnderstoodError("it works on part of the map, or on part of the channels")
    # The other dimensions become one axis of a grid of their own.
    shape = x.shape
    rest = tuple(1 if place in places else length for place, length in enumerate(shape))
    axis = Factor(builder.dims - 1, prod(rest) // (x.layer.samples * builder.batch))
    others = layouts.reshaped((layouts.stack_dim(x.layer.samples), layouts.batch_dim(builder.batch), (axis,)), rest)
    if others is None:
        raise NotUnderstoodError("it mixes the samples of a batch")
    channels = {place: layouts.channel_dim(shape[place]) for place in places}
    regridded = grid.regrid(builder, x, layouts.replaced(others, channels))
    if reads_all and regridded.layer is not x.layer:
        regridded.layer.scrambled = False
    return regridded


def _gated(builder: Builder, left: _Side, right: _Side, result: str, macs: int) -> Tensor | None:
    """A product with weights that were computed from the whole map, or from the same position: it stays local."""
    for lead, other in ((left, right), (right, left)):
        in_step = [*map(layouts.significant, lead.shared)] == [*map(layouts.significant, other.shared)]
        at_each = other.x.layer.positions == 1 or (other.all_positions_in(other.shared) and in_step)
        if at_each and layouts.positions(lead.summed) == 1 and not scores_behind(other.x.layer):
            layout = _result_layout(lead, other, result)
            layer = builder.with_channels(lead.x.layer, layouts.extent(layout, CHANNEL))
            gate = builder.with_channels(other.x.layer, 1)
            if gate.scrambled and layer.on_grid:
                raise NotUnderstoodError("it merges values from different positions")
            product = builder.add("mul", [layer, gate])
            _state_macs(product, macs, in_pairs=False)
            return Tensor(product, layout)
    return None


def _attended(builder: Builder, left: _Side, right: _Side, result: str, macs: int) -> Tensor:
    """A product in which different positions meet: attention's scores, or its weighted sum."""
    lead, other = (left, right) if layouts.positions(left.summed) == 1 else (right, left)
    layout, sources = _result_layout(lead, other, result), [lead.x.layer, other.x.layer]
    # The scores need no layer of their own: the queries, keys and values are the sources of one.
    if steps := scores_behind(sources[0]):
        sources = [*steps[-1].sources, sources[1]]
    elif steps := scores_behind(sources[1]):
        sources = [sources[0], *steps[-1].sources]
    if _sees_all(lead) and _sees_all(other) and not any(step.kind == "unknown" for step in steps):
        layer = _global_attention(builder, sources, layout)
        if steps:
            _state_macs(layer, macs + steps[-1].product_macs, in_pairs=steps[-1].keys.get("macs_per") == "pair")
        else:
            _state_macs(layer, macs, in_pairs=layouts.positions(lead.own) > 1 and layouts.positions(other.own) > 1)
        counts_keys = layouts.positions(other.own) > 1 or ("size" in layer.keys and layer.positions > 1)
        layer.fixed_for_size = "shape" if layer.follows_input_size and (counts_keys or left.x.in_windows) else ""
    elif layouts.positions(lead.summed) == 1:
        layer = unknown_with_layout(builder, sources, layout, "it attends within windows, or along one axis").layer
    else:
        raise NotUnderstoodError("it sums over parts of the map")
    # A file may hold a window's table of biases spread over all pairs, beside a mask: their number is not known.
    if builder.knows_weights or layer.kind != "unknown":
        layer.weights = {name: count for step in steps for name, count in step.weights.items()}
    layer.purpose = None if steps else "scores"
    return Tensor(layer, layout, in_windows=left.x.in_windows)


def _state_macs(layer: DraftLayer, macs: int, in_pairs: bool) -> None:
    """Give a product's cost for each position or pair of them, so that it follows the size."""
    pairs = layer.positions * layer.sources[-1].positions
    positions = max(source.positions for source in layer.sources)
    each_sample = macs // layer.samples
    if in_pairs and each_sample % pairs == 0:
        layer.keys |= {"macs": each_sample // pairs, "macs_per": "pair"}
    elif not in_pairs and each_sample % positions == 0:
        layer.keys |= {"macs": each_sample // positions, "macs_per": "position"}
    else:
        raise NotUnderstoodError("its cost cannot be related to the positions of the map")
    layer.product_macs = macs


def _sees_all(side: _Side) -> bool:
    return not side.x.layer.on_grid or side.all_positions_in(side.own) or side.all_positions_in(side.summed)


def _result_layout(lead: _Side, other: _Side, result: str) -> Layout:
    """The result lies on the positions of `lead`; all that `other` adds to it are channels."""
    layout = []
    for letter in result:
        dim, added = lead.dims.get(letter, ()), other.dims.get(letter, ())
        if not layouts.significant(dim) and layouts.significant(added):
            dim = tuple(f if f.role in (STACK, BATCH) else Factor(CHANNEL, f.length) for f in added if f.length > 1)
        layout.append(dim)
    return tuple(layout)


def _global_attention(builder: Builder, sources: list[DraftLayer], layout: Layout) -> DraftLayer:
    size, channels = builder.size_in(layout), layouts.extent(layout, CHANNEL)
    first, own_size = sources[0], size != sources[0].size
    keys = {"size": list(size) if own_size else None, "channels": None if channels == first.channels else channels}
    layer = builder.add("attention", list(dict.fromkeys(sources)), **keys)
    if own_size and prod(size) == 1:
        layer.follows_input_size = False
    return layer
