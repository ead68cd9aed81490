"""Checks and times one call in the caller's process."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from assay import _harness
from assay._errors import Unmatched, describe, interruptions_deferred
from assay._harness import CaseRecord, Cause, Status, Task
from assay._types import arithmetic_named
from assay.check.arguments import Arguments, Function
from assay.check.call import DeclaredCall
from assay.check.edges import Edges
from assay.check.engine import engine_on, run_cases
from assay.check.excuses import VALUE_CHECKS, fails_alike
from assay.check.kernel import Claims
from assay.check.results import Result, Timing
from assay.check.settings import settings_kept

Mode = Literal["cold", "hot", "graph", "cold_clean", "sustained"]
Value = TypeVar("Value")

STALL_SECONDS = 10.0
"""After which a call that hasn't returned is named."""


def check(
    kernel: Function,
    reference: Function,
    /,
    *args: Any,
    compute: object = None,
    accumulate: object = None,
    tolerance: dict[str, Any] | None = None,
    edges: bool | int | str = False,
    deterministic: bool = False,
    consumes_saved: bool = False,
    timed: bool = False,
    seed: int = 0,
    dump: str | os.PathLike[str] = "",
    name: str = "",
    kwargs: dict[str, Any] | None = None,
    **more_kwargs: Any,
) -> Result:
    """Holds `kernel(*args)` to `reference(*args)` in float64, and checks how it treats memory and streams.

    Args:
        compute: The kernel's arithmetic, such as "tf32". By default, what eager PyTorch would use.
        accumulate: The type of its sums, where that is narrower than f32.
        tolerance: Replaces the bound, as in a config.
        edges: Also try other sizes and awkward data. A number sets how many random cases come before the targeted
            ones, and a text runs only those whose id contains it.
        deterministic: Claims the same bits in every run.
        consumes_saved: Lets the backward pass overwrite its upstream gradients and what was saved, so that it can't run
            twice. `assay.scratch` lets the forward pass overwrite an argument.
        timed: Also time it, if it passes.
        seed: Of the upstream gradients and of all other values that the checks make.
        dump: A folder for the inputs, outputs and truth, as .npy files.
        name: Starts the case's id.
        kwargs: Keyword arguments for both functions, where their names are among those above. Others can be given
            as they are.
    """
    arguments = Arguments(kernel, reference, args, {**(kwargs or {}), **more_kwargs})
    claims = Claims(arithmetic_named(compute), arithmetic_named(accumulate), deterministic, consumes_saved)
    call = DeclaredCall(arguments, claims)
    settings: dict[str, Any] = {"seed": seed, **({"tolerance": tolerance} if tolerance else {})}
    return _leaving_no_trace(call, name, lambda: _check(call, name, settings, edges, timed, os.fspath(dump)))


def _leaving_no_trace(call: DeclaredCall, name: str, work: Callable[[], Value]) -> Value:
    with interruptions_deferred(), settings_kept(call.arguments.gpu), call.state_kept():
        return _harness.with_heartbeat(name or call.op, STALL_SECONDS, work)


def _check(
    call: DeclaredCall, name: str, settings: dict[str, Any], edges: bool | int | str, timed: bool, dump: str
) -> Result:
    gpu, torch = call.arguments.gpu, sys.modules.get("torch")
    first = call.discover(name, with_parameters=torch is not None and torch.is_grad_enabled())
    if first.status not in (Status.PASS, Status.FAIL):
        return Result([first])
    try:
        _harness.as_reference(call.take_outputs_from_reference)
        rows = _harness.as_reference(call.split_if_large)
    except Unmatched as refusal:
        raise ValueError(str(refusal)) from None
    except Exception as error:
        first.end(Status.ERROR, describe(error).text)
        return Result([first])

    records = _own_cases(call, {"name": name, "timing": {"enabled": timed}, **settings, **rows}, dump)
    if first.status == Status.FAIL and records[-1].status == Status.PASS:
        return Result([first])
    replay = 'call it again with dump="DIR" to save the inputs, the outputs and the truth'
    if edges is False or records[-1].status != Status.PASS:
        return Result(records, replay)

    count = {"edge_cases": edges} if type(edges) is int else {}
    sweep = call.experiment(
        name=f"{name}:edges".lstrip(":"), params="edges", passes=records[-1].pass_name, **count, **settings
    )
    swept = run_cases(gpu, Edges(call).declare, sweep, {}, Task.CHECK, edges if isinstance(edges, str) else "", dump)
    if not swept:
        raise ValueError(f"no edge case has {edges!r} in its id")
    return Result(records, f"to run it alone, call it again with edges={swept[-1].id!r}", swept)


