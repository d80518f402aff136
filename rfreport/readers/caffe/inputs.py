"""The ways in which a prototxt declares its inputs, and which of its layers run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rfreport.errors import InputError, Position
from rfreport.readers.caffe.prototxt import CaffeLayer
from rfreport.readers.layered.rows import Lengths


class Source(NamedTuple):
    blob: str
    lengths: Lengths  # none where not even their number is known
    where: Position


def running(net: Any, layers: list[CaffeLayer]) -> list[CaffeLayer]:
    """The layers of the test phase; those of the `deploy` stage or of training if only they have an input."""
    state = net.state
    for phase, stages in ((state.phase, {*state.stage}), ("TEST", {"deploy"}), ("TRAIN", {*state.stage})):
        chosen = [layer for layer in layers if _runs(layer.message, phase, state.level, stages)]
        if net.input or any(not layer.message.bottom and layer.message.top for layer in chosen):
            return chosen
    remedy = "add a layer of type `Input` with its shape, or choose a stage with `state { stage: ... }`"
    raise InputError(f"the network has no input; {remedy}", layers[0].where)


def _runs(message: Any, phase: str, level: int, stages: set[str]) -> bool:
    def met(rule: Any) -> bool:
        return (
            rule.phase in ("", phase)
            and (not rule.HasField("min_level") or level >= rule.min_level)
            and (not rule.HasField("max_level") or level <= rule.max_level)
            and stages.issuperset(rule.stage)
            and stages.isdisjoint(rule.not_stage)
        )

    return any(map(met, message.include)) if message.include else not any(map(met, message.exclude))


def sources(net: Any, layers: list[CaffeLayer], start: Position) -> Iterator[Source]:
    if net.input_dim and len(net.input_dim) % max(len(net.input), 1):
        raise InputError("each `input` needs its own `input_dim` lines: batch, channels, height and width", start)
    for index, blob in enumerate(net.input):
        count = len(net.input_dim) // len(net.input)
        shapes = [shape.dim for shape in net.input_shape[index : index + 1]]
        yield _source(blob, shapes[0] if shapes else net.input_dim[index * count : (index + 1) * count], start)
    for layer in layers:
        if not layer.message.bottom:
            for index, blob in enumerate(layer.message.top):
                yield _source(blob, _lengths(layer, index), layer.where)


def _source(blob: str, lengths: Lengths, where: Position) -> Source:
    return Source(blob, [length if length and length > 0 else None for length in lengths], where)


def _lengths(layer: CaffeLayer, top: int) -> Lengths:
    message = layer.message
    dummy, memory, images = message.dummy_data_param, message.memory_data_param, message.image_data_param
    if shapes := message.input_param.shape or dummy.shape:
        return list(shapes[min(top, len(shapes) - 1)].dim)
    if dummy.channels and dummy.height and dummy.width:
        return [None, *(values[min(top, len(values) - 1)] for values in (dummy.channels, dummy.height, dummy.width))]
    if top:
        return []  # labels
    if layer.foreign_field():
        return []  # a fork's field may change the shape
    if message.HasField("memory_data_param"):
        return [None, memory.channels, memory.height, memory.width]
    transform = message.transform_param
    crop = (
        transform.crop_size or message.data_param.crop_size or images.crop_size or message.window_data_param.crop_size
    )
    resize = transform.resize_param
    fixed = resize.resize_mode in ("WARP", "FIT_LARGE_SIZE_AND_PAD")  # otherwise the size follows each picture's
    height = crop or (fixed and resize.height) or images.new_height
    width = crop or (fixed and resize.width) or images.new_width
    channels = len(transform.mean_value) if len(transform.mean_value) > 1 else None  # one mean serves any number
    if layer.type == "imagedata":
        channels = 3 if images.is_color else 1
    return [None, channels, height, width] if height or channels else []
