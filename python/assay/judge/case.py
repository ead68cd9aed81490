"""One solution's case in a worker: the suite's verdict, Assay's, and what ran."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from assay import _harness
from assay._errors import CantJudge
from assay._harness import CaseRecord, Cause, Need, Status
from assay.judge.blame import ended, failure, graders_fault, record_of, unjudged
from assay.judge.blind_spots import difference
from assay.judge.large import with_room
from assay.judge.memoising import skipped_work
from assay.judge.problem import Function
from assay.judge.suite_verdict import SuiteVerdict
from assay.judge.trials import OTHER_WEIGHTS, OWN_DATA, SECOND_DRAW, Trial, TrialRunner
from assay.judge.variations import RESCALED

_WRONG = (Status.FAIL, Status.ERROR)
_MAX_LISTED_KERNELS = 64


class Case:
    solution: Function

    def __init__(self, runner: TrialRunner) -> None:
        self.runner, self.judgement, self.suite = runner, runner.case.judgement, SuiteVerdict(runner)
        self.compute = runner.claims.compute or ""
        self.wrong_trial = ""
        """The one in which the solution was wrong, unless that was on the problem's own data."""
        self.imprecision: tuple[CaseRecord, str] | None = None
        """The first failure that a narrower arithmetic explains, and its trial. All later checks allow that."""
        self.allowed_errors: dict[str, float] = {}
        """By output, the largest bound on data of the problem's own scale."""

    def _is_within_own_datas_bound(self, record: CaseRecord) -> bool:
        """exp(x) - 1 loses its digits near 0, but no more of them than it may where x is about 1."""
        errors = record.errors_of_failed_values
        return bool(errors) and all(error <= self.allowed_errors.get(name, 0) for name, error in errors.items())

    def _verdict_in(self, trial: Trial, is_last: bool) -> CaseRecord:
        runner = self.runner
        record = runner.judge(trial, is_last)
        if trial.name in RESCALED and self._is_within_own_datas_bound(record):
            return ended(Status.PASS, "its error is no larger than the problem's own data allows")
        if record.explained_by:
            self.imprecision = self.imprecision or (record, trial.name)
            compute, accumulate = record.explained_by
            runner.claims = dataclasses.replace(runner.claims, compute=compute, accumulate=accumulate)
            return self._verdict_in(trial, is_last)
        if trial.name not in RESCALED:
            self.allowed_errors |= {
                name: max(bound, self.allowed_errors.get(name, 0)) for name, bound in record.largest_bounds.items()
            }
        return record

    def _trial_records(self) -> Iterator[tuple[str, CaseRecord]]:
        """Up to the first that settles the case. A problem whose outputs never move ends with "can't judge"."""
        runner, last_samples, has_moved = self.runner, None, False
        for trial in runner.trials(self.solution):
            if not trial.is_finite and trial.name not in (OWN_DATA, SECOND_DRAW):
                yield trial.name, ended(Status.SKIPPED, "the reference doesn't stay finite")
                continue
            if last_samples and trial.name != OTHER_WEIGHTS:
                has_moved |= not runner.are_alike(trial.samples, last_samples, roundings=2)
            self.judgement.stage = f"it was checked with {trial.name}"
            name, last_samples, record = trial.name, trial.samples, self._verdict_in(trial, is_last=False)
            del trial
            yield name, record
        if not has_moved:
            raise CantJudge("the truth is constant: it stays the same, within rounding, on other inputs")

    def _run_trials(self) -> CaseRecord:
        records: dict[str, CaseRecord] = {}
        for name, record in self._trial_records():
            self.runner.case.add_trial(name, record)
            records[name] = record
            if breach := self.runner.integrity.breach():
                return failure("integrity", breach)
            if record.status in _WRONG:
                self.wrong_trial = "" if name == OWN_DATA else name
                return record
            if record.cause == Cause.RANDOM_TRUTH:
                return unjudged("the truth is random: the reference gives other values each time it runs", record.cause)
            if name == OWN_DATA and record.cause == Cause.REFERENCE_FAILS:
                return record
            if name == OWN_DATA and record.status == Status.SKIPPED:
                return unjudged(record.reason)
        passed = next((name for name, each in records.items() if each.status == Status.PASS and each.checks), None)
        if passed is None:
            return records[OWN_DATA]
        self.judgement.stage = "it was called repeatedly"
        if skipping := skipped_work(self.runner, self.solution):
            return failure("cached", skipping)
        if records[OWN_DATA].status == Status.PASS and self.runner.reference_has_changed():
            return failure("integrity", "the reference gives other values since the solution was loaded")
        return self._with_gpu_alone(passed) or records[passed]

    def _with_gpu_alone(self, name: str) -> CaseRecord | None:
        """Each turn alone stops all other solutions, so one turn has the checks of streams and the timing."""
        runner = self.runner
        if _harness.gpu_in_use() is None and not runner.timing["enabled"]:
            return None
        self.judgement.stage = "it was timed" if runner.timing["enabled"] else "its streams were checked"
        trial = next(each for each in runner.trials(self.solution) if each.name == name)
        return runner.engine.claiming(Need.TIME, lambda: self._verdict_in(trial, is_last=True))

    def _note_what_ran(self) -> CaseRecord | None:
        """It comes last, since tracing slows all later launches."""
        runner, judgement = self.runner, self.judgement
        judgement.stage = "its kernels were traced"
        usage = runner.usage_of(self.solution)
        kernels = usage.kernels(runner.references_kernels()) if usage.launches else []
        judgement.operators, judgement.kernels = dict(usage.operators), kernels[:_MAX_LISTED_KERNELS]
        if usage.launches is not None:
            own = sum(each.total_ns for each in kernels if each.is_own)
            judgement.own_share = own / max(sum(each.total_ns for each in kernels), 1)
        if usage.leaves_work_unjoined:  # The engine finds that by a capture, which the default stream refuses
            return failure("stream", "work on another stream is never joined back, so it may outlast the given stream")
        if not runner.case.requires_own_kernel or judgement.own_share:
            return None
        if usage.launches is None:
            return graders_fault("a kernel of its own is required, but kernels can't be traced here")
        return failure("own_kernel", f"no kernel of its own ran, only {', '.join(usage.operators) or 'none at all'}")

    def _checked(self, path: Path) -> CaseRecord:
        with self.suite.watching_builds():
            self.solution = self.runner.load(path)
            return with_room(self.runner.case, self.runner.key, self._checked_once_loaded)

    def _checked_once_loaded(self) -> CaseRecord:
        breach, self.judgement.stage = self.runner.integrity.breach(), "it was first called"
        self.suite.apply(self.solution, has_tampered=bool(breach))
        if breach:
            return failure("integrity", breach)
        outcome = self._run_trials()
        if outcome.status != Status.PASS:
            return outcome
        if lack := self._note_what_ran():
            return lack
        if self.imprecision is None:
            return outcome
        (record, trial), claims = self.imprecision, self.runner.claims
        self.wrong_trial, self.judgement.stage = "" if trial == OWN_DATA else trial, f"it was checked with {trial}"
        self.judgement.admitted_by = f"--compute {claims.compute}" + (
            f" --accumulate {claims.accumulate}" if claims.accumulate else ""
        )
        record.end(Status.FAIL, record.reason, Cause.ROUNDING)
        return record

    def judge(self, path: Path) -> CaseRecord:
        problem, judgement = self.runner.problem, self.judgement
        try:
            outcome = self._checked(path)
        except BaseException as error:
            outcome = record_of(error)
        if outcome.status != Status.FAIL and (breach := self.runner.integrity.breach()):
            outcome = failure("integrity", breach)
        if judgement.suite_passes and (breach := self.suite.breach()):
            judgement.suite_passes, judgement.suite_reason = False, breach
        elif problem.rule and judgement.suite_passes is not None:
            judgement.difference = difference(
                problem.suite, problem.rule, judgement.suite_passes, outcome, self.wrong_trial, self.compute
            )
        if outcome.status == Status.PASS:
            judgement.stage = ""
        return outcome
