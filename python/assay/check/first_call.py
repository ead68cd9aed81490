"""A kernel's very first call, which shows what it returns, what it changes, and which parameters it uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from assay import _harness
from assay._effects import ARGUMENT, HELD, RESULT, as_real_array, is_number
from assay._slots import Array
from assay._trees import Leaves, Path, arranged
from assay.check.kernel import Kernel
from assay.check.outputs import Produced
from assay.check.state import State
from assay.frameworks import framework_of
from assay.reference.base import Output

_NUMBER_TYPES = {bool: "bool", int: "i64", float: "f64"}


@dataclass
class FirstCall:
    outputs: dict[Path, Output | None] = field(default_factory=dict)
    """All that could be one, with its state after the call. None stands for a type that Assay lacks."""
    changed: set[Path] = field(default_factory=set)
    """What it has replaced among its arguments, and replaced or overwritten among its own tensors."""
    reached: list[Path] = field(default_factory=list)
    """The parameters to which its outputs would give gradients."""
    produced: Produced | None = None

    @property
    def returned(self) -> list[Output | None]:
        return [each for path, each in self.outputs.items() if path[0] == RESULT]

    def paths_of(self, references: Sequence[Path]) -> dict[Path, Path]:
        """Of its results, by those of the reference's. Empty if they don't correspond."""
        own = arranged([path for path in self.outputs if path[0] == RESULT], references)
        return dict(zip(references, own, strict=True)) if own else {}

    def keep_only(self, sources: Iterable[Path]) -> None:
        """Lets go of that call's inputs."""
        if self.produced:
            state = self.produced.state()
            kept = {path: state[path] for path in sources if path in state}
            self.produced = replace(self.produced, state=lambda: kept)


class Discoverer:
    """A kernel whose outputs aren't known yet."""

    has_backward = False
    reset = recall_first_call = None

    def __init__(self, kernel: Kernel, with_gradients: bool, state: State) -> None:
        self.kernel, self.with_gradients, self.state = kernel, with_gradients, state
        self.claims, self.overwritten = kernel.claims, kernel.overwritten
        self.inapplicable: dict[str, str] = {}
        self.warnings: dict[str, str] = {}
        self.found = FirstCall()

    def forward(self, call: _harness.Call) -> None:
        before: Leaves = {}
        produced = self.kernel.call_function(call, self.with_gradients, before.update)
        call.synchronise()
        state = {path: each for path, each in produced.state().items() if is_number(each) or framework_of(each)}
        self.state.overwritten = self.state.of_kernel.overwritten()
        replaced = {
            path
            for path, each in state.items()
            if each is not before.get(path) and not (is_number(each) and each == before.get(path))
        }
        changed = replaced | set(self.state.overwritten)
        leaves = {**produced.returned, **state}
        outputs = {path: self._outline(path, each, call.gpu) for path, each in leaves.items()}
        reached = self._parameters_reached(
            [*produced.passed.values(), *(each for path, each in leaves.items() if path[0] != HELD or path in replaced)]
        )
        # Later calls must not change these, and no graph is to outlive this one.
        kept = {path: _detached(each, is_copied=path[0] == HELD and path in changed) for path, each in state.items()}
        returned = {path: _detached(each) for path, each in produced.returned.items()}
        passed = {name: _detached(each) for name, each in produced.passed.items()}
        self.found = FirstCall(outputs, changed, reached, Produced(passed, returned, produced.texts, lambda: kept))

    def collect(self, call: _harness.Call) -> None:
        pass

    def _outline(self, path: Path, leaf: object, gpu: int | None) -> Output | None:
        if is_number(leaf):
            return Output((), _NUMBER_TYPES[type(leaf)], source=path, is_on_host=True, is_contiguous=True)
        array = as_real_array(leaf)
        if (framework := framework_of(array)) is None:
            return None
        try:
            is_at_rest = path[0] in (ARGUMENT, HELD) and getattr(array, "is_leaf", True)
            is_differentiable = self.with_gradients and framework.requires_gradient(array) and not is_at_rest
            is_on_host, is_contiguous = framework.gpu_of(array) != gpu, not framework.strides_of(array)
            return Output(
                framework.shape_of(array), framework.type_of(array), is_differentiable, path, is_on_host, is_contiguous
            )
        except TypeError:
            return None

    def _parameters_reached(self, outputs: Sequence[Array]) -> list[Path]:
        if not (self.with_gradients and self.state.has_parameters):
            return []
        from assay.frameworks.pytorch import leaves_reached

        reached = leaves_reached(each for each in outputs if hasattr(each, "grad_fn"))
        return [path for path, each in self.state.of_kernel.tensors.items() if id(each) in reached]


def _detached(leaf: Array, is_copied: bool = False) -> Array:
    detached = leaf.detach() if hasattr(leaf, "grad_fn") else leaf
    return detached.clone() if is_copied and detached is not leaf else detached
