from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from assay import _harness, _torch_private
from assay._slots import Array, Shape, leaves_of
from assay._torch_private import PLAIN_TENSORS, TorchDispatchMode
from assay._types import ORDINARY_FLOATS, TYPES
from assay.frameworks.base import Framework

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_FILLED = {"zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones", "full", "full_like", "new_full"}


def torch_type(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, TYPES[name].python_name)
    return dtype


ORDINARY_DTYPES = frozenset(map(torch_type, ORDINARY_FLOATS))


def uses_tf32(kind: str) -> bool:
    """Whether PyTorch's switches let that kind of step round f32 operands: "matmul", "conv" or "rnn"."""
    backends: Any = torch.backends
    return bool((backends.cuda.matmul if kind == "matmul" else getattr(backends.cudnn, kind)).fp32_precision == "tf32")


def _cudnn_kind(name: str, args: Any) -> str | None:
    """For a call that cuDNN may run in TF32. PyTorch has its own kernels for a depthwise convolution."""
    kind = "rnn" if name == "_cudnn_rnn" else "conv" if name in ("convolution", "_convolution") else None
    if kind is None or args[0].dtype != torch.float32 or not torch.backends.cudnn.is_acceptable(args[0]):
        return None
    is_depthwise = kind == "conv" and args[1].shape[1] == 1 < args[8] and not args[6]
    return kind if uses_tf32(kind) and not is_depthwise else None


class BesideCompiler(TorchDispatchMode):
    """A mode under which compiled code still runs. Under another, the eager code would run in its place."""

    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True


_torch_private.let_compiled_code_leave(BesideCompiler)


class GuardedFactories(BesideCompiler):
    """Puts the tensors that a kernel creates into the engine's poisoned and guarded memory, and notices TF32."""

    def __init__(self, call: _harness.Call, watches_for_tf32: bool) -> None:
        super().__init__()
        self.call = call
        # As they stand outside. A kernel that changes them has made a choice, which it must declare.
        self.tf32_kinds = {kind for kind in ("conv", "rnn") if watches_for_tf32 and uses_tf32(kind)}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.is_custom(func, (args, kwargs)):
            with self:  # Otherwise what the op's own code creates would go unseen
                return _torch_private.call_backend(func, self.call.gpu is not None, args, kwargs or {})
        made = func(*args, **(kwargs or {}))
        name, _, overload = func.__name__.partition(".")
        if _cudnn_kind(name, args) in self.tf32_kinds:
            self.call.note_tf32()
        if name not in _UNINITIALISED | _FILLED or "out" in overload or not self.can_move(made):
            return made
        memory = torch.from_dlpack(self.call.allocate(made.untyped_storage().nbytes()).__dlpack__())
        moved = made.new_empty(0).set_(memory.untyped_storage(), 0, made.shape, made.stride())
        return moved.copy_(made) if name in _FILLED else moved

    def is_custom(self, func: Any, arguments: object) -> bool:
        if not _torch_private.is_custom_operator(func):
            return False
        tensors = [each for each in leaves_of(arguments) if isinstance(each, torch.Tensor)]
        return bool(tensors) and all(map(self.is_on_device, tensors))

    def is_on_device(self, tensor: Any) -> bool:
        if type(tensor) not in PLAIN_TENSORS or tensor.layout != torch.strided:
            return False
        return bool(tensor.is_cpu if self.call.gpu is None else tensor.device == torch.device("cuda", self.call.gpu))

    def can_move(self, made: Any) -> bool:
        if not self.is_on_device(made) or made.numel() == 0:
            return False
        return self.call.gpu is None or not torch.cuda.is_current_stream_capturing()


def poison_free_blocks(call: _harness.Call) -> None:
    """Reaches what compiled code and other libraries take from the caching allocator, which is often the block that
    holds the right result of an earlier call."""
    for segment in torch.cuda.memory_snapshot():
        if segment["stream"] == call.stream and segment["segment_pool_id"] == (0, 0):
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    call.fill_with_poison(block["address"], block["size"])


def _shows_free_blocks() -> bool:
    return bool(torch.cuda.get_allocator_backend() == "native")


def leaves_reached(tensors: Iterable[torch.Tensor]) -> set[int]:
    """The ids of those to which a backward pass from these would give gradients."""
    roots = [each for each in tensors if each.requires_grad]
    reached = {id(each) for each in roots if each.is_leaf}
    waiting = [each.grad_fn for each in roots if each.grad_fn]
    seen = set(waiting)
    while waiting:
        node: Any = waiting.pop()
        if hasattr(node, "variable") and isinstance(node.variable, torch.Tensor):
            reached.add(id(node.variable))
        fresh = {each for each, _ in node.next_functions if each is not None} - seen
        seen |= fresh
        waiting += fresh
    return reached


class Derived(torch.autograd.Function):
    """The same memory as a tensor that is no leaf, and so may be changed in place."""

    @staticmethod
    def forward(context: Any, leaf: torch.Tensor) -> torch.Tensor:
        return leaf.detach()

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> torch.Tensor:
        return upstream


