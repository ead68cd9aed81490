"""Top-k and sorting."""

from math import prod
from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import axis_of, float_type
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator


def _first_k(x: Tensor, k: int | None, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    dtype, shape = x.dtype, tuple(x.shape)
    type_, axis = float_type(dtype, "input"), axis_of(dim, len(shape))
    before, length, after = shape[:axis], shape[axis] if shape else 1, shape[axis + 1 :]
    if k is None:
        k = length
    elif not 0 <= k <= length:
        raise RuntimeError("selected index k out of range")
    kept, k = ((*before, k, *after), k) if shape else ((), 1)
    values, indices = empty(x, kept, dtype), empty(x, kept, torch.int64)
    launch("sort", x, type_, prod(before), length, prod(after), k, int(descending), x.contiguous(), values, indices)
    return values, indices


def _all(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return _first_k(x, None, dim, descending)


def _keep_indices(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    context.shape, context.dim = inputs[0].shape, inputs[-2]
    context.save_for_backward(output[1])


def _scatter(context: Any, d_values: Tensor) -> tuple[Tensor]:
    return (d_values.new_zeros(context.shape).scatter_(context.dim, context.saved_tensors[0], d_values),)


_DERIVATIVE = Derivative(_keep_indices, _scatter)
_topk = operator("topk(Tensor input, SymInt k, int dim, bool largest) -> (Tensor, Tensor)", _first_k, _DERIVATIVE)
_sort = operator("sort(Tensor input, int dim, bool descending) -> (Tensor, Tensor)", _all, _DERIVATIVE)


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> torch.return_types.topk:
    """As `torch.topk`. The result is always sorted, and the lower index wins a tie."""
    return torch.return_types.topk(_topk(input, k, dim, largest))


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> torch.return_types.sort:
    """As `torch.sort`. It is always stable."""
    return torch.return_types.sort(_sort(input, dim, descending))
