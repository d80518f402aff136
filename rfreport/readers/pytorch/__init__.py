"""PyTorch modules, and torchvision's and timm's by name: exported to ONNX at each size, and read from there."""

import copy
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache, partial
from importlib import import_module
from itertools import chain
from typing import Any

import onnx
from msgspec.structs import replace

from rfreport.config.spec import NetworkSpec
from rfreport.config.words import type_word
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.model import Model
from rfreport.readers.onnx.calls import OWN_DOMAIN
from rfreport.readers.onnx.reader import Reader
from rfreport.text import by_axis

_OPSET = 18
_IMAGE = "rfreport::image"  # no parameter can have this name
_ADAPTIVE_POOLS = [(mode, dims) for mode in ("avg", "max") for dims in (1, 2, 3)]
_TRIAL_LENGTH = 32
_MOST_VALUES = 2**27  # of an input, since tracing runs the module once


def open_model(source: object, input_name: str | None = None) -> Model:  # noqa: ARG001
    _imported("torch")
    from rfreport.readers.pytorch.loading import load_module

    module, size, title = load_module(source)
    module = _own_copy(module)
    dims, channels = _input_of(module.eval())
    return Model(cache(partial(_graph, module, channels or 1)), dims, channels, size, title=title)


def _imported(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(f"this model needs `{error.name or package}`; run `pip install {package}`") from None


def _own_copy(module: Any) -> Any:
    """A copy on the CPU and in float32, so that the export can change nothing of the user's."""
    if not any(kind.__module__.startswith("torch.") for kind in type(module).__mro__) or not hasattr(module, "modules"):
        raise InputError(f"cannot analyse a `{type(module).__name__}`; give a path, a mapping or a `torch.nn.Module`")
    torch = _imported("torch")
    if isinstance(module, torch.jit.ScriptModule):
        raise InputError("this is a TorchScript module; give the one that it was made from, or export it to ONNX")
    while isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # behind `torch.compile`
    stand_ins = {}
    attributes = (value for part in module.modules() for value in vars(part).values() if torch.is_tensor(value))
    for tensor in chain(module.parameters(), module.buffers(), attributes):
        if torch.nn.parameter.is_lazy(tensor):
            raise InputError("the module has lazy layers, whose shapes are not set yet; run it once first")
        kind = torch.float32 if tensor.is_floating_point() else tensor.dtype
        plain = torch.zeros(tensor.shape, dtype=kind) if tensor.is_meta else tensor.detach().to("cpu", kind, copy=True)
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        stand_ins[id(tensor)] = torch.nn.Parameter(plain, requires_grad=False) if is_parameter else plain
    try:
        return copy.deepcopy(module, stand_ins)
    except Exception as error:
        raise InputError(
            f"the module cannot be copied ({_gist(error)}); export it to ONNX, and give the file"
        ) from error


def _input_of(module: Any) -> tuple[int, int | None]:
    """The input's axes and channels. The first convolution listed need not be the first to run, or to get them all."""
    nn = _imported("torch").nn
    convs = [part for part in module.modules() if isinstance(part, nn.modules.conv._ConvNd)]
    if not convs:
        shown = (type_word(type(part).__name__)[1] for part in module.modules())  # `MaxPool2d`
        if not (dims := next(filter(None, shown), None)):
            raise InputError(
                "the module has no layer that shows its input's axes; export it to ONNX, and give the file"
            )
        return dims, next((part.num_features for part in module.modules() if hasattr(part, "num_features")), None)
    guesses = dict.fromkeys((len(conv.kernel_size), conv.in_channels) for conv in convs)
    first = next(iter(guesses))
    usual = [(dims, channels) for dims in (first[0], 2, 1, 3) for channels in (3, 1, 2, 4)]
    hooks = [conv.register_forward_pre_hook(_stop) for conv in convs]
    try:
        return next((guess for guess in (first, *usual, *guesses) if _reaches_a_conv(module, *guess)), first)
    finally:
        for hook in hooks:
            hook.remove()


class _Reached(BaseException):
    """Ends a trial at the first convolution, and says whether that got what it takes."""


def _stop(conv: Any, inputs: Any) -> None:
    raise _Reached(inputs[0].shape[1] == conv.in_channels and inputs[0].ndim == len(conv.kernel_size) + 2)


def _reaches_a_conv(module: Any, dims: int, channels: int) -> bool:
    try:
        _runs(module, _imported("torch").zeros(1, channels, *[_TRIAL_LENGTH] * dims))
    except _Reached as reached:
        return bool(reached.args[0])
    return False


def _graph(module: Any, channels: int, size: Size) -> NetworkSpec:
    names = dict(module.named_parameters(remove_duplicate=False))
    first_names = {id(parameter): name for name, parameter in module.named_parameters()}
    parameters = {name: first_names[id(parameter)] for name, parameter in names.items()}
    model = _exported(module, channels, size)
    weights = {it.name for it in model.graph.input} - {_IMAGE}
    reading = Reader(model, None, parameters, weights).read(size)
    # Parameters that no layer reads, such as those of heads used in training only, still belong to the total.
    total = sum(parameter.numel() for parameter in module.parameters())
    counted = total == reading.params and all(layer.type != "unknown" for layer in reading.spec.layers)
    return replace(reading.spec, stated_params=None if counted else total)


def _exported(module: Any, channels: int, size: Size) -> onnx.ModelProto:
    torch = _imported("torch")
    shape = (1, channels, *size)
    if torch.Size(shape).numel() > _MOST_VALUES:
        raise InputError(f"a module is run once to trace it, and {by_axis(size)} is too large for that; use ONNX")
    image, failures = torch.zeros(shape), []
    for export in (_traced, _compiled):
        try:
            with _quiet(), torch.no_grad():
                return export(torch, module, image)
        except Exception as error:
            failures.append(error)
            if not _runs(module, image):
                raise InputError(
                    f"the module cannot run on an input of {by_axis(shape)} ({_gist(error)}); try another size, or "
                    "if it takes its input in another form, export it to ONNX and give the file"
                ) from error
    remedy = "export it to ONNX yourself, and give the file"
    raise InputError(f"PyTorch cannot export the module ({_gist(failures[0])}); {remedy}") from failures[-1]


def _runs(module: Any, image: Any) -> bool:
    with suppress(Exception), _quiet(), _imported("torch").no_grad():
        module(image)
        return True
    return False


def _traced(torch: Any, module: Any, image: Any) -> onnx.ModelProto:
    """By the older exporter, which takes a tenth of the time. Unfolded, each BatchNorm keeps its row."""
    file = io.BytesIO()
    export = partial(
        torch.onnx.export,
        module,
        (image,),
        file,
        dynamo=False,
        opset_version=_OPSET,
        input_names=[_IMAGE],
        export_params=False,
        do_constant_folding=False,
        keep_initializers_as_inputs=True,
        operator_export_type=torch.onnx.OperatorExportTypes.ONNX_FALLTHROUGH,
    )
    with _exportable(torch):
        try:
            # With open axes the graph shows which layer a size is taken from; some ops need fixed ones.
            export(dynamic_axes={_IMAGE: {axis: f"axis{axis}" for axis in range(2, image.ndim)}})
        except torch.onnx.OnnxExporterError:
            export()
    return onnx.ModelProto.FromString(file.getvalue())


def _compiled(torch: Any, module: Any, image: Any) -> onnx.ModelProto:
    """By the newer exporter, for code that needs sizes to be plain numbers."""
    program = torch.onnx.export(module, (image,), dynamo=True, input_names=[_IMAGE], optimize=False, verbose=False)
    model: onnx.ModelProto = program.model_proto
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """No warnings, logs or printing, and no mark on the random numbers."""
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), _imported("torch").random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        level = logging.root.manager.disable
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(level)


@contextmanager
def _exportable(torch: Any) -> Iterator[None]:
    """ONNX has no adaptive pooling, for which PyTorch would write a fixed window, and no fused transformer."""

    def symbolic(mode: str, dims: int) -> Any:
        def pool(graph: Any, x: Any, size: Any) -> Any:
            pooled = graph.op(f"{OWN_DOMAIN}::AdaptivePool", x, size, mode_s=mode)
            lengths = size.node().t("value").tolist() if size.node().kind() == "onnx::Constant" else [None] * dims
            if (shape := x.type().varyingSizes()) is not None:
                pooled.setType(x.type().with_sizes([*shape[:-dims], *lengths]))
            return (pooled, pooled) if mode == "max" else pooled

        return pool

    symbolics = {f"aten::adaptive_{mode}_pool{dims}d": symbolic(mode, dims) for mode, dims in _ADAPTIVE_POOLS}
    for name, function in symbolics.items():
        torch.onnx.register_custom_op_symbolic(name, function, _OPSET)
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)
        for name in symbolics:
            torch.onnx.unregister_custom_op_symbolic(name, _OPSET)


def _gist(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
