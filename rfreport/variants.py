"""The variants of a sweep. Each is traced and judged, and only its figures are kept: no review, and no tables."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import click
from msgspec.structs import replace

from rfreport.checks import fit, ignores
from rfreport.checks.finding import SEVERITIES, Finding
from rfreport.checks.validity import refuse_invalid
from rfreport.config.arithmetic import Params, mentioned
from rfreport.config.source import Map
from rfreport.config.spec import NetworkSpec
from rfreport.config.sweep import resolved
from rfreport.config.top_level import Config
from rfreport.errors import InputError
from rfreport.expect.entries import Expectation
from rfreport.expect.failures import check_testable, unmet
from rfreport.expect.figures import Figures
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.readers.design import Design, model_arguments
from rfreport.references import trusting_code
from rfreport.tables.column import Cell
from rfreport.tables.variants import HEADINGS, Variant, VariantRow, measured, ranked, unmeasured, value_cell
from rfreport.text import by_axis, printable

Numbered = tuple[int, Variant]  # with its place in the sweep
_QUIET_SECONDS = 0.5  # of looking for one variant that holds, before a progress bar appears


class Variants:
    """`baseline` is needed where an expectation is on growth."""

    def __init__(self, design: Design, expected: list[Expectation], baseline: Design | None) -> None:
        sweep = design.config.sweep
        assert sweep
        for name in sweep.names:
            if name in HEADINGS:
                message = f"`sweep`: `{name}` is also a column of variants.csv; give the parameter another name"
                raise InputError(message, sweep.names.where(name))
        self.names = list(sweep.names)
        self.expected = expected
        self._design = design
        self._sweep = sweep
        self._baseline = baseline
        self._baseline_figures: dict[Size, Figures] = {}
        self._settings = sweep.variants()
        self._done: dict[int, Variant] = {}
        # An `ignore` may name a layer that only some variants have, as an inherited one may.
        config = design.origin.config
        self._config = replace(config, ignore=[], inherited_ignore=[*config.ignore, *config.inherited_ignore])
        if not design.model:
            self._config.input = config.input.updated(Map({"dims": design.dims}))

    def __len__(self) -> int:
        return len(self._settings)

    @cached_property
    def every(self) -> list[Variant]:
        """In the order of the sweep."""
        self.take(map(self.evaluate, self._waiting()))
        return [self._done[index] for index in range(len(self))]

    def take(self, results: Iterable[Numbered], until_one_holds: bool = False) -> None:
        """Keep variants as they come from `evaluate`, here or in other processes. A terminal gets a progress bar."""
        hidden = len(self._done) == len(self) or not (sys.stderr and sys.stderr.isatty())
        label, step = f"Variants of {printable(self._design.name)}", len(self) // 1000 + 1
        with click.progressbar(length=len(self), label=label, show_pos=True, file=sys.stderr, hidden=hidden) as bar:
            for index, variant in results:
                self._done[index] = variant
                if until_one_holds and variant.holds:
                    break
                if len(self._done) % step == 0 or len(self._done) == len(self):
                    bar.update(len(self._done) - bar.pos)

    @cached_property
    def own(self) -> Variant:
        """The network of `params`, which need not be in the sweep."""
        return self._variant(self._config)

    @cached_property
    def rows(self) -> list[VariantRow]:
        return ranked(self.every)

    @cached_property
    def findings(self) -> list[Finding]:
        """An error if no variant holds. It looks no further than the first that does."""
        if self._one_holds():
            return []
        deadline, results = time.monotonic() + _QUIET_SECONDS, map(self.evaluate, self._waiting())
        for index, variant in results:
            self._done[index] = variant
            if variant.holds:
                return []
            if time.monotonic() > deadline:
                break
        self.take(results, until_one_holds=True)
        if self._one_holds():
            return []
        first, count = self._done[0], f"{len(self):,}"
        message = f"No variant holds, of {count}. For the first, {self.spelled(first.values)}: {first.reason}"
        hint = "Widen the sweep or loosen `expect`. `show --table variants` gives each one's reason."
        return [Finding("expectation", "", message, hint, self._sweep.where)]

    def spelled(self, values: Iterable[Cell]) -> str:
        return ", ".join(f"{name} {value}" for name, value in zip(self.names, values))

    def _one_holds(self) -> bool:
        return any(variant.holds for variant in self._done.values())

    def _waiting(self) -> list[int]:
        """Variants with the same `args` come together, so that their model is made once."""
        waiting = [index for index in range(len(self._settings)) if index not in self._done]
        if not mentioned(self._config.args):
            return waiting

        def arguments(index: int) -> str:
            with suppress(InputError):
                return repr(model_arguments(self._config_of(index)))
            return ""

        return sorted(waiting, key=arguments)

    def _config_of(self, index: int) -> Config:
        return replace(self._config, params=self._config.params.updated(self._settings[index]))

    def evaluate(self, index: int) -> Numbered:
        return index, self._variant(self._config_of(index))

    def _variant(self, config: Config) -> Variant:
        base = self._design
        params: Params = config.params
        try:
            params = resolved(config.params)
            with trusting_code(base.trusts_code):
                design = base.origin.design(config)
            traces = self._traces(design)
        except InputError as error:
            sizes, reason = [unmeasured(base.name, by_axis(size)) for size in _all_sizes(base)], error.message
        else:
            sizes = [measured(base.name, trace) for trace in traces]
            reason = next(filter(None, (self._objection(design, trace) for trace in traces)), "")
            for trace in traces:
                trace.forget()
        return Variant(tuple(value_cell(params[name]) for name in self.names), sizes, reason)

    def _traces(self, design: Design) -> list[Trace]:
        if design.dims != self._design.dims:
            raise InputError(f"it is {design.dims}-D, but the network of `params` is {self._design.dims}-D")
        traces = [Trace(design.network(size), size) for size in _all_sizes(design)]
        for trace in traces:
            refuse_invalid(trace)
        return traces

    def _objection(self, design: Design, trace: Trace) -> str:
        """The first error that `check` would give at this size, in short; empty if there is none."""
        spec = design.spec(trace.size)
        try:
            accepted = (
                ignores.rules(design.config, spec, design.dims, design.configured_sizes)
                if design.config.inherited_ignore
                else []
            )
            for finding in self._findings(spec, trace, accepted):
                if ignores.judged(finding, trace.size, accepted).severity == "error":
                    return f"at {trace.label}, {finding.message}" if design.configured_sizes[1:] else finding.message
        except InputError as error:
            return error.message
        return ""

    def _findings(self, spec: NetworkSpec, trace: Trace, accepted: list[ignores.Rule]) -> Iterator[Finding]:
        for node in trace.misfits:
            misfit = node.step.misfit
            if misfit and any(rule.code == misfit.code and SEVERITIES[rule.code] == "error" for rule in accepted):
                # A rule goes by the first layer of a finding. The check knows which that is, but is slow.
                yield from fit.misfits(trace)
                break
            if misfit:
                yield Finding(misfit.code, node.name, f"{node.name} {misfit.reason}.")
        expected = [it for it in self.expected if not it.sizes or trace.size in it.sizes]
        if expected:
            figures = Figures(trace, spec.resolver())
            if spec.cut_short:
                expected = [it for it in expected if figures.targets(it)]
            check_testable(expected, figures, spec, self._baseline is not None)
            yield from unmet(expected, trace, figures, self._figures_of_baseline(trace.size), brief=True)

    def _figures_of_baseline(self, size: Size) -> Figures | None:
        if self._baseline and size not in self._baseline_figures:
            trace = Trace(self._baseline.network(size), size)
            self._baseline_figures[size] = Figures(trace, self._baseline.spec(size).resolver())
        return self._baseline_figures.get(size)


def _all_sizes(design: Design) -> list[Size]:
    """Whether a variant holds does not depend on which of the config's sizes is asked for."""
    return list(dict.fromkeys((*design.configured_sizes, *design.sizes)))
