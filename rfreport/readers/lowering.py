"""Each layer type's checked keys to an op, with the framework's defaults filled in."""

from collections.abc import Callable
from math import prod
from typing import Any, Literal, NamedTuple

from msgspec.structs import asdict, replace

from rfreport import limits
from rfreport.config import layers as schema
from rfreport.config.defaults import is_affine, usual_slopes, with_defaults
from rfreport.config.values import PerAxis
from rfreport.network import attention, interpolation, lists, ops, resizing, sequences, uncertain
from rfreport.network.base import Op
from rfreport.network.bins import BinnedWindow
from rfreport.network.graph import AXES
from rfreport.network.kept import IN_PLACE
from rfreport.network.windows import Framework, Kind, Pairs, Window

_BY_TYPE = (*schema.NORMS, "lrn", "scale", "prelu", "subsample")
_SCOPE_KEYS = (*attention.Scope._fields, "causal")


class Context(NamedTuple):
    type: str
    dims: int
    framework: Framework | None
    holder: schema.Keys | None = None  # of the layer that `shares` names

    def each(self, value: PerAxis[Any] | None) -> Any:
        return None if value is None else value.on(self.dims)


class KeysError(ValueError):
    """Keys that are each valid, but not together."""


def lower(declared: schema.Keys, context: Context) -> Op:
    keys = with_defaults(declared, context.type, context.framework)
    if isinstance(axis := getattr(keys, "axis", None), int):
        _check_axis(axis, context)
    op = _LOWERINGS.get(context.type, _pointwise)(keys, context)
    if function := _function(keys, context.type):
        op = replace(op, function=function)
    if rank := getattr(keys, "lora_rank", None):
        if context.type == "deconv" or isinstance(op, ops.Depthwise):
            raise KeysError("`lora_rank` is for a `dense` layer or a plain `conv`; remove it")
        op = replace(op, lora_rank=rank)
    if keys.macs is not None:
        op = replace(op, stated_macs=keys.macs, macs_per=keys.macs_per)
    elif keys.macs_per:
        raise KeysError("`macs_per` says what `macs` is counted for; give `macs` too")
    whole = _with_attached(op, keys, context.framework)
    if keys.shares:
        own = _unshared(declared, context)
        return replace(whole, shares_weights=True, **own)
    return whole if keys.params is None else replace(whole, stated_params=keys.params)


def _function(keys: schema.Keys, kind: str) -> str | None:
    """What a layer computes, for the ops that serve several types."""
    if kind in ("globalpool", "adaptivepool"):
        return getattr(keys, "mode", None)
    if kind in ("add", "mul", "pointwise"):
        return getattr(keys, "operation", None) or kind
    if kind == "dropout" and getattr(keys, "rate", None) == 0:
        return "identity"
    if kind == "dropout" and getattr(keys, "per_channel", None):
        return "channel_dropout"
    return _as_run(kind, keys) if kind in _BY_TYPE or kind not in _LOWERINGS else None


def _as_run(function: str, keys: schema.Keys) -> str:
    return IN_PLACE if function in schema.SAVE_IN_PLACE and getattr(keys, "inplace", None) else function


def _check_axis(axis: int, context: Context) -> None:
    """Keras puts the channels last, and the others put them after the batch."""
    if context.framework == "tensorflow":
        channels = (-1, context.dims + 1)
    else:
        channels = (1, -context.dims - 1) if context.framework else (1, -1)
    if axis not in channels:
        remedy = f"a `{context.type}` works on the channels, which are `axis: {channels[0]}`"
        raise KeysError(f"`axis: {axis}` may be a spatial axis; {remedy}. If they are meant, leave it out")


def _with_attached(op: Op, keys: schema.Keys, framework: Framework | None) -> Op:
    """With the `norm` and the `activation` that are written on the layer's own line."""
    norm = getattr(keys, "norm", None) or "none"
    if norm != "none":
        op = _with_norm(op, norm, framework, is_affine(norm, framework, own_layer=False))
    if getattr(keys, "activation", None) == "prelu":
        op = _with_slopes(op, usual_slopes(framework))
    activation = _as_run(getattr(keys, "activation", None) or "none", keys)
    attached = tuple(name for name in (norm, activation) if name != "none")
    return replace(op, attached=attached) if attached else op


