"""A reference in PyTorch. It runs on the GPU if there is one, and autograd gives its gradients."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import torch

from assay import _harness
from assay._errors import RandomTruth
from assay._slots import Slot
from assay._types import FLOAT_BITS, default_arithmetic, type_named
from assay.frameworks import framework_named, framework_of
from assay.frameworks.pytorch import ORDINARY_DTYPES, torch_type
from assay.reference.base import (
    Formula,
    Outline,
    Output,
    Reference,
    Samples,
    require_affordable_trial,
    require_as_declared,
)
from assay.reference.float64 import Escapes, Float64
from assay.reference.rounding import Rounding

Tensors = dict[str, torch.Tensor]

_FLIPPING_STRENGTH = 4  # Roundings
_FLIP_SHARE = 1 / 7  # The bound is eight deviations, which then covers the whole jump
_LARGE_ELEMENTS = 1 << 26


def _storage_type(slot: Slot) -> torch.dtype:
    return torch.float64 if slot.type == "e2m1" else torch_type(slot.type)


def _finite(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.nan_to_num_(0, 0, 0)


class TorchReference(Reference):
    widens_inputs = True

    def __init__(self, formula: Formula, samples: Samples) -> None:
        super().__init__(formula)
        self.samples = samples
        self.random_type = torch_type(default_arithmetic([slot.type for slot in formula.inputs]))
        try:
            self.outline = self.trace(self.placeholders(), only_shapes=True)
        except Exception:
            self.outline = self.trace(self.trial_values(), only_shapes=False)
        self.may_be_random = self.outline.steps is None or self.outline.steps.is_seeded

    def placeholders(self) -> Tensors:
        return {
            slot.name: torch.empty(slot.shape, dtype=_storage_type(slot), device="meta") for slot in self.formula.inputs
        }

    def trial_values(self) -> Tensors:
        """For a formula that looks at its values."""
        if not self.samples:
            require_affordable_trial(self.formula.inputs)
        gpu = _harness.gpu_in_use()
        device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        values = {}
        for slot in self.formula.inputs:
            sample = self.samples[slot.name] if self.samples and slot.type != "e2m1" else None
            if (framework := framework_of(sample)) and framework.name != "torch":
                host = framework.to_numpy(sample)
                sample = torch.tensor(host.astype("float64") if slot.is_float else host.copy())
            if sample is None:
                draws = torch.rand(slot.shape, generator=torch.Generator().manual_seed(0))
                sample = (draws / 2 + 0.5 if slot.is_float else draws * 0).to(device, _storage_type(slot))
            values[slot.name] = sample.detach()
        return values

    def arguments_from(self, values: Mapping[str, torch.Tensor], with_gradients: bool) -> Tensors:
        arguments = {}
        for slot in self.formula.inputs:
            copy = values[slot.name].to(torch.float64 if slot.is_float else values[slot.name].dtype, copy=True)
            arguments[slot.name] = copy.requires_grad_(with_gradients and slot.role == "input" and slot.has_gradient)
        return arguments

    def results(self, arguments: Tensors) -> list[torch.Tensor]:
        return [
            each if isinstance(each, torch.Tensor) else torch.as_tensor(each)
            for each in self.formula.results(arguments)
        ]

    def trace(self, values: Tensors, only_shapes: bool) -> Outline:
        mode, escapes = Float64(self.random_type, only_shapes), Escapes()
        with torch.inference_mode(False), torch.enable_grad():
            arguments = self.arguments_from(values, True)
            with mode.running(), escapes:
                results = self.results(arguments)
        types = ["f64" if each.dtype in ORDINARY_DTYPES else type_named(each.dtype) for each in results]
        wanted = any(slot.has_gradient for slot in self.formula.inputs)
        outputs = [
            Output(tuple(each.shape), type_, wanted and each.requires_grad)
            for each, type_ in zip(results, types, strict=True)
        ]
        return Outline(outputs, None if escapes.seen else mode.steps)

    def in_float64(self, values: Tensors) -> list[torch.Tensor]:
        arguments = self.arguments_from(values, False)
        with Float64(self.random_type).running():
            return [each.detach() for each in self.results(arguments)]

    def native_types(self) -> list[str]:
        for values in (self.placeholders, self.trial_values):
            try:
                with torch.enable_grad():
                    arguments = {name: each.clone() for name, each in values().items()}
                    return [type_named(each.dtype) for each in self.results(arguments)]
            except Exception:
                continue
        return []

    def evaluate(self, call: _harness.Call, slots: Sequence[Slot]) -> None:
        device = torch.device("cpu" if call.gpu is None else f"cuda:{call.gpu}")
        pytorch = framework_named("torch")

        def view(name: str) -> torch.Tensor:
            tensor: torch.Tensor = pytorch.wrap(call.view(name, True), call.type(name))
            return tensor

        # They may hold only a sample of the rows.
        sampled = [replace(slot, shape=tuple(view(slot.name).shape)) if slot.is_written else slot for slot in slots]
        with (
            torch.inference_mode(False),
            torch.enable_grad(),  # The reference of a backward kernel may use autograd itself
            torch.cuda.device(device) if call.gpu is not None else nullcontext(),
        ):
            values = {slot.name: view(slot.name).to(device) for slot in self.formula.inputs}
            for slot in slots:
                if call.is_train and slot.is_written and slot.has_gradient:
                    values[slot.gradient] = view(slot.gradient).to(device)
            for name, result in (
                Evaluation(self, sampled, values, call.is_train, device).answer(call.step_rounding).items()
            ):
                view(name).copy_(result)
        if call.gpu is not None and sum(slot.size for slot in slots) > _LARGE_ELEMENTS:
            torch.cuda.empty_cache()  # The engine's buffers need the room


class Evaluation:
    """The reference on one set of values."""

    def __init__(
        self,
        reference: TorchReference,
        slots: Sequence[Slot],
        values: Tensors,
        with_gradients: bool,
        device: torch.device,
    ) -> None:
        self.reference, self.slots, self.values = reference, slots, values
        self.with_gradients, self.device = with_gradients, device

    def answer(self, rounding: _harness.StepRounding | None) -> Tensors:
        mode = Float64(self.reference.random_type)
        truth = self.run(mode)
        if self.reference.may_be_random:
            again = self.run(Float64(self.reference.random_type))
            if not all(torch.allclose(truth[name].double(), again[name].double(), 1e-9, 1e-12, True) for name in truth):
                raise RandomTruth
            self.reference.may_be_random = False
        if rounding is None:
            return truth
        floats = {name: each.double() for name, each in truth.items() if each.is_floating_point()}
        deviations = self.deviations(floats, rounding)
        if mode.steps.has_choices:
            self.add_flips(floats, rounding, deviations)
        return deviations

    def run(self, mode: Float64) -> Tensors:
        arguments = self.reference.arguments_from(self.values, self.with_gradients)
        written = [slot for slot in self.slots if slot.is_written]
        roots = [slot for slot in written if slot.has_gradient and self.with_gradients]
        upstream = {slot.gradient: self.values[slot.gradient].to(torch.float64, copy=True) for slot in roots}
        if isinstance(mode, Rounding):
            self.mark_narrow(mode, {**arguments, **upstream})
        with mode.running():
            results = self.reference.results(arguments)
            require_as_declared([tuple(each.shape) for each in results], written)
            found = {slot.name: each for slot, each in zip(written, results, strict=True)}
            if roots:
                sources = [slot for slot in self.slots if slot.role == "input" and slot.has_gradient]
                gradients = torch.autograd.grad(
                    [found[slot.name] for slot in roots],
                    [arguments[slot.name] for slot in sources],
                    list(upstream.values()),
                    materialize_grads=True,
                )
                found |= {slot.gradient: each for slot, each in zip(sources, gradients, strict=True)}
        return {name: each.detach().to_dense() for name, each in found.items()}

    def mark_narrow(self, mode: Rounding, tensors: Tensors) -> None:
        """The tensors of the arithmetic's own type, or all of them if it is narrower than any."""
        bits = {
            name: 8 * self.values[name].element_size() for name, each in tensors.items() if each.is_floating_point()
        }
        bits |= {slot.name: FLOAT_BITS[slot.type] for slot in self.slots if slot.name in bits and slot.role == "input"}
        least = min((bits[slot.name] for slot in self.slots if slot.is_read and slot.name in bits), default=0)
        most = max(FLOAT_BITS[mode.between_steps], least)
        gradients = {slot.gradient for slot in self.slots}
        mode.narrow.add(tensors[name] for name in bits if bits[name] <= most or name in gradients)
        mode.quantised.add(tensors[name] for name in bits if bits[name] <= 8)

    def changes(self, truth: Tensors, rounding: _harness.StepRounding, run: int, strength: float) -> Tensors:
        generator = torch.Generator(self.device).manual_seed((rounding.seed + run) % 2**63)
        moved = self.run(Rounding(self.reference.random_type, rounding, generator, strength))
        return {name: _finite(moved[name].double() - values) for name, values in truth.items()}

    def deviations(self, truth: Tensors, rounding: _harness.StepRounding) -> Tensors:
        squares = {name: torch.zeros_like(values) for name, values in truth.items()}
        finite = {name: values.nan_to_num(0, 0, 0).flatten() for name, values in truth.items()}
        projections: dict[str, list[torch.Tensor]] = {name: [] for name in truth}
        for run in range(rounding.runs):
            for name, change in self.changes(truth, rounding, run, 1).items():
                squares[name].addcmul_(change, change)
                projections[name].append(change.flatten() @ finite[name])
        slopes = {name: torch.stack(projections[name]) / (finite[name] @ finite[name]) for name in truth}
        rounding.slopes = {
            name: float(_finite(each).norm()) / math.sqrt(rounding.runs) for name, each in slopes.items()
        }
        return {name: _finite(each.div_(rounding.runs).sqrt_()) for name, each in squares.items()}

    def add_flips(self, truth: Tensors, rounding: _harness.StepRounding, deviations: Tensors) -> None:
        """Stronger jitter in both directions makes each choice flip that rounding could flip."""
        for run in range(rounding.runs):
            strength = _FLIPPING_STRENGTH * (-1) ** run
            for name, change in self.changes(truth, rounding, run // 2, strength).items():
                torch.maximum(deviations[name], change.abs_().mul_(_FLIP_SHARE), out=deviations[name])
