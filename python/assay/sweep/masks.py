"""A mask at other sizes."""

import numpy

from assay._slots import Array, Shape


def is_mask(values: Array) -> bool:
    return bool(values.dtype == bool or (((values == 0) | (values == 1)).all() and values.min() != values.max()))


def _is_banded(mask: Array) -> bool:
    """Whether it depends only on the distance from the diagonal, as a causal mask or a sliding window does."""
    is_matrix = mask.ndim > 1 and min(mask.shape[-2:]) > 2
    return is_matrix and bool(numpy.array_equal(mask[..., 1:, 1:], mask[..., :-1, :-1]))


def stretched(values: Array, shape: Shape) -> Array:
    """Each element is the nearest of the example's, so padding stays at its end of a row."""
    for axis, length in enumerate(shape):
        values = values.take(numpy.arange(length) * values.shape[axis] // length, axis)
    return values


def resized_mask(mask: Array, shape: Shape) -> Array:
    if _is_banded(mask):
        rows, columns = mask.shape[-2:]
        diagonals = numpy.concatenate([mask[..., :0:-1, 0], mask[..., 0, :]], -1)
        distances = numpy.arange(shape[-1]) - numpy.arange(shape[-2])[:, None]
        banded = diagonals[..., numpy.clip(distances + rows - 1, 0, rows + columns - 2)]
        return stretched(banded, shape)
    resized = stretched(mask, shape)
    if mask.ndim and mask.any(-1).all():  # Then no row may be empty
        first = stretched(mask.argmax(-1)[..., None], (*shape[:-1], 1)) * shape[-1] // mask.shape[-1]
        numpy.put_along_axis(resized, first, 1, -1)
    return resized
