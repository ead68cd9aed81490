"""How a plugin describes its op's tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from assay import _harness
from assay._slots import Slot
from assay._types import type_named
from assay.plugin.axes import Axis, length_of


@dataclass(frozen=True)
class Tensor:
    axes: tuple[Axis, ...]
    dtype: str | None
    grad: bool
    in_out: bool
    normal: tuple[float, float] | None
    uniform: tuple[float, float] | None
    indices: tuple[Axis, Axis] | None
    allow: tuple[float, ...]
    scratch: bool

    def slot(self, name: str, role: Literal["input", "output"], builder: _harness.Builder) -> Slot:
        params = builder.params()
        shape = tuple(length_of(axis, params) for axis in self.axes)
        return Slot(
            name,
            "in_out" if self.in_out else role,
            self.dtype or builder.dtype,
            shape,
            self.grad,
            is_scratch=self.scratch,
            is_leaf=not self.scratch,
        )

    def declare_values(self, name: str, builder: _harness.Builder) -> None:
        if self.normal:
            builder.normal(name, *self.normal)
        if self.uniform:
            builder.uniform(name, *self.uniform)
        if self.indices:
            least, end = (length_of(each, builder.params()) for each in self.indices)
            builder.indices(name, least, end)
        for special in self.allow:
            builder.allow(name, special)


def tensor(
    *axes: Axis,
    dtype: object = None,
    grad: bool = False,
    in_out: bool = False,
    scratch: bool = False,
    normal: tuple[float, float] | None = None,
    uniform: tuple[float, float] | None = None,
    indices: Axis | tuple[Axis, Axis] | None = None,
    allow: Sequence[float] = (),
) -> Tensor:
    """Describes one of an op's tensors.

    Args:
        axes: Each is a length, the name of a size, or an expression of sizes such as "2 * width".
        dtype: By default the case's, or i64 for indices.
        grad: Check its gradient, in the op's `train` pass.
        in_out: The kernel updates it in place.
        scratch: The reference and every variant may overwrite it with anything.
        normal: The mean and the deviation of its values, which are otherwise standard normal.
        uniform: The range of its values.
        indices: It holds integers below this, or from the first to below the second.
        allow: Which of inf, -inf and nan edge sweeps may plant in it.
    """
    if not all(isinstance(axis, str) or type(axis) is int for axis in axes):
        raise TypeError(f'each axis is a length or a name, as in assay.tensor("rows", 128), not {axes}')
    if grad and in_out:
        raise ValueError("a tensor that is updated in place has no gradient")
    span = (0, indices) if isinstance(indices, int | str) else indices
    type_ = type_named(dtype) if dtype is not None else "i64" if span else None
    return Tensor(axes, type_, grad, in_out, normal, uniform, span, tuple(allow), scratch and not in_out)
