"""A network analysed at one input size, or at all of its sizes."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rfreport.checks import CHECKS, ignores
from rfreport.checks.finding import SEVERITIES, Finding
from rfreport.checks.validity import refuse_invalid
from rfreport.collecting import collector_paused
from rfreport.errors import InputError, Position, UnavailableError
from rfreport.expect.entries import expectations
from rfreport.expect.failures import check_testable, on_growth, require_baseline, unmet
from rfreport.expect.figures import Figures
from rfreport.geometry.confirmed_sizes import AnyRules, size_rules
from rfreport.geometry.effective import EffectiveField, effective_fields
from rfreport.geometry.locate import Place, Viewers, field_on, locate, viewers
from rfreport.geometry.streaming import Streaming, streamings
from rfreport.geometry.tiling import Tiling, tilings
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.graph import INPUT
from rfreport.readers.design import Design, load
from rfreport.references import trusting_code
from rfreport.tables import conventions, findings, layers, ports, stream, summary
from rfreport.tables import variants as variant_table
from rfreport.tables.column import Column
from rfreport.tables.frames import with_dtypes
from rfreport.text import by_axis, printable, suggestion
from rfreport.variants import Variants

if TYPE_CHECKING:
    import pandas as pd

    from rfreport.diff.changes import Changes
    from rfreport.diff.snapshot import Snapshot

TABLES: dict[str, Sequence[Column[Any]]] = {
    "layers": layers.COLUMNS,
    "conventions": conventions.COLUMNS,
    "ports": ports.COLUMNS,
    "findings": findings.COLUMNS,
    "summary": summary.COLUMNS,
    "stream": stream.COLUMNS,
}


class Analysis:
    """One network at one input size. Each table is computed when it is first used."""

    def __init__(self, design: Design, size: Size) -> None:
        self.design: Design = design
        self.size = size
        self.trace: Trace = Trace(design.network(size), size)
        self._tables: dict[str, pd.DataFrame] = {}
        spec = design.spec(size)
        self._names = spec.resolver()
        self._accepted = ignores.rules(design.config, spec, design.dims, design.configured_sizes)
        refuse_invalid(self.trace)
        self._expected = expectations(design.config.expect, design.dims, design.configured_sizes)
        if spec.cut_short:  # they may name layers that the model's code never reached
            self._expected = [it for it in self._expected if self._figures().targets(it)]
        baseline = load_baseline(design) if any(map(on_growth, self._expected)) else None
        self._baseline: Analysis | None = Analysis(baseline, size) if baseline else None
        if design.config.sweep:  # `expect` selects among the variants, of which only some may have a layer
            require_baseline(self._expected, baseline is not None)
            self._expected = []
        check_testable(self._expected, self._figures(), spec, baseline is not None)

    @cached_property
    def layers(self) -> "pd.DataFrame":
        with collector_paused():
            return self._for_users("layers")

    @cached_property
    def conventions(self) -> "pd.DataFrame":
        return self._for_users("conventions")

    @cached_property
    def ports(self) -> "pd.DataFrame":
        return self._for_users("ports")

    @cached_property
    def findings(self) -> "pd.DataFrame":
        return self._for_users("findings")

    @cached_property
    def summary(self) -> "pd.DataFrame":
        return self._for_users("summary")

    @cached_property
    def stream(self) -> "pd.DataFrame":
        return self._for_users("stream")

    @cached_property
    def variants(self) -> "pd.DataFrame":
        """The swept values are Python's own."""
        table = self.table("variants")
        swept = table.drop(columns=variant_table.HEADINGS)
        return swept.join(with_dtypes(table[variant_table.HEADINGS], (*summary.COLUMNS, *variant_table.COLUMNS)))

    @property
    def size_rules(self) -> AnyRules:
        return self.trace.cached(size_rules)

    @property
    def tilings(self) -> list[Tiling]:
        return self.trace.cached(tilings)

    @property
    def streamings(self) -> list[Streaming]:
        """One for each output; none for a network that has no time axis."""
        axis = self.design.input.time_index(self.design.dims)
        return [] if axis is None else self.trace.cached(streamings, axis)

    @property
    def effective_fields(self) -> list[EffectiveField]:
        return self.trace.cached(effective_fields)

    def locate(self, layer: str, unit: int | Sequence[int], on: str = INPUT) -> Place:
        """Where a unit looks, on one input or on an earlier layer."""
        return locate(self.trace, self.layer_named(layer), _indices(unit), self.layer_named(on))

    def seen_by(self, layer: str, pixel: int | Sequence[int], on: str = INPUT) -> Viewers:
        """The units of a layer that see a pixel."""
        return viewers(self.trace, self.layer_named(layer), _indices(pixel), self.layer_named(on))

    def field(self, layer: str, on: str = INPUT) -> Size | None:
        """A layer's nominal field, measured in an earlier layer's output; None if it has no local one."""
        return field_on(self.trace, self.layer_named(layer), self.layer_named(on))

    def table(self, name: str) -> "pd.DataFrame":
        """One of `TABLES`, as exact Python values with None for unknown."""
        return _table(name, [self], self._tables)

    def _for_users(self, name: str) -> "pd.DataFrame":
        return with_dtypes(self.table(name), TABLES[name])

    @cached_property
    def review(self) -> list[Finding]:
        """The findings, in network order."""
        nodes, order = self.trace.nodes, self.trace.order
        found = [finding for check in CHECKS for finding in check(self.trace)]
        baseline = self._baseline._figures() if self._baseline else None
        found += unmet(self._expected, self.trace, self._figures(), baseline)
        if self.size == self.design.sizes[0] and (variants := variants_of(self.design)):
            found += variants.findings
        found.sort(key=lambda finding: (order.get(finding.layer, len(order)), list(SEVERITIES).index(finding.code)))
        placed = [it if it.where or not it.layer else replace(it, where=nodes[it.layer].layer.where) for it in found]
        return [ignores.judged(finding, self.size, self._accepted) for finding in placed]

    def place_of(self, finding: Finding) -> Position | None:
        """For a terminal. Python names its files by their absolute paths, which the user never typed."""
        if finding.where and self.trace.network.code:
            return finding.where.from_here()
        return finding.where

    def layer_named(self, name: object) -> str:
        """The layer that a user names; a block's name stands for its last."""
        if (layer := self._names.get(printable(str(name)))) is None:
            advice = suggestion(str(name), self._names, "`rfreport show` lists the layers")
            raise InputError(f"there is no layer `{name}`: {advice}")
        return layer

    def _figures(self) -> Figures:
        return Figures(self.trace, self._names)

    def __repr__(self) -> str:
        return f"<Analysis of {self.design.name} at {self.trace.label}>"

    def _repr_html_(self) -> str:
        return self.layers.to_html(index=False, na_rep="")


