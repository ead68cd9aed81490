"""Has the engine check a declared call, and adds what only Python can say about the verdict."""

import functools
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from assay._harness import CaseRecord, Cause, Status, Task
from assay.check.call import DeclaredCall
from assay.check.engine import engine_on, run_cases
from assay.check.excuses import VALUE_CHECKS, fails_alike


@dataclass(frozen=True)
class Treatment:
    """What a gate has done with a timed call, in place of just checking and timing it."""

    task: Task = Task.CHECK
    watches_for_stalls: bool = False
    traces: bool = False


USUAL = Treatment()
treatment: ContextVar[Treatment] = ContextVar("treatment", default=USUAL)


def checked_cases(call: DeclaredCall, settings: dict[str, Any], dump: str) -> list[CaseRecord]:
    gpu, timed = call.arguments.gpu, settings["timing"]["enabled"]
    passes = ["forward"] if not call.wants_gradients else ["forward", "train"] if timed else ["train"]
    treated = treatment.get() if timed else USUAL
    if timed and treated.task == Task.CHECK:
        engine_on(gpu).environment(calibrated=True)
    experiment = call.experiment(passes=passes, **settings)
    if treated.traces:
        experiment["timing"] = {**experiment["timing"], "kernels": True}
    records = run_cases(gpu, call.declare, experiment, call.exported(), treated.task, dump, treated.watches_for_stalls)
    last = records[-1]
    if last.status == Status.SKIPPED and last.pass_name == "train" and call.has_only_parameters_gradients:
        call.drop_gradients("the kernel has no backward pass")
        return checked_cases(call, settings, dump)
    is_default = not (call.claims.compute or "tolerance" in settings)
    if (
        (is_default or "is_edge_case" in settings)
        and call.arguments.framework.name == "torch"
        and last.failed_check in VALUE_CHECKS
    ):
        _excuse_if_eager_fails(last, call, experiment)
    _add_advice(last, call)
    return records


def _add_advice(record: CaseRecord, call: DeclaredCall) -> None:
    """For outputs that the user never asked for by name."""
    wrong = next((each.diagnosis.output for each in record.checks if each.diagnosis), "")
    source = call.expected.sources.get(wrong, ())
    if record.status == Status.FAIL and source in call.arguments.slot_names:
        name = call.arguments.slot_names[source]
        record.add_advice(f"The reference updates {name}. If that is no part of its meaning, say assay.scratch({name})")
    if record.status == Status.FAIL and wrong.removeprefix("d_") in call.state.parameters:
        record.add_advice("To leave a parameter's gradient out, freeze it, or call the check under torch.no_grad()")


def _excuse_if_eager_fails(record: CaseRecord, call: DeclaredCall, experiment: dict[str, Any]) -> None:
    """A kernel that names no arithmetic is judged as eager PyTorch computes, and that may overflow or flip a choice."""
    declare = functools.partial(call.declare, kernel=call.reference_as_kernel())
    experiment = {**experiment, "passes": record.pass_name, "timing": {"enabled": False}}
    (own,) = run_cases(call.arguments.gpu, declare, experiment, call.exported(), Task.CHECK)
    if fails_alike(record, own):
        record.end_unjudged(
            f"in the arguments' own types, the reference fails too, in {own.reason}", Cause.REFERENCE_FAILS
        )
