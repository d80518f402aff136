"""What changed among a sweep's variants, in sentences."""

from collections.abc import Sequence

from rfreport.tables.variants import SUMMARY_HEADINGS
from rfreport.text import printable, unguarded

Rows = Sequence[Sequence[str]]  # variants.csv as text, with its heading; empty if there is no sweep
_Values = frozenset[tuple[str, str]]  # each swept parameter, with its value
_Variants = dict[_Values, list[dict[str, str]]]  # each one's rows
_MOST_NAMED = 3


def variant_changes(old: Rows, new: Rows) -> list[str]:
    """A variant is the same if its swept values are. Figures and fronts are compared at the sizes that both have."""
    before, after = _by_values(old), _by_values(new)
    kept = [values for values in after if values in before]
    sizes = _sizes(before) & _sizes(after)
    figures = [name for name in SUMMARY_HEADINGS[1:] if kept and name in old[0] and name in new[0]]

    def flagged(side: _Variants, flag: str) -> set[_Values]:
        return {it for it, rows in side.items() if any(row[flag].lower() == "true" for row in _at(rows, sizes))}

    def measured(rows: list[dict[str, str]]) -> set[tuple[str, ...]]:
        return {tuple(row[name] for name in figures) for row in _at(rows, sizes)}

    held, hold = flagged(before, "holds"), flagged(after, "holds")
    led, lead = flagged(before, "pareto"), flagged(after, "pareto")
    groups = {
        "Variants added": [it for it in after if it not in before],
        "Variants removed": [it for it in before if it not in after],
        "Variants with other figures": [it for it in kept if measured(before[it]) != measured(after[it])],
        "Variants that now hold": [it for it in kept if it in hold and it not in held],
        "Variants that no longer hold": [it for it in kept if it in held and it not in hold],
        "New on the Pareto front": [it for it in after if it in lead and it not in led],
        "Off the Pareto front": [it for it in kept if it in led and it not in lead],
    }
    return [printable(f"{what}: {_named(which)}.") for what, which in groups.items() if which]


def _by_values(table: Rows) -> _Variants:
    variants: _Variants = {}
    for cells in table[1:]:
        row = dict(zip(table[0], map(unguarded, cells)))
        swept = table[0][: table[0].index("network")]
        variants.setdefault(frozenset((name, row[name]) for name in swept), []).append(row)
    return variants


def _sizes(variants: _Variants) -> set[str]:
    return {row["input"] for rows in variants.values() for row in rows}


def _at(rows: list[dict[str, str]], sizes: set[str]) -> list[dict[str, str]]:
    return [row for row in rows if row["input"] in sizes]


def _named(variants: list[_Values]) -> str:
    names = [", ".join(f"{name} {value}" for name, value in sorted(values)) for values in variants[:_MOST_NAMED]]
    more = len(variants) - _MOST_NAMED
    return "; ".join(names) + (f"; and {more:,} more" if more > 0 else "")
