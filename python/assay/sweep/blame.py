"""Whose fault it is when an edge case doesn't pass."""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

from assay._errors import TooCostly, Unsupported, culprit_of, last_line
from assay._harness import CaseRecord, Cause, Status
from assay.sweep.compilers import would_recompile

_DEVICE_ERROR = re.compile(r"CUDA error(?!: CUBLAS_STATUS_NOT_SUPPORTED)|\[CUDA\]|CUDA_ERROR_|cudaError")


class Ending(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    RAISED = enum.auto()
    """On the host. Whether that is a refusal depends on which change caused it."""
    DROPPED = enum.auto()
    EXCUSED = enum.auto()
    """The kernel takes it, and its errors say nothing against it."""
    SPARED = enum.auto()
    """By the sweep's own choice."""


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    reason: str = ""
    record: CaseRecord | None = None
    lacks_memory: bool = False


def outcome_of(record: CaseRecord, errors: Sequence[BaseException]) -> Outcome:
    error = errors[0] if errors else None
    if record.status in (Status.PASS, Status.FAIL):
        return Outcome(Ending.PASSED if record.status == Status.PASS else Ending.FAILED, record=record)
    if isinstance(error, TooCostly):
        return Outcome(Ending.SPARED, str(error), record)
    if isinstance(error, Unsupported):
        return Outcome(Ending.DROPPED, f"the kernel refuses it: {error}", record)
    if record.cause == Cause.REFERENCE_FAILS:
        return Outcome(Ending.EXCUSED, "in the arguments' own types, the reference fails too", record)
    if record.status != Status.ERROR or record.cause == Cause.OUT_OF_MEMORY:
        return Outcome(
            Ending.DROPPED, record.reason.partition("\n")[0][:160], record, record.cause == Cause.OUT_OF_MEMORY
        )
    if error is not None and not culprit_of(error).startswith("the kernel"):
        return Outcome(Ending.DROPPED, f"{culprit_of(error) or 'Assay'} fails on it: {last_line(error)}", record)
    if error is not None and would_recompile(error):
        return Outcome(Ending.SPARED, "torch.compile would compile it again", record)
    if error is None or _DEVICE_ERROR.search(str(error)):
        return as_failure(record)
    return Outcome(Ending.RAISED, f"the kernel refuses it: {last_line(error)[:160]}", record)


def as_failure(record: CaseRecord) -> Outcome:
    record.fail("launch", record.reason)
    return Outcome(Ending.FAILED, record=record)
