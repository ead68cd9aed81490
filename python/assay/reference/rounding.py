"""The float64 reference again, with the jitter that rounding would put on each step. docs/bounds.md has the reasons."""

import functools
import math
import random
from typing import Any

import torch

from assay import _harness
from assay._torch_private import decomposition_of
from assay._types import FLOAT_BITS
from assay.frameworks.pytorch import torch_type
from assay.reference.float64 import (
    WIDE_TYPES,
    Arguments,
    Float64,
    Keywords,
    map_operands,
    operands_in,
    tensors_in,
    wide,
)
from assay.reference.operators import Operator
from assay.reference.outlining import StorageSet
from assay.reference.own_types import OwnTypes

_PARTS = 8
_LEAST_DIRECT_REACH = 2.0**-40
"""The ends of a narrower range around 1 would themselves be rounded."""


class Rounding(Float64):
    def __init__(self, own_types: OwnTypes, run: _harness.StepRun, seed: int, device: torch.device) -> None:
        super().__init__(own_types)
        self.seed, self.device = seed, device
        self.generator = torch.Generator(device).manual_seed(seed)
        self.host_generator = self.generator if device.type == "cpu" else torch.Generator().manual_seed(seed)
        self.strength, self.really_rounds = run.strength, run.really_rounds
        self.compute, self.sum_roundoff, self.moves = run.compute, run.sum_roundoff, run.steps.moves
        self.wide_roundoff = _harness.rounding_of("f64" if run.compute == "f64" else "f32")[0]
        # TF32 and FP8 exist only as the operands of products.
        self.between_steps = {"tf32": "f32", "fp8": "bf16"}.get(run.compute, run.compute)
        self.is_inside_a_step = False
        self._shared_factors: dict[tuple[str, torch.device], torch.Tensor] = {}
        self.narrow = StorageSet()
        """What a kernel may hold in the narrow type. The rest, such as a table of angles, it computes in f32."""
        self.quantised = StorageSet()
        """What is already in FP8, apart from a scale."""
        self.products = StorageSet()
        """A kernel may form these sums in another order for each use, so their error follows their terms' size."""

    def draws_like(self, tensor: torch.Tensor, size: float = 1, around: float = 0) -> torch.Tensor:
        """Uniform within that size. A negative strength mirrors them."""
        generator = self.generator if tensor.device == self.device else self.host_generator
        draws, reach = torch.empty_like(tensor), size * self.strength
        if reach > _LEAST_DIRECT_REACH:  # In one pass, since a long reference pays for each
            return draws.uniform_(around - reach, around + reach, generator=generator)
        return draws.uniform_(-1, 1, generator=generator).mul_(reach).add_(around)

    def jittered(self, tensor: torch.Tensor, roundoff: float, underflow: float = 0) -> torch.Tensor:
        if tensor.is_complex():
            return torch.view_as_complex(self.jittered(_as_pairs(tensor), roundoff, underflow))
        if underflow == 0:
            return self.draws_like(tensor, roundoff, around=1).mul_(tensor)
        size = tensor.abs().reciprocal_().mul_(underflow / 2).clamp_(roundoff, 1 / abs(self.strength))
        return self.draws_like(tensor).mul_(size).add_(1).mul_(tensor)

    def widened_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        """One that the reference holds in the narrow type makes what follows narrow, as an argument does."""
        widened = super().widened_tensor(tensor)
        if 8 * tensor.element_size() <= FLOAT_BITS[self.between_steps] < 32:
            self.narrow.add([widened])
        return widened

    def step(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        operands = operands_in(args, kwargs)
        is_narrow = not self.is_inside_a_step and any(each in self.narrow for each in operands)
        moves = operator.key in self.moves
        keeps_codes = self.compute == "fp8" and (moves or operator.is_scaling)
        is_quantised = keeps_codes and any(each in self.quantised or _is_fp8(each) for each in operands)
        if moves or (operands and all(map(_is_counter, operands))):
            result = operator.run(*args, **kwargs)
        elif _is_large_softmax_gradient(operator, args):
            result = torch.empty_like(args[0])
            for part, *parts in zip(*(each.chunk(_PARTS, -2) for each in (result, *args[:2])), strict=True):
                part.copy_(self.rounded_step(operator, (*parts, *args[2:]), kwargs, parts, is_narrow))
        else:
            result = self.rounded_step(operator, args, kwargs, wide(operands), is_narrow)
        if is_narrow:
            self.narrow.add(tensors_in(result))
        if is_quantised:
            self.quantised.add(tensors_in(result))
        return result

    def rounded_step(
        self, operator: Operator, args: Arguments, kwargs: Keywords, operands: list[torch.Tensor], is_narrow: bool
    ) -> Any:
        terms = operator.terms_along(operands)
        on_tensor_cores = operator.product is not None and terms > 1
        least = max(_harness.LIBRARY_ROUNDINGS * self.wide_roundoff, self.sum_error(terms))
        usual = self.between_steps if is_narrow else "f64"

        def rounded(value: Any) -> Any:
            if type(value) is float and self.really_rounds and operator.is_pointwise and not operator.is_scaling:
                return float(_in_arithmetic(torch.tensor(value, dtype=torch.float64), usual))
            if not isinstance(value, torch.Tensor) or value.dtype not in WIDE_TYPES or value.layout != torch.strided:
                return value
            if value.is_complex():
                return torch.view_as_complex(rounded_real(_as_pairs(value)).contiguous())
            return rounded_real(value)

        def rounded_real(value: torch.Tensor) -> torch.Tensor:
            is_operand = on_tensor_cores and not (self.compute == "fp8" and value in self.quantised)
            arithmetic = self.compute if is_operand else usual
            roundoff, underflow = _rounding_of(arithmetic)
            if operator.tests_equality and not self.really_rounds:
                return self.coarsened(value, max(roundoff, least), arithmetic)
            if self.really_rounds:
                return _in_arithmetic(value, arithmetic) if roundoff > least else self.jittered(value, least)
            row_error = _row_size(value) * roundoff / 2 if value in self.products else None
            moved = self.jittered(value, max(roundoff, least), underflow)
            return moved if row_error is None else moved.addcmul_(self.draws_like(value), row_error)

        targets = wide(tensors_in(args[0])) if 0 in operator.mutated else []
        for target in targets if len(targets) == len(operands) else []:
            target.copy_(rounded(target))
        statistics = operator.statistics if operator.updates_statistics(args) else ()
        args, kwargs = map_operands(rounded, operator.mutated.union(statistics), args, kwargs)
        result = (
            self.in_steps(operator, args, kwargs)
            if operator.may_cancel_inside(operands)
            else operator.run(*args, **kwargs)
        )
        for each in tensors_in(*(args[i] for i in statistics)):
            each.copy_(rounded(each))
        if on_tensor_cores and is_narrow and not operator.mutated and self.is_in_backward_pass:
            self.products.add(wide(tensors_in(result)))
        if operator.name == "softmax_backward_data" and is_narrow and not self.really_rounds:
            result.addcmul_(args[1], self.stored_sum_error(*args[:3]))
        for each in wide(tensors_in(result)) if not operator.mutated else []:
            # Terms of one sign add up to more than their jitter does, and each addition rounds at the sum's size.
            if (count := operator.terms(operands, each)) > 1 and each.layout == torch.strided:
                each.copy_(self.jittered(each, self.sum_error(count)))
            elif operator.is_pointwise and len(operands) == 1 and not operator.jumps:
                each.mul_(self.shared_factor(operator, each))
        return result

    def coarsened(self, tensor: torch.Tensor, roundoff: float, arithmetic: str) -> torch.Tensor:
        """Rounding never parts equal values, as jitter would, but it makes near ones equal. Values that fit stay."""
        step = 2 * roundoff * abs(self.strength)
        phase = random.Random(self.seed).random() + (self.strength < 0) / 2
        cells = tensor.abs().log_().div_(step).add_(phase).floor_()
        fits = tensor == _in_arithmetic(tensor, "f32" if arithmetic == "f64" else arithmetic)
        return torch.where(fits, tensor, cells.mul_(step).exp_().copysign_(tensor))

    def in_steps(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        """Jitter on its operands can cancel exactly where that on its inner results, which are in f32, does not."""
        if self.is_inside_a_step or not (steps := decomposition_of(operator.overload)):
            return operator.run(*args, **kwargs)
        self.is_inside_a_step = True
        try:
            with self:
                return steps(*args, **kwargs)
        finally:
            self.is_inside_a_step = False

    def shared_factor(self, operator: Operator, result: torch.Tensor) -> torch.Tensor:
        """An approximation or a rounded constant errs alike in every call."""
        key = operator.name, result.device
        if key not in self._shared_factors:
            like = torch.empty((), dtype=torch.float64, device=result.device)
            # Of a fixed size, since a few runs would measure a random one badly.
            size = _harness.SHARED_ROUNDINGS * self.wide_roundoff * abs(self.strength) / math.sqrt(3)
            self._shared_factors[key] = self.draws_like(like).sign_().mul_(size).add_(1)
        return self._shared_factors[key]

    def stored_sum_error(self, upstream: torch.Tensor, weights: torch.Tensor, axis: int) -> torch.Tensor:
        """Fused attention takes the sum that softmax's gradient needs from its stored output. This is per weight."""
        size = _row_size(upstream, axis) * weights.norm(dim=axis, keepdim=True)
        return self.draws_like(size, _rounding_of(self.between_steps)[0]).mul_(size)

    def sum_error(self, terms: int) -> float:
        return self.sum_roundoff * math.sqrt(terms) / 2


_rounding_of = functools.cache(_harness.rounding_of)


def _as_pairs(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj())


def _is_large_softmax_gradient(operator: Operator, args: Arguments) -> bool:
    """In one piece it holds six tensors of its size, which would be the peak of a whole check of attention."""
    if not operator.name.endswith("softmax_backward_data") or args[0].dim() < 2:
        return False
    return bool(args[0].numel() > _PARTS << 22 and args[2] in (-1, args[0].dim() - 1))


def _is_counter(tensor: torch.Tensor) -> bool:
    """A whole number on the host, such as an optimiser's step, which rounding leaves as it is."""
    return bool(tensor.dim() == 0 and tensor.is_cpu and tensor.dtype == torch.float64 and tensor.item() % 1 == 0)


def _in_arithmetic(tensor: torch.Tensor, arithmetic: str) -> torch.Tensor:
    """Tensor cores truncate to TF32. A kernel scales its values into FP8's range."""
    if arithmetic not in ("tf32", "fp8"):
        return tensor.to(torch_type(arithmetic)).double()
    roundoff = _harness.rounding_of(arithmetic)[0]
    fraction, exponent = tensor.frexp()
    steps = fraction.div_(roundoff)
    return (steps.trunc_() if arithmetic == "tf32" else steps.round_()).mul_(roundoff).mul_(exponent.double().exp2_())


def _row_size(tensor: torch.Tensor, axis: int = -1) -> torch.Tensor:
    return tensor.nan_to_num(0, 0, 0).square_().mean(axis, keepdim=True).sqrt_()


def _is_fp8(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.element_size() == 1)
