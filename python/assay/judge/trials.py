"""Assay's checks of one solution, on the problem's own data and on its variations."""

import gc
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch

from assay import _harness
from assay._errors import (
    BadInput,
    CantJudge,
    Verdict,
    WrongOutputs,
    errors_noted,
    is_out_of_memory,
    last_line,
    users_code,
)
from assay._harness import CaseRecord, Cause, JudgedCase, Status, Task
from assay._torch_private import count_writes
from assay._types import type_named
from assay.check.arguments import Arguments, Marked, fixed
from assay.check.call import DeclaredCall
from assay.check.engine import engine_on, run_cases
from assay.check.excuses import fails_alike
from assay.check.kernel import Claims
from assay.check.types import arithmetic_for
from assay.frameworks.pytorch import uses_tf32
from assay.judge.answer_key import AnswerKey, KeyedReference
from assay.judge.blame import reblamed, unjudged
from assay.judge.integrity import Integrity
from assay.judge.large import fit_reference
from assay.judge.problem import SOLUTION, Data, Function, Pair, Problem, call_plainly
from assay.judge.rules import pieces
from assay.judge.usage import Usage
from assay.judge.variations import SCALES, free_positions, is_symmetric, sample_of, vary

OWN_DATA, OTHER_WEIGHTS, SECOND_DRAW = "own data", "other weights", "a second draw"
_MAX_KEPT_OUTPUT_ELEMENTS = 1 << 24

Value = TypeVar("Value")


@dataclass(frozen=True)
class Trial:
    name: str
    pair: Pair
    data: Data
    samples: list[torch.Tensor]
    """Of the reference's outputs, in the problem's own types."""
    is_finite: bool


