"""The sizes of `assay.inputs`. Its user has said which there are, so it is only left to see what each does."""

import math
from collections.abc import Callable
from contextlib import suppress

from assay.check.arguments import Arguments
from assay.reference import Outline
from assay.sweep.inputs import Inputs
from assay.sweep.sizes import Lengths, Size, link_parts, role_of
from assay.sweep.tensors import MAX_ELEMENTS, Given, Illegal, tensors_of


class DeclaredSizes:
    def __init__(
        self,
        inputs: Inputs,
        make: Callable[[Lengths], Arguments],
        example: Arguments,
        outline: Outline,
        outline_of: Callable[[Arguments], Outline],
    ) -> None:
        self._make, self._example, self._lengths = make, example, inputs.example
        self._tensors = tensors_of(example)
        self._powers: dict[str, list[int]] = {}
        """By size, along how many axes each tensor grows with it."""
        self._axes: dict[str, list[tuple[Given, int]]] = {}
        self.left_out: dict[str, str] = {}
        self.sizes = [
            Size(name, self._lengths[name], listed=each if isinstance(each, list) else ())
            for name, each in inputs.sizes.items()
        ]
        for size in self.sizes:
            self._powers[size.name] = [1] * len(self._tensors)
            halved, doubled = max(size.example // 2, 1), 2 * size.example
            for length in size.listed[1:2] or [halved, doubled]:
                with suppress(Exception):
                    if length != size.example and (not size.listed or length in size.listed):
                        self._study(size, make({size.name: length}), outline, outline_of)
                        break
        link_parts(self.sizes, self._axes)

    def _study(self, size: Size, other: Arguments, own: Outline, outline_of: Callable[[Arguments], Outline]) -> None:
        axes = self._axes[size.name] = [
            (tensor, axis)
            for tensor, changed in zip(self._tensors, tensors_of(other), strict=True)
            for axis, (before, after) in enumerate(zip(tensor.shape, changed.shape, strict=True))
            if before != after
        ]
        self._powers[size.name] = [sum(each is tensor for each, _ in axes) for tensor in self._tensors]
        size.role = role_of(axes, self._tensors, own.trace) if axes else size.role
        trace = outline_of(other).trace
        size.is_looped = bool(trace and own.trace and trace.is_longer_or_shorter(own.trace))

    def largest_at(self, lengths: Lengths) -> int:
        def growth(position: int) -> float:
            ratios = {name: length / max(self._lengths[name], 1) for name, length in lengths.items()}
            return math.prod(ratio ** self._powers[name][position] for name, ratio in ratios.items())

        return int(max(tensor.size * growth(position) for position, tensor in enumerate(self._tensors)))

    def arguments_at(self, lengths: Lengths) -> Arguments:
        is_listed = all(size.listed for size in self.sizes if size.name in lengths)
        if not is_listed and (largest := self.largest_at(lengths)) > max(MAX_ELEMENTS, self.largest_at({})):
            raise Illegal(f"it would need a tensor of about {largest:,} elements")
        return self._make(lengths) if lengths else self._example
