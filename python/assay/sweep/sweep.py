"""Goes through a call's edge cases until one fails, and around whatever the kernel or the reference refuses."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assay._harness import Status
from assay.check.arguments import Arguments
from assay.check.call import DeclaredCall
from assay.check.results import Swept
from assay.sweep.blame import Ending, as_failure
from assay.sweep.cases import Cases
from assay.sweep.changes import GIANT, Case, Change, case_named, checked_kinds, lengths_in, text_of
from assay.sweep.compilers import Recompiles
from assay.sweep.declared_sizes import DeclaredSizes
from assay.sweep.example import Example
from assay.sweep.giant import giant_case
from assay.sweep.hazards import Targets
from assay.sweep.inputs import Inputs
from assay.sweep.learnt_sizes import LearntSizes
from assay.sweep.plan import Levels, Plan, broadcasting_axes, layout_levels, position_tables, upstream_levels
from assay.sweep.runner import Runner
from assay.sweep.shrinking import Shrinker
from assay.sweep.sizes import Lengths, Source
from assay.sweep.wording import advice_for, blamed_kind, coverage_text, reproduction

_RANDOM_CASES = 8
_RECOMPILED_CASES = 8


@dataclass(frozen=True)
class Request:
    edges: bool | int | str | None
    never: str | Iterable[str]
    settings: Mapping[str, Any]
    options: Mapping[str, Any]
    """Those that its user gave, which a reproduction repeats."""
    dump: str
    inputs: Inputs | None
    make: Callable[[Lengths], Arguments]


class Sweep:
    def __init__(self, own: DeclaredCall, request: Request, show: Callable[[str], None]) -> None:
        assert own.reference is not None
        self.own, self.request, self.show, self.seed = own, request, show, request.settings["seed"]
        self.is_thorough, self.reference = request.edges is not None, own.reference
        own.state.reset()
        self.example = Example(own.arguments, own.reference.outline, self.seed)
        self.source = self._source()
        axes = [f"{each.name}_{axis}" for each in self.example.tensors for axis in range(len(each.shape))]
        self.never = checked_kinds(request.never, request.inputs.sizes if request.inputs else axes)
        recompiles = Recompiles(_RECOMPILED_CASES if self.is_thorough else 0)
        self.runner = Runner(Cases(own, self.source, self.seed), request.settings, recompiles)
        self.left_out = dict(self.source.left_out)
        self.proven: set[Change] = set()
        self.refused: set[Change] = set()

    def _source(self) -> Source:
        own, request = self.own, self.request
        if request.inputs:
            return DeclaredSizes(request.inputs, request.make, own.arguments, self.reference.outline, own.outline_of)
        shared = set(own.state.counterparts.values())
        held = [each for path, each in own.state.of_kernel.tensors.items() if path not in shared]
        return LearntSizes(self.example, {length for each in held for length in each.shape}, own.outline_of)

    def _levels(self) -> dict[str, Levels]:
        tensors, own = self.example.tensors, self.own
        targets = Targets(tensors, self.reference.outline, self.reference.only_moves())
        data = {
            level: [Change(tensor.name, "data", hazard) for tensor, hazard in changes]
            for level, changes in targets.levels(self.is_thorough).items()
        }
        dead = self.runner.cases.dead_in_example([each.name for each in targets.free])
        data["dead"] = [Change(name, "data", "dead") for name in dead]
        # A stride that is passed as a number would have to follow.
        is_told = any("stride" in str(path[1]) or str(path[1]).startswith("ld") for path in self.example.integers)
        updated = [] if self.is_thorough else self.reference.outline.overwritten
        movable = [each for each in tensors if not (is_told or each.stays or each.name in updated)]
        return {
            "data": data,
            "layout": layout_levels(movable, self.is_thorough),
            "upstream": upstream_levels() if own.wants_gradients else {},
            "form": self._forms(),
        }

    def _forms(self) -> Levels:
        """An axis grows only if the reference uses what is added, and a table only if it doesn't."""
        axes, tables = broadcasting_axes(self.example.tensors, self.is_thorough), position_tables(self.example.tensors)
        unused_axes, unused_rows = (self.runner.cases.with_unused_additions(tuple(each)) for each in (axes, tables))
        return {
            "broadcast": [each for each in axes if each.subject not in unused_axes],
            "spare rows": tables if len(unused_rows) == len(tables) else [],
        }

    def _planned(self) -> Iterator[Case]:
        plan, edges = Plan(self.source, self._levels(), self.seed), self.request.edges
        if not self.is_thorough:
            yield from plan.short()
            return
        yield from plan.thorough(edges if type(edges) is int else _RANDOM_CASES)
        tuned = dict(self.runner.autotuners.configurations)
        for index in range(max(map(len, tuned.values()), default=0)):
            yield tuple(Change(name, "configuration", str(index)) for name, each in tuned.items() if index < len(each))
        if all(map(self._is_allowed, giant := giant_case(self.source))):
            yield giant

    def _selected(self, text: str) -> list[Case]:
        names = [size.name for size in self.source.sizes], [each.name for each in self.example.tensors]
        if case := case_named(text, *names):
            return [case]
        if cases := [each for each in self._planned() if each and text in f":{text_of(each)}:"]:
            return cases
        raise ValueError(f"no edge case has {text!r} in its id")

    def _is_allowed(self, change: Change) -> bool:
        kinds = {change.kind, *([f"other {change.subject}"] if change.aspect == "length" else [])}
        return change not in self.refused and not kinds & self.never

    def _is_legal(self, case: Case) -> bool:
        """Whether an exception on it is a failure: its user has declared its sizes, or the kernel takes its form."""
        listed = {size.name for size in self.source.sizes if size.listed}
        form = tuple(each for each in case if each.aspect != "data")
        is_declared = all(each.aspect == "length" and (each.subject in listed or not each.is_extreme) for each in form)
        if self.request.inputs and is_declared:
            return True
        return form != case and (not form or self._run(form) in (Ending.PASSED, Ending.FAILED))

    def _run(self, case: Case) -> Ending:
        self.show(f"edge case {len(self.runner.outcomes) + 1} ({text_of(case)})")
        ending = self.runner.run(case).ending
        if ending is Ending.PASSED:
            self.proven.update(case)
        return ending

    def _failure_in(self, planned: Case, is_exact: bool) -> Case:
        """Empty unless it finds one. What isn't taken is narrowed down to single changes, and the rest runs without."""
        case = tuple(filter(self._is_allowed, planned))
        if not case or (ending := self._run(case)) is Ending.PASSED:
            return ()
        if ending is Ending.FAILED or self.runner.has_lost_device:
            return case
        if ending is Ending.EXCUSED:
            self.proven.update(each for each in case if each.aspect != "data")
        suspects = [each for each in case if each not in self.proven]
        if len(suspects) > 1 and not is_exact and GIANT not in case:
            if failure := self._failure_among(case, suspects):
                return failure
            if self.refused.intersection(case):
                return self._failure_in(case, is_exact)
        if ending is Ending.RAISED and self._is_legal(case):
            return case
        self.left_out[text_of(suspects or case)] = self.runner.run(case).reason
        if len(suspects) == 1 and ending is not Ending.EXCUSED:
            self.refused.update(suspects)
        return ()

    def _failure_among(self, case: Case, suspects: list[Change]) -> Case:
        """A long size comes after the others, since only they make it affordable."""
        for suspect in sorted(suspects, key=lambda each: (each.aspect != "length", each.is_extreme)):
            part = tuple(each for each in case if each == suspect or each in self.proven)
            if failure := self._failure_in(part, is_exact=True):
                return failure
        return ()

    def run(self) -> Swept:
        edges = self.request.edges
        try:
            cases = self._selected(edges) if isinstance(edges, str) else self._planned()
            failures = (self._failure_in(each, isinstance(edges, str)) for each in cases)
            failure = next(filter(None, failures), ())
            swept = self._summary(failure)
            if failure:
                self._add_failure(swept, failure)
            return swept
        finally:
            self.runner.recompiles.forget()

    def _summary(self, failure: Case) -> Swept:
        outcomes = {case: each for case, each in self.runner.outcomes.items() if case != frozenset(failure)}
        records = []
        for outcome in outcomes.values():
            if outcome.record and outcome.ending not in (Ending.PASSED, Ending.FAILED):
                outcome.record.leave_out(outcome.reason)
            records += [outcome.record] if outcome.record else []
        passed = sum(each.status == Status.PASS for each in records)
        tried = sum(each.ending is not Ending.SPARED for each in outcomes.values())
        has_too_few = not failure and passed <= 1 and 4 * passed < tried
        return Swept(
            records,
            coverage_text(
                {change for case, each in outcomes.items() if each.ending is Ending.PASSED for change in case}
            ),
            self.left_out,
            has_too_few,
        )

    def _add_failure(self, swept: Swept, case: Case) -> None:
        self.show("shrinking a failure")
        needed, shrinker = case, Shrinker(self.runner, case, self._is_allowed)
        if not isinstance(self.request.edges, str):
            needed, case = shrinker.needed_changes(), shrinker.smallest()
        outcome = self.runner.run(case, "" if self.runner.has_lost_device else self.request.dump)
        outcome = outcome if outcome.record and outcome.ending is not Ending.PASSED else shrinker.first
        record = outcome.record or self.runner.blank_record(case)
        if outcome.ending not in (
            Ending.FAILED,
            Ending.RAISED,
        ):  # It has cost the device, through no fault of the kernel
            record.end_unjudged(outcome.reason)
        elif outcome.ending is Ending.RAISED:
            as_failure(record)
        configurations = self.runner.autotuners.configurations
        kind = "giant" if GIANT in case else blamed_kind(needed, self.proven)
        record.add_advice(advice_for(case, kind, configurations, self.runner.has_lost_device))
        swept.cases = [*(each for each in swept.cases if each.id != record.id), record]
        if not self.runner.has_lost_device and self.source.largest_at(lengths_in(case)) <= 1 << 24:
            swept.arguments = self.runner.cases.arguments_for(case).as_given()
        swept.reproduction = reproduction(
            self.own.arguments, self.request.options, case, self.request.inputs is not None
        )
