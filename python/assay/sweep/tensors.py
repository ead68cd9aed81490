"""The tensors among a call's arguments, as values on the host, and others made to stand in their places."""

import functools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy

from assay._slots import Array, Shape
from assay._trees import Attribute, Path, path_text
from assay._types import FLOAT_BITS
from assay.check.arguments import Arguments, Marked, plain_name
from assay.frameworks import Framework, framework_of

MAX_ELEMENTS = 1 << 24
"""Of a tensor that is made on the host."""
_SAMPLE_ELEMENTS = 1 << 18


class Illegal(Exception):
    """No inputs are known to be legal for a case, or they would cost too much."""


def require_affordable(shape: Shape) -> None:
    if math.prod(shape) > MAX_ELEMENTS:
        raise Illegal(f"it would need a tensor of {math.prod(shape):,} elements")


def span_of(shape: Shape, strides: Shape) -> int:
    """From the first element to the last, with the gaps."""
    return 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))


def dense_strides(shape: Shape, outermost_first: Sequence[int]) -> Shape:
    lengths = [max(shape[axis], 1) for axis in outermost_first]
    return tuple(math.prod(lengths[outermost_first.index(axis) + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False)
class Given:
    name: str
    paths: list[Path]
    marked: Marked
    framework: Framework
    stays: bool
    """It is passed as it is in every case."""

    @property
    def array(self) -> Array:
        return self.marked.array

    @property
    def shape(self) -> Shape:
        return tuple(self.array.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def type(self) -> str:
        return "complex" if self.framework.is_complex(self.array) else self.framework.type_of(self.array)

    @property
    def is_read(self) -> bool:
        return self.marked.role != "output"

    @property
    def is_integer(self) -> bool:
        return self.type not in FLOAT_BITS and self.type != "complex"

    def values(self, corner: tuple[slice, ...] = ()) -> Array:
        """A copy, with floats in at least 32 bits."""
        values = numpy.asarray(self.framework.to_numpy(self.array[corner] if corner else self.array))
        return values.astype(values.dtype if self.type not in FLOAT_BITS else "f8" if self.type == "f64" else "f4")

    @functools.cached_property
    def sample(self) -> Array:
        """The first rows of a large one. A square matrix stays square."""
        lengths = list(self.shape)
        is_square = len(lengths) > 1 and lengths[-1] == lengths[-2]
        for axis in range(len(lengths) - 2 * is_square):
            if axis < len(lengths) - 1 or self.size > MAX_ELEMENTS:
                lengths[axis] = max(
                    1, min(lengths[axis], lengths[axis] * _SAMPLE_ELEMENTS // max(math.prod(lengths), 1))
                )
        if is_square:
            lengths[-2:] = [min(lengths[-1], 2048)] * 2
        return self.values(tuple(map(slice, lengths)))

    def generator(self, seed: int) -> numpy.random.Generator:
        """Tensors that are equal in the example stay equal."""
        return numpy.random.default_rng([seed % 2**63, zlib.crc32(self.sample.tobytes())])

    def like(self, values: Array, strides: Shape = (), offset: int = 0) -> object:
        """With its type, device and marks. By default its axes lie in memory in the same order too."""
        if not strides and (own := self.framework.strides_of(self.array)):
            strides = dense_strides(values.shape, sorted(range(len(own)), key=lambda axis: -abs(own[axis])))
        if not strides or not values.size:
            return self.with_marks(self.framework.from_numpy(values, self.array))
        flat = numpy.zeros(offset + span_of(values.shape, strides), values.dtype)
        numpy.lib.stride_tricks.as_strided(flat[offset:], values.shape, [each * flat.itemsize for each in strides])[
            ...
        ] = values
        on_device = self.framework.from_numpy(flat, self.array)
        return self.with_marks(self.framework.strided(on_device, values.shape, strides, offset))

    def with_marks(self, array: Array, keeps_gradient: bool = True) -> object:
        if keeps_gradient and self.framework.requires_gradient(self.array):
            array = self.framework.requiring_gradient(array, self.array)
        marked = self.marked
        is_plain = marked.role == "input" and not (marked.is_fixed or marked.is_scratch)
        return array if is_plain else Marked(array, marked.role, marked.is_fixed, marked.is_scratch)


def tensors_of(arguments: Arguments) -> list[Given]:
    """With those that stay on the host."""
    found: dict[str, Given] = {}
    for path, leaf in arguments.leaves.items():
        marked = leaf if isinstance(leaf, Marked) else Marked(leaf, "input")
        if (framework := framework_of(marked.array)) is None:
            continue
        name = arguments.slot_names.get(path) or plain_name(path_text(path[1:]))
        # An object may have rules of its own, and a parameter's gradient would have to follow it.
        is_in_object = any(type(step) is Attribute for step in path)
        has_gradient = framework.gradient_of_parameter(marked.array) is not None
        is_packed = framework.shape_of(marked.array) != tuple(marked.array.shape)
        stays = name in arguments.fixed or is_in_object or has_gradient or is_packed or 0 in marked.array.shape
        found.setdefault(name, Given(name, [], marked, framework, stays)).paths.append(path)
    return list(found.values())


def with_tensors(
    arguments: Arguments, others: dict[Given, object], integers: dict[Path, int] | None = None
) -> Arguments:
    return arguments.replaced({path: new for old, new in others.items() for path in old.paths} | (integers or {}))
