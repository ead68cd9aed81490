"""The float64 reference again, with the jitter that rounding would put on each step. docs/bounds.md has the reasons."""

import math
import random
import weakref
from collections.abc import Iterable
from typing import Any

import torch

from assay import _harness
from assay._torch_private import decomposition_of, is_in_backward_pass
from assay.frameworks.pytorch import torch_type
from assay.reference.float64 import Arguments, Float64, Keywords, map_operands, tensors_in, wide_tensors_in
from assay.reference.operators import Operator
from assay.reference.own_types import OwnTypes


class StorageSet:
    """A set of tensors that includes their views."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        self.storages = weakref.WeakSet(each.untyped_storage() for each in tensors)

    def __contains__(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and tensor.untyped_storage() in self.storages

    def add(self, tensors: Iterable[torch.Tensor]) -> None:
        self.storages.update(each.untyped_storage() for each in tensors if each.layout == torch.strided)


class Rounding(Float64):
    def __init__(self, own_types: OwnTypes, run: _harness.StepRun, device: torch.device) -> None:
        super().__init__(own_types)
        self.seed = run.seed % 2**63
        self.generator = torch.Generator(device).manual_seed(self.seed)
        self.strength, self.really_rounds = run.strength, run.really_rounds
        self.compute, self.sum_roundoff, self.moves = run.compute, run.sum_roundoff, run.steps.moves
        self.wide_roundoff = _harness.rounding_of("f64" if run.compute == "f64" else "f32")[0]
        # TF32 and FP8 exist only as the operands of products.
        self.between_steps = {"tf32": "f32", "fp8": "bf16"}.get(run.compute, run.compute)
        self.is_inside_a_step = False
        self.narrow = StorageSet([])
        """What a kernel may hold in the narrow type. The rest, such as a table of angles, it computes in f32."""
        self.quantised = StorageSet([])
        """What is already in FP8, apart from a scale."""
        self.products = StorageSet([])
        """A kernel may form these sums in another order for each use, so their error follows their terms' size."""

    def jittered(self, tensor: torch.Tensor, roundoff: float, underflow: float = 0) -> torch.Tensor:
        draws = torch.empty_like(tensor).uniform_(-1, 1, generator=self.generator)
        size: Any = roundoff
        if underflow > 0:
            size = (underflow / 2 / tensor.abs()).clamp_(roundoff, 1 / abs(self.strength))
        return draws.mul_(size * self.strength).add_(1).mul_(tensor)

    def step(self, func: Any, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        operands = tensors_in((args, kwargs))
        is_narrow = not self.is_inside_a_step and any(each in self.narrow for each in operands)
        moves = operator.key in self.moves
        keeps_codes = moves or operator.is_scaling
        is_quantised = keeps_codes and any(each in self.quantised or _is_fp8(each) for each in operands)
        result = func(*args, **kwargs) if moves else self.rounded_step(func, operator, args, kwargs, is_narrow)
        if is_narrow:
            self.narrow.add(tensors_in(result))
        if is_quantised:
            self.quantised.add(tensors_in(result))
        return result

    def rounded_step(self, func: Any, operator: Operator, args: Arguments, kwargs: Keywords, is_narrow: bool) -> Any:
        operands = wide_tensors_in((args, kwargs))
        terms = operator.terms_along(operands)
        on_tensor_cores = operator.product is not None and terms > 1
        least = max(_harness.LIBRARY_ROUNDINGS * self.wide_roundoff, self.sum_error(terms))
        usual = self.between_steps if is_narrow else "f64"

        def rounded(value: Any) -> Any:
            if type(value) is float and self.really_rounds and operator.is_pointwise and not operator.is_scaling:
                return float(_in_arithmetic(torch.tensor(value), usual))
            if not isinstance(value, torch.Tensor) or value.dtype != torch.float64 or value.layout != torch.strided:
                return value
            is_operand = on_tensor_cores and not (self.compute == "fp8" and value in self.quantised)
            arithmetic = self.compute if is_operand else usual
            roundoff, underflow = _harness.rounding_of(arithmetic)
            if operator.tests_equality and not self.really_rounds:
                return self.coarsened(value, max(roundoff, least), arithmetic)
            if self.really_rounds:
                return _in_arithmetic(value, arithmetic) if roundoff > least else self.jittered(value, least)
            moved = self.jittered(value, max(roundoff, least), underflow)
            return moved + self.jitter(_row_size(value) * roundoff / 2, value) if value in self.products else moved

        if 0 in operator.mutated and len(operands) == 1 and operands[0] is args[0]:
            args[0].copy_(rounded(args[0]))
        args, kwargs = map_operands(rounded, operator, args, kwargs)
        result = self.in_steps(func, args, kwargs) if operator.may_cancel_inside(operands) else func(*args, **kwargs)
        if on_tensor_cores and is_narrow and not operator.mutated and is_in_backward_pass():
            self.products.add(wide_tensors_in(result))
        if operator.name == "softmax_backward_data" and is_narrow and not self.really_rounds:
            result.add_(self.stored_sum_error(*args[:3]))
        for each in wide_tensors_in(result) if not operator.mutated else []:
            # Terms of one sign add up to more than their jitter does, and each addition rounds at the sum's size.
            if (count := operator.terms(operands, each)) > 1 and each.layout == torch.strided:
                each.copy_(self.jittered(each, self.sum_error(count)))
            elif operator.is_pointwise and len(operands) == 1 and not operator.jumps:
                each.mul_(1 + self.shared_error(operator))
        return result

    def coarsened(self, tensor: torch.Tensor, roundoff: float, arithmetic: str) -> torch.Tensor:
        """Rounding never parts equal values, as jitter would, but it makes near ones equal. Values that fit stay."""
        step = 2 * roundoff * abs(self.strength)
        phase = random.Random(self.seed).random() + (self.strength < 0) / 2
        cells = tensor.abs().log_().div_(step).add_(phase).floor_()
        fits = tensor == _in_arithmetic(tensor, "f32" if arithmetic == "f64" else arithmetic)
        return torch.where(fits, tensor, cells.mul_(step).exp_().copysign_(tensor))

    def in_steps(self, func: Any, args: Arguments, kwargs: Keywords) -> Any:
        """Jitter on its operands can cancel exactly where that on its inner results, which are in f32, does not."""
        if self.is_inside_a_step or not (steps := decomposition_of(func)):
            return func(*args, **kwargs)
        self.is_inside_a_step = True
        try:
            with self:
                return steps(*args, **kwargs)
        finally:
            self.is_inside_a_step = False

    def shared_error(self, operator: Operator) -> float:
        """An approximation or a rounded constant errs alike in every call."""
        draw = random.Random(f"{self.seed} {operator.name}").uniform(-1, 1)
        return draw * self.strength * _harness.SHARED_ROUNDINGS * self.wide_roundoff

    def stored_sum_error(self, upstream: torch.Tensor, weights: torch.Tensor, axis: int) -> torch.Tensor:
        """Fused attention takes the sum that softmax's gradient needs from its stored output."""
        size = _row_size(upstream, axis) * weights.norm(dim=axis, keepdim=True)
        return weights * self.jitter(size * _harness.rounding_of(self.between_steps)[0], size)

    def jitter(self, size: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(like).uniform_(-1, 1, generator=self.generator).mul_(size * self.strength)

    def sum_error(self, terms: int) -> float:
        return self.sum_roundoff * math.sqrt(terms) / 2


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
