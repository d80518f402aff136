"""`expect`, as it is written: which figure of which layers must be what."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, defstruct
from msgspec.structs import asdict

from rfreport.config.layers import Name
from rfreport.config.sizes import chosen_sizes, on_axes
from rfreport.config.source import Map
from rfreport.config.validate import canonical, checked, flag, keys_of, shown
from rfreport.config.values import PerAxis
from rfreport.config.words import KEY_ALIASES
from rfreport.errors import InputError, Position
from rfreport.geometry.memory import MEMORY_FIGURES
from rfreport.network.graph import INPUT
from rfreport.tables import layers, summary
from rfreport.tables.column import Column
from rfreport.text import by_axis, once_or_by_axis, one_line, plural

AXES = "dhw"
_ASSERTABLE: list[Column[Any]] = [*(column for column in layers.COLUMNS if column.expect), *summary.ASSERTABLE.values()]
BY_FIGURE = {column.figure: column for column in _ASSERTABLE}
SPATIAL = tuple(column.figure for column in _ASSERTABLE if column.has_axes)
FLAGS = tuple(column.figure for column in _ASSERTABLE if column.kind == "flag")
PORT = "tf_port"
ALIASES = KEY_ALIASES | {
    "layers": ("layer",),
    "sizes": ("size",),
    "field": ("rf",),
    "receptive_field": ("rf",),
    "parameters": ("params",),
}
_RELATIONS = {"exact": "", "min": "at least ", "max": "at most "}
_DURATIONS = ("ahead", "behind")
_SECONDS = {"ms": Fraction(1, 1000), "s": Fraction(1)}
_SUBJECT = "`expect`: "
_SCALES = {"k": 3, "m": 6, "g": 9, "b": 9, "t": 12}
_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:[1-9]\d{0,2}(?:[,_ ]\d{3}){1,8}|\d{1,27})(?:\.(?P<decimals>\d{1,15}))?"
    r"|[-+]?\d{1,9}/[1-9]\d{0,9})"
    r" ?(?:(?P<scale>[kmgbt])|(?P<bytes>[kmgt](?:b|ib?))|e\+?(?P<exponent>\d{1,2})|(?P<percent>%)|(?P<time>m?s))?",
    re.ASCII,
)


class Number(NamedTuple):
    value: Fraction
    margin: Fraction  # half of the last digit of `4.1G`; 0 for a number that is written out
    percent: bool
    text: str
    in_bytes: bool = False  # it has a unit such as `GB`
    relative: Literal["seconds", "input"] | None = None  # it counts these, whose length in samples a trace knows

    @property
    def kind(self) -> tuple[bool, str | None]:
        """Only the values of numbers of one kind can be compared."""
        return self.percent, self.relative


class Numbers(PerAxis[Number]):
    expected = "a number such as `14`, `1,000` or `4.2G`, or one for each axis, such as `15x20`"

    def entry(self, given: Any) -> Number:
        text = str(given).strip()
        if text.lower() == INPUT:
            return Number(Fraction(1), Fraction(0), False, "the input's size", relative="input")
        if not (match := _NUMBER.fullmatch(text.lower())):
            raise ValueError
        if match["time"]:
            seconds = _SECONDS[match["time"]]
            margin = seconds / (2 * 10 ** len(match["decimals"] or ""))
            return Number(_digits(match) * seconds, margin, False, text, relative="seconds")
        unit = match["bytes"] or ""
        power = _SCALES.get(match["scale"] or unit[:1]) or int(match["exponent"] or 0)
        factor = 1024 ** (power // 3) if "i" in unit else 10**power
        margin = Fraction(factor, 2 * 10 ** len(match["decimals"] or "")) if power else Fraction(0)
        return Number(_digits(match) * factor, margin, bool(match["percent"]), text, bool(unit))


def _digits(match: re.Match[str]) -> Fraction:
    return Fraction(re.sub("[,_ ]", "", match["digits"]))


def bytes_fault(number: Number) -> str | None:
    """Why a number is no amount of memory."""
    if not number.in_bytes and number.text[-1] in "bB":
        return f"`{number.text}` could be bytes or billions; write it out, or as in `24G`, `24GiB` or `512M`"
    return None


class Bounds(Struct, frozen=True):
    """Limits on a figure, or on its growth against the baseline: an amount, or a share such as `10%`."""

    exact: Numbers | None = None
    min: Numbers | None = None
    max: Numbers | None = None
    growth: Numbers | None = None
    min_growth: Numbers | None = None
    max_growth: Numbers | None = None


class EntryKeys(Struct, frozen=True):
    """Asserts figures of a layer or, without `layer`, of the whole network."""

    layer: Annotated[Name | None, Meta(description="A layer, a block or a glob")] = None
    output: Annotated[Name | None, Meta(description="Only the heads of this output; a name or a glob")] = None
    size: Annotated[Any, Meta(description="One or more of the input sizes. Default: all")] = None
    reason: Annotated[str | None, Meta(description="Shown when it fails")] = None
    tf_port: Annotated[Literal["match"] | None, Meta(description="The usual port to TensorFlow changes nothing")] = None


FIGURES = (*(column.figure for column in _ASSERTABLE), *(f"{name}_{axis}" for name in SPATIAL for axis in AXES))
Entry = defstruct("Entry", [(figure, Any, None) for figure in FIGURES], bases=(EntryKeys,), frozen=True)


class Limit(NamedTuple):
    relation: str  # `exact`, `min` or `max`
    on_growth: bool
    numbers: tuple[Number, ...]  # one for each of the expectation's axes

    @property
    def amount(self) -> str:
        """`at least 400`."""
        texts = [number.text for number in self.numbers]
        return _RELATIONS[self.relation] + once_or_by_axis(texts)

    @property
    def words(self) -> str:
        return f"growth of {self.amount}" if self.on_growth else self.amount


class Expectation(NamedTuple):
    """One figure of one entry."""

    key: str  # as in `rf_h`
    figure: str  # as in `rf`
    axes: tuple[int, ...]  # of the figure's values, those that it is about
    limits: tuple[Limit, ...]
    layer: str | None
    output: str | None
    sizes: tuple[tuple[int, ...], ...]  # none: all
    reason: str
    where: Position | None


def expectations(written: list[Map], dims: int, configured: list[tuple[int, ...]]) -> list[Expectation]:
    return [expectation for entry in written for expectation in _of_entry(entry, dims, configured)]


def _of_entry(written: Map, dims: int, configured: list[tuple[int, ...]]) -> Iterator[Expectation]:
    entry = canonical(written, keys_of(Entry), _SUBJECT, aliases=ALIASES)
    if blank := [key for key, value in entry.items() if value is None]:
        raise InputError(f"{_SUBJECT}`{blank[0]}` has no value; give one, or remove it", entry.where(blank[0]))
    scope = checked(entry.without(*FIGURES), EntryKeys, _SUBJECT)
    if scope.layer and scope.output:
        raise InputError(f"{_SUBJECT}give `layer` or `output`, but not both", entry.where("output"))
    sizes = []
    for size in chosen_sizes(scope.size, entry.where("size"), dims, configured, _SUBJECT):
        sizes.append(on_axes(size, dims))
        if configured and sizes[-1] not in configured:
            remedy = f"use one of {', '.join(map(by_axis, configured))}, or add it to `input.sizes`"
            raise InputError(f"{_SUBJECT}{by_axis(sizes[-1])} is not one of the input sizes; {remedy}", size.where)
    keys = [key for key in entry if key in FIGURES or key == PORT]
    if not keys:
        raise InputError(f"{_SUBJECT}this entry asserts nothing; add a figure, such as `rf: 7`", entry.at)
    reason = one_line(scope.reason or "")
    for key in keys:
        where = entry.where(key)
        figure, axes = _figure(key, dims, where)
        if scope.layer is None and key != PORT and BY_FIGURE[figure].expect == "layer":
            remedy = "add `layer`" + ", or use `jump` for the network's overall stride" * (figure == "stride")
            raise InputError(f"{_SUBJECT}`{key}` is a figure of one layer; {remedy}", where)
        if scope.layer and key != PORT and BY_FIGURE[figure].expect == "network":
            raise InputError(f"{_SUBJECT}`{key}` is not a figure of one layer; give it an entry without `layer`", where)
        limits = () if key == PORT else _limits(entry[key], key, figure, len(axes), where)
        yield Expectation(key, figure, axes, limits, scope.layer, scope.output, tuple(sizes), reason, where)


def _figure(key: str, dims: int, where: Position | None) -> tuple[str, tuple[int, ...]]:
    figure, _, axis = key.rpartition("_")
    if figure not in SPATIAL or axis not in AXES:
        return key, tuple(range(dims if key in SPATIAL else 1))
    if axis not in AXES[-dims:]:
        raise InputError(f"{_SUBJECT}a {dims}-D network has no `{key}`; use `{figure}` or `{figure}_w`", where)
    return figure, (AXES[-dims:].index(axis),)


def _limits(given: Any, key: str, figure: str, axes: int, where: Position | None) -> tuple[Limit, ...]:
    subject = f"{_SUBJECT}`{key}`: "
    if figure in FLAGS:
        truth = flag(given, where, f"{_SUBJECT}`{key}`")
        return (Limit("exact", False, (Number(Fraction(truth), Fraction(0), False, str(truth).lower()),)),)
    if not isinstance(given, Map):
        try:
            bounds = Bounds(Numbers(given))
        except ValueError:
            advice = f"give {Numbers.expected}, or limits such as `{{min: 400}}`"
            raise InputError(f"{_SUBJECT}`{key}` cannot be `{shown(given)}`: {advice}", where) from None
    else:
        bounds = checked(given, Bounds, subject)
    limits = {}
    for name, numbers in asdict(bounds).items():
        if numbers is not None:
            limits[name] = Limit(name[:3] if name[0] == "m" else "exact", "growth" in name, numbers.on(axes))
            if fault := _fault(limits[name], figure, axes):
                raise InputError(subject + fault, where)
    if not limits:
        raise InputError(f"{subject}there is no limit; give one, such as `{{min: 400}}`", where)
    for low, high in (("min", "max"), ("min_growth", "max_growth")):
        pairs = zip(limits[low].numbers, limits[high].numbers) if low in limits and high in limits else ()
        if any(least.kind == most.kind and least.value > most.value for least, most in pairs):
            raise InputError(f"{subject}`{low}` is above `{high}`, so it could never hold; swap them", where)
    return tuple(limits.values())


def _fault(limit: Limit, figure: str, axes: int) -> str | None:
    if len(limit.numbers) != axes:
        remedy = "give one" + f", or {axes}" * (axes > 1) + "; a range is `{min: 1, max: 2}`"
        return f"it has {plural(len(limit.numbers), 'value')}; {remedy}"
    for number in limit.numbers:
        if number.percent and not limit.on_growth:
            return f"`{number.text}` is a share of nothing; to compare with the baseline, use `max_growth`"
        if number.relative == "input" and (figure != "out" or limit.on_growth):
            return "`input` stands for the input's size, as in `out: input`; give a number here"
        if number.relative == "seconds":
            if figure not in _DURATIONS:
                return f"`{number.text}` is a time, which only `ahead` and `behind` take; give it in samples"
            continue
        if figure in MEMORY_FIGURES and (fault := bytes_fault(number)):
            return fault
        if number.in_bytes and figure not in MEMORY_FIGURES:
            return f"`{number.text}` is in bytes, but this is no figure of memory; write it as in `25.6M`"
        if (
            not (number.percent or number.in_bytes)
            and BY_FIGURE[figure].kind != "real"
            and number.value.denominator > 1
        ):
            example = "`10%`" if limit.on_growth else "`25.6M`"
            return f"`{number.text}` is not a whole number; write it out, or with a suffix as in {example}"
    return None
