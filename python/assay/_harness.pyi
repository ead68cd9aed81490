"""The C++ engine."""

import enum
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NoReturn, Self, TypeVar

Value = TypeVar("Value")

class ElementType:
    name: str
    python_name: str
    """In PyTorch, and in NumPy or ml_dtypes."""
    bits: int
    is_float: bool
    is_in_numpy: bool

class Ending(enum.Enum):
    """What an exception means to the engine."""

    ERROR = ...
    SKIPPED = ...
    CANT_JUDGE = ...
    RANDOM_TRUTH = ...
    WRONG_OUTPUTS = ...
    REFUSED = ...
    OUT_OF_MEMORY = ...
    BAD_INPUT = ...

class Status(enum.Enum):
    PASS = ...
    FAIL = ...
    ERROR = ...
    TIMEOUT = ...
    SKIPPED = ...
    CANT_JUDGE = ...

class Cause(enum.Enum):
    """Why a case didn't pass, where code acts on that."""

    OTHER = ...
    OUT_OF_MEMORY = ...
    RANDOM_TRUTH = ...
    REFERENCE_FAILS = ...
    COMPILING = ...
    ROUNDING = ...

class Blame(enum.Enum):
    VARIANT = ...
    INPUT = ...
    MACHINE = ...

class Task(enum.Enum):
    CHECK = ...
    TIME = ...
    CALL = ...
    PROFILE = ...

class AxisSpan:
    """The wrong indices along one axis: from `start` up to `stop`, the first `width` of every `period`."""

    axis: int
    start: int
    stop: int
    period: int
    width: int

class Diagnosis:
    output: str
    spans: list[AxisSpan]
    where: str
    kind: str
    value: float | None
    how: str

class CheckResult:
    diagnosis: Diagnosis | None
    name: str
    status: Literal["pass", "warn", "fail"]
    detail: str
    share_of_bound: float | None

class TimingRecord:
    mode: str
    median_ns: float
    noise: float
    samples_ns: list[float]
    host_ns: float | None
    gb_s: float
    gop_s: float
    share_of_ceiling: float | None

class Environment:
    def to_json(self) -> str: ...
    @classmethod
    def from_json(cls, text: str, /) -> Self: ...

class CaseRecord:
    """Only its methods change it."""

    id: str
    pass_name: str
    threshold: float | None
    device: str
    compute: str | None
    status: Status
    reason: str
    cause: Cause
    blame: Blame
    explained_by: tuple[str | None, str | None] | None
    """The `compute` and `accumulate` of a narrower arithmetic that explains its failure."""
    largest_bounds: dict[str, float]
    """By output, if it has passed."""
    errors_of_failed_values: dict[str, float]
    """The largest of each output. Empty unless it has failed, and only on its values."""
    checks: list[CheckResult]
    resolutions: dict[str, float]
    inapplicable: dict[str, str]
    timing: TimingRecord | None
    share_of_bound: float
    failed_check: str
    """The first, or nothing."""
    def end(self, status: Status, reason: str, cause: Cause = ...) -> None: ...
    def end_unjudged(self, reason: str, cause: Cause = ...) -> None: ...
    def add_repeat(self, other: CaseRecord, /) -> None: ...
    def take_evidence(self, traced: CaseRecord, /) -> None: ...
    def add_advice(self, sentence: str, /) -> None:
        """To the first check that failed."""
    def leave_out(self, reason: str, /) -> None:
        """It is skipped, and its checks say nothing."""
    def place(self, id_: str, pass_name: str, /) -> None: ...
    def fail(self, check: str, detail: str, /) -> None: ...
    def row_text(self, replay: str, /) -> str: ...
    def to_json(self) -> str: ...
    @classmethod
    def from_json(cls, text: str, /) -> Self: ...

class KernelUse:
    total_ns: float
    is_own: bool
    def __init__(self, name: str, launches: int, total_ns: float, is_own: bool, /) -> None: ...

class Judgement:
    stage: str
    admitted_by: str
    kernels: list[KernelUse]
    operators: dict[str, int]
    own_share: float | None
    suite: str
    suite_passes: bool | None
    suite_reason: str
    difference: str

class JudgedCase:
    """A case of `assay judge`: what is asked, and the place for the answer. It is valid only during that case."""

    problem: Path
    workloads: Path | None
    workload: str
    solutions: dict[str, Path]
    requires_own_kernel: bool
    makes_answer_key: bool
    answer_key: int
    """A descriptor."""
    folder: Path
    build_folder: str
    form: str
    neighbours: int
    own_data: bool
    variant: str
    """A solution's name, unless the reference is to be timed."""
    compiles_reference: bool
    only_times: bool
    dtype: str
    compute: str | None
    accumulate: str | None
    timing_setting: str
    """As in a config."""
    dump: str
    judgement: Judgement
    def judge_by(self, compute: str, /) -> None: ...
    def add_trial(self, name: str, outcome: CaseRecord, /) -> None: ...
    def settle(self, outcome: CaseRecord, trial: str, /) -> None:
        """The case ends as that record did. Its reasons name the trial, if one is given."""

