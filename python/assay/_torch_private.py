"""All that Assay uses of PyTorch's private API, and what for. When a release of PyTorch moves one, this file changes.

Both the harness and the library import it, so it imports nothing of either.
"""

import importlib
from typing import Any

import torch
from torch._C._dynamo.guards import _empty_strided_cuda
from torch._subclasses import FakeTensor as FakeTensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode as TorchDispatchMode

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
"""Unlike a subclass such as `FakeTensor`, these hold their values, and no private hook runs on them."""

# The library's calls. The public ways to do these cost more than a small kernel takes.

allocate_on_current_gpu = _empty_strided_cuda
"""From sizes, strides and a type, straight from the caching allocator, as Inductor's generated code does."""
current_gpu: Any = getattr(torch._C, "_cuda_getDevice", None)
current_stream_handle: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
"""A build of PyTorch without CUDA has neither."""
count_dispatch_modes = torch._C._len_torch_dispatch_stack
is_in_functorch_transform = torch._C._are_functorch_transforms_active
is_in_jit_trace = torch._C._is_tracing
"""Under any of these three, an operator must go through the dispatcher to be seen."""


def is_in_forward_ad() -> bool:
    return bool(forward_ad._current_level >= 0)


# Watching the steps of a reference and the allocations of a kernel, under a `TorchDispatchMode`.

OpOverload = torch._ops.OpOverload
"""An ordinary operator, as opposed to a higher-order one."""


def overload_name(overload: Any) -> str:
    return str(overload._overloadname)


def written_arguments(overload: Any) -> frozenset[int | str]:
    """The positions and names of those that an operator writes into."""
    arguments = enumerate(overload._schema.arguments)
    return frozenset(
        key for i, each in arguments if each.alias_info and each.alias_info.is_write for key in (i, each.name)
    )


def call_backend(overload: Any, on_gpu: bool, args: Any, kwargs: Any) -> Any:
    """Runs a custom operator's own code, so that a mode can see inside it."""
    backend = torch._C.DispatchKey.CUDA if on_gpu else torch._C.DispatchKey.CPU
    return overload.redispatch(torch._C.DispatchKeySet(backend), *args, **kwargs)


def decomposition_of(overload: Any) -> Any:
    """A function that computes a fused operator from simpler ones, or None."""
    return importlib.import_module("torch._decomp").decomposition_table.get(overload)


def is_in_backward_pass() -> bool:
    return bool(torch._C._current_graph_task_id() >= 0)


def uncompiled(module: Any) -> Any:
    """The module that `torch.compile` has wrapped, whose signature and parameters' names are the user's."""
    return getattr(module, "_orig_mod", module)


def import_compiler() -> None:
    """PyTorch would do that, slowly, on a mode's first use."""
    importlib.import_module("torch._dynamo")


# The judge's look at what a solution or a reference has changed.

COMPILERS_OWN_PATCHES = ("/torch/_dynamo/", "/torch/_compile.py")
"""torch.compile wraps a few of PyTorch's functions when it first runs, with code from these files."""


def count_writes(value: object) -> int:
    """It grows with each change of a tensor in place."""
    return int(getattr(value, "_version", 0))


def global_forward_hooks() -> list[list[int]]:
    return [list(each) for name, each in vars(torch.nn.modules.module).items() if name.startswith("_global_forward")]


def kernels_registered_from_python() -> set[str]:
    """Each as "namespace/operator/backend"."""
    return set(torch.library._impls)
