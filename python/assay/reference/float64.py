"""Runs PyTorch code in float64, whatever it casts to. It changes nothing that another thread would notice."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from assay._torch_private import TorchDispatchMode, is_in_backward_pass, overload_name
from assay.reference.operators import Operator, operator_of
from assay.reference.own_types import OwnTypes
from assay.reference.widening import WIDER

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

_SEQUENCES = (list, tuple)
WIDE_TYPES = (torch.float64, torch.complex128)


def tensors_in(*values: object) -> list[torch.Tensor]:
    """Among an operator's arguments or results."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, _SEQUENCES):
            found += tensors_in(*value)
    return found


def targets_in(operator: Operator, args: Arguments, kwargs: Keywords) -> list[torch.Tensor]:
    """The tensors that it writes into."""
    if not operator.mutated:
        return []
    return tensors_in(*(each for key, each in (*enumerate(args), *kwargs.items()) if key in operator.mutated))


def operands_in(args: Arguments, kwargs: Keywords) -> list[torch.Tensor]:
    return tensors_in(*args, *kwargs.values())


def wide(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    return [each for each in tensors if each.dtype in WIDE_TYPES]


def map_operands(
    change: Callable[[Any], Any], kept: frozenset[int | str], args: Arguments, kwargs: Keywords
) -> tuple[Arguments, Keywords]:
    """Leaves alone those at the `kept` positions and names."""

    def changed(key: int | str, value: Any) -> Any:
        if key in kept:
            return value
        return [change(each) for each in value] if isinstance(value, _SEQUENCES) else change(value)

    return tuple(map(changed, range(len(args)), args)), kwargs and {
        key: changed(key, each) for key, each in kwargs.items()
    }


class Float64(TorchDispatchMode):
    def __init__(self, own_types: OwnTypes) -> None:
        super().__init__()
        self.own_types = own_types
        self.is_seeded = False
        self.is_differentiating = False
        """In the backward pass that Assay has asked for."""
        self.replays_backward_step = False

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.own_types.kept(), self:
            yield

    @property
    def is_in_backward_pass(self) -> bool:
        return self.replays_backward_step or is_in_backward_pass()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operator, kwargs = operator_of(func), kwargs or {}
        if operator.is_literal:
            return self.widened(args[0])
        if operator.is_view:
            return self.view(operator, args, kwargs)
        if operator.is_seeded:
            return self.draw(operator, args, kwargs)
        if operator.product and overload_name(func) == "dtype":  # A product that names its result's type
            operator = operator_of(func.overloadpacket.default)
            args = tuple(each for each in args if not isinstance(each, torch.dtype))
        return self.step(operator, *map_operands(self.widened, operator.mutated, args, kwargs))

    def widened(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self.widened_tensor(value) if value.dtype in WIDER else value
        return WIDER.get(value, value) if type(value) is torch.dtype else value

    def widened_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(WIDER[tensor.dtype])

    def view(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        return operator.overload(*args, **kwargs)

    def step(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        return operator.run(*args, **kwargs)

    def draw(self, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        """Draws the numbers that the code would have drawn in its own types."""
        self.is_seeded = True
        narrowed = [
            each.to(self.own_types.usual) if isinstance(each, torch.Tensor) and each.dtype == torch.float64 else each
            for each in args[:1]
        ]
        drawn = operator.overload(*narrowed, *args[1:], **kwargs)
        if operator.name == "native_dropout":
            kept = 1 - args[1] if args[2] is not False else 1
            return args[0] * drawn[1] * (1 / kept if kept else 0), drawn[1]
        if 0 in operator.mutated:
            return args[0].copy_(drawn)
        return tuple(map(self.widened, drawn)) if isinstance(drawn, tuple) else self.widened(drawn)