class PyTorch(Framework):
    name = "torch"

    @property
    def inapplicable(self) -> Mapping[str, str]:  # type: ignore[override]
        if _harness.gpu_in_use() is None or _shows_free_blocks():
            return {}
        return {
            "poison in free blocks": "only PyTorch's native allocator shows them",
            "capture": "this allocator fails in a stream capture that isn't PyTorch's own",
        }

    def wrap(self, exported: Any, type_: str) -> Array:
        with torch.inference_mode(False):
            bits = torch.from_dlpack(exported.__dlpack__())
            return bits if TYPES[type_].is_in_numpy else bits.view(torch_type(type_))

    def export(self, array: Array) -> Any:
        dense = array.detach().resolve_neg()
        return torch.utils.dlpack.to_dlpack(dense.view(_INTEGERS[dense.element_size()]))

    def gpu_of(self, array: Array) -> int | None:
        if not (array.is_cuda or array.is_cpu) or array.layout != torch.strided:
            raise TypeError(f"Assay takes dense tensors on a GPU or the CPU, not {array.layout} ones on {array.device}")
        return int(array.device.index) if array.is_cuda else None

    def address_of(self, array: Array) -> int:
        return int(array.data_ptr())

    def shape_of(self, array: Array) -> Shape:
        shape = tuple(array.shape)
        return (*shape[:-1], 2 * shape[-1]) if str(array.dtype).endswith(TYPES["e2m1"].python_name) else shape

    def strides_of(self, array: Array) -> Shape:
        return () if array.is_contiguous() else tuple(array.stride())

    def to_numpy(self, array: Array) -> Array:
        return (array.detach().double() if array.is_floating_point() else array).numpy(force=True)

    def from_numpy(self, values: Array, like: Array) -> Array:
        with torch.inference_mode(False):
            return (
                torch.from_numpy(values.copy("C") if not values.flags.carray else values).to(like.device).to(like.dtype)
            )

    def strided(self, flat: Array, shape: Shape, strides: Shape, offset: int) -> Array:
        return flat.as_strided(shape, strides, offset)

    def requiring_gradient(self, array: Array, like: Array) -> Array:
        with torch.inference_mode(False), torch.enable_grad():
            leaf = torch.nn.Parameter(array) if isinstance(like, torch.nn.Parameter) else array.requires_grad_()
            return leaf if like.is_leaf else Derived.apply(leaf)

    def convert(self, array: Array, like: Array) -> Array:
        return array.to(like.dtype)

    def may_be_lazy(self, array: Array) -> bool:
        return type(array) not in PLAIN_TENSORS

    def requires_gradient(self, array: Array) -> bool:
        return bool(array.requires_grad)

    def gradient_of_parameter(self, array: Array) -> Array:
        return array.grad if isinstance(array, torch.nn.Parameter) else None

    def is_complex(self, array: Array) -> bool:
        return bool(array.is_complex())

    def as_pairs(self, array: Array) -> Array:
        return torch.view_as_real(array.resolve_conj())

    def from_pairs(self, array: Array) -> Array:
        return torch.view_as_complex(array)

    def copy(self, array: Array) -> Array:
        return array.detach().clone()

    def snapshot(self, array: Array) -> Array:
        with _torch_private.outside_modes():
            return self.copy(array)

    def count_writes(self, array: Array) -> int:
        return _torch_private.count_writes(array)

    def equals(self, array: Array, other: Array) -> bool:
        if array.is_meta or other.is_meta or array.shape != other.shape:
            return False
        with _torch_private.outside_modes():
            array, other = array.detach(), other.to(array.device)
            if array.dtype != other.dtype or array.element_size() > 1:
                return super().equals(array.to_dense(), other.to_dense())
            return bool(torch.equal(array.view(torch.uint8), other.view(torch.uint8)))

    def differs(self, array: Array, other: Array) -> bool:
        return not array.is_meta and not self.equals(array, other)

    @contextmanager
    def running(self, call: _harness.Call, with_gradients: bool, watches_for_tf32: bool = False) -> Iterator[None]:
        with ExitStack() as stack:
            if torch.is_inference_mode_enabled():
                stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(with_gradients))
            if call.is_checked:
                torch.clear_autocast_cache()  # It would keep its casts of tensors that have got new values
            if call.gpu is not None:
                stream = torch.cuda.ExternalStream(call.stream, call.gpu) if call.stream else None
                stack.enter_context(torch.cuda.stream(stream or torch.cuda.default_stream(call.gpu)))
                # The backward pass then stays within this thread's stream capture and profiler ranges.
                stack.enter_context(torch.autograd.set_multithreading_enabled(False))
                if call.poisons and _shows_free_blocks():
                    poison_free_blocks(call)
            if call.guards:
                stack.enter_context(GuardedFactories(call, watches_for_tf32))
            yield


FRAMEWORK = PyTorch()
