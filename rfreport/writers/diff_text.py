"""A diff for a terminal."""

from rfreport.diff.changes import Changes, Diff
from rfreport.diff.contents import CONTENTS_HEADS, CONTENTS_NOTE, contents
from rfreport.text import printable
from rfreport.writers.terminal import aligned

_INDENT = "  "


def to_terminal(diff: Diff) -> str:
    parts = [_lines([f"{heading}: {message}" for heading, message in diff.alarms])]
    if not diff.alone:
        listed = contents(diff)
        parts.append(_lines([diff.title, *([diff.summary] if listed else diff.notes)]))
        parts.append(aligned([CONTENTS_HEADS, *listed]) + _lines([CONTENTS_NOTE]) if listed else "")
    parts += [_network(changes, diff.title if diff.alone else changes.title) for changes in diff.shown]
    return "\n".join(filter(None, parts))


def _lines(lines: list[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def _network(changes: Changes, title: str) -> str:
    effects = []
    for run in changes.runs:
        effects.append(f"{run.label}: {run.shared}".rstrip())
        effects += [_INDENT + line for line in aligned(run.by_size).splitlines()]
    findings = [
        # A note's figures are in findings.csv; what may fail a build is spelled out.
        [it.status, it.severity, it.code, changes.place(it) + f": {it.message}" * it.alarming]
        for it in changes.findings
    ]
    edits = changes.edits
    causes = aligned([[edit.kind, edit.layer, edit.text] for edit in edits]).splitlines()
    if any(edit.folded for edit in edits):
        causes.append("To list every layer of a run, add --format csv.")
    sections = {
        "Causes": causes,
        "Effects": effects,
        "Findings": aligned(findings).splitlines(),
        "Expect and ignore": aligned([[gate.kind, gate.section, gate.text] for gate in changes.gates]).splitlines(),
    }
    parts = [_lines([f"{title}. {changes.summary}", *changes.notes]) + aligned(changes.totals_table())]
    parts[0] += _lines(changes.memory_notes)
    parts += [_lines([name, *(_INDENT + line for line in lines)]) for name, lines in sections.items() if lines]
    return "\n".join(parts)
