"""A Triton product with a tuning space. Without a GPU it runs in Triton's interpreter."""

import os

import torch
from torch import Tensor

import assay

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")

import triton
import triton.language as tl
from triton.language import tensor as Value

SPACE = {
    "ROWS": [128, 32, 64, 256],
    "COLUMNS": [128, 32, 64, 256],
    "DEPTH": [32, 64, 128],
    "num_warps": [4, 8],
    "num_stages": [3, 2, 4],
}


@assay.op(
    a=assay.tensor("m", "k"),
    b=assay.tensor("k", "n"),
    sizes={"m": 96, "n": 96, "k": 96},
    dtypes=["f16", "bf16"],
    flops=lambda m, n, k: 2 * m * n * k,
)
def product(a: Tensor, b: Tensor) -> Tensor:
    """a times b"""
    return a @ b


@triton.jit
def product_tiles(
    a: Value,
    b: Value,
    c: Value,
    m: Value,
    n: Value,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    tiles_across = tl.cdiv(n, COLUMNS)
    row = (tl.program_id(0) // tiles_across * ROWS + tl.arange(0, ROWS))[:, None]
    column = (tl.program_id(0) % tiles_across * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, K, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        left = tl.load(a + row * K + depth[None, :], mask=(row < m) & (depth[None, :] < K), other=0)
        right = tl.load(b + depth[:, None] * n + column, mask=(depth[:, None] < K) & (column < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + row * n + column, total, mask=(row < m) & (column < n))


def fits_in_registers(ROWS: int, COLUMNS: int, num_warps: int) -> bool:
    sums_per_thread = ROWS * COLUMNS // (32 * num_warps)
    return sums_per_thread <= 128


@product.variant("triton", tune=SPACE, constraint=fits_in_registers)
def product_triton(a: Tensor, b: Tensor, ROWS: int, COLUMNS: int, **others: int) -> Tensor:
    (m, k), n = a.shape, b.shape[1]
    if max(m * k, k * n, m * n) >= 1 << 31:
        raise assay.Unsupported("its offsets have 32 bits")
    c = a.new_empty(m, n)
    product_tiles[(triton.cdiv(m, ROWS) * triton.cdiv(n, COLUMNS),)](a, b, c, m, n, k, ROWS, COLUMNS, **others)
    return c
