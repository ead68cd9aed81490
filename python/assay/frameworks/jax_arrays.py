from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import jax
import jax.extend
import numpy

from assay import _harness
from assay._slots import Array, Shape
from assay._versions import require_recent
from assay.frameworks.base import Framework


def _has_default_product(jaxpr: Any) -> bool:
    """Of f32 operands, and without the highest precision."""
    for step in jaxpr.eqns:
        is_product = step.primitive.name in ("dot_general", "conv_general_dilated")
        if is_product and step.invars[0].aval.dtype == numpy.float32 and "HIGHEST" not in str(step.params["precision"]):
            return True
        if any(map(_has_default_product, jax.extend.core.jaxprs_in_params(step.params))):
            return True
    return False


class Jax(Framework):
    name = "jax"
    takes_bits = False
    keeps_views = False
    takes_strides = False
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

    def from_numpy(self, values: Array, like: Array) -> Array:
        return jax.device_put(values.astype(like.dtype), like.device)

    def as_pairs(self, array: Array) -> Array:
        return jax.numpy.stack([array.real, array.imag], -1)

    def from_pairs(self, array: Array) -> Array:
        return jax.lax.complex(array[..., 0], array[..., 1])

    @contextmanager
    def running(self, call: _harness.Call, with_gradients: bool, watches_for_tf32: bool = False) -> Iterator[None]:
        if call.gpu is not None:
            call.synchronise()
        yield

    def would_use_tf32(self, run: Callable[[], object]) -> bool:
        with suppress(Exception):  # It needn't be traceable
            return _has_default_product(jax.make_jaxpr(run)().jaxpr)
        return False

    def wait_for(self, outputs: Sequence[Array]) -> None:
        jax.block_until_ready(outputs)


require_recent(jax)
FRAMEWORK = Jax()
