"""Sees each op of a forward pass, and notes it down instead of running it.

What derives from an input or a weight has no data, and only its shape is worked out. Other constants stay real, since
masks, index tables and amounts of padding are made from them, and their values matter.

PyTorch hands each op to `Recorder.__torch_dispatch__`. An op on real constants alone is simply run, where it can be.
One that PyTorch defines by other ops is taken apart, and its parts come back here. For any other, the shapes of the
results are worked out, the op is noted, and the model gets tensors without data. A recorded value never changes: an op
that writes in place is noted as one that makes a new value, and `aliases` passes that on to the tensor's views. So the
recording is a plain graph, in order. Where the model needs values that are not there, it ends, and keeps all before.
"""

import sys
from collections.abc import Container
from math import prod
from types import FrameType
from typing import Any, NoReturn

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from rfreport import limits
from rfreport.network.base import Size
from rfreport.readers.model import too_many_layers
from rfreport.readers.pytorch.aliases import SAME_VALUES, SPLITS, Alias, ViewOp, viewed
from rfreport.readers.pytorch.constants import RealConstants
from rfreport.readers.pytorch.counts import KEEP_SOME, START_COUNTS, count_after, outcome_at_most
from rfreport.readers.pytorch.forms import COMPOSITE, OpSchema, TensorForm, lists_tensors, schema_of
from rfreport.readers.pytorch.hollow import PLAIN_ARGUMENTS, Hollow, form_of, forms_of
from rfreport.readers.pytorch.ledger import DROPOUTS, Ledger
from rfreport.readers.pytorch.lending import Loan
from rfreport.readers.pytorch.outcomes import OpOutcome, outcome_of
from rfreport.readers.pytorch.recording import AtenCall, BoxCount, EarlyEnd, Recorded, Recording, SizeRead, values_in
from rfreport.readers.pytorch.remainder import may_cost
from rfreport.readers.pytorch.sites import SiteFinder

_MOST_CALLS = 20 * limits.LAYERS
_MOST_CALLS_ON_BOXES = 2000  # more are a loop over the boxes
ON_VALUES = "what comes next depends on values"
_NO_WEIGHTS: dict[str, int] = {}
_MASKS = (torch.bool, torch.uint8)
_MADE_AS_VIEWS = frozenset((*SAME_VALUES, *SPLITS, "slice"))
# They take a tensor for its shape or type alone.
_LIKE_A_TENSOR = frozenset(
    {f"{word}_like" for word in ("zeros", "ones", "full", "empty", "rand", "randn", "randint")}
    | {f"new_{word}" for word in ("zeros", "ones", "full", "empty", "empty_strided")}
)
# They overwrite a tensor without reading it.
_FILLS = ("copy", "zero", "fill", "normal", "uniform", "bernoulli", "random", "exponential")
# They cost something even on constants, so they are noted even so.
_PRODUCTS = frozenset(
    {"convolution", "_convolution", "linear", "matmul", "mm", "bmm", "addmm", "baddbmm"}
    | {"einsum", "scaled_dot_product_attention"}
    | {f"conv{kind}{dims}d" for kind in ("", "_transpose") for dims in (1, 2, 3)}
)


