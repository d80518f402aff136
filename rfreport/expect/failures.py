"""`expect`: a finding for each assertion that does not hold."""

from collections.abc import Iterator
from fractions import Fraction
from heapq import nlargest
from typing import Any

from rfreport.checks.finding import Finding, place_prefix
from rfreport.config.names import matching
from rfreport.config.selection import no_match
from rfreport.config.spec import NetworkSpec
from rfreport.errors import InputError, Position
from rfreport.expect.entries import PORT, Expectation, Limit, Number
from rfreport.expect.figures import Figures, Target, Values
from rfreport.geometry.ports import Port
from rfreport.geometry.streaming import STREAM_FIGURES, on_time_axis
from rfreport.geometry.trace import Trace
from rfreport.network.graph import INPUT, Network
from rfreport.tables.advice import Ruler, streaming_lines
from rfreport.text import compact, plural, suggestion

_CONTRIBUTORS = 5
_FLOAT_SLACK = Fraction(1, 10**9)  # a jump of 1/3 is a float in the table
Failure = tuple[Target, str]


def check_testable(expectations: list[Expectation], figures: Figures, spec: NetworkSpec, has_baseline: bool) -> None:
    for expectation in expectations:
        if expectation.layer is not None and not figures.targets(expectation):
            raise _no_such_layer(expectation.layer, figures, spec, expectation.where)
        if expectation.output is not None and not figures.targets(expectation):
            advice = suggestion(expectation.output, figures.trace.network.outputs)
            if expectation.output[0].isdigit():
                advice += ", or `out` for the output's size"
            raise InputError(f"`expect`: there is no output `{expectation.output}`: {advice}", expectation.where)
        if expectation.figure in STREAM_FIGURES:
            _require_time(expectation, figures.trace.network)
    require_baseline(expectations, has_baseline)


def _require_time(expectation: Expectation, network: Network) -> None:
    if network.time_axis is None:
        remedy = "give `input.time_axis` or `input.sample_rate`"
        raise InputError(f"`expect`: `{expectation.key}` needs a time axis; {remedy}", expectation.where)
    times = [number for limit in expectation.limits for number in limit.numbers if number.relative == "seconds"]
    if times and not network.sample_rate:
        remedy = "add `input.sample_rate`, or give it in samples"
        raise InputError(f"`expect`: `{times[0].text}` needs a sample rate; {remedy}", expectation.where)


def require_baseline(expectations: list[Expectation], has_baseline: bool) -> None:
    for expectation in expectations:
        if not has_baseline and on_growth(expectation):
            raise InputError("`expect`: growth needs something to grow from; add a `baseline`", expectation.where)


def _no_such_layer(pattern: str, figures: Figures, spec: NetworkSpec, where: Position | None) -> InputError:
    if matching(pattern, spec.left_out):
        remedy = "list it in `outputs` too, or remove the expectation"
        return InputError(
            f"`expect`: `{pattern}` is outside the part that `outputs` or `input.name` takes; {remedy}", where
        )
    if pattern in spec.outputs:
        return InputError(f"`expect`: `{pattern}` is an output, not a layer; write `output: {pattern}`", where)
    return no_match(pattern, figures.layers | figures.blocks, "expectation", where)


def on_growth(expectation: Expectation) -> bool:
    return any(limit.on_growth for limit in expectation.limits)


def unmet(
    expectations: list[Expectation], trace: Trace, figures: Figures, baseline: Figures | None, brief: bool = False
) -> Iterator[Finding]:
    """`brief` messages give neither the place in the config nor the layers that contribute most."""
    for expectation in expectations:
        if expectation.sizes and trace.size not in expectation.sizes:
            continue
        if brief:
            expectation = expectation._replace(where=None)
        targets = figures.targets(expectation)
        if expectation.figure == PORT:
            yield from _port_findings(expectation, trace, targets)
        for limit in expectation.limits:
            base = baseline if limit.on_growth else None
            failures = [(it, actual) for it in targets if (actual := _failure(expectation, limit, it, figures, base))]
            if failures:
                target, actual = failures[0]
                whose = _whose(target, targets)
                message = f"expected {expectation.key} of {whose} {_wanted(limit)}, but {actual}."
                if not brief:
                    message += _contributors(expectation, target, figures, base)
                yield _finding(expectation, failures, message)


def _finding(expectation: Expectation, failures: list[Failure], message: str) -> Finding:
    where, (first, *others) = expectation.where, [target for target, _ in failures]
    last = others[-1].layer if others and not first.members and others[-1].name == first.name else failures[-1][0].name
    more = f" It also fails for {plural(len(others), 'other')}, the last being {last}." if others else ""
    hint = expectation.reason or "Change the network or, if this is intended, the expectation."
    layer, also = (first.layer, tuple(other.layer for other in others)) if first.members else ("", ())
    return Finding("expectation", layer, place_prefix(where) + message + more, hint, where, also)


