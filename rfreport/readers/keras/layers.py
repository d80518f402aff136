"""Keras's layers in the vocabulary of configs; those that work on a grid are in windows.py."""

from functools import partial
from typing import Any

from rfreport.network.attention import Scope
from rfreport.readers.builder import layouts
from rfreport.readers.builder.attention.relations import EVERY_KEY, OWN_KEY, attention_keys
from rfreport.readers.builder.layouts import CHANNEL
from rfreport.readers.builder.values import Tensor
from rfreport.readers.keras.calls import Handler, KerasCall, check_constant, constant_shape, plain
from rfreport.readers.keras.description import KerasLayer
from rfreport.readers.keras.signals import SIGNALS
from rfreport.readers.keras.windows import WINDOWS
from rfreport.readers.layered import reshaping, tensor_ops
from rfreport.readers.layered.dimensions import (
    axes_in,
    channel_count,
    has_grid,
    is_flat,
    length_at,
    with_channels_at,
    with_units,
    within_position,
)
from rfreport.readers.model import NotUnderstoodError


def _dense(call: KerasCall) -> Tensor:
    tensor = with_channels_at(call.tensor, -1)
    fixes_size = is_flat(tensor) and call.builder.own_size
    return call.activated(
        "dense",
        tensor,
        channels=call.get("units", int),
        in_channels=channel_count(tensor) if fixes_size else None,
        per_position=has_grid(tensor) or None,
    )


def _embedding(call: KerasCall) -> Tensor:
    tensor = call.tensor
    if any(within_position(tensor, place) and length_at(tensor, place) != 1 for place in range(1, tensor.rank)):
        raise NotUnderstoodError("its input is not one index for each position")
    width = call.get("output_dim", int)
    words = call.get("input_dim", int)
    params = words * width + call.get("lora_rank", int, 0) * (words + width)
    return call.builder.row("pointwise", [tensor], (*tensor.layout, ()), channels=width, params=params)


def _learned(call: KerasCall) -> dict[str, Any]:
    """Which of a scale and a shift a normalisation learns."""
    only_scale = call.layer.kind == "RMSNormalization" or call.get("rms_scaling", bool, False)
    scale, shift = (True, False) if only_scale else (call.get("scale", bool, True), call.get("center", bool, True))
    if not scale and not shift:
        return {"affine": False}
    return {"scale": None if scale else False, "bias": None if shift else False}


def _on_channels(call: KerasCall) -> Tensor:
    if len(axes := call.normalised_axes()) != 1:
        raise NotUnderstoodError(f"it works on the axes {axes}, not on the channels alone")
    return with_channels_at(call.tensor, axes[0])


def _batch_norm(call: KerasCall) -> Tensor:
    tensor, axes, keys = call.tensor, call.axes("axis", -1), _learned(call)
    # A frozen batch norm uses its stored statistics even in training.
    batch_statistics = (call.training and call.get("trainable", bool, True)) or None
    if len(axes) == 1 and layouts.whole_axis(tensor.layout[tensor.place(axes[0])], tensor.layer.size) is not None:
        # As when the default axis is left on a channels-first map: still no geometry, but weights for each column.
        count = 0 if "affine" in keys else list(keys.values()).count(None)
        result = call.add("batchnorm", params=count * tensor.shape[axes[0]], batch_statistics=batch_statistics)
        result.layer.fixed_for_size = "number of weights"
        return result
    return call.builder.row("batchnorm", [_on_channels(call)], **keys, batch_statistics=batch_statistics)


def _layer_norm(call: KerasCall) -> Tensor:
    tensor = call.tensor
    places = {tensor.place(axis) for axis in call.normalised_axes()}
    if has_grid(tensor) and places == set(range(1, tensor.rank)) and not axes_in(tensor.layout[:1]):
        return call.add("layernorm", over="space", **_learned(call))
    return call.builder.row("layernorm", [_on_channels(call)], **_learned(call))


def _group_norm(call: KerasCall) -> Tensor:
    groups, tensor = call.get("groups", int, 32), _on_channels(call)
    if groups == -1:
        return call.builder.row("instancenorm", [tensor], **_learned(call))
    return call.builder.row("groupnorm", [tensor], groups=groups, **_learned(call))


