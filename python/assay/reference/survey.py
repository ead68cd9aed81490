"""A run of a reference that also finds out, from values, which of its steps round."""

from typing import Any

import torch

from assay import _harness
from assay._slots import leaves_of
from assay.reference.float64 import Arguments, Float64, Keywords, operands_in, tensors_in, wide
from assay.reference.operators import COPIES, Operator
from assay.reference.outlining import StorageSet
from assay.reference.own_types import OwnTypes
from assay.reference.tape import Tape

# A step is tried on numbers between 1/2 and 1 that end in these bits. A move keeps the mark, and arithmetic doesn't.
_MARK, _MARK_BITS = 0xA5C3B, (1 << 20) - 1

_PART_ELEMENTS = 1 << 24
_MAX_COUNT = 1 << 24
"""Counts are kept in f32."""


def _marked_like(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """With its signs, which keeps them within the range of any function that took the real ones."""
    draws = torch.empty_like(tensor).uniform_(0.5, 0.99, generator=generator)
    draws.view(torch.int64).bitwise_and_(~_MARK_BITS).bitwise_or_(_MARK)
    return draws.copysign_(tensor)


def _moves_marks(operator: Operator, args: Arguments, kwargs: Keywords, device: torch.device) -> bool | None:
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
        result = operator.run(
            *map(stand_in, range(len(args)), args), **{key: stand_in(key, each) for key, each in kwargs.items()}
        )
    except RuntimeError:  # Such as a matrix that is no longer positive definite
        return False
    if result is None:  # It works in place on lists of tensors, as an optimiser does
        return False
    results = [each.flatten() for each in wide(tensors_in(result)) if each.layout == torch.strided]
    constants = {abs(each) for each in leaves_of((args, kwargs)) if type(each) in (int, float)}
    has_mark = None
    for values in (part.abs() for each in results for part in each.split(_PART_ELEMENTS) if part.numel() > 0):
        is_marked = (values.view(torch.int64) & _MARK_BITS == _MARK) & (values >= 0.5) & (values < 1)
        others = values.masked_fill_(is_marked, 0).nan_to_num_(0, 0, 0)
        for constant in constants - {0}:
            others.masked_fill_(others == constant, 0)
        if others.any():
            return False
        has_mark = has_mark or bool(is_marked.any())
    return has_mark


def _only_moves(operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor]) -> bool | None:
    operands = wide(tensors)
    if operator.is_factory:
        return True
    if (
        operator.product
        or "softmax" in operator.name
        or any(each.is_complex() or each.layout != torch.strided for each in tensors)
    ):
        return False
    if not any(each.numel() for each in operands):
        return None
    return _moves_marks(operator, args, kwargs, max(operands, key=torch.Tensor.numel).device)


class Survey(Float64):
    def __init__(self, own_types: OwnTypes, tape: Tape | None = None) -> None:
        super().__init__(own_types)
        self.tape = tape
        self.moves: dict[str, bool] = {}
        """By operator. One that has rounded once is taken to round always."""
        self.has_choices = False
        self._counts = StorageSet()
        self._known_moves: set[object] = set()
        self._taken: list[tuple[Operator, int, int]] = []
        """The forward steps with floating-point results: each with its number of terms, and its longest axis."""
        self._largest_result = 1

    def _record(self, operator: Operator | None, args: Arguments, kwargs: Keywords, result: Any) -> Any:
        if self.tape and self.tape.is_valid:
            self.tape.record(operator, args, kwargs, result, self.is_in_backward_pass)
        return result

    def widened_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        widened: torch.Tensor = self._record(None, (tensor,), {}, super().widened_tensor(tensor))
        return widened

    def view(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        return self._record(operator, args, kwargs, super().view(operator, args, kwargs))

    def _is_move(
        self, operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor]
    ) -> bool | None:
        """A loop's like steps are tried once. Those with integers aren't alike, since these say which values meet."""
        if not self.moves.get(operator.key, True):
            return False
        is_plain = all(each.dtype == torch.float64 for each in tensors)
        reals = [each for each in args if type(each) is float or (type(each) is int and operator.is_pointwise)]
        likeness = (operator.key, *(each.shape for each in tensors), *reals)
        if is_plain and not operator.is_reduction and likeness in self._known_moves:
            return True
        if moves := _only_moves(operator, args, kwargs, tensors):
            self._known_moves.add(likeness)
        return moves

    def _only_counts(
        self, operator: Operator, tensors: list[torch.Tensor], operands: list[torch.Tensor], floats: list[torch.Tensor]
    ) -> bool:
        """Whether it makes whole numbers of whole numbers that came from integers, as a router's histogram does."""
        if not tensors or not all(
            each in self._counts for each in tensors if each.is_floating_point() or each.is_complex()
        ):
            self._counts.discard(floats)
            return False
        are_whole = all(
            not each.is_complex() and torch.equal(each, each.round().clamp(-_MAX_COUNT, _MAX_COUNT)) for each in floats
        )
        (self._counts.add if are_whole else self._counts.discard)(floats)
        return are_whole and bool(operands) and operator.product is None

    def step(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        tensors = operands_in(args, kwargs)
        moves = self._is_move(operator, args, kwargs, tensors)
        result = self._record(operator, args, kwargs, operator.run(*args, **kwargs))
        operands, results = wide(tensors), tensors_in(result)
        floats = wide(results)
        if moves and operator.is_reduction and floats[0].numel() == operands[0].numel():
            moves = False  # Over one element, any reduction looks like a move
        if moves is None and floats and not operands:
            # Constants and converted integers are exact, but not a function of integers.
            moves = not tensors or all(
                torch.equal(each.float().double().nan_to_num(), each.nan_to_num()) for each in floats
            )
        if self._only_counts(operator, tensors, operands, floats):
            moves = True
        if moves is not None:
            self.moves[operator.key] = moves
        self.has_choices |= bool(operands) and (operator.jumps or len(floats) < len(results))
        if self.is_differentiating:
            return result
        self._largest_result = max([self._largest_result, *(each.numel() for each in results)])
        if floats or isinstance(result, float) or (operator.mutated and operands and not results):
            terms = max((operator.terms(operands, each) for each in floats), default=1)
            self._taken.append((operator, terms, max(floats[0].shape, default=1) if floats else 1))
        return result

    def steps(self) -> _harness.Steps:
        steps = _harness.Steps()
        steps.moves = moves = {key for key, does in self.moves.items() if does}
        rounding = [each for each in self._taken if each[0].key not in moves]
        products = [(operator.product, axis) for operator, _, axis in rounding if operator.product]
        steps.roundings = len(rounding) + self.is_seeded
        steps.sums = sum(terms > 1 for _, terms, _ in rounding)
        steps.terms = max((terms for _, terms, _ in rounding), default=1)
        steps.largest_result = self._largest_result
        steps.longest_product_axis = max((axis for _, axis in products), default=1)
        steps.has_moves = any(each[0].key in moves and each[0].name not in COPIES for each in self._taken)
        steps.has_products = bool(products)
        steps.has_choices = self.has_choices
        # Any other step has an algorithm with intermediate results, as a scan or a fast convolution does.
        steps.rounds_inside = not all(
            each.is_pointwise or each.is_reduction or each.product == "matmul" for each, _, _ in rounding
        )
        return steps
