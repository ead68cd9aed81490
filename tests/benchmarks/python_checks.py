"""How long `assay.check` takes for one call. Run it with `./dev python`. An argument picks calls by their names."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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


def recurrence(q: Tensor, k: Tensor, v: Tensor, decays: Tensor) -> Tensor:
    """Gated linear attention, one step at a time, as such references are written."""
    dtype, (q, k, v, decays) = q.dtype, (each.float() for each in (q, k, v, F.logsigmoid(decays) / 16))
    outputs, state = torch.zeros_like(v), q.new_zeros(*q.shape[:2], k.shape[-1], v.shape[-1])
    for step in range(q.shape[2]):
        state = state * decays[:, :, step].exp()[..., None] + k[:, :, step, :, None] * v[:, :, step, None]
        outputs[:, :, step] = (q[:, :, step, :, None] * q.shape[-1] ** -0.5 * state).sum(-2)
    return outputs.to(dtype)


def fused_recurrence(q: Tensor, k: Tensor, v: Tensor, decays: Tensor) -> Tensor:
    total = (F.logsigmoid(decays.float()) / 16).cumsum(-2)
    weights = (q * total.exp()) @ (k * (-total).exp()).mT
    return (weights.tril() @ v.float() * q.shape[-1] ** -0.5).to(q.dtype)


def normal(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape, device=DEVICE).bfloat16().requires_grad_() for shape in shapes]


def calls() -> Iterator[tuple[str, Function, Function, Callable[[], list[Tensor]]]]:
    yield "RMSNorm, 16x512", fused_rms_norm, rms_norm, lambda: normal((16, 512), (512,))
    yield "product, 256x1024x256", torch.mm, torch.mm, lambda: normal((256, 1024), (1024, 256))
    yield "attention, 2x4x256x64", fused_attention, attention, lambda: normal(*[(2, 4, 256, 64)] * 3)
    yield (
        "recurrence, 300 steps",
        fused_recurrence,
        recurrence,
        lambda: normal(*[(2, 4, 300, 64 if DEVICE == "cuda" else 8)] * 4),
    )
    if DEVICE == "cuda":
        yield "RMSNorm, 8192x4096", fused_rms_norm, rms_norm, lambda: normal((8192, 4096), (4096,))
        yield "attention, 1x32x16384x128", fused_attention, attention, lambda: normal(*[(1, 32, 16384, 128)] * 3)


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """As the driver counts it, with the arguments and the context. Another process polls it, beyond Python's lock."""
    peak = [0]
    if DEVICE != "cuda":
        yield peak
        return
    command = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0", "--loop-ms=50"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as poll:
        try:
            yield peak
        finally:
            poll.terminate()
            peak[0] = max(map(int, poll.communicate()[0].split()), default=0) << 20


def measure(
    name: str, kernel: Function, reference: Function, arguments: list[Tensor], edges: bool | None = False
) -> None:
    seconds: list[float] = []
    with peak_memory() as peak:
        while len(seconds) < 2 or (len(seconds) < 8 and sum(seconds) < 5):
            start = time.perf_counter()
            assay.assert_correct(kernel, reference, *arguments, edges=edges, never="giant")
            seconds.append(time.perf_counter() - start)
    memory = f", with at most {peak[0] / 1e9:.1f} GB of the GPU in use" if peak[0] else ""
    name += {False: "", None: ", with the short sweep", True: ", with the thorough sweep"}[edges]
    print(f"{name}: checked in {statistics.median(seconds[1:]):.3f} s, the first time in {seconds[0]:.3f} s{memory}")


if __name__ == "__main__":
    for name, kernel, reference, arguments in calls():
        if all(word in name for word in sys.argv[1:]):
            measure(name, kernel, reference, arguments())
    if all(word in "sweep" for word in sys.argv[1:]):
        for edges in (None, True):
            measure("RMSNorm, 64x1024", fused_rms_norm, rms_norm, normal((64, 1024), (1024,)), edges)
