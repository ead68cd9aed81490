#!/usr/bin/env python3
"""Fits the choice among the sorting and top-k kernels to measurements. docs/tuning.md has the three commands."""

import argparse
import json
import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
TREE = ROOT / "kernels/select/choice_tree.hpp"
FEATURES = ("is_strided", "is_narrow", "length", "k", "length_per_k", "lines_per_sm", "elements_per_sm")
TAKES_ANYTHING = ("block_sort", "cub")
MAX_PREFERENCES = 4
REFUSED = 30.0
"""The cost of choosing a method that doesn't take a shape."""
LEAF_COST = 0.12
"""A leaf must save this much, as if 12% of the time on one shape."""


def method_names() -> list[str]:
    """By their numbers in `SortMethod`."""
    header = (ROOT / "kernels/include/assay/kernels/sort.hpp").read_text()
    return re.findall(r"^  (\w+),", header.partition("enum class SortMethod {")[2].partition("};")[0], re.MULTILINE)


def drawn_experiments(count: int) -> Iterator[dict[str, Any]]:
    """Sizes are spread evenly over their logarithms, and half of them are the powers of two that models like."""
    draw = random.Random(1)

    def between(least: float, most: float) -> int:
        exponent = draw.uniform(math.log2(least), math.log2(most))
        return int(min(2 ** (round(exponent) if draw.random() < 0.5 else exponent), most))

    for _ in range(count):
        length = between(*draw.choices([(4, 1024), (1024, 2**19), (2**19, 2**23)], [36, 60, 4])[0])
        lines = between(1, min(2 ** draw.choice([23, 25, 27]) // length, 2**19))
        k = length if draw.random() < 0.17 else between(1, length if draw.random() < 0.3 else min(length, 4096))
        inner = min(between(2, 256), lines) if draw.random() < 0.14 else 1
        params = {"shape": f"{lines // inner}x{length}x{inner}", "axis": 1, "k": k}
        yield {"op": "topk", "variants": "tuned", "dtype": draw.choice(["f32", "bf16"]), "params": params}


def config_of(count: int) -> dict[str, Any]:
    experiments = {json.dumps(each): each for each in drawn_experiments(count)}
    timing = {"min_samples": 3, "max_samples": 3}
    return {"version": 1, "timing": timing, "reference_elements": 4096, "experiments": list(experiments.values())}


@dataclass(frozen=True)
class Measurements:
    features: NDArray[np.float64]
    """[shapes, features]"""
    ratios: NDArray[np.float64]
    """[shapes, methods]: each time over the shape's best, and NaN without one. Method 0 is the choice that was timed."""

    def __getitem__(self, shapes: Any) -> "Measurements":
        return Measurements(self.features[shapes], self.ratios[shapes])

    def costs(self) -> NDArray[np.float64]:
        """Convex, since one shape that takes twice as long is worse than ten that lose a tenth."""
        loss = self.ratios[:, 1:] - 1
        return np.fmin(loss + 2 * loss**2, REFUSED)


def features_of(case: dict[str, Any], multiprocessors: int) -> list[float]:
    params = case["params"]
    shape = [int(each) for each in str(params["shape"]).split("x")]
    axis = params["axis"] % len(shape)
    length, per_sm = shape[axis], math.prod(shape) / multiprocessors
    k = length if params["k"] < 0 else params["k"]
    return [math.prod(shape[axis + 1 :]) > 1, case["dtype"] != "f32", length, k, length / k, per_sm / length, per_sm]


def read(reports: Sequence[Path], methods: int) -> Measurements:
    features, times = [], []
    for report in (json.loads(each.read_text()) for each in reports):
        for case in (each for each in report["cases"] if each["status"] == "pass" and "tuning" in each):
            timed = [each for each in case["tuning"]["attempts"] if each["outcome"] not in ("failed", "skipped")]
            by_method = {each["configuration"]["method"]: each["median_ns"] for each in timed}
            features.append(features_of(case, report["environment"]["device"]["multiprocessors"]))
            times.append([by_method.get(number, math.nan) for number in range(methods)])
    if not times:
        raise SystemExit("the reports have no tuned case that passed")
    return Measurements(np.array(features, float), np.array(times) / np.nanmin(np.array(times)[:, 1:], 1)[:, None])


@dataclass(frozen=True)
class Node:
    cost: float
    preferences: tuple[int, ...] = ()
    feature: int = 0
    limit: float = 0
    children: tuple["Node", ...] = ()

    def leaf_for(self, features: NDArray[np.float64]) -> "Node":
        return self.children[int(features[self.feature] > self.limit)].leaf_for(features) if self.children else self


def roundest_between(low: float, high: float) -> float:
    """Kernels change their ways at powers of two, so a limit lies on one where it can."""
    for steps in (1, 2, 4, 8, 16):
        exponents = range(math.floor(math.log2(low or 0.5)), math.ceil(math.log2(high)) + 1)
        found = [each for e in exponents for i in range(steps) if low <= (each := 2.0**e * (1 + i / steps)) < high]
        if found:
            return found[len(found) // 2]
    return low


def splits(shapes: Measurements) -> list[tuple[int, float]]:
    """For each feature, the limit that leaves the least cost on both sides."""
    found, costs = [], shapes.costs()
    for feature, values in enumerate(shapes.features.T):
        order = values.argsort()
        below, places = costs[order].cumsum(0), np.flatnonzero(np.diff(values[order]))
        if len(places):
            totals = below[places].min(1) + (below[-1] - below[places]).min(1)
            place = places[totals.argmin()]
            found.append((totals.min(), feature, roundest_between(*values[order][place : place + 2])))
    return [each[1:] for each in sorted(found)]


def fit(shapes: Measurements, names: Sequence[str], looks_ahead: bool = True) -> Node:
    """Each split is the one of a few under which a greedy tree costs least."""
    totals = shapes.costs().sum(0)
    ranked = [int(each) + 1 for each in totals.argsort(kind="stable")]
    last = next(place for place, number in enumerate(ranked) if names[number] in TAKES_ANYTHING)
    leaf = Node(totals.min() + LEAF_COST, (*ranked[: min(last, MAX_PREFERENCES - 1)], ranked[last]))

    def split_at(feature: int, limit: float, deeply: bool) -> Node:
        is_above = shapes.features[:, feature] > limit
        children = fit(shapes[~is_above], names, deeply), fit(shapes[is_above], names, deeply)
        return Node(sum(each.cost for each in children), (), feature, limit, children)

    choices = splits(shapes) if totals.min() > LEAF_COST else []
    if not choices:
        return leaf
    best = min(choices, key=lambda each: split_at(*each, False).cost) if looks_ahead else choices[0]
    return min(leaf, split_at(*best, looks_ahead), key=lambda each: each.cost)


def ratios_under(tree: Node, shapes: Measurements) -> NDArray[np.float64]:
    preferred = (
        row[list(tree.leaf_for(each).preferences)] for each, row in zip(shapes.features, shapes.ratios, strict=True)
    )
    return np.array([each[~np.isnan(each)][0] for each in preferred])


def rows_of(node: Node, names: Sequence[str], first: int = 0, depth: int = 0) -> list[str]:
    indent = " " * depth
    if not node.children:
        return [f"{indent}prefer({', '.join(f'M::{names[each]}' for each in node.preferences)}),"]
    below = rows_of(node.children[0], names, first + 1, depth + 1)
    above = first + 1 + len(below)
    test = f"{indent}up_to(&L::{FEATURES[node.feature]}, {node.limit:.9g}, {above}),"
    return [test, *below, *rows_of(node.children[1], names, above, depth + 1)]


def header_of(tree: Node, names: Sequence[str], summary: str) -> str:
    rows = "".join(f"  {each}\n" for each in rows_of(tree, names))
    return (
        f"#pragma once\n\n// Written by scripts/sort_choice.py, from {summary}.\n\n"
        '#include "kernels/select/choice_node.hpp"\n\nnamespace assay::kernels::choice {\n\n'
        f"// clang-format off\ninline constexpr Node tree[]{{  // NOLINT(modernize-avoid-c-arrays)\n{rows}}};\n"
        "// clang-format on\n\n}  // namespace assay::kernels::choice\n"
    )


def print_quality(shapes: Measurements, names: Sequence[str], tree: Node) -> None:
    folds = np.arange(len(shapes.ratios)) % 5
    unseen = np.concatenate([ratios_under(fit(shapes[folds != i], names), shapes[folds == i]) for i in range(5)])
    choices = {"The choice that was timed": shapes.ratios[:, 0], "The new one": ratios_under(tree, shapes)}
    for title, ratios in (choices | {"The new one on shapes left out of its fit": unseen}).items():
        mean, tail = np.exp(np.nanmean(np.log(ratios))), np.nanpercentile(ratios, 95)
        print(f"{title}: {mean - 1:.1%} behind the best, and {tail - 1:.1%} at the 95th percentile")
    for number, name in list(enumerate(names))[1:]:
        runner_up = np.nanmin(np.delete(shapes.ratios, [0, number], 1), 1)
        print(f"{name} wins by 5% on {np.sum(runner_up >= 1.05 * shapes.ratios[:, number])} shapes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("config", help="print a config for assay tune").add_argument("--shapes", type=int, default=2000)
    fitting = commands.add_parser("fit", help="write the choice, from the reports of assay tune")
    fitting.add_argument("reports", type=Path, nargs="+")
    fitting.add_argument("--out", type=Path, default=TREE)
    options = parser.parse_args()
    if options.command == "config":
        return print(json.dumps(config_of(options.shapes)))
    names = method_names()
    shapes = read(options.reports, len(names))
    tree = fit(shapes, names)
    cards = sorted({json.loads(each.read_text())["environment"]["device"]["name"] for each in options.reports})
    options.out.write_text(header_of(tree, names, f"{len(shapes.ratios)} shapes on: {', '.join(cards)}"))
    print_quality(shapes, names, tree)


if __name__ == "__main__":
    main()
