"""How long `assay.check` takes. Run it with `./dev python`."""

import statistics
import time

import torch

import assay


def reference(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w


def kernel(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, w.shape, w, 1e-6)


def measure(rows: int, columns: int, device: str) -> None:
    x, w = (torch.randn(shape, device=device).bfloat16().requires_grad_() for shape in ((rows, columns), (columns,)))
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        assay.assert_correct(kernel, reference, x, w)
        seconds.append(time.perf_counter() - start)
    print(f"{rows}x{columns}: checked in {statistics.median(seconds[1:]):.3f} s, the first time in {seconds[0]:.3f} s")


if __name__ == "__main__":
    measure(16, 512, "cuda" if torch.cuda.is_available() else "cpu")
    if torch.cuda.is_available():
        measure(8192, 4096, "cuda")
