"""One call of a Keras layer or function, as its handler sees it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from rfreport.readers.builder.values import Tensor
from rfreport.readers.keras.description import KerasLayer, found, typed
from rfreport.readers.layered import tensor_ops
from rfreport.readers.layered.dimensions import (
    MapView,
    as_map,
    axes_in,
    is_channels,
    length_at,
)
from rfreport.readers.layered.rows import RowBuilder
from rfreport.readers.model import NotUnderstoodError

ACTIVATIONS = {
    **{name: name for name in ("relu", "relu6", "leaky_relu", "elu", "selu", "celu", "gelu", "silu", "mish")},
    **{name: name for name in ("sigmoid", "tanh", "softplus", "softsign", "softmax")},
    "swish": "silu",
    "hard_silu": "hardswish",
    "hard_swish": "hardswish",
    "hard_sigmoid": "hardsigmoid",
    "hard_tanh": "hardtanh",
    "log_softmax": "logsoftmax",
    "linear": "identity",
    **dict.fromkeys(("exponential", "log_sigmoid", "squareplus", "sparse_plus", "sparse_sigmoid"), "activation"),
    **dict.fromkeys(("soft_shrink", "hard_shrink", "tanh_shrink", "threshold"), "activation"),
}
_ACTIVATION_LAYERS = {"ReLU": "relu", "LeakyReLU": "leaky_relu", "ELU": "elu"}
_REQUIRED: Any = object()


def constant_shape(constant: Any) -> list[int]:
    return [len(constant), *constant_shape(constant[0])] if isinstance(constant, list) and constant else []


def check_constant(shape: list[int], result: Tensor) -> None:
    """A constant operand of an elementwise function must leave the shape of its result as it is."""
    wide = [place for place in range(-len(shape), 0) if shape[place] > 1]
    if len(shape) > result.rank or any(length_at(result, place) == 1 for place in wide):
        raise NotUnderstoodError("it is broadcast to the shape of a constant")
    if axes_in([result.layout[place] for place in wide]):
        result.layer.fixed_for_size = "constant"


class KerasCall(NamedTuple):
    builder: RowBuilder
    layer: KerasLayer
    args: list[Any]
    settings: dict[str, Any]  # the layer's config, and the call's keyword arguments
    training: bool = False  # it runs as in training, even when the model predicts

    @property
    def tensors(self) -> list[Tensor]:
        return found([self.args, self.settings], Tensor)

    @property
    def tensor(self) -> Tensor:
        if len(tensors := self.tensors) != 1:
            raise NotUnderstoodError(f"it reads {len(tensors)} tensors, not 1")
        return tensors[0]

    @property
    def listed(self) -> list[Any]:
        """The operands of a layer or a function that takes them as one list."""
        given = [*self.args, *(self.settings[key] for key in ("inputs", "xs", "values") if key in self.settings)]
        return given[0] if given and isinstance(given[0], list) else given

    def get(self, keys: str, kind: Any, default: Any = _REQUIRED) -> Any:
        """A setting, under any of the names in `keys` that versions of Keras give it."""
        key = next((key for key in keys.split() if self.settings.get(key) is not None), keys.split()[0])
        value = self.settings.get(key)
        if value is None and default is not _REQUIRED:
            return default
        if found(value, Tensor):
            raise NotUnderstoodError(f"its `{key}` is computed as the model runs")
        return typed(value, kind, f"the `{key}` of `{self.builder.name}`")

    def axes(self, keys: str, default: Any = _REQUIRED) -> list[int]:
        value = self.get(keys, int | list[int], default)
        return value if isinstance(value, list) else [value]

    def each(self, keys: str, count: int, default: Any = _REQUIRED) -> list[int]:
        """A setting given once, or once for each of `count` axes."""
        values = self.axes(keys, default)
        if len(values) not in (1, count):
            raise NotUnderstoodError(f"its `{keys.split()[0]}` has {len(values)} values for {count} axes")
        return values * count if len(values) == 1 else values

    def normalised_axes(self) -> list[int]:
        """To Keras 3 an `axis` of None means all of them; to TensorFlow's functions, the last."""
        if self.settings.get("axis", -1) is None and "function" not in self.settings:
            raise NotUnderstoodError("it normalises over every axis")
        return self.axes("axis dim", -1)

    def merged(self, kind: str, operation: str | None, tensors: list[Tensor], operands: list[Any]) -> Tensor:
        """An elementwise function of `tensors`, and of the constants among `operands`."""
        result = tensor_ops.merge(self.builder, kind, tensors, operation=operation)
        for operand in operands:
            if not found(operand, Tensor):
                check_constant(constant_shape(operand), result)
        return result

    def concatenated(self, default_axis: int) -> Tensor:
        if not all(isinstance(operand, Tensor) for operand in self.listed):
            raise NotUnderstoodError("it joins a constant to its inputs")
        if self.settings.get("axis", default_axis) is None:
            raise NotUnderstoodError("it joins whole batches")
        return tensor_ops.concatenate(self.builder, self.tensors, self.get("axis", int, default_axis))

    def add(self, kind: str, /, **keys: Any) -> Tensor:
        return self.builder.row(kind, [self.tensor], **keys)

    def map(self, count: int) -> MapView:
        order = self.get("data_format", str, "channels_last")
        return as_map(self.builder, self.tensor, count, order == "channels_first" or order.startswith("NC"))

    @property
    def activation(self) -> str:
        """Keras's name for it."""
        given = self.settings.get("activation") or "linear"
        if isinstance(given, dict):
            kind = str(given.get("class_name"))
            given = given.get("config") if kind == "function" else _ACTIVATION_LAYERS.get(kind, kind)
        return str(given)

    def activate(self, tensor: Tensor, suffix: str = "") -> Tensor:
        if not (kind := ACTIVATIONS.get(self.activation)):
            raise NotUnderstoodError(f"`{self.activation[:80]}` is not known to be a function of single values")
        return tensor_ops.along_channels(self.builder, kind, tensor, [-1] if "softmax" in kind else [], suffix)

    def activated(self, kind: str, tensor: Tensor, **keys: Any) -> Tensor:
        """A convolution or a dense layer with its bias and its activation."""
        activation = ACTIVATIONS.get(self.activation, "activation")
        keys["lora_rank"] = self.get("lora_rank", int, 0) or None
        keys["bias"] = None if self.get("use_bias", bool, True) else False
        if activation != "activation" and ("softmax" not in activation or is_channels(tensor, -1)):
            return self.builder.row(kind, [tensor], **keys, activation=None if activation == "identity" else activation)
        result = self.builder.row(kind, [tensor], **keys)
        activate = partial(self.activate, result, "activation")
        self.builder.origin = replace(self.builder.origin, op="Activation")
        return self.builder.attempt([result], activate, "activation")[0]


Handler = Callable[[KerasCall], Tensor | list[Tensor]]


def plain(kind: str) -> Handler:
    return lambda call: call.add(kind)
