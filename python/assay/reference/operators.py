"""What kind of step each PyTorch operator is."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay._torch_private import overload_name, written_arguments


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their results are among their operands' values, or constants.
_EXACT = _names("""
    abs alias amax amin aminmax arange cat clamp clamp_max clamp_min clone constant_pad_nd copy copysign cummax cummin
    diag_embed embedding empty empty_like empty_strided eye fill flip fmax fmin full full_like gather hardtanh im2col
    index index_copy index_fill index_select kthvalue lift_fresh_copy masked_fill masked_scatter masked_select max
    max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d maximum median min minimum nan_to_num neg
    new_empty new_empty_strided new_full new_ones new_zeros ones ones_like pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d relu repeat replication_pad1d replication_pad2d roll scalar_tensor scatter
    select_backward select_scatter slice_backward slice_scatter sort stack take threshold threshold_backward
    hardtanh_backward to_copy topk tril triu unsafe_index unsafe_view upsample_nearest2d where zero zeros zeros_like
""")
_MATRIX_PRODUCTS = _names("addbmm addmm addmv baddbmm bmm dot mm mv trilinear")
_CONVOLUTIONS = _names("convolution convolution_backward")
_SCALINGS = _names("div mul")
# Not convolutions, whose fast algorithms round intermediate results.
_POLYNOMIAL = _names("add addcmul mean rsub sub sum") | _SCALINGS | _MATRIX_PRODUCTS
# Kernels add up their gradients in the tensor's own type, by atomics.
_GATHERS = _names("embedding gather index index_select take")
# Their results jump where an operand crosses some value. So do those of any operator that gives integers.
_JUMPING = _names("""
    ceil floor floor_divide fmod frac hardshrink hardtanh_backward leaky_relu_backward remainder round sgn sign
    threshold threshold_backward trunc
""")


@dataclass(frozen=True)
class Operator:
    name: str
    is_exact: bool
    is_polynomial: bool
    is_scaling: bool
    gathers: bool
    is_seeded: bool
    jumps: bool
    product: str | None
    """"matmul" or "conv"."""
    mutated: frozenset[int | str]
    """The positions and names of the arguments that it writes into."""

    def terms_along(self, operands: Sequence[torch.Tensor]) -> int:
        """The length of its sums, as far as the operands show it."""
        if not operands:
            return 1
        if self.product == "conv":
            return math.prod(operands[1 if self.name == "convolution" else -1].shape[1:])
        if self.product and len(operands) >= 2 and operands[-2].dim() > 0:
            return int(operands[-2].shape[-1])
        is_along_rows = any(word in self.name for word in ("softmax", "norm", "cum", "fft"))
        return max(operands[0].shape, default=1) if is_along_rows else 1

    def terms(self, operands: Sequence[torch.Tensor], result: torch.Tensor) -> int:
        """The length of the sum behind an element of a result."""
        reduced = max((each.numel() for each in operands), default=1) // max(result.numel(), 1)
        return max(self.terms_along(operands), 1 if self.product == "matmul" else reduced)


@functools.cache
def operator_of(overload: Any) -> Operator:
    name = overload.overloadpacket.__name__.strip("_")
    return Operator(
        name=name,
        is_exact=name in _EXACT and "reduce" not in overload_name(overload),
        is_polynomial=name in _POLYNOMIAL,
        is_scaling=name in _SCALINGS,
        gathers=name in _GATHERS,
        is_seeded=torch.Tag.nondeterministic_seeded in overload.tags,
        jumps=name in _JUMPING,
        product="matmul" if name in _MATRIX_PRODUCTS else "conv" if name in _CONVOLUTIONS else None,
        mutated=written_arguments(overload),
    )
