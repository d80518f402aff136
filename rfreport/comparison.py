"""Several networks, each at one input size: what `rfreport compare` shows."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from rfreport.analysis import Analysis
from rfreport.errors import InputError
from rfreport.geometry.trace import Trace
from rfreport.readers.design import Design, load
from rfreport.tables.comparison import StrideRow, comparison_table, stride_rows
from rfreport.text import joined, printable

if TYPE_CHECKING:
    import pandas as pd


class Contender(NamedTuple):
    name: str  # no other in the comparison has it
    analysis: Analysis
    strides: list[StrideRow]

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @property
    def batch(self) -> str:
        """What its memory is counted for."""
        return f"a batch of {self.trace.network.batch} in {self.analysis.design.input.value_type}"


class Caveat(NamedTuple):
    """Why some figures are not like for like, or are missing."""

    gist: str
    cases: str  # the networks that it is about

    def __str__(self) -> str:
        return f"{self.gist}: {self.cases}."


class Lineup:
    def __init__(self, sources: Sequence[str], size: str | None = None) -> None:
        """Without `size`, the networks are taken at the first size that all of them list, else each at its first."""
        designs = [_loaded(source, size) for source in sources]
        shared = [it for it in designs[0].sizes if all(it in design.sizes for design in designs)]
        self.networks: list[Contender] = []
        for name, design in zip(_distinct_names(sources, designs), designs):
            analysis = Analysis(design, (shared or design.sizes)[0])
            self.networks.append(Contender(name, analysis, stride_rows(name, design, analysis.trace)))

    @cached_property
    def table(self) -> "pd.DataFrame":
        return comparison_table([row for network in self.networks for row in network.strides])

    @cached_property
    def notes(self) -> list[Caveat]:
        notes = []
        if axes := self._differing(lambda it: f"{len(it.trace.size)}-D"):
            notes.append(Caveat("The numbers of axes differ, so fields and costs are not like for like", axes))
        sizes = {network.trace.size for network in self.networks}
        if len(sizes) > len(set(map(len, sizes))):  # even among those with the same axes
            inputs = self._differing(lambda it: it.trace.label)
            notes.append(Caveat("The input sizes differ, so MACs and memory are not like for like", inputs))
        if batches := self._differing(lambda it: it.batch):
            notes.append(Caveat("Memory is counted for different batches", batches))
        unsized = [network for network in self.networks if network.trace.misfits]
        if faults := "; ".join(f"in {it.name}, {it.trace.why_unsized(it.trace.misfits[0])}" for it in unsized):
            notes.append(Caveat("Some figures are unknown", faults))
        return notes

    def _differing(self, describe: Callable[[Contender], str]) -> str:
        """`227x227 for alexnet; 224x224 for the others`. Empty where all agree."""
        groups: dict[str, list[str]] = {}
        for network in self.networks:
            groups.setdefault(describe(network), []).append(network.name)
        if len(groups) == 1:
            return ""
        *rare, (usual, names) = sorted(groups.items(), key=lambda group: len(group[1]))
        last = f"{usual} for {'the others' if len(names) > 2 else joined(names)}"
        return "; ".join([*(f"{text} for {joined(few)}" for text, few in rare), last])


def _loaded(source: str, size: str | None) -> Design:
    try:
        return load(source, size)
    except InputError as error:
        if error.where or source in error.message:
            raise
        raise InputError(f"{source}: {error.message}") from None  # or nothing would say which of them it is


def _distinct_names(sources: Sequence[str], designs: Sequence[Design]) -> list[str]:
    """Networks of one name go by as much of the end of their paths as tells them apart, and then by number."""
    names = [design.name for design in designs]
    for clashing in [name for name, count in Counter(names).items() if count > 1]:
        paths = {place: PurePath(sources[place]).parts for place, name in enumerate(names) if name == clashing}
        length = 1
        while len({parts[-length:] for parts in paths.values()}) < len(set(paths.values())):
            length += 1
        for place, parts in paths.items():
            names[place] = PurePath(*parts[-length:]).as_posix()
    distinct: list[str] = []
    for name in map(printable, names):
        numbered = (name if number == 1 else f"{name} ({number})" for number in range(1, len(names) + 1))
        distinct.append(next(it for it in numbered if it not in distinct))
    return distinct
