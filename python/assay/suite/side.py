"""One side of a suite's gate: its workers, and all that they have found."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from assay import _harness
from assay._harness import CaseRecord, Environment, Status, TestReport
from assay.suite.isolation import followers
from assay.suite.messages import Purpose, Run
from assay.suite.workers import Event, Workers
from pytest_assay.cases import reason_of


@dataclasses.dataclass
class CheckedTest:
    item: pytest.Item
    events: list[Event]

    @property
    def reports(self) -> list[pytest.TestReport]:
        return [each for each in self.events if isinstance(each, pytest.TestReport)]

    @property
    def checks(self) -> list[tuple[str, list[str]]]:
        """The environment and the records of each."""
        return [check for report in self.reports for check in getattr(report, "assay_checks", [])]

    @property
    def records(self) -> list[CaseRecord]:
        return [CaseRecord.from_json(each) for _, records in self.checks for each in records]

    @property
    def failure(self) -> str:
        return next((reason_of(each) for each in self.reports if each.failed), "")


class SuiteSide:
    def __init__(self, workers: Workers, root: Path) -> None:
        self.workers, self.root = workers, root
        self.tests: dict[str, CheckedTest] = {}
        self.records: dict[str, CaseRecord] = {}
        self.owners: dict[str, str] = {}
        """The test of each case."""

    def check(self, items: Sequence[pytest.Item], purpose: Purpose) -> None:
        following = followers(item.nodeid for item in items)
        for item in items:
            events = list(self.workers.run(item, Run(item.nodeid, following.get(item.nodeid), purpose)))
            test = self.tests[item.nodeid] = CheckedTest(item, events)
            for record in test.records:
                if record.id not in self.records or self.records[record.id].status == Status.PASS:
                    self.records[record.id], self.owners[record.id] = record, item.nodeid
        self.workers.stop()

    def _tests_of(self, ids: Sequence[str]) -> list[CheckedTest]:
        return [self.tests[each] for each in dict.fromkeys(self.owners[each] for each in ids)]

    def start_on(self, items: Sequence[pytest.Item], slowdown: float = 1) -> None:
        """Starts a process that collects only these tests' files, unless this side has none of them."""
        paths = dict.fromkeys(self.root / os.path.relpath(item.path, item.config.rootpath) for item in items)
        checkout = self.workers.checkout
        if files := [str(each) for each in paths if each.is_file()]:
            start = dataclasses.replace(
                checkout.start, files=files, timeout_seconds=checkout.start.timeout_seconds * slowdown
            )
            self.workers.checkout = dataclasses.replace(checkout, start=start)
            self.workers.start()

    def prepare(self, ids: Sequence[str], slowdown: float = 1) -> None:
        self.start_on([test.item for test in self._tests_of(ids)], slowdown)

    def repeated(self, ids: Sequence[str], purpose: Purpose) -> list[CaseRecord]:
        """A record for each, from the process that was prepared."""
        tests, found = self._tests_of(ids), {}
        following = followers(test.item.nodeid for test in tests)
        for test in tests:
            name, earlier = test.item.nodeid, [records for _, records in test.checks]
            again = CheckedTest(
                test.item,
                list(
                    self.workers.run(test.item, Run(name, following.get(name), purpose, False, earlier, frozenset(ids)))
                ),
            )
            for each in (each for each in ids if self.owners[each] == name):
                found[each] = lost = CaseRecord()
                lost.end(
                    Status.ERROR, f"it ran in one process, but not in the next: {again.failure or 'it was skipped'}"
                )
            found |= {each.id: each for each in again.records if each.status != Status.SKIPPED}
        self.workers.stop()
        return [found[each] for each in ids]

    def time_again(self, ids: Sequence[str]) -> None:
        for each, repeat in zip(ids, self.repeated(ids, Purpose.TIME), strict=True):
            self.records[each].add_repeat(repeat)

    def explain(self, ids: Sequence[str], counters_for: Path | None) -> str | None:
        """Says why it has no counters, if they were wanted."""

        def profile(wrapper: list[str], chosen: list[str]) -> None:
            self.workers.wrapper = wrapper
            self.prepare(chosen, _harness.NCU_SLOWDOWN)
            self.repeated(chosen, Purpose.PROFILE)

        self.prepare(ids)
        traced, obstacle = self.repeated(ids, Purpose.TRACE), None
        if counters_for:
            traced, obstacle = _harness.with_counters(traced, counters_for, profile)
        for each, evidence in zip(ids, traced, strict=True):
            self.records[each].take_evidence(evidence)
        return obstacle

    def write(self, report: TestReport) -> None:
        report.begin()
        for test in self.tests.values():
            for environment, _ in test.checks:
                report.add_environment(Environment.from_json(environment))
        for record in self.records.values():
            report.add_case(record)
        report.finish(True, False)
        report.release()

    def update_reports(self) -> None:
        """They then carry the times of all processes."""
        for report in (each for test in self.tests.values() for each in test.reports):
            for _, records in getattr(report, "assay_checks", []):
                records[:] = [self.records[CaseRecord.from_json(each).id].to_json() for each in records]
