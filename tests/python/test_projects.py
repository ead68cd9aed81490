"""The pytest plugin, and the project that `assay new --python` writes."""

from pathlib import Path

import pytest
from devices import DEVICE

TESTS = """
    import os
    import numpy as np
    import pytest

    @pytest.mark.parametrize("n", [10, 100])
    def test_exp(assay_check, n):
        factor = np.float32(os.environ.get("FACTOR", 1))
        assay_check(lambda x: np.exp(x) * factor, np.exp, np.random.randn(n).astype("f4"))

    def test_something_else():
        assert True
"""


def test_one_report_holds_a_whole_run_and_compare_reads_it(project, monkeypatch):
    project.write("test_kernels.py", TESTS)
    assert project.python("-m", "pytest", "--assay-report", "right.json").returncode == 0
    cases = project.report("right.json")["cases"]
    assert [case["name"] for case in cases] == [f"test_kernels.py::test_exp[{n}]" for n in (10, 100)]
    assert all("timing" in case for case in cases)
    assert "test_exp%5B100%5D" in project.python("-m", "assay", "compare", "right.json", "right.json").stdout

    monkeypatch.setenv("FACTOR", "1.01")
    assert project.python("-m", "pytest", "-x", "--assay-no-timing").returncode == 1
    wrong = project.report()
    assert not wrong["complete"] and wrong["cases"][0]["hashes"] == cases[0]["hashes"]
    assert "wrong" in project.assay(1, "compare", "right.json", "assay-report.json")


def test_the_report_replaces_no_other_file(project):
    project.write("test_kernels.py", TESTS)
    project.write("notes.json", "[1]")
    done = project.python("-m", "pytest", "--assay-no-timing", "--assay-report", "notes.json")
    assert done.returncode != 0 and "was not written" in done.stdout and project.report("notes.json") == [1]


def test_a_new_project_passes_its_config_and_its_test(project):
    project.assay(0, "new", "--python", "swish")
    assert (project.folder / "swish/.github/workflows/gate.yml").exists()
    project.assay(0, "run", "config.json", "--no-timing", folder="swish")
    assert {case["variant"] for case in project.report("swish/assay-report.json")["cases"]} == {"triton"}
    done = project.python("-m", "pytest", "--assay-no-timing", folder="swish")
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("name", ["my-op", "class", "torch"])
def test_a_name_that_python_cant_take_is_refused(project, name):
    assert "choose another" in project.assay(2, "new", "--python", name)


def test_the_triton_examples_pass(project):
    # Triton's interpreter truncates to bf16 where a GPU rounds.
    types = ["f16", "bf16"] if DEVICE == "cuda" else ["f16"]
    experiments = [
        {"op": op, "dtype": types, "variants": "triton"} for op in ("rms_norm", "product", "causal_attention")
    ]
    project.config(
        *experiments, {"op": "softmax", "variants": "triton", "passes": "forward", "params": {"shape": "8x300"}}
    )
    project.assay(0, "run", "config.json", "--plugin", str(Path(__file__).parents[2] / "examples/triton/kernels.py"))
    assert {case["status"] for case in project.report()["cases"]} == {"pass"}


def test_a_failure_of_the_sweep_is_that_of_the_tests_own_case(project):
    project.write(
        "test_tail.py",
        """
        import numpy as np

        def test_twice(assay_check):
            assay_check(lambda x: 2 * x * (len(x) == 8), lambda x: 2 * x, np.arange(8, dtype="f4"))
        """,
    )
    assert project.python("-m", "pytest", "--assay-no-timing").returncode == 1
    (case,) = project.report()["cases"]
    assert (case["status"], case["params"]) == ("fail", {"x": "8"}) and "In the edge case x_0=" in case["reason"]
