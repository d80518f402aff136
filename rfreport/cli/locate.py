"""`rfreport locate`."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from math import prod
from typing import TYPE_CHECKING, Any

import click

from rfreport.cli.options import code_options, format_option, input_option, outputs_option, size_option
from rfreport.text import by_axis, number, plural

if TYPE_CHECKING:
    from rfreport.geometry.caveats import Caveats
    from rfreport.geometry.locate import Place
    from rfreport.geometry.trace import Trace


def _position(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    parts = re.split(r"\s*[,x×]\s*|\s+", text.strip("()[] "))
    if not all(re.fullmatch(r"[0-9]{1,18}", part) for part in parts):
        raise click.BadParameter("give whole numbers from 0, one for each axis, such as 2,2")
    return tuple(map(int, parts))


@click.command("locate")
@click.argument("model")
@click.argument("layer")
@click.argument("unit", required=False, callback=_position)
@click.option("--pixel", metavar="Y,X", callback=_position, help="In place of UNIT: the units that see this pixel.")
@click.option("--on", metavar="NAME", default="input", help="Measure on this input, or this earlier layer.")
@size_option
@input_option
@outputs_option
@format_option("text", "json")
@code_options
def command(
    model: str,
    layer: str,
    unit: tuple[int, ...] | None,
    pixel: tuple[int, ...] | None,
    on: str,
    size: str | None,
    input_name: str | None,
    outputs: tuple[str, ...],
    form: str,
    args: dict[str, Any],
) -> None:
    """Print one unit's field, or the units that see a pixel.

    UNIT counts from 0, height first: 2,2.
    """
    from rfreport.api import analyze
    from rfreport.geometry.caveats import caveats_on
    from rfreport.geometry.locate import further_inputs
    from rfreport.network.graph import AXIS_NAMES, INPUT
    from rfreport.writers.delimited import to_json
    from rfreport.writers.terminal import aligned

    if (unit is None) == (pixel is None):
        raise click.UsageError("give either a UNIT, such as 2,2, or --pixel Y,X")
    analysis = analyze(model, size, input_name=input_name, outputs=outputs, args=args)
    trace, name = analysis.trace, analysis.layer_named(layer)
    caveats = caveats_on(trace, name, analysis.layer_named(on))
    rows = [("input", trace.label)]
    if unit:
        place = analysis.locate(layer, unit, on)
        figures, box = asdict(place), place.box
        rows += _unit_rows(trace, name, place, caveats)
    else:
        seen = analysis.seen_by(layer, pixel or (), on)
        figures, box = asdict(seen), seen.box
        rows.append(("seen by", "at most " * seen.upper_bound + f"{plural(seen.units, 'unit')} of {layer}"))
    sides = [f"{axis} {first} to {last}" for axis, (first, last) in zip(AXIS_NAMES[len(analysis.size)], box)]
    rows.append(("box", "within " * bool(box and caveats.doubt) + (", ".join(sides) or "empty")))
    if caveats.doubt:
        rows.append(("upper bound", " ".join(caveats.doubt)))
    if unit and on == INPUT and (others := further_inputs(trace, name)):
        rows.append(("also reads", f"{', '.join(others)}: see --on {others[0]}. The rf covers every input on the grid"))
    click.echo(to_json(figures) if form == "json" else aligned(rows), nl=False)


def _unit_rows(trace: "Trace", layer: str, place: "Place", caveats: "Caveats") -> Iterator[tuple[str, str]]:
    from rfreport.geometry.caveats import opener_names

    node = trace.nodes[layer]
    area = prod(last - first + 1 for first, last in place.box) if place.box else 0
    pixels = "at most " * place.upper_bound + f"{place.pixels:,}"
    yield "center", ", ".join(map(number, place.center)) if place.center else "none"
    yield "rf", by_axis(place.rf) if place.rf else "unknown" if node.local else "no local field"
    yield "pixels", pixels + f" of the box's {area:,}" * (place.pixels < area)
    if node.local and node.context:
        yield "context", f"{node.context}, with no bound; the rf leaves that out"
        if first := next(opener_names(trace, caveats), None):
            later = caveats.openers.bit_count() - 1
            yield "brought by", first + f" and {plural(later, 'later layer')}" * bool(later)
