"""What one call runs: PyTorch's operators, and on a GPU its kernels."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import torch

from assay import _harness
from assay._harness import KernelUse
from assay._slots import leaves_of
from assay._torch_private import call_backend, is_custom_operator
from assay.check.engine import engine_on
from assay.frameworks.pytorch import BesideCompiler

_NEVER_OWN = re.compile(r"mem(cpy|set)$|triton_[a-z]{3}_fused")
"""The last is how torch.compile names what it generates."""


class Usage(BesideCompiler):
    def __init__(self) -> None:
        super().__init__()
        self.engine = engine_on(_harness.gpu_in_use())
        self.operators: Counter[str] = Counter()
        self.pytorchs_kernels: set[str] = set()
        self.launches: list[tuple[str, float]] | None = None
        """Each one's kernel and nanoseconds. None where they can't be traced."""
        self.leaves_work_unjoined = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operators[str(getattr(func, "overloadpacket", func))] += 1
        if is_custom_operator(func) and any(map(torch.is_tensor, leaves_of((args, kwargs)))):
            with self:  # An operator that a solution defines may well call PyTorch's
                return call_backend(func, _harness.gpu_in_use() is not None, args, kwargs or {})
        self.engine.take_launched_names()
        result = func(*args, **(kwargs or {}))
        self.pytorchs_kernels.update(self.engine.take_launched_names())
        return result

    def watching_streams(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """It looks as `function` returns, since its caller then waits for all streams."""

        def watched(*arguments: Any) -> Any:
            result = function(*arguments)
            self.leaves_work_unjoined = self.engine.has_unjoined_launch()
            return result

        return watched

    def count(self, call: Callable[[], object]) -> "Usage":
        with self:
            call()
        return self

    def trace(self, call: Callable[[], object]) -> "Usage":
        with suppress(_harness.Untraceable):
            self.launches = self.engine.trace(lambda: self.count(call))
            return self
        return self.count(call)

    def kernels(self, references: Collection[str]) -> list[KernelUse]:
        """The longest first. A graph hides who launched a kernel, so the reference's are told by their names."""
        counts, times = Counter(name for name, _ in self.launches or ()), Counter[str]()
        for name, nanoseconds in self.launches or ():
            times[name] += round(nanoseconds)
        others = {*self.pytorchs_kernels, *references}
        return [
            KernelUse(name, counts[name], total, not (name in others or _NEVER_OWN.match(name)))
            for name, total in times.most_common()
        ]
