"""Size rules, tiling and streaming as labelled lines, for the terminal and for reports."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rfreport.config.top_level import InputKeys
from rfreport.geometry.confirmed_sizes import AnyRules
from rfreport.geometry.size_rules import AxisRules
from rfreport.geometry.size_sets import spelled
from rfreport.geometry.streaming import Streaming
from rfreport.geometry.tiling import AxisTiling, Tiling
from rfreport.geometry.usable_sizes import nearest_clean, nearest_running
from rfreport.network.axes import Exact, Margins
from rfreport.network.base import Size
from rfreport.network.graph import AXIS_NAMES
from rfreport.text import SAMPLE_NOUNS, by_axis, compact, counted, some

if TYPE_CHECKING:
    import pandas as pd

Line = tuple[str, str]  # a label, and its text
_MOST_NAMED = 4  # layers in one line


class Ruler(NamedTuple):
    """Input samples, also in ms or mm where the config gives a sample rate or a spacing."""

    dims: int
    unit: str = ""
    per_sample: tuple[float | None, ...] = ()  # on each axis; None on one that the unit does not measure

    @classmethod
    def of(cls, settings: InputKeys, dims: int) -> "Ruler":
        if settings.sample_rate:
            time, step = settings.time_index(dims), 1000 / settings.sample_rate
            return cls(dims, "ms", tuple(step if axis == time else None for axis in range(dims)))
        return cls(dims, "mm", tuple(map(float, settings.spacing.on(dims)))) if settings.spacing else cls(dims)

    def on(self, axes: Sequence[int]) -> "Ruler":
        """For figures of these axes alone."""
        return self._replace(per_sample=tuple(self.per_sample[axis] for axis in axes if self.unit))

    @property
    def noun(self) -> str:
        return SAMPLE_NOUNS[1 if self.unit == "ms" else self.dims]

    def measures(self, samples: Sequence[Exact | None]) -> str:
        """`191.8`; empty where the config gives no unit, or there is nothing to measure."""
        measured = [(count, size) for count, size in zip(samples, self.per_sample) if size]
        measures = [None if count is None else _rounded(float(count), size) for count, size in measured]
        return compact(measures) if any(measures) else ""

    def in_units(self, samples: Sequence[Exact | None]) -> str:
        """The same, as `191.8 ms`."""
        measures = self.measures(samples)
        return measures and f"{measures} {self.unit}"

    def length(self, samples: Sequence[int]) -> str:
        """One count on each axis, as `3069 samples (191.8 ms)` or `46 voxels (92x46x46 mm)`."""
        count, measure = counted(samples, self.noun), self.in_units(samples)
        return f"{count} ({measure})" if measure else count


def rule_lines(rules: AnyRules) -> list[Line]:
    if rules.unknown:
        return [("rules", f"unknown: {rules.unknown}")]
    lines = [
        ("layers fit" if rules.size_read else "runs", _on_axes(axis.runs.text for axis in rules.axes)),
        ("clean", _on_axes(map(_clean_rule, rules.axes))),
    ]
    if rules.size_read:
        caution = f"Its code reads a size at {rules.size_read}, so it may refuse others than those named below."
        lines.append(("note", caution))
    return [*lines, ("note", rules.note)] if rules.note else lines


def same_size_lines(rules: AnyRules) -> list[Line]:
    """The sizes at which every output is as large as the input."""
    if not rules.same_size:
        return [] if rules.unknown else [("same size", "no rule is known; `rfreport sizes --range` tries each size")]
    if all(known.at_least(2) for known in rules.same_size):
        return [("same size", f"the output is as large as the input at {_on_axes(it.text for it in rules.same_size)}")]
    above_one = " above 1" if all(rules.same_size) else ""
    return [("same size", f"no size{above_one} gives an output as large as the input")]


def _clean_rule(rules: AxisRules) -> str:
    """Where sizes run without end but the clean ones stop, those are too small to be strided at all."""
    if rules.runs.endless and rules.clean and not rules.clean.endless:
        return "none of a usable size"
    return rules.clean.text


def size_lines(rules: AnyRules, sizes: Iterable[Size]) -> list[Line]:
    """Where there are no rules, a model's code can still be tried."""
    return [size_line(rules, size) for size in sizes if not rules.unknown or rules.nearest(size)]


def size_line(rules: AnyRules, size: Size) -> Line:
    """How one size fares, with the nearest that do better."""
    runs = nearest_running(rules, size)
    if rules.unknown:
        verdict = "runs" if runs == [size] else f"does not run; nearest that run: {', '.join(map(by_axis, runs))}"
        return by_axis(size), verdict if runs else "unknown"
    clean = nearest_clean(rules, size)
    if clean == [size]:
        return by_axis(size), "clean"
    parts = ["runs"] if runs == [size] else ["does not run"]
    if runs not in ([size], clean, []):
        parts.append(f"nearest that run: {', '.join(map(by_axis, runs))}")
    if clean:
        parts.append(f"nearest clean: {', '.join(map(by_axis, clean))}")
    return by_axis(size), "; ".join(parts)


