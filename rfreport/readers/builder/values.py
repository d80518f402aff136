"""What the builder's operations take and give."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct, field
from numpy.typing import NDArray

from rfreport.errors import Position
from rfreport.network.base import Shape, Size
from rfreport.readers.builder.layouts import Dim, Layout, shape_of
from rfreport.readers.model import NotUnderstoodError

if TYPE_CHECKING:
    from rfreport.readers.builder.attention.scores import Scores

Array = NDArray[Any]


class Origin(Struct, frozen=True, gc=False):
    """The op of the model that a layer comes from."""

    op: str  # in the format's own words; shown if the layer is unknown
    name: str = ""  # for its layers, where there is no `module`
    module: str | None = None  # the dotted path of the module that runs it; "" is the model itself
    where: Position | None = None


class Constant:
    """A value that the input's pixels do not affect: a kernel, a mask, a table of indices."""

    def __init__(
        self,
        shape: Size,
        weights: Mapping[str, int] | None = None,
        load: Callable[[], Array | None] | None = None,
        names: Sequence[str] = (),
        load_mask: Callable[[], Array | None] | None = None,
    ) -> None:
        """`weights` are the learned tensors behind it, each with its count, under a name that all its users share.

        `load` gives its values, and is called only if they matter. `names` are the model's own for what it was made
        from, if those are not the keys of `weights`. `load_mask` gives `as_mask`, for a reader that can find out more
        where it is worth the cost.
        """
        self.shape = shape
        self.weights = dict(weights or {})
        self.names = tuple(names or self.weights)
        self._load = load
        self._load_mask = load_mask

    @property
    def count(self) -> int:
        return prod(self.shape)

    @cached_property
    def values(self) -> Array | None:
        return self._load() if self._load else None

    @cached_property
    def as_mask(self) -> Array | None:
        """Values that broadcast to it, and show which pairs it would mask. Learned ones may be replaced by 1."""
        if self.values is None and self._load_mask:
            return self._load_mask()
        return self.values

    @property
    def uniform(self) -> bool:
        """Whether its values are known, and all equal."""
        return self.values is not None and bool((self.values == self.values.flat[:1]).all())

    def numbers(self) -> list[Any]:
        if self.values is None:
            raise NotUnderstoodError("the values of one of its constants cannot be worked out")
        return list(self.values.ravel().tolist())


class Mask(NamedTuple):
    """The pairs that are taken out of attention's scores."""

    hidden: Array | None  # broadcasts to `layout`; None where its values are not known
    layout: Layout
    zeroes: bool  # it sets them to 0, and not to a score that a softmax turns into 0
    band: tuple[int | None, int | None] | None = None  # the keys left behind and ahead, if the reader knows them


class PositionTable(NamedTuple):
    """Where each value of a stand-in comes from: see `position_tables`."""

    source: "DraftLayer"
    positions: Array
    reason: str


class MapTokens(NamedTuple):
    """The tokens of a row that are a map's positions: see `class_tokens`."""

    indices: range
    layer: "DraftLayer"
    factors: Dim


# A `superseded` layer was drafted again in another form, which has its cost.
Purpose = Literal["copies", "side by side", "rounding up", "bins", "state", "superseded"]
SizeOf = Callable[["DraftLayer"], Size]


class DraftLayer(Struct, eq=False):
    """A layer in the making. Its shape is at the size being read, and is a guess after a layer that is unknown."""

    kind: str
    sources: list["DraftLayer"]
    keys: dict[str, Any]
    origin: Origin
    index: int  # 0 is the image
    size: Size
    channels: int
    like: "DraftLayer | None" = None
    name: str = ""  # one that is better than its origin's
    weights: dict[str, int] = field(default_factory=dict)
    weights_id: Hashable = None  # where its keys imply its weights: layers with the same one share them
    listed: bool = False  # the model's file lists it as a layer, so it stays, and stays as it is
    had_norm: bool | None = False  # a batch norm was folded into it when the model was exported; None if one may be
    samples: int = 1  # over 1 if it runs on a stack: see `stacks`
    local: bool = True
    follows_input_size: bool = True
    size_known: bool = True
    channels_known: bool = True
    scrambled: bool = False  # taken off the grid by a reshape, so it has a local field that can no longer be followed
    fixed_for_size: str = ""  # what in its keys was worked out for this input size, such as "padding"
    still_right: Callable[[SizeOf], bool] | None = None  # whether that is beyond doubt at another size after all
    function_of: tuple["DraftLayer", ...] = ()  # the layers that it is a function of at each position, nearest first
    functions: frozenset[str] = frozenset()  # those that make it from its source, by which a fused layer is named
    purpose: Purpose | None = None  # which a later op needs to know
    sees_all: bool = False  # by some path, each of its units reads the whole input
    scores: "Scores | None" = None  # if it multiplies queries by keys
    holds_scores: bool = False  # it does so, or is made from such a layer position by position
    mask: Mask | None = None
    masked: bool = False  # it holds scores that have passed a mask
    position_table: PositionTable | None = None
    map_tokens: MapTokens | None = None

    def fix_for_size(self, what: str) -> None:
        """Say what was worked out for this input size, unless the layer is the same at every size."""
        self.fixed_for_size = what if self.follows_input_size else ""

    @property
    def shape(self) -> Shape:
        return Shape(self.size, self.channels)

    @property
    def positions(self) -> int:
        return prod(self.size)

    @property
    def flattened(self) -> bool:
        """Whether the number of its channels follows the input's size."""
        return self.follows_input_size and not self.local and self.positions == 1

    @property
    def on_grid(self) -> bool:
        return self.local and self.positions > 1

    @property
    def detached(self) -> bool:
        """Whether it reads no pixel, as a prompt does."""
        return not (self.local or self.scrambled or self.sees_all)


class Tensor(Struct, frozen=True):
    """A view of a layer's output."""

    layer: DraftLayer
    layout: Layout
    reshaped_by: Origin | None = None  # which names a layer that this view comes to need
    in_windows: bool = False  # it was cut into windows, which may cover the map at this size only

    @property
    def shape(self) -> Size:
        return shape_of(self.layout)

    @property
    def rank(self) -> int:
        return len(self.layout)

    def place(self, index: int) -> int:
        """A dimension's index, counted from the front."""
        rank = len(self.layout)
        if not -rank <= index < rank:
            raise NotUnderstoodError(f"its input has no dimension {index}")
        return index % rank


Operand = Tensor | Constant


def joined_lengths(operands: Sequence[Operand], place: int) -> list[int]:
    """What each operand adds to a join at `place`. An empty constant may have any shape."""
    return [it.shape[place] if isinstance(it, Tensor) or it.count else 0 for it in operands]


def varying_dims(x: Tensor, constant: Constant) -> list[Dim]:
    """The dimensions of a tensor along which a constant is not broadcast."""
    return [dim for dim, length in zip(x.layout[::-1], constant.shape[::-1]) if length > 1]


class AxisLength(NamedTuple):
    layer: DraftLayer
    axis: int


# Where a number in a target size comes from: it is written in the model, computed from sizes, or a layer's own length.
NumberSource = Literal["written", "computed"] | AxisLength
