from types import SimpleNamespace
from typing import Any

import numpy

from assay._slots import Array
from assay._types import TYPES
from assay.frameworks.base import Framework


def writable_view(exported: Any) -> Array:
    """Older releases of NumPy take whatever DLPack gives them for read-only."""
    array = numpy.from_dlpack(exported)
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return numpy.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def with_type(bits: Array, type_: str) -> Array:
    """For NumPy and CuPy alike."""
    if TYPES[type_].is_in_numpy or TYPES[type_].bits < 8:
        return bits
    import ml_dtypes

    return bits.view(getattr(ml_dtypes, TYPES[type_].python_name))


def as_bits(array: Array) -> Array:
    return array.view(f"i{array.itemsize}")


class NumPy(Framework):
    name = "numpy"
    inapplicable = {"guard zones": "NumPy's own arrays get none; those that are passed in do"}

    def wrap(self, exported: Any, type_: str) -> Array:
        return with_type(writable_view(exported), type_)

    def export(self, array: Array) -> Any:
        return as_bits(array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("=")))

    def type_of(self, array: Array) -> str:
        return super().type_of(
            numpy.empty(0, array.dtype.newbyteorder("=") if not array.dtype.isnative else array.dtype)
        )

    def gpu_of(self, array: Array) -> None:
        return None

    def address_of(self, array: Array) -> int:
        return int(array.ctypes.data)

    def to_numpy(self, array: Array) -> Array:
        return array

    def from_numpy(self, values: Array, like: Array) -> Array:
        return values.astype(like.dtype, order="C")


FRAMEWORK = NumPy()
