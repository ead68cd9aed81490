"""Solutions an hour, beside KernelBench's own code where that is installed. The figures are in docs/performance.md."""

import argparse
import importlib.util
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter

from triton_solutions import PROBLEMS

from assay.judge import Grade, Grader

Batch = list[tuple[str, str, bool]]


def report_rate(title: str, count: int, seconds: float) -> float:
    print(f"{title}: {count} solutions in {seconds:.1f} s, {3600 * count / seconds:.0f} an hour", flush=True)
    return count / seconds


def graded(title: str, batch: Batch, jobs: int | None) -> tuple[list[Grade], float]:
    """The time starts once the grader is warm, as KernelBench's does once it is imported."""
    with Grader("cuda", jobs=jobs) as grader:
        start = time.perf_counter()
        grades = grader.grade_many(each[:2] for each in batch)
        rate = report_rate(title, len(batch), time.perf_counter() - start)
    print(dict(Counter(each.outcome for each in grades)))
    for grade, (_, _, is_right) in zip(grades, batch, strict=True):
        if grade.outcome != ("correct" if is_right else "wrong"):
            print("unexpected:", grade.feedback)
    return grades, rate


def compare_with_times_alone(batch: Batch, grades: list[Grade]) -> None:
    """For the last solution of each problem. Each is timed alone twice, which shows the noise between processes."""
    last = {each[0]: (each, grade) for each, grade in zip(batch, grades, strict=True) if grade.correct}
    alone, _ = graded("Assay, one at a time", [each for each, _ in last.values()] * 2, jobs=1)
    for (_, beside_others), *twice in zip(last.values(), alone[: len(last)], alone[len(last) :], strict=True):
        shared, first, second = (each.cases[0]["timing"]["median_ns"] / 1000 for each in (beside_others, *twice))
        change = 2 * shared / (first + second) - 1
        print(f"{shared:9.2f} us beside others, {first:9.2f} and {second:9.2f} us alone, {change:+.2%}")


def kernelbenchs_rate(batch: Batch) -> float:
    """With its usual trials and a new Triton cache. It times no reference, which flatters it."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, PYTORCH_NVML_BASED_CUDA_CHECK="1")
        import torch
        import triton.runtime.cache

        torch.cuda.current_device, usual = (lambda: 0), torch.cuda.current_device  # Its import would open the GPU
        from kernelbench.eval import eval_kernel_against_ref

        torch.cuda.current_device = usual
        triton.runtime.cache.triton_key()

        def evaluate(problem: str, solution: str) -> None:
            options = {"num_correct_trials": 5, "num_perf_trials": 100, "check_for_excessive_speedup": False}
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            result = eval_kernel_against_ref(problem, solution, measure_performance=True, backend="triton", **options)
            sys.exit(not result.correctness)

        start, passed = time.perf_counter(), 0
        for problem, solution, _ in batch:
            process = multiprocessing.get_context("fork").Process(target=evaluate, args=(problem, solution))
            process.start()
            process.join()
            passed += process.exitcode == 0
        return report_rate(f"KernelBench, which passes {passed}", len(batch), time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only-rate", action="store_true", help="leave out the times alone, and KernelBench")
    options = parser.parse_args()
    batch = [(problem.source, *each) for problem in PROBLEMS.values() for each in problem.solutions()]
    grades, rate = graded("Assay", batch, options.jobs)
    if options.only_rate:
        return
    compare_with_times_alone(batch, grades)
    if importlib.util.find_spec("kernelbench"):
        print(f"{rate / kernelbenchs_rate(batch):.1f} times as many")


if __name__ == "__main__":
    main()
