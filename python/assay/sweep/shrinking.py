"""Makes a failing edge case as simple and as small as it can be."""

from collections.abc import Callable

from assay.sweep.changes import GIANT, Case, Change, lengths_in
from assay.sweep.runner import Runner
from assay.sweep.sizes import Role

_MAX_RESIZINGS = 10
"""Each may have the kernel compiled again."""
_MAX_ELEMENTS = 1 << 24


class Shrinker:
    def __init__(self, runner: Runner, case: Case, is_allowed: Callable[[Change], bool]) -> None:
        self.runner, self.case, self.is_allowed = runner, case, is_allowed
        self.first = runner.run(case)

    def _keeps(self, simpler: Case) -> bool:
        if not simpler or self.runner.has_lost_device or not all(map(self.is_allowed, simpler)):
            return False
        outcome = self.runner.run(simpler)
        assert self.first.record is not None
        is_alike = outcome.record is not None and outcome.record.failed_check == self.first.record.failed_check
        if is_alike and outcome.ending is self.first.ending:
            self.case = simpler
        return self.case is simpler

    def needed_changes(self) -> Case:
        """What an earlier call has left behind stays in this process, so that call can't be left out."""
        if GIANT in self.case:
            return self.case
        for aspect in dict.fromkeys(each.aspect for each in reversed(self.case) if each.aspect != "after_larger"):
            self._keeps(tuple(each for each in self.case if each.aspect != aspect))
        for change in reversed(self.case):
            if change.aspect != "after_larger":
                self._keeps(tuple(each for each in self.case if each != change))
        return self.case

    def smallest(self) -> Case:
        source, tries = self.runner.cases.source, _MAX_RESIZINGS
        if source.largest_at(lengths_in(self.case)) > max(_MAX_ELEMENTS, source.largest_at({})):
            return self.case  # Its size is the point
        if any(each.aspect in ("after_larger", "configuration") for each in self.case):
            return self.case
        for size in (each for each in source.sizes if each.role is not Role.MODEL and not each.listed):
            is_extreme = any(each.subject == size.name and each.is_extreme for each in self.case)
            others = [each for each in self.case if (each.subject, each.aspect) != (size.name, "length")]
            passing, failing = 0, lengths_in(self.case).get(size.name, size.example)
            for attempt in range(2 if is_extreme else 5):
                length = size.near(1 if attempt == 0 else int((passing * failing) ** 0.5) | 1)
                if not passing < length < failing or (tries := tries - 1) < 0:
                    break
                resized = [*others, Change.length(size.name, length)]
                if self._keeps(tuple(sorted(resized, key=lambda each: each.aspect != "length"))):
                    failing = length
                else:
                    passing = length
        return self.case
