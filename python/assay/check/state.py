"""What a kernel and its reference hold themselves, matched up: parameters and state."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from assay._effects import HELD, Invocation, Invoke, as_real_array
from assay._errors import Unmatched, users_code
from assay._slots import Array
from assay._trees import Leaves, Path
from assay.check.arguments import Arguments, fixed
from assay.check.counterparts import counterparts, held_name, within_holder
from assay.check.held import Held
from assay.check.variables import is_module
from assay.frameworks import framework_of
from assay.reference.base import Output
from assay.reference.formula import Change


def _with_gradient_to(values: Array, leaf: Array) -> Array:
    carrier = leaf.clone()
    carrier.detach().copy_(values)
    return carrier


@dataclass(frozen=True)
class Parameter:
    tensor: Array
    """The kernel's."""
    in_reference: Path | None


class State:
    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        self.of_kernel, self.of_reference = Held(arguments.kernel), Held(arguments.reference)
        self._is_for_inference = (
            any(each.is_inference() for each in self.of_kernel.tensors.values())
            and sys.modules["torch"].is_inference_mode_enabled()
        )
        self.counterparts = counterparts(self.of_reference.tensors, self.of_kernel.tensors)
        self.parameters: dict[str, Parameter] = {}
        """Those whose gradients are checked, by the names of their slots."""
        self.compared: set[Path] = set()
        """The kernel's tensors that are outputs."""
        self.overwritten: list[Path] = []
        """Those that its first call changed in place."""
        self.unchecked: dict[str, str] = {}
        self.around_kernel: Callable[[], AbstractContextManager[object]] = nullcontext
        self.keeps_leaves = False
        """Whether the reference's other parameters require gradients, as the user's do."""

    @property
    def has_parameters(self) -> bool:
        return any(each.requires_grad and each.is_leaf for each in self.of_kernel.tensors.values())

    @property
    def trains(self) -> bool:
        """Whether the call is a step of training, whose parameters are state."""
        return any(self.of_kernel.tensors[path].requires_grad for path in self.overwritten)

    def take_parameter(self, path: Path) -> None:
        tensor = self.of_kernel.tensors[path]
        in_reference = next((theirs for theirs, ours in self.counterparts.items() if ours == path), None)
        if in_reference is None and self.arguments.reference is not None:
            raise self._unmatched_parameter("kernel", "reference", path)
        if self.arguments.framework.gpu_of(tensor) != self.arguments.gpu:
            self.unchecked[f"d_{held_name(path)}"] = "it is on another device than the arguments"
            return
        self.parameters[self.arguments.take(fixed(tensor), held_name(path))] = Parameter(tensor, in_reference)

    def take_parameters_used_by_reference(self, reached: set[Path]) -> bool:
        """The kernel's outputs don't depend on these, so its gradients for them are zeros. False if there are none."""
        count = len(self.parameters)
        for path in filter(reached.__contains__, self.of_reference.tensors):
            if any(each.in_reference == path for each in self.parameters.values()):
                continue
            if path not in self.counterparts:
                raise self._unmatched_parameter("reference", "kernel", path)
            if self.of_kernel.tensors[self.counterparts[path]].requires_grad:
                self.take_parameter(self.counterparts[path])
        return len(self.parameters) > count

    @staticmethod
    def _unmatched_parameter(owner: str, other: str, path: Path) -> Unmatched:
        return Unmatched(
            f"the {owner}'s parameter {held_name(path)} requires a gradient, but the {other} has none of that name "
            "and shape, nor just one of the same values. Give it one, pass the parameter to both as an argument, or "
            "freeze it with requires_grad_(False)"
        )

    def source_in_kernel(self, change: Change, kernels: Mapping[Path, Output | None]) -> Path | None:
        """For a tensor that the reference has changed. One that it has only made may be a cache."""
        path, is_overwritten, shape = change.path, change.is_overwritten, tuple(as_real_array(change.leaf).shape)
        namesakes = [
            each
            for each, output in kernels.items()
            if each[0] == HELD and within_holder(each) == within_holder(path) and output and output.shape == shape
        ]
        found = self.counterparts.get(path) or (namesakes[0] if len(namesakes) == 1 else None)
        original = self.of_reference.tensors.get(path)
        if found in kernels:
            return found
        if original is not None and (is_overwritten or self.of_reference.is_registered(original)):
            raise Unmatched(
                f"the reference updates its {held_name(path)}, but the kernel has no tensor of that name and shape, "
                "nor just one of the same values. Give it one, or pass the state to both as an argument"
            )
        if original is not None:
            self.unchecked[held_name(path)] = "the reference sets it anew, and the kernel has no such tensor"
        return None

    def reset(self) -> None:
        self.of_kernel.restore({*self.overwritten, *self.compared} & self.of_kernel.tensors.keys(), self.compared)

    def _mode_of_kernel(self) -> AbstractContextManager[object]:
        """Tensors that were made in inference mode can be updated only there."""
        return sys.modules["torch"].inference_mode() if self._is_for_inference else nullcontext()

    def invoke_kernel(self, arrays: Mapping[str, Array]) -> Invocation:
        filled = self.arguments.filled(arrays)

        def run() -> object:
            with self._mode_of_kernel(), self.around_kernel(), users_code("the kernel"):
                return self.arguments.kernel(*filled.args, **filled.kwargs)

        return Invocation(run, lambda: {**filled.leaves(), **self.of_kernel.leaves()})

    def _stand_ins(self, arrays: Mapping[str, Array]) -> Leaves:
        """Copies of the reference's tensors, which become float64 as they are made."""
        given = next(iter(arrays.values()))
        if (framework := framework_of(given)) is None or framework.name != "torch":
            return self.of_reference.tensors
        copies, before = {}, self.of_kernel.values_before()
        for path, each in self.of_reference.tensors.items():
            moves = self.of_reference.is_registered(each) and (each.is_floating_point() or not given.is_meta)
            values: Array = before.get(id(each), each)
            if values.is_inference():  # Its operators would reach a mode before they are taken apart
                values = framework.snapshot(values)
            copies[path] = values.detach().to(given.device if moves else each.device, copy=True)
            if each.requires_grad and (self.keeps_leaves or self.trains):
                copies[path].requires_grad_()
            if self.trains and each.is_leaf and each.grad is not None:
                copies[path].grad = each.grad.to(copies[path].device, copy=True)
        for name, parameter in self.parameters.items():
            if parameter.in_reference and name in arrays:
                # The values are the reference's own, and the gradient goes to the tensor that stands for them.
                values = copies[parameter.in_reference].detach()
                copies[parameter.in_reference] = _with_gradient_to(values, self.arguments.given_as(name, arrays))
        return copies

    def reference_invoker(self) -> Invoke:
        reference = self.arguments.reference
        if is_module(reference):
            from assay._torch_private import uncompiled

            reference = uncompiled(reference)
        without_outputs = not self.arguments.reference_takes_outputs

        def invoke(arrays: Mapping[str, Array]) -> Invocation:
            filled, stand_ins = self.arguments.filled(arrays, without_outputs), self._stand_ins(arrays)

            def run() -> object:
                assert reference is not None
                with users_code("the reference"):
                    return reference(*filled.args, **filled.kwargs)

            return Invocation(
                run,
                lambda: {**filled.leaves(), **self.of_reference.leaves()},
                lambda: self.of_reference.replaced(stand_ins),
            )

        return invoke
