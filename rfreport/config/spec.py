"""A network as it is declared, by a config or by a model: named layers whose keys are not checked yet."""

from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from rfreport.config.layers import SCHEMAS, Keys
from rfreport.config.source import Map
from rfreport.config.validate import checked
from rfreport.errors import InputError, Position

INPUT = "input"
# What a model's code keeps for the backward pass: by module, the fields of a Storage. Or a clause on why it is unknown.
KeptByCode = Mapping[str, tuple[int, ...]] | str


class LayerSpec(Struct, frozen=True):
    """A layer as a config or a model file declares it; `keys` are not checked yet."""

    name: str
    type: str
    sources: tuple[str, ...]
    keys: Map = field(default_factory=Map)
    dims: int | None = None  # where the type's spelling shows it

    @property
    def subject(self) -> str:
        return f"layer `{self.name}`: " if self.name else ""

    @property
    def reads(self) -> tuple[str, ...]:
        """Its sources. A further input goes by `input`, whichever line it follows."""
        return (INPUT,) if self.type == INPUT else self.sources

    @property
    def needs(self) -> tuple[str, ...]:
        like = self.keys.get("like")
        return (*self.reads, like) if like else self.reads

    def checked(self) -> Keys:
        return checked(self.keys, SCHEMAS[self.type], self.subject)

    def rewired(self, moves: dict[str, str], keys: tuple[str, ...] = ()) -> "LayerSpec":
        """Where it read a key of `moves`, it reads its value. So do these `keys`."""
        changed = {key: moves[self.keys[key]] for key in keys if self.keys.get(key) in moves}
        sources = tuple(moves.get(source, source) for source in self.sources)
        return replace(self, sources=sources, keys=self.keys.updated(Map(changed)) if changed else self.keys)

    def with_keys(self, keys: Map) -> "LayerSpec":
        """A block or a glob may tell the layer that holds some weights to share them: it still holds them."""
        return replace(self, keys=keys.without("shares") if keys.get("shares") == self.name else keys)


class CodeRun(Struct, frozen=True):
    """How a model's code fared at one size."""

    runs: bool | None  # None if it was not read to its end
    size_read: Position | None  # the first line that reads a length which follows the input's size


class NetworkSpec(Struct, frozen=True):
    layers: list[LayerSpec] = []
    outputs: dict[str, str] = {}  # each output's name, and its layer. If empty: every layer that no other reads
    aliases: dict[str, str] = {}  # other names for layers: a block's, or that of a model's input
    single_size: str | None = None  # why these layers hold at one input size only, if they do
    stated_params: int | None = None  # the model's own total, where it knows more than the layers do
    size_dependent: frozenset[str] = frozenset()  # layers whose keys were worked out from the sizes before them
    fixed_size: tuple[int | None, ...] = ()  # the only input size that the model's file takes; None on an open axis
    code_run: CodeRun | None = None  # if the layers were read from code
    left_out: frozenset[str] = frozenset()  # names that it lost to `outputs` or `input.name`
    folded_norms: frozenset[str] = frozenset()  # convolutions that a batch norm followed in training
    possible_norms: frozenset[str] = frozenset()  # those of which the file does not show whether one did
    hides_in_place: bool = False  # it was exported from code whose activations may have run in place
    kept_by_code: KeptByCode | None = None

    @property
    def cut_short(self) -> bool:
        """Whether the model's code failed, so that the layers after the failure are missing."""
        return self.code_run is not None and self.code_run.runs is False

    def resolver(self) -> dict[str, str]:
        """Every name that a user may give, and the layer that it stands for."""
        return {INPUT: INPUT} | self.outputs | self.aliases | {layer.name: layer.name for layer in self.layers}

    def unread(self) -> list[str]:
        read = {source for layer in self.layers for source in layer.reads}
        return [layer.name for layer in self.layers if layer.name not in read]

    def named_outputs(self) -> dict[str, str]:
        return self.outputs or {name: name for name in self.unread()}

    def rewired(self, moves: dict[str, str], keys: tuple[str, ...] = ()) -> "NetworkSpec":
        """Whatever read a key of `moves` reads its value. So do these `keys` of each layer."""
        layers = [layer.rewired(moves, keys) for layer in self.layers]
        aliases = {name: moves.get(layer, layer) for name, layer in self.aliases.items()}
        return replace(self, layers=layers, outputs=moved_outputs(self.outputs, moves), aliases=aliases)


def moved_outputs(outputs: dict[str, str], moves: dict[str, str]) -> dict[str, str]:
    """An output that goes by its layer's name takes that of its new layer. One with a name of its own keeps it."""
    moved = {}
    for name, old in outputs.items():
        new = moves.get(old, old)
        moved[new if name == old else name] = new
    return moved


def cycle_error(path: list[str], repeated: str, where: Position | None) -> InputError:
    """Each layer of `path` needs the next, and the last needs `repeated`."""
    cycle = " -> ".join([*path[path.index(repeated) :][:20], repeated])
    return InputError(f"layers read each other in a cycle ({cycle}); change one `from`", where)
