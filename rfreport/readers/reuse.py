"""Work that the variants of a sweep have in common."""

from typing import Any

from msgspec.structs import replace

from rfreport.config import overrides
from rfreport.config.arithmetic import Params
from rfreport.config.blocks import LinesByBlock, expand, params_read
from rfreport.config.source import Map
from rfreport.config.spec import INPUT, NetworkSpec
from rfreport.config.top_level import Config

_MOST_EXPANSIONS = 32


class Reuse:
    """For configs that differ in their `params` alone."""

    def __init__(self) -> None:
        self._expansions: dict[str, NetworkSpec] = {}
        self._layers: Any = None
        self._lines: LinesByBlock = {}
        self._edits: list[Map] = []
        self._params_read: set[str] = set()

    def expanded(self, config: Config, params: Params) -> tuple[NetworkSpec, list[Map]]:
        """A config's `layers`, and the overrides that remain once those of the blocks' uses are applied."""
        if self._layers is None:
            layers, edits = config.network["layers"], []
            for override in config.overrides:
                layers, rest = overrides.edit_block_uses(layers, override) if override else (layers, override)
                edits.append(rest)
            self._layers, self._edits = layers, edits
            self._params_read = params_read(layers, config.blocks) if params else set()
        values = repr([params.get(name) for name in self._params_read])
        if values not in self._expansions:
            if len(self._expansions) >= _MOST_EXPANSIONS:
                self._expansions.clear()
            where = config.network.where("layers")
            spec = expand(self._layers, where, config.blocks, params, {INPUT: INPUT}, lines=self._lines)
            self._expansions[values] = replace(spec, outputs={})
        return self._expansions[values], self._edits
