import kernels
import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_my_op(assay_check, dtype):
    x = torch.randn(10_000, dtype=dtype, device=DEVICE)
    assay_check(kernels.my_op_triton, kernels.my_op, x, beta=1.7)
