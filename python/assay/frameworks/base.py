from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from assay import _harness
from assay._slots import Array, Invoke, Shape
from assay._types import type_named


class Framework(ABC):
    name: str
    takes_bits = True
    """Whether the types that NumPy lacks cross DLPack as integers of their size."""
    keeps_views = True
    """Whether an array shows what is later written to its memory."""
    inapplicable: Mapping[str, str] = {}

    @abstractmethod
    def wrap(self, exported: Any, type_: str) -> Array:
        """The engine's memory as an array, without a copy."""

    @abstractmethod
    def export(self, array: Array) -> Any:
        """An array's memory for the engine, without a copy."""

    @abstractmethod
    def gpu_of(self, array: Array) -> int | None: ...

    @abstractmethod
    def address_of(self, array: Array) -> int: ...

    @abstractmethod
    def to_numpy(self, array: Array) -> Array: ...

    def running(
        self, call: _harness.Call, with_gradients: bool, watches_for_tf32: bool = False
    ) -> AbstractContextManager[object]:
        """Surrounds a kernel's call: it sets the stream, and in a checked call watches the allocations."""
        return nullcontext()

    def would_use_tf32(self, invoke: Invoke, arguments: Mapping[str, Array]) -> bool:
        """By its own default, for a framework that shows this in a trace and not while `running`."""
        return False

    def wait_for(self, outputs: Sequence[Array]) -> None:  # noqa: B027
        """For a framework whose work isn't on the engine's stream."""

    def type_of(self, array: Array) -> str:
        return type_named(array.dtype)

    def shape_of(self, array: Array) -> Shape:
        return tuple(array.shape)

    def strides_of(self, array: Array) -> Shape:
        """In elements. Empty for a contiguous array."""
        return () if array.flags.c_contiguous else tuple(stride // array.itemsize for stride in array.strides)

    def convert(self, array: Array, like: Array) -> Array:
        return array.astype(like.dtype)

    def may_be_lazy(self, array: Array) -> bool:
        """Whether its values might be computed only when they are read, which is after the timer has stopped."""
        return False

    def requires_gradient(self, array: Array) -> bool:
        return False
