"""What the index shows, put together from the reports' records."""

from typing import Any, NamedTuple

from rfreport.build.folder import REPORT_FILES, Record
from rfreport.build.plan import Plan
from rfreport.build.stamps import digest_of
from rfreport.errors import InputError

_LEFT_OUT = "It was not part of the last build, and may be out of date."


class Index(NamedTuple):
    summary: str  # summary.csv; empty if there is no network
    entries: list[dict[str, Any]]
    failures: dict[str, str]
    link: str | None

    def content_stamp(self, form: str, program: str) -> str:
        return digest_of(self.summary if form == "csv" else [program, self.entries, self.failures, self.link])


def compose(records: dict[str, Record], failures: dict[str, InputError], plan: Plan) -> Index:
    names = sorted(records, key=str.casefold)
    entries = {name: entry for name in names if (entry := records[name]["entry"])}
    missing = dict.fromkeys((plan.left_out | records.keys()) - entries.keys(), _LEFT_OUT)
    missing |= {name: error.without_folder() for name, error in failures.items()}
    forms = [form for form in ("html", "pdf") if all(form in records[name]["outputs"] for name in entries)]
    link = REPORT_FILES[forms[0]][0] if forms else None
    return Index(_summary(records, plan), list(entries.values()), dict(sorted(missing.items())), link)


def _summary(records: dict[str, Record], plan: Plan) -> str:
    """A network that this build leaves out keeps the rows that go with the CSVs that it has."""
    tables = {name: record["summary"].splitlines() for name, record in records.items()}
    tables |= {name: lines for name, lines in plan.listed.items() if name in plan.left_out}
    header = [lines[0] for lines in tables.values()][:1]
    rows = [row for name in sorted(tables, key=str.casefold) for row in tables[name][1:]]
    return "".join(f"{line}\n" for line in header + rows)
