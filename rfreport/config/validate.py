"""A mapping checked against a schema, with errors that give the place and the likely fix."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import msgspec

from rfreport.config.source import Map
from rfreport.config.values import decode
from rfreport.config.words import KEY_ALIASES, TRUTH, VALUE_ALIASES, plain_word
from rfreport.errors import InputError, Position
from rfreport.text import suggestion

S = TypeVar("S", bound=msgspec.Struct)
_WITH_SEPARATORS = re.compile(r"\d{1,3}(,\d{3})+")
_FAULTY_KEY = re.compile(r"at `\$\.(\w+)")


class Key(NamedTuple):
    required: bool
    choices: tuple[str, ...]
    flag: bool
    expected: str


@cache
def keys_of(schema: type[msgspec.Struct]) -> dict[str, Key]:
    return {field.encode_name: _key(field.type, field.required) for field in msgspec.structs.fields(schema)}


def _key(annotation: Any, required: bool) -> Key:
    choices: list[str] = []
    phrases: list[str] = []
    pending = [annotation]
    while pending:
        kind = pending.pop(0)
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Literal:
            choices += arguments
        elif origin is Annotated and arguments[1].title:
            phrases.append(arguments[1].title)
        elif origin is Annotated:
            pending.append(arguments[0])
        elif origin:
            pending += arguments
        elif kind is not type(None):
            phrases.append({bool: "true or false", str: "text"}.get(kind) or getattr(kind, "expected", "a value"))
    phrases += [", ".join(f"`{choice}`" for choice in choices)] if choices else []
    return Key(required, tuple(choices), "true or false" in phrases, " or ".join(phrases))


def as_map(value: Any, where: Position | None, what: str, example: str) -> Map:
    """`value` if it is a mapping; nothing counts as an empty one."""
    if value is None:
        return Map(at=where)
    if not isinstance(value, Map):
        raise InputError(f"{what} must be a mapping, such as `{example}`", where)
    return value


def canonical(
    given: Map,
    known: Mapping[str, Any],
    subject: str = "",
    strict: bool = True,
    aliases: Mapping[str, tuple[str, ...]] = KEY_ALIASES,
) -> Map:
    """The same mapping under the schema's own key names. Other keys are errors, unless not `strict`."""
    if given.keys() <= known.keys():
        return given
    renamed = Map(at=given.at)
    for key, value in given.items():
        word = plain_word(key)
        name = next((name for name in (key, word, *aliases.get(word, ())) if name in known), None)
        if name is None and strict:
            raise InputError(f"{subject}unknown key `{key}`: {_key_advice(key, known)}", given.where(key))
        if name in renamed:
            raise InputError(f"{subject}`{name}` is given twice, once as `{key}`; keep one", given.where(key))
        renamed[name or key], renamed.places[name or key] = value, given.where(key)
    return renamed


def _key_advice(key: str, known: Mapping[str, Any]) -> str:
    if ":" in key or "=" in key:
        return "write a key, a colon, a space and then the value"
    if "sizes" in known and plain_word(key).endswith("shape"):
        return "give the channels and the size apart, as in `{channels: 3, sizes: [480x640]}`"
    if plain_word(key) in ("input_shape", "batch_input_shape"):
        return "give the input at the top of the config, as in `input: {channels: 3, sizes: [480x640]}`"
    if key[:1].isdigit():
        return "put a list in brackets, such as `[3, 3]`, and write numbers without separators"
    return suggestion(key.lower(), known, f"the keys here are {', '.join(known)}")


def checked(given: Map, schema: type[S], subject: str = "") -> S:
    """`subject` opens each message, as in "layer `conv1`: "."""
    keys = keys_of(schema)
    given = canonical(given, keys, subject)
    values = {key: _word(value, keys[key]) for key, value in given.items() if value is not None}
    for key, rule in keys.items():
        if rule.required and key not in values:
            raise InputError(f"{subject}`{key}` is missing; give {rule.expected}", given.where(key))
    try:
        return msgspec.convert(values, schema, strict=False, dec_hook=decode)
    except msgspec.ValidationError as error:
        key = _FAULTY_KEY.findall(str(error))[-1]
        advice = f"give {keys[key].expected}"
        if _WITH_SEPARATORS.fullmatch(str(given[key])):
            advice = f"write a number without separators, as `{given[key].replace(',', '')}`, and a list in brackets"
        elif keys[key].choices and isinstance(given[key], str):
            advice = suggestion(given[key].lower(), keys[key].choices, advice)
        raise InputError(f"{subject}`{key}` cannot be `{shown(given[key])}`: {advice}", given.where(key)) from None


def _word(value: Any, key: Key) -> Any:
    if not isinstance(value, str) or not (key.flag or key.choices):
        return value
    word = plain_word(value)
    if key.flag:
        return TRUTH.get(word, value)
    return next((choice for choice in (word, *VALUE_ALIASES.get(word, ())) if choice in key.choices), value)


def flag(value: Any, where: Position | None, what: str) -> bool:
    truth = TRUTH.get(str(value).strip().lower())
    if truth is None:
        raise InputError(f"{what} cannot be `{shown(value)}`: give true or false", where)
    return truth


def shown(value: Any, longest: int = 60) -> str:
    """A value as the user might have written it, cut short."""
    text = value if isinstance(value, str) else str(_plain(value)).replace("'", "")
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def _plain(value: Any, depth: int = 3) -> Any:
    if isinstance(value, list):
        return [_plain(item, depth - 1) for item in value[:8]] if depth else "..."
    return {key: _plain(value[key], 0) for key in list(value)[:8]} if isinstance(value, dict) else value
