"""The keyword arguments of a Python model. They go to code that has no schema, so they take YAML's usual types."""

import ast
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import yaml

from rfreport import limits
from rfreport.config.arithmetic import Params, is_arithmetic, mentioned, substitute
from rfreport.config.source import QuotedText
from rfreport.config.words import plain_word
from rfreport.errors import InputError, Position
from rfreport.files import read_bytes

_TAG = "tag:yaml.org,2002:"
_FRACTION = re.compile(r"-?\d{1,20}/[1-9]\d{0,19}")  # as arithmetic gives it


class _TypedLoader(yaml.CSafeLoader):
    """It also reads `1e-5`, `None` and `(3, 3)` as Python does, where PyYAML would pass them on as text."""


class _TypedDumper(yaml.SafeDumper):
    """It quotes the text that `_TypedLoader` would take for something else."""


for _side in (_TypedLoader, _TypedDumper):
    _side.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789")
    _side.add_implicit_resolver(f"{_TAG}null", re.compile("None$"), "N")
    _side.add_implicit_resolver("!tuple", re.compile(r"\([-+\d.,() ]*\)$"), "(")
_TypedLoader.add_constructor("!tuple", lambda _, node: ast.literal_eval(node.value))
_UNREADABLE = (yaml.YAMLError, ValueError, SyntaxError, TypeError, RecursionError)


def written_arguments(config: Path, where: Position | None) -> Any:
    """The value of `args` in a config that has passed `source.load`, and so is within the limits."""
    loader = _TypedLoader(read_bytes(config, limits.CONFIG_BYTES))
    try:
        root = loader.get_single_node()
        assert isinstance(root, yaml.MappingNode)
        loader.flatten_mapping(root)
        nodes = [value for key, value in root.value if plain_word(key.value) == "args"]
        return loader.construct_object(nodes[-1], deep=True)
    except _UNREADABLE as error:
        said = getattr(error, "problem", error)
        raise InputError(f"`args` cannot be read ({said}); quote what is meant as text", where) from None


def dumped(key: str, value: Any) -> str:
    """A config's lines for one key, which are read back as that value; a tuple as a list."""
    return yaml.dump({key: value}, Dumper=_TypedDumper, sort_keys=False, allow_unicode=True, width=2**16)


def checked_arguments(given: Any, where: Position | None) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError("`args` must be a mapping, such as `{width: 32}`", where)
    for key in given:
        if not (isinstance(key, str) and key.isidentifier()):
            remedy = "write `name: value`, with a list in square brackets"
            raise InputError(f"`args`: `{key}` cannot be an argument's name; {remedy}", where)
    if any(map(_is_cut_tuple, given.values())):
        raise InputError("`args`: YAML cuts `(3, 3)` at the comma here; write `[3, 3]`", where)
    return dict(given)


def with_params(value: Any, params: Params, where: Position | None) -> Any:
    """An argument with the config's parameters filled in. Within other text, they are pasted."""
    if isinstance(value, dict):
        return {key: with_params(item, params, where) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(with_params(item, params, where) for item in value)
    if not (isinstance(value, str) and mentioned(value)):
        return value
    if is_arithmetic(value):
        return _typed(substitute(value, params, where))
    return substitute(value, params, where, as_name=True)


def _typed(value: Any) -> Any:
    """A parameter's value, as it would be read under `args`."""
    if isinstance(value, dict):
        return {_typed(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_typed(item) for item in value]
    if value is None or isinstance(value, QuotedText):
        return value if value is None else str(value)
    if _FRACTION.fullmatch(value):
        return float(Fraction(value))
    try:
        typed = yaml.load(value, _TypedLoader)
    except _UNREADABLE:
        return value
    return value if isinstance(typed, str | list | dict) else typed


def _is_cut_tuple(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_is_cut_tuple, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and re.fullmatch(r"\(+[-+\d.]+", value) is not None


def typed_arguments(pairs: Iterable[str]) -> dict[str, Any]:
    """From a command line's `NAME=VALUE`, each value as it would be read in a config."""
    arguments = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and name.strip().isidentifier()):
            raise InputError(f"`--arg {pair}` is not NAME=VALUE; write it as in `--arg width=32`")
        try:
            arguments[name.strip()] = yaml.load(text, _TypedLoader)
        except _UNREADABLE:
            raise InputError(f"`--arg {pair}` is not valid YAML; check the brackets, or quote the text") from None
    return checked_arguments(arguments, None)
