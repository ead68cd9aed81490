"""A kernel that loops over its rows on the host would take minutes for the longest sizes."""

from typing import Any

from assay._errors import TooCostly
from assay.frameworks.pytorch import BesideCompiler

_MAX_OPERATORS = 10_000
_BOOKKEEPING_SHARE = 0.1
"""What a step on the CPU counts for in a GPU's kernel, which may make a small table for each sequence."""


class OperatorLimit(BesideCompiler):
    """It counts rather than times them, so that a sweep has the same cases on every machine."""

    def __init__(self, is_for_gpu: bool) -> None:
        super().__init__()
        self.is_for_gpu, self.count = is_for_gpu, 0.0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_bookkeeping = self.is_for_gpu and all(getattr(each, "is_cpu", True) for each in (result, *args))
        self.count += _BOOKKEEPING_SHARE if is_bookkeeping else 1
        if self.count > _MAX_OPERATORS:
            raise TooCostly("one call of the kernel takes too many steps on the host")
        return result
