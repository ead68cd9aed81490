"""How much of a problem the float64 reference covers."""

import itertools
import math
from collections.abc import Sequence

import torch

from assay._errors import CantJudge, is_out_of_memory
from assay.check.call import DeclaredCall
from assay.check.engine import engine_on
from assay.reference.pytorch import TorchReference

_WHOLE_ELEMENTS = 1 << 26
_SAMPLE_ELEMENTS = 1 << 24
_BYTES_PER_ELEMENT = 32
"""The least that the tensors, their copies in float64 and the noisy runs can take."""
_TRIED_ROWS, _PICKED_ROWS = 5, [3, 0, 4]


def _are_independent(call: DeclaredCall, reference: TorchReference, names: Sequence[str]) -> bool:
    """Whether a few rows, picked out of order, give the same results as they do among their neighbours."""

    def results(rows: list[int]) -> list[torch.Tensor]:
        arrays = call.arguments.arrays
        return reference.in_float64({name: each[rows] if name in names else each for name, each in arrays.items()})

    try:
        together, apart = results(list(range(_TRIED_ROWS))), results(_PICKED_ROWS)
        return all(
            len(all_rows) == _TRIED_ROWS
            and some.shape[1:] == all_rows.shape[1:]
            and torch.allclose(some.double(), all_rows[_PICKED_ROWS].double(), 1e-9, 1e-12 * float(some.abs().max()))
            for all_rows, some in zip(together, apart, strict=True)
        )
    except Exception as error:
        if is_out_of_memory(error):
            raise
        return False


def _independent_rows(call: DeclaredCall, reference: TorchReference) -> list[str]:
    written = [slot for slot in call.slots if slot.is_written]
    first_axis = written[0].shape[:1]
    if math.prod(first_axis) < _TRIED_ROWS or any(slot.shape[:1] != first_axis for slot in written):
        return []
    candidates = [slot.name for slot in call.slots if slot.role == "input" and slot.shape[:1] == first_axis]
    choices = (each for count in range(len(candidates), 0, -1) for each in itertools.combinations(candidates, count))
    named = ([*each, *(slot.name for slot in written)] for each in itertools.islice(choices, 16))
    return next((names for names in named if _are_independent(call, reference, names)), [])


def fit_reference(call: DeclaredCall) -> dict[str, int]:
    """Has a large problem checked on a sample of its rows, where those are independent. Gives the settings for that."""
    reference, elements = call.reference, sum(slot.size for slot in call.slots)
    if isinstance(reference, TorchReference) and reference.outline.trace:
        elements = max(elements, reference.outline.trace.largest_result)
        if elements > _WHOLE_ELEMENTS and (names := _independent_rows(call, reference)):
            call.independent_rows = names
            in_rows = sum(slot.size for slot in call.slots if slot.name in names)
            return {"reference_elements": max(in_rows * _SAMPLE_ELEMENTS // elements, 1)}
    memory = engine_on(call.arguments.gpu).memory_bytes
    # On the CPU, running out of memory would end the process, or another.
    if elements * _BYTES_PER_ELEMENT * (4 if call.arguments.gpu is None else 1) > memory:
        raise CantJudge(
            f"refused for size: its rows are not independent, and {elements:,} elements are too many for a float64 "
            f"reference in {memory / 1e9:.0f} GB"
        )
    return {}