def _unshared(declared: schema.Keys, context: Context) -> dict[str, int]:
    """The learnable values that a layer does not share: a bias, a norm or slopes that the holder does not have."""
    keys, held = declared.declared(), context.holder.declared() if context.holder else {}
    holds_bias = held.get("bias", held.get("norm", "none") == "none")
    own_bias = context.type in schema.LINEAR and keys.get("bias") and not holds_bias
    in_common = {key: "none" for key in ("norm", "activation") if key in keys and keys[key] == held.get(key)}
    own = _with_attached(
        ops.Pointwise(per_channel=int(bool(own_bias))), replace(declared, **in_common), context.framework
    )
    return {"per_channel": own.per_channel, "per_value": own.per_value, "extra_params": own.extra_params}


def _pointwise(_keys: schema.Keys, _context: Context) -> Op:
    return ops.Pointwise()


def _window(keys: schema.WindowKeys, context: Context, kind: Kind, **more: Any) -> Window:
    kernel, stride, dilation = map(context.each, (keys.kernel, keys.stride, keys.dilation))
    padding: Pairs = context.each(keys.pad)
    rule = keys.pad and keys.pad.rule
    if rule == "causal":
        # A transposed window stays causal by dropping the end of its output.
        reach = [spread * (taps - 1) for taps, spread in zip(kernel, dilation)]
        padding = tuple(
            (0, max(far + 1 - step, 0)) if kind == "deconv" else (far, 0) for far, step in zip(reach, stride)
        )
    sides: Pairs | Literal["same"] = "same" if rule == "same" else padding
    return Window(kind, kernel, stride, dilation, sides, framework=context.framework, **more)


def _pool(keys: schema.PoolKeys, context: Context) -> Op:
    return _window(keys, context, "pool", ceil=keys.ceil, averages=context.type == "avgpool")


def _conv(keys: schema.ConvKeys, context: Context) -> Op:
    output_pad = context.each(keys.output_pad) if isinstance(keys, schema.DeconvKeys) else None
    transposed = context.type == "deconv"
    if transposed and keys.pad_mode != "zeros":
        raise KeysError("a `deconv` pads nothing; remove `pad_mode`")
    window = _window(
        keys,
        context,
        "deconv" if transposed else "conv",
        border=keys.pad_mode,
        output_pad=output_pad,
        out_channels=keys.channels,
        in_channels=keys.in_channels,
        groups=keys.groups.value if keys.groups else 1,
        per_channel=int(bool(keys.bias)),
        masked=bool(keys.masked),
    )
    if output_pad and window.padding == "same":
        window = _same_with_output_pad(window, output_pad)
    if keys.separable and (transposed or window.groups != 1):
        raise KeysError("`separable` is for a `conv` without `groups`; remove one of them")
    if keys.multiplier != 1 and not keys.separable and (window.groups != "depthwise" or keys.channels):
        raise KeysError("`multiplier` goes with `separable`, or with `groups: depthwise` in place of `channels`")
    if keys.bins or keys.out_bins or keys.bin_kernel:
        return _binned(window, keys)
    if keys.separable or keys.multiplier != 1:
        return ops.Depthwise(**asdict(window), multiplier=keys.multiplier or 1, separable=bool(keys.separable))
    return window


def _binned(window: Window, keys: schema.ConvKeys) -> Op:
    if not keys.bins:
        raise KeysError("`out_bins` and `bin_kernel` go with `bins`; give that too")
    if keys.separable or keys.multiplier != 1 or keys.lora_rank:
        raise KeysError("`bins` is for a convolution without `separable`, `multiplier` or `lora_rank`")
    written, taps = keys.out_bins or keys.bins, keys.bin_kernel or 1
    return BinnedWindow(**asdict(window), bins_read=keys.bins, bins_written=written, bin_kernel=taps)


