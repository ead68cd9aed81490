"""24 tests of the kernels in examples/triton, which `gates.py` times."""

from collections.abc import Callable
from typing import Any

import kernels  # type: ignore[import-not-found,unused-ignore]
import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Function = Callable[..., Any]
in_each_type = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)


def on_dense_copies(kernel: Function) -> Function:
    return lambda *tensors: kernel(*(each.contiguous() for each in tensors))


@in_each_type
@pytest.mark.parametrize("shape", [(4096, 1024), (1024, 4096), (512, 10000)], ids=str)
def test_softmax(assay_check: Function, dtype: Any, shape: tuple[int, int]) -> None:
    assay_check(
        on_dense_copies(kernels.softmax), lambda x: x.softmax(-1), torch.randn(shape, dtype=dtype, device=DEVICE)
    )


@in_each_type
@pytest.mark.parametrize("shape", [(4096, 1024), (2048, 4096), (1024, 5120)], ids=str)
def test_rms_norm(assay_check: Function, dtype: Any, shape: tuple[int, int]) -> None:
    x, w = (torch.randn(each, dtype=dtype, device=DEVICE, requires_grad=True) for each in (shape, shape[1:]))
    assay_check(on_dense_copies(kernels.rms_norm_triton), kernels.rms_norm, x, w)


@in_each_type
@pytest.mark.parametrize("sizes", [(512, 768, 1024), (1024, 2048, 512), (2048, 1024, 1536)], ids=str)
def test_product(assay_check: Function, dtype: Any, sizes: tuple[int, int, int]) -> None:
    a, b = (torch.randn(each, dtype=dtype, device=DEVICE) for each in (sizes[:2], sizes[1:]))
    assay_check(on_dense_copies(kernels.product_triton), kernels.product, a, b)


def attention(q: Any, k: Any, v: Any) -> Any:
    assert q.shape == k.shape == v.shape and q.shape[-1] == 64
    return kernels.attention_triton(q, k, v)


@in_each_type
@pytest.mark.parametrize("sizes", [(8, 512), (4, 1024), (16, 384)], ids=str)
def test_attention(assay_check: Function, dtype: Any, sizes: tuple[int, int]) -> None:
    q, k, v = (torch.randn(*sizes, 64, dtype=dtype, device=DEVICE) for _ in range(3))
    assay_check(on_dense_copies(attention), kernels.causal_attention, q, k, v)
