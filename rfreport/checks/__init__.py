"""The design review: functions from a traced network to findings."""

from collections.abc import Callable, Iterable

from rfreport.checks.finding import Finding, Subject
from rfreport.checks.fit import misfits

CHECKS: list[Callable[[Subject], Iterable[Finding]]] = [misfits]
