"""The section on a sweep's variants: the plot, the best few, and the data of the HTML's table."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from string import ascii_uppercase
from typing import Any, NamedTuple

from rfreport.expect.entries import PORT, Expectation
from rfreport.network.base import Size
from rfreport.network.graph import AXIS_NAMES
from rfreport.report import figures, sortable
from rfreport.report.drawing import PAGE_WIDTH, Drawing
from rfreport.report.sortable import SortableColumn
from rfreport.report.tradeoff import ON_A_PHONE, Candidate, Threshold, tradeoff
from rfreport.tables.advice import Ruler
from rfreport.tables.column import Cell
from rfreport.tables.pareto import unbeaten
from rfreport.tables.variants import SUMMARY_HEADINGS, VariantRow
from rfreport.text import by_axis, in_bytes, joined, readable
from rfreport.variants import Variants

_FEW = 12  # so few variants are all listed
_MOST_BEST = 8
_LONGEST_LABEL = 40
_PLACES = {heading: place for place, heading in enumerate(SUMMARY_HEADINGS)}
_WORDS = {"rf": "field", "macs": "MACs", "out": "output", "params": "parameters"}
_MEMORY_COLUMNS = (
    SortableColumn("memory_inference", "Inference bytes", unit="b", also=("inference",)),
    SortableColumn("memory_training", "Training bytes", unit="b", also=("training",)),
)
_NAME_COLUMN = SortableColumn("variant", "Variant", "text", main=True, searched=True)
_HEAD_COLUMN = SortableColumn("layer", "Head", "text", also=("head",), main=True, searched=True)
_VERDICT_COLUMNS = (
    SortableColumn("holds", "Holds", "flag"),
    SortableColumn("pareto", "Pareto", "flag"),
    SortableColumn("reason", "Why not", "text", searched=True),
)


class ListedVariant(NamedTuple):
    letter: str
    changes: list[tuple[str, str, str]]  # each parameter that differs from `params`, with its value there and here
    jump: str
    field: str
    measure: str  # the field in ms or mm
    params: str
    macs: str
    against_own: str  # its MACs over those of `params`
    memory: str
    verdict: str
    reason: str


class VariantsAtSize:
    """The network of `params` is shown beside them, and judged as they are."""

    def __init__(self, variants: Variants, size: Size, ruler: Ruler) -> None:
        self._ruler = ruler
        self.label = by_axis(size)
        self._variants = variants
        self._size = size
        self._expected = [it for it in variants.expected if not it.sizes or size in it.sizes]
        self.rows = [row for row in variants.rows if row.at.label == self.label]
        self.front = sorted((row for row in self.rows if row.pareto), key=_by_cost)
        self.unplotted = sum(not _is_known(row) for row in self.rows)
        own = variants.own
        at = next(at for at in own.sizes if at.label == self.label)
        self._own = next((row for row in self.rows if row.variant.values == own.values), VariantRow(own, at, False))

    @cached_property
    def _best(self) -> list[VariantRow]:
        """The front from end to end; then the cheapest others that hold. If none holds, the front of them all."""
        if len(self.rows) <= _FEW:
            return sorted(self.rows, key=lambda row: (not row.pareto, not row.variant.holds, _by_cost(row)))
        others = sorted((row for row in self.rows if row.variant.holds and not row.pareto), key=_by_cost)
        front = self.front
        if not front and not others:
            known = list(filter(_is_known, self.rows))
            flags = unbeaten([(row.at.macs or 0, row.at.field or ()) for row in known])
            front = sorted((row for row, is_best in zip(known, flags) if is_best), key=_by_cost)
            others = [] if front else self.rows
        if len(front) > _MOST_BEST:  # ties would crowd out the rest
            front = list({(row.at.macs, row.at.field): row for row in reversed(front)}.values())[::-1]
        return [*_spaced(front, _MOST_BEST), *others][:_MOST_BEST]

    @cached_property
    def _lettered(self) -> list[tuple[str, VariantRow]]:
        rows = self._best if any(row is self._own for row in self._best) else [*self._best, self._own]
        return list(zip(ascii_uppercase, rows))

    @property
    def listed(self) -> list[ListedVariant]:
        rows, dims = [self._listed(letter, row) for letter, row in self._lettered], len(self._size)
        jumps, fields = figures.evened([it.jump for it in rows], dims), figures.evened([it.field for it in rows], dims)
        return [it._replace(jump=jump, field=field) for it, jump, field in zip(rows, jumps, fields)]

    def _changes(self, row: VariantRow) -> list[tuple[str, str, str]]:
        each = zip(self._variants.names, self._own.variant.values, row.variant.values)
        return [(name, str(own), str(value)) for name, own, value in each if own != value]

    def _listed(self, letter: str, row: VariantRow) -> ListedVariant:
        at, own_macs = row.at, self._own.at.macs
        widest = max(at.rows, key=lambda head: max(filter(None, _on_axes(head, "rf")), default=0))
        memory = _cell(widest, "memory_training")
        measure = self._ruler.in_units(at.field or ())
        return ListedVariant(
            letter,
            self._changes(row),
            figures.on_axes(_on_axes(widest, "jump")),
            "≤" * at.is_upper_bound + figures.on_axes(at.field),
            measure and "≤" * at.is_upper_bound + measure,
            figures.rounded(_cell(widest, "params")),
            figures.rounded(at.macs),
            _growth(at.macs, own_macs),
            figures.UNKNOWN if memory is None else in_bytes(memory),
            "front" if row.pareto else "holds" if row.variant.holds else "no",
            row.variant.reason,
        )

    def plots(self, narrow: bool = False) -> list[Drawing]:
        """One where the axes agree; else one for each axis on which the variants differ. `narrow` is for a phone."""
        fields = {row.at.field for row in (*self.rows, self._own) if row.at.field}
        alike: dict[tuple[int, ...], list[int]] = {}
        for axis, lengths in enumerate(zip(*fields)):
            alike.setdefault(lengths, []).append(axis)
        groups = [axes for lengths, axes in alike.items() if len(set(lengths)) > 1] or list(alike.values())[-1:]
        width, height = ON_A_PHONE if narrow else (PAGE_WIDTH, 250 if len(groups) == 1 else 170)
        drawings = []
        for axes in groups:
            title = "Field"
            if len(alike) > 1:
                title += f" in {joined([AXIS_NAMES[len(self._size)][axis] for axis in axes])}"
            candidates, thresholds = list(self._candidates(axes[0])), list(dict.fromkeys(self._thresholds(axes)))
            drawings.append(tradeoff(candidates, thresholds, width, height, field=title))
        return list(filter(None, drawings))

    def _candidates(self, axis: int) -> Iterator[Candidate]:
        named = {id(row): (self._label(letter, row), row) for letter, row in self._lettered}
        for label, row in (*named.values(), *(("", row) for row in self.rows if id(row) not in named)):
            if row.at.macs is not None and row.at.field:
                # The network of `params` is on no front unless it is one of the variants.
                competes = row.variant.holds and (row is not self._own or self.has_own)
                yield Candidate(row.at.macs, row.at.field[axis], label, competes, ringed=row is self._own)

    @cached_property
    def has_own(self) -> bool:
        """Whether the network of `params` is one of the variants."""
        return any(row is self._own for row in self.rows)

    def _label(self, letter: str, row: VariantRow) -> str:
        said = ", ".join(f"{name} {value}" for name, _, value in self._changes(row)) or "this report"
        has_room = len(self.rows) <= _FEW or row is self._own
        return f"{letter}: {said}" if has_room and len(said) <= _LONGEST_LABEL else letter

    def _thresholds(self, axes: list[int]) -> Iterator[Threshold]:
        """Those about the whole network; a limit on one layer or output is not one on the dots."""
        for expectation in self._expected:
            if expectation.layer or expectation.output:
                continue
            for limit in (limit for limit in expectation.limits if not limit.on_growth):
                for axis, number in zip(expectation.axes, limit.numbers):
                    words = limit._replace(numbers=(number,)).amount
                    if expectation.figure == "macs" and number.value >= 0:
                        yield Threshold("cost", limit.relation, float(number.value), f"MACs {words}")
                    elif expectation.figure == "rf" and axis in axes and number.value >= 0:
                        yield Threshold("field", limit.relation, float(number.value), f"field {words}")


class VariantsSection:
    def __init__(self, variants: Variants, sizes: Sequence[Size], ruler: Ruler) -> None:
        self._ruler = ruler
        self._variants = variants
        self.count = len(variants)
        self.holding = sum(variant.holds for variant in variants.every)
        self.own = variants.spelled(variants.own.values)
        self.demands = list(map(_demand, variants.expected))
        self.at = {by_axis(size): VariantsAtSize(variants, size, ruler) for size in sizes}

    @cached_property
    def _has_heads(self) -> bool:
        return any(len(row.at.rows) > 1 for it in self.at.values() for row in it.rows)

    @property
    def columns(self) -> list[sortable.Value]:
        """Of the HTML's table. A parameter keeps its name, and a column that it clashes with gives way."""
        names = self._variants.names
        others = [_NAME_COLUMN, *[_HEAD_COLUMN] * self._has_heads, sortable.OUTPUT, sortable.JUMP, sortable.FIELD]
        others += [*sortable.measure_columns(self._ruler.unit), sortable.PARAMS, sortable.MACS]
        others += [*_MEMORY_COLUMNS, *_VERDICT_COLUMNS]
        name, *rest = (it._replace(key=f"{it.key}_") if it.key in names else it for it in others)
        return sortable.described([name, *(SortableColumn(it, it, "either") for it in names), *rest])

    @property
    def values(self) -> dict[str, list[list[sortable.Value]]]:
        """The rows at each size, less the variant's name, which table.js makes of the parameters."""
        return {
            label: [self._row(row, head) for row in it.rows for head in row.at.rows] for label, it in self.at.items()
        }

    def _row(self, row: VariantRow, head: tuple[Cell, ...]) -> list[sortable.Value]:
        variant, is_upper_bound, field = row.variant, row.at.is_upper_bound, _on_axes(head, "rf")
        return [
            *(sortable.exact(value) if isinstance(value, int) else value for value in variant.values),
            *[_cell(head, "layer")] * self._has_heads,
            *(sortable.on_axes(_on_axes(head, figure)) for figure in ("out", "jump")),
            sortable.at_most(sortable.on_axes(field), is_upper_bound),
            *([sortable.measure_value(field, is_upper_bound, self._ruler)] if self._ruler.unit else []),
            *(sortable.exact(_cell(head, key)) for key in ("params", "macs", "memory_inference", "memory_training")),
            *(variant.holds, row.pareto, variant.reason),
        ]


