"""The host's time for a call of each function of `assay.torch`, and the RNN-T loss beside torchaudio's."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import torchaudio.functional

import assay
import assay.torch as ops

CALLS = 50
"""Few enough that the stream's queue never fills."""


def host_us(function: Callable[..., Any], *arguments: Any) -> float:
    times = []
    for _ in range(41):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            function(*arguments)
        times.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(times)


def sequences(batch: int, frames: int, labels: int, vocab: int) -> tuple[torch.Tensor, ...]:
    symbols = torch.randint(1, vocab - 1, (batch, labels), dtype=torch.int32, device="cuda")
    lengths = (torch.full((batch,), each, dtype=torch.int32, device="cuda") for each in (frames, labels))
    return torch.randn(batch, frames, labels + 1, vocab, device="cuda"), symbols, *lengths


def print_host_times() -> None:
    print(f"{'host us':18} {'ours':>6} {'with autograd':>14} {'theirs':>8} {'with autograd':>14}")
    x, ids, speech = torch.randn(64, 1024).cuda(), torch.randint(64, (64,)).cuda(), sequences(4, 50, 10, 28)
    bits, square = ops.sign_pack(x), x[:, :64].contiguous()
    calls: list[tuple[Any, Any, tuple[Any, ...]]] = [
        (ops.softmax, torch.softmax, (x, -1)),
        (ops.topk, torch.topk, (x, 8)),
        (ops.sort, torch.sort, (x,)),
        (ops.cross_entropy, F.cross_entropy, (x, ids)),
        (ops.embedding, F.embedding, (ids, x)),
        (ops.rna_loss, None, speech),
        (ops.rnnt_loss, torchaudio.functional.rnnt_loss, (*speech, -1, -1, "none")),
        (ops.xnor_matmul, None, (square, x)),
        (ops.sign_pack, None, (x,)),
        (ops.binary_gemm, None, (bits, bits, 1024)),
        (ops.binary_gemm_sign, None, (bits, bits, 1024, square[0])),
    ]
    for ours, theirs, arguments in calls:
        learning = [
            each.detach().requires_grad_(each.is_floating_point()) if torch.is_tensor(each) else each
            for each in arguments
        ]
        times = [
            host_us(function, *given) for function in filter(None, (ours, theirs)) for given in (arguments, learning)
        ]
        print(f"{ours.__name__:18}", *(f"{us:{width}.1f}" for us, width in zip(times, (6, 14, 8, 14), strict=False)))


def print_rnnt_times() -> None:
    logits, *others = sequences(32, 500, 100, 1024)
    logits.requires_grad_()
    for name, loss in ("Assay", ops.rnnt_loss), ("torchaudio", torchaudio.functional.rnnt_loss):
        torch.cuda.reset_peak_memory_stats()
        loss(logits, *others).backward()
        logits.grad, copies = None, torch.cuda.max_memory_allocated() / logits.nbytes
        timing = assay.bench(loss, logits, *others, backward=True)
        print(
            f"{name:10} {timing.median_us / 1000:6.2f} ms with its gradient, in {copies:.2f} times the logits' memory"
        )


if __name__ == "__main__":
    print_host_times()
    print_rnnt_times()
