"""What `check` and `bench` give back."""

import json
import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from assay import _harness
from assay._harness import CaseRecord, Diagnosis, TimingRecord
from assay._slots import count_text

Status = Literal["pass", "fail", "error", "skipped", "cant_judge"]
Json = dict[str, Any]


@dataclass(frozen=True)
class Check:
    """One check of a case: its `status` (pass, warn or fail), its `detail`, and the `share_of_bound` that it used."""

    status: Literal["pass", "warn", "fail"]
    detail: str
    share_of_bound: float | None


def _as_in_a_report(case: CaseRecord) -> Json:
    return cast(Json, json.loads(case.to_json()))


def _table(cases: list[CaseRecord], replay: str = "") -> str:
    lines, heading = [_harness.column_titles()], None
    for case in cases:
        experiment = case.id.rpartition(f":{case.pass_name}:")[0]
        if experiment != heading:
            lines.append(heading := experiment)
        lines.append(case.row_text(replay if case is cases[-1] else ""))
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Timing:
    """The harness's time for one call."""

    case: CaseRecord

    @property
    def _timing(self) -> TimingRecord:
        return cast(TimingRecord, self.case.timing)

    @property
    def record(self) -> Json:
        """The case as a report holds it."""
        return _as_in_a_report(self.case)

    @property
    def median_us(self) -> float:
        """The median of `samples_us`."""
        return self._timing.median_ns / 1e3

    @property
    def noise(self) -> float:
        """Half of the median's 95% interval, as a share of it."""
        return self._timing.noise

    @property
    def samples_us(self) -> list[float]:
        return [sample / 1e3 for sample in self._timing.samples_ns]

    @property
    def host_us(self) -> float | None:
        """How long a call takes to return. None if it waits for the GPU, or runs on the CPU."""
        nanoseconds = self._timing.host_ns
        return None if nanoseconds is None else nanoseconds / 1e3

    @property
    def kernels(self) -> list[Json]:
        """With `kernels=True`, what a call launches, as a report holds it."""
        return list(self.record["timing"].get("kernels", []))

    @property
    def gb_s(self) -> float:
        """The least bytes that the call moves, over its time."""
        return self._timing.gb_s

    @property
    def share_of_ceiling(self) -> float | None:
        """Of the card's rate of copying or of arithmetic, whichever is nearer. A timed check measures those."""
        return self._timing.share_of_ceiling

    def __repr__(self) -> str:
        timing = self._timing
        notes = self.case.row_text("").splitlines()[1:]
        rates = f"{timing.gb_s:.4g} GB/s" + (f", {timing.gop_s / 1e3:.4g} TFLOP/s" if timing.gop_s else "")
        place = f"{timing.mode}, on {self.case.device}"
        return "\n".join([f"{self.median_us:.1f} us +- {self.noise:.1%}, {rates} ({place})", *notes])


@dataclass
class Swept:
    """What an edge sweep has done."""

    cases: list[CaseRecord] = field(default_factory=list)
    """A failure comes last."""
    coverage: str = ""
    left_out: dict[str, str] = field(default_factory=dict)
    has_too_few: bool = False
    reproduction: str = ""
    arguments: tuple[list[Any], dict[str, Any]] | None = None

    def lines(self) -> list[str]:
        passed = sum(each.status == _harness.Status.PASS for each in self.cases)
        lines = ["To reproduce it:", textwrap.indent(self.reproduction, "    ")] if self.reproduction else []
        if self.cases or self.left_out:
            lines.append(f"{count_text(passed, 'edge case')} passed{': ' if self.coverage else ''}{self.coverage}")
        by_reason: dict[str, list[str]] = {}
        for changes, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(changes)
        return [*lines, *(f"left out: {', '.join(each)} ({reason})" for reason, each in by_reason.items())]


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on one call and its edge cases. It is true only if it passed."""

    cases: list[CaseRecord]
    """The caller's own, in each pass."""
    replay: str = ""
    swept: Swept = field(default_factory=Swept)

    @property
    def edge_cases(self) -> list[CaseRecord]:
        """Up to the first that failed, which is shrunk."""
        return self.swept.cases

    @property
    def left_out(self) -> dict[str, str]:
        """What the sweep didn't vary, or was refused, and why."""
        return self.swept.left_out

    @property
    def edge_arguments(self) -> tuple[list[Any], dict[str, Any]] | None:
        """Those of the edge case that failed, positional and by keyword, unless they are huge."""
        return self.swept.arguments

    @property
    def records(self) -> list[Json]:
        """`cases` as a report holds them."""
        return list(map(_as_in_a_report, self.cases))

    @property
    def edge_records(self) -> list[Json]:
        return list(map(_as_in_a_report, self.edge_cases))

    @property
    def _decisive(self) -> CaseRecord:
        harmless = (_harness.Status.PASS, _harness.Status.SKIPPED)
        return next((each for each in self.edge_cases if each.status not in harmless), self.cases[-1])

    @property
    def summed_up(self) -> list[CaseRecord]:
        # The caller's own cases, of which the last ends as the sweep did. Unlike a sweep's, their ids never change.
        last = CaseRecord.from_json(self.cases[-1].to_json())
        if (edge := self._decisive) is not self.cases[-1]:
            is_wrong = edge.status == _harness.Status.FAIL
            last.fail("edges", edge.reason) if is_wrong else last.end(edge.status, edge.reason)
        return [*self.cases[:-1], last]

    @property
    def status(self) -> Status:
        """One of pass, fail, error, skipped and cant_judge. `passed` says whether it is the first."""
        return cast(Status, self._decisive.status.name.lower())

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def reason(self) -> str:
        """Why it didn't pass."""
        return self._decisive.reason

    @property
    def compute(self) -> str | None:
        """The arithmetic that it was judged by."""
        return self._decisive.compute

    @property
    def checks(self) -> dict[str, Check]:
        """By name, for the case that failed, or else for the caller's own."""
        return {each.name: Check(each.status, each.detail, each.share_of_bound) for each in self._decisive.checks}

    @property
    def share_of_bound(self) -> float:
        """The largest error, as a share of what is allowed."""
        return self._decisive.share_of_bound

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Where the first wrong output is wrong, and how."""
        return next((each.diagnosis for each in self._decisive.checks if each.diagnosis), None)

    @property
    def resolutions(self) -> dict[str, float]:
        """By output, the smallest relative mistake in all of it that the caller's own case would have caught."""
        return self.cases[-1].resolutions

    @property
    def inapplicable(self) -> dict[str, str]:
        """Why some checks can't apply to this call, by their names."""
        return self._decisive.inapplicable

    @property
    def timing(self) -> Timing | None:
        """With `timed=True`, that of the forward pass."""
        return Timing(self.cases[0]) if self.cases[0].timing else None

    def require_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(f"{self.reason.splitlines()[-1]}\n\n{self}")

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        shown = self.cases if self._decisive is self.cases[-1] else [*self.cases, self._decisive]
        lines = [_table(shown, self.replay if self.status == "fail" else "")]
        lines += self.swept.lines()
        if self.passed and len(self.resolutions) > 1:
            sizes = (f"{_harness.ratio_text(size)} in {name}" for name, size in self.resolutions.items())
            lines.append(f"catches a mistake of {', '.join(sizes)}")
        lines += [f"not checked: {name} ({reason})" for name, reason in self.inapplicable.items()]
        return "\n".join(lines)
