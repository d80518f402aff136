"""An ONNX file without its weights. Parsing would copy them, so they are stepped over in protobuf's wire format."""

import mmap
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from rfreport import limits
from rfreport.errors import InputError
from rfreport.files import check_readable

LARGEST_KEPT = 2**16  # bytes of a tensor; shapes, pads and scales are far smaller
_MOST_FIELDS = 2**20
# For each message that can hold a tensor: its field numbers that lead there. None marks a tensor's values.
_FIELDS: dict[str, dict[int, str | None]] = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": dict.fromkeys((4, 5, 6, 7, 9, 10, 11)),
}
_LIES_AT = "bytes in the file: "
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def load(path: Path) -> onnx.ModelProto:
    check_readable(path, limits.ONNX_BYTES)
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            model = onnx.ModelProto.FromString(_Stripper(data).message("model", 0, len(data)))
    except (DecodeError, IndexError, KeyError, RecursionError):
        raise InputError("this is not an ONNX model, or it is cut short; export or copy it again", path) from None
    if not model.graph.node:
        raise InputError("this file holds no ONNX graph; export it again", path)
    return model


def left_out(tensor: onnx.TensorProto, path: Path) -> onnx.TensorProto:
    """A copy of a tensor, with the values that `load` stepped over."""
    if not tensor.doc_string.startswith(_LIES_AT):
        return onnx.TensorProto.FromString(tensor.SerializeToString())
    start, end = map(int, tensor.doc_string.removeprefix(_LIES_AT).split())
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return onnx.TensorProto.FromString(data[start:end])


class _Stripper:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._fields = 0

    def message(self, kind: str, start: int, end: int) -> bytes:
        if end - start <= LARGEST_KEPT:
            return self._data[start:end]
        pieces, copied, place = [], start, start
        while place < end:
            first = place
            key, body = self._varint(place)
            if key & 7 == _DELIMITED:
                length, content = self._varint(body)
                place = content + length
            else:
                length, place = 0, self._varint(body)[1] if key & 7 == _VARINT else body + _FIXED_BYTES[key & 7]
            self._fields += 1
            if place > end or key < 8 or self._fields > _MOST_FIELDS:
                raise DecodeError
            if length > LARGEST_KEPT and key >> 3 in _FIELDS[kind]:
                pieces.append(self._data[copied:first])
                copied = place
                if inner := _FIELDS[kind][key >> 3]:
                    kept = self.message(inner, content, place)
                    pieces += self._data[first:body], _encoded(len(kept)), kept
        pieces.append(self._data[copied:end])
        if kind == "tensor":  # a later field replaces an earlier one
            pieces.append(onnx.TensorProto(doc_string=f"{_LIES_AT}{start} {end}").SerializeToString())
        return b"".join(pieces)

    def _varint(self, place: int) -> tuple[int, int]:
        if (value := self._data[place]) < 128:
            return value, place + 1
        value = 0
        for shift in range(0, 70, 7):
            byte = self._data[place]
            place += 1
            value |= (byte & 127) << shift
            if byte < 128:
                return value, place
        raise DecodeError


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encoded(value >> 7)
