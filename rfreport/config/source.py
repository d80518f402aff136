"""YAML as plain collections that remember where their parts stand.

Scalars stay text, so that names such as `no`, `1_1` and `010` survive; the schema converts them.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from rfreport import limits
from rfreport.errors import InputError, Position
from rfreport.files import read_bytes

_STANDARD_TAG = "tag:yaml.org,2002:"
TEXT_PER_VALUE = 64
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_GROUPED = re.compile(r"[-+]?\d{1,3}(,\d{3}){1,6}(\.\d+)?\s*[kKMGT%]?")  # between braces, YAML cuts this at each comma
DIGIT_GROUP = re.compile(r"0\d\d([x×X]\d+)*")  # no number starts with 0, so this follows a thousands separator
THOUSANDS = re.compile(r"(\d+[x×X])*[1-9]\d?,\d{3}([x×X]\d+)*")
_LIKELY_CAUSES = {
    b"\t": "indent with spaces, not tabs",
    "\N{NO-BREAK SPACE}".encode(): "replace the non-breaking spaces here with plain ones",
    b"```": "remove the Markdown fence",
    b"<<<<<<<": "resolve the merge conflict",
    b"\n---": "one file holds one network, so remove this `---`",
}
_ANY_CAUSE = "check the indentation, brackets and commas, and quote text that holds `: ` or `[`"


class Map(dict[str, Any]):
    """A mapping, with the position of itself and of each key."""

    __slots__ = ("at", "places")

    def __init__(
        self,
        items: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        at: Position | None = None,
        places: dict[str, Position | None] | None = None,
    ) -> None:
        super().__init__(items)
        self.at = at
        self.places = {} if places is None else places

    def where(self, key: str) -> Position | None:
        return self.places.get(key) or self.at

    def without(self, *keys: str) -> "Map":
        return Map({key: value for key, value in self.items() if key not in keys}, self.at, self.places)

    def updated(self, other: "Map") -> "Map":
        return Map({**self, **other}, self.at, self.places | {key: other.where(key) for key in other})


class QuotedText(str):
    """A parameter's value that stood in quotes, and so stays text where it becomes one of a model's `args`."""

    __slots__ = ()


class Seq(list[Any]):
    """A list, with the position of each item."""

    __slots__ = ("places",)

    def __init__(self) -> None:
        super().__init__()
        self.places: list[Position | None] = []


def entries(value: Any, where: Position | None) -> list[tuple[Any, Position | None]]:
    """The items of a list with their positions; a lone value counts as a list of one."""
    if isinstance(value, Seq):
        return list(zip(value, value.places))
    return [] if value is None else [(item, where) for item in (value if isinstance(value, list) else [value])]


def from_python(value: Any, depth: int = 0, quoted: bool = False) -> Any:
    """A config given as Python objects, in the form that `load` gives. `quoted` marks its strings as `QuotedText`."""
    if depth > limits.NESTING:
        raise InputError(f"the config is nested more than {limits.NESTING} deep; does it contain itself?")
    if isinstance(value, Mapping):
        return Map({str(key): from_python(item, depth + 1, quoted) for key, item in value.items()})
    if isinstance(value, list | tuple):
        items = [from_python(item, depth + 1, quoted) for item in value]
        return tuple(items) if isinstance(value, tuple) and all(isinstance(item, str) for item in items) else items
    if quoted and isinstance(value, str):
        return QuotedText(value)
    return None if value is None else str(value)


def load(path: Path) -> Any:
    content = read_bytes(path, limits.CONFIG_BYTES)
    if content.count(b",") > limits.YAML_VALUES:  # known without the seconds that parsing them would take
        raise _too_many_values(Position(str(path), 1))
    loader = yaml.CBaseLoader(content)
    try:
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, str(path), content.splitlines()) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"byte {error.position} is not text ({error.reason}); save the file as UTF-8", path) from None
    return root and _Converter(str(path)).convert(root, 0)


def _syntax_error(error: yaml.MarkedYAMLError, file: str, lines: list[bytes]) -> InputError:
    mark, begun = error.problem_mark or error.context_mark, error.context_mark
    where = Position(file, mark.line + 1, mark.column + 1) if mark else Position(file)
    context = f" {error.context} that starts on line {begun.line + 1}" if error.context and begun else ""
    if "nesting" in str(error.problem):
        return _too_deep(where)
    near = b"\n".join(lines[max(mark.line - 1, 0) : mark.line + 1]) if mark else b""
    remedy = next((remedy for sign, remedy in _LIKELY_CAUSES.items() if sign in near), _ANY_CAUSE)
    return InputError(f"not valid YAML: {error.problem}{context}; {remedy}", where)


def _too_many_values(where: Position) -> InputError:
    return InputError(f"holds over {limits.YAML_VALUES:,} values, aliases expanded; use `blocks` for repeats", where)


def split_number(text: str, where: Position | None) -> InputError:
    remedy = f"write `{text.replace(',', '')}` for one, or `{text.replace(',', ', ')}` for two"
    return InputError(f"between brackets, `{text}` could be one value or two; {remedy}", where)


def _too_deep(where: Position) -> InputError:
    return InputError(f"nested more than {limits.NESTING} deep; flatten it, or remove an alias to itself", where)


class _Converter:
    def __init__(self, file: str) -> None:
        self.file = file
        self.values = 0
        self.in_params = False
        self.seen: dict[int, tuple[Any, int]] = {}  # by node: its value, and how many values that holds

    def position(self, node: yaml.Node) -> Position:
        return Position(self.file, node.start_mark.line + 1, node.start_mark.column + 1)

    def convert(self, node: yaml.Node, depth: int, names: bool = False) -> Any:
        """Among `names`, even `null` is a name."""
        self.values += 1
        if not node.tag.startswith(_STANDARD_TAG) or "python" in node.tag:
            raise InputError(
                f"the tag `{node.tag}` is not supported; remove it, or quote the text", self.position(node)
            )
        if isinstance(node, yaml.ScalarNode):
            self.values += len(node.value) // TEXT_PER_VALUE
            if node.style and self.in_params:
                return QuotedText(node.value)
            return None if node.value in _NULLS and not node.style and not (names and node.value) else node.value
        if depth > limits.NESTING:
            raise _too_deep(self.position(node))
        if id(node) in self.seen:
            self.values += self.seen[id(node)][1]
        else:
            before = self.values
            value = (
                self.mapping(node, depth) if isinstance(node, yaml.MappingNode) else self.sequence(node, depth, names)
            )
            self.seen[id(node)] = value, self.values - before
        if self.values > limits.YAML_VALUES:
            raise _too_many_values(self.position(node))
        return self.seen[id(node)][0]

    def sequence(self, node: yaml.Node, depth: int, names: bool) -> Seq:
        items = Seq()
        if node.flow_style and not names:  # type: ignore[attr-defined]
            self.refuse_thousands(node.value)
        for child in node.value:
            value = self.convert(child, depth + 1, names)
            if items and _continues(items[-1], node, child):
                items[-1] += f", {value}"
            else:
                items.append(value)
                items.places.append(self.position(child))
        return items

    def refuse_thousands(self, children: list[yaml.Node]) -> None:
        """Between brackets, YAML cuts `4,096` in two. `[224,256]` is two numbers, but `[512, 1,280]` is not three."""
        gaps = [after.start_mark.index - before.end_mark.index for before, after in pairwise(children)]
        spaced = any(gap > 1 for gap in gaps)
        for (before, after), gap in zip(pairwise(children), gaps):
            if gap > 1 or not (isinstance(before.value, str) and isinstance(after.value, str)):
                continue
            text = f"{before.value},{after.value}"
            certain = before.value[-1:].isdigit() and DIGIT_GROUP.fullmatch(after.value)
            if certain or (spaced and THOUSANDS.fullmatch(text)):
                raise split_number(text, self.position(before))

    def mapping(self, node: yaml.Node, depth: int) -> Map:
        own, merged, key = Map(at=self.position(node)), [], ""
        for key_node, value_node in node.value:
            where = self.position(key_node)
            if depth == 0:
                self.in_params = key_node.value in ("params", "sweep")
            value = self.convert(value_node, depth + 1, names=key_node.value in ("name", "from"))
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError("a key must be a word; check the brackets, or quote it", where)
            if value is None and _continues(own.get(key), node, key_node):
                own[key] += f", {key_node.value}"
                continue
            if value is None and isinstance(own.get(key), str) and _GROUPED.fullmatch(f"{own[key]},{key_node.value}"):
                own[key] += f",{key_node.value}"
                continue
            key = key_node.value
            if key == "<<":
                merged += entries(value, where)
            elif key in own:
                first = own.places[key] or where
                raise InputError(f"duplicate key `{key}`, first given on line {first.line}; keep one of them", where)
            else:
                own[key], own.places[key] = value, where
        for defaults, place in merged:
            if not isinstance(defaults, Map):
                raise InputError("`<<` merges mappings; give it an alias of one", place)
            own = Map(defaults, own.at, defaults.places).updated(own)
        return own


def _continues(previous: Any, parent: yaml.Node, node: yaml.Node) -> bool:
    """Between braces or brackets, YAML cuts `(3, 3)` at the comma: is this the rest of such a value?"""
    unclosed = isinstance(previous, str) and "(" in previous[-200:] and previous.count("(") > previous.count(")")
    plain = isinstance(node, yaml.ScalarNode) and not node.style
    return unclosed and plain and isinstance(parent, yaml.CollectionNode) and bool(parent.flow_style)
