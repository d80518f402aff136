"""A network as it is declared, by a config or by a model: named layers whose keys are not checked yet."""

from msgspec import Struct

from rfreport.config.layers import LayerSpec

INPUT = "input"


class NetworkSpec(Struct, frozen=True):
    layers: list[LayerSpec] = []
    outputs: dict[str, str] = {}  # each output's name, and its layer. If empty: every layer that no other reads
    aliases: dict[str, str] = {}  # other names for layers: a block's, or that of a model's input
    single_size: str | None = None  # why these layers hold at one input size only, if they do
    stated_params: int | None = None  # the model's own total, where it knows more than the layers do
    size_dependent: frozenset[str] = frozenset()  # layers whose keys were worked out from the sizes before them

    def resolver(self) -> dict[str, str]:
        """Every name that a user may give, and the layer that it stands for."""
        return {INPUT: INPUT} | self.outputs | self.aliases | {layer.name: layer.name for layer in self.layers}
