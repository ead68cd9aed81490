"""The `assay_check` fixture, and one report for the whole run. It imports Assay only once a test uses it."""

import hashlib
import itertools
import json
import random
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from assay import Result

_PROPERTY = "assay"
_MAX_NAME_BYTES = 160


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    group.addoption("--assay-report", default="assay-report.json", metavar="FILE", help="where to write the report")
    group.addoption("--assay-no-timing", action="store_true", help="only check")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # Under xdist, the records reach the controller with the tests' reports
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
    from assay.check.engine import engine_on

    # Two runs can be compared only on the same inputs.
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    numbers = itertools.count(1)

    def check(kernel: Any, reference: Any, /, *args: Any, **options: Any) -> "Result":
        __tracebackhide__ = True
        defaults = {"timed": not request.config.getoption("--assay-no-timing")}
        name = _case_name(request.node.nodeid + options.pop("name", ""), next(numbers))
        result = assay.check(kernel, reference, *args, name=name, **{**defaults, **options})
        device = result.cases[0].device
        environment = engine_on(None if device == "cpu" else int(device.partition(":")[2])).environment().to_json()
        found = {"environment": environment, "cases": [each.to_json() for each in (*result.cases, *result.edge_cases)]}
        request.node.user_properties.append((_PROPERTY, json.dumps(found)))
        result.require_passed()
        return result

    return check


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.file = config.invocation_params.dir / config.getoption("--assay-report")
        self.checks: list[dict[str, Any]] = []
        self.is_whole = True
        self.summary = ""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.is_whole &= not report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        texts = [str(value) for key, value in report.user_properties if key == _PROPERTY]
        report.user_properties[:] = [each for each in report.user_properties if each[0] != _PROPERTY]  # Not for JUnit
        if report.when == "teardown":
            self.checks += map(json.loads, texts)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self.checks:
            return
        from assay import _harness

        environment = max((each["environment"] for each in self.checks), key=len)
        stopped = session.shouldfail or session.shouldstop or exitstatus == pytest.ExitCode.INTERRUPTED
        cases = {case.id: case for each in self.checks for case in map(_harness.CaseRecord.from_json, each["cases"])}
        try:
            _harness.write_report(
                str(self.file),
                self.is_whole and not stopped,
                _harness.Environment.from_json(environment),
                list(cases.values()),
            )
            self.summary = f"Assay's report is in {self.file}"
        except (ValueError, RuntimeError) as error:
            self.summary = f"Assay's report was not written: {error}"
            session.exitstatus = exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            terminalreporter.write_line(self.summary)
