"""One forward pass of a module, on tensors without data."""

import dataclasses
import sys
from collections import deque
from collections.abc import Container, Iterator, Mapping, ValuesView
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from types import GeneratorType, MemberDescriptorType
from typing import Any

import torch
from torch.distributions import Distribution

from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.readers.pytorch.devices import OnCpu, wants_gpu
from rfreport.readers.pytorch.exact_types import exact_types
from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.hollow import lacks_values
from rfreport.readers.pytorch.inputs import ModuleInputs
from rfreport.readers.pytorch.lending import Loan
from rfreport.readers.pytorch.quiet import quiet
from rfreport.readers.pytorch.recorder import ON_VALUES, EndOfRecording, Recorder
from rfreport.readers.pytorch.recording import EarlyEnd, OutputPath, Recording
from rfreport.readers.pytorch.sites import SiteFinder

_DEEPEST_OUTPUT = 8
_OUT_OF_SIGHT = "it runs where its ops cannot be seen, as in another thread or a compiled extension"


def record(module: Any, inputs: ModuleInputs, size: Size, kept_whole: Container[str]) -> Recording:
    """In evaluation mode."""
    recording = _one_pass(module, inputs, size, kept_whole, nullcontext())
    if recording.end and recording.end.error and wants_gpu(recording.end.error):
        return _one_pass(module, inputs, size, kept_whole, OnCpu())  # not from the start, since it slows every op
    return recording


def _one_pass(
    module: Any, inputs: ModuleInputs, size: Size, kept_whole: Container[str], devices: AbstractContextManager[Any]
) -> Recording:
    shapes = [tensor.shape(size) for tensor in inputs.tensors]
    loan = Loan(module)
    sites = SiteFinder(loan.paths, loan.held_twice, sys._getframe())
    recorder = Recorder(loan, sites, kept_whole)
    with quiet(), _plain_ops(), exact_types(part for _, part in loan.parts), loan.lent():
        given = {}
        for tensor, shape in zip(inputs.tensors, shapes):
            dtype = getattr(torch, tensor.dtype) if tensor.dtype else loan.dtype
            given[tensor.name] = recorder.new_input(tensor.name, TensorForm.contiguous(shape, dtype))
        by_position = [given.pop(tensor.name) for tensor in inputs.tensors[: inputs.by_position]]
        try:
            with recorder, devices:
                if any(getattr(part, "training", False) for _, part in loan.parts):
                    with suppress(NotImplementedError):  # an exported module has its mode built in
                        module.eval()
                returned = list(_tensors_in(module(*by_position, **given), ()))  # a generator runs only now
            sites.forget()
            found = [(path, recorder.value_of(tensor)) for path, tensor in returned]
            recorder.recording.outputs = [(path, value) for path, value in found if value.varies]
        except EndOfRecording:
            pass
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            end = _failure(error, recorder.failed, sites)
            if recorder.recording.calls_on_boxes:  # the number of boxes that was assumed may be the cause
                end = end._replace(reason=ON_VALUES, error=None)
            elif lacks_values(error):
                end = end._replace(reason=_OUT_OF_SIGHT, error=None)
            recorder.recording.end = recorder.recording.end or end
        finally:
            recorder.constants.restore()
            sites.forget()
    recorder.recording.params = loan.params
    recorder.recording.kept = recorder.ledger.result(inputs.batch(size))
    if recorder.recording.end or recorder.recording.calls_on_boxes:
        recorder.recording.kept = "what the model's code runs depends on values"
    if any(isinstance(part, torch.jit.ScriptModule) for _, part in loan.parts):
        recorder.recording.unseen_code = Position("TorchScript")
    return recorder.recording


@contextmanager
def _plain_ops() -> Iterator[None]:
    """Without compilers and fused transformers. Below autograd, an op such as `linear` arrives whole."""
    with ExitStack() as stack:
        # No graph is built below autograd. The two modes only show where the model's own code turns them off.
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autograd.forward_ad._set_fwd_grad_enabled(True))
        stack.enter_context(torch.jit.optimized_execution(False))
        if "torch._dynamo" in sys.modules:  # else nothing is compiled, and importing it takes seconds
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        # A distribution would look at the values of its arguments, only to check them.
        stack.callback(Distribution.set_default_validate_args, Distribution._validate_args)
        Distribution.set_default_validate_args(False)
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
    elif isinstance(value, GeneratorType) and len(path) > 1:
        return  # one that an object merely holds is the user's to run
    elif len(path) < _DEEPEST_OUTPUT:
        for key, item in _parts(value):
            yield from _tensors_in(item, (*path, key))


def _parts(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, Mapping):
        return [(str(key), item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(zip(getattr(value, "_fields", range(len(value))), value))
    if isinstance(value, deque | GeneratorType | ValuesView):
        return list(enumerate(value))
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    if isinstance(value, torch.nn.Module | type):
        return []
    kinds = [kind for kind in type(value).__mro__ if "__slots__" in vars(kind)]
    slots = [name for kind in kinds for name, it in vars(kind).items() if isinstance(it, MemberDescriptorType)]
    return [*((name, getattr(value, name, None)) for name in slots), *getattr(value, "__dict__", {}).items()]
