"""Tuning spaces of Python variants."""

import json
from pathlib import Path

import pytest
import torch

import assay

EXAMPLE = Path(__file__).parents[2] / "examples" / "tuning" / "product.py"
TWICE = """
    import os, time
    import assay

    @assay.op(x=assay.tensor("n"), framework="numpy")
    def twice(x):
        return 2 * x
"""
BRIEFLY = {"min_samples": 3, "max_samples": 3, "max_seconds": 0.001}


def tune(project, code, variant, *options):
    project.write("kernels.py", TWICE + variant)
    project.config({"op": "twice"}, timing=BRIEFLY, plugins=["kernels.py"])
    return project.assay(code, "tune", "config.json", *options)


def attempts(project):
    return project.report("assay-tuning.json")["cases"][0]["tuning"]["attempts"]


def test_values_of_each_type_reach_the_variant_and_its_constraint(project):
    variant = """
    @twice.variant(
        "mine",
        tune={"BLOCK": range(32, 129, 32), "factor": [2.5, 2.0], "way": ["slow", "fast", "raises"], "fused": True},
        constraint=lambda BLOCK, n, dtype: BLOCK == n and dtype == "f32",
    )
    def mine(x, factor, way, **others):
        assert others == {"BLOCK": 64, "fused": True}
        if factor == 2:
            time.sleep({"slow": 0.03, "fast": 0.01}[way])
        return factor * x
    """
    printed = tune(project, 0, variant)
    (winner,) = project.report("assay-winners.json")["winners"]
    assert winner["configuration"] == {"BLOCK": 64, "factor": 2.0, "way": "fast", "fused": True}
    assert sorted(each["outcome"] for each in attempts(project)) == ["failed"] * 4 + ["unchecked", "winner"]
    assert "KeyError: 'raises'" in json.dumps(attempts(project))
    assert "tried 6 of 6" in printed


def test_tuning_again_keeps_the_other_winners_and_drops_one_that_now_fails(project, monkeypatch):
    variant = """
    @twice.variant("mine", tune={"MS": [20, 1]})
    def mine(x, MS):
        time.sleep(MS / 1000)
        return x * float(os.environ.get("FACTOR", 2))
    """
    project.write("kernels.py", TWICE + variant)
    project.config({"op": "twice", "params": {"n": [64, 128]}}, timing=BRIEFLY, plugins=["kernels.py"])
    project.assay(0, "tune", "config.json")
    project.assay(0, "tune", "config.json", "--filter", "n=64")
    winners = project.report("assay-winners.json")
    assert [each["params"]["n"] for each in winners["winners"]] == [64, 128]
    assert [each["shapes"] for each in winners["single"]] == [2]
    monkeypatch.setenv("FACTOR", "3")
    project.assay(1, "tune", "config.json", "--filter", "n=64")
    winners = project.report("assay-winners.json")
    assert [each["params"]["n"] for each in winners["winners"]] == [128] and not winners["single"]


def test_a_case_without_a_winner_is_no_success_and_its_default_is_said(project):
    variant = """
    twice.variant("mine", tune={"BLOCK": [32, 64]}, constraint=lambda BLOCK, n: n < 100)(lambda x, BLOCK: 2 * x)
    """
    project.write("kernels.py", TWICE + variant)
    project.config({"op": "twice", "params": {"n": [64, 128]}}, timing=BRIEFLY, plugins=["kernels.py"])
    assert "n=128:forward:mine has no winner" in project.assay(3, "tune", "config.json")
    assert "won't overwrite" in project.assay(
        2, "tune", "config.json", "--out", "t.json", "--winners", "assay-tuning.json"
    )
    assert "won't overwrite" in project.assay(2, "run", "config.json", "--out", "assay-winners.json")

    project.write("others.json", (project.folder / "assay-winners.json").read_text().replace("twice", "thrice"))
    project.config({"op": "twice"}, plugins=["kernels.py"], tuning="others.json")
    assert "it runs with its default" in project.assay(0, "run", "config.json")


def test_slow_compiling_is_shared_among_processes(project):
    variant = """
    @twice.variant("mine", tune={"BLOCK": range(10)})
    def mine(x, BLOCK):
        if not os.path.exists(f"cache{BLOCK}"):
            time.sleep(0.4)
            open(f"cache{BLOCK}", "w").write(str(os.getpid()))
        if BLOCK == 5:
            os.abort()
        if BLOCK != 7:
            time.sleep(0.01)
        return 2 * x
    """
    assert "with BLOCK=7" in tune(project, 0, variant, "--jobs", "2")
    assert len({each.read_text() for each in project.folder.glob("cache*")}) >= 3
    assert [each["configuration"] for each in attempts(project) if each["outcome"] == "failed"] == [{"BLOCK": 5}]


def test_the_processes_that_compiled_end_together(project):
    variant = """
    import atexit, glob

    def wait_for_the_others():
        open(f"ending{os.getpid()}", "w").close()
        for _ in range(100):
            if len(glob.glob("ending*")) >= 2:
                return
            time.sleep(0.1)
        open("ended_alone", "w").close()

    atexit.register(wait_for_the_others)

    @twice.variant("mine", tune={"BLOCK": range(8)})
    def mine(x, BLOCK):
        if not os.path.exists(f"cache{BLOCK}"):
            time.sleep(0.4)
            open(f"cache{BLOCK}", "w").close()
        return 2 * x
    """
    tune(project, 0, variant, "--jobs", "2")
    assert len(list(project.folder.glob("ending*"))) == 4  # Those two, the worker and the driver
    assert not (project.folder / "ended_alone").exists()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("tune=[1, 2]", "tune gives the values of each parameter"),
        ('tune={"BLOCK": []}', "has no values"),
        ('tune={"BLOCK": [1, 1]}', "lists a value twice"),
        ('tune={"BLOCK": [(1, 2)]}', "not (1, 2)"),
        ('tune={"n": [1, 2]}', "the op already has that name"),
        ("constraint=lambda: True", "a constraint needs `tune`"),
        ('tune={"BLOCK": [1]}, constraint=lambda BLOK: True', "takes BLOK"),
    ],
)
def test_a_faulty_space_is_named(project, options, complaint):
    assert complaint in tune(project, 2, f'\n    twice.variant("mine", {options})(lambda x, **others: 2 * x)')


def test_the_example_runs_with_a_chosen_configuration(project):
    chosen = {"ROWS": 64, "COLUMNS": 32, "DEPTH": 64, "num_warps": 4, "num_stages": 2}
    project.config({"op": "product", "tuning": {"triton": chosen}})
    project.assay(0, "run", "config.json", "--plugin", EXAMPLE)
    assert project.report()["cases"][0]["configuration"] == chosen


@pytest.mark.gpu
def test_bench_gives_the_kernels_and_the_time_on_the_host():
    timing = assay.bench(lambda x: x.cos().sin(), torch.randn(1024, device="cuda"), kernels=True)
    assert [each["launches"] for each in timing.kernels] == [1, 1]
    assert "cos" in timing.kernels[0]["name"]
    assert timing.host_us > 0
