"""Lengths that values decide, such as the number of boxes that NMS keeps.

The pass goes on as if every box were kept. Each length after that is the largest that it can be, and each value
remembers that it is no more than a bound. A cost at that bound means something only where the model itself sets a
limit, as `keep[:1000]` does.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import torch

from rfreport import limits
from rfreport.network.base import Size
from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.outcomes import OpOutcome, OpResult
from rfreport.readers.pytorch.recording import AtenCall, BoxCount

_DISTINCT = "_unique2"
KEEP_SOME = ("nonzero", "masked_select", "torchvision::nms", _DISTINCT)
CROPS = tuple(f"torchvision::{kind}roi_{way}" for kind in ("", "ps_") for way in ("align", "pool"))
START_COUNTS = frozenset((*KEEP_SOME, *CROPS, "index"))  # only these can make a bound of exact lengths
_PICKS = {"index": "indices", "index_select": "index", "gather": "index"}  # the argument that says how many
_PUTS = ("index_put", "_index_put_impl", "index_copy", "index_add", "scatter", "scatter_add", "masked_scatter")


def outcome_at_most(op: str, forms: Sequence[Any]) -> OpOutcome:
    """What an op that keeps some of its input returns if it keeps all."""
    x = forms[0]
    if op == "nonzero":
        return OpOutcome((_result((prod(x.shape), len(x.shape)), torch.int64),), None)
    if op == "masked_select":
        return OpOutcome((_result((prod(torch.broadcast_shapes(x.shape, forms[1].shape)),), x.dtype),), None)
    if op == _DISTINCT:
        # Code loops over the distinct values, so one stands for all.
        return OpOutcome((_result((1,), x.dtype), _result(x.shape, torch.int64), _result((1,), torch.int64)), tuple)
    return OpOutcome((_result(x.shape[:1], torch.int64),), None)


def _result(shape: Size, dtype: Any) -> OpResult:
    return OpResult(TensorForm.contiguous(shape, dtype))


def count_after(call: AtenCall) -> BoxCount:
    """What is known of the lengths of an op's results."""
    before = max(value.count for value in call.reads)
    if call.op == _DISTINCT:
        return BoxCount.MADE_UP
    if call.op in KEEP_SOME or (call.op == "index" and call.by_mask):
        return before or BoxCount.UNLIMITED
    if call.op in CROPS:
        return call.arguments["rois"].count or BoxCount.LIMITED
    if not before:
        return before
    if call.op in _PUTS:
        return _count_of_target(call, before)
    if before == BoxCount.UNLIMITED and _sets_a_limit(call, call.outputs[0].shape):
        return BoxCount.LIMITED
    if call.op in _PICKS and call.arguments["self"].count != BoxCount.MADE_UP:
        given = call.arguments[_PICKS[call.op]]
        indices = given if isinstance(given, list) else [given]
        if indices[0]:
            return max(index.count for index in indices if index) or before
    return before


def _count_of_target(call: AtenCall, before: BoxCount) -> BoxCount:
    """A write keeps its target's lengths. A blank target, though, may have been made with a row for each box."""
    target = call.arguments["self"]
    if target.varies:
        return BoxCount(target.count)
    if any(value.count and value.shape and value.shape[0] in target.shape for value in call.reads):
        return min(before, BoxCount.UNLIMITED)
    return BoxCount.EXACT


def _sets_a_limit(call: AtenCall, shape: Size) -> bool:
    """Whether it takes the first or the best n along the dimension of the boxes, which is the longest."""
    if call.op not in ("slice", "topk"):
        return False
    arguments = call.arguments
    given, place = arguments["self"].shape, arguments["dim"]
    if not given or given[place] != max(given):
        return False
    if call.op == "topk":
        return bool(shape[place] < given[place])
    return not arguments["start"] and 0 < (arguments["end"] or 0) <= limits.LENGTH


def boxes_in(call: AtenCall) -> int:
    """How many boxes an op works on: the first length of its result that is not 1."""
    return next((length for length in call.outputs[0].shape[:-1] if length > 1), 1) if _is_batched(call) else 1


def _is_batched(call: AtenCall) -> bool:
    """A convolution has its boxes in the batch, or works on one."""
    return "conv" not in call.op or call.outputs[0].shape[0] > 1
