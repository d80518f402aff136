"""How to write a windowed layer in another framework so that it computes the same.

A `Recipe` is a window under that framework's rules, with a pad before it or a crop after it where need be. Several are
proposed, and each is traced: it counts only if the framework accepts it and its units lie where the declared ones do.
The same test at the next sizes, over one stride, tells whether it holds at every size.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.network.axes import Windowed
from rfreport.network.base import MisfitError, Size
from rfreport.network.conventions import TARGETS, under
from rfreport.network.graph import SAMPLE_LINES
from rfreport.network.resizing import Pad
from rfreport.network.windows import Framework, Pairs, Window
from rfreport.text import joined

_MOST_SIZES_TRIED = 64  # a longer stride is tried in part, at both ends


class Recipe(NamedTuple):
    window: Window
    pad: Pairs | None = None  # put before it
    crop: Pairs | None = None  # dropped from its output; a negative amount appends


class PortFix(NamedTuple):
    text: str
    any_size: bool  # whether it also holds at other sizes

    def __str__(self) -> str:
        return self.text if self.any_size else f"{self.text} (at this size only)"


@lru_cache(maxsize=4096)
def port_fix(op: Window, source: Size, target: Framework) -> PortFix | None:
    """None where the layer does not fit, or nothing that was tried reproduces it."""
    own = fit_axes(op, source)
    declared = [axis for axis in own if axis]
    if len(declared) < len(source):
        return None
    proposed = {"tensorflow": _for_tensorflow, "pytorch": _for_pytorch, "caffe": _for_caffe}[target](op, declared)
    recipe = next((it for it in proposed if reproduces(it, op, source)), None)
    if recipe is None:
        return None
    samples_only = _leaves_out_padding(op, declared)
    if target == "tensorflow":
        text = _in_tensorflow(recipe, op)
    elif target == "pytorch":
        text = _in_pytorch(recipe, op, samples_only)
    else:
        text = _in_caffe(recipe, samples_only)
    return PortFix(text, _holds_at_any_size(recipe, op, source))


@lru_cache(maxsize=4096)
def is_usual_exact(op: Window, source: Size, target: Framework) -> bool:
    declared = [axis for axis in fit_axes(op, source) if axis]
    if target != "tensorflow" and _leaves_out_padding(op, declared):
        return False
    return reproduces(Recipe(under(op, TARGETS[target].convention)), op, source)


def fit_axes(op: Window, source: Size) -> list[Windowed | None]:
    """None on an axis where it does not fit or is refused."""
    return [_fit(op, axis, length) for axis, length in enumerate(source)]


def _fit(op: Window, axis: int, length: int) -> Windowed | None:
    if op.refusal(len(op.kernel)):
        return None
    try:
        return op.fit_window(axis, length)
    except MisfitError:
        return None


def reproduces(recipe: Recipe, op: Window, source: Size) -> bool:
    return all(_reproduces_on(recipe, op, axis, length) for axis, length in enumerate(source))


def _reproduces_on(recipe: Recipe, op: Window, axis: int, source: int) -> bool:
    own = _fit(op, axis, source)
    if own is None:  # there is nothing to reproduce
        return True
    padded, added, border = source, 0, recipe.window.border
    if recipe.pad:
        try:
            (pad,) = Pad(recipe.pad, crops=False, border=op.border).fit(axis, (source,))
        except MisfitError:
            return False
        padded, added, border = pad.length, recipe.pad[axis][0], op.border
    window = _fit(recipe.window, axis, padded)
    if window is None or (border != own.border and max(own.overreach) > 0):
        return False
    first, last = recipe.crop[axis] if recipe.crop else (0, 0)
    before = window.before + first if own.transposed else added + window.before - first * window.stride
    return (window.length - first - last, before) == (own.length, own.before)


def _holds_at_any_size(recipe: Recipe, op: Window, source: Size) -> bool:
    for axis, stride in enumerate(op.stride):
        more = range(1, stride + 1)
        tried = {*more[:_MOST_SIZES_TRIED], *more[-_MOST_SIZES_TRIED:]}
        if not all(_reproduces_on(recipe, op, axis, source[axis] + extra) for extra in tried):
            return False
    return True


def _leaves_out_padding(op: Window, declared: list[Windowed]) -> bool:
    """Under SAME, an average is over the samples alone."""
    is_same = op.framework == "tensorflow" and op.padding == "same"
    return op.averages and is_same and any(max(own.overreach) > 0 for own in declared)


def _for_tensorflow(op: Window, declared: list[Windowed]) -> Iterator[Recipe]:
    valid = under(op, "tf_valid")
    yield Recipe(valid)
    yield Recipe(under(op, "tf_same"))
    if op.kind == "deconv":
        yield from _cropped(valid, declared)
    else:
        yield Recipe(valid, pad=_padding_used(declared))


def _for_pytorch(op: Window, declared: list[Windowed]) -> Iterator[Recipe]:
    usual = under(op, "torch_port")
    if op.kind == "deconv":
        yield from _symmetric_crops(usual, declared, appends=True)
        return
    if usual.padding == "same" or all(before == after for before, after in usual.padding):
        yield Recipe(usual)
    if _leaves_out_padding(op, declared):  # zeros from a pad of their own would count
        yield from _symmetric_pads([replace(usual, ceil=ceil) for ceil in (None, True)], declared)
        return
    pairs = _padding_used(declared)
    if all(before == after for before, after in pairs):
        yield Recipe(replace(usual, padding=pairs, ceil=None))
    yield Recipe(replace(usual, padding=((0, 0),) * len(pairs), ceil=None, border="zeros"), pad=pairs)


def _for_caffe(op: Window, declared: list[Windowed]) -> Iterator[Recipe]:
    usual = under(op, "caffe_port")
    if op.kind == "deconv":
        yield from _symmetric_crops(usual, declared, appends=False)
    else:
        yield from _symmetric_pads([usual], declared)


def _padding_used(declared: list[Windowed]) -> Pairs:
    pairs = []
    for own in declared:
        least = (own.length - 1) * own.stride + own.extent - own.before - own.source
        # The declared amount where it gives the same size, since that also holds at other input sizes.
        pairs.append((own.before, own.after if least <= own.after < least + own.stride else max(least, 0)))
    return tuple(pairs)


def _symmetric_pads(windows: list[Window], declared: list[Windowed]) -> Iterator[Recipe]:
    """With no pad layer, a whole stride more on both sides adds a unit at each end, which can be dropped."""
    choices = []
    for own in declared:
        enough = max(-((own.before - max(own.overreach)) // own.stride), 0)
        choices.append(sorted({own.before, own.before + enough * own.stride}))
    for amounts, window in product(product(*choices), windows):
        yield from _cropped(replace(window, padding=tuple((amount, amount) for amount in amounts)), declared)


def _symmetric_crops(window: Window, declared: list[Windowed], appends: bool) -> Iterator[Recipe]:
    """A transposed window's own padding crops both sides alike. `output_pad` gives some back at the end."""
    ends = [(own.source - 1) * own.stride + own.extent - own.before - own.length for own in declared]
    if appends:
        extra = tuple(max(own.before - end, 0) for own, end in zip(declared, ends))
        padding = tuple((own.before, own.before) for own in declared)
        yield from _cropped(replace(window, padding=padding, output_pad=extra), declared)
    amounts = [max(min(own.before, end), 0) for own, end in zip(declared, ends)]
    extra = tuple(max(-end, 0) * appends for end in ends)
    yield from _cropped(replace(window, padding=tuple((it, it) for it in amounts), output_pad=extra), declared)


