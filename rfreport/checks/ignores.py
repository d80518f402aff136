"""`ignore`: findings that a config accepts."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from rfreport.checks.finding import SEVERITIES, Finding
from rfreport.config.names import matching
from rfreport.config.selection import no_match
from rfreport.config.sizes import bare_numbers, on_axes, parse_size
from rfreport.config.source import Map
from rfreport.config.spec import NetworkSpec
from rfreport.config.top_level import Config, Ignore
from rfreport.config.validate import checked
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.text import one_line, suggestion


class Rule(NamedTuple):
    code: str
    layers: frozenset[str] | None
    sizes: tuple[Size, ...]  # none: all
    reason: str
    pattern: str | None  # its `layer`, as written


def rules(config: Config, spec: NetworkSpec, dims: int, configured: list[Size]) -> list[Rule]:
    """An inherited rule may have lost its layer. So may any rule, to `outputs` or to a failure in the model's code."""
    names, found = spec.resolver(), []
    for entry in (*config.ignore, *config.inherited_ignore):
        ignore = checked(entry, Ignore, "`ignore`: ")
        code = ignore.code.strip().lower().replace("_", "-")
        if code not in SEVERITIES:
            raise InputError(f"unknown code `{ignore.code}`: {suggestion(code, SEVERITIES)}", entry.where("code"))
        layers = None if ignore.layer is None else frozenset(names[name] for name in matching(ignore.layer, names))
        must_match = not spec.cut_short and any(entry is own for own in config.ignore)
        if ignore.layer and not layers and must_match and not matching(ignore.layer, spec.left_out):
            raise no_match(ignore.layer, names, "ignore", entry.where("layer"))
        sizes = _sizes(entry, ignore.size, dims, configured)
        found.append(Rule(code, layers, sizes, one_line(ignore.reason or ""), ignore.layer))
    return found


def _sizes(entry: Map, given: Any, dims: int, configured: list[Size]) -> tuple[Size, ...]:
    """`[480, 640]` is one size, unless the config has those two sizes and not that one."""
    where = entry.where("size")
    if given is None:
        return ()
    several = tuple(on_axes(parse_size(number, where), dims) for number in bare_numbers(given))
    if several and all(size in configured for size in several) and tuple(map(int, given)) not in configured:
        return several
    return (on_axes(parse_size(given, where), dims),)


def judged(finding: Finding, size: Size, accepted: list[Rule]) -> Finding:
    for rule in accepted:
        on_layer = rule.layers is None or finding.layer in rule.layers
        if rule.code == finding.code and (size in rule.sizes or not rule.sizes) and on_layer:
            return replace(finding, ignored=rule.reason)
    return finding
