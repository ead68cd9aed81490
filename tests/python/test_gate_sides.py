"""A gate's side never runs the other's code or winners."""

import json

import pytest
from twice import BRIEFLY, plugin

USES_LIBRARY = plugin("return double(x)", top="from mylib import double")
TUNABLE = plugin('time.sleep(tuned["MS"] / 1000)\nreturn x * 2', options='tune={"MS": [2, 1, 20]}')


def library(seconds):
    return f"import time\ndef double(x):\n    time.sleep({seconds})\n    return x * 2\n"


def write_config(project, name, timing=BRIEFLY, **settings):
    config = {"plugins": ["plugin.py"], "timing": timing, "experiments": [{"op": "twice", "variants": "mine"}]}
    project.write(name, json.dumps(config | settings))


def checkout(project, folder, package, seconds):
    project.write(f"{folder}/bench/plugin.py", USES_LIBRARY)
    project.write(f"{folder}/{package}/mylib/__init__.py", library(seconds))
    write_config(project, f"{folder}/bench/config.json")


def gate(project, code, *words):
    options = ["--device", "cpu", "--threshold", "0.9", "--baseline"]
    return project.assay(code, "gate", "bench/config.json", *options, *words, folder="new")


@pytest.mark.parametrize("installed_by", ["path", "finder"])
def test_the_baseline_imports_its_own_copy_of_an_editable_package(project, monkeypatch, installed_by):
    checkout(project, "new", "python", 0.02)
    checkout(project, "old", "python", 0.001)
    package = project.folder / "new/python"
    finder = f"""
        import importlib.util, sys
        class Finder:
            def find_spec(self, name, path, target=None):
                if name == "mylib":
                    return importlib.util.spec_from_file_location(name, "{package}/mylib/__init__.py")
        sys.meta_path.insert(0, Finder())
    """
    by_path = f"import sys\nsys.path.append('{package}')"
    project.write("site/sitecustomize.py", finder if installed_by == "finder" else by_path)
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"), prepend=":")
    assert "1 slower" in gate(project, 4, "../old")


def test_a_baseline_inside_the_candidates_checkout_keeps_its_own_modules(project):
    checkout(project, "new", ".", 0.02)
    checkout(project, "new/main", ".", 0.001)
    project.write("new/pyproject.toml", "")
    assert "1 slower" in gate(project, 4, "main")


@pytest.mark.parametrize(
    ("body", "file", "content"),
    [
        ("import helper\nreturn x * 2", "bench/helper.py", ""),
        ("return x * float(open('factor.cu').read())", "factor.cu", "2"),
    ],
    ids=["imported late", "read"],
)
def test_a_file_that_both_sides_load_is_refused_unless_it_is_shared(project, body, file, content):
    for name in ("plugin", "older"):
        project.write(f"new/bench/{name}.py", plugin(body))
    project.write(f"new/{file}", content)
    write_config(project, "new/bench/config.json", timing={"enabled": False})
    assert f"both sides loaded {project.folder}/new/{file}" in gate(project, 2, "bench/older.py")
    gate(project, 0, "bench/older.py", "--shared", file)


def test_an_installed_copy_of_the_candidates_package_is_refused(project, monkeypatch):
    checkout(project, "new", "python", 0.02)
    checkout(project, "old", "python", 0.001)
    project.write("site/mylib/__init__.py", library(0.02))
    project.write("site/mylib-1.dist-info/METADATA", "Name: mylib\nVersion: 1\n")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"), prepend=":")
    assert "an installed copy" in gate(project, 2, "../old")


def test_a_plugin_without_an_older_version_is_not_compared_with_itself(project):
    for name in ("new/bench/plugin.py", "old/plugin.py"):
        project.write(name, plugin("return x * 2"))
    other = 'import assay\nassay.extend("twice", "other", framework="numpy")(lambda x: x + x)\n'
    project.write("new/bench/other.py", other)
    write_config(project, "new/bench/config.json", timing={"enabled": False}, plugins=["plugin.py", "other.py"])
    assert "both sides would run the candidate's" in gate(project, 2, "../old/plugin.py")
    project.write("old/other.py", other)
    gate(project, 0, "../old/plugin.py")
    assert project.report("new/assay-baseline.json")["config"]["plugins"] == ["../old/plugin.py", "../old/other.py"]


def winners(milliseconds):
    entry = {"op": "twice", "variant": "mine", "configuration": {"MS": milliseconds}}
    return json.dumps({"version": 1, "winners": [entry], "single": []})


@pytest.mark.parametrize(
    ("old_tuning", "new_tuning", "configuration"),
    [
        ("winners.json", "winners.json", {"MS": 1}),
        ({"mine": {"MS": 1}}, {"mine": {"MS": 20}}, {"MS": 1}),
        (None, "winners.json", None),
    ],
    ids=["file", "inline", "none before"],
)
def test_each_side_runs_its_own_winners(project, old_tuning, new_tuning, configuration):
    for side, tuning, milliseconds in (("old", old_tuning, 1), ("new", new_tuning, 20)):
        project.write(f"{side}/bench/plugin.py", TUNABLE)
        project.write(f"{side}/bench/winners.json", winners(milliseconds))
        write_config(project, f"{side}/bench/config.json", **({"tuning": tuning} if tuning else {}))
    gate(project, 4, "../old")
    assert project.report("new/assay-baseline.json")["cases"][0].get("configuration") == configuration


def test_without_a_checkout_the_older_winners_must_be_named(project):
    for name in ("plugin", "older"):
        project.write(f"new/bench/{name}.py", TUNABLE)
    project.write("new/bench/winners.json", winners(20))
    project.write("new/before.json", winners(1))
    write_config(project, "new/bench/config.json", tuning="winners.json")
    assert "the candidate's winners" in gate(project, 2, "bench/older.py")
    gate(project, 4, "bench/older.py", "--baseline", "before.json")


def test_a_stall_in_every_fortieth_call_is_a_regression(project):
    for side, stall in (("old", 0.001), ("new", 0.2)):
        body = f"time.sleep({stall} if next(calls) % 40 == 39 else 0.001)\nreturn x * 2"
        project.write(f"{side}/bench/plugin.py", plugin(body, top="calls = iter(range(10**9))"))
    write_config(project, "new/bench/config.json", timing={})
    assert "1 slower" in gate(project, 4, "../old")
