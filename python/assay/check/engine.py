"""The engine in this process, one for each device."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from assay._errors import is_out_of_memory, raise_if_interrupted
from assay._harness import Builder, CaseRecord, Engine, Need, Task

Declare = Callable[[Builder], None]
Value = TypeVar("Value")

_engines: dict[int | None, Engine] = {}


def use_engine(gpu: int | None, engine: Engine) -> None:
    """For a worker, which already holds its device."""
    _engines[gpu] = engine


def engine_on(gpu: int | None) -> Engine:
    if gpu not in _engines:
        _engines[gpu] = Engine(gpu)
    return _engines[gpu]


def open_engines() -> list[Engine]:
    return list(_engines.values())


def empty_caches() -> None:
    """For other processes on the GPU."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def beside_others(gpu: int | None, work: Callable[[], Value], lacks_memory: Callable[[Value], bool]) -> Value:
    """Runs it while other processes check theirs, and again without them if they may have taken its memory."""
    engine = engine_on(gpu)
    was_shared = engine.is_shared
    try:
        value = engine.claiming(Need.CHECK, work)
        if not (lacks_memory(value) and (was_shared or engine.is_shared)):
            return value
    except Exception as error:
        if not (is_out_of_memory(error) and (was_shared or engine.is_shared)):
            raise
    return engine.claiming(Need.ALL_MEMORY, work)


def run_cases(
    gpu: int | None,
    declare: Declare,
    experiment: Mapping[str, Any],
    given: Mapping[str, Any],
    task: Task,
    dump: str = "",
    watches_for_stalls: bool = False,
) -> list[CaseRecord]:
    """`experiment` is as in a config. It ends with the first case that fails."""
    config = json.dumps({"experiments": [experiment]})
    try:
        return engine_on(gpu).run(experiment["op"], declare, config, dict(given), task, dump, watches_for_stalls)
    finally:
        raise_if_interrupted()
