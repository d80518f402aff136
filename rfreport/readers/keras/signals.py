"""Keras's recurrent layers, and its spectrogram."""

from typing import Any, Literal

from rfreport.network.sequences import Direction
from rfreport.readers.builder.signals import recurrence
from rfreport.readers.builder.signals.recurrence import Cell
from rfreport.readers.builder.values import Tensor
from rfreport.readers.keras.calls import Handler, KerasCall
from rfreport.readers.keras.settings import LAYER_SETTINGS
from rfreport.readers.layered.dimensions import channel_count, is_flat
from rfreport.readers.model import NotUnderstoodError

_CELLS: dict[str, Literal["lstm", "gru", "rnn"]] = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "rnn"}
_GATES = {"lstm": 4, "gru": 3, "rnn": 1}
_SHAPING = ("units", "use_bias", "reset_after")


def _recurrent(call: KerasCall) -> list[Tensor]:
    backward = call.get("go_backwards", bool, False)
    if backward and call.get("return_sequences", bool, False):
        raise NotUnderstoodError("it gives its steps in reverse order")
    return _outputs(call, _steps(call, "backward" if backward else "forward"), directions=1)


def bidirectional(wrapper: KerasCall) -> list[Tensor]:
    inner = wrapper.layer.layers[0]
    if inner.custom or inner.kind not in _CELLS or inner.config.get("go_backwards"):
        raise NotUnderstoodError("what it wraps is not a plain LSTM, GRU or SimpleRNN")
    LAYER_SETTINGS[inner.kind].check([], inner.config)
    other: Any = wrapper.settings.get("backward_layer") or {"class_name": inner.kind, "config": inner.config}
    settings = other.get("config") if isinstance(other, dict) and other.get("class_name") == inner.kind else None
    if not isinstance(settings, dict) or any(settings.get(key) != inner.config.get(key) for key in _SHAPING):
        raise NotUnderstoodError("its two directions are different layers")
    merge = wrapper.settings.get("merge_mode", "concat")
    if merge is None:
        raise NotUnderstoodError("it gives each direction as an output of its own")
    call = wrapper._replace(
        layer=inner, settings=inner.config | {"initial_state": wrapper.settings.get("initial_state")}
    )
    y = _steps(call, "both")
    if merge != "concat":
        y = call.builder.row("pointwise", [y], suffix=str(merge), channels=y.layer.channels // 2)
    return _outputs(call, y, directions=2)


def _steps(call: KerasCall, direction: Direction) -> Tensor:
    x, *initial = call.tensors
    if x.rank != 3 or not channel_count(x):
        raise NotUnderstoodError("its input is not a sequence with a known number of features")
    cell = Cell(_CELLS[call.layer.kind], call.get("units", int), (), call.get("use_bias", bool, True), direction)
    first = len(call.builder.layers)
    y = recurrence.recurrent(call.builder, x, 1, cell, initial)
    layer = next(it for it in call.builder.layers[first:] if it.kind == "recurrent" or "macs" in it.keys)
    # A GRU has one bias for each gate, as the other cells have, unless it resets after the product.
    biases = cell.bias * (2 if call.get("reset_after", bool, False) else 1)
    if layer.kind != "recurrent" or (cell.kind == "gru" and biases == 1):
        each = _GATES[cell.kind] * cell.hidden * (x.shape[-1] + cell.hidden + biases)
        layer.keys["params"] = cell.directions * each
        layer.fixed_for_size = "number of steps" if is_flat(x) else ""
    layer.weights_id = call.builder.weights_id, ""
    call.builder.named(Tensor(layer, y.layout))
    return y


def _outputs(call: KerasCall, y: Tensor, directions: int) -> list[Tensor]:
    def last(channels: int) -> Tensor:
        return recurrence.last_state(call.builder, y, 1, [channels])

    outputs = [y if call.get("return_sequences", bool, False) else last(y.shape[-1])]
    if call.get("return_state", bool, False):
        outputs += [last(call.get("units", int))] * (directions * (2 if call.layer.kind == "LSTM" else 1))
    return outputs


def _spectrogram(call: KerasCall) -> Tensor:
    """Keras computes it by a convolution for the real parts and one for the imaginary, whose kernels are weights."""
    grid, mode, length = call.map(1), call.get("mode", str, "log"), call.get("frame_length", int, 256)
    channels = channel_count(grid.tensor)
    if not channels:
        raise NotUnderstoodError("the number of channels that it reads is not known")
    bins = call.get("fft_length", int, 1 << (length - 1).bit_length()) // 2 + 1
    parts = 1 if mode in ("real", "imag") else 2
    y = call.builder.row(
        "conv",
        [grid.tensor],
        kernel=grid.each([length], 1),
        stride=grid.each([call.get("frame_step", int, length // 2)], 1, 1),
        pad="same" if call.get("padding", str, "valid") == "same" else None,
        channels=channels * bins * parts,
        bins=None if channels == 1 else channels,
        bias=False,
    )
    if parts == 1 or mode == "stft":
        return y
    return call.builder.row("pointwise", [y], suffix=mode, channels=channels * bins)


SIGNALS: dict[str, Handler] = {**dict.fromkeys(_CELLS, _recurrent), "STFTSpectrogram": _spectrogram}
