"""The `assay_check` fixture, and one report for the whole run.

It imports Assay only once a test uses the fixture, or an earlier report lies in the way.
"""

import hashlib
import itertools
import random
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from assay import Result
    from assay._harness import TestReport

_FIXTURE = "assay_check"
_DEFAULT_REPORT = "assay-report.json"
_MAX_NAME_BYTES = 160
_RESULTS = pytest.StashKey[list["Result"]]()
"""Of a test's checks, until the report of its phase takes them."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    group.addoption("--assay-report", metavar="FILE", help=f"where to write the report; {_DEFAULT_REPORT} by default")
    group.addoption("--assay-no-timing", action="store_true", help="only check")


def _report_file(config: pytest.Config, options: Any) -> Path:
    return config.invocation_params.dir / str(options.assay_report or _DEFAULT_REPORT)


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
    report = _hide_earlier_report(_report_file(early_config, early_config.known_args_namespace), early_config.rootpath)
    outcome = yield
    if report and not outcome.excinfo:
        report.restore_earlier()
    if report:
        report.release()


def pytest_configure(config: pytest.Config) -> None:
    only_lists = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly", "setupplan", "cacheshow")
    # Under xdist, the records reach the controller with the tests' reports.
    if not hasattr(config, "workerinput") and not any(config.getoption(each, False) for each in only_lists):
        config.pluginmanager.register(Reporter(config))


def _case_name(test_id: str, number: int) -> str:
    name = "".join(letter if letter.isprintable() else "_" for letter in test_id)
    if len(name.encode()) > _MAX_NAME_BYTES:
        name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") + hashlib.sha256(name.encode()).hexdigest()[:8]
    return name if number == 1 else f"{name}.{number}"


@pytest.fixture
def assay_check(request: pytest.FixtureRequest) -> Callable[..., "Result"]:
    """`assay.assert_correct`, which also times the kernel and adds it to the report."""
    import assay

    # Two runs can be compared only on the same inputs.
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    numbers = itertools.count(1)
    results = request.node.stash.setdefault(_RESULTS, [])

    def check(kernel: Any, reference: Any, /, *args: Any, **options: Any) -> "Result":
        __tracebackhide__ = True
        defaults = {"timed": not request.config.getoption("--assay-no-timing")}
        name = _case_name(request.node.nodeid + options.pop("name", ""), next(numbers))
        result = assay.check(kernel, reference, *args, name=name, **{**defaults, **options})
        results.append(result)
        result.require_passed()
        return result

    return check


def _uses_fixture(item: pytest.Item) -> bool:
    return _FIXTURE in getattr(item, "fixturenames", ()) or _RESULTS in item.stash


def _for_transport(result: "Result") -> tuple[str, list[str]]:
    from assay.check.engine import engine_on

    index = result.cases[0].device.partition(":")[2]
    environment = engine_on(int(index) if index else None).environment()
    return environment.to_json(), [each.to_json() for each in result.summed_up]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if _uses_fixture(item):
        results = item.stash.get(_RESULTS, [])
        report.assay_checks = list(map(_for_transport, results))
        report.assay_check_failed = any(each.status in ("fail", "error", "cant_judge") for each in results)
        results.clear()


def _reason_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    told: Any = report.longrepr
    text = told[2] if isinstance(told, tuple | list) else getattr(getattr(told, "reprcrash", None), "message", told)
    return str(text).encode(errors="backslashreplace").decode()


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
        module = self.project / report.fspath
        if not report.passed and module.is_file() and _FIXTURE.encode() in module.read_bytes():
            from assay._harness import Status

            with self.complaining():
                status = Status.ERROR if report.failed else Status.SKIPPED
                self.begun().end_test(_case_name(report.nodeid, 1), status, _reason_of(report))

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

        own, name = self.begun(), _case_name(report.nodeid, 1)
        for environment, cases in getattr(report, "assay_checks", []):
            own.add_environment(Environment.from_json(environment))
            for case in cases:
                own.add_case(CaseRecord.from_json(case))
        if report.passed and report.when == "setup":
            own.start_test(name)
        elif not report.passed and not getattr(report, "assay_check_failed", False):
            own.end_test(name, Status.SKIPPED if report.skipped else Status.ERROR, _reason_of(report))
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