def _port_findings(expectation: Expectation, trace: Trace, targets: list[Target]) -> Iterator[Finding]:
    port = trace.cached(Port, PORT)
    if expectation.layer is None and expectation.output is None:
        failures = [] if port.matches else [(targets[0], f"it {port.sentence()}")]
    else:
        verdicts = ((it, port.outcomes[it.layer].verdict) for it in targets if it.layer != INPUT)
        failures = [(it, f"its verdict is {verdict or 'unknown'}") for it, verdict in verdicts if verdict != "match"]
    if failures:
        target, actual = failures[0]
        message = f"expected the usual TensorFlow port of {_whose(target, [target])} to match, but {actual}."
        yield _finding(expectation, failures, message)


def _failure(expectation: Expectation, limit: Limit, target: Target, now: Figures, base: Figures | None) -> str | None:
    """What is there in place of what is wanted, if the limit does not hold."""

    def values(figures: Figures, of: Target) -> Values:
        every = figures.of(of, expectation.figure)
        return tuple(every[axis] for axis in expectation.axes)

    actual = values(now, target)
    if None in actual:
        return f"it is empty: {now.why_empty(target, expectation.figure)}"
    numbers = [_in_samples(number, axis, now.trace) for number, axis in zip(limit.numbers, expectation.axes)]
    if base is None:
        if all(_holds(limit.relation, wanted, value, 0) for wanted, value in zip(numbers, actual)):
            return None
        if expectation.figure in STREAM_FIGURES:
            return _stream_failure(now.trace, target, expectation.figure)
        if any(number.relative == "input" for number in limit.numbers):
            return f"it is {_spelled(actual)}, from {now.trace.label}"
        return f"it is {_spelled(actual)}"
    counterpart = base.counterpart(target, expectation.figure, now)
    if counterpart is None:
        return f"the baseline has no {target.name if target.members else 'such head'}"
    before = values(base, counterpart)
    if None in before:
        return f"it is empty in the baseline: {base.why_empty(counterpart, expectation.figure)}"
    if all(_holds(limit.relation, *each) for each in zip(numbers, actual, before)):
        return None
    return f"it went from {_spelled(before)} to {_spelled(actual)}"


def _in_samples(number: Number, axis: int, trace: Trace) -> Number:
    if number.relative is None:
        return number
    samples = trace.size[axis] if number.relative == "input" else Fraction(str(trace.network.sample_rate))
    return number._replace(value=number.value * samples, margin=number.margin * samples, relative=None)


def _stream_failure(trace: Trace, target: Target, figure: str) -> str:
    streaming, rate = trace.cached(on_time_axis, target.layer), trace.network.sample_rate
    said = dict(streaming_lines(streaming, Ruler(1, "ms", (1000 / rate,)) if rate else Ruler(1)))
    if figure != "causal":
        return f"it is {said[figure]}"
    if streaming.causal:
        return "it is true"
    if streaming.ahead:
        return f"it is false: it reads {said['ahead']} ahead"
    if streaming.all_ahead:
        return f"it is false: it reads ahead with no bound, through {streaming.all_ahead}"
    return f"it is false: {streaming.reason}"


def _holds(relation: str, wanted: Number, value: Any, origin: Any) -> bool:
    unit = abs(Fraction(origin)) / 100 if wanted.percent else 1
    excess = Fraction(value) - Fraction(origin) - wanted.value * unit
    if relation == "exact" and wanted.margin:
        return -wanted.margin <= excess < wanted.margin
    slack = _FLOAT_SLACK * isinstance(value, float)
    return (relation == "max" or excess >= -slack) and (relation == "min" or excess <= slack)


def _whose(target: Target, among: list[Target]) -> str:
    if target.members:
        return target.name
    if sum(other.name == target.name for other in among) > 1:
        return f"the head {target.layer} of {target.name}"
    return f"the output {target.name}" if len(among) > 1 else "the network"


def _wanted(limit: Limit) -> str:
    return f"to grow by {limit.amount} against the baseline" if limit.on_growth else f"to be {limit.amount}"


def _spelled(values: Values) -> str:
    first = values[0]
    if isinstance(first, bool):
        return str(first).lower()
    return f"{first:,}" if len(values) == 1 and isinstance(first, int) else compact(values)


def _contributors(expectation: Expectation, target: Target, now: Figures, base: Figures | None) -> str:
    figure = expectation.figure
    every = now.of(target, figure)
    if any(every[axis] is None for axis in expectation.axes):
        return ""
    axis = expectation.axes[0]
    shares = now.shares(target, figure, axis)
    counterpart = base and base.counterpart(target, figure, now)
    earlier = base.shares(counterpart, figure, axis) if base and counterpart else {}
    weights = {name: share.weight for name, share in shares.items()}
    for name, share in earlier.items():
        weights[name] = weights.get(name, 0) - share.weight
    top = nlargest(_CONTRIBUTORS, (name for name in weights if weights[name]), key=lambda name: abs(weights[name]))
    if len(shares) < 2 or not top:
        return ""

    def amount(name: str) -> str:
        own = shares[name].text if name in shares else "none"
        return f"{own}, was {earlier[name].text if name in earlier else 'none'}" if base else own

    return f" Most{' of the change' * bool(base)} comes from {', '.join(f'{name} ({amount(name)})' for name in top)}."
