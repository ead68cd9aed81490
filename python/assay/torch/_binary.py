"""Products of sign matrices. The sign of x is +1 where x >= 0, and otherwise -1."""

from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import axis_of, float_type, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator


def _words(elements: int) -> int:
    return (elements + 31) // 32


def _matrix_shape(tensor: Tensor, name: str) -> tuple[int, int]:
    if tensor.dim() != 2:
        raise RuntimeError(f"{name} must be a matrix, but has {tensor.dim()} dimensions")
    rows, columns = tensor.shape
    return rows, columns


def _run_sign_pack(x: Tensor, dim: int) -> Tensor:
    type_, shape, axis = float_type(x.dtype, "input"), _matrix_shape(x, "input"), axis_of(dim, 2)
    bits = empty(x, (shape[1 - axis], _words(shape[axis])), torch.int32)
    launch("sign_pack", x, type_, *shape, axis, x.contiguous(), bits)
    return bits


def _packed_rows(bits: Tensor, name: str, k: int) -> int:
    rows, words = _matrix_shape(bits, name)
    if bits.dtype not in (torch.int32, torch.uint32):
        raise RuntimeError(f"{name} must be int32, as sign_pack gives it, not {bits.dtype}")
    if k < 0 or words != _words(k):
        raise RuntimeError(f"{name} has rows of {words} words, which is not what k = {k} signs take")
    return rows


def _packed_operands(a_bits: Tensor, b_bits: Tensor, k: int) -> tuple[int, int, int, Tensor, Tensor]:
    require_one_device(a_bits, b_bits, "a_bits", "b_bits")
    return (
        _packed_rows(a_bits, "a_bits", k),
        _packed_rows(b_bits, "b_bits", k),
        k,
        a_bits.contiguous(),
        b_bits.contiguous(),
    )


def _run_binary_gemm(a_bits: Tensor, b_bits: Tensor, k: int) -> Tensor:
    operands = _packed_operands(a_bits, b_bits, k)
    c = empty(a_bits, operands[:2], torch.float32)
    launch("binary_gemm", a_bits, *operands, c)
    return c


def _run_binary_gemm_sign(a_bits: Tensor, b_bits: Tensor, threshold: Tensor, k: int) -> Tensor:
    type_, (m, n, *others) = float_type(threshold.dtype, "threshold"), _packed_operands(a_bits, b_bits, k)
    if threshold.shape != (n,):
        raise RuntimeError(f"threshold must have the shape [{n}], not {list(threshold.shape)}")
    require_one_device(a_bits, threshold, "a_bits", "threshold")
    bits = empty(a_bits, (m, _words(n)), torch.int32)
    launch("binary_gemm_sign", a_bits, m, n, *others, type_, threshold.contiguous(), bits)
    return bits


def _run_xnor_matmul(a: Tensor, b: Tensor) -> Tensor:
    (m, k), (rows, n) = _matrix_shape(a, "a"), _matrix_shape(b, "b")
    if k != rows:
        raise RuntimeError(f"a and b shapes cannot be multiplied ({m}x{k} and {rows}x{n})")
    require_one_device(a, b, "a", "b")
    if a.dtype != b.dtype or not b.is_contiguous():  # As under autocast, or for a linear layer's transposed weights
        b_bits = _run_sign_pack(b, 0) if b.is_contiguous() else _run_sign_pack(b.T, 1)
        return _run_binary_gemm(_run_sign_pack(a, 1), b_bits, k)
    c = empty(a, (m, n), torch.float32)
    launch("xnor_matmul", a, float_type(a.dtype, "a"), m, n, k, a.contiguous(), b, c)
    return c


def _straight_through(context: Any, d_c: Tensor) -> tuple[Tensor | None, ...]:
    def sign(x: Tensor) -> Tensor:
        return torch.where(x >= 0, 1.0, -1.0).to(d_c.dtype)

    def through(x: Tensor, d_sign: Tensor) -> Tensor:
        return torch.where(x.abs() <= 1, d_sign, 0).to(x.dtype)

    (a, b), (wants_a, wants_b) = context.saved_tensors, context.needs_input_grad
    return through(a, d_c @ sign(b).T) if wants_a else None, through(b, sign(a).T @ d_c) if wants_b else None


_sign_pack = operator("sign_pack(Tensor input, int dim) -> Tensor", _run_sign_pack)
_binary_gemm = operator("binary_gemm(Tensor a_bits, Tensor b_bits, SymInt k) -> Tensor", _run_binary_gemm)
_binary_gemm_sign = operator(
    "binary_gemm_sign(Tensor a_bits, Tensor b_bits, Tensor threshold, SymInt k) -> Tensor", _run_binary_gemm_sign
)
_xnor_matmul = operator(
    "xnor_matmul(Tensor a, Tensor b) -> Tensor",
    _run_xnor_matmul,
    Derivative(lambda context, inputs, output: context.save_for_backward(*inputs), _straight_through),
)


def sign_pack(input: Tensor, dim: int = -1) -> Tensor:
    """The signs along `dim` of a matrix, 32 to an int32, with a row for each index of the other dimension."""
    return _sign_pack(input, dim)


def binary_gemm(a_bits: Tensor, b_bits: Tensor, k: int) -> Tensor:
    """The [m, n] product in float32 of `sign_pack(a, 1)` and `sign_pack(b, 0)`, where a is [m, k] and b is [k, n]."""
    return _binary_gemm(a_bits, b_bits, k)


def binary_gemm_sign(a_bits: Tensor, b_bits: Tensor, k: int, threshold: Tensor) -> Tensor:
    """Packs `binary_gemm(a_bits, b_bits, k) >= threshold` as the next layer's `a_bits`, without storing the product."""
    return _binary_gemm_sign(a_bits, b_bits, threshold, k)


def xnor_matmul(a: Tensor, b: Tensor) -> Tensor:
    """`sign(a) @ sign(b)` in float32.

    A sign has no useful derivative, so the gradient is the straight-through estimator of Hubara et al. (2016): it
    passes through a sign unchanged where |x| <= 1, and is 0 elsewhere.
    """
    return _xnor_matmul(a, b)
