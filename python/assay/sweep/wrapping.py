"""Steps into a method of an optional library for a while, without importing it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from assay._versions import require_recent


@contextmanager
def wrapped(module: str, owner: str, method: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """`wrapper` gets the usual method first. It does nothing unless the module is loaded."""
    if (holder := getattr(sys.modules.get(module), owner, None)) is None:
        yield
        return
    require_recent(sys.modules[module.partition(".")[0]])
    usual = getattr(holder, method)
    setattr(holder, method, lambda *args, **kwargs: wrapper(usual, *args, **kwargs))
    try:
        yield
    finally:
        setattr(holder, method, usual)
