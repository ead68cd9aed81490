"""Under pytest, a kernel costs only its own test, which otherwise runs as any test does."""

import re
import signal
import time
from pathlib import Path
from urllib.parse import unquote

import pytest

TESTS = """
    import ctypes, os, time
    import numpy as np
    import pytest

    def broken(x, how):
        if how == "crash":
            ctypes.string_at(0)
        if how == "exit":
            os._exit(0)
        if how == "hang":
            time.sleep(600)
        return x * 2

    @pytest.mark.parametrize("how", ["first", "crash", "second", "hang", "exit", "last"])
    def test_twice(assay_check, how):
        assay_check(lambda x: broken(x, how), lambda x: x * 2, np.ones(4, "f4"), edges=False)

    def test_plain():
        assert 1 + 1 == 2
"""


def run_pytest(project, *words):
    return project.python("-m", "pytest", "--assay-no-timing", "-rA", *words)


@pytest.mark.parametrize("options", [[], ["-n", "2"], ["-s", "--basetemp=temporary"]], ids=str)
def test_a_crash_or_a_hang_costs_only_its_test(project, options):
    project.write("test_checks.py", TESTS)
    done = run_pytest(project, "--assay-timeout=1.5", *options)
    assert done.returncode == 1 and "3 failed, 4 passed" in done.stdout, done.stdout
    assert done.stdout.count("test session starts") == 1
    cases = {re.search(r"\[(\w+)\]", unquote(each["id"]))[1]: each for each in project.report()["cases"]}
    assert [cases[each]["status"] for each in ("first", "second", "last")] == ["pass"] * 3
    assert "crashed with signal 11" in cases["crash"]["reason"]
    assert "no call returned for 1.5 s" in cases["hang"]["reason"]
    assert "exited with code 0" in cases["exit"]["reason"]
    assert project.report()["complete"]


@pytest.mark.parametrize(
    ("code", "failures", "status", "tries"),
    [("CROWDED_OUT", 1, "pass", 2), ("CROWDED_OUT", 9, "error", 2), ("HUNG", 1, "error", 1)],
)
def test_a_test_that_timed_out_beside_others_gets_one_more_try(project, code, failures, status, tries):
    project.write(
        "test_a.py",
        f"""
        import os, pathlib
        import numpy as np
        from assay import _harness

        def test_check(assay_check):
            print("try", file=open("tries", "a"))
            if pathlib.Path("tries").read_text().count("try") <= {failures}:
                os._exit(_harness.{code}_EXIT_CODE)
            assay_check(np.negative, np.negative, np.ones(3, "f4"), edges=False)
    """,
    )
    assert run_pytest(project).returncode == (status != "pass")
    assert [each["status"] for each in project.report()["cases"]] == [status]
    assert (project.folder / "tries").read_text().count("try") == tries


def test_fixtures_output_warnings_and_marks_work_as_usual(project):
    project.write(
        "conftest.py",
        """
        import pytest

        @pytest.fixture(scope="module")
        def logged(request):
            print("up", request.module.__name__, file=open("log", "a"))
            yield
            print("down", request.module.__name__, file=open("log", "a"))
    """,
    )
    project.write(
        "test_a.py",
        """
        import sys, warnings
        import numpy as np
        import pytest

        def test_plain(logged):
            assert logged is None

        @pytest.mark.parametrize("n", [3, 4])
        def test_check(assay_check, logged, tmp_path, record_property, n):
            print("printed in", tmp_path.name)
            warnings.warn("mind this", FutureWarning)
            record_property("size", object)
            assert "--junitxml=junit.xml" in sys.argv
            assert assay_check(np.negative, np.negative, np.ones(n, "f4")).share_of_bound == 0

        @pytest.mark.xfail(strict=True)
        def test_wrong(assay_check):
            assay_check(np.negative, np.exp, np.ones(3, "f4"))
    """,
    )
    project.write("test_b.py", "def test_plain(logged):\n    assert logged is None\n")
    done = run_pytest(project, "--junitxml=junit.xml")
    assert done.returncode == 0 and "4 passed, 1 xfailed, 2 warnings" in done.stdout, done.stdout
    assert "printed in test_check_3_0" in done.stdout and "FutureWarning: mind this" in done.stdout
    assert (project.folder / "junit.xml").read_text().count("<testcase ") == 5
    log = (project.folder / "log").read_text().splitlines()
    assert sorted(log) == ["down test_a"] * 2 + ["down test_b"] + ["up test_a"] * 2 + ["up test_b"]


