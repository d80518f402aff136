"""`ScatterND` where it fills a box, which is how PyTorch exports an assignment to a slice, or adds up frames."""

import numpy as np

from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import writes
from rfreport.readers.builder.signals import spectra
from rfreport.readers.builder.values import Array, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.values import Const

_BY_A_LIST = "it writes to positions by a list"


def _scatter(builder: Builder, call: Call) -> Tensor:
    indices, updates = call.weight(1), call.input(2)
    if not isinstance(updates, Tensor):
        raise NotUnderstoodError("it writes constants into the map")
    target = call.operands()[0]
    if call.get("reduction") == "add":
        if isinstance(target, Tensor) or indices.shape[1:] != (1,):
            raise NotUnderstoodError(_BY_A_LIST)
        return spectra.overlap_add_by_table(builder, updates, 0, call.constant(indices), target.shape[0])
    box, columns = indices.shape[:-1], _columns(indices)
    if len(columns) != len(box) or updates.shape != box + target.shape[len(box) :]:
        raise NotUnderstoodError(_BY_A_LIST)
    region = {}
    for place, column in enumerate(columns):
        first = int(column.flat[0])
        region[place] = range(first, first + box[place])
        counting = np.reshape(region[place], [-1 if other == place else 1 for other in range(len(box))])
        if first < 0 or region[place].stop > target.shape[place] or (column != counting).any():
            raise NotUnderstoodError(_BY_A_LIST)
    return writes.assign(builder, target, region, updates)


def _columns(indices: Const) -> list[Array]:
    """For each dimension of the target, the indices into it."""
    if indices.data is not None:
        return list(np.moveaxis(indices.data, -1, 0))
    if not indices.columns:
        raise NotUnderstoodError("its indices are too many to look at")
    return [column[..., 0] for column in indices.columns]


HANDLERS = {"ScatterND": _scatter}
