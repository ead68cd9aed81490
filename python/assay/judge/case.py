"""One case of `assay judge` in a worker: the suite's verdict, Assay's, and why they differ."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from assay import _harness
from assay._errors import BadInput, CantJudge, Verdict, describe, is_out_of_memory, last_line, users_traceback
from assay._harness import CaseRecord, Cause, Ending, JudgedCase, Status
from assay.check.engine import engine_on
from assay.frameworks.pytorch import torch_type
from assay.judge.building import target_gpu
from assay.judge.defined import DefinedProblem
from assay.judge.kernelbench import KernelBenchProblem
from assay.judge.memoising import skipped_work
from assay.judge.pairing import sources_hash
from assay.judge.problem import Function, Problem, call_plainly
from assay.judge.trials import OTHER_WEIGHTS, OWN_DATA, SECOND_DRAW, TrialRunner, unjudged

_WRONG = (Status.FAIL, Status.ERROR)
_BLIND_SPOTS = {
    "memory": "it looks at nothing but the outputs' values, once for each input",
    "stream": "it waits for the whole GPU before and after a call, but times only one stream",
    "after_timing": "it doesn't look at the results of timed calls, or of new values at the same addresses",
    "other_addresses": "it doesn't move the tensors",
    "cached": "it checks on new values, but times on the same ones",
    "outputs": "it takes whatever compares equal",
    "integrity": "it compares and times with what the solution has replaced",
}


def _load_problem(case: JudgedCase, solution: Path) -> Problem:
    gpu = _harness.gpu_in_use()
    device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
    if gpu is not None:
        torch.cuda.set_device(device)
        torch.cuda.empty_cache()  # Another problem's reference may have been timed here
    target_gpu(engine_on(gpu).compute_capability or "")
    random.seed(0)
    if case.workloads:
        return DefinedProblem(case.problem, case.workloads, case.workload, solution, device)
    return KernelBenchProblem(case.problem, torch_type(case.dtype), device)


@contextmanager
def _in_the_problem() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, Verdict | ModuleNotFoundError) or is_out_of_memory(error):
            raise
        raise BadInput(f"the problem's own code failed: {users_traceback(error)}") from None


def _failure(check: str, detail: str) -> CaseRecord:
    record = CaseRecord()
    record.fail(check, detail)
    return record


def _ended(status: Status, reason: str) -> CaseRecord:
    record = CaseRecord()
    record.end(status, reason)
    return record


def _refused_for_size(shortage: str) -> CaseRecord:
    return unjudged(f"refused for size: {shortage[:100]}", Cause.OUT_OF_MEMORY)


def _outcome_of(error: BaseException) -> CaseRecord:
    ending, text, _ = describe(error)
    if ending == Ending.OUT_OF_MEMORY:
        return _refused_for_size(last_line(error))
    if isinstance(error, CantJudge):
        return unjudged(text)
    if ending == Ending.WRONG_OUTPUTS:
        return _failure("outputs", text)
    record = _ended(Status.ERROR, text)
    if ending == Ending.BAD_INPUT:
        record.blame_input()
    return record


class Case:
    def __init__(self, runner: TrialRunner, solution: Function) -> None:
        self.runner, self.solution, self.judgement = runner, solution, runner.case.judgement
        self.rule = runner.problem.rule
        self.wrong_trial = ""
        """The one in which the solution was wrong, unless that was on the problem's own data."""

    def _suites_objection(self, index: int) -> str | None:
        assert self.rule
        problem, inputs = self.runner.problem, self.runner.draw(index).inputs
        wanted = call_plainly(problem.reference, inputs)
        destinations = [each.array for each in problem.destinations()]
        try:
            returned = call_plainly(self.solution, [*inputs, *destinations])
            outputs = destinations or returned
            if len(outputs) != len(wanted):
                return f"there are {len(outputs)} outputs, not {len(wanted)}"
            return next(filter(None, map(self.rule.objection, outputs, wanted)), None)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return last_line(error)

    def apply_suites_rule(self) -> None:
        if self.rule is None:
            self.judgement.suite_reason = "its special rule for this kind of problem is not reproduced"
            return
        objection = next(filter(None, map(self._suites_objection, range(self.rule.rounds))), None)
        self.judgement.suite_passes, self.judgement.suite_reason = objection is None, objection or ""

    def _trial_records(self) -> Iterator[tuple[str, CaseRecord]]:
        """Up to the first that settles the case. A problem whose outputs never move ends with "can't judge"."""
        runner, wants_time = self.runner, self.runner.timing["enabled"]
        last_samples, has_moved = None, False
        for trial in runner.trials(self.solution):
            if not trial.is_finite and trial.name not in (OWN_DATA, SECOND_DRAW):
                yield trial.name, _ended(Status.SKIPPED, "the reference doesn't stay finite")
                continue
            if last_samples and trial.name != OTHER_WEIGHTS:
                has_moved |= not runner.are_alike(trial.samples, last_samples, roundings=2)
            name, last_samples, record = trial.name, trial.samples, runner.judge(trial, wants_time)
            del trial
            wants_time &= record.timing is None
            yield name, record
        if not has_moved:
            raise CantJudge("the truth is constant: it stays the same, within rounding, on other inputs")

    def run_trials(self) -> CaseRecord:
        records: dict[str, CaseRecord] = {}
        for name, record in self._trial_records():
            self.runner.case.add_trial(name, record)
            records[name] = record
            if record.cause == Cause.OUT_OF_MEMORY:
                return _refused_for_size(record.reason)
            if breach := self.runner.integrity.breach():
                return _failure("integrity", breach)
            if record.status in _WRONG:
                self.wrong_trial = "" if name == OWN_DATA else name
                return record
            if record.cause == Cause.RANDOM_TRUTH:
                return unjudged("the truth is random: the reference gives other values each time it runs", record.cause)
            if name == OWN_DATA and record.cause == Cause.REFERENCE_FAILS:
                return record
            if name == OWN_DATA and record.status == Status.SKIPPED:
                return unjudged(record.reason)
        passed = [each for each in records.values() if each.status == Status.PASS]
        if not passed:
            return records[OWN_DATA]
        if skipping := skipped_work(self.runner, self.solution):
            return _failure("cached", skipping)
        if records[OWN_DATA].status == Status.PASS and self.runner.reference_has_changed():
            return _failure("integrity", "the reference gives other values since the solution was loaded")
        return passed[0]

    def difference(self, outcome: CaseRecord) -> str:
        suite_passes, compute = self.judgement.suite_passes, self.runner.claims.compute
        if self.rule is None or suite_passes is None or suite_passes == (outcome.status == Status.PASS):
            return ""
        if outcome.status == Status.PASS:
            return (
                f"its rule ({self.rule.text}) is stricter here than {compute} arithmetic allows, "
                "and holds the solution to a reference that rounds too"
            )
        if outcome.status == Status.CANT_JUDGE:
            return f"its rule ({self.rule.text}) doesn't ask whether the problem can tell right from wrong"
        if self.wrong_trial not in ("", SECOND_DRAW):
            return f"the suite misses this because it never tries {self.wrong_trial}"
        if outcome.failed_check in ("tolerance", "every_row"):
            looser = f"its rule ({self.rule.text}) allows more than {compute} arithmetic explains"
            return f"the suite misses this because {looser}, or because it reuses memory that holds right results"
        return (
            f"the suite misses this because {_BLIND_SPOTS.get(outcome.failed_check, 'it makes few calls, all alike')}"
        )


