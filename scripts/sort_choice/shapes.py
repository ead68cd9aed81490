"""The shapes to measure, and what the choice may know of one."""

import json
import math
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FEATURES = ("is_strided", "is_narrow", "length", "k", "length_per_k", "lines_per_sm", "elements_per_sm", "gb_s_per_sm")
"""As in `choice::Lines`."""

Experiment = dict[str, Any]


def method_names() -> list[str]:
    """By their numbers in `SortMethod`."""
    header = (ROOT / "kernels/include/assay/kernels/sort.hpp").read_text()
    return re.findall(r"^  (\w+),", header.partition("enum class SortMethod {")[2].partition("};")[0], re.MULTILINE)


def features_of(case: Experiment, device: dict[str, Any]) -> list[float]:
    params, multiprocessors = case["params"], device["multiprocessors"]
    shape = [int(each) for each in str(params["shape"]).split("x")]
    axis = params["axis"] % len(shape)
    length, per_sm = shape[axis], math.prod(shape) / multiprocessors
    k = length if params["k"] < 0 else params["k"]
    kind = math.prod(shape[axis + 1 :]) > 1, case["dtype"] != "f32"
    return [*kind, length, k, length / k, per_sm / length, per_sm, device["peak_gb_s"] / multiprocessors]


def drawn(count: int, seed: int, growth: int = 1) -> Iterator[Experiment]:
    """Sizes are spread evenly over their logarithms, and half of them are the powers of two that models like."""
    draw = random.Random(seed)

    def between(least: float, most: float) -> int:
        exponent = draw.uniform(math.log2(least), math.log2(most))
        return int(np.clip(2 ** (round(exponent) if draw.random() < 0.5 else exponent), least, most))

    for _ in range(count):
        length = between(*draw.choices([(4, 1024), (1024, 2**19), (2**19, 2**25 * growth)], [34, 52, 14])[0])
        lines = between(1, max(growth * min(2 ** draw.choice([23, 25, 27]) / length, 2**19), 1))
        few, many = (1, min(length, 4096)), (max(length // 256, 1), length)
        k = between(*draw.choices([few, many, (length, length)], [55, 30, 15])[0])
        inner = min(between(2, 256), lines) if draw.random() < 0.14 else 1
        params = {"shape": f"{lines // inner}x{length}x{inner}", "axis": 1, "k": k}
        yield {"op": "topk", "variants": "tuned", "dtype": draw.choice(["f32", "bf16"]), "params": params}


def published() -> Iterator[Experiment]:
    """Those of results/. They are models' own, reach larger sizes, and have data that some kernels find hard."""
    for report in sorted((ROOT / "results").rglob("*.json")):
        for case in json.loads(report.read_text())["cases"]:
            if case["op"] in ("sort", "topk") and case["variant"] == "tuned":
                params = {name: value for name, value in sorted(case["params"].items()) if name != "stable"}
                yield {
                    "name": "published",
                    "op": case["op"],
                    "variants": "tuned",
                    "dtype": case["dtype"],
                    "params": params,
                }


def config(count: int, seed: int) -> dict[str, Any]:
    experiments = {json.dumps(each): each for each in (*published(), *drawn(count, seed))}
    timing = {"min_samples": 3, "max_samples": 3}
    return {"version": 1, "timing": timing, "reference_elements": 4096, "experiments": list(experiments.values())}
