"""Draft layers to a NetworkSpec: those that an output needs, named, and with their weights counted once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rfreport.config.layers import LINEAR
from rfreport.config.spec import INPUT, NetworkSpec
from rfreport.readers.builder import grid
from rfreport.readers.builder.core import Builder, step_of
from rfreport.readers.builder.matched_sizes import RESIZERS, find_likes
from rfreport.readers.builder.moving import rolls, stacks
from rfreport.readers.builder.naming import wanted_names
from rfreport.readers.builder.values import DraftLayer, Tensor
from rfreport.readers.model import LayerList
from rfreport.text import printable

_WITH_WEIGHTS = (*LINEAR, "prelu")


class Finished(NamedTuple):
    spec: NetworkSpec
    names: dict[DraftLayer, str]
    params: int  # in the layers


def finish(
    builder: Builder, outputs: Mapping[str, Tensor] | Sequence[Tensor], kept: Sequence[DraftLayer] = ()
) -> Finished:
    """Outputs that the model gives no names go by those of their layers. `kept` layers stay though none needs them."""
    tensors = outputs.values() if isinstance(outputs, Mapping) else outputs
    ends = [grid.resolve_shuffle(builder, x).layer if x.rank > 3 else x.layer for x in tensors]
    kept = [layer for layer in kept if layer.purpose != "superseded"]
    kept += [layer for layer in builder.layers if layer.purpose == "state"]
    if any(layer.kind == "roll" for layer in builder.layers):
        rolls.drop_undone(needed_layers(builder, [*ends, *kept]), ends)
    samples = stacks.unstack_layers(needed_layers(builder, [*ends, *kept]))
    drafts = list(dict.fromkeys(draft for each in samples.values() for draft in each))
    for draft in drafts:
        if draft.mask:  # no attention took it in, and the scores before it have the field of all their keys
            draft.kind, draft.keys = (
                "opaque",
                {"reason": "it masks scores that are used on their own", "macs": 0, "params": 0},
            )
    find_likes(drafts, builder.sizes_as_numbers)
    wanted = wanted_names(drafts[1:])
    layers, names = LayerList(wanted.values()), {builder.image: INPUT}
    owners: dict[str, DraftLayer] = {}
    first_users: dict[Hashable, DraftLayer] = {}
    params = 0
    for draft in drafts[1:]:
        kind, keys = draft.kind, draft.keys
        owned = 0
        for name, count in draft.weights.items():
            if owners.setdefault(name, draft) is draft:
                owned += count
        params += owned
        if _belongs_to_this_size(draft) and not draft.sources[0].size_known:
            reason = "it depends on the size of a layer that is not known"
            kind, keys = "unknown", {"op": draft.origin.op, "reason": reason}
            draft.fixed_for_size = ""
        elif draft.weights_id is not None:
            if (first := first_users.setdefault(draft.weights_id, draft)) is not draft:
                keys = keys | {"shares": names[first], "params": None}
        elif draft.weights or kind in _WITH_WEIGHTS:
            lenders = [names[owners[name]] for name in draft.weights if owners[name] is not draft]
            keys = keys | _weight_keys(builder, draft, owned, lenders)
        sources = [names[source] for source in draft.sources]
        names[draft] = layers.add(wanted[draft], kind, sources, draft.origin.where, **keys)
    for draft, layer in zip(drafts[1:], layers.layers):
        if draft.like:
            layer.keys["like"] = names[draft.like]
    fixed = [it for it in drafts if it.fixed_for_size]
    spec = NetworkSpec(
        layers.layers,
        outputs=_outputs(outputs, [[names[sample] for sample in samples[end]] for end in ends]),
        aliases={printable(builder.image.name): INPUT} if builder.image.name else {},
        single_size=next(
            (f"the {it.fixed_for_size} of {names[it]} was worked out for this size" for it in fixed), None
        ),
        folded_norms=frozenset(names[it] for it in drafts if it.had_norm),
        possible_norms=frozenset(names[it] for it in _norms_in_doubt(drafts)),
        size_dependent=frozenset(
            names[it] for it in fixed if _belongs_to_this_size(it) and (it.listed or it.kind in RESIZERS)
        ),
    )
    return Finished(spec, {draft: names[each[0]] for draft, each in samples.items()} | names, params)


def _norms_in_doubt(layers: list[DraftLayer]) -> list[DraftLayer]:
    """A file in which a batch norm still follows a convolution has not had them folded."""
    if any(it.kind == "batchnorm" and it.sources[0].kind == "conv" for it in layers):
        return []
    return [it for it in layers if it.had_norm is None]


def _outputs(given: Mapping[str, Tensor] | Sequence[Tensor], layers: list[list[str]]) -> dict[str, str]:
    """Each output's name, and its layer. An output that is a stack is one for each sample: `NAME`, `NAME_2`."""
    if isinstance(given, Mapping):
        outputs = {
            printable(name if number == 1 else f"{name}_{number}"): layer
            for name, samples in zip(given, layers)
            for number, layer in enumerate(samples, 1)
        }
    else:
        outputs = {layer: layer for samples in layers for layer in samples}
    return {name: layer for name, layer in outputs.items() if layer != INPUT}


def needed_layers(builder: Builder, ends: Iterable[DraftLayer]) -> list[DraftLayer]:
    """The image, the listed layers, and all that they or the `ends` need, in order."""
    needed = {builder.image, *ends, *(layer for layer in builder.layers if layer.listed)}
    for layer in reversed(builder.layers):
        if layer in needed:
            needed.update(layer.sources)
            if layer.like:
                needed.add(layer.like)
    return [layer for layer in builder.layers if layer in needed]


def _belongs_to_this_size(layer: DraftLayer) -> bool:
    return bool(layer.fixed_for_size) and not layer.still_right and not layer.like


def _weight_keys(builder: Builder, layer: DraftLayer, owned: int, lenders: list[str]) -> dict[str, Any]:
    """What must be said of a layer's weights, where its type does not imply them."""
    if lenders and not owned:
        return {"shares": lenders[0]}
    shapes = tuple([source.shape for source in layer.sources])
    step = step_of(layer.kind, layer.keys, shapes, builder.framework, layer.like)
    implied = step.params == owned or (step.misfit and layer.kind != "unknown")
    return {} if implied else {"params": owned}
