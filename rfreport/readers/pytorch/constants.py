"""The tensors that stay real during a recording: what is made from sizes, buffers and plain numbers alone."""

from collections import defaultdict
from math import prod
from typing import Any

import torch

from rfreport.readers.pytorch.aliases import Alias, ViewOp
from rfreport.readers.pytorch.forms import OpSchema, TensorForm, tensors_in
from rfreport.readers.pytorch.hollow import CPU, forms_of
from rfreport.readers.pytorch.lending import hollow_constant
from rfreport.readers.pytorch.outcomes import outcome_of
from rfreport.readers.pytorch.recording import Recorded

# Larger constants have no data, so that a map of zeros or of noise costs no memory. Attention masks are made by
# comparing two smaller tensors, and may be larger.
_LARGEST_MADE = 2**20
_LARGEST_DERIVED = 2**26
_FILL_VALUES = {"ones_like": 1, "new_ones": 1}
_shares = torch._C._is_alias_of


class RealConstants:
    def __init__(self) -> None:
        self.aliases: dict[int, tuple[Any, Alias]] = {}  # by id; the tensor is kept so that the id stays its own
        self._made: set[int] = set()  # the storages that this pass allocated
        self._backups: dict[int, tuple[Any, Any]] = {}  # each other storage that it wrote to, and its old bytes
        self._used: dict[int, list[Recorded]] = defaultdict(list)  # the values in each storage that an op has read

    def alias_of(self, tensor: Any) -> Alias:
        if id(tensor) not in self.aliases:
            self.aliases[id(tensor)] = tensor, Alias(Recorded(tuple(tensor.shape), False, {}, tensor))
        return self.aliases[id(tensor)][1]

    def like(self, op: str, form: TensorForm, fill_value: Any) -> Any:
        """The result of `zeros_like` and its kin."""
        if prod(form.shape) > _LARGEST_MADE or op.startswith("rand"):
            return hollow_constant(form)
        tensor = torch.empty_strided(form.shape, form.strides, dtype=form.dtype, device=CPU)
        self._made.add(_storage_id(tensor))
        return tensor.fill_(_FILL_VALUES.get(op, 0) if fill_value is None else fill_value)

    def can_run(self, schema: OpSchema, given: dict[str, Any], kwargs: dict[str, Any]) -> bool:
        """Whether an op on real constants is cheap enough."""
        if "conv" in schema.name:
            return False
        if schema.written or schema.function.is_view:
            return True
        forms = forms_of(given.values())
        counts = [prod(form.shape) for form in forms if isinstance(form, TensorForm)]
        is_factory = not counts and "device" in schema.arguments
        if not is_factory and (len(counts) < 2 or prod(counts) <= _LARGEST_DERIVED):
            return True
        try:
            shapes = outcome_of(schema, tuple(kwargs), *forms).shapes
        except Exception:  # the real op will raise too, or needs the values
            return True
        return all(prod(shape) <= (_LARGEST_MADE if is_factory else _LARGEST_DERIVED) for shape in shapes)

    def run(
        self,
        schema: OpSchema,
        args: Any,
        kwargs: dict[str, Any],
        given: dict[str, Any],
        sources: list[Any],
        arguments: dict[str, Any],
    ) -> Any:
        """`sources` are the tensors among the arguments."""
        for tensor in schema.targets(given):
            self._before_write(tensor)
        source = args[0] if sources and args and args[0] is sources[0] else None
        if "device" in schema.arguments:
            args, kwargs = map(_on_cpu, args), {name: _on_cpu(value) for name, value in kwargs.items()}
        returned = schema.function._op(*args, **kwargs)
        if returned is source and not schema.reshapes_in_place:
            if schema.name == "lift_fresh":
                self._made.add(_storage_id(returned))
            return returned
        tensors = tensors_in(returned)
        for index, tensor in enumerate(tensors):
            if source is not None and _shares(tensor, source):
                if tensor is not source or schema.reshapes_in_place:
                    shapes = [tuple(it.shape) for it in tensors]
                    complete = arguments | (schema.defaults | arguments)  # the tensor stays first
                    view = ViewOp(schema.name, complete, schema.arguments[0], shapes, index)
                    value = Recorded(shapes[index], False, {}, tensor)
                    self.aliases[id(tensor)] = tensor, Alias(value, self.alias_of(source), view)
            elif not any(_shares(tensor, it) for it in sources):
                self._made.add(_storage_id(tensor))
        return returned

    def as_it_is_now(self, argument: Any) -> Any:
        """An op's argument, safe from later writes. It is copied only if one comes."""
        if isinstance(argument, list):
            return [self.as_it_is_now(item) for item in argument]
        if not isinstance(argument, Recorded) or argument.data is None:
            return argument
        value = Recorded(argument.shape, False, argument.weights, argument.data)
        self._used[_storage_id(value.data)].append(value)
        return value

    def _before_write(self, tensor: Any) -> None:
        storage = _storage_id(tensor)
        for value in self._used.pop(storage, ()):
            value.data = value.data.clone()
        if storage not in self._made and storage not in self._backups:
            self._backups[storage] = tensor.untyped_storage(), tensor.untyped_storage().clone()

    def restore(self) -> None:
        """Undo the writes to buffers, and to any other tensor that was there before the pass."""
        for storage, old_bytes in self._backups.values():
            storage.copy_(old_bytes)


def _storage_id(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata) if tensor.layout is torch.strided else id(tensor)


def _on_cpu(argument: Any) -> Any:
    return CPU if isinstance(argument, torch.device) else argument
