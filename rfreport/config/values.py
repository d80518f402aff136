"""Values that have one entry for each axis, in the ways that people write them."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, ClassVar, Generic, Literal, TypeVar

from rfreport import limits
from rfreport.config.source import DIGIT_GROUP
from rfreport.config.words import TRUTH
from rfreport.text import number

T = TypeVar("T")
Pair = tuple[int, int]
_BY = re.compile(r"\s*[x×X]\s*")
_WHOLE = re.compile(r"([+-]?\d{1,15})(\.0*)?", re.ASCII)
_RATIO = re.compile(r"\d{0,9}\.?\d{1,20}|\d{1,9}\s*/\s*[1-9]\d{0,9}", re.ASCII)
_TOKEN = re.compile(r"[][()]|[^][(),\s]+")


def whole(value: Any, least: int, most: int) -> int:
    if type(value) is int and least <= value <= most:
        return value
    match = _WHOLE.fullmatch(str(value).strip())
    if not match or not least <= int(match[1]) <= most:
        raise ValueError
    return int(match[1])


def nested(text: str) -> Any:
    """`(3, 3)` or `((0, 1), (0, 1))` as lists."""
    stack: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token in "([" and len(stack) < 4:
            stack.append([])
        elif token in ")]" and len(stack) > 1:
            stack[-2].append(stack.pop())
        elif DIGIT_GROUP.fullmatch(token):
            raise ValueError
        else:
            stack[-1].append(token)
    if len(stack) > 1 or len(stack[0]) != 1:
        raise ValueError
    return stack[0][0]


class PerAxis(Generic[T]):
    """One value for all axes (`bare`), or one for each."""

    expected: ClassVar[str]  # for messages
    __slots__ = ("bare", "values")

    def __init__(self, given: Any) -> None:
        if isinstance(given, str):
            text = given.strip()
            if text[:1] in "([":
                given = nested(text)
            elif _BY.search(text):
                given = _BY.split(text)
            else:
                given = text
        self.bare = isinstance(given, (int, str, dict)) or not isinstance(given, Iterable)
        self.values: tuple[T, ...] = tuple(map(self.entry, [given] if self.bare else given))
        if not 1 <= len(self.values) <= 3:
            raise ValueError

    def entry(self, given: Any) -> T:
        raise NotImplementedError

    def on(self, dims: int) -> tuple[T, ...]:
        return self.values * dims if self.bare else self.values

    def plain(self) -> Any:
        """The shortest form, as YAML would hold it."""
        values = [self.plain_entry(value) for value in self.values]
        agree = len(set(self.values)) == 1 and not isinstance(values[0], list)
        return values[0] if agree else values

    def plain_entry(self, value: T) -> Any:
        return value

    def __str__(self) -> str:
        return str(self.plain()).replace(" ", "").replace("'", "")


class Extent(PerAxis[int]):
    expected = f"a whole number from 1 to {limits.WINDOW:,}, or one for each axis, such as `3` or `[1, 7]`"

    def entry(self, given: Any) -> int:
        return whole(given, 1, limits.WINDOW)


class Offset(PerAxis[int]):
    expected = f"a whole number from 0 to {limits.WINDOW:,}, or one for each axis"

    def entry(self, given: Any) -> int:
        return whole(given, 0, limits.WINDOW)


class Shift(PerAxis[int]):
    expected = f"a whole number from -{limits.WINDOW:,} to {limits.WINDOW:,}, or one for each axis"

    def entry(self, given: Any) -> int:
        return whole(given, -limits.WINDOW, limits.WINDOW)


class Flags(PerAxis[bool]):
    expected = "true or false, or one for each axis"

    def entry(self, given: Any) -> bool:
        truth = TRUTH.get(str(given).strip().lower())
        if truth is None:
            raise ValueError
        return truth

    def __str__(self) -> str:
        return super().__str__().lower()


def _limit(given: Any, least: int) -> int | None:
    return None if str(given).strip().lower() == "all" else whole(given, least, limits.WINDOW)


class Distance(PerAxis[int | None]):
    """None stands for no limit."""

    expected = f"a whole number from 0 to {limits.WINDOW:,} or `all`, or one for each axis"

    def entry(self, given: Any) -> int | None:
        return _limit(given, 0)

    def plain_entry(self, value: int | None) -> Any:
        return "all" if value is None else value


class WindowSize(Distance):
    expected = f"a whole number from 1 to {limits.WINDOW:,} or `all`, or one for each axis, such as `[1, all]`"

    def entry(self, given: Any) -> int | None:
        return _limit(given, 1)


class Halo(PerAxis[tuple[int | None, int | None]]):
    expected = "a whole number, 0 or more, or a list with one entry for each axis, each a number or `[before, after]`"

    def entry(self, given: Any) -> tuple[int | None, int | None]:
        before, after = given if isinstance(given, list | tuple) else (given, given)
        return _limit(before, 0), _limit(after, 0)

    def plain_entry(self, value: tuple[int | None, int | None]) -> Any:
        before, after = ("all" if side is None else side for side in value)
        return before if before == after else [before, after]


class KeySpans(PerAxis[tuple[Pair, ...]]):
    expected = "a list for each axis, which is empty or has `[first, last]` for each query"

    def entry(self, given: Any) -> tuple[Pair, ...]:
        if not isinstance(given, list | tuple) or not all(isinstance(ends, list | tuple) for ends in given):
            raise ValueError
        spans = tuple((whole(first, 0, limits.LENGTH), whole(last, 0, limits.LENGTH)) for first, last in given)
        if any(not 0 <= last - first < limits.WINDOW for first, last in spans):
            raise ValueError
        return spans

    def plain_entry(self, value: tuple[Pair, ...]) -> Any:
        return [list(ends) for ends in value]


class Lengths(PerAxis[int]):
    expected = f"a size such as `224`, `480x640` or `32x112x96`, with each axis from 1 to {limits.LENGTH:,}"

    def entry(self, given: Any) -> int:
        return whole(given, 1, limits.LENGTH)


class PoolSize(PerAxis[int]):
    expected = "a size such as `7` or `[1, 7]`, with `keep` for an axis that stays as it is"

    def entry(self, given: Any) -> int:
        return 0 if given is None or str(given).lower() in ("keep", "none") else whole(given, 1, limits.LENGTH)

    def plain_entry(self, value: int) -> Any:
        return value or "keep"


class Ratio(PerAxis[Fraction]):
    expected = "a positive number such as `2`, `0.5` or `1/3`, or one for each axis"

    def entry(self, given: Any) -> Fraction:
        text = str(given).replace(" ", "")
        if not _RATIO.fullmatch(text) or not 1 / limits.WINDOW <= Fraction(text) <= limits.WINDOW:
            raise ValueError
        # A float stands for the fraction that rounds to it. Other decimals stay as written, since a runtime that
        # multiplies 300 by 0.3333333 gets 99.
        written = Fraction(text)
        simple = written.limit_denominator(limits.WINDOW)
        return simple if float(simple) == float(written) else written

    def plain_entry(self, value: Fraction) -> Any:
        if value.denominator == 1:
            return value.numerator
        is_decimal = Fraction(number(value)) == value or value.denominator > limits.WINDOW
        return float(value) if is_decimal else str(value)


class Amount(PerAxis[Pair]):
    expected = "a whole number, 0 or more, or a list with one entry for each axis, each a number or `[before, after]`"

    def entry(self, given: Any) -> Pair:
        before, after = given if isinstance(given, list | tuple) else (given, given)
        return whole(before, 0, limits.WINDOW), whole(after, 0, limits.WINDOW)

    def plain_entry(self, value: Pair) -> Any:
        return value[0] if value[0] == value[1] else list(value)


class Padding(Amount):
    """Amounts, or the name of a rule."""

    expected = f"`same`, `valid`, `causal`, or {Amount.expected}"
    __slots__ = ("rule",)

    def __init__(self, given: Any) -> None:
        word = given.strip().lower() if isinstance(given, str) else None
        self.rule = word if word in ("same", "valid", "causal") else None
        super().__init__(0 if self.rule else given)

    def plain(self) -> Any:
        return self.rule or super().plain()


class Groups:
    expected = "a whole number, 1 or more, or `depthwise`"
    __slots__ = ("value",)

    def __init__(self, given: Any) -> None:
        depthwise = str(given).strip().lower() == "depthwise"
        self.value: int | Literal["depthwise"] = "depthwise" if depthwise else whole(given, 1, limits.CHANNELS)

    def plain(self) -> int | str:
        return self.value

    def __str__(self) -> str:
        return str(self.value)


def decode(kind: Callable[[Any], Any], given: Any) -> Any:
    """msgspec's hook for the types above."""
    return kind(given)
