"""One forward pass of a module, on tensors without data."""

import dataclasses
import sys
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.inputs import ModuleInputs
from rfreport.readers.pytorch.lending import Loan
from rfreport.readers.pytorch.quiet import quiet
from rfreport.readers.pytorch.recorder import ON_VALUES, EndOfRecording, Recorder
from rfreport.readers.pytorch.recording import EarlyEnd, OutputPath, Recording
from rfreport.readers.pytorch.sites import SiteFinder

_DEEPEST_OUTPUT = 8


def record(module: Any, inputs: ModuleInputs, size: Size, kept_whole: Container[str]) -> Recording:
    """In evaluation mode."""
    shapes = [tensor.shape(size) for tensor in inputs.tensors]
    loan = Loan(module)
    sites = SiteFinder(loan.paths, sys._getframe())
    recorder = Recorder(loan, sites, kept_whole)
    with quiet(), _plain_ops(), loan.lent():
        given = {}
        for tensor, shape in zip(inputs.tensors, shapes):
            dtype = getattr(torch, tensor.dtype) if tensor.dtype else loan.dtype
            given[tensor.name] = recorder.new_input(tensor.name, TensorForm.contiguous(shape, dtype))
        by_position = [given.pop(tensor.name) for tensor in inputs.tensors[: inputs.by_position]]
        try:
            with recorder:
                module.eval()
                returned = module(*by_position, **given)
            found = [(path, recorder.value_of(tensor)) for path, tensor in _tensors_in(returned, ())]
            recorder.recording.outputs = [(path, value) for path, value in found if value.varies]
        except EndOfRecording:
            pass
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            end = _failure(error, recorder.failed, sites)
            if recorder.recording.calls_on_boxes:  # the number of boxes that was assumed may be the cause
                end = end._replace(reason=ON_VALUES, error=None)
            recorder.recording.end = recorder.recording.end or end
        finally:
            recorder.constants.restore()
    recorder.recording.params = loan.params
    if any(isinstance(part, torch.jit.ScriptModule) for _, part in loan.parts):
        recorder.recording.unseen_code = Position("TorchScript")
    return recorder.recording


@contextmanager
def _plain_ops() -> Iterator[None]:
    """Without gradients, compilers and fused transformers. Below autograd, an op such as `linear` arrives whole."""
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.jit.optimized_execution(False))
        if "torch._dynamo" in sys.modules:  # else nothing is compiled, and importing it takes seconds
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        stack.enter_context(torch._C._AutoDispatchBelowADInplaceOrView())
        yield


def _failure(error: BaseException, failed_op: EarlyEnd | None, sites: SiteFinder) -> EarlyEnd:
    """The op that raised the error, even if the model's code put it in other words; else the line that did."""
    cause: BaseException | None = error
    while cause and failed_op:
        # TorchScript makes an error of its own, with the op's message inside.
        if cause is failed_op.error or str(failed_op.error) in str(cause):
            return failed_op
        cause = cause.__cause__ or cause.__context__
    return EarlyEnd("", sites.of_error(error), None, error)


def _tensors_in(value: Any, path: OutputPath) -> Iterator[tuple[OutputPath, Any]]:
    """Each tensor in what a module returns, with the keys, field names and indices that lead to it."""
    if isinstance(value, torch.Tensor):
        yield path, value
    elif len(path) < _DEEPEST_OUTPUT:
        for key, item in _parts(value):
            yield from _tensors_in(item, (*path, key))


def _parts(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, Mapping):
        return [(str(key), item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(zip(getattr(value, "_fields", range(len(value))), value))
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    if isinstance(value, torch.nn.Module | type):
        return []
    return list(getattr(value, "__dict__", {}).items())
