"""Harsher values for one tensor, and which tensors may get them."""

from collections.abc import Sequence

import numpy

from assay import _harness
from assay._slots import Array
from assay._types import FLOAT_BITS
from assay.reference import Outline
from assay.sweep.floats import has_one_sign, is_measure, rules_of
from assay.sweep.masks import is_mask
from assay.sweep.tensors import Given

_ORDERINGS = ("aten.max.d", "aten.min.d", "amax", "amin", "argm", "cummax", "cummin", "sort", "topk", "max_pool")
_EXPONENTIATES = ("softmax", "logsumexp", "logcumsumexp", "attention")
_LOOKUPS = ("index", "gather", "scatter", "embedding", "take", "bincount", "repeat_inter", "local_scalar", "one_hot")
_STEEP_SIZE = 8
"""A decay of this size overflows f32 within a dozen positions, if its sign is lost."""
_LEAST_NORMALS = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126, "f64": 2.0**-1022}


def _hidden(shape: Sequence[int], generator: numpy.random.Generator) -> Array:
    """Rows with padding on the left, on the right, or all around one element. None is hidden whole."""
    columns, rows = numpy.arange(shape[-1]), numpy.arange(numpy.prod(shape[:-1], dtype=int)).reshape(*shape[:-1], 1)
    place = generator.integers(shape[-1], size=rows.shape)
    patterns = [columns < (shape[-1] + place) // 2, columns > place, columns != place]
    return numpy.select([rows % 4 == i for i in range(3)], patterns, False)


def with_hazard(tensor: Given, hazard: str, others: Sequence[Given], seed: int) -> Array:
    """A mask leaves the elements that labels among the `others` pick."""
    generator = tensor.generator(seed)
    values = tensor.values()
    if hazard == "large_integers":
        reach = 2**40 if values.itemsize == 8 else 2**26
        return generator.integers(-reach * (values.min() < 0), reach, values.shape, values.dtype)
    finite = tensor.sample[abs(tensor.sample) < 3e4]
    size = float(numpy.sqrt(numpy.mean(finite.astype("f8") ** 2))) if finite.any() else 1.0
    is_wide = FLOAT_BITS[tensor.type] > 16
    match hazard:
        case "large" if has_one_sign(finite):
            return values * max(4.0, 2.0 ** numpy.ceil(numpy.log2(_STEEP_SIZE / size)))
        case "large":  # Their squares must fit in f16
            return values * (_harness.LARGE_SCALE / (2 if tensor.type == "f16" else 1))
        case "small":
            return values * _harness.SMALL_SCALE
        case "negative":
            return values - 8 * size
        case "offset":  # It defeats a variance from one pass
            return values + (1000 if is_wide else 32) * size
        case "negative_offset":  # Below the finite numbers that stand in for -inf
            return values - min(60_000 * size, 60_000 if tensor.type == "f16" else numpy.inf)
        case "masked":
            shown = numpy.where(values == -numpy.inf, size * generator.standard_normal(values.shape), values)
            masked = numpy.where(_hidden(values.shape, generator), -numpy.inf, shown)
            for labels in (each for each in others if each.is_integer and each.shape == values.shape[:-1]):
                places = labels.values().astype(int).clip(0, values.shape[-1] - 1)[..., None]
                numpy.put_along_axis(masked, places, numpy.take_along_axis(shown, places, -1), -1)
            return masked
        case "nans":
            rows = values.reshape(-1, values.shape[-1])
            rows[numpy.arange(0, len(rows), 2), generator.integers(rows.shape[1], size=(len(rows) + 1) // 2)] = (
                numpy.nan
            )
            return rows.reshape(values.shape)
        case "ties":
            return numpy.round(values / size) * size
    kept = generator.random(values.shape) < 0.25
    if hazard == "subnormal":
        return numpy.where(kept, values, values / size * _LEAST_NORMALS[tensor.type] / 4)
    return numpy.where(kept, values, numpy.copysign(0, values))


class Targets:
    """The tensors that each level of a recipe's data changes, and how."""

    def __init__(self, tensors: Sequence[Given], outline: Outline, only_moves: bool) -> None:
        self.outline, self.only_moves = outline, only_moves
        self.read = [
            each
            for each in tensors
            if each.is_read and not each.stays and each.shape and each.name not in outline.unread
        ]
        floats = [each for each in self.read if FLOAT_BITS.get(each.type, 0) >= 16]
        self.free = [each for each in floats if is_measure(each.sample) and not rules_of(each.sample)]
        self.one_signed = [each for each in self.free if has_one_sign(each.sample)]
        self.signed = [each for each in self.free if each not in self.one_signed and each.size >= 4]

    def _has_step(self, *words: str) -> bool:
        return self.outline.trace is not None and self.outline.trace.has(*words)

    def _integers(self) -> list[Given]:
        is_arithmetic = all(each.is_integer for each in self.read) and not self._has_step(*_LOOKUPS)
        gives_integers = all(each.type not in FLOAT_BITS for each in self.outline.outputs)
        if not (is_arithmetic and gives_integers):
            return []
        return [each for each in self.read if each.sample.itemsize >= 4 and not is_mask(each.sample)][:1]

    def _maskable(self) -> list[Given]:
        """Scores are followed by a softmax or a maximum, unless they only meet in a product."""
        has_meaning = self.outline.trace is None or self._has_step(*_EXPONENTIATES, *_ORDERINGS)
        in_products = self.outline.trace is not None and self.outline.trace.products
        masked = [each for each in self.free if numpy.isneginf(each.sample).any()]
        return masked or (self.signed[:1] if has_meaning and not in_products else [])

    def levels(self, is_thorough: bool) -> dict[str, list[tuple[Given, str]]]:
        first = self.signed[:1]
        # Values between 0 and 1 are often probabilities.
        gates = [
            each for each in self.one_signed if is_thorough or not 0 <= each.sample.min() <= each.sample.max() <= 1
        ]
        # Large weights would multiply each other.
        alike = [each for each in self.signed[1:] if each.shape[0] == first[0].shape[0] and len(each.shape) > 1]
        with_nans = [each for each in self.free if numpy.isnan(each.sample).any()]
        chosen = {
            "large": (first, "large"),
            "others large": (self.signed[1:] if is_thorough else alike, "large"),
            "steep": (gates, "large"),
            "small": (self.free[:1], "small"),
            "negative": (first, "negative"),
            "masked": (self._maskable(), "masked"),
            "nans": (with_nans or (self.free[:1] if self.only_moves and self._has_step(*_ORDERINGS) else []), "nans"),
            "large integers": (self._integers(), "large_integers"),
        }
        if is_thorough:
            chosen |= {
                "gentle": ([each for each in self.one_signed if each is not self.free[0]], "small"),
                "subnormal": (first if self.only_moves else [], "subnormal"),
                **{hazard: (first, hazard) for hazard in ("offset", "negative_offset", "zeros", "ties")},
            }
        return {level: [(each, hazard) for each in tensors] for level, (tensors, hazard) in chosen.items() if tensors}