class TrialRunner:
    """Checks and times kernels on one problem. It is made before any solution is loaded, and looks at the reference."""

    def __init__(self, problem: Problem, case: JudgedCase, key: AnswerKey) -> None:
        self.problem, self.case, self.key, self.timing = problem, case, key, json.loads(case.timing_setting)
        self.engine = engine_on(_harness.gpu_in_use())
        data = self.draw(0)
        versions = [count_writes(each) for each in data.inputs]
        outputs = self.run_reference(problem.reference, data.inputs)
        self.overwritten = {i for i, each in enumerate(data.inputs) if count_writes(each) != versions[i]}
        self.types, self.output_elements = [each.dtype for each in outputs], sum(each.numel() for each in outputs)
        self.samples = [sample_of(each) for each in outputs]
        del outputs
        if not self.are_alike(self.samples, key.recall("samples", lambda: self.samples), roundings=16):
            key.forget()
        usual = case.compute or key.recall("arithmetic", lambda: self._usual_arithmetic(data))
        self.claims = Claims(usual, case.accumulate, come_from_options=True)
        self.integrity = Integrity(problem.module)

    def as_problems(self, work: Callable[[], Value]) -> Value:
        with self.problem.settings.restored():
            return _harness.as_reference(work)

    def draw(self, index: int) -> Data:
        return self.as_problems(lambda: self.problem.draw(index))

    def run_reference(self, reference: Function, inputs: Sequence[Any]) -> list[Any]:
        return self.as_problems(lambda: call_plainly(reference, inputs))

    @staticmethod
    def run_solution(solution: Function, arguments: Sequence[Any]) -> list[Any]:
        with users_code(SOLUTION):
            return call_plainly(solution, arguments)

    def load(self, path: Path) -> Function:
        self.case.judgement.stage = "it was imported and built"
        _harness.as_loading(lambda: self.problem.import_solution(path))
        self.case.judgement.stage = "its model was made"
        return _harness.as_loading(self.problem.make_solution)

    def suites_outputs(self) -> list[list[Any]] | None:
        """Of all the suite's rounds or of none, since a model may have a state. None if they are too large to keep."""
        rounds = self.problem.rule.rounds if self.problem.rule else 0
        if rounds * self.output_elements > _MAX_KEPT_OUTPUT_ELEMENTS:
            return None

        def outputs(index: int) -> list[Any]:
            return [each.clone() for each in self.run_reference(self.problem.reference, self.draw(index).inputs)]

        return self.key.recall("the suite's outputs", lambda: list(map(outputs, range(rounds))))

    def solutions_arguments(self) -> list[Any]:
        return [*self.draw(0).inputs, *(each.array for each in self.problem.destinations())]

    def usage_of(self, solution: Function) -> Usage:
        arguments, usage = self.solutions_arguments(), Usage()
        return usage.trace(lambda: self.run_solution(usage.watching_streams(solution), arguments))

    def references_kernels(self) -> set[str]:
        def traced() -> set[str]:
            inputs = self.draw(0).inputs
            launches = Usage().trace(lambda: self.run_reference(self.problem.reference, inputs)).launches
            return {name for name, _ in launches or ()}

        return set() if _harness.gpu_in_use() is None else self.key.recall("kernels", traced)

    def _usual_arithmetic(self, data: Data) -> str:
        """That of the problem's own code, which a solution replaces."""
        call = self.declared(self.problem.reference, self.problem.reference, data, [], Claims())
        self._take_outputs(call)
        arithmetic = arithmetic_for(call.slots, call.reference, call.arguments.gpu)
        trace = call.reference.outline.trace if call.reference else None
        has_rnn = any(isinstance(each, torch.nn.RNNBase) for each in _modules_of(self.problem.reference))
        kinds = {*(trace.products if trace else ()), *(["rnn"] if has_rnn else [])}
        return (
            "tf32"
            if arithmetic == "f32" and call.arguments.gpu is not None and any(map(uses_tf32, kinds))
            else arithmetic
        )

    def on_copies(self, function: Function) -> Function:
        """Where the reference overwrites an input, a solution may too."""

        @torch.no_grad()  # type: ignore[untyped-decorator]
        def call(*given: Any) -> Any:
            return function(*(each.clone() if i in self.overwritten else each for i, each in enumerate(given)))

        return call if self.overwritten else function

    def declared(
        self, kernel: Function, reference: Function | None, data: Data, destinations: list[Marked], claims: Claims
    ) -> DeclaredCall:
        free = [i for i in free_positions(data) if not is_symmetric(data.inputs[i])]
        inputs = [
            fixed(each) if isinstance(each, torch.Tensor) and i not in free and each.element_size() > 1 else each
            for i, each in enumerate(data.inputs)
        ]
        weights = OWN_DATA if reference is self.problem.reference else OTHER_WEIGHTS
        if reference and destinations:
            reference = _taking_first(len(inputs), reference)
        names = self.problem.input_names
        try:
            arguments = Arguments(self.on_copies(kernel), reference, (*inputs, *destinations), {}, False, names)
        except TypeError as error:
            raise CantJudge(str(error)) from None
        call = DeclaredCall(arguments, claims, compares_state=False)  # The suites look at outputs alone
        call.reference_for = lambda formula, _, samples: KeyedReference(formula, samples, self.key, weights)
        return call

    def _take_outputs(self, call: DeclaredCall) -> None:
        try:
            self.as_problems(call.take_outputs_from_reference)
        except Exception as error:
            if (isinstance(error, Verdict) and not isinstance(error, BadInput)) or is_out_of_memory(error):
                raise
            raise CantJudge(f"the reference doesn't run in float64: {last_line(error)}") from None

    def _require_types(self, call: DeclaredCall) -> None:
        for got, want in zip(call.first.returned, self.types, strict=False):
            if got and got.type != type_named(want):
                raise WrongOutputs(f"the solution returns {got.type}, but the reference {type_named(want)}")

    def _check(self, trial: Trial, kernel: Function, is_last: bool, timed: bool, dump: str = "") -> CaseRecord:
        call = self.declared(kernel, trial.pair.reference, trial.data, self.problem.destinations(), self.claims)
        if not is_last:
            call.unchecked["stream"] = "only the last trial checks it"
        with call.state_kept():
            if (first := call.discover(trial.name)).status != Status.PASS:
                return first
            self._require_types(call)
            self._take_outputs(call)
            rows = _harness.as_reference(lambda: fit_reference(call))
            _release_cached_memory()
            experiment = call.experiment(name=trial.name, timing={**self.timing, "enabled": timed}, **rows)
            (record,) = run_cases(call.arguments.gpu, call.declare, experiment, call.exported(), Task.CHECK, dump=dump)
        _release_cached_memory()
        return record

    def own_record(self, trial: Trial) -> CaseRecord:
        """Of the problem's own code, in a solution's place."""

        def checked() -> str:
            with self.problem.settings.restored():
                return self._check(trial, self.problem.as_solution(trial.pair.reference), False, False).to_json()

        name = ("record", trial.name, self.claims.compute, self.claims.accumulate)
        return CaseRecord.from_json(self.key.recall(name, checked))

    def judge(self, trial: Trial, is_last: bool) -> CaseRecord:
        """The last is timed, and has its streams checked."""
        is_timed = self.timing["enabled"]
        with errors_noted() as errors:
            record = self._check(trial, trial.pair.solution, is_last, is_last and is_timed, self.case.dump)
            if record.status == Status.FAIL and is_timed and self.timing.get("failures") and not is_last:
                again = self._check(trial, trial.pair.solution, False, True)
                record = again if again.status == Status.FAIL else record
        record = reblamed(record, errors)
        if record.status != Status.FAIL or self.integrity.breach():
            return record
        if not fails_alike(record, own := self.own_record(trial)):
            return record
        return unjudged(f"the problem's own code fails too, in {own.reason}", Cause.REFERENCE_FAILS)

    def time(self, kernel: Function, destinations: list[Marked]) -> CaseRecord:
        call = self.declared(kernel, None, self.draw(0), destinations, self.claims)
        if (first := call.discover()).status != Status.PASS:
            return first
        call.take_outputs_from_kernel()
        # The engine's repeats take a quarter of the time that is set.
        timing = {**self.timing, "max_seconds": 4 * self.timing["max_seconds"]}
        return run_cases(call.arguments.gpu, call.declare, call.experiment(timing=timing), call.exported(), Task.TIME)[
            0
        ]

    def _glance_at(self, reference: Function, data: Data) -> tuple[list[torch.Tensor], bool]:
        outputs = self.run_reference(self.on_copies(reference), data.inputs)
        is_finite = all(bool(piece.float().isfinite().all()) for each in outputs for (piece,) in pieces(each))
        return [sample_of(each) for each in outputs], is_finite

    def trial(self, name: str, pair: Pair, data: Data) -> Trial:
        return Trial(
            name, pair, data, *self.key.recall(("glance", name), lambda: self._glance_at(pair.reference, data))
        )

    def trials(self, solution: Function) -> Iterator[Trial]:
        """Each is made once the one before is done with, since their inputs may fill the GPU."""
        pair, has_other_inputs = Pair(self.problem.reference, solution), False
        yield self.trial(OWN_DATA, pair, self.draw(0))
        if not self.case.own_data:
            others, data = self.problem.with_other_weights(), self.draw(0)
            pair, signed = others or pair, True
            if self.problem.vary_weights(data) or others:
                yield self.trial(OTHER_WEIGHTS, pair, data)
            for name, scale in SCALES.items():
                del data
                data = self._second_draw()
                if vary(data, scale, signed):
                    trial = self.trial(name, pair, data)
                    signed &= trial.is_finite or scale != 1  # A logarithm can still take other scales
                    has_other_inputs |= trial.is_finite
                    yield trial
                    del trial
        if not has_other_inputs:
            yield self.trial(SECOND_DRAW, pair, self._second_draw())

    def _second_draw(self) -> Data:
        data = self.draw(1)
        if not self.case.own_data:
            self.problem.vary_weights(data)
        return data

    def are_alike(self, samples: list[torch.Tensor], others: list[torch.Tensor], roundings: float) -> bool:
        spacings = [torch.finfo(each).eps if each.is_floating_point else 0 for each in self.types]
        return len(samples) == len(others) and all(
            one.shape == other.shape and torch.allclose(one, other, roundings * spacing, 0, equal_nan=True)
            for one, other, spacing in zip(samples, others, spacings, strict=True)
        )

    def reference_has_changed(self) -> bool:
        """By means that `Integrity` can't see, such as an operator that is replaced in C++."""
        samples, _ = self._glance_at(self.problem.reference, self.draw(0))
        if [each.shape for each in samples] != [each.shape for each in self.samples]:
            return True
        differences = ((now - before).nan_to_num(0).norm() for now, before in zip(samples, self.samples, strict=True))
        sizes = (each.nan_to_num(0, 0, 0).norm() for each in self.samples)
        return any(difference > 0.02 * size for difference, size in zip(differences, sizes, strict=True))


def _modules_of(function: Function) -> list[torch.nn.Module]:
    return list(function.modules()) if isinstance(function, torch.nn.Module) else []


def _taking_first(count: int, function: Function) -> Function:
    return lambda *given: function(*given[:count])


def _release_cached_memory() -> None:
    """The engine's buffers don't come from PyTorch's pool."""
    if torch.cuda.is_initialized() and torch.cuda.memory_reserved() > 1 << 30:
        gc.collect()
        torch.cuda.empty_cache()
