"""The `assay` program, with Python plugins."""

import atexit
import gc
import os
import signal
import socket
import sys
from pathlib import Path
from typing import NoReturn

from assay import _harness
from assay.plugin.loader import import_from_own_checkout, load_plugin
from assay.warm.parent import end_idle_threads, serve
from assay.warm.program import CONTAINED_WORKER, WarmStart
from assay.warm.variables import forget_other_variables


def _fall_silent() -> None:
    """Libraries such as Triton would report as leaks the objects that `_exit` leaves uncollected."""
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> NoReturn:
    atexit.register(_fall_silent)  # The first, and so the last to run
    _harness.reserve_standard_streams()
    _harness.log_loads()
    # A plugin finds the same modules here as in a worker.
    if not sys.flags.safe_path:
        del sys.path[0]
    if sys.argv[1:] == [CONTAINED_WORKER]:  # It is no fork, and only a process with one thread can enter a sandbox
        end_idle_threads()
    if sys.argv[1:] == ["warm-parent"]:
        serve(socket.socket(fileno=os.dup(0)))
    if sys.argv[1:] == ["pytest-worker"]:
        from assay.suite.worker import serve_pytest

        _exit(serve_pytest())
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    start = WarmStart()
    if sys.argv[1:] == [CONTAINED_WORKER]:
        forget_other_variables()

    def load(plugin: Path) -> None:
        with start.loading_plugin():
            load_plugin(plugin)

    import_from_own_checkout()
    sys.stdout = sys.stderr  # What a plugin prints goes with the diagnostics
    os._exit = _harness.exit_at_once
    code = _harness.main([b"assay", *map(os.fsencode, sys.argv[1:])], load, start.fork)
    if start.origin and start.parent:  # A gate's side has run no kernel, and the next round waits for its end
        start.parent.close()
        atexit._run_exitfuncs()
        _harness.exit_at_once(code)
    _exit(code)


def _exit(code: int) -> NoReturn:
    gc.freeze()  # Collecting PyTorch's objects would take a fifth of a short worker's life
    sys.exit(code)