def _same_with_output_pad(window: Window, output_pad: tuple[int, ...]) -> Window:
    """Keras then crops half the window from each side, less `output_pad`."""
    if window.framework != "tensorflow":
        raise KeysError("`pad: same` fixes the output size; remove `output_pad`, or give `pad` as a number")
    if window.refusal(len(output_pad)):
        return window
    crops = [window.extent(axis) // 2 * 2 - extra for axis, extra in enumerate(output_pad)]
    padding = tuple((max(crop, 0) // 2, (max(crop, 0) + 1) // 2) for crop in crops)
    return replace(window, padding=padding, output_pad=tuple(max(-crop, 0) for crop in crops))


def _one_of(keys: schema.Keys, *names: str) -> None:
    if sum(getattr(keys, name) is not None for name in names) != 1:
        raise KeysError(f"give exactly one of {', '.join(f'`{name}`' for name in names)}")


def _upsample(keys: schema.UpsampleKeys, context: Context) -> Op:
    _one_of(keys, "scale", "size", "like")
    assert keys.mode and keys.coordinates and keys.rounding and keys.arithmetic  # they have defaults
    support = {"nearest": 1, "linear": 2, "cubic": 4}[keys.mode]
    coordinates: interpolation.Coordinates = "align_corners" if keys.align_corners else keys.coordinates
    scale, size = context.each(keys.scale), context.each(keys.size)
    if keys.antialias and (support == 1 or coordinates != "half_pixel"):
        raise KeysError("`antialias` is for `linear` and `cubic` at half-pixel centres; remove it")
    if scale and keys.arithmetic == "exact":  # 0.33333333 then means 1/3
        scale = tuple(ratio.limit_denominator(limits.WINDOW) for ratio in scale)
    return interpolation.Resize(
        support,
        coordinates,
        keys.rounding,
        scale,
        size,
        keys.arithmetic,
        recompute_scale=bool(keys.recompute_scale),
        antialias=bool(keys.antialias),
        framework=context.framework,
    )


def _subsample(keys: schema.SubsampleKeys, context: Context) -> Op:
    ones = (1,) * context.dims
    return Window("fixed", ones, keys.stride.on(context.dims), ones, ((0, 0),) * context.dims)


def _pad(keys: schema.PadKeys, context: Context) -> Op:
    _one_of(keys, "amount", "like", "multiple")
    if keys.multiple:
        return resizing.PadToMultiple(context.each(keys.multiple), keys.mode or "zeros", bool(keys.centered))
    if keys.centered:
        raise KeysError("`centered` goes with `multiple`; remove it")
    return resizing.Pad(context.each(keys.amount), crops=False, border=keys.mode or "zeros")


def _crop(keys: schema.CropKeys, context: Context) -> Op:
    _one_of(keys, "amount", "like")
    if keys.amount:
        if keys.offset:
            raise KeysError("`offset` goes with `like`; with `amount`, write `[[before, after], ...]`")
        return resizing.Pad(tuple((-before, -after) for before, after in keys.amount.on(context.dims)), crops=True)
    return resizing.Pad(None, crops=True, offset=context.each(keys.offset))


def _elementwise(keys: schema.ElementwiseKeys, _context: Context) -> Op:
    return ops.Merge(concatenates=False, broadcasts=bool(keys.broadcast))


def _dense(keys: schema.DenseKeys, _context: Context) -> Op:
    return ops.Dense(
        keys.channels, bool(keys.per_position), in_channels=keys.in_channels, per_channel=int(bool(keys.bias))
    )


def _adaptive_pool(keys: schema.AdaptivePoolKeys, context: Context) -> Op:
    size = keys.size.on(context.dims)
    return ops.Global(size=size) if set(size) == {1} else resizing.AdaptivePool(size)


def _pixel_shuffle(keys: schema.PixelShuffleKeys, context: Context) -> Op:
    return resizing.PixelShuffle(keys.scale.on(context.dims), inverse=context.type == "pixelunshuffle")


def _split(keys: schema.SplitKeys, _context: Context) -> Op:
    if keys.offset is not None and not (keys.channels or keys.parts):
        return ops.Select(None, offset=keys.offset)
    _one_of(keys, "channels", "parts")
    if keys.parts and (keys.part or 0) >= keys.parts:
        raise KeysError(f"there is no `part` {keys.part} of {keys.parts}: they count from 0")
    return ops.Select(keys.channels, keys.parts or 1, keys.offset or 0)


def _with_norm(op: Op, norm: str, framework: Framework | None, affine: bool, learned: int = 2) -> Op:
    op = replace(op, per_channel=op.per_channel + learned * affine)
    if norm not in ("instancenorm", "groupnorm"):
        return op
    return replace(op, global_statistics=True, statistics_by_channel=norm == "instancenorm", framework=framework)


def _norm(keys: schema.NormalizeKeys, context: Context) -> Op:
    learned = bool(keys.scale) + bool(keys.bias)
    if isinstance(keys, schema.LayerNormKeys) and keys.over == "space":
        return ops.Pointwise(per_value=learned * bool(keys.affine), global_statistics=True, in_channels=keys.channels)
    groups = keys.groups if isinstance(keys, schema.GroupNormKeys) else None
    op: Op = ops.Grouped(groups) if groups else ops.Pointwise()
    op = _with_norm(replace(op, in_channels=keys.channels), context.type, context.framework, bool(keys.affine), learned)
    if isinstance(keys, schema.BatchNormKeys) and keys.batch_statistics:
        return replace(op, global_statistics=True, statistics_by_channel=True, framework=context.framework)
    return op


def _with_slopes(op: Op, slopes: str) -> Op:
    if slopes == "per_channel":
        return replace(op, per_channel=op.per_channel + 1)
    return replace(op, per_value=1) if slopes == "per_value" else replace(op, extra_params=1)


def _lrn(keys: schema.LrnKeys, context: Context) -> Op:
    if not keys.within_channel:
        return ops.Pointwise()
    kernel, ones = context.each(keys.kernel), (1,) * context.dims
    return Window("fixed", kernel, ones, ones, "same", framework=context.framework)


def _reshape(keys: schema.ResizedKeys, context: Context) -> Op:
    return ops.Reshape(keys.channels, context.each(keys.size)) if keys.size else ops.Rechannel(keys.channels)


def _further_input(keys: schema.FurtherInputKeys, context: Context) -> Op:
    scale = context.each(keys.scale)
    if scale and keys.size:
        raise KeysError("give `scale` for an input that lies on the grid of `input`, or else `size`, but not both")
    if any(ratio.numerator > 1 and ratio.denominator > 1 for ratio in scale or ()):
        raise KeysError("an input's `scale` is a whole number, or one over it, such as `2` or `1/4`")
    return ops.SideInput(keys.channels, context.each(keys.size), scale)


def _attention(keys: schema.AttentionKeys, context: Context) -> Op:
    scopes = tuple(_scope(keys, axis, context.dims) for axis in range(context.dims))
    limited = any(scope != attention.Scope() for scope in scopes)
    if not (limited or keys.cross):
        return attention.GlobalAttention(keys.channels, context.each(keys.size), key_channels=keys.key_channels)
    if keys.size:
        raise KeysError("`size` is for global attention; any other is as large as its queries, so remove it")
    if limited and keys.cross:
        raise KeysError("with `cross`, each query reads all the keys; remove it, or the windows and masks")
    return attention.Attention(
        keys.channels,
        scopes=scopes,
        key_channels=keys.key_channels,
        drops_shift=bool(keys.drop_shift),
        cross=bool(keys.cross),
    )


def _scope(keys: schema.AttentionKeys, axis: int, dims: int) -> attention.Scope:
    values = {key: value.on(dims)[axis] for key in _SCOPE_KEYS if (value := getattr(keys, key)) is not None}
    if values.pop("causal"):
        if values.get("ahead"):
            raise KeysError("`causal` means `ahead: 0`; remove one of them")
        values["ahead"] = 0
    scope = attention.Scope(**values)
    if scope.spans and scope != attention.Scope(dilation=scope.dilation, spans=scope.spans):
        raise KeysError("`spans` lists the keys of an axis; remove its windows and masks there")
    if any((last - first) % scope.dilation for first, last in scope.spans):
        raise KeysError("each of the `spans` must be a whole number of steps of `dilation` long")
    if scope.grid and (scope.window or scope.shift or scope.dilation > 1):
        raise KeysError("`grid` sets the window and its dilation; remove `window`, `dilation` and `shift`")
    if not scope.window and (scope.shift or scope.halo != (0, 0)):
        raise KeysError("`shift` and `halo` need a `window` on the same axis; give one, or make them 0 there")
    if scope.window and scope.shift >= scope.window * scope.dilation:
        raise KeysError(f"a `shift` of {scope.shift} is a whole window or more; make it less than `window`")
    if None in scope.halo and (scope.behind, scope.ahead) != (None, None):
        raise KeysError("a mask cannot go with a `halo` of `all`; for a mask alone, remove `window` and `halo`")
    return scope


def _running_axis(keys: schema.CumulativeKeys, context: Context) -> int:
    letters = AXES[context.dims]
    if not keys.axis or keys.axis not in letters:
        raise KeysError(f"a {context.dims}-D network has no axis `{keys.axis}`; give one of {', '.join(letters)}")
    return letters.index(keys.axis)


def _cumulative(keys: schema.CumulativeKeys, context: Context) -> Op:
    return sequences.Cumulative(_running_axis(keys, context), keys.direction or "forward")


def _recurrent(keys: schema.RecurrentKeys, context: Context) -> Op:
    if keys.projection and keys.cell != "lstm":
        raise KeysError("`projection` is for an LSTM; remove it")
    # PyTorch adds a bias to each of a gate's two products. Keras does so for a GRU alone, and Caffe never.
    one_bias = context.framework == "caffe" or (context.framework == "tensorflow" and keys.cell != "gru")
    biases = 1 if one_bias else 2
    return sequences.Recurrent(
        _running_axis(keys, context),
        keys.direction or "forward",
        hidden=keys.channels,
        gates={"lstm": 4, "gru": 3, "rnn": 1}[keys.cell or "lstm"],
        biases=biases if keys.bias else 0,
        depth=keys.num_layers or 1,
        projection=keys.projection,
        bins=keys.bins or 1,
        in_channels=keys.in_channels,
    )


def _frames(keys: schema.FrameKeys, context: Context) -> Op:
    window = _window(keys, context._replace(framework=None), "fixed", border=keys.pad_mode, out_channels=keys.channels)
    if context.type == "unfold":
        return sequences.Frames(**asdict(window), bins=prod(window.kernel))
    *others, last = window.kernel
    return sequences.Spectrogram(**asdict(window), bins=prod(others) * (last // 2 + 1))


def _fold(keys: schema.FoldKeys | schema.UnpoolKeys, context: Context) -> Op:
    window = _window(keys, context._replace(framework=None), "deconv", output_pad=context.each(keys.output_pad))
    if isinstance(keys, schema.UnpoolKeys):
        return uncertain.Unpool(**asdict(window))
    return sequences.Frames(**asdict(replace(window, out_channels=keys.channels)), bins=prod(window.kernel))


def _deformable(keys: schema.ConvKeys, context: Context) -> Op:
    if keys.separable or keys.multiplier != 1 or keys.bins:
        raise KeysError("`separable`, `multiplier` and `bins` are for a plain `conv`; remove them")
    return uncertain.Deformable(**asdict(_conv(keys, context)))


def _boxes(keys: schema.BoxesKeys, context: Context) -> Op:
    size = context.each(keys.size) or (1,) * context.dims
    box_macs = None if keys.box_macs == "unknown" else int(keys.box_macs or 0)
    return lists.Boxes(keys.channels, size, box_macs=box_macs, at_most=keys.at_most)


def _not_understood(keys: schema.UnknownKeys | schema.OpaqueKeys, context: Context) -> Op:
    reason = "; ".join(filter(None, (keys.op and f"its op is {keys.op}", keys.reason)))
    if isinstance(keys, schema.OpaqueKeys):
        return uncertain.Opaque(reason, keys.channels, context.each(keys.size))
    return ops.Unknown(reason, refused_by=keys.refused_by)


_LOWERINGS: dict[str, Callable[[Any, Context], Op]] = {
    "conv": _conv,
    "deconv": _conv,
    "maxpool": _pool,
    "avgpool": _pool,
    "window": lambda keys, context: _window(keys, context, "window", out_channels=keys.channels),
    "upsample": _upsample,
    "subsample": _subsample,
    "pad": _pad,
    "crop": _crop,
    "add": _elementwise,
    "mul": _elementwise,
    "concat": lambda _keys, _context: ops.Merge(concatenates=True),
    "dense": _dense,
    "globalpool": lambda _, context: ops.Global(size=(1,) * context.dims),
    "adaptivepool": _adaptive_pool,
    "flatten": lambda _, context: ops.Global(size=(1,) * context.dims, flattens=True),
    "pixelshuffle": _pixel_shuffle,
    "pixelunshuffle": _pixel_shuffle,
    "split": _split,
    **dict.fromkeys(schema.NORMS, _norm),
    "lrn": _lrn,
    "scale": lambda keys, _: ops.Pointwise(per_channel=1 + bool(keys.bias)),
    "prelu": lambda keys, _: _with_slopes(ops.Pointwise(in_channels=keys.channels), keys.slopes),
    "pointwise": lambda keys, _: ops.Rechannel(keys.channels),
    "attention": _attention,
    "roll": lambda keys, context: resizing.Roll(context.each(keys.shift)),
    "recurrent": _recurrent,
    "cumulative": _cumulative,
    "unfold": _frames,
    "spectrogram": _frames,
    "fold": _fold,
    "unpool": _fold,
    "deformconv": _deformable,
    "warp": lambda keys, context: uncertain.Warp(keys.channels, context.each(keys.size)),
    "opaque": _not_understood,
    "list": lambda keys, context: lists.ItemList(keys.channels, (1,) * context.dims),
    "pick": lambda keys, context: lists.Pick(keys.channels, context.each(keys.size)),
    "boxes": _boxes,
    "input": _further_input,
    "reshape": _reshape,
    "unknown": _not_understood,
    "failure": lambda keys, _: ops.Unknown(keys.reason, fails=True),
}
