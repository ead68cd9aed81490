"""Checks and times one call in the caller's process."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

from assay import _harness
from assay._errors import Unmatched, describe, interruptions_deferred
from assay._harness import CaseRecord, Cause, Ending, Status, Task
from assay._types import arithmetic_named
from assay.check.arguments import Arguments, Function
from assay.check.batches import batched_slots
from assay.check.call import DeclaredCall
from assay.check.engine import beside_others, engine_on, run_cases
from assay.check.kernel import Claims
from assay.check.own_cases import checked_cases, treatment
from assay.check.results import Result, Timing
from assay.check.settings import settings_kept
from assay.sweep.example import with_rules_kept
from assay.sweep.inputs import inputs_among
from assay.sweep.sweep import Request, Sweep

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
    edges: bool | int | str | None = None,
    never: str | Iterable[str] = (),
    deterministic: bool = False,
    batch_invariant: bool = False,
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
        edges: By default a short sweep follows, over other sizes, layouts and values. True makes it thorough, and so
            does a number, which sets its random cases. False leaves it out. A text runs the case that it names, or
            those whose ids contain it.
        never: The kinds of input that never occur, as a failure names them, such as "strided".
        deterministic: Claims the same bits in every run.
        batch_invariant: Claims that a row of the outputs has the same bits whatever else is in the batch.
        consumes_saved: Lets the backward pass overwrite its upstream gradients and what was saved, so that it can't run
            twice. `assay.scratch` lets the forward pass overwrite an argument.
        timed: Also time it, if it passes.
        seed: Of the upstream gradients and of all other values that the checks make.
        dump: A folder for the inputs, outputs and truth, as .npy files.
        name: Starts the case's id.
        kwargs: Keyword arguments for both functions, where their names are among those above. Others can be given
            as they are.
    """
    if not (edges is None or isinstance(edges, bool | str) or (isinstance(edges, int) and edges >= 0)):
        raise ValueError(f"edges is True, False, a number of random cases or a case's text, not {edges!r}")
    keywords = {**(kwargs or {}), **more_kwargs}
    inputs = inputs_among(args, keywords)

    def make(lengths: Mapping[str, int]) -> Arguments:
        return Arguments(
            kernel, reference, *(inputs.spliced(args, keywords, lengths, seed) if inputs else (args, keywords))
        )

    claims = Claims(
        arithmetic_named(compute), arithmetic_named(accumulate), deterministic, consumes_saved, batch_invariant
    )
    settings = {
        "name": name,
        "seed": seed,
        "timing": {"enabled": timed},
        **({"tolerance": tolerance} if tolerance else {}),
    }
    options = {"compute": claims.compute, "accumulate": claims.accumulate, "tolerance": tolerance, "seed": seed}
    options |= {"deterministic": deterministic, "consumes_saved": consumes_saved}
    given = {option: value for option, value in options.items() if value}
    request = Request(edges, never, settings, given, os.fspath(dump), inputs, make)
    checked = functools.partial(_check_by_its_rules, claims=claims, request=request)
    return _beside_others(lambda: make({}), checked, lambda result: result.cases[-1])


def _beside_others(
    make: Callable[[], Arguments], work: Callable[[Arguments], Value], record_of: Callable[[Value], CaseRecord]
) -> Value:
    unused = [make()]  # A second try needs new ones, since a call adds to them
    return beside_others(
        unused[0].gpu,
        lambda: work(unused.pop() if unused else make()),
        lambda value: record_of(value).cause == Cause.OUT_OF_MEMORY,
    )


def _check_by_its_rules(arguments: Arguments, claims: Claims, request: Request) -> Result:
    result = _check(call := DeclaredCall(arguments, claims), request)
    has_raised_later = result.cases[-1].status == Status.ERROR and call.reference is not None
    may_rely_on_a_rule = result.cases[-1].failed_check == "after_timing" or has_raised_later
    if (
        may_rely_on_a_rule
        and engine_on(arguments.gpu).is_usable()
        and (ruled := with_rules_kept(arguments, has_raised_later))
    ):
        # Some checks give it other values, which break such a rule.
        result = _check(DeclaredCall(ruled, claims), request)
    return result


