"""Matrix products: a dense layer with weights, attention without."""

from math import prod
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.elementwise import merged, scores_behind, with_constant
from rfreport.readers.onnx.layouts import BATCH, CHANNEL, Dim, Factor, Layout
from rfreport.readers.onnx.rows import Rows
from rfreport.readers.onnx.values import Const, Row, Tensor, Value
from rfreport.readers.onnx.windows import give_weights

_BATCH_LETTERS = "0123456789"


class _Operand(NamedTuple):
    """A tensor in a product, whose dimensions are named by letters as in `einsum`."""

    x: Tensor
    dims: dict[str, Dim]
    summed: list[Dim]
    shared: list[Dim]  # with the other operand, and kept
    own: list[Dim]

    @classmethod
    def of(cls, x: Tensor, letters: str, others: dict[str, int], result: str) -> "_Operand":
        dims = dict(zip(letters, x.layout, strict=True))
        kept = {letter: dim for letter, dim in dims.items() if letter in result}
        shared = [dim for letter, dim in kept.items() if others.get(letter, 1) > 1]
        own = [dim for letter, dim in kept.items() if others.get(letter, 1) == 1]
        return cls(x, dims, [dim for letter, dim in dims.items() if letter not in result], shared, own)

    def all_in(self, dims: list[Dim]) -> bool:
        return layouts.positions(dims) == self.x.row.positions


def _product(rows: Rows, values: list[Value | None], letters: list[str], result: str) -> Tensor:
    if any(len(set(word)) < len(word) for word in (*letters, result)):
        raise NotUnderstoodError("it takes a diagonal")
    (left, right), (left_letters, right_letters) = values, letters
    if isinstance(left, Const):
        left, right, left_letters, right_letters = right, left, right_letters, left_letters
    if not isinstance(left, Tensor) or right is None:
        raise NotUnderstoodError("one of its inputs is missing")
    lengths = [dict(zip(word, it.shape, strict=True)) for word, it in ((left_letters, left), (right_letters, right))]
    first = _Operand.of(left, left_letters, lengths[1], result)
    if isinstance(right, Const):
        return _dense(rows, first, right, lengths[1], result)
    return _between_maps(rows, first, _Operand.of(right, right_letters, lengths[0], result), result)


