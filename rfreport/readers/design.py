"""A config or a model, ready to be traced at any size."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rfreport.config import document as documents
from rfreport.config import overrides
from rfreport.config.blocks import Draft, expand, names_in
from rfreport.config.document import Document, Input
from rfreport.config.sizes import distinct, infer_dims, on_axes, parse_size, written_sizes
from rfreport.config.source import Map, from_python
from rfreport.config.validate import checked
from rfreport.errors import InputError
from rfreport.files import ZOOS, find_model, report_name
from rfreport.geometry.shapes import run
from rfreport.network.base import Size
from rfreport.network.graph import INPUT, Network
from rfreport.readers.assemble import assemble
from rfreport.readers.formats import open_model
from rfreport.readers.model import Graph


def load(source: object, size: Any = None) -> "Design":
    """Read a path, a shipped network's name, a mapping or a PyTorch module. `size` replaces the configured sizes."""
    if isinstance(source, Mapping):
        return Design("network", documents.parse(from_python(source)), size)
    if isinstance(source, str) and source.startswith(ZOOS):
        return Design(report_name(source), Document(model=source), size)
    if not isinstance(source, str | os.PathLike):
        return Design(type(source).__name__, Document(), size, module=source)
    path = find_model(os.fspath(source))
    return Design(report_name(path), documents.describe(path), size, path)


@dataclass
class _Version:
    """One of a model's graphs, or None for a config's own layers, and what has been made of it."""

    graph: Graph | None
    draft: Draft
    network: Network | None = None


class Design:
    def __init__(
        self, name: str, document: Document, size: Any = None, path: Path | None = None, module: object = None
    ) -> None:
        self.name = name
        self.document = document
        self.path = path
        self.input = checked(document.input, Input, "`input`: ")
        written, asked = written_sizes(document.input), [] if size is None else [parse_size(size)]
        self.model = None if "layers" in document.network else open_model(document.model or module)
        self._versions: dict[int, _Version] = {}  # by the identity of the graph, which several sizes may share
        if self.model:
            self.dims = self.model.dims
            if self.input.dims not in (None, self.dims):
                raise InputError(f"the model is {self.dims}-D; remove `dims`", document.input.where("dims"))
            if self.model.size and not written:
                written = [parse_size(self.model.size)]
        else:
            self.dims = self.input.dims or infer_dims(
                written or asked, self.draft(()).layers, bool(self.input.sample_rate)
            )
        self.configured_sizes = distinct(written, self.dims)
        self.sizes = [on_axes(size, self.dims) for size in asked] or self.configured_sizes
        if not self.sizes:
            remedy = "give one with `--size`, or in a config as `input: {sizes: [224]}`"
            raise InputError(f"the input size is not given; {remedy}", document.input.at or path)
        if self.input.sample_rate and self.dims > 1:
            message = f"`sample_rate` is for 1-D networks, and this one is {self.dims}-D; remove it, or set `dims: 1`"
            raise InputError(message, document.input.where("sample_rate"))
        if self.input.spacing and len(self.input.spacing.on(self.dims)) != self.dims:
            raise InputError("`spacing` takes one number, or one for each axis", document.input.where("spacing"))
        self.title = document.title or (self.model and self.model.title) or name
        self.framework = document.framework or (self.model.framework if self.model else None)
        self.channels = self.input.channels or (self.model.channels if self.model else None)

    def draft(self, size: Size) -> Draft:
        """The declared layers at a size, with every override applied."""
        return self._version(size).draft

    def network(self, size: Size) -> Network:
        version = self._version(size)
        if version.network is None:
            graph, draft, edited = version.graph or Graph([]), version.draft, any(self.document.overrides)
            stated = None if edited else graph.stated_params  # a total that the source states cannot follow an edit
            network = self._assembled(Graph(draft.layers, draft.outputs, graph.size_bound, stated))
            if graph.fitted and edited:
                self._check_fitted(graph, draft, network, size)
            version.network = network
        return version.network

    def _version(self, size: Size) -> _Version:
        graph = self.model.graph(size) if self.model else None
        if id(graph) not in self._versions:
            self._versions[id(graph)] = _Version(graph, self._revised(graph))
        return self._versions[id(graph)]

    def _assembled(self, graph: Graph) -> Network:
        return assemble(graph, self.dims, self.channels, self.framework)

    def _check_fitted(self, graph: Graph, draft: Draft, network: Network, size: Size) -> None:
        """Refuse an override that changes the sizes from which a later layer's amounts were worked out."""
        before, after = run(self._assembled(graph), size), run(network, size)
        declared, changed = {layer.name: layer.keys for layer in graph.layers}, None
        for layer in draft.layers:
            if changed and layer.name in graph.fitted and layer.keys == declared[layer.name]:
                raise InputError(
                    f"`override` changes the size of `{changed}`, but the {layer.type} `{layer.name}` was worked out "
                    "for the old sizes; override that too, with new amounts or `like`",
                    self.document.overrides[-1].at,
                )
            old = before.get(layer.name) or before.get(layer.sources[0] if layer.sources else "")
            if old and old.size and old.size != after[layer.name].size:
                changed = changed or layer.name

    def _revised(self, graph: Graph | None) -> Draft:
        document, written = self.document, self.document.network
        edits: list[Map] = document.overrides
        if graph:
            draft = Draft(graph.layers, {}, graph.outputs)
        else:
            layers, edits = written["layers"], []
            for override in document.overrides:
                layers, rest = overrides.edit_block_uses(layers, override) if override else (layers, override)
                edits.append(rest)
            draft = expand(layers, written.where("layers"), document.blocks, {INPUT: INPUT})
            draft.outputs = ()
        for override in edits:
            draft = overrides.apply(draft, override, document.blocks)
        if written.get("outputs") is not None:
            known, where = draft.resolver(), written.where("outputs")
            names = names_in(written["outputs"], where, "`outputs`")
            if missing := [name for name in names if name not in known]:
                raise overrides.no_match(missing[0], known, "output", where)
            draft.outputs = tuple(dict.fromkeys(known[name] for name in names))
        if not draft.layers:
            raise InputError("the network has no layers; it needs at least one", written.where("layers") or self.path)
        return draft
