"""A reference's first two runs, in its own types and in float64, which show its form and not yet its truth."""

import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from assay._errors import Unmatched
from assay._torch_private import TorchDispatchMode
from assay.reference.base import MAX_TRIAL_ELEMENTS, Trace
from assay.reference.float64 import (
    Arguments,
    Float64,
    Keywords,
    map_operands,
    operands_in,
    targets_in,
    tensors_in,
    wide,
)
from assay.reference.indices import require_in_range
from assay.reference.operators import COPIES, Operator, operator_of
from assay.reference.own_types import OwnTypes
from assay.reference.work import WorkCount

_PADDING_ARGUMENTS = {"constant_pad_nd": 1, "convolution": 4}


class TooLarge(Exception):
    """For a run on real values that is only to show shapes."""


class StorageSet:
    """A set of tensors that includes their views."""

    def __init__(self, tensors: Iterable[torch.Tensor] = ()) -> None:
        self.storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self.add(tensors)

    def __contains__(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and tensor.untyped_storage() in self.storages

    def add(self, tensors: Iterable[torch.Tensor]) -> None:
        for each in tensors:
            if each.layout == torch.strided:
                self.storages.add(each.untyped_storage())

    def discard(self, tensors: Iterable[torch.Tensor]) -> None:
        for each in tensors if self.storages else ():
            if each.layout == torch.strided:
                self.storages.discard(each.untyped_storage())


def _without_values(operator: Operator, args: Arguments, kwargs: Keywords) -> tuple[Arguments, Keywords]:
    def emptied(value: Any) -> Any:
        return value.to("meta") if isinstance(value, torch.Tensor) else value

    return map_operands(emptied, operator.mutated, args, kwargs)


def _outlined(run: Callable[..., Any], operator: Operator, args: Arguments, kwargs: Keywords, is_limited: bool) -> Any:
    """What doesn't depend on the inputs keeps its values, since the reference may cache it."""
    operands = operands_in(args, kwargs)
    if any(each.is_meta for each in operands):
        if operator.updates_statistics(args):  # It doesn't count these writes, and there are no values to show them
            torch.autograd.graph.increment_version(tensors_in(*(args[i] for i in operator.statistics)))
        args, kwargs = _without_values(operator, args, kwargs)
        return run(*args, **kwargs)
    require_in_range(operator, args)
    sizes = sorted(each.numel() for each in operands)
    may_explode = len(sizes) > 1 and sizes[-1] * sizes[-2] > 16 * MAX_TRIAL_ELEMENTS and not operator.mutated
    is_wider = operator.product or (operator.is_pointwise and len({each.shape for each in operands}) > 1)
    if is_limited and may_explode and is_wider:
        empty_args, empty_kwargs = _without_values(operator, args, kwargs)
        with suppress(RuntimeError):  # Without values, some operators take fewer types
            _require_small(operator.overload(*empty_args, **empty_kwargs))
    result = run(*args, **kwargs)
    if is_limited:
        _require_small(result)
    return result


def _require_small(result: object) -> None:
    if any(each.numel() > MAX_TRIAL_ELEMENTS for each in tensors_in(result)):
        raise TooLarge


def is_narrow(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.element_size() < 4)


class NativeRun(TorchDispatchMode):
    """In the reference's own types. It comes first, so that what the reference caches is what its user would get."""

    def __init__(self, given: Iterable[torch.Tensor], is_limited: bool) -> None:
        super().__init__()
        self.is_limited = is_limited
        self.own = StorageSet(given)
        self.narrow_steps: list[str | None] = []
        """The keys of those whose results have fewer than 32 bits. None stands for a cast down to that."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operator, kwargs = operator_of(func), kwargs or {}
        if operator.is_view and not operator.is_literal:
            return func(*args, **kwargs)
        for target in targets_in(operator, args, kwargs):
            if target.layout == torch.strided and target not in self.own:
                raise Unmatched(
                    f"the reference updates a tensor of the shape {list(target.shape)} that is no argument, and not in "
                    "a module or a variable that it names. Pass it as an argument"
                )
        result = _outlined(func, operator, args, kwargs, self.is_limited)
        self.own.add(results := tensors_in(result))
        if narrow := list(filter(is_narrow, results)):
            is_cast_down = operator.name == "to_copy" and narrow[0].element_size() < args[0].element_size()
            self.narrow_steps.append(None if is_cast_down else operator.key)
        return result


class Outliner(Float64):
    def __init__(self, own_types: OwnTypes, is_limited: bool) -> None:
        super().__init__(own_types)
        self.is_limited = is_limited
        self.trace = Trace()
        self.read = StorageSet()
        self.work: WorkCount | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        operator = operator_of(func)
        if self.work and (operator.is_literal or not operator.is_view):
            self.work.add_step(operator, args, kwargs or {}, result)
        return result

    def step(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        result = _outlined(operator.run, operator, args, kwargs, self.is_limited)
        results, trace = tensors_in(result), self.trace
        size = max((each.numel() for each in results), default=1)
        trace.largest_result = max(trace.largest_result, size)
        if operator.name not in COPIES:  # Whether `reshape` needs one depends on the sizes
            trace.steps.append((operator.key, size, operator.name in ("arange", "eye", "linspace", "logspace")))
        if not operator.is_factory:
            self.read.add(operands_in(args, kwargs))
        if operator.is_pointwise:
            trace.constants.update(each for each in args if type(each) in (int, float))
        if operator.name in _PADDING_ARGUMENTS:
            trace.paddings.update(args[_PADDING_ARGUMENTS[operator.name]])
        if operator.product and wide(results):
            trace.products.add(operator.product)
        return result


class Escapes(TorchFunctionMode):
    """Notices values that leave PyTorch, whose further steps nothing can watch."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: list[torch.Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__", "tolist", "__dlpack__"):
            self.tensors.append(args[0])
        return func(*args, **(kwargs or {}))
