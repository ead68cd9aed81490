"""Lets a sweep choose the configuration of each `triton.autotune`."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from assay.sweep.wrapping import wrapped

_MODULE = "triton.runtime.autotuner"


class Autotuners:
    def __init__(self) -> None:
        self.configurations: dict[str, list[Any]] = {}
        """By kernel, as its last launch had them."""

    def choosing(self, chosen: Mapping[str, int], has_long_rows: bool) -> AbstractContextManager[None]:
        """Any other kernel keeps its last winner. Nothing is timed, and nothing enters a tuner's cache.

        A long row gets the most warps, since a few would take a minute to compile.
        """

        def run(usual_run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            name, every, winner = tuner.base_fn.__name__, tuner.configs, getattr(tuner, "best_config", None)
            if len(every) == 1:
                return usual_run(tuner, *args, **kwargs)
            tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
            allowed = self.configurations[name] = list(tuner.prune_configs(kwargs))
            by_choice = allowed[chosen[name] :][:1] if name in chosen else []
            usual = sorted(
                allowed, key=lambda each: (-each.num_warps * has_long_rows, winner is None or each != winner)
            )
            candidates = by_choice or usual
            try:
                for tuner.configs in ([each] for each in candidates):
                    try:
                        return usual_run(tuner, *args, **kwargs)
                    except sys.modules[_MODULE].OutOfResources:
                        if tuner.configs[0] is candidates[-1]:
                            raise
            finally:
                tuner.configs, tuner.best_config = every, winner

        return wrapped(_MODULE, "Autotuner", "run", run)
