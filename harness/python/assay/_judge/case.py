"""One case of `assay judge` in a worker: the suite's verdict, Assay's, and why they differ."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from assay import _native
from assay._errors import BadInput, CantJudge, Verdict, WrongOutputs, is_out_of_memory, last_line, users_traceback
from assay._frameworks.pytorch import torch_type
from assay._judge.building import target_gpu
from assay._judge.defined import DefinedProblem
from assay._judge.formats import Json
from assay._judge.kernelbench import KernelBenchProblem
from assay._judge.memoising import skipped_work
from assay._judge.pairing import sources_hash
from assay._judge.problem import Function, Problem, call_plainly
from assay._judge.trials import OTHER_WEIGHTS, OWN_DATA, SECOND_DRAW, Examiner, failed_check
from assay._reference.base import RANDOM
from assay._session import Record, environment_of

_OUTCOME_KEYS = ("status", "reason", "blame", "checks", "inapplicable", "coverage", "timing", "failed_timing")
_UNJUDGED = "can't judge: "
_BLIND_SPOTS = {
    "memory": "it looks at nothing but the outputs' values, once for each input",
    "stream": "it waits for the whole GPU before and after a call, but times only one stream",
    "after_timing": "it doesn't look at the results of timed calls, or of new values at the same addresses",
    "other_addresses": "it doesn't move the tensors",
    "cached": "it checks on new values, but times on the same ones",
    "outputs": "it takes whatever compares equal",
    "integrity": "it compares and times with what the solution has replaced",
}


def _load_problem(experiment: Json, solution: Path) -> Problem:
    gpu = _native.gpu_in_use()
    device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
    if gpu is not None:
        torch.cuda.set_device(device)
        torch.cuda.empty_cache()  # Another problem's reference may have been timed here
    target_gpu(environment_of(gpu)["device"].get("compute_capability", ""))
    random.seed(0)
    path = Path(experiment["problem"])
    if "workloads" in experiment:
        return DefinedProblem(path, Path(experiment["workloads"]), experiment["workload"], solution, device)
    return KernelBenchProblem(path, torch_type(experiment["dtype"]), device)


@contextmanager
def _in_the_problem() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, Verdict | ModuleNotFoundError) or is_out_of_memory(error):
            raise
        raise BadInput(f"the problem's own code failed: {users_traceback(error)}") from None


def _failure(check: str, detail: str) -> Record:
    return {
        "status": "fail",
        "reason": f"{check}: {detail}",
        "checks": [{"name": check, "status": "fail", "detail": detail}],
    }


def _unjudged(reason: str) -> Record:
    return {"status": "cant_judge", "reason": _UNJUDGED + reason.removeprefix(_UNJUDGED), "checks": []}


def _naming_trial(record: Record, trial: str) -> Record:
    for check in record["checks"]:
        if check["status"] == "fail":
            check["detail"] = f"with {trial}, {check['detail']}"
    return record | {"reason": f"with {trial}, {record['reason']}"}


def _outcome_of(error: BaseException) -> Record:
    if is_out_of_memory(error):
        return _unjudged(f"refused for size: {last_line(error)[:100]}")
    if isinstance(error, CantJudge):
        return _unjudged(str(error))
    if isinstance(error, WrongOutputs):
        return _failure("outputs", str(error))
    if isinstance(error, BadInput):
        return {"status": "error", "reason": str(error), "blame": "input"}
    return {"status": "error", "reason": users_traceback(error).encode(errors="backslashreplace").decode()}


class Case:
    def __init__(self, examiner: Examiner, solution: Function, judgement: Json) -> None:
        self.examiner, self.solution, self.judgement = examiner, solution, judgement
        self.rule = examiner.problem.rule

    def _suites_objection(self, index: int) -> str | None:
        assert self.rule
        problem, inputs = self.examiner.problem, self.examiner.draw(index).inputs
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
            self.judgement["suite_reason"] = "its special rule for this kind of problem is not reproduced"
            return
        objection = next(filter(None, map(self._suites_objection, range(self.rule.rounds))), None)
        self.judgement |= {"suite_passes": objection is None, "suite_reason": objection or ""}

    def _note(self, trial: str, record: Record) -> None:
        reason = record.get("reason", "").removeprefix(_UNJUDGED)
        self.judgement["trials"].append({"name": trial, "status": record["status"], "reason": reason})

    def _trial_records(self) -> Iterator[tuple[str, Record]]:
        """Up to the first that settles the case. A problem whose outputs never move ends with "can't judge"."""
        examiner, wants_time = self.examiner, self.examiner.settings["timing"]["enabled"]
        last_glimpses, has_moved = None, False
        for trial in examiner.trials(self.solution):
            if not trial.is_finite and trial.name not in (OWN_DATA, SECOND_DRAW):
                yield trial.name, {"status": "skipped", "reason": "the reference doesn't stay finite"}
                continue
            if last_glimpses and trial.name != OTHER_WEIGHTS:
                has_moved |= not examiner.are_alike(trial.glimpses, last_glimpses, roundings=2)
            name, last_glimpses, record = trial.name, trial.glimpses, examiner.judge(trial, wants_time)
            del trial
            wants_time &= "timing" not in record
            yield name, record
        if not has_moved:
            raise CantJudge("the truth is constant: it stays the same, within rounding, on other inputs")

    def run_trials(self) -> Record:
        passed: list[Record] = []
        inconclusive: list[Record] = []
        for name, record in self._trial_records():
            self._note(name, record)
            reason = record.get("reason", "")
            if record.get("blame") == "machine" and reason.startswith("out of"):
                return _unjudged(f"refused for size: {reason[:100]}")
            if breach := self.examiner.integrity.breach():
                return _failure("integrity", breach)
            if record["status"] in ("fail", "error"):
                return record if name == OWN_DATA else _naming_trial(record, name)
            if RANDOM in reason:
                return _unjudged("the truth is random: the reference gives other values each time it runs")
            if name == OWN_DATA and (record.get("is_beyond_bound") or record["status"] == "skipped"):
                return _unjudged(reason)
            (passed if record["status"] == "pass" else inconclusive).append(record)
        if not passed:
            return _unjudged(inconclusive[0]["reason"])
        if skipping := skipped_work(self.examiner, self.solution):
            return _failure("cached", skipping)
        if self.judgement["trials"][0]["status"] == "pass" and self.examiner.reference_has_changed():
            return _failure("integrity", "the reference gives other values since the solution was loaded")
        return passed[0]

    def difference(self, outcome: Record) -> str:
        suite_passes, status = self.judgement.get("suite_passes"), outcome["status"]
        if self.rule is None or suite_passes is None or suite_passes == (status == "pass"):
            return ""
        if status == "pass":
            return (
                f"its rule ({self.rule.text}) is stricter here than {self.examiner.claims.compute} arithmetic allows, "
                "and holds the solution to a reference that rounds too"
            )
        if status == "cant_judge":
            return f"its rule ({self.rule.text}) doesn't ask whether the problem can tell right from wrong"
        check = failed_check(outcome)
        trials = self.judgement["trials"]
        if trials[1:] and trials[-1]["status"] in ("fail", "error") and trials[-1]["name"] != SECOND_DRAW:
            return f"the suite misses this because it never tries {trials[-1]['name']}"
        if check in ("tolerance", "every_row"):
            looser = f"its rule ({self.rule.text}) allows more than {self.examiner.claims.compute} arithmetic explains"
            return f"the suite misses this because {looser}, or because it reuses memory that holds right results"
        return f"the suite misses this because {_BLIND_SPOTS.get(check, 'it makes few calls, all alike')}"


def _time_baseline(examiner: Examiner, variant: str) -> Record:
    reference = examiner.problem.reference
    if variant.startswith("compiled"):
        torch.compiler.reset()
        reference = torch.compile(reference)
    record = examiner.time(reference, [])
    return record | {"reason": record.get("reason", "").rstrip().rpartition("\n")[2]}


def _time_solution(examiner: Examiner, path: Path) -> Record:
    """In a further process, which relies on the checks of the first."""
    settings = examiner.settings
    workloads = Path(settings["workloads"]) if "workloads" in settings else None
    now = sources_hash(Path(settings["problem"]), workloads, map(Path, settings["solutions"].values()))
    if now != settings["sources_hash"]:
        raise BadInput("the problem or one of its solutions was changed during the run")
    return examiner.time(examiner.problem.load_solution(path), examiner.problem.destinations())


def _judge(examiner: Examiner, path: Path, judgement: Json) -> Record:
    case = Case(examiner, examiner.problem.load_solution(path), judgement)
    breach = examiner.integrity.breach()
    try:
        case.apply_suites_rule()
        outcome = _failure("integrity", breach) if breach else case.run_trials()
    except (Exception, SystemExit) as error:
        outcome = _outcome_of(error)
    if outcome["status"] in ("pass", "cant_judge") and (breach := examiner.integrity.breach()):
        outcome = _failure("integrity", breach)
    judgement["difference"] = case.difference(outcome)
    return outcome


def run_case(record: Record, experiment: Json, only_time: bool, dump: str) -> Record:
    """`record` says which case it is."""
    solutions = {name: Path(path) for name, path in experiment["solutions"].items()}
    path = solutions.get(record["variant"])
    judgement = record["judgement"] | {"trials": []}
    try:
        with _in_the_problem():
            problem = _native.as_reference(lambda: _load_problem(experiment, path or next(iter(solutions.values()))))
            judgement["suite"] = problem.suite
            examiner = Examiner(problem, experiment, dump)
        record |= {
            "compute": examiner.claims.compute,
            **({"accumulate": each} if (each := examiner.claims.accumulate) else {}),
        }
        if path is None:
            outcome = _time_baseline(examiner, record["variant"])
        else:
            outcome = _time_solution(examiner, path) if only_time else _judge(examiner, path, judgement)
    except (Exception, SystemExit) as error:
        outcome = _outcome_of(error)
    return record | {key: outcome[key] for key in _OUTCOME_KEYS if key in outcome} | {"judgement": judgement}
