"""Fits the choice among the sorting and top-k kernels to measurements. kernels/select/README.md has the steps."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import model
import numpy as np
import shapes
import tree

NAMES = shapes.method_names()
PUBLISHED_WEIGHT = 8
"""Their times are promised, so that noise elsewhere mustn't move their choice."""


def timed_in(report: dict[str, Any]) -> model.Timed:
    cases = [each for each in report["cases"] if each["status"] == "pass" and "tuning" in each]
    if not cases:
        raise SystemExit("a report has no case of assay tune that passed")
    times = np.full((len(cases), len(NAMES)), math.nan)
    for row, case in zip(times, cases, strict=True):
        for attempt in (each for each in case["tuning"]["attempts"] if each["outcome"] not in ("failed", "skipped")):
            row[attempt["configuration"]["method"]] = attempt["median_ns"]
    features = np.array([shapes.features_of(each, report["environment"]["device"]) for each in cases], float)
    return model.Timed(features, times, np.array([PUBLISHED_WEIGHT if each.get("name") else 1.0 for each in cases]))


def fitted(measured: model.Timed, devices: list[dict[str, Any]], count: int) -> tree.Node:
    """To the measured shapes, and to many more, up to larger sizes, whose times are predicted."""
    between = [shapes.features_of(each, devices[i % len(devices)]) for i, each in enumerate(shapes.drawn(count, 0, 8))]
    predicted = model.predicted(measured, np.array(between, float), total_weight=3 * len(measured.times))
    return tree.fit(measured + predicted, NAMES.index("block_sort"))


def print_losses(title: str, ratios: model.Array) -> None:
    mean, tail = np.exp(np.log(ratios).mean()), np.percentile(ratios, 95)
    print(f"{title}: {mean - 1:.1%} behind the best, and {tail - 1:.1%} at the 95th percentile")


def fit(options: argparse.Namespace) -> None:
    reports = [json.loads(each.read_text()) for each in options.reports]
    devices = {each["environment"]["device"]["name"]: each["environment"]["device"] for each in reports}
    first, *others = map(timed_in, reports)
    measured, cards = sum(others, first), [devices[name] for name in sorted(devices)]
    choice = fitted(measured, cards, options.predicted)
    options.out.write_text(
        tree.header_of(choice, NAMES, f"{len(measured.times)} shapes on {' and '.join(sorted(devices))}")
    )
    for number, name in list(enumerate(NAMES))[1:]:
        runner_up = np.nanmin(np.delete(measured.times, [0, number], 1), 1)
        print(f"{name} wins by 5% on {np.sum(runner_up >= 1.05 * measured.times[:, number])} shapes")
    print_losses("The new choice", choice.ratios_on(measured))
    is_left_out = (np.arange(len(measured.times)) % 4 == 0) & (measured.weights == 1)
    unseen = measured[is_left_out]
    print(f"On {len(unseen.times)} of the drawn shapes:")
    print_losses("  The choice that was timed", unseen.ratios[:, 0])
    print_losses(
        "  One fitted without them", fitted(measured[~is_left_out], cards, options.predicted).ratios_on(unseen)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    config = commands.add_parser("config", help="print a config for assay tune")
    config.add_argument("--shapes", type=int, default=600, help="how many to draw, beside those of results/")
    config.add_argument("--seed", type=int, default=1)
    config.set_defaults(run=lambda options: print(json.dumps(shapes.config(options.shapes, options.seed))))
    fitting = commands.add_parser("fit", help="write the choice, from the reports of assay tune")
    fitting.add_argument("reports", type=Path, nargs="+")
    fitting.add_argument("--predicted", type=int, default=30_000, help="how many more shapes to predict")
    fitting.add_argument("--out", type=Path, default=shapes.ROOT / "kernels/select/choice_tree.hpp")
    fitting.set_defaults(run=fit)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
