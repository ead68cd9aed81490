"""The `assay_check` fixture, its options, and one report for the whole run.

It imports Assay only once a test uses the fixture, or an earlier report lies in the way.
"""

import os
import sys
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_assay.cases import RESULTS, uses_fixture
from pytest_assay.dispatcher import OUTSET, WITHOUT_XDIST, WORKER_PLUGIN, Dispatcher, need_for_own_process
from pytest_assay.options import pytest_addoption, report_file
from pytest_assay.reporter import Reporter, hide_earlier_report

if TYPE_CHECKING:
    from assay import Result

__all__ = [
    "assay_check",
    "pytest_addoption",
    "pytest_cmdline_main",
    "pytest_configure",
    "pytest_load_initial_conftests",
    "pytest_runtest_makereport",
]


def _is_worker(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin(WORKER_PLUGIN)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """A conftest.py that crashes or fails to import ends the run before any other hook."""
    early_config.stash[OUTSET] = dict(os.environ), list(map(os.fspath, sys.path))
    file = report_file(early_config, early_config.known_args_namespace)
    report = None if _is_worker(early_config) else hide_earlier_report(file, early_config.rootpath)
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
    obstacle = need_for_own_process(config)
    if obstacle and config.option.assay_gate is not None:
        raise pytest.UsageError(f"--assay-gate runs tests in other processes, so it can't go with {obstacle}")
    if not obstacle:
        config.pluginmanager.register(Dispatcher(config))


@pytest.fixture
def assay_check(request: pytest.FixtureRequest) -> Callable[..., "Result"]:
    """`assay.assert_correct`, which also times the kernel and adds it to the report."""
    from assay.suite.fixture import Checker

    return Checker(request.node)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if uses_fixture(item):
        from assay.suite.fixture import for_transport

        results = item.stash.get(RESULTS, [])
        report.assay_checks = list(map(for_transport, results))
        report.assay_memory_failed = any(
            "memory" in each.checks and each.checks["memory"].status == "fail" for each in results
        )
        report.assay_check_failed = any(each.status in ("fail", "error", "cant_judge") for each in results)
        results.clear()
