"""Tells the watchdog that a call which is compiling or autotuning has not hung, and lets others time meanwhile."""

import fcntl
import functools
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from assay import _harness

_COMPILERS = (
    "triton/compiler/",
    "triton/runtime/build",
    "torch/_dynamo/convert_frame",
    "torch/_inductor/compile_fx",
    "torch/utils/cpp_extension",
    "jax/_src/compiler",
    "cupy/cuda/compiler",
    "tvm_ffi/cpp/",
    "<frozen importlib",
)
_AUTOTUNERS = ("triton/runtime/autotuner", "torch/_inductor/runtime/benchmarking")
_INTERVAL_SECONDS = 0.02
MAX_SECONDS = 900
"""For one call, since an import or a compiler can hang too."""

_calling = threading.Event()
_caller = 0
_deadline = 0.0
_lock = threading.Lock()  # The engine reports progress itself as soon as the call is over


def _is_within(frame: FrameType, places: tuple[str, ...]) -> bool:
    return any(place in each.f_code.co_filename for each, _ in traceback.walk_stack(frame) for place in places)


def is_compiling(thread: int) -> bool:
    frame = sys._current_frames().get(thread)
    return frame is not None and (frame.f_code is wait_for_build.__code__ or _is_within(frame, _COMPILERS))


def _trial_of(frame: FrameType) -> FrameType | None:
    """The innermost frame of an autotuner. It stays the same while one of its trials hangs."""
    frames = (each for each, _ in traceback.walk_stack(frame))
    return next((each for each in frames if any(place in each.f_code.co_filename for place in _AUTOTUNERS)), None)


def _watch() -> None:
    earlier_trial = None
    while _calling.wait():
        time.sleep(_INTERVAL_SECONDS)
        frame = sys._current_frames().get(_caller)
        trial = _trial_of(frame) if frame else None
        is_busy = is_compiling(_caller) or trial not in (None, earlier_trial)
        earlier_trial, frame = trial, None
        with _lock:
            if is_busy and _calling.is_set() and time.monotonic() < _deadline:
                _harness.progress()
                if is_compiling(_caller):  # It stays so, since this keeps the interpreter's lock while it waits
                    _harness.give_way()


def wait_for_build(lock: int) -> None:
    """Takes a file's lock, which another process holds while it compiles."""
    fcntl.flock(lock, fcntl.LOCK_EX)


@functools.cache
def _start_watching() -> None:
    threading.Thread(target=_watch, name="assay-compiling", daemon=True).start()


@contextmanager
def may_compile() -> Iterator[None]:
    global _caller, _deadline
    _start_watching()
    _caller, _deadline = threading.get_ident(), time.monotonic() + MAX_SECONDS
    _calling.set()
    try:
        yield
    finally:
        with _lock:
            _calling.clear()
