"""What pytest's own process and a worker say to each other."""

import enum
from dataclasses import dataclass, field
from typing import Any

from assay.warm.imports import Import


@dataclass(frozen=True)
class Start:
    arguments: list[str]
    folders: list[str]
    """`sys.path`, before any conftest.py."""
    timeout_seconds: float
    files: list[str] | None = None
    """What to collect, in place of what the arguments name."""
    xdist_input: dict[str, Any] | None = None
    load_log: str = ""
    """Set in a gate, whose processes must also make the same random inputs."""


@dataclass(frozen=True)
class Collected:
    tests: set[str]
    errors: dict[str, str]
    """By the id of what couldn't be collected."""
    imports: list[Import]


class Purpose(enum.Enum):
    CHECK = enum.auto()
    CHECK_CANDIDATE = enum.auto()
    CHECK_BASELINE = enum.auto()
    TIME = enum.auto()
    TRACE = enum.auto()
    PROFILE = enum.auto()

    @property
    def repeats(self) -> bool:
        return self in (Purpose.TIME, Purpose.TRACE, Purpose.PROFILE)


@dataclass(frozen=True)
class Run:
    test: str
    following: str | None
    """The fixtures that it shares with this one stay set up."""
    purpose: Purpose = Purpose.CHECK
    is_alone: bool = False
    earlier: list[list[str]] = field(default_factory=list)
    """For a repeat, the records that each of the test's checks gave. The test gets those as its results."""
    wanted: frozenset[str] = frozenset()
    """The ids of the cases to repeat."""


@dataclass(frozen=True)
class Reported:
    report: dict[str, Any]


@dataclass(frozen=True)
class Warned:
    text: str
    category: type[Warning]
    file: str
    line: int


@dataclass(frozen=True)
class Done:
    is_spoilt: bool
    """The worker can't be trusted with another test."""
    ending: BaseException | None = None
    """With which the test has ended the whole run."""
