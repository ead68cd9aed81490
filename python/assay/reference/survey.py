"""A run of a reference that also finds out, from values, which of its steps round."""

from typing import Any

import torch

from assay import _harness
from assay._slots import leaves_of
from assay._torch_private import TorchDispatchMode
from assay.reference.float64 import Arguments, Float64, Keywords, tensors_in, wide_tensors_in
from assay.reference.operators import Operator, operator_of
from assay.reference.own_types import OwnTypes

# A step is tried on numbers between 1/2 and 1 that end in these bits. A move keeps the mark, and arithmetic doesn't.
_MARK, _MARK_BITS = 0xA5C3B, (1 << 20) - 1

_COPIES = ("to_copy", "clone", "unsafe_view")
"""The moves that use each value once, so that their gradients need no sum."""


def _marked_like(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """With its signs, which keeps them within the range of any function that took the real ones."""
    draws = torch.empty_like(tensor).uniform_(0.5, 0.99, generator=generator)
    draws.view(torch.int64).bitwise_and_(~_MARK_BITS).bitwise_or_(_MARK)
    return draws.copysign_(tensor)


def _moves_marks(func: Any, operator: Operator, args: Arguments, kwargs: Keywords, device: torch.device) -> bool | None:
    """None where it has no floating-point results that could show it."""
    generator = torch.Generator(device).manual_seed(0)

    def stand_in(key: int | str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [stand_in(key, each) for each in value]
        if not isinstance(value, torch.Tensor):
            return value
        if value.dtype == torch.float64:
            return _marked_like(value, generator if value.device == device else torch.Generator().manual_seed(0))
        return value.clone() if key in operator.mutated else value

    try:
        result = func(
            *map(stand_in, range(len(args)), args), **{key: stand_in(key, each) for key, each in kwargs.items()}
        )
    except RuntimeError:  # Such as a matrix that is no longer positive definite
        return False
    results = [each.abs() for each in wide_tensors_in(result) if each.layout == torch.strided and each.numel() > 0]
    constants = {abs(each) for each in leaves_of((args, kwargs)) if type(each) in (int, float)}
    has_mark = None
    for values in results:
        is_marked = (values.view(torch.int64) & _MARK_BITS == _MARK) & (values >= 0.5) & (values < 1)
        others = values.masked_fill_(is_marked, 0).nan_to_num_(0, 0, 0)
        for constant in constants - {0}:
            others.masked_fill_(others == constant, 0)
        if others.any():
            return False
        has_mark = has_mark or bool(is_marked.any())
    return has_mark


def _only_moves(func: Any, operator: Operator, args: Arguments, kwargs: Keywords) -> bool | None:
    operands = wide_tensors_in((args, kwargs))
    if operator.is_factory:
        return True
    if operator.product or any(
        each.is_complex() or each.layout != torch.strided for each in tensors_in((args, kwargs))
    ):
        return False
    if not any(each.numel() for each in operands):
        return None
    return _moves_marks(func, operator, args, kwargs, max(operands, key=torch.Tensor.numel).device)


class Survey(Float64):
    def __init__(self, own_types: OwnTypes) -> None:
        super().__init__(own_types)
        self.moves: dict[str, bool] = {}
        """By operator. One that has rounded once is taken to round always."""
        self._taken: list[tuple[Operator, int, int]] = []
        """The forward steps with floating-point results: each with its number of terms, and its longest axis."""
        self._has_choices = False
        self._largest_result = 1

    def step(self, func: Any, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        moves = self.moves.get(operator.key, True) and _only_moves(func, operator, args, kwargs)
        result = func(*args, **kwargs)
        operands, results, wide = wide_tensors_in((args, kwargs)), tensors_in(result), wide_tensors_in(result)
        if moves and operator.is_reduction and wide[0].numel() == operands[0].numel():
            moves = False  # Over one element, any reduction looks like a move
        if moves is None and wide and not operands:
            # Constants and converted integers are exact, but not a function of integers.
            moves = not tensors_in((args, kwargs)) or all(
                torch.equal(each.float().double().nan_to_num(), each.nan_to_num()) for each in wide
            )
        if moves is not None:
            self.moves[operator.key] = moves
        self._has_choices |= bool(operands) and (operator.jumps or len(wide) < len(results))
        if self.is_differentiating:
            return result
        self._largest_result = max([self._largest_result, *(each.numel() for each in results)])
        if wide or isinstance(result, float) or any(each.is_complex() for each in results):
            terms = max((operator.terms(operands, each) for each in wide), default=1)
            self._taken.append((operator, terms, max(wide[0].shape, default=1) if wide else 1))
        return result

    def steps(self) -> _harness.Steps:
        steps = _harness.Steps()
        steps.moves = moves = {key for key, does in self.moves.items() if does}
        rounding = [each for each in self._taken if each[0].key not in moves]
        products = [(operator.product, axis) for operator, _, axis in rounding if operator.product]
        steps.roundings = len(rounding) + self.trace.is_seeded
        steps.sums = sum(terms > 1 for _, terms, _ in rounding)
        steps.terms = max((terms for _, terms, _ in rounding), default=1)
        steps.largest_result = self._largest_result
        steps.longest_product_axis = max((axis for _, axis in products), default=1)
        steps.has_moves = any(each[0].key in moves and each[0].name not in _COPIES for each in self._taken)
        steps.has_products = bool(products)
        steps.has_choices = self._has_choices
        # Any other step has an algorithm with intermediate results, as a scan or a fast convolution does.
        steps.rounds_inside = not all(
            each.is_pointwise or each.is_reduction or each.product == "matmul" for each, _, _ in rounding
        )
        return steps


class NarrowResults(TorchDispatchMode):
    """Counts the steps that round to fewer than 32 bits, in a run in the reference's own types."""

    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self.rounding = {key for key, moves in survey.moves.items() if not moves}
        self.count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        operator, narrow = operator_of(func), list(filter(is_narrow, tensors_in(result)))
        is_cast_down = narrow and operator.name == "to_copy" and narrow[0].element_size() < args[0].element_size()
        self.count += bool(narrow and (operator.key in self.rounding or is_cast_down))
        return result


def is_narrow(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.element_size() < 4)
