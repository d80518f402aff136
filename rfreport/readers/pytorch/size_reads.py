"""Which of a module's numbers may have been worked out from the input's size.

Python computes with sizes as plain numbers, so an op's arguments do not show where they came from. What does show is
that the code asked a tensor for its size. That is taken as a sign, and changes no figure at the size being read.
"""

from collections import deque
from collections.abc import Iterable, Mapping

from rfreport.errors import Position
from rfreport.readers.builder import layouts
from rfreport.readers.builder.values import AxisLength, DraftLayer, NumberSource, Tensor
from rfreport.readers.pytorch.recording import Recorded, SizeRead


class SizeReads:
    def __init__(self, reads: Iterable[SizeRead], tensors: Mapping[Recorded, Tensor]) -> None:
        self.first: Position | None = None  # the first line that reads a length which follows the input's size
        self._waiting = deque(reads)
        self._tensors = tensors
        self._modules: set[str] = set()
        self._latest: list[AxisLength] = []  # those read since the op before
        self._layers: list[DraftLayer] = []  # whose size was read, oldest first
        self._module = ""

    def advance(self, calls_before: int, module: str) -> None:
        """Take in the reads that came before an op."""
        self._module = module
        self._latest = []
        while self._waiting and self._waiting[0].calls_before <= calls_before:
            read = self._waiting.popleft()
            x = self._tensors.get(read.value)
            if x is None or not x.layer.follows_input_size:
                continue
            dims = x.layout if read.places is None else [x.layout[place] for place in read.places]
            axes = [factor.role for dim in dims for factor in dim if factor.role >= 0]
            if axes or (x.layer.flattened and layouts.extent(dims, layouts.CHANNEL) > 1):
                self.first = self.first or read.site.line
                self._modules.add(read.site.module)
                self._latest += [AxisLength(x.layer, axis) for axis in axes]
                self._layers.append(x.layer)

    @property
    def in_this_module(self) -> bool:
        return self._module in self._modules

    def source_of(self, x: Tensor, place: int, length: int) -> NumberSource:
        """Of a length that a dimension is pooled to."""
        axis = layouts.whole_axis(x.layout[place], x.layer.size)
        if axis is not None and length == x.shape[place] > 1 and AxisLength(x.layer, axis) in self._latest:
            return AxisLength(x.layer, axis)
        return "computed" if length > 1 and self.in_this_module and not self._latest_all_kept(x) else "written"

    def _latest_all_kept(self, x: Tensor) -> bool:
        """As for `AdaptiveAvgPool2d((5, None))`, which reads only the length that it keeps."""
        return len(self._latest) == 1 and self._latest[0].layer is x.layer

    def sources_of(self, x: Tensor, lengths: Mapping[int, int]) -> dict[int, NumberSource]:
        """Of a size that a map is resized to: the last layer of that size whose size was read."""
        axes = {place: layouts.whole_axis(x.layout[place], x.layer.size) for place in lengths}
        for layer in reversed(self._layers):
            if layer is not x.layer and all(
                axis is not None and layer.size[axis] == lengths[place] for place, axis in axes.items()
            ):
                return {place: AxisLength(layer, axis or 0) for place, axis in axes.items()}
        return dict.fromkeys(lengths, "computed" if self.first else "written")
