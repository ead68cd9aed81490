from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from assay import _harness
from assay._errors import CantJudge
from assay._slots import Array, Invoke, Shape, Slot, count_text, leaves_of

Samples = Mapping[str, Array] | None
"""A caller's values for the inputs, where there are any."""

MAX_TRIAL_ELEMENTS = 1 << 26


@dataclass(frozen=True)
class Formula:
    invoke: Invoke
    inputs: Sequence[Slot]
    """All that it is given, which may include outputs to write into."""

    def results(self, arguments: Mapping[str, Array]) -> list[Array]:
        """It either writes into all the tensors that are to be written, or returns all their values."""
        returned = list(leaves_of(self.invoke(arguments)))
        written = [arguments[slot.name] for slot in self.inputs if slot.is_written]
        fresh = [each for each in returned if not any(each is other for other in written)]
        return returned if fresh and len(fresh) == len(returned) else written + fresh


@dataclass
class Trace:
    """What shows of a PyTorch reference without any values."""

    largest_result: int = 1
    is_seeded: bool = False
    products: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Output:
    shape: Shape
    type: str
    """f64 for any float of 16 bits or more."""
    is_differentiable: bool = False


@dataclass(frozen=True)
class Outline:
    outputs: list[Output]
    trace: Trace | None = None
    """None where its steps can't be watched."""


class Reference(ABC):
    outline: Outline
    widens_inputs = False

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    @abstractmethod
    def evaluate(self, call: _harness.Call, slots: Sequence[Slot]) -> None: ...

    @abstractmethod
    def native_types(self) -> list[str]:
        """Of its outputs when it runs in its inputs' own types. Empty if it can't."""

    def only_moves(self) -> bool:
        """Whether it is known to do no arithmetic."""
        return False


def require_as_declared(shapes: list[Shape], written: Sequence[Slot]) -> None:
    if len(shapes) != len(written):
        raise ValueError(f"the reference returns {count_text(len(shapes), 'output')}, but the op has {len(written)}")
    for shape, slot in zip(shapes, written, strict=True):
        if shape != slot.shape:
            raise CantJudge(
                f"the reference's {slot.name} has the shape {list(shape)} on these values, and not {list(slot.shape)}"
            )


def require_affordable_trial(inputs: Sequence[Slot]) -> None:
    if sum(slot.size for slot in inputs) > MAX_TRIAL_ELEMENTS:
        raise MemoryError("its outputs' shapes show only when it runs, which takes too much at this size")
