#!/usr/bin/env python3
"""Times PyTorch, eager and compiled, on the cases of an Assay report. Run it on the GPU that made the report.

Exits with 1 if the two timers differ by more than 3% on a copy, with 2 on bad input, and with 3 without that GPU.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch.nn import functional

Json = dict[str, Any]
Problem = tuple[Callable[..., Any], list[torch.Tensor]]

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
OPS = ("softmax", "softmax_cross_entropy", "topk", "sort", "reduce_sum", "reduce_max", "embedding")
PLAIN_PARAMS = {"shape", "axis", "k", "vocab", "dim", "batch"}
TIMER_AGREEMENT = 0.03


def fail(code: int, message: str) -> NoReturn:
    print(f"pytorch.py: {message}", file=sys.stderr)
    sys.exit(code)


def has_equivalent(case: Json) -> bool:
    """An id names only the parameters that are sizes or differ from their defaults."""
    named = set(re.findall(r":(\w+)=", case["id"]))
    timed_cold = case.get("timing", {}).get("mode") == "cold"
    return case["op"] in OPS and case["variant"] == "tuned" and timed_cold and named <= PLAIN_PARAMS


def problem_of(case: Json) -> Problem:
    op, params = case["op"], case["params"]

    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=DTYPES[case["dtype"]], requires_grad=case["pass"] == "train")

    if op == "embedding":
        ids = torch.randint(params["vocab"], (params["batch"],), device="cuda")
        return lambda table, ids: functional.embedding(ids, table), [normal(params["vocab"], params["dim"]), ids]
    x = normal(*map(int, params["shape"].split("x")))
    if op == "softmax_cross_entropy":
        targets = torch.randint(x.shape[-1], x.shape[:-1], device="cuda")
        return lambda x, targets: functional.cross_entropy(x, targets, reduction="none"), [x, targets]
    axis = params.get("axis", -1)
    functions: dict[str, Callable[..., Any]] = {
        "softmax": lambda x: torch.softmax(x, axis),
        "topk": lambda x: torch.topk(x, params["k"], axis),
        "sort": lambda x: torch.sort(x, dim=axis, descending=True, stable=True),
        "reduce_sum": lambda x: torch.sum(x, axis),
        "reduce_max": lambda x: torch.max(x, axis),
    }
    return functions[op], [x]


def cold_median_ns(work: Callable[[], object]) -> float:
    """As docs/timing.md describes: overwrite L2, hold the stream while work is queued, subtract the events' cost."""
    eviction = torch.empty(2 * torch.cuda.get_device_properties().L2_cache_size, device="cuda", dtype=torch.uint8)

    def sample(timed: Callable[[], object]) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        eviction.fill_(1)
        torch.cuda._sleep(4_000_000)  # Cycles, about 2 ms
        start.record()
        timed()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e6

    def median(timed: Callable[[], object]) -> float:
        warm_up, kept = 3, 11
        return statistics.median([sample(timed) for _ in range(warm_up + kept)][warm_up:])

    return round(median(work) - median(lambda: None))


def time_call(function: Callable[..., Any], inputs: list[torch.Tensor]) -> float:
    if not inputs[0].requires_grad:
        return cold_median_ns(lambda: function(*inputs))
    upstream = torch.randn_like(function(*inputs))
    return cold_median_ns(lambda: torch.autograd.grad(function(*inputs), inputs[0], upstream))


def time_case(case: Json) -> Json:
    function, inputs = problem_of(case)
    torch.compiler.reset()  # Otherwise a second shape is compiled for dynamic sizes
    eager, compiled = time_call(function, inputs), time_call(torch.compile(function, dynamic=False), inputs)
    ours = case["timing"]["median_ns"]
    print(f"eager {eager / ours:5.2f}x  compiled {compiled / ours:5.2f}x  {case['id']}", flush=True)
    return {"id": case["id"], "eager_ns": eager, "compiled_ns": compiled}


def time_copy(ceilings: Json) -> Json:
    source = torch.randn(ceilings["copy_bytes"] // 4, device="cuda")
    target = torch.empty_like(source)
    return {
        "bytes": ceilings["copy_bytes"],
        "pytorch_ns": cold_median_ns(lambda: target.copy_(source)),
        "assay_ns": round(2 * ceilings["copy_bytes"] / ceilings["copy_gb_s"]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--out", type=Path, default=Path("assay-pytorch.json"))
    parser.add_argument("--filter", default="", metavar="REGEX", help="only the cases whose id matches")
    args = parser.parse_args()
    try:
        report = json.loads(args.report.read_text())
        device, ceilings = report["environment"]["device"]["name"], report["environment"]["ceilings"]
        cases = [case for case in report["cases"] if has_equivalent(case) and re.search(args.filter, case["id"])]
    except (OSError, ValueError, KeyError, TypeError, re.error) as error:
        fail(2, f"can't choose timed cases from {args.report}: {error!r}")
    if not cases:
        fail(2, f"no chosen case is a cold-timed `tuned` case of {', '.join(OPS)}")
    if args.out.resolve() == args.report.resolve():
        fail(2, "--out would overwrite the report")
    if not torch.cuda.is_available() or torch.cuda.get_device_name() != device:
        fail(3, f"PyTorch's device is not the report's, {device}")

    torch.manual_seed(1)
    copy = time_copy(ceilings)
    timed = [time_case(case) for case in cases]
    results = {"torch": torch.__version__, "device": device, "copy": copy, "cases": timed}
    args.out.write_text(json.dumps(results, indent=1) + "\n")
    difference = copy["pytorch_ns"] / copy["assay_ns"] - 1
    print(f"On a copy of {copy['bytes'] >> 20} MiB, PyTorch's time differs from Assay's by {difference:+.1%}")
    return int(abs(difference) > TIMER_AGREEMENT)


if __name__ == "__main__":
    sys.exit(main())