def range_lines(sizes: "pd.DataFrame") -> list[Line]:
    """The rows of a sizes table, in short."""
    wanted = {"runs": sizes["runs"].eq(True), "clean": sizes["clean"].eq(True)}
    if sizes["same_size"].eq(True).any():
        wanted["same size"] = sizes["same_size"].eq(True)
    wanted["unknown"] = sizes["runs"].isna()
    found = {label: sizes["size"][rows].tolist() for label, rows in wanted.items()}
    if found["unknown"]:  # then "none" would claim too much
        found = {label: lengths for label, lengths in found.items() if lengths}
    else:
        del found["unknown"]
    return [(label, spelled(lengths)) for label, lengths in found.items()]


def tiling_lines(tiling: Tiling, ruler: Ruler, tile: Size = ()) -> list[Line]:
    """With the size of a `tile`, the overlap is also given as a fraction of it."""
    if not tiling.axes:
        return [("tiling", f"{'unknown' if tiling.exact is None else 'cannot be exact'}: {tiling.reason}")]
    names = AXIS_NAMES[len(tiling.axes)]
    cut = [axis for axis, on_axis in enumerate(tiling.axes) if not on_axis.uncut]
    halo, step, remainder, overlap, crop, discard, _ = zip(*(tiling.axes[axis] for axis in cut))
    lengths = [f"{size}n{f' + {rest}' * bool(rest)}" if size > 1 else "any size" for size, rest in zip(step, remainder)]
    uncut = [("uncut", f"tiles span the {name}: {it.uncut}") for name, it in zip(names, tiling.axes) if it.uncut]
    ruler = ruler.on(cut)
    return [
        *([("approximate", _why_approximate(tiling))] if tiling.approximate else []),
        *uncut,
        ("halo", _sides(halo, ruler.length) + ", approximate" * bool(tiling.approximate)),
        ("step", ruler.length(step)),
        ("overlap", ruler.length(overlap)),
        *([("as a fraction", _overlap_fractions(tiling.axes, tile))] if tile else []),
        ("tile size", _on_axes(lengths, [names[axis] for axis in cut])),
        ("discard", _sides(discard, partial(counted, noun="output unit"))),
        ("crop", _sides(crop, ruler.length)),
    ]


def _why_approximate(tiling: Tiling) -> str:
    others = tiling.approximate[1:]
    also = f"; the whole map also reaches {some(others, _MOST_NAMED)}" if others else ""
    return f"tiles cannot be exact, since {tiling.reason}{also}. The figures are those of the local paths"


def _overlap_fractions(axes: Sequence[AxisTiling], tile: Size) -> str:
    fractions = [on_axis.overlap_fraction(length) for on_axis, length in zip(axes, tile)]
    if None in fractions:
        larger = _half_overlapped(axes, tile)
        return f"none: a tile of {by_axis(tile)} is too short for that overlap; try {by_axis(larger)}"
    texts = [f"{fraction:.15f}".rstrip("0").rstrip(".") for fraction in fractions]
    each = texts[0] if len(set(texts)) == 1 else f"({', '.join(texts)})"
    return f"{each} of a tile of {by_axis(tile)}, as MONAI's `overlap`"


def _half_overlapped(axes: Sequence[AxisTiling], tile: Size) -> Size:
    """The least tile from this one on, with its remainders, of which the overlap is at most half."""
    missing = [max(2 * on_axis.overlap - length, 0) for on_axis, length in zip(axes, tile)]
    return tuple(length + short + -short % on_axis.step for on_axis, length, short in zip(axes, tile, missing))


def streaming_lines(streaming: Streaming, ruler: Ruler) -> list[Line]:
    if ruler.unit == "ms":
        ruler = ruler.on([axis for axis, size in enumerate(ruler.per_sample) if size])
    lines = []
    if streaming.frame and streaming.frame > 1:
        rate = ""
        if ruler.unit == "ms" and (step := ruler.per_sample[0]):
            rate = f", {compact([_rounded(1000, 1 / (streaming.frame * step))])} a second"
        lines.append(("frame", ruler.length([streaming.frame]) + rate))
    sides = {"behind": (streaming.behind, streaming.all_behind), "ahead": (streaming.ahead, streaming.all_ahead)}
    for label, (samples, unbounded) in sides.items():
        if unbounded:
            lines.append((label, f"no bound, through {unbounded}"))
        elif samples is not None:
            lines.append((label, ruler.length([samples])))
    verdict = {True: "yes", False: "no", None: "unknown"}[streaming.causal]
    lines.append(("causal", f"{verdict}: {streaming.reason}" if streaming.reason else verdict))
    if streaming.chunk and streaming.latency:
        lines += [("chunk step", ruler.length([streaming.chunk])), ("latency", ruler.length([streaming.latency]))]
    elif streaming.no_chunks:
        lines.append(("chunk step", f"none: {streaming.no_chunks}"))
    return lines


def _rounded(samples: float, per_sample: float) -> float:
    value = samples * per_sample
    return round(value, 1) if abs(value) >= 100 else float(f"{value:.4g}")


def _sides(pairs: Sequence[Margins], spell: Callable[[Sequence[int]], str]) -> str:
    before, after = map(spell, zip(*pairs))
    return f"{before} on each side" if before == after else f"{before} before, {after} after"


def _on_axes(texts: Iterable[str], names: Sequence[str] = ()) -> str:
    each = list(texts)
    if len(set(each)) == 1:
        return each[0]
    return "; ".join(f"{name}: {text}" for name, text in zip(names or AXIS_NAMES[len(each)], each))
