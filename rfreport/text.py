"""Small helpers for words and figures that people read."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import SupportsFloat
from unicodedata import east_asian_width

# Terminal controls, line breaks, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
SAMPLE_NOUNS = {1: "sample", 2: "pixel", 3: "voxel"}
_NEEDS_QUOTES = re.compile(r"""[\s"'\\]""")
# A spreadsheet would run these as formulas. Leading apostrophes count too, so that the guard can be undone.
_FORMULA = re.compile(r"'*\s*[-=+@]")


def printable(text: str) -> str:
    """Spell out the characters that would act on a terminal or break a line."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """A title or a reason, however it was wrapped in its file."""
    return printable(" ".join(text.split()))


def quoted(word: str) -> str:
    """A word for a space-separated list, which `shlex.split` reads back."""
    if _NEEDS_QUOTES.search(word):
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return word


def guarded(text: str) -> str:
    """A text cell that no spreadsheet takes for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def width(text: str) -> int:
    """In fixed-pitch cells."""
    return len(text) if text.isascii() else sum(1 + (east_asian_width(char) in "WF") for char in text)


def number(value: SupportsFloat) -> str:
    """A figure in plain decimals: no `.0`, no exponent, at most 12 significant digits in a fraction."""
    if isinstance(value, int):
        return str(value)
    real = float(value)
    return str(int(real)) if real.is_integer() else format(Decimal(f"{real:.12g}"), "f")


def readable(value: SupportsFloat) -> str:
    """A figure for people: as `number`, but a whole one of five digits or more has separators, as in `36,928`."""
    text = number(value)
    return f"{int(text):,}" if "." not in text and abs(int(text)) > 9999 else text


def in_bytes(count: float) -> str:
    """Three digits, in powers of 1,000: `172 MB`."""
    for power, unit in enumerate(("B", "kB", "MB", "GB", "TB", "PB")):
        if count < 999.5 * 1000**power:
            return f"{count / 1000**power:#.3g}".removesuffix(".") + f" {unit}" if power else f"{count:.0f} B"
    return f"{count:.2e} B"


def by_axis(values: Iterable[SupportsFloat | None]) -> str:
    """`480x640`."""
    return "x".join("?" if value is None else number(value) for value in values)


def once_or_by_axis(texts: Iterable[str], separator: str = "x") -> str:
    """One text where the axes agree, else all of them."""
    each = list(texts)
    return each[0] if len(set(each)) == 1 else separator.join(each)


def compact(values: Iterable[SupportsFloat | None]) -> str:
    """One figure where the axes agree, else `480x640`."""
    return once_or_by_axis(by_axis([value]) for value in values)


def counted(counts: Iterable[SupportsFloat | None], noun: str) -> str:
    """`1 voxel`, `3 voxels`, or `3x0 voxels` where the axes differ."""
    figures = compact(counts)
    return f"{figures} {noun}{'' if figures == '1' else 's'}"


def pixels(distances: Iterable[SupportsFloat | None]) -> str:
    figures = list(distances)
    return counted(figures, SAMPLE_NOUNS[len(figures)])


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    """`a, b and c`."""
    return f" {conjunction} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def some(words: Sequence[str], most: int) -> str:
    """`a, b and 7 more`, where there are over `most`."""
    return joined(words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1:,} more"])


def naturally(name: str) -> tuple[list[str | int], str]:
    """A key for sorting names, by which `v2` comes before `v10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def suggestion(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown word: the likely fix, else `otherwise`, else the choices."""
    from difflib import get_close_matches

    known = list(choices)
    if close := get_close_matches(word[:200], known, n=1):
        return f"did you mean `{close[0]}`?"
    return otherwise or f"use one of {', '.join(known[:40])}{', ...' * (len(known) > 40)}"
