"""Other libraries' kernels, as variants of the built-in ops: `assay run perf/grid --plugin peers.py`.

It needs PyTorch. A peer whose own package is missing is skipped, with the reason.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import assay

Function = Callable[..., Any]


@functools.cache
def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise assay.Unsupported(f"{error.name or module} can't be imported") from error


def for_gpu(module: str, like: Tensor) -> Any:
    found = optional(module)
    require(like.is_cuda, f"{module} needs a GPU")
    return found


def require(holds: bool, reason: str) -> None:
    if not holds:
        raise assay.Unsupported(reason)


@functools.lru_cache(maxsize=1)
def compiled_for(function: Function, signature: tuple[object, ...]) -> Function:
    """Afresh for each case, since after a few shapes PyTorch would stop compiling and run the eager code."""
    torch.compiler.reset()
    compiled: Function = torch.compile(function, dynamic=False)
    return compiled


def eager_and_compiled(op: str) -> Callable[[Function], None]:
    def add(function: Function) -> None:
        @functools.wraps(function)
        def compiled(**arguments: Any) -> Any:
            signature = [(each.shape, each.dtype) if isinstance(each, Tensor) else each for each in arguments.values()]
            return compiled_for(function, tuple(signature))(**arguments)

        assay.extend(op, "torch")(function)
        assay.extend(op, "torch_compile")(compiled)

    return add


def require_unstable_rows(x: Tensor, axis: int, stable: bool) -> None:
    require(not stable, "it chooses any of equal elements; set stable to false")
    require(x.dim() == 2 and axis in (1, -1), "it takes the rows of a matrix")


@eager_and_compiled("topk")
def topk(x: Tensor, k: int, axis: int, sorted: bool, stable: bool) -> Any:
    require(not stable, "PyTorch chooses any of equal elements; set stable to false")
    return tuple(torch.topk(x, k, axis, sorted=sorted))


@eager_and_compiled("sort")
def sort(x: Tensor, k: int, axis: int, descending: bool) -> Any:
    require(k == -1, "PyTorch sorts all of the axis")
    return tuple(torch.sort(x, dim=axis, descending=descending, stable=True))


@eager_and_compiled("reduce_sum")
def reduce_sum(x: Tensor, axis: int, power: float, exp: bool) -> Tensor:
    require(power == 1 and not exp, "it stands for the plain sum")
    return torch.sum(x, axis)


@eager_and_compiled("reduce_max")
def reduce_max(x: Tensor, axis: int) -> Any:
    return tuple(torch.max(x, axis))


@eager_and_compiled("softmax")
def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


@eager_and_compiled("softmax_cross_entropy")
def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), targets.long(), reduction="none", ignore_index=-1)


@eager_and_compiled("embedding")
def embedding(table: Tensor, ids: Tensor) -> Tensor:
    return functional.embedding(ids, table)


@assay.extend("rnnt_loss_logits", "torchaudio", consumes_saved=True)
def torchaudio_rnnt(logits: Tensor, labels: Tensor, frame_lengths: Tensor, label_lengths: Tensor, blank: int) -> Tensor:
    require(logits.dtype == torch.float32, "torchaudio's costs have the logits' type")
    loss = optional("torchaudio.functional").rnnt_loss
    return loss(logits, labels, frame_lengths, label_lengths, blank, reduction="none")


@assay.extend("rnnt_loss_logits", "warp_rnnt", consumes_saved=True)
def warp_rnnt(logits: Tensor, labels: Tensor, frame_lengths: Tensor, label_lengths: Tensor, blank: int) -> Tensor:
    loss = for_gpu("warp_rnnt", logits).rnnt_loss
    log_probs = logits.log_softmax(-1, dtype=torch.float32)
    return loss(log_probs, labels, frame_lengths, label_lengths, blank=blank, gather=True)


@assay.extend("rnnt_loss_logits", "fast_rnnt", consumes_saved=True)
def fast_rnnt(logits: Tensor, labels: Tensor, frame_lengths: Tensor, label_lengths: Tensor, blank: int) -> Tensor:
    boundary = functional.pad(torch.stack([label_lengths, frame_lengths], 1), (2, 0)).long()
    return optional("fast_rnnt").rnnt_loss(logits.float(), labels.long(), blank, boundary, reduction="none")


@assay.extend("rnnt_loss_logits", "warprnnt_numba", consumes_saved=True)
def numba_rnnt(logits: Tensor, labels: Tensor, frame_lengths: Tensor, label_lengths: Tensor, blank: int) -> Tensor:
    loss = for_gpu("warprnnt_numba", logits).RNNTLossNumba(blank, reduction="none")
    return loss(logits.float(), labels, frame_lengths, label_lengths)


@assay.extend("softmax", "liger")
def liger_softmax(x: Tensor) -> Tensor:
    return for_gpu("liger_kernel.ops.softmax", x).LigerSoftmaxFunction.apply(x)


@assay.extend("softmax_cross_entropy", "liger", consumes_saved=True)
def liger_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Liger writes the gradient over the logits, which the op must keep, so training pays for a copy."""
    loss = for_gpu("liger_kernel.transformers.functional", logits).liger_cross_entropy
    own = logits.clone() if logits.requires_grad else logits
    return loss(own, targets, ignore_index=-1, reduction="none", loss_dtype=torch.float32, in_place=True)


@assay.extend("embedding", "liger")
def liger_embedding(table: Tensor, ids: Tensor) -> Tensor:
    return for_gpu("liger_kernel.ops.experimental.embedding", table).LigerEmbeddingFunction.apply(table, ids)


@assay.extend("topk", "flashinfer")
def flashinfer_topk(x: Tensor, k: int, axis: int, sorted: bool, stable: bool) -> Any:
    require_unstable_rows(x, axis, stable)
    require(x.shape[1] < 2**24, "FlashInfer's launch fails on so long a row")
    sorts_in_its_kernel = sorted and k <= 2048  # Only when deterministic. Otherwise it calls PyTorch's sort
    return for_gpu("flashinfer", x).top_k(x, k, sorted=sorted, deterministic=sorts_in_its_kernel)


@assay.extend("topk", "quack")
def quack_topk(x: Tensor, k: int, axis: int, stable: bool) -> Any:
    require_unstable_rows(x, axis, stable)
    length = x.shape[1]
    fits = length.bit_count() == k.bit_count() == 1 and length <= 4096 and k <= 128
    require(fits, "quack takes powers of two, up to k = 128 of 4,096")
    require(x.element_size() == 2, "quack keeps positions in the low bits of f32 values")
    return tuple(for_gpu("quack.topk", x).topk(x, k))


@assay.extend("softmax", "quack")
def quack_softmax(x: Tensor) -> Tensor:
    require(x.dim() == 2, "quack takes a matrix")
    return for_gpu("quack", x).softmax(x)


@assay.extend("softmax_cross_entropy", "quack")
def quack_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return for_gpu("quack", logits).cross_entropy(logits, targets, ignore_index=-1, reduction="none")
