"""A config file's top level, with everything that it extends folded in."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from rfreport import limits
from rfreport.config.arguments import checked_arguments, written_arguments
from rfreport.config.layers import Count, Name
from rfreport.config.sizes import refuse_ambiguous_size
from rfreport.config.source import Map, entries, from_python, load
from rfreport.config.sweep import Sweep, parse_params, parse_sweep, refuse_idle_params
from rfreport.config.validate import as_map, canonical, checked, keys_of
from rfreport.config.values import Ratio
from rfreport.config.words import plain_word
from rfreport.errors import InputError, Position
from rfreport.files import CONFIG_SUFFIXES, find_model
from rfreport.references import ZOOS, CodeReference, code_reference
from rfreport.text import one_line

Framework = Literal["caffe", "tensorflow", "pytorch"]
ValueType = Literal["float32", "float16", "bfloat16", "float64"]
_VALUE_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2, "float64": 8}
PortTo = Literal["tensorflow", "pytorch", "caffe", "none"]


class InputKeys(Struct, frozen=True):
    """The network's input."""

    name: Annotated[Name | None, Meta(description="The model's input, or an inner tensor, to start from")] = None
    sizes: Any = None
    dims: Annotated[int, Meta(ge=1, le=3, title="1, 2 or 3")] | None = None
    channels: Count | None = None
    tensors: Annotated[Any, Meta(description="What a module's `forward` takes: each argument's shape, by name")] = None
    sample_rate: Annotated[float, Meta(gt=0, le=1e15, title="samples a second, such as `16000`")] | None = None
    spacing: Annotated[Ratio | None, Meta(description="Millimetres between pixels")] = None
    time_axis: Annotated[Literal["d", "h", "w"] | None, Meta(description="The axis that `sample_rate` is for")] = None
    batch: Annotated[Count | None, Meta(description="Samples at a time; for memory only. Default: 1")] = None
    dtype: Annotated[ValueType | None, Meta(description="Of the activations; for memory only")] = None

    @property
    def value_type(self) -> ValueType:
        return self.dtype or "float32"

    @property
    def value_bytes(self) -> int:
        return _VALUE_BYTES[self.value_type]

    def time_index(self, dims: int) -> int | None:
        """None for an image or a volume that has no time axis."""
        if dims > 1 and not (self.sample_rate or self.time_axis):
            return None
        return dims - 1 - "whd".index(self.time_axis or "w")


class Ignore(Struct, frozen=True):
    """Accepts a finding, which stays in the report with the severity `ignored`."""

    code: str
    reason: str | None = None
    layer: Name | None = None
    size: Any = None


class TopKeys(Struct, frozen=True):
    title: str | None = None
    description: str | None = None
    framework: Framework | None = None
    port_to: Annotated[PortTo | None, Meta(description="The port that page one and the findings speak of")] = None
    input: Any = None
    layers: Any = None
    blocks: Any = None
    outputs: Any = None
    model: Annotated[str | None, Meta(description="A model file, FILE.py:NAME, MODULE:NAME or timm:NAME")] = None
    args: Annotated[Any, Meta(description="Keyword arguments for the class or function that makes the model")] = None
    extends: str | None = None
    override: Any = None
    params: Annotated[Any, Meta(description="Values that `$name` stands for in layers, blocks, override and args")] = (
        None
    )
    sweep: Annotated[Any, Meta(description="Lists of values for `params`, or a list of variants")] = None
    baseline: str | None = None
    expect: Any = None
    ignore: Any = None


class Config(Struct):
    """The title, description, baseline, sweep and expectations are a config's own; the rest is inherited."""

    title: str | None = None
    description: str | None = None
    baseline: Path | str | CodeReference | None = None
    expect: list[Map] = []
    sweep: Sweep | None = None
    params: Map = field(default_factory=Map)
    framework: Framework | None = None
    port_to: PortTo | None = None
    input: Map = field(default_factory=Map)
    input_before_name: Map = field(default_factory=Map)  # what was inherited when `input.name` was given
    input_since_name: Map = field(default_factory=Map)  # and what was given with it, or later
    network: Map = field(default_factory=Map)  # `layers` and `outputs`, as written
    blocks: Map = field(default_factory=Map)
    model: Path | str | CodeReference | None = None
    args: Map = field(default_factory=Map)  # with their types, unlike every other value
    overrides: list[Map] = []  # oldest first
    ignore: list[Map] = []
    inherited_ignore: list[Map] = []
    files: list[Path] = []  # all that were read, or are named as the model
    references: list[tuple[str, Path | None]] = []  # each name that was looked up, and beside which file

    @property
    def is_made_by_python(self) -> bool:
        return isinstance(self.model, str | CodeReference)


def read(path: Path, chain: tuple[Path, ...] = ()) -> Config:
    config = parse(load(path), path, chain)
    config.files.insert(0, path)
    return config


def with_baseline(config: Config) -> list[Config]:
    """A config, and its baseline where that is not among the files that it extends."""
    baseline = config.baseline
    if not isinstance(baseline, Path) or baseline in config.files:
        return [config]
    return [config, describe(baseline)]


def describe(path: Path) -> Config:
    """A config, or the one that a model file implies."""
    return read(path) if path.suffix.lower() in CONFIG_SUFFIXES else Config(model=path, files=[path])


def from_mapping(mapping: Mapping[Any, Any]) -> Config:
    plain = {str(key): from_python(it, 1, key in ("params", "sweep")) for key, it in mapping.items() if key != "args"}
    config = parse(Map(plain))
    add_arguments(config, mapping.get("args"), None)
    return config