class EndOfRecording(BaseException):
    """Leaves the model's code, past any `except Exception` in it."""


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, loan: Loan, sites: SiteFinder, kept_whole: Container[str]) -> None:
        """An op that PyTorch defines by other ops is noted as those, unless it is to be `kept_whole`."""
        super().__init__()
        self.recording = Recording()
        self.constants = RealConstants()
        self.ledger = Ledger(loan, self._alias_of, self._last_module)
        self.failed: EarlyEnd | None = None  # the last op that raised; the model may catch the error and go on
        self._by_mask = False  # of the last indexing
        self._loan = loan
        self._sites = sites
        self._kept_whole = kept_whole
        self._schemas: dict[int, OpSchema] = {}  # by the id of each op, which is slow to hash

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first op imports the compiler, which takes seconds

    def new_input(self, name: str, form: TensorForm) -> Hollow:
        self.recording.inputs[name] = value = Recorded(form.shape, True, _NO_WEIGHTS)
        return Hollow.of(form, Alias(value))

    def value_of(self, tensor: Any) -> Recorded:
        return self._alias_of(tensor).read(self._emit)

    def rebind(self, tensor: Hollow, other: Any) -> None:
        tensor.become(form_of(other), self._alias_of(other))

    def note_size_read(self, tensor: Hollow, place: int | None, caller: FrameType) -> None:
        self._sites.caller = caller
        site, places = self._sites.size_read(place)
        if places != []:
            self.recording.size_reads.append(SizeRead(self.value_of(tensor), places, site, len(self.recording.calls)))

    def end_at_values(self, method: str, tensor: Any, caller: FrameType) -> NoReturn:
        self._sites.caller = caller
        self._end(method, {"self": self.value_of(tensor)}, ON_VALUES)

    def __torch_dispatch__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.recording.end:
            raise EndOfRecording
        self._sites.caller = sys._getframe(1)
        schema = self._schemas.get(id(function)) or self._schemas.setdefault(id(function), schema_of(function))
        name, kwargs = schema.name, kwargs or {}
        given = dict(zip(schema.arguments, args), **kwargs)
        if name in DROPOUTS:
            self.ledger.note_dropout(schema, given)
            if not given["train"] and 0 <= given["p"] <= 1:
                return args[0]
        sources: list[Any] = []
        arguments, all_real = self._looked_up(given, sources)
        # With a value for each box, it depends on their number.
        if name in _LIKE_A_TENSOR and not (name.endswith("_like") and arguments["self"].count):
            form = outcome_of(schema, tuple(kwargs), *forms_of(given.values())).results[0].form
            return self.constants.like(name, form, given.get("fill_value"))
        finds_indices = name == "where" and len(given) == 1
        decomposes = (finds_indices or name not in self._kept_whole) and schema.is_composite
        if all_real and not (decomposes and function.is_view) and self.constants.can_run(schema, given, kwargs):
            return self.constants.run(schema, args, kwargs, given, sources, arguments)
        if name == "is_nonzero" and (holds := self._sites.asserted()) is not None:
            return holds
        if decomposes:
            return self._in_parts(schema, args, kwargs, arguments)
        if name == "index_put" and schema.written and _fills_by_mask(given):
            with self:
                return given["self"].masked_fill_(given["indices"][0], given["values"])
        if len(arguments) < len(schema.arguments):
            for key, default in schema.defaults.items():
                arguments.setdefault(key, default)
        outcome = self._outcome(schema, tuple(kwargs), forms_of(given.values()), arguments)
        if schema.written and not schema.reshapes_in_place:
            results = self._note_write(schema, given, arguments, outcome)
            self.ledger.note(schema, given, sources, results)
        elif outcome.viewed:
            results = self._note_views(schema, given, arguments, outcome, outcome.viewed)
            self.ledger.note_views(name, given[outcome.viewed], results)
        else:
            values = self._emit(name, arguments, outcome.shapes, schema.is_pointwise) if outcome.shapes else []
            results = _tensors_of(outcome, given, values)
            self.ledger.note(schema, given, sources, results)
        return outcome.container(results) if outcome.container else results[0]

    def _in_parts(self, schema: OpSchema, args: Any, kwargs: dict[str, Any], arguments: dict[str, Any]) -> Any:
        try:
            with self:
                return schema.function._op_dk(COMPOSITE, *args, **kwargs)
        except RuntimeError as error:
            # It may check sizes itself, before it comes to any part, as `unflatten` does.
            if type(error) is RuntimeError and not (self.failed and str(self.failed.error) in str(error)):
                self._note_failure(schema, arguments, error)
            raise

    def _note_failure(self, schema: OpSchema, arguments: dict[str, Any], error: Exception) -> None:
        call = AtenCall(schema.name, arguments, values_in(arguments), [], self._sites.here(), schema.is_pointwise)
        self.failed = EarlyEnd("", call.site, call, error)

    def _last_module(self) -> str:
        return self.recording.calls[-1].site.module if self.recording.calls else ""

    def _looked_up(self, given: dict[Any, Any], tensors: list[Any]) -> tuple[dict[Any, Any], bool]:
        """The arguments with values for tensors, and whether all of those are real. The tensors go to `tensors`."""
        arguments, all_real = given.copy(), True
        for name, argument in given.items():
            kind = type(argument)
            if kind in PLAIN_ARGUMENTS:
                continue
            if kind is Hollow or (kind is not list and isinstance(argument, torch.Tensor)):
                tensors.append(argument)
                alias = argument.alias if kind is Hollow else self._alias_of(argument)
                arguments[name] = value = alias.read(self._emit)
                all_real = all_real and value.data is not None
            elif lists_tensors(argument):
                items, items_real = self._looked_up(dict(enumerate(argument)), tensors)
                arguments[name], all_real = list(items.values()), all_real and items_real
        return arguments, all_real

    def _alias_of(self, tensor: Any) -> Alias:
        if type(tensor) is Hollow:
            return tensor.alias
        if known := self.constants.aliases.get(id(tensor)):
            return known[1]
        if isinstance(tensor, torch.nn.Parameter) or not tensor.is_cpu:
            stand_in: Hollow = self._loan.stand_in(tensor)
            return stand_in.alias
        return self.constants.alias_of(tensor)

    def _outcome(
        self, schema: OpSchema, keywords: tuple[str, ...], forms: list[Any], arguments: dict[str, Any]
    ) -> OpOutcome:
        if schema.name in KEEP_SOME:
            return outcome_at_most(schema.name, forms)
        if schema.name in ("index", "index_put"):
            self._by_mask = any(map(_is_hollow_mask, arguments["indices"], forms[1]))
        if schema.name == "index":
            forms = [forms[0], tuple(_as_index_forms(arguments["indices"], forms[1]))]
        if (
            schema.name == "unbind"
            and arguments["self"].count
            and forms[0].shape[arguments["dim"]] > _MOST_CALLS_ON_BOXES
        ):
            self._end(schema.name, arguments, ON_VALUES)
        try:
            return outcome_of(schema, keywords, *forms)
        except Exception as error:
            if schema.reads_values and not (schema.name == "index" and isinstance(error, IndexError)):
                self._end(schema.name, arguments, ON_VALUES)
            if isinstance(error, NotImplementedError) or "::" in schema.name:
                self._end(schema.name, arguments, "PyTorch cannot tell the size of its result without running it")
            self._note_failure(schema, arguments, error)
            raise

    def _note_views(
        self, schema: OpSchema, given: dict[str, Any], arguments: dict[str, Any], outcome: OpOutcome, source: str
    ) -> list[Any]:
        """Note an op that returns views of its argument `source`, and make them."""
        if outcome.results[0].is_argument and not schema.reshapes_in_place and not outcome.container:
            return [given[source]]
        name, shapes, parent = schema.name, outcome.shapes, self._alias_of(given[source])
        values = [] if name in _MADE_AS_VIEWS else self._emit(name, arguments, shapes, schema.is_pointwise)
        tensors = []
        for index, result in enumerate(outcome.results):
            view = ViewOp(name, arguments, source, shapes, index)
            alias = Alias(values[index] if values else viewed(self._emit, view, arguments[source]), parent, view)
            if schema.reshapes_in_place:
                tensors.append(self._reshaped_in_place(schema, given["self"], arguments, result.form, alias))
            else:
                tensors.append(Hollow.of(result.form, alias))
        return tensors

    def _reshaped_in_place(
        self, schema: OpSchema, tensor: Any, arguments: dict[str, Any], form: TensorForm, alias: Alias
    ) -> Any:
        if type(tensor) is not Hollow:
            self._end(schema.name, arguments, "it changes the shape of a tensor that was made as a constant")
        tensor.become(form, alias)
        return tensor

    def _note_write(
        self, schema: OpSchema, given: dict[str, Any], arguments: dict[str, Any], outcome: OpOutcome
    ) -> list[Any]:
        """Note an op such as `add_` as the op that makes a new value, and then write that value."""
        targets = schema.targets(given)
        fresh = [it.form for it in outcome.results if isinstance(it.form, TensorForm) and not it.is_argument]
        shapes = [form_of(target).shape for target in targets]
        if any(it.is_argument and it.form.shape not in shapes for it in outcome.results):
            self._end(schema.name, arguments, "it resizes the tensor that it writes to")
        if schema.name in _FILLS and getattr(given["self"], "_is_param", False):
            # A weight stays one, whatever a lazy layer or a hook sets it to.
            return [given["self"]]
        unread = "self" if schema.name in _FILLS else "out"
        arguments = {name: value for name, value in arguments.items() if name != unread}
        if schema.name == "copy" and isinstance(arguments["src"], Recorded) and arguments["src"].shape == shapes[0]:
            values = [arguments["src"]]
        else:
            values = self._emit(schema.name, arguments, shapes + [form.shape for form in fresh], schema.is_pointwise)
            if values and values[0].varies:
                self.recording.calls[-1].in_place = True
        for target, value in zip(targets, values):
            if value.data is not None:
                value = Recorded(value.shape, False, _NO_WEIGHTS)
            self._alias_of(target).write(self._emit, value)
        return _tensors_of(outcome, given, values[len(targets) :])

    def _emit(
        self, op: str, arguments: dict[str, Any], shapes: list[Size], is_pointwise: bool = False
    ) -> list[Recorded]:
        reads = values_in(arguments)
        varies = has_data = is_counted = False
        for value in reads:
            varies |= value.varies
            has_data |= value.data is not None
            is_counted |= value.count is not BoxCount.EXACT
        if has_data:
            arguments = {name: self.constants.as_it_is_now(value) for name, value in arguments.items()}
            reads = values_in(arguments)
        if varies:
            outputs = [Recorded(shape, 0 not in shape, _NO_WEIGHTS) for shape in shapes]
        else:
            weights = {name: count for value in reads for name, count in value.weights.items()}
            outputs = [Recorded(shape, False, weights, recipe=(op, arguments, at)) for at, shape in enumerate(shapes)]
            if op not in _PRODUCTS:
                return outputs
        call = AtenCall(op, arguments, reads, outputs, self._sites.here(), is_pointwise)
        call.by_mask = self._by_mask and op in ("index", "index_put")
        if varies and (is_counted or op in START_COUNTS) and (count := count_after(call)):
            self._count_boxes(call, count)
        if op == "pad" and type(given := self._sites.module_argument()) is Hollow:
            call.module_input = given.alias.last_read
        self.recording.calls.append(call)
        if len(self.recording.calls) > _MOST_CALLS:
            raise too_many_layers()
        return outputs

    def _count_boxes(self, call: AtenCall, count: BoxCount) -> None:
        for value in call.outputs:
            value.count = count
        self.recording.calls_on_boxes += 1
        if self.recording.calls_on_boxes > _MOST_CALLS_ON_BOXES:
            self._end(call.op, call.arguments, ON_VALUES)

    def _end(self, op: str, arguments: dict[str, Any], reason: str) -> NoReturn:
        call = AtenCall(op, arguments, values_in(arguments), [], self._sites.here())
        if not self.recording.end:
            # A loop over the boxes that is cut short may have had costs in its body, which the search finds.
            costs = reason != ON_VALUES or may_cost(self._sites.frames())
            self.recording.end = EarlyEnd(reason, call.site, call, None, costs)
        raise EndOfRecording


