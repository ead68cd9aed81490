"""Spares a call the checks and the arithmetic of an earlier one with the same sizes, types and options.

An operator's code looks at those alone, and then allocates and launches. So its second such call is recorded, and later
ones replay the allocations and launches from C++. A call that needs PyTorch's operators, as to copy a strided input,
hands the kernels a tensor that the recording doesn't know, and keeps running the operator's code.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from assay import _library
from assay._torch_private import allocate_on_current_gpu, count_writes, current_gpu, current_stream_handle
from assay.torch._launching import Steps, recording


class Plan(NamedTuple):
    """A place counts through the current stream, the arguments, the new tensors and the constants."""

    device: int
    layouts: tuple[tuple[Any, ...], ...]
    constants: tuple[Any, ...]
    launches: tuple[tuple[Callable[..., None], tuple[int, ...]], ...]
    result: int | tuple[int, ...]


def plan_of(arguments: tuple[Any, ...], steps: Steps, result: Any) -> Plan | None:
    known = [None, *arguments, *(tensor for tensor, _ in steps.allocations)]
    places = {id(each): place for place, each in enumerate(known) if isinstance(each, Tensor)}
    results = result if isinstance(result, tuple) else (result,)
    used = [*results, *(each for _, given in steps.launches for each in given)]
    has_twins = len(places) < sum(isinstance(each, Tensor) for each in known)
    is_written_by_pytorch = any(count_writes(tensor) for tensor, _ in steps.allocations)
    if (
        has_twins
        or is_written_by_pytorch
        or not steps.launches
        or any(isinstance(each, Tensor) and id(each) not in places for each in used)
    ):
        return None
    constants: list[Any] = []

    def place_of(value: Any) -> int:
        if isinstance(value, Tensor):
            return places[id(value)]
        constants.append(value)
        return len(known) + len(constants) - 1

    launches = tuple(
        (kernel, (place_of(device), 0, *map(place_of, rest))) for kernel, (device, _, *rest) in steps.launches
    )
    returned = tuple(map(place_of, result)) if isinstance(result, tuple) else place_of(result)
    return Plan(constants[0], tuple(layout for _, layout in steps.allocations), tuple(constants), launches, returned)


def replaying(run: Callable[..., Any], tensor_count: int) -> Callable[..., Any]:
    """For plain tensors, which come first, and only where no mode of PyTorch is watching."""
    if _library.kernels is None:
        return run

    def record(*arguments: Any) -> tuple[Any, Plan | None]:
        recording.steps = steps = Steps([], [])
        try:
            result = run(*arguments)
        finally:
            recording.steps = None
        return result, plan_of(arguments, steps, result)

    hooks = torch.dtype, current_gpu, current_stream_handle, allocate_on_current_gpu
    call: Callable[..., Any] = _library.kernels.Replayer(tensor_count, run, record, hooks).call
    return call
