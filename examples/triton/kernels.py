"""Four Triton kernels as an Assay plugin. Without a GPU they run in Triton's interpreter."""

import math
import os
from typing import Any

import torch
from torch import Tensor

import assay

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")

import triton
import triton.language as tl
from triton.language import tensor as Value

MAX_ROW = 1 << 15


def row_block(columns: int) -> int:
    if columns > MAX_ROW:
        raise assay.Unsupported(f"a row must fit in one block of {MAX_ROW}")
    return int(triton.next_power_of_2(max(columns, 1)))


@triton.jit
def softmax_rows(x: Value, y: Value, columns: Value, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    place = tl.program_id(0).to(tl.int64) * columns + column
    scores = tl.load(x + place, mask=column < columns, other=-float("inf")).to(tl.float32)
    weights = tl.exp(scores - tl.max(scores))
    tl.store(y + place, weights / tl.sum(weights), mask=column < columns)


@assay.extend("softmax", "triton", deterministic=True)
def softmax(x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    softmax_rows[(math.prod(x.shape[:-1]),)](x, y, x.shape[-1], BLOCK=row_block(x.shape[-1]))
    return y


@assay.op(x=assay.tensor("rows", "cols", grad=True), w=assay.tensor("cols", grad=True), sizes={"rows": 8, "cols": 512})
def rms_norm(x: Tensor, w: Tensor, eps: float = 1e-6) -> Tensor:
    """Each row over its root mean square, times w"""
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * w


@triton.jit
def rms_norm_rows(x: Value, w: Value, y: Value, cols: Value, eps: Value, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    place = tl.program_id(0).to(tl.int64) * cols + column
    values = tl.load(x + place, mask=column < cols, other=0).to(tl.float32)
    weights = tl.load(w + column, mask=column < cols).to(tl.float32)
    tl.store(y + place, values * tl.rsqrt(tl.sum(values * values) / cols + eps) * weights, mask=column < cols)


@triton.jit
def rms_norm_gradients(
    x: Value, w: Value, d_y: Value, d_x: Value, d_w: Value, cols: Value, eps: Value, BLOCK: tl.constexpr
) -> None:
    column = tl.arange(0, BLOCK)
    place = tl.program_id(0).to(tl.int64) * cols + column
    values = tl.load(x + place, mask=column < cols, other=0).to(tl.float32)
    upstream = tl.load(d_y + place, mask=column < cols, other=0).to(tl.float32)
    weighted = upstream * tl.load(w + column, mask=column < cols, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / cols + eps)
    normed = values * scale
    tl.store(d_x + place, scale * (weighted - normed * tl.sum(weighted * normed) / cols), mask=column < cols)
    tl.atomic_add(d_w + column, upstream * normed, mask=column < cols, sem="relaxed")


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, w: Tensor, eps: float) -> Tensor:
        context.save_for_backward(x, w)
        context.eps = eps
        y = torch.empty_like(x)
        rms_norm_rows[(len(x),)](x, w, y, len(w), eps, BLOCK=row_block(len(w)))
        return y

    @staticmethod
    def backward(context: Any, d_y: Tensor) -> tuple[Tensor, Tensor, None]:
        x, w = context.saved_tensors
        d_x, d_w = torch.empty_like(x), torch.zeros_like(w, dtype=torch.float32)
        rms_norm_gradients[(len(x),)](x, w, d_y.contiguous(), d_x, d_w, len(w), context.eps, BLOCK=row_block(len(w)))
        return d_x, d_w.to(w.dtype), None


@rms_norm.variant("triton")
def rms_norm_triton(x: Tensor, w: Tensor, eps: float = 1e-6) -> Tensor:
    return RmsNorm.apply(x, w, eps)


@assay.op(
    a=assay.tensor("m", "k"),
    b=assay.tensor("k", "n"),
    sizes={"m": 64, "n": 64, "k": 96},
    dtypes=["f16", "bf16", "f32"],
)
def product(a: Tensor, b: Tensor) -> Tensor:
    """a times b"""
    return a @ b


@triton.jit
def product_tiles(a: Value, b: Value, c: Value, m: Value, n: Value, k: Value, TILE: tl.constexpr) -> None:
    tiles_across = tl.cdiv(n, TILE)
    row = ((tl.program_id(0) // tiles_across).to(tl.int64) * TILE + tl.arange(0, TILE))[:, None]
    column = ((tl.program_id(0) % tiles_across).to(tl.int64) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    depth = tl.arange(0, TILE).to(tl.int64)
    while tl.min(depth) < k:
        left = tl.load(a + row * k + depth[None, :], mask=(row < m) & (depth[None, :] < k), other=0)
        right = tl.load(b + depth[:, None] * n + column, mask=(depth[:, None] < k) & (column < n), other=0)
        total = tl.dot(left, right, total)
        depth += TILE
    tl.store(c + row * n + column, total, mask=(row < m) & (column < n))


@product.variant("triton", deterministic=True)
def product_triton(a: Tensor, b: Tensor) -> Tensor:
    (m, k), n, tile = a.shape, b.shape[1], 64
    c = a.new_empty(m, n)
    product_tiles[(triton.cdiv(m, tile) * triton.cdiv(n, tile),)](a, b, c, m, n, k, TILE=tile)
    return c


@assay.op(
    q=assay.tensor("heads", "length", 64),
    k=assay.tensor("heads", "length", 64),
    v=assay.tensor("heads", "length", 64),
    sizes={"heads": 2, "length": 100},
    dtypes=["f16", "bf16"],
)
def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Each position attends to itself and to those before it"""
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


@triton.jit
def attention_tiles(q: Value, k: Value, v: Value, o: Value, length: Value, TILE: tl.constexpr) -> None:
    tiles = tl.cdiv(length, TILE)
    features = (tl.program_id(0) // tiles).to(tl.int64) * length * 64 + tl.arange(0, 64)[None, :]
    query = (tl.program_id(0) % tiles * TILE + tl.arange(0, TILE))[:, None]
    queries = tl.load(q + query * 64 + features, mask=query < length, other=0)
    top = tl.full((TILE, 1), -float("inf"), tl.float32)
    mass = tl.zeros((TILE, 1), tl.float32)
    total = tl.zeros((TILE, 64), tl.float32)
    key = tl.arange(0, TILE)[:, None]
    while tl.min(key) <= tl.max(query):
        keys = tl.load(k + key * 64 + features, mask=key < length, other=0)
        values = tl.load(v + key * 64 + features, mask=key < length, other=0)
        scores = tl.where(tl.trans(key) <= query, tl.dot(queries, tl.trans(keys)) / 8, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1, keep_dims=True))
        weights, fading = tl.exp(scores - new_top), tl.exp(top - new_top)
        mass = mass * fading + tl.sum(weights, 1, keep_dims=True)
        total = tl.dot(weights.to(values.dtype), values, total * fading)
        top = new_top
        key += TILE
    tl.store(o + query * 64 + features, total / mass, mask=query < length)


@causal_attention.variant("triton", deterministic=True)
def attention_triton(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    (heads, length, _), tile = q.shape, 64
    o = torch.empty_like(q)
    attention_tiles[(heads * triton.cdiv(length, tile),)](q, k, v, o, length, TILE=tile)
    return o
