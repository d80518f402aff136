"""A detector's tail: the list of all its levels' anchors, and the boxes that values then choose among them."""

from msgspec.structs import replace

from rfreport.network.axes import AxisMap, Whole
from rfreport.network.base import LengthRule, MisfitError, Op, Shape, product, total
from rfreport.network.kept import NOTHING, Kept
from rfreport.network.ops import Global


class ItemList(Global, frozen=True):
    """The values of several maps as one row of items, each of `out_channels` values.

    The row's length is a sum of areas, which no single axis can tell. So `at` works it out from whole shapes, and the
    size rules, which take each axis alone, see one item. That serves while each later layer treats all items alike.
    """

    def at(self, inputs: tuple[Shape, ...]) -> Op:
        channels, size = self.out_channels or inputs[0].channels, inputs[0].size
        counts = [product(source.positions, source.channels or channels or 1) for source in inputs]
        values = total(*counts)
        if size is None or values is None or any((count or 0) % (channels or 1) for count in counts):
            return self
        return replace(self, size=(*[1] * (len(size) - 1), values // (channels or 1)))

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        channels = self.out_channels or inputs[0].channels
        for source in inputs:
            if channels and source.channels and source.channels % channels:
                reason = f"lists items of {channels} channels, but one of its maps has {source.channels}"
                raise MisfitError("invalid", reason, "Set `channels` to a number that divides those of every map.")
        return channels

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING


class Pick(Global, frozen=True):
    """Items that values choose from its sources, as a top-k does. With no `size`, as many as the last has."""

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        return tuple(Whole(source, self.size[axis] if self.size else lengths[-1]) for source in lengths)

    def length_rule(self, axis: int) -> LengthRule:
        return super().length_rule(axis)


class Boxes(Global, frozen=True):
    """What follows NMS or a threshold. Its size and channels are those of one box."""

    box_macs: int | None = 0  # None if not known
    at_most: int | None = None  # boxes

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        return self.out_channels

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return product(self.box_macs, self.at_most)

    @property
    def hides_maps(self) -> bool:
        return self.box_macs != 0
