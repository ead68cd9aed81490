"""What users of 5c2d1d9 stored from Python. The files in tests/compatibility/5c2d1d9 never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).parents[1] / "compatibility" / "5c2d1d9"
REPORTS = ["plugin.json", "pytest.json", "tune.json", "judge.json"]


@pytest.fixture
def stored(project):
    shutil.copytree(STORED, project.folder, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_is_read_whole(stored, name):
    stored.python("-m", "assay", "merge", name, "--out", "copy.json")
    then, now = stored.report(name), stored.report("copy.json")
    assert {key: now[key] for key in then} == then
    for format_ in ("html", "csv", "junit"):
        exported = stored.assay(0, "export", name, "--format", format_)
        assert all(case["id"] in exported for case in then["cases"])


@pytest.mark.parametrize("name", ["plugin.json", "tune.json", "judge.json"])
def test_a_case_replays_on_the_same_bytes(stored, name):
    for then in stored.report(name)["cases"][:2]:
        code = 0 if then["status"] == "pass" else 1
        stored.assay(code, "replay", name, then["id"], "--no-timing", "--out", "again.json")
        (now,) = stored.report("again.json")["cases"]
        assert all(now.get(key) == then.get(key) for key in ("id", "status", "hashes", "configuration"))


@pytest.mark.skipif(not hasattr(np.exp, "__signature__"), reason="this NumPy doesn't name the argument, as the ids do")
def test_pytests_report_serves_as_a_baseline(stored):
    assert stored.python("-m", "pytest", "checks.py").returncode == 0
    identities = [
        [(case["id"], case["hashes"]) for case in stored.report(name)["cases"]]
        for name in ("pytest.json", "assay-report.json")
    ]
    assert identities[0] == identities[1]


def test_the_winners_choose_a_configuration(stored):
    card = stored.report("winners.json")["winners"][0]["card"]
    stored.config({"op": "twice", "variants": "paced", "params": {"n": 16}}, plugins=["kernels.py"])
    stored.assay(0, "run", "config.json", "--device", "cpu")
    here = json.dumps(stored.report()["environment"]["device"]["name"])
    stored.write("winners.json", (STORED / "winners.json").read_text().replace(json.dumps(card), here))
    stored.config(
        {"op": "twice", "variants": "paced", "params": {"n": 16}}, plugins=["kernels.py"], tuning="winners.json"
    )
    stored.assay(0, "run", "config.json", "--device", "cpu")
    assert stored.report()["cases"][0]["configuration"] == {"MS": 1}
