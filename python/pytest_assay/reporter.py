"""Keeps one report of the whole run, whatever becomes of its tests."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_assay.cases import case_name, mentions_fixture, reason_of, uses_fixture
from pytest_assay.options import report_file

if TYPE_CHECKING:
    from assay._harness import TestReport


def hide_earlier_report(file: Path, project: Path) -> "TestReport | None":
    if not file.is_file():
        return None
    from assay._harness import TestReport

    with suppress(ValueError, RuntimeError):  # It is another run's, which matters only if this one turns out to need it
        report = TestReport(file, project)
        report.hide_earlier()
        return report
    return None


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.file, self.project = report_file(config, config.option), config.rootpath
        self.report: TestReport | None = None
        self.has_begun = False
        self.may_restore = not config.option.assay_report
        """Whether an earlier report is none of this run's business, as long as no test uses the fixture."""
        self.is_whole = True
        self.own_tests: set[str] = set()
        self.ended_tests: set[str] = set()
        self.complaint = ""

    @contextmanager
    def complaining(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RuntimeError) as error:
            self.complaint = self.complaint or str(error)

    def begun(self) -> "TestReport":
        from assay._harness import TestReport

        if self.complaint:
            raise RuntimeError(self.complaint)
        self.report = self.report or TestReport(self.file, self.project)
        if not self.has_begun:
            self.report.begin()
            self.has_begun = True
        return self.report

    def let_go(self) -> None:
        if self.report and self.may_restore:
            self.report.restore_earlier()
        if self.report:
            self.report.release()
        self.report = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self.report = hide_earlier_report(self.file, self.project)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.is_whole &= not report.failed
        if not report.passed and mentions_fixture(self.project / report.fspath):
            from assay._harness import Status

            with self.complaining():
                status = Status.ERROR if report.failed else Status.SKIPPED
                self.begun().end_test(case_name(report.nodeid, 1), status, reason_of(report))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.own_tests.update(item.nodeid for item in session.items if uses_fixture(item))
        if self.own_tests or self.has_begun:
            with self.complaining():
                self.begun()
        elif self.is_whole:
            self.let_go()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        has_crashed = report.when not in ("setup", "call", "teardown")  # As xdist says of a worker
        self.is_whole &= not has_crashed
        if report.when == "teardown":
            self.ended_tests.add(report.nodeid)
        if hasattr(report, "assay_checks"):
            self.own_tests.add(report.nodeid)
        if report.nodeid in self.own_tests:
            with self.complaining():
                self.record(report)

    def record(self, report: pytest.TestReport) -> None:
        from assay._harness import CaseRecord, Environment, Status

        own, name = self.begun(), case_name(report.nodeid, 1)
        for environment, cases in getattr(report, "assay_checks", []):
            own.add_environment(Environment.from_json(environment))
            for case in cases:
                own.add_case(CaseRecord.from_json(case))
        if report.passed and report.when == "setup":
            own.start_test(name)
        elif not report.passed and not getattr(report, "assay_check_failed", False):
            own.end_test(name, Status.SKIPPED if report.skipped else Status.ERROR, reason_of(report))
        elif report.when == "call":
            own.end_test(name, None, "")

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self.has_begun:
            was_interrupted = exitstatus == pytest.ExitCode.INTERRUPTED and self.is_whole
            is_complete = self.is_whole and not was_interrupted and len(self.ended_tests) >= session.testscollected
            with self.complaining():
                self.begun().finish(is_complete, was_interrupted)
        self.may_restore &= self.is_whole and exitstatus != pytest.ExitCode.INTERRUPTED
        self.let_go()
        if self.complaint:
            session.exitstatus = exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.complaint:
            terminalreporter.write_line(f"Assay's report was not written: {self.complaint}")
        elif self.has_begun:
            terminalreporter.write_line(f"Assay's report is in {self.file}")
