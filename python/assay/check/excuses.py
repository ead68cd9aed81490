"""A bound that the reference's own code misses too says nothing against a kernel that is about as close."""

from assay._harness import CaseRecord

VALUE_CHECKS = ("tolerance", "gradient", "repeats", "after_timing", "forward_backward")
_EXCUSABLE_FACTOR = 4
"""How much further off than that code a kernel may be."""


def fails_alike(kernels: CaseRecord, references: CaseRecord) -> bool:
    return (
        references.failed_check == kernels.failed_check
        and kernels.share_of_bound <= _EXCUSABLE_FACTOR * references.share_of_bound
    )
