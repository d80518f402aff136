"""Keras's layers in the vocabulary of configs; those that work on a grid are in windows.py."""

from functools import partial
from typing import Any

from rfreport.readers import rearranging
from rfreport.readers.keras.calls import Handler, KerasCall, constant_shape, plain
from rfreport.readers.keras.description import KerasLayer
from rfreport.readers.keras.windows import WINDOWS
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.tensors import BATCH, CHANNELS, UNIT, Tensor


def _dense(call: KerasCall) -> Tensor:
    tensor = call.tensor.with_channels_at(-1)
    return call.activated(
        "dense",
        tensor,
        channels=call.get("units", int),
        in_channels=call.builder.shape(tensor).channels if tensor.flat else None,
        per_position=bool(tensor.grid) or None,
    )


def _embedding(call: KerasCall) -> Tensor:
    tensor = call.tensor
    if CHANNELS in tensor.axes:
        raise NotUnderstoodError("its input is not one index for each position")
    width = call.get("output_dim", int)
    words = call.get("input_dim", int)
    params = words * width + call.get("lora_rank", int, 0) * (words + width)
    return call.builder.add("pointwise", [tensor], (*tensor.axes, CHANNELS), channels=width, params=params)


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
    return call.tensor.with_channels_at(axes[0])


def _batch_norm(call: KerasCall) -> Tensor:
    tensor, axes, keys = call.tensor, call.axes("axis", -1), _learned(call)
    # A frozen batch norm uses its stored statistics even in training.
    batch_statistics = (call.training and call.get("trainable", bool, True)) or None
    if len(axes) == 1 and isinstance(axis := tensor.axes[tensor.place(axes[0])], int):
        # As when the default axis is left on a channels-first map: still no geometry, but weights for each column.
        count = 0 if "affine" in keys else list(keys.values()).count(None)
        params = count * call.builder.baked(tensor, "number of weights")[axis]
        return call.add("batchnorm", params=params, batch_statistics=batch_statistics)
    return call.builder.add("batchnorm", [_on_channels(call)], **keys, batch_statistics=batch_statistics)


def _layer_norm(call: KerasCall) -> Tensor:
    tensor = call.tensor
    places = {tensor.place(axis) for axis in call.normalised_axes()}
    if tensor.grid and places == set(range(1, len(tensor.axes))) and tensor.axes[0] not in tensor.grid:
        return call.add("layernorm", over="space", **_learned(call))
    return call.builder.add("layernorm", [_on_channels(call)], **_learned(call))


def _group_norm(call: KerasCall) -> Tensor:
    groups, tensor = call.get("groups", int, 32), _on_channels(call)
    if groups == -1:
        return call.builder.add("instancenorm", [tensor], **_learned(call))
    return call.builder.add("groupnorm", [tensor], groups=groups, **_learned(call))


def _prelu(call: KerasCall) -> Tensor:
    tensor = call.tensor
    shared = {0, *map(tensor.place, call.axes("shared_axes", []))}
    own = [axis for place, axis in enumerate(tensor.axes) if place not in shared and axis != UNIT]
    if own == [axis for axis in tensor.axes if axis not in (UNIT, BATCH)]:
        return call.add("prelu")
    if own != [CHANNELS] * tensor.axes.count(CHANNELS) and own:
        raise NotUnderstoodError("its slopes are shared along only some axes of the map")
    return call.add("prelu", slopes="per_channel" if own else "one")


def _relu(call: KerasCall) -> Tensor:
    leaks, bound = call.settings.get("negative_slope"), call.settings.get("max_value")
    return call.add("leaky_relu" if leaks else "relu6" if bound == 6 else "relu")


def _merge(kind: str, operation: str | None, call: KerasCall) -> Tensor:
    # A merging layer lines up the batch and the last axes.
    rank = max(len(tensor.axes) for tensor in call.tensors)
    lined_up = [it._replace(axes=(it.axes[0], *[UNIT] * (rank - len(it.axes)), *it.axes[1:])) for it in call.tensors]
    for operand in call.listed:
        if not isinstance(operand, Tensor) and len(constant_shape(operand)) != rank:
            raise NotUnderstoodError("it merges a constant with fewer or more axes than its inputs")
    return call.merged(kind, operation, lined_up, call.listed)


def _rescaling(call: KerasCall) -> Tensor:
    for key in ("scale", "offset"):
        shape = constant_shape(call.settings.get(key))
        if key == "scale" and shape and call.builder.channels_first:
            shape += [1] * (3 - len(shape))
        call.check_constant(shape, call.tensor)
    return call.add("identity")


def _augmentation(call: KerasCall) -> Tensor:
    if call.training:
        raise NotUnderstoodError("it is called with `training=True`, so it mixes positions at random")
    return call.add("identity")


