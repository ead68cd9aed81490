"""Whatever kills, skips or crashes cases, exit code 0 and a complete report mean that nothing asked for is missing."""

import json
import random

import pytest
from twice import BRIEFLY

SIZES = (8, 9, 10)
NAMES = ("first", "second")
FATES = ("skip", "crash", "raise", "wrong", "kill worker", "kill driver")
FATE = """
import json, os, signal
import assay

def meet_fate(name, x):
    fate = json.loads(os.environ["FATES"]).get(f"{name} {x.size}")
    if fate == "skip":
        raise assay.Unsupported("not today")
    if fate == "crash":
        os.abort()
    if fate == "raise":
        raise RuntimeError("broken")
    if fate == "kill driver" and "PYTEST_IS_DRIVER" not in os.environ:
        os.kill(os.getppid(), signal.SIGKILL)
    if fate in ("kill worker", "kill driver"):
        os.kill(os.getpid(), signal.SIGKILL)
    return x * (3 if fate == "wrong" else 2)
"""
PLUGIN = f"""{FATE}
@assay.op(x=assay.tensor("n"), dtypes=["f32"], framework="numpy")
def twice(x):
    return x * 2

for name in {NAMES}:
    twice.variant(name, tune={{"BLOCK": [1, 2]}})(lambda x, BLOCK, name=name: meet_fate(name, x))
"""
CHECKS = f"""{FATE}
import numpy as np, pytest

@pytest.mark.parametrize("n", {SIZES})
@pytest.mark.parametrize("name", {NAMES})
def test_twice(assay_check, name, n):
    if json.loads(os.environ["FATES"]).get(f"{{name}} {{n}}") == "skip":
        pytest.skip("not today")
    assay_check(lambda x: meet_fate(name, x), lambda x: x * 2, np.random.randn(n).astype("f4"))
"""


def draw_fates(seed):
    """The first seeds take each fate in turn, and the others mix them."""
    draws = random.Random(seed)
    kinds = FATES[seed : seed + 1] or draws.sample(FATES, 2)
    cases = [f"{name} {size}" for name in NAMES for size in SIZES]
    fates = {case: draws.choice(kinds) for case in draws.sample(cases, draws.randint(1, 3))}
    return fates | ({f"first {size}": "skip" for size in SIZES} if seed == len(FATES) else {})


def passes_in(project, name, fates):
    """How many cases passed. A complete report has every case, and no report has a pass that didn't happen."""
    if not (project.folder / name).exists():
        return 0
    report = project.report(name)
    assert not report["complete"] or len(report["cases"]) == len(NAMES) * len(SIZES)
    passed = [case for case in report["cases"] if case["status"] == "pass"]
    assert len(passed) <= len(NAMES) * len(SIZES) - len(fates)
    return len(passed)


@pytest.mark.parametrize("seed", range(len(FATES) + 3))
def test_no_command_is_green_with_something_missing(project, monkeypatch, seed):
    fates = draw_fates(seed)
    only_skips = set(fates.values()) == {"skip"}
    variant_never_ran = any(all(f"{name} {size}" in fates for size in SIZES) for name in NAMES)
    project.write("new/kernels.py", PLUGIN)
    project.write("old/kernels.py", PLUGIN.replace('os.environ["FATES"]', '"{}"'))
    project.write("test_checks.py", CHECKS)
    experiment = {"op": "twice", "variants": NAMES, "params": {"n": SIZES}}
    project.config(experiment, plugins=["new/kernels.py"], timing=BRIEFLY)
    on_config = ["config.json", "--device", "cpu"]

    def exit_code(*words):
        return project.python("-m", "assay", *words).returncode

    monkeypatch.setenv("FATES", "{}")
    project.assay(0, "run", *on_config, "--no-timing", "--commit", "before")
    project.write("store/1.json", json.dumps(project.report()))
    monkeypatch.setenv("FATES", json.dumps(fates))

    code = exit_code("run", *on_config, "--no-timing", "--commit", "after")
    passes_in(project, "assay-report.json", fates)
    assert (code == 0) == (
        only_skips and not variant_never_ran
    )  # A variant may decline some cases, and the report says so
    project.write("store/2.json", json.dumps(project.report()))
    assert exit_code("history", "store") != 0

    assert exit_code("gate", *on_config, "--baseline", "old", "--threshold", "0.9", "--max-repeat", "5") not in (0, 5)
    passes_in(project, "assay-report.json", fates)

    assert exit_code("tune", *on_config) != 0
    passes_in(project, "assay-tuning.json", fates)

    monkeypatch.setenv("PYTEST_IS_DRIVER", "1")
    done = project.python("-m", "pytest", "--assay-no-timing", *(["-n", "2"] if seed % 2 else []))
    assert (done.returncode == 0) == only_skips, done.stdout
    passes_in(project, "assay-report.json", fates)
    if not only_skips:
        assert exit_code("compare", "assay-report.json", "assay-report.json") != 0
