"""All that Assay uses of PyTorch's private API, and what for. When a release of PyTorch moves one, this file changes.

Both the harness and the library import it, so it imports nothing of either.
"""

# ruff: noqa: E402

import dataclasses
import functools
import importlib
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from assay._versions import require_recent

require_recent(torch)  # Before what an older one may lack

from torch._C._dynamo.guards import _empty_strided_cuda
from torch._subclasses import FakeTensor as FakeTensor
from torch.autograd import forward_ad
from torch.utils import _pytree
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


@contextmanager
def outside_modes() -> Iterator[None]:
    """For Assay's own look at tensors while a reference runs."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        yield


def is_custom_operator(func: Any) -> bool:
    return isinstance(func, OpOverload) and func.namespace not in ("aten", "prims")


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


def rnn_in_steps(name: str, is_packed: bool) -> Any:
    """The decomposition of `torch.lstm` or one of its like."""
    packet = getattr(torch.ops.aten, name)
    return decomposition_of(packet.data if is_packed else packet.input)


RNN_FLATTENER = "_cudnn_rnn_flatten_weight"
"""It moves an RNN's weights into one buffer, which only cuDNN needs."""


def plain_attention(*args: Any, **kwargs: Any) -> Any:
    """`scaled_dot_product_attention` as its formula, without the global switch that chooses a backend."""
    names = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    if (mask := given.get("attn_mask")) is not None and mask.dtype == torch.bool:
        given["attn_mask"] = torch.zeros_like(mask, dtype=given["query"].dtype).masked_fill(~mask, -torch.inf)
    return torch.ops.aten._scaled_dot_product_attention_math(**given)[0]


def argument_names(overload: Any) -> list[str]:
    return [each.name for each in overload._schema.arguments]


def lacks_backward(error: BaseException) -> bool:
    """Whether PyTorch says by that error that an operator has no backward pass. It has no type of its own for this."""
    phrases = ("is not implemented", "no autograd formula", "backward can only be called in training mode")
    return isinstance(error, NotImplementedError) or any(phrase in str(error) for phrase in phrases)


def is_leaf_written(error: BaseException) -> bool:
    return "leaf Variable that requires grad" in str(error)


def refuses_to_retain(error: BaseException) -> bool:
    """As compiled code does, whose backward pass reuses what was saved."""
    return "donated buffers" in str(error)


# Walking the structures that hold tensors.


@functools.cache
def _modules_own_attributes() -> frozenset[str]:
    return frozenset(vars(torch.nn.Module()))


def registries_of(module: Any) -> list[Any]:
    module = uncompiled(module)
    if isinstance(module, torch.jit.ScriptModule):  # It has views in their places, and keeps the rest in C++
        return [module._parameters, module._buffers, dict(module._modules.items())]
    return [module._parameters, module._buffers, module._modules, vars(module)]


def children_of(value: Any) -> list[tuple[int | str, Any]] | None:
    """Of a module, an optimiser or a registered pytree."""
    if isinstance(value, torch.nn.Module):
        own = _modules_own_attributes()
        return [pair for each in registries_of(value) for pair in each.items() if pair[0] not in own]
    if isinstance(value, torch.optim.Optimizer):
        return [("param_groups", value.param_groups), ("state", value.state)]
    if (node := _pytree.SUPPORTED_NODES.get(type(value))) is None or dataclasses.is_dataclass(value):
        return None
    return list(enumerate(node.flatten_fn(value)[0]))


def import_compiler() -> None:
    """PyTorch would do that, slowly, on a mode's first use."""
    importlib.import_module("torch._dynamo")


def let_compiled_code_leave(kind: type[TorchDispatchMode]) -> None:
    """Under a mode, every guard of PyTorch 2.9 fails, so it would compile each call anew and soon run eagerly instead.

    There, a compiled function runs outside modes of this kind. It brackets each call by one setter, to which it hands
    back what that has returned.
    """
    if hasattr(torch._C._dynamo.guards, "set_is_in_mode_without_ignore_compile_internals"):
        return
    frames: Any = importlib.import_module("torch._dynamo.eval_frame")
    usual, modes = frames.set_skip_guard_eval_unsafe, torch.utils._python_dispatch

    def enter_or_leave(setting: bool | ExitStack) -> ExitStack | None:
        if isinstance(setting, ExitStack):
            setting.close()
            return None
        undo = ExitStack()
        undo.callback(usual, usual(setting))
        while isinstance(modes._get_current_dispatch_mode(), kind):
            undo.enter_context(modes._pop_mode_temporarily())
        return undo

    frames.set_skip_guard_eval_unsafe = enter_or_leave


# A sweep's calls of compiled code.


def has_compiler_loaded() -> bool:
    """Importing it takes a second or more."""
    return "torch._dynamo" in sys.modules


def count_compiles() -> int:
    return int(torch._dynamo.convert_frame.FRAME_COMPILE_COUNTER.total())


def without_recompile_limit() -> Any:
    return torch._dynamo.config.patch(recompile_limit=torch._dynamo.config.accumulated_recompile_limit)


def forget_compiled_code() -> None:
    """Unlike `torch.compiler.reset`, it leaves the memory of CUDA graphs, which a user's tensors may lie in."""
    torch._dynamo.reset_code_caches()


# The judge's look at what a solution or a reference has changed.

COMPILERS_OWN_PATCHES = ("/torch/_dynamo/", "/torch/_compile.py")
"""torch.compile wraps a few of PyTorch's functions when it first runs, with code from these files."""


def count_writes(value: object) -> int:
    """It grows with each change of a tensor in place."""
    return 0 if not isinstance(value, torch.Tensor) or value.is_inference() else int(value._version)


def global_forward_hooks() -> list[list[int]]:
    return [list(each) for name, each in vars(torch.nn.modules.module).items() if name.startswith("_global_forward")]


def kernels_registered_from_python() -> set[str]:
    """Each as "namespace/operator/backend"."""
    return set(torch.library._impls)
