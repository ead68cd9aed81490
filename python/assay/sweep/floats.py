"""Floats that resemble an example's, and that keep the rules which it shows."""

from collections.abc import Callable

import numpy

from assay._slots import Array, Shape
from assay._types import FLOAT_BITS
from assay.sweep.masks import resized_mask
from assay.sweep.tensors import Given

Rule = Callable[[Array], Array]
"""Imposes itself on values. An example obeys it if that changes nothing."""

_DISTINCT_DRAWS = 65_537
"""Longer tensors repeat them. It is prime, so that their rows still differ."""
_LEAST_EVIDENCE = 8
"""Fewer values obey a rule by chance."""
_ASYMMETRY = 2**-18
"""What the order of its sums leaves in a product such as `a @ a.T`."""


def _equal_halves(values: Array) -> Array:
    return values[..., numpy.arange(values.shape[-1]) % max(values.shape[-1] // 2, 1)]


def _equal_neighbours(values: Array) -> Array:
    return values[..., numpy.arange(values.shape[-1]) // 2 * 2]


def _symmetric(values: Array) -> Array:
    return (values + values.swapaxes(-1, -2)) / 2


def _is_symmetric(values: Array) -> bool:
    """The sums are wide, since a mask may hold the least number of its type."""
    return bool(abs(_symmetric(values) - values).sum(dtype="f8") < _ASYMMETRY * abs(values).sum(dtype="f8"))


def _positive_definite(symmetric: Array) -> Array:
    """And well conditioned, so that rounding to a narrow type leaves it so."""
    eigenvalues = numpy.linalg.eigvalsh(symmetric)
    shifts = abs(eigenvalues).max(-1) / 4 - eigenvalues[..., 0]
    return symmetric + shifts[..., None, None] * numpy.eye(symmetric.shape[-1], dtype=symmetric.dtype)


def _unit_sums(values: Array) -> Array:
    return values / values.sum(-1, keepdims=True)


def _unit_norms(values: Array) -> Array:
    return values / numpy.linalg.norm(values, axis=-1, keepdims=True)


def _log_probabilities(values: Array) -> Array:
    shifted = values - values.max(-1, keepdims=True)
    return shifted - numpy.log(numpy.exp(shifted).sum(-1, keepdims=True))


def _sorted_along(axis: int, sign: int) -> Rule:
    return lambda values: sign * numpy.sort(sign * values, axis)


def rules_of(values: Array) -> list[Rule]:
    if values.size < _LEAST_EVIDENCE or not numpy.isfinite(values).all() or values.min() == values.max():
        return []
    exact: list[Rule] = [
        _sorted_along(axis, sign) for axis, length in enumerate(values.shape) for sign in (1, -1) if length > 2
    ]
    if values.shape[-1] >= 4:
        exact += [_equal_halves, _equal_neighbours]
    is_square = values.ndim > 1 and values.shape[-1] == values.shape[-2] > 2
    if is_square:
        exact += [numpy.tril, numpy.triu]
    rounded = [_unit_sums, _unit_norms, _log_probabilities] if values.shape[-1] > 1 else []
    with numpy.errstate(all="ignore"):
        return [
            *(rule for rule in exact if numpy.array_equal(rule(values), values)),
            *([_symmetric] if is_square and _is_symmetric(values) else []),
            *(rule for rule in rounded if numpy.allclose(rule(values), values, 2**-6, 2**-20)),
        ]


def has_duplicates_by_rule(values: Array) -> bool:
    """Then a kernel may read each pair only once."""
    return bool({_equal_halves, _equal_neighbours, _symmetric}.intersection(rules_of(values)))


def is_measure(values: Array) -> bool:
    """As opposed to labels, signs, a mask, a constant or a quantised code. They may be any library's."""
    finite = values[abs(values) < numpy.inf]
    return len(finite) > 1 and not bool((finite == finite.round()).all() | (finite == finite[0]).all())


def has_one_sign(values: Array) -> bool:
    """Of values that are too many for that to be chance."""
    known = values[values == values]
    return len(known) >= 4 and bool(known.min() >= 0 or known.max() <= 0)


def drawn(pool: Array, shape: Shape, generator: numpy.random.Generator, interpolates: bool = False) -> Array:
    """With the distribution of the pool, which is sorted."""
    places = generator.random(min(numpy.prod(shape, dtype=int), _DISTINCT_DRAWS))
    if interpolates:
        below, share = numpy.divmod(places * (len(pool) - 1), 1)
        low, high = pool[below.astype(int)], pool[below.astype(int) + 1]
        return numpy.resize((low + (high - low) * share).astype(pool.dtype), shape)
    return numpy.resize(pool[(places * len(pool)).astype(int)], shape)


class Floats:
    def __init__(self, tensor: Given) -> None:
        self.sample = sample = tensor.sample
        self.rules = rules_of(sample)
        if _symmetric in self.rules and numpy.linalg.eigvalsh(sample).min() > 0:
            self.rules.append(_positive_definite)
        self.pool = numpy.sort(sample[numpy.isfinite(sample)])
        # The least number of a type often stands in for -inf.
        self.is_hidden = sample <= min(-3e4, -1e3 * abs(self.pool[-1]) if len(self.pool) else 0)
        self.hiding = sample[self.is_hidden][:1]
        if len(self.hiding) and not self.is_hidden.all():
            self.pool = self.pool[self.pool > sample[self.is_hidden].max()]
        self.interpolates = FLOAT_BITS[tensor.type] >= 16 and is_measure(self.pool) and len(set(self.pool[::8])) > 1
        self.interpolates &= not (numpy.abs(numpy.frexp(self.pool)[0]) == 0.5).all()  # Scales by powers of two

    def resized(self, shape: Shape, generator: numpy.random.Generator) -> Array:
        values = drawn(self.pool if len(self.pool) else self.sample.ravel(), shape, generator, self.interpolates)
        for rule in self.rules:
            values = rule(values)
        if len(self.hiding):
            values[~resized_mask(~self.is_hidden, shape)] = self.hiding[0]
        return values
