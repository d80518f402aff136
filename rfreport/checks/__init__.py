"""The design review: functions from a traced network to findings."""

from collections.abc import Callable, Iterable

from rfreport.checks import alignment, coverage, detectors, economy, fit, patterns, porting
from rfreport.checks.finding import Finding
from rfreport.geometry.trace import Trace

CHECKS: list[Callable[[Trace], Iterable[Finding]]] = [
    fit.misfits,
    fit.doubts,
    fit.extrapolated,
    detectors.resizes_input,
    detectors.box_count,
    alignment.merge_shift,
    alignment.uneven_padding,
    coverage.unread,
    coverage.padding_only,
    patterns.gridding,
    patterns.checkerboard,
    economy.beyond_input,
    economy.stackable_kernel,
    porting.port,
    porting.keras_refuses,
]
