"""The kernel library as PyTorch operators, for CUDA tensors of float32, float16 or bfloat16.

Each function takes the arguments of the one that it replaces. It runs on the current stream and never waits for the
GPU, and works under `torch.compile(fullgraph=True)`, autocast and CUDA graphs. The operators are in `torch.ops.assay`.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("assay.torch needs PyTorch: pip install 'assay-gpu[torch]'", name="torch") from error

from assay.torch._binary import binary_gemm, binary_gemm_sign, sign_pack, xnor_matmul
from assay.torch._cross_entropy import cross_entropy
from assay.torch._embedding import embedding
from assay.torch._joint import rna_joint_loss, rnnt_joint_loss
from assay.torch._ranking import sort, topk
from assay.torch._softmax import softmax
from assay.torch._transducers import rna_loss, rnnt_loss

__all__ = [
    "binary_gemm",
    "binary_gemm_sign",
    "cross_entropy",
    "embedding",
    "rna_joint_loss",
    "rna_loss",
    "rnnt_joint_loss",
    "rnnt_loss",
    "sign_pack",
    "softmax",
    "sort",
    "topk",
    "xnor_matmul",
]
