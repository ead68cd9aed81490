"""Finds an axis along which a large reference's results don't affect each other.

The reference then runs on a few rows at a time. Unless a gradient sums over all of them, it covers only a sample, and
the engine fills the other rows with copies of those to compare every element.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from assay._errors import is_out_of_memory
from assay._slots import Shape, Slot
from assay.reference.base import Reference, Rows, Trace
from assay.reference.evaluation import are_alike
from assay.reference.pytorch import TorchReference

_WHOLE_ELEMENTS = 1 << 26
_SAMPLE_ELEMENTS = 1 << 24
_MAX_DECLARED_ROW = 1 << 18
_LEAST_SAMPLED_ROWS, _MAX_TRIED_ROWS, _MAX_CANDIDATES = 4, 5, 24

Axes = Mapping[str, int]


def _candidates(inputs: Sequence[Slot], output: Slot) -> Iterator[tuple[int, Axes]]:
    """A number of rows, and the axis of each input that has them. Grouped heads make the lengths differ by a factor."""
    for axis, length in enumerate(output.shape):

        def choices(slot: Slot, axis: int = axis, length: int = length) -> list[int | None]:
            is_aligned = (
                len(slot.shape) == len(output.shape) and slot.shape[axis] > 1 and length % slot.shape[axis] == 0
            )
            equal = [i for i, each in enumerate(slot.shape) if each == length]
            return [*dict.fromkeys([axis] * is_aligned + equal), None]

        for chosen in itertools.islice(itertools.product(*map(choices, inputs)), _MAX_CANDIDATES):
            axes = {slot.name: each for slot, each in zip(inputs, chosen, strict=True) if each is not None}
            lengths = [slot.shape[axes[slot.name]] for slot in inputs if slot.name in axes]
            if length > 1 and lengths and all(each % min(lengths) == 0 for each in lengths):
                yield min(lengths), axes


def _resized(slot: Slot, axes: Axes, rows: int, count: int) -> Slot:
    shape = [length // rows * count if i == axes.get(slot.name) else length for i, length in enumerate(slot.shape)]
    return replace(slot, shape=tuple(shape))


def _axes_of_outputs(written: Sequence[Slot], shapes: Sequence[Shape], rows: int, count: int) -> Axes | None:
    axes = {}
    for slot, shape in zip(written, shapes, strict=False):
        changed = [i for i, (whole, part) in enumerate(zip(slot.shape, shape, strict=False)) if whole != part]
        axes[slot.name] = changed[0] if changed else -1
        if not changed or _resized(slot, axes, rows, count).shape != shape:
            return None
    return axes if len(shapes) == len(written) else None


def _scales(whole: Trace, part: Trace, rows: int, count: int) -> bool:
    """Whether each step's size is constant or proportional, and none numbers the rows. Values show neither far out."""
    if len(whole.steps) != len(part.steps) or part.largest_result >= whole.largest_result:
        return False
    return all(
        key == other_key and (size == other_size or (size * count == other_size * rows and not counts))
        for (key, size, counts), (other_key, other_size, _) in zip(whole.steps, part.steps, strict=True)
    )


class _Search:
    def __init__(self, reference: TorchReference, slots: Sequence[Slot], elements: int) -> None:
        self.reference, self.elements = reference, elements
        self.inputs, self.written = reference.formula.inputs, [slot for slot in slots if slot.is_written]
        self.values = reference.trial_values() if reference.samples else {}
        try:
            self.whole: Trace | None = reference.trace_with(self.inputs)[0]
        except Exception:  # It looks at its values
            self.whole = None

    def _results(self, axes: Axes, rows: int, first: int, count: int) -> list[torch.Tensor]:
        def cut(values: torch.Tensor, axis: int) -> torch.Tensor:
            width = values.shape[axis] // (rows if self.values else _MAX_TRIED_ROWS)
            return values.narrow(axis, first * width, count * width)

        few = [_resized(slot, axes, rows, _MAX_TRIED_ROWS) for slot in self.inputs]
        values = self.values or self.reference.trial_values(few)
        return self.reference.in_float64(
            {name: cut(each, axes[name]) if name in axes else each for name, each in values.items()}
        )

    def tried(self, rows: int, axes: Axes) -> Axes | None:
        """With the outputs' axes, if single rows give the same results as they do among their neighbours."""
        count = max(2, min(_MAX_TRIED_ROWS, rows - 1, rows * _WHOLE_ELEMENTS // self.elements))
        if self.whole:
            few = min(2, rows - 1)  # For an axis of length 1, PyTorch takes other steps
            trace, shapes = self.reference.trace_with([_resized(slot, axes, rows, few) for slot in self.inputs])
            if not _scales(self.whole, trace, rows, few) or not _axes_of_outputs(self.written, shapes, rows, few):
                return None
        together = self._results(axes, rows, 0, count)
        for row in (count - 1, 0):
            alone = self._results(axes, rows, row, 1)
            found = _axes_of_outputs(self.written, [tuple(each.shape) for each in alone], rows, 1)
            if found is None or any(axes.get(name, axis) != axis for name, axis in found.items()):
                return None
            among = (each.chunk(count, axis)[row] for each, axis in zip(together, found.values(), strict=True))
            if not are_alike(dict(zip(found, alone, strict=True)), dict(zip(found, among, strict=True))):
                return None
        return {**axes, **(found or {})}


def split_into_rows(reference: Reference, slots: Sequence[Slot], held: Sequence[str]) -> dict[str, int]:
    """Sets the reference's rows, if it is large and has any. Gives the experiment's settings for sampling them."""
    trace = reference.outline.trace
    elements = max(sum(slot.size for slot in slots), trace.largest_result) if trace else 0
    if (
        elements <= _WHOLE_ELEMENTS
        or not isinstance(reference, TorchReference)
        or any(slot.type == "e2m1" for slot in slots)
    ):
        return {}
    inputs = [slot for slot in reference.formula.inputs if slot.name not in held]

    def shares_gradient(axes: Axes) -> bool:
        return any(slot.has_gradient and slot.name not in axes for slot in reference.formula.inputs)

    # Without a sample, pieces only save the memory of large intermediate results.
    has_large_results = trace is not None and trace.largest_result > _WHOLE_ELEMENTS
    first_output = next(slot for slot in slots if slot.is_written)
    candidates = [
        each for each in _candidates(inputs, first_output) if has_large_results or not shares_gradient(each[1])
    ]
    if not reference.samples:  # A plugin's sizes may never be run, and must cost little to declare
        candidates = [each for each in candidates if elements // each[0] <= _MAX_DECLARED_ROW]
    search = _Search(reference, slots, elements)

    def cost(candidate: tuple[int, Axes]) -> tuple[int, ...]:
        rows, axes = candidate
        return (
            shares_gradient(axes),
            rows < _LEAST_SAMPLED_ROWS,
            -len(axes),
            max(elements // rows, _WHOLE_ELEMENTS),
            min(axes.values()),
        )

    for rows, axes in sorted(candidates, key=cost)[:_MAX_CANDIDATES]:
        try:
            found = search.tried(rows, axes)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            continue
        if found:
            widths = {slot.name: slot.shape[found[slot.name]] // rows for slot in slots if slot.name in found}
            reference.rows = Rows(rows, found, widths, max(rows * _WHOLE_ELEMENTS // elements, 1))
            in_rows = sum(slot.size for slot in slots if slot.name in found)
            return {"reference_elements": max(in_rows * _SAMPLE_ELEMENTS // elements, 1)}
    return {}
