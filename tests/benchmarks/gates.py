"""How long gates and suites take on a GPU, and how often a gate errs. The figures are in docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).parents[2] / "examples" / "triton"
RMS_NORM = ["config.json", "--device", "cuda", "--filter", "rms_norm:bf16.*:triton"]
ROWS = 8192
ASSERT_CLOSE = """
import pytest, torch

@pytest.fixture
def assay_check():
    def check(kernel, reference, *args):
        got, wanted = kernel(*args), reference(*args)
        torch.testing.assert_close(got, wanted, rtol=0.1, atol=0.5)
        if got.requires_grad:
            gradients = (torch.autograd.grad(each, args, torch.ones_like(each)) for each in (got, wanted))
            torch.testing.assert_close(*gradients, rtol=0.1, atol=8)
    return check
"""


def new_project(scratch: Path, extra_rows: float = 0) -> Path:
    """A repository, with a copy in old/. Its working tree normalises that share of the rows twice."""
    folder = Path(tempfile.mkdtemp(dir=scratch), "project")
    shutil.copytree(EXAMPLE, folder)
    shutil.copy(Path(__file__).with_name("triton_suite.py"), folder / "test_suite.py")
    kernels = (folder / "kernels.py").read_text()
    if extra_rows:
        kernels = kernels.replace(
            "tl.program_id(0).to(tl.int64) * cols", f"(tl.program_id(0) % {ROWS}).to(tl.int64) * cols", 1
        )
    (folder / "kernels.py").write_text(kernels)
    shutil.copytree(folder, folder.with_name("old"))
    for words in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "baseline"]):
        subprocess.run(
            ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words], cwd=folder, check=True
        )
    if extra_rows:
        (folder / "kernels.py").write_text(
            kernels.replace("rms_norm_rows[(len(x),)]", f"rms_norm_rows[({round(ROWS * (1 + extra_rows))},)]")
        )
    return folder


def python(folder: Path, *words: str, **settings: str) -> subprocess.CompletedProcess[str]:
    output: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run([sys.executable, "-m", *words], cwd=folder, env=os.environ | settings, **output)


def timed(title: str, folder: Path, *words: str, **settings: str) -> float:
    start = time.perf_counter()
    done = python(folder, *words, **settings)
    seconds = time.perf_counter() - start
    print(
        f"{title}: {seconds:.1f} s, exit code {done.returncode}",
        done.stdout[-6000:] if done.returncode else "",
        flush=True,
    )
    return seconds


def time_config_gate(scratch: Path, older_release: str | None) -> None:
    folder = new_project(scratch)
    python(folder, "assay", "run", *RMS_NORM)
    seconds = timed("gate of two cases", folder, "assay", "gate", *RMS_NORM, "--baseline", "git:main")
    if older_release:
        words = ["assay", "gate", *RMS_NORM, "--baseline", "../old/kernels.py"]
        print(f"{timed('the older release', folder, *words, PYTHONPATH=older_release) / seconds:.1f} times as long")


def time_suite(scratch: Path) -> None:
    folder, plain = new_project(scratch), new_project(scratch)
    (plain / "conftest.py").write_text(ASSERT_CLOSE)
    seconds = timed("assert_close, cold", plain, "pytest", "-p", "no:assay", TRITON_CACHE_DIR=str(plain / ".cache"))
    cache = str(folder / ".cache")
    print(f"{timed('-n 8, cold', folder, 'pytest', '-n', '8', TRITON_CACHE_DIR=cache) / seconds:.2f} times as long")
    timed("gate of 24 tests", folder, "pytest", "--assay-gate", "main", TRITON_CACHE_DIR=cache)


def compare_forked_with_new(scratch: Path) -> None:
    folder = new_project(scratch)
    # A worker can't inherit a change to this variable, so each is then a new process.
    cold = "os.environ['LD_LIBRARY_PATH'] = os.environ.get('LD_LIBRARY_PATH', '') + ':/none'\n"
    words = ["assay", "run", "config.json", "--device", "cuda", "--filter", ":bf16.*:triton", "--repeat", "5"]
    medians = []
    for name, addition in (("forked", ""), ("new", cold)):
        (folder / "kernels.py").write_text((EXAMPLE / "kernels.py").read_text() + addition)
        timed(name, folder, *words)
        cases = json.loads((folder / "assay-report.json").read_text())["cases"]
        medians.append({each["id"]: each["timing"]["median_ns"] / 1000 for each in cases})
    for case, forked in medians[0].items():
        print(f"{forked:9.2f} us forked, {medians[1][case]:9.2f} us new, {forked / medians[1][case] - 1:+.2%}  {case}")


def count_errors(scratch: Path, at_once: int) -> None:
    def gate(extra_rows: float) -> tuple[int, float]:
        folder = new_project(scratch, extra_rows)
        code = python(
            folder, "assay", "gate", *RMS_NORM, "--baseline", "git:main", "--threshold", "0.03", "--no-counters"
        ).returncode
        before, after = (
            json.loads((folder / f"assay-{each}.json").read_text())["cases"][0] for each in ("baseline", "report")
        )
        return code, after["timing"]["median_ns"] / before["timing"]["median_ns"]

    with ThreadPoolExecutor(at_once) as pool:
        for title, extra_rows, count in (("unchanged", 0, 20), ("slowed", 0.07, 10)):
            codes, ratios = zip(*pool.map(gate, [extra_rows] * count), strict=True)
            print(
                f"{title}: exit codes {dict(Counter(codes))}, ratios {min(ratios):.3f} to {max(ratios):.3f}", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["config", "suite", "forks", "errors"])
    parser.add_argument("--older-release", metavar="DIR", help="where one is installed, to time its gate too")
    parser.add_argument("--at-once", type=int, default=1, help="how many gates share the GPU while errors are counted")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        parts = {
            "config": lambda: time_config_gate(scratch, options.older_release),
            "suite": lambda: time_suite(scratch),
            "forks": lambda: compare_forked_with_new(scratch),
            "errors": lambda: count_errors(scratch, options.at_once),
        }
        for part in options.parts:
            parts[part]()


if __name__ == "__main__":
    main()
