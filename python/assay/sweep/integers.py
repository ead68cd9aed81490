"""What an example's integers mean, as far as their values show it, and legal ones for other sizes."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy

from assay._slots import Array, Shape
from assay.sweep.floats import drawn
from assay.sweep.tensors import Illegal


@dataclass(frozen=True)
class Room:
    """All that an integer could be bounded by."""

    axes: Sequence[tuple[int, int]]
    """Each length in the example, and what it has become. The first tensor's come first."""
    constants: Sequence[int]
    """The integer arguments, such as a longest sequence."""
    allows_repeats: bool

    def length_for(self, before: int) -> int:
        return next(after for length, after in self.axes if length == before)

    def most_for(self, most: int) -> int:
        """Safe whichever axis it indexes or counts, or product of two, as a slot in a paged cache does."""
        axes = set(self.axes)
        products = {(one[0] * other[0], one[1] * other[1]) for one, other in itertools.combinations(axes, 2)}
        limits = [after - (before > most) for before, after in axes | products if before >= most]
        spans_an_axis = any(before in (most, most + 1) for before, _ in axes)
        may_grow = spans_an_axis and all(each < most for each in self.constants)
        return min(limits if may_grow else [most, *limits])


def is_payload(values: Array) -> bool:
    """As opposed to indices and lengths: codes, packed weights and signed numbers."""
    return values.dtype.itemsize <= 2 or len(numpy.unique(values[values < 0])) > 1


@dataclass(frozen=True)
class Segments:
    """The parts of a packed axis: their lengths, their ends, or offsets from 0."""

    lengths: Array
    form: str

    @classmethod
    def found_in(cls, values: Array, axes: Sequence[int]) -> "Segments | None":
        if values.ndim != 1 or values.min() < 0:
            return None
        steps = numpy.diff(values, prepend=0)
        rises = (steps >= 0).all() and values[-1] in axes and len(values) > 1
        if rises and not (steps[1:] == 1).all():
            return cls(steps[1:], "offsets") if values[0] == 0 else cls(steps, "ends")
        return cls(values, "lengths") if len(values) > 1 and values.sum() in axes and values.max() > 1 else None

    def resized(self, shape: Shape, room: Room, generator: numpy.random.Generator) -> Array:
        count, total = shape[0] - (self.form == "offsets"), room.length_for(self.lengths.sum())
        least = min(1, self.lengths.min())
        longest = min([total, *(each for each in room.constants if each >= self.lengths.max())])
        shared = int(numpy.gcd.reduce(self.lengths))
        unit = shared if shared >= 8 and len(set(self.lengths)) > 1 else 1  # They may be padded to whole blocks
        if count < 1 or total % unit or not count * least * unit <= total <= count * (longest // unit * unit):
            raise Illegal(f"{total} can't be cut into {count} parts like the example's")
        weights = generator.random(count) ** 2
        weights[count // 2] *= count == 1  # A very short one
        parts = least + generator.multinomial(total // unit - count * least, weights / weights.sum())
        while (excess := parts.max() - longest // unit) > 0:
            parts[[parts.argmax(), parts.argmin()]] += [-excess, excess]
        lengths = parts * unit
        ends = lengths.cumsum()
        return {"lengths": lengths, "ends": ends, "offsets": numpy.concatenate([[0], ends])}[self.form]


def _are_distinct(values: Array) -> bool:
    return bool(len(numpy.unique(values)) == values.size)


class Indices:
    """Or lengths, labels and positions. A negative one is a sentinel, such as -100."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.valid = numpy.sort(values[values >= 0])
        self.pool = numpy.sort(values, None)
        rows = values.reshape(-1, values.shape[-1] if values.ndim else 1)
        self.are_distinct = len(self.valid) > 1 and _are_distinct(self.valid)
        self.differ_in_rows = rows.shape[1] > 1 and all(_are_distinct(row[row >= 0]) for row in rows[:256])
        steps = numpy.diff(rows)
        self.count_up = steps.size > 0 and bool((steps == 1).all())
        self.are_sorted = steps.size >= 4 and bool((steps >= 0).all())

    @property
    def may_be_lengths(self) -> bool:
        return bool(self.values.ndim == 1 and self.values.min() >= 0 and not self.count_up)

    @property
    def is_padded_table(self) -> bool:
        return bool(self.values.ndim > 1 and self.values.min() < 0)

    def resized(self, shape: Shape, room: Room, generator: numpy.random.Generator) -> Array:
        values = drawn(self.pool, shape, generator)
        if not len(self.valid):
            return values
        if (values < 0).all():
            values.flat[0] = self.valid[0]
        is_valid, most = values >= 0, room.most_for(int(self.valid[-1]))
        least = min(int(self.valid[0]), 1)
        if most < least:
            raise Illegal("its indices would have no room")
        if self.count_up:
            return self._counted(shape, most)
        span = most + 1 - least
        if self.are_distinct and is_valid.sum() <= span:
            values[is_valid] = least + generator.choice(span, is_valid.sum(), replace=False)
        elif self.are_distinct and not room.allows_repeats:
            raise Illegal("its indices could not stay distinct")
        elif self.differ_in_rows and len(shape) > 1:
            if shape[-1] > span:
                raise Illegal("the indices of a row could not stay distinct")
            row = generator.choice(span, shape[-1], replace=False)
            values[is_valid] = (least + (row + generator.integers(span, size=(*shape[:-1], 1))) % span)[is_valid]
        else:
            values[values > most] = least + values[values > most] % span
        if self.may_be_lengths and least == 1 and len(values) > 2 and not (values == 1).any():
            values[len(values) // 2] = 1
        return numpy.sort(values, -1) if self.are_sorted else values

    def _counted(self, shape: Shape, most: int) -> Array:
        """Positions in each row, or one count through all of them, as in a table of blocks."""
        is_one_count = self.values.ndim > 1 and len(self.values) > 1 and self.are_distinct
        count = math.prod(shape) if is_one_count else shape[-1]
        if count > most + 1:
            raise Illegal("its positions would have no room")
        return numpy.resize(numpy.arange(count) + min(int(self.valid[0]), most + 1 - count), shape)
