"""Matrix products: a dense layer with weights, attention without.

Every product is an `einsum` of two operands. Each dimension of an operand is summed over, shared with the other
operand, or its own. Which factors of the map's axes lie in each of the three says which positions meet.
"""

from functools import lru_cache
from math import prod

import numpy as np

from rfreport.readers.builder import grid, layouts, reductions, regions
from rfreport.readers.builder.attention import masks
from rfreport.readers.builder.attention.relations import paired
from rfreport.readers.builder.attention.scores import (
    Side,
    add_global,
    result_layout,
    scores,
    state_macs,
    weighted_sum,
    with_keys_counted,
)
from rfreport.readers.builder.core import Builder, give_weights
from rfreport.readers.builder.elementwise import combine
from rfreport.readers.builder.layouts import BATCH, CHANNEL, KEY, STACK, Dim, Factor, Layout
from rfreport.readers.builder.moving import stacks, unfolding
from rfreport.readers.builder.signals import bins
from rfreport.readers.builder.values import Constant, Operand, Tensor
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
    left_letters, right_letters, result = _letters(equation, len(left.shape), len(right.shape))
    return _product(builder, left, left_letters, right, right_letters, result)


@lru_cache(maxsize=256)
def _letters(equation: str, *ranks: int) -> tuple[str, str, str]:
    """One for each dimension of the two operands and of the result."""
    terms, arrow, result = equation.replace(" ", "").partition("->")
    words = terms.split(",")
    if len(words) != 2 or not arrow:
        raise NotUnderstoodError("it is not a product of two tensors")
    unnamed = [rank - len(word) + 3 if "..." in word else 0 for word, rank in zip(words, ranks)]
    batch = _BATCH_LETTERS[: max(unnamed)]
    letters = [word.replace("...", batch[len(batch) - count :]) for word, count in zip(words, unnamed)]
    return letters[0], letters[1], result.replace("...", batch)


def linear(builder: Builder, x: Operand, kernel: Operand, bias: Operand | None = None) -> Tensor:
    """`x @ kernel.T + bias`."""
    if isinstance(x, Tensor) and isinstance(kernel, Constant) and _is_plain_dense(x, kernel):
        count, read = kernel.shape
        if bias is None or (isinstance(bias, Constant) and bias.weights and bias.shape == (count,)):
            return _add_dense(builder, x, kernel, read, (*x.layout[:-1], layouts.channel_dim(count)), bias)
    product = einsum(builder, "...k,nk->...n", x, kernel)
    return combine(builder, "add", [product, bias]) if bias else product


def _is_plain_dense(x: Tensor, kernel: Constant) -> bool:
    """As nearly all are: it reads all channels and nothing else, so there is no more to find out."""
    layer = x.layer
    reads_channels = kernel.shape[1:] == (layer.channels,) and x.layout[-1:] == (layouts.channel_dim(layer.channels),)
    return reads_channels and layer.samples == 1 and not layer.holds_scores


def attention(
    builder: Builder,
    queries: Operand,
    keys: Operand,
    values: Operand,
    mask: Operand | None = None,
    band: tuple[int | None, int | None] = (None, None),
) -> Tensor:
    """The last two dimensions of each are its tokens and their features, and the one before counts the heads.

    A mask is added to the scores, or is false for the pairs to leave out. `band` leaves so many keys behind and ahead.
    """
    heads = queries.shape[-3] if len(queries.shape) > 2 else 1
    keys, values = (_for_each_head(builder, it, heads) for it in (keys, values))
    x = einsum(builder, "...mk,...nk->...mn", queries, keys)
    if isinstance(mask, Constant) and mask.as_mask is not None and mask.as_mask.dtype == np.bool_:
        x = masks.filled(builder, x, mask, -np.inf, invert=True)
    elif mask:
        x = combine(builder, "add", [x, mask])
    x = masks.banded(builder, x, *band)
    return matmul(builder, reductions.softmax(builder, x, [-1]), values)


