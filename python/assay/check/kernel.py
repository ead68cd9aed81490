"""A user's function as a variant of the engine."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Literal

from assay import _harness
from assay._compiling import may_compile
from assay._errors import Unsupported, WrongOutputs
from assay._slots import Array, Invoke, Slot, count_text, leaves_of
from assay.frameworks import Framework, framework_of


@dataclass(frozen=True)
class Claims:
    """What a user says of a kernel."""

    compute: str | None = None
    accumulate: str | None = None
    deterministic: bool = False
    consumes_saved: bool = False
    strided: bool = False
    device: Literal["cuda", "cpu"] | None = None
    come_from_options: bool = False
    """Of the program, rather than from keywords. Advice is spelt to match."""
    may_turn_out_tf32: bool = False

    def by_default(self, compute: str) -> "Claims":
        return self if self.compute else replace(self, compute=compute, may_turn_out_tf32=compute == "f32")


@dataclass
class Kernel:
    invoke: Invoke
    framework: Framework
    slots: Sequence[Slot]
    claims: Claims
    passed: Sequence[str] = ()
    """The written tensors that it gets as arguments. It returns the others."""
    parameters: Mapping[str, Array] = field(default_factory=dict)
    """Inputs that a module holds itself."""
    is_module: bool = False
    """Then its parameters would have a forward pass record a graph."""
    may_lack_backward: bool = False
    has_python_reference: bool = True
    may_convert: Callable[[Slot, str], bool] = lambda slot, type_: False
    """Whether an output may come in that type, and be rounded to its own."""

    def __post_init__(self) -> None:
        self.has_backward = self.framework.name == "torch" and any(slot.has_gradient for slot in self.slots)
        self._fingerprint: int | None = None
        self._graph_is_spent = False
        self._views: dict[str, Array] = {}
        self._arguments: dict[str, Array] = {}
        self._returned: list[Array] = []
        self._gradients: dict[str, Array] = {}

    @property
    def inapplicable(self) -> dict[str, str]:
        reasons = dict(self.framework.inapplicable)
        if _harness.gpu_in_use() is None or self.claims.device == "cpu":
            reasons["stream"] = "the CPU has no streams"
        if not self.claims.deterministic:
            reasons["determinism"] = "the kernel doesn't claim it; say deterministic=True"
        if self.has_backward and self.has_python_reference:
            reasons["finite_difference"] = "the reference's gradient comes from autograd"
        return reasons

    def forward(self, call: _harness.Call) -> None:
        self.call_function(call, call.is_train)

    def call_function(self, call: _harness.Call, with_gradients: bool) -> list[Array]:
        """Returns the arrays that it returned, other than those passed to it."""
        self._returned, self._gradients = [], {}  # As in a loop, their memory is free for this call's
        self._bind(call, with_gradients)
        arguments = {**self._arguments, **call.configuration}
        if self._may_use_tf32(call) and self.framework.would_use_tf32(self.invoke, arguments):
            call.note_tf32()
        with self._running(call, with_gradients or not self.is_module):
            start = time.perf_counter_ns()
            result = self.invoke(arguments)
            call.add_host_time(time.perf_counter_ns() - start)
            returned = list(leaves_of(result))
            self.framework.wait_for(returned)
        self._returned = [each for each in returned if not self._is_passed(each)] if self.passed else returned
        return self._returned

    def backward(self, call: _harness.Call) -> None:
        if self._graph_is_spent:
            self.forward(call)
        try:
            self._differentiate(call, retain_graph=call.backward_may_repeat)
        except RuntimeError as error:
            if not call.backward_may_repeat or "donated buffers" not in str(error):
                raise
            # torch.compile refuses to keep its graph, so each backward call gets a forward call of its own.
            self.forward(call)
            self._differentiate(call, retain_graph=False)
            self._graph_is_spent = True

    def collect(self, call: _harness.Call) -> None:
        results = {name: array for name, array in self._outputs(call).items() if name not in self.passed}
        for name, array in {**results, **self._gradients}.items():
            if self.framework.type_of(array) != call.type(name):
                like = self._view(call, name)
                with self.framework.running(call, False):
                    array = self.framework.convert(array, like)
            call.store(name, self.framework.export(array))
            if not self.framework.keeps_views:
                call.synchronise()

    def _view(self, call: _harness.Call, name: str) -> Array:
        """The same object in every call, so that a result which is cached by identity shows."""
        if name not in self._views:
            self._views[name] = self.framework.wrap(call.view(name, self.framework.takes_bits), call.type(name))
        return self._views[name]

    def _bind(self, call: _harness.Call, with_gradients: bool) -> None:
        if call.is_checked and not self.framework.keeps_views:
            call.synchronise()
            self._fingerprint = None
        if self._fingerprint != call.fingerprint:
            self._fingerprint, self._views = call.fingerprint, {}
        self._graph_is_spent = False
        self._arguments = {}
        for slot in self.slots:
            if slot.name in self.parameters or not (slot.is_read or slot.name in self.passed):
                continue
            view = self._view(call, slot.name)
            if with_gradients and slot.is_written:
                view = view.detach()  # Writing to it would add to its history in every call
            elif with_gradients and slot.has_gradient:
                view.requires_grad_()
            self._arguments[slot.name] = view

    @contextmanager
    def _running(self, call: _harness.Call, with_gradients: bool) -> Iterator[None]:
        with (
            may_compile() if call.is_checked else nullcontext(),
            self.framework.running(call, with_gradients, self._may_use_tf32(call)),
        ):
            yield

    def _may_use_tf32(self, call: _harness.Call) -> bool:
        return self.claims.may_turn_out_tf32 and call.guards and call.gpu is not None

    def _is_passed(self, returned: object) -> bool:
        if framework_of(returned) is not self.framework:
            return False
        address = self.framework.address_of
        return any(address(returned) == address(self._arguments[name]) for name in self.passed)

    def _outputs(self, call: _harness.Call) -> dict[str, Array]:
        expected = [slot for slot in self.slots if slot.is_written and slot.name not in self.passed]
        if len(self._returned) != len(expected):
            names = f" ({', '.join(slot.name for slot in expected)})" if expected else ""
            besides = " besides those that it is given" if self.passed else ""
            raise WrongOutputs(
                f"the kernel returns {count_text(len(self._returned), 'output')}{besides}, "
                f"but should return {len(expected)}{names}"
            )
        outputs = {name: self._arguments[name] for name in self.passed}
        for slot, array in zip(expected, self._returned, strict=True):
            outputs[slot.name] = self._checked(call, slot, array) if call.is_checked else array
        return outputs

    def _checked(self, call: _harness.Call, slot: Slot, returned: object) -> Array:
        array, framework = as_array(returned), self.framework
        if framework_of(array) is not framework:
            raise WrongOutputs(
                f"the kernel returns a {type(array).__name__} as {slot.name}, not a {framework.name} array"
            )
        if framework.may_be_lazy(array):
            raise WrongOutputs(
                f"{slot.name} is a {type(array).__name__}, which could put off its work until it is read"
            )
        if (shape := framework.shape_of(array)) != slot.shape:
            raise WrongOutputs(f"{slot.name} has the shape {list(shape)}, but should have {list(slot.shape)}")
        try:
            type_ = framework.type_of(array)
        except TypeError:
            type_ = str(array.dtype)
        if type_ != slot.type and not self.may_convert(slot, type_):
            raise WrongOutputs(f"{slot.name} has the type {type_}, but should have {slot.type}")
        if (gpu := framework.gpu_of(array)) != call.gpu:
            raise WrongOutputs(f"{slot.name} is on {device_name(gpu)}, but should be on {device_name(call.gpu)}")
        return array

    def _differentiate(self, call: _harness.Call, retain_graph: bool) -> None:
        import torch

        outputs = self._outputs(call)
        roots = [slot for slot in self.slots if slot.is_written and slot.has_gradient]
        detached = [slot.name for slot in roots if not outputs[slot.name].requires_grad]
        if len(detached) == len(roots) and self.may_lack_backward:
            raise Unsupported("the variant has no backward pass")
        if detached:
            raise WrongOutputs(f"{detached[0]} has no gradient function; wrap the kernel in a torch.autograd.Function")
        sources = [slot for slot in self.slots if slot.role == "input" and slot.has_gradient]
        leaves = [{**self._arguments, **self.parameters}[slot.name] for slot in sources]
        upstream = [self._view(call, slot.gradient) for slot in roots]
        self._gradients = {}
        with self._running(call, True):
            start = time.perf_counter_ns()
            gradients = torch.autograd.grad(
                [outputs[slot.name] for slot in roots], leaves, upstream, retain_graph, materialize_grads=True
            )
            call.add_host_time(time.perf_counter_ns() - start)
            dense = [
                each if each.layout == torch.strided or not call.is_checked else each.to_dense() for each in gradients
            ]
        self._gradients = {slot.gradient: each for slot, each in zip(sources, dense, strict=True)}


def as_array(value: object) -> Array:
    """NumPy gives a scalar where the other frameworks give an array without axes."""
    numpy = sys.modules.get("numpy")
    return numpy.asarray(value) if numpy and isinstance(value, numpy.generic) else value


def device_name(gpu: int | None) -> str:
    return "the CPU" if gpu is None else f"cuda:{gpu}"