def _tensors_of(outcome: OpOutcome, given: dict[str, Any], values: list[Recorded]) -> list[Any]:
    """What an op returns to the model. `values` are those of its new tensors."""
    returned, unused = [], iter(values)
    for result in outcome.results:
        if type(result.form) is not TensorForm:
            returned.append(result.form)
        elif result.is_argument:
            returned.append(given[result.argument or ""])
        else:
            returned.append(Hollow.of(result.form, Alias(next(unused))))
    return returned


def _fills_by_mask(given: dict[str, Any]) -> bool:
    """Whether an assignment is such as `y[y < 0] = 0`, which works on each value alone."""
    mask, *others = given["indices"]
    if others or mask is None or mask.dtype is not torch.bool or given.get("accumulate"):
        return False
    return form_of(mask).shape == form_of(given["self"]).shape and not form_of(given["values"]).shape


def _is_hollow_mask(index: Recorded | None, form: Any) -> bool:
    return bool(index and index.varies and form.dtype in _MASKS)


def _as_index_forms(indices: list[Recorded | None], forms: tuple[Any, ...]) -> list[Any]:
    """A mask takes as many elements as the lists of indices that it stands for: all, if its values are not known."""
    found: list[Any] = []
    for index, form in zip(indices, forms):
        if index and form.dtype in _MASKS and (index.data is not None or index.varies):
            taken = prod(index.shape) if index.varies else int(index.data.count_nonzero())
            found += [TensorForm.contiguous((taken,), torch.int64)] * len(index.shape)
        else:
            found.append(form)
    return found
