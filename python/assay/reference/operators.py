"""What kind of step each PyTorch operator is, where values can't tell. `survey.py` finds out the rest."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay import _harness
from assay._torch_private import argument_names, written_arguments
from assay.reference.widening import in_float64


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MATRIX_PRODUCTS = _names("addbmm addmm addmv baddbmm bmm dot grouped_mm mm mv trilinear")
_CONVOLUTIONS = _names("convolution convolution_backward")
COPIES = _names("clone to_copy unsafe_view")
"""The moves that use each value once, so that their gradients need no sum."""
_REDUCTIONS = _names(
    "all amax amin aminmax any argmax argmin count_nonzero linalg__powsum linalg_vector_norm logsumexp max mean min "
    "nansum norm prod std std_mean sum var var_mean"
)
"""PyTorch 2.9 has no tag for them."""
_SCALINGS = _names("div mul")
# Their results jump where an operand crosses some value. So do those of any operator that gives integers.
_JUMPING = _names("""
    ceil floor floor_divide fmod frac hardshrink hardtanh_backward leaky_relu_backward remainder round sgn sign
    threshold threshold_backward trunc
""")


# Their libraries report to the host, or plan there, in the middle of a call.
_UNCAPTURABLE = ("linalg", "fft", "convolution", "cudnn", "cholesky", "solve", "lu_", "histc")


@dataclass(frozen=True)
class Operator:
    overload: Any
    run: Callable[..., Any]
    """In float64."""
    name: str
    key: str
    """With its overload."""
    is_view: bool
    is_literal: bool
    """It stands for `torch.tensor`."""
    is_pointwise: bool
    is_reduction: bool
    is_factory: bool
    """It takes no values from its operands."""
    is_scaling: bool
    is_seeded: bool
    jumps: bool
    tests_equality: bool
    product: str | None
    """"matmul" or "conv"."""
    mutated: frozenset[int | str]
    """The positions and names of the arguments that it writes into."""
    statistics: tuple[int, ...]
    """The positions of a batch norm's running statistics, which it writes into without saying so."""
    has_dynamic_shape: bool

    def can_be_captured(self, operands: Sequence[torch.Tensor]) -> bool:
        """Whether it runs without the host's help. One that takes indices may look at them there."""
        if self.is_view or self.is_pointwise or self.is_factory:
            return not self.tests_equality
        is_plain = self.overload.namespace == "aten" and not any(word in self.name for word in _UNCAPTURABLE)
        return is_plain and (self.name in COPIES or all(each.is_floating_point() for each in operands))

    def reads_values(self, args: Sequence[Any]) -> bool:
        """Whether its result's shape depends on them."""
        if self.name == "index":
            return any(each is not None and each.dtype in (torch.bool, torch.uint8) for each in args[1])
        return self.has_dynamic_shape

    def updates_statistics(self, args: Sequence[Any]) -> bool:
        return bool(self.statistics) and bool(args[self.statistics[-1] + 1])

    def terms_along(self, operands: Sequence[torch.Tensor]) -> int:
        """The length of its sums, as far as the operands show it."""
        if not operands:
            return 1
        if self.product == "conv":
            return math.prod(operands[1 if self.name == "convolution" else -1].shape[1:])
        if self.product and len(operands) >= 2 and operands[-2].dim() > 0:
            return int(operands[-2].shape[-1])
        is_along_rows = any(word in self.name for word in ("softmax", "norm", "cum", "fft"))
        if "batch_norm" in self.name and operands[0].dim() > 1:
            return int(operands[0].numel() // max(operands[0].shape[1], 1))
        return max(operands[0].shape, default=1) if is_along_rows else 1

    def may_cancel_inside(self, operands: Sequence[torch.Tensor]) -> bool:
        """The gradient of a norm over few values is a small difference of large terms."""
        if not (operands and operands[0].dim() > 0 and "norm" in self.name and "backward" in self.name):
            return False
        shape = operands[0].shape
        length = (
            shape[-1] if "layer" in self.name or "rms" in self.name else shape.numel() // max(shape[1:2].numel(), 1)
        )
        return bool(length < _harness.SHORT_ROW)

    def terms(self, operands: Sequence[torch.Tensor], result: torch.Tensor) -> int:
        """The length of the sum behind an element of a result."""
        reduced = max((each.numel() for each in operands), default=1) // result.numel() if result.numel() else 1
        return max(self.terms_along(operands), 1 if self.product == "matmul" else reduced)


@functools.cache
def operator_of(overload: Any) -> Operator:
    name = overload.overloadpacket.__name__.strip("_")
    names = argument_names(overload)
    has_statistics = name in ("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm")
    return Operator(
        overload=overload,
        run=in_float64(overload, written_arguments(overload)),
        is_view=overload.is_view,
        is_literal=name == "lift_fresh",
        statistics=(names.index("running_mean"), names.index("running_var")) if has_statistics else (),
        has_dynamic_shape=torch.Tag.dynamic_output_shape in overload.tags,
        name=name,
        key=str(overload),
        is_pointwise=torch.Tag.pointwise in overload.tags,
        is_factory=name.endswith("_like") or name.startswith("new_") or name in ("fill", "zero"),
        is_reduction=name in _REDUCTIONS and torch.Tag.pointwise not in overload.tags,
        is_scaling=name in _SCALINGS,
        is_seeded=torch.Tag.nondeterministic_seeded in overload.tags,
        tests_equality=name in ("eq", "ne"),
        jumps=name in _JUMPING,
        product="matmul" if name in _MATRIX_PRODUCTS else "conv" if name in _CONVOLUTIONS else None,
        mutated=written_arguments(overload),
    )
