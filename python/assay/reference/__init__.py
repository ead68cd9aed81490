"""A user's function as an op's reference."""

import functools
import math
from collections.abc import Callable, Sequence

from assay import _harness
from assay._errors import Verdict
from assay._slots import Slot
from assay.frameworks import Framework, is_installed
from assay.reference.base import Outline, Reference, Samples, Trace, Work
from assay.reference.formula import Formula


def _reference_class(library: str) -> Callable[[Formula, Samples], Reference]:
    if library == "torch":
        from assay.reference.pytorch import TorchReference

        return TorchReference
    from assay.reference.arrays import ArrayReference

    return functools.partial(ArrayReference, library=library)


def reference_for(formula: Formula, framework: Framework, samples: Samples = None) -> Reference:
    """Finds out which library the formula is written for, and what it returns. It fails with the first try's error."""
    libraries = ["torch", "numpy"] if framework.name == "torch" else ["numpy", "torch", framework.name]
    if any(slot.has_gradient for slot in formula.inputs):
        libraries = ["torch"]
    errors: list[Exception] = []
    for library in filter(is_installed, dict.fromkeys(libraries)):
        try:
            return _reference_class(library)(formula, samples)
        except Verdict:
            raise
        except Exception as error:
            errors.append(error)
    if libraries == ["torch"] and "numpy" in str(errors[0]):
        errors[0].add_note("Gradients come from autograd, so they need a reference in PyTorch.")
    raise errors[0]


def declare_reference(builder: _harness.Builder, reference: Reference, slots: Sequence[Slot]) -> None:
    """Follows the tensors' declarations."""
    if reference.rows:
        builder.independent_rows(reference.rows.count, dict(reference.rows.axes))
    builder.set_reference(
        functools.partial(reference.evaluate, slots=slots),
        has_gradients=any(slot.has_gradient for slot in slots if slot.is_written),
        widens_inputs=reference.widens_inputs,
        only_moves=reference.only_moves if reference.outline.trace else None,
    )


def declare_work(
    builder: _harness.Builder, reference: Reference | None, slots: Sequence[Slot], flops: float | None
) -> None:
    """`flops` replaces the count of the forward pass, and scales that of the backward pass."""
    work = reference.outline.work if reference else Work()
    shares = dict(work.read_shares)
    for slot, share in zip((each for each in slots if each.is_written), work.written_shares, strict=False):
        shares[slot.name] = (shares.get(slot.name, 1) + share) / 2 if slot.is_read else share  # It then counts twice
    scale = 1 if flops is None else flops / work.operations if work.operations else math.nan
    builder.set_work(
        work.operations if flops is None else flops, work.backward_operations * scale, shares, work.held_bytes
    )


__all__ = ["Formula", "Outline", "Reference", "Trace", "declare_reference", "declare_work", "reference_for"]
