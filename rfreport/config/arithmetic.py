"""Parameters in values: `$width`, `$width * 4`, `$stride == 1`. Nothing is ever run."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from rfreport.config.validate import shown
from rfreport.config.words import TRUTH
from rfreport.errors import InputError, Position
from rfreport.text import suggestion

Params = Mapping[str, Any]
_PARAMETER = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_NUMBER = re.compile(r"[+-]?\d{1,18}(\.\d{0,18}|/[1-9]\d{0,18})?", re.ASCII)
_NOT_WORDS = re.compile(r"(?:[-+*/%<>=!(),.\d\s]|and|or|not|min|max)*")
_LONGEST = 200
_LARGEST = 2**64


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator > 1 or abs(exponent) > 64:
        raise ValueError("an exponent must be a whole number up to 64")
    return base ** int(exponent)


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.And: lambda *terms: all(terms),
    ast.Or: lambda *terms: any(terms),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = {"min": min, "max": max}


def mentioned(value: Any) -> list[str]:
    """The names of the parameters in a value, or anywhere in a list or a mapping."""
    if isinstance(value, list | tuple | dict):
        return [name for item in (value.values() if isinstance(value, dict) else value) for name in mentioned(item)]
    if not isinstance(value, str) or "$" not in value:
        return []
    return [match[1] or match[2] for match in _PARAMETER.finditer(value)]


def is_arithmetic(text: str) -> bool:
    """Whether it is like `$width * 2`, and not like `resnet${depth}`."""
    return _NOT_WORDS.fullmatch(_PARAMETER.sub("0", text)) is not None


def substitute(value: Any, params: Params, where: Position | None, as_name: bool = False) -> Any:
    """A value with its parameters filled in. In a name they are pasted; elsewhere they are computed with."""
    if isinstance(value, list):
        return [substitute(item, params, where, as_name) for item in value]
    if not isinstance(value, str) or "$" not in value:
        return value
    for match in _PARAMETER.finditer(value):
        if (name := match[1] or match[2]) not in params:
            advice = suggestion(name, params, "declare it in the `params` of the config, or of this layer's block")
            raise InputError(f"unknown parameter `${name}`: {advice}", where)
    if whole_value := _PARAMETER.fullmatch(value.strip()):
        return params[whole_value[1] or whole_value[2]]
    if as_name:
        return _PARAMETER.sub(lambda match: shown(params[match[1] or match[2]], _LONGEST * 10), value[: _LONGEST * 10])
    return calculate(value, params, where)


def calculate(expression: str, params: Params, where: Position | None) -> Any:
    """The result as text, like any other value of a config; a list for `($a, $b)`."""
    operands = tuple([(name, str(params[name])) for name in mentioned(expression) if name in params])
    try:
        result = _calculated(expression, operands)
    except ZeroDivisionError:
        reason = "it divides by zero"
    except (SyntaxError, TypeError):
        reason = "use numbers, parameters, + - * / // % **, comparisons, and, or, not, min and max"
    except ValueError as error:
        reason = str(error)
    else:
        return list(result) if isinstance(result, tuple) else result
    raise InputError(f"cannot compute `{expression[:_LONGEST]}`: {reason}", where)


@lru_cache(maxsize=1024)
def _calculated(expression: str, operands: tuple[tuple[str, str], ...]) -> str | tuple[str, ...]:
    tree, params = _parse(expression), dict(operands)
    if isinstance(tree, ast.Tuple):
        return tuple(str(_value(item, params)) for item in tree.elts)
    return str(_value(tree, params))


@lru_cache(maxsize=1024)
def _parse(expression: str) -> ast.expr:
    if len(expression) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    return ast.parse(_PARAMETER.sub(r"_\1\2", expression).strip(), mode="eval").body


def _value(node: ast.expr, params: Params) -> Fraction | str:
    result: Any
    match node:
        case ast.Constant(value=bool(truth)):
            result = truth
        case ast.Constant(value=int() | float() | str() as constant):
            return _operand(constant)
        case ast.Name(id=name):
            return _operand(params[name[1:]] if name[0] == "_" and name[1:] in params else name)
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as sign], comparators=[right]):
            result = _OPERATORS[type(sign)](_value(left, params), _value(right, params))
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
            result = _apply(_OPERATORS.get(type(op)), [left, right], params)
        case ast.UnaryOp(op=unary, operand=operand):
            result = _apply(_OPERATORS.get(type(unary)), [operand], params)
        case ast.BoolOp(op=logical, values=terms):
            result = _apply(_OPERATORS[type(logical)], terms, params)
        case ast.Call(func=ast.Name(id=name), args=terms, keywords=[]):
            result = _apply(_FUNCTIONS.get(name), terms, params)
        case _:
            raise SyntaxError
    exact = Fraction(result)
    if max(abs(exact.numerator), exact.denominator) > _LARGEST:
        raise ValueError("the result is too large")
    return exact


def _apply(function: Callable[..., Any] | None, terms: list[ast.expr], params: Params) -> Any:
    if function is None:
        raise SyntaxError
    operands = [_value(term, params) for term in terms]
    if words := [operand for operand in operands if isinstance(operand, str)]:
        raise ValueError(f"`{words[0][:40]}` is not a number; a parameter starts with `$`")
    return function(*operands)


def _operand(value: Any) -> Fraction | str:
    return _number_or_word(str(value).strip())


@lru_cache(maxsize=1024)
def _number_or_word(text: str) -> Fraction | str:
    if _NUMBER.fullmatch(text):
        return Fraction(text)
    return Fraction(TRUTH[text.lower()]) if text.lower() in TRUTH else text
