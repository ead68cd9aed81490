"""The ways to ask any grader, and what it takes as a problem or a solution."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Self

from assay.judge.grade import Grade

Source = str | os.PathLike[str]
_MAX_LOSSES = 3


def file_named_by(source: Source) -> Path | None:
    """None for source text. A string names a file if it is one line that ends as the formats' files do."""
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a problem or a solution is source text or a path, not {type(source).__name__}")
    if isinstance(source, str) and ("\n" in source or not source.lower().endswith((".py", ".json", ".jsonl"))):
        return None
    path = Path(source).absolute()
    if not path.exists():
        raise FileNotFoundError(f"{source} doesn't exist")
    return path


class Order:
    """One solution that has been submitted."""

    def __init__(self) -> None:
        self.future: Future[Grade] = Future()
        self.losses = 0

    def settle(self, answer: Grade | Exception) -> None:
        with suppress(InvalidStateError):  # It was cancelled
            self.future.set_result(answer) if isinstance(answer, Grade) else self.future.set_exception(answer)

    def outlives_loss(self) -> bool:
        """Of the process that had it. It may be the cause, so it doesn't get another for ever."""
        self.losses += 1
        if self.losses == _MAX_LOSSES:
            self.settle(Grade.without_cases("grader_error", f"the grader's process was lost {self.losses} times"))
        return not self.future.done()


class BaseGrader(ABC):
    @abstractmethod
    def submit(self, problem: Source, solution: Source, workloads: Source | None = None) -> Future[Grade]:
        """Queues a solution. `workloads` are a definition's, unless they lie beside its file.

        A problem that can't be read raises ValueError, here or in the future. Whatever is wrong with a solution is in
        its grade.
        """

    @abstractmethod
    def close(self) -> None:
        """Ends all its processes. What isn't graded by then is cancelled."""

    def grade(self, problem: Source, solution: Source, workloads: Source | None = None) -> Grade:
        """`submit`, and waits for the grade."""
        return self.submit(problem, solution, workloads).result()

    def grade_many(self, pairs: Iterable[tuple[Source, Source]]) -> list[Grade]:
        """Grades pairs of a problem and a solution side by side, and keeps their order."""
        return [each.result() for each in [self.submit(*pair) for pair in pairs]]

    async def grade_async(self, problem: Source, solution: Source, workloads: Source | None = None) -> Grade:
        """The same for `await`."""
        import asyncio  # Which would slow the start of every command

        return await asyncio.wrap_future(self.submit(problem, solution, workloads))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
