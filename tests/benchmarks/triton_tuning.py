"""`assay tune`, its exhaustive search and Triton's autotuner on one product, each with an empty compiler cache."""

import importlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import triton

import assay

EXAMPLE = Path(__file__).parents[2] / "examples" / "tuning"
SIZE = 4096

sys.path.insert(0, str(EXAMPLE))
example = importlib.import_module("product")
Configuration = dict[str, int]


def by_assay(folder: Path, *options: str) -> Configuration:
    experiment = {"op": "product", "dtype": "bf16", "params": dict.fromkeys("mnk", SIZE)}
    (folder / "config.json").write_text(json.dumps({"experiments": [experiment]}))
    command = [sys.executable, "-m", "assay", "tune", "config.json", "--plugin", str(EXAMPLE / "product.py"), *options]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return dict(json.loads((folder / "assay-winners.json").read_text())["winners"][0]["configuration"])


def by_triton(a: torch.Tensor, b: torch.Tensor) -> Configuration:
    configs = [
        triton.Config({"ROWS": rows, "COLUMNS": columns, "DEPTH": depth}, num_warps=warps, num_stages=stages)
        for rows, columns, depth, warps, stages in itertools.product(*example.SPACE.values())
        if example.fits_in_registers(rows, columns, warps)
    ]
    tuned = triton.autotune(configs, key=["m", "n"])(example.product_tiles)
    tuned[lambda chosen: (SIZE // chosen["ROWS"] * SIZE // chosen["COLUMNS"],)](a, b, a.clone(), SIZE, SIZE, SIZE)
    return {name: value for name, value in tuned.best_config.all_kwargs().items() if name in example.SPACE}


if __name__ == "__main__":
    a, b = torch.randn(2, SIZE, SIZE, device="cuda", dtype=torch.bfloat16)
    searches: dict[str, Callable[[Path], Configuration]] = {
        "assay tune": by_assay,
        "Triton's autotuner": lambda folder: by_triton(a, b),
        "--exhaustive --jobs 1": lambda folder: by_assay(folder, "--exhaustive", "--jobs", "1"),
    }
    for name, search in searches.items():
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TRITON_CACHE_DIR"] = folder
            start = time.monotonic()
            winner = search(Path(folder))
            seconds = time.monotonic() - start
            timing = assay.bench(example.product_triton, a, b, kwargs=winner, max_seconds=0.5)
            print(f"{name:22} {seconds:6.1f} s {timing.median_us:8.1f} us  {winner}", flush=True)
