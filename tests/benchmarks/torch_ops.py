"""Times what users of `assay.torch`, `assay.minhash` and the stand-ins call, beside the code that each replaces.

A time is Triton's `do_bench`: cold, and with the host's time wherever the GPU waits for it. The figures are in
docs/python-library.md.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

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


def microseconds(step: Callable[[], object]) -> float:
    return 1000 * float(do_bench(step, warmup=2, rep=8, return_mode="median"))


def host_microseconds(step: Callable[[], object], repeats: int = 5) -> float:
    times = []
    torch.cuda.synchronize()
    for _ in range(repeats):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def speedup_of(call: Call, is_compiled: bool) -> float | None:
    tensors, functions = call.draw(), [each for each in (call.ours, call.theirs) if each]
    if is_compiled:
        torch.compiler.reset()
        functions = [torch.compile(each, dynamic=False) for each in functions]
    steps = [step_of(each, tensors, call.trains) for each in functions]
    times, on_host = list(map(microseconds, steps)), list(map(host_microseconds, steps))
    speedup = times[1] / times[0] if call.theirs else None
    figures = "".join(f"{total:10.1f} ({host:5.0f})" for total, host in zip(times, on_host, strict=True))
    print(f"{call.title + ' train' * call.trains:68}{figures}{f'{speedup:8.2f}' if speedup else ''}", flush=True)
    return speedup


def compare(title: str, calls: list[Call], is_compiled: bool = False) -> None:
    print(f"\n{title:68}{'ours, us (host)':>18}{'theirs':>18}{'ratio':>8}")
    speedups = [each for call in calls if (each := speedup_of(call, is_compiled))]
    slower = [sum(each < 1 / limit for each in speedups) for limit in (1.1, 1.25)]
    mean = statistics.geometric_mean(speedups)
    print(f"{len(speedups)} calls, {mean:.2f} times as fast; {slower[0]} over 10% slower, {slower[1]} over 25%")


def print_autograds_floor() -> None:
    for name, function in ("in Python, which does nothing", Nothing.apply), ("of PyTorch's", torch.neg):
        step = step_of(function, [torch.ones(8, device="cuda")], True)
        print(f"An operator {name}, with backward: {microseconds(step):.1f} us ({host_microseconds(step, 99):.0f})")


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
    print_autograds_floor()
    print_minhash_times()
    if options.compiled:
        compare("Compiled", calls[:: options.compiled], is_compiled=True)


if __name__ == "__main__":
    main()
