"""Convolutions and poolings."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rfreport.network.base import Shape, Size
from rfreport.network.windows import Pairs
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.layouts import CHANNEL, Dim, Factor
from rfreport.readers.onnx.resizing import rechannelled
from rfreport.readers.onnx.rows import Rows, per_axis, sides_in, sides_of, step_of
from rfreport.readers.onnx.values import Const, Row, Tensor

_SAME_MODULES = ("Conv2dSame", "Pool2dSame", "SamePadding")  # timm's and EfficientNet-PyTorch's
_LARGEST_USUAL_POOL = 3


class _Window:
    """A node's window, on the network's axes."""

    def __init__(self, rows: Rows, call: Call, x: Tensor, kernel: Sequence[int]) -> None:
        if len(x.layout) != len(kernel) + 2 or call.get("channels_last"):
            raise NotUnderstoodError("its kernel does not have the axes of its input")
        self._rows, self._call, self._places = rows, call, range(2, len(x.layout))
        self.phases = self._phases(x)
        if self.phases:
            self.x, self.axes = x, {place: factor.role for place, factor in self.phases.items()}
        else:
            self.x, self.axes = rows.gridded(x, self._places)
        if self.x.row.scrambled:
            raise NotUnderstoodError("it slides over values that were taken off the input's grid")
        self._in_order = [*map(self.axes.get, self._places)] == [*range(rows.dims)]  # as nearly always
        self.kernel = self.each(kernel, 1)
        self.stride, self.dilation = self.each(call.get("strides"), 1), self.each(call.get("dilations"), 1)
        pads = call.get("pads")
        self.pads = tuple(self.each(pads and list(zip(pads[: len(kernel)], pads[len(kernel) :])), (0, 0)))
        self.rule = call.get("auto_pad", "NOTSET")
        for factor in self.phases.values():
            self.dilation[factor.role] *= factor.step

    def _phases(self, x: Tensor) -> dict[int, Factor]:
        """Its dimensions, if each is every nth sample of an axis and the rest are in the batch: that dilates it."""
        call, dims = self._call, [layouts.significant(dim) for dim in x.layout[2:]]
        plain = call.op == "Conv" and not any(call.get("pads", ())) and set(call.get("strides", [1])) == {1}
        if not plain or "SAME" in call.get("auto_pad", "") or layouts.positions(x.layout[:1]) == 1:
            return {}
        outer = all(len(dim) == 1 and dim[0].role >= 0 and dim[0].step > 1 for dim in dims)
        if not outer or any(factor.step * factor.length != x.row.size[factor.role] for (factor,) in dims):
            return {}
        return {place: factor for place, (factor,) in zip(self._places, dims)}

    def output(self, row: Row, channels: Dim) -> Tensor:
        dims = {place: (f._replace(length=row.size[f.role] // f.step),) for place, f in self.phases.items()} | {
            1: channels
        }
        x = replace(self.x, row=row, layout=tuple(dims.get(place, dim) for place, dim in enumerate(self.x.layout)))
        return x if self.phases else self._rows.placed(x, row, self.axes)

    def each(self, values: Sequence[Any] | None, neutral: Any) -> list[Any]:
        if values and self._in_order and len(values) == len(self._places):
            return list(values)
        return self._rows.spread(self.axes, dict(zip(self._places, values, strict=True)) if values else {}, neutral)

    def keys(self, pooling: bool = False) -> dict[str, Any]:
        default = self.kernel if pooling else [1] * len(self.kernel)
        stride = None if self.stride == default else per_axis(self.stride)
        return {"kernel": per_axis(self.kernel), "stride": stride, "dilation": per_axis(self.dilation, 1)}

    def same(self, size: Size) -> Pairs:
        """What SAME pads a map of this size with."""
        return sides_in(step_of("maxpool", self.keys(pooling=True) | {"pad": "same"}, (Shape(size, 1),)))

    def add(self, kind: str, **keys: Any) -> Row:
        source, pads, strided = self.x.row, self.pads, max(self.stride) > 1
        keys |= self.keys(pooling=kind != "conv")
        if self.rule == "SAME_UPPER":
            return self._rows.add(kind, [source], **keys | {"pad": "same", "ceil": None})
        if self.rule == "SAME_LOWER":
            row = self._rows.add(kind, [source], **keys, pad=per_axis([pair[::-1] for pair in self.same(source.size)]))
            row.bound = "padding" if strided else ""
            return row
        # Exporters turn SAME into the amounts that it comes to, in the window or in a Pad before it.
        apart = source.kind == "pad" and "mode" not in source.keys and not any(map(any, pads))
        unpadded, pads = (source.sources[0], sides_of(source)) if apart else (source, pads)
        may_be_same = strided and (apart or self._rows.baked) and pads == self.same(unpadded.size)
        if may_be_same and apart and "Ceil" in source.ops and any(map(any, pads)):
            return self._rows.add(kind, [unpadded], **keys, pad="same")
        row = self._rows.add(kind, [source], **keys, pad=per_axis(self.pads, 0))
        if may_be_same and self._rows.baked and (any(before != after for before, after in pads) or self._hints_same()):
            row.bound = "padding, which may stand for SAME,"
            row.holds = lambda size_of: pads == self.same(size_of(unpadded))
        elif self._rows.baked and not apart and len(pads) > 1 and any(map(self._pads_to_a_size, range(len(pads)))):
            row.bound = "padding"
        return row

    def _pads_to_a_size(self, axis: int) -> bool:
        """Lopsided, and more than the window needs: an exporter has folded padding to a multiple into it."""
        before, after = self.pads[axis]
        return bool(before != after and before + after > self.dilation[axis] * (self.kernel[axis] - 1))

    def _hints_same(self) -> bool:
        # TensorFlow's converters write `pads` for SAME only, even where they are 0.
        if self._rows.converted:
            return self._call.get("pads") is not None
        return any(name in _notes(self._call) for name in _SAME_MODULES)

    def add_transposed(self, **keys: Any) -> Row:
        source, pads, extra = self.x.row, self.pads, self.each(self._call.get("output_padding"), 0)
        target = self._call.get("output_shape")
        if target or self.rule.startswith("SAME"):
            full = step_of("deconv", self.keys() | {"output_pad": extra}, (Shape(source.size, 1),)).shape.size or ()
            same = [length * stride for length, stride in zip(source.size, self.stride)]
            wanted = self.each(target[-len(self._places) :], 1) if target else same
            excess = [whole - length for whole, length in zip(full, wanted, strict=True)]
            extra = [more + max(-over, 0) for more, over in zip(extra, excess)]
            order = 1 if self.rule == "SAME_UPPER" else -1
            pads = tuple((max(over, 0) // 2, (max(over, 0) + 1) // 2)[::order] for over in excess)
        keys |= self.keys() | {"pad": per_axis(pads, 0), "output_pad": per_axis(extra, 0)}
        row = self._rows.add("deconv", [source], **keys)
        row.bound = "output size" if target else ""
        return row


def conv(rows: Rows, call: Call) -> Tensor:
    x, kernel, bias, groups = call.x, call.weight(1), call.const(2), call.get("group", 1)
    if len(call.inputs) > 3:
        raise NotUnderstoodError("it adds another input to its result")
    transposed, (first, second, *taps) = call.op == "ConvTranspose", kernel.shape
    read, written = (first, second * groups) if transposed else (second * groups, first)
    window = _Window(rows, call, x, taps)
    x, source = window.x, window.x.row
    if not layouts.only_channels(x.layout[1]) or layouts.extent(x.layout[1:2], CHANNEL) != source.channels:
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    depthwise = groups == read > 1
    keys = {
        "channels": None if depthwise and written == read else written,
        "in_channels": read if read != source.channels or not source.channels_known else None,
        "groups": "depthwise" if depthwise else groups if groups > 1 else None,
        "bias": None if bias else False,
    }
    row = window.add_transposed(**keys) if transposed else window.add("conv", **keys)
    row.channels_known = True
    give_weights(rows, row, kernel, bias)
    return window.output(row, layouts.channel_dim(written))


def give_weights(rows: Rows, row: Row, kernel: Const | None, bias: Const | None) -> None:
    """Record a layer's main weights and its bias; the former's name is the layer's too, if it is a module's."""
    row.weights = rows.learned(kernel, certain=True)
    shared_with = next(iter(row.weights), None) if rows.parameters is None else None
    row.weights |= {f"{shared_with}+": bias.count} if bias and shared_with else rows.learned(bias, certain=True)
    for weight in (kernel, bias):
        for name in (weight.source, *weight.stored) if weight else ():
            path, found, _ = name.replace(".parametrizations.", ".").rpartition(".weight")
            row.label = row.label or (path if found else "")


def pool(rows: Rows, call: Call) -> list[Tensor]:
    if across := _across_channels(rows, call):
        return [across] * 2
    window = _Window(rows, call, call.x, call.get("kernel_shape"))
    source = window.x.row
    if _was_adaptive(rows, call):
        size = [length // kernel for length, kernel in zip(source.size, window.kernel)]
        row = rows.add("adaptivepool", [source], size=per_axis(size))
        row.bound = "output size"
    else:
        row = window.add("maxpool" if call.op == "MaxPool" else "avgpool", ceil=bool(call.get("ceil_mode")) or None)
    if rows.baked and source.sized and tuple(window.kernel) == source.size and max(source.size) > _LARGEST_USUAL_POOL:
        row.bound, row.holds = (
            "kernel, which may stand for the whole map,",
            lambda size_of: size_of(source) == source.size,
        )
    return [window.output(row, window.x.layout[1])] * 2  # the indices of the maxima have the same field


def _across_channels(rows: Rows, call: Call) -> Tensor | None:
    """A pooling along a dimension of channels only, as in PyTorch's local response norm."""
    x, kernel = call.x, call.get("kernel_shape")
    strides, pads = call.get("strides", [1] * len(kernel)), call.get("pads", [0] * 2 * len(kernel))
    moving = [
        order for order, taps in enumerate(kernel) if taps * strides[order] > 1 or any(pads[order :: len(kernel)])
    ]
    if len(moving) != 1 or call.get("auto_pad", "NOTSET") != "NOTSET" or set(call.get("dilations", [1])) != {1}:
        return None
    order, place = moving[0], moving[0] + 2
    if x.shape[place] == 1 or not layouts.only_channels(x.layout[place]):
        return None
    keys = {"kernel": kernel[order], "stride": strides[order], "pad": [pads[order :: len(kernel)]]}
    step = step_of("maxpool", keys | {"ceil": bool(call.get("ceil_mode"))}, (Shape((x.shape[place],), 1),))
    return rechannelled(rows, x, place, step.shape.positions or 0)


