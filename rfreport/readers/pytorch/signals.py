"""Spectra, frames, complex values, recurrent layers and running sums."""

from typing import Literal

import numpy as np

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import folding, movement, slicing, unfolding
from rfreport.readers.builder.signals import recurrence, spectra
from rfreport.readers.builder.signals.recurrence import Cell
from rfreport.readers.builder.signals.spectra import Framing
from rfreport.readers.builder.values import Constant, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.calls import BoundCall, Handler

_CELLS: dict[str, Literal["lstm", "gru", "rnn"]] = {"lstm": "lstm", "gru": "gru", "rnn_tanh": "rnn", "rnn_relu": "rnn"}
_TRANSFORMS = [f"fft_{kind}{dims}" for kind in ("fft", "ifft", "rfft", "irfft") for dims in ("", "2", "n")]


def _framing(call: BoundCall) -> tuple[Framing, Constant]:
    """With the window, which may be shorter than a frame."""
    length, window = call["n_fft"], call.constant("window")
    call.covered("normalized", "onesided", "return_complex")
    window_length = call["win_length"] or length
    return Framing(length, call["hop_length"] or length // 4), window or Constant((window_length,))


def _stft(builder: Builder, call: BoundCall) -> Tensor:
    """`torch.stft` has padded the signal already."""
    x, (framing, window) = call.x, _framing(call)
    if call["align_to_window"] or call["center"]:
        raise NotUnderstoodError("it pads the signal in a way that is not followed")
    call.covered("pad_mode")
    y = spectra.spectrogram(builder, x, -1, framing, call.shape[x.rank - 1], window)
    y = movement.transpose(builder, y, [*range(x.rank - 1), -1, -2])
    return y if y.rank == len(call.shape) else spectra.as_real(builder, y)


def _istft(builder: Builder, call: BoundCall) -> Tensor:
    x, (framing, window) = call.x, _framing(call)
    before = framing.length // 2 if call["center"] else 0
    after = (x.shape[-1] - 1) * framing.hop + framing.length - before - call.shape[-1]
    y = spectra.inverse_spectrogram(builder, x, framing._replace(pad=(before, after)), window)
    y.layer.fixed_for_size = "output size" if call["length"] else ""
    return y


def _fourier(builder: Builder, call: BoundCall) -> Tensor:
    x = call.x
    call.covered("n", "s", "norm")
    places = call.each("dim", 1) or range(x.rank)[-len(call["s"] or x.shape) :]
    return spectra.fourier(builder, x, {x.place(place): call.shape[place] for place in places})


def _unfold(builder: Builder, call: BoundCall) -> Tensor:
    x, size, step = call.x, call["size"], call["step"]
    place = x.place(call["dimension"])
    if layouts.whole_axis(x.layout[place], x.layer.size) is None:
        starts = np.arange(call.shape[place])[:, None] * step
        table = Constant((len(starts), size), load=lambda: starts + np.arange(size))
        order = [other for other in range(x.rank + 1) if other != place + 1]
        return movement.transpose(builder, slicing.take(builder, x, place, table), [*order, place + 1])
    return unfolding.unfold(builder, x, {place: size}, {place: step}, {}, {})


def _column_framing(call: BoundCall, size: tuple[int, ...]) -> tuple[int, Framing]:
    """A signal is an image of one row or one column to `unfold`. Which of the two it lies along."""
    kernel, padding = call["kernel_size"], call["padding"]
    stride, dilation = call["stride"], call["dilation"]
    for along, across in ((0, 1), (1, 0)):
        if size[across] == kernel[across] and not padding[across] and (size[across] == 1 or dilation[across] == 1):
            return along, Framing(kernel[along], stride[along], dilation[along], (padding[along],) * 2)
    raise NotUnderstoodError("it slides along two axes")


def _im2col(builder: Builder, call: BoundCall) -> Tensor:
    x = call.x
    if builder.dims > 1:
        places = x.rank - 2, x.rank - 1
        kernel, stride, dilation = (dict(zip(places, call[name])) for name in ("kernel_size", "stride", "dilation"))
        pads = {place: (amount, amount) for place, amount in zip(places, call["padding"])}
        y = unfolding.unfold(builder, x, kernel, stride, dilation, pads)
        return movement.reshape(
            builder, Tensor(y.layer, (*y.layout[:-4], *y.layout[-2:], *y.layout[-4:-2])), call.shape
        )
    along, framing = _column_framing(call, x.shape[-2:])
    y = spectra.frames(builder, x, along - 2, framing)
    channels = list(range(x.rank - 2))
    order = [*channels, -1, -2, -3] if along == 0 else [*channels, -3, -1, -2]
    return movement.reshape(builder, Tensor(y.layer, tuple(y.layout[place] for place in order)), call.shape)


def _col2im(builder: Builder, call: BoundCall) -> Tensor:
    pads = [(amount, amount) for amount in call["padding"]]
    size, kernel = call["output_size"], call["kernel_size"]
    return folding.fold_columns(builder, call.x, size, kernel, call["stride"], call["dilation"], pads)


def _weights(given: list[Constant | Tensor | None]) -> list[Constant]:
    if any(isinstance(it, Tensor) for it in given):
        raise NotUnderstoodError("its weights are computed from the input")
    return [it for it in given if isinstance(it, Constant)]


def _recurrent(builder: Builder, call: BoundCall) -> list[Tensor]:
    if "batch_sizes" in call:
        raise NotUnderstoodError("it reads a packed sequence")
    call.covered("dropout", "train")
    initial = call["hx"] if call.op == "lstm" else [call["hx"]]
    hidden, written = initial[-1].shape[-1], initial[0].shape[-1]
    cell = Cell(
        _CELLS[call.op],
        hidden,
        _weights(call["params"]),
        call["has_biases"],
        "both" if call["bidirectional"] else "forward",
        call["num_layers"],
        None if written == hidden else written,
    )
    steps = int(call["batch_first"])
    y = recurrence.recurrent(builder, call.x, steps, cell, initial)
    last = [recurrence.last_state(builder, y, steps, (state.shape[0], state.shape[-1])) for state in initial]
    return [y, *(Tensor(it.layer, (it.layout[1], it.layout[0], it.layout[2])) for it in last)]


def _one_step(builder: Builder, call: BoundCall) -> list[Tensor]:
    """A cell. If it is called for each position in turn, the join of its results makes one layer of them."""
    initial = call["hx"] if call.op == "lstm_cell" else [call["hx"]]
    weights = _weights([call[name] for name in ("w_ih", "w_hh", "b_ih", "b_hh")])
    cell = Cell(_CELLS[call.op.removesuffix("_cell")], call.shape[-1], weights, bias=len(weights) > 2)
    y = recurrence.recurrent(builder, movement.unsqueeze(builder, call.x, [0]), 0, cell, initial)
    return [Tensor(y.layer, y.layout[1:])] * 2


def _cumulative(builder: Builder, call: BoundCall) -> list[Tensor]:
    return [recurrence.cumulative(builder, call.x, call["dim"])] * 2  # the indices of the maxima have the same field


HANDLERS: dict[str, Handler] = {
    "stft": _stft,
    "istft": _istft,
    **dict.fromkeys(_TRANSFORMS, _fourier),
    "unfold": _unfold,
    "im2col": _im2col,
    "col2im": _col2im,
    "view_as_real": lambda builder, call: spectra.as_real(builder, call.x),
    "view_as_complex": lambda builder, call: spectra.as_complex(builder, call.x),
    **dict.fromkeys(("_conj", "_neg_view"), lambda _, call: call.x),
    **dict.fromkeys(_CELLS, _recurrent),
    **{f"{name}_cell": _one_step for name in _CELLS},
    **dict.fromkeys(("cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"), _cumulative),
}
