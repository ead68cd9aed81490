#!/usr/bin/env python3
"""Runs scripts/speed_tables.py on a made-up tree whose reports have round times. The argument is the program."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = sys.argv.pop(1)
MAIN = "wide:softmax:f32:shape=8x64:forward:tuned"
PEER = MAIN.replace("tuned", "cub")
NEAR = ["near-wide:softmax:f32:shape=8x63:forward:tuned", "near-wide:softmax:f32:shape=8x65:forward:tuned"]


def report_of(card, microseconds_by_id):
    report = json.loads((ROOT / "tests/compatibility/v1/report.json").read_text())
    report["environment"]["device"].update(name=card, driver="1.0", toolkit="2.0")
    report["environment"]["ceilings"].update(copy_gb_s=1000, f32_gop_s=2000, binary_gop_s=3000)
    model, report["cases"] = report["cases"][0], []
    for case_id, microseconds in microseconds_by_id.items():
        name, op, dtype, *_, stage, variant = case_id.split(":")
        took = microseconds * 1000
        timing = {"median_ns": took, "process_medians_ns": [took], "bytes": 5000, "share_of_ceiling": 0.5}
        fields = {"id": case_id, "name": name, "op": op, "dtype": dtype, "pass": stage, "variant": variant}
        report["cases"].append(model | fields | {"timing": model["timing"] | timing})
    return report


class SpeedTables(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.readme = self.root / "README.md"
        self.write("configs/perf/all.json", {"experiments": [{"name": "wide"}, {"name": "near-wide"}]})
        self.write("results/a.json", report_of("A", {MAIN: 10, PEER: 2500}))

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(json.dumps(content))

    def script(self, *options):
        command = [ROOT / "scripts/speed_tables.py", PROGRAM, "--root", self.root, *options]
        return subprocess.run(command, capture_output=True, text=True)

    def table(self, marker):
        self.readme.write_text(f"<!-- {marker} -->\n<!-- end -->\n")
        done = self.script("--fix")
        self.assertEqual(done.returncode, 0, done.stderr)
        return [line for line in self.readme.read_text().splitlines()[1:-1] if not line.startswith("|---")]

    def test_times_have_a_column_for_each_card_and_peer(self):
        self.write("results/b.json", report_of("B", {MAIN: 8, PEER: 999.6}))
        self.assertEqual(
            self.table("times wide cub"),
            [
                "| Op | Size | A | B | `cub`, A; B |",
                "| `softmax` | 8x64 | 10.0 us (50%) | 8.00 us (50%) | 2.50 ms; 1.00 ms |",
            ],
        )
        self.assertIn("softmax", (self.root / "results/comparison.txt").read_text())
        self.assertIn("softmax", (self.root / "results/comparison.html").read_text())

    def test_the_slowest_neighbour_is_named(self):
        self.write("results/sweeps/a.json", report_of("A", {NEAR[0]: 11, NEAR[1]: 14}))
        self.assertEqual(self.table("neighbours near-.*")[1:], ["| wide | 8x65 | 1.40x |"])

    def test_peers_are_ranked_apart_from_our_own_variants(self):
        def timed(shape, **microseconds):
            return {f"near-wide:softmax:f32:shape={shape}:forward:{name}": time for name, time in microseconds.items()}

        times = timed("8x1", tuned=10, portable=9.8, torch=30, quack=20) | timed("8x2", tuned=10, torch=9, portable=40)
        self.write("results/peers/a.json", report_of("A", times | timed("8x3", tuned=10, torch=50)))
        self.assertEqual(self.table("rivals near-wide")[1], "| `softmax` | 8x1 | 10.0 us | `quack` | 20.0 us | 2.00x |")
        self.assertEqual(
            self.table("standings near-wide")[1:],
            ["| `softmax` | 3 | 2 | 0.90x: `torch`, f32 8x2 | 0.98x: `portable`, f32 8x1 |"],
        )

    def test_a_table_without_measurements_says_so(self):
        for marker in ("neighbours near-.*", "times near-.*"):
            self.assertEqual(self.table(marker), ["*No report in `results/` has these cases.*"])

    def test_a_misspelt_experiment_is_refused(self):
        self.readme.write_text("<!-- times wdie -->\n<!-- end -->\n")
        self.assertIn("no experiment in configs/perf matches the table: times wdie", self.script("--fix").stderr)

    def test_a_card_that_lacks_a_case_is_refused(self):
        self.readme.write_text("")
        self.write("results/b.json", report_of("B", {MAIN: 8}))
        done = self.script("--fix")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, f"missing.*{PEER}")

    def test_an_edited_figure_fails_the_check(self):
        self.table("times wide")
        self.assertEqual(self.script().returncode, 0)
        self.readme.write_text(self.readme.read_text().replace("10.0 us", "9.00 us"))
        done = self.script()
        self.assertEqual(done.returncode, 1)
        self.assertIn("README.md disagrees with results/", done.stderr)
        self.assertIn("9.00 us", self.readme.read_text())


unittest.main()
