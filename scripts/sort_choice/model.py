"""Predicts each method's time between the measured shapes, which are too few for a tree to generalise from.

A time is a sum of costs, such as one for each element, times a smooth correction: a Gaussian process.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

Array = NDArray[np.float64]

_REACH = np.array([1, 3, 6, 6, 8, 12, 2])
"""How far a correction carries along each of `_coordinates`. Cross-validation chose these, and the noise."""
_NOISE = 0.1


@dataclass(frozen=True)
class Timed:
    features: Array
    """[shapes, features]"""
    times: Array
    """[shapes, methods], and NaN where a method doesn't take a shape. Method 0 is the choice that was timed."""
    weights: Array

    def __getitem__(self, shapes: Any) -> "Timed":
        return Timed(self.features[shapes], self.times[shapes], self.weights[shapes])

    def __add__(self, other: "Timed") -> "Timed":
        return Timed(*(np.concatenate(each) for each in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def ratios(self) -> Array:
        """Each time over its shape's best."""
        ratios: Array = self.times / np.nanmin(self.times[:, 1:], 1)[:, None]
        return ratios


def _amounts(features: Array) -> Array:
    """Of the kinds of work that a kernel may have."""
    is_strided, is_narrow, length, k, _, lines, elements, bandwidth = features.T
    padded = 2 ** np.ceil(np.log2(length))
    of_a_line = [np.ones_like(k), length, k, length**0.5, k**0.5, (k * length) ** 0.5, np.log2(length), np.log2(k + 1)]
    of_all = [lines * each for each in (1, length, k, k**0.5, (k * length) ** 0.5, padded * np.log2(padded))]
    by_type = [
        each * share
        for each in (*of_a_line, *of_all, elements**0.5, elements / bandwidth)
        for share in (1, 1 - is_narrow)
    ]
    return np.stack([*by_type, is_strided, is_strided * elements, is_strided * lines * k], 1)


def _coordinates(features: Array) -> Array:
    coordinates: Array = np.hstack([features[:, :2], np.log2(features[:, [2, 3, 5, 6, 7]])]) / _REACH
    return coordinates


def _covariance(one: Array, other: Array) -> Array:
    """Matérn's, of smoothness 3/2."""
    distances: Array = math.sqrt(3) * cdist(_coordinates(one), _coordinates(other))
    return (1 + distances) * np.exp(-distances)


def _times_of_one_method(known: Array, times: Array, wanted: Array) -> Array:
    shares = _amounts(known) / times[:, None]
    scales = np.linalg.norm(shares, axis=0) + 1e-30
    prices = nnls(shares / scales, np.ones(len(times)), maxiter=10_000)[0] / scales
    misses = np.linalg.solve(_covariance(known, known) + _NOISE * np.eye(len(known)), -np.log(shares @ prices))
    predicted: Array = _amounts(wanted) @ prices * np.exp(_covariance(wanted, known) @ misses)
    return predicted


def _are_taken(taken: Array, refused: Array, wanted: Array) -> Any:
    """A method is limited by a stride, the length, k or its share, where that alone explains a refusal."""

    def beyond(features: Array) -> Any:
        columns, signs = [0, 2, 3, 4], np.array([1, 1, 1, -1])
        return features[:, columns] * signs > (taken[:, columns] * signs).max(0)

    reasons = beyond(refused)
    return ~(beyond(wanted) & reasons[reasons.sum(1) == 1].any(0)).any(1)


def predicted(measured: Timed, features: Array, total_weight: float) -> Timed:
    times = np.full((len(features), measured.times.shape[1]), np.nan)
    for method in range(1, times.shape[1]):
        is_refused = np.isnan(measured.times[:, method])
        if not is_refused.all():
            known = measured[~is_refused]
            taken = _are_taken(known.features, measured.features[is_refused], features)
            times[taken, method] = _times_of_one_method(known.features, known.times[:, method], features[taken])
    return Timed(features, times, np.full(len(features), total_weight / len(features)))
