"""Caffe's layers, and those of its common forks, in the vocabulary of configs."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rfreport.config.spec import NetworkSpec
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT
from rfreport.readers import rearranging
from rfreport.readers.assemble import assemble
from rfreport.readers.caffe.calls import CaffeCall, CaffeRefusesError
from rfreport.readers.model import NotUnderstoodError, compacted
from rfreport.readers.tensors import CHANNELS, UNIT, Builder, Tensor

_ALIGNED_CROPS = 16  # each costs a trace of the layers before it


def _convolution(kind: str, depthwise: bool = False) -> Callable[[CaffeCall], list[Tensor]]:
    def translate(call: CaffeCall) -> list[Tensor]:
        param, outputs = call.param("convolution"), []
        if len(call.bottoms) != len(call.layer.message.top):
            raise CaffeRefusesError("a convolution has one top for each bottom")
        for other in call.bottoms[1:]:
            call.require_match(call.bottom, other)
        for bottom in call.bottoms:
            if bottom.place(param.axis) != 1:
                raise NotUnderstoodError(f"it takes axis {param.axis} for the channels")
            grid = call.map(bottom)
            keys = call.window(param, grid) | {"dilation": call.per_axis(param, "dilation", grid, 1)}
            if len(bottom.axes) == 2 and not bottom.guessed and (keys["kernel"] != 1 or keys["pad"]):
                raise NotUnderstoodError("its bottom is a vector, on which versions of Caffe differ")
            groups = "depthwise" if depthwise else None if param.group == 1 else param.group
            outputs.append(call.builder.add(kind, [grid.tensor], **keys, groups=groups, **call.weighted(param)))
        return outputs

    return translate


def _check_pooling(call: CaffeCall, param: Any) -> None:
    padded = any([*param.pad, param.pad_h, param.pad_w])
    has_kernel = param.kernel_size or param.HasField("kernel_h") or param.HasField("kernel_w")
    if param.global_pooling and (has_kernel or padded or max([*param.stride, param.stride_h, param.stride_w]) > 1):
        raise CaffeRefusesError("`global_pooling` takes no kernel, stride or pad")
    if param.HasField("pad_h") != param.HasField("pad_w"):
        raise CaffeRefusesError("a pooling takes `pad_h` and `pad_w` only together")
    if padded and param.pool == "STOCHASTIC":
        raise CaffeRefusesError("stochastic pooling takes no pad")
    if len(call.layer.message.top) > 1 and param.pool != "MAX":
        raise CaffeRefusesError("only max pooling has a second top")


def _pooling(call: CaffeCall) -> list[Tensor]:
    param, grid = call.param("pooling"), call.map(call.bottom)
    # At test time, stochastic pooling is a weighted average.
    mode = {"MAX": "max", "AVE": "avg", "STOCHASTIC": "avg"}.get(param.pool)
    if not mode or param.round_mode not in ("CEIL", "FLOOR"):
        raise NotUnderstoodError(f"`{param.round_mode if mode else param.pool}` is not one of Caffe's modes")
    _check_pooling(call, param)
    if param.global_pooling:
        pooled = rearranging.reduce(call.builder, grid.tensor, range(2, len(grid.tensor.axes)), True, mode)
    else:
        ceil = None if param.round_mode == "CEIL" and param.ceil_mode else False
        pooled = call.builder.add(f"{mode}pool", [grid.tensor], **call.window(param, grid), ceil=ceil)
    return [pooled, pooled]  # a second top is the mask, of the same shape


def _inner_product(call: CaffeCall) -> Tensor:
    param, bottom = call.param("inner_product"), call.bottom
    place, keys = bottom.place(param.axis), call.weighted(param)
    if place == 1:
        read = rearranging.flatten(call.builder, bottom, "flatten") if bottom.grid else bottom
        return call.builder.add("dense", [read], (bottom.axes[0], CHANNELS), **keys)
    read = bottom.with_channels_at(-1)
    if place != bottom.place(-1):
        raise NotUnderstoodError(f"it flattens only the axes from {param.axis} on")
    return call.builder.add("dense", [read], per_position=True, **keys)


def _lrn(call: CaffeCall) -> Tensor:
    param = call.param("lrn")
    if param.local_size % 2 == 0:
        raise CaffeRefusesError("its `local_size` must be odd")
    if param.norm_region == "ACROSS_CHANNELS":
        return rearranging.along_channels(call.builder, "lrn", call.bottom, [1])
    if param.norm_region != "WITHIN_CHANNEL":
        raise NotUnderstoodError(f"`{param.norm_region}` is not one of Caffe's regions")
    grid = call.map(call.bottom)
    return call.add("lrn", within_channel=True, kernel=grid.each([param.local_size] * len(grid.order), 1))


def _axis(param: Any, older: str) -> int:
    if param.HasField(older) and param.HasField("axis"):
        raise CaffeRefusesError(f"it has both `axis` and `{older}`")
    return int(getattr(param, older) if param.HasField(older) else param.axis)


def _concat(call: CaffeCall) -> Tensor:
    return rearranging.concatenate(call.builder, call.bottoms, _axis(call.param("concat"), "concat_dim"))


def _slice(call: CaffeCall) -> list[Tensor]:
    param, count = call.param("slice"), len(call.layer.message.top)
    points = list(param.slice_point)
    if not count or (points and (len(points) != count - 1 or any(a >= b for a, b in pairwise([0, *points])))):
        raise call.fault("it needs rising `slice_point`s, one fewer than its tops, or none")
    return rearranging.split(call.builder, call.bottom, _axis(param, "slice_dim"), points or count)


def _crop(call: CaffeCall) -> Tensor:
    builder, param, (bottom, like) = call.builder, call.param("crop"), call.bottoms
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
        if offsets.get(0):
            raise NotUnderstoodError("it crops the batch")
        had = builder.shape(bottom).channels
        if had and offsets.get(1, 0) + channels > had:
            raise CaffeRefusesError(f"it takes {channels} of {had} channels from offset {offsets.get(1, 0)}")
        if channels != had:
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


def _eltwise(call: CaffeCall) -> Tensor:
    param = call.param("eltwise")
    if param.operation not in ("PROD", "SUM", "MAX"):
        raise NotUnderstoodError(f"`{param.operation}` is not one of Caffe's operations")
    if param.coeff and (len(param.coeff) != len(call.bottoms) or param.operation == "PROD"):
        raise CaffeRefusesError("`coeff` is for a sum, with one for each bottom")
    if len({len(bottom.axes) for bottom in call.bottoms if not bottom.guessed}) > 1:
        raise CaffeRefusesError("its bottoms have different numbers of axes")
    operation = None
    if param.operation == "MAX":
        operation = "max"
    elif list(param.coeff) == [1, -1]:
        operation = "subtract"
    kind = "mul" if param.operation == "PROD" else "add"
    return rearranging.merge(call.builder, kind, call.bottoms, operation=operation, broadcast=False)


def _placed(tensor: Tensor, rank: int, first: int) -> Tensor:
    """A smaller tensor with its axes lined up from `first` on, as Caffe broadcasts it."""
    return tensor._replace(axes=(*[UNIT] * first, *tensor.axes, *[UNIT] * (rank - first - len(tensor.axes))))


def _scale(name: str, merge: str) -> Callable[[CaffeCall], Tensor]:
    def translate(call: CaffeCall) -> Tensor:
        param, bottom = call.param(name), call.bottoms[0]
        bias, place = name == "scale" and param.bias_term, bottom.place(param.axis)
        if len(call.bottoms) == 2:
            if bias:
                raise NotUnderstoodError("it learns a bias in the shape of its second bottom")
            other = call.bottoms[1]
            call.require_match(bottom, other, place)
            broadcast = False if other.axes == bottom.axes else None
            operands = [bottom, _placed(other, len(bottom.axes), place)]
            return rearranging.merge(call.builder, merge, operands, broadcast=broadcast)
        if param.num_axes == 0:
            return call.add("scale", params=1 + bias)
        count = len(bottom.axes) - place if param.num_axes == -1 else param.num_axes
        if count != 1 or not bottom.is_channels(place):
            raise NotUnderstoodError("its weights are not one for each channel")
        return call.add("scale", bias=bias or None)

    return translate


def _axpy(call: CaffeCall) -> Tensor:
    gate, scaled, added = call.bottoms
    product = rearranging.merge(call.builder, "mul", [scaled, _placed(gate, len(scaled.axes), 0)], "mul")
    return rearranging.merge(call.builder, "add", [product, added], broadcast=False)


def _per_channel(call: CaffeCall, kind: str, **keys: Any) -> Tensor:
    return call.builder.add(kind, [call.bottom.with_channels_at(1)], **keys)


def _batch_norm(call: CaffeCall) -> Tensor:
    param = call.param("batch_norm")  # NVIDIA's fork has the scale and the shift built in
    affine = param.scale_bias or param.HasField("scale_filler") or param.HasField("bias_filler")
    stored = param.use_global_stats if param.HasField("use_global_stats") else call.layer.message.phase != "TRAIN"
    return _per_channel(call, "batchnorm", affine=affine or None, batch_statistics=None if stored else True)


def _bn(call: CaffeCall) -> Tensor:
    mode = call.param("bn").bn_mode  # of SegNet's fork
    if mode not in ("", "LEARN", "INFERENCE"):
        raise NotUnderstoodError(f"`{mode}` is not a known `bn_mode`")
    return _per_channel(call, "batchnorm", affine=True, batch_statistics=mode == "LEARN" or None)


def _shuffle_channels(call: CaffeCall) -> Tensor:
    groups, channels = call.param("shuffle_channel").group, call.builder.shape(call.bottom).channels
    if groups < 1 or (channels or 0) % groups:
        raise CaffeRefusesError(f"{groups} groups do not divide its channels")
    return _per_channel(call, "pointwise")


def _prelu(call: CaffeCall) -> Tensor:
    return _per_channel(call, "prelu", slopes="one" if call.param("prelu").channel_shared else None)


def _mvn(call: CaffeCall) -> Tensor:
    return (
        call.add("groupnorm", groups=1, affine=False) if call.param("mvn").across_channels else call.add("instancenorm")
    )


def _normalize(call: CaffeCall) -> Tensor:
    param = call.param("norm")
    if "norm_param" not in call.layer.written:
        raise NotUnderstoodError("forks differ on what it does without a `norm_param`")
    tensor = call.bottom.with_channels_at(1)
    if param.across_spatial:
        tensor = call.builder.add("groupnorm", [tensor], suffix="norm", groups=1, affine=False)
    return call.builder.add("scale", [tensor], params=1 if param.channel_shared else None)


def _flatten(call: CaffeCall) -> Tensor:
    param, bottom = call.param("flatten"), call.bottom
    first, last = bottom.place(param.axis), bottom.place(param.end_axis)
    return _reshaped(call, first, last + 1, [rearranging.INFERRED])


def _reshape(call: CaffeCall) -> Tensor:
    param, rank = call.param("reshape"), len(call.bottom.axes)
    first = param.axis + (rank + 1) * (param.axis < 0)
    return _reshaped(call, first, rank if param.num_axes == -1 else first + param.num_axes, param.shape.dim)


def _reshaped(call: CaffeCall, first: int, end: int, middle: Sequence[int]) -> Tensor:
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


def _permute(call: CaffeCall) -> Tensor:
    order = list(call.param("permute").order)
    rest = [place for place in range(len(call.bottom.axes)) if place not in order]
    return rearranging.permute(call.builder, call.bottom, order + rest)


def _argmax(call: CaffeCall) -> Tensor:
    param = call.param("argmax")
    if param.HasField("axis"):
        choices = call.lengths(call.bottom)[call.bottom.place(param.axis)]
    else:
        choices = call.values_from(call.bottom, 1)
    if choices and param.top_k > choices:
        raise CaffeRefusesError(f"it takes the top {param.top_k} of {choices} values")
    if param.HasField("axis"):
        return call.builder.add("pointwise", [call.bottom.with_channels_at(param.axis)], channels=param.top_k)
    flat = rearranging.flatten(call.builder, call.bottom, "flatten") if call.bottom.grid else call.bottom
    return call.builder.add("pointwise", [flat], channels=param.top_k * (1 + param.out_max_val))


def _tile(call: CaffeCall) -> Tensor:
    param = call.param("tile")
    bottom = call.bottom.with_channels_at(param.axis)
    if not (channels := call.builder.shape(bottom).channels):
        raise NotUnderstoodError("the number of channels that it repeats is not known")
    return call.builder.add("pointwise", [bottom], channels=channels * param.tiles)


def _upsample(call: CaffeCall) -> Tensor:
    param, grid = call.param("upsample"), call.map(call.bottom)
    if param.scale < 1 or not param.scale.is_integer():
        raise NotUnderstoodError("it has no `scale` that is a whole number")
    return call.builder.add("upsample", [grid.tensor], scale=grid.each([int(param.scale)] * len(grid.order), 1))


def _interp(call: CaffeCall) -> Tensor:
    param, grid = call.param("interp"), call.map(call.bottom)
    if param.HasField("zoom_factor") or param.HasField("shrink_factor"):
        raise NotUnderstoodError("forks differ on the size that a `zoom_factor` or a `shrink_factor` gives")
    if param.pad_beg or param.pad_end:
        raise NotUnderstoodError("it crops by `pad_beg` or `pad_end`")
    if not param.height or not param.width or grid.order != [0, 1] or grid.dims != 2:
        raise NotUnderstoodError("it has no `height` and `width`")
    size = compacted([param.height, param.width])
    return call.builder.add("upsample", [grid.tensor], size=size, mode="linear", align_corners=True)


def _softmax(call: CaffeCall) -> Tensor:
    return rearranging.along_channels(call.builder, "softmax", call.bottoms[0], [call.param("softmax").axis])


def _python(call: CaffeCall) -> Tensor:
    raise NotUnderstoodError(f"the code of `{call.layer.message.python_param.layer}` is never run")


def _plain(kind: str) -> Callable[[CaffeCall], Tensor]:
    return lambda call: call.add(kind)


class LayerType(NamedTuple):
    """A layer with other numbers of bottoms or tops is some fork's, and so is unknown."""

    translate: Callable[[CaffeCall], Tensor | list[Tensor]]
    bottoms: range = range(1, 2)
    tops: range = range(1, 2)


