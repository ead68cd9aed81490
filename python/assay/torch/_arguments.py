"""Checks that the operators share, with PyTorch's kinds of error."""

from math import prod
from typing import NoReturn

import torch
from torch import Tensor

_FLOAT_TYPES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}
"""The values of `assay_float_type`."""


def float_type(dtype: torch.dtype, name: str) -> int:
    if (code := _FLOAT_TYPES.get(dtype)) is None:
        raise NotImplementedError(f"{name} must be float32, float16 or bfloat16, not {dtype}")
    return code


def axis_of(dim: int, rank: int) -> int:
    rank = rank or 1
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})")
    return dim % rank


def around_axis(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    """The shape as [outer, length, inner]."""
    return prod(shape[:axis]), shape[axis] if shape else 1, prod(shape[axis + 1 :])


def require_one_device(first: Tensor, second: Tensor, first_name: str, second_name: str) -> None:
    if first.get_device() != second.get_device():
        raise RuntimeError(
            f"{first_name} and {second_name} must be on the same device, not on {first.device} and {second.device}"
        )


def require_gradient_like(gradient: Tensor, shape: tuple[int, ...], dtype: torch.dtype, beside: Tensor) -> None:
    if gradient.shape != shape or gradient.dtype != dtype or gradient.get_device() != beside.get_device():
        raise RuntimeError(f"the gradient must be {dtype} of shape {list(shape)} on {beside.device}")


def refuse(function: str, option: str) -> NoReturn:
    raise NotImplementedError(f"assay.torch.{function} doesn't support {option}")
