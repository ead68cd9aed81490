import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from assay import _harness
from assay._slots import Array, Shape
from assay._types import type_named


class Framework(ABC):
    name: str
    takes_bits = True
    """Whether the types that NumPy lacks cross DLPack as integers of their size."""
    keeps_views = True
    """Whether an array shows what is later written to its memory."""
    takes_strides = True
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

    @abstractmethod
    def from_numpy(self, values: Array, like: Array) -> Array:
        """A contiguous array with the type and the device of `like`."""

    def strided(self, flat: Array, shape: Shape, strides: Shape, offset: int) -> Array:
        library = sys.modules[self.name]
        return library.lib.stride_tricks.as_strided(flat[offset:], shape, [each * flat.itemsize for each in strides])

    def requiring_gradient(self, array: Array, like: Array) -> Array:
        return array

    def running(
        self, call: _harness.Call, with_gradients: bool, watches_for_tf32: bool = False
    ) -> AbstractContextManager[object]:
        """Surrounds a kernel's call: it sets the stream, and in a checked call watches the allocations."""
        return nullcontext()

    def would_use_tf32(self, run: Callable[[], object]) -> bool:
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

    def gradient_of_parameter(self, array: Array) -> Array:
        """The one that it carries, for an optimiser to read."""
        return None

    def is_complex(self, array: Array) -> bool:
        return bool(array.dtype.kind == "c")

    def as_pairs(self, array: Array) -> Array:
        """With a last axis for the real and the imaginary part."""
        return array[..., None].view(array.real.dtype)

    def from_pairs(self, array: Array) -> Array:
        return array.view(f"c{2 * array.itemsize}")[..., 0]

    def copy(self, array: Array) -> Array:
        return array.copy()

    def snapshot(self, array: Array) -> Array:
        """A copy for Assay's own use, which is no step of a reference."""
        return self.copy(array)

    def count_writes(self, array: Array) -> int:
        """It grows with each change in place, where the framework keeps count."""
        return 0

    def equals(self, array: Array, other: Array) -> bool:
        """Whether they are known to hold the same values."""
        return array.shape == other.shape and bool(((array == other) | ((array != array) & (other != other))).all())

    def differs(self, array: Array, other: Array) -> bool:
        """Whether they are known not to."""
        return not self.equals(array, other)
