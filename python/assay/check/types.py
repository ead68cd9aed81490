"""The arithmetic that a call is judged by, and the types of its outputs, where its user names neither."""

import sys
from collections.abc import Sequence

from assay import _harness
from assay._slots import Slot
from assay._types import FLOAT_BITS, default_arithmetic
from assay.check.arguments import Arguments
from assay.check.state import State
from assay.reference import Reference
from assay.reference.base import Output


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


def arithmetic_of_call(state: State, outputs: Sequence[Slot], reference: Reference | None) -> str:
    """A model that takes token ids computes in the type of its weights."""
    slots = list(state.arguments.slots)
    if not any(slot.is_float and slot.is_read for slot in slots):
        types = (_harness.type_name(str(each.dtype)) for each in state.of_kernel.tensors.values() if each.dim() > 1)
        slots += [Slot("", "input", each, (2,)) for each in types if each]
    return arithmetic_for([*slots, *outputs], reference, state.arguments.gpu)


def output_type(
    arguments: Arguments, reference: Reference, compute: str, position: int, wanted: Output, got: Output | None
) -> str:
    """The kernel's if it is a natural one. A narrower one would loosen the very bound that it is held to."""
    if wanted.type != "f64":
        lacks_64_bits = arguments.framework.name == "jax" and wanted.type == "i64"
        return "i32" if lacks_64_bits and got and got.type == "i32" else wanted.type
    inputs = [slot.type for slot in arguments.slots if slot.is_read and FLOAT_BITS.get(slot.type, 0) >= 16]
    if wanted.is_on_host and got and got.is_on_host and not got.shape:
        return got.type if got.type != "f64" or "f64" in inputs else "f32"
    natural = {*inputs, compute}
    if "f64" not in inputs:
        natural.add("f32")
    if not inputs or any(FLOAT_BITS.get(slot.type, 16) < 16 or slot.type == "i8" for slot in arguments.slots):
        natural |= {"bf16", "f16"}  # Quantised operands don't show the model's own type
    if got and got.type in natural:
        return got.type
    native = reference.native_types()[position : position + 1]
    is_an_inputs = got and any(slot.type == got.type for slot in arguments.slots)
    if got and ([got.type] == native or (is_an_inputs and reference.only_moves())):
        return got.type
    return native[0] if native and native[0] in natural else default_arithmetic(inputs)
