"""A kernel that loops over its rows on the host would take minutes for the longest sizes."""

from typing import Any

from assay._errors import Unsupported
from assay.frameworks.pytorch import BesideCompiler

_MAX_OPERATORS = 10_000


class OperatorLimit(BesideCompiler):
    """It counts rather than times them, so that a sweep has the same cases on every machine."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        if self.count > _MAX_OPERATORS:
            raise Unsupported(f"one call takes over {_MAX_OPERATORS:,} steps on the host")
        return func(*args, **(kwargs or {}))
