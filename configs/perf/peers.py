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


def liger(module: str, like: Tensor) -> Any:
    found = optional(f"liger_kernel.{module}")
    require(like.is_cuda, "Liger needs a GPU")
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


@eager_and_compiled("topk")
def topk(x: Tensor, k: int, axis: int, sorted: bool, stable: bool) -> Any:
    require(not stable, "PyTorch chooses any of equal elements; set stable to false")
    return tuple(torch.topk(x, k, axis, sorted=sorted))


@eager_and_compiled("sort")
def sort(x: Tensor, k: int, axis: int, descending: bool) -> Any:
    require(k == -1, "PyTorch sorts all of the axis")
    return tuple(torch.sort(x, dim=axis, descending=descending, stable=True))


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


@assay.extend("softmax", "liger")
def liger_softmax(x: Tensor) -> Tensor:
    return liger("ops.softmax", x).LigerSoftmaxFunction.apply(x)


@assay.extend("softmax_cross_entropy", "liger", consumes_saved=True)
def liger_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Liger writes the gradient over the logits, which the op must keep, so training pays for a copy."""
    loss = liger("transformers.functional", logits).liger_cross_entropy
    own = logits.clone() if logits.requires_grad else logits
    return loss(own, targets, ignore_index=-1, reduction="none", loss_dtype=torch.float32, in_place=True)


@assay.extend("embedding", "liger")
def liger_embedding(table: Tensor, ids: Tensor) -> Tensor:
    return liger("ops.experimental.embedding", table).LigerEmbeddingFunction.apply(table, ids)