LEASING_TESTS = """
    import ctypes, os, pathlib, signal, time
    import assay
    import numpy as np
    import pytest

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it

    @pytest.fixture(scope="session")
    def lease():
        (file := pathlib.Path(f"{os.getpid()}.lease")).touch()
        yield
        file.unlink()

    def twice(x, y):
        y[:] = x * 2

    def test_first(assay_check, lease):
        def kernel(x, y):
            twice(x, y)
            %s

        assay_check(kernel, lambda x: x * 2, np.ones(4, "f4"), assay.out(np.ones(4, "f4")), edges=False)

    def test_second(assay_check, lease):
        assay_check(twice, lambda x: x * 2, np.ones(4, "f4"), assay.out(np.ones(4, "f4")), edges=False)
"""
WAITING = "pathlib.Path('waiting').write_text(str(os.getpid())); time.sleep(600)"


def wait_for(file):
    deadline = time.monotonic() + 120
    while not (file.exists() and file.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("place", [[], ["--assay-in-process"]], ids=str)
@pytest.mark.parametrize(
    ("statement", "code", "summary"),
    [
        ("ctypes.memset(y.ctypes.data + y.nbytes, 0, 4)", 1, "1 failed, 1 passed"),
        ("raise KeyboardInterrupt", 2, "no tests ran"),
        (WAITING, 2, "no tests ran"),
    ],
    ids=["stray write", "raised interrupt", "Ctrl-C"],
)
def test_fixtures_are_torn_down_when_a_worker_ends_early(project, place, statement, code, summary):
    project.write("test_a.py", LEASING_TESTS % statement)
    process = project.start("-m", "pytest", "--assay-no-timing", *place)
    if statement == WAITING:
        wait_for(project.folder / "waiting")
        process.send_signal(signal.SIGINT)
    printed = process.communicate()[0]
    assert process.returncode == code and summary in printed, printed
    assert not list(project.folder.glob("*.lease"))
    assert project.report()["complete"] == (code == 1)


def test_a_second_ctrl_c_kills_a_worker_that_the_first_could_not_stop(project):
    deaf = "signal.signal(signal.SIGINT, lambda *_: pathlib.Path('heard').write_text('once')); "
    project.write("test_a.py", LEASING_TESTS % (deaf + WAITING))
    process = project.start("-m", "pytest", "--assay-no-timing")
    for sign in ("waiting", "heard"):
        wait_for(project.folder / sign)
        process.send_signal(signal.SIGINT)
    printed = process.communicate()[0]
    assert process.returncode == 2, printed
    assert not Path("/proc", (project.folder / "waiting").read_text()).exists()


def test_a_test_can_end_the_run(project):
    ending = "pytest.exit('no such card', returncode=7)"
    project.write("test_a.py", (LEASING_TESTS % "").replace("def kernel", f"{ending}\n        def kernel"))
    done = run_pytest(project)
    assert done.returncode == 7 and "no such card" in done.stdout and "no tests ran" in done.stdout, done.stdout
    assert not list(project.folder.glob("*.lease")) and not project.report()["complete"]


def test_a_test_whose_id_differs_in_each_process_still_runs(project):
    project.write(
        "test_a.py",
        """
        import os
        import numpy as np
        import pytest

        @pytest.mark.parametrize("process", [os.getpid()])
        def test_check(assay_check, process):
            assay_check(np.negative, np.negative, np.ones(3, "f4"))
    """,
    )
    assert run_pytest(project).returncode == 0 and project.statuses() == {"kernel": "pass"}


@pytest.mark.gpu
def test_a_kernel_that_breaks_cuda_or_spins_on_the_gpu_costs_only_its_test(project):
    project.write(
        "test_a.py",
        """
        import pytest, torch

        def broken(x, how):
            if how == "assertion":
                x[torch.tensor([1 << 20], device="cuda")].sum()
            if how == "spin":
                torch.cuda._sleep(10**13)
            return x * 2

        @pytest.mark.parametrize("how", ["assertion", "fine", "spin", "last"])
        def test_twice(assay_check, how):
            assay_check(lambda x: broken(x, how), lambda x: x * 2, torch.randn(64, device="cuda"), edges=False)
    """,
    )
    done = run_pytest(project, "--assay-timeout=8")
    assert "2 failed, 2 passed" in done.stdout, done.stdout
    assert [each["status"] for each in project.report()["cases"]] == ["error", "pass", "error", "pass"]
