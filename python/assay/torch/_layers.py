"""Softmax, cross-entropy and embeddings."""

import math
from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import axis_of, float_type, refuse, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator

_REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}
"""The values of `assay_reduction`."""


def _along_last_axis(kernel: str, dim: int, x: Tensor, *others: Tensor) -> Tensor:
    dtype, shape = x.dtype, x.shape
    type_, axis = float_type(dtype, "input"), axis_of(dim, len(shape))
    if axis < len(shape) - 1:
        moved = (each.transpose(axis, -1) for each in (x, *others))
        return _along_last_axis(kernel, -1, *moved).transpose(axis, -1).contiguous()
    result, columns = empty(x, shape, dtype), shape[-1] if shape else 1
    rows = x.numel() // columns if columns else 0
    launch(kernel, x, type_, rows, columns, x.contiguous(), *map(Tensor.contiguous, others), result)
    return result


def _require_gradient_like(gradient: Tensor, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> None:
    if (gradient.shape, gradient.dtype, gradient.device) != (shape, dtype, device):
        raise RuntimeError(f"the gradient must be {dtype} of shape {list(shape)} on {device}")


def _run_softmax_backward(x: Tensor, d_y: Tensor, dim: int) -> Tensor:
    _require_gradient_like(d_y, x.shape, x.dtype, x.device)
    return _along_last_axis("softmax_backward", dim, x, d_y)


def _keep_softmax(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    context.save_for_backward(inputs[0])
    context.dim = inputs[1]


_softmax_backward = operator(
    "softmax_backward(Tensor input, Tensor gradient, int dim) -> Tensor", _run_softmax_backward
)
_softmax = operator(
    "softmax(Tensor input, int dim) -> Tensor",
    lambda x, dim: _along_last_axis("softmax", dim, x),
    Derivative(_keep_softmax, lambda context, d_y: (_softmax_backward(*context.saved_tensors, d_y, context.dim),)),
)


def softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """As `torch.softmax`, but a row of nothing but -inf gives zeros."""
    if dtype is None and torch.is_autocast_enabled() and input.dtype in (torch.float16, torch.bfloat16):
        dtype = torch.float32
    return _softmax(input if dtype is None else input.to(dtype), dim)


def _rows_and_targets(logits: Tensor, target: Tensor, ignore_index: int) -> tuple[Any, ...]:
    """The first arguments of both C calls."""
    type_ = float_type(logits.dtype, "input")
    if logits.dim() != 2 or target.dim() != 1:
        raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
    rows, classes = logits.shape
    if rows != target.numel():
        raise ValueError(f"Expected input batch_size ({rows}) to match target batch_size ({target.shape[0]}).")
    if target.dtype != torch.int64:
        raise NotImplementedError(f"expected scalar type Long for the target, but found {target.dtype}")
    require_one_device(logits, target, "input", "target")
    return type_, rows, classes, logits.contiguous(), target.contiguous(), ignore_index


def _run_cross_entropy(logits: Tensor, target: Tensor, ignore_index: int, reduction: str, dtype: torch.dtype) -> Tensor:
    given = _rows_and_targets(logits, target, ignore_index)
    loss = empty(logits, target.shape if reduction == "none" else (), dtype)
    launch("cross_entropy", logits, *given, _REDUCTIONS[reduction], float_type(dtype, "dtype"), loss)
    return loss


def _run_cross_entropy_backward(logits: Tensor, target: Tensor, d_losses: Tensor, ignore_index: int) -> Tensor:
    given = _rows_and_targets(logits, target, ignore_index)
    _require_gradient_like(d_losses, target.shape, torch.float32, logits.device)
    d_logits = empty(logits, logits.shape, logits.dtype)
    launch("cross_entropy_backward", logits, *given, d_losses.contiguous(), d_logits)
    return d_logits


def _keep_cross_entropy(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    context.save_for_backward(*inputs[:2])
    context.ignore_index, context.reduction = inputs[2:4]


def _cross_entropy_gradients(context: Any, d_loss: Tensor) -> tuple[Tensor]:
    logits, target = context.saved_tensors
    d_loss = d_loss.float()
    if context.reduction == "mean":
        d_loss = d_loss / (target != context.ignore_index).sum()
    return (_cross_entropy_backward(logits, target, d_loss.expand(target.shape), context.ignore_index),)


_cross_entropy_backward = operator(
    "cross_entropy_backward(Tensor input, Tensor target, Tensor gradient, int ignore_index) -> Tensor",
    _run_cross_entropy_backward,
)
_cross_entropy = operator(
    "cross_entropy(Tensor input, Tensor target, int ignore_index, str reduction, ScalarType dtype) -> Tensor",
    _run_cross_entropy,
    Derivative(_keep_cross_entropy, _cross_entropy_gradients),
)


def _as_rows(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """From [C] and [], or from [N, C, ...] and [N, ...]."""
    class_axis = min(logits.dim() - 1, 1)
    classes, others = logits.shape[class_axis], logits.shape[:class_axis] + logits.shape[class_axis + 1 :]
    if logits.dim() > 1 and target.dim() > 0 and target.shape[0] != others[0]:
        raise ValueError(f"Expected input batch_size ({others[0]}) to match target batch_size ({target.shape[0]}).")
    if target.shape != others:
        raise RuntimeError(f"Expected target size {list(others)}, got {list(target.shape)}")
    return logits.movedim(class_axis, -1).reshape(math.prod(others), classes), target.reshape(-1)


def _weighted_cross_entropy(
    logits: Tensor, target: Tensor, weight: Tensor, ignore_index: int, reduction: str
) -> Tensor:
    if weight.shape != logits.shape[1:]:
        raise RuntimeError(f"weight tensor should be defined either for all {logits.shape[1]} classes or no classes")
    is_counted = target != ignore_index
    losses = _cross_entropy(logits, target, ignore_index, "none", torch.float32)
    weights = weight.float()[target * is_counted] * is_counted
    if reduction == "none":
        return losses * weights
    return (losses * weights).sum() / (weights.sum() if reduction == "mean" else 1)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.cross_entropy`, for targets that are class indices and without label smoothing."""
    if size_average is not None or reduce is not None:
        refuse("cross_entropy", "size_average and reduce, which reduction has replaced")
    if label_smoothing != 0:
        refuse("cross_entropy", "label_smoothing")
    if target.is_floating_point():
        refuse("cross_entropy", "class probabilities as the target")
    if reduction not in _REDUCTIONS:
        raise ValueError(f"{reduction} is not a valid value for reduction")
    logits, targets = (input, target) if input.dim() == 2 else _as_rows(input, target)
    dtype = torch.float32 if torch.is_autocast_enabled() else input.dtype
    if weight is None:
        loss = _cross_entropy(logits, targets, ignore_index, reduction, dtype)
    else:
        loss = _weighted_cross_entropy(logits, targets, weight, ignore_index, reduction).to(dtype)
    return loss.view(target.shape) if reduction == "none" and targets is not target else loss


def _wide_ids(ids: Tensor, table: Tensor) -> Tensor:
    require_one_device(ids, table, "input", "weight")
    if ids.dtype == torch.int64:
        return ids.contiguous()
    if ids.dtype != torch.int32:
        raise RuntimeError(f"Expected the indices to have one of the scalar types Long, Int; but got {ids.dtype}")
    return ids.long().contiguous()


def _run_embedding(ids: Tensor, table: Tensor, padding_idx: int) -> Tensor:
    type_, ids = float_type(table.dtype, "weight"), _wide_ids(ids, table)
    if table.dim() != 2:
        raise RuntimeError("'weight' must be 2-D")
    vocab, dim = table.shape
    y = empty(table, (*ids.shape, dim), table.dtype)
    launch("embedding", table, type_, vocab, dim, ids.numel(), ids, table.contiguous(), y)
    return y


def _run_embedding_backward(ids: Tensor, d_y: Tensor, vocab: int, padding_idx: int) -> Tensor:
    type_, ids, dim = float_type(d_y.dtype, "gradient"), _wide_ids(ids, d_y), d_y.shape[-1]
    _require_gradient_like(d_y, (*ids.shape, dim), d_y.dtype, ids.device)
    d_table = empty(d_y, (vocab, dim), d_y.dtype)
    launch("embedding_backward", d_y, type_, vocab, dim, ids.numel(), ids, d_y.contiguous(), d_table)
    if padding_idx >= 0:
        d_table[padding_idx].zero_()
    return d_table


def _keep_embedding(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    context.save_for_backward(inputs[0])
    context.vocab, context.padding_idx = inputs[1].shape[0], inputs[2]


def _embedding_gradients(context: Any, d_y: Tensor) -> tuple[None, Tensor]:
    return None, _embedding_backward(*context.saved_tensors, d_y, context.vocab, context.padding_idx)


_embedding_backward = operator(
    "embedding_backward(Tensor input, Tensor gradient, SymInt vocab, SymInt padding_idx) -> Tensor",
    _run_embedding_backward,
)
_embedding = operator(
    "embedding(Tensor input, Tensor weight, SymInt padding_idx) -> Tensor",
    _run_embedding,
    Derivative(_keep_embedding, _embedding_gradients),
)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """As `torch.nn.functional.embedding`, with a dense gradient that has the same bits on every run."""
    if max_norm is not None or scale_grad_by_freq or sparse:
        refuse("embedding", "max_norm" if max_norm is not None else "sparse" if sparse else "scale_grad_by_freq")
    if padding_idx is None:
        return _embedding(input, weight, -1)
    if not -len(weight) <= padding_idx < len(weight):
        raise AssertionError("Padding_idx must be within num_embeddings")
    return _embedding(input, weight, padding_idx % len(weight))
