"""What a grader says of one solution."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

Outcome = Literal[
    "correct",
    "imprecise",
    "cant_judge",
    "grader_error",
    "wrong",
    "timeout",
    "out_of_memory",
    "crash",
    "compile_error",
    "tampering",
]
"""From the mildest to the gravest. A fault of the solution's outweighs any doubt about its other workloads."""


@dataclass(frozen=True)
class Grade:
    """What a grader says of one solution.

    Args:
        outcome: One word; `correct` says whether it is that one. Of several workloads, the gravest.
        feedback: A few lines for whoever wrote the solution.
        speedup: Over the eager reference, for a correct solution that was timed. Of several workloads, the geometric
            mean.
        compiled_speedup: The same over the reference under `torch.compile`.
        own_share: Of its time on the GPU, in kernels of its own. None on the CPU, and where its values are wrong.
        kernels: The `name`, `launches`, `total_ns` and `is_own` of those of one call.
        cases: One for each workload, as in a report.
    """

    outcome: Outcome
    feedback: str
    speedup: float | None = None
    compiled_speedup: float | None = None
    own_share: float | None = None
    kernels: list[dict[str, Any]] = field(default_factory=list, repr=False)
    cases: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def correct(self) -> bool:
        return self.outcome == "correct"

    @classmethod
    def of_cases(cls, cases: Sequence[dict[str, Any]]) -> Self:
        gravest = max(cases, key=lambda case: get_args(Outcome).index(case["outcome"]))

        def speedup(over: str) -> float | None:
            listed = (each for case in cases for each in case["judgement"].get("speedups", ()))
            values = [each["value"] for each in listed if each["over"] == over and each.get("value")]
            return statistics.geometric_mean(values) if len(values) == len(cases) else None

        shares = [case["judgement"].get("own_share") for case in cases]
        workload = f"\nThe workload: {gravest['params']}" if len(cases) > 1 else ""
        return cls(
            gravest["outcome"],
            gravest["feedback"] + workload,
            speedup("eager reference"),
            speedup("compiled reference"),
            None if None in shares else statistics.fmean(shares),
            gravest["judgement"].get("kernels", []),
            list(cases),
        )

    @classmethod
    def without_cases(cls, outcome: Outcome, reason: str) -> Self:
        return cls(outcome, f"{outcome}\n{reason}")
