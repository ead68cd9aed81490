"""Runs one edge case, and remembers how it ended."""

import functools
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

from assay import _harness
from assay._errors import culprit_of, errors_noted, is_out_of_memory, last_line
from assay._harness import CaseRecord, Need, Status
from assay.check.call import DeclaredCall
from assay.check.engine import beside_others, engine_on
from assay.check.own_cases import checked_cases
from assay.sweep.autotuning import Autotuners
from assay.sweep.blame import Ending, Outcome, outcome_of
from assay.sweep.cases import Cases
from assay.sweep.changes import GIANT, Case, Change, lengths_in, text_of
from assay.sweep.compilers import Recompiles, only_small_triton_kernels
from assay.sweep.excuses import excuse_for
from assay.sweep.sizes import Role
from assay.sweep.tensors import Illegal

_MAX_NAME_BYTES = 200


class Runner:
    def __init__(self, cases: Cases, settings: Mapping[str, Any], recompiles: Recompiles) -> None:
        self.cases, self.settings, self.recompiles = cases, settings, recompiles
        self.autotuners = Autotuners()
        self.outcomes: dict[frozenset[Change], Outcome] = {}
        self.has_lost_device = False

    def run(self, case: Case, dump: str = "") -> Outcome:
        if dump or frozenset(case) not in self.outcomes:
            chosen = {each.subject: int(each.value) for each in case if each.aspect == "configuration"}
            rows = {size.name for size in self.cases.source.sizes if size.role is Role.ROW}
            long = {each.subject for each in case if each.is_extreme}
            with (
                self.autotuners.choosing(chosen, has_long_rows=bool(long & rows)),
                only_small_triton_kernels() if long else nullcontext(),
                self.recompiles.one_case(),
            ):
                outcome = self.outcomes[frozenset(case)] = self._outcome_with_room(case, dump)
            if outcome.ending is not Ending.PASSED:
                self.has_lost_device = not engine_on(self.cases.own.arguments.gpu).is_usable()
        return self.outcomes[frozenset(case)]

    def _name(self, case: Case) -> str:
        """A test's name gives way to the case's text, which selects it."""
        own = f"edges:{text_of(case)}".encode()[:_MAX_NAME_BYTES]
        prefix = self.settings["name"].encode()
        room = _MAX_NAME_BYTES - len(own) - 1
        return ((prefix[-room:] + b":" if prefix and room > 0 else b"") + own).decode(errors="ignore")

    def blank_record(self, case: Case) -> CaseRecord:
        record = CaseRecord()
        record.place(f"{self._name(case)}:forward:kernel", "forward")
        return record

    def _outcome_with_room(self, case: Case, dump: str) -> Outcome:
        gpu, work = self.cases.own.arguments.gpu, functools.partial(self._outcome, case, dump)
        if GIANT in case:
            return engine_on(gpu).claiming(Need.ALL_MEMORY, work)
        return beside_others(gpu, work, lambda outcome: outcome.lacks_memory)

    def _outcome(self, case: Case, dump: str) -> Outcome:
        outcome = None
        try:
            self._call_on_a_larger_problem(case)
            call = self.cases.own.sibling(_harness.as_reference(lambda: self.cases.arguments_for(case)))
            with call.state_kept():
                outcome = self._checked(call, case, dump)
        except Illegal as reason:
            return Outcome(Ending.DROPPED, str(reason))
        except Exception as error:  # After a device error, nothing can be put back
            why = f"{culprit_of(error) or 'it'} can't take it: {last_line(error)}"
            return outcome or Outcome(Ending.DROPPED, why, lacks_memory=is_out_of_memory(error))
        return outcome

    def _call_on_a_larger_problem(self, case: Case) -> None:
        if any(each.aspect == "after_larger" for each in case):
            lengths = lengths_in(case)
            sizes = [size for size in self.cases.source.sizes if size.name in lengths and not size.listed]
            longest = max(sizes, key=lambda size: size.example / lengths[size.name], default=None)
            larger = {**lengths, **({longest.name: longest.near(2 * longest.example + 1)} if longest else {})}
            call = self.cases.own.sibling(self.cases.source.arguments_at(larger))
            with call.state_kept():
                call.follow(self.cases.own)
                self._record(call, self._experiment(case), "")

    def _experiment(self, case: Case) -> dict[str, Any]:
        return {**self.settings, "name": self._name(case), "is_edge_case": True, "timing": {"enabled": False}}

    @staticmethod
    def _record(call: DeclaredCall, experiment: dict[str, Any], dump: str) -> CaseRecord:
        return checked_cases(call, experiment, dump)[-1]

    def _checked(self, call: DeclaredCall, case: Case, dump: str) -> Outcome:
        _harness.as_reference(lambda: self.cases.prepare(call, case))
        rows = _harness.as_reference(call.split_if_large)
        if GIANT in case and not rows:
            raise Illegal("the reference's rows are not independent, so it would need all of them in float64")
        run = functools.partial(self._record, call, {**self._experiment(case), **rows})
        with errors_noted() as errors:
            record = run(dump)
        outcome = outcome_of(record, errors)
        if record.status == Status.FAIL:
            with suppress(Exception):  # A failure stands unless it is explained
                if excuse := excuse_for(record, call, self.cases, case, run):
                    return Outcome(Ending.EXCUSED, excuse, record)
        return outcome
