"""The `assay_check` fixture, its options, and one report for the whole run.

It imports Assay only once a test uses the fixture, or an earlier report lies in the way.
"""

import argparse
import hashlib
import math
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest

if TYPE_CHECKING:
    from assay import Result
    from assay._harness import TestReport
    from assay.suite.gate import Gate
    from assay.suite.isolation import Isolation

_FIXTURE = "assay_check"
_DEFAULT_REPORT = "assay-report.json"
_MAX_NAME_BYTES = 160
RESULTS = pytest.StashKey[list["Result"]]()
"""Of a test's checks, until the report of its phase takes them."""
WORKER_PLUGIN = "assay-worker"
WITHOUT_XDIST: dict[str, object] = {"numprocesses": 0, "dist": "no", "distload": False, "tx": []}
_OUTSET = pytest.StashKey[tuple[dict[str, str], list[str]]]()
"""The environment and `sys.path`, before any conftest.py has changed them."""


def _share(value: object) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(str(value))) < 1:
            return share
    raise argparse.ArgumentTypeError(f"must be a share from 0 to 1, such as 0.05 for 5%, not {value!r}")


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number of seconds above 0")
    return float(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("assay").addoption
    add("--assay-report", metavar="FILE", help=f"where to write the report; {_DEFAULT_REPORT} by default")
    add("--assay-no-timing", action="store_true", help="only check")
    add(
        "--assay-timeout",
        metavar="SECONDS",
        type=_seconds,
        default=60.0,
        help="for one call of a kernel; 60 by default",
    )
    add("--assay-in-process", action="store_true", help="run checks in pytest's own process, which a crash then ends")
    add(
        "--assay-gate",
        metavar="REVISION",
        help="fail checks that are slower or less accurate than in this git revision",
    )
    add("--assay-threshold", metavar="SHARE", type=_share, help="the slowdown that is a regression; 0.05 by default")
    add("--assay-shared", metavar="PATH", action="append", default=[], help="a file or folder that both sides may load")
    add("--assay-no-counters", action="store_true", help="explain slower checks without Nsight Compute")


def threshold_of(item: pytest.Item) -> float | None:
    if not (marker := item.get_closest_marker("assay_threshold")):
        return cast(float | None, item.config.option.assay_threshold)
    try:
        return _share(marker.args[0] if len(marker.args) == 1 else marker.args)
    except argparse.ArgumentTypeError as error:
        pytest.fail(f"assay_threshold {error}", pytrace=False)


def _report_file(config: pytest.Config, options: Any) -> Path:
    return config.invocation_params.dir / str(options.assay_report or _DEFAULT_REPORT)


def _is_worker(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin(WORKER_PLUGIN)


def _hide_earlier_report(file: Path, project: Path) -> "TestReport | None":
    if not file.is_file():
        return None
    from assay._harness import TestReport

    with suppress(ValueError, RuntimeError):  # It is another run's, which matters only if this one turns out to need it
        report = TestReport(file, project)
        report.hide_earlier()
        return report
    return None


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """A conftest.py that crashes or fails to import ends the run before any other hook."""
    early_config.stash[_OUTSET] = dict(os.environ), list(map(os.fspath, sys.path))
    file = _report_file(early_config, early_config.known_args_namespace)
    report = None if _is_worker(early_config) else _hide_earlier_report(file, early_config.rootpath)
    outcome = yield
    if report and not outcome.excinfo:
        report.restore_earlier()
    if report:
        report.release()


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    if config.option.assay_gate is not None:
        vars(config.option).update(WITHOUT_XDIST)  # A gate's processes take turns
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "assay_threshold(share): the slowdown that fails this test under --assay-gate")
    only_lists = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly", "setupplan", "cacheshow")
    if _is_worker(config) or any(config.getoption(each, False) for each in only_lists):
        return
    # Under xdist, the records reach the controller with the tests' reports.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config))
    obstacle = _need_for_own_process(config)
    if obstacle and config.option.assay_gate is not None:
        raise pytest.UsageError(f"--assay-gate runs tests in other processes, so it can't go with {obstacle}")
    if not obstacle:
        config.pluginmanager.register(Dispatcher(config))


def _need_for_own_process(config: pytest.Config) -> str | None:
    is_gate = config.option.assay_gate is not None
    is_covered = "coverage" in sys.modules and sys.modules["coverage"].Coverage.current()
    needs = {
        "--assay-in-process": config.option.assay_in_process,
        "--pdb or --trace": config.getoption("usepdb", False) or config.getoption("trace", False),
        "plugins that are given as objects": config.invocation_params.plugins,
        "a debugger or coverage": not is_gate and (sys.gettrace() or is_covered or "pydevd" in sys.modules),
        "a plugin that is loaded from a conftest.py": _OUTSET not in config.stash,
    }
    return next((name for name, is_needed in needs.items() if is_needed), None)


def case_name(test_id: str, number: int) -> str:
    name = "".join(letter if letter.isprintable() else "_" for letter in test_id)
    if len(name.encode()) > _MAX_NAME_BYTES:
        name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") + hashlib.sha256(name.encode()).hexdigest()[:8]
    return name if number == 1 else f"{name}.{number}"


@pytest.fixture
def assay_check(request: pytest.FixtureRequest) -> Callable[..., "Result"]:
    """`assay.assert_correct`, which also times the kernel and adds it to the report."""
    from assay.suite.fixture import Checker

    return Checker(request.node)


def _uses_fixture(item: pytest.Item) -> bool:
    return _FIXTURE in getattr(item, "fixturenames", ()) or RESULTS in item.stash


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if _uses_fixture(item):
        from assay.suite.fixture import for_transport

        results = item.stash.get(RESULTS, [])
        report.assay_checks = list(map(for_transport, results))
        report.assay_memory_failed = any(
            "memory" in each.checks and each.checks["memory"].status == "fail" for each in results
        )
        report.assay_check_failed = any(each.status in ("fail", "error", "cant_judge") for each in results)
        results.clear()


def reason_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    told: Any = report.longrepr
    text = told[2] if isinstance(told, tuple | list) else getattr(getattr(told, "reprcrash", None), "message", told)
    return str(text).encode(errors="backslashreplace").decode()


def _mentions_fixture(file: Path) -> bool:
    return file.is_file() and _FIXTURE.encode() in file.read_bytes()


class Dispatcher:
    """Hands the tests that use the fixture to workers."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.runner: Isolation | Gate | None = None
        self.own_tests: set[str] = set()

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RuntimeError) as error:
            raise pytest.UsageError(f"--assay-gate: {error}") from None

    def started(self) -> "Isolation | Gate":
        if self.runner is None:
            from assay.suite import gate, isolation, messages, workers

            config, (environment, folders) = self.config, self.config.stash[_OUTSET]
            arguments, xdist_input = list(config.invocation_params.args), getattr(config, "workerinput", None)
            start = messages.Start(arguments, folders, config.option.assay_timeout, xdist_input=xdist_input)
            checkout = workers.Checkout(str(config.invocation_params.dir), environment, start)
            if config.option.assay_gate is None:
                self.runner = isolation.Isolation(config, checkout)
            else:
                with self.refusing():
                    self.runner = gate.Gate(config, checkout, _report_file(config, config.option))
        return self.runner

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """A worker then does its imports while this process does."""
        if self.runner is None and isinstance(collector, pytest.Module) and _mentions_fixture(collector.path):
            self.started()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        items = list(filter(_uses_fixture, session.items))
        goes_on = not session.testsfailed or self.config.option.continue_on_collection_errors
        if goes_on and (items or self.config.option.assay_gate is not None):
            with self.refusing():
                self.started().begin(items)
            self.own_tests = {item.nodeid for item in items}
        yield
        self.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if item.nodeid not in self.own_tests or (events := self.started().events_of(item)) is None:
            return None
        from assay.suite.isolation import replay

        replay(item, nextitem, events)
        return True

    def close(self) -> None:
        if self.runner:
            self.runner.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.close()
        if self.runner and not self.runner.is_fine:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self.runner.summary() if self.runner else ():
            terminalreporter.write_line(line)


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.file, self.project = _report_file(config, config.option), config.rootpath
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
        self.report = _hide_earlier_report(self.file, self.project)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.is_whole &= not report.failed
        if not report.passed and _mentions_fixture(self.project / report.fspath):
            from assay._harness import Status

            with self.complaining():
                status = Status.ERROR if report.failed else Status.SKIPPED
                self.begun().end_test(case_name(report.nodeid, 1), status, reason_of(report))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.own_tests.update(item.nodeid for item in session.items if _uses_fixture(item))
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

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.complaint:
            terminalreporter.write_line(f"Assay's report was not written: {self.complaint}")
        elif self.has_begun:
            terminalreporter.write_line(f"Assay's report is in {self.file}")
