"""One call's kernel, reference and arguments, declared as an op."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from assay import _harness
from assay._harness import CaseRecord, Task
from assay._slots import Slot, count_text
from assay._types import FLOAT_BITS, default_arithmetic
from assay.check.arguments import Arguments, is_module, plain_name
from assay.check.engine import run_cases
from assay.check.kernel import Claims, Kernel, as_array
from assay.frameworks import framework_of
from assay.reference import Formula, Reference, declare_reference, reference_for
from assay.reference.base import Output

VARIANT = "kernel"
_ALIGNMENT_BYTES = 256


def arithmetic_for(slots: Sequence[Slot], reference: Reference | None, gpu: int | None) -> str:
    """What eager PyTorch would use here, short of the TF32 that shows only when the kernel runs."""
    floats = [slot for slot in slots if slot.role != "absent" and FLOAT_BITS.get(slot.type, 0) >= 16]
    # A scalar doesn't decide the type of a tensor's arithmetic.
    tensors = [slot for slot in floats if slot.size != 1]
    arithmetic = default_arithmetic(
        [slot.type for slot in (tensors if any(slot.is_read for slot in tensors) else floats)]
    )
    torch = sys.modules.get("torch")
    if arithmetic != "f32" or torch is None:
        return arithmetic
    from assay.frameworks.pytorch import uses_tf32

    device = "cpu" if gpu is None else "cuda"
    if torch.is_autocast_enabled(device):
        return "bf16" if torch.get_autocast_dtype(device) == torch.bfloat16 else "f16"
    # This switch is off unless the user has asked for TF32, and kernels that Assay can't see into obey it too.
    trace = reference.outline.trace if reference else None
    return "tf32" if device == "cuda" and uses_tf32("matmul") and (trace is None or trace.products) else arithmetic


def _no_reference(call: _harness.Call) -> None:
    raise AssertionError("only a check runs the reference")


class DeclaredCall:
    def __init__(self, arguments: Arguments, claims: Claims) -> None:
        self.arguments = arguments
        self.claims = claims
        function: Any = arguments.kernel if arguments.reference is None else arguments.reference
        self.op = plain_name(getattr(function, "__name__", type(function).__name__)) or "op"
        self.dtype = next((slot.type for slot in arguments.slots if slot.is_float), arguments.slots[0].type)
        self.passed = [slot.name for slot in arguments.slots if slot.is_written]
        self.returned: list[Output | None] = []
        """What the kernel's first call returned. None stands for something that is no tensor of Assay's."""
        self.slots = list(arguments.slots)
        self.reference: Reference | None = None
        self.independent_rows: list[str] = []
        """The tensors whose first axis has entries that don't affect each other."""

    def experiment(self, **settings: Any) -> dict[str, Any]:
        return {"op": self.op, "dtype": self.dtype, "variants": [VARIANT], "timing": {"enabled": False}, **settings}

    def exported(self) -> dict[str, Any]:
        arguments = self.arguments
        return {
            slot.name: arguments.framework.export(arguments.arrays[slot.name])
            for slot in arguments.slots
            if slot.is_read
        }

    def kernel(self, slots: Sequence[Slot], invoke: Any = None) -> Kernel:
        arguments = self.arguments
        # An edge case keeps the call's arithmetic, also where it makes a scalar of a tensor.
        claims = self.claims.by_default(arithmetic_for(self.slots, self.reference, arguments.gpu))
        return Kernel(
            invoke or arguments.invoke_kernel,
            arguments.framework,
            slots,
            claims,
            self.passed,
            arguments.parameters,
            is_module(arguments.kernel),
        )

    def declare_tensors(self, builder: _harness.Builder, slots: Sequence[Slot]) -> None:
        arguments, framework = self.arguments, self.arguments.framework
        builder.dtypes([self.dtype])
        for slot in slots:
            builder.add_tensor(slot.name, slot.role, list(slot.shape), slot.type, slot.has_gradient)
            if (array := arguments.arrays.get(slot.name)) is None:
                continue
            builder.shape(slot.name, list(slot.shape))
            if slot.type != "e2m1":
                misalignment = framework.address_of(array) % _ALIGNMENT_BYTES // array.dtype.itemsize
                builder.place(slot.name, list(framework.strides_of(array)), misalignment)
            if slot.name in arguments.fixed:
                builder.fix(slot.name)

    def discover(self, name: str = "") -> CaseRecord:
        """Calls the kernel once, within guard zones, to see what it returns."""
        arguments = self.arguments
        kernel = self.kernel(arguments.slots)

        def call_once(call: _harness.Call) -> None:
            self.returned = [self._outline(each) for each in kernel.call_function(call, arguments.wants_gradients)]

        def declare(builder: _harness.Builder) -> None:
            self.declare_tensors(builder, [*arguments.slots, Slot(arguments.new_name("nothing"), "output", "i8", (0,))])
            builder.set_reference(_no_reference, False)
            builder.add_variant(VARIANT, _Discoverer(kernel, call_once))

        (record,) = run_cases(arguments.gpu, declare, self.experiment(name=name), self.exported(), Task.CALL)
        return record

    def _outline(self, returned: object) -> Output | None:
        array, framework = as_array(returned), self.arguments.framework
        if framework_of(array) is not framework:
            return None
        try:
            is_differentiable = self.arguments.wants_gradients and framework.requires_gradient(array)
            return Output(framework.shape_of(array), framework.type_of(array), is_differentiable)
        except TypeError:
            return None

    def _output_names(self, count: int) -> list[str]:
        return [self.arguments.new_name("out" if count == 1 else f"out{i}") for i in range(count)]

    def take_outputs_from_kernel(self) -> None:
        outputs = [each for each in self.returned if each]
        if len(outputs) < len(self.returned) or not (outputs or self.passed):
            raise TypeError("the kernel must return arrays, or write into arguments that are marked with assay.out")
        names = self._output_names(len(outputs))
        self.slots += [
            Slot(name, "output", each.type, each.shape, each.is_differentiable)
            for name, each in zip(names, outputs, strict=True)
        ]

    def formula(self, slots: Sequence[Slot]) -> Formula:
        takes_outputs = self.arguments.reference_takes_outputs
        return Formula(self.arguments.reference_invoker(), [slot for slot in slots if slot.is_read or takes_outputs])

    def take_outputs_from_reference(self) -> None:
        arguments = self.arguments
        self.reference = reference_for(self.formula(arguments.slots), arguments.framework, arguments.arrays)
        outputs = self.reference.outline.outputs
        if len(outputs) < max(len(self.passed), 1):
            count = len(self.passed) + len(self.returned)
            raise ValueError(f"it gives {count_text(len(outputs), 'output')}, but the kernel has {count}")
        by_name = dict(zip(self.passed, outputs, strict=False))
        for i, slot in enumerate(self.slots):
            if (output := by_name.get(slot.name)) and output.shape != slot.shape:
                raise ValueError(
                    f"{slot.name} has the shape {list(slot.shape)}, but the reference gives {list(output.shape)}"
                )
            if output and slot.role == "output":
                self.slots[i] = dataclasses.replace(slot, has_gradient=output.is_differentiable)

        wanted = outputs[len(self.passed) :]
        returned = self.returned if len(self.returned) == len(wanted) else [None] * len(wanted)
        # A kernel may leave a by-product such as a logarithm without a gradient, but not all of its outputs.
        some_have_gradients = any(each and each.is_differentiable for each in returned)
        for i, (name, output, got) in enumerate(zip(self._output_names(len(wanted)), wanted, returned, strict=True)):
            has_gradient = output.is_differentiable and (not some_have_gradients or bool(got and got.is_differentiable))
            type_ = self._output_type(len(self.passed) + i, output, got)
            self.slots.append(Slot(name, "output", type_, output.shape, has_gradient))
        if arguments.wants_gradients and not any(slot.is_written and slot.has_gradient for slot in self.slots):
            raise ValueError("an argument requires a gradient, but none of the reference's outputs has one")

    def _output_type(self, position: int, wanted: Output, got: Output | None) -> str:
        """The kernel's if it is a natural one. A narrower one would loosen the very bound that it is held to."""
        assert self.reference is not None
        if wanted.type != "f64":
            lacks_64_bits = self.arguments.framework.name == "jax" and wanted.type == "i64"
            return "i32" if lacks_64_bits and got and got.type == "i32" else wanted.type
        inputs = [slot.type for slot in self.arguments.slots if slot.is_read and FLOAT_BITS.get(slot.type, 0) >= 16]
        natural = {*inputs, self.claims.compute or arithmetic_for(self.arguments.slots, None, self.arguments.gpu)}
        if "f64" not in inputs:
            natural.add("f32")
        if not inputs or any(FLOAT_BITS.get(slot.type, 16) < 16 or slot.type == "i8" for slot in self.arguments.slots):
            natural |= {"bf16", "f16"}  # Quantised operands don't show the model's own type
        if got and got.type in natural:
            return got.type
        native = self.reference.native_types()[position : position + 1]
        is_an_inputs = got and any(slot.type == got.type for slot in self.arguments.slots)
        if got and ([got.type] == native or (is_an_inputs and self.reference.only_moves())):
            return got.type
        return native[0] if native and native[0] in natural else default_arithmetic(inputs)

    def declare(self, builder: _harness.Builder, flops: float | None = None, kernel: Kernel | None = None) -> None:
        self.declare_tensors(builder, self.slots)
        builder.independent_rows(self.independent_rows)
        if self.reference:
            declare_reference(builder, self.reference, self.slots)
        else:
            builder.set_reference(_no_reference, any(slot.is_written and slot.has_gradient for slot in self.slots))
        if flops is not None:
            builder.set_operations(flops)
        builder.add_variant(VARIANT, kernel or self.kernel(self.slots))

    def reference_as_kernel(self) -> Kernel:
        """In the arguments' own types."""
        return dataclasses.replace(
            self.kernel(self.slots, self.formula(self.arguments.slots).results),
            passed=self.passed if self.arguments.reference_takes_outputs else (),
            parameters={},
            may_convert=lambda slot, type_: True,
        )


class _Discoverer:
    """A kernel whose outputs aren't known yet."""

    has_backward = False

    def __init__(self, kernel: Kernel, forward: Any) -> None:
        self.forward, self.claims = forward, kernel.claims
        self.inapplicable: dict[str, str] = {}

    def collect(self, call: _harness.Call) -> None:
        pass
