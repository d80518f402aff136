"""A prototxt file to a message and its layers in order."""

import io
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format

from rfreport import limits
from rfreport.errors import InputError, Position
from rfreport.files import read_bytes
from rfreport.readers.caffe.schema import ENUMERATIONS, HARMLESS, net_class
from rfreport.readers.model import too_many_layers

_TOKEN = re.compile(
    r"""\#.*+ | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?
    | (?P<key>\w++) (?: (?P<colon>\s*+:\s*+) (?P<word>[\w.+-]++)? )? | (?P<open>[{<]) | (?P<close>[}>])""",
    re.VERBOSE,
)
_AFTER_VALUE = re.compile(r"\s*+[,\]]")
_LAYER_KEYS = ("layer", "layers")
_OTHER_FILES = {
    "a Caffe solver, not a network; give the file that its `net` names, or the `net_param` on its own": (
        "net", "train_net", "test_net", "net_param", "base_lr", "max_iter",
    ),
    "a TensorFlow graph, not a Caffe network; convert it to ONNX": ("node",),
}  # fmt: skip


class CaffeLayer(NamedTuple):
    message: Any
    where: Position
    old: bool  # written as `layers`
    written: dict[str, list[str]]  # the fields of each block, and its own under ""; also those that the schema lacks

    @property
    def type(self) -> str:
        """`InnerProduct` and `INNER_PRODUCT` as `innerproduct`."""
        return str(self.message.type).lower().replace("_", "")

    def foreign_field(self) -> str | None:
        """The first field that is neither in the schema nor known to be harmless, as a reason."""
        own = self.message.DESCRIPTOR.fields_by_name
        for key in self.written.get("", ()):
            if key not in own and key not in HARMLESS[""] and key not in HARMLESS:
                return f"`{key}` is not a field of Caffe's layers"
        for block, keys in self.written.items():
            if block and block not in HARMLESS[""]:
                declared = own[block].message_type if block in own else None
                known = HARMLESS.get(block, frozenset()).union(declared.fields_by_name if declared else ())
                if foreign := [key for key in keys if key not in known]:
                    return f"`{foreign[0]}` is not a field of Caffe's `{block}`"
        return None


class _Outline:
    """What protobuf's parser does not tell: where each layer starts, and which fields it skips."""

    def __init__(self, text: str, file: str) -> None:
        self.layers: list[CaffeLayer] = []
        self.top_keys: set[str] = set()
        self._text, self._file = text, file
        self._path: list[str] = []
        self._key, self._line, self._counted = "", 1, 0
        self.text = _TOKEN.sub(self._visit, text)  # with the values of enumerations in quotes

    def _position(self, match: re.Match[str]) -> Position:
        self._line += self._text.count("\n", self._counted, match.start())
        self._counted = match.start()
        return Position(self._file, self._line)

    def _visit(self, match: re.Match[str]) -> str:
        path, key, word = self._path, match["key"], match["word"]
        if match["open"]:
            self._open(match)
        elif match["close"]:
            del path[-1:]
        elif key:
            self._key = key
            if not path:
                self.top_keys.add(key)
            elif (
                len(path) <= 2 and path[0] in _LAYER_KEYS and not key[0].isdigit() and not self._is_listed_value(match)
            ):
                self.layers[-1].written.setdefault("".join(path[1:]), []).append(key)
            if word and key in ENUMERATIONS:
                numbered = {str(number): value for number, value in enumerate(ENUMERATIONS[key])}
                return f'{key}{match["colon"]}"{numbered.get(word, word)}"'
        return match[0]

    def _is_listed_value(self, match: re.Match[str]) -> bool:
        """Such as the `true` of `propagate_down: [true, false]`."""
        return not match["colon"] and bool(_AFTER_VALUE.match(self._text, match.end()))

    def _open(self, match: re.Match[str]) -> None:
        self._path.append(self._key)
        if len(self._path) > limits.NESTING:
            raise InputError(f"nested more than {limits.NESTING} deep; check the braces", self._position(match))
        if self._path == ["layers", "layer"]:
            remedy = "convert it with Caffe's `upgrade_net_proto_text`, or close the brace of the layer before"
            raise InputError(f"a `layer` inside `layers` is Caffe's oldest format; {remedy}", self._position(match))
        if self._key in _LAYER_KEYS and self._path[0] in _LAYER_KEYS and len(self._path) > 1:
            raise InputError("this layer starts inside the one before; add the missing `}`", self._position(match))
        if len(self._path) == 1 and self._key in _LAYER_KEYS:
            self.layers.append(CaffeLayer(None, self._position(match), self._key == "layers", {}))
            if len(self.layers) > limits.LAYERS:
                raise too_many_layers(self.layers[-1].where)


def read(path: Path) -> tuple[Any, list[CaffeLayer]]:
    content = read_bytes(path, limits.TEXT_MODEL_BYTES)
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors="replace").read()
    if "\0" in text:
        raise InputError("this is a binary file; give the network's prototxt, which is text", path)
    outline, net = _Outline(text, str(path)), net_class()()
    if not outline.layers:
        kinds = (kind for kind, keys in _OTHER_FILES.items() if outline.top_keys.intersection(keys))
        raise InputError(
            f"this is {next(kinds, 'no Caffe network: it has no `layer { ... }`')}", Position(str(path), 1)
        )
    try:
        text_format.Parse(outline.text, net, allow_unknown_field=True)
    except text_format.ParseError as error:
        cause = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error), flags=re.DOTALL).rstrip(".")[:200]
        where = Position(str(path), error.GetLine() or 0)
        raise InputError(f"not a valid prototxt: {cause}; check this line, and that the file is whole", where) from None
    messages = {False: iter(net.layer), True: iter(net.layers)}
    if len(net.layer) + len(net.layers) != len(outline.layers):
        raise InputError("cannot tell the layers apart; write each as `layer { ... }`", path)
    return net, [layer._replace(message=next(messages[layer.old])) for layer in outline.layers]
