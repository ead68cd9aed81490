"""The least work that a reference implies: the operations of its products, and the bytes that it can't avoid."""

import math
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from assay._effects import RESULT
from assay._trees import Leaves
from assay.reference.base import Samples, Work
from assay.reference.float64 import Arguments, Keywords, operands_in, targets_in, tensors_in
from assay.reference.operators import COPIES, Operator

_GATHERS = ("embedding", "gather", "index", "index_select", "take")
_BAGS = ("embedding_bag", "embedding_bag_forward_only")
_SCATTERS = ("index_add", "index_copy", "index_put", "index_put_impl", "scatter", "scatter_add", "scatter_reduce")


@dataclass
class _Source:
    """A tensor that was there before the call."""

    size: int
    element_bytes: int
    read: dict[object, int] = field(default_factory=dict)
    """Elements by the view that they were read through, so that reading one twice counts once."""
    written: dict[object, int] = field(default_factory=dict)

    def share(self, parts: dict[object, int]) -> float:
        return min(sum(parts.values()) / max(self.size, 1), 1)


def _whole_view(tensor: torch.Tensor) -> dict[object, int]:
    axes = sorted(
        (step, length) for length, step in zip(tensor.shape, tensor.stride(), strict=True) if step and length != 1
    )
    return {(tensor.storage_offset(), *axes): math.prod(length for _, length in axes)}


def _multiply_adds(operator: Operator, args: Arguments, result: torch.Tensor) -> tuple[float, list[torch.Tensor]]:
    """And the two factors."""
    if operator.name == "convolution":
        is_transposed = args[6]
        return (args[0] if is_transposed else result).numel() * math.prod(args[1].shape[1:]), list(args[:2])
    if operator.name == "trilinear":
        return result.numel() * math.prod(args[1].shape[1:]), list(args[:2])
    if operator.product != "matmul":
        return 0, []
    left, right = args[1:3] if "add" in operator.name else args[:2]
    return left.numel() * (right.shape[-1] if right.dim() > 1 else 1), [left, right]


class WorkCount(TorchFunctionMode):
    """As a mode, it only notes where attention is causal."""

    def __init__(self) -> None:
        super().__init__()
        self.operations = self.backward_operations = 0.0
        self.needed_share = 1.0
        self.arguments: dict[str, _Source] = {}
        self.held: list[_Source] = []
        self.sources: weakref.WeakKeyDictionary[torch.UntypedStorage, _Source | None] = weakref.WeakKeyDictionary()
        """None for what the reference has computed. A mere copy stands for its original."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not torch.nn.functional.scaled_dot_product_attention or not (
            kwargs.get("is_causal") or any(args[5:6])
        ):
            return func(*args, **kwargs)
        queries, keys = (
            each.shape[-2] for each in [*args, *(kwargs[name] for name in ("query", "key") if name in kwargs)][:2]
        )
        diagonal = min(queries, keys)
        self.needed_share = (diagonal * (diagonal + 1) / 2 + (queries - diagonal) * keys) / max(queries * keys, 1)
        try:
            return func(*args, **kwargs)
        finally:
            self.needed_share = 1

    def take_arguments(self, arguments: Mapping[str, torch.Tensor]) -> None:
        for name, each in arguments.items():
            self.arguments[name] = self.sources[each.untyped_storage()] = _Source(each.numel(), 0)

    def _source_of(self, tensor: torch.Tensor) -> _Source | None:
        if tensor.layout != torch.strided:
            return None
        if (storage := tensor.untyped_storage()) not in self.sources:
            self.held.append(_Source(storage.nbytes() // tensor.element_size(), tensor.element_size()))
            self.sources[storage] = self.held[-1]
        return self.sources[storage]

    def add_step(self, operator: Operator, args: Arguments, kwargs: Keywords, result: object) -> None:
        results = [each for each in tensors_in(result) if each.layout == torch.strided]
        if operator.product and results:
            count, factors = _multiply_adds(operator, args, results[0])
            self.operations += (operations := 2 * count * self.needed_share)
            self.backward_operations += operations * sum(each.requires_grad for each in factors)
        original = self._source_of(args[0]) if operator.name in COPIES else None
        if original and original.size != args[0].numel():
            original = None
        if not (original or operator.is_factory or operator.is_literal):
            self._add_accesses(operator, args, kwargs, results)
        for each in results:
            self.sources.setdefault(each.untyped_storage(), original)

    def _add_accesses(self, operator: Operator, args: Arguments, kwargs: Keywords, results: list[torch.Tensor]) -> None:
        operands, targets = operands_in(args, kwargs), list(targets_in(operator, args, kwargs))
        indexed = None
        if operator.name in _GATHERS and results:
            indexed = results[0].numel()
        elif operator.name in _BAGS:
            indexed = args[1].numel() * args[0].shape[-1]
        elif operator.name in _SCATTERS and targets:
            indexed = operands[-1].numel()
        for position, operand in enumerate(operands):
            if source := self._source_of(operand):
                part = _whole_view(operand) if indexed is None or position > 0 else {object(): indexed}
                is_target = any(operand is each for each in targets)
                if is_target:
                    source.written |= part
                if not (is_target and operator.name in ("copy", "index_copy", "index_put", "scatter")):
                    source.read |= part

    def work(self, outputs: Leaves, samples: Samples) -> Work:
        written = []
        for path, output in outputs.items():
            source = self._source_of(output) if isinstance(output, torch.Tensor) else None
            is_updated = source is not None and path[0] != RESULT and bool(source.written)
            if source and not is_updated:
                source.read |= _whole_view(output)
            written.append(source.share(source.written) if source and is_updated else 1)
        read = {name: each.share(each.read) for name, each in self.arguments.items()}
        for name, given in (samples or {}).items():
            if name in read and isinstance(given, torch.Tensor):  # It may be expanded from fewer values
                read[name] = min(read[name], sum(_whole_view(given).values()) / max(given.numel(), 1))
        held_bytes = sum(each.share(each.read) * each.size * each.element_bytes for each in self.held)
        return Work(self.operations, self.backward_operations, read, written, held_bytes)
