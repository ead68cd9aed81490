"""How long `assay.check` takes for one call. Run it with `./dev python`. An argument picks the calls whose names hold it."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

import assay

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Function = Callable[..., Tensor]


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w


def fused_rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, w.shape, w, 1e-6)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    past = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril()
    return (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~past, -torch.inf).softmax(-1) @ v


def fused_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def normal(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape, device=DEVICE).bfloat16().requires_grad_() for shape in shapes]


def calls() -> Iterator[tuple[str, Function, Function, Callable[[], list[Tensor]]]]:
    yield "RMSNorm, 16x512", fused_rms_norm, rms_norm, lambda: normal((16, 512), (512,))
    yield "product, 256x1024x256", torch.mm, torch.mm, lambda: normal((256, 1024), (1024, 256))
    yield "attention, 2x4x256x64", fused_attention, attention, lambda: normal(*[(2, 4, 256, 64)] * 3)
    if DEVICE == "cuda":
        yield "RMSNorm, 8192x4096", fused_rms_norm, rms_norm, lambda: normal((8192, 4096), (4096,))


def measure(name: str, kernel: Function, reference: Function, arguments: list[Tensor]) -> None:
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 8 and sum(seconds) < 5):
        start = time.perf_counter()
        assay.assert_correct(kernel, reference, *arguments, edges=False)
        seconds.append(time.perf_counter() - start)
    print(f"{name}: checked in {statistics.median(seconds[1:]):.3f} s, the first time in {seconds[0]:.3f} s")


if __name__ == "__main__":
    for name, kernel, reference, arguments in calls():
        if all(word in name for word in sys.argv[1:]):
            measure(name, kernel, reference, arguments())
