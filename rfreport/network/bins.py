"""A convolution whose channels are several bins, such as a spectrogram's frequencies, that share its weights."""

from math import prod

from rfreport.network.base import ChannelUse, MisfitError, Shape, check_groups, product, total
from rfreport.network.windows import Window


class BinnedWindow(Window, frozen=True):
    """It slides over the bins too, `bin_kernel` at a time. That changes its cost, but not its field."""

    bins_read: int = 1
    bins_written: int = 1
    bin_kernel: int = 1

    @property
    def channel_use(self) -> ChannelUse:
        return "passes"

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        written = super().channels(inputs)
        sides = (
            (self.in_channels or inputs[0].channels, self.bins_read, "input"),
            (written, self.bins_written, "output"),
        )
        for channels, bins, side in sides:
            if channels and channels % bins:
                reason = f"has {channels} {side} channels, which {bins} bins do not divide"
                raise MisfitError("invalid", reason, "Change `bins` or `channels`, which counts those of all bins.")
            if channels and self.groups != "depthwise":
                check_groups(channels // bins, self.groups, side)
        return written

    def weights(self, source: Shape, output: Shape) -> int | None:
        read = self.in_channels or source.channels
        if not read or not output.channels:
            return None
        in_group = 1 if self.groups == "depthwise" else read // self.bins_read // self.groups
        return prod(self.kernel) * self.bin_kernel * in_group * (output.channels // self.bins_written)

    def params(self, source: Shape, output: Shape) -> int | None:
        if self.stated_params is not None:
            return self.stated_params
        weights = 0 if self.shares_weights else self.weights(source, output)
        in_bin = output.channels and output.channels // self.bins_written
        return total(weights, product(self.per_channel, in_bin), self.extra_params)

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return product(super().macs(inputs, output), self.bins_read if self.kind == "deconv" else self.bins_written)
