"""How much of a problem the float64 reference covers."""

from assay._errors import CantJudge
from assay.check.call import DeclaredCall
from assay.check.engine import engine_on

_BYTES_PER_ELEMENT = 32
"""The least that the tensors, their copies in float64 and the noisy runs can take."""


def fit_reference(call: DeclaredCall) -> dict[str, int]:
    """Has a large problem checked on a sample of its rows, where those are independent. Gives the settings for that."""
    if settings := call.split_if_large():
        return settings
    trace = call.reference.outline.trace if call.reference else None
    elements = max(sum(slot.size for slot in call.slots), trace.largest_result if trace else 0)
    memory = engine_on(call.arguments.gpu).memory_bytes
    # On the CPU, running out of memory would end the process, or another.
    if elements * _BYTES_PER_ELEMENT * (4 if call.arguments.gpu is None else 1) > memory:
        raise CantJudge(
            f"refused for size: its rows are not independent, and {elements:,} elements are too many for a float64 "
            f"reference in {memory / 1e9:.0f} GB"
        )
    return {}
