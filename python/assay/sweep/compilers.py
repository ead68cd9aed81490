"""Keeps a sweep's compiling short. It counts rather than times, so that every machine gets the same cases."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from assay._errors import TooCostly
from assay.sweep.wrapping import wrapped

_MAX_INSTRUCTIONS = 50_000
"""Triton compiles about this many in 10 s, and twice as many in minutes."""
_INSTRUCTIONS_PER_OPERATION = 2
"""What an operation costs the compiler beside one instruction for each element that a thread holds."""
_MAX_INTERPRETED_PROGRAMS = 2000
"""Triton's interpreter runs a few hundred a second."""


def instructions_in(triton_ir: str, warps: int) -> float:
    def held_by_a_thread(line: str) -> float:
        sizes = (math.prod(map(int, shape.split("x"))) for shape in re.findall(r"tensor<(\d+(?:x\d+)*)x", line))
        return max(1, max(sizes, default=1) / (32 * warps))

    operations = (line for line in triton_ir.splitlines() if not line.startswith("#"))
    return sum(_INSTRUCTIONS_PER_OPERATION + held_by_a_thread(line) for line in operations)


def _make_small_ir(make_ir: Callable[..., Any], source: Any, *args: Any) -> Any:
    ir, options = make_ir(source, *args), next(each for each in args if hasattr(each, "num_warps"))
    if instructions_in(str(ir), options.num_warps) > _MAX_INSTRUCTIONS:
        raise TooCostly(f"Triton would take too long to compile {source.name} for it")
    return ir


def _set_small_grid(set_grid: Callable[..., None], builder: Any, *grid: int) -> None:
    if math.prod(grid) > _MAX_INTERPRETED_PROGRAMS:
        raise TooCostly("Triton's interpreter would take too long for its grid")
    set_grid(builder, *grid)


@contextmanager
def only_small_triton_kernels() -> Iterator[None]:
    """Stops a kernel that unrolls a long size or holds it in one block, and a long grid in the interpreter."""
    with (
        wrapped("triton.compiler.compiler", "ASTSource", "make_ir", _make_small_ir),
        wrapped("triton.runtime.interpreter", "InterpreterBuilder", "set_grid_dim", _set_small_grid),
    ):
        yield


def would_recompile(error: BaseException) -> bool:
    return "fail_on_recompile" in str(error)


def _has_torch_compiler() -> bool:
    if sys.modules.get("torch") is None:
        return False
    from assay._torch_private import has_compiler_loaded

    return has_compiler_loaded()


class Recompiles:
    """Those of `torch.compile`, which take seconds each."""

    def __init__(self, max_cases: int) -> None:
        self.max_cases, self.cases = max_cases, 0

    @contextmanager
    def one_case(self) -> Iterator[None]:
        if not _has_torch_compiler():
            yield
            return
        import torch

        from assay._torch_private import count_compiles, without_recompile_limit

        before, is_spent = count_compiles(), self.cases >= self.max_cases
        try:
            # At its own limit, it would run the eager code in the kernel's place.
            with torch.compiler.set_stance("fail_on_recompile") if is_spent else without_recompile_limit():
                yield
        finally:
            self.cases += count_compiles() > before

    def forget(self) -> None:
        """Or its user's next call would get code for dynamic shapes, or find that limit reached."""
        if self.cases:
            from assay._torch_private import forget_compiled_code

            forget_compiled_code()
