"""Numbers as a spreadsheet saves them: with separators, either decimal mark, or rounded to a power of ten."""

import re
from collections.abc import Iterable
from decimal import Decimal

from rfreport.config.validate import shown
from rfreport.diff.moves import Rounded
from rfreport.errors import InputError

_SPACING = re.compile(r"[\s'’]")
_NUMBER = re.compile(
    r"(?=[-+]?[.,]?\d)([-+]?(?:\d{0,40}|[1-9]\d{0,2}([.,])\d{3}(?:\2\d{3}){0,12}))([.,]\d{0,40})?(e[-+]?\d\d?)?"
)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a thousand, or one and a bit


def _digits(text: str) -> str:
    return _SPACING.sub("", text).replace("−", "-").lower()


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_digits(text)))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """Those that some number shows beyond doubt."""
    matches = (_NUMBER.fullmatch(digits) for digits in map(_digits, texts) if not _EITHER_WAY.fullmatch(digits))
    return {match[3][0] for match in matches if match and match[3]}


def read_number(text: str, marks: set[str], whole: bool) -> int | float:
    """`marks` are the decimal marks that the file's other numbers show."""
    digits = _digits(text)
    if not (match := _NUMBER.fullmatch(digits)):
        raise InputError(f"`{shown(text)}` is not a number; leave the cell empty if it is unknown")
    units, fraction, exponent = match[1], match[3] or ".", match[4] or ""
    if doubt := _EITHER_WAY.fullmatch(digits):
        if len(marks) != 1 and (not whole or digits.endswith("000")):
            raise InputError(f"`{text}` could be read in two ways; save the numbers without thousands separators")
        if marks != {doubt[1]}:
            units, fraction = digits, "."
    value = Decimal(f"{re.sub('[.,]', '', units)}.{fraction[1:]}{exponent}")
    last_digit = int(value.as_tuple().exponent)
    if last_digit > 0:
        rounded = Rounded(value)
        rounded.margin = 10**last_digit / 2
        return rounded
    if value == int(value):
        return int(value)
    if whole:
        raise InputError(f"`{text}` is not a whole number; build the table again")
    return float(value)
