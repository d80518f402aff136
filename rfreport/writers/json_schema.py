"""The JSON Schema of a config, generated from the structs that check one.

Editors complete our own words, which are `properties` and `enum`s; other spellings are accepted by patterns.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, inspect

from rfreport.config import values
from rfreport.config.blocks import Block, BlockUse
from rfreport.config.foreign import foreign_words
from rfreport.config.layers import IMPORTED_ONLY, SCHEMAS
from rfreport.config.top_level import Ignore, InputKeys, TopKeys
from rfreport.config.words import KEY_ALIASES, TRUTH, TYPE_ALIASES, VALUE_ALIASES
from rfreport.expect import entries

Schema = dict[str, Any]
_PARAMETER = r"\$"
_GAP = "[-_ ]?"
_AXES = f"(?:{_GAP}[123][dD])?"
_DIGITS = r"^[-+*/%x×X,.()\[\]\s]*[0-9][-+*/%x×X,.()\[\]\s0-9]*$"  # `3x3`, `(3, 3)`, `64 * 4`
_QUANTITY = r"^[-+(\[\s]*[0-9][-+/%x×X,._()\[\]\s0-9kKmMgGbBtTeEiIsS]*$"
# Between braces, other YAML readers cut `(3, 3)` and `1,000` at the comma, and take the rest for a key.
_REST_OF_A_VALUE = r"^\(*[0-9][0-9.]*(?:[kKMGT](?:i?B)?|%)?\)*$"
_TEXT: Schema = {"type": ["string", "number", "boolean"]}  # to other readers, the name `010` is a number
_WORDS = {values.Padding: ("same", "valid", "causal"), values.PoolSize: ("keep", "none"), values.Groups: ("depthwise",)}
_WORDS |= dict.fromkeys((values.Distance, values.WindowSize, values.Halo), ("all",))
_WORDS[entries.Numbers] = ("input",)
_WORDS[values.Flags] = ("true", "false", "yes", "no")
_CUSTOM = (
    *_WORDS,
    values.Shift,
    values.Extent,
    values.Offset,
    values.Lengths,
    values.Ratio,
    values.Amount,
)
_MAY_BE_ZERO = (values.Offset, values.Amount, values.Padding, values.Distance, values.Halo)


def json_schema() -> str:
    types: dict[str, list[str]] = {}
    for kind, struct in SCHEMAS.items():
        if kind not in IMPORTED_ONLY:
            types.setdefault(struct.__name__, []).append(kind)
    names = _one_or_more(_TEXT)
    structure = {"name": _TEXT, "from": names, "when": {"description": "Leaves the layer out if false", **_TEXT}}
    mapping = {"type": ["object", "null"]}
    sizes = _one_or_more(_ref("Lengths"))
    layers = {"type": "array", "minItems": 1, "items": _ref("Layer")}
    definitions = {
        **{kind.__name__: _custom(kind) for kind in _CUSTOM},
        "Flag": {"anyOf": [{"type": "boolean"}, {"enum": [0, 1]}, _string(_pattern(TRUTH))]},
        "Figure": {"anyOf": [_ref("Numbers"), _ref("Bounds")]},
        "Layer": _layer(types),
        "Type": {"anyOf": [*(_ref(f"{name}Type") for name in types), {"type": "string", "pattern": _PARAMETER}]},
        **{f"{name}Type": _type_words(kinds) for name, kinds in types.items()},
    }
    fields = {name: _fields(SCHEMAS[kinds[0]], structure | {"type": _ref("Type")}) for name, kinds in types.items()}
    fields["Use"] = _fields(BlockUse, structure | {"block": _TEXT, "with": mapping, "first": mapping, "each": mapping})
    actions = {"remove": _ref("Flag"), "insert_after": {"anyOf": [_ref("Layer"), layers]}}
    fields["Override"] = _any_of(fields.values()) | actions
    figures = {name: _ref("Flag" if name in entries.FLAGS else "Figure") for name in entries.FIGURES}
    fields |= {
        "Input": _fields(InputKeys, {"sizes": sizes}),
        "Block": _fields(Block, {"layers": layers, "params": mapping}),
        "Ignore": _fields(Ignore, {"size": _ref("Lengths")}),
        "Bounds": _fields(entries.Bounds),
        "Expect": _fields(entries.Entry, figures | {"size": sizes}),
    }
    described: list[type[Struct]] = [*SCHEMAS.values(), Block, Ignore]
    structs = {struct.__name__: struct for struct in described}
    definitions |= {name: _object(f"#/definitions/{name}", own, structs.get(name)) for name, own in fields.items()}
    for name, kinds in (types | {"Override": list(SCHEMAS)}).items():
        words = {word for kind in kinds for word in foreign_words(kind)}
        definitions[name]["patternProperties"][f"^(?:{'|'.join(sorted(words))})$"] = True
    shapes: dict[str, Schema] = {
        "input": {"anyOf": [_ref("Input"), sizes]},
        "layers": layers,
        "args": mapping,
        "params": mapping,
        "sweep": {
            "anyOf": [
                mapping | {"additionalProperties": {"type": "array", "minItems": 1}},
                {"type": "array", "minItems": 1, "items": {"type": "object"}},
            ]
        },
        "outputs": {"anyOf": [names, mapping]},
        "blocks": mapping | {"additionalProperties": _ref("Block")},
        "override": mapping | {"additionalProperties": _ref("Override")},
        "expect": _one_or_more(_ref("Expect"), may_be_empty=True),
        "ignore": _one_or_more(_ref("Ignore"), may_be_empty=True),
    }
    top = _object("#", _fields(TopKeys, shapes))
    top["patternProperties"]["^x-"] = True
    top["oneOf"] = [_has(key, top["properties"]) for key in ("layers", "model", "extends")]
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "rfreport config"}
    return f'{{\n{_lines(heading | top)},\n"definitions": {{\n{_lines(definitions)}\n}}}}\n'


def _lines(schema: Schema) -> str:
    """One line for each, since projects commit the file, and indented it has thousands."""
    return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in schema.items())


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _one_or_more(item: Schema, may_be_empty: bool = False) -> Schema:
    return {"anyOf": [item, {"type": ["array", *["null"] * may_be_empty], "items": item}]}


def _layer(types: Iterable[str]) -> Schema:
    known = dict.fromkeys(("type", "block"))
    typed = [
        {
            "if": {"patternProperties": {_pattern(["type"]): _ref(f"{name}Type")}, **_has("type", known)},
            "then": _ref(name),
        }
        for name in types
    ]
    of_a_type = {"properties": {"type": _ref("Type")}, "patternProperties": {_pattern(["type"]): _ref("Type")}}
    written_out = {
        "if": _has("block", known),
        "then": _ref("Use"),
        "else": {"allOf": [_has("type", known), of_a_type, *typed]},
    }
    window = {"type": "array", "minItems": 3, "maxItems": 3, "description": "[kernel, stride, pad]"}
    return {"if": {"type": "object"}, "then": written_out, "else": {"anyOf": [window, _ref("Type")]}}


def _fields(struct: type[Struct], shapes: Mapping[str, Schema] = {}) -> dict[str, Schema]:
    """`shapes` has the keys that the struct lacks, or leaves to other code."""
    own = {field.encode_name: _value(field.type) for field in _info(struct).fields}
    return own | {key: own.get(key, {}) | shape for key, shape in shapes.items()}


def _info(struct: type[Struct]) -> inspect.StructType:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return info


def _any_of(tables: Iterable[dict[str, Schema]]) -> dict[str, Schema]:
    options: dict[str, list[Schema]] = {}
    for table in tables:
        for key, schema in table.items():
            if schema not in options.setdefault(key, []):
                options[key].append(schema)
    return {key: {"anyOf": schemas} for key, schemas in options.items() if key not in ("name", "when", "block")}


def _object(path: str, fields: dict[str, Schema], struct: type[Struct] | None = None) -> Schema:
    spellings = {_pattern(_key_words(key, fields)): {"$ref": f"{path}/properties/{key}"} for key in fields}
    schema = {
        "type": "object",
        "properties": fields,
        "patternProperties": spellings | {_REST_OF_A_VALUE: {"type": "null"}},
        "additionalProperties": False,
    }
    if struct:
        required = [_has(field.encode_name, fields) for field in _info(struct).fields if field.required]
        schema |= {"description": (struct.__doc__ or "").strip()} | ({"allOf": required} if required else {})
    return schema


def _key_words(key: str, known: Mapping[str, Any]) -> list[str]:
    aliases = entries.ALIASES if "rf" in known else KEY_ALIASES
    meant = {word: next((it for it in (word, *ours) if it in known), None) for word, ours in aliases.items()}
    return [key, *(word for word, name in meant.items() if name == key != word)]


def _has(key: str, known: Mapping[str, Any]) -> Schema:
    in_some_spelling = {"not": {"propertyNames": {"not": {"pattern": _pattern(_key_words(key, known))}}}}
    by_axis = [{"required": ["kernel_h", "kernel_w"]}] if key == "kernel" else []
    return {"anyOf": [{"required": [key]}, in_some_spelling, *by_axis]}


def _any_case(word: str) -> list[str]:
    """JSON Schema's patterns have no flag for this."""
    return [f"[{char}{char.upper()}]" if char.isalpha() else _GAP if char == "_" else re.escape(char) for char in word]


