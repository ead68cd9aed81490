from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import cupy

from assay import _harness
from assay._slots import Array
from assay._versions import require_recent
from assay.frameworks.base import Framework
from assay.frameworks.numpy_arrays import as_bits, with_type


@dataclass(frozen=True)
class _Stream:
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        protocol_version = 0
        return protocol_version, self.handle


class CuPy(Framework):
    name = "cupy"

    def wrap(self, exported: Any, type_: str) -> Array:
        return with_type(cupy.from_dlpack(exported), type_)

    def export(self, array: Array) -> Any:
        without_waiting = -1
        return as_bits(array).__dlpack__(stream=without_waiting)

    def gpu_of(self, array: Array) -> int:
        return int(array.device.id)

    def address_of(self, array: Array) -> int:
        return int(array.data.ptr)

    def to_numpy(self, array: Array) -> Array:
        return array.get()

    def from_numpy(self, values: Array, like: Array) -> Array:
        with like.device:
            return cupy.asarray(values.astype(like.dtype, order="C"))

    @contextmanager
    def running(self, call: _harness.Call, with_gradients: bool, watches_for_tf32: bool = False) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(cupy.cuda.Device(call.gpu))
            stack.enter_context(cupy.cuda.Stream.from_external(_Stream(call.stream)))
            if call.guards:
                stack.enter_context(cupy.cuda.using_allocator(lambda size: cupy.from_dlpack(call.allocate(size)).data))
            yield


require_recent(cupy)
FRAMEWORK = CuPy()
