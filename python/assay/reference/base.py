from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from assay import _harness
from assay._errors import CantJudge
from assay._slots import Array, Shape, Slot, count_text
from assay._trees import Leaves, Path
from assay.reference.formula import Effects, Formula

Samples = Mapping[str, Array] | None
"""A caller's values for the inputs, where there are any."""

MAX_TRIAL_ELEMENTS = 1 << 26


@dataclass(frozen=True)
class Work:
    operations: float = 0
    backward_operations: float = 0
    read_shares: Mapping[str, float] = field(default_factory=dict)
    """Of each input, by its name."""
    written_shares: Sequence[float] = ()
    """Of each output."""
    held_bytes: float = 0
    """What it reads of the tensors that are no arguments, such as a module's weights."""


@dataclass
class Trace:
    """What shows of a PyTorch reference without any values."""

    largest_result: int = 1
    is_seeded: bool = False
    products: set[str] = field(default_factory=set)
    steps: list[tuple[str, int, bool]] = field(default_factory=list)
    """Each one's operator, the size of its result, and whether that counts upwards."""
    constants: set[float] = field(default_factory=set)
    """The numbers in its element-wise steps."""
    paddings: set[int] = field(default_factory=set)

    @property
    def elements(self) -> int:
        """Of all results, most of which a backward pass keeps."""
        return sum(size for _, size, _ in self.steps)

    def is_longer_or_shorter(self, other: "Trace") -> bool:
        """By more than a change of shapes explains."""
        own, others = (sum("copy" not in key for key, _, _ in each.steps) for each in (self, other))
        return abs(own - others) > 2

    def has(self, *words: str) -> bool:
        """Whether an operator's name contains one of them."""
        return any(word in key for key in {key for key, _, _ in self.steps} for word in words)


@dataclass(frozen=True)
class Output:
    shape: Shape
    type: str
    """f64 for any float of 16 bits or more."""
    is_differentiable: bool = False
    source: Path = ()
    is_on_host: bool = False
    """A number, or an array that isn't on the device."""
    is_contiguous: bool = False
    """Whether it is known to be, in a run in the reference's own types."""


@dataclass
class Outline:
    outputs: list[Output]
    trace: Trace | None
    """None where its steps can't be watched."""
    texts: Leaves
    overwritten: list[str]
    """The inputs that it writes into, though they aren't marked."""
    has_state: bool
    """It changes what it holds, other than by filling a cache."""
    has_cache: bool
    reached: set[Path] = field(default_factory=set)
    """The parameters that it holds, and on which its outputs depend."""
    steps_leaves: bool = False
    """It updates arguments that require gradients, as an optimiser does."""
    unread: set[str] = field(default_factory=set)
    """The inputs that it is seen to ignore."""
    work: Work = Work()

    @classmethod
    def of(cls, effects: Effects, outputs: list[Output], trace: Trace | None = None) -> "Outline":
        tensors = [each for each in effects.held_changes if hasattr(each.leaf, "shape")]
        has_cache = bool(tensors) and all(each.is_new for each in tensors)
        has_state = bool(effects.held_changes) and not has_cache
        return cls(outputs, trace, effects.texts, effects.overwritten, has_state, has_cache)

    @property
    def sources(self) -> list[Path]:
        return [each.source for each in self.outputs]


@dataclass(frozen=True)
class Rows:
    """Parts of a reference's tensors that don't affect each other."""

    count: int
    axes: Mapping[str, int]
    widths: Mapping[str, int]
    """How many indices along its axis each tensor has in a row."""
    in_piece: int
    """How many it computes at once."""


class Reference(ABC):
    outline: Outline
    samples: Samples = None
    rows: Rows | None = None
    widens_inputs = False

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    @abstractmethod
    def evaluate(self, call: _harness.Call, slots: Sequence[Slot]) -> None: ...

    @abstractmethod
    def for_other(self, formula: Formula, samples: Samples) -> "Reference":
        """In the same library."""

    @abstractmethod
    def on_values(self, values: Mapping[str, Array], slots: Sequence[Slot]) -> dict[str, Array]:
        """The outputs, and the gradients that the slots ask for. All are NumPy's arrays, by name."""

    @abstractmethod
    def native_types(self) -> list[str]:
        """Of its outputs when it runs in its inputs' own types. Empty where that isn't known."""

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