def _own_cases(call: DeclaredCall, settings: dict[str, Any], dump: str) -> list[CaseRecord]:
    gpu, timed = call.arguments.gpu, settings["timing"]["enabled"]
    passes = ["forward"] if not call.wants_gradients else ["forward", "train"] if timed else ["train"]
    if timed:
        engine_on(gpu).environment(calibrated=True)
    experiment = call.experiment(passes=passes, **settings)
    records = run_cases(gpu, call.declare, experiment, call.exported(), Task.CHECK, dump=dump)
    last = records[-1]
    if last.status == Status.SKIPPED and last.pass_name == "train" and call.has_only_parameters_gradients:
        call.drop_gradients("the kernel has no backward pass")
        return _own_cases(call, settings, dump)
    is_default = not (call.claims.compute or "tolerance" in settings)
    if is_default and call.arguments.framework.name == "torch" and last.failed_check in VALUE_CHECKS:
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


def assert_correct(kernel: Function, reference: Function, /, *args: Any, **options: Any) -> Result:
    """`check`, which raises AssertionError unless the kernel passes."""
    __tracebackhide__ = True
    result = check(kernel, reference, *args, **options)
    result.require_passed()
    return result


def bench(
    kernel: Function,
    /,
    *args: Any,
    mode: Mode = "cold",
    backward: bool = False,
    consumes_saved: bool = False,
    kernels: bool = False,
    max_seconds: float = 0.1,
    flops: float | None = None,
    kwargs: dict[str, Any] | None = None,
    **more_kwargs: Any,
) -> Timing:
    """Times `kernel(*args)` with the harness's timer, without checking it.

    Args:
        mode: "cold" empties the cache before each call, "hot" makes calls back to back, and "graph" replays them.
            "cold_clean" empties it without leaving lines to write back, and "sustained" times after seconds of load.
        backward: Time the forward and the backward pass together.
        consumes_saved: As for `check`. What it may overwrite is restored outside the timed window.
        kernels: Also trace each kernel that a call launches.
        max_seconds: When to stop sampling, if the median is not yet precise.
        flops: The operations of a forward call, for its rate.
        kwargs: As for `check`.
    """
    arguments = Arguments(kernel, None, args, {**(kwargs or {}), **more_kwargs}, with_gradients=backward)
    call = DeclaredCall(arguments, Claims(consumes_saved=consumes_saved))

    def measure() -> CaseRecord:
        if (first := call.discover(with_parameters=backward)).status not in (Status.PASS, Status.FAIL):
            return first
        call.take_outputs_from_kernel()
        if backward and not any(slot.is_written and slot.has_gradient for slot in call.slots):
            raise ValueError("backward=True needs an argument that requires a gradient, and an output that has one")
        # The engine's own repeats take a quarter of the time that is set.
        timing = {"mode": mode, "kernels": kernels, "max_seconds": 4 * max_seconds}
        experiment = call.experiment(passes="train" if backward else "forward", timing=timing)
        declare = functools.partial(call.declare, flops=flops)
        return run_cases(arguments.gpu, declare, experiment, call.exported(), Task.TIME)[0]

    record = _leaving_no_trace(call, "", measure)
    if record.timing is None:
        raise RuntimeError(f"the kernel can't be timed: {record.reason}")
    return Timing(record)