def _cropped(window: Window, declared: list[Windowed]) -> Iterator[Recipe]:
    """The window, less the units that the declared one lacks. Only TensorFlow's recipe may append any."""
    crop = []
    for axis, own in enumerate(declared):
        fitted = _fit(window, axis, own.source)
        if fitted is None:
            return
        first = own.before - fitted.before if own.transposed else (fitted.before - own.before) // own.stride
        crop.append((first, fitted.length - first - own.length))
    if min(map(min, crop)) >= 0 or window.framework == "tensorflow":
        yield Recipe(window, crop=tuple(crop) if any(map(any, crop)) else None)


def _in_tensorflow(recipe: Recipe, op: Window) -> str:
    if recipe.crop:
        extends = any(after < 0 for _, after in recipe.crop)
        return (
            f"VALID, then crop {[list(pair) for pair in recipe.crop]}{' (a negative amount appends zeros)' * extends}"
        )
    if not recipe.pad:
        return "SAME" if recipe.window.padding == "same" else "VALID"
    filling = "" if op.border == "zeros" else f" ({op.border})"
    if _takes_maximum(op):
        filling = " with -inf"
    return f"pad {[list(pair) for pair in recipe.pad]}{filling}, then VALID"


def _takes_maximum(op: Window) -> bool:
    return op.kind == "pool" and not op.averages


def _in_pytorch(recipe: Recipe, op: Window, samples_only: bool) -> str:
    window = recipe.window
    if window.padding == "same":
        settings = ["padding='same'"]
    else:
        settings = [f"padding={_per_axis([before for before, _ in window.padding])}" if window.padded else "no padding"]
    if window.output_pad and any(window.output_pad):
        settings.append(f"output_padding={_per_axis(list(window.output_pad))}")
    if window.padded and window.border != "zeros":
        settings.append(f"padding_mode='{window.border}'")
    if window.ceil:
        settings.append("ceil_mode=True")
    if samples_only:
        settings.append("count_include_pad=False")
    text = ", ".join(settings)
    if recipe.pad:
        filling = "" if op.border == "zeros" else f", mode='{op.border}'"
        if _takes_maximum(op):
            filling = ", value=float('-inf')"
        amounts = tuple(amount for pair in reversed(recipe.pad) for amount in pair)
        text = f"F.pad(x, {amounts}{filling}), then {text}"
    return text + _then_drop(recipe.crop)


def _in_caffe(recipe: Recipe, samples_only: bool) -> str:
    window = recipe.window
    assert window.padding != "same"  # Caffe has none
    amounts = [before for before, _ in window.padding]
    if len(set(amounts)) == 1:
        text = f"pad: {amounts[0]}" if window.padded else "no padding"
    elif len(amounts) == 2:
        text = f"pad_h: {amounts[0]}, pad_w: {amounts[1]}"
    else:
        text = f"pad: {amounts}"
    text += _then_drop(recipe.crop)
    if samples_only and window.padded:
        text += "; the borders still differ, since Caffe counts its padding in an average"
    return text


def _per_axis(values: list[int]) -> str:
    return str(values[0] if len(set(values)) == 1 else tuple(values))


def _then_drop(crop: Pairs | None) -> str:
    """Such as ", then drop the first row, and the last 2 rows and columns"."""
    if not crop:
        return ""
    phrases = []
    for side, end in enumerate(("first", "last")):
        nouns: dict[int, list[str]] = {}
        for pair, noun in zip(crop, SAMPLE_LINES[len(crop)]):
            if pair[side]:
                nouns.setdefault(pair[side], []).append(noun if pair[side] == 1 else f"{noun}s")
        for count, names in nouns.items():
            phrases.append(
                f"the {end} {joined(names, 'and')}" if count == 1 else f"the {end} {count} {joined(names, 'and')}"
            )
    return f", then drop {', and '.join(phrases)}"
