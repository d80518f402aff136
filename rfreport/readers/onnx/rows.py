"""The layers read so far, each with its shape."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import onnx
from msgspec import json
from msgspec.structs import replace

from rfreport.config.layers import SCHEMAS
from rfreport.config.source import Map
from rfreport.config.validate import checked
from rfreport.geometry.steps import Step, apply
from rfreport.network.axes import Windowed
from rfreport.network.base import Op, Shape, Size
from rfreport.network.windows import Pairs
from rfreport.readers.lowering import Context, lower
from rfreport.readers.model import NotUnderstoodError, compacted
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.layouts import CHANNEL, Dim, Factor, Layout
from rfreport.readers.onnx.values import Const, Row, Tensor

_LONGEST_FUSED = 8
_READS_ALL = ("globalpool", "attention")


def step_of(kind: str, keys: Mapping[str, Any], shapes: tuple[Shape, ...]) -> Step:
    return apply(_op(kind, json.encode(keys), len(shapes[0].size or ())), shapes)


@lru_cache(maxsize=4096)
def _op(kind: str, keys: bytes, dims: int) -> Op:
    return lower(checked(Map(json.decode(keys)), SCHEMAS[kind]), Context(kind, dims, None))


def per_axis(values: Sequence[Any], default: Any = None) -> Any:
    """One value where the axes agree; None where that is the default."""
    value = compacted(values)
    return None if value == default else value


def sides_of(row: Row) -> Pairs:
    """What a `pad` adds before and after on each axis; negative for a `crop`."""
    return sides_in(step_of(row.kind, row.keys, (row.sources[0].shape,)))


def sides_in(step: Step) -> Pairs:
    return tuple((axis.before, axis.after) for axis in step.edges[0].maps if isinstance(axis, Windowed))


class Rows:
    def __init__(self, dims: int, batch: int, baked: bool, parameters: Mapping[str, str] | None, producer: str) -> None:
        self.producer = producer
        self.dims = dims
        self.batch = batch
        self.baked = baked  # whether a plain number in the graph may have been computed from the input's size
        self.parameters = parameters  # if it is known what is learned: each such tensor's name, and its first name
        self.rows: list[Row] = []
        self.lengths: list[tuple[Row, int]] = []  # the row and axis behind each positive tag, from 1
        self.node = onnx.NodeProto()  # the one being read

    @property
    def converted(self) -> bool:
        """Whether one of TensorFlow's converters wrote the file."""
        return self.producer.startswith(("tf2onnx", "keras2onnx", "tflite2onnx"))

    def start(self, size: Size, channels: int) -> Row:
        self.rows.append(Row("input", [], {}, self.node, 0, size, channels))
        return self.rows[0]

    def add(self, kind: str, sources: list[Row], /, **given: Any) -> Row:
        """Append a row. Keys set to None are left out, and `like` is a row."""
        like: Row | None = given.pop("like", None)
        keys, first = {key: value for key, value in given.items() if value is not None}, sources[0]
        shapes = [source.shape for source in sources]
        if not first.channels_known and "in_channels" in keys:
            shapes[0] = Shape(first.size, keys["in_channels"])
        step = step_of(kind, keys | {"like": "like"} if like else keys, (*shapes, like.shape) if like else (*shapes,))
        size, channels = step.shape.size or first.size, step.shape.channels or keys.get("channels") or first.channels
        row = Row(kind, sources, keys, self.node, len(self.rows), size, channels, like)
        row.local = any(source.local and edge.local for source, edge in zip(sources, step.edges))
        row.local = row.local if step.edges else first.local
        row.size_known = not step.misfit and all(it.size_known for it in (*sources, like or first))
        row.channels_known = "channels" in keys or all(source.channels_known for source in sources)
        reads_all = kind == "dense" and first.positions == 1
        row.scrambled = not (reads_all or kind in _READS_ALL) and any(source.scrambled for source in sources)
        row.sized = not (kind == "globalpool" or (reads_all and not first.local)) and any(s.sized for s in sources)
        if first.flattened and kind in ("split", "pointwise") and keys.keys() & {"channels", "offset"}:
            row.bound = "number of values"
        self.rows.append(row)
        return row

    def function(self, kind: str, source: Row, ops: frozenset[str], /, **keys: Any) -> Row:
        """Append a row without weights that works on each position alone; a run of them may fuse into one."""
        row = self.add(kind, [source], **keys)
        row.function_of, row.ops = (source, *source.function_of)[:_LONGEST_FUSED], ops
        return row

    def unknown(self, sources: list[Row], layout: Layout, reason: str) -> Tensor:
        """Append an unknown row, which is taken to have this layout so that the rest can be read."""
        row = self.add("unknown", list(dict.fromkeys(sources)), op=self.node.op_type or None, reason=reason or None)
        row.size, row.channels = self.size_in(layout), layouts.extent(layout, CHANNEL)
        row.local = any(source.local or source.scrambled for source in sources)
        row.size_known = all(source.size_known for source in sources)
        row.scrambled = row.channels_known = False
        return Tensor(row, layout)

    def rechannelled(self, row: Row, channels: int) -> Row:
        return row if channels == row.channels else self.add("pointwise", [row], channels=channels)

    def recast(self, x: Tensor, layout: Layout, always: bool = False) -> Tensor:
        """The same values on other axes, which takes them off the input's grid."""
        source, size, channels = x.row, self.size_in(layout), layouts.extent(layout, CHANNEL)
        if size == source.size and not source.local and not always:
            return Tensor(source, layout)
        if set(size) == {1}:
            row = self.add("flatten", [source])
        else:
            row = self.add("reshape", [source], size=per_axis(size), channels=channels)
            row.bound, row.sized = "shape" if source.sized else "", False
        row.node = x.via or row.node
        row.scrambled = source.scrambled or source.on_grid
        return Tensor(row, layout)

    def flatten(self, x: Tensor, always: bool = False) -> Tensor:
        return self.recast(x, layouts.vector(x.shape, self.batch), always)

    def along(self, x: Tensor, places: Sequence[int]) -> Tensor:
        """Recast so that the dimensions at `places` are the last axes, and the others are channels."""
        shape, first = x.shape, self.dims - len(places)
        if first < 0:
            raise NotUnderstoodError("it works on more axes than the input has")
        axes = {place: (Factor(first + order, shape[place]),) for order, place in enumerate(places)}
        rest = layouts.vector(tuple(1 if place in axes else n for place, n in enumerate(shape)), self.batch)
        return self.recast(x, layouts.replaced(rest, axes))

    def settled(self, x: Tensor) -> Tensor:
        """Make a layer of a pixel shuffle, or of its inverse, that was spelled out as reshapes."""
        size, dims = x.row.size, [layouts.significant(dim) for dim in x.layout]
        grown: dict[int, Factor] = {}
        shrunk: dict[int, Factor] = {}
        for place, dim in enumerate(dims):
            if [factor.role < 0 for factor in dim] == [False, True] and dim[1].role == CHANNEL:
                if dim[0].length == size[dim[0].role]:
                    grown[place] = Factor(dim[0].role, dim[0].length * dim[1].length)
            elif len(dim) == 1 and dim[0].step > 1 and dim[0].step * dim[0].length == size[dim[0].role]:
                shrunk[place] = Factor(dim[0].role, dim[0].length)
        changed = grown or shrunk
        scale = [1] * self.dims
        for factor in changed.values():
            scale[factor.role] = max(factor.length, size[factor.role]) // min(factor.length, size[factor.role])
        others = {place: dim for place, dim in enumerate(dims) if place not in changed}
        axes = {factor.role for factor in changed.values()}
        cells = [place for place, dim in others.items() if any(factor.role in axes for factor in dim)]
        if not changed or len(cells) != (not grown):
            return x
        new: dict[int, Dim] = {place: (factor,) for place, factor in changed.items()}
        if cells:
            if any(factor.role not in (CHANNEL, *axes) for factor in dims[cells[0]]):
                return x
            new[cells[0]] = layouts.channel_dim(x.shape[cells[0]])
        source, kind = x.row, "pixelshuffle" if grown else "pixelunshuffle"
        if grown and "Tile" in source.ops and len(source.sources) == layouts.extent([dims[p] for p in grown], CHANNEL):
            source, kind = source.sources[0], "upsample"
        row = self.add(kind, [source], scale=per_axis(scale))
        row.node = x.via or row.node
        return Tensor(row, layouts.replaced(x.layout, new))

    def gridded(self, x: Tensor, places: Sequence[int]) -> tuple[Tensor, dict[int, int]]:
        """The tensor with whole axes at `places`, and the axis at each. A place of length 1 may be given none."""
        for tried in self._readings(x, places):
            size, layout = tried.row.size, tried.layout
            found = {place: layouts.whole_axis(layout[place], size) for place in places}
            axes = {place: axis for place, axis in found.items() if axis is not None}
            if any(layouts.significant(layout[place]) for place in places if place not in axes):
                continue
            if tried.row.positions == 1 and len(places) == self.dims:
                return tried, dict(zip(places, range(self.dims)))
            spare = [axis for axis in range(self.dims) if size[axis] == 1 and axis not in axes.values()]
            return tried, axes | dict(zip([place for place in places if place not in axes], spare))
        raise NotUnderstoodError("it works along a dimension that is not a whole axis of the map")

    def _readings(self, x: Tensor, places: Sequence[int]) -> Iterator[Tensor]:
        yield x
        yield self.settled(x)
        if not x.row.on_grid:
            yield self.along(x, places)

    def placed(self, x: Tensor, row: Row, axes: Mapping[int, int]) -> Tensor:
        """The output of a row that changed the lengths of `axes`."""
        dims = {place: (Factor(axis, row.size[axis]),) for place, axis in axes.items()}
        return replace(x, row=row, layout=layouts.replaced(x.layout, dims), via=None)

    def spread(self, axes: Mapping[int, int], values: Mapping[int, Any], neutral: Any) -> list[Any]:
        """A setting for each dimension of a tensor, as one for each axis of the network."""
        if any(value != neutral and place not in axes for place, value in values.items()):
            raise NotUnderstoodError("it works along an axis that the input does not have")
        by_axis = {axis: values.get(place, neutral) for place, axis in axes.items()}
        return [by_axis.get(axis, neutral) for axis in range(self.dims)]

    def learned(self, value: Const | None, certain: bool = False) -> dict[str, int]:
        """The weights behind a constant, each under a name that all its users share.

        A file does not say what is learned. A kernel or a bias is `certain`; otherwise it takes a stored tensor that
        has a module's name, or several different values.
        """
        if value is None:
            return {}
        if self.parameters is not None:
            return {self.parameters[name]: it.count for name, it in value.stored.items() if name in self.parameters}
        named = {name for name in value.stored if "." in name or name.startswith("onnx::")}
        weights = [it for name, it in value.stored.items() if name in named or (it.count > 1 and not it.uniform)]
        return {self._sharing_name(weight): weight.count for weight in ([value] if certain else weights)}

    def _sharing_name(self, weight: Const) -> str:
        # Exporters store equal tensors once, such as the untrained scales of all norms: that is no sharing.
        merely_equal = weight.uniform or (weight.data is None and weight.count == max(weight.shape, default=1))
        return f"{weight.source}@{len(self.rows)}@{self.node.output[0]}" if merely_equal else weight.source

    def size_in(self, layout: Layout) -> Size:
        return tuple(layouts.extent(layout, axis) for axis in range(self.dims))
