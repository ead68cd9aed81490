"""Whose fault it is when an edge case doesn't pass."""

import enum
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy

from assay._errors import Unsupported, culprit_of, last_line
from assay._harness import CaseRecord, Cause, Status
from assay.check.call import DeclaredCall
from assay.check.excuses import VALUE_CHECKS
from assay.sweep.changes import Case
from assay.sweep.tensors import MAX_ELEMENTS
from assay.sweep.truths import Truths

_DEVICE_ERROR = re.compile(r"CUDA error(?!: CUBLAS_STATUS_NOT_SUPPORTED)|\[CUDA\]|CUDA_ERROR_|cudaError")


class Ending(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    RAISED = enum.auto()
    """On the host. Whether that is a refusal depends on which change caused it."""
    DROPPED = enum.auto()


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    reason: str = ""
    record: CaseRecord | None = None


def outcome_of(record: CaseRecord, errors: Sequence[BaseException]) -> Outcome:
    error = errors[0] if errors else None
    if record.status in (Status.PASS, Status.FAIL):
        return Outcome(Ending.PASSED if record.status == Status.PASS else Ending.FAILED, record=record)
    if isinstance(error, Unsupported):
        return Outcome(Ending.DROPPED, f"the kernel refuses it: {error}", record)
    if record.cause == Cause.REFERENCE_FAILS:
        return Outcome(Ending.DROPPED, "in the arguments' own types, the reference fails too", record)
    if record.status != Status.ERROR or record.cause == Cause.OUT_OF_MEMORY:
        return Outcome(Ending.DROPPED, record.reason.partition("\n")[0][:160], record)
    if error is not None and not culprit_of(error).startswith("the kernel"):
        return Outcome(Ending.DROPPED, f"{culprit_of(error) or 'Assay'} fails on it: {last_line(error)}", record)
    if error is None or _DEVICE_ERROR.search(str(error)):
        return as_failure(record)
    return Outcome(Ending.RAISED, f"the kernel refuses it: {last_line(error)[:160]}", record)


def as_failure(record: CaseRecord) -> Outcome:
    record.fail("launch", record.reason)
    return Outcome(Ending.FAILED, record=record)


def _wrong_elements(folder: Path, name: str) -> numpy.typing.NDArray[numpy.bool_]:
    got, truth = (numpy.load(folder / f"{name}{ending}.npy") for ending in ("", ".reference"))
    bound = numpy.load(file) if (file := folder / f"{name}.bound.npy").exists() else 0
    return ~numpy.isclose(got, truth, 0, bound, True)


def excuse_for(
    record: CaseRecord, call: DeclaredCall, case: Case, seed: int, dump_into: Callable[[str], object]
) -> str:
    """Why wrong values say nothing against the kernel, if they don't."""
    is_large = max(slot.size for slot in call.slots) > MAX_ELEMENTS
    if record.failed_check not in (*VALUE_CHECKS, "memory") or is_large:
        return ""
    truths, planted = Truths(call, seed), {each.value for each in case if each.aspect == "data"}
    if record.failed_check in VALUE_CHECKS and not planted & {"nans", "dead"}:
        spoilt = truths.not_finite("masked" in planted)
        if spoilt and (record.failed_check == "gradient" or not spoilt[0].startswith("d_")):
            return f"the reference's {spoilt[0]} is not finite there"
    ties = truths.ties(record.compute or "f32") if record.failed_check in VALUE_CHECKS else {}
    if not any(each.any() for each in ties.values()):
        return ""
    with tempfile.TemporaryDirectory() as root:
        dump_into(root)
        (folder,) = Path(root).iterdir()
        wrong = {name: _wrong_elements(folder, name) for name in ties}
    is_explained = any(each.any() for each in wrong.values()) and not any((wrong[n] & ~ties[n]).any() for n in ties)
    return "it differs only in how it breaks ties" if is_explained else ""
