"""The engine in this process, one for each device."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from assay._errors import raise_if_interrupted
from assay._harness import Builder, CaseRecord, Engine, Task

Declare = Callable[[Builder], None]

_engines: dict[int | None, Engine] = {}


def use_engine(gpu: int | None, engine: Engine) -> None:
    """For a worker, which already holds its device."""
    _engines[gpu] = engine


def engine_on(gpu: int | None) -> Engine:
    if gpu not in _engines:
        _engines[gpu] = Engine(gpu)
    return _engines[gpu]


def run_cases(
    gpu: int | None,
    declare: Declare,
    experiment: Mapping[str, Any],
    given: Mapping[str, Any],
    task: Task,
    dump: str = "",
) -> list[CaseRecord]:
    """`experiment` is as in a config. It ends with the first case that fails."""
    config = json.dumps({"experiments": [experiment]})
    try:
        return engine_on(gpu).run(experiment["op"], declare, config, dict(given), task, dump)
    finally:
        raise_if_interrupted()
