"""The weights that layers share by giving them one name under `param`."""

from collections.abc import Hashable
from math import prod
from typing import NamedTuple

from rfreport.readers.caffe.calls import CaffeCall, CaffeRefusesError
from rfreport.readers.caffe.prototxt import CaffeLayer
from rfreport.readers.layered.dimensions import channel_count
from rfreport.readers.model import NotUnderstoodError

BlobShape = tuple[int | None, ...]
_CONVOLUTIONS = ("convolution", "deconvolution", "depthwiseconvolution", "convolutiondepthwise")
_NOT_KNOWN: BlobShape = (None,)


class _Held(NamedTuple):
    owner: CaffeLayer
    shape: BlobShape


class SharedWeights:
    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}

    def identity(self, call: CaffeCall) -> Hashable:
        """Equal for two layers that have the same weights."""
        layer = call.layer
        names = [param if layer.old else param.name for param in layer.message.param]
        if not names:
            return id(layer)
        shapes = _blob_shapes(call)
        if shapes is None:
            shapes = [_NOT_KNOWN] * len(names)
        elif len(names) > len(shapes):
            raise CaffeRefusesError(f"it has {len(names)} `param` entries for {len(shapes)} blobs of weights")
        owners = [layer] * len(shapes)
        for index, (name, shape) in enumerate(zip(names, shapes)):
            if name:
                held = self._held.setdefault(name, _Held(layer, shape))
                _check_shape(name, held.shape, shape, _is_permissive(layer, index))
                owners[index] = held.owner
        if any(owner is not owners[0] for owner in owners) or len(set(filter(None, names))) < sum(map(bool, names)):
            raise NotUnderstoodError("it shares only some of its weights")
        return id(owners[0])


def _is_permissive(layer: CaffeLayer, index: int) -> bool:
    modes = layer.message.blob_share_mode if layer.old else [param.share_mode for param in layer.message.param]
    return list(modes[index : index + 1]) == ["PERMISSIVE"]


def _check_shape(name: str, held: BlobShape, wanted: BlobShape, by_count: bool) -> None:
    if None in held or None in wanted or held == wanted:
        return
    if not by_count or prod(filter(None, held)) != prod(filter(None, wanted)):
        raise CaffeRefusesError(f"it needs `{name}` in the shape {list(wanted)}, but that is {list(held)}")


def _blob_shapes(call: CaffeCall) -> list[BlobShape] | None:
    """None where not even their number is known."""
    kind, bottom = call.layer.type, call.bottoms[0]
    channels = channel_count(bottom)
    if kind in _CONVOLUTIONS:
        param, grid = call.param("convolution"), call.map(bottom)
        kernel = call.per_axis(param, "kernel_size", grid, None)
        sides = kernel if isinstance(kernel, list) else [kernel] * len(grid.order)
        whole, grouped = param.num_output, channels
        if kind == "deconvolution":
            whole, grouped = grouped, whole
        groups = grouped if kind == "convolutiondepthwise" else param.group
        filters = (whole, grouped // groups if grouped and groups else None, *sides)
        return [filters] + [(param.num_output,)] * param.bias_term
    if kind == "innerproduct":
        param = call.param("inner_product")
        matrix = (param.num_output, call.values_from(bottom, bottom.place(param.axis)))
        return [matrix[::-1] if param.transpose else matrix] + [(param.num_output,)] * param.bias_term
    if kind == "prelu":
        return [() if call.param("prelu").channel_shared else (channels,)]
    if kind in ("scale", "bias") and len(call.bottoms) == 1:
        param = call.param(kind)
        factors = (channels,) if param.num_axes else ()
        return [factors] * (2 if kind == "scale" and param.bias_term else 1)
    return None