def _prelu(call: KerasCall) -> Tensor:
    tensor = call.tensor
    shared = {0, *map(tensor.place, call.axes("shared_axes", []))}
    own = [dim for place, dim in enumerate(tensor.layout) if place not in shared]
    channels = layouts.extent(own, CHANNEL)
    all_channels = channels == layouts.extent(tensor.layout, CHANNEL)
    if all_channels and axes_in(own) == axes_in(tensor.layout) and (own or channel_count(tensor) == 1):
        return call.add("prelu")
    if axes_in(own) or not (all_channels or channels == 1):
        raise NotUnderstoodError("its slopes are shared along only some axes of the map")
    return call.add("prelu", slopes="per_channel" if own and all_channels else "one")


def _relu(call: KerasCall) -> Tensor:
    leaks, bound = call.settings.get("negative_slope"), call.settings.get("max_value")
    return call.add("leaky_relu" if leaks else "relu6" if bound == 6 else "relu")


def _merge(kind: str, operation: str | None, call: KerasCall) -> Tensor:
    # A merging layer lines up the batch and the last axes.
    rank = max(tensor.rank for tensor in call.tensors)
    lined_up = [with_units(it, 1, rank - it.rank) for it in call.tensors]
    for operand in call.listed:
        if not isinstance(operand, Tensor) and len(constant_shape(operand)) != rank:
            raise NotUnderstoodError("it merges a constant with fewer or more axes than its inputs")
    return call.merged(kind, operation, lined_up, call.listed)


def _rescaling(call: KerasCall) -> Tensor:
    result = call.add("identity")
    for key in ("scale", "offset"):
        shape = constant_shape(call.settings.get(key))
        if key == "scale" and shape and call.builder.channels_first:
            shape += [1] * (3 - len(shape))
        check_constant(shape, result)
    return result


def _augmentation(call: KerasCall) -> Tensor:
    if call.training:
        raise NotUnderstoodError("it is called with `training=True`, so it mixes positions at random")
    return call.add("identity")


def _limits(call: KerasCall, queries: Tensor, keys: Tensor) -> dict[str, Any]:
    """The keys of an `attention` layer that say which positions meet; none where all do."""
    over = set(map(queries.place, call.axes("attention_axes", list(range(1, queries.rank - 1)))))
    unseen = axes_in([dim for place, dim in enumerate(queries.layout) if place not in over])
    band = call.get("sliding_window", int, 0) - 1
    is_causal = call.get("use_causal_mask", bool, False) or call.get("causal", bool, False)
    if not unseen and band < 0 and not is_causal:
        return {}
    size = queries.layer.size
    axes = [layouts.whole_axis(dim, size) for dim in queries.layout[1:-1]]
    if None in axes or queries.layer.scrambled or (keys.layer.size, keys.layout[:-1]) != (size, queries.layout[:-1]):
        raise NotUnderstoodError("it limits attention along dimensions that are not the axes of one map")
    if (band >= 0 or is_causal) and len(axes) > 1:
        raise NotUnderstoodError("it masks attention on more than one axis")
    scope = EVERY_KEY if band < 0 else Scope(behind=band, ahead=band)
    scope = scope._replace(ahead=0) if is_causal else scope
    return attention_keys([scope if axis in axes and axis not in unseen else OWN_KEY for axis in range(len(size))])


def _attended(call: KerasCall) -> list[Tensor]:
    """Queries, values and keys."""
    given = [*call.listed, *map(call.settings.get, ("query", "value", "key"))]
    tensors = [operand for operand in given if operand is not None]
    if len(tensors) not in (2, 3) or not all(isinstance(operand, Tensor) for operand in tensors):
        raise NotUnderstoodError("it reads something other than queries, values and keys")
    return [with_channels_at(tensor, -1) for tensor in (*tensors, tensors[1])[:3]]


def _multi_head_attention(call: KerasCall) -> Tensor:
    builder = call.builder
    queries, values, keys = _attended(call)
    heads, key_width = call.get("num_heads", int), call.get("key_dim", int)
    bias = None if call.get("use_bias", bool, True) else False
    width, *more = call.axes("output_shape", []) or [channel_count(queries) or 0]
    if more or not width:
        raise NotUnderstoodError("the number of channels that it writes is not known")

    def project(tensor: Tensor, suffix: str, channels: int) -> Tensor:
        return builder.row(
            "dense", [tensor], suffix=suffix, channels=channels, bias=bias, per_position=has_grid(tensor) or None
        )

    value_width = heads * call.get("value_dim", int, key_width)
    projected = [
        project(queries, "query", heads * key_width),
        project(keys, "key", heads * key_width),
        project(values, "value", value_width),
    ]
    cost: dict[str, Any] = {"macs": heads * key_width + value_width, "macs_per": "pair"}
    if limits := _limits(call, queries, keys):
        cost = limits | {"key_channels": None if heads * key_width == value_width else heads * key_width}
    return project(builder.row("attention", projected, suffix="attention", channels=value_width, **cost), "", width)


