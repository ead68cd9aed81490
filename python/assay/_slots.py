"""An op's tensors, as the Python side knows them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from assay import _harness
from assay._types import FLOAT_BITS

Array = Any
Shape = tuple[int, ...]
Role = Literal["input", "output", "in_out", "absent"]


@dataclass(frozen=True)
class Slot:
    name: str
    role: Role
    type: str
    shape: Shape
    has_gradient: bool = False
    is_optional: bool = False
    is_scratch: bool = False
    """Either function may overwrite it."""
    is_leaf: bool = True
    """Autograd forbids changing a leaf in place, and an optimiser takes nothing else."""
    is_trained: bool = False
    """It requires a gradient for the call's own use."""

    @property
    def is_read(self) -> bool:
        return self.role in ("input", "in_out")

    @property
    def is_written(self) -> bool:
        return self.role in ("output", "in_out")

    @property
    def is_float(self) -> bool:
        return self.type in FLOAT_BITS

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def gradient(self) -> str:
        return f"d_{self.name}"


def slots_of(builder: _harness.Builder) -> list[Slot]:
    return [Slot(name, role, type_, tuple(shape), *flags) for name, role, type_, shape, *flags in builder.tensors()]


def leaves_of(value: object) -> Iterator[Any]:
    """An operator's arguments or results, without their nesting and their Nones."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves_of(item)
    elif value is not None:
        yield value


def count_text(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
