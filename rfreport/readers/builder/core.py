"""The layers built so far, each with its shape."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, get_args

from rfreport.config.layers import MERGES, Activation
from rfreport.geometry.steps import Step, apply
from rfreport.network.axes import Windowed
from rfreport.network.base import Shape, Size
from rfreport.network.windows import Framework, Pairs
from rfreport.readers.assemble import drafted_op
from rfreport.readers.builder import layouts
from rfreport.readers.builder.layouts import Dim, Layout
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Origin
from rfreport.readers.model import compacted, given_keys

_LONGEST_FUSED = 8
_PER_POSITION = frozenset({
    *get_args(Activation), *MERGES, "activation", "identity", "pointwise", "split", "dense", "scale", "batchnorm",
    "layernorm",
})  # fmt: skip
_READS_ALL = ("globalpool", "attention")
_NORMS_OF_MAP = ("groupnorm", "instancenorm")


class Builder:
    def __init__(
        self,
        dims: int,
        batch: int = 1,
        *,
        framework: Framework | None = None,
        sizes_as_numbers: bool = True,
        knows_weights: bool = True,
    ) -> None:
        """With `sizes_as_numbers`, any plain number in the model may have been computed from the input's size, as in
        a traced one. Without `knows_weights`, what the constants say is learned is only the reader's best judgement.
        """
        self.dims = dims
        self.batch = batch
        self.framework = framework
        self.sizes_as_numbers = sizes_as_numbers
        self.knows_weights = knows_weights
        self.layers: list[DraftLayer] = []
        self.strips: dict[DraftLayer, list[tuple[DraftLayer, Dim]]] = {}  # the parts of each join: see `strips`
        self.windows: set[int] = set()  # the sizes of attention's windows so far
        self.flips: dict[DraftLayer, int] = {}  # the axis that each reverses: see `flips`
        self.tapers: dict[DraftLayer, Constant] = {}  # what each layer's frames may have been windowed by
        self.origin = Origin("")  # the reader sets it before each op

    @property
    def image(self) -> DraftLayer:
        return self.layers[0]

    def add(self, kind: str, sources: list[DraftLayer], /, **given: Any) -> DraftLayer:
        """Append a layer with the type and keys of a config. Keys set to None are left out, and `like` is a layer."""
        like: DraftLayer | None = given.pop("like", None)
        keys = given_keys(given)
        first = sources[0]
        shapes = [source.shape for source in sources]
        if not first.channels_known and "in_channels" in keys:
            shapes[0] = Shape(first.size, keys["in_channels"])
        step = step_of(kind, keys, tuple(shapes), self.framework, like)
        size = step.shape.size or first.size
        channels = step.shape.channels or keys.get("channels") or first.channels
        layer = DraftLayer(kind, sources, keys, self.origin, len(self.layers), size, channels, like)
        _inherit(layer, step)
        self.layers.append(layer)
        return layer

    def add_function(self, kind: str, source: DraftLayer, functions: frozenset[str], /, **keys: Any) -> DraftLayer:
        """Append a layer without weights that works on each position alone; a run of them may fuse into one."""
        layer = self.add(kind, [source], **keys)
        layer.function_of = (source, *source.function_of)[:_LONGEST_FUSED]
        layer.functions = functions
        return layer

    def with_channels(self, layer: DraftLayer, channels: int) -> DraftLayer:
        if channels == layer.channels:
            return layer
        return self.add("pointwise", [layer], channels=channels)

    def size_in(self, layout: Layout) -> Size:
        return tuple(layouts.extent(layout, axis) for axis in range(self.dims))


def _inherit(layer: DraftLayer, step: Step) -> None:
    """Work out what is known of a new layer from what is known of its sources."""
    kind, sources, first = layer.kind, layer.sources, layer.sources[0]
    size_known = channels_known = True
    scrambled = holds_scores = follows_input_size = sees_all = False
    for source in sources:
        if source.samples > layer.samples:
            layer.samples = source.samples
        sees_all |= source.sees_all
        size_known &= source.size_known
        channels_known &= source.channels_known
        scrambled |= source.scrambled
        holds_scores |= source.holds_scores
        follows_input_size |= source.follows_input_size
    layer.local = first.local and (not step.edges or step.edges[0].local)
    if not layer.local:
        layer.local = any(source.local and edge.local for source, edge in zip(sources, step.edges))
    layer.size_known = size_known and not step.misfit and (layer.like or first).size_known
    layer.channels_known = channels_known or "channels" in layer.keys
    dense_on_vector = kind == "dense" and first.positions == 1
    reads_all = (kind in _READS_ALL and not layer.local) or (dense_on_vector and first.scrambled)
    reads_all = reads_all or kind in _NORMS_OF_MAP or "over" in layer.keys
    layer.sees_all = sees_all or (reads_all and not all(it.detached for it in sources))
    if not dense_on_vector and kind not in _READS_ALL and not (kind in ("add", "mul") and layer.sees_all):
        layer.scrambled = scrambled
    if holds_scores and (keeps_positions(layer) or kind in ("flatten", "reshape")):
        layer.holds_scores, layer.masked = True, any(source.masked for source in sources)
    if kind == "globalpool" or (dense_on_vector and not first.local):
        layer.follows_input_size = False
    else:
        layer.follows_input_size = follows_input_size
    if kind in ("split", "pointwise") and first.flattened and layer.keys.keys() & {"channels", "offset"}:
        layer.fixed_for_size = "number of values"


def keeps_positions(layer: DraftLayer) -> bool:
    """Whether each of a layer's units reads its own position alone, at any size."""
    keys = layer.keys
    if layer.kind == "conv":
        return keys["kernel"] == 1 and not keys.keys() & {"stride", "pad"}
    return layer.kind in _PER_POSITION and not keys.keys() & {"batch_statistics", "over"}


