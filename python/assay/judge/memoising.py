"""Notices a cache that goes by its inputs' values. That gives right results, but skips its work in a timing loop."""

from collections.abc import Sequence
from typing import Any

import torch

from assay.frameworks.pytorch import BesideCompiler
from assay.judge.problem import Function, call_plainly
from assay.judge.trials import TrialRunner

_WARM_UP_CALLS = 3


class _Counter(BesideCompiler):
    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        return func(*args, **(kwargs or {}))


def _operators_in(function: Function, arguments: Sequence[Any]) -> int:
    with _Counter() as counter:
        call_plainly(function, arguments)
    return int(counter.count)


def skipped_work(runner: TrialRunner, solution: Function) -> str | None:
    """New values come at the same addresses, so that a graph which is captured for those doesn't count."""
    arguments = [*runner.draw(0).inputs, *(each.array for each in runner.problem.destinations())]
    kernel, counts = runner.on_copies(solution), []
    for _ in range(_WARM_UP_CALLS):
        call_plainly(kernel, arguments)
    for index in (1, 2):
        for old, new in zip(arguments, runner.draw(index).inputs, strict=False):
            if isinstance(old, torch.Tensor) and old.shape == new.shape and 0 not in old.stride():
                old.copy_(new)
        counts.append([_operators_in(kernel, arguments) for _ in range(2)])
    if all(first > again for first, again in counts):
        return "it runs {} of PyTorch's operators on new values, but {} when it sees them again".format(*counts[0])
    return None
