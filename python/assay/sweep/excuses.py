"""Why wrong values in an edge case may say nothing against the kernel."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
_STRAY_SHARE, _STRAY_FACTOR = 0.01, 4
"""Among a sweep's many millions of elements, rounding alone takes a few this far beyond their bounds."""


@dataclass(frozen=True)
class _Errors:
    """Of one output's elements that are beyond their bounds."""

    sizes: Array
    bounds: Array
    truths: Array
    share: float
    largest_truth: float

    @classmethod
    def dumped(cls, folder: Path, name: str, tied: Array) -> "tuple[_Errors, bool]":
        """Without those of ties, and whether there were any."""
        got, truth = (numpy.load(folder / f"{name}{ending}.npy") for ending in ("", ".reference"))
        is_float = (file := folder / f"{name}.bound.npy").exists()
        bounds = numpy.load(file) if is_float else numpy.zeros(truth.shape)
        with numpy.errstate(all="ignore"):
            is_wrong = ~numpy.isclose(got, truth, 0, bounds, True) if is_float else got != truth
            sizes = abs(got - truth) if is_float else numpy.full(truth.shape, numpy.inf)
        untied, truth = is_wrong & ~tied, abs(truth.astype("f8"))
        errors = cls(sizes[untied], bounds[untied], truth[untied], untied.mean(), truth.max(initial=0))
        return errors, bool((is_wrong & tied).any())

    def excuse(self, negligible: float, is_saturated: bool) -> str:
        if not numpy.isfinite(self.sizes).all():
            return ""
        # Right formulas lose to cancellation what is all but zero, as behind a saturated softmax or at one position.
        if (is_saturated or self.largest_truth <= negligible) and (self.sizes <= negligible).all():
            return "its errors are below the rounding of an ordinary result"
        if is_saturated and (self.bounds > self.truths).mean() > 0.5:
            return "rounding is as large as the result there"
        if (is_saturated or self.share <= _STRAY_SHARE) and (self.sizes <= _STRAY_FACTOR * self.bounds).all():
            return "elements are just beyond their bounds, as rounding may take them"
        return ""


def _negligible(cases: Cases, case: Case, compute: str) -> Mapping[str, float]:
    share = _ROUNDINGS.get(compute, 2) * _harness.rounding_of(compute)[0]
    plain = tuple(each for each in case if each.aspect != "data")
    if plain == case and cases.source.largest_at({}) > MAX_ELEMENTS:
        return {}
    with cases.truths_for(cases.arguments_for(plain if plain != case else ())) as ordinary:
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
    with tempfile.TemporaryDirectory() as root:
        dump_into(root)
        (folder,) = Path(root).iterdir()
        found = {name: _Errors.dumped(folder, name, tied) for name, tied in truths.ties(compute).items()}
    wrong = {name: errors for name, (errors, _) in found.items() if errors.share}
    is_saturated = bool(planted & _SATURATING)
    if not wrong and any(has_ties for _, has_ties in found.values()):
        return "it differs only in how it breaks ties"
    if not wrong:
        return "each element is within its bound, and on such values their errors lean one way" if is_saturated else ""
    negligible = {} if planted & {"small", "subnormal"} else _negligible(cases, case, compute)
    excuses = [each.excuse(negligible.get(name, 0), is_saturated) for name, each in wrong.items()]
    return excuses[0] if all(excuses) else ""