def _for_each_head(builder: Builder, x: Operand, heads: int) -> Operand:
    """Several heads of the queries may share one of the keys."""
    if isinstance(x, Tensor) and x.rank > 2 and 1 < x.shape[-3] < heads:
        return grid.with_length(builder, x, x.rank - 3, heads)
    return x


def _product(
    builder: Builder, left: Operand, left_letters: str, right: Operand, right_letters: str, result: str
) -> Tensor:
    _check_letters(left_letters, right_letters, result)
    if isinstance(left, Constant):
        left, right, left_letters, right_letters = right, left, right_letters, left_letters
    if not isinstance(left, Tensor):
        raise NotUnderstoodError("it reads no tensor")
    if left.layer.samples > 1 or (isinstance(right, Tensor) and right.layer.samples > 1):
        left, right = _with_samples_apart(builder, left, left_letters, right, right_letters, result)
    right_lengths = dict(zip(right_letters, right.shape, strict=True))
    first = Side.of(left, left_letters, right_lengths, result)
    if isinstance(right, Constant):
        return _dense(builder, first, right, right_lengths, result)
    second = Side.of(right, right_letters, dict(zip(left_letters, left.shape)), result)
    lengths = {letter: max(n, right_lengths.get(letter, 1)) for letter, n in zip(left_letters, left.shape)}
    macs = prod((right_lengths | lengths).values()) // builder.batch
    return _of_maps(builder, first, second, result, macs)


@lru_cache(maxsize=256)
def _check_letters(left: str, right: str, result: str) -> None:
    if any(len(set(word)) < len(word) for word in (left, right, result)):
        raise NotUnderstoodError("it takes a diagonal")
    if (set(left) ^ set(right)) - set(result):
        raise NotUnderstoodError("it sums over a dimension that only one of its operands has")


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


def _dense(builder: Builder, side: Side, kernel: Constant, lengths: dict[str, int], result: str) -> Tensor:
    letters, x = "".join(side.dims), side.x
    if layouts.extent([*side.summed.values(), *side.shared.values()], BATCH) > 1:
        raise NotUnderstoodError("it has other weights for each sample, or mixes the samples of a batch")
    read = prod(length for letter, length in lengths.items() if letter not in result)
    places = [place for place, letter in enumerate(letters) if letter not in result]
    written = {
        it: layouts.channel_dim(n) for it, n in lengths.items() if it in result and it not in side.shared and n > 1
    }
    mixed = layouts.positions(side.summed.values())
    if mixed > 1 and x.layer.on_grid and not x.layer.sees_all and _is_sparse(kernel):
        raise NotUnderstoodError("it mixes positions by a matrix that is mostly zeros")
    if mixed > 1 and x.layer.on_grid and (mixed < x.layer.positions or side.shared):
        if _mixes_tokens(side, written):
            return _token_mixing(builder, side, kernel, next(iter(written)), result)
        binned = bins.from_axes(builder, x, places[0]) if len(places) == 1 else x
        x = binned if binned is not x else regions.merged_patches(builder, x, places) or x
    summed = [x.layout[place] for place in places]
    has_others = side.shared or layouts.extent(summed, CHANNEL) != x.layer.channels
    if side.shared and layouts.positions(summed) > 1 and (x.layer.sees_all or not x.layer.on_grid):
        x = grid.as_vector(builder, x)
        summed = [x.layout[place] for place in places]
    if has_others and layouts.positions(summed) == 1 and (side.shared or x.layer.positions > 1):
        dims = dict(zip(letters, x.layout)) | written
        return _dense_on_some(builder, x, kernel, read, tuple(dims.get(letter, ()) for letter in result), side)
    if side.shared:
        raise NotUnderstoodError("it has other weights for each head or position")
    x = as_channels(builder, x, places)
    dims = dict(zip(letters, x.layout)) | written
    return _add_dense(builder, x, kernel, read, tuple(dims.get(letter, ()) for letter in result))


