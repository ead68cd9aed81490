"""Checks and times one call in the caller's process."""

import functools
import os
from typing import Any, Literal

from assay._errors import Verdict, users_traceback
from assay._harness import CaseRecord, Cause, Status, Task
from assay._types import arithmetic_named
from assay.check.arguments import Arguments, Function
from assay.check.call import DeclaredCall
from assay.check.edges import Edges
from assay.check.engine import engine_on, run_cases
from assay.check.excuses import VALUE_CHECKS, fails_alike
from assay.check.kernel import Claims
from assay.check.results import Result, Timing

Mode = Literal["cold", "hot", "graph", "cold_clean", "sustained"]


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
        consumes_saved: Says that the backward pass can't run twice.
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
    with arguments.buffers_kept():
        first = call.discover(name)
        if first.status != Status.PASS:
            return Result([first])
        try:
            call.take_outputs_from_reference()
        except Exception as error:
            first.end(
                Status.ERROR,
                str(error) if isinstance(error, Verdict) else f"the reference failed: {users_traceback(error)}",
            )
            return Result([first])

        passes = ["forward"] if not arguments.wants_gradients else ["forward", "train"] if timed else ["train"]
        if timed:
            engine_on(arguments.gpu).environment(calibrated=True)
        own = call.experiment(name=name, passes=passes, timing={"enabled": timed}, **settings)
        records = run_cases(arguments.gpu, call.declare, own, call.exported(), Task.CHECK, dump=os.fspath(dump))
        replay = 'call it again with dump="DIR" to save the inputs, the outputs and the truth'
        if (
            not (compute or tolerance)
            and arguments.framework.name == "torch"
            and records[-1].failed_check in VALUE_CHECKS
        ):
            _excuse_if_eager_fails(records[-1], call, own)
        if edges is False or records[-1].status != Status.PASS:
            return Result(records, replay)

        count = {"edge_cases": edges} if type(edges) is int else {}
        sweep = call.experiment(
            name=f"{name}:edges".lstrip(":"), params="edges", passes=passes[-1], **count, **settings
        )
        only = edges if isinstance(edges, str) else ""
        swept = run_cases(arguments.gpu, Edges(call).declare, sweep, {}, Task.CHECK, only, os.fspath(dump))
    if not swept:
        raise ValueError(f"no edge case has {edges!r} in its id")
    return Result(records, f"to run it alone, call it again with edges={swept[-1].id!r}", swept)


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
        kernels: Also trace each kernel that a call launches.
        max_seconds: When to stop sampling, if the median is not yet precise.
        flops: The operations of a forward call, for its rate.
        kwargs: As for `check`.
    """
    arguments = Arguments(kernel, None, args, {**(kwargs or {}), **more_kwargs}, with_gradients=backward)
    call = DeclaredCall(arguments, Claims())
    with arguments.buffers_kept():
        record = call.discover()
        if record.status == Status.PASS:
            call.take_outputs_from_kernel()
            if backward and not any(slot.is_written and slot.has_gradient for slot in call.slots):
                raise ValueError("backward=True needs an argument that requires a gradient, and an output that has one")
            # The engine's own repeats take a quarter of the time that is set.
            timing = {"mode": mode, "kernels": kernels, "max_seconds": 4 * max_seconds}
            experiment = call.experiment(passes="train" if backward else "forward", timing=timing)
            declare = functools.partial(call.declare, flops=flops)
            (record,) = run_cases(arguments.gpu, declare, experiment, call.exported(), Task.TIME)
    if record.timing is None:
        raise RuntimeError(f"the kernel can't be timed: {record.reason}")
    return Timing(record)