def _was_adaptive(rows: Rows, call: Call) -> bool:
    """PyTorch writes an adaptive pooling as the window that it comes to; its older exporter then leaves out `pads`."""
    if rows.producer != "pytorch" or call.op != "AveragePool" or call.get("kernel_shape") != call.get("strides"):
        return False
    return call.get("pads") is None or "adaptiveavgpool" in _notes(call).replace("_", "").lower()


def _notes(call: Call) -> str:
    """The modules and the line of code that PyTorch's newer exporter says a node came from."""
    notes = {it.key.removeprefix("pkg.torch.onnx."): str(it.value) for it in call.node.metadata_props}
    return notes.get("class_hierarchy", "") + notes.get("stack_trace", "").strip().rpartition("\n")[2]


def adaptive_pool(rows: Rows, call: Call) -> Tensor:
    target, origins = call.numbers("size", 1), call.origins("size", 1)
    places = range(len(call.x.layout))[-len(target) :]
    x, axes = rows.gridded(call.x, places)
    kept = [tag > 0 and rows.lengths[tag - 1] == (x.row, axes.get(place)) for place, tag in zip(places, origins)]
    size = rows.spread(axes, {place: "keep" if keep else n for place, n, keep in zip(places, target, kept)}, "keep")
    mode = "max" if call.get("mode") == "max" else None
    if set(size) == {1}:
        return rows.placed(x, rows.add("globalpool", [x.row], mode=mode), axes)
    row = rows.add("adaptivepool", [x.row], size=per_axis(size), mode=mode)
    row.bound = "output size" if any(tag and not keep for tag, keep in zip(origins, kept)) else ""
    return rows.placed(x, row, axes)


HANDLERS = {
    "Conv": conv,
    "ConvTranspose": conv,
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), pool),
    "AdaptivePool": adaptive_pool,
}
