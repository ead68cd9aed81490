"""A loss's reduction happens within its operator, since each of PyTorch's costs the host more than a launch does."""

import torch
from torch import Tensor

from assay.torch._arguments import float_type, require_gradient_like
from assay.torch._launching import empty, launch

REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}
"""The values of `assay_reduction`."""


def with_step(gradient: Tensor) -> tuple[Tensor, int]:
    """And the distance between its elements. That of a sum is one number, which needs no copy."""
    if gradient.is_contiguous():
        return gradient, 1
    return (gradient.contiguous(), 1) if any(gradient.stride()) else (gradient, 0)


def reduced_costs(costs: Tensor, reduction: str, divisors: Tensor | None, dtype: torch.dtype) -> Tensor:
    if reduction == "none" and divisors is None and dtype == costs.dtype:
        return costs
    loss = empty(costs, costs.shape if reduction == "none" else (), dtype)
    launch(
        "reduce_costs", costs, REDUCTIONS[reduction], float_type(dtype, "dtype"), costs.numel(), divisors, costs, loss
    )
    return loss


def spread_over_costs(d_loss: Tensor, reduction: str, lengths: Tensor, per_length: bool) -> Tensor:
    """The gradient of each sequence's cost, in float32."""
    type_ = float_type(d_loss.dtype, "gradient")
    require_gradient_like(d_loss, lengths.shape if reduction == "none" else (), d_loss.dtype, lengths)
    if reduction == "none" and not per_length and d_loss.dtype == torch.float32 and d_loss.is_contiguous():
        return d_loss
    d_costs = empty(d_loss, lengths.shape, torch.float32)
    given = REDUCTIONS[reduction], type_, lengths.numel(), lengths if per_length else None
    launch("reduce_costs_backward", d_loss, *given, *with_step(d_loss), d_costs)
    return d_costs
