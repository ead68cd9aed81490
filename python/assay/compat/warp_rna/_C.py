"""Stands in for warp-rna's extension module."""

import torch
from torch import Tensor

from assay import _library
from assay.torch._transducers import rna_costs_and_gradient


def checked(xs: Tensor, ys: Tensor, xn: Tensor, yn: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Raises what warp-rna does, and in its order, since callers match the messages."""
    tensors = {"xs": xs, "ys": ys, "xn": xn, "yn": yn}
    for name, tensor in tensors.items():
        if not tensor.is_contiguous():
            raise RuntimeError(f"{name} must be contiguous")
    for name, tensor in tensors.items():
        dtype, word = (torch.float32, "Float") if name == "xs" else (torch.int32, "Int")
        if tensor.dtype != dtype:
            raise RuntimeError(f"{name} must be a {word} tensor")
    for name, tensor in tensors.items():
        if not tensor.is_cuda:
            try:
                _library.gpu_count()
            except RuntimeError as error:
                raise RuntimeError(f"{name} must be located in the CUDA: {error}") from None
            raise RuntimeError(f"{name} must be located in the CUDA")
    if xs.dim() != 4:
        raise RuntimeError("xs must have 4 dimensions")
    for name, lengths in ("xn", xn), ("yn", yn):
        if lengths.numel() != xs.shape[0]:
            raise RuntimeError(f"{name} shape must be equal (N,)")
    if xs.shape[2] != ys.size(1) + 1:
        raise RuntimeError("ys shape (N, U-1) mismatched with xs (N, T, U, V)")
    return xs, ys, xn.view(-1), yn.view(-1)


def rna_loss(xs: Tensor, ys: Tensor, xn: Tensor, yn: Tensor, blank: int = 0) -> tuple[Tensor, Tensor]:
    """The costs [N], and the gradient of their sum with respect to the log-probabilities `xs` [N, T, U, V]."""
    costs, gradient = rna_costs_and_gradient(*checked(xs.detach(), ys, xn, yn), blank)
    return costs, gradient
