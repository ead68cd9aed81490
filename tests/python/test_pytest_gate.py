"""`pytest --assay-gate`, on NumPy kernels that sleep for as long as they are meant to take."""

import pytest

KERNELS = """
    import time
    import numpy as np

    def paced(seconds):
        def kernel(x):
            time.sleep(seconds)
            return x * 2
        return kernel

    steady, changing, tolerated = map(paced, {seconds})

    def exponential(x):
        return np.exp(x.astype("f8")).astype("f4") * np.float32(1 + {error})
"""
TESTS = """
    import numpy as np
    import pytest
    from mine import kernels

    X = np.random.randn(64).astype("f4")

    TOLERATED = pytest.param("tolerated", marks=pytest.mark.assay_threshold(0.99))

    @pytest.mark.parametrize("name", ["steady", "changing", TOLERATED])
    def test_twice(assay_check, name):
        assert assay_check(getattr(kernels, name), lambda x: x * 2, X, edges=False).timing.median_us > 0

    def test_exponential(assay_check):
        assay_check(kernels.exponential, np.exp, X, tolerance={"rtol": 1e-3, "atol": 0}, edges=False, timed=False)

    def test_plain():
        assert X.size == 64
"""


@pytest.fixture
def suite(project):
    project.write("src/mine/__init__.py", "")
    project.write("src/mine/kernels.py", KERNELS.format(seconds=(0.015, 0.003, 0.015), error=0))
    project.write("tests/test_mine.py", TESTS)
    project.write("pytest.ini", "[pytest]\npythonpath = src\n")
    project.write(".gitignore", "__pycache__\nassay-*\n.cache\nbuilt.py\n")
    project.commit()
    return project


def gate(project, *words):
    done = project.python("-m", "pytest", "--assay-gate", "main", "--assay-threshold=0.3", *words)
    failed = {
        line.split()[1].partition("::")[2]
        for line in done.stdout.splitlines()
        if line.startswith(("FAILED ", "ERROR t"))
    }
    return done.returncode, failed, done.stdout


def test_what_got_slower_or_less_accurate_fails_and_the_tree_stays_as_it_is(suite):
    suite.write("src/mine/kernels.py", KERNELS.format(seconds=(0.015, 0.03, 0.021), error=5e-4))
    status = suite.git("status", "--porcelain")
    code, failed, printed = gate(suite, "-n", "2")
    assert (code, failed) == (1, {"test_twice[changing]", "test_exponential"}), printed
    assert "slower, against main" in printed and "less accurate, against main" in printed
    assert suite.git("status", "--porcelain") == status and suite.git("worktree", "list").count("\n") == 1
    for name in ("assay-report.json", "assay-baseline.json"):
        timed = [each["timing"] for each in suite.report(name)["cases"] if "timing" in each]
        assert len(timed) == 3 and all(len(each["process_medians_ns"]) >= 5 for each in timed)
    assert "1 slower, 1 less accurate, 2 same" in suite.assay(4, "compare", "assay-baseline.json", "assay-report.json")


def test_new_tests_and_tests_with_new_inputs_pass(suite):
    suite.write("tests/test_mine.py", TESTS.replace("x * 2, X,", "x * 2, X + 1,"))
    suite.write("tests/test_new.py", TESTS)
    code, _, printed = gate(
        suite, str(suite.folder / "tests/test_new.py"), "tests/test_mine.py", "-k", "steady or plain or exponential"
    )
    assert code == 0 and "6 passed" in printed and "3 new" in printed, printed


def test_a_baseline_that_cant_run_is_no_pass(suite):
    kernels = (suite.folder / "src/mine/kernels.py").read_text()
    suite.write("src/mine/kernels.py", kernels + "raise ImportError('not built')")
    suite.commit()
    suite.write("src/mine/kernels.py", kernels)
    code, failed, printed = gate(suite, "-k", "steady")
    assert (code, failed) == (1, {"test_twice[steady]"}) and "no baseline" in printed and "not built" in printed, (
        printed
    )


def test_a_side_that_ends_its_run_with_success_is_no_pass(suite):
    suite.write("conftest.py", "import pytest\ndef pytest_runtest_call():\n    pytest.exit('enough', returncode=0)\n")
    code, failed, printed = gate(suite, "-k", "steady")
    assert (code, failed) == (1, {"test_twice[steady]"}), printed


def test_a_check_that_only_the_baseline_runs_fails(suite):
    suite.write(
        "conftest.py",
        "import pytest\ndef pytest_runtest_setup(item):\n    'steady' in item.name and pytest.skip('no')\n",
    )
    code, failed, printed = gate(suite, "-k", "steady or exponential")
    assert (code, failed) == (1, {"test_twice[steady]"}) and "missing, against main" in printed, printed


def test_a_file_that_both_sides_load_is_refused(suite):
    suite.write("built.py", "")
    suite.write("conftest.py", f"import runpy\nrunpy.run_path({str(suite.folder / 'built.py')!r})\n")
    suite.commit()
    code, _, printed = gate(suite, "-k", "exponential")
    assert code == 4 and "both sides loaded" in printed and "--assay-shared" in printed, printed
    assert gate(suite, "-k", "exponential", "--assay-shared", "built.py")[0] == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--assay-gate=nowhere"], 'no revision "nowhere"'),
        (["--assay-threshold=5"], "0.05 for 5%"),
        (["--pdb"], "can't go with --pdb"),
        (["-k", "plain"], "no selected test uses the fixture"),
    ],
)
def test_a_gate_that_cant_be_held_says_why(suite, words, complaint):
    code, _, printed = gate(suite, *words)
    assert code == 4 and complaint in printed, printed
