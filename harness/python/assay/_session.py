"""The engine in this process, one for each device."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal

from assay import _native
from assay._errors import raise_if_interrupted

Record = dict[str, Any]
Declare = Callable[[_native.Builder], None]


_sessions: dict[int | None, _native.Session] = {}


def use_session(gpu: int | None, session: _native.Session) -> None:
    """For a worker, which already holds its device."""
    _sessions[gpu] = session


def session_on(gpu: int | None) -> _native.Session:
    if gpu not in _sessions:
        _sessions[gpu] = _native.Session(gpu)
    return _sessions[gpu]


def environment_of(gpu: int | None, calibrated: bool = False) -> dict[str, Any]:
    environment: dict[str, Any] = json.loads(session_on(gpu).environment(calibrated))
    return environment


def run_cases(
    gpu: int | None,
    declare: Declare,
    experiment: Mapping[str, Any],
    given: Mapping[str, Any],
    task: Literal["check", "time", "call"],
    only: str = "",
    dump: str = "",
) -> list[Record]:
    """`experiment` is as in a config. It ends with the first case that fails."""
    config = json.dumps({"experiments": [experiment]})
    try:
        records = session_on(gpu).run(experiment["op"], declare, config, dict(given), task, only, dump)
    finally:
        raise_if_interrupted()
    return [json.loads(record) for record in records]
