"""Top-k and sorting."""

from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import around_axis, axis_of, float_type, require_gradient_like
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator

_INTEGERS = {
    each: (each.itemsize, int(each.is_signed))
    for each in (
        torch.bool,
        torch.uint8,
        torch.int8,
        torch.uint16,
        torch.int16,
        torch.uint32,
        torch.int32,
        torch.uint64,
        torch.int64,
    )
}


def _first_k(x: Tensor, k: int | None, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    dtype, shape = x.dtype, tuple(x.shape)
    integer, axis = _INTEGERS.get(dtype), axis_of(dim, len(shape))
    type_, sizes = integer or (float_type(dtype, "input that is no integer"),), around_axis(shape, axis)
    if k is None:
        k = sizes[1]
    elif not 0 <= k <= sizes[1]:
        raise RuntimeError("selected index k out of range")
    kept, k = ((*shape[:axis], k, *shape[axis + 1 :]), k) if shape else ((), 1)
    values, indices = empty(x, kept, dtype), empty(x, kept, torch.int64)
    launch(
        "sort_integers" if integer else "sort", x, *type_, *sizes, k, int(descending), x.contiguous(), values, indices
    )
    return values, indices


def _all(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return _first_k(x, None, dim, descending)


def _run_backward(indices: Tensor, d_values: Tensor, length: int, dim: int) -> Tensor:
    dtype, kept = d_values.dtype, tuple(indices.shape)
    type_, axis = float_type(dtype, "gradient"), axis_of(dim, len(kept))
    require_gradient_like(d_values, kept, dtype, indices)
    if indices.dtype != torch.int64:
        raise RuntimeError(f"indices must be int64, not {indices.dtype}")
    outer, k, inner = around_axis(kept, axis)
    d_x = empty(d_values, (*kept[:axis], length, *kept[axis + 1 :]) if kept else (), dtype)
    launch("sort_backward", d_values, type_, outer, length, inner, k, indices.contiguous(), d_values.contiguous(), d_x)
    return d_x


def _keep_indices(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    shape, context.dim = inputs[0].shape, inputs[-2]
    context.length = shape[context.dim] if shape else 1
    context.save_for_backward(output[1])


def _gradients(context: Any, d_values: Tensor) -> tuple[Tensor]:
    return (_backward(*context.saved_tensors, d_values, context.length, context.dim),)


def _keep_for_gathering(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    context.save_for_backward(inputs[0])
    context.dim = inputs[3]


_backward = operator(
    "sort_backward(Tensor indices, Tensor gradient, SymInt length, int dim) -> Tensor",
    _run_backward,
    Derivative(_keep_for_gathering, lambda context, d_x: (None, d_x.gather(context.dim, *context.saved_tensors))),
)
_DERIVATIVE = Derivative(_keep_indices, _gradients)
_topk = operator("topk(Tensor input, SymInt k, int dim, bool largest) -> (Tensor, Tensor)", _first_k, _DERIVATIVE)
_sort = operator("sort(Tensor input, int dim, bool descending) -> (Tensor, Tensor)", _all, _DERIVATIVE)


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> torch.return_types.topk:
    """As `torch.topk`. The result is always sorted, and the lower index wins a tie."""
    return torch.return_types.topk(_topk(input, int(k) if isinstance(k, Tensor) else k, dim, largest))


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> torch.return_types.sort:
    """As `torch.sort`. It is always stable."""
    return torch.return_types.sort(_sort(input, dim, descending))
