"""The findings that only one side has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import and_
from typing import Literal, NamedTuple

import pandas as pd

from rfreport.diff.changes import FindingChange
from rfreport.diff.matching import Pairs


class _Listed(NamedTuple):
    """A row of findings.csv."""

    size: str
    severity: str
    code: str
    layer: str
    message: str
    old_layer: str | None  # None for a layer that was added

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """A finding is the same while these are, whatever figures its message holds."""
        return self.severity, self.code, self.old_layer


def finding_changes(
    old: pd.DataFrame, new: pd.DataFrame, sizes: Iterable[tuple[list[str], str, Pairs]], added: list[str]
) -> list[FindingChange]:
    """`sizes` has each new size, the old ones that it is held against, and the pairs of layers there.

    Against several old sizes, a finding is known already if all of them have it. An error at an `added` size is always
    new, since that size never failed before.
    """
    fresh: list[_Listed] = []
    gone: list[_Listed] = []
    for old_sizes, size, layers in sizes:
        after, before = _at(new, size, layers), [_at(old, it, None) for it in old_sizes]
        known = reduce(and_, map(_counted, before))
        if size in added:
            known = Counter({identity: count for identity, count in known.items() if identity[0] != "error"})
        fresh += _beyond(after, known)
        if len(before) == 1:
            gone += _beyond(before[0], _counted(after))
    return [*_merged("new", fresh), *_merged("gone", gone)]


def all_new(findings: pd.DataFrame, sizes: Iterable[str]) -> list[FindingChange]:
    return list(_merged("new", [row for size in sizes for row in _at(findings, size, None)]))


def _at(findings: pd.DataFrame, size: str, old_names: Pairs | None) -> list[_Listed]:
    rows = []
    for row in findings[findings["input"] == size].to_dict("records"):
        layer = row["layer"] or ""
        old_layer = old_names.get(layer) if old_names and layer else layer
        rows.append(_Listed(size, row["severity"] or "", row["code"] or "", layer, row.get("message") or "", old_layer))
    return rows


def _counted(rows: list[_Listed]) -> Counter[tuple[str, str, str | None]]:
    return Counter(row.identity for row in rows)


def _beyond(rows: list[_Listed], known: Counter[tuple[str, str, str | None]]) -> Iterator[_Listed]:
    for row in rows:
        known[row.identity] -= 1
        if known[row.identity] < 0:
            yield row


def _merged(status: Literal["new", "gone"], rows: list[_Listed]) -> Iterator[FindingChange]:
    """Each finding once, with its sizes."""
    messages: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for row in rows:
        messages[row.severity, row.code, row.layer][row.size] = row.message
    for (severity, code, layer), by_size in messages.items():
        yield FindingChange(status, severity, code, layer, tuple(by_size), next(iter(by_size.values())))