def _is_known(row: VariantRow) -> bool:
    return row.at.macs is not None and row.at.field is not None


def _by_cost(row: VariantRow) -> tuple[bool, int, int]:
    return not _is_known(row), row.at.macs or 0, -sum(row.at.field or ())


def _spaced(rows: list[VariantRow], most: int) -> list[VariantRow]:
    """The first, the last, and others evenly between."""
    if len(rows) <= most:
        return rows
    return [rows[index * (len(rows) - 1) // (most - 1)] for index in range(most)]


def _growth(macs: int | None, own: int | None) -> str:
    if macs is None or not own or macs == own:
        return ""
    if macs >= 2 * own:
        return f"×{readable(round(macs / own, 1))}"
    return ("+" if macs > own else "−") + figures.percent(abs(macs - own) / own)


def _cell(head: tuple[Cell, ...], heading: str) -> Any:
    return head[_PLACES[heading]]


def _on_axes(head: tuple[Cell, ...], figure: str) -> list[Any]:
    """On the axes that the network has; empty if unknown."""
    cells = [_cell(head, f"{figure}_{axis}") for axis in "dhw"]
    while cells and cells[0] is None:
        del cells[0]
    return cells


def _demand(expectation: Expectation) -> str:
    """`field of conv1 at least 400 at 224x224`."""
    whose = expectation.layer or expectation.output
    words = [_WORDS.get(expectation.key, expectation.key), f"of {whose}" if whose else ""]
    words.append("matches" if expectation.key == PORT else joined([limit.words for limit in expectation.limits]))
    words.append(f"at {joined(list(map(by_axis, expectation.sizes)))}" if expectation.sizes else "")
    return " ".join(filter(None, words))
