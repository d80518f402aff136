"""What an op states about itself. The analyses know ops by these statements alone, never by their class."""

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rfreport.network.axes import AxisMap, Margins
from rfreport.network.kept import Kept, kept_by_function

if TYPE_CHECKING:
    from rfreport.network.windows import Framework, Window

Size = tuple[int, ...]
Convention = Callable[["Window"], "Window"]  # how a port runs a sliding window
ChannelUse = Literal[
    "passes",  # each output channel reads some input channels, and together they read all
    "mixes",  # each output channel reads every input channel
    "picks",  # a unit may leave input channels unread
    "joins",  # the sources' channels, side by side
    "folds",  # neighbouring positions become channels
    "flattens",  # all positions become channels
]
# `invalid` is a fault of the description at any size; the others are finding codes.
MisfitCode = Literal["does-not-fit", "merge-size", "framework-refuses", "unknown-layer", "invalid"]


class Shape(Struct, frozen=True, cache_hash=True):
    """A layer's output; None stands for unknown."""

    size: Size | None
    channels: int | None

    @property
    def positions(self) -> int | None:
        return None if self.size is None else prod(self.size)

    @property
    def values(self) -> int:
        """In one sample, for a shape that is known."""
        assert self.size is not None and self.channels is not None
        return prod(self.size) * self.channels


class MisfitError(Exception):
    """An op cannot run on what it is given. The reason continues a sentence that starts with the layer's name."""

    def __init__(self, code: MisfitCode, reason: str, hint: str = "") -> None:
        super().__init__(code, reason, hint)
        self.code = code
        self.reason = reason
        self.hint = hint


def refused(framework: str, reason: str, hint: str) -> MisfitError:
    return MisfitError("framework-refuses", f"is refused by {framework}: {reason}", hint)


class LengthRule(NamedTuple):
    """When each source of an op is `period` samples longer, its output is `gain` units longer.

    That holds for all lengths that fit. Once a length fits, so does each that is whole periods longer, up to `longest`.
    A stride of 2 is (2, 1), an upsampling by 3 is (1, 3), windows of 7 are (7, 7), and a fixed output size is (1, 0).
    """

    period: int
    gain: int
    longest: int | None = None


SAME_LENGTH = LengthRule(1, 1)


def product(*factors: int | None) -> int | None:
    """Unknown if any factor is, unless another is 0."""
    if 0 in factors:
        return 0
    return None if None in factors else prod(filter(None, factors))


def total(*terms: int | None) -> int | None:
    return None if None in terms else sum(filter(None, terms))


