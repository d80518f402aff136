"""A tensor with a shape and no data."""

from typing import Any, NoReturn

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from rfreport.readers.pytorch.aliases import Alias
from rfreport.readers.pytorch.forms import TensorForm

CPU = torch.device("cpu")
_Plain = torch._C.TensorBase


class NoValuesError(RuntimeError):
    """An op got a hollow tensor, and no recorder saw it."""


def lacks_values(error: BaseException) -> bool:
    """Whether an error comes of a tensor's being hollow, and so says nothing about the model."""
    return isinstance(error, NoValuesError) or "Cannot access data pointer" in str(error)


class Hollow(torch.Tensor):  # type: ignore[misc]
    """It claims to be on the CPU, since code treats the meta device differently: `autocast` refuses it, for one."""

    form: TensorForm
    alias: Alias
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def of(cls, form: TensorForm, alias: Alias) -> "Hollow":
        tensor: Hollow = torch.Tensor._make_wrapper_subclass(
            cls, form.shape, form.strides, dtype=form.dtype, device=CPU
        )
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
            recorder.note_size_read(self, place)

    # So do values.

    def tolist(self) -> NoReturn:
        self._read_values("tolist")

    def numpy(self, **_options: Any) -> NoReturn:
        self._read_values("numpy")

    def data_ptr(self) -> NoReturn:
        self._read_values("data_ptr")

    def _read_values(self, method: str) -> NoReturn:
        if recorder := _recorder():
            recorder.end_at_values(method, self)
        self.__torch_dispatch__()


def _recorder() -> Any:
    return next((mode for mode in _get_current_dispatch_mode_stack() if hasattr(mode, "note_size_read")), None)