def _attention(call: KerasCall) -> Tensor:
    queries, values, keys = _attended(call)
    channels, own = channel_count(values), channel_count(queries)
    scaled = call.get("use_scale", bool)
    if not channels or not own:
        raise NotUnderstoodError("the number of channels that it reads is not known")
    if call.layer.kind == "Attention":
        params = scaled + (call.settings.get("score_mode") == "concat")
    else:
        params = own if scaled else 0
    # Scores that are sums are no matrix product.
    multiplies = call.layer.kind == "Attention" and call.settings.get("score_mode") != "concat"
    cost: dict[str, Any] = {"macs": channels + own if multiplies else channels, "macs_per": "pair"}
    sources = list({tensor.layer: tensor for tensor in (queries, keys, values)}.values())
    if limits := _limits(call, queries, keys):
        cost |= limits
        sources = [queries, keys, values] if len(sources) > 1 else sources
    return call.builder.row(
        "attention", sources, channels=None if channels == own else channels, params=params or None, **cost
    )


def _lambda(_call: KerasCall) -> Tensor:
    raise NotUnderstoodError("its code is never run")


_KEEP_POSITIONS = """
    Identity Masking Normalization ActivityRegularization GaussianNoise
    RandomBrightness RandomHue RandomSaturation RandomGrayscale
"""
_AUGMENTATIONS = """
    RandomContrast RandomFlip RandomHeight RandomWidth RandomRotation RandomTranslation RandomZoom RandomSharpness
    RandomShear RandomColorJitter RandomErasing RandomGaussianBlur RandomPerspective RandomElasticTransform
    RandAugment AugMix
"""
_DROPOUTS = "Dropout GaussianDropout AlphaDropout"
LAYERS: dict[str, Handler] = {
    **WINDOWS,
    **SIGNALS,
    "Dense": _dense,
    "Embedding": _embedding,
    "BatchNormalization": _batch_norm,
    "SyncBatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "UnitNormalization": lambda call: tensor_ops.along_channels(
        call.builder, "pointwise", call.tensor, call.normalised_axes()
    ),
    "Activation": lambda call: call.activate(call.tensor),
    "Softmax": lambda call: tensor_ops.along_channels(call.builder, "softmax", call.tensor, call.normalised_axes()),
    "PReLU": _prelu,
    "ReLU": _relu,
    "LeakyReLU": plain("leaky_relu"),
    "ELU": plain("elu"),
    "ThresholdedReLU": plain("relu"),
    "Add": partial(_merge, "add", None),
    "Subtract": partial(_merge, "add", "subtract"),
    "Average": partial(_merge, "add", "mean"),
    "Maximum": partial(_merge, "add", "max"),
    "Minimum": partial(_merge, "add", "min"),
    "Multiply": partial(_merge, "mul", None),
    "Concatenate": lambda call: call.concatenated(-1),
    "Flatten": lambda call: reshaping.flatten(call.builder, call.tensor),
    "Reshape": lambda call: reshaping.reshape(call.builder, call.tensor, call.axes("target_shape")),
    "Permute": lambda call: tensor_ops.permute(call.builder, call.tensor, [0, *call.axes("dims")]),
    "MultiHeadAttention": _multi_head_attention,
    "Lambda": _lambda,
    **dict.fromkeys(_DROPOUTS.split(), plain("dropout")),
    **{f"SpatialDropout{dims}D": lambda call: call.add("dropout", per_channel=True) for dims in (1, 2, 3)},
    **dict.fromkeys(_KEEP_POSITIONS.split(), plain("identity")),
    **dict.fromkeys(_AUGMENTATIONS.split(), _augmentation),
    "Rescaling": _rescaling,
}
# Users often give their own layers these names, and an HDF5 file does not say whose a class is: a setting does.
WITH_SETTING: dict[str, tuple[str, Handler]] = {
    "Attention": ("use_scale", _attention),
    "AdditiveAttention": ("use_scale", _attention),
    "LayerScale": ("projection_dim", lambda call: call.builder.row("scale", [with_channels_at(call.tensor, -1)])),
    "StochasticDepth": ("drop_path_rate", plain("dropout")),
    "CustomScaleLayer": ("scale", partial(_merge, "add", None)),
}


def handler_of(layer: KerasLayer) -> Handler | None:
    setting, handler = WITH_SETTING.get(layer.kind, ("", None))
    return handler if setting in layer.config else LAYERS.get(layer.kind)
