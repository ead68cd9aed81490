from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy

from assay import _harness
from assay._slots import Array, Shape
from assay.frameworks.base import Framework


class Jax(Framework):
    name = "jax"
    takes_bits = False
    keeps_views = False
    inapplicable = {
        "stream": "JAX runs on a stream of its own, so each call is waited for and its time includes the launch",
        "guard zones": "XLA's own buffers get none, and on a GPU no poison",
    }

    def wrap(self, exported: Any, type_: str) -> Array:
        return jax.dlpack.from_dlpack(exported)

    def export(self, array: Array) -> Any:
        return array.block_until_ready()

    def gpu_of(self, array: Array) -> int | None:
        return None if array.device.platform == "cpu" else int(array.device.local_hardware_id)

    def address_of(self, array: Array) -> int:
        return int(array.unsafe_buffer_pointer())

    def strides_of(self, array: Array) -> Shape:
        return ()

    def to_numpy(self, array: Array) -> Array:
        return numpy.asarray(array)

    @contextmanager
    def running(self, call: _harness.Call, with_gradients: bool) -> Iterator[None]:
        if call.gpu is not None:
            call.synchronise()
        yield

    def wait_for(self, outputs: Sequence[Array]) -> None:
        jax.block_until_ready(outputs)


FRAMEWORK = Jax()
