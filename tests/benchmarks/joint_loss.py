"""RNN-T with its joint network, forward and backward, beside the losses that are installed.

The batch is that of Flash RNN-T's paper. The figures are in docs/performance.md.
"""

import argparse
import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from triton.testing import do_bench

import assay.torch

HIDDEN, VOCAB, FRAMES, LABELS = 640, 1024, (227, 244), (40, 96)


def draw(batch: int, dtype: torch.dtype, weight_scale: float) -> tuple[list[Tensor], list[Tensor]]:
    torch.manual_seed(0)
    # Skewed, which gives the paper's 2.3 million cells.
    lengths = [(low + (high - low + 1) * torch.rand(batch) ** 0.62).int() for low, high in (FRAMES, LABELS)]
    lengths[0][0], lengths[1][0] = FRAMES[1], LABELS[1]
    layer = torch.nn.Linear(HIDDEN, VOCAB)
    outputs = [torch.randn(batch, rows, HIDDEN) for rows in (FRAMES[1], LABELS[1] + 1)]
    network = [*outputs, layer.weight.detach() * weight_scale, layer.bias.detach()]
    labels = torch.randint(1, VOCAB, (batch, LABELS[1]), dtype=torch.int32)
    return [each.to("cuda", dtype).requires_grad_() for each in network], [each.cuda() for each in (labels, *lengths)]


def unfused(loss: Callable[..., Any]) -> Callable[..., Any]:
    def run(encoder: Tensor, predictor: Tensor, weight: Tensor, bias: Tensor, *sequences: Tensor) -> Any:
        return loss(F.linear((encoder[:, :, None] + predictor[:, None]).tanh(), weight, bias), *sequences)

    return run


def torchaudio(logits: Tensor, *sequences: Tensor) -> Any:
    """In two halves, since its offsets have 32 bits."""
    loss, halves = importlib.import_module("torchaudio.functional").rnnt_loss, []
    for scores, labels, frames, counts in zip(*(each.chunk(2) for each in (logits, *sequences)), strict=True):
        longest, most = int(frames.max()), int(counts.max())
        fitted = scores[:, :longest, : most + 1].contiguous(), labels[:, :most].contiguous()
        halves.append(loss(*fitted, frames, counts, blank=0, reduction="none").float())
    return torch.cat(halves).mean()


def warp_rnnt(logits: Tensor, *sequences: Tensor) -> Any:
    log_probs = logits.log_softmax(-1, dtype=torch.float32)
    return importlib.import_module("warp_rnnt").rnnt_loss(log_probs, *sequences, reduction="mean", gather=True)


def fast_rnnt(logits: Tensor, labels: Tensor, frames: Tensor, counts: Tensor) -> Any:
    boundary = F.pad(torch.stack([counts, frames], 1), (2, 0)).long()
    return importlib.import_module("fast_rnnt").rnnt_loss(logits.float(), labels.long(), 0, boundary)


def warprnnt_numba(logits: Tensor, *sequences: Tensor) -> Any:
    return importlib.import_module("warprnnt_numba").RNNTLossNumba()(logits.float(), *sequences).sum()


FUSED = functools.partial(assay.torch.rnnt_joint_loss, blank=0)
UNFUSED = {
    "Assay's rnnt_loss": functools.partial(assay.torch.rnnt_loss, blank=0),
    **{each.__name__: each for each in (warp_rnnt, fast_rnnt, torchaudio, warprnnt_numba)},
}


def report(title: str, loss: Callable[..., Any], network: list[Tensor], sequences: list[Tensor]) -> None:
    def step() -> Tensor:
        value: Tensor = loss(*network, *sequences)
        torch.autograd.grad(value, network)
        return value.detach()

    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    try:
        value, peak = float(step()), torch.cuda.max_memory_allocated() - before
    except Exception as error:  # A peer may be missing, broken by a newer package, or out of memory
        return print(f"{title:44} {str(error)[:60]}")
    milliseconds = do_bench(step, warmup=100, rep=400, return_mode="median")
    print(f"{title:44} {milliseconds:8.2f} ms {peak / 2**30:7.2f} GiB beyond its inputs, loss {value:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-fused", action="store_true")
    options = parser.parse_args()
    network, sequences = draw(128, torch.float16, 1)
    print(f"{int((sequences[1] * (sequences[2] + 1)).sum()):,} cells")
    report("Fused, f16", FUSED, network, sequences)
    report("Fused, f16, a weight 10 times as large", FUSED, *draw(128, torch.float16, 10))
    report("Fused, bf16", FUSED, *draw(128, torch.bfloat16, 1))
    report("Fused, f32", FUSED, *draw(128, torch.float32, 1))
    report("Fused, f16, a batch of 1,792: 87 GB of logits", FUSED, *draw(1792, torch.float16, 1))
    for name, loss in ({} if options.only_fused else UNFUSED).items():
        report(f"PyTorch's layer in f16, and {name}", unfused(loss), network, sequences)


if __name__ == "__main__":
    main()
