"""Which of a call's tensors have its batch, for the claim `batch_invariant`."""

import itertools
from contextlib import suppress

from assay._errors import BadInput
from assay.check.call import DeclaredCall
from assay.sweep.tensors import tensors_of, with_tensors


def batched_slots(call: DeclaredCall) -> set[str]:
    """The batch is the first axis of the first output. A weight may be as long by chance, which the reference shows."""
    written = [slot for slot in call.slots if slot.is_written]
    rows = written[0].shape[0] if written[0].shape else 0
    candidates = [each for each in tensors_of(call.arguments) if each.shape[:1] == (rows,) and rows > 1]
    for count in range(len(candidates), 0, -1):
        for chosen in itertools.combinations(candidates, count):
            fewer = with_tensors(call.arguments, {each: each.with_marks(each.array[1:], False) for each in chosen})
            with suppress(Exception):
                shapes = [each.shape for each in call.outline_of(fewer).outputs]
                cut = {slot.name for slot, shape in zip(written, shapes, strict=True) if shape != slot.shape}
                if shapes[0] == (rows - 1, *written[0].shape[1:]):
                    return cut | {each.name for each in chosen}
    raise BadInput("batch_invariant needs two or more rows along the first axis of the first output and of an argument")
