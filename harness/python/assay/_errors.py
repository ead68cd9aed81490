"""Exceptions that settle a case, and the text that the engine gets for any other."""

import os
import traceback

_PACKAGE = os.path.dirname(__file__) + os.sep
_interruptions: list[KeyboardInterrupt] = []


class Verdict(Exception):
    kind = "error"


class Unsupported(Verdict):
    """Raise this from a kernel to skip a case that it isn't meant for."""

    kind = "skipped"


class CantJudge(Verdict):
    kind = "cant_judge"


class WrongOutputs(Verdict):
    kind = "wrong_outputs"


class BadInput(Verdict):
    kind = "bad_input"


class Refused(ValueError):
    """An op doesn't take a parameter's value."""

    def __init__(self, param: str, complaint: str) -> None:
        super().__init__(f"{param} {complaint}")
        self.param, self.complaint = param, complaint


def is_out_of_memory(error: BaseException) -> bool:
    is_pytorchs_on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError" or is_pytorchs_on_cpu


def last_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def users_traceback(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith((_PACKAGE, "<frozen"))]
        link = link.__cause__ or link.__context__
    return "".join(summary.format()).rstrip()


def describe(error: BaseException) -> list[str]:
    """The kind of ending and its text, for the engine."""
    if isinstance(error, KeyboardInterrupt):
        _interruptions.append(error)
    if isinstance(error, Refused):
        return ["refused", error.complaint, error.param]
    if isinstance(error, Verdict):
        return [error.kind, str(error) or "the kernel doesn't support this case"]
    if is_out_of_memory(error):
        return ["machine", f"out of memory: {last_line(error)}"]
    return ["error", users_traceback(error).encode(errors="backslashreplace").decode()]


def raise_if_interrupted() -> None:
    """The engine takes a KeyboardInterrupt for the end of a case. The caller must still get it."""
    if _interruptions:
        interruption = _interruptions[0]
        _interruptions.clear()
        raise interruption from None
