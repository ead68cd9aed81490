"""usage: python_timer.py ASSAY LIBSAME_KERNEL. One kernel, timed by the C++ program, by `assay.bench` and by Triton."""

import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from triton.testing import do_bench

import assay

SIZES = [1 << 12, 1 << 20, 1 << 24, 1 << 27]
REPEATS = 3


def program_times(program: str, plugin: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        config, report = Path(folder, "config.json"), Path(folder, "report.json")
        config.write_text(json.dumps({"experiments": [{"op": "my_op", "params": {"shape": list(map(str, SIZES))}}]}))
        options = ["--plugin", plugin, "--device", "cuda", "--repeat", str(REPEATS), "--out", str(report)]
        subprocess.run([program, "run", config, *options], check=True, stdout=subprocess.DEVNULL)
        return [case["timing"]["median_ns"] / 1e3 for case in json.loads(report.read_text())["cases"]]


def python_times(plugin: str, size: int) -> tuple[float, float]:
    swish = ctypes.CDLL(plugin).swish
    swish.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p]

    def kernel(x: torch.Tensor, y: torch.Tensor) -> None:
        swish(x.data_ptr(), y.data_ptr(), size, torch.cuda.current_stream().cuda_stream)

    x, y = torch.randn(size, device="cuda"), torch.empty(size, device="cuda")
    own = statistics.median(assay.bench(kernel, x, assay.out(y)).median_us for _ in range(REPEATS))
    return own, 1e3 * do_bench(lambda: kernel(x, y), return_mode="median")


if __name__ == "__main__":
    program, plugin = sys.argv[1:]
    print(f"{'elements':>10} {'C++':>9} {'bench':>9} {'do_bench':>9}  (us)")
    for size, native in zip(SIZES, program_times(program, plugin), strict=True):
        print(f"{size:10}", *(f"{each:9.2f}" for each in (native, *python_times(plugin, size))))
