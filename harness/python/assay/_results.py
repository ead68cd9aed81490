"""What `check` and `bench` give back."""

import json
from dataclasses import dataclass, field
from typing import Literal

from assay import _native
from assay._session import Record

Status = Literal["pass", "fail", "error", "skipped", "cant_judge"]


@dataclass(frozen=True)
class Check:
    status: Literal["pass", "warn", "fail"]
    detail: str
    share_of_bound: float | None


def _table(records: list[Record], replay: str = "") -> str:
    lines, heading = [_native.column_titles()], None
    for record in records:
        case = record["id"].rpartition(f":{record['pass']}:")[0]
        if case != heading:
            lines.append(heading := case)
        lines.append(_native.row_text(json.dumps(record), replay if record is records[-1] else ""))
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Timing:
    """The harness's time for one call. `record` is the case as a report holds it."""

    record: Record

    @property
    def median_us(self) -> float:
        return float(self.record["timing"]["median_ns"]) / 1e3

    @property
    def noise(self) -> float:
        """Half of the median's 95% interval, as a share of it."""
        return float(self.record["timing"]["noise"])

    @property
    def samples_us(self) -> list[float]:
        return [sample / 1e3 for sample in self.record["timing"]["samples_ns"]]

    @property
    def host_us(self) -> float | None:
        """How long a call takes to return. None if it waits for the GPU, or runs on the CPU."""
        nanoseconds = self.record["timing"].get("host_ns")
        return None if nanoseconds is None else float(nanoseconds) / 1e3

    @property
    def kernels(self) -> list[Record]:
        """With `kernels=True`, what a call launches."""
        return list(self.record["timing"].get("kernels", []))

    @property
    def gb_s(self) -> float:
        return float(self.record["timing"]["gb_s"])

    def __repr__(self) -> str:
        timing = self.record["timing"]
        notes = _native.row_text(json.dumps(self.record), "").splitlines()[1:]
        rates = f"{self.gb_s:.4g} GB/s" + (f", {timing['gop_s'] / 1e3:.4g} TFLOP/s" if timing["gop_s"] else "")
        place = f"{timing['mode']}, on {self.record['device']}"
        return "\n".join([f"{self.median_us:.1f} us +- {self.noise:.1%}, {rates} ({place})", *notes])


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on one call and its edge cases. It is true only if it passed."""

    records: list[Record]
    """The caller's own case in each pass, as a report holds it."""
    replay: str = ""
    edge_records: list[Record] = field(default_factory=list)
    """Up to the first that failed."""

    @property
    def _decisive(self) -> Record:
        failed = (each for each in self.edge_records if each["status"] not in ("pass", "skipped"))
        return next(failed, self.records[-1])

    @property
    def status(self) -> Status:
        status: Status = self._decisive["status"]
        return status

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def reason(self) -> str:
        """Why it didn't pass."""
        return str(self._decisive.get("reason", ""))

    @property
    def compute(self) -> str | None:
        """The arithmetic that it was judged by."""
        return self._decisive.get("compute")

    @property
    def checks(self) -> dict[str, Check]:
        """By name, for the case that failed, or else for the caller's own."""
        return {
            each["name"]: Check(
                each["status"],
                each.get("detail", ""),
                float(each["share_of_bound"]) if "share_of_bound" in each else None,
            )
            for each in self._decisive["checks"]
        }

    @property
    def share_of_bound(self) -> float:
        """The largest error, as a share of what is allowed."""
        return max((each.share_of_bound or 0 for each in self.checks.values()), default=0)

    @property
    def inapplicable(self) -> dict[str, str]:
        """Why some checks can't apply to this call, by their names."""
        return dict(self._decisive.get("inapplicable", {}))

    @property
    def timing(self) -> Timing | None:
        """With `timed=True`, that of the forward pass."""
        return Timing(self.records[0]) if "timing" in self.records[0] else None

    def require_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(f"{self.reason.splitlines()[-1]}\n\n{self}")

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        shown = self.records if self._decisive is self.records[-1] else [*self.records, self._decisive]
        lines = [_table(shown, self.replay if self.status == "fail" else "")]
        if self.edge_records:
            skipped = [each for each in self.edge_records if each["status"] == "skipped"]
            passed = sum(each["status"] == "pass" for each in self.edge_records)
            lines.append(f"{passed} edge cases passed, and {len(skipped)} were skipped")
            lines += [f"      {each['id']}: {each['reason']}" for each in skipped[:3]]
        lines += [f"not checked: {name} ({reason})" for name, reason in self.inapplicable.items()]
        return "\n".join(lines)
