"""Fits the decision tree that loses the least time, and writes it as C++."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from model import Array, Timed
from shapes import FEATURES

MAX_PREFERENCES = 4
REFUSED = 10.0
"""The cost of choosing a method that doesn't take a shape."""
LEAF_COST = 0.15
"""A leaf must save this much, as if 12% of the time on one shape."""


@dataclass(frozen=True)
class Node:
    cost: float
    preferences: tuple[int, ...] = ()
    feature: int = 0
    limit: float = 0
    children: tuple["Node", ...] = ()

    def leaf_for(self, features: Array) -> "Node":
        return self.children[int(features[self.feature] > self.limit)].leaf_for(features) if self.children else self

    def ratios_on(self, shapes: Timed) -> Array:
        rows = zip(shapes.features, shapes.ratios, strict=True)
        preferred = (ratios[list(self.leaf_for(features).preferences)] for features, ratios in rows)
        return np.array([each[~np.isnan(each)][0] for each in preferred])


def roundest_between(low: float, high: float) -> float:
    """Kernels change their ways at powers of two, so a limit lies on one where it can."""
    for steps in (1, 2, 4, 8, 16, 64):
        exponents = range(math.floor(math.log2(low or 0.5)), math.ceil(math.log2(high)) + 1)
        found = [each for e in exponents for i in range(steps) if low <= (each := 2.0**e * (1 + i / steps)) < high]
        if found:
            return found[len(found) // 2]
    return low


def _splits(features: Array, costs: Array) -> list[tuple[float, int, float]]:
    """For each feature, the best first: the least cost that a limit leaves, the feature, and that limit."""
    found = []
    for feature, values in enumerate(features.T):
        order = values.argsort()
        below, places = costs[order].cumsum(0), np.flatnonzero(np.diff(values[order]))
        places = places[abs(places / len(values) - 0.5) <= 0.47]  # Peeling shapes off one by one finds nothing
        if len(places):
            totals = below[places].min(1) + (below[-1] - below[places]).min(1)
            place = places[totals.argmin()]
            found.append((totals.min(), feature, roundest_between(*values[order][place : place + 2])))
    return sorted(found)


def _grown(features: Array, costs: Array, fallback: int, looks_ahead: bool) -> Node:
    totals = costs.sum(0)
    ranked = [int(each) + 1 for each in totals.argsort(kind="stable")]
    leaf = Node(totals.min() + LEAF_COST, (*ranked[: min(ranked.index(fallback), MAX_PREFERENCES - 1)], fallback))

    def split_at(choice: tuple[float, int, float], deeply: bool) -> Node:
        _, feature, limit = choice
        is_above = features[:, feature] > limit
        children = tuple(_grown(features[side], costs[side], fallback, deeply) for side in (~is_above, is_above))
        return Node(sum(each.cost for each in children), (), feature, limit, children)

    choices = _splits(features, costs) if totals.min() > LEAF_COST else []
    if not choices or (not looks_ahead and choices[0][0] > 0.999 * totals.min()):
        return leaf
    best = min(choices, key=lambda each: split_at(each, False).cost) if looks_ahead else choices[0]
    return min(leaf, split_at(best, looks_ahead), key=lambda each: each.cost)


def fit(shapes: Timed, fallback: int) -> Node:
    """Each split is the one under which a greedy tree costs least. The `fallback` method takes any shape."""
    loss = shapes.ratios[:, 1:] - 1
    # Convex, since one shape that takes twice as long is worse than ten that lose a tenth.
    return _grown(shapes.features, np.fmin(loss + 2 * loss**2, REFUSED) * shapes.weights[:, None], fallback, True)


def _rows_of(node: Node, names: Sequence[str], first: int = 0, depth: int = 0) -> list[str]:
    indent = " " * depth
    if not node.children:
        return [f"{indent}prefer({', '.join(f'M::{names[each]}' for each in node.preferences)}),"]
    below = _rows_of(node.children[0], names, first + 1, depth + 1)
    above = first + 1 + len(below)
    test = f"{indent}up_to(&L::{FEATURES[node.feature]}, {float(node.limit)!r}, {above}),"
    return [test, *below, *_rows_of(node.children[1], names, above, depth + 1)]


def header_of(tree: Node, names: Sequence[str], source: str) -> str:
    rows = "".join(f"  {each}\n" for each in _rows_of(tree, names))
    return (
        f"#pragma once\n\n// Written by scripts/sort_choice, from {source}.\n\n"
        '#include "kernels/select/choice_node.hpp"\n\nnamespace assay::kernels::choice {\n\n'
        f"// clang-format off\ninline constexpr Node tree[]{{  // NOLINT(modernize-avoid-c-arrays)\n{rows}}};\n"
        "// clang-format on\n\n}  // namespace assay::kernels::choice\n"
    )
