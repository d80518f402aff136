"""A tensor with a shape and no data."""

import sys
from collections.abc import Iterable
from typing import Any, NoReturn

import torch

from rfreport.readers.pytorch.aliases import Alias
from rfreport.readers.pytorch.forms import TensorForm, lists_tensors

CPU = torch.device("cpu")
PLAIN_ARGUMENTS = frozenset({int, float, bool, str, type(None)})
_Plain = torch._C.TensorBase
_make_wrapper = _Plain._make_wrapper_subclass


class NoValuesError(RuntimeError):
    """An op got a hollow tensor, and no recorder saw it."""


def lacks_values(error: BaseException) -> bool:
    """Whether an error comes of a tensor's being hollow, and so says nothing about the model."""
    return isinstance(error, NoValuesError) or "Cannot access data pointer" in str(error)


class Hollow(torch.Tensor):  # type: ignore[misc]
    """It claims to be on the CPU, since code treats the meta device differently: `autocast` refuses it, for one."""

    __slots__ = ("alias", "form")
    form: TensorForm
    alias: Alias
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def of(cls, form: TensorForm, alias: Alias) -> "Hollow":
        tensor: Hollow = _make_wrapper(cls, form.shape, form.strides, None, None, form.dtype, torch.strided, CPU)
        torch._C._set_throw_on_mutable_data_ptr(tensor)  # an extension that reads its memory gets an error, not a crash
        tensor.form = form
        tensor.alias = alias
        return tensor

    def become(self, form: TensorForm, alias: Alias) -> None:
        """Stand for another tensor from now on, as after `squeeze_` or an assignment to `data`."""
        with torch._C._DisableTorchDispatch():
            _Plain.data.__set__(self, Hollow.of(form, alias))
        self.form = form
        self.alias = alias

    @classmethod
    def __torch_dispatch__(cls, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise NoValuesError("this tensor was made while rfreport read a module, and has no values")

    def __repr__(self) -> str:
        return f"tensor(..., size={self.form.shape})"

    def __format__(self, _format_spec: str) -> str:
        return repr(self)

    def __deepcopy__(self, _memo: Any) -> Any:
        return self.clone()

    def as_subclass(self, kind: type) -> Any:
        """Another subclass may give ops another meaning, so it ends the pass."""
        return self.detach() if kind is torch.Tensor else _Plain.as_subclass(self, kind)

    @property
    def data(self) -> Any:
        return self.detach()

    @data.setter
    def data(self, tensor: Any) -> None:
        _recorder().rebind(self, tensor)

    # Sizes reach Python without an op, so the recorder is told.

    @property
    def shape(self) -> Any:
        self._note_size_read(None)
        return _Plain.size(self)

    def size(self, dim: int | None = None) -> Any:
        self._note_size_read(dim)
        return _Plain.size(self) if dim is None else _Plain.size(self, dim)

    def numel(self) -> Any:
        self._note_size_read(None)
        return _Plain.numel(self)

    nelement = numel

    def __len__(self) -> Any:
        self._note_size_read(0)
        return _Plain.size(self, 0)

    def _note_size_read(self, place: int | None) -> None:
        if self.alias.varies and (recorder := _recorder()):
            recorder.note_size_read(self, place, sys._getframe(2))

    # So do values.

    def tolist(self) -> NoReturn:
        self._read_values("tolist")

    def numpy(self, **_options: Any) -> NoReturn:
        self._read_values("numpy")

    def data_ptr(self) -> NoReturn:
        self._read_values("data_ptr")

    def _read_values(self, method: str) -> NoReturn:
        if recorder := _recorder():
            recorder.end_at_values(method, self, sys._getframe(2))
        self.__torch_dispatch__()


def form_of(tensor: Any) -> TensorForm:
    """Asking a hollow tensor itself would count as the model's reading its size."""
    return tensor.form if type(tensor) is Hollow else TensorForm.of(tensor)


def forms_of(arguments: Iterable[Any]) -> list[Any]:
    """An op's arguments as `outcome_of` takes them."""
    forms = []
    for argument in arguments:
        kind = type(argument)
        if kind is Hollow:
            forms.append(argument.form)
        elif kind in PLAIN_ARGUMENTS:
            forms.append(argument)
        elif kind is list or isinstance(argument, (list, tuple)):
            forms.append(tuple(forms_of(argument) if lists_tensors(argument) else argument))
        else:
            forms.append(TensorForm.of(argument) if isinstance(argument, torch.Tensor) else argument)
    return forms


def _recorder() -> Any:
    for depth in range(torch._C._len_torch_dispatch_stack()):
        if hasattr(mode := torch._C._get_dispatch_stack_at(depth), "note_size_read"):
            return mode
    return None
