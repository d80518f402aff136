"""Adds up what a forward pass would keep for the backward pass, op by op.

Layers cannot tell this for a module: they leave out copies, dropout and arithmetic with constants, and do not say what
ran in place. Tensors that share memory share a `_Block`, so each storage counts once, whatever views of it are saved.
"""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import torch
from msgspec import Struct

from rfreport.config.spec import KeptByCode
from rfreport.network.kept import Storage
from rfreport.readers.pytorch.aliases import Alias
from rfreport.readers.pytorch.forms import OpSchema
from rfreport.readers.pytorch.hollow import Hollow, form_of
from rfreport.readers.pytorch.lending import Loan
from rfreport.readers.pytorch.saved import RULES, Extra, RanOp, copy_of

DROPOUTS = ("dropout", "alpha_dropout", "feature_dropout", "feature_alpha_dropout")


class _Block(Struct, gc=False):
    count: int
    dtype: Any
    needs_gradient: bool = False
    is_counted: bool = False  # a parameter is, from the start


class Ledger:
    def __init__(self, loan: Loan, alias_of: Callable[[Any], Alias], module_path: Callable[[], str]) -> None:
        self._loan = loan
        self._alias_of = alias_of
        self._module_path = module_path
        self._blocks: dict[Alias, _Block] = {}  # by the root of its views
        self._detached: set[Alias] = set()  # views that pass no gradient to their block
        self._kept: dict[str, list[int]] = {}  # by module, the fields of a Storage for the whole batch
        self._why_unknown = ""

    def result(self, batch: int) -> KeptByCode:
        """`batch` is that of the pass."""
        if self._why_unknown:
            return self._why_unknown
        if not self._kept and self._loan.params:
            return "the model's code turns gradients off"
        return {
            path or "forward": Storage(-(-values // batch), -(-raw_bytes // batch), *fixed)
            for path, (values, raw_bytes, *fixed) in self._kept.items()
        }

    def note(self, schema: OpSchema, given: dict[str, Any], sources: list[Any], returned: list[Any]) -> None:
        """An op that makes new values. `sources` are the tensors among the arguments."""
        results = [*filter(torch.is_tensor, returned)]
        made = [*map(self._block, results)]
        if not made or not _is_float(made[0].dtype) or not any(map(self._needs_gradient, sources)):
            return
        if not torch._C._is_fwd_grad_enabled():  # as within an `autograd.Function`
            self._give_up("a backward pass of its own")
        elif torch.is_grad_enabled():
            name, in_place = schema.name, bool(schema.written)
            rule = None if name == "scaled_dot_product_attention" and self._has_dropout() else RULES.get(name)
            saved = rule(RanOp(given, results, in_place, self._needs_gradient)) if rule else None
            if saved is None:
                self._give_up(f"`{name}`")
            elif saved:
                self._keep(saved)
            for block in made:
                block.needs_gradient = _is_float(block.dtype)

    def note_views(self, op: str, source: Any, views: list[Any]) -> None:
        self._block(source)  # while its type is known, since a view may have another
        if op == "detach" or (self._detached and self._alias_of(source) in self._detached):
            self._detached.update(map(self._alias_of, views))

    def note_dropout(self, schema: OpSchema, given: dict[str, Any]) -> None:
        """The pass is in evaluation mode, where it returns its input. In training it makes a mask and a new tensor."""
        x = next(iter(given.values()))
        if given["train"] or not given["p"] or not self._needs_gradient(x) or not torch.is_grad_enabled():
            return
        form, alias = form_of(x), self._alias_of(x)
        self._keep([Extra(prod(form.shape[:2]), x) if schema.name.startswith("feature") else copy_of(x)])
        if not schema.written:
            self._blocks[alias.root or alias] = _Block(prod(form.shape), form.dtype, needs_gradient=True)

    def _has_dropout(self) -> bool:
        """In evaluation mode attention is not told the rate, so only its module's settings show it."""
        path = self._module_path()
        part = next((part for _, part in self._loan.parts if self._loan.paths[id(part)] == path), None)
        settings = {**vars(part), **part._modules} if part is not None else {}
        rates = [getattr(value, "p", value) for name, value in settings.items() if "drop" in name]
        return any(isinstance(rate, float) and rate > 0 for rate in rates)

    def _give_up(self, what: str) -> None:
        place = self._module_path() or "forward"
        self._why_unknown = self._why_unknown or f"it is not known what {place} keeps, which runs {what}"

    def _keep(self, saved: list[Any]) -> None:
        for item in saved:
            if type(item) is Extra:
                self._add(item.values, item.dtype, item.like)
            elif isinstance(item, torch.Tensor) and not (block := self._block(item)).is_counted:
                block.is_counted = True
                self._add(block.count, block.dtype, item)

    def _add(self, count: int, dtype: Any, like: Any) -> None:
        """Floats are counted in values, since their size is the user's to choose."""
        has_batch = like is not None and self._alias_of(like).varies
        sums = self._kept.setdefault(self._module_path(), [0, 0, 0, 0])
        if dtype is None or _is_float(dtype):
            sums[0 if has_batch else 2] += count * (2 if dtype and dtype.is_complex else 1)
        else:
            sums[1 if has_batch else 3] += count * dtype.itemsize

    def _needs_gradient(self, argument: Any) -> bool:
        if type(argument) is not Hollow and not isinstance(argument, torch.Tensor):
            return False
        if self._detached and self._alias_of(argument) in self._detached:
            return False
        return self._block(argument).needs_gradient

    def _block(self, tensor: Any) -> _Block:
        alias = tensor.alias if type(tensor) is Hollow else self._alias_of(tensor)
        root = alias.root or alias
        block = self._blocks.get(root)
        if block is None:
            is_trained = self._loan.is_trained(root)
            block = _Block(prod(root.last_read.shape), tensor.dtype, bool(is_trained), is_trained is not None)
            self._blocks[root] = block
        return block


@cache
def _is_float(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)
