"""A report describes the run that has just happened, costs no other run its results, and can be published."""

import json
import time

import numpy as np
import pytest
from twice import plugin

CHECKS = """
    import os
    import numpy as np
    import pytest

    MODE = os.environ.get("MODE")
    if MODE == "crash on import":
        os._exit(139)
    if MODE == "skip on import":
        pytest.importorskip("no_such_module")

    @pytest.mark.skipif(MODE == "skip", reason="no GPU")
    @pytest.mark.parametrize("n", [8, 9])
    def test_twice(assay_check, n):
        assert (MODE, n) != ("raise", 9)
        is_wrong = (MODE, n) == ("flaky", 9) and not os.path.exists("tried") and open("tried", "w")
        kernel = lambda x: os._exit(139) if (MODE, n) == ("crash", 9) else x * (3 if is_wrong else 2)
        assay_check(kernel, lambda x: x * 2, np.random.randn(n).astype("f4"))
"""
CONFTEST = 'import os\nif os.environ.get("MODE") == "broken conftest":\n    raise ImportError\n'
WAITS = (
    "open('reached', 'w').close()\nwhile x.size == 30 and not os.path.exists('go'):\n    time.sleep(0.01)\nreturn x * 2"
)


def run_pytest(project, *words):
    return project.python("-m", "pytest", "--assay-no-timing", *words)


@pytest.mark.parametrize(
    ("mode", "options", "is_complete", "statuses"),
    [
        ("skip", [], True, ["skipped", "skipped"]),
        ("skip on import", [], True, ["skipped"]),
        ("raise", [], True, ["pass", "error"]),
        ("crash", [], True, ["pass", "error"]),
        ("crash", ["-n", "1", "--assay-in-process"], False, ["pass", "error"]),
        ("flaky", ["--reruns", "1"], True, ["pass", "fail"]),
        ("crash", ["--assay-in-process"], False, None),
        ("crash on import", [], None, None),
        ("broken conftest", [], None, None),
    ],
)
def test_pytest_leaves_no_earlier_report_and_records_what_went_wrong(
    project, monkeypatch, mode, options, is_complete, statuses
):
    project.write("test_checks.py", CHECKS)
    project.write("conftest.py", CONFTEST)
    assert run_pytest(project).returncode == 0 and project.report()["complete"]
    monkeypatch.setenv("MODE", mode)
    run_pytest(project, *options)
    if is_complete is None:
        assert not (project.folder / "assay-report.json").exists()
        return
    assert project.report()["complete"] == is_complete
    assert statuses in (None, [case["status"] for case in project.report()["cases"]])
    assert project.python("-m", "assay", "compare", "assay-report.json", "assay-report.json").returncode != 0


@pytest.mark.parametrize("options", [["test_other.py"], ["test_other.py", "-n", "1"], ["--collect-only"], ["--typo"]])
def test_a_run_without_checks_leaves_the_report_alone(project, options):
    project.write("test_checks.py", CHECKS)
    project.write("test_other.py", "def test_sum():\n    assert 1 + 1 == 2\n")
    run_pytest(project)
    before = project.report()
    run_pytest(project, *options)
    assert project.report() == before


def test_pytests_report_names_its_commit(project):
    project.write("test_checks.py", CHECKS)
    commit = "git init -q && git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m empty"
    head = project.python("-c", f"import os; os.system('{commit} && git rev-parse HEAD')").stdout.strip()
    run_pytest(project)
    assert project.report()["subject"]["commit"] == head


def test_a_second_run_in_one_folder_costs_the_first_nothing(project):
    project.write("kernels.py", plugin(WAITS))
    project.write("test_checks.py", CHECKS)
    project.config({"op": "twice", "variants": "mine", "params": {"n": 30}}, plugins=["kernels.py"])
    first = project.start("-m", "assay", "run", "config.json", "--device", "cpu")
    try:
        while first.poll() is None and not (project.folder / "reached").exists():
            time.sleep(0.01)
        assert "another run is writing" in project.assay(2, "run", "config.json", "--device", "cpu")
        second = run_pytest(project)
        assert second.returncode != 0 and "another run is writing" in second.stdout
    finally:
        project.write("go", "")
    assert first.wait() == 0 and project.statuses() == {"mine": "pass"}


@pytest.mark.parametrize(
    ("folder", "out"),
    [
        ("home/some one/project", "assay-report.json"),
        ("home/some one/project", "../../../out/r.json"),
        ("out", "r.json"),
    ],
    ids=["inside", "report outside", "run from outside"],
)
def test_no_report_or_export_names_a_folder_above_the_project(project, monkeypatch, folder, out):
    home, root = project.folder / "home/some one", "home/some one/project"
    body = "import helper\nreturn helper.fail()"
    project.write(f"{root}/kernels.py", plugin(body))
    project.write("home/some one/lib/helper.py", f"def fail():\n    open('{home}/missing')\n")
    project.write("out/empty", "")
    np.save(home / "x.npy", np.ones(4, "f4"))
    experiment = {"op": "twice", "inputs": {"x": "../x.npy"}, "variants": ["cpu", "mine"]}
    project.write(f"{root}/config.json", json.dumps({"plugins": ["kernels.py"], "experiments": [experiment]}))
    monkeypatch.setenv("PYTHONPATH", str(home / "lib"), prepend=":")

    project.assay(1, "run", str(home / "project/config.json"), "--device", "cpu", "--out", out, folder=folder)
    report = (project.folder / folder / out).resolve()
    assert 'File \\"kernels.py\\"' in report.read_text()
    texts = [project.assay(0, "export", str(report), "--format", each) for each in ("html", "markdown", "junit", "csv")]
    for text in (report.read_text(), *texts):
        assert "some one" not in text and project.folder.name not in text

    project.assay(1, "merge", str(report), "--out", "merged.json")
    for file in (report, "merged.json"):
        project.assay(0, "replay", str(file), "twice:f32:n=4:forward:cpu", "--no-timing")
