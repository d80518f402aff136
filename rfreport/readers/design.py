"""A config or a model, ready to be traced at any size."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rfreport.config import overrides, top_level
from rfreport.config.arguments import with_params
from rfreport.config.selection import LayerFinder, starting_at, with_outputs
from rfreport.config.sizes import distinct, infer_dims, on_axes, parse_size, written_sizes
from rfreport.config.source import Map, from_python
from rfreport.config.spec import LayerSpec, NetworkSpec
from rfreport.config.sweep import resolved
from rfreport.config.tensors import InputTensor, parse_tensors
from rfreport.config.top_level import Config, InputKeys
from rfreport.config.validate import checked
from rfreport.errors import InputError
from rfreport.files import find_model, report_name
from rfreport.geometry.shapes import run
from rfreport.network.base import Size
from rfreport.network.conventions import default_target
from rfreport.network.graph import AXES, INPUT, ModelCode, Network
from rfreport.readers.assemble import assemble
from rfreport.readers.formats import open_model
from rfreport.readers.model import InputHints, Model
from rfreport.readers.reuse import Reuse
from rfreport.references import (
    ZOOS,
    CodeReference,
    NamedModel,
    arguments_of,
    code_reference,
    is_code_trusted,
    require_consent,
)
from rfreport.text import by_axis, printable


def load(
    source: object,
    size: Any = None,
    input_name: str | None = None,
    outputs: Sequence[str] = (),
    args: Mapping[str, Any] | None = None,
    tensors: Any = None,
) -> "Design":
    """Read a path, a shipped network's name, a Python model's name, a mapping or a PyTorch module.

    `size`, `input_name`, `outputs`, `tensors` and each of `args` replace what a config says.
    """
    name, config, path = _described(source)
    top_level.add_arguments(config, {**arguments_of(source), **(args or {})}, None)
    for named in (config.model, config.baseline):
        if isinstance(named, CodeReference):
            require_consent(named)
    top_level.narrow(config, input_name, outputs)
    if tensors is not None:
        config.input = config.input.updated(Map({"tensors": from_python(tensors)}))
    settings = checked(config.input, InputKeys, "`input`: ")
    asked = written_sizes(config.input) if size is None else [parse_size(size)]
    lengths = asked[0].lengths if asked else None
    dims = settings.dims or (len(lengths.values) if lengths and not lengths.bare else None)
    hints = InputHints(lengths.values if lengths else None, dims, settings.sample_rate)
    read = partial(open_model, input_name=settings.name, tensors=_tensors(config), hints=hints)
    return DesignRecipe(name, config, path, source, size, settings.name, read).design(config)


@dataclass
class DesignRecipe:
    """What a design is made from, so that it can be made again with other `params`."""

    name: str
    config: Config  # as it was read, before `input.name` took a part
    path: Path | None
    source: object
    size: Any
    start: str | None  # `input.name`
    read: Callable[[Any], Model]
    _reuse: Reuse = field(default_factory=Reuse)
    _last_model: tuple[str, Model] | None = None  # with its arguments

    def design(self, config: Config) -> "Design":
        """`config` is the one that was loaded, or that of a variant."""
        model = None if "layers" in config.network else self._model(config)
        design = self._designed(config, model)
        design.origin = self
        return design

    def _designed(self, config: Config, model: Model | None) -> "Design":
        name, size, path, start = self.name, self.size, self.path, self.start
        if start is None:
            return Design(name, config, model, size, path, self._reuse)
        whole = _before_start(name, config, model, size, path)
        finder = LayerFinder(whole.spec(whole.sizes[0]))
        layer = finder.layer(printable(start), "the input", config.input.where("name") or path)
        if layer == INPUT:  # the reader knew the name
            return Design(name, config, model, size, path)
        return _from_layer(whole, layer, config, size)

    def _model(self, config: Config) -> Model:
        args = model_arguments(config)
        if self._last_model is None or self._last_model[0] != repr(args):
            self._last_model = repr(args), _opened(replace(config, args=args), self.source, self.read)
        return self._last_model[1]


def model_arguments(config: Config) -> Map:
    if not config.params:
        return config.args
    args, params = config.args, resolved(config.params)
    return Map({key: with_params(args[key], params, args.where(key)) for key in args}, args.at, args.places)


def _tensors(config: Config) -> list[InputTensor]:
    where = config.input.where("tensors")
    tensors = parse_tensors(config.input.get("tensors"), where)
    if tensors and ("layers" in config.network or isinstance(config.model, Path)):
        raise InputError("`tensors` is for PyTorch modules; a file or a list of layers declares its own inputs", where)
    return tensors


def _described(source: object) -> tuple[str, Config, Path | None]:
    """A source's name, its config or the one that it implies, and its file."""
    if isinstance(source, Mapping):
        return "network", top_level.from_mapping(source), None
    if isinstance(source, CodeReference):  # a config's baseline
        return source.name, Config(model=source), None
    if isinstance(source, str) and source.startswith(ZOOS):
        return report_name(source), Config(model=source), None
    if isinstance(source, str) and (code := code_reference(source)):
        folder = source.folder if isinstance(source, NamedModel) else Path()
        return code.name, Config(model=code._replace(folder=folder, is_typed=True)), None
    if isinstance(source, str | os.PathLike):
        path = find_model(os.fspath(source))
        return report_name(path), top_level.describe(path), path
    return type(source).__name__, Config(), None


