"""Caffe's layers, and those of its common forks, in the vocabulary of configs."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rfreport.geometry.trace import Trace
from rfreport.readers.assemble import assemble
from rfreport.readers.builder.finish import finish
from rfreport.readers.builder.values import Tensor
from rfreport.readers.caffe.calls import CaffeCall, CaffeRefusesError
from rfreport.readers.layered import reshaping, tensor_ops
from rfreport.readers.layered.dimensions import (
    axes_in,
    channel_count,
    has_grid,
    is_channels,
    is_guessed,
    with_channels_at,
    with_units,
)
from rfreport.readers.layered.rows import RowBuilder
from rfreport.readers.model import NotUnderstoodError, compacted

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
            if bottom.rank == 2 and not is_guessed(bottom) and (keys["kernel"] != 1 or keys["pad"]):
                raise NotUnderstoodError("its bottom is a vector, on which versions of Caffe differ")
            groups = "depthwise" if depthwise else None if param.group == 1 else param.group
            outputs.append(call.builder.row(kind, [grid.tensor], **keys, groups=groups, **call.weighted(param)))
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
        pooled = tensor_ops.reduce(call.builder, grid.tensor, range(2, grid.tensor.rank), True, mode)
    else:
        ceil = None if param.round_mode == "CEIL" and param.ceil_mode else False
        pooled = call.builder.row(f"{mode}pool", [grid.tensor], **call.window(param, grid), ceil=ceil)
    return [pooled, pooled]  # a second top is the mask, of the same shape


def _inner_product(call: CaffeCall) -> Tensor:
    param, bottom = call.param("inner_product"), call.bottom
    place, keys = bottom.place(param.axis), call.weighted(param)
    if place == 1:
        read = reshaping.flatten(call.builder, bottom, "flatten") if has_grid(bottom) else bottom
        return call.builder.row("dense", [read], (bottom.layout[0], ()), **keys)
    read = with_channels_at(bottom, -1)
    if place != bottom.place(-1):
        raise NotUnderstoodError(f"it flattens only the axes from {param.axis} on")
    return call.builder.row("dense", [read], per_position=True, **keys)


def _lrn(call: CaffeCall) -> Tensor:
    param = call.param("lrn")
    if param.local_size % 2 == 0:
        raise CaffeRefusesError("its `local_size` must be odd")
    if param.norm_region == "ACROSS_CHANNELS":
        return tensor_ops.along_channels(call.builder, "lrn", call.bottom, [1])
    if param.norm_region != "WITHIN_CHANNEL":
        raise NotUnderstoodError(f"`{param.norm_region}` is not one of Caffe's regions")
    grid = call.map(call.bottom)
    return call.add("lrn", within_channel=True, kernel=grid.each([param.local_size] * len(grid.order), 1))


def _axis(param: Any, older: str) -> int:
    if param.HasField(older) and param.HasField("axis"):
        raise CaffeRefusesError(f"it has both `axis` and `{older}`")
    return int(getattr(param, older) if param.HasField(older) else param.axis)


def _concat(call: CaffeCall) -> Tensor:
    return tensor_ops.concatenate(call.builder, call.bottoms, _axis(call.param("concat"), "concat_dim"))


def _slice(call: CaffeCall) -> list[Tensor]:
    param, count = call.param("slice"), len(call.layer.message.top)
    points = list(param.slice_point)
    if not count or (points and (len(points) != count - 1 or any(a >= b for a, b in pairwise([0, *points])))):
        raise call.fault("it needs rising `slice_point`s, one fewer than its tops, or none")
    return tensor_ops.split(call.builder, call.bottom, _axis(param, "slice_dim"), points or count)


def _roles(tensor: Tensor) -> list[set[int]]:
    return [axes_in([dim]) for dim in tensor.layout]


def _crop(call: CaffeCall) -> Tensor:
    builder, param, (bottom, like) = call.builder, call.param("crop"), call.bottoms
    if _roles(bottom) != _roles(like):
        raise NotUnderstoodError("the axes of its bottoms do not correspond")
    first, grid, given = bottom.place(param.axis), call.map(bottom), list(param.offset)
    if len(given) not in (0, 1, bottom.rank - first):
        raise call.fault("it needs one `offset`, or one for each axis from `axis` on")
    offsets = dict(zip(range(first, bottom.rank), given * bottom.rank if len(given) == 1 else given))
    spatial = [offsets.get(place, 0) for place in range(2, bottom.rank)]
    if first > 2:
        if not bottom.layer.size_known or not like.layer.size_known:
            raise NotUnderstoodError("its crop depends on a size that the file does not give")
        sizes = zip(bottom.layer.size, like.layer.size, spatial)
        amounts = [(start, had - kept - start) for had, kept, start in sizes]
        if min(after for _, after in amounts[first - 2 :]) < 0:
            raise NotUnderstoodError("it crops to a size that its first bottom does not have")
        cropped = builder.row("crop", [bottom], amount=compacted([(0, 0)] * (first - 2) + amounts[first - 2 :]))
        cropped.layer.fixed_for_size = "crop"
        return cropped
    if first < 2:
        channels = channel_count(like)
        if not channels:
            raise NotUnderstoodError("it crops the channels to a number that is not known")
        if offsets.get(0):
            raise NotUnderstoodError("it crops the batch")
        had = channel_count(bottom)
        if had and offsets.get(1, 0) + channels > had:
            raise CaffeRefusesError(f"it takes {channels} of {had} channels from offset {offsets.get(1, 0)}")
        if channels != had:
            bottom = builder.row(
                "split", [with_channels_at(bottom, 1)], suffix="split", channels=channels, offset=offsets.get(1)
            )
    offset = _aligning_offset(builder, bottom, like) if call.layer.old and not given else grid.each(spatial, 0, 0)
    return builder.row("crop", [bottom], like=like.layer, offset=offset)


def _aligning_offset(builder: RowBuilder, bottom: Tensor, like: Tensor) -> Any:
    """`CROP` comes from the fork that FCN was published with: it lines up the centres of the two maps."""
    layers, image = builder.layers, builder.image
    if sum(layer.kind == "crop" for layer in layers) < _ALIGNED_CROPS and all(layer.samples == 1 for layer in layers):
        spec, names, _ = finish(builder, [bottom, like])
        fields = Trace(assemble(spec, builder.dims, None, "caffe"), image.size).fields
        offsets = [
            (wanted.twice_start - had.twice_start) / (2 * had.jump)
            for had, wanted in zip(fields.get(names[bottom.layer]) or (), fields.get(names[like.layer]) or ())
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
    if len({bottom.rank for bottom in call.bottoms if not is_guessed(bottom)}) > 1:
        raise CaffeRefusesError("its bottoms have different numbers of axes")
    operation = None
    if param.operation == "MAX":
        operation = "max"
    elif list(param.coeff) == [1, -1]:
        operation = "subtract"
    kind = "mul" if param.operation == "PROD" else "add"
    return tensor_ops.merge(call.builder, kind, call.bottoms, operation=operation, broadcast=False)


def _placed(tensor: Tensor, rank: int, first: int) -> Tensor:
    """A smaller tensor with its axes lined up from `first` on, as Caffe broadcasts it."""
    return with_units(with_units(tensor, tensor.rank, rank - first - tensor.rank), 0, first)


def _scale(name: str, merge: str) -> Callable[[CaffeCall], Tensor]:
    def translate(call: CaffeCall) -> Tensor:
        param, bottom = call.param(name), call.bottoms[0]
        bias, place = name == "scale" and param.bias_term, bottom.place(param.axis)
        if len(call.bottoms) == 2:
            if bias:
                raise NotUnderstoodError("it learns a bias in the shape of its second bottom")
            other = call.bottoms[1]
            call.require_match(bottom, other, place)
            broadcast = False if _roles(other) == _roles(bottom) else None
            operands = [bottom, _placed(other, bottom.rank, place)]
            return tensor_ops.merge(call.builder, merge, operands, broadcast=broadcast)
        if param.num_axes == 0:
            return call.add("scale", params=1 + bias)
        count = bottom.rank - place if param.num_axes == -1 else param.num_axes
        if count != 1 or not is_channels(bottom, place):
            raise NotUnderstoodError("its weights are not one for each channel")
        return call.add("scale", bias=bias or None)

    return translate


def _axpy(call: CaffeCall) -> Tensor:
    gate, scaled, added = call.bottoms
    product = tensor_ops.merge(call.builder, "mul", [scaled, _placed(gate, scaled.rank, 0)], "mul")
    return tensor_ops.merge(call.builder, "add", [product, added], broadcast=False)


def _per_channel(call: CaffeCall, kind: str, **keys: Any) -> Tensor:
    return call.builder.row(kind, [with_channels_at(call.bottom, 1)], **keys)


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
    groups, channels = call.param("shuffle_channel").group, channel_count(call.bottom)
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
    tensor = with_channels_at(call.bottom, 1)
    if param.across_spatial:
        tensor = call.builder.row("groupnorm", [tensor], suffix="norm", groups=1, affine=False)
    return call.builder.row("scale", [tensor], params=1 if param.channel_shared else None)


def _flatten(call: CaffeCall) -> Tensor:
    param, bottom = call.param("flatten"), call.bottom
    first, last = bottom.place(param.axis), bottom.place(param.end_axis)
    return _reshaped(call, first, last + 1, [reshaping.INFERRED])


def _reshape(call: CaffeCall) -> Tensor:
    param, rank = call.param("reshape"), call.bottom.rank
    first = param.axis + (rank + 1) * (param.axis < 0)
    return _reshaped(call, first, rank if param.num_axes == -1 else first + param.num_axes, param.shape.dim)


def _reshaped(call: CaffeCall, first: int, end: int, middle: Sequence[int]) -> Tensor:
    """The axes from `first` up to `end` replaced by `middle`."""
    builder, bottom = call.builder, call.bottom
    after = [length or 0 for length in call.lengths(bottom)[end:]]
    if not 0 <= first <= end <= bottom.rank or not all(after):
        raise NotUnderstoodError("the axes that it keeps are not known")
    target = [*[reshaping.COPIED] * first, *middle, *after]
    # A batch given as a number, or as -1, is unchanged only if the rest holds one sample; `reshape` checks that.
    names_batch = target[:1] not in ([reshaping.COPIED], [1])
    if names_batch and reshaping.INFERRED in target[1:]:
        raise NotUnderstoodError("it may move values between the samples of a batch")
    result = reshaping.reshape(builder, bottom, target[1:])
    if names_batch:
        result.layer.fixed_for_size = "target"
    return result


def _permute(call: CaffeCall) -> Tensor:
    order = list(call.param("permute").order)
    rest = [place for place in range(call.bottom.rank) if place not in order]
    return tensor_ops.permute(call.builder, call.bottom, order + rest)


def _argmax(call: CaffeCall) -> Tensor:
    param = call.param("argmax")
    if param.HasField("axis"):
        choices = call.lengths(call.bottom)[call.bottom.place(param.axis)]
    else:
        choices = call.values_from(call.bottom, 1)
    if choices and param.top_k > choices:
        raise CaffeRefusesError(f"it takes the top {param.top_k} of {choices} values")
    if param.HasField("axis"):
        return call.builder.row("pointwise", [with_channels_at(call.bottom, param.axis)], channels=param.top_k)
    flat = reshaping.flatten(call.builder, call.bottom, "flatten") if has_grid(call.bottom) else call.bottom
    return call.builder.row("pointwise", [flat], channels=param.top_k * (1 + param.out_max_val))


def _tile(call: CaffeCall) -> Tensor:
    param = call.param("tile")
    bottom = with_channels_at(call.bottom, param.axis)
    if not (channels := channel_count(bottom)):
        raise NotUnderstoodError("the number of channels that it repeats is not known")
    return call.builder.row("pointwise", [bottom], channels=channels * param.tiles)


def _upsample(call: CaffeCall) -> Tensor:
    param, grid = call.param("upsample"), call.map(call.bottom)
    if param.scale < 1 or not param.scale.is_integer():
        raise NotUnderstoodError("it has no `scale` that is a whole number")
    return call.builder.row("upsample", [grid.tensor], scale=grid.each([int(param.scale)] * len(grid.order), 1))


def _interp(call: CaffeCall) -> Tensor:
    param, grid = call.param("interp"), call.map(call.bottom)
    if param.HasField("zoom_factor") or param.HasField("shrink_factor"):
        raise NotUnderstoodError("forks differ on the size that a `zoom_factor` or a `shrink_factor` gives")
    if param.pad_beg or param.pad_end:
        raise NotUnderstoodError("it crops by `pad_beg` or `pad_end`")
    if not param.height or not param.width or grid.order != [0, 1] or grid.dims != 2:
        raise NotUnderstoodError("it has no `height` and `width`")
    size = compacted([param.height, param.width])
    return call.builder.row("upsample", [grid.tensor], size=size, mode="linear", align_corners=True)


def _softmax(call: CaffeCall) -> Tensor:
    return tensor_ops.along_channels(call.builder, "softmax", call.bottoms[0], [call.param("softmax").axis])


def _python(call: CaffeCall) -> Tensor:
    raise NotUnderstoodError(f"the code of `{call.layer.message.python_param.layer or 'Python'}` is never run")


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