class Steps:
    """What a run of a reference has shown. `harness/core/framework.hpp` describes the fields."""

    moves: set[str]
    roundings: int
    sums: int
    terms: int
    largest_result: int
    longest_product_axis: int
    has_moves: bool
    has_products: bool
    has_choices: bool
    rounds_inside: bool

class StepRun:
    """Asks a reference for a survey of its steps, or to round them, really or by jitter."""

    is_survey: bool
    really_rounds: bool
    steps: Steps
    compute: str
    seed: int
    strength: float
    sum_roundoff: float

LIBRARY_ROUNDINGS: float
SHARED_ROUNDINGS: float
SHORT_ROW: int
AWKWARD_LENGTHS: list[int]
LONG_ROW: int
LONGER_ROW: int
MANY_ROWS: int
SEAM_LENGTH: int
LARGE_SCALE: float
SMALL_SCALE: float

class Call:
    """One call of a kernel or a reference. It is valid only during that call."""

    @property
    def is_train(self) -> bool: ...
    @property
    def gpu(self) -> int | None: ...
    @property
    def stream(self) -> int: ...
    @property
    def fingerprint(self) -> int:
        """The same for calls whose tensors lie at the same addresses."""
    @property
    def configuration(self) -> dict[str, bool | int | float | str]:
        """Of a variant's tuning space."""
    @property
    def is_checked(self) -> bool:
        """False in a timed call."""
    @property
    def poisons(self) -> bool: ...
    @property
    def guards(self) -> bool: ...
    @property
    def backward_may_repeat(self) -> bool: ...
    @property
    def step_run(self) -> StepRun | None: ...
    def note_tf32(self) -> None: ...
    def type(self, name: str, /) -> str: ...
    def view(self, name: str, as_bits: bool, /) -> Any:
        """A tensor for DLPack. Those of a reference that isn't traced are on the host."""
    def store(self, name: str, array: Any, /) -> None: ...
    def allocate(self, size: int, /) -> Any:
        """Poisoned bytes between guard zones, for DLPack."""
    def fill_with_poison(self, address: int, size: int, /) -> None: ...
    def add_host_time(self, nanoseconds: float, /) -> None: ...
    def synchronise(self) -> None: ...

class Builder:
    """The declaration of an op for one case."""

    @property
    def dtype(self) -> str: ...
    def summary(self, text: str, /) -> None: ...
    def dtypes(self, names: list[str], /) -> None: ...
    def size(self, name: str, example: int, least: int, /) -> int: ...
    def listed_size(self, name: str, lengths: list[int], /) -> int: ...
    def shape(self, name: str, example: list[int], /) -> None: ...
    def option(self, name: str, default: bool | int | float | str, choices: list[str], /) -> Any: ...
    def params(self) -> dict[str, bool | int | float | str]: ...
    def add_tensor(self, name: str, role: str, axes: list[int | str], type_: str, has_gradient: bool, /) -> None: ...
    def tensors(
        self,
    ) -> list[tuple[str, Literal["input", "output", "in_out", "absent"], str, list[int], bool, bool]]: ...
    def normal(self, name: str, mean: float, deviation: float, /) -> None: ...
    def uniform(self, name: str, low: float, high: float, /) -> None: ...
    def indices(self, name: str, least: int, end: int, /) -> None: ...
    def allow(self, name: str, special: float, /) -> None: ...
    def place(self, name: str, strides: list[int], misalignment: int, /) -> None: ...
    def independent_rows(self, count: int, axes: dict[str, int], /) -> None: ...
    def fill(self, name: str, make: Callable[[], Any], /) -> None:
        """`make` gives its values on the host, for DLPack."""
    def fix(self, name: str, /) -> None: ...
    def set_reference(
        self,
        function: Callable[[Call], None],
        has_gradients: bool,
        widens_inputs: bool = False,
        only_moves: Callable[[], bool] | None = None,
    ) -> None: ...
    def set_work(
        self, operations: float, backward_operations: float, shares: dict[str, float], held_bytes: float, /
    ) -> None:
        """`shares` says how much of a tensor is touched, where that isn't all of it."""
    def add_variant(self, name: str, kernel: object, /) -> None: ...
    def tune(self, name: str, values: list[bool | int | float | str], /) -> None:
        """Adds to the tuning space of the last variant."""
    def constrain(self, holds: Callable[[dict[str, Any]], bool], /) -> None: ...

class Need(enum.Enum):
    CHECK = ...
    TIME = ...
    ALL_MEMORY = ...

class Untraceable(Exception): ...

class Engine:
    """The engine on one device."""

    memory_bytes: int
    compute_capability: str | None
    is_shared: bool
    free_bytes: int
    def __init__(self, gpu: int | None) -> None: ...
    def run(
        self,
        op: str,
        declare: Callable[[Builder], None],
        config: str,
        given: dict[str, Any],
        task: Task,
        dump: str,
        watches_for_stalls: bool,
        /,
    ) -> list[CaseRecord]: ...
    def claiming(self, need: Need, work: Callable[[], Value], /) -> Value:
        """`harness/device/sharing.hpp` describes claims."""
    def watch_machine_code(self) -> None: ...
    def trace(self, work: Callable[[], object], /) -> list[tuple[str, float]]:
        """The name and nanoseconds of each launch."""
    def take_launched_names(self) -> list[str]: ...
    def has_unjoined_launch(self) -> bool: ...
    def is_usable(self) -> bool:
        """False after an error that sticks to the process."""
    def environment(self, calibrated: bool = False) -> Environment: ...

