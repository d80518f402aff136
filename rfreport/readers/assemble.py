"""Declared layers to a Network: checked, lowered, and ordered so that each follows what it reads."""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from rfreport import limits
from rfreport.config.layers import MANY_SOURCES, MERGES, REFERENCES, SAVE_IN_PLACE, spatial_keys
from rfreport.config.source import Map
from rfreport.config.spec import LayerSpec, NetworkSpec, cycle_error
from rfreport.errors import InputError
from rfreport.network.base import Op
from rfreport.network.graph import INPUT, DeclaredKeys, Layer, Network
from rfreport.network.windows import Framework
from rfreport.readers.lowering import Context, KeysError, lower
from rfreport.readers.model import too_many_layers
from rfreport.text import plural

_MOST_LOWERED = 4096


@cache
def _lowered_so_far() -> dict[Hashable, tuple[Op, DeclaredKeys]]:
    """By declaration. A block's repeats are mostly alike, as are a sweep's networks, and a layer and its draft."""
    return {}


def drafted_op(kind: str, keys: Mapping[str, Any], dims: int, framework: Framework | None) -> Op:
    """For a reader that needs a layer's size before the layer has a name."""
    declaration = framework, dims, kind, None, repr(keys), None
    known = _lowered_so_far().get(declaration)
    return (known or _lower(declaration, LayerSpec("", kind, (), Map(keys)), Context(kind, dims, framework)))[0]


def assemble(declared: NetworkSpec, dims: int, channels: int | None, framework: Framework | None) -> Network:
    if len(declared.layers) > limits.LAYERS:
        raise too_many_layers(declared.layers[-1].keys.at)
    lowered = _lowered_so_far()
    layers, by_name = {}, {spec.name: spec for spec in declared.layers}
    for spec in declared.layers:
        _check_sources(spec)
        like, shares = map(spec.keys.get, REFERENCES)
        holder = by_name.get(shares) if shares else None
        held = holder and (holder.type, repr(holder.keys))
        declaration = framework, dims, spec.type, spec.dims, repr(spec.keys), held
        if not (known := lowered.get(declaration)):
            known = _lower(declaration, spec, Context(spec.type, dims, framework, holder.checked() if holder else None))
        op, keys = known
        if declared.folded_norms or declared.hides_in_place:
            op = _as_trained(op, spec, declared)
        layers[spec.name] = Layer(spec.name, spec.type, spec.reads, op, like, keys, spec.keys.at, shares)
    read = {name for layer in layers.values() for name in layer.sources}
    ordered = _ordered(layers)
    outputs = declared.outputs or {layer.name: layer.name for layer in ordered if layer.name not in read}
    in_doubt = (it.name for it in declared.layers if it.name in declared.possible_norms and "norm" not in it.keys)
    return Network(
        dims,
        channels,
        ordered,
        outputs,
        framework,
        declared.single_size,
        declared.stated_params,
        declared.fixed_size,
        norm_in_doubt=next(in_doubt, None),
    )


def _as_trained(op: Op, spec: LayerSpec, declared: NetworkSpec) -> Op:
    """An export changes what a layer keeps for the backward pass."""
    if spec.name in declared.folded_norms and "norm" not in spec.keys:
        return replace(op, attached=("batchnorm", *op.attached))
    if declared.hides_in_place and spec.type in SAVE_IN_PLACE and "inplace" not in spec.keys:
        return replace(op, function=None)
    return op


def _check_sources(spec: LayerSpec) -> None:
    if len(spec.sources) == 1 and spec.type not in MERGES:
        return
    where = spec.keys.where("from")
    if spec.type in MERGES and len(spec.sources) < 2:
        raise InputError(f"{spec.subject}`{spec.type}` merges layers; name them, as in `from: [a, b]`", where)
    if spec.type not in MANY_SOURCES and len(spec.sources) > 1:
        remedy = "merge them first, with `add` or `concat`"
        raise InputError(f"{spec.subject}a `{spec.type}` reads one layer, not {len(spec.sources)}; {remedy}", where)


def _lower(declaration: Hashable, spec: LayerSpec, context: Context) -> tuple[Op, DeclaredKeys]:
    keys = spec.checked()
    network = f"the network is {context.dims}-D"
    takes_vectors = spec.dims == 1 and spec.type == "batchnorm"  # `BatchNorm1d` also follows a `dense` layer
    if spec.dims not in (None, context.dims) and not takes_vectors:
        message = f"{spec.subject}its type is {spec.dims}-D, but {network}; change the type, or `dims` under `input`"
        raise InputError(message, spec.keys.where("type"))
    for key, value in spatial_keys(keys).items():
        if len(value.values) != context.dims:
            remedy = "give one for each axis"
            if key in ("pad", "amount"):
                remedy += f"; for 1 before and 2 after, write `{[[1, 2]] * context.dims}`"
            message = f"{spec.subject}`{key}` has {plural(len(value.values), 'value')}, but {network}; {remedy}"
            raise InputError(message, spec.keys.where(key))
    try:
        op = lower(keys, context)
    except KeysError as error:
        raise InputError(f"{spec.subject}{error}", spec.keys.at) from None
    lowered = _lowered_so_far()
    if len(lowered) > _MOST_LOWERED:
        lowered.clear()
    return lowered.setdefault(declaration, (op, tuple(sorted(keys.declared().items()))))


def _ordered(layers: dict[str, Layer]) -> tuple[Layer, ...]:
    """As written, except that a layer moves ahead of the first that needs it."""
    done: dict[str, Layer] = {}
    for first, layer in layers.items():
        if all(map(done.__contains__, layer.needs)):
            done.setdefault(first, layer)
            continue
        path = {first: iter(layers[first].needs)}
        while path:
            name = next(reversed(path))
            needed = next((need for need in path[name] if need != INPUT and need not in done), None)
            if needed is None:
                done.setdefault(name, layers[name])
                del path[name]
            elif needed in path:
                raise cycle_error([*path], needed, layers[needed].where)
            else:
                path[needed] = iter(layers[needed].needs)
    return tuple(done.values())
