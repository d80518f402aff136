"""A model as a config that a person can edit, checked against the model before it is handed over."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from rfreport import limits
from rfreport.analysis import Analysis, Study
from rfreport.config.layers import IMPORTED_ONLY
from rfreport.errors import InputError
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size, total
from rfreport.network.graph import INPUT
from rfreport.readers.design import Design, load
from rfreport.text import by_axis, compact, plural, printable
from rfreport.writers.config_blocks import Entry, entries
from rfreport.writers.config_folding import Folded, Line, fold

_REWORDED = ("sources", "options")  # columns that folding changes, and that hold no figure
_LISTED = 5
_OTHER_PARAMS = "other_params"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:  # noqa: ARG002
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        node = self.represent_sequence("tag:yaml.org,2002:seq", data)
        # After an open bracket, the config reader takes a bare word for the rest of a value such as `(3, 3)`.
        if any(isinstance(item, str) and "(" in item for item in data):
            for item in node.value:
                item.style = '"'
        return node


_Dumper.add_representer(list, _Dumper.represent_list)


def to_config(design: Design, fold_norms: bool = False) -> str:
    spec = design.spec(design.sizes[0])
    study = Study(design, [size for size in design.sizes if design.spec(size) is spec])
    network, by_name = study.analyses[0].trace.network, {layer.name: layer for layer in spec.layers}
    _refuse_imported_only(study.analyses[0].trace, design.path)
    folded = fold([by_name[layer.name] for layer in network.layers], network.outputs, design.framework, fold_norms)
    folded = _with_other_params(folded, study.analyses[0].trace)
    note = f"# Other sizes may need other layers: {printable(network.single_size)}.\n" if network.single_size else ""
    text = note + "".join(f"{line}\n" for line in _text(design, [it.size for it in study.analyses], folded))
    _verify(text, study, folded)
    return text


def _refuse_imported_only(trace: Trace, path: Path | None) -> None:
    layers = [layer for layer in trace.network.layers if layer.type in IMPORTED_ONLY]
    if layers:
        names = ", ".join(f"`{layer.name}` ({layer.type})" for layer in layers[:_LISTED])
        more = f" and {plural(len(layers) - _LISTED, 'other')}" * (len(layers) > _LISTED)
        remedy = "in a config with `model:`, give each a `type` under `override`, or remove it, and import that config"
        raise InputError(f"YAML cannot express {names}{more}; {remedy}", layers[0].where or path)


def _with_other_params(folded: Folded, trace: Trace) -> Folded:
    """A module can hold parameters that no layer uses, such as those of a head for training."""
    in_layers = total(*(node.step.params for node in trace.layers))
    if trace.params is None or in_layers is None or trace.params <= in_layers:
        return folded
    line = Line(_OTHER_PARAMS, "identity", (INPUT,), {"params": trace.params - in_layers})
    return folded._replace(lines=[*folded.lines, line])


def _flow(value: Any) -> str:
    """A value on one line."""
    text = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )
    return text.strip()[1:-1]


def _text(design: Design, sizes: list[Size], folded: Folded) -> Iterator[str]:
    written = [int(text) if (text := compact(size)).isdigit() else text for size in sizes]
    shows_dims = design.dims == 2 and max(map(max, sizes)) <= limits.BARE_IMAGE_SIZE
    settings: Entry = {
        "dims": None if shows_dims else design.dims,
        "channels": design.channels,
        "sizes": written,
        "batch": design.input.batch,
        "dtype": design.input.dtype,
        "sample_rate": design.input.sample_rate,
        "time_axis": design.input.time_axis,
        "spacing": design.input.spacing and design.input.spacing.plain(),
    }
    top = {
        "title": design.title,
        "description": design.config.description,
        "framework": design.framework,
        "port_to": design.config.port_to,
        "input": {key: value for key, value in settings.items() if value},
    }
    yield from (f"{key}: {_flow(value)}" for key, value in top.items() if value)
    blocks, layers = entries(folded.lines)
    if blocks:
        yield "blocks:"
    for name, block in blocks.items():
        yield f"  {name}:"
        if "params" in block:
            yield f"    params: {_flow(block['params'])}"
        yield "    layers:"
        yield from (f"      - {_flow(entry)}" for entry in block["layers"])
    yield "layers:"
    yield from (f"  - {_flow(entry)}" for entry in layers)
    read = {name for line in folded.lines for name in line.sources}
    unread = [line.name for line in folded.lines if line.name not in read]
    # `outputs` leaves out what it does not list, so the model's dead ends are listed too.
    dead_ends = [name for name in unread if name not in folded.outputs.values() and name != _OTHER_PARAMS]
    outputs = folded.outputs | {name: name for name in dead_ends}
    if any(name != layer for name, layer in outputs.items()):
        yield f"outputs: {_flow(outputs)}"
    elif list(outputs) != unread:
        yield f"outputs: {_flow(list(outputs))}"


def _verify(text: str, study: Study, folded: Folded) -> None:
    """Load the text as any config is loaded, and compare every figure."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "imported.yaml")
        path.write_text(text, encoding="utf-8")
        try:
            copies = Study(load(path)).analyses
        except InputError as error:
            raise InputError(f"YAML cannot express this model: {error.message}", study.design.path) from None
    for original, copy in zip(study.analyses, copies, strict=True):
        written, kept = _figures(copy), {"", *(line.name for line in folded.lines)}
        for (subject, column), had in _figures(original).items():
            value, moved = written.get((subject, column)), column == "params" and subject in folded.reweighted
            if subject in kept and value != had and not moved:
                what = f"the `{column}` of `{subject}`" if subject else f"the total `{column}`"
                change = f"{what} at {by_axis(copy.size)} would be {value}, not {had}"
                remedy = "name the model in a config with `model:`, and change it with `override`"
                raise InputError(f"YAML cannot express this model: {change}; {remedy}", study.design.path)


def _figures(analysis: Analysis) -> dict[tuple[str, str], Any]:
    table, trace = analysis.table("layers"), analysis.trace
    cells = {
        (node.name, str(column)): value
        for node, row in zip(trace.layers, table.to_dict("records"))
        for column, value in row.items()
        if column not in _REWORDED
    }
    return cells | {("", "params"): trace.params, ("", "macs"): trace.macs}
