"""scripts/sort_choice, on made-up times."""

import json
import math
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/sort_choice"
DEVICE = {"name": "Made-up card", "multiprocessors": 100, "peak_gb_s": 3000}
QUEUE, BLOCK_SORT, TOURNAMENT = 1, 3, 5


def script(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True, check=True).stdout


def tuned(experiment):
    """The queue leads wherever it runs. The tournament would lead everywhere, but is wrong."""
    base = 3000 + math.prod(map(int, experiment["params"]["shape"].split("x"))) / 100
    times = {0: 2 * base, BLOCK_SORT: 2 * base, TOURNAMENT: base / 2}
    times |= {QUEUE: base} if experiment["params"]["k"] <= 256 else {}
    attempts = [
        {"configuration": {"method": each}, "median_ns": time, "outcome": "failed" if each == TOURNAMENT else "slower"}
        for each, time in times.items()
    ]
    return {**experiment, "status": "pass", "tuning": {"attempts": attempts}}


def test_the_tree_follows_the_times_of_the_methods_that_passed(tmp_path):
    drawn = [each for each in json.loads(script("config", "--shapes", "200"))["experiments"] if "name" not in each]
    report, header = tmp_path / "report.json", tmp_path / "tree.hpp"
    report.write_text(json.dumps({"environment": {"device": DEVICE}, "cases": list(map(tuned, drawn))}))
    printed = script("fit", report, "--predicted", "500", "--out", header)
    rows = [line.strip() for line in header.read_text().splitlines() if line.startswith(" ")]
    assert rows == ["up_to(&L::k, 256.0, 2),", "prefer(M::queue, M::block_sort),", "prefer(M::block_sort),"]
    assert "tournament wins by 5% on 0 shapes" in printed and "The new choice: 0.0% behind" in printed


def test_every_shape_of_the_config_is_one_that_the_op_takes(project):
    project.write("shapes.json", script("config"))
    assert "needs a GPU" in project.assay(3, "run", "shapes.json", "--device", "cpu")