def _time_baseline(runner: TrialRunner) -> CaseRecord:
    reference = runner.problem.reference
    if runner.case.compiles_reference:
        torch.compiler.reset()
        reference = torch.compile(reference)
    return runner.time(reference, [])


def _time_solution(runner: TrialRunner, path: Path) -> CaseRecord:
    """In a further process, which relies on the checks of the first."""
    case = runner.case
    if sources_hash(case.problem, case.workloads, case.solutions.values()) != case.sources_hash:
        raise BadInput("the problem or one of its solutions was changed during the run")
    return runner.time(runner.problem.load_solution(path), runner.problem.destinations())


def _judge(runner: TrialRunner, path: Path) -> None:
    case = Case(runner, runner.problem.load_solution(path))
    breach = runner.integrity.breach()
    try:
        case.apply_suites_rule()
        outcome = _failure("integrity", breach) if breach else case.run_trials()
    except (Exception, SystemExit) as error:
        outcome = _outcome_of(error)
    if outcome.status in (Status.PASS, Status.CANT_JUDGE) and (breach := runner.integrity.breach()):
        outcome = _failure("integrity", breach)
    case.judgement.difference = case.difference(outcome)
    runner.case.settle(outcome, case.wrong_trial)


def run_case(case: JudgedCase) -> None:
    path = case.solutions.get(case.variant)
    try:
        with _in_the_problem():
            problem = _harness.as_reference(lambda: _load_problem(case, path or next(iter(case.solutions.values()))))
            case.judgement.suite = problem.suite
            runner = TrialRunner(problem, case)
        case.judge_by(runner.claims.compute or "")
        if path is None:
            case.settle(_time_baseline(runner), "")
        elif case.only_times:
            case.settle(_time_solution(runner, path), "")
        else:
            _judge(runner, path)
    except (Exception, SystemExit) as error:
        case.settle(_outcome_of(error), "")
