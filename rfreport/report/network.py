"""One network's report. Each part is worked out when a template first asks for it."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from rfreport.analysis import Analysis, Study, variants_of
from rfreport.diff.changes import Changes
from rfreport.geometry.memory import Memory, inference_memory, training_memory
from rfreport.geometry.ports import chosen_port
from rfreport.network.conventions import TARGETS, PortTarget
from rfreport.network.graph import AXIS_NAMES
from rfreport.report import conventions, figures, front, growth, headlines, outline
from rfreport.report.costs import Cost, costs
from rfreport.report.derivation import Derivation, derivations
from rfreport.report.drawing import Drawing
from rfreport.report.explorer import explorer_data
from rfreport.report.layer_table import LayerTable
from rfreport.report.pictures import Pictures, pictures
from rfreport.report.printed import Printed
from rfreport.report.variants import VariantsSection
from rfreport.report.windows import Windows, windows
from rfreport.tables import advice

_UNSAFE_IN_ANCHOR = re.compile(r"[^A-Za-z0-9_./-]")
_FEW_ROWS = 6
_MOST_OUTPUTS = 3  # that get a derivation or tiling advice of their own


class Report:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.design = study.design
        self.description = self.design.config.description or ""
        self.ruler = advice.Ruler.of(self.design.input, self.design.dims)
        self.axis_names = AXIS_NAMES[self.design.dims]
        self.noun = self.ruler.noun
        self.panes = [Pane(self, analysis) for analysis in study.analyses]
        self.main = self.panes[study.analyses.index(headlines.main_analysis(study.analyses))]
        self.headlines = [headline for pane in self.panes for headline in pane.headlines]
        self.remarks = headlines.remarks(study.analyses)
        self.tally = headlines.tally(self.remarks)
        self.changes: Changes | None = study.changes
        self.short = len(self.main.rows) <= _FEW_ROWS  # its sections follow on from page one

    def pane(self, sizes: list[str]) -> "Pane":
        """The leading size if it is among them, else the first of them."""
        return self.main if self.main.label in sizes else next(pane for pane in self.panes if pane.label in sizes)

    @property
    def port_target(self) -> PortTarget:
        return TARGETS[conventions.target_of(self.main.trace)]

    @cached_property
    def verdicts(self) -> list[tuple[list[str], list[conventions.Verdict]]]:
        return conventions.all_verdicts([analysis.trace for analysis in self.study.analyses])

    @cached_property
    def front(self) -> front.Front:
        usual = conventions.verdicts(filter(None, (chosen_port(analysis.trace) for analysis in self.study.analyses)))
        words = self.design.title, self.description
        plan = front.plan(words, self.main.lead, self.headlines, self.changes, usual, self.remarks)
        return plan._replace(chart_height=min(plan.chart_height, 105)) if self.short else plan

    @cached_property
    def variants(self) -> VariantsSection | None:
        variants = variants_of(self.design)
        sizes = [pane.trace.size for pane in self.panes]
        return None if variants is None else VariantsSection(variants, sizes, self.ruler)

    @cached_property
    def size_advice(self) -> list[advice.Line]:
        rules = self.main.analysis.size_rules
        lines, trace = advice.rule_lines(rules), self.main.trace
        head = trace.main_head
        if head.node.size == trace.size or all(span.jump == 1 for span in head.field or ()):
            lines += advice.same_size_lines(rules)
        return lines + advice.size_lines(rules, [pane.trace.size for pane in self.panes])

    @cached_property
    def printed(self) -> Printed:
        return Printed(self)

    def marks_of(self, panes: Sequence["Pane"]) -> dict[str, str]:
        """Each layer that was edited or has a finding at one of these sizes, with the gravest of its marks."""
        causes = self.changes.causes if self.changes else ()
        marks = {cause.layer: "edited" for cause in causes if cause.kind != "removed"}
        for severity in ("warning", "error"):
            marks |= {it.layer: severity for pane in panes for it in pane.analysis.review if it.severity == severity}
        return marks

    @property
    def marks(self) -> list[str]:
        """The kinds of mark that some row has."""
        return sorted({line.mark for pane in self.panes for line in pane.table.lines} - {""})

    @property
    def explorer(self) -> dict[str, Any]:
        return {pane.label: explorer_data(pane.trace, self.ruler) for pane in self.panes}


class Pane:
    """The report at one input size."""

    def __init__(self, report: Report, analysis: Analysis) -> None:
        self._report = report
        self.analysis = analysis
        self.trace = analysis.trace
        self.label = self.trace.label
        self.headlines = headlines.headlines(self.trace, report.ruler)
        main = self.trace.main_head
        self.lead = min(self.headlines, key=lambda it: (it.layer != main.node.name, it.output != main.output))
        self.rows = outline.fold(self.trace)
        self.stages = outline.stages(self.trace, self.rows)
        self._hosts = {node.name: row.node.name for row in self.rows for node in row.nodes}

    def host(self, layer: str) -> str | None:
        """The name of the row that holds a layer."""
        return self._hosts.get(layer)

    def anchor(self, layer: str) -> str | None:
        """The id of the row that holds a layer: `224x224:conv1`."""
        host = self.host(layer)
        return host and f"{self.label}:{_UNSAFE_IN_ANCHOR.sub(lambda match: f'~{ord(match[0]):x}~', host)}"

    @property
    def further_inputs(self) -> list[str]:
        """Those that lie on the grid of `input`."""
        return [node.name for node in self.trace.layers if node.layer.is_input and node.local]

    @property
    def field_in_words(self) -> str:
        """The main head's field in ms or mm, if the config allows; else its share of the input."""
        return self.lead.measure or f"{self.lead.share} of the input"

    @property
    def jump_in_words(self) -> str:
        measure = self._report.ruler.in_units([span.jump for span in self.trace.main_head.field or ()])
        return f"{measure} apart" if measure else "between units"

    @property
    def tiles(self) -> list[front.Tile]:
        lead, trace = self.lead, self.trace
        return [
            front.Tile("rf", "Field", lead.field + "*" * lead.context, self.field_in_words),
            front.Tile("jump", "Jump", lead.jump, self.jump_in_words),
            front.Tile("out", "Output", lead.out, f"from {self.label}"),
            front.Tile("params", "Parameters", figures.rounded(trace.params), "learnable values"),
            front.Tile("macs", "MACs", figures.rounded(trace.macs), "for one sample"),
        ]

    @cached_property
    def were(self) -> dict[str, str]:
        """The baseline's headline figures, where they differ."""
        changes, head = self._report.changes, (self.lead.output, self.lead.layer)
        totals = [it for it in (changes.totals if changes else ()) if it.size == self.label and not it.only]
        moves = [move for total in totals if (total.output, total.layer) == head for move in total.moves]
        return {
            move.figure: (figures.size_text if move.figure == "out" else figures.on_axes)(move.before)
            if isinstance(move.before, tuple)
            else figures.rounded(move.before)
            for move in moves
            if move.moved and move.before is not None
        }

    @property
    def memory(self) -> tuple[Memory, Memory]:
        return self.trace.cached(inference_memory), self.trace.cached(training_memory)

    @cached_property
    def memory_was(self) -> dict[str, str]:
        """The baseline's figures, where they differ."""
        changes = self._report.changes
        totals = [it for it in (changes.totals if changes else ()) if it.size == self.label]
        return {move.figure: move.spelled(move.before) for total in totals for move in total.memory if move.known}

    @cached_property
    def marks(self) -> dict[str, str]:
        return self._report.marks_of([self])

    @cached_property
    def table(self) -> LayerTable:
        return LayerTable(self.trace, self.rows, self.stages, self.marks, self._report.ruler)

    @cached_property
    def costs(self) -> list[Cost]:
        return costs(self.stages)

    @cached_property
    def pictures(self) -> Pictures | None:
        return pictures(self.trace, self.stages)

    @cached_property
    def derivations(self) -> list[tuple[str, Derivation]]:
        """For each head; where those have no field, for the last layer that has."""
        fields = self.trace.fields
        layers = [node.name for _, node, field in self.trace.heads if field]
        layers = layers or [node.name for node in self.trace.layers if fields.get(node.name)][-1:]
        distinct = list(dict.fromkeys(layers))[-_MOST_OUTPUTS:]
        ruler = self._report.ruler
        return [(layer, derivation) for layer in distinct for derivation in derivations(self.trace, layer, ruler)]

    @property
    def verdicts(self) -> list[tuple[list[str], list[conventions.Verdict]]]:
        return conventions.all_verdicts([self.trace])

    @cached_property
    def differences(self) -> list[conventions.Difference]:
        return conventions.differences(self.trace)

    @cached_property
    def windows(self) -> Windows | None:
        return windows(self.differences)

    @cached_property
    def tiling(self) -> list[tuple[list[str], list[advice.Line]]]:
        """Each distinct advice, with the outputs that it holds for."""
        analysis, ruler = self.analysis, self._report.ruler
        lines = {it.output: advice.tiling_lines(it, ruler, analysis.size) for it in analysis.tilings}
        for streaming in analysis.streamings:
            lines[streaming.output] = advice.streaming_lines(streaming, ruler) + lines[streaming.output]
        alike: dict[tuple[advice.Line, ...], list[str]] = {}
        for output, said in lines.items():
            alike.setdefault(tuple(said), []).append(output)
        return [(outputs, list(said)) for said, outputs in alike.items()]

    def chart(self, every_size: bool, height: int) -> Drawing | None:
        """With `every_size`, it also marks the other inputs, where the fields are the same there."""
        report, changes = self._report, self._report.changes
        label = "field ≤" if self.lead.layer in self.trace.upper_bounds else "field"
        label = label if all(headline.field for headline in self.trace.heads) else "so far"
        drawn = growth.curves(label, "field", self.extents, report.ruler)
        if drawn and changes and changes.changed and changes.sizes[:1] == [self.label]:
            drawn = growth.baseline(changes, [row.nodes for row in self._charted], report.ruler) + drawn
        spans = [growth.Span(row.node.name, 1) for row in self._charted]
        if self.table.headed:
            kept = set(self._charted)
            spans = [growth.Span(it.label, count) for it in self.stages if (count := len(kept.intersection(it.rows)))]
        others = [pane.trace.size for pane in report.panes if every_size and pane.extents == self.extents]
        return growth.chart(drawn, spans, self.trace.size, others, height, report.ruler)

    @cached_property
    def _charted(self) -> list[outline.Row]:
        """The rows up to the last with a field."""
        last = max((index for index, row in enumerate(self.rows) if self.trace.fields.get(row.node.name)), default=-1)
        return self.rows[: last + 1]

    @cached_property
    def extents(self) -> list[growth.Extents]:
        fields = [self.trace.fields.get(row.node.name) for row in self._charted]
        return [[span.rf for span in field] if field else None for field in fields]
