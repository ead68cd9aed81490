"""A PyTorch reference on one set of values: its truth, or a run with rounding."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from assay import _harness
from assay._errors import users_code
from assay._slots import Slot
from assay._trees import Path
from assay._types import FLOAT_BITS
from assay.reference.base import require_as_declared
from assay.reference.float64 import Float64
from assay.reference.formula import Formula
from assay.reference.own_types import OwnTypes
from assay.reference.rounding import Rounding
from assay.reference.survey import Survey
from assay.reference.tape import Tape, Tensors, without_garbage_collection


def as_tensor(result: object) -> torch.Tensor:
    if isinstance(result, torch.Tensor):
        return result
    return torch.as_tensor(result, dtype=torch.float64 if type(result) is float else None)


def leaves_and_arguments(
    inputs: Sequence[Slot], values: Tensors, with_gradients: bool, widens: bool = True
) -> tuple[Tensors, Tensors]:
    """Copies of the values. An argument is its leaf, unless it may be changed in place."""
    leaves, arguments = {}, {}
    for slot in inputs:
        given = values[slot.name]
        leaf = leaves[slot.name] = given.to(torch.float64 if slot.is_float and widens else given.dtype, copy=True)
        leaf.requires_grad_(slot.is_trained or (with_gradients and slot.role == "input" and slot.has_gradient))
        arguments[slot.name] = leaf if slot.is_leaf or not leaf.requires_grad else leaf.clone()
    return leaves, arguments


def are_alike(results: Tensors, others: Tensors) -> bool:
    """But for the order of float64's own sums."""

    def is_close(one: torch.Tensor, other: torch.Tensor) -> bool:
        size = float(one.nan_to_num(0, 0, 0).abs().max()) if one.numel() else 0
        return one.shape == other.shape and bool(torch.allclose(one, other, 1e-9, 1e-12 * size, True))

    return all(is_close(each.double(), others[name].double()) for name, each in results.items())


@dataclass
class Recording:
    """A tape, and the integers for which it holds."""

    tape: Tape = field(default_factory=Tape)
    integers: Tensors = field(default_factory=dict)

    def holds_for(self, values: Tensors) -> bool:
        return all(torch.equal(each, values[name]) for name, each in self.integers.items())


@dataclass
class Evaluation:
    formula: Formula
    sources: Sequence[Path]
    own_types: OwnTypes
    slots: Sequence[Slot]
    """The written ones have the shapes that these values give."""
    values: Tensors
    with_gradients: bool
    device: torch.device

    def __post_init__(self) -> None:
        self.written = [slot for slot in self.slots if slot.is_written]
        self.roots = [slot for slot in self.written if slot.has_gradient and self.with_gradients]

    def _upstream(self) -> Tensors:
        return {slot.gradient: self.values[slot.gradient].to(torch.float64, copy=True) for slot in self.roots}

    def run(self, mode: Float64, tape: Tape | None = None) -> Tensors:
        leaves, arguments = leaves_and_arguments(self.formula.inputs, self.values, self.with_gradients)
        upstream = self._upstream()
        self._prepare(mode, {**arguments, **upstream})
        if tape:
            tape.start({**arguments, **upstream})
        with mode.running(), self.formula.differentiable_results(arguments, self.sources) as returned:
            results = list(map(as_tensor, returned))
            require_as_declared([tuple(each.shape) for each in results], self.written)
            found = {slot.name: each for slot, each in zip(self.written, results, strict=True)}
            if self.roots:
                mode.is_differentiating = True
                sources = [slot for slot in self.slots if slot.role == "input" and slot.has_gradient]
                with users_code("the reference's backward pass"), torch.autograd.set_multithreading_enabled(False):
                    gradients = torch.autograd.grad(
                        [found[slot.name] for slot in self.roots],
                        [leaves[slot.name] for slot in sources],
                        list(upstream.values()),
                        materialize_grads=True,
                    )
                found |= {slot.gradient: each for slot, each in zip(sources, gradients, strict=True)}
        if tape:
            tape.finish(found)
        return {name: each.detach().to_dense() for name, each in found.items()}

    def survey(self, may_record: bool, has_escapes: bool) -> tuple[Tensors, Survey, Recording | None]:
        tape = Tape() if may_record else None
        survey = Survey(self.own_types, tape)
        with without_garbage_collection():  # It would go over the growing tape again and again
            truth = self.run(survey, tape)
        if tape is None or not tape.is_valid or survey.is_seeded:
            return truth, survey, None
        recording = Recording(tape)
        if tape.reads_values or has_escapes:
            if survey.has_choices:  # The integers that it reads may follow from floats
                return truth, survey, None
            recording.integers = {
                name: each.clone() for name, each in self.values.items() if not each.is_floating_point()
            }
        # A step that no mode sees, such as a Triton kernel, is missing from the tape.
        return truth, survey, recording if are_alike(truth, self.answer(None, 0, recording)) else None

    def answer(self, request: _harness.StepRun | None, seed: int, recording: Recording | None) -> Tensors:
        def new_mode() -> Float64:
            return Rounding(self.own_types, request, seed, self.device) if request else Float64(self.own_types)

        if recording is None or not recording.holds_for(self.values):
            return self.run(new_mode())
        inputs = {**leaves_and_arguments(self.formula.inputs, self.values, False)[1], **self._upstream()}
        kind = request and (request.really_rounds, request.compute, request.strength, request.sum_roundoff)
        results = recording.tape.replay(inputs, kind, lambda given: self._prepare(new_mode(), given), seed)
        return {name: each.to_dense() for name, each in results.items()}

    def _prepare(self, mode: Float64, tensors: Tensors) -> Float64:
        """Marks the tensors of the arithmetic's own type as narrow, or all of them if it is narrower than any."""
        if not isinstance(mode, Rounding):
            return mode
        bits = {
            name: 8 * self.values[name].element_size() for name, each in tensors.items() if each.is_floating_point()
        }
        bits |= {slot.name: FLOAT_BITS[slot.type] for slot in self.slots if slot.name in bits and slot.role == "input"}
        least = min((bits[slot.name] for slot in self.slots if slot.is_read and slot.name in bits), default=0)
        most = max(FLOAT_BITS[mode.between_steps], least)
        gradients = {slot.gradient for slot in self.slots}
        mode.narrow.add(tensors[name] for name in bits if bits[name] <= most or name in gradients)
        mode.quantised.add(tensors[name] for name in bits if bits[name] <= 8)
        return mode
