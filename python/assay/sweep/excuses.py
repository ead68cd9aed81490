"""Why wrong values in an edge case may say nothing against the kernel."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy

from assay import _harness
from assay._harness import CaseRecord
from assay._slots import Array
from assay.check.call import DeclaredCall
from assay.check.excuses import VALUE_CHECKS
from assay.sweep.cases import Cases
from assay.sweep.changes import Case
from assay.sweep.tensors import MAX_ELEMENTS
from assay.sweep.truths import Truths

_SATURATING = {"large", "negative", "offset", "negative_offset"}
_ROUNDINGS = {"f32": 16, "f64": 16}
"""Of an ordinary result, that a vanishing one may be off by. A narrower arithmetic gets two."""


def _errors(folder: Path, name: str) -> Array:
    """Zero where an element is within its bound."""
    got, truth = (numpy.load(folder / f"{name}{ending}.npy") for ending in ("", ".reference"))
    if not (file := folder / f"{name}.bound.npy").exists():
        return numpy.where(got == truth, 0, numpy.inf)
    with numpy.errstate(all="ignore"):
        return numpy.where(numpy.isclose(got, truth, 0, numpy.load(file), True), 0, abs(got - truth))


def _negligible(cases: Cases, case: Case, compute: str) -> Mapping[str, float]:
    """A saturated softmax or tanh leaves results that are all but zero, and that right formulas lose to cancellation."""
    if not any(each.aspect == "data" and each.value in _SATURATING for each in case):
        return {}
    share = _ROUNDINGS.get(compute, 2) * _harness.rounding_of(compute)[0]
    with cases.truths_for(cases.arguments_for(tuple(each for each in case if each.aspect != "data"))) as ordinary:
        return {name: share * size for name, size in ordinary.sizes().items()}


def excuse_for(
    record: CaseRecord, call: DeclaredCall, cases: Cases, case: Case, dump_into: Callable[[str], object]
) -> str:
    """Empty if there is none."""
    if record.failed_check not in VALUE_CHECKS or max(slot.size for slot in call.slots) > MAX_ELEMENTS:
        return ""
    truths, planted = Truths(call, cases.seed), {each.value for each in case if each.aspect == "data"}
    spoilt = [] if planted & {"nans", "dead"} else truths.not_finite("masked" in planted)
    if spoilt and (record.failed_check == "gradient" or any(slot.name in spoilt for slot in call.slots)):
        return f"the reference's {spoilt[0]} is not finite there"
    compute = record.compute or "f32"
    ties, negligible = truths.ties(compute), _negligible(cases, case, compute)
    if not (negligible or any(each.any() for each in ties.values())):
        return ""
    with tempfile.TemporaryDirectory() as root:
        dump_into(root)
        (folder,) = Path(root).iterdir()
        errors = {name: _errors(folder, name) for name in ties}
    untied = {name: numpy.where(ties[name], 0, each) for name, each in errors.items()}
    if any(each.any() for each in errors.values()) and not any(each.any() for each in untied.values()):
        return "it differs only in how it breaks ties"
    # Within their bounds, elements may still share a bias.
    is_vanishing = negligible and all(size <= 64 * negligible.get(name, 0) for name, size in truths.sizes().items())
    is_small = all((each <= negligible.get(name, 0)).all() for name, each in untied.items())
    if is_small and (is_vanishing or any(each.any() for each in untied.values())):
        return "its errors are below the rounding of an ordinary result"
    return ""
