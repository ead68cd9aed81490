"""A reference in PyTorch. It runs on the GPU if there is one, and autograd gives its gradients."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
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
from assay.reference.own_types import OwnTypes
from assay.reference.rounding import Rounding
from assay.reference.survey import NarrowResults, Survey, is_narrow

Tensors = dict[str, torch.Tensor]

_LARGE_ELEMENTS = 1 << 26


def _storage_type(slot: Slot) -> torch.dtype:
    return torch.float64 if slot.type == "e2m1" else torch_type(slot.type)


class TorchReference(Reference):
    widens_inputs = True

    def __init__(self, formula: Formula, samples: Samples) -> None:
        super().__init__(formula)
        self.samples = samples
        self.own_types = OwnTypes(torch_type(default_arithmetic([slot.type for slot in formula.inputs])))
        try:
            self.outline = self.trace(self.placeholders(), only_shapes=True)
        except Exception:
            self.outline = self.trace(self.trial_values(), only_shapes=False)
        self.may_be_random = self.outline.trace is None or self.outline.trace.is_seeded
        if self.own_types.calls_finfo:
            self.own_types.learn_from(self.native_results)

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
        mode, escapes = Float64(self.own_types, only_shapes), Escapes()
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
        return Outline(outputs, None if escapes.seen else mode.trace)

    def in_float64(self, values: Tensors) -> list[torch.Tensor]:
        arguments = self.arguments_from(values, False)
        with Float64(self.own_types).running():
            return [each.detach() for each in self.results(arguments)]

    def native_results(self) -> list[torch.Tensor]:
        """Those of a run in its inputs' own types, perhaps without values. Empty if it can't run so."""
        for values in (self.placeholders, self.trial_values):
            with suppress(Exception), torch.enable_grad():
                return self.results({name: each.clone() for name, each in values().items()})
        return []

    def native_types(self) -> list[str]:
        with suppress(TypeError):
            return [type_named(each.dtype) for each in self.native_results()]
        return []

    def rounds_inside(self, survey: Survey) -> bool:
        """Whether eager PyTorch would round more results to a narrow type than those that it returns."""
        with NarrowResults(survey) as narrow:
            results = self.native_results()
        return bool(narrow.count > sum(map(is_narrow, results)))

    def only_moves(self) -> bool:
        survey = Survey(self.own_types)
        with suppress(Exception):
            arguments = self.arguments_from(self.trial_values(), False)
            with survey.running():
                self.results(arguments)
            return survey.steps().roundings == 0
        return False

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
            for name, result in Evaluation(self, sampled, values, call.is_train, device).answer(call.step_run).items():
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

    def answer(self, request: _harness.StepRun | None) -> Tensors:
        reference, own_types = self.reference, self.reference.own_types
        if request and not request.is_survey:
            return self.run(Rounding(own_types, request, self.device))
        survey = Survey(own_types)
        truth = self.run(survey if request else Float64(own_types))
        if reference.may_be_random:
            again = self.run(Float64(own_types))
            if not all(torch.allclose(truth[name].double(), again[name].double(), 1e-9, 1e-12, True) for name in truth):
                raise RandomTruth
            reference.may_be_random = False
        if request:
            steps = survey.steps()
            has_narrow_inputs = any(map(is_narrow, self.values.values()))
            if has_narrow_inputs and 1 in (steps.roundings, steps.sums):  # Otherwise it is no single product anyway
                steps.rounds_inside |= reference.rounds_inside(survey)
            request.steps = steps
        return truth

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
                mode.is_differentiating = True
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