def _opened(config: Config, source: object, read: Callable[[Any], Model]) -> Model:
    if isinstance(config.model, CodeReference):
        from rfreport.readers.code import open_code

        origin = config.files[0].parent if config.files else config.model.folder
        return open_code(config.model, dict(config.args), origin, read)
    if isinstance(config.model, str):
        return read(NamedModel(config.model, config.args))
    return read(config.model or source)


def _before_start(name: str, config: Config, model: Model | None, size: Any, path: Path | None) -> "Design":
    """The network as it was before `input.name` was given. If it had no size, the new input's will do to read it."""
    settings = config.input_before_name
    if "sizes" in settings or (model and model.size):
        return Design(name, replace(config, input=settings), model, None, path)
    return Design(name, replace(config, input=config.input.without("channels")), model, size, path)


def _from_layer(whole: "Design", layer: str, config: Config, size: Any) -> "Design":
    """The network from a layer on. Unless they are given, its sizes and channels are those that the layer had."""
    where = config.input.where("name") or whole.path
    shapes = {old: run(whole.network(old), old)[layer].step.shape for old in whole.sizes}
    parts = {shape.size: starting_at(_without_code(whole.spec(old)), layer, where) for old, shape in shapes.items()}
    own = whole.model.size if whole.model else None
    fixed_size = run(whole.network(own), own)[layer].size if own and whole.spec(own).fixed_size else None
    parts = {new: replace(part, fixed_size=fixed_size or ()) for new, part in parts.items()}
    first = next(iter(parts.values()))

    def spec(new: Size) -> NetworkSpec:
        if new not in parts and first.single_size:
            remedy = f"leave the size out, and it is the one that `{layer}` has"
            raise InputError(f"the layers hold at one size only, since {first.single_size}; {remedy}", where)
        return parts.get(new, first)

    settings = config.input_since_name.without("name")
    if "sizes" not in settings:
        settings["sizes"] = [by_axis(new) for new in parts if new]
    model = Model(spec, whole.dims, shapes[whole.sizes[0]].channels, None, whole.framework, whole.title)
    return Design(whole.name, replace(config, input=settings, network=Map(), overrides=[]), model, size, whole.path)


def _without_code(spec: NetworkSpec) -> NetworkSpec:
    """What a module's code did says nothing of a part that starts within it."""
    kept = spec.kept_by_code and "the module's code cannot be run from an inner layer"
    return replace(spec, code_run=None, kept_by_code=kept)


@dataclass
class _Version:
    """What a config or a model declares at some sizes, and what has been made of it."""

    declared: NetworkSpec
    revised: NetworkSpec  # with every override applied
    network: Network | None = None


