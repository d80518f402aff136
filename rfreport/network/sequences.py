"""Ops that run along one axis, and those that cut a signal into frames or join it again."""

from typing import Literal

from rfreport.network.axes import AxisMap, Endless, Slide
from rfreport.network.base import (
    SAME_LENGTH,
    ChannelUse,
    ChannelWise,
    LengthRule,
    MisfitError,
    Shape,
    channels_read,
    product,
)
from rfreport.network.kept import NOTHING, Kept
from rfreport.network.windows import Window

Direction = Literal["forward", "backward", "both"]
_LSTM_GATES = 4


class Cumulative(ChannelWise, frozen=True):
    """Each unit reads its own position and all before it on one axis; or all after it, or both."""

    axis: int
    direction: Direction = "forward"

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        length = lengths[0]
        own = Slide(length, length)
        if axis != self.axis:
            return (own,)
        return (Endless(length, length, own, (self.direction != "backward", self.direction != "forward")),)

    def length_rule(self, axis: int) -> LengthRule:
        return SAME_LENGTH

    @property
    def carries_state(self) -> bool:
        return True

    def geometry(self) -> "Cumulative":
        return Cumulative(self.axis, self.direction)


class Recurrent(Cumulative, frozen=True, kw_only=True):
    """A stack of `depth` recurrent layers. Each gate has a matrix for the input and one for the state."""

    hidden: int
    gates: int
    biases: int  # for each gate and hidden channel
    depth: int = 1
    projection: int | None = None
    bins: int = 1  # sequences that lie side by side in the channels, and share the weights

    @property
    def _directions(self) -> int:
        return 2 if self.direction == "both" else 1

    @property
    def weighted(self) -> bool:
        return True

    @property
    def state_values(self) -> int:
        cell = self.hidden if self.gates == _LSTM_GATES else 0
        return self.bins * self.depth * ((self.projection or self.hidden) + cell)

    @property
    def channel_use(self) -> ChannelUse:
        return "mixes" if self.bins == 1 else "passes"

    def channels(self, inputs: tuple[Shape, ...]) -> int:
        read = channels_read(self.in_channels, inputs[0])
        if read and read % self.bins:
            raise MisfitError(
                "invalid", f"has {read} input channels, which {self.bins} bins do not divide", "Change `bins`."
            )
        return self.bins * self._directions * (self.projection or self.hidden)

    def weights(self, source: Shape, output: Shape) -> int | None:
        matrices = self._matrices(source)
        return matrices and matrices + self._directions * self.depth * self.gates * self.hidden * self.biases

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return product(self._matrices(inputs[0]), self.bins, output.positions)

    def _matrices(self, source: Shape) -> int | None:
        read, state = self.in_channels or source.channels, self.projection or self.hidden
        if read is None:
            return None
        inputs = read // self.bins + (self.depth - 1) * self._directions * state
        gates = self.gates * self.hidden * (inputs + self.depth * state)
        return self._directions * (gates + self.depth * self.hidden * (self.projection or 0))


class Frames(Window, frozen=True):
    """A window without weights whose samples, or their spectrum, become channels. Transposed, it is overlap-add."""

    bins: int = 1  # the channels of a frame, for each channel of the signal

    @property
    def portable(self) -> bool:
        return False

    @property
    def weighted(self) -> bool:
        return False

    @property
    def channel_use(self) -> ChannelUse:
        return "picks" if self.kind == "deconv" else "folds"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        read = inputs[0].channels
        if self.out_channels or not read:
            return self.out_channels
        if self.kind != "deconv":
            return read * self.bins
        if read % self.bins:
            reason = f"needs a multiple of {self.bins} channels, but gets {read}"
            raise MisfitError("invalid", reason, "Give its `channels`, or change those of the layer before.")
        return read // self.bins

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING


class Spectrogram(Frames, frozen=True):
    @property
    def channel_use(self) -> ChannelUse:
        return "passes"  # each bin reads the whole frame

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return None
