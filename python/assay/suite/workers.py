"""pytest's side of its workers. One that crashes, hangs or breaks CUDA costs its test, and is replaced."""

import dataclasses
import os
import signal
import socket
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal

import pytest

from assay import _harness
from assay.suite.messages import Collected, Done, Reported, Run, Shared, Start, Warned
from assay.suite.private import new_temporary_folder
from assay.warm.client import LAUNCHER, WarmParent, control_sockets
from assay.warm.imports import Import

_ENDING_SECONDS = 30
_SHOWN_OUTPUT_BYTES = 4000
Event = pytest.TestReport | warnings.WarningMessage


@dataclass(frozen=True)
class Checkout:
    """Where a suite's workers run, and with what."""

    folder: str
    environment: dict[str, str]
    start: Start


class WorkerLost(Exception):
    def __init__(self, text: str, has_hung: bool = False) -> None:
        super().__init__(text)
        self.has_hung = has_hung


def _started(words: Sequence[str], streams: Sequence[int], checkout: Checkout) -> int:
    process = subprocess.Popen(
        words,
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        cwd=checkout.folder,
        env=checkout.environment,
        process_group=0,
    )
    process.returncode = 0  # It is waited for by its id, as a forked one is
    return process.pid


class Worker:
    def __init__(self, start: Start, is_captured: bool, launch: Callable[[Sequence[int]], int]) -> None:
        self.timeout_seconds = start.timeout_seconds
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        own_end, its_end = socket.socketpair()
        with its_end:
            self.pid = launch((its_end.fileno(), *([self.output.fileno()] * 2 if is_captured else (1, 2))))
        self.connection = Connection(own_end.detach())
        self.exit_code: int | None = None
        self.collected: Collected | None = None
        self.send(start)

    def send(self, message: Start | Run | None) -> None:
        with suppress(OSError):  # The wait for its answer says what became of it
            self.connection.send(message)

    def _has_ended(self) -> bool:
        if self.exit_code is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.exit_code = os.waitstatus_to_exitcode(ended[1])
        return self.exit_code is not None

    def receive(self) -> Any:
        # A process that it has forked keeps the socket open, so its closing is not the only sign of an end.
        with suppress(EOFError, OSError):
            while not (self._has_ended() and not self.connection.poll()):
                if self.connection.poll(0.1):
                    return self.connection.recv()
        self.wait(_ENDING_SECONDS)
        raise self._loss()

    def _loss(self) -> WorkerLost:
        code = self.exit_code or 0
        if code == _harness.HUNG_EXIT_CODE:
            return WorkerLost(f"no call returned for {self.timeout_seconds:g} s; --assay-timeout allows more", True)
        ending = f"crashed with signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        self.output.seek(0)
        printed = self.output.read()[:_SHOWN_OUTPUT_BYTES].decode(errors="replace")
        return WorkerLost(f"the test's process {ending}\n{printed}".rstrip())

    def wait(self, patience_seconds: float) -> None:
        """Then it is killed, with all that it has started."""
        deadline = time.monotonic() + patience_seconds
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(0.002)
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        if self.exit_code is None:
            self.exit_code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def close(self, patience_seconds: float) -> None:
        self.send(None)
        self.wait(patience_seconds)
        self.connection.close()
        self.output.close()


class Workers:
    """One at a time. The first shows what to import, and later ones are forked from a parent that has done so."""

    def __init__(self, config: pytest.Config, checkout: Checkout) -> None:
        self.config, self.checkout = config, checkout
        self.worker: Worker | None = None
        self.parent: WarmParent | None = None
        self.imports: list[Import] | None = None
        self.wrapper: Sequence[str] = ()

    def warm_parent(self) -> WarmParent | None:
        if self.parent is None and self.imports is not None:
            own_end, its_end = control_sockets()
            with its_end:
                streams = (its_end.fileno(), subprocess.DEVNULL, subprocess.DEVNULL)
                self.parent = WarmParent(_started([*LAUNCHER, "warm-parent"], streams, self.checkout), own_end)
            for each in self.imports:
                self.parent.learn(each)
        return self.parent

    def _launch(self, streams: Sequence[int]) -> int:
        parent = None if self.wrapper else self.warm_parent()
        forked = parent.fork(["pytest-worker"], streams, True, {}, self.checkout.folder) if parent else None
        return forked or _started([*self.wrapper, *LAUNCHER, "pytest-worker"], streams, self.checkout)

    def start(self) -> Worker:
        """It collects meanwhile."""
        if self.worker is None:
            start = self.checkout.start
            if self.config.getoption("basetemp"):  # Each session empties its own
                start = dataclasses.replace(
                    start, arguments=[*start.arguments, f"--basetemp={new_temporary_folder(self.config)}"]
                )
            self.worker = Worker(start, self.config.getoption("capture", "no") != "no", self._launch)
        return self.worker

    def collected(self) -> Collected:
        worker = self.start()
        try:
            worker.collected = worker.collected or worker.receive()
        except BaseException:
            self.stop(0)
            raise
        assert worker.collected
        if self.imports is None:
            self.imports = worker.collected.imports
        return worker.collected

    def run(self, item: pytest.Item, run: Run) -> Iterator[Event]:
        """Always ends with the report of a teardown."""
        phases: list[str] = []
        is_shared = False
        try:
            self.collected()
            worker = self.start()
            worker.send(run)
            while not isinstance(message := worker.receive(), Done):
                is_shared |= isinstance(message, Shared)
                if isinstance(message, Warned):
                    yield warnings.WarningMessage(message.text, message.category, message.file, message.line)
                if isinstance(message, Reported):
                    report = self.config.hook.pytest_report_from_serializable(config=self.config, data=message.report)
                    phases.append(report.when)
                    yield report
            if message.is_spoilt:
                self.stop(0)
        except (WorkerLost, pytest.fail.Exception) as loss:  # A plugin's time-out raises the latter
            self.stop(0)
            if is_shared and getattr(loss, "has_hung", False) and not run.is_alone and phases == ["setup"]:
                again = self.run(item, dataclasses.replace(run, is_alone=True))
                yield from (
                    each for each in again if getattr(each, "when", "") != "setup" or getattr(each, "failed", False)
                )
            else:
                yield from _reports_of_loss(item, phases[-1] if phases else "", str(loss))
        except BaseException:
            self.stop(0)
            raise

    def stop(self, patience_seconds: float = _ENDING_SECONDS) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.close(patience_seconds if worker.collected else 0)

    def close(self) -> None:
        self.stop()
        if self.parent:
            self.parent.close()


def new_report(
    item: pytest.Item, when: Literal["setup", "call", "teardown"], failure: str | None = None
) -> pytest.TestReport:
    keywords: dict[str, Literal[1]] = dict.fromkeys(item.keywords, 1)
    outcome: Literal["passed", "failed"] = "passed" if failure is None else "failed"
    return pytest.TestReport(item.nodeid, item.location, keywords, outcome, failure, when, assay_checks=[])


def _reports_of_loss(item: pytest.Item, last_phase: str, text: str) -> Iterator[pytest.TestReport]:
    if last_phase in ("", "setup"):
        yield new_report(item, "call" if last_phase else "setup", text)
    if last_phase != "teardown":
        yield new_report(item, "teardown", text if last_phase == "call" else None)
