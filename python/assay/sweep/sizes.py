"""The sizes of a call, and the lengths that an edge case gives them."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from assay import _harness
from assay.check.arguments import Arguments
from assay.reference import Trace
from assay.sweep.integers import Segments, is_payload
from assay.sweep.tensors import Given

Lengths = Mapping[str, int]
"""By the sizes' names. One that is left out has the example's."""


WIDE_HEAD = 320
"""Beyond the 256 columns that one block takes of a head."""


class Role(enum.Enum):
    COUNT = enum.auto()
    """Of rows, sequences, heads or positions."""
    ROW = enum.auto()
    """The length of the last axis, which a block often holds whole."""
    MODEL = enum.auto()
    """A head's size or a filter's width. Kernels are compiled for it, and it stays near its example."""


@dataclass
class Size:
    name: str
    example: int
    role: Role = Role.COUNT
    step: int = 1
    is_looped: bool = False
    """The reference takes a step for each index."""
    listed: Sequence[int] = ()
    """The only lengths, where its user names them."""
    whole: "Size | None" = None
    """The packed axis whose parts it counts."""

    def near(self, wish: int) -> int:
        if self.listed:
            return min(self.listed, key=lambda each: abs(each - wish))
        return max(1, -(-wish // self.step)) * self.step

    def ragged(self, position: int) -> int:
        """Odd, unlike the other sizes, and with a tail of more than 16 after tiles of 64."""
        if self.role is Role.MODEL or self.listed:
            return self.example
        if self.example <= 8:
            return self.near((self.example + 1) | 1)
        if self.role is Role.ROW and not (self.is_looped and self.example > 128):
            wish = self.example * 7 // 10  # Its block stays the same power of two
        else:
            wish = (93 if self.is_looped else 157) + 2 * position
        return (wish // self.step | 1) * self.step

    def narrow(self) -> int:
        if self.role is Role.MODEL:
            return self.near(self.example * 3 // 4 if self.example > 2 else 3)
        return self.near(7 if self.example != 7 else 5)

    def round(self) -> int:
        return self.near(2 * self.example if self.role is not Role.COUNT else 256 if self.example > 8 else 8)

    def awkward(self) -> list[int]:
        if self.listed:
            return list(self.listed)
        if self.role is Role.MODEL:
            return [self.narrow(), self.near(max(self.example // 2, 2)), self.near(self.example * 3 // 2), self.round()]
        return [self.near(each) for each in _harness.AWKWARD_LENGTHS if 0 < each <= (131 if self.is_looped else 1025)]


class Source(Protocol):
    """Of arguments at any lengths."""

    sizes: list[Size]
    left_out: dict[str, str]

    def largest_at(self, lengths: Lengths) -> int:
        """The elements of the largest tensor."""

    def arguments_at(self, lengths: Lengths) -> Arguments: ...


def link_parts(sizes: Sequence[Size], axes: Mapping[str, Sequence[tuple[Given, int]]]) -> None:
    """Finds the sizes that count the parts of another. `axes` has each size's, by its name."""
    by_length = {tensor.shape[axis]: size for size in sizes for tensor, axis in axes.get(size.name, ())}
    for size in sizes:
        for tensor in (each for each, _ in axes.get(size.name, ()) if each.is_integer and each.size):
            if segments := Segments.found_in(tensor.sample, list(by_length)):
                size.whole = by_length[segments.lengths.sum()]


def role_of(axes: Sequence[tuple[Given, int]], tensors: Sequence[Given], trace: Trace | None) -> Role:
    """For a size that those axes have."""
    first = next(each for each in tensors if each.shape)
    lasts = [tensor for tensor, axis in axes if axis == len(tensor.shape) - 1 and axis > 0]
    lasts = [tensor for tensor in lasts if not tensor.is_integer or is_payload(tensor.sample)]  # Ids have no rows
    in_first = [axis for tensor, axis in axes if tensor is first]
    length = max(tensor.shape[axis] for tensor, axis in axes)
    products = trace.products if trace else set()
    if not in_first and length <= 16 and (lasts or ("conv" in products and all(axis > 1 for _, axis in axes))):
        return Role.MODEL
    if not lasts or any(axis < len(first.shape) - 1 for axis in in_first):
        return Role.COUNT
    ranks = [len(tensor.shape) for tensor in lasts if len(tensor.shape) > 2]
    is_a_head = length <= 256 and ranks and (len(ranks) > 1 or not in_first) and (products or max(ranks) > 3)
    return Role.MODEL if is_a_head else Role.ROW
