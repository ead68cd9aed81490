"""Allocating outputs and queueing kernels, at the least cost to the host.

Both also take fake tensors, for which nothing is queued. So an operator's own code serves as its fake kernel.
"""

import functools
import itertools
import operator
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from assay import _library
from assay._torch_private import (
    PLAIN_TENSORS,
    FakeTensor,
    allocate_on_current_gpu,
    count_dispatch_modes,
    current_gpu,
    current_stream_handle,
)


class Steps(NamedTuple):
    """What a call has done: each new tensor with the allocator's arguments, and each kernel with its own."""

    allocations: list[tuple[Tensor, tuple[Any, ...]]]
    launches: list[tuple[Callable[..., None], tuple[Any, ...]]]


class _Recording(threading.local):
    steps: Steps | None = None


recording = _Recording()


@functools.lru_cache(maxsize=1024)
def _sizes_and_strides(shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    sizes = tuple(map(operator.index, shape))
    return sizes, tuple(itertools.accumulate((max(each, 1) for each in sizes[::-1]), operator.mul, initial=1))[-2::-1]


def empty(like: Tensor, shape: tuple[int, ...], dtype: torch.dtype, strides: tuple[int, ...] | None = None) -> Tensor:
    """`like.new_empty`, or the same with strides. Where it can, it calls the caching allocator directly."""
    if (
        type(like) in PLAIN_TENSORS
        and like.is_cuda
        and like.get_device() == current_gpu()
        and not count_dispatch_modes()
    ):
        sizes, dense = _sizes_and_strides(shape)
        layout = sizes, strides or dense, dtype
        tensor = allocate_on_current_gpu(*layout)
        if recording.steps is not None:
            recording.steps.allocations.append((tensor, layout))
        return tensor
    return like.new_empty_strided(shape, strides, dtype=dtype) if strides else like.new_empty(shape, dtype=dtype)


def _workspace(device: int, size: int) -> Tensor:
    """It is freed as soon as the kernels are queued. The allocator reuses it only for later work on their stream."""
    if device == current_gpu() and not count_dispatch_modes():
        return allocate_on_current_gpu((size,), (1,), torch.uint8)
    return torch.empty(size, dtype=torch.uint8, device=device)


def launch(kernel: str, like: Tensor, *arguments: Any) -> None:
    """Calls `assay_<kernel>` of the C interface, on the current stream of that tensor's device."""
    if type(like) is not Tensor and isinstance(like, FakeTensor):
        return
    if like.is_cuda and _library.kernels:
        device = like.get_device()
        function, given = (
            getattr(_library.kernels, kernel),
            (device, current_stream_handle(device), _workspace, *arguments),
        )
        function(*given)
        if recording.steps is not None:
            recording.steps.launches.append((function, given))
    elif not like.is_meta:
        _library.gpu_count()
        raise RuntimeError(f"assay.torch needs tensors on a CUDA GPU, not on {like.device}")