def _leaving_no_trace(call: DeclaredCall, name: str, work: Callable[[Callable[[str], None]], Value]) -> Value:
    """`work` gets a function that says what it is at."""
    subject, done = name or call.op, []
    try:
        with interruptions_deferred(), settings_kept(call.arguments.gpu), call.state_kept():
            done.append(
                _harness.with_heartbeat(
                    subject, STALL_SECONDS, lambda show: work(lambda text: show(f"{subject}, {text}"))
                )
            )
    except Exception:
        if not done or engine_on(call.arguments.gpu).is_usable():  # Otherwise nothing can be put back
            raise
    return done[0]


def _check(call: DeclaredCall, request: Request) -> Result:
    def work(show: Callable[[str], None]) -> Result:
        result = _own_result(call, dict(request.settings), request.dump)
        if request.edges is False or not result.passed:
            return result
        swept = Sweep(call, request, show).run()
        if swept.has_too_few:
            result.cases[-1].end_unjudged("its own case passes, but next to none of the edge cases could run")
        return Result(result.cases, swept=swept)

    return _leaving_no_trace(call, request.settings["name"], work)


def _own_result(call: DeclaredCall, settings: dict[str, Any], dump: str) -> Result:
    torch = sys.modules.get("torch")
    first = call.discover(settings["name"], with_parameters=torch is not None and torch.is_grad_enabled())
    if first.status not in (Status.PASS, Status.FAIL):
        return Result([first])
    try:
        _harness.as_reference(call.take_outputs_from_reference)
        rows = _harness.as_reference(call.split_if_large) if treatment.get().task == Task.CHECK else {}
        if call.claims.batch_invariant:
            call.batched = _harness.as_reference(lambda: batched_slots(call))
    except Unmatched as refusal:
        raise ValueError(str(refusal)) from None
    except Exception as error:
        told = describe(error)
        first.end(Status.ERROR, told.text, Cause.OUT_OF_MEMORY if told.ending == Ending.OUT_OF_MEMORY else Cause.OTHER)
        return Result([first])

    records = checked_cases(call, {**settings, **rows}, dump)
    if first.status == Status.FAIL and records[-1].status == Status.PASS:
        return Result([first])
    return Result(records, 'call it again with dump="DIR" to save the inputs, the outputs and the truth')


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
    keywords = {**(kwargs or {}), **more_kwargs}
    if inputs := inputs_among(args, keywords):
        args, keywords = inputs.spliced(args, keywords, {}, 0)

    def make() -> Arguments:
        return Arguments(kernel, None, args, keywords, with_gradients=backward)

    def measure(call: DeclaredCall) -> CaseRecord:
        if (first := call.discover(with_parameters=backward)).status not in (Status.PASS, Status.FAIL):
            return first
        call.take_outputs_from_kernel()
        if backward and not any(slot.is_written and slot.has_gradient for slot in call.slots):
            raise ValueError("backward=True needs an argument that requires a gradient, and an output that has one")
        # The engine's own repeats take a quarter of the time that is set.
        timing = {"mode": mode, "kernels": kernels, "max_seconds": 4 * max_seconds}
        experiment = call.experiment(passes="train" if backward else "forward", timing=timing)
        declare = functools.partial(call.declare, flops=flops)
        return run_cases(call.arguments.gpu, declare, experiment, call.exported(), Task.TIME)[0]

    def attempt(arguments: Arguments) -> CaseRecord:
        call = DeclaredCall(arguments, Claims(consumes_saved=consumes_saved))
        return _leaving_no_trace(call, "", lambda show: measure(call))

    record = _beside_others(make, attempt, lambda record: record)
    if record.timing is None:
        raise RuntimeError(f"the kernel can't be timed: {record.reason}")
    return Timing(record)