def add_arguments(config: Config, given: Any, where: Position | None) -> None:
    """Each replaces the inherited argument of its name."""
    if given is None or not (arguments := checked_arguments(given, where)):
        return
    if not config.is_made_by_python:
        remedy = "remove them, or name a model as `FILE.py:NAME`, `timm:NAME` or `torchvision:NAME`"
        raise InputError(f"arguments are for a model that Python makes; {remedy}", where)
    config.args = config.args.updated(Map(arguments, where))


def parse(content: Any, path: Path | None = None, chain: tuple[Path, ...] = ()) -> Config:
    start = Position(str(path), 1, 1) if path else None
    if not isinstance(content, Map):
        cause = "the file has no content" if content is None else "this is not a config"
        raise InputError(f"{cause}; a config is a mapping with `input` and `layers`", start)
    # `x-` keys are free, as a home for anchors.
    written = canonical(content.without(*(key for key in content if key.startswith("x-"))), keys_of(TopKeys))
    top = checked(written, TopKeys)
    given = [key for key in ("layers", "model", "extends") if written.get(key) is not None]
    if len(given) != 1:
        cause = f"`{given[0]}` and `{given[1]}` both give the network" if given else "there is no network"
        where = written.where(given[1] if given else "layers")
        raise InputError(f"{cause}; give one of `layers`, `model` and `extends` (with `override` for changes)", where)

    def find(key: str) -> Path | str | CodeReference:
        reference = written[key].strip()
        if reference.startswith(ZOOS):
            return str(reference)
        if code := code_reference(reference):
            return code._replace(folder=path.parent if path else Path(), where=written.where(key))
        references.append((reference, path))
        return find_model(reference, path, written.where(key))

    references: list[tuple[str, Path | None]] = []
    base = find(given[0]) if given != ["layers"] else None
    if base is None:
        config = Config(network=written)
    elif isinstance(base, Path) and base.suffix.lower() in CONFIG_SUFFIXES:
        config = _parent(base, (*chain, path) if path else chain, written.where(given[0]))
    else:
        config = Config(model=base, files=[base] if isinstance(base, Path) else [])
    if path and top.args is not None:
        add_arguments(config, written_arguments(path, written.where("args")), written.where("args"))
    config.title = top.title and one_line(top.title)
    config.description = top.description and one_line(top.description)
    config.baseline = find("baseline") if top.baseline else base if top.extends else None
    config.references += references
    config.framework = top.framework or config.framework
    config.port_to = top.port_to or config.port_to
    _set_input(config, top.input, written.where("input"))
    config.blocks = config.blocks.updated(as_map(top.blocks, written.where("blocks"), "`blocks`", "{name: ...}"))
    config.overrides.append(as_map(top.override, written.where("override"), "`override`", "{conv1: {stride: 1}}"))
    config.params = config.params.updated(parse_params(top.params, written.where("params")))
    config.sweep = parse_sweep(top.sweep, config.params, written.where("sweep"))
    if config.sweep:
        network = [config.network.get("layers"), config.blocks, config.overrides, config.args]
        refuse_idle_params(config.sweep, config.params, network)
    config.expect = _mappings(written, "expect", "{layer: conv1, rf: 7}")
    config.inherited_ignore += config.ignore
    config.ignore = _mappings(written, "ignore", "{code: gridding, reason: ...}")
    if top.outputs is not None:
        config.network = config.network.updated(Map({"outputs": top.outputs}, written.where("outputs")))
    return config


def narrow(config: Config, input_name: str | None, outputs: Sequence[str]) -> None:
    """Take the part that a command line asks for. The baseline and expectations are about the whole, so they go."""
    if input_name is not None:
        _set_input(config, Map({"name": input_name}), None)
    if outputs:
        config.network = config.network.updated(Map({"outputs": list(outputs)}))
    if input_name is not None or outputs:
        config.baseline, config.expect = None, []
        config.inherited_ignore, config.ignore = config.inherited_ignore + config.ignore, []


def _parent(path: Path, chain: tuple[Path, ...], where: Position | None) -> Config:
    if any(path.samefile(earlier) for earlier in chain):
        cycle = " -> ".join(file.name for file in (*chain, path))
        raise InputError(f"`extends` goes in a circle ({cycle}); one of them must list its own `layers`", where)
    if len(chain) > limits.NESTING:
        raise InputError(f"`extends` is more than {limits.NESTING} configs deep; shorten the chain", where)
    return read(path, chain)


def _set_input(config: Config, given: Any, where: Position | None) -> None:
    if given is None:
        config.input.at = config.input.at or where
        return
    if not isinstance(given, Map):
        refuse_ambiguous_size("input", given, where)
    for key in given if isinstance(given, Map) else ():
        if plain_word(key) == "size":
            refuse_ambiguous_size(key, given[key], given.where(key))
    own = canonical(given if isinstance(given, Map) else Map({"sizes": given}, where), keys_of(InputKeys), "`input`: ")
    if "name" in own:
        config.input_before_name = config.input.without(*config.input_since_name)
        config.input_since_name = Map()
    if "name" in own or config.input_since_name:
        config.input_since_name = config.input_since_name.updated(own)
    config.input = config.input.updated(own)
    config.input.at = where or config.input.at


def _mappings(written: Map, key: str, example: str) -> list[Map]:
    listed = entries(written.get(key), written.where(key))
    return [as_map(entry, where, f"an entry of `{key}`", example) for entry, where in listed]
