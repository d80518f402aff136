"""Each layer type's checked keys to an op, with the framework's defaults filled in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from rfreport.config import layers as schema
from rfreport.config.values import PerAxis
from rfreport.network import ops, resizing
from rfreport.network.base import Op
from rfreport.network.windows import Framework, Kind, Pairs, Window

_ARITHMETIC: dict[Framework | None, resizing.Arithmetic] = {"pytorch": "pytorch", "tensorflow": "tensorflow"}


class Context(NamedTuple):
    type: str
    dims: int
    framework: Framework | None

    def each(self, value: PerAxis[Any] | None) -> Any:
        return None if value is None else value.on(self.dims)


class KeysError(ValueError):
    """Keys that are each valid, but not together."""


def lower(keys: schema.Keys, context: Context) -> Op:
    op = _LOWERINGS.get(context.type, _pointwise)(keys, context)
    if norm := getattr(keys, "norm", None):
        op = _with_norm(op, norm, context)
    if getattr(keys, "activation", None) == "prelu":
        op = _with_slopes(op, None, context)
    stated = 0 if keys.shares else keys.params
    return op if stated is None else replace(op, stated_params=stated)


def _pointwise(_keys: schema.Keys, _context: Context) -> Op:
    return Op()


def _window(keys: schema.WindowKeys, context: Context, kind: Kind, **more: Any) -> Window:
    ones = (1,) * context.dims
    kernel, dilation = keys.kernel.on(context.dims), context.each(keys.dilation) or ones
    stride = context.each(keys.stride) or (kernel if kind == "pool" and context.framework != "caffe" else ones)
    padding: Pairs = context.each(keys.pad) or ((0, 0),) * context.dims
    rule = keys.pad and keys.pad.rule
    if rule == "causal":
        # A transposed window stays causal by dropping the end of its output.
        reach = [spread * (taps - 1) for taps, spread in zip(kernel, dilation)]
        padding = tuple(
            (0, max(far + 1 - step, 0)) if kind == "deconv" else (far, 0) for far, step in zip(reach, stride)
        )
    return Window(kind, kernel, stride, dilation, "same" if rule == "same" else padding, context.framework, **more)


def _bias(keys: schema.ConvKeys | schema.DenseKeys) -> int:
    return int(keys.norm in (None, "none") if keys.bias is None else keys.bias)


def _conv(keys: schema.ConvKeys, context: Context) -> Op:
    output_pad = context.each(keys.output_pad) if isinstance(keys, schema.DeconvKeys) else None
    transposed = context.type == "deconv"
    if transposed and keys.pad_mode not in (None, "zeros"):
        raise KeysError("a `deconv` pads nothing; remove `pad_mode`")
    window = _window(
        keys,
        context,
        "deconv" if transposed else "conv",
        border=keys.pad_mode or "zeros",
        output_pad=output_pad,
        out_channels=keys.channels,
        in_channels=keys.in_channels,
        groups=keys.groups.value if keys.groups else 1,
        per_channel=_bias(keys),
    )
    if output_pad and window.padding == "same":
        window = _same_with_output_pad(window, output_pad)
    if keys.separable and (transposed or keys.groups):
        raise KeysError("`separable` is for a `conv` without `groups`; remove one of them")
    if keys.multiplier and not keys.separable and (window.groups != "depthwise" or keys.channels):
        raise KeysError("`multiplier` goes with `separable`, or with `groups: depthwise` in place of `channels`")
    if keys.separable or keys.multiplier:
        return ops.Depthwise(**asdict(window), multiplier=keys.multiplier or 1, separable=bool(keys.separable))
    return window


def _same_with_output_pad(window: Window, output_pad: tuple[int, ...]) -> Window:
    """Keras then crops half the window from each side, less `output_pad`."""
    if window.framework != "tensorflow":
        raise KeysError("`pad: same` fixes the output size; remove `output_pad`, or give `pad` as a number")
    crops = [window.extent(axis) // 2 * 2 - extra for axis, extra in enumerate(output_pad)]
    padding = tuple((max(crop, 0) // 2, (max(crop, 0) + 1) // 2) for crop in crops)
    return replace(window, padding=padding, output_pad=tuple(max(-crop, 0) for crop in crops))


def _one_of(keys: schema.Keys, *names: str) -> None:
    if sum(getattr(keys, name) is not None for name in names) != 1:
        raise KeysError(f"give exactly one of {', '.join(f'`{name}`' for name in names)}")


def _upsample(keys: schema.UpsampleKeys, context: Context) -> Op:
    _one_of(keys, "scale", "size", "like")
    support = {"nearest": 1, "linear": 2, "cubic": 4}[keys.mode or "nearest"]
    centred = support > 1 or context.framework == "tensorflow"
    coordinates: resizing.Coordinates = keys.coordinates or ("half_pixel" if centred else "asymmetric")
    if keys.align_corners:
        coordinates = "align_corners"
    rounding = keys.rounding or ("floor" if coordinates == "asymmetric" else "half_up")
    scale, size = context.each(keys.scale), context.each(keys.size)
    arithmetic = keys.arithmetic or _ARITHMETIC.get(context.framework, "exact")
    return resizing.Resize(support, coordinates, rounding, scale, size, arithmetic, bool(keys.recompute_scale))


def _subsample(keys: schema.SubsampleKeys, context: Context) -> Op:
    ones = (1,) * context.dims
    return Window("fixed", ones, keys.stride.on(context.dims), ones, ((0, 0),) * context.dims)


def _pad(keys: schema.PadKeys, context: Context) -> Op:
    _one_of(keys, "amount", "like")
    return resizing.Pad(context.each(keys.amount), crops=False, border=keys.mode or "zeros")


def _crop(keys: schema.CropKeys, context: Context) -> Op:
    _one_of(keys, "amount", "like")
    if keys.amount:
        if keys.offset:
            raise KeysError("`offset` goes with `like`; with `amount`, write `[[before, after], ...]`")
        return resizing.Pad(tuple((-before, -after) for before, after in keys.amount.on(context.dims)), crops=True)
    default = (0,) * context.dims if context.framework == "caffe" else None
    return resizing.Pad(None, crops=True, offset=context.each(keys.offset) or default)


def _elementwise(keys: schema.ElementwiseKeys, _context: Context) -> Op:
    return ops.Merge(concatenates=False, broadcasts=keys.broadcast is not False)


def _dense(keys: schema.DenseKeys, _context: Context) -> Op:
    return ops.Dense(keys.channels, keys.in_channels, bool(keys.per_position), per_channel=_bias(keys))


def _adaptive_pool(keys: schema.AdaptivePoolKeys, context: Context) -> Op:
    size = keys.size.on(context.dims)
    return ops.Global(size=size) if set(size) == {1} else resizing.AdaptivePool(size)


def _pixel_shuffle(keys: schema.PixelShuffleKeys, context: Context) -> Op:
    return resizing.PixelShuffle(keys.scale.on(context.dims), inverse=context.type == "pixelunshuffle")


def _split(keys: schema.SplitKeys, _context: Context) -> Op:
    if keys.offset is not None and not (keys.channels or keys.parts):
        return ops.Select(None, skipped=keys.offset)
    _one_of(keys, "channels", "parts")
    return ops.Select(keys.channels, keys.parts or 1)


def _with_norm(op: Op, norm: str, context: Context, affine: bool | None = None, learned: int = 2) -> Op:
    if affine is None:
        # PyTorch's instance norm learns nothing unless asked; as a layer, Caffe's batch norm leaves that to a Scale.
        plain_instance = norm == "instancenorm" and context.framework != "tensorflow"
        affine = not (norm == "none" or plain_instance or (context.type, context.framework) == ("batchnorm", "caffe"))
    spans_map = norm in ("instancenorm", "groupnorm")
    return replace(op, per_channel=op.per_channel + learned * affine, global_statistics=spans_map)


def _norm(keys: schema.NormalizeKeys, context: Context) -> Op:
    learned = (keys.scale is not False) + (keys.bias is not False)
    if isinstance(keys, schema.LayerNormKeys) and keys.over == "space":
        return Op(per_value=learned * (keys.affine is not False), global_statistics=True)
    op = ops.Grouped(keys.groups) if isinstance(keys, schema.GroupNormKeys) and keys.groups else Op()
    op = _with_norm(op, context.type, context, keys.affine, learned)
    if isinstance(keys, schema.BatchNormKeys) and keys.batch_statistics:
        return replace(op, global_statistics=True)
    return op


def _with_slopes(op: Op, slopes: str | None, context: Context) -> Op:
    slopes = slopes or {"caffe": "per_channel", "tensorflow": "per_value"}.get(context.framework or "", "one")
    if slopes == "per_channel":
        return replace(op, per_channel=op.per_channel + 1)
    return replace(op, per_value=1) if slopes == "per_value" else replace(op, extra_params=1)


def _lrn(keys: schema.LrnKeys, context: Context) -> Op:
    if not keys.within_channel:
        return Op()
    kernel, ones = context.each(keys.kernel) or (5,) * context.dims, (1,) * context.dims
    return Window("fixed", kernel, ones, ones, "same")


def _reshape(keys: schema.ResizedKeys, context: Context) -> Op:
    return ops.Reshape(keys.channels, context.each(keys.size)) if keys.size else ops.Rechannel(keys.channels)


def _further_input(keys: schema.FurtherInputKeys, context: Context) -> Op:
    scale = context.each(keys.scale)
    if scale and keys.size:
        raise KeysError("give `scale` for an input that lies on the grid of `input`, or else `size`, but not both")
    if any(ratio.numerator > 1 and ratio.denominator > 1 for ratio in scale or ()):
        raise KeysError("an input's `scale` is a whole number, or one over it, such as `2` or `1/4`")
    return ops.SideInput(keys.channels, context.each(keys.size), scale)


def _unknown(keys: schema.UnknownKeys, _context: Context) -> Op:
    return ops.Unknown("; ".join(filter(None, (keys.op and f"its op is {keys.op}", keys.reason))))


_LOWERINGS: dict[str, Callable[[Any, Context], Op]] = {
    "conv": _conv,
    "deconv": _conv,
    **dict.fromkeys(("maxpool", "avgpool"), lambda keys, context: _window(keys, context, "pool", ceil=keys.ceil)),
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
    "scale": lambda keys, _: Op(per_channel=1 + bool(keys.bias)),
    "prelu": lambda keys, context: _with_slopes(Op(), keys.slopes, context),
    "pointwise": lambda keys, _: ops.Rechannel(keys.channels),
    "attention": lambda keys, context: ops.Global(keys.channels, context.each(keys.size)),
    "input": _further_input,
    "reshape": _reshape,
    "unknown": _unknown,
}