class Op(Struct, frozen=True, cache_hash=True, kw_only=True):
    """What a subclass does not state is unknown, and so is every figure that rests on it.

    The members under "For checks and tables" are the exception: no figure rests on them, and their defaults only keep a
    check or a cell from applying.
    """

    per_channel: int = 0  # learnable values for each output channel: a bias, a norm's scale and shift
    per_value: int = 0
    extra_params: int = 0
    lora_rank: int = 0
    stated_params: int | None = None  # replaces the count
    shares_weights: bool = False  # another layer holds its weights and their adapter, and counts them
    in_channels: int | None = None  # those that its weights were made for, if it says
    stated_macs: int | None = None  # replaces the count; see `total_macs`
    macs_per: Literal["position", "output", "pair"] | None = None
    global_statistics: bool = False  # a norm whose statistics span the map
    statistics_by_channel: bool = False  # and each channel has its own
    framework: "Framework | None" = None  # whose rounding and refusals it follows
    function: str | None = None  # what it computes, where its class serves several, as `relu` or `max`
    attached: tuple[str, ...] = ()  # the functions of the norm and the activation that follow it within its layer

    def __init_subclass__(cls) -> None:
        if "fit" in vars(cls) and "length_rule" not in vars(cls):
            raise TypeError(f"{cls.__name__} has its own `fit`, so it must state its own `length_rule`")

    # Geometry

    local: ClassVar[bool] = True  # False where the op has no local field at any size
    understood: ClassVar[bool] = True

    @property
    def doubt(self) -> str | None:
        """Why its maps only bound what it reads, in words that continue a layer's name. None if they are exact."""
        return None

    def at(self, inputs: tuple[Shape, ...]) -> "Op":
        """The op that this one amounts to on these inputs. It has the same output size."""
        return self

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        """One map for each source. `lengths` holds the sources' lengths on this axis, then that of `like`."""
        raise MisfitError("unknown-layer", "is not understood: its op does not say which samples it reads")

    def length_rule(self, axis: int) -> LengthRule | None:
        """None if its lengths follow no such rule."""
        return None

    def geometry(self) -> "Op":
        """An op with the same `fit`, equal for as many layers as can be, so that they share their work."""
        return self

    # Frameworks

    def refusal(self, dims: int) -> MisfitError | None:
        """Why its framework does not run it at any size."""
        return None

    def needs_two_positions(self, channels: int | None) -> bool:
        """PyTorch refuses to take statistics of a single value."""
        return self.statistics_by_channel and self.framework == "pytorch"

    def ported(self, convention: Convention) -> "Op | None":
        """The op that a port runs in its place."""
        return None

    # For checks and tables

    @property
    def window(self) -> "Window | None":
        """Itself, if it has a kernel, a stride and padding, which tables show and hints may change."""
        return None

    @property
    def merges(self) -> bool:
        """Whether it lays its sources on one another, position by position."""
        return False

    @property
    def elementwise(self) -> bool:
        """Whether each value follows from the values in the same place, so that a table may fold its row."""
        return False

    @property
    def carries_state(self) -> bool:
        """Whether a state stands for all of the past that it reads, so that a stream need not keep that."""
        return False

    @property
    def state_values(self) -> int | None:
        """The size of that state, for one sequence."""
        return None

    @property
    def weighted(self) -> bool:
        """Whether it is a convolution or a dense layer."""
        return False

    @property
    def looks_aside(self) -> bool:
        """Whether it is meant to read off centre or with gaps. It has the size of its first source."""
        return False

    @property
    def fills_up(self) -> bool:
        """Whether it pads only so that later layers fit, by an amount that follows the size."""
        return False

    @property
    def border_change(self) -> Literal["pads", "crops"] | None:
        """For a layer that does nothing else."""
        return None

    def added_padding(self, axis: int) -> Margins:
        """What it pads for the window after it, which counts as that window's own padding."""
        return 0, 0

    # Memory

    def is_view(self, training: bool) -> bool:
        """True if its output is its first source, or a part of it, and so takes no memory."""
        return False

    @property
    def hides_maps(self) -> bool:
        """Whether it stands for layers whose outputs may be much larger than its own."""
        return False

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        """What PyTorch keeps of it for the backward pass. The shapes are known."""
        return None

    def total_kept(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        """With what is `attached`, which counts as layers of its own would."""
        channels, positions = output.channels, output.positions
        if not channels or not positions or not all(source.channels for source in inputs):
            return None
        kept = self.keeps(inputs, output)
        for function in self.attached:
            following = kept_by_function(function, channels, positions)
            kept = kept.then(following, output.values) if kept and following else None
        return kept

    # Channels and cost

    @property
    def channel_use(self) -> ChannelUse | None:
        return None

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return None

    def weights(self, source: Shape, output: Shape) -> int | None:
        """The learnable values that multiply the input, as in a convolution or a dense layer."""
        return None

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return None

    def total_macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        """A stated count may be for each position of the largest source or of the output, or for each pair."""
        if self.stated_macs is None:
            return self.macs(inputs, output)
        if self.macs_per == "pair":
            return product(self.stated_macs, output.positions, inputs[-1].positions)
        if self.macs_per == "output":
            return product(self.stated_macs, output.positions)
        if self.macs_per == "position":
            return self.stated_macs * max(source.positions or 0 for source in inputs)
        return self.stated_macs

    def params(self, source: Shape, output: Shape) -> int | None:
        if self.stated_params is not None:
            return self.stated_params
        weights = total(self.weights(source, output), self._adapter_params(source, output))
        return total(
            0 if self.shares_weights else weights,
            product(self.per_channel, output.channels),
            product(self.per_value, output.channels, output.positions),
            self.extra_params,
        )

    def _adapter_params(self, source: Shape, output: Shape) -> int | None:
        """LoRA's two matrices: from the inputs of one filter to the rank, and from the rank to the channels."""
        if not self.lora_rank:
            return 0
        weights = self.weights(source, output)
        if weights is None or not output.channels:
            return None
        return self.lora_rank * (weights // output.channels + output.channels)


class ChannelWise(Op, frozen=True):
    """A base for ops that keep the channels, multiply by no weights, and are the same in every framework."""

    def ported(self, convention: Convention) -> Op:
        return replace(self, framework=None) if self.framework else self

    @property
    def channel_use(self) -> ChannelUse:
        return "passes"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return channels_read(self.in_channels, inputs[0])

    def weights(self, source: Shape, output: Shape) -> int | None:
        return 0

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return 0


def check_groups(channels: int | None, groups: int | None, side: str) -> None:
    if channels and groups and channels % groups:
        reason = f"has {channels} {side} channels, which {groups} groups do not divide"
        raise MisfitError("invalid", reason, "Change `groups` or `channels`.")


def channels_read(declared: int | None, source: Shape) -> int | None:
    """The input channels of a layer with weights, which may have declared how many it expects."""
    if declared and source.channels and declared != source.channels:
        reason = f"has weights for {declared:,} input channels, but gets {source.channels:,}"
        raise MisfitError(
            "does-not-fit", reason, "Use the input size that it was made for, or change the channels that it states."
        )
    return declared or source.channels
