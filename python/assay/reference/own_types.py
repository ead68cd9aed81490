"""What a reference takes from its tensors' types, and must still get when it runs in float64."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_finfo = torch.finfo


class _DefaultEpsilon(TorchFunctionMode):
    """`rms_norm`'s is that of the type in which it computes, which is f32 for every narrower one."""

    was_needed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") == "rms_norm" and (args[3] if len(args) > 3 else kwargs.get("eps")) is None:
            self.was_needed = True
            args, kwargs = args[:3], {**kwargs, "eps": _finfo(torch.float32).eps}
        return func(*args, **kwargs)


@contextmanager
def _answering_finfo(type_for: Callable[[torch.dtype], torch.dtype]) -> Iterator[None]:
    """It is a class, and so no mode sees its calls. PyTorch's own code keeps the real answers."""

    def finfo(dtype: torch.dtype | None = None) -> torch.finfo:
        dtype = dtype or torch.get_default_dtype()
        is_pytorchs = sys._getframe(1).f_globals.get("__name__", "").startswith("torch.")
        return _finfo(dtype if is_pytorchs else type_for(dtype))

    before, vars(torch)["finfo"] = torch.finfo, finfo
    try:
        yield
    finally:
        vars(torch)["finfo"] = before


class OwnTypes:
    def __init__(self, usual: torch.dtype) -> None:
        self.usual = usual
        """The type that a new tensor would have had, which decides the numbers that a seed gives."""
        self.calls_finfo = False
        self._asked_types: list[torch.dtype] = []
        self._needs_epsilon = usual != torch.float64

    def learn_from(self, run_natively: Callable[[], object]) -> None:
        """Notes the types that it gives to `torch.finfo` when it runs in its own, in their order."""

        def noted(dtype: torch.dtype) -> torch.dtype:
            self._asked_types.append(dtype)
            return dtype

        with _answering_finfo(noted):
            run_natively()

    @contextmanager
    def kept(self) -> Iterator[None]:
        asked = iter(self._asked_types)

        def own_type(dtype: torch.dtype) -> torch.dtype:
            self.calls_finfo = True
            own = next(asked, dtype)
            return own if dtype == torch.float64 else dtype

        epsilon = _DefaultEpsilon()
        with _answering_finfo(own_type), epsilon if self._needs_epsilon else nullcontext():
            yield
        self._needs_epsilon = epsilon.was_needed
