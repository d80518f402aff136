"""Markdown in which users' text stays text."""

import re
from collections.abc import Sequence

from rfreport.text import printable

_LONGEST_TEXT = 600
_PLAIN_WORD = re.compile(r"(?!.*www\.)\(?[+-]?(?:[^\W_]+(?:[-_.,'/][^\W_]+)*%?|[→…?])?\)?[,.:;]?", re.IGNORECASE)
_MARKED_OR_WORD = re.compile(r"(?P<marked>\(?`[^`]+`\)?[,.:;?]?(?= |$))|[^ ]+")


def pipe_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, ["---"] * len(headings), *rows))
    return "\n".join(f"| {line} |" for line in lines)


def _cut(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… (cut short)")


def code_span(text: str) -> str:
    """A code span, in which neither markup nor a link nor a mention acts."""
    text = _cut(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " * ("`" in text)
    return f"{fence}{gap}{text}{gap}{fence}"


def prose(text: str) -> str:
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else code_span(word) for word in _cut(text).split(" "))


def message(text: str) -> str:
    """Prose in which backticks already mark names."""
    pieces = _MARKED_OR_WORD.finditer(_cut(text))
    return " ".join(piece["marked"] or prose(piece[0]) for piece in pieces)
