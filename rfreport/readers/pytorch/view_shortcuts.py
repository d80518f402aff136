"""As `shortcuts`, for the commonest ops that return a view of their first argument."""

from collections.abc import Callable

from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.shortcuts import Arguments


def view_of(op: str, arguments: Arguments) -> TensorForm | None:
    rule = _RULES.get(op)
    return rule(arguments["self"], arguments) if rule and 0 not in arguments["self"].shape else None


def _has_places(x: TensorForm, *places: object) -> bool:
    valid = range(-len(x.shape), len(x.shape))
    return all(place in valid for place in places)


def _reordered(x: TensorForm, order: list[int]) -> TensorForm:
    return TensorForm(tuple([x.shape[at] for at in order]), tuple([x.strides[at] for at in order]), x.dtype)


def _permute(x: TensorForm, arguments: Arguments) -> TensorForm | None:
    order = [place + len(x.shape) if place < 0 else place for place in arguments["dims"]]
    return _reordered(x, order) if sorted(order) == list(range(len(x.shape))) else None


def _transpose(x: TensorForm, arguments: Arguments) -> TensorForm | None:
    first, second, order = arguments["dim0"], arguments["dim1"], list(range(len(x.shape)))
    if not _has_places(x, first, second):
        return None
    order[first], order[second] = order[second], order[first]
    return _reordered(x, order)


def _select(x: TensorForm, arguments: Arguments) -> TensorForm | None:
    place, others = arguments["dim"], list(range(len(x.shape)))
    if not _has_places(x, place) or not -x.shape[place] <= arguments["index"] < x.shape[place]:
        return None
    del others[place]
    return _reordered(x, others)


def _slice(x: TensorForm, arguments: Arguments) -> TensorForm | None:
    place, step, shape, strides = arguments["dim"], arguments["step"], list(x.shape), list(x.strides)
    if not _has_places(x, place) or step < 1:
        return None
    shape[place] = len(range(shape[place])[arguments["start"] : arguments["end"] : step])
    strides[place] *= step
    return TensorForm(tuple(shape), tuple(strides), x.dtype)


def _reshape(x: TensorForm, arguments: Arguments) -> TensorForm | None:
    shape = x.completed(arguments.get("size") or arguments.get("shape") or ())
    return x.viewed_as(shape) if shape else None


_RULES: dict[str, Callable[[TensorForm, Arguments], TensorForm | None]] = {
    "alias": lambda x, _: x,
    "permute": _permute,
    "transpose": _transpose,
    "select": _select,
    "slice": _slice,
    "view": _reshape,
    "reshape": _reshape,
}