def _dense(rows: Rows, operand: _Operand, kernel: Const, lengths: dict[str, int], result: str) -> Tensor:
    x, letters = operand.x, "".join(operand.dims)
    summed = [place for place, letter in enumerate(letters) if letter not in result]
    if any(map(layouts.significant, operand.shared)) or layouts.extent(operand.summed, BATCH) > 1:
        raise NotUnderstoodError("it has other weights for each head, position or sample")
    read = prod(length for letter, length in lengths.items() if letter not in result)
    x = _as_channels(rows, x, summed)
    source = x.row
    if source.kind == "flatten" and source.sources[0].kind == "adaptivepool" and read == source.channels:
        source.sources[0].bound = ""  # the weights allow no other size
    written = {letter: layouts.channel_dim(n) for letter, n in lengths.items() if letter in result and n > 1}
    in_doubt = read != source.channels or not source.channels_known or source.flattened
    per_position = source.positions > 1 or (source.local and any(f.role >= 0 for dim in x.layout for f in dim))
    keys = {"in_channels": read if in_doubt else None, "per_position": per_position or None, "bias": False}
    row = rows.add("dense", [source], channels=kernel.count // read, **keys)
    give_weights(rows, row, kernel, None)
    dims = dict(zip(letters, x.layout)) | written
    return replace(x, row=row, layout=tuple(dims.get(letter, ()) for letter in result), via=None)


def _as_channels(rows: Rows, x: Tensor, places: list[int]) -> Tensor:
    """The tensor with all its channels, and nothing else, at `places`."""
    dims = [x.layout[place] for place in places]
    if 1 < layouts.positions(dims) < x.row.positions:
        settled = rows.settled(x)
        if layouts.positions(cell := [settled.layout[place] for place in places]) == 1:
            x, dims = settled, cell
    reads_all = layouts.positions(dims) == x.row.positions and any(f.role >= 0 for dim in dims for f in dim)
    if layouts.extent(dims, CHANNEL) == x.row.channels:
        if reads_all:
            return rows.flatten(x, always=x.row.kind != "flatten")
        if layouts.positions(dims) == 1:
            return x
    if x.row.on_grid and not reads_all:
        raise NotUnderstoodError("it works on part of the map, or on part of the channels")
    shape = x.shape
    rest = tuple(1 if place in places else length for place, length in enumerate(shape))
    others = layouts.reshaped((layouts.batch_dim(rows.batch), (Factor(rows.dims - 1, prod(rest) // rows.batch),)), rest)
    if others is None:
        raise NotUnderstoodError("it mixes the samples of a batch")
    cast = rows.recast(x, layouts.replaced(others, {place: layouts.channel_dim(shape[place]) for place in places}))
    if reads_all and cast.row is not x.row:
        cast.row.scrambled = False
    return cast


def _between_maps(rows: Rows, left: _Operand, right: _Operand, result: str) -> Tensor:
    for lead, other in ((left, right), (right, left)):
        in_step = [*map(layouts.significant, lead.shared)] == [*map(layouts.significant, other.shared)]
        at_each = other.x.row.positions == 1 or (other.all_in(other.shared) and in_step)
        if at_each and layouts.positions(lead.summed) == 1 and not scores_behind(other.x.row):
            # Weights that were computed from the whole map, or from the same position: the field stays local.
            layout = _layout(lead, other, result)
            row = rows.rechannelled(lead.x.row, layouts.extent(layout, CHANNEL))
            gate = rows.rechannelled(other.x.row, 1)
            if gate.scrambled and row.on_grid:
                raise NotUnderstoodError("it merges values from different positions")
            return Tensor(rows.add("mul", [row, gate]), layout)
    lead, other = (left, right) if layouts.positions(left.summed) == 1 else (right, left)
    layout, sources, weights = _layout(lead, other, result), [lead.x.row, other.x.row], {}
    behind = [scores_behind(source) for source in sources]
    if steps := behind[0] or behind[1]:
        # The scores need no row of their own: the queries, keys and values are the sources of one layer.
        inputs = steps[-1].sources
        sources = [*inputs, sources[1]] if behind[0] else [sources[0], *inputs]
        weights = {name: count for step in steps for name, count in step.weights.items()}
    sees_all = all(not it.x.row.on_grid or it.all_in(it.own) or it.all_in(it.summed) for it in (lead, other))
    if sees_all and not any(step.kind == "unknown" for step in steps):
        row = _attention(rows, sources, layout)
        counts_keys = layouts.positions(other.own) > 1 or ("size" in row.keys and row.positions > 1)
        row.bound = "shape" if row.sized and (counts_keys or left.x.tiled) else ""
    elif layouts.positions(lead.summed) == 1:
        row = rows.unknown(sources, layout, "it attends within windows, or along one axis").row
    else:
        raise NotUnderstoodError("it sums over parts of the map")
    row.weights, row.ops = weights, frozenset([] if steps else ["Scores"])
    return Tensor(row, layout, tiled=left.x.tiled)


def _layout(lead: _Operand, other: _Operand, result: str) -> Layout:
    """The result lies on the positions of `lead`; all that `other` adds to it are channels."""
    layout = []
    for letter in result:
        dim, added = lead.dims.get(letter, ()), other.dims.get(letter, ())
        if not layouts.significant(dim) and layouts.significant(added):
            dim = tuple(f if f.role == BATCH else Factor(CHANNEL, f.length) for f in added if f.length > 1)
        layout.append(dim)
    return tuple(layout)


def _attention(rows: Rows, sources: list[Row], layout: Layout) -> Row:
    size, channels = rows.size_in(layout), layouts.extent(layout, CHANNEL)
    first, own_size = sources[0], size != sources[0].size
    keys = {"size": list(size) if own_size else None, "channels": None if channels == first.channels else channels}
    row = rows.add("attention", list(dict.fromkeys(sources)), **keys)
    row.sized = row.sized and not (own_size and prod(size) == 1)
    return row


def _matmul(rows: Rows, values: list[Value | None]) -> Tensor:
    left, right = (len(value.shape) if value else 0 for value in values)
    batch = _BATCH_LETTERS[: max(left, right, 2) - 2]
    letters = [f"{batch}mk"[-left:], f"{batch}kn"[-right:] if right > 1 else "k"]
    return _product(rows, values, letters, batch + "m" * (left > 1) + "n" * (right > 1))


def _gemm(rows: Rows, call: Call) -> Tensor:
    letters = ["km" if call.get("transA") else "mk", "nk" if call.get("transB") else "kn"]
    x, bias = _product(rows, call.inputs[:2], letters, "mn"), call.input(2)
    if isinstance(bias, Tensor):
        return merged(rows, [x, bias], "Add")
    if bias and x.row.kind == "dense" and bias.count == x.row.channels and not _placeholder(rows, bias):
        del x.row.keys["bias"]
        give_weights(rows, x.row, call.constants[0], bias)
        return x
    return with_constant(rows, x, bias, "Add") if bias else x


def _placeholder(rows: Rows, bias: Const) -> bool:
    """Older opsets require a bias, so exporters supply zeros."""
    return bias.uniform and not rows.learned(bias) and not any(bias.numbers())


def _einsum(rows: Rows, call: Call) -> Tensor:
    terms, arrow, result = call.get("equation").replace(" ", "").partition("->")
    words = terms.split(",")
    if len(words) != 2 or not arrow:
        raise NotUnderstoodError("it is not a product of two tensors")
    spare = [len(it.shape) - len(word) + 3 if it and "..." in word else 0 for word, it in zip(words, call.inputs)]
    batch = _BATCH_LETTERS[: max(spare)]
    letters = [word.replace("...", batch[len(batch) - count :]) for word, count in zip(words, spare)]
    return _product(rows, call.inputs, letters, result.replace("...", batch))


def _fused_attention(rows: Rows, call: Call) -> Tensor:
    if call.node.domain or call.get("is_causal") or len(call.tensors) != 3 or call.constants:
        raise NotUnderstoodError("it may mask attention, so that a position does not see all others")
    batch = _BATCH_LETTERS[: len(call.tensors[0].layout) - 2]
    scores = _product(rows, call.inputs[:2], [f"{batch}mk", f"{batch}nk"], f"{batch}mn")
    return _matmul(rows, [scores, call.inputs[2]])


HANDLERS = {
    "MatMul": lambda rows, call: _matmul(rows, call.inputs),
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Attention": _fused_attention,
}