def _add_dense(
    builder: Builder, x: Tensor, kernel: Constant, read: int, layout: Layout, bias: Constant | None = None
) -> Tensor:
    """Each of its results sums `read` values, which are all the channels of `x`."""
    source = x.layer
    if source.kind == "flatten" and source.sources[0].kind == "adaptivepool" and read == source.channels:
        source.sources[0].fixed_for_size = ""  # the weights allow no other size
    in_doubt = read != source.channels or not source.channels_known or source.flattened
    per_position = source.positions > 1 or (source.local and layouts.has_axes(x.layout))
    keys = {"in_channels": read if in_doubt else None, "per_position": per_position or None}
    layer = builder.add("dense", [source], channels=kernel.count // read, **keys, bias=None if bias else False)
    give_weights(layer, kernel)
    if bias:
        layer.weights |= bias.weights
    regions.count_each_value_once(layer, x)
    return Tensor(layer, layout, in_windows=x.in_windows)


def _dense_on_some(builder: Builder, x: Tensor, kernel: Constant, read: int, layout: Layout, side: Side) -> Tensor:
    """Weights for some of the channels at a time, as for each head; they may also differ with the position."""
    channels = layouts.extent(layout, CHANNEL)
    groups = x.layer.channels // read
    if side.shared or groups * read != x.layer.channels:
        layer = builder.add("pointwise", [x.layer], channels=channels, macs=channels * read, macs_per="position")
        if layouts.positions(side.shared.values()) > 1:
            layer.fix_for_size("table of weights")
    else:
        layer = builder.add("conv", [x.layer], channels=channels, kernel=1, bins=groups, bias=False)
    give_weights(layer, kernel)
    regions.count_each_value_once(layer, x)
    return Tensor(layer, layout, in_windows=x.in_windows)


def _is_sparse(kernel: Constant) -> bool:
    """As a matrix that resamples or smooths is. Each result then reads far fewer positions than are summed."""
    return kernel.values is not None and 0 < int(np.count_nonzero(kernel.values)) <= kernel.count // 2


def _mixes_tokens(side: Side, written: dict[str, Dim]) -> bool:
    """Whether a dense layer over some positions writes a value for each that it reads, and leaves channels aside."""
    summed = [dim for dim in side.summed.values() if layouts.significant(dim)]
    if len(summed) != 1 or layouts.shape_of(tuple(summed)) != layouts.shape_of(tuple(written.values())):
        return False
    return layouts.extent(summed, CHANNEL) < side.x.layer.channels


def _token_mixing(builder: Builder, side: Side, kernel: Constant, letter: str, result: str) -> Tensor:
    """Each value that it writes reads all that were summed, so it may as well lie where one of them did."""
    x, summed = side.x, next(it for it, dim in side.summed.items() if layouts.significant(dim))
    place = list(side.dims).index(summed)
    layer = regions.mixed(builder, x, [place], macs=x.layer.channels * x.shape[place], macs_per="output")
    whole = any(1 < run.length == length for run, length in zip(regions.runs_within(x, [place]), x.layer.size))
    if whole:
        layer.fix_for_size("number of tokens")
    give_weights(layer, kernel)
    dims = side.dims | {letter: side.dims[summed]}
    return Tensor(layer, tuple(dims.get(it, ()) for it in result), in_windows=x.in_windows)


def as_channels(builder: Builder, x: Tensor, places: list[int]) -> Tensor:
    """The tensor with all its channels, and nothing else, at `places`."""
    if len(places) == 1:
        x = bins.from_axes(builder, x, places[0])
    dims = [x.layout[place] for place in places]
    reads_all = layouts.positions(dims) == x.layer.positions and layouts.has_axes(dims)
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
        regridded.layer.scrambled, regridded.layer.sees_all = False, not x.layer.detached
    return regridded


def _of_maps(builder: Builder, left: Side, right: Side, result: str, macs: int) -> Tensor:
    sums = [layouts.positions(side.summed.values()) > 1 for side in (left, right)]
    if all(sums):
        return _summed_over_both(builder, left, right, result, macs)
    for lead, other in ((left, right), (right, left)):
        counts_keys = any(factor.role == KEY for dim in lead.summed.values() for factor in dim)
        is_weights = lead.x.layer.holds_scores and counts_keys and unfolding.has_taps(other.summed)
        if is_weights or layouts.positions(other.summed.values()) > 1:
            return weighted_sum(builder, lead, other, result, macs)
    for lead, other in ((left, right), (right, left)):
        if unfolding.has_taps(other.own) and unfolding.seen_through(other.x.layer, other.dims)[0] is not other.x.layer:
            return scores(builder, lead, other, result, macs)
    if left.x.layer.masked or right.x.layer.masked:
        raise NotUnderstoodError("its values do not lie as the keys of its masked scores did")
    if gated := _gated(builder, left, right, result, macs):
        return gated
    if layouts.positions(left.own.values()) == 1 < layouts.positions(right.own.values()):
        left, right = right, left
    return scores(builder, left, right, result, macs)


def _gated(builder: Builder, left: Side, right: Side, result: str, macs: int) -> Tensor | None:
    """A product with weights that were computed from the whole map, or from the same position: it stays local."""
    for lead, other in ((left, right), (right, left)):
        if other.x.layer.positions == 1 or (layouts.positions(other.own.values()) == 1 and _in_step(lead, other)):
            layout = result_layout(lead, other, result)
            if other.x.layer.on_grid and not unfolding.has_taps(other.own):  # its channels may be keys, and get masked
                layout = with_keys_counted(
                    layout, [at for at, it in enumerate(result) if it in other.own], other, result
                )
            return _multiplied(builder, lead.x, other.x, layout, macs)
    return None


def _in_step(lead: Side, other: Side) -> bool:
    """Whether the dimensions that the operands have in common pair each position with itself."""
    if any(length not in (1, own) for length, own in zip(other.x.layer.size, lead.x.layer.size)):
        return False
    pairs = [paired(lead.dims[letter], dim) for letter, dim in (other.shared | other.summed).items()]
    return all(each is not None and all(ours == theirs for ours, theirs in each) for each in pairs)


def _multiplied(builder: Builder, x: Tensor, other: Tensor, layout: Layout, macs: int) -> Tensor:
    layer = builder.with_channels(x.layer, layouts.extent(layout, CHANNEL))
    gate = builder.with_channels(other.layer, 1)
    if gate.scrambled and layer.on_grid:
        raise NotUnderstoodError("it merges values from different positions")
    product = builder.add("mul", [layer, gate])
    state_macs(product, macs, in_pairs=False)
    return Tensor(product, layout)


def _summed_over_both(builder: Builder, left: Side, right: Side, result: str, macs: int) -> Tensor:
    """Keys times values in linear attention, or the scores between channels: over the map, or over each part of it."""
    if left.x.layer.masked or right.x.layer.masked:
        raise NotUnderstoodError("it sums over the queries of masked attention")
    if layouts.positions(right.own.values()) > 1:
        left, right = right, left
    layout, sources = result_layout(left, right, result), [left.x.layer, right.x.layer]
    whole = all(layouts.positions(side.summed.values()) == side.x.layer.positions for side in (left, right))
    in_step = left.x.layer.size == right.x.layer.size and _in_step(left, right)
    if not whole and in_step and layouts.positions(right.own.values()) == 1 and any(it.on_grid for it in sources):
        summed = [tuple(factor for factor in dim if factor.role >= 0) for dim in left.summed.values()]
        product = _multiplied(builder, left.x, right.x, (*layout, *summed), macs)
        return reductions.reduce(builder, product, range(len(layout), product.rank), "sum", keep=False)
    if not whole and not any(it.sees_all for it in sources) and not all(it.detached for it in sources):
        raise NotUnderstoodError("it sums over parts of the map")
    layer = add_global(builder, sources, builder.size_in(layout), layouts.extent(layout, CHANNEL))
    state_macs(layer, macs, in_pairs=False)
    if left.x.in_windows or layer.positions > 1:
        layer.fix_for_size("shape")
    return Tensor(layer, layout, in_windows=left.x.in_windows)
