"""What the judge needs of a problem, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from assay import _harness
from assay._compiling import may_compile
from assay._slots import leaves_of
from assay.check.arguments import Marked
from assay.check.settings import TorchSettings
from assay.judge.rules import Rule

Function = Callable[..., Any]

IMPORTING, SOLUTION = "the solution's import", "the kernel"
"""As `users_code` names them."""


@dataclass
class Data:
    inputs: list[Any]
    ruled: set[int] = field(default_factory=set)
    """The positions of those whose values obey a rule that a change could break."""


@dataclass(frozen=True)
class Pair:
    """The reference and the solution, with the same weights."""

    reference: Function
    solution: Function


class Problem(ABC):
    suite: str
    rule: Rule | None
    module: ModuleType
    reference: Function
    """It takes the inputs, and returns the outputs."""
    input_names: Sequence[str] = ()

    def __init__(self, device: torch.device) -> None:
        self.device, self.settings = device, TorchSettings()

    @abstractmethod
    def draw(self, index: int) -> Data:
        """The problem's own data. An index always gives the same."""

    @abstractmethod
    def import_solution(self, path: Path) -> None:
        """Runs and builds its files."""

    @abstractmethod
    def make_solution(self) -> Function:
        """The one that was imported, or else the problem's own code. It takes the inputs, and then the destinations."""

    def as_solution(self, reference: Function) -> Function:
        """So that it takes what a solution does."""
        return reference

    def destinations(self) -> list[Marked]:
        """The outputs that the solution is given, as the suite would prepare them."""
        return []

    def with_other_weights(self) -> Pair | None:
        """For a problem whose modules have weights that are all ones or all zeros."""
        return None

    def vary_weights(self, data: Data) -> bool:
        """The same for one whose weights are among its inputs. False if it has none."""
        return False


def call_plainly(function: Function, arguments: Sequence[Any]) -> list[Any]:
    """As the suites do."""
    with torch.no_grad(), may_compile():
        outputs = list(leaves_of(function(*arguments)))
    if _harness.gpu_in_use() is not None:
        torch.cuda.synchronize()
    _harness.progress()
    return outputs


def other_weights(like: torch.Tensor, constant: float) -> torch.Tensor:
    """They depend only on what they replace and on its size, so they agree however a solution names and shapes them."""
    generator = torch.Generator().manual_seed(2 * like.numel() + int(constant))
    draws = torch.rand(like.numel(), generator=generator, device="cpu")
    return (draws + (constant - 0.5)).reshape(like.shape).to(like)
