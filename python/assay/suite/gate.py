"""`pytest --assay-gate`: times the suite's checks and a revision's in turns, and fails the tests that got worse."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import pytest

from assay import _harness
from assay._harness import CaseVerdict, Side, TestReport
from assay._slots import count_text
from assay.suite.messages import Purpose
from assay.suite.side import SuiteSide
from assay.suite.workers import Checkout, Event, WorkerLost, Workers

BASELINE_REPORT = "assay-baseline.json"
_ADVICE = {
    "too noisy": "Give it a larger threshold, with @pytest.mark.assay_threshold.",
    "other inputs": "Seed whatever makes them.",
}


class Gate:
    def __init__(self, config: pytest.Config, checkout: Checkout, report: Path) -> None:
        self.config, self.revision = config, config.option.assay_gate
        self.reports = {Side.CANDIDATE: report, Side.BASELINE: report.with_name(BASELINE_REPORT)}
        if report.name == BASELINE_REPORT:
            raise ValueError(f"--assay-report can't be {BASELINE_REPORT}, which is the baseline's")
        self.baselines_report = TestReport(self.reports[Side.BASELINE], config.rootpath)
        self.baselines_report.begin()
        shared = [str(config.invocation_params.dir / each) for each in config.option.assay_shared]
        self.native = _harness.TestGate(self.revision, config.rootpath, shared)
        self.scratch = tempfile.TemporaryDirectory()
        self.sides = {
            Side.CANDIDATE: self._side(Side.CANDIDATE, checkout, config.rootpath),
            Side.BASELINE: self._side(Side.BASELINE, self._in_baseline(checkout), self._baselines(config.rootpath)),
        }
        self.sides[Side.CANDIDATE].workers.start()
        self.items: list[pytest.Item] = []
        self.no_baseline: dict[str, str] = {}
        self.lines: list[str] = []
        self.is_fine = True

    def _baselines(self, path: Path) -> Path:
        baseline, candidate = self.native.folders
        return baseline / path.resolve().relative_to(candidate) if path.resolve().is_relative_to(candidate) else path

    def _in_baseline(self, checkout: Checkout) -> Checkout:
        folder, root = self._baselines(Path(checkout.folder)), self._baselines(self.config.rootpath)
        for each in (folder, root):
            each.mkdir(parents=True, exist_ok=True)

        def moved(word: str) -> str:
            is_path = word in self.config.args or word == self.config.option.inifilename
            return (
                str(self._baselines(Path(checkout.folder, word))) if is_path and not self.config.option.pyargs else word
            )

        start = dataclasses.replace(
            checkout.start, arguments=[*map(moved, checkout.start.arguments), f"--rootdir={root}"]
        )
        settings = dict(each.split("=", 1) for each in self.native.baselines_environment)
        return Checkout(str(folder), checkout.environment | settings, start)

    def _side(self, side: Side, checkout: Checkout, root: Path) -> SuiteSide:
        start = dataclasses.replace(checkout.start, load_log=self.native.load_log(side))
        return SuiteSide(Workers(self.config, dataclasses.replace(checkout, start=start)), root)

    def _say(self, text: str) -> None:
        if terminal := self.config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write_line(f"assay: {text}")

    def begin(self, items: list[pytest.Item]) -> None:
        self.items = items
        if not items:
            raise ValueError("no selected test uses the fixture assay_check")
        self.sides[Side.BASELINE].start_on(items)
        self._say(f"checking {count_text(len(items), 'test')} here and in {self.revision}")
        try:
            slower = self.native.run(self._measure, _harness.DEFAULT_MAX_GATE_PROCESSES)
        except WorkerLost as loss:
            raise ValueError(f"a side's tests can't be collected: {loss}") from None
        for side, ids in slower.items():
            self._say(f"tracing {count_text(len(ids), 'slower case')} in the {side.name.lower()}")
            counters_for = None if self.config.option.assay_no_counters else self.reports[side]
            if obstacle := self.sides[side].explain(ids, counters_for):
                self._say(f"no counters: {obstacle}")
        self._judge()

    def _measure(self, side: Side, processes: int, ids: list[str]) -> Callable[[], Path]:
        if processes > 1:
            self.sides[side].prepare(ids)
            if side == Side.CANDIDATE:
                self._say(f"process {processes} a side, for {count_text(len(ids), 'case')}")

        def finish() -> Path:
            for each in self.sides.values():  # Collecting may run something on the GPU
                if each.workers.worker:
                    each.workers.collected()
                    each.workers.warm_parent()
            if processes > 1:
                self.sides[side].time_again(ids)
            elif side == Side.BASELINE:
                self._check_baseline()
            else:
                self._check_candidate()
            return self._draft_of(side)

        return finish

    def _check_candidate(self) -> None:
        candidate = self.sides[Side.CANDIDATE]
        known = candidate.workers.collected().tests
        if unknown := next((item.nodeid for item in self.items if item.nodeid not in known), None):
            raise ValueError(f"{unknown} has another id in each process, so it can't be compared")
        candidate.check(self.items, Purpose.CHECK_CANDIDATE)

    def _check_baseline(self) -> None:
        baseline = self.sides[Side.BASELINE]
        if not baseline.workers.worker:  # All the files are new
            return
        collected = baseline.workers.collected()
        baseline.check([item for item in self.items if item.nodeid in collected.tests], Purpose.CHECK_BASELINE)
        for test in (item.nodeid for item in self.items):
            if checked := baseline.tests.get(test):
                failure = "" if checked.checks else checked.failure
            else:
                errors = (text for name, text in collected.errors.items() if test.startswith(name.removesuffix(".")))
                failure = next(errors, "")
            if failure:
                self.no_baseline[test] = failure

    def _draft_of(self, side: Side) -> Path:
        file = Path(self.scratch.name, self.reports[side].name)
        self.sides[side].write(TestReport(file, self.config.rootpath))
        return file

    def _has_changed(self, item: pytest.Item) -> bool:
        own = self._baselines(item.path)
        return not own.is_file() or own.read_bytes() != item.path.read_bytes()

    def _verdicts(self) -> _harness.GateVerdicts:
        return _harness.verdicts_on(self._draft_of(Side.BASELINE), self._draft_of(Side.CANDIDATE))

    def _drop_outdated_cases(self) -> None:
        """A test that was edited to check something else is a new one."""
        baseline = self.sides[Side.BASELINE]
        for each in self._verdicts().cases:
            is_unmatched = each.verdict in ("other inputs", "missing") and each.id in baseline.owners
            if is_unmatched and self._has_changed(baseline.tests[baseline.owners[each.id]].item):
                del baseline.records[each.id]

    def _complaint(self, verdict: CaseVerdict) -> str:
        lines = [
            f"{verdict.verdict}, against {self.revision}. {verdict.text}",
            _ADVICE.get(verdict.verdict),
            verdict.id,
        ]
        return "" if verdict.is_fine else "\n".join(filter(None, lines))

    def _judge(self) -> None:
        candidate, baseline = self.sides[Side.CANDIDATE], self.sides[Side.BASELINE]
        self._drop_outdated_cases()
        verdicts = self._verdicts()
        complaints = {test: [f"no baseline: in {self.revision}, {text}"] for test, text in self.no_baseline.items()}
        owners = baseline.owners | candidate.owners
        for verdict in verdicts.cases:
            complaints.setdefault(owners[verdict.id], []).append(self._complaint(verdict))
        for test, texts in complaints.items():
            reports = candidate.tests[test].reports
            if any(texts) and not any(each.failed or hasattr(each, "wasxfail") for each in reports):
                decisive = reports[-2]
                decisive.outcome, decisive.longrepr = "failed", "\n\n".join(filter(None, texts))
                vars(decisive)["assay_check_failed"] = True
        candidate.update_reports()
        baseline.write(self.baselines_report)
        self.is_fine = verdicts.has_compared
        self.lines = [
            *verdicts.table,
            *([] if self.is_fine else ["Nothing was compared, so the gate fails."]),
            f"The report of {self.revision} is in {self.reports[Side.BASELINE]}",
        ]

    def events_of(self, item: pytest.Item) -> Iterable[Event] | None:
        return self.sides[Side.CANDIDATE].tests[item.nodeid].events

    def summary(self) -> list[str]:
        return self.lines

    def close(self) -> None:
        for side in self.sides.values():
            side.workers.close()
        self.native.close()
        self.scratch.cleanup()
