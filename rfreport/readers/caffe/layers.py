"""Caffe's layers, and those of its common forks, in the vocabulary of configs."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rfreport.config.spec import NetworkSpec
from rfreport.errors import InputError
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT
from rfreport.readers import rearranging
from rfreport.readers.assemble import assemble
from rfreport.readers.caffe.prototxt import Layer
from rfreport.readers.model import NotUnderstoodError, compacted
from rfreport.readers.tensors import CHANNELS, UNIT, Builder, Map, Tensor

_ALIGNED_CROPS = 16  # each costs a trace of the layers before it


class Call(NamedTuple):
    builder: Builder
    layer: Layer
    bottoms: list[Tensor]

    def param(self, name: str) -> Any:
        if foreign := self.layer.foreign_fields(f"{name}_param"):
            raise NotUnderstoodError(f"`{foreign[0]}` is not a field of Caffe's `{name}_param`")
        return getattr(self.layer.message, f"{name}_param")

    def fault(self, cause: str) -> InputError:
        return InputError(f"layer `{self.builder.name}`: {cause}", self.layer.where)

    def exactly(self, count: int) -> list[Tensor]:
        if len(self.bottoms) != count:
            raise NotUnderstoodError(f"it has {len(self.bottoms)} bottoms, not {count}")
        return self.bottoms

    @property
    def bottom(self) -> Tensor:
        return self.exactly(1)[0]

    def add(self, kind: str, /, **keys: Any) -> Tensor:
        return self.builder.add(kind, [self.bottom], **keys)

    def map(self, tensor: Tensor) -> Map:
        # To a pooling, a vector is a map of size 1.
        axes = (*tensor.axes, *[UNIT] * self.builder.dims) if len(tensor.axes) == 2 else tensor.axes
        return self.builder.as_map(tensor._replace(axes=axes), len(axes) - 2, channels_first=True)

    def per_axis(self, param: Any, key: str, grid: Map, default: int | None) -> Any:
        """A field given once, once for each axis, or as `_h` and `_w`; None if it is the default."""
        stem, count = key.removesuffix("_size"), len(grid.order)
        values = list(getattr(param, key))
        sides = [f"{stem}_{axis}" for axis in "hw" if key not in ("dilation", "offset")]
        if any(map(param.HasField, sides)):
            if values:
                raise self.fault(f"`{key}` is given beside `{sides[0]}` or `{sides[1]}`; keep one form")
            values = [getattr(param, side) for side in sides]
        if not values and default is None:
            raise self.fault(f"`{key}` is missing; give it, or `{sides[0]}` and `{sides[1]}`")
        if len(values) not in (0, 1, count):
            raise self.fault(f"`{key}` has {len(values)} values for {count} axes; give one, or one for each")
        neutral = 1 if default is None else default
        return grid.each(values * count if len(values) == 1 else values, neutral, default)

    def window(self, param: Any, grid: Map) -> dict[str, Any]:
        fields = {"kernel": ("kernel_size", None), "stride": ("stride", 1), "pad": ("pad", 0)}
        return {ours: self.per_axis(param, key, grid, default) for ours, (key, default) in fields.items()}

    def weighted(self, param: Any) -> dict[str, Any]:
        """The keys that a convolution and an inner product have in common."""
        if not param.HasField("num_output"):
            raise self.fault("`num_output` is missing; give the number of output channels")
        return {"channels": param.num_output, "bias": None if param.bias_term else False}


def _convolution(kind: str, depthwise: bool = False) -> Callable[[Call], list[Tensor]]:
    def translate(call: Call) -> list[Tensor]:
        param, outputs = call.param("convolution"), []
        for bottom in call.bottoms:
            if bottom.place(param.axis) != 1:
                raise NotUnderstoodError(f"it takes axis {param.axis} for the channels")
            grid = call.map(bottom)
            keys = call.window(param, grid) | {"dilation": call.per_axis(param, "dilation", grid, 1)}
            groups = "depthwise" if depthwise else None if param.group == 1 else param.group
            outputs.append(call.builder.add(kind, [grid.tensor], **keys, groups=groups, **call.weighted(param)))
        return outputs

    return translate


def _pooling(call: Call) -> list[Tensor]:
    param, grid = call.param("pooling"), call.map(call.bottom)
    # At test time, stochastic pooling is a weighted average.
    mode = {"MAX": "max", "AVE": "avg", "STOCHASTIC": "avg"}.get(param.pool)
    if not mode or param.round_mode not in ("CEIL", "FLOOR"):
        raise NotUnderstoodError(f"`{param.round_mode if mode else param.pool}` is not one of Caffe's modes")
    if param.global_pooling:
        return [rearranging.reduce(call.builder, grid.tensor, range(2, len(grid.tensor.axes)), True, mode)]
    ceil = None if param.round_mode == "CEIL" and param.ceil_mode else False
    pooled = call.builder.add(f"{mode}pool", [grid.tensor], **call.window(param, grid), ceil=ceil)
    return [pooled, pooled]  # a second top is the mask, of the same shape


def _inner_product(call: Call) -> Tensor:
    param, bottom = call.param("inner_product"), call.bottom
    place, keys = bottom.place(param.axis), call.weighted(param)
    if place == 1:
        read = rearranging.flatten(call.builder, bottom, "flatten") if bottom.grid else bottom
        return call.builder.add("dense", [read], (bottom.axes[0], CHANNELS), **keys)
    read = bottom.with_channels_at(-1)
    if place != bottom.place(-1):
        raise NotUnderstoodError(f"it flattens only the axes from {param.axis} on")
    return call.builder.add("dense", [read], per_position=True, **keys)


def _lrn(call: Call) -> Tensor:
    param = call.param("lrn")
    if param.norm_region == "ACROSS_CHANNELS":
        return rearranging.along_channels(call.builder, "lrn", call.bottom, [1])
    if param.norm_region != "WITHIN_CHANNEL":
        raise NotUnderstoodError(f"`{param.norm_region}` is not one of Caffe's regions")
    grid = call.map(call.bottom)
    return call.add("lrn", within_channel=True, kernel=grid.each([param.local_size] * len(grid.order), 1))


def _axis(param: Any, older: str) -> int:
    return int(getattr(param, older) if param.HasField(older) else param.axis)


def _slice(call: Call) -> list[Tensor]:
    param, count = call.param("slice"), len(call.layer.message.top)
    points = list(param.slice_point)
    if not count or (points and (len(points) != count - 1 or any(a >= b for a, b in pairwise([0, *points])))):
        raise call.fault("it needs rising `slice_point`s, one fewer than its tops, or none")
    return rearranging.split(call.builder, call.bottom, _axis(param, "slice_dim"), points or count)


def _crop(call: Call) -> Tensor:
    builder, param, (bottom, like) = call.builder, call.param("crop"), call.exactly(2)
    if bottom.axes != like.axes:
        raise NotUnderstoodError("the axes of its bottoms do not correspond")
    first, grid, given = bottom.place(param.axis), call.map(bottom), list(param.offset)
    if len(given) not in (0, 1, len(bottom.axes) - first):
        raise call.fault("it needs one `offset`, or one for each axis from `axis` on")
    offsets = dict(zip(range(first, len(bottom.axes)), given * len(bottom.axes) if len(given) == 1 else given))
    spatial = [offsets.get(place, 0) for place in range(2, len(bottom.axes))]
    if first > 2:
        sizes = zip(builder.baked(bottom, "crop"), builder.baked(like, "crop"), spatial)
        amounts = [(start, had - kept - start) for had, kept, start in sizes]
        if min(after for _, after in amounts[first - 2 :]) < 0:
            raise NotUnderstoodError("it crops to a size that its first bottom does not have")
        return builder.add("crop", [bottom], amount=compacted([(0, 0)] * (first - 2) + amounts[first - 2 :]))
    if first < 2:
        channels = builder.shape(like).channels
        if not channels:
            raise NotUnderstoodError("it crops the channels to a number that is not known")
        if channels != builder.shape(bottom).channels:
            bottom = builder.add("split", [bottom], suffix="split", channels=channels, offset=offsets.get(1))
    offset = _aligning_offset(builder, bottom, like) if call.layer.old and not given else grid.each(spatial, 0, 0)
    return builder.add("crop", [bottom], like=like.name, offset=offset)


def _aligning_offset(builder: Builder, bottom: Tensor, like: Tensor) -> Any:
    """`CROP` comes from the fork that FCN was published with: it lines up the centres of the two maps."""
    layers, own = builder.list.layers, builder.shapes[INPUT]
    if own.size and sum(layer.type == "crop" for layer in layers) < _ALIGNED_CROPS and layers:
        fields = Trace(assemble(NetworkSpec(layers), builder.dims, own.channels, "caffe"), own.size).fields
        offsets = [
            (wanted.twice_start - had.twice_start) / (2 * had.jump)
            for had, wanted in zip(fields.get(bottom.name) or (), fields.get(like.name) or ())
            if had.jump and had.jump == wanted.jump and had.twice_start is not None and wanted.twice_start is not None
        ]
        if len(offsets) == builder.dims and all(offset >= 0 and offset == int(offset) for offset in offsets):
            return compacted([int(offset) for offset in offsets])
    raise NotUnderstoodError("its offset, which lines up the centres of its bottoms, cannot be worked out")


def _eltwise(call: Call) -> Tensor:
    return rearranging.merge(call.builder, "mul" if call.param("eltwise").operation == "PROD" else "add", call.bottoms)


def _placed(tensor: Tensor, rank: int, first: int) -> Tensor:
    """A smaller tensor with its axes lined up from `first` on, as Caffe broadcasts it."""
    return tensor._replace(axes=(*[UNIT] * first, *tensor.axes, *[UNIT] * (rank - first - len(tensor.axes))))


def _scale(name: str, merge: str) -> Callable[[Call], Tensor]:
    def translate(call: Call) -> Tensor:
        param, bottom = call.param(name), call.bottoms[0]
        bias, place = name == "scale" and param.bias_term, bottom.place(param.axis)
        if len(call.bottoms) == 2 and not bias:
            return rearranging.merge(call.builder, merge, [bottom, _placed(call.bottoms[1], len(bottom.axes), place)])
        if param.num_axes == 0:
            return call.add("scale", params=1 + bias)
        count = len(bottom.axes) - place if param.num_axes == -1 else param.num_axes
        if count != 1 or not bottom.is_channels(place):
            raise NotUnderstoodError("its weights are not one for each channel")
        return call.add("scale", bias=bias or None)

    return translate


def _axpy(call: Call) -> Tensor:
    gate, scaled, added = call.exactly(3)
    product = rearranging.merge(call.builder, "mul", [scaled, _placed(gate, len(scaled.axes), 0)], "mul")
    return rearranging.merge(call.builder, "add", [product, added])


def _per_channel(call: Call, kind: str, **keys: Any) -> Tensor:
    return call.builder.add(kind, [call.bottom.with_channels_at(1)], **keys)


def _batch_norm(call: Call) -> Tensor:
    param = call.param("batch_norm")  # NVIDIA's fork has the scale and the shift built in
    affine = param.scale_bias or param.HasField("scale_filler") or param.HasField("bias_filler")
    return _per_channel(call, "batchnorm", affine=affine or None)


def _mvn(call: Call) -> Tensor:
    return (
        call.add("groupnorm", groups=1, affine=False) if call.param("mvn").across_channels else call.add("instancenorm")
    )


def _normalize(call: Call) -> Tensor:
    param = call.param("norm")
    if "norm_param" not in call.layer.written:
        raise NotUnderstoodError("forks differ on what it does without a `norm_param`")
    tensor = call.bottom.with_channels_at(1)
    if param.across_spatial:
        tensor = call.builder.add("groupnorm", [tensor], suffix="norm", groups=1, affine=False)
    return call.builder.add("scale", [tensor], params=1 if param.channel_shared else None)


def _flatten(call: Call) -> Tensor:
    param, bottom = call.param("flatten"), call.bottom
    first, last = bottom.place(param.axis), bottom.place(param.end_axis)
    return _reshaped(call, first, last + 1, [rearranging.INFERRED])


def _reshape(call: Call) -> Tensor:
    param, rank = call.param("reshape"), len(call.bottom.axes)
    first = param.axis + (rank + 1) * (param.axis < 0)
    return _reshaped(call, first, rank if param.num_axes == -1 else first + param.num_axes, param.shape.dim)


def _reshaped(call: Call, first: int, end: int, middle: Sequence[int]) -> Tensor:
    """The axes from `first` up to `end` replaced by `middle`."""
    builder, bottom = call.builder, call.bottom
    after = [builder.length(bottom, axis) or 0 for axis in bottom.axes[end:]]
    if not 0 <= first <= end <= len(bottom.axes) or not all(after):
        raise NotUnderstoodError("the axes that it keeps are not known")
    target = [*[rearranging.COPIED] * first, *middle, *after]
    if target[:1] not in ([rearranging.COPIED], [1]):
        # A batch given as a number, or as -1, is unchanged only if the rest holds one sample; `reshape` checks that.
        if rearranging.INFERRED in target[1:]:
            raise NotUnderstoodError("it may move values between the samples of a batch")
        builder.baked(bottom, "target")
    return rearranging.reshape(builder, bottom, target[1:])


def _permute(call: Call) -> Tensor:
    order = list(call.param("permute").order)
    rest = [place for place in range(len(call.bottom.axes)) if place not in order]
    return rearranging.permute(call.builder, call.bottom, order + rest)


def _argmax(call: Call) -> Tensor:
    param = call.param("argmax")
    if param.HasField("axis"):
        return call.builder.add("pointwise", [call.bottom.with_channels_at(param.axis)], channels=param.top_k)
    flat = rearranging.flatten(call.builder, call.bottom, "flatten") if call.bottom.grid else call.bottom
    return call.builder.add("pointwise", [flat], channels=param.top_k * (1 + param.out_max_val))


def _tile(call: Call) -> Tensor:
    param = call.param("tile")
    bottom = call.bottom.with_channels_at(param.axis)
    if not (channels := call.builder.shape(bottom).channels):
        raise NotUnderstoodError("the number of channels that it repeats is not known")
    return call.builder.add("pointwise", [bottom], channels=channels * param.tiles)


def _upsample(call: Call) -> Tensor:
    param, grid = call.param("upsample"), call.map(call.bottom)
    if not param.HasField("scale"):
        raise NotUnderstoodError("it has no `scale`")
    return call.builder.add("upsample", [grid.tensor], scale=grid.each([param.scale] * len(grid.order), 1))


def _interp(call: Call) -> Tensor:
    param, grid = call.param("interp"), call.map(call.bottom)
    if not param.height or not param.width or grid.order != [0, 1] or grid.dims != 2:
        raise NotUnderstoodError("it has no `height` and `width`")
    size = compacted([param.height, param.width])
    return call.builder.add("upsample", [grid.tensor], size=size, mode="linear", align_corners=True)


def _softmax(call: Call) -> Tensor:
    return rearranging.along_channels(call.builder, "softmax", call.bottoms[0], [call.param("softmax").axis])


def _python(call: Call) -> Tensor:
    raise NotUnderstoodError(f"the code of `{call.layer.message.python_param.layer}` is never run")


def _plain(kind: str) -> Callable[[Call], Tensor]:
    return lambda call: call.add(kind)


HANDLERS: dict[str, Callable[[Call], Tensor | list[Tensor]]] = {
    "convolution": _convolution("conv"),
    "depthwiseconvolution": _convolution("conv"),
    "convolutiondepthwise": _convolution("conv", depthwise=True),
    "deconvolution": _convolution("deconv"),
    "pooling": _pooling,
    "innerproduct": _inner_product,
    "lrn": _lrn,
    "concat": lambda call: rearranging.concatenate(
        call.builder, call.bottoms, _axis(call.param("concat"), "concat_dim")
    ),
    "slice": _slice,
    "split": lambda call: [call.bottom] * len(call.layer.message.top),
    "crop": _crop,
    "eltwise": _eltwise,
    "scale": _scale("scale", "mul"),
    "bias": _scale("bias", "add"),
    "axpy": _axpy,
    "batchnorm": _batch_norm,
    "bn": lambda call: _per_channel(call, "batchnorm", affine=True),
    "mvn": _mvn,
    "normalize": _normalize,
    "flatten": _flatten,
    "reshape": _reshape,
    "permute": _permute,
    "argmax": _argmax,
    "tile": _tile,
    "upsample": _upsample,
    "interp": _interp,
    "shufflechannel": lambda call: _per_channel(call, "pointwise"),
    "softmax": _softmax,
    "softmaxwithloss": _softmax,
    "softmaxloss": _softmax,
    "python": _python,
    "prelu": lambda call: _per_channel(call, "prelu", slopes="one" if call.param("prelu").channel_shared else None),
    "relu": lambda call: call.add("leaky_relu" if call.layer.message.relu_param.negative_slope else "relu"),
    **{kind: _plain(kind) for kind in ("relu6", "elu", "sigmoid", "tanh", "dropout", "mish")},
    "swish": _plain("silu"),
    "bnll": _plain("softplus"),
    **dict.fromkeys(("absval", "power", "exp", "log", "threshold", "clip"), _plain("activation")),
}