class Design:
    origin: DesignRecipe  # of one that `load` gives

    def __init__(
        self, name: str, config: Config, model: Model | None, size: Any, path: Path | None, reuse: Reuse | None = None
    ) -> None:
        self._reuse = reuse or Reuse()
        self.name = name
        self.config = config
        self.path = path
        self.params = resolved(config.params)
        self.trusts_code = is_code_trusted()  # for the baseline, which is read later
        self.input = checked(config.input, InputKeys, "`input`: ")
        written, asked = written_sizes(config.input), [] if size is None else [parse_size(size)]
        self.model = model
        self._versions: dict[int, _Version] = {}  # by the identity of the model's spec, which several sizes may share
        self._verdicts: dict[Size, bool | None] = {}
        if self.model:
            self.dims = self.model.dims
            if self.input.dims not in (None, self.dims):
                raise InputError(f"the model is {self.dims}-D; remove `dims`", config.input.where("dims"))
            if self.model.size and not written:
                written = [parse_size(self.model.size)]
        else:
            self.dims = self.input.dims or infer_dims(
                written or asked, self.spec(()).layers, bool(self.input.sample_rate)
            )
        self.configured_sizes = distinct(written, self.dims)
        self.sizes = [on_axes(size, self.dims) for size in asked] or self.configured_sizes
        if not self.sizes:
            remedy = "give one with `--size`, or in a config as `input: {sizes: [224]}`"
            raise InputError(f"the input size is not given; {remedy}", config.input.at or path)
        if self.input.time_axis and self.input.time_axis not in AXES[self.dims]:
            message = f"a {self.dims}-D network has no axis `{self.input.time_axis}`; remove `time_axis`, or give `w`"
            raise InputError(message, config.input.where("time_axis"))
        if self.input.spacing and len(self.input.spacing.on(self.dims)) != self.dims:
            raise InputError("`spacing` takes one number, or one for each axis", config.input.where("spacing"))
        self.title = config.title or (self.model and self.model.title) or name
        self.framework = config.framework or (self.model.framework if self.model else None)
        self.channels = self.input.channels or (self.model.channels if self.model else None)

    def spec(self, size: Size) -> NetworkSpec:
        """The declared layers at a size, with every override applied."""
        return self._version(size).revised

    def network(self, size: Size) -> Network:
        version = self._version(size)
        if version.network is None:
            version.network = self._network_of(version, size)
        return version.network

    def _network_of(self, version: _Version, size: Size) -> Network:
        network = self._assembled(version.revised)
        if version.declared.size_dependent and any(self.config.overrides):
            self._check_size_dependent(version, network, size)
        if code_run := version.declared.code_run:
            own = [self.model.size] if self.model and self.model.size else []
            size_read = code_run.size_read and printable(str(code_run.size_read.without_folder()))
            code = ModelCode(self._runs_at, self.network, (*self.configured_sizes, *own), size_read)
            network = replace(network, code=code)
        if (kept := version.declared.kept_by_code) is not None:
            is_edited = version.revised.layers != version.declared.layers
            unedited = partial(self._assembled, version.declared) if is_edited else None
            network = replace(network, kept_by_code=kept, unedited=unedited)
        return network

    def _runs_at(self, size: Size) -> bool | None:
        """Whether the model's code runs, and every layer fits. Many sizes are tried, so only the answer is kept."""
        if size not in self._verdicts:
            self._verdicts[size] = self._tried(size)
        return self._verdicts[size]

    def _tried(self, size: Size) -> bool | None:
        try:
            declared = self.model.spec(size) if self.model else NetworkSpec()
            if declared.cut_short:
                return False
            nodes = run(self._network_of(_Version(declared, self._revised(declared)), size), size)
        except InputError:
            return False
        codes = {node.step.misfit.code for node in nodes.values() if node.step.misfit}
        if codes - {"unknown-layer"}:
            return False
        if codes and any(self.config.overrides):  # the code ran as it is written, not as it is overridden
            return None
        return declared.code_run.runs if declared.code_run else None

    def _version(self, size: Size) -> _Version:
        declared = self.model.spec(size) if self.model else None
        if id(declared) not in self._versions:
            self._versions[id(declared)] = _Version(declared or NetworkSpec(), self._revised(declared))
        return self._versions[id(declared)]

    def _assembled(self, spec: NetworkSpec) -> Network:
        port_to = self.config.port_to or default_target(self.framework)
        return replace(
            assemble(spec, self.dims, self.channels, self.framework),
            batch=self.input.batch or 1,
            value_bytes=self.input.value_bytes,
            port_to=None if port_to == "none" else port_to,
            time_axis=self.input.time_index(self.dims),
            sample_rate=self.input.sample_rate,
        )

    def _check_size_dependent(self, version: _Version, network: Network, size: Size) -> None:
        """Refuse an override that changes the sizes from which a later layer's amounts were worked out."""
        before, after = run(self._assembled(version.declared), size), run(network, size)
        declared, changed = {layer.name: layer.keys for layer in version.declared.layers}, None
        for layer in version.revised.layers:
            if changed and layer.name in version.declared.size_dependent and layer.keys == declared[layer.name]:
                raise InputError(
                    f"`override` changes the size of `{changed}`, but the {layer.type} `{layer.name}` was worked out "
                    "for the old sizes; override that too, with new amounts or `like`",
                    self.config.overrides[-1].at,
                )
            old = before.get(layer.name) or before.get(layer.sources[0] if layer.sources else "")
            if old and old.size and old.size != after[layer.name].size:
                changed = changed or layer.name

    def _revised(self, declared: NetworkSpec | None) -> NetworkSpec:
        config, written = self.config, self.config.network
        edits: list[Map] = config.overrides
        if declared:
            spec = declared
        else:
            spec, edits = self._reuse.expanded(config, self.params)
        if spec.cut_short:
            return self._revised_up_to_failure(spec)
        for override in filter(None, edits):
            # A total that the model states cannot follow an edit.
            spec = replace(overrides.apply(spec, override, config.blocks, self.params), stated_params=None)
        partly_read = spec.code_run is not None and spec.code_run.runs is None
        if partly_read and any(edits) and not any(map(_is_open_end, spec.layers)):
            cause = "the model's code was read only up to its last `unknown` layer, so no `override` can complete it"
            raise InputError(f"{cause}; list the layers before it as `outputs`", config.overrides[-1].at)
        if written.get("outputs") is not None:
            spec = with_outputs(spec, written["outputs"], written.where("outputs") or self.path)
        if not spec.layers:
            raise InputError("the network has no layers; it needs at least one", written.where("layers") or self.path)
        return spec

    def _revised_up_to_failure(self, spec: NetworkSpec) -> NetworkSpec:
        """An override may name a layer that the code never reached, which must not hide the failure."""
        for override in self.config.overrides:
            for pattern in override:
                with suppress(InputError):
                    single = override.without(*(other for other in override if other != pattern))
                    spec = replace(overrides.apply(spec, single, self.config.blocks, self.params), stated_params=None)
        return spec


def _is_open_end(layer: LayerSpec) -> bool:
    """Whether a layer can stand for code that was not read."""
    return layer.type == "unknown" or layer.keys.get("box_macs") == "unknown"
