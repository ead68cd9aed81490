"""The `assay` program, with Python plugins."""

import gc
import os
import signal
import sys
from typing import NoReturn

from assay import _harness
from assay.plugin.loader import import_from_own_checkout, load_plugin


def main() -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["build-ahead"]:
        from assay.judge.building import build_ahead

        sys.exit(build_ahead(*sys.argv[2:]))
    # A plugin finds the same modules here as in a worker.
    if not sys.flags.safe_path:
        del sys.path[0]
    import_from_own_checkout()
    sys.stdout = sys.stderr  # What a plugin prints goes with the diagnostics
    os._exit = _harness.exit_at_once
    code = _harness.main([b"assay", *map(os.fsencode, sys.argv[1:])], load_plugin)
    gc.freeze()  # Collecting PyTorch's objects would take a fifth of a short worker's life
    sys.exit(code)
