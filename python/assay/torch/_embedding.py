"""Looking up rows of a table."""

from typing import Any

import torch
from torch import Tensor

from assay.torch._arguments import float_type, refuse, require_gradient_like, require_one_device
from assay.torch._launching import empty, launch
from assay.torch._operators import Derivative, operator

_ID_BYTES = {torch.int32: 4, torch.int64: 8}


def _described(ids: Tensor, table: Tensor) -> tuple[int, int, Tensor]:
    require_one_device(ids, table, "input", "weight")
    if (id_bytes := _ID_BYTES.get(ids.dtype)) is None:
        raise RuntimeError(f"Expected the indices to have one of the scalar types Long, Int; but got {ids.dtype}")
    return ids.numel(), id_bytes, ids.contiguous()


def _run(ids: Tensor, table: Tensor, padding_idx: int) -> Tensor:
    type_, given = float_type(table.dtype, "weight"), _described(ids, table)
    if table.dim() != 2:
        raise RuntimeError("'weight' must be 2-D")
    vocab, dim = table.shape
    y = empty(table, (*ids.shape, dim), table.dtype)
    launch("embedding", table, type_, vocab, dim, *given, table.contiguous(), y)
    return y


def _run_backward(ids: Tensor, d_y: Tensor, vocab: int, padding_idx: int) -> Tensor:
    type_, given, dim = float_type(d_y.dtype, "gradient"), _described(ids, d_y), d_y.shape[-1]
    require_gradient_like(d_y, (*ids.shape, dim), d_y.dtype, ids)
    d_table = empty(d_y, (vocab, dim), d_y.dtype)
    launch("embedding_backward", d_y, type_, vocab, dim, *given, padding_idx, d_y.contiguous(), d_table)
    return d_table


def _keep(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    context.save_for_backward(inputs[0])
    context.vocab, context.padding_idx = inputs[1].shape[0], inputs[2]


def _gradients(context: Any, d_y: Tensor) -> tuple[None, Tensor]:
    return None, _backward(*context.saved_tensors, d_y, context.vocab, context.padding_idx)


_backward = operator(
    "embedding_backward(Tensor input, Tensor gradient, SymInt vocab, SymInt padding_idx) -> Tensor", _run_backward
)
_embedding = operator(
    "embedding(Tensor input, Tensor weight, SymInt padding_idx) -> Tensor", _run, Derivative(_keep, _gradients)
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