class Study:
    """One network at each of its sizes: what a report is made from."""

    def __init__(self, design: Design, sizes: Sequence[Size] | None = None) -> None:
        self.design = design
        self.analyses = [Analysis(design, size) for size in sizes or design.sizes]
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> "pd.DataFrame":
        """One of `TABLES` over all sizes, as exact Python values with None for unknown."""
        return _table(name, self.analyses, self._tables)

    @property
    def findings(self) -> list[Finding]:
        return [finding for analysis in self.analyses for finding in analysis.review]

    @cached_property
    def baseline(self) -> "Study | None":
        """The config's `baseline`, at these sizes."""
        design = load_baseline(self.design)
        return Study(design, [analysis.size for analysis in self.analyses]) if design else None

    @cached_property
    def changes(self) -> "Changes | None":
        """What changed since the baseline."""
        if self.baseline is None:
            return None
        from rfreport.diff.compare import compare

        return compare(self.baseline.snapshot(), self.snapshot())

    def snapshot(self) -> "Snapshot":
        from rfreport.diff.snapshot import Snapshot, with_typed_keys
        from rfreport.tables.advice import Ruler

        rows = [node.layer for analysis in self.analyses for node in analysis.trace.layers]
        table = with_typed_keys(self.table("layers"), rows)
        settings: dict[str, Any] = {"channels": self.design.channels, "framework": self.design.framework}
        settings |= {"batch": self.design.input.batch or 1, "dtype": self.design.input.value_type}
        if self.design.model and not self.design.framework:  # it spells out its rounding layer by layer
            del settings["framework"]
        ruler = Ruler.of(self.design.input, self.design.dims)
        return Snapshot(self.design.name, table, self.table("findings"), self.table("summary"), settings, ruler)


def _table(name: str, analyses: Sequence[Analysis], made: dict[str, "pd.DataFrame"]) -> "pd.DataFrame":
    """One frame for all the sizes, since each call of pandas costs more than many rows. It is kept in `made`."""
    if name in made:
        return made[name]
    design, traces = analyses[0].design, [analysis.trace for analysis in analyses]
    match name:
        case "layers":
            made[name] = layers.layers_table(traces, design.dims)
        case "conventions":
            made[name] = conventions.conventions_table(traces, design.dims)
        case "ports":
            made[name] = ports.ports_table(traces, design.dims)
        case "findings":
            made[name] = findings.findings_table({analysis.trace.label: analysis.review for analysis in analyses})
        case "stream":
            axis = design.input.time_index(design.dims)
            if axis is None:
                raise InputError(f"{design.name} has no time axis to stream; give `input.time_axis` in a config")
            made[name] = stream.stream_table(traces, axis, design.dims)
        case "summary":
            made[name] = summary.summary_table(design.name, traces, _table("layers", analyses, made))
        case "variants":
            made[name] = _variants_table(design, [analysis.size for analysis in analyses])
    return made[name]


def _variants_table(design: Design, sizes: list[Size]) -> "pd.DataFrame":
    variants = variants_of(design)
    if variants is None:
        raise InputError("there are no variants, since there is no `sweep`; add one to a config", design.path)
    left_out = {by_axis(size) for size in (*design.configured_sizes, *design.sizes) if size not in sizes}
    return variant_table.variants_table(variants.names, [it for it in variants.rows if it.at.label not in left_out])


def variants_of(design: Design) -> Variants | None:
    """None for a design with no `sweep`."""
    return _variants(design) if design.config.sweep else None


@lru_cache(maxsize=1)  # the review, the table and the report ask in turn
def _variants(design: Design) -> Variants:
    expected = expectations(design.config.expect, design.dims, design.configured_sizes)
    return Variants(design, expected, load_baseline(design) if any(map(on_growth, expected)) else None)


@lru_cache(maxsize=1)  # every size of a design asks in turn
def load_baseline(design: Design) -> Design | None:
    """The baseline is only measured: its own baseline and expectations are dropped, so no chain is followed."""
    source = design.config.baseline
    if source is None:
        return None
    try:
        with trusting_code(design.trusts_code):
            baseline = load(source, design.sizes[0])
    except InputError as error:
        raise UnavailableError(f"its baseline cannot be used: {error}", design.path) from None
    baseline.config.baseline, baseline.config.expect, baseline.config.sweep = None, [], None
    return baseline


def _indices(position: Any) -> Size:
    indices = tuple(position) if hasattr(position, "__iter__") else (position,)
    if not all(hasattr(index, "__index__") for index in indices):
        raise InputError(f"`{position}` is not a position; give whole numbers, such as (2, 2)")
    return tuple(map(int, indices))