def _attended(call: KerasCall, queries: Tensor) -> list[Tensor]:
    """Queries, values and keys, if every query sees every position."""
    over = call.axes("attention_axes", list(range(1, len(queries.axes) - 1)))
    seen = queries._replace(axes=tuple(queries.axes[queries.place(axis)] for axis in over))
    if sorted(seen.grid) != sorted(queries.grid):
        raise NotUnderstoodError("it attends along only some axes of the map")
    given = [*call.listed, *map(call.settings.get, ("query", "value", "key"))]
    tensors = [operand for operand in given if operand is not None]
    if len(tensors) not in (2, 3) or not all(isinstance(operand, Tensor) for operand in tensors):
        raise NotUnderstoodError("it reads something other than queries, values and keys")
    return [tensor.with_channels_at(-1) for tensor in (*tensors, tensors[1])[:3]]


def _multi_head_attention(call: KerasCall) -> Tensor:
    builder, query = call.builder, call.settings.get("query")
    queries, values, keys = _attended(call, query if isinstance(query, Tensor) else call.tensors[0])
    heads, key_width = call.get("num_heads", int), call.get("key_dim", int)
    bias = None if call.get("use_bias", bool, True) else False
    width, *more = call.axes("output_shape", []) or [builder.shape(queries).channels or 0]
    if more or not width:
        raise NotUnderstoodError("the number of channels that it writes is not known")

    def project(tensor: Tensor, suffix: str, channels: int) -> Tensor:
        return builder.add(
            "dense", [tensor], suffix=suffix, channels=channels, bias=bias, per_position=bool(tensor.grid) or None
        )

    value_width = heads * call.get("value_dim", int, key_width)
    projected = [
        project(queries, "query", heads * key_width),
        project(keys, "key", heads * key_width),
        project(values, "value", value_width),
    ]
    return project(builder.add("attention", projected, suffix="attention", channels=value_width), "", width)


def _attention(call: KerasCall) -> Tensor:
    queries, values, keys = _attended(call, call.tensors[0])
    channels, own = call.builder.shape(values).channels, call.builder.shape(queries).channels
    scaled = call.get("use_scale", bool)
    if values.name != queries.name and not channels:
        raise NotUnderstoodError("the number of channels that it writes is not known")
    if call.layer.kind == "Attention":
        params = scaled + (call.settings.get("score_mode") == "concat")
    elif (params := own if scaled else 0) is None:
        raise NotUnderstoodError("the number of its weights is not known")
    sources = list(dict.fromkeys([queries, keys, values]))
    return call.builder.add("attention", sources, channels=None if channels == own else channels, params=params or None)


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
_DROPOUTS = "Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D GaussianDropout AlphaDropout"
LAYERS: dict[str, Handler] = {
    **WINDOWS,
    "Dense": _dense,
    "Embedding": _embedding,
    "BatchNormalization": _batch_norm,
    "SyncBatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "UnitNormalization": lambda call: rearranging.along_channels(
        call.builder, "pointwise", call.tensor, call.normalised_axes()
    ),
    "Activation": lambda call: call.activate(call.tensor),
    "Softmax": lambda call: rearranging.along_channels(call.builder, "softmax", call.tensor, call.normalised_axes()),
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
    "Flatten": lambda call: rearranging.flatten(call.builder, call.tensor),
    "Reshape": lambda call: rearranging.reshape(call.builder, call.tensor, call.axes("target_shape")),
    "Permute": lambda call: rearranging.permute(call.builder, call.tensor, [0, *call.axes("dims")]),
    "MultiHeadAttention": _multi_head_attention,
    "Lambda": _lambda,
    **dict.fromkeys(_DROPOUTS.split(), plain("dropout")),
    **dict.fromkeys(_KEEP_POSITIONS.split(), plain("identity")),
    **dict.fromkeys(_AUGMENTATIONS.split(), _augmentation),
    "Rescaling": _rescaling,
}
# Users often give their own layers these names, and an HDF5 file does not say whose a class is: a setting does.
WITH_SETTING: dict[str, tuple[str, Handler]] = {
    "Attention": ("use_scale", _attention),
    "AdditiveAttention": ("use_scale", _attention),
    "LayerScale": ("projection_dim", lambda call: call.builder.add("scale", [call.tensor.with_channels_at(-1)])),
    "StochasticDepth": ("drop_path_rate", plain("dropout")),
    "CustomScaleLayer": ("scale", partial(_merge, "add", None)),
}


def handler_of(layer: KerasLayer) -> Handler | None:
    setting, handler = WITH_SETTING.get(layer.kind, ("", None))
    return handler if setting in layer.config else LAYERS.get(layer.kind)
