"""Spectra, recurrent layers and running sums."""

from typing import Literal

from rfreport.network.sequences import Direction
from rfreport.readers.builder import grid, layouts, resizing
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import slicing
from rfreport.readers.builder.signals import recurrence, spectra
from rfreport.readers.builder.signals.recurrence import Cell
from rfreport.readers.builder.signals.spectra import Framing
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.values import Const

_CELLS: dict[str, Literal["lstm", "gru", "rnn"]] = {"LSTM": "lstm", "GRU": "gru", "RNN": "rnn"}
_DIRECTIONS: dict[str, Direction] = {"forward": "forward", "reverse": "backward", "bidirectional": "both"}


def _stft(builder: Builder, call: Call) -> Tensor:
    x, given = call.x, call.const(2)
    length = call.numbers("frame_length", 3)[0] if call.const(3) else call.weight(2).count
    bins = length // 2 + 1 if call.get("onesided", 1) else length
    window = None
    if given and given.dims:  # one that an op such as `HannWindow` makes is as long as a frame
        window = Constant(given.shape, load=lambda: given.data)
    if x.rank == 3:
        x = spectra.as_complex(builder, x)
    y = spectra.spectrogram(builder, x, 1, Framing(length, call.numbers("frame_step", 1)[0]), bins, window)
    return spectra.as_real(builder, y)


def _dft(builder: Builder, call: Call) -> Tensor:
    x = call.x
    place = x.place(call.numbers("axis", 2)[0] if call.const(2) else call.get("axis", 1 if call.opset < 20 else -2))
    given, onesided = call.numbers("dft_length", 1), call.get("onesided")
    makes_real = onesided and call.get("inverse")
    if makes_real:
        length = given[0] if given else 2 * (x.shape[place] - 1)
    else:
        length = given[0] if given else x.shape[place]
        length = length // 2 + 1 if onesided else length
    if not layouts.only_channels(x.layout[-1]):
        raise NotUnderstoodError("it pairs the values of different positions")
    y = spectra.fourier(builder, x, {place: length})
    return grid.with_length(builder, y, y.rank - 1, 1 if makes_real else 2)


def _recurrent(builder: Builder, call: Call) -> list[Tensor]:
    x, steps = call.input(0), call.get("layout", 0)
    if not isinstance(x, Tensor):
        raise NotUnderstoodError("it runs over constants")
    lengths = call.input(4)
    if lengths and (isinstance(lengths, Tensor) or set(lengths.numbers()) != {x.shape[steps]}):
        raise NotUnderstoodError("its `sequence_lens` may end a sequence early")
    kernel, bias = call.kernel_and_bias(call.weight(1), call.const(3))
    weights = [kernel, *(call.constant(it, certain=True) for it in (call.weight(2), call.const(7)) if it)]
    hidden = call.get("hidden_size", call.weight(2).shape[-1])
    direction = _DIRECTIONS[call.get("direction", "forward")]
    cell = Cell(_CELLS[call.op], hidden, [*weights, bias] if bias else weights, bias is not None, direction)
    initial: list[Operand] = [it for it in call.inputs[5:7] if isinstance(it, Tensor)]
    initial += [call.constant(it) for it in call.inputs[5:7] if isinstance(it, Const) and not it.uniform]
    y = recurrence.recurrent(builder, x, steps, cell, initial)
    last = recurrence.last_state(builder, y, steps, (cell.directions, hidden))
    first, second, _ = y.layout
    batch, directions, features = last.layout
    if steps:
        return [Tensor(y.layer, (first, second, directions, features)), last, last]
    last = Tensor(last.layer, (directions, batch, features))
    return [Tensor(y.layer, (first, directions, second, features)), last, last]


def _cumulative(builder: Builder, call: Call) -> Tensor:
    x, backward = call.x, call.get("reverse")
    place = x.place(call.numbers("axis", 1)[0])
    if call.get("exclusive") and not layouts.only_channels(x.layout[place]):
        x = resizing.pad(builder, x, {place: (0, 1) if backward else (1, 0)})
        x = slicing.slice_along(builder, x, place, slice(1, None) if backward else slice(-1))
    return recurrence.cumulative(builder, x, place, "backward" if backward else "forward")


HANDLERS = {
    "STFT": _stft,
    "DFT": _dft,
    **dict.fromkeys(_CELLS, _recurrent),
    **dict.fromkeys(("CumSum", "CumProd"), _cumulative),
}
