"""Softmax along any axis."""

from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import around_axis, axis_of, float_type, require_gradient_like
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator


def _along_axis(kernel: str, dim: int, x: Tensor, *others: Tensor) -> Tensor:
    dtype, shape = x.dtype, tuple(x.shape)
    type_, sizes = float_type(dtype, "input"), around_axis(shape, axis_of(dim, len(shape)))
    result = empty(x, shape, dtype)
    launch(kernel, x, type_, *sizes, x.contiguous(), *others, result)
    return result


def _run_backward(x: Tensor, d_y: Tensor, dim: int) -> Tensor:
    require_gradient_like(d_y, x.shape, x.dtype, x)
    return _along_axis("softmax_backward", dim, x, d_y.contiguous())


def _keep(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    context.save_for_backward(inputs[0])
    context.dim = inputs[1]


_backward = operator("softmax_backward(Tensor input, Tensor gradient, int dim) -> Tensor", _run_backward)
_softmax = operator(
    "softmax(Tensor input, int dim) -> Tensor",
    lambda x, dim: _along_axis("axis_softmax", dim, x),
    Derivative(_keep, lambda context, d_y: (_backward(*context.saved_tensors, d_y, context.dim),)),
)


def softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """As `torch.softmax`, but a row of nothing but -inf gives zeros."""
    if dtype is None and torch.is_autocast_enabled() and input.dtype in (torch.float16, torch.bfloat16):
        dtype = torch.float32
    # Outside the operator, so that one copy serves both passes.
    return _softmax((input if dtype is None else input.to(dtype)).contiguous(), dim)
