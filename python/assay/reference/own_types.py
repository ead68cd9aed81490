"""What a reference takes from its tensors' types, and must still get when it runs in float64."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch

from assay.reference.rewrites import Rewrites

_finfo = torch.finfo


@contextmanager
def _answering_finfo(type_for: Callable[[torch.dtype], torch.dtype]) -> Iterator[None]:
    """It is a class, and so no mode sees its calls. PyTorch's own code and other threads keep the real answers."""
    thread = threading.get_ident()

    def finfo(dtype: torch.dtype | None = None) -> torch.finfo:
        dtype = dtype or torch.get_default_dtype()
        is_pytorchs = sys._getframe(1).f_globals.get("__name__", "").startswith("torch.")
        return _finfo(dtype if is_pytorchs or threading.get_ident() != thread else type_for(dtype))

    before, vars(torch)["finfo"] = torch.finfo, finfo
    try:
        yield
    finally:
        vars(torch)["finfo"] = before


class OwnTypes:
    def __init__(self, usual: torch.dtype) -> None:
        self.usual = usual
        """The type that a new tensor would have had, which decides the numbers that a seed gives."""
        self._asked_types: list[torch.dtype] = []
        self._needs_rewrites = True

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Notes the types that it gives to `torch.finfo` when it runs in its own, in their order."""
        self._asked_types = []

        def noted(dtype: torch.dtype) -> torch.dtype:
            self._asked_types.append(dtype)
            return dtype

        with _answering_finfo(noted):
            yield

    @contextmanager
    def kept(self) -> Iterator[None]:
        asked = iter(self._asked_types)

        def own_type(dtype: torch.dtype) -> torch.dtype:
            own = next(asked, dtype)
            return own if dtype == torch.float64 else dtype

        rewrites = Rewrites(self.usual == torch.float64)
        with (
            _answering_finfo(own_type) if self._asked_types else nullcontext(),
            rewrites if self._needs_rewrites else nullcontext(),
        ):
            yield
        self._needs_rewrites = rewrites.was_needed
