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
from assay.suite.messages import Collected, Done, Reported, Run, Start, Warned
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
    def __init__(self, text: str, was_crowded_out: bool = False) -> None:
        super().__init__(text)
        self.was_crowded_out = was_crowded_out
        """It timed out while others used the GPU."""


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
        self.is_in_test = False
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
        self._wait(_ENDING_SECONDS)
        raise self._loss()

    def answers_to(self, run: Run) -> Iterator[Warned | Reported | Done]:
        self.is_in_test = True
        self.send(run)
        while self.is_in_test:
            message = self.receive()
            self.is_in_test = not isinstance(message, Done)
            yield message

    def _loss(self) -> WorkerLost:
        code = self.exit_code or 0
        if code in (_harness.HUNG_EXIT_CODE, _harness.CROWDED_OUT_EXIT_CODE):
            text = f"no call returned for {self.timeout_seconds:g} s; --assay-timeout allows more"
            return WorkerLost(text, code == _harness.CROWDED_OUT_EXIT_CODE)
        ending = f"crashed with signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        self.output.seek(0)
        printed = self.output.read()[:_SHOWN_OUTPUT_BYTES].decode(errors="replace")
        return WorkerLost(f"the test's process {ending}\n{printed}".rstrip())

    def _wait(self, patience_seconds: float) -> None:
        """After that, or at Ctrl-C, it is killed with all that it has started."""
        deadline = time.monotonic() + patience_seconds
        try:
            while not self._has_ended() and time.monotonic() < deadline:
                time.sleep(0.002)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            if self.exit_code is None:
                self.exit_code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def close(self) -> None:
        """It gets time to tear down its fixtures."""
        with self.connection, self.output:
            if self.is_in_test and not self._has_ended():
                os.killpg(self.pid, signal.SIGINT)  # The terminal's doesn't reach its group
            self.send(None)
            self._wait(_ENDING_SECONDS if self.collected else 0)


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
            self.stop()
            raise
        assert worker.collected
        if self.imports is None:
            self.imports = worker.collected.imports
        return worker.collected

    def _events(self, run: Run) -> Iterator[Event]:
        self.collected()
        for message in self.start().answers_to(run):
            match message:
                case Warned():
                    yield warnings.WarningMessage(message.text, message.category, message.file, message.line)
                case Reported():
                    yield self.config.hook.pytest_report_from_serializable(config=self.config, data=message.report)
                case Done(ending=BaseException() as ending):
                    raise ending
                case Done(is_spoilt=True):
                    self.stop()

    def run(self, item: pytest.Item, run: Run) -> Iterator[Event]:
        """Ends with the report of a teardown, unless the whole run ends."""
        phases: list[str] = []
        try:
            for event in self._events(run):
                if isinstance(event, pytest.TestReport):
                    phases.append(event.when)
                yield event
        except (WorkerLost, pytest.fail.Exception) as loss:  # A plugin's time-out raises the latter
            self.stop()
            if getattr(loss, "was_crowded_out", False) and not run.is_alone and phases == ["setup"]:
                again = self.run(item, dataclasses.replace(run, is_alone=True))
                yield from (
                    each for each in again if getattr(each, "when", "") != "setup" or getattr(each, "failed", False)
                )
            else:
                yield from _reports_of_loss(item, phases[-1] if phases else "", str(loss))
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.close()

    def close(self) -> None:
        try:
            self.stop()
        finally:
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
