"""A user's function as a variant of the engine."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Literal

from assay import _harness
from assay._compiling import may_compile
from assay._effects import Invoke, as_real_array, is_number, returned_in
from assay._errors import Unsupported, WrongOutputs, users_code
from assay._slots import Array, Slot
from assay._trees import Leaves
from assay._types import TYPES
from assay.check.outputs import Expected, Produced
from assay.frameworks import Framework, framework_of


@dataclass(frozen=True)
class Claims:
    """What a user says of a kernel."""

    compute: str | None = None
    accumulate: str | None = None
    deterministic: bool = False
    consumes_saved: bool = False
    batch_invariant: bool = False
    strided: bool = False
    device: Literal["cuda", "cpu"] | None = None
    come_from_options: bool = False
    """Of the program, rather than from keywords. Advice is spelt to match."""
    may_turn_out_tf32: bool = False

    def by_default(self, compute: str) -> "Claims":
        return self if self.compute else replace(self, compute=compute, may_turn_out_tf32=compute == "f32")


Hook = Callable[[_harness.Call], None]


@dataclass
class Kernel:
    invoke: Invoke
    framework: Framework
    slots: Sequence[Slot]
    claims: Claims
    expected: Expected
    parameters: Mapping[str, Array] = field(default_factory=dict)
    """Inputs that it holds itself."""
    overwritten: list[str] = field(default_factory=list)
    """The inputs that it may write into."""
    is_module: bool = False
    """Then its parameters would have a forward pass record a graph."""
    may_lack_backward: bool = False
    has_python_reference: bool = True
    reset_state: Callable[[], None] | None = None
    resets_while_timed: bool = True
    """False where all that it keeps is a cache, which a timed call should find filled."""
    first_call: Produced | None = None
    """One that came before its case."""
    unchecked: Mapping[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.has_backward = self.framework.name == "torch" and any(slot.has_gradient for slot in self.slots)
        self._fingerprint: int | None = None
        self._views: dict[str, Array] = {}
        self._leaves: dict[str, Array] = {}
        self._produced: Produced | None = None
        self._gradients: dict[str, Array] = {}

    @property
    def reset(self) -> Hook | None:
        return self._reset if self.reset_state and self.resets_while_timed else None

    @property
    def recall_first_call(self) -> Hook | None:
        return self._recall_first_call if self.first_call else None

    @property
    def inapplicable(self) -> dict[str, str]:
        reasons = {**self.framework.inapplicable, **self.unchecked}
        if _harness.gpu_in_use() is None or self.claims.device == "cpu":
            reasons["stream"] = "the CPU has no streams"
        if not self.claims.deterministic:
            reasons["determinism"] = "the kernel doesn't claim it; say deterministic=True"
        if self.has_backward and self.has_python_reference:
            reasons["finite_difference"] = "the reference's gradient comes from autograd"
        return reasons

    def forward(self, call: _harness.Call) -> None:
        if call.is_checked and self.reset_state and not self.reset:
            self._reset(call)
        self.call_function(call, call.is_train)

    def call_function(
        self, call: _harness.Call, with_gradients: bool, see_state: Callable[[Leaves], None] | None = None
    ) -> Produced:
        """`see_state` is shown the leaves of its arguments and modules before the call."""
        self._produced, self._gradients = None, {}  # As in a loop, their memory is free for this call's
        with self._running(call, with_gradients or not self.is_module):
            arguments = {**self._bind(call, with_gradients), **call.configuration}
            if self._may_use_tf32(call) and self.framework.would_use_tf32(lambda: self.invoke(arguments).run()):
                call.note_tf32()
            invocation = self.invoke(arguments)
            if see_state:
                see_state(invocation.state())
            start = time.perf_counter_ns()
            try:
                result = invocation.run()
            except RuntimeError as error:
                self._explain(error)
                raise
            call.add_host_time(time.perf_counter_ns() - start)
            values, texts = returned_in(result)
            values = {path: as_real_array(each) for path, each in values.items()}
            self.framework.wait_for(list(values.values()))
        passed = {name: arguments[name] for name in self.expected.passed}
        values = {path: each for path, each in values.items() if not self._is_among(each, passed)}
        self._produced = Produced(passed, values, texts, invocation.state)
        return self._produced

    def backward(self, call: _harness.Call) -> None:
        from assay._torch_private import lacks_backward, refuses_to_retain

        try:
            self._differentiate(call, retain_graph=call.backward_may_repeat)
        except RuntimeError as error:
            if self.may_lack_backward and lacks_backward(error):
                raise Unsupported("the variant has no backward pass") from None
            if not call.backward_may_repeat or not refuses_to_retain(error):
                raise
            self._differentiate(call, retain_graph=False)

    def collect(self, call: _harness.Call) -> None:
        outputs = {name: each for name, each in self._outputs(call).items() if name not in self.expected.passed}
        self._store(call, {**outputs, **self._gradients})

    def _recall_first_call(self, call: _harness.Call) -> None:
        assert self.first_call is not None
        self._store(call, self.expected.checked_in(self.first_call, self.slots, self.framework, call.gpu))

    def _reset(self, call: _harness.Call) -> None:
        assert self.reset_state is not None
        with self.framework.running(call, False):
            self.reset_state()

    def _store(self, call: _harness.Call, outputs: Mapping[str, Array]) -> None:
        for name, array in outputs.items():
            if is_number(array):
                import numpy

                call.store(name, numpy.array(array, TYPES[call.type(name)].python_name))
                continue
            framework = framework_of(array) or self.framework
            if framework.type_of(array) != call.type(name):
                like = self._view(call, name)
                with framework.running(call, False):
                    array = framework.convert(array, like)
            call.store(name, framework.export(array))
            if not framework.keeps_views:
                call.synchronise()

    def _explain(self, error: RuntimeError) -> None:
        if self.framework.name == "torch":
            from assay._torch_private import is_leaf_written

            if is_leaf_written(error):
                error.add_note("If the kernel is meant to overwrite that input, mark it with assay.scratch.")

    def _view(self, call: _harness.Call, name: str) -> Array:
        """The same object in every call, so that a result which is cached by identity shows."""
        if name not in self._views:
            self._views[name] = self.framework.wrap(call.view(name, self.framework.takes_bits), call.type(name))
        return self._views[name]

    def _bind(self, call: _harness.Call, with_gradients: bool) -> dict[str, Array]:
        if call.is_checked and not self.framework.keeps_views:
            call.synchronise()
            self._fingerprint = None
        if self._fingerprint != call.fingerprint:
            self._fingerprint, self._views = call.fingerprint, {}
        arguments, self._leaves = {}, dict(self.parameters)
        for slot in self.slots:
            if slot.name in self.parameters or not (slot.is_read or slot.name in self.expected.passed):
                continue
            view, is_written = self._view(call, slot.name), slot.is_written or slot.name in self.overwritten
            if self.framework.name == "torch" and is_written:
                view = view.detach()  # Writing to it would add to its history in every call
            if slot.is_trained or (with_gradients and slot.has_gradient and not slot.is_written):
                self._leaves[slot.name] = view.requires_grad_()
                view.grad = None
                if not slot.is_leaf and (is_written or call.is_checked):
                    from assay.frameworks.pytorch import Derived

                    view = Derived.apply(view)
            arguments[slot.name] = view
        return arguments

    @contextmanager
    def _running(self, call: _harness.Call, with_gradients: bool) -> Iterator[None]:
        with (
            may_compile() if call.is_checked else nullcontext(),
            self.framework.running(call, with_gradients, self._may_use_tf32(call)),
        ):
            yield

    def _may_use_tf32(self, call: _harness.Call) -> bool:
        return self.claims.may_turn_out_tf32 and call.guards and call.gpu is not None

    def _is_among(self, returned: object, passed: Mapping[str, Array]) -> bool:
        if not passed or framework_of(returned) is not self.framework:
            return False

        def extent(array: Array) -> tuple[int, int]:
            return self.framework.address_of(array), math.prod(array.shape)

        return extent(returned) in map(extent, passed.values())

    def _outputs(self, call: _harness.Call) -> dict[str, Array]:
        assert self._produced is not None
        if call.is_checked:
            return self.expected.checked_in(self._produced, self.slots, self.framework, call.gpu)
        return self.expected.found_in(self._produced)

    def _differentiate(self, call: _harness.Call, retain_graph: bool) -> None:
        import torch

        with torch.enable_grad():
            outputs = self._outputs(call)
        roots = [slot for slot in self.slots if slot.is_written and slot.has_gradient]
        detached = [slot.name for slot in roots if not getattr(outputs[slot.name], "requires_grad", False)]
        if len(detached) == len(roots) and self.may_lack_backward:
            raise Unsupported("the variant has no backward pass")
        if detached:
            lack = "the kernel has no backward pass: " if len(detached) == len(roots) else ""
            raise WrongOutputs(
                f"{lack}{detached[0]} has no gradient function. Wrap the kernel in a torch.autograd.Function, "
                "or give it arguments that require no gradient"
            )
        sources = [slot for slot in self.slots if slot.role == "input" and slot.has_gradient]
        leaves = [self._leaves[slot.name] for slot in sources]
        upstream = [self._view(call, slot.gradient) for slot in roots]
        self._gradients = {}
        # Autocast is for the forward pass alone.
        with self._running(call, True), torch.autocast(upstream[0].device.type, enabled=False):
            start = time.perf_counter_ns()
            with users_code("the kernel's backward pass"):
                gradients = torch.autograd.grad(
                    [outputs[slot.name] for slot in roots], leaves, upstream, retain_graph, materialize_grads=True
                )
            call.add_host_time(time.perf_counter_ns() - start)
            dense = [
                each if each.layout == torch.strided or not call.is_checked else each.to_dense() for each in gradients
            ]
            self._gradients = {slot.gradient: as_real_array(each) for slot, each in zip(sources, dense, strict=True)}
