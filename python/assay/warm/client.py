"""Asks a warm parent for imports and workers."""

import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from assay import _harness
from assay.warm.imports import Import, Settings
from assay.warm.parent import Fork

LAUNCHER = (sys.executable, "-P", "-m", "assay")
CHECKING = "assay.warm.checking"
_PATIENCE_SECONDS = 120
_adopting = threading.Lock()


def control_sockets() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class WarmParent:
    """A child of this process, in a group of its own. If it is lost, `fork` gives None from then on."""

    def __init__(self, pid: int, control: socket.socket) -> None:
        self.pid, self.control, self.owner = pid, control, os.getpid()
        self.imports: dict[str, Settings] = {}
        control.settimeout(_PATIENCE_SECONDS)

    def _send(self, request: Import | Fork, descriptors: Sequence[int] = ()) -> None:
        socket.send_fds(self.control, [pickle.dumps(request)], descriptors, socket.MSG_NOSIGNAL)

    def learn(self, wanted: Import) -> None:
        """It doesn't wait."""
        with suppress(OSError):
            self._send(wanted)

    def fork(
        self, arguments: Sequence[str], streams: Sequence[int], has_own_group: bool, settings: Settings, folder: str
    ) -> int | None:
        request = Fork(arguments, settings, folder, os.getpid(), 0 if has_own_group else os.getpgrp(), self.imports)
        answer, its_end = socket.socketpair()
        answer.settimeout(_PATIENCE_SECONDS)
        with _adopting, answer, its_end:
            try:
                if not _harness.adopt_orphans(True):
                    return None
                self._send(request, [*streams, its_end.fileno()])
                its_end.close()
                return int(answer.makefile("rb").read())  # It ends once the worker is this process's child
            except (OSError, ValueError):
                self.close()
                return None
            finally:
                _harness.adopt_orphans(False)

    def close(self) -> None:
        if self.control.fileno() >= 0 and os.getpid() == self.owner:
            self.control.close()
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)
