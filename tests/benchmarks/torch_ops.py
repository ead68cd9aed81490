"""Times what users of `assay.torch`, `assay.minhash` and the stand-ins call, beside the code that each replaces.

A time is Triton's `do_bench`: cold, and with the host's time wherever the GPU waits for it. The figures are in
docs/performance.md.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch_calls import Call, drawn, once_slow
from triton.testing import do_bench

from assay.compat import libMHCUDA
from assay.minhash import WeightedMinHasher

TUNED_SEEDS = (0, 1, 2, 3)


class Nothing(torch.autograd.Function):
    """The least that an operator with a Python backward pass costs."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        return torch.empty_like(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.empty_like(gradient)


def step_of(function: Callable[..., Any], tensors: list[Tensor], trains: bool) -> Callable[[], object]:
    if not trains:
        return lambda: function(*tensors)
    learnt = tensors[0].requires_grad_()

    def output() -> Any:
        result = function(*tensors)
        return result[0] if isinstance(result, tuple) else result

    upstream = torch.randn_like(output())
    return lambda: torch.autograd.grad(output(), learnt, upstream)


def microseconds(steps: list[Callable[[], object]], rounds: int = 5) -> list[float]:
    """They take turns, since the host's speed drifts."""
    times = [[do_bench(each, warmup=1, rep=4, return_mode="median") for each in steps] for _ in range(rounds)]
    return [1000 * statistics.median(each) for each in zip(*times, strict=True)]


def host_microseconds(step: Callable[[], object]) -> float:
    times = []
    torch.cuda.synchronize()
    for _ in range(7):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


class Times(NamedTuple):
    ours: float
    theirs: float
    floor: float
    """Of an operator that does nothing, for a call with a backward pass."""
    is_gpu_bound: bool


def times_of(call: Call, is_compiled: bool) -> Times | None:
    tensors, functions = call.draw(), [each for each in (call.ours, call.theirs) if each]
    if is_compiled:
        torch.compiler.reset()
        functions = [torch.compile(each, dynamic=False) for each in functions]
    steps = [step_of(each, tensors, call.trains) for each in functions]
    empty = [step_of(Nothing.apply, [torch.ones(8, device="cuda")], True)] if call.trains else []
    times, on_host = microseconds(steps + empty), list(map(host_microseconds, steps))
    floor = times.pop() if empty else 0
    figures = "".join(f"{total:10.1f} ({host:5.0f})" for total, host in zip(times, on_host, strict=True))
    ratio = f"{times[1] / times[0]:8.2f}" if call.theirs else " " * 26
    print(f"{call.title + ' train' * call.trains:68}{figures}{ratio}{f'{floor:8.0f}' if floor else ''}", flush=True)
    return Times(times[0], times[1], floor, times[0] > 1.5 * max(on_host)) if call.theirs else None


def compare(title: str, calls: list[Call], is_compiled: bool = False) -> None:
    print(f"\n{title:68}{'ours, us (host)':>18}{'theirs':>18}{'ratio':>8}{'empty':>8}")
    found = [each for call in calls if (each := times_of(call, is_compiled))]
    speedups = [each.theirs / each.ours for each in found]
    slower = [each for each in found if each.ours > (1.1 if each.is_gpu_bound else 1.25) * each.theirs]
    print(
        f"{len(found)} calls: {statistics.geometric_mean(speedups):.2f} times as fast in the geometric mean, and "
        f"{statistics.median(speedups):.2f} in the median. {len(slower)} are slower by 25%, or by 10% "
        f"where the GPU is the limit; {sum(each.floor > 0 for each in slower)} of those have a backward pass"
    )


def print_minhash_times() -> None:
    for rows, dim in (100, 10_000), (50_000, 100_000):
        matrix = sparse.random_array((rows, dim), density=200 / dim, format="csr", dtype=np.float32, rng=0)
        stand_in = functools.partial(libMHCUDA.minhash_cuda_calc, libMHCUDA.minhash_cuda_init(dim, 128))
        for name, function in ("assay.minhash", WeightedMinHasher(dim, 128)), ("libMHCUDA", stand_in):
            taken = host_microseconds(functools.partial(function, sparse.csr_matrix(matrix)))
            print(f"{name} of {rows}x{dim}: {taken / 1000:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[], help="draw more calls, which no tuning has seen")
    parser.add_argument(
        "--compiled", type=int, default=0, metavar="N", help="also compile both sides of every Nth call"
    )
    options = parser.parse_args()
    calls = [*once_slow(), *(call for seed in TUNED_SEEDS for call in drawn(seed))]
    compare("Eager", calls)
    if options.seeds:
        compare("Eager, newly drawn", [call for seed in options.seeds for call in drawn(seed)])
    print_minhash_times()
    if options.compiled:
        compare("Compiled", calls[:: options.compiled], is_compiled=True)


if __name__ == "__main__":
    main()