class TestReport:
    """The report of a pytest run. Making one refuses a file that another run has."""

    def __init__(self, file: Path, project: Path, /) -> None: ...
    def hide_earlier(self) -> None: ...
    def restore_earlier(self) -> None: ...
    def begin(self) -> None: ...
    def add_environment(self, environment: Environment, /) -> None: ...
    def add_case(self, record: CaseRecord, /) -> None: ...
    def start_test(self, name: str, /) -> None: ...
    def end_test(self, name: str, status: Status | None, reason: str, /) -> None: ...
    def finish(self, is_complete: bool, was_interrupted: bool, /) -> None: ...
    def release(self) -> None: ...

class Side(enum.Enum):
    BASELINE = ...
    CANDIDATE = ...

class TestGate:
    """A revision's files in a temporary folder, and the rounds of a gate against it."""

    folders: tuple[Path, Path]
    """The baseline's and the candidate's."""
    baselines_environment: list[str]
    def __init__(self, revision: str, project: Path, shared: list[str], /) -> None: ...
    def load_log(self, side: Side, /) -> str: ...
    def run(
        self, measure: Callable[[Side, int, list[str]], Callable[[], Path]], max_processes: int, /
    ) -> dict[Side, list[str]]:
        """`measure` is as in `harness/compare/gate.hpp`, with a report's file. It gives the ids to explain."""
    def close(self) -> None: ...

class CaseVerdict:
    id: str
    verdict: str
    is_fine: bool
    text: str

class GateVerdicts:
    cases: list[CaseVerdict]
    table: list[str]
    has_compared: bool

DEFAULT_MAX_GATE_PROCESSES: int
HUNG_EXIT_CODE: int
CROWDED_OUT_EXIT_CODE: int
NCU_SLOWDOWN: float

def verdicts_on(baseline: Path, candidate: Path, /) -> GateVerdicts: ...
def with_counters(
    records: list[CaseRecord], report: Path, run: Callable[[list[str], list[str]], None], /
) -> tuple[list[CaseRecord], str | None]:
    """As `add_counters` in `harness/tools/ncu.hpp`."""

def problem_label(name: str, op: str, dtype: str, /) -> str: ...
def make_room() -> None: ...
def compiling() -> None: ...
def as_loading(work: Callable[[], Value], /) -> Value: ...
def give_way() -> None:
    """Pauses if another process waits to time something on the GPU."""

def end_process_on_hang(timeout_seconds: float, /) -> None: ...
def reserve_standard_streams() -> None: ...
def adopt_orphans(adopts: bool, /) -> bool:
    """False where the system can't."""

def die_with_parent() -> None: ...
def log_loads() -> None:
    """From now on, what Python loads goes into the log that `harness/support/load_log.hpp` describes."""

def restart_load_log() -> None: ...
def send_loads_to(file: str, /) -> None: ...
def log_new_libraries() -> None: ...
def has_run_users_code() -> bool: ...
def is_installed_file(file: str, /) -> bool: ...
def element_types() -> list[ElementType]: ...
def arithmetic_name(spelling: str, /) -> str: ...
def type_name(spelling: str, /) -> str | None: ...
def rounding_of(arithmetic: str, /) -> tuple[float, float]:
    """Its unit roundoff, and the spacing of its smallest numbers where data can come near them."""

def short_sweep() -> list[dict[str, str]]: ...
def covering_pairs(factors: list[tuple[str, list[str]]], key: int, /) -> list[dict[str, str]]:
    """`harness/sweep/recipes.hpp` describes both."""

def strides_of(shape: list[int], layout: str, /) -> list[int]: ...
def gpu_in_use() -> int | None: ...
def progress() -> None: ...
def as_reference(work: Callable[[], Value], /) -> Value:
    """Runs it with the longer time-out that a reference has."""

def with_heartbeat(subject: str, stall_seconds: float, work: Callable[[Callable[[str], None]], Value], /) -> Value:
    """Shows its progress on a terminal, and says what it waits for if it stalls. `work` can change the subject."""

def ratio_text(share: float, /) -> str: ...
def column_titles() -> str: ...
def marked_project(folder: Path, /) -> Path | None: ...
def is_baseline() -> bool:
    """Whether this process is a gate's baseline, and has a checkout of its own."""

def own_copy_of(path: str | Path, /) -> Path:
    """There, its copy of the candidate's file or folder, if it has one. Otherwise the path itself."""

def register(op: str, extends: bool, declare: Callable[[Builder], None], /) -> None: ...
def main(
    arguments: list[bytes],
    load_plugin: Callable[[Path], None],
    fork_warm: Callable[[list[bytes], int, int, bool, list[bytes]], int | None],
    /,
) -> int: ...
def exit_at_once(status: int) -> NoReturn: ...