def _pattern(words: Iterable[str]) -> str:
    return f"^(?:{'|'.join(''.join(_any_case(word)) for word in words)})$"


def _spellings(ours: Iterable[str], aliases: Mapping[str, tuple[str, ...]]) -> list[str]:
    own = list(ours)
    return own + [word for word, meant in aliases.items() if not set(own).isdisjoint(meant)]


def _type_words(kinds: list[str]) -> Schema:
    def spelled(word: str) -> str:
        stem, transposed, rest = word.replace("_", "").partition("transpose")  # as in `Conv2DTranspose`
        return _AXES.join(_GAP.join(_any_case(part)) for part in (stem, "_" * bool(transposed) + transposed + rest))

    words = "|".join(map(spelled, _spellings(kinds, TYPE_ALIASES)))
    return {"type": "string", "anyOf": [{"enum": kinds}, {"pattern": rf"^(?:torch\.)?(?:nn\.)?(?:{words}){_AXES}$"}]}


def _string(*patterns: str) -> Schema:
    return {"type": "string", "pattern": "|".join((*patterns, _PARAMETER))}


def _value(kind: inspect.Type) -> Schema:
    match kind:
        case inspect.Metadata():
            description = (kind.extra_json_schema or {}).get("description")
            return _value(kind.type) | ({"description": description} if description else {})
        case inspect.UnionType():
            options = [_value(option) for option in kind.types]
            return {"anyOf": [part for option in options for part in option.get("anyOf", [option])]}
        case inspect.LiteralType():
            choices = [str(choice) for choice in kind.values]
            switched_off = [{"const": False}] * ("none" in choices)
            return {"anyOf": [{"enum": choices}, _string(_pattern(_spellings(choices, VALUE_ALIASES))), *switched_off]}
        case inspect.IntType() | inspect.FloatType():
            bounds = {"minimum": kind.ge, "exclusiveMinimum": kind.gt, "maximum": kind.le}
            number = {"type": "integer" if isinstance(kind, inspect.IntType) else "number"}
            return {"anyOf": [number | {key: it for key, it in bounds.items() if it is not None}, _string(_DIGITS)]}
        case inspect.CustomType():
            return _ref(kind.cls.__name__)
    plain = {
        inspect.BoolType: _ref("Flag"),
        inspect.StrType: _TEXT,
        inspect.NoneType: {"type": "null"},
        inspect.AnyType: {},
    }
    return plain[type(kind)]


def _custom(kind: Any) -> Schema:
    """One of the value types that take one entry for each axis."""
    number: Schema = {"type": "integer", "minimum": int(kind not in _MAY_BE_ZERO)}
    digits = _DIGITS
    if kind is values.Ratio:
        number = {"type": "number", "exclusiveMinimum": 0}
    elif kind is values.Shift:
        number = {"type": "integer"}
    elif kind is values.Flags:
        number = {"type": "boolean"}
    elif kind is entries.Numbers:
        number, digits = {"type": "number"}, _QUANTITY
    words = _WORDS.get(kind, ())
    entry = [number, _string(digits, *[_pattern(words)] * bool(words)), *[{"enum": words}] * bool(words)]
    pair = [{"type": "array", "minItems": 2, "maxItems": 2, "items": {"anyOf": entry}}] * issubclass(
        kind, values.Amount | values.Halo
    )
    on_axis = {"anyOf": entry + pair + [{"type": "null"}] * (kind is values.PoolSize)}
    by_axis = [{"type": "array", "minItems": 1, "maxItems": 3, "items": on_axis}] * issubclass(kind, values.PerAxis)
    return {"anyOf": entry + by_axis}
