"""Which of a graph's inputs is the image or signal. ONNX does not say, so it goes by their shapes and their uses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import prod

import onnx

from rfreport import limits
from rfreport.readers.model import unclear_image
from rfreport.readers.onnx.nodes import all_nodes, subgraphs
from rfreport.readers.onnx.operators import plain
from rfreport.readers.onnx.views import SHAPE_READERS

DeclaredShape = tuple[int | str, ...]  # a symbol's name, or "", where a length is left open

WINDOWS = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
_STATE_PLACES = {"LSTM": (5, 6), "DynamicQuantizeLSTM": (5, 6), "GRU": (5,), "RNN": (5,)}
_PRODUCTS = ("MatMul", "Gemm", "Einsum", *_STATE_PLACES)
_MOVES = (
    "Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather", "QuantizeLinear",
    "DequantizeLinear",
)  # fmt: skip


def declared_shape(info: onnx.ValueInfoProto) -> DeclaredShape:
    return tuple(dim.dim_value if dim.dim_value > 0 else str(dim.dim_param) for dim in info.type.tensor_type.shape.dim)


def choose_image(graph: onnx.GraphProto, shapes: Mapping[str, DeclaredShape]) -> str:
    """Of the inputs that are not states, the one with the most dimensions, and of those the largest."""
    if len(shapes) == 1:
        return next(iter(shapes))
    uses = Uses(graph)
    fresh = [name for name in shapes if uses.is_read(name) and not uses.is_state(name)] or list(shapes)
    windowed = _read_by_windows(graph, set(shapes))
    image = max(fresh, key=lambda name: _extent(shapes[name], name in windowed))
    rivals = [name for name in fresh if name != image and len(shapes[name]) >= 2]
    if rivals and _may_be_state(graph, image, rivals, shapes, windowed):
        signals = [name for name in rivals if name in windowed]
        if len(signals) == 1 and len(graph.output) > 1:  # the state is handed back beside the result
            return signals[0]
        raise unclear_image(name for name in fresh if name == image or name in rivals)
    return image


def _extent(shape: DeclaredShape, windowed: bool) -> tuple[int, ...]:
    lengths = [length if isinstance(length, int) else limits.LENGTH for length in shape]
    if len(shape) > 3:
        return len(shape), lengths[-2]  # an axis, whether channels come first or last
    # A signal's length cannot be told from its channels, and an embedding may have more values than a short signal.
    return len(shape), windowed, min(prod(lengths[1:]), limits.LENGTH)


def _may_be_state(
    graph: onnx.GraphProto, image: str, rivals: list[str], shapes: Mapping[str, DeclaredShape], windowed: set[str]
) -> bool:
    """Whether the model hands back an input's shape, as it does a state's, and nothing else speaks for that input."""
    if not any(_alike(shapes[image], declared_shape(output)) for output in graph.output):
        return False
    if not any(plain(node)[0] in WINDOWS for node in all_nodes(graph.node)):
        return len(graph.output) > 1
    return image not in windowed and any(name in windowed and shapes[name][2:] != shapes[image][2:] for name in rivals)


def _alike(first: DeclaredShape, second: DeclaredShape) -> bool:
    if len(first) != len(second):
        return False
    return all(one == other or isinstance(one, str) or isinstance(other, str) for one, other in zip(first, second))


def _read_by_windows(graph: onnx.GraphProto, inputs: set[str]) -> set[str]:
    """The inputs that a window slides over before they meet another input or a matrix product."""
    origins = {name: {name} for name in inputs}
    found: set[str] = set()
    for node in all_nodes(graph.node):
        op, names = plain(node)
        sources = set[str]().union(*(origins.get(name, ()) for name in names))
        if op in WINDOWS and len(sources) == 1 and not _has_one_tap(node):
            found |= sources
        if op in SHAPE_READERS:
            continue
        if sources and (op in _PRODUCTS or node.op_type in _PRODUCTS):
            sources = inputs
        origins |= dict.fromkeys(node.output, sources)
    return found


def _has_one_tap(node: onnx.NodeProto) -> bool:
    return any(attribute.name == "kernel_shape" and set(attribute.ints) == {1} for attribute in node.attribute)


class Uses:
    """What reads each tensor, also in branches and loop bodies."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._outputs = {output.name for output in graph.output}
        self._readers: dict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
        self._moved_to: dict[str, list[str]] = defaultdict(list)
        for node in all_nodes(graph.node):
            op, names = plain(node)
            for place, name in enumerate(names):
                if op in _MOVES and place == 0:
                    self._moved_to[name] += node.output
                elif op not in SHAPE_READERS:
                    self._readers[name].append((node, place))
            for branch in subgraphs(node) if op == "If" else ():
                for inner, outer in zip(branch.output, node.output):
                    self._moved_to[inner.name].append(outer)

    def _views(self, name: str) -> set[str]:
        """A tensor, and all that are made by only moving its values."""
        views, pending = {name}, [name]
        while pending:
            new = set(self._moved_to.get(pending.pop(), ())) - views
            views |= new
            pending += new
        return views

    def readers(self, name: str) -> Iterator[tuple[onnx.NodeProto, int]]:
        """The nodes that compute with a tensor's values, each with the place of that input among its plain ones."""
        for view in self._views(name):
            yield from self._readers.get(view, ())

    def is_read(self, name: str) -> bool:
        return any(self.readers(name)) or bool(self._views(name) & self._outputs)

    def is_state(self, name: str) -> bool:
        """Whether an input only starts recurrent layers, or is a streaming convolution's cache."""
        readers = list(self.readers(name))
        return bool(readers) and all(
            place in _STATE_PLACES.get(node.op_type, ()) or self._is_cache(node, place) for node, place in readers
        )

    def _is_cache(self, node: onnx.NodeProto, place: int) -> bool:
        """A cache is put in front of the new samples, and the end of both is handed back for the next call."""
        return node.op_type == "Concat" and place == 0 and any(self._views(it) & self._outputs for it in node.output)
