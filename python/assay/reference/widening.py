"""Has one PyTorch operator give float64: also where it would give the default type, and where it has no float64."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from assay._errors import is_out_of_memory
from assay._torch_private import argument_names, decomposition_of
from assay.frameworks.pytorch import ORDINARY_DTYPES

WIDER = {
    **dict.fromkeys(ORDINARY_DTYPES - {torch.float64}, torch.float64),
    **dict.fromkeys((torch.complex32, torch.complex64), torch.complex128),
}
_NARROWER = {torch.float64: torch.float32, torch.complex128: torch.complex64}

_ALWAYS_F32 = ("state_steps", "grad_scale", "found_inf")
"""The fused optimisers read these as f32, whatever they are."""


def _converted(value: Any, type_for: Callable[[torch.dtype], torch.dtype]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)([_converted(each, type_for) for each in value])
    if isinstance(value, dict):
        return {key: _converted(each, type_for) for key, each in value.items()}
    if isinstance(value, torch.Tensor):
        return value.to(type_for(value.dtype))
    return type_for(value) if isinstance(value, torch.dtype) else value


def _widened(value: Any) -> Any:
    return _converted(value, lambda dtype: WIDER.get(dtype, dtype))


def _narrowed(value: Any) -> Any:
    return _converted(value, lambda dtype: _NARROWER.get(dtype, dtype))


def _grouped_product(a: Any, b: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """The groups lie along the rows of a matrix `a`, the columns of a matrix `b`, or the sum of two matrices."""
    if offs is None:
        return a @ b
    groups = list(enumerate(slice(*ends) for ends in pairwise([0, *offs.tolist()])))
    if a.dim() == b.dim():
        return torch.stack([a[:, group] @ b[group] for _, group in groups])
    product = a.new_zeros(a.shape[-2], b.shape[-1])
    for i, group in groups:
        if a.dim() == 2:
            product[group] = a[group] @ b[i]
        else:
            product[:, group] = a[i] @ b[:, group]
    return product


def _in_f32(overload: Any, mutated: frozenset[int | str], args: Any, kwargs: Any) -> Any:
    narrow_args, narrow_kwargs = _narrowed(args), _narrowed(kwargs)
    result = overload(*narrow_args, **narrow_kwargs)
    given, copies = {**dict(enumerate(args)), **kwargs}, {**dict(enumerate(narrow_args)), **narrow_kwargs}
    for key in mutated & given.keys():
        if isinstance(given[key], torch.Tensor):
            given[key].copy_(copies[key])
            result = given[key] if result is copies[key] else result
    return _widened(result)


def _without_float64(overload: Any, mutated: frozenset[int | str], args: Any, kwargs: Any, refusal: Exception) -> Any:
    """From simpler operators if PyTorch says how, and otherwise in f32, whose rounding every bound allows for."""
    steps = None if mutated else decomposition_of(overload)
    try:
        in_f32 = _in_f32(overload, mutated, args, kwargs)
    except Exception:
        raise refusal from None  # The types were not what it objects to
    try:
        return steps(*args, **kwargs) if steps else in_f32
    except Exception:
        return in_f32


def in_float64(overload: Any, mutated: frozenset[int | str]) -> Callable[..., Any]:
    """The operator, for operands that are widened already."""
    if overload.overloadpacket.__name__ == "_grouped_mm":
        return _grouped_product
    if overload.overloadpacket.__name__ == "binary_cross_entropy":
        # Jitter takes a probability of 1 beyond it, on which a GPU asserts.
        return lambda p, target, *rest, **kwargs: overload(p.clamp(0, 1), target.clamp(0, 1), *rest, **kwargs)
    names = argument_names(overload)
    kept_narrow = {key for i, name in enumerate(names) if name in _ALWAYS_F32 for key in (i, name)}

    def run(*args: Any, **kwargs: Any) -> Any:
        if kept_narrow:
            args = tuple(_narrowed(each) if i in kept_narrow else each for i, each in enumerate(args))
            kwargs = {name: _narrowed(each) if name in kept_narrow else each for name, each in kwargs.items()}
        try:
            result = overload(*args, **kwargs)
        except (RuntimeError, AssertionError, TypeError) as error:
            if is_out_of_memory(error) or any(getattr(each, "is_meta", False) for each in args):
                raise
            return _without_float64(overload, mutated, args, kwargs, error)
        if type(result) is not torch.Tensor or result.dtype not in WIDER or mutated:
            return result
        # It had no float among its operands, and chose the default type. Setting that would change it for all threads.
        if "dtype" in names:
            return overload(*args, **{**kwargs, "dtype": WIDER[result.dtype]})
        try:
            return _widened(overload(*_converted(args, lambda _: torch.float64), **kwargs))
        except RuntimeError:
            return _widened(result)

    return run
