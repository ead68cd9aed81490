"""Hands the tests that use the fixture to workers."""

import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from pytest_assay.cases import mentions_fixture, uses_fixture
from pytest_assay.options import report_file

if TYPE_CHECKING:
    from assay.suite.gate import Gate
    from assay.suite.isolation import Isolation

WORKER_PLUGIN = "assay-worker"
WITHOUT_XDIST: dict[str, object] = {"numprocesses": 0, "dist": "no", "distload": False, "tx": []}
OUTSET = pytest.StashKey[tuple[dict[str, str], list[str]]]()
"""The environment and `sys.path`, before any conftest.py has changed them."""


def need_for_own_process(config: pytest.Config) -> str | None:
    is_gate = config.option.assay_gate is not None
    is_covered = "coverage" in sys.modules and sys.modules["coverage"].Coverage.current()
    needs = {
        "--assay-in-process": config.option.assay_in_process,
        "--pdb or --trace": config.getoption("usepdb", False) or config.getoption("trace", False),
        "plugins that are given as objects": config.invocation_params.plugins,
        "a debugger or coverage": not is_gate and (sys.gettrace() or is_covered or "pydevd" in sys.modules),
        "a plugin that is loaded from a conftest.py": OUTSET not in config.stash,
    }
    return next((name for name, is_needed in needs.items() if is_needed), None)


class Dispatcher:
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

            config, (environment, folders) = self.config, self.config.stash[OUTSET]
            arguments, xdist_input = list(config.invocation_params.args), getattr(config, "workerinput", None)
            start = messages.Start(arguments, folders, config.option.assay_timeout, xdist_input=xdist_input)
            checkout = workers.Checkout(str(config.invocation_params.dir), environment, start)
            if config.option.assay_gate is None:
                self.runner = isolation.Isolation(config, checkout)
            else:
                with self.refusing():
                    self.runner = gate.Gate(config, checkout, report_file(config, config.option))
        return self.runner

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """A worker then does its imports while this process does."""
        if self.runner is None and isinstance(collector, pytest.Module) and mentions_fixture(collector.path):
            self.started()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        items = list(filter(uses_fixture, getattr(session, "items", ())))  # Before pytest 8, xdist's has none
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

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for line in self.runner.summary() if self.runner else ():
            terminalreporter.write_line(line)
