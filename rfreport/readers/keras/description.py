"""The JSON of Keras 2 and 3 to one form: layers, the calls made to them, and models within models."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from rfreport import limits

T = TypeVar("T")
Length = Annotated[int, Meta(ge=1, le=limits.CHANNELS)]
Recorded = list[Length | None]
_OWN_MODULES = ("keras", "tf_keras", "tensorflow")


class DescriptionError(Exception):
    """The JSON is not as Keras writes it."""


class Reference(Struct, frozen=True):
    """An output of one of a layer's calls."""

    layer: str
    call: int
    output: int
    shape: Recorded | None = None


class Arguments(Struct):
    args: list[Any]
    kwargs: dict[str, Any] = {}


class KerasLayer(Struct, eq=False):
    kind: str
    name: str
    config: dict[str, Any]
    custom: bool  # its class is the user's, whatever its name
    is_op: bool  # a function such as `keras.ops.add`
    input_shape: Recorded | None
    calls: list[Arguments]
    in_keras_3: bool  # its calls are written as Keras 3 writes them
    layers: list["KerasLayer"] = []  # of a model or a wrapper
    inputs: list[Reference] = []  # of a functional model
    outputs: list[Reference] = []
    output_names: list[str] = []  # where its outputs are a dict
    same_as: "KerasLayer | None" = None  # where several models hold one layer

    def walk(self) -> Iterator["KerasLayer"]:
        yield self
        for layer in self.layers:
            yield from layer.walk()

    def expanded(self) -> int:
        """How many layers one call of it comes to."""
        return sum(max(len(layer.calls), 1) * layer.expanded() for layer in self.layers) or 1


class _Entry(Struct):
    class_name: str
    config: dict[str, Any] | list[Any]
    name: str | None = None
    module: str | msgspec.UnsetType | None = msgspec.UNSET
    inbound_nodes: list[Any] = []
    build_config: dict[str, Any] | None = None
    shared_object_id: int | None = None


