"""Runs PyTorch code in float64, whatever it casts to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from assay._slots import leaves_of
from assay._torch_private import TorchDispatchMode, overload_name
from assay.frameworks.pytorch import ORDINARY_DTYPES
from assay.reference.base import Trace
from assay.reference.operators import Operator, operator_of
from assay.reference.own_types import OwnTypes

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


def tensors_in(value: object) -> list[torch.Tensor]:
    return [each for each in leaves_of(value) if isinstance(each, torch.Tensor)]


def wide_tensors_in(value: object) -> list[torch.Tensor]:
    return [each for each in tensors_in(value) if each.dtype == torch.float64]


def map_operands(
    change: Callable[[Any], Any], operator: Operator, args: Arguments, kwargs: Keywords
) -> tuple[Arguments, Keywords]:
    """Leaves alone what the operator writes into."""

    def changed(key: int | str, value: Any) -> Any:
        if key in operator.mutated:
            return value
        return [change(each) for each in value] if isinstance(value, list | tuple) else change(value)

    return tuple(changed(i, each) for i, each in enumerate(args)), {
        key: changed(key, each) for key, each in kwargs.items()
    }


class Float64(TorchDispatchMode):
    def __init__(self, own_types: OwnTypes, only_shapes: bool = False) -> None:
        super().__init__()
        self.own_types = own_types
        self.only_shapes = only_shapes
        self.default_type = torch.get_default_dtype()
        self.trace = Trace()
        self.is_differentiating = False

    @contextmanager
    def running(self) -> Iterator[None]:
        torch.set_default_dtype(torch.float64)
        try:
            with sdpa_kernel(SDPBackend.MATH), self.own_types.kept(), self:
                yield
        finally:
            torch.set_default_dtype(self.default_type)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.is_view:
            return func(*args, **(kwargs or {}))
        operator = operator_of(func)
        if operator.is_seeded:
            return self.draw(func, operator, args, kwargs or {})
        if operator.product and overload_name(func) == "dtype":  # A product that names its result's type
            func, args = func.overloadpacket.default, tuple(each for each in args if not isinstance(each, torch.dtype))
        return self.step(func, operator, *map_operands(self.widened, operator, args, kwargs or {}))

    def widened(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            value = value.to("meta") if self.only_shapes else value
            return value.to(self.widened(value.dtype))
        if value is torch.complex64:
            return torch.complex128
        return torch.float64 if isinstance(value, torch.dtype) and value in ORDINARY_DTYPES else value

    def step(self, func: Any, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        result = func(*args, **kwargs)
        sizes = (each.numel() for each in tensors_in(result))
        self.trace.largest_result = max([self.trace.largest_result, *sizes])
        if operator.product and wide_tensors_in(result):
            self.trace.products.add(operator.product)
        return result

    def draw(self, func: Any, operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
        """Draws the numbers that the code would have drawn in its own types."""
        self.trace.is_seeded = True
        narrowed = [
            each.to(self.own_types.usual) if isinstance(each, torch.Tensor) and each.dtype == torch.float64 else each
            for each in args[:1]
        ]
        torch.set_default_dtype(self.default_type)
        try:
            drawn = func(*narrowed, *args[1:], **kwargs)
        finally:
            torch.set_default_dtype(torch.float64)
        if operator.name == "native_dropout":
            kept = 1 - args[1] if args[2] is not False else 1
            return args[0] * drawn[1] * (1 / kept if kept else 0), drawn[1]
        if 0 in operator.mutated:
            return args[0].copy_(drawn)
        return tuple(map(self.widened, drawn)) if isinstance(drawn, tuple) else self.widened(drawn)


class Escapes(TorchFunctionMode):
    """Notices values that leave PyTorch, whose further steps nothing can watch."""

    seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("numpy", "__array__", "tolist", "__dlpack__"):
            self.seen |= args[0].is_floating_point()
        return func(*args, **(kwargs or {}))