_ANY, _ONE_OR_TWO = range(1, 2**31), range(1, 3)
LAYER_TYPES = {
    "convolution": LayerType(_convolution("conv"), _ANY, _ANY),
    "depthwiseconvolution": LayerType(_convolution("conv"), _ANY, _ANY),
    "convolutiondepthwise": LayerType(_convolution("conv", depthwise=True)),
    "deconvolution": LayerType(_convolution("deconv"), _ANY, _ANY),
    "pooling": LayerType(_pooling, tops=_ONE_OR_TWO),
    "innerproduct": LayerType(_inner_product),
    "lrn": LayerType(_lrn),
    "concat": LayerType(_concat, _ANY),
    "slice": LayerType(_slice, tops=_ANY),
    "split": LayerType(lambda call: [call.bottom] * len(call.layer.message.top), tops=_ANY),
    "crop": LayerType(_crop, range(2, 3)),
    "eltwise": LayerType(_eltwise, _ANY[1:]),
    "scale": LayerType(_scale("scale", "mul"), _ONE_OR_TWO),
    "bias": LayerType(_scale("bias", "add"), _ONE_OR_TWO),
    "axpy": LayerType(_axpy, range(3, 4)),
    "batchnorm": LayerType(_batch_norm),
    "bn": LayerType(_bn),
    "mvn": LayerType(_mvn),
    "normalize": LayerType(_normalize),
    "flatten": LayerType(_flatten),
    "reshape": LayerType(_reshape),
    "permute": LayerType(_permute),
    "argmax": LayerType(_argmax),
    "tile": LayerType(_tile),
    "upsample": LayerType(_upsample),
    "interp": LayerType(_interp),
    "shufflechannel": LayerType(_shuffle_channels),
    "softmax": LayerType(_softmax),
    **dict.fromkeys(("softmaxwithloss", "softmaxloss"), LayerType(_softmax, tops=range(3))),
    "python": LayerType(_python, _ANY, range(2**31)),
    "prelu": LayerType(_prelu),
    "relu": LayerType(lambda call: call.add("leaky_relu" if call.param("relu").negative_slope else "relu")),
    **{kind: LayerType(_plain(kind)) for kind in ("relu6", "elu", "sigmoid", "tanh", "dropout", "mish")},
    "swish": LayerType(_plain("silu")),
    "bnll": LayerType(_plain("softplus")),
    **dict.fromkeys(("absval", "power", "exp", "log", "threshold", "clip"), LayerType(_plain("activation"))),
}