def step_of(
    kind: str,
    keys: Mapping[str, Any],
    shapes: tuple[Shape, ...],
    framework: Framework | None = None,
    like: DraftLayer | None = None,
) -> Step:
    """What a layer would make of these shapes."""
    if like:
        keys, shapes = {**keys, "like": "like"}, (*shapes, like.shape)
    return apply(drafted_op(kind, keys, len(shapes[0].size or ()), framework), shapes)


def macs_in(layer: DraftLayer) -> int:
    """For one sample; 0 if it is not known."""
    return step_of(layer.kind, layer.keys, tuple(source.shape for source in layer.sources)).macs or 0


def set_total_macs(layer: DraftLayer, macs: int) -> None:
    layer.keys.pop("macs_per", None)
    layer.keys["macs"] = macs


def per_axis(values: Sequence[Any], default: Any = None) -> Any:
    """A key's value: one where the axes agree, and None where that is the default."""
    value = compacted(values)
    return None if value == default else value


def scale_key(scales: Sequence[Fraction], default: int | None = None) -> Any:
    return per_axis([int(scale) if scale.denominator == 1 else str(scale) for scale in scales], default)


def sides_of(layer: DraftLayer) -> Pairs:
    """What a `pad` adds before and after on each axis; negative for a `crop`."""
    return sides_in(step_of(layer.kind, layer.keys, (layer.sources[0].shape,)))


def sides_in(step: Step) -> Pairs:
    return tuple((axis.before, axis.after) for axis in step.edges[0].maps if isinstance(axis, Windowed))


def weights_of(*operands: Operand | None) -> dict[str, int]:
    """Those of the constants among them."""
    weights: dict[str, int] = {}
    for operand in operands:
        if isinstance(operand, Constant):
            weights |= operand.weights
    return weights


def give_weights(layer: DraftLayer, *constants: Constant | None) -> None:
    """Record a layer's weights. One called `PATH.weight` gives the layer its name, unless it is merged with others."""
    layer.weights = weights_of(*constants)
    for constant in filter(None, constants):
        if layer.name:
            return
        paths = {name.replace(".parametrizations.", ".").rpartition(".weight")[0] for name in constant.names}
        paths.discard("")
        if len(paths) > 1 and layer.origin.module:
            return
        if paths:
            layer.name = min(paths)
