"""A Triton kernel, and the reference that Assay holds it to."""

import os

import torch

import assay

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Runs the kernel on the CPU, slowly

import triton
import triton.language as tl


@assay.op(x=assay.tensor("n"), sizes={"n": 4096}, dtypes=["f32", "f16"])
def my_op(x: torch.Tensor, beta: float = 1.0) -> torch.Tensor:
    """x * sigmoid(beta * x)"""
    return x * torch.sigmoid(beta * x)


@triton.jit
def my_op_kernel(
    x_pointer: tl.tensor, y_pointer: tl.tensor, n: tl.tensor, beta: tl.tensor, BLOCK: tl.constexpr
) -> None:
    offsets = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_pointer + offsets, mask=offsets < n).to(tl.float32)
    tl.store(y_pointer + offsets, x * tl.sigmoid(beta * x), mask=offsets < n)


@my_op.variant("triton", deterministic=True)
def my_op_triton(x: torch.Tensor, beta: float = 1.0) -> torch.Tensor:
    block = 4096
    y = torch.empty_like(x)
    my_op_kernel[(triton.cdiv(x.numel(), block),)](x, y, x.numel(), beta, BLOCK=block)
    return y