def typed(value: Any, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise DescriptionError(f"{what} is not valid ({error})") from None


def found(value: Any, kind: type[T]) -> list[T]:
    """The items of a kind in nested lists and mappings, in Keras's order."""
    if isinstance(value, kind):
        return [value]
    may_hold = (kind, list, dict)
    return [each for item in _items(value) if isinstance(item, may_hold) for each in found(item, kind)]


def _paths(value: Any, path: str) -> list[str]:
    """The keys and indices that lead to each reference, joined by dots, in Keras's order."""
    if isinstance(value, Reference):
        return [path.removeprefix(".")]
    keys = sorted(value) if isinstance(value, dict) else range(len(_items(value)))
    return [each for key, item in zip(keys, _items(value)) for each in _paths(item, f"{path}.{key}")]


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [value[key] for key in sorted(value)]
    return value if isinstance(value, list) else []


def _plain(value: Any, depth: int = 0) -> Any:
    """A value without the wrappers that Keras puts around tuples, slices, arrays and tensors."""
    if depth > limits.NESTING:
        return None  # deeper than any setting that is read
    if not isinstance(value, (dict, list)):
        return value
    match value:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": [str(name), int(call), int(output)]} as it}:
            return Reference(name, call, output, _shape(_plain(it.get("shape"), depth + 1)))
        case [str(name), int(call), int(output)]:
            return Reference(name, call, output)
        case (
            {"class_name": "__tuple__" | "__numpy__" | "__tensor__", "config": {"value": inner}}
            | {"class_name": "__tuple__" | "TensorShape", "items": inner}
            | {"class_name": "__slice__", "config": inner}
        ):
            return _plain(inner, depth + 1)
        case {"start": int() | None as start, "stop": int() | None as stop, "step": int() | None as step} if step != 0:
            return slice(start, stop, step)
        case {"class_name": "__ellipsis__"}:
            return ...
        case dict():
            return {key: _plain(item, depth + 1) for key, item in value.items()}
    return [_plain(item, depth + 1) for item in value]


def _shape(value: Any) -> Recorded | None:
    """A shape that Keras noted in passing; it may be that of several tensors, or of none."""
    valid = isinstance(value, list) and all(it is None or (type(it) is int and it > 0) for it in value)
    return value if valid and value else None


def _arguments(node: Any) -> Arguments:
    if isinstance(node, dict) and "args" in node:
        arguments: Arguments = typed({key: node[key] for key in node.keys() & {"args", "kwargs"}}, Arguments, "a call")
        return Arguments([_plain(arg) for arg in arguments.args], _plain(arguments.kwargs))
    # Keras 2 writes the first argument only, and the others beside each tensor in it.
    kwargs: dict[str, Any] = {}

    def first(value: Any, depth: int) -> Any:
        match value:
            case [str(name), int(call), output, *rest]:
                kwargs.update(_plain(rest[0]) if rest and isinstance(rest[0], dict) else {})
                return _plain(output if name == "_CONSTANT_VALUE" else [name, call, output])
            case list() | dict() if depth < limits.NESTING:
                return [first(item, depth + 1) for item in _items(value)]
        raise DescriptionError("an entry of `inbound_nodes` names no layer")

    argument = first(node, 0)
    return Arguments([argument[0] if isinstance(argument, list) and len(argument) == 1 else argument], kwargs)


class _Parser:
    def __init__(self) -> None:
        self.count = 0
        self.marked: set[KerasLayer] = set()
        self.by_mark: dict[int, KerasLayer] = {}
        self.by_name: dict[tuple[str, str], KerasLayer] = {}

    def layer(self, written: Any, depth: int) -> KerasLayer:
        self.count += 1
        if depth > limits.NESTING or self.count > limits.LAYERS:
            raise DescriptionError(
                f"it passes the limit of {limits.LAYERS:,} layers, or of {limits.NESTING} models deep"
            )
        entry: _Entry = typed(written, _Entry, "a layer")
        whole = entry.config if isinstance(entry.config, dict) else {"layers": entry.config}  # before Keras 2.2.3
        config = {
            key: _plain(value)
            for key, value in whole.items()
            if key not in ("layers", "layer") and not key.endswith("initializer")
        }
        name = entry.name or typed(config.get("name") or "", str, "a layer's `name`")
        # HDF5 files do not say where a class is from.
        module = "keras" if entry.module is msgspec.UNSET else entry.module or ""
        in_keras_3 = any(isinstance(node, dict) for node in entry.inbound_nodes)
        unmarked_op = entry.module is msgspec.UNSET and in_keras_3 and "trainable" not in config
        declared = config.get("batch_shape") or config.get("batch_input_shape")
        noted = _plain(config.get("build_input_shape") or (entry.build_config or {}).get("input_shape"))
        layer = KerasLayer(
            entry.class_name,
            name,
            config,
            custom=module.partition(".")[0] not in _OWN_MODULES,
            is_op=".ops." in module or unmarked_op,
            input_shape=typed(declared, Recorded, f"the shape of `{name}`") if declared else _shape(noted),
            calls=[_arguments(node) for node in entry.inbound_nodes],
            in_keras_3=in_keras_3,
        )
        if entry.shared_object_id is not None:
            layer.same_as = self.original(layer, entry.shared_object_id)
        self.by_name[layer.kind, name] = layer
        if "input_layers" in whole or layer.kind in ("Sequential", "Pipeline"):
            inner = typed(whole.get("layers"), list, f"the `layers` of `{name}`")
            layer.layers = [self.layer(each, depth + 1) for each in inner]
            layer.inputs = found(config.get("input_layers"), Reference)
            layer.outputs = found(config.get("output_layers"), Reference)
            if isinstance(outputs := config.get("output_layers"), dict):
                layer.output_names = _paths(outputs, "")
        elif layer.kind in ("TimeDistributed", "SpectralNormalization", "Bidirectional") and not layer.custom:
            layer.layers = [self.layer(whole.get("layer"), depth + 1)]
        for inner, original in zip(layer.layers, layer.same_as.layers if layer.same_as else ()):
            for copy, source in zip(inner.walk(), original.walk()):
                copy.same_as = source.same_as or source
        return layer

    def original(self, layer: KerasLayer, mark: int) -> KerasLayer | None:
        """The first copy of a shared layer, unless this is it. Only the later copies are sure to carry the mark."""
        if mark not in self.by_mark:
            namesake = self.by_name.get((layer.kind, layer.name))
            is_copy = namesake and namesake not in self.marked and _own_settings(namesake) == _own_settings(layer)
            self.by_mark[mark] = namesake if namesake and is_copy else layer
        self.marked |= {layer, self.by_mark[mark]}
        return None if self.by_mark[mark] is layer else self.by_mark[mark]


def _own_settings(layer: KerasLayer) -> dict[str, Any]:
    """Without the objects in them, which may carry marks of their own."""
    return {key: value for key, value in layer.config.items() if not isinstance(value, dict)}


def parse(content: Any) -> KerasLayer:
    model = _Parser().layer(content, 0)
    if model.expanded() > limits.LAYERS:
        raise DescriptionError(f"its calls come to over {limits.LAYERS:,} layers, which is the limit")
    return model
